//! Finds, reads and merges the policy files. What their rules mean is decided in `core`.

pub mod coverage;
pub mod file;
mod inventory;
pub mod merge;
pub mod policy_files;

#[cfg(test)]
pub use coverage::{Inventory, idle_protections};
pub use inventory::declarations_under;
#[cfg(test)]
pub use merge::merge;
pub use policy_files::SKIP;
