//! Checks the watches for an element, such as a column or a member, that leaves or joins a collection.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::core::{Difference, Watch};
use crate::detect::watches::sighting::{IsConfigured, Sighting, found_at, name_of};
use crate::diff::{field, holds_an_unknown, is_unknown};
use crate::model::{all_hold, elements_of, scalar_text, without_unset};

/// Everything in the collections at a watch's path.
#[derive(Default)]
struct Collection<'a> {
    /// The elements, keyed by their identity, which includes the keys of the elements that enclose them.
    elements: BTreeMap<String, Element<'a>>,
    /// How many elements are unknown until the apply. Any of them could turn out to be an old element.
    unknown_elements: usize,
    is_unknown: bool,
}

struct Element<'a> {
    name: String,
    value: &'a Value,
}

/// Looks for elements that leave the collection.
/// `stored` is what the state held before the refresh. If it is given, only elements that the refresh added count.
pub fn look(
    watch: &Watch,
    stored: Option<&Value>,
    before: &Value,
    after: &Value,
    is_configured: IsConfigured,
) -> Sighting {
    let (old, new) = (Collection::at(watch, before), Collection::at(watch, after));
    let own = stored.map(|stored| Collection::at(watch, stored)).unwrap_or_default();
    let leaving: Vec<(&String, &Element)> = old
        .elements
        .iter()
        .filter(|(id, _)| !new.elements.contains_key(*id))
        .collect();
    let is_watched = |(id, element): &&(&String, &Element)| !own.elements.contains_key(*id) && element.meets(watch);
    let names: Vec<String> = leaving
        .iter()
        .filter(is_watched)
        .map(|(_, element)| element.name.clone())
        .collect();
    if names.is_empty() {
        Sighting::Nothing
    } else if new.is_unknown || new.unknown_elements >= leaving.len() {
        doubt(watch, is_configured)
    } else {
        Sighting::Harm(watch.harm(None, Difference::ElementsLeave(names)))
    }
}

pub fn look_for_new(watch: &Watch, before: &Value, after: &Value, is_configured: IsConfigured) -> Sighting {
    let (old, new) = (Collection::at(watch, before), Collection::at(watch, after));
    let coming = new
        .elements
        .into_iter()
        .filter(|(id, element)| !old.elements.contains_key(id) && element.meets(watch));
    let names: Vec<String> = coming.map(|(_, element)| element.name).collect();
    if !names.is_empty() {
        Sighting::Harm(watch.harm(None, Difference::ElementsCome(names)))
    } else if new.is_unknown || new.unknown_elements > 0 {
        doubt(watch, is_configured)
    } else {
        Sighting::Nothing
    }
}

fn doubt(watch: &Watch, is_configured: IsConfigured) -> Sighting {
    if is_configured(&watch.attribute) {
        Sighting::Doubt(watch.harm(None, Difference::Unknown))
    } else {
        Sighting::Nothing
    }
}

impl Element<'_> {
    /// True if the element meets the watch's `if_element`. A condition refers to a plain element,
    /// such as a string, as `value`.
    fn meets(&self, watch: &Watch) -> bool {
        match self.value {
            Value::Object(_) => all_hold(&watch.if_element, self.value),
            plain => all_hold(&watch.if_element, &json!({"value": plain})),
        }
    }
}

impl<'a> Collection<'a> {
    fn at(watch: &Watch, object: &'a Value) -> Self {
        let path: Vec<&str> = watch.attribute.split('.').collect();
        let mut collection = Self::default();
        collection.descend(watch, field(object, path[0]), &path[1..], "");
        collection
    }

    fn descend(&mut self, watch: &Watch, value: &'a Value, path: &[&str], within: &str) {
        match (value, path) {
            _ if is_unknown(value) => self.is_unknown = true,
            (_, [name, rest @ ..]) => {
                for parent in elements_of(value) {
                    let key = key_of(parent, watch).map(|key| key + " ").unwrap_or_default();
                    self.descend(watch, field(parent, name), rest, &format!("{within}{key}"));
                }
            }
            (Value::Object(fields), []) => {
                for (key, value) in fields {
                    let name = format!("{within}{key}");
                    self.elements.insert(name.clone(), Element { name, value });
                }
            }
            (_, []) => {
                for element in elements_of(value).iter().filter(|element| *element != "") {
                    self.add(watch, element, within);
                }
            }
        }
    }

    fn add(&mut self, watch: &Watch, value: &'a Value, within: &str) {
        let has_unknown_key = watch
            .key
            .iter()
            .flat_map(|key| found_at(value, key))
            .any(holds_an_unknown);
        let key = scalar_text(value).map(str::to_owned).or_else(|| key_of(value, watch));
        if has_unknown_key || is_unknown(value) || key.is_none() && holds_an_unknown(value) {
            self.unknown_elements += 1;
            return;
        }
        let id = format!(
            "{within}{}",
            key.clone().unwrap_or_else(|| without_unset(value).to_string())
        );
        let name = match (key, name_of(value, watch)) {
            (None, Some(name)) => format!("{within}{name}"),
            _ => id.clone(),
        };
        if let Some(nested) = &watch.nested {
            self.descend(watch, &value[nested], &[], &format!("{id}."));
        }
        self.elements.insert(id, Element { name, value });
    }
}

fn key_of(element: &Value, watch: &Watch) -> Option<String> {
    name_of(element, watch).filter(|_| !watch.key.is_empty())
}
