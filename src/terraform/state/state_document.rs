//! A state's JSON, opened for reading its objects and for editing.
//!
//! It stays a tree of values underneath, because whatever an edit does not touch has to come out as it went in: fields
//! that we do not know, and numbers of any length.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, ensure};
use foldhash::HashSet;
use serde_json::{Value, json};

use crate::core::{Change, Operation};
use crate::model::{Address, Key, address, sha256_hex, value};

#[derive(Debug, Clone)]
pub struct StateDocument(Value);

/// One object, or one instance of a data source.
pub struct Instance<'a> {
    pub address: Address,
    pub deposed: Option<&'a str>,
    pub attributes: &'a Value,
    /// The provider configuration, such as `module.a.provider["registry.terraform.io/hashicorp/aws"].west`.
    pub provider: &'a str,
    pub is_tainted: bool,
    /// The paths of the sensitive attributes, each a list of steps.
    sensitive_attributes: &'a Value,
}

impl Instance<'_> {
    /// Returns a hash that tells this object from any other that could take its address, without giving a value away.
    /// It hashes the id, or all attributes if the id does not identify the real object.
    pub fn fingerprint(&self) -> String {
        let id = self.address.knowledge().telling_id(self.attributes);
        sha256_hex(id.map_or_else(|| self.attributes.to_string(), str::to_owned))
    }

    /// Returns the object as a plan would show its deletion. If any part of an attribute is sensitive, the whole
    /// attribute is marked as sensitive.
    pub fn into_deletion(self) -> Change {
        let sensitive = self.sensitive_attributes.as_array().into_iter().flatten();
        let marks = sensitive.filter_map(|path| Some((path[0]["value"].as_str()?, true)));
        Change {
            name: self.address.to_string(),
            address: self.address,
            deposed: self.deposed.map(str::to_owned),
            operation: Operation::Delete,
            before: self.attributes.clone(),
            before_sensitive: marks.collect(),
            ..Change::default()
        }
    }
}

impl StateDocument {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        value::parse(str::from_utf8(bytes)?).map(Self)
    }

    /// Makes the state of a root that was never applied. Its `terraform_version` is the oldest release that writes
    /// state format 4, so that every release accepts the state.
    pub fn empty(lineage: &str) -> Self {
        Self(
            json!({"version": 4, "terraform_version": "0.12.0", "serial": 1, "lineage": lineage, "outputs": {}, "resources": []}),
        )
    }

    /// Returns the fingerprint of each instance that is not deposed.
    pub fn fingerprints(&self) -> Result<BTreeMap<Address, String>> {
        Ok(self
            .instances()?
            .into_iter()
            .filter(|instance| instance.deposed.is_none())
            .map(|instance| (instance.address.clone(), instance.fingerprint()))
            .collect())
    }

    pub fn as_json(&self) -> &Value {
        &self.0
    }

    pub fn lineage(&self) -> Option<String> {
        self.0["lineage"].as_str().map(str::to_owned)
    }

    /// Returns every instance. Addresses are parsed, because Terraform may escape a key differently than we did.
    pub fn instances(&self) -> Result<Vec<Instance<'_>>> {
        let mut found = Vec::new();
        for resource in self.0["resources"].as_array().into_iter().flatten() {
            let name = resource_name(resource);
            address::check_depth(&name)?;
            let address = Address::parse(&name).with_context(|| format!("cannot read the address {name}"))?;
            for instance in resource["instances"].as_array().into_iter().flatten() {
                found.push(Instance {
                    address: Address {
                        key: instance_key(instance),
                        ..address.clone()
                    },
                    deposed: instance["deposed"].as_str(),
                    attributes: &instance["attributes"],
                    provider: instance["provider"]
                        .as_str()
                        .or(resource["provider"].as_str())
                        .unwrap_or_default(),
                    is_tainted: instance["status"] == "tainted",
                    sensitive_attributes: &instance["sensitive_attributes"],
                });
            }
        }
        Ok(found)
    }

    /// Returns every address. Those of data sources count, since they too can stand in the way of a `moved` block.
    pub fn addresses(&self) -> Result<BTreeSet<Address>> {
        Ok(self.instances()?.into_iter().map(|instance| instance.address).collect())
    }

    /// Returns the managed objects that are missing from `others`, a list of addresses with their ids. An object is not
    /// missing if `others` has its address, or has its id at a new address, which means that it has moved.
    pub fn objects_beyond(&self, others: &[(Address, String)]) -> Result<Vec<Change>> {
        let addresses: BTreeSet<&Address> = others.iter().map(|(address, _)| address).collect();
        let stored = self.addresses()?;
        let moved: BTreeSet<&str> = others
            .iter()
            .filter(|(address, id)| !stored.contains(address) && !id.is_empty() && !address.is_data)
            .map(|(_, id)| id.as_str())
            .collect();
        let is_missing = |object: &Instance| {
            let Instance {
                address,
                deposed,
                attributes,
                ..
            } = object;
            !address.is_data
                && deposed.is_none()
                && !addresses.contains(address)
                && !moved.contains(address.knowledge().id_of(attributes))
        };
        Ok(self
            .instances()?
            .into_iter()
            .filter(is_missing)
            .map(Instance::into_deletion)
            .collect())
    }

    /// True if OpenTofu has encrypted the state. `state pull` decrypts, so this is only true of a state that tfguard
    /// has read straight from a file.
    pub fn is_encrypted(&self) -> bool {
        self.0["encrypted_data"].is_string()
    }

    /// True if the state has no resources and no outputs. Some commands and backends write such a state, with a new
    /// lineage, when no state exists yet.
    pub fn holds_nothing(&self) -> bool {
        self.0["resources"].as_array().is_some_and(Vec::is_empty) && value::is_unset(&self.0["outputs"])
    }

    pub fn set_serial(&mut self, serial: u64) {
        self.0["serial"] = serial.into();
    }

    pub fn set_lineage(&mut self, lineage: &str) {
        self.0["lineage"] = lineage.into();
    }

    pub fn set_output(&mut self, name: &str, text: &str) {
        self.0["outputs"][name] = json!({"value": text, "type": "string"});
    }

    pub fn resources_mut(&mut self) -> Result<&mut Vec<Value>> {
        ensure!(
            self.0["version"] == 4,
            "only state format 4 can be edited, and this state has another, or is encrypted"
        );
        self.0["resources"].as_array_mut().context("the state has no resources")
    }

    /// Drops every instance that has none of these addresses.
    pub fn keep_only(&mut self, addresses: &HashSet<Address>) -> Result<()> {
        self.resources_mut()?.retain_mut(|resource| {
            let address = Address::parse(&resource_name(resource)).unwrap_or_default();
            resource["instances"].as_array_mut().is_some_and(|instances| {
                instances.retain(|instance| {
                    addresses.contains(&Address {
                        key: instance_key(instance),
                        ..address.clone()
                    })
                });
                !instances.is_empty()
            })
        });
        Ok(())
    }

    /// Iterates over the instances that are not deposed.
    pub fn current_instances_mut(&mut self) -> impl Iterator<Item = (Address, &mut Value)> {
        self.0["resources"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .flat_map(|resource| {
                let address = Address::parse(&resource_name(resource));
                let current = resource["instances"]
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter(|instance| instance["deposed"].is_null());
                current.filter_map(move |instance| {
                    Some((
                        Address {
                            key: instance_key(instance),
                            ..address.clone()?
                        },
                        instance,
                    ))
                })
            })
    }
}

/// Returns the address of an entry in a state's `resources`.
pub fn resource_name(resource: &Value) -> String {
    let mode = (resource["mode"] == "data").then_some("data");
    let parts = [
        resource["module"].as_str(),
        mode,
        resource["type"].as_str(),
        resource["name"].as_str(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(".")
}

pub fn instance_key(instance: &Value) -> Option<Key> {
    match &instance["index_key"] {
        Value::String(name) => Some(Key::Name(name.clone())),
        other => other.as_u64().map(Key::Index),
    }
}
