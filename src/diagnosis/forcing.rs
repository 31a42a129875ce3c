//! The attributes that force a replacement.

use itertools::Itertools;
use serde_json::Value;

use crate::core::Change;
use crate::diff::{Diff, Presence};
use crate::model::{ValuePath, attribute_of, attribute_path, is_unset, value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Forcing {
    pub path: ValuePath,
    /// True if the attribute differs only in values that are unknown until the apply. The real reason for the
    /// replacement then lies in another object, which this one refers to.
    pub is_symptom: bool,
}

/// A change so slight that it was probably not meant to replace anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slight {
    Separator,
    LetterCase,
    Order,
    EmptyKeysAdded,
}

/// Returns the attributes that force this replacement. Those with a known new value come before those that are only
/// unknown until the apply.
pub fn of(change: &Change) -> Vec<Forcing> {
    if !change.is_replaced() {
        return Vec::new();
    }
    let differs =
        |path: &ValuePath| Diff::between(value::at(&change.before, path), &change.planned_at(path)).surely_differs();
    let mut paths = change.replace_paths.clone();
    if change.before_sensitive.is_null() && paths.is_empty() {
        // Releases before 0.15 do not say what forces a replacement, so any attribute that changes may be the reason.
        paths = change
            .before
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| attribute_path(name))
            .filter(differs)
            .collect();
    }
    if paths.len() > 1 && paths.iter().any(|path| differs(path) || change.is_unknown_at(path)) {
        paths.retain(|path| differs(path) || change.is_unknown_at(path));
    }
    let mut found: Vec<Forcing> = paths
        .into_iter()
        .map(|path| Forcing {
            is_symptom: change.is_unknown_at(&path) && !differs(&path),
            path,
        })
        .collect();
    found.sort_by_key(|forcing| forcing.is_symptom);
    found
}

pub fn main_attribute(change: &Change) -> Option<String> {
    of(change).first().map(|forcing| attribute_of(&forcing.path).to_owned())
}

pub fn slight(before: &Value, after: &Value) -> Option<Slight> {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let sorted = |mut items: Vec<String>| {
        items.sort();
        items
    };
    let items = |list: &[Value]| sorted(list.iter().map(Value::to_string).collect());
    let words = |text: &str| sorted(text.split(',').map(|word| word.trim().to_owned()).collect());
    match (before, after) {
        _ if before == after => None,
        (Value::String(old), Value::String(new)) if old.to_lowercase() == new.to_lowercase() => {
            Some(Slight::LetterCase)
        }
        (Value::String(old), Value::String(new))
            if letters(old) == letters(new) && old.contains(char::is_alphabetic) =>
        {
            Some(Slight::Separator)
        }
        (Value::String(old), Value::String(new)) if words(old) == words(new) => Some(Slight::Order),
        (Value::Array(old), Value::Array(new)) if items(old) == items(new) => Some(Slight::Order),
        (Value::Object(_) | Value::Null, Value::Object(_)) => {
            let differing = Diff::between(before, after)
                .entries()
                .filter(|(_, presence, inner)| *presence != Presence::Kept || inner.before != inner.after);
            match &differing.collect_vec()[..] {
                [(_, Presence::Kept, only)] => slight(only.before, only.after),
                all => {
                    let mut remaining = all
                        .iter()
                        .filter(|(_, presence, _)| *presence != Presence::Dropped)
                        .peekable();
                    let has_any = remaining.peek().is_some();
                    (has_any
                        && remaining.all(|(_, presence, inner)| *presence == Presence::Added && is_unset(inner.after)))
                    .then_some(Slight::EmptyKeysAdded)
                }
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn slight_changes_are_told_from_real_ones() {
        assert_eq!(slight(&json!("demo"), &json!("demo-")), Some(Slight::Separator));
        assert_eq!(slight(&json!("Prod"), &json!("prod")), Some(Slight::LetterCase));
        assert_eq!(slight(&json!(["a", "b"]), &json!(["b", "a"])), Some(Slight::Order));
        assert_eq!(
            slight(&json!({"a": "1"}), &json!({"a": "1", "b": ""})),
            Some(Slight::EmptyKeysAdded)
        );
        assert_eq!(slight(&json!({"a": "1"}), &json!({"a": "2", "b": ""})), None);
        assert_eq!(slight(&json!("10.1.11.0/24"), &json!("10.11.1.0/24")), None);
    }
}
