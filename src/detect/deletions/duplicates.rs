//! Detects that one real object is at two addresses, as after an import that was not followed by `state rm`.
//!
//! Terraform shows one address as deleted and the other as unchanged, but the apply deletes the object behind both.

use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;
use serde_json::Value;

use crate::core::{Change, ChangeId, Operation, Plan};
use crate::model::{Address, Meaning, TypeKnowledge, is_same, is_unset, value};

/// Maps each destroyed object that is also tracked at another address to that address.
pub fn survivors(plan: &Plan) -> HashMap<ChangeId, Address> {
    let mut doomed: HashMap<&str, Vec<ChangeId>> = HashMap::default();
    let mut types = HashSet::default();
    for (id, change) in plan.changes.iter_enumerated() {
        if change.is_destroyed() && change.operation != Operation::CreateAndForget && change.deposed.is_none() {
            for handle in handles(change) {
                doomed.entry(handle).or_default().push(id);
            }
            types.insert(change.address.resource_type.as_str());
        }
    }
    let successors: Vec<&str> = types
        .iter()
        .flat_map(|name| TypeKnowledge::of(name).successors())
        .collect();
    types.extend(successors);

    let mut found = HashMap::default();
    let mut look_at = |address: &Address, values: &Value| {
        for &id in doomed.get(address.knowledge().id_of(values)).into_iter().flatten() {
            if is_the_same_object(&plan.changes[id], address, values) {
                found.insert(id, address.clone());
            }
        }
    };
    for change in plan
        .changes
        .iter()
        .filter(|change| change.operation == Operation::Update)
    {
        look_at(&change.address, &change.before);
    }
    let id_key = Finder::new("\"id\"");
    for object in &plan.unchanged {
        // Search the raw JSON for ids first. Parsing every unchanged object of a large plan would
        // take longer than all the rest.
        let mut ids = id_key.find_iter(object.json.as_bytes()).filter_map(|at| {
            let rest = object.json[at + id_key.needle().len()..]
                .trim_start()
                .strip_prefix(':')?;
            serde_json::Deserializer::from_str(rest)
                .into_iter::<String>()
                .next()?
                .ok()
        });
        if types.contains(object.address.resource_type.as_str()) && ids.any(|id| doomed.contains_key(id.as_str())) {
            look_at(&object.address, &value::parse(&object.json).unwrap_or_default());
        }
    }
    found
}

/// Returns the ids that this object could have at another address.
/// The newer types of security group rule use `security_group_rule_id` as their id.
fn handles(change: &Change) -> impl Iterator<Item = &str> {
    let own = change.knowledge().telling_id(&change.before);
    own.into_iter().chain(
        change.before["security_group_rule_id"]
            .as_str()
            .filter(|id| !id.is_empty()),
    )
}

/// True if the object at `address`, which has a matching id, really is the `doomed` one.
/// An id is often just a name, which another region, bucket or cluster can have too.
fn is_the_same_object(doomed: &Change, address: &Address, values: &Value) -> bool {
    let knowledge = doomed.knowledge();
    let is_related = address.resource_type == doomed.address.resource_type
        || knowledge
            .successors()
            .any(|successor| successor == address.resource_type);
    let conflicts = |ours: &Value, theirs: &Value| !is_unset(ours) && !is_unset(theirs) && !is_same(ours, theirs);
    let assigned = knowledge.plan_id_paths().into_iter().skip(1);
    let identifying = doomed.before.as_object().into_iter().flatten().map(|(name, _)| name);
    let identifying = identifying.filter(|name| matches!(knowledge.meaning(name), Meaning::Name | Meaning::Identity));
    let mut paths = assigned.chain(identifying.map(|name| value::attribute_path(name)));
    is_related
        && !address.is_data
        && !paths.any(|path| conflicts(value::at(&doomed.before, &path), value::at(values, &path)))
}

/// True if deleting the old object also deletes its replacement.
/// That happens with `create_before_destroy` if creating overwrites any object of the same name: the create writes to
/// the old object, and the delete then removes it.
pub fn takes_its_replacement(plan: &Plan, change: &Change) -> bool {
    let knowledge = change.knowledge();
    if change.deposed.is_some() {
        let current = plan.unchanged.iter().find(|object| object.address == change.address);
        let current = current
            .and_then(|object| value::parse(&object.json).ok())
            .unwrap_or_default();
        return knowledge
            .telling_id(&change.before)
            .is_some_and(|id| knowledge.id_of(&current) == id);
    }
    let stays = |name: &&str| {
        let is_filled_in = change.after_unknown[name] == true && ["region", "project"].contains(name);
        is_filled_in || change.after_unknown[name] != true && is_same(&change.before[name], &change.after[name])
    };
    change.operation == Operation::CreateThenDelete
        && knowledge.overwriting_key().is_some_and(|key| key.iter().all(stays))
}
