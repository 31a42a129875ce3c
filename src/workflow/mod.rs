//! The order of effects for each command.
//!
//! A workflow gathers facts through `terraform` and `store`, asks `engine` what they mean, and tells the user through
//! `ui`. Each should read as a list of such steps.

mod backups;
pub mod check;
mod finding_refusals;
pub mod fix;
pub mod guard;
pub mod history;
mod host;
mod inventory;
mod judging;
mod manifests;
mod memory;
pub mod narrowing;
mod other_units;
pub mod plan_report;
mod policy_files;
mod readers;
pub mod roots;
mod setup;
mod side_run;
mod situation;
mod snapshots;
mod suggestions;
mod team;

pub use backups::{diff, list, prune, restore};
pub use check::Format;
pub use guard::{backup, confirm};
pub use host::Host;
pub use setup::{doctor, init, install, uninstall};
pub use situation::{Commit, History};
pub use snapshots::Saveable;
