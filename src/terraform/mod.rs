//! The only code that finds or runs the real binary.
//!
//! A `Workdir` says where and how it is run, and a `Runner` runs it. Read-only steps end before we go on. Anything that
//! could apply goes through `hand_over`, which replaces our process and asks for proof that the command may run.

mod binary;
mod cli_configuration;
pub mod closing_note;
mod command_line;
mod declarations;
pub mod discover;
mod host;
pub mod lock_file;
mod plan;
mod product;
pub mod relay;
mod release;
mod repeatable;
mod root_record;
pub mod roots;
mod run;
mod runner;
pub mod side_run;
mod state;
mod stored_bookmarks;
pub mod terragrunt;
pub mod variables;
mod workdir;

pub use binary::{Binary, Handoff, is_set_aside, is_tfguard, on_path, wrapped_path};
#[cfg(test)]
pub use command_line::read;
pub use command_line::{
    Apply, ApplyOptions, Flag, FlagName, Flags, Invocation, NotGuarded, PlanCommand, Role, StateCommand, Verb, go_bool,
    invocation,
};
pub use host::Host;
#[cfg(test)]
pub use plan::{ChangeMessage, PlanMessage, ResourceChange, plan_message, plan_text};
pub use plan::{Graph, SavedPlan, archive, plan_json};
pub use product::binary_for;
#[cfg(test)]
pub use relay::{Schemas, TypesInUse, can_be_cached};
pub use release::Release;
pub use repeatable::cannot_be_repeated;
pub use root_record::{RootRecord, StoredPath};
pub use roots::{Planning, Terraform, is_run_from, policy_directory_here};
#[cfg(test)]
pub use run::OwnPlan;
pub use run::{Real, as_typed, hand_over, own_plan, snapshot_program};
#[cfg(test)]
pub use runner::Runner;
pub use runner::{Job, Planned};
pub use side_run::{SideRun, may_encrypt};
pub use state::{
    Backend, DamagedState, Instance, Location, State, StateDocument, StateEntry, StateStamp, Variables, Versions,
    backend, current_context, emptied_copy, entries, forgetting, instance_key, key, key_json, local_path,
    local_workspaces, resource_name, rewrite_dependencies, set, state_file,
};
pub use terragrunt::units;
pub use variables::with_spooled_pipes;
pub use workdir::{Workdir, as_in_any_checkout};
