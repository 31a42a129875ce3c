//! What decides whether a plan may be applied: the plan, its hazards, the policy, the ids and `Consent`.
//!
//! Everything here is a pure function, and imports nothing of ours but `model`.

mod change_id;
mod consent;
mod effect;
mod harm;
mod hazard;
mod marks;
mod plan;
mod plan_id;
mod policy;
mod state_name;
mod unread;
mod way;

pub use change_id::ChangeId;
pub use consent::{Answers, Consent, Covers, Decision, Request, decide, open_ways, phrase_for_approval};
pub use effect::{Effect, Tier};
pub use harm::{Difference, Harm, Keep};
pub use hazard::{Displacement, Hazard, Origin, Reach};
pub use marks::Marks;
pub use plan::{Change, Counts, Moves, Operation, Plan, Reading, Reason, Unchanged};
pub use plan_id::{PlanId, WholePlan};
pub use policy::{
    Applier, Approval, ApprovedApply, Assignment, Environment, Finding, JudgedPlan, Lapse, Level, LostProtection, Mode,
    Outcome, Overrides, OwnWatch, Policy, Program, QUIET_LINE, Quotes, Rule, Rulebook, Rules, Scope, Selector,
    Snapshot, Strictness, Subject, Verdict, Watch, When, count_objects, is_bound_to, plan_id_in, verdict,
};
pub use state_name::StateName;
pub use unread::{CHANGES, Outlined, OutlinedAction, UnreadPlan};
pub use way::Way;
