//! Reads Terraform's command line by Terraform's own rules. Nothing here starts a process.

pub mod env_args;
pub mod flags;
pub mod invocation;
mod options;
mod plan_command;
mod read_command;
mod state_command;

pub use flags::{Flag, FlagName, Flags, Role, go_bool};
#[cfg(test)]
pub use invocation::read;
pub use invocation::{Apply, InertWords, Invocation, NotGuarded};
pub use options::ApplyOptions;
pub use plan_command::PlanCommand;
pub use read_command::{ReadCommand, ReadSubject};
pub use state_command::{StateCommand, Verb};
