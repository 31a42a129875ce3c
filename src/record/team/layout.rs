//! Where each part of the record lies on the remote.
//!
//! A state has a ref of its own, so that a run fetches one small commit. Each commit holds the whole of what is known
//! of the state, and only the events and outcomes that came with it; the log is their history. Whoever loses a race for
//! `main` pushes to a ref beside it instead, which readers merge and the next writer takes in.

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
