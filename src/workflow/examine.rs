//! The steps that both the shim and the management commands run.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use crate::engine::assessment::{Case, Standard};
use crate::engine::repair;
use crate::formats::archive::StateStamp;
use crate::model::address::Address;
use crate::model::plan::Plan;
use crate::store::Store;
use crate::terraform::root::Root;
use crate::terraform::saved_plan::SavedPlan;
use crate::ui::output::note;

/// A root, planned and judged.
pub struct Examined {
    pub root: Root,
    pub standard: Standard,
    pub case: Case,
    pub planned_on: Option<StateStamp>,
    pub is_encrypted: bool,
    /// Set if the user targets: the stored addresses that their own plan changes.
    pub targeted: Option<BTreeSet<Address>>,
}

pub fn standard_for(root: &Root) -> Result<Standard> {
    let mut standard = Standard::load(&root.policy_directory()?, Some(root.workspace()), root.flags.is_on("destroy"))?;
    let allows_a_plan = standard.overrides.allow.iter().any(|selector| selector.approved_id().is_some());
    let spent = Store::open().and_then(|store| store.spent_approvals(&root.location()?));
    // Without an approval to check, the record only sharpens the suggested override.
    standard.overrides.spent =
        if allows_a_plan || !standard.policy.approved.is_empty() { spent? } else { spent.unwrap_or_default() };
    Ok(standard)
}

/// An apply that no approval was needed for spends the approvals of the apply before it.
pub fn spend_approvals(root: &Root) {
    let Ok(store) = Store::open() else { return };
    if let Err(error) = root.location().and_then(|location| store.record_apply(&location, None, &BTreeSet::new())) {
        note(error.context("an earlier approval by plan id could not be marked as spent"));
    }
}

pub fn examine(root: Root) -> Result<Examined> {
    let standard = standard_for(&root)?;
    let saved = SavedPlan::make_quietly(&root)?;
    let case = standard.judge(read(&saved, &root)?);
    Ok(Examined {
        planned_on: saved.state_stamp(),
        is_encrypted: saved.is_encrypted(),
        root,
        standard,
        case,
        targeted: None,
    })
}

impl Examined {
    /// Plans again as an ordinary plan would. Under `-refresh=false` or `-target`, a bad repair can look like a good one.
    pub fn widened(self) -> Result<Self> {
        let is_needed = self.case.destroyed().next().is_some() && !self.standard.destroy_requested;
        let Some(flags) = self.root.flags.widened().filter(|_| is_needed) else { return Ok(self) };
        let origin = repair::origin(&self.case, &[]);
        let targeted = self
            .root
            .flags
            .has_targets()
            .then(|| self.case.plan.changes.iter().map(|change| origin(&change.address)).collect());
        let mut root = self.root.clone();
        root.flags = flags;
        let examined = examine(root)
            .context("a repair has to hold for an ordinary plan, so fix plans without -target and with a refresh")?;
        Ok(Self { targeted, ..examined })
    }
}

/// A plainly harmless plan reads as an empty one, which spares starting the providers for `show`.
pub fn read(saved: &SavedPlan, root: &Root) -> Result<Plan> {
    if saved.is_plainly_harmless() { Ok(Plan::default()) } else { saved.show(root) }
}
