//! Finds the *rivals* of a skipped object: the creates that would take its place on the server.
//!
//! A plan that deletes `a` and creates `b` under the same name is fine as a whole. Without the deletion, the create
//! overwrites `a` on the server, or fails. Leaving a create out only delays it, so in case of doubt the create is left
//! out.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::Value;

use crate::core::{Change, Operation, Plan};
use crate::model::{Address, Meaning, TypeKnowledge, is_marked, scalar_text, value, values_at};

/// The attributes that hold an object's own name. The first one that is set counts.
const OWN_NAMES: [&str; 4] = ["metadata.name", "manifest.metadata.name", "name", "filename"];
/// Two objects with the same name are different objects if one of these attributes differs.
const PLACES: [&str; 14] = [
    "region",
    "project",
    "namespace",
    "metadata.namespace",
    "manifest.metadata.namespace",
    "resource_group_name",
    "zone_id",
    "bucket",
    "key",
    "mount",
    "path",
    "database",
    "schema",
    "instance",
];
/// The objects of these providers exist only in the state.
const WITHOUT_A_SERVER: [&str; 5] = ["null", "random", "terraform", "time", "tls"];
/// Each of these can stand for an object of many other types.
const GENERIC_TYPES: [&str; 3] = ["azapi_resource", "kubectl_manifest", "kubernetes_manifest"];

pub struct Rivals<'a> {
    arrivals: Vec<(&'a Address, ServerIdentity)>,
    /// Maps an object's name to indexes into `arrivals`, the objects that the plan creates. An object whose name is
    /// unknown, or that has none, is listed under `None`.
    by_name: HashMap<Option<String>, Vec<usize>>,
}

/// The values that say which remote object a resource stands for. A value is `None` if it is unknown until the apply.
#[derive(PartialEq)]
struct ServerIdentity {
    /// The path of the attribute that holds the object's name, such as `metadata.name`, if it has one.
    name_at: Option<String>,
    values: BTreeMap<String, Option<String>>,
}

impl<'a> Rivals<'a> {
    pub fn in_plan(plan: &'a Plan) -> Self {
        let mut rivals = Self {
            arrivals: Vec::new(),
            by_name: HashMap::default(),
        };
        for (_, change) in plan.changed() {
            let has_a_server = !WITHOUT_A_SERVER.contains(&change.knowledge().provider());
            if has_a_server && (change.operation == Operation::Create || change.is_replaced()) {
                let planned = ServerIdentity::planned(plan, change);
                // A replacement under the same name only takes its own place.
                if planned != ServerIdentity::stored(change.knowledge(), &change.before) {
                    rivals
                        .by_name
                        .entry(planned.name())
                        .or_default()
                        .push(rivals.arrivals.len());
                    rivals.arrivals.push((&change.address, planned));
                }
            }
        }
        rivals
    }

    /// The objects that the plan would make in the place of this one.
    pub fn of(&self, address: &Address, stored: &Value) -> Vec<&'a Address> {
        let old = ServerIdentity::stored(address.knowledge(), stored);
        let names = BTreeSet::from([old.name(), None]);
        let candidates = names.iter().filter_map(|name| self.by_name.get(name)).flatten();
        candidates
            .map(|&index| &self.arrivals[index])
            .filter(|(other, new)| may_be_the_same((address.knowledge(), &old), (other.knowledge(), new)))
            .map(|(other, _)| *other)
            .collect()
    }
}

impl ServerIdentity {
    fn stored(knowledge: TypeKnowledge, values: &Value) -> Self {
        Self::read(knowledge, values, &Value::Null, |_| false)
    }

    /// Reads the planned identity. A name that the configuration does not set is generated, and so counts as a new one.
    fn planned(plan: &Plan, change: &Change) -> Self {
        let block = plan.config.block(&change.address);
        Self::read(change.knowledge(), &change.after, &change.after_unknown, |path| {
            block.is_none_or(|block| block.arguments_along(path).next().is_some())
        })
    }

    fn read(knowledge: TypeKnowledge, known: &Value, unknown: &Value, is_configured: impl Fn(&str) -> bool) -> Self {
        let attributes = [known, unknown]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|fields| fields.keys());
        let identifying = attributes.map(String::as_str).filter(|name| {
            matches!(knowledge.meaning(name), Meaning::Name | Meaning::Identity) && !name.ends_with("_prefix")
        });
        let mut values = BTreeMap::new();
        for path in identifying.chain(OWN_NAMES).chain(PLACES) {
            let found = values_at(known, path)
                .into_iter()
                .filter(|found| !value::is_unset(found));
            let texts: Vec<String> = found.filter_map(scalar_text).map(normalised).collect();
            if is_marked(unknown, &value::steps(path)) && is_configured(path) {
                values.insert(path.to_owned(), None);
            } else if !texts.is_empty() {
                values.insert(path.to_owned(), Some(texts.join(",")));
            }
        }
        let by_meaning = values
            .keys()
            .map(String::as_str)
            .filter(|path| knowledge.meaning(path) == Meaning::Name);
        let name_at = OWN_NAMES
            .into_iter()
            .chain(by_meaning)
            .find(|path| values.contains_key(*path));
        Self {
            name_at: name_at.map(str::to_owned),
            values,
        }
    }

    fn name(&self) -> Option<String> {
        self.values[self.name_at.as_ref()?].clone()
    }

    fn differs_at(&self, other: &Self, path: &str) -> bool {
        matches!((self.values.get(path), other.values.get(path)), (Some(Some(ours)), Some(Some(theirs))) if ours != theirs)
    }
}

fn may_be_the_same(
    (old_type, old): (TypeKnowledge, &ServerIdentity),
    (new_type, new): (TypeKnowledge, &ServerIdentity),
) -> bool {
    let (old_words, new_words) = (words(old_type), words(new_type));
    let is_a_successor = |one: TypeKnowledge, other: TypeKnowledge| {
        one.successors()
            .any(|name| TypeKnowledge::of(name).family() == other.family())
    };
    let is_of_one_kind = is_a_successor(old_type, new_type)
        || is_a_successor(new_type, old_type)
        || old_type.provider() == new_type.provider()
            && old_words.last() == new_words.last()
            && (old_words.iter().all(|word| new_words.contains(word))
                || new_words.iter().all(|word| old_words.contains(word)));
    let is_related = is_of_one_kind
        || old_words.iter().any(|word| new_words.contains(word))
        || [old_type, new_type]
            .iter()
            .any(|one| GENERIC_TYPES.contains(&one.family()));

    if old.name_at.is_some() && new.name_at.is_some() {
        let fits = if new.name().is_some() {
            is_related
        } else {
            is_of_one_kind
        };
        return fits && !PLACES.iter().any(|path| old.differs_at(new, path));
    }
    // Objects such as routes and IAM grants have no name, so their other identifying values are compared. Types that
    // differ only in their last word, such as `google_project_iam_member` and `_binding`, can write the same grant.
    let has_the_same_stem = old_words.len() > 2
        && old_words.split_last().map(|(_, stem)| stem) == new_words.split_last().map(|(_, stem)| stem);
    let mut shared = old
        .values
        .keys()
        .filter(|path| new.values.contains_key(*path))
        .peekable();
    old.name_at == new.name_at
        && (is_of_one_kind || has_the_same_stem)
        && shared.peek().is_some()
        && !shared.any(|path| old.differs_at(new, path))
}

/// The words of a type after its provider's name.
fn words(knowledge: TypeKnowledge<'_>) -> Vec<&str> {
    knowledge.family().split('_').skip(1).collect()
}

/// Normalises a name, since many servers ignore its case and the final dot of a domain.
fn normalised(name: &str) -> String {
    name.trim_start_matches("./").trim_end_matches('.').to_lowercase()
}
