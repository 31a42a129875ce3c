//! The log of who was refused or let through.

mod backup_id;
mod entries;
mod events;
pub mod history;
mod outcomes;
pub mod status;

pub use backup_id::BackupId;
pub use entries::{Destination, Entry, Event, OUTCOMES, SnapshotId};
pub use events::joined;
pub use history::entry;
pub use outcomes::Settlement;
