//! What tfguard remembers of each state, on this machine and in a team's record.

mod checkout;
mod log;
mod memory;
pub mod team;

pub use checkout::{
    Branch, Commit, Commits, Edits, History, MOST_COMMITS, RootFiles, Submodule, has_uncommitted_changes,
    is_loaded_unasked, submodules, var_files_in_use,
};
pub use log::{BackupId, Entry, Event, SnapshotId, entry, history, joined, status};
#[cfg(test)]
pub use memory::Dated;
pub use memory::{
    ABSENT, AppliedCode, Applying, COMMIT_DIGITS, CodeChange, Holdings, Memory, Mishap, PendingCode, RecordedApply,
    StateRecord, Usage, Version, digest, hashed_name, object_mark, resource_mark, settle_own_attempt, witness,
};
