//! What needs consent, and which consent counts. Nothing here starts a process.

mod approval;
mod contents;
pub mod coverage;
pub mod file;
pub mod merge;
mod rules;
mod scope;
mod selector;
pub mod verdict;

pub use approval::{ApprovedApply, Lapse};
pub use contents::{Mode, OwnWatch, Policy, Program, Snapshot};
pub use coverage::Inventory;
#[cfg(test)]
pub use coverage::idle_protections;
pub use merge::{Included, merge};
pub use rules::{LostProtection, Rulebook};
pub use selector::{Quotes, Selector, Subject, is_bound_to, plan_id_in};
pub use verdict::{Finding, JudgedPlan, Outcome, Overrides, Rules, Verdict, count_objects};

pub const QUIET_LINE: &str = r#"profile = "quiet""#;
