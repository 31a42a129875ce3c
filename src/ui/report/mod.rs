//! Values in, strings out. Whatever came from a user passes through `page` or a JSON encoder on its way.

mod advice_text;
pub mod blocks;
pub mod causes;
mod contents;
mod describing;
mod details;
mod digest;
pub mod endings;
pub mod events;
pub mod fleet;
mod follow_ups;
mod harms;
pub mod history;
pub mod json;
pub mod markdown;
pub mod menu;
pub mod objects;
mod page;
pub mod remarks;
pub mod repair;
mod since_backup;
mod situation;
pub mod summary;
mod table;
pub mod text;
pub mod transfers;
mod wording;

pub use contents::Report;
pub use describing::Describing;
pub use digest::Detail;
#[cfg(test)]
pub use digest::render;
pub use endings::assignments;
pub use events::joined;
pub use fleet::CheckedTarget;
pub use menu::Menu;
#[cfg(test)]
pub use repair::evidence_text;
pub use repair::{
    blocked_by_rules, candidate_question, disagreement, failure_text, fleet_summary, grouped, paragraph, staging,
};
pub use since_backup::SinceBackup;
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
