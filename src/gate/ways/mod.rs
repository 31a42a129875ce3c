//! Each way through the gate has one file here, with the command that a refusal prints and the code behind it.
//!
//! To add a way, add it to `Way`, write its file, list it in `of`, and give its command a line in `cli/`.

pub mod backup;
pub mod confirm;
mod contract;
mod variable;

use crate::core::Way;

pub use contract::{GrantCheck, GrantStanding, WayThrough};

pub fn of(way: Way) -> WayThrough {
    match way {
        Way::Confirm => confirm::WAY,
        Way::Env => variable::WAY,
        Way::Backup => backup::WAY,
    }
}
