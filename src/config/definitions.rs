//! A configuration as a flat list of values, so that two versions of it compare whatever their layout.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{Reference, scalar_text};

/// A definition's name: its directory or file, and then its path, as in `[DIR, "local", "sizes", "api"]`.
pub type Name = Vec<String>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definitions(pub BTreeMap<Name, Definition>);

/// One argument, or one entry of an object. A block has an empty definition under its own name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definition {
    /// The expression's text, without comments and layout.
    pub text: String,
    /// The expression's numbers and booleans, and each line of its strings.
    pub literals: Vec<String>,
    /// The unquoted keys inside the expression.
    pub keys: Vec<String>,
    pub references: Vec<Reference>,
    /// The strings that the expression may pass to `file` and similar functions.
    pub files: Vec<String>,
    pub is_unpredictable: bool,
}

/// What a commit did to one definition.
#[derive(Debug, Clone)]
pub struct Edit {
    /// The commit's id, which is empty for an edit that has not been committed.
    pub commit: String,
    pub name: Name,
    pub from: Option<Definition>,
    pub to: Option<Definition>,
}

impl Definitions {
    /// Adds a definition. Repeated blocks, and files that override each other, add up under one name.
    pub fn add(&mut self, name: Name, more: Definition) {
        let known = self.0.entry(name).or_default();
        known.text += &more.text;
        known.literals.extend(more.literals);
        known.keys.extend(more.keys);
        known.references.extend(more.references);
        known.files.extend(more.files);
        known.is_unpredictable |= more.is_unpredictable;
    }

    pub fn extend(&mut self, more: Self) {
        more.0
            .into_iter()
            .for_each(|(name, definition)| self.add(name, definition));
    }

    /// Returns the definitions at or inside `name`, and any definition around it that is not split into entries.
    /// For example, `local.sizes.api` finds `local.sizes` if that is written as `merge(...)`.
    pub fn around<'a>(&'a self, name: &'a [String]) -> impl Iterator<Item = (&'a Name, &'a Definition)> {
        let outer = (1..name.len()).filter_map(|length| self.0.get_key_value(&name[..length]));
        let inner = self
            .0
            .range(name.to_vec()..)
            .take_while(|(other, _)| other.starts_with(name));
        outer.filter(|(_, definition)| !definition.text.is_empty()).chain(inner)
    }

    pub fn has(&self, name: &[String]) -> bool {
        self.around(name).next().is_some()
    }

    pub fn edits_to(&self, later: &Self, commit: &str) -> Vec<Edit> {
        let names = self
            .0
            .keys()
            .chain(later.0.keys().filter(|name| !self.0.contains_key(*name)));
        let edit = |name: &Name| {
            let (from, to) = (self.0.get(name), later.0.get(name));
            (from != to).then(|| Edit {
                commit: commit.to_owned(),
                name: name.clone(),
                from: from.cloned(),
                to: to.cloned(),
            })
        };
        names.filter_map(edit).collect()
    }
}

/// Splits a text into literals: its lines, without the space around them.
pub fn literals_in(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
}

/// Returns the keys and scalars of a value, in the form that a definition's literals have.
pub fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .flat_map(|(key, field)| [vec![key.clone()], leaves(field)].concat())
            .collect(),
        scalar => scalar_text(scalar).into_iter().flat_map(literals_in).collect(),
    }
}
