//! The only code that finds or runs the real binary.

pub mod backend;
pub mod binary;
pub mod damaged_state;
pub mod discover;
pub mod env_args;
pub mod flags;
pub mod private_file;
mod process;
pub mod release;
pub mod root;
pub mod saved_plan;
pub mod state;
pub mod state_key;
pub mod terragrunt;
pub mod variables;

pub use binary::Binary;
pub use flags::Flags;
pub use release::Release;
pub use root::Root;
pub use saved_plan::SavedPlan;
pub use state::State;
