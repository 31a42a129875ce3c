//! The same object under a sibling type. It explains a deletion, but is never a move: most providers cannot make one.

use foldhash::{HashMap, HashSet};

use super::profile::Profile;
use super::solver::Solver;
use crate::model::address::Address;
use crate::model::knowledge::attributes::{Meaning, attribute, meaning};
use crate::model::plan::{Change, Operation};

pub fn find(solver: &Solver) -> HashMap<usize, usize> {
    let objects = solver.objects;
    let place = |object: usize| Address { resource_type: String::new(), ..objects.address(object).clone() };
    let unmatched = |operation| {
        (0..objects.plan.changes.len()).filter(move |object| {
            objects.all[*object].operation == operation
                && !solver.pairs.contains_key(object)
                && !solver.taken.contains_key(object)
        })
    };
    // A provider's new version of a type is found under any name; other siblings only under the same one.
    let (mut by_place, mut by_family) = (HashMap::<_, Vec<usize>>::default(), HashMap::<_, Vec<usize>>::default());
    for new in unmatched(Operation::Create) {
        by_place.entry(place(new)).or_default().push(new);
        by_family.entry(family(&objects.address(new).resource_type)).or_default().push(new);
    }
    let mut found: HashMap<usize, Vec<usize>> = HashMap::default();
    for old in unmatched(Operation::Delete).filter(|&old| solver.candidates.stored[old].is_some()) {
        let (change, own_type) = (objects.all[old], &objects.address(old).resource_type);
        let has_other_type = |new: &usize| objects.address(*new).resource_type != *own_type;
        let mut alike: Vec<usize> = by_place
            .get(&place(old))
            .into_iter()
            .flatten()
            .copied()
            .filter(has_other_type)
            .filter(|&new| is_sibling(change, objects.all[new]))
            .collect();
        if alike.is_empty() {
            let versions =
                by_family.get(family(own_type)).into_iter().flatten().copied().take(64).filter(has_other_type);
            alike.extend(versions.filter(|&new| {
                solver.candidates.compare(old, new).is_some_and(|found| found.is_ok_and(|found| found.anchor.is_some()))
            }));
        }
        if let [new] = alike[..] {
            found.entry(new).or_default().push(old);
        }
    }
    found.into_iter().filter(|(_, olds)| olds.len() == 1).map(|(new, olds)| (olds[0], new)).collect()
}

/// The type without its version suffix.
fn family(resource_type: &str) -> &str {
    match resource_type.rsplit_once("_v") {
        Some((stem, version)) if version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains('_') => stem,
        _ if resource_type == "null_resource" => "terraform_data",
        _ => resource_type,
    }
}

/// Nearly the same schema, and no name or other shared value that speaks against it.
fn is_sibling(old: &Change, new: &Change) -> bool {
    let names = |values: &serde_json::Value| {
        values.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<HashSet<String>>()
    };
    let (stored, planned) = (names(&old.before), &names(&new.after) | &names(&new.after_unknown));
    let shared = stored.intersection(&planned).count();
    let is_version = family(&old.address.resource_type) == family(&new.address.resource_type);
    let (before, after) =
        (Profile::new(&old.before, &serde_json::Value::Null), Profile::new(&new.after, &new.after_unknown));
    let both = after
        .known
        .iter()
        .filter(|(path, _)| attribute(path) != "region")
        .filter_map(|(path, value)| Some((path, before.known.get(path)? == value)));
    let (equal, different): (Vec<_>, Vec<_>) = both.partition(|(_, is_equal)| *is_equal);
    let is_named = equal
        .iter()
        .any(|(path, _)| attribute(path) != "bucket" && meaning(&old.address.resource_type, path) == Meaning::Name);
    let provider = |change: &Change| change.address.resource_type.split('_').next().map(str::to_owned);
    let overlap = shared * 100 / stored.union(&planned).count().max(1);
    let is_alike =
        provider(old) == provider(new) && !equal.is_empty() && overlap >= if is_named && shared >= 8 { 35 } else { 70 };
    (is_version || is_alike)
        && different.iter().all(|(path, _)| meaning(&old.address.resource_type, path) == Meaning::Ordinary)
}
