//! One `Report` value, and its text, Markdown and JSON.
//!
//! Whatever came from a user passes through `page.rs` or a JSON encoder on its way out.

mod contents;
pub mod fleet;
pub mod json;
pub mod markdown;
mod page;
pub mod text;

pub use contents::{Details, Line, Report, ReportRow, ReportedHarm, ReportedObject, Section, lazy};
pub use fleet::CheckedTarget;
pub use page::Page;
pub use text::Style;

/// The commands that a report suggests, ready to paste. `None` where there is no directory to run them in.
#[derive(Debug, Default)]
pub struct Commands {
    /// Up to the address.
    pub untaint: Option<String>,
    pub apply: Option<String>,
    /// The apply of all that needs no consent.
    pub skip: Option<String>,
    /// What comes before and after any further flags.
    pub fix: Option<(String, String)>,
    pub full_list: Option<String>,
    /// What follows `backup --for PLAN_ID`; empty unless variables were sealed.
    pub backup_arguments: String,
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
