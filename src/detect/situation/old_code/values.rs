//! Tells whether an edit of the configuration has been applied, by looking in the state for the literals that the edit
//! added and removed.
//!
//! A literal is a whole string, line, number or boolean. Comparing those needs no evaluation, so it works for any
//! version of a file. A literal that a function has turned into something else cannot be seen, and proves nothing.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use crate::config::{Definition, Name, leaves};
use crate::core::Change;
use crate::diff::json_document;
use crate::model::{Key, elements_of, scalars, value};

/// A made-up literal. It is reported when the plan deletes an instance that the edit's `count` would keep.
const INDEX: &str = "[index]";

/// What a plan does to one attribute, to a part of one, or to the instances of a resource.
pub struct Values {
    /// The path starts with the attribute. It is empty for a deleted instance.
    pub path: Vec<String>,
    /// The leaves (the scalar values and map keys) that only the state has.
    leaving: Vec<String>,
    /// The leaves that only the plan has.
    coming: Vec<String>,
    planned: Vec<String>,
    index: Option<u64>,
    pub is_unknown: bool,
}

/// What the state shows of an edit that this checkout lacks.
#[derive(Debug, PartialEq)]
pub enum Trace {
    /// The state has what the edit added, or lacks what it removed, and the plan reverses that.
    Shown {
        literals: BTreeSet<String>,
        /// True if the state holds every literal that the edit added, or the edit accounts for the deleted instance.
        is_exact: bool,
    },
    /// The edit would be visible in this value if it had been applied, and it is not.
    Absent,
    /// The value cannot show whether the edit was applied: the edit changes a reference, or a literal that is
    /// transformed on its way to the value.
    Hidden,
}

impl Values {
    pub fn of(change: &Change, path: Vec<String>) -> Self {
        let [stored, planned] = [&change.before, &change.after]
            .map(|side| at(side, &path).into_iter().flat_map(with_those_inside).collect_vec());
        Self {
            leaving: without(&stored, &planned),
            coming: without(&planned, &stored),
            planned,
            index: None,
            is_unknown: at(&change.after_unknown, &path)
                .into_iter()
                .any(|marks| value::is_marked(marks, &[])),
            path,
        }
    }

    /// Describes a deleted instance. A `for_each` instance is recognised by its key. A `count` instance is recognised
    /// by its attribute values too, since those may come from an element of a list.
    pub fn of_the_instance(change: &Change) -> Self {
        let (mut leaving, mut index) = (Vec::new(), None);
        for key in change.address.keys().flatten() {
            match key {
                Key::Name(name) => leaving.push(name.clone()),
                Key::Index(number) => {
                    index = Some(*number);
                    leaving.extend(
                        scalars(&change.before)
                            .into_iter()
                            .filter(|text| text.len() > 2 && text.parse::<bool>().is_err())
                            .map(str::to_owned),
                    );
                }
            }
        }
        Self {
            path: Vec::new(),
            leaving,
            coming: Vec::new(),
            planned: Vec::new(),
            index,
            is_unknown: false,
        }
    }

    /// Looks in these values for an edit that changed the definition `name` (such as an argument or a local) from
    /// `from` to `to`. `ours` is the version in this checkout.
    pub fn trace(&self, name: &Name, [from, to, ours]: [Option<&Definition>; 3]) -> Trace {
        let literals =
            |version: Option<&Definition>| version.map(|version| version.literals.clone()).unwrap_or_default();
        // The keys of a map are in a definition's name or among its unquoted words.
        let keys = |version: Option<&Definition>| {
            version
                .map(|version| [&version.keys[..], &name[name.len().min(3)..]].concat())
                .unwrap_or_default()
        };
        let difference = |parts: &dyn Fn(Option<&Definition>) -> Vec<String>| {
            let [from, to, ours] = [from, to, ours].map(parts);
            let (brought, taken) = (without(&to, &from), without(&from, &to));
            [
                without(&brought, &without(&brought, &without(&to, &ours))),
                without(&taken, &without(&taken, &without(&ours, &to))),
            ]
        };
        let ([brought, taken], [new_keys, old_keys]) = (difference(&literals), difference(&keys));
        let leaves = |literal: &&String| stands_out(literal, &self.leaving, &self.coming);
        let comes = |literal: &&String| stands_out(literal, &self.coming, &self.leaving);
        let is_planned = |literal: &String| stands_out(literal, &self.planned, &[]);

        let count = |version: Option<&Definition>| version?.text.trim().parse::<u64>().ok();
        if let Some((index, count)) = self.index.zip(count(to)) {
            return if count > index {
                Trace::Shown {
                    literals: [INDEX.to_owned()].into(),
                    is_exact: true,
                }
            } else {
                Trace::Absent
            };
        }
        let held = brought.iter().filter(leaves).collect_vec();
        let held_keys = new_keys.iter().filter(|key| self.leaving.contains(key)).collect_vec();
        // The plan sets the literal from before the edit, but the state holds none that the edit added. So the state
        // has some third version, and not the edit's.
        if held.is_empty() && !brought.is_empty() && taken.iter().any(is_planned) {
            return Trace::Absent;
        }
        let missed = taken
            .iter()
            .filter(comes)
            .chain(old_keys.iter().filter(|key| self.coming.contains(key)));
        let mut shown: BTreeSet<String> = held.iter().chain(&held_keys).copied().cloned().collect();
        if held.is_empty() {
            shown.extend(missed.cloned());
        }
        if !shown.is_empty() {
            let holds_all = !held.is_empty()
                && held.len() == brought.len()
                && (self.is_unknown || taken.iter().all(|literal| comes(&literal)));
            let is_its_key = self.path.is_empty() && (!held_keys.is_empty() || !held.is_empty());
            return Trace::Shown {
                literals: shown,
                is_exact: holds_all || is_its_key,
            };
        }
        let would_show = match (&brought[..], &taken[..]) {
            ([], []) => false,
            _ if self.path.is_empty() => {
                self.index.is_none()
                    && brought
                        .iter()
                        .chain(&taken)
                        .any(|literal| literal.parse::<bool>().is_err())
            }
            (_, []) => literals(ours).iter().any(is_planned),
            _ => taken.iter().any(is_planned),
        };
        if would_show { Trace::Absent } else { Trace::Hidden }
    }

    /// True if the plan brings this value, such as a variable's, into the attribute.
    pub fn brings(&self, value: &Value) -> bool {
        scalars(value)
            .into_iter()
            .any(|literal| stands_out(literal, &self.coming, &self.leaving))
    }
}

/// Returns the values at a path, through every element of each list on the way.
/// The path is a list of names, because a map's key may have dots in it.
pub fn at<'a>(object: &'a Value, path: &[String]) -> Vec<&'a Value> {
    path.iter().fold(vec![object], |found, name| {
        found.into_iter().flat_map(|value| elements_of(&value[name])).collect()
    })
}

/// Returns a value's leaves, and those of each JSON document in it, which `jsonencode` may have made of literals.
fn with_those_inside(value: &Value) -> Vec<String> {
    let open = |leaf: String| json_document(&leaf).map_or(vec![leaf], |document| leaves(&document));
    leaves(value).into_iter().flat_map(open).collect()
}

/// Subtracts `others` from `all`, counting duplicates: `[a, a, b]` without `[a]` is `[a, b]`.
fn without(all: &[String], others: &[String]) -> Vec<String> {
    let mut counts = others.iter().map(String::as_str).counts();
    let is_left = |item: &&String| match counts.get_mut(item.as_str()) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    all.iter().filter(is_left).cloned().collect()
}

/// True if the literal equals one of `leaves`, or occurs inside `leaves` more often than inside `others`, as when a
/// string template has inserted it.
fn stands_out(literal: &str, leaves: &[String], others: &[String]) -> bool {
    let count = |leaves: &[String]| leaves.iter().map(|leaf| occurrences(literal, leaf)).sum::<usize>();
    leaves.iter().any(|leaf| leaf == literal)
        || literal.contains(char::is_alphanumeric) && count(leaves) > count(others)
}

/// Counts where a literal stands whole in a text. A unit may follow a number, as in `10Gi`, but `16` is not in `16.4`.
fn occurrences(literal: &str, text: &str) -> usize {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_whole = |&(start, _): &(usize, &str)| {
        let (before, after) = (&text[..start], &text[start + literal.len()..]);
        let goes_on = if literal.ends_with(is_digit) {
            after.trim_start_matches('.').starts_with(is_digit)
        } else {
            literal.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphanumeric)
        };
        let has_begun = if literal.starts_with(is_digit) {
            before.trim_end_matches('.').ends_with(is_digit)
        } else {
            literal.starts_with(char::is_alphabetic) && before.ends_with(char::is_alphanumeric)
        };
        !goes_on && !has_begun
    };
    text.match_indices(literal).filter(is_whole).count()
}
