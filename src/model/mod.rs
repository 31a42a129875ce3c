//! What tfguard knows: addresses, plans, states, ids, secrets and resource types.
//!
//! These are plain values. Nothing here reads a file or knows how Terraform spells them on a command line.

mod account;
pub mod address;
mod change_id;
pub mod chart;
mod config;
pub mod definitions;
pub mod delta;
pub mod environment;
pub mod knowledge;
mod marks;
pub mod meaning;
pub mod memory;
mod narrowed;
mod plan;
mod plan_id;
mod refactoring;
mod release;
mod secrets;
pub mod situation;
mod state;
mod state_document;
mod state_name;
mod trail;
pub mod unread;
pub mod value;

pub use change_id::ChangeId;
pub use config::{
    Config, ConfigExpression, Module, Pick, ProviderBlock, Provisioner, Reference, ResourceBlock, UnreadFile,
};
pub use marks::{Loss, Marks};
pub use narrowed::{Graph, LeftOut, Narrowed};
pub use plan::Counts;
pub use plan::Reader;
pub use plan::{Change, Effect, Moves, Operation, Plan, Reading, Reason, Unchanged};
pub use plan_id::{OtherHazard, PlanId};
pub use refactoring::{Endpoint, Refactorings, carried};
pub use release::Release;
pub use secrets::Copies;
pub use state::{State, StateStamp};
pub use state_document::{Instance, StateDocument, instance_key, resource_name};
pub use state_name::{BINDING_DIGITS, StateName};
pub use trail::{Input, Setting, Trail, TrailLink, has_literal_keys};
