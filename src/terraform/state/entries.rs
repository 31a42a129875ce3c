//! Taking objects out of a state and putting them in, for the repairs that are more than a move within one state.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use foldhash::{HashMap, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use serde_json::{Value, json};

use crate::model::{Address, Key, module_path};
use crate::terraform::state::state_document::{StateDocument, instance_key, resource_name};

/// One object as a state holds it: an element of `resources`, with only that object's instances.
#[derive(Debug, Clone)]
pub struct StateEntry(Value);

/// Removes each address from the state, and returns its entry, with its deposed objects.
pub fn take_out<'a>(
    state: &mut StateDocument,
    addresses: impl IntoIterator<Item = &'a Address>,
) -> Result<HashMap<Address, StateEntry>> {
    let wanted: HashSet<&Address> = addresses.into_iter().collect();
    let mut taken: HashMap<Address, StateEntry> = HashMap::default();
    state.resources_mut()?.retain_mut(|resource| {
        let (Some(block), Value::Array(instances)) =
            (Address::parse(&resource_name(resource)), resource["instances"].take())
        else {
            return true;
        };
        let (mut kept, count) = (Vec::new(), instances.len());
        for instance in instances {
            let address = Address {
                key: instance_key(&instance),
                ..block.clone()
            };
            if wanted.contains(&address) {
                let StateEntry(entry) = taken
                    .entry(address)
                    .or_insert_with(|| StateEntry(emptied_copy(resource, &block)));
                entry["instances"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|all| all.push(instance.clone()));
            } else {
                kept.push(instance);
            }
        }
        let is_emptied = kept.is_empty() && count > 0;
        resource["instances"] = kept.into();
        !is_emptied
    });
    match wanted.iter().find(|address| !taken.contains_key(address)) {
        Some(missing) => anyhow::bail!("the state does not hold {missing}"),
        None => Ok(taken),
    }
}

/// Adds each entry to the state at its address. Fails if the state already holds that address.
pub fn put_in<'a>(
    state: &mut StateDocument,
    entries: impl IntoIterator<Item = (&'a Address, StateEntry)>,
) -> Result<()> {
    let occupied = state.addresses()?;
    let resources = state.resources_mut()?;
    let numbered = resources.iter().enumerate();
    let mut indexes: HashMap<Address, usize> = numbered
        .filter_map(|(index, resource)| Some((Address::parse(&resource_name(resource))?, index)))
        .collect();
    for (to, StateEntry(entry)) in entries {
        ensure!(!occupied.contains(to), "the state already holds {to}");
        let index = *indexes.entry(to.without_key()).or_insert_with(|| {
            resources.push(emptied_copy(&entry, to));
            resources.len() - 1
        });
        let instances = resources[index]["instances"]
            .as_array_mut()
            .context("a resource in the state has no instances")?;
        for mut instance in entry["instances"].as_array().into_iter().flatten().cloned() {
            set(&mut instance, "index_key", to.key.clone().map(key_json));
            instances.push(instance);
        }
    }
    Ok(())
}

/// Updates the state's `dependencies` lists after a move. Each pair is an old address and its new address.
pub fn follow<'a>(
    state: &mut StateDocument,
    pairs: impl IntoIterator<Item = (&'a Address, &'a Address)>,
) -> Result<()> {
    rewrite_dependencies(state.resources_mut()?, &renames(pairs));
    Ok(())
}

pub fn renames<'a>(pairs: impl IntoIterator<Item = (&'a Address, &'a Address)>) -> BTreeMap<String, BTreeSet<String>> {
    let mut renames: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (from, to) in pairs {
        renames.entry(from.resource()).or_default().insert(to.resource());
    }
    renames
}

impl StateEntry {
    /// Returns the provider configuration that manages the object.
    pub fn provider(&self) -> &Value {
        &self.0["provider"]
    }

    /// Prepares the entry for another state: it keeps only the dependencies that move with it, under their new names.
    pub fn depending_only_on(mut self, renames: &BTreeMap<String, BTreeSet<String>>) -> Self {
        for instance in self.instances() {
            let names = instance["dependencies"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let names: BTreeSet<&String> = names.filter_map(|name| renames.get(name)).flatten().collect();
            set(
                instance,
                "dependencies",
                Some(json!(names)).filter(|_| !names.is_empty()),
            );
        }
        self
    }

    /// Converts a `null_resource` into a `terraform_data`, as Terraform does for a `moved` block between those types.
    pub fn into_terraform_data(mut self) -> Self {
        self.0["provider"] = r#"provider["terraform.io/builtin/terraform"]"#.into();
        for instance in self.instances() {
            let old = instance["attributes"].take();
            let triggers = old["triggers"].as_object().map(|triggers| {
                let types: Value = triggers.keys().map(|key| (key.clone(), "string")).collect();
                json!({"value": triggers, "type": ["object", types]})
            });
            instance["attributes"] =
                json!({"id": old["id"], "input": null, "output": null, "triggers_replace": triggers});
            if instance["sensitive_attributes"][0].is_array() {
                instance["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "triggers_replace"}]]);
            }
            set(instance, "private", None);
        }
        self
    }

    fn instances(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0["instances"].as_array_mut().into_iter().flatten()
    }
}

pub fn emptied_copy(resource: &Value, address: &Address) -> Value {
    let fields = resource
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "instances");
    let mut copy: Value = fields.map(|(name, field)| (name.clone(), field.clone())).collect();
    copy["type"] = address.resource_type.clone().into();
    copy["name"] = address.name.clone().into();
    copy["instances"] = Value::Array(Vec::new());
    set(
        &mut copy,
        "module",
        (!address.modules.is_empty()).then(|| module_path(&address.modules).into()),
    );
    copy
}

pub fn key_json(key: Key) -> Value {
    match key {
        Key::Index(index) => index.into(),
        Key::Name(name) => name.into(),
    }
}

/// Updates `dependencies` after a rename. A stale name would let a dependent be destroyed after what it depends on.
pub fn rewrite_dependencies(resources: &mut [Value], renames: &BTreeMap<String, BTreeSet<String>>) {
    let blocks: Vec<String> = resources
        .iter()
        .map(|resource| Address::parse(&resource_name(resource)).unwrap_or_default().resource())
        .collect();
    let remaining: HashSet<&str> = blocks.iter().map(String::as_str).collect();
    let mut edges = BTreeSet::new();
    for (resource, block) in resources.iter_mut().zip(&blocks) {
        for dependencies in dependency_lists(resource) {
            let mut names = BTreeSet::new();
            for name in dependencies.iter().filter_map(Value::as_str) {
                names.extend(renames.get(name).into_iter().flatten().cloned());
                if !renames.contains_key(name) || remaining.contains(name) {
                    names.insert(name.to_owned());
                }
            }
            edges.extend(names.iter().map(|name| (block, name.clone())));
            *dependencies = names.into_iter().map(Value::from).collect();
        }
    }

    // A dependency names a resource block, not an instance. So if an object depends on another and both move into one
    // block, that forms a cycle, which would fail every plan. The dependencies of a cycle that lead to or from a
    // renamed block are dropped.
    let graph: DiGraphMap<&str, ()> = edges
        .iter()
        .map(|(block, name)| (block.as_str(), name.as_str()))
        .collect();
    let circles = kosaraju_scc(&graph).into_iter().enumerate();
    let circle_of: HashMap<&str, usize> = circles
        .flat_map(|(number, members)| members.into_iter().map(move |name| (name, number)))
        .collect();
    let arrivals: HashSet<&str> = renames.values().flatten().map(String::as_str).collect();
    for (resource, block) in resources.iter_mut().zip(&blocks) {
        let closes_circle = |name: &str| {
            circle_of.get(name) == circle_of.get(block.as_str())
                && (arrivals.contains(name) || arrivals.contains(block.as_str()))
        };
        dependency_lists(resource).for_each(|names| names.retain(|name| !name.as_str().is_some_and(closes_circle)));
    }
}

pub fn set(object: &mut Value, name: &str, value: Option<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove(name);
        fields.extend(value.map(|value| (name.to_owned(), value)));
    }
}

fn dependency_lists(resource: &mut Value) -> impl Iterator<Item = &mut Vec<Value>> {
    let instances = resource["instances"].as_array_mut().into_iter().flatten();
    instances.filter_map(|instance| instance.get_mut("dependencies")?.as_array_mut())
}
