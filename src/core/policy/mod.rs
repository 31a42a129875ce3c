//! What needs consent, and which consent counts. Nothing here starts a process.

mod approval;
mod contents;
mod environment;
mod rules;
mod scope;
mod selector;
pub mod verdict;
mod watch;

pub use approval::{Approval, ApprovedApply, Lapse};
pub use contents::{Assignment, Mode, OwnWatch, Policy, Program, Rule, Snapshot, Strictness};
pub use environment::{Applier, Environment, Level};
pub use rules::{LostProtection, Rulebook};
pub use scope::Scope;
pub use selector::{Quotes, Selector, Subject, is_bound_to, plan_id_in};
pub use verdict::{Finding, JudgedPlan, Outcome, Overrides, Rules, Verdict, count_objects};
pub use watch::{Watch, When};

pub const QUIET_LINE: &str = r#"profile = "quiet""#;
