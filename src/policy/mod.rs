//! Finds, reads and merges the policy files. What their rules mean is decided in `core`.

mod appliers;
pub mod coverage;
pub mod file;
mod inventory;
pub mod loosening;
pub mod merge;
pub mod policy_files;

pub use appliers::ensure_it_may_edit;
#[cfg(test)]
pub use coverage::{Inventory, idle_protections};
pub use inventory::declarations_under;
#[cfg(test)]
pub use merge::merge;
pub use policy_files::SKIP;
