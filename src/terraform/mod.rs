//! The only code that finds or runs the real binary.
//!
//! A `Workdir` says where and how it is run, and a `Runner` runs it. Read-only steps end before we go on. Anything that
//! could apply goes through `hand_over`, which replaces our process and asks for proof that the command may run.

pub mod as_typed;
mod binary;
mod command;
mod damaged_state;
pub mod discover;
pub mod hand_over;
pub mod own_plan;
mod planning;
mod process;
mod product;
mod reading;
mod real;
pub mod relay;
mod runner;
pub mod sealed_variables;
mod showing;
pub mod snapshot_program;
pub mod state_file;
pub mod terragrunt;
pub mod variables;
mod workdir;

pub use binary::{Binary, Handoff, is_set_aside, is_tfguard, on_path, wrapped_path};
pub use damaged_state::DamagedState;
pub use product::binary_for;
pub use real::Real;
pub use runner::{Job, Planned, Runner};
pub use sealed_variables::cannot_be_repeated;
pub use terragrunt::units;
pub use variables::with_spooled_pipes;
pub use workdir::Workdir;
