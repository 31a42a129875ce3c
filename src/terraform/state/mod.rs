//! Reads and edits a state, and says where a backend keeps it.

pub mod backend;
mod bytes;
mod damaged_state;
pub mod entries;
pub mod forgetting;
mod state_document;
pub mod state_file;
mod state_key;

pub use backend::{Backend, Location, Versions, current_context, key, local_path, local_workspaces};
pub use bytes::{State, StateStamp};
pub use damaged_state::DamagedState;
pub use entries::{StateEntry, emptied_copy, key_json, rewrite_dependencies, set};
pub use state_document::{Instance, StateDocument, instance_key, resource_name};
pub use state_key::Variables;
