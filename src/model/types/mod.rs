//! What is known of each resource type: what its loss costs, and what identifies an object of it.
//!
//! tfguard has no provider schemas, so this is data (in `catalog/`) plus what the names of attributes give
//! away. The rest of the code asks `TypeKnowledge`.

pub mod amount;
mod catalog;
mod condition;
mod contents;
mod entries;
mod identity;
pub mod successions;
mod whereabouts;

use serde_json::Value;

use crate::model::address::Address;

pub use amount::amount;
pub use catalog::{conditions, rows};
pub use condition::{Condition, Pattern, all_hold, elements_of, is_path, values_at};
pub use entries::is_a_label;
pub use identity::{Meaning, is_derived, is_schedule};
pub use successions::{Carry, Inlining, Succession, SuccessionPart, fill};
pub use whereabouts::{CALLER_IDENTITIES, Whereabouts};

#[derive(Debug, Clone, Copy)]
pub struct TypeKnowledge<'a> {
    pub resource_type: &'a str,
    /// The object's attributes in the state, or null. For a few types, such as `kubernetes_manifest`, they decide what a
    /// loss costs.
    pub stored: &'a Value,
}

impl<'a> TypeKnowledge<'a> {
    pub fn of(resource_type: &'a str) -> Self {
        Self {
            resource_type,
            stored: &Value::Null,
        }
    }

    pub fn with_values(self, stored: &'a Value) -> Self {
        Self { stored, ..self }
    }

    /// The type without its version suffix, which it shares with its successors.
    pub fn family(self) -> &'a str {
        match self.resource_type.rsplit_once("_v") {
            Some((stem, version)) if version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains('_') => {
                stem
            }
            _ if self.resource_type == "null_resource" => "terraform_data",
            _ => self.resource_type,
        }
    }

    pub fn provider(self) -> &'a str {
        self.resource_type.split('_').next().unwrap_or_default()
    }
}

impl Address {
    pub fn knowledge(&self) -> TypeKnowledge<'_> {
        TypeKnowledge::of(&self.resource_type)
    }
}
