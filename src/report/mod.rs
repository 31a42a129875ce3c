//! This module defines the `Report` value, and renders it as text, Markdown and JSON.
//!
//! Whatever came from a user passes through `page.rs` or a JSON encoder on its way out.

mod contents;
pub mod fleet;
pub mod json;
pub mod markdown;
mod page;
pub mod text;

pub use contents::{Details, Line, LossLine, Report, ReportedHarm, ReportedObject, lazy};
pub use fleet::CheckedTarget;
pub use page::Page;
pub use text::Style;

/// `Commands` holds the commands that a report suggests, ready to paste, and the facts that decide which of them its
/// reader can use.
#[derive(Debug, Default)]
pub struct Commands {
    /// This is the `untaint` command, to which the address still has to be added.
    pub untaint: Option<String>,
    /// This is the `TFGUARD_SKIP` assignment that the plan was made with. It has to be given again to get the same
    /// plan.
    pub skipped: Option<String>,
    /// This `TFGUARD_SKIP` assignment skips what is refused and applies the rest.
    /// It is `None` if the plan cannot be narrowed, or if nothing would be left.
    pub skip: Option<String>,
    /// These are the two parts of the `fix` command, between which any further flags go.
    pub fix: Option<(String, String)>,
    pub full_list: Option<String>,
    /// This command connects the directory to the state of the environment whose var-file was passed.
    pub switch: Option<String>,
    /// These arguments follow a tfguard command that has to plan, as in ` -- -var-file=prod.tfvars`.
    pub variable_arguments: String,
    /// These arguments follow `tfguard backup`. That command only needs variables with OpenTofu, where they may hold
    /// the key for state encryption.
    pub backup_arguments: String,
    pub cannot_fix: bool,
    /// True in CI, where the reader is not on the machine that wrote the report.
    pub is_in_ci: bool,
    /// If a coding agent is running the command, this is the name of the environment variable that
    /// gives the agent away.
    pub agent_variable: Option<&'static str>,
}

impl Commands {
    /// Returns the `fix` command with `flags` added. The caller must put a space before each flag.
    pub fn fix_with(&self, flags: &str) -> String {
        self.fix.as_ref().map_or_else(
            || format!("tfguard fix{flags}"),
            |(start, end)| format!("{start}{flags}{end}"),
        )
    }
}
