//! Finds the changes in how a value is written, such as another order in a list, or a key that is set to null.
//!
//! Most checks compare what two values mean, and so see no change there. But order matters to a firewall's rules, and a
//! null removes a default from a Helm chart, so the summary of a plan has to show such changes.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::core::{Change, Difference};
use crate::diff::delta::{DeltaKind, DeltaPlace};
use crate::diff::edit::ValueEdit;
use crate::diff::meaning::holds_an_unknown;
use crate::diff::texts::{inside_text, opened, plain};
use crate::diff::tree::{Diff, Presence};
use crate::model::{attribute_path, is_unset};

/// `Told` holds the paths at which a difference has already been found.
#[derive(Default)]
pub struct Told(BTreeSet<Vec<String>>);

impl Told {
    pub fn add(&mut self, place: &DeltaPlace, kind: &DeltaKind) {
        let entry = match kind {
            DeltaKind::Leaves { name, .. } | DeltaKind::Comes { name } => Some(name.as_str()),
            DeltaKind::Changes { .. } => None,
        };
        self.0.insert(place.names().chain(entry).map(str::to_owned).collect());
    }

    /// Returns an edit for each difference in `change` that has not been passed to `add`.
    pub fn the_rest(&self, change: &Change) -> Vec<ValueEdit> {
        let mut edits = Vec::new();
        for name in change.changed_attributes() {
            let (path, count) = ([name.to_owned()], edits.len());
            let after = change.planned_at(&attribute_path(name));
            self.compare(
                &path,
                false,
                Diff::between(&opened(name, &change.before[name]), &opened(name, &after)),
                &mut edits,
            );
            if edits.len() == count && !self.has_any_inside(&path) && !holds_an_unknown(&after) {
                edits.push(edit(
                    &path,
                    false,
                    Difference::Value {
                        before: change.before[name].clone(),
                        after: Some(after),
                    },
                ));
            }
        }
        edits
    }

    fn has_any_inside(&self, path: &[String]) -> bool {
        self.0
            .range(path.to_vec()..)
            .next()
            .is_some_and(|told| told.starts_with(path))
    }

    fn compare(&self, path: &[String], is_in_a_text: bool, diff: Diff, edits: &mut Vec<ValueEdit>) {
        let sides = [diff.before, diff.after];
        match (sides, sides.map(inside_text)) {
            ([before, after], _) if before == after || self.0.contains(path) => {}
            (_, [Some(_), Some(_)]) => self.compare(path, true, diff.inside_texts(), edits),
            ([Value::Array(before), Value::Array(after)], _) if before.len() == 1 && after.len() == 1 => {
                self.compare(path, is_in_a_text, Diff::between(&before[0], &after[0]), edits)
            }
            ([Value::Object(_), Value::Object(_)], [None, None]) => {
                for (key, presence, entry) in diff.entries() {
                    let inner = [path, std::slice::from_ref(key)].concat();
                    match presence {
                        Presence::Kept => self.compare(&inner, is_in_a_text, entry, edits),
                        _ if self.has_any_inside(&inner) || !is_in_a_text => {}
                        Presence::Dropped => edits.push(edit(path, true, Difference::ElementsLeave(vec![key.clone()]))),
                        Presence::Added => edits.push(edit(path, true, Difference::ElementsCome(vec![key.clone()]))),
                    }
                }
            }
            ([before, after], _) => {
                // A provider may write null in one release and `false` in the next, which is not worth showing.
                let is_idle = !is_in_a_text && is_unset(before) && is_unset(after);
                if !is_idle && !self.has_any_inside(path) && !holds_an_unknown(after) {
                    edits.push(edit(
                        path,
                        is_in_a_text,
                        Difference::Value {
                            before: plain(before),
                            after: Some(plain(after)),
                        },
                    ));
                }
            }
        }
    }
}

fn edit(path: &[String], is_in_a_text: bool, difference: Difference) -> ValueEdit {
    ValueEdit {
        attribute: path[0].clone(),
        element: (path.len() > 1).then(|| path[1..].join(".")),
        is_in_a_text,
        difference,
        unasked: None,
    }
}
