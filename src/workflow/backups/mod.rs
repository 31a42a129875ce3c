//! Everything about backups that has an order: taking one, listing and comparing them, writing a state and restoring one.

mod choice;
pub mod diff;
pub mod encryption;
pub mod list;
pub mod prune;
pub mod restore;
pub mod take;
mod target;
mod transaction;

pub use transaction::{StateTransaction, Written};
