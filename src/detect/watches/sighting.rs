//! The result of checking one watch against one change, and the helpers by which a watch finds values in an object.

use itertools::Itertools;
use serde_json::Value;

use crate::core::{Difference, Harm, Keep, Watch};
use crate::diff::{UNKNOWN, field, is_unknown};
use crate::model::{Condition, elements_of, scalars, values_at};

/// The result of checking one watch against one change.
pub enum Sighting {
    Nothing,
    /// The change may do this harm. It is not certain, because a value is unknown or has a unit that we cannot read.
    Doubt(Harm),
    Harm(Harm),
}

/// Takes a dotted path, and returns true if the configuration is the reason that the value there is unknown.
/// The other reason is that the provider fills the value in itself.
pub type IsConfigured<'a> = &'a dyn Fn(&str) -> bool;

impl Watch {
    /// Returns this watch's harm. `element` names the list element that the harm is in.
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

/// Returns the paths of the conditions that fail only because a value is unknown, so the list is empty if all hold.
/// Returns `None` if any condition fails for certain.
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

/// Returns an element's name, made of the watch's `key` attributes, or of `name` and `id` if the watch has no `key`.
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
