//! One `Report` value, and its text, Markdown and JSON.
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

/// The commands that a report suggests, ready to paste, and what decides which of them its reader can use.
#[derive(Debug, Default)]
pub struct Commands {
    /// The `untaint` command, without the address.
    pub untaint: Option<String>,
    /// The `TFGUARD_SKIP` that this plan was made with, which has to be given again.
    pub skipped: Option<String>,
    /// The `TFGUARD_SKIP` that applies the rest of the plan. It is absent if nothing would be left.
    pub skip: Option<String>,
    /// The parts of the `fix` command that come before and after any further flags.
    pub fix: Option<(String, String)>,
    pub full_list: Option<String>,
    /// The command that connects this directory to the state whose var-file was passed.
    pub switch: Option<String>,
    /// What follows a command of ours that has to plan, such as ` -- -var-file=prod.tfvars`.
    pub variable_arguments: String,
    /// The same for a backup, which needs variables only where they may hold OpenTofu's key.
    pub backup_arguments: String,
    pub cannot_fix: bool,
    /// True if the reader is not on the machine that wrote the report.
    pub is_in_ci: bool,
    /// The variable that shows that a coding agent is reading.
    pub agent_variable: Option<&'static str>,
}

impl Commands {
    /// Each of the `flags` has a space before it.
    pub fn fix_with(&self, flags: &str) -> String {
        self.fix.as_ref().map_or_else(
            || format!("tfguard fix{flags}"),
            |(start, end)| format!("{start}{flags}{end}"),
        )
    }
}
