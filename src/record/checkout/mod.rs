//! Reads a root's files, and what the commits of its repository have done to them.

mod commits;
mod files;
mod history;
pub mod submodules;

pub use commits::{Branch, Commits, Edits, MOST_COMMITS, has_uncommitted_changes};
pub use files::{RootFiles, is_loaded_unasked, var_files_in_use};
pub use history::{Commit, History};
pub use submodules::Submodule;
