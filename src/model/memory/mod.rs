//! What is remembered of one state, on this machine and in a team's record.
//!
//! tfguard replaces itself with Terraform, so it never sees an apply end. Before the hand-over it notes an `Attempt`. The
//! next run that reads the state settles that, and only then does anything count as applied, spent or gone.

mod applied_code;
mod attempt;
mod contents;
mod holdings;
mod record;

pub use applied_code::{
    ABSENT, AppliedCode, COMMIT_DIGITS, CodeChange, PendingCode, RecordedApply, Version, digest, hashed_name,
};
pub use attempt::{ApplyOutcome, Attempt, Goal, Intent, Start, UsedApproval};
pub use contents::{Contents, hash_lineage, object_mark, resource_mark};
pub use holdings::{Holdings, Mishap};
pub use record::{Dated, StateRecord, Unfinished};
