//! Finds the owner of an entry that an update drops: another resource that declares the same entry.
//! For example, a route table with inline routes drops the route that a separate `aws_route` has added.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::core::{Change, Operation, Plan};
use crate::diff::{DeltaPlace, opened, plain};
use crate::model::{Address, children, is_unset, scalars, value};

/// These separate a parent's id from the rest of a child's, as in `my-project/roles/viewer/user:a@example.com`.
const SEPARATORS: [char; 3] = ['/', ':', '|'];

pub struct Owners<'a> {
    /// Each object that may be an owner, with all the values in it.
    objects: Vec<(&'a Address, HashSet<String>)>,
    /// Indexes into `objects`, keyed by each string with which an object may refer to its parent.
    by_parent: HashMap<String, Vec<usize>>,
}

impl<'a> Owners<'a> {
    /// Indexes the unchanged and the updated objects. With `counts_what_goes`, it also indexes
    /// those that are destroyed.
    pub fn new(plan: &'a Plan, counts_what_goes: bool) -> Self {
        let unchanged = plan
            .unchanged
            .iter()
            .map(|object| (&object.address, value::parse(&object.json).unwrap_or_default()));
        let updated = plan
            .changes
            .iter()
            .filter(|change| change.operation == Operation::Update);
        let mut owners = Self {
            objects: Vec::new(),
            by_parent: HashMap::default(),
        };
        let going = plan
            .destroyed()
            .filter(|_| counts_what_goes)
            .map(|change| (&change.address, change.before.clone()));
        for (address, values) in unchanged
            .chain(going)
            .chain(updated.map(|change| (&change.address, change.after.clone())))
        {
            if address.is_data {
                continue;
            }
            let id = address.knowledge().id_of(&values);
            let own = children(&values).into_iter().filter_map(|(_, value)| value.as_str());
            let in_metadata = values["metadata"][0]["name"].as_str();
            for parent in own
                .chain(in_metadata)
                .chain(id.match_indices(SEPARATORS).map(|(at, _)| &id[..at]))
            {
                owners
                    .by_parent
                    .entry(parent.to_owned())
                    .or_default()
                    .push(owners.objects.len());
            }
            let contents = plain(&opened("", &values));
            let keys = children(&contents)
                .into_iter()
                .filter_map(|(_, map)| map.as_object())
                .flat_map(|map| map.keys().cloned());
            owners.objects.push((
                address,
                scalars(&contents).into_iter().map(str::to_owned).chain(keys).collect(),
            ));
        }
        owners
    }

    /// Returns another resource that refers to `parent` and holds all the values of the dropped entry.
    pub fn of(&self, parent: &Change, place: &DeltaPlace, name: &str, entry: &Value) -> Option<Address> {
        let mut telling = set_scalars(entry);
        telling.extend(
            place
                .elements
                .iter()
                .flat_map(|element| element.split(' '))
                .filter(|part| *part != "0"),
        );
        if !entry.is_object() {
            telling.push(name);
        }
        let knowledge = parent.knowledge();
        // A resource such as `aws_iam_role_policies_exclusive` has no name of its own. It goes by the name of the
        // object that it manages, which is in one of its arguments.
        let borrowed = children(&parent.before).into_iter().filter(|(step, _)| {
            parent.address.resource_type.ends_with("_exclusive")
                && value::path_text(std::slice::from_ref(step)) != "region"
        });
        let names = knowledge
            .names_in(&parent.before)
            .chain(borrowed.filter_map(|(_, value)| value.as_str()));
        let children = names
            .filter(|name| !name.is_empty())
            .filter_map(|name| self.by_parent.get(name))
            .flatten();
        let mut candidates = children.map(|&index| &self.objects[index]);
        let (owner, _) = candidates.find(|(address, values)| {
            **address != parent.address
                && address.knowledge().provider() == knowledge.provider()
                && !telling.is_empty()
                && telling.iter().all(|text| values.contains(*text))
        })?;
        Some((*owner).clone())
    }
}

/// Returns the scalars that are set in an entry, except booleans and ids, which a separate resource spells its own way.
fn set_scalars(entry: &Value) -> Vec<&str> {
    match entry {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| *name != "id")
            .flat_map(|(_, field)| set_scalars(field))
            .collect(),
        Value::Array(items) => items.iter().flat_map(set_scalars).collect(),
        scalar if is_unset(scalar) || scalar.is_boolean() => Vec::new(),
        scalar => scalars(scalar),
    }
}
