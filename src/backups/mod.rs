//! State backups: taking, listing, comparing and restoring them, and the one way to write a state.

mod choice;
pub mod diff;
pub mod encryption;
pub mod list;
pub mod listing;
mod migration;
pub mod prune;
mod recovery;
pub mod restore;
mod saved_data;
mod since_backup;
mod stored;
pub mod take;
mod target;
mod transaction;

#[cfg(test)]
pub use migration::Place;
pub use saved_data::{CloudSnapshot, SavedData};
pub use stored::{Backup, Occasion};
pub use transaction::{StateTransaction, Written};
