//! Readers for what Terraform writes and takes: plan JSON, the saved plan, HCL sources, backend records and command lines.
//!
//! Bytes go in and the model comes out. Where Terraform has a quirk, such as its flag syntax, it is copied here and
//! nowhere else.

pub mod archive;
pub mod backend;
pub mod bookmark;
pub mod chart;
mod config_json;
mod declarations;
mod definitions;
pub mod env_args;
pub mod flags;
pub mod graph;
pub mod hcl;
pub mod invocation;
pub mod lock_file;
mod options;
mod plan_command;
mod plan_entries;
pub mod plan_json;
pub mod plan_message;
pub mod plan_text;
mod plan_text_values;
pub mod provider_schema;
mod read_command;
mod saved_plan;
pub mod sources;
mod state_command;
mod state_key;
mod types_in_use;

pub use archive::Archive;
pub use backend::{Backend, Location, Versions, key, local_path};
pub use bookmark::is_bookmark;
pub use declarations::Declarations;
pub use definitions::{FileRole, add_file, place};
pub use flags::{Flag, FlagName, Flags, Role, go_bool};
pub use graph::Graph;
pub use hcl::{Block, Body, Expression};
#[cfg(test)]
pub use invocation::read;
pub use invocation::{Apply, InertWords, Invocation, NotGuarded};
pub use lock_file::{LockedProvider, package_hash};
pub use options::ApplyOptions;
pub use plan_command::PlanCommand;
#[cfg(test)]
pub use plan_message::{ChangeMessage, PlanMessage, ResourceChange};
pub use provider_schema::Schemas;
#[cfg(test)]
pub use provider_schema::can_be_cached;
pub use read_command::{ReadCommand, ReadSubject};
pub use saved_plan::SavedPlan;
#[cfg(test)]
pub use sources::variable_file_values;
pub use sources::{ModuleRecord, SourceFile, is_source_file, parse_file};
pub use state_command::{StateCommand, Verb};
pub use state_key::Variables;
pub use types_in_use::TypesInUse;
