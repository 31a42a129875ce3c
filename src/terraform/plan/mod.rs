//! Reads a plan in each of its forms: the saved file, its JSON, and the text that a remote run prints.

pub mod archive;
pub mod bookmark;
pub mod graph;
mod plan_entries;
pub mod plan_json;
pub mod plan_message;
pub mod plan_text;
mod plan_text_values;
mod reading;
mod saved_plan;

pub use archive::Archive;
pub use bookmark::is_bookmark;
pub use graph::Graph;
#[cfg(test)]
pub use plan_message::{ChangeMessage, PlanMessage, ResourceChange};
pub use saved_plan::SavedPlan;
