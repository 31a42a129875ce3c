//! Taking objects out of a state and putting them in, for the repairs that are more than a move within one state.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::engine::repair::edit::{emptied_copy, key_json, rewrite_dependencies, set};
use crate::model::{Address, StateDocument, instance_key, resource_name};

/// One object as a state holds it: an element of `resources`, with only that object's instances.
#[derive(Debug, Clone)]
pub struct StateEntry(Value);

/// Returns the entry of each address, with its deposed objects.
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

/// Each address has to be vacant.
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

/// Lets whatever depended on the old addresses depend on the new ones.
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
    /// The provider configuration that manages it.
    pub fn provider(&self) -> &Value {
        &self.0["provider"]
    }

    /// For another state, in which only what comes along with it means anything.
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

    /// What Terraform makes of a `null_resource` on a `moved` block to `terraform_data`.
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
