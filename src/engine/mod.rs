//! Every decision that tfguard makes, as pure functions: no files, no environment, no clock and no processes.
//!
//! A plan gives hazards, the policy turns those into a verdict, and `consent::decide` says whether a command may run. The
//! diagnosis and the repairs only explain and propose; they never bear on the verdict.

mod advice;
mod assessment;
mod consent;
mod diagnosis;
pub mod digest;
pub mod forgetting;
mod hazard;
mod links;
mod memory;
mod policy;
pub mod readers;
pub mod recovery;
pub mod repair;
mod root_pairs;
pub mod situation;
pub mod skipping;
pub mod snapshots;
pub mod transfers;

pub use advice::{AdoptionOffer, Advice, Offers};
pub use assessment::{Assessment, ReadPlan};
pub use consent::{Answers, Consent, Covers, Decision, OpenWays, Request, decide, open_ways, phrase_for_approval};
pub use diagnosis::{
    Cause, CauseId, CauseKind, Diagnosis, Doubt, Evidence, Forcing, Move, Retype, Sameness, Slight, StatedImport,
    StatedMove, forcing,
};
pub use digest::{Unasked, ValueEdit};
#[cfg(test)]
pub use hazard::survey;
pub use hazard::{charts, is_built_in_id, orphans};
pub use links::{Link, Links};
pub use memory::{
    Applying, PlannedState, ReadingRun, add_attempt, describe_attempt, settle, settle_at_once, settle_unread,
    spend_unconfirmed,
};
pub use policy::{
    ApprovedApply, Finding, Included, Inventory, Lapse, LostProtection, Mode, Outcome, Overrides, Policy, Program,
    QUIET_LINE, Rules, Selector, Snapshot, Verdict, count_objects, coverage, file, is_bound_to, merge, plan_id_in,
};
#[cfg(test)]
pub use policy::{JudgedPlan, idle_protections, verdict};
pub use readers::{Other, OutputSource};
pub use recovery::{Overwrite, StateDifference};
pub use repair::{
    Adoption, By, Duplicate, Fault, InputChange, InputTrial, Method, Objection, Proposal, Repair, Retyping, Rework,
    States, Status, Trial, adoption, agrees, blocks, destroyed_objects, edit, entries, followed_by, handing_over,
    import_blocks, inputs, moved_block, origin, review,
};
pub use root_pairs::RootId;
pub use situation::{
    CheckedOutCode, CodeComparison, CodeDifference, Lacking, Migration, NewerCode, VarFile, hints_at_the_wrong_place,
};
#[cfg(test)]
pub use situation::{copied_state, other_objects};
pub use skipping::{MARKER, Narrowing};
pub use snapshots::Order;
pub use transfers::Transfer;
