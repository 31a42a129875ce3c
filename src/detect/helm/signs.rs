//! What is known of the chart of a Helm upgrade, besides its manifests.

#[derive(Debug, Clone, Default)]
pub struct Chart {
    /// Why the provider did not render the chart.
    pub render_failure: Option<String>,
    /// Why the chart's files could not be read, though they were found on disk.
    pub read_failure: Option<String>,
    pub signs: ChartSigns,
}

/// What a chart's templates show of the objects that an upgrade may delete.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChartSigns {
    /// True if the chart has a volume claim that Helm is not told to keep.
    pub has_a_claim: bool,
    pub claim_depends_on_lookup: bool,
    /// True if a volume claim is an upgrade hook, which Helm deletes before it runs the hook again.
    pub claim_is_an_upgrade_hook: bool,
    pub other_object_depends_on_lookup: bool,
}
