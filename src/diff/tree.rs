//! The tree of differences. Whatever compares an object's old values with its new ones walks this tree.
//!
//! A node is one place in the object, and its children are made when they are asked for. A value that is not known until
//! the apply stands in the tree as `UNKNOWN`, and so does everything inside it.

use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};
use serde_json::Value;

use crate::core::Change;
use crate::diff::meaning::{field, holds_an_unknown, is_unknown, with_unknowns};
use crate::diff::texts::inside_text;
use crate::model::{Step, elements_of, is_same, value, without_unset};

/// The values at one place in an object.
#[derive(Clone, Copy)]
pub struct Diff<'a> {
    /// What the state held before the refresh. It is null where only `before` and `after` are compared.
    pub stored: &'a Value,
    pub before: &'a Value,
    pub after: &'a Value,
}

/// Which sides of a map have a key.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Dropped,
    Added,
    Kept,
}

impl Change {
    /// Returns the planned value at this path, with `UNKNOWN` in the place of each part that is not known yet.
    pub fn planned_at(&self, path: &[Step]) -> Value {
        let marks = path.iter().fold(&self.after_unknown, |marks, step| {
            if *marks == true {
                marks
            } else {
                value::child(marks, step)
            }
        });
        with_unknowns(value::at(&self.after, path), marks)
    }
}

impl<'a> Diff<'a> {
    pub fn between(before: &'a Value, after: &'a Value) -> Self {
        Self {
            stored: &Value::Null,
            before,
            after,
        }
    }

    /// Returns the node for one attribute of a block, or one key of a map.
    pub fn at(self, name: &str) -> Self {
        Self {
            stored: &self.stored[name],
            before: &self.before[name],
            after: field(self.after, name),
        }
    }

    /// Returns the node for each key that either side has, in the order of the keys.
    pub fn entries(self) -> impl Iterator<Item = (&'a String, Presence, Self)> {
        let [before, after] =
            [self.before, self.after].map(|side| side.as_object().into_iter().flat_map(|map| map.keys()));
        before.merge_join_by(after, Ord::cmp).map(move |key| {
            let presence = match key {
                EitherOrBoth::Left(_) => Presence::Dropped,
                EitherOrBoth::Right(_) => Presence::Added,
                EitherOrBoth::Both(..) => Presence::Kept,
            };
            let key = key.into_left();
            (key, presence, self.at(key))
        })
    }

    /// Returns the node for the parsed JSON or YAML documents here. A side that holds no such document stays as it is.
    pub fn inside_texts(self) -> Self {
        let [stored, before, after] =
            [self.stored, self.before, self.after].map(|side| inside_text(side).unwrap_or(side));
        Self { stored, before, after }
    }

    /// Returns the elements of a list that only the old side has, and those that only the new side has.
    pub fn dropped_and_added(self) -> [Vec<&'a Value>; 2] {
        [(self.before, self.after), (self.after, self.before)].map(|(side, other)| {
            let others: HashSet<Value> = elements_of(other).iter().map(without_unset).collect();
            elements_of(side)
                .iter()
                .filter(|element| !others.contains(&without_unset(element)))
                .collect()
        })
    }

    /// Pairs each old element of a list with the new one that takes its place.
    ///
    /// The elements of a set have no order, so they are paired by their names. If just one element is dropped and one
    /// is added, those two are paired whatever their names.
    pub fn elements(self, name_of: impl Fn(&Value) -> Option<String>) -> Vec<Self> {
        match (elements_of(self.before), elements_of(self.after)) {
            ([], []) => return vec![Self::between(&Value::Null, &Value::Null)],
            ([], new) => return new.iter().map(|after| Self::between(&Value::Null, after)).collect(),
            (old, []) => return old.iter().map(|before| Self::between(before, &Value::Null)).collect(),
            ([before], [after]) => return vec![Self::between(before, after)],
            _ => {}
        }
        let [dropped, added] = self.dropped_and_added();
        if let ([before], [after]) = (&dropped[..], &added[..]) {
            return vec![Self::between(before, after)];
        }
        // An element whose name is not known yet may turn out to be any of the old ones.
        let nameless = added
            .iter()
            .copied()
            .find(|after| holds_an_unknown(after) && name_of(after).is_none());
        let by_name: HashMap<String, &Value> = added
            .into_iter()
            .filter_map(|after| Some((name_of(after)?, after)))
            .collect();
        let pair = |before| {
            let after = name_of(before).and_then(|name| by_name.get(&name).copied());
            Some(Self::between(before, after.or(nameless)?))
        };
        dropped.into_iter().filter_map(pair).collect()
    }

    /// Returns true if the two sides differ whatever the unknown values turn out to be.
    pub fn surely_differs(self) -> bool {
        match (self.before, self.after) {
            _ if is_unknown(self.after) => false,
            (Value::Object(_), Value::Object(_)) => self
                .entries()
                .any(|(_, presence, inner)| presence != Presence::Kept || inner.surely_differs()),
            (Value::Array(old), Value::Array(new)) if old.len() != new.len() => true,
            // The elements of a set change places once some are unknown, so a new element must
            // differ from every old one.
            // The two cheap tests come first, and spare most elements that search.
            (Value::Array(old), Value::Array(new)) if holds_an_unknown(self.after) => {
                let unchanged: HashSet<&Value> = old.iter().collect();
                new.iter().zip(old).any(|(after, in_its_place)| {
                    let differs_from = |before| Self::between(before, after).surely_differs();
                    !unchanged.contains(after) && differs_from(in_its_place) && old.iter().all(differs_from)
                })
            }
            (Value::Array(old), Value::Array(new)) => old
                .iter()
                .zip(new)
                .any(|(before, after)| Self::between(before, after).surely_differs()),
            (before, after) => !is_same(before, after),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_key_is_a_sure_difference_even_if_its_value_is_unknown() {
        let differs = |before: Value, after: Value, marks: Value| {
            Diff::between(&before, &with_unknowns(&after, &marks)).surely_differs()
        };
        assert!(!differs(json!({"a": "1"}), json!({}), json!({"a": true})));
        assert!(differs(json!({"a": "1"}), json!({}), json!({"a": true, "b": true})));
        assert!(!differs(json!(["x", "y"]), json!(["y", null]), json!([false, true])));
    }
}
