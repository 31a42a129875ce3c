//! The attributes that force a replacement.

use foldhash::HashSet;
use itertools::{EitherOrBoth, Itertools};
use serde_json::Value;

use crate::model::{Change, Step, ValuePath, attribute_of, attribute_path, is_same, is_unset, value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Forcing {
    pub path: ValuePath,
    /// Only values that are unknown until the apply differ, so the reason lies upstream.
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

/// Reasons of the object's own come first.
pub fn of(change: &Change) -> Vec<Forcing> {
    if !change.is_replaced() {
        return Vec::new();
    }
    let differs = |path: &ValuePath| {
        known_part_differs(
            value::at(&change.before, path),
            value::at(&change.after, path),
            marks_at(&change.after_unknown, path),
        )
    };
    let mut paths = change.replace_paths.clone();
    if change.before_sensitive.is_null() && paths.is_empty() {
        // Releases before 0.15 do not say what forces it; any attribute that changes may.
        paths = change
            .before
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| attribute_path(name))
            .filter(differs)
            .collect();
    }
    if paths.iter().any(|path| differs(path) || change.is_unknown_at(path)) {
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
        (Value::Object(_) | Value::Null, Value::Object(new)) => {
            let (added, kept): (Vec<_>, Vec<_>) = new.iter().partition(|(key, _)| before.get(key).is_none());
            match &kept
                .into_iter()
                .filter(|(key, value)| before[key] != **value)
                .collect::<Vec<_>>()[..]
            {
                [] => (!added.is_empty() && added.iter().all(|(_, value)| is_unset(value)))
                    .then_some(Slight::EmptyKeysAdded),
                [(key, value)] if added.is_empty() && before.as_object().is_some_and(|old| old.len() == new.len()) => {
                    slight(&before[key], value)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn marks_at<'a>(marks: &'a Value, path: &[Step]) -> &'a Value {
    path.iter().fold(marks, |marks, step| {
        if *marks == true {
            marks
        } else {
            value::child(marks, step)
        }
    })
}

fn known_part_differs(before: &Value, after: &Value, unknown: &Value) -> bool {
    if *unknown == true {
        return false;
    }
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            // A key whose value is unknown is absent from the planned side.
            let adds_unknown_key = unknown
                .as_object()
                .into_iter()
                .flatten()
                .any(|(key, _)| !old.contains_key(key));
            let differs = |pair: EitherOrBoth<(&String, &Value)>| match pair {
                EitherOrBoth::Both((key, was), (_, is)) => known_part_differs(was, is, &unknown[key]),
                EitherOrBoth::Left((key, was)) => unknown
                    .get(key)
                    .is_none_or(|marks| known_part_differs(was, &Value::Null, marks)),
                EitherOrBoth::Right(_) => true,
            };
            adds_unknown_key || old.iter().merge_join_by(new, |was, is| was.0.cmp(is.0)).any(differs)
        }
        // The elements of a set move about once some of them are unknown.
        (Value::Array(old), Value::Array(new)) if value::is_marked(unknown, &[]) => {
            let unchanged: HashSet<&Value> = old.iter().collect();
            // Most elements are found at once, or in their own place; only the others are searched for.
            let has_no_match = |(place, item): (usize, &Value)| {
                let differs = |was: &Value| known_part_differs(was, item, &unknown[place]);
                let is_found =
                    unchanged.contains(item) && !value::is_marked(&unknown[place], &[]) || !differs(&old[place]);
                !is_found && old.iter().all(differs)
            };
            old.len() != new.len() || new.iter().enumerate().any(has_no_match)
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() != new.len()
                || old
                    .iter()
                    .zip(new)
                    .any(|(was, item)| known_part_differs(was, item, &Value::Null))
        }
        _ => !is_same(before, after) || value::is_marked(unknown, &[]),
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

    #[test]
    fn a_new_key_is_a_reason_of_its_own_even_if_its_value_is_unknown() {
        assert!(!known_part_differs(&json!({"a": "1"}), &json!({}), &json!({"a": true})));
        assert!(known_part_differs(
            &json!({"a": "1"}),
            &json!({}),
            &json!({"a": true, "b": true})
        ));
        assert!(!known_part_differs(
            &json!(["x", "y"]),
            &json!(["y", null]),
            &json!([false, true])
        ));
    }
}
