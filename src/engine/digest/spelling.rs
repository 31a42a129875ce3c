//! The differences that a comparison by meaning passes over, such as another order or a key that is set to null.
//!
//! The gate may ignore them, but to a chart or a firewall they can be the whole point.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use crate::engine::digest::edit::ValueEdit;
use crate::model::{
    Change, DeltaKind, DeltaPlace, Difference, holds_an_unknown, inside_text, is_unset, opened, plain, with_unknowns,
};

/// The paths at which a difference has been found already.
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

    pub fn the_rest(&self, change: &Change) -> Vec<ValueEdit> {
        let mut edits = Vec::new();
        for name in change.changed_attributes() {
            let (path, count) = ([name.to_owned()], edits.len());
            let after = with_unknowns(&change.after[name], &change.after_unknown[name]);
            self.compare(
                &path,
                false,
                [&opened(name, &change.before[name]), &opened(name, &after)],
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

    fn compare(&self, path: &[String], is_in_a_text: bool, sides: [&Value; 2], edits: &mut Vec<ValueEdit>) {
        match (sides, sides.map(inside_text)) {
            ([before, after], _) if before == after || self.0.contains(path) => {}
            (_, [Some(before), Some(after)]) => self.compare(path, true, [before, after], edits),
            ([Value::Array(before), Value::Array(after)], _) if before.len() == 1 && after.len() == 1 => {
                self.compare(path, is_in_a_text, [&before[0], &after[0]], edits)
            }
            ([Value::Object(before), Value::Object(after)], [None, None]) => {
                for key in before.keys().chain(after.keys()).unique() {
                    let inner = [path, std::slice::from_ref(key)].concat();
                    match (before.get(key), after.get(key)) {
                        (Some(before), Some(after)) => self.compare(&inner, is_in_a_text, [before, after], edits),
                        _ if self.has_any_inside(&inner) || !is_in_a_text => {}
                        (Some(_), None) => edits.push(edit(path, true, Difference::ElementsLeave(vec![key.clone()]))),
                        (None, _) => edits.push(edit(path, true, Difference::ElementsCome(vec![key.clone()]))),
                    }
                }
            }
            ([before, after], _) => {
                // A provider writes null for one release and `false` for the next, which is no news.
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
