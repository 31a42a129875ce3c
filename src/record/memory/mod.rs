//! What is remembered of one state, on this machine and in a team's record.
//!
//! tfguard replaces itself with Terraform, so it never sees an apply end. Just before that, it notes what the apply is
//! to do as an `Attempt`. The next run that reads the state *settles* the attempt, by comparing it with the state. Only
//! then does code count as applied, an approval as spent, or an object as gone.

mod applied_code;
mod attempt;
mod contents;
mod holdings;
mod noting;
mod recall;
mod record;
mod settling;
mod sighting;
mod stored;
mod usage;
pub mod witness;

pub use applied_code::{
    ABSENT, AppliedCode, COMMIT_DIGITS, CodeChange, PendingCode, RecordedApply, Version, digest, hashed_name,
};
pub use attempt::ApplyOutcome;
pub use contents::{object_mark, resource_mark};
pub use holdings::{Holdings, Mishap};
pub use noting::Applying;
pub use recall::{Memory, settle_own_attempt};
#[cfg(test)]
pub use record::Dated;
pub use record::StateRecord;
pub use usage::Usage;
