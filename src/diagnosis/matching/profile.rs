//! Puts an object's values in a form that is easy to compare: flat, unordered, and without what was never set.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::diff::json_document;
use crate::model::{Meaning, attribute, is_derived, is_unset, is_within, scalar_text};

#[derive(Debug, Default)]
pub struct Profile<'a> {
    /// The sorted values at each path. List indexes are left out of paths, since sets have no stable order.
    pub known: BTreeMap<String, Vec<Cow<'a, str>>>,
    pub unknown: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// How many attributes that the configuration sets are equal.
    pub agreements: usize,
    /// The path and meaning of a name or label that is equal on both sides.
    pub anchor: Option<(String, Meaning)>,
    /// The paths whose values differ, sorted.
    pub differences: Vec<String>,
}

impl<'a> Profile<'a> {
    pub fn new(values: &'a Value, unknown: &Value) -> Self {
        let mut profile = Self::default();
        profile.add(&mut String::new(), values, unknown);
        profile.known.values_mut().for_each(|values| values.sort_unstable());
        profile.unknown.sort_unstable();
        profile.unknown.dedup();
        profile
    }

    pub fn values_within(&self, ancestor: &str) -> impl Iterator<Item = &str> {
        self.known
            .iter()
            .filter(move |(path, _)| is_within(path, ancestor))
            .flat_map(|(_, values)| values)
            .map(|value| &**value)
    }

    /// Marks as unknown the values at each path for which `is_carried_over` is true. Those values only come from
    /// whatever the state now has at this address, and so say nothing about the planned object.
    pub fn forget(&mut self, is_carried_over: impl Fn(&str) -> bool) {
        let unknown = &mut self.unknown;
        self.known.retain(|path, _| {
            let is_kept = !is_carried_over(path);
            unknown.extend((!is_kept).then(|| path.clone()));
            is_kept
        });
    }

    fn add(&mut self, path: &mut String, values: &'a Value, unknown: &Value) {
        match (values, unknown) {
            (_, Value::Bool(true)) => self.unknown.push(path.clone()),
            (Value::Object(_), _) | (_, Value::Object(_)) => {
                let only_unknown = unknown
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| values.get(name).is_none());
                let length = path.len();
                let only_unknown = only_unknown.map(|(name, _)| (name.as_str(), &Value::Null));
                let known = values
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| (name.as_str(), value));
                let fields: Vec<(&str, &'a Value)> = known.chain(only_unknown).collect();
                for (name, value) in fields {
                    if length > 0 || !is_derived(name) {
                        path.extend([if length == 0 { "" } else { "." }, name]);
                        self.add(path, value, &unknown[name]);
                        path.truncate(length);
                    }
                }
            }
            (Value::Array(items), _) => items
                .iter()
                .enumerate()
                .for_each(|(place, item)| self.add(path, item, &unknown[place])),
            (scalar, _) if !is_unset(scalar) => self
                .known
                .entry(path.clone())
                .or_default()
                .extend(scalar_text(scalar).map(normalised)),
            _ => {}
        }
    }
}

/// Compares a stored object with a planned one. `Err` names the attribute that makes them different objects.
pub fn compare(
    old: &Profile,
    new: &Profile,
    meaning: impl Fn(&str) -> Meaning,
    is_configured: impl Fn(&str) -> bool,
) -> Result<Comparison, String> {
    let is_open = |path: &str| new.unknown.iter().any(|unknown| is_within(path, unknown));
    let mut comparison = Comparison::default();
    let mut equal = Vec::new();
    let mut differ = |path: &String| match meaning(path) {
        Meaning::Name | Meaning::Identity => Err(attribute(path).to_owned()),
        _ => {
            comparison.differences.push(path.clone());
            Ok(())
        }
    };
    for (path, planned) in &new.known {
        match old.known.get(path) {
            Some(stored) if stored == planned => equal.push(path),
            Some(stored) if is_open(path) && planned.iter().all(|value| stored.binary_search(value).is_ok()) => {}
            _ => differ(path)?,
        }
    }
    old.known
        .keys()
        .filter(|path| !new.known.contains_key(*path) && !is_open(path))
        .try_for_each(differ)?;
    comparison.differences.sort_unstable();

    equal.retain(|path| is_configured(attribute(path)));
    let input_is_equal = !comparison.differences.iter().any(|path| attribute(path) == "input");
    let anchors = equal.iter().map(|&path| match meaning(path) {
        Meaning::Ordinary if attribute(path) == "input" && input_is_equal => (path, Meaning::Label),
        meaning => (path, meaning),
    });
    let anchor = anchors
        .filter(|(_, meaning)| matches!(meaning, Meaning::Name | Meaning::Label))
        .min_by_key(|(_, meaning)| *meaning != Meaning::Name);
    comparison.anchor = anchor.map(|(path, meaning)| (path.clone(), meaning));
    equal.dedup_by_key(|path| attribute(path));
    comparison.agreements = equal.len();
    Ok(comparison)
}

/// Normalises JSON text, since providers store a policy with other spacing and key order than the configuration has.
fn normalised(text: &str) -> Cow<'_, str> {
    json_document(text).map_or(Cow::Borrowed(text), |document| Cow::Owned(document.to_string()))
}
