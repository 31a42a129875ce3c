//! Gathers what says where and when a plan runs: its var-files, git's other branches, and what is remembered of its state.

mod commits;
mod files;
mod history;
mod lost_state;
mod old_code;
mod recorded;
mod remembering;
mod submodules;
mod surroundings;
mod var_file_search;

pub use commits::has_uncommitted_changes;
pub use history::{Commit, History};
pub use old_code::Checkout;
pub use remembering::{forget_the_migration, note_a_migration, note_a_saved_plan};
pub use surroundings::Surroundings;
