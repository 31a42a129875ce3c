//! Edits of a state's JSON, as pure functions. Whatever they do not touch is kept as it is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use foldhash::{HashMap, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use serde_json::Value;

use super::adoption::Adoption;
use crate::engine::diagnosis::moves::Move;
use crate::model::address::{Address, Key, module_path};
use crate::model::state::{instance_key, resource_name};

pub fn repaired(mut state: Value, moves: &[Move], adoptions: &[Adoption]) -> Result<Value> {
    ensure!(state["version"] == 4, "only state format 4 can be edited, and this state has another, or is encrypted");
    let adoptions: HashMap<&Address, &Adoption> =
        adoptions.iter().map(|adoption| (&adoption.address, adoption)).collect();
    for (address, instance) in current_instances(&mut state) {
        adoptions.get(&address).iter().for_each(|adoption| adoption.write_into(instance));
    }
    permute(&mut state, moves)?;
    Ok(state)
}

pub fn untainted(mut state: Value, addresses: &[Address]) -> Value {
    let addresses: HashSet<&Address> = addresses.iter().collect();
    for (_, instance) in current_instances(&mut state).filter(|(address, _)| addresses.contains(address)) {
        instance.as_object_mut().map(|fields| fields.remove("status"));
    }
    state
}

/// Every instance, once. Those of data sources count, since they too can stand in the way of a `moved` block.
pub fn addresses(state: &Value) -> BTreeSet<Address> {
    let resources = state["resources"].as_array().into_iter().flatten();
    let instances = resources.flat_map(|resource| {
        resource["instances"].as_array().into_iter().flatten().map(move |instance| (resource, instance))
    });
    instances
        .filter_map(|(resource, instance)| {
            Some(Address { key: instance_key(instance), ..Address::parse(&resource_name(resource))? })
        })
        .collect()
}

/// Makes all moves at once, so that shifts and swaps need no order and no temporary address.
fn permute(state: &mut Value, moves: &[Move]) -> Result<()> {
    let destinations: HashMap<&Address, &Address> = moves.iter().map(|step| (&step.from, &step.to)).collect();
    let resources = state["resources"].as_array_mut().context("the state has no resources")?;
    let mut lifted = Vec::new();
    let mut touched = HashSet::default();
    for (place, resource) in resources.iter_mut().enumerate() {
        let (Some(address), Some(instances)) =
            (Address::parse(&resource_name(resource)), resource["instances"].as_array_mut())
        else {
            continue;
        };
        for instance in std::mem::take(instances) {
            // Deposed objects have the same key, and so go along.
            match destinations.get_key_value(&Address { key: instance_key(&instance), ..address.clone() }) {
                Some((&from, &to)) => {
                    touched.insert(place);
                    lifted.push((place, from, to, instance));
                }
                None => instances.push(instance),
            }
        }
    }
    let found: HashSet<&Address> = lifted.iter().map(|(_, from, ..)| *from).collect();
    if let Some(missing) =
        moves.iter().find(|step| !found.contains(&step.from) || step.from.resource_type != step.to.resource_type)
    {
        anyhow::bail!("{} cannot be moved: the state does not hold it, or its type would change", missing.from);
    }

    let entries = resources.iter().enumerate();
    let mut places: HashMap<Address, usize> =
        entries.filter_map(|(place, resource)| Some((Address::parse(&resource_name(resource))?, place))).collect();
    let mut renames: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (source, from, to, mut instance) in lifted {
        let place = *places.entry(to.without_key()).or_insert_with(|| {
            resources.push(emptied_copy(&resources[source], to));
            resources.len() - 1
        });
        set(&mut instance, "index_key", to.key.clone().map(key_json));
        resources[place]["instances"]
            .as_array_mut()
            .context("a resource in the state has no instances")?
            .push(instance);
        touched.insert(place);
        renames.entry(from.resource()).or_default().insert(to.resource());
    }
    for &place in &touched {
        // Early releases note here whether keys are numbers or strings, but do not need it.
        set(&mut resources[place], "each", None);
        let mut seen = HashSet::default();
        let mut instances = resources[place]["instances"].as_array().into_iter().flatten();
        let is_unique =
            instances.all(|instance| seen.insert((instance_key(instance), instance["deposed"].to_string())));
        ensure!(is_unique, "the moves would put two objects at one address of {}", resource_name(&resources[place]));
    }
    let mut places = 0..;
    resources.retain(|resource| {
        !places.next().is_some_and(|place| touched.contains(&place)) || resource["instances"][0].is_object()
    });
    rewrite_dependencies(resources, &renames);
    Ok(())
}

/// A stale name would let a dependent be destroyed after what it depends on.
fn rewrite_dependencies(resources: &mut [Value], renames: &BTreeMap<String, BTreeSet<String>>) {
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

    // Dependencies name blocks, so two objects that end up in one block can close a circle, which no plan survives.
    let graph: DiGraphMap<&str, ()> = edges.iter().map(|(block, name)| (block.as_str(), name.as_str())).collect();
    let circles = kosaraju_scc(&graph).into_iter().enumerate();
    let circle_of: HashMap<&str, usize> =
        circles.flat_map(|(number, members)| members.into_iter().map(move |name| (name, number))).collect();
    let arrivals: HashSet<&str> = renames.values().flatten().map(String::as_str).collect();
    for (resource, block) in resources.iter_mut().zip(&blocks) {
        let closes_circle = |name: &str| {
            circle_of.get(name) == circle_of.get(block.as_str())
                && (arrivals.contains(name) || arrivals.contains(block.as_str()))
        };
        dependency_lists(resource).for_each(|names| names.retain(|name| !name.as_str().is_some_and(closes_circle)));
    }
}

fn dependency_lists(resource: &mut Value) -> impl Iterator<Item = &mut Vec<Value>> {
    let instances = resource["instances"].as_array_mut().into_iter().flatten();
    instances.filter_map(|instance| instance.get_mut("dependencies")?.as_array_mut())
}

fn emptied_copy(resource: &Value, address: &Address) -> Value {
    let fields = resource.as_object().into_iter().flatten().filter(|(name, _)| *name != "instances");
    let mut copy: Value = fields.map(|(name, field)| (name.clone(), field.clone())).collect();
    copy["name"] = address.name.clone().into();
    copy["instances"] = Value::Array(Vec::new());
    set(&mut copy, "module", (!address.modules.is_empty()).then(|| module_path(&address.modules).into()));
    copy
}

fn current_instances(state: &mut Value) -> impl Iterator<Item = (Address, &mut Value)> {
    state["resources"].as_array_mut().into_iter().flatten().flat_map(|resource| {
        let address = Address::parse(&resource_name(resource));
        let current =
            resource["instances"].as_array_mut().into_iter().flatten().filter(|instance| instance["deposed"].is_null());
        current
            .filter_map(move |instance| Some((Address { key: instance_key(instance), ..address.clone()? }, instance)))
    })
}

fn key_json(key: Key) -> Value {
    match key {
        Key::Index(index) => index.into(),
        Key::Name(name) => name.into(),
    }
}

fn set(object: &mut Value, name: &str, value: Option<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove(name);
        fields.extend(value.map(|value| (name.to_owned(), value)));
    }
}
