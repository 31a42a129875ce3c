//! Where each part of the record lies on the remote.
//!
//! Each state has a ref of its own, so that a run fetches only one small commit. Each commit holds the state's whole
//! record, but only the events and outcomes that are new in that commit. The team's log is therefore read from all
//! commits. A writer that loses a race for `main` pushes to another ref in the same folder. Readers merge that ref's
//! record with `main`'s, and the next writer merges the ref into `main` and deletes it.

pub const STATES: &str = "refs/tfguard/states/";
pub const RECORD: &str = "state.json";
pub const EVENTS: &str = "events.jsonl";
pub const OUTCOMES: &str = "outcomes.jsonl";
/// `doctor` pushes this ref to test the remote, and deletes it again.
pub const TRIAL: &str = "refs/tfguard/trial";

pub fn of_state(key: &str) -> String {
    format!("{STATES}{key}/")
}

pub fn main(key: &str) -> String {
    of_state(key) + "main"
}
