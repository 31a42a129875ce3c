//! Marks: short hashes that tell whether a later plan does the very same thing to the very same object.
//!
//! An apply that fails halfway leaves a smaller plan, which the original consent should still cover. An apply that
//! succeeds can be followed by a similar plan, which that consent must not cover. Unlike the plan id, marks hash
//! sensitive values too, so they are never shown.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::core::effect::Effect;
use crate::core::plan::{Change, Operation, Plan, Reason};
use crate::model::{Step, Trail, sha256_hex, value};

const DIGITS: usize = 12;
/// An attribute's value counts as part of an id only from this length. Shorter texts occur in a random id by chance.
const SHORTEST_PART_OF_AN_ID: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Marks {
    hashes: BTreeSet<String>,
    /// The state's lineage, if the hashes are keyed with it.
    #[serde(skip)]
    key: Option<String>,
}

/// What a plan does to one object.
pub struct Loss<'a> {
    pub plan: &'a Plan,
    pub change: &'a Change,
    pub effect: Effect,
    /// The top-level attributes that force the replacement, or that do the harm.
    pub attributes: BTreeSet<&'a str>,
}

impl Marks {
    pub fn add(&mut self, loss: &Loss) {
        let object = loss.object();
        self.hashes.insert(mark(json!([object, loss.change.reason])));
        for name in &loss.attributes {
            self.add_value(loss, &object, &value::attribute_path(name));
        }
        self.hashes.insert(object);
        // The apply may stop between creating the new object and deleting the old one.
        if loss.change.operation == Operation::CreateThenDelete {
            self.hashes.insert(loss.object_as(Effect::Delete, true));
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.hashes.extend(other.hashes);
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.extend(other);
        self
    }

    /// Returns the marks to store, each hashed again with the state's lineage. Somebody who does not know the lineage
    /// can then neither test guessed secrets against the marks, nor forge a mark.
    pub fn keyed_with(self, lineage: &str) -> Self {
        Self {
            hashes: self.hashes.iter().map(|hash| mark(json!([lineage, hash]))).collect(),
            key: None,
        }
    }

    /// Prepares stored marks for comparison with a plan's losses.
    pub fn opened_with(self, lineage: &str) -> Self {
        Self {
            key: Some(lineage.to_owned()),
            ..self
        }
    }

    fn contains(&self, hash: &String) -> bool {
        match &self.key {
            Some(lineage) => self.hashes.contains(&mark(json!([lineage, hash]))),
            None => self.hashes.contains(hash),
        }
    }

    /// A weaker test than `cover`: true if the loss is of a marked object, and is not an update to an unknown value.
    /// Use it only for a plan with the same id as the marked plan.
    pub fn may_be_for(&self, loss: &Loss) -> bool {
        self.contains(&loss.object()) && !loss.is_an_open_update()
    }

    /// True if the loss is provably of the marked object, and happens for the marked reason.
    pub fn cover(&self, loss: &Loss) -> bool {
        let (object, change) = (loss.object(), loss.change);
        let is_forced_otherwise = loss.effect == Effect::Replace
            && (loss.attributes.is_empty()
                || matches!(change.reason, Reason::Tainted | Reason::Requested | Reason::Triggered));
        let has_the_reason =
            || loss.change.differs_from_its_successor() && self.contains(&mark(json!([object, change.reason])));
        self.contains(&object)
            && !loss.is_an_open_update()
            && (!is_forced_otherwise || has_the_reason())
            && loss
                .attributes
                .iter()
                .all(|name| self.cover_value(loss, &object, &value::attribute_path(name)))
    }

    /// Returns one hash of all the marks.
    pub fn digest(&self) -> String {
        mark(json!(self.hashes))
    }

    fn add_value(&mut self, loss: &Loss, object: &str, path: &[Step]) {
        if !loss.change.is_unknown_at(path) {
            self.hashes.insert(loss.known_value(object, path));
            return;
        }
        let parts = loss.parts(path);
        if parts.is_empty() {
            self.hashes.insert(loss.unknown_value(object, path));
        } else {
            self.hashes.insert(loss.shape(object, path));
            parts.iter().for_each(|part| self.add_value(loss, object, part));
        }
    }

    /// True if the marks cover the value at `path`. A value that was unknown when it was marked may be known now, if
    /// the failed apply created the resource that it comes from.
    fn cover_value(&self, loss: &Loss, object: &str, path: &[Step]) -> bool {
        if !loss.change.is_unknown_at(path) && self.contains(&loss.known_value(object, path)) {
            return true;
        }
        if self.contains(&loss.shape(object, path)) {
            return loss.parts(path).iter().all(|part| self.cover_value(loss, object, part));
        }
        self.contains(&loss.unknown_value(object, path)) && loss.change.differs_from_its_successor()
    }
}

impl Loss<'_> {
    fn object(&self) -> String {
        self.object_as(self.effect, self.change.deposed.is_some())
    }

    /// Returns the object's mark. An object without an id, such as a password, is identified by all its values.
    fn object_as(&self, effect: Effect, is_deposed: bool) -> String {
        let Change { name, before, .. } = self.change;
        let id = self
            .change
            .knowledge()
            .telling_id(before)
            .map_or_else(|| before.clone(), Value::from);
        mark(json!([name, effect, is_deposed, id, self.plan.identity(self.change)]))
    }

    /// True for an update to an unknown value. Such an update may change nothing, so the next one can look the same.
    fn is_an_open_update(&self) -> bool {
        self.effect != Effect::Replace
            && self
                .attributes
                .iter()
                .any(|name| self.change.is_unknown_at(&value::attribute_path(name)))
    }

    /// The paths of what lies directly inside a planned value, known or not.
    fn parts(&self, path: &[Step]) -> BTreeSet<Vec<Step>> {
        let unknown = value::children(value::at(&self.change.after_unknown, path))
            .into_iter()
            .filter(|(_, mark)| **mark == true);
        let all = value::children(value::at(&self.change.after, path))
            .into_iter()
            .chain(unknown);
        all.map(|(step, _)| [path, &[step]].concat()).collect()
    }

    fn known_value(&self, object: &str, path: &[Step]) -> String {
        self.value_mark(object, path, json!({"known": value::at(&self.change.after, path)}))
    }

    fn shape(&self, object: &str, path: &[Step]) -> String {
        let parts: Vec<String> = self.parts(path).iter().map(|part| value::path_text(part)).collect();
        self.value_mark(object, path, json!({"parts": parts}))
    }

    /// Returns the mark of an unknown value, which hashes the resources and the input values that it is computed from.
    fn unknown_value(&self, object: &str, path: &[Step]) -> String {
        let trail = Trail::of_argument(&self.plan.config, &self.change.address, value::attribute_of(path));
        let links: Vec<_> = trail
            .links
            .iter()
            .map(|link| (&link.resource, &link.attribute))
            .collect();
        let inputs: Vec<_> = trail
            .inputs
            .iter()
            .map(|input| (&input.name, input.value_in(&self.plan.variables)))
            .collect();
        self.value_mark(object, path, json!({"from": [links, inputs]}))
    }

    fn value_mark(&self, object: &str, path: &[Step], planned: Value) -> String {
        mark(json!([
            object,
            value::path_text(path),
            value::at(&self.change.before, path),
            planned
        ]))
    }
}

impl Change {
    /// True if replacing the object would give it another id. An id that is a name, or is made of other values, stays
    /// the same.
    pub fn differs_from_its_successor(&self) -> bool {
        if self.address.resource_type.starts_with("random_") {
            return true;
        }
        let Some(id) = self.knowledge().telling_id(&self.before) else {
            return false;
        };
        let others = self
            .before
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "id");
        let mut texts = others.filter_map(|(_, other)| other.as_str());
        !texts.any(|text| text == id || text.len() >= SHORTEST_PART_OF_AN_ID && id.contains(text))
    }
}

fn mark(described: Value) -> String {
    sha256_hex(described.to_string())[..DIGITS].to_owned()
}
