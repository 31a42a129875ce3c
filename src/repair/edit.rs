//! Edits of a state's JSON, as pure functions. Whatever they do not touch is kept as it is.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::diagnosis::Move;
use crate::explain::Adoption;
use crate::model::Address;
use crate::terraform::{StateDocument, emptied_copy, instance_key, key_json, resource_name, rewrite_dependencies, set};

pub fn repaired(mut state: StateDocument, moves: &[Move], adoptions: &[Adoption]) -> Result<StateDocument> {
    let adoptions: HashMap<&Address, &Adoption> =
        adoptions.iter().map(|adoption| (&adoption.address, adoption)).collect();
    for (address, instance) in state.current_instances_mut() {
        if let Some(adoption) = adoptions.get(&address) {
            adoption.write_into(instance);
        }
    }
    permute(state.resources_mut()?, moves)?;
    Ok(state)
}

pub fn untainted(mut state: StateDocument, addresses: &[Address]) -> StateDocument {
    let addresses: HashSet<&Address> = addresses.iter().collect();
    for (_, instance) in state
        .current_instances_mut()
        .filter(|(address, _)| addresses.contains(address))
    {
        set(instance, "status", None);
    }
    state
}

/// Makes all moves at once, so that shifts and swaps need no order and no temporary address.
fn permute(resources: &mut Vec<Value>, moves: &[Move]) -> Result<()> {
    let destinations: HashMap<&Address, &Address> = moves.iter().map(|step| (&step.from, &step.to)).collect();
    let mut lifted = Vec::new();
    let mut touched = HashSet::default();
    for (index, resource) in resources.iter_mut().enumerate() {
        let (Some(address), Some(instances)) = (
            Address::parse(&resource_name(resource)),
            resource["instances"].as_array_mut(),
        ) else {
            continue;
        };
        for instance in std::mem::take(instances) {
            // Deposed objects have the same key as the current one, and so move with it.
            match destinations.get_key_value(&Address {
                key: instance_key(&instance),
                ..address.clone()
            }) {
                Some((&from, &to)) => {
                    touched.insert(index);
                    lifted.push((index, from, to, instance));
                }
                None => instances.push(instance),
            }
        }
    }
    let found: HashSet<&Address> = lifted.iter().map(|(_, from, ..)| *from).collect();
    if let Some(missing) = moves
        .iter()
        .find(|step| !found.contains(&step.from) || step.from.resource_type != step.to.resource_type)
    {
        anyhow::bail!(
            "{} cannot be moved: the state does not hold it, or its type would change",
            missing.from
        );
    }

    let entries = resources.iter().enumerate();
    let mut indexes: HashMap<Address, usize> = entries
        .filter_map(|(index, resource)| Some((Address::parse(&resource_name(resource))?, index)))
        .collect();
    let mut renames: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (source, from, to, mut instance) in lifted {
        let index = *indexes.entry(to.without_key()).or_insert_with(|| {
            resources.push(emptied_copy(&resources[source], to));
            resources.len() - 1
        });
        set(&mut instance, "index_key", to.key.clone().map(key_json));
        resources[index]["instances"]
            .as_array_mut()
            .context("a resource in the state has no instances")?
            .push(instance);
        touched.insert(index);
        renames.entry(from.resource()).or_default().insert(to.resource());
    }
    for &index in &touched {
        // Early Terraform releases note in `each` whether keys are numbers or strings. A move can make that wrong, and
        // they do not need the field, so it is removed.
        set(&mut resources[index], "each", None);
        let mut seen = HashSet::default();
        let mut instances = resources[index]["instances"].as_array().into_iter().flatten();
        let is_unique =
            instances.all(|instance| seen.insert((instance_key(instance), instance["deposed"].to_string())));
        ensure!(
            is_unique,
            "the moves would put two objects at one address of {}",
            resource_name(&resources[index])
        );
    }
    let mut indexes = 0..;
    resources.retain(|resource| {
        !indexes.next().is_some_and(|index| touched.contains(&index)) || resource["instances"][0].is_object()
    });
    rewrite_dependencies(resources, &renames);
    Ok(())
}
