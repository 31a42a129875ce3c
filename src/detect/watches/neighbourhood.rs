//! Finds the objects in a plan that matter to a newly created setting. A setting is a resource that configures another
//! object, as a bucket policy configures a bucket. That other object is called its parent or owner.
//!
//! This module tells whether the parent is new, and whether another resource already manages the same setting.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::core::{Change, Operation, Plan, Unchanged, Watch, When};
use crate::diff::comparable;
use crate::model::{
    Address, Trail, TypeKnowledge, all_hold, children, is_same, is_unset, value, values_at, without_unset,
};

pub struct Neighbourhood<'a> {
    plan: &'a Plan,
    /// The addresses of the objects that the plan creates or replaces, keyed by their names and ids.
    new_names: HashMap<&'a str, Vec<&'a Address>>,
    /// The addresses, without instance keys, of the objects that the plan creates or replaces.
    new_resources: HashSet<String>,
    /// The objects that exist and stay, keyed by resource type.
    staying: BTreeMap<&'a str, Vec<Staying<'a>>>,
    leaving: HashMap<&'a str, Vec<&'a Change>>,
    vanished: HashMap<&'a Address, &'a Change>,
}

struct Staying<'a> {
    address: &'a Address,
    values: LazyCell<Value, Box<dyn FnOnce() -> Value + 'a>>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut all = Self {
            plan,
            new_names: HashMap::default(),
            new_resources: HashSet::default(),
            staying: BTreeMap::new(),
            leaving: HashMap::default(),
            vanished: HashMap::default(),
        };
        for Unchanged { address, json } in &plan.unchanged {
            all.add_staying(address, Box::new(|| value::parse(json).unwrap_or_default()));
        }
        for change in &plan.changes {
            let resource_type = change.address.resource_type.as_str();
            if change.operation == Operation::Update {
                all.add_staying(&change.address, Box::new(|| change.after.clone()));
            } else if change.effect().is_some() {
                all.leaving.entry(resource_type).or_default().push(change);
            }
            // Creating an `aws_default_vpc` or the like only adopts the object that is already there, so it is not new.
            if (change.operation == Operation::Create || change.is_replaced())
                && !resource_type.starts_with("aws_default_")
            {
                all.new_resources.insert(change.address.resource());
                let in_metadata = change.after["metadata"][0]["name"].as_str();
                for name in change.knowledge().names_in(&change.after).chain(in_metadata) {
                    all.new_names.entry(name).or_default().push(&change.address);
                }
            }
        }
        for gone in &plan.vanished {
            all.vanished.insert(&gone.address, gone);
        }
        all
    }

    /// Returns the name of the object that a setting is for, unless that object is new and so has nothing to lose.
    pub fn existing_owner<'b>(&self, setting: &'b Change, attribute: &str) -> Option<&'b str> {
        let name = values_at(&setting.after, attribute)
            .first()?
            .as_str()
            .filter(|name| !name.is_empty())?;
        let trail = Trail::of_path(&self.plan.config, &setting.address, attribute);
        (!self.is_a_new_parent(setting, attribute, name, &trail)).then_some(name)
    }

    /// True if the plan creates the object called `name` that this setting belongs to.
    /// A matching name is not enough, since the parent's other settings carry that name too. So the new object's type
    /// has to fit the setting, or the setting's configuration has to refer to the new object.
    pub fn is_a_new_parent(&self, setting: &Change, attribute: &str, name: &str, trail: &Trail) -> bool {
        let last = attribute.rsplit('.').next().unwrap_or_default();
        let subject = ["_name", "_id", "_arn", "_url"]
            .iter()
            .find_map(|ending| last.strip_suffix(ending))
            .unwrap_or(last);
        let is_the_parent = |new: &&Address| {
            let family = new.knowledge().family();
            new.resource_type != setting.address.resource_type
                && (setting.address.resource_type.starts_with(&format!("{family}_")) && !family.ends_with("_policy")
                    || family.ends_with(subject)
                    || trail.links.iter().any(|link| link.resource == new.resource()))
        };
        let short = name
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default()
            .split('@')
            .next()
            .unwrap_or_default();
        [name, short]
            .iter()
            .filter_map(|name| self.new_names.get(name))
            .flatten()
            .any(is_the_parent)
    }

    /// True if one of the setting's values names a critical object of the same provider that is there and stays.
    pub fn has_a_critical_owner(&self, setting: &Change) -> bool {
        let values: HashSet<&str> = children(&setting.after)
            .into_iter()
            .filter_map(|(_, value)| value.as_str())
            .collect();
        let others = self.staying.iter().filter(|(resource_type, _)| {
            TypeKnowledge::of(resource_type).provider() == setting.knowledge().provider()
                && **resource_type != setting.address.resource_type
        });
        others.flat_map(|(_, objects)| objects).any(|object| {
            let knowledge = object.address.knowledge().with_values(&object.values);
            knowledge.is_critical()
                && knowledge
                    .names_in(&object.values)
                    .chain([knowledge.id_of(&object.values)])
                    .any(|name| !name.is_empty() && values.contains(name))
        })
    }

    pub fn makes(&self, resource: &str) -> bool {
        self.new_resources.contains(resource)
    }

    /// Returns the objects of `new`'s type that leave the state, and any object that has vanished from `new`'s address.
    pub fn former_holders(&self, new: &Change) -> impl Iterator<Item = &'a Change> {
        let leaving = self
            .leaving
            .get(new.address.resource_type.as_str())
            .into_iter()
            .flatten();
        leaving.chain(self.vanished.get(&new.address)).copied()
    }

    /// Returns the same setting of the same owner, if this plan replaces, deletes or forgets it.
    pub fn predecessor(&self, setting: &Change, attribute: &str) -> Option<&'a Change> {
        let same_type = self.leaving.get(setting.address.resource_type.as_str())?;
        same_type
            .iter()
            .copied()
            .find(|old| values_at(&old.before, attribute) == values_at(&setting.after, attribute))
    }

    /// Finds where the owner can hold the same kind of expiry rule inline, as in a bucket's own `lifecycle_rule`.
    /// Returns each built-in watch on such inline rules, paired with the owner's values.
    pub fn inline_rules(&self, watch: &Watch, owner: &str) -> Vec<(&'static Watch, Value)> {
        let mut found = Vec::new();
        for (resource_type, objects) in &self.staying {
            let knowledge = TypeKnowledge::of(resource_type);
            let is_alike = |other: &&Watch| other.when == When::ExpiresMore && other.message == watch.message;
            for alike in knowledge.watches().into_iter().filter(is_alike) {
                let owners = objects
                    .iter()
                    .filter(|object| knowledge.names_in(&object.values).any(|name| name == owner));
                found.extend(owners.map(|object| (alike, comparable(&object.values, &Value::Null))));
            }
        }
        found
    }

    /// Returns a resource that stays in the state and manages the same remote setting as `new`, but with other values.
    /// For example, a bucket has only one policy, so a second `aws_s3_bucket_policy` overwrites the first.
    pub fn holder_of_the_setting(
        &self,
        watch: &Watch,
        new: &Change,
        is_rival: impl Fn(&'a Address) -> bool,
    ) -> Option<&'a Address> {
        let identifying = || [&watch.attribute].into_iter().chain(&watch.key).map(String::as_str);
        if new.is_unknown_at(&value::steps(&watch.attribute)) {
            return None;
        }
        let agrees = |old: &Value, path: &str| {
            let set = |object| {
                values_at(object, path)
                    .into_iter()
                    .filter(|value| !is_unset(value) && (**value != "default" || path != "metadata.namespace"))
                    .collect::<Vec<_>>()
            };
            // The watched attribute is known here. So any other unknown value is taken to be a provider's default, such
            // as the project, and counts as agreeing.
            new.is_unknown_at(&value::steps(path)) || set(old) == set(&new.after)
        };
        let provider = |address| self.plan.config.provider_key(address);
        let holds_it = |other: &&Staying<'a>| {
            identifying().chain(["region"]).all(|path| agrees(&other.values, path))
                && provider(other.address)
                    .zip(provider(&new.address))
                    .is_none_or(|(theirs, ours)| theirs == ours)
                && is_rival(other.address)
                && all_hold(&watch.if_after, &other.values)
                && !writes_the_same(new, &other.values)
        };
        let is_among_rivals = |objects: &&Vec<Staying<'a>>| {
            objects[0].address.resource_type == new.address.resource_type || is_rival(objects[0].address)
        };
        self.staying
            .values()
            .filter(is_among_rivals)
            .flatten()
            .find(holds_it)
            .map(|holder| holder.address)
    }

    fn add_staying(&mut self, address: &'a Address, values: Box<dyn FnOnce() -> Value + 'a>) {
        if !address.is_data {
            self.staying.entry(&address.resource_type).or_default().push(Staying {
                address,
                values: LazyCell::new(values),
            });
        }
    }
}

/// True if `new` writes the values that `old` has. Two resources that agree overwrite nothing.
fn writes_the_same(new: &Change, old: &Value) -> bool {
    let (knowledge, after) = (new.knowledge(), comparable(&new.after, &new.after_unknown));
    let old = comparable(old, &Value::Null);
    let mut settings = after
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !knowledge.is_assigned_id(name));
    settings.all(|(name, value)| is_same(&without_unset(value), &without_unset(&old[name])))
}
