//! What one watch makes of one change, and how a watch finds values in an object.

use itertools::Itertools;
use serde_json::Value;

use crate::core::{Difference, Harm, Keep, Watch};
use crate::diff::{UNKNOWN, field, is_unknown};
use crate::model::{Condition, elements_of, scalars, values_at};

/// What one watch makes of one change.
pub enum Sighting {
    Nothing,
    /// It may be this harm, but a value cannot be compared.
    Doubt(Harm),
    Harm(Harm),
}

/// Whether the configuration is the reason that a value is unknown, by its dotted path. Providers also leave values
/// unknown that they only fill in themselves.
pub type IsConfigured<'a> = &'a dyn Fn(&str) -> bool;

impl Watch {
    /// `element` names the list element that the harm is in.
    pub fn harm(&self, element: Option<String>, difference: Difference) -> Harm {
        Harm {
            element,
            source: self.source.clone(),
            keep: self.keep.clone().map(Keep::Line),
            ..Harm::new(self.id.as_deref(), &self.attribute, difference, self.message.as_deref())
        }
    }

    /// Returns the harm for an unknown value that this watch depends on.
    pub fn harm_if_unknown(&self, attribute: String) -> Harm {
        Harm {
            attribute,
            ..self.harm(None, Difference::Unknown)
        }
    }
}

/// Returns the values at a dotted path, as `values_at` does. An unknown value on the way is returned as well.
pub fn found_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = vec![object];
    for name in path.split('.') {
        found = found
            .into_iter()
            .flat_map(|value| elements_of(field(value, name)))
            .collect();
    }
    found
}

/// The paths of the conditions that fail only because their value is unknown; `None` if one fails for certain.
pub fn undecided<'a>(conditions: &'a [Condition], object: &Value) -> Option<Vec<&'a str>> {
    let failing = conditions.iter().filter(|condition| !condition.holds(object));
    failing
        .map(|condition| {
            found_at(object, &condition.path)
                .into_iter()
                .any(is_unknown)
                .then_some(&*condition.path)
        })
        .collect()
}

/// An element's name, by the watch's `key` or else the usual attributes.
pub fn name_of(element: &Value, watch: &Watch) -> Option<String> {
    let stated = watch.key.iter().map(String::as_str);
    let usual = ["name", "id"].into_iter().filter(|_| watch.key.is_empty());
    let parts = stated
        .chain(usual)
        .flat_map(|key| values_at(element, key))
        .flat_map(scalars);
    let name = parts.filter(|part| !part.is_empty() && *part != UNKNOWN).join(" ");
    (!name.is_empty()).then_some(name)
}
