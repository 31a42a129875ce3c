//! Types that have taken over from others, and how an object gets from the old type to the new. The data is in
//! `successions.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::model::types::TypeKnowledge;
use crate::model::types::condition::{Condition, all_hold, values_at};
use crate::model::value::scalar_text;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Succession {
    /// Pairs of an old and a new type.
    pub types: Vec<(String, String)>,
    /// The conditions that the old object has to meet.
    #[serde(default)]
    pub when: Vec<Condition>,
    /// The attributes that identify the object in both types. Each is written `name`, or `old_name=new_name`.
    same: Vec<String>,
    /// The attributes that the new type may leave out.
    #[serde(default)]
    pub optional: Vec<String>,
    /// Other spellings of a value, which the old type does not store.
    #[serde(default)]
    synonyms: BTreeMap<String, String>,
    /// If one old object becomes several, there is a new object for each value of these attributes.
    /// For example, an `aws_security_group_rule` becomes one rule for each of its `cidr_blocks`.
    #[serde(default)]
    pub parts: Vec<SuccessionPart>,
    /// The import id. `{name}` stands for an attribute of the old object, and `{part}` for one of its parts.
    pub id: Option<String>,
    /// A command line that prints the import id, for when the state lacks it. An argument is left out if one of its
    /// `{name}` placeholders has no value.
    #[serde(default)]
    pub lookup: Vec<String>,
    #[serde(default)]
    pub carry: Carry,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuccessionPart {
    /// The old type's attribute.
    pub each: String,
    #[serde(default)]
    pub when: Vec<Condition>,
    /// The new type's attribute.
    pub is: String,
    /// The cloud API's name for the attribute, which `{field}` stands for in a lookup.
    pub field: Option<String>,
}

/// How an object gets to its new type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Carry {
    #[default]
    Import,
    /// The provider takes a `moved` block. An import would lose what only the state knows.
    Moved,
    /// The two type names stand for one implementation, as `aws_alb` and `aws_lb` do, so the state's entry fits either.
    Alias,
}

/// An association resource that can be replaced by an attribute of the object that it belongs to, its owner.
/// For example, `aws_vpc_endpoint_route_table_association` can become the endpoint's own `route_table_ids`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inlining {
    #[serde(rename = "type")]
    pub resource_type: String,
    /// The association's attribute that holds the owner's id.
    pub owner: String,
    pub owner_type: String,
    /// The association's attribute that holds the element which it adds to the owner.
    pub element: String,
    pub element_type: String,
    /// The owner's own attribute that lists such elements.
    pub list: String,
}

#[derive(Deserialize)]
struct SuccessionsFile {
    succession: Vec<Succession>,
    inlining: Vec<Inlining>,
}

static FILE: LazyLock<SuccessionsFile> =
    LazyLock::new(|| toml::from_str(include_str!("successions.toml")).expect("a test has read this file"));

pub fn all() -> &'static [Succession] {
    &FILE.succession
}

impl TypeKnowledge<'_> {
    pub fn inlining(self) -> Option<&'static Inlining> {
        FILE.inlining
            .iter()
            .find(|inlining| inlining.resource_type == self.resource_type)
    }

    pub fn successors(self) -> impl Iterator<Item = &'static str> {
        let pairs = all().iter().flat_map(|succession| &succession.types);
        pairs
            .filter(move |(old, _)| old == self.resource_type)
            .map(|(_, new)| new.as_str())
    }
}

impl Succession {
    /// Returns each identifying attribute as a pair of its name in the old type and in the new one.
    pub fn identifying(&self) -> impl Iterator<Item = (&str, &str)> {
        self.same
            .iter()
            .map(|name| name.split_once('=').unwrap_or((name, name)))
    }

    /// The value at a path, in a form that compares across the two types. Empty if it is not set.
    pub fn comparable(&self, object: &Value, path: &str) -> String {
        let text = |value: &Value| scalar_text(value).map_or_else(|| value.to_string(), str::to_owned);
        let found = values_at(object, path).first().copied().map(text).unwrap_or_default();
        self.synonyms.get(&found).cloned().unwrap_or(found)
    }

    /// Each part of an old object, with its value.
    pub fn parts_of<'a>(&'a self, old: &'a Value) -> Vec<(&'a SuccessionPart, &'a str)> {
        let mut found = Vec::new();
        for part in self.parts.iter().filter(|part| all_hold(&part.when, old)) {
            let values = values_at(old, &part.each).into_iter().filter_map(Value::as_str);
            found.extend(values.filter(|value| !value.is_empty()).map(|value| (part, value)));
        }
        found
    }
}

/// Fills in each `{name}` in the template. Returns `None` if any name has no value.
pub fn fill<'a>(template: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    let mut pieces = template.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}')?;
        filled += value_of(name).filter(|value| !value.is_empty())?;
        filled += rest;
    }
    Some(filled)
}
