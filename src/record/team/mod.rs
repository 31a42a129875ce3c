//! The team's record, under `refs/tfguard/` on a git remote.

mod connection;
mod layout;
mod log;
mod session;
mod unsent;

pub use connection::{destination, remote_for};
pub use log::{events, try_out};
pub use session::Team;
