//! Starts the real binary. `hand_over.rs` has the only way to let it apply.

pub mod as_typed;
pub mod command;
pub mod hand_over;
pub mod own_plan;
mod planning;
pub mod process;
mod real;
mod showing;
pub mod snapshot_program;

pub use command::own_step;
pub use own_plan::OwnPlan;
pub use process::Finished;
pub use real::Real;
