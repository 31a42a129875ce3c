//! Whether a plan is in the wrong place, from old code, or without its state.
//!
//! A false alarm would get these rules switched off, so each needs positive evidence.

mod copied;
mod inputs;
mod newer;
pub mod other_objects;
mod pending;
mod stale;
mod values;
mod var_files;

pub use copied::{Migration, copied_state};
pub use inputs::CheckedOutCode;
pub use newer::{CodeComparison, NewerCode};
pub use other_objects::{hints_at_the_wrong_place, other_objects};
pub use pending::CodeDifference;
pub use stale::Lacking;
pub use var_files::{VarFile, wrong_var_file};
