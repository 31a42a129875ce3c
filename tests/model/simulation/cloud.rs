//! A small Terraform, and the cloud that it works in. It shares no code with tfguard, and so can tell the truth about it.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::steps::Environment;

/// What a resource block says, or what an object is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    /// A change of this replaces the object.
    pub zone: u64,
    /// The object loses data when this falls.
    pub days: u64,
    /// The number of the edit that wrote this block.
    pub edit: u64,
    pub environment: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: String,
    pub spec: Spec,
}

/// The real objects, by their account and their id.
#[derive(Default)]
pub struct Cloud {
    pub objects: BTreeMap<(Environment, String), Spec>,
    pub made: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TerraformState {
    pub lineage: String,
    pub serial: u64,
    /// By the names of their resources.
    pub objects: BTreeMap<String, Object>,
    pub outputs: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SimpleChange {
    pub name: String,
    pub moved_from: Option<String>,
    pub before: Option<Object>,
    pub after: Option<Spec>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TerraformPlan {
    pub account: Environment,
    pub var_file: String,
    pub stored: TerraformState,
    pub refreshed: TerraformState,
    pub changes: Vec<SimpleChange>,
    pub is_a_destroy: bool,
    /// The edits that the checkout had when the plan was made.
    pub edits: Vec<u64>,
}

/// The blocks of a directory.
#[derive(Default)]
pub struct Configuration {
    pub resources: BTreeMap<String, Spec>,
    pub moves: Vec<(String, String)>,
    pub files: Vec<(String, String)>,
}

impl Spec {
    pub fn block(&self, kind: &str, label: &str) -> String {
        let Self {
            name, zone, days, edit, ..
        } = self;
        format!(
            "resource \"{kind}\" \"{label}\" {{\n  triggers_replace = {zone}\n  input = {{\n    name = \"{name}\"\n    days = {days}\n    edit = {edit}\n    environment = var.environment\n  }}\n}}\n"
        )
    }

    pub fn of_block(text: &str, environment: &str) -> Self {
        let number = |name| argument(text, name).unwrap().parse().unwrap();
        Self {
            name: argument(text, "name").unwrap().into(),
            zone: number("triggers_replace"),
            days: number("days"),
            edit: number("edit"),
            environment: environment.into(),
        }
    }

    fn values(&self) -> Value {
        json!({"triggers_replace": self.zone, "input": {"name": self.name, "days": self.days, "edit": self.edit, "environment": self.environment}})
    }
}

pub fn argument<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut assignments = text.lines().filter_map(|line| line.split_once('='));
    Some(
        assignments
            .find(|(left, _)| left.trim() == name)?
            .1
            .trim()
            .trim_matches('"'),
    )
}

impl Object {
    fn values(&self) -> Value {
        let mut values = self.spec.values();
        values["id"] = json!(self.id);
        values
    }
}

impl Configuration {
    pub fn read(directory: &Path, environment: &str) -> Self {
        let mut found = Self::default();
        for path in std::fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .sorted()
        {
            if path.extension().is_none_or(|ending| ending != "tf") {
                continue;
            }
            let text = std::fs::read_to_string(&path).unwrap();
            if text.starts_with("resource") {
                found.resources.insert(
                    text.split('"').nth(3).unwrap().into(),
                    Spec::of_block(&text, environment),
                );
            }
            let end = |block: &str, name| argument(block, name).unwrap().split_once('.').unwrap().1.to_owned();
            found.moves.extend(
                text.split("moved {")
                    .skip(1)
                    .map(|block| (end(block, "from"), end(block, "to"))),
            );
            found
                .files
                .push((path.file_name().unwrap().to_str().unwrap().into(), text));
        }
        found
    }
}

impl TerraformState {
    /// A state that is missing or empty has no lineage. Real Terraform keeps each value of `terraform_data` beside its type.
    pub fn read(path: &Path) -> Self {
        let Ok(document) = serde_json::from_slice::<Value>(&std::fs::read(path).unwrap_or_default()) else {
            return Self::default();
        };
        let object = |resource: &Value| {
            let attributes = &resource["instances"].get(0)?["attributes"];
            let [input, zone] =
                ["input", "triggers_replace"].map(|name| attributes[name].get("value").unwrap_or(&attributes[name]));
            let mut spec = input.clone();
            spec["zone"] = zone.clone();
            let object = Object {
                id: attributes["id"].as_str()?.into(),
                spec: serde_json::from_value(spec).unwrap(),
            };
            Some((resource["name"].as_str()?.to_owned(), object))
        };
        Self {
            lineage: document["lineage"].as_str().unwrap().into(),
            serial: document["serial"].as_u64().unwrap(),
            objects: document["resources"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(object)
                .collect(),
            outputs: document["outputs"].clone(),
        }
    }

    pub fn bytes(&self, kind: &str) -> Vec<u8> {
        let resource = |(name, object): (&String, &Object)| json!({"mode": "managed", "type": kind, "name": name, "provider": "provider[\"example.com/acme/acme\"]", "instances": [{"schema_version": 0, "attributes": object.values()}]});
        let resources: Value = self.objects.iter().map(resource).collect();
        let outputs = self.outputs.as_object().cloned().unwrap_or_default();
        json!({"version": 4, "lineage": self.lineage, "serial": self.serial, "outputs": outputs, "resources": resources}).to_string().into()
    }
}

impl SimpleChange {
    pub fn destroys(&self) -> bool {
        self.before
            .as_ref()
            .is_some_and(|old| self.after.as_ref().is_none_or(|new| new.zone != old.spec.zone))
    }

    pub fn is_idle(&self) -> bool {
        self.before.as_ref().map(|old| &old.spec) == self.after.as_ref()
    }

    fn entry(&self, kind: &str, is_a_destroy: bool) -> Value {
        let mut after = self.after.as_ref().map(Spec::values);
        let actions: &[&str] = match (&self.before, &mut after) {
            (None, _) => &["create"],
            (_, None) => &["delete"],
            _ if self.destroys() => &["delete", "create"],
            (Some(old), Some(after)) => {
                after["id"] = json!(old.id);
                if self.is_idle() { &["no-op"] } else { &["update"] }
            }
        };
        let mut entry = entry(
            kind,
            &self.name,
            actions,
            self.before.as_ref().map(Object::values),
            after,
        );
        if actions.contains(&"create") {
            entry["change"]["after_unknown"] = json!({"id": true});
        }
        if actions.len() == 2 {
            entry["change"]["replace_paths"] = json!([["triggers_replace"]]);
        }
        if actions == ["delete"] && !is_a_destroy {
            entry["action_reason"] = json!("delete_because_no_resource_config");
        }
        if let Some(old) = &self.moved_from {
            entry["previous_address"] = json!(format!("{kind}.{old}"));
        }
        entry
    }
}

fn entry(kind: &str, name: &str, actions: &[&str], before: Option<Value>, after: Option<Value>) -> Value {
    json!({"address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name, "change": {"actions": actions, "before": before, "after": after, "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {}}})
}

impl Cloud {
    /// `targets` are names of resources, and no targets mean all. Without a configuration, the plan only refreshes.
    pub fn plan(
        &self,
        account: Environment,
        stored: TerraformState,
        wanted: Option<&Configuration>,
        targets: &[String],
        is_a_destroy: bool,
    ) -> TerraformPlan {
        let is_targeted = |name: &String| targets.is_empty() || targets.contains(name);
        let (mut refreshed, mut moved_from) = (stored.clone(), BTreeMap::new());
        for (from, to) in wanted.iter().flat_map(|wanted| &wanted.moves) {
            if !refreshed.objects.contains_key(to)
                && let Some(object) = refreshed.objects.remove(from)
            {
                refreshed.objects.insert(to.clone(), object);
                let first = moved_from.remove(from).unwrap_or(from.clone());
                moved_from.insert(to.clone(), first);
            }
        }
        refreshed.objects.retain(|name, object| {
            let live = self.objects.get(&(account, object.id.clone()));
            if let Some(live) = live.filter(|_| is_targeted(name)) {
                object.spec = live.clone();
            }
            live.is_some() || !is_targeted(name)
        });
        let declared = wanted
            .iter()
            .flat_map(|wanted| wanted.resources.keys())
            .filter(|_| !is_a_destroy);
        let change = |name: &String| {
            let before = refreshed.objects.get(name).cloned();
            let after = wanted.map_or(before.clone().map(|object| object.spec), |wanted| {
                wanted.resources.get(name).cloned()
            });
            SimpleChange {
                name: name.clone(),
                moved_from: moved_from.get(name).cloned(),
                before,
                after: after.filter(|_| !is_a_destroy),
            }
        };
        let changes = refreshed
            .objects
            .keys()
            .chain(declared)
            .unique()
            .filter(|name| is_targeted(name))
            .map(change)
            .collect();
        TerraformPlan {
            account,
            var_file: String::new(),
            stored,
            refreshed,
            changes,
            is_a_destroy,
            edits: Vec::new(),
        }
    }

    pub fn make(&mut self, account: Environment, change: &SimpleChange, state: &mut TerraformState) {
        let old = state.objects.remove(&change.name);
        if change.destroys() {
            self.objects.remove(&(account, old.clone().unwrap().id));
        }
        if let Some(spec) = change.after.clone() {
            self.made += 1;
            let id = old
                .filter(|_| !change.destroys())
                .map_or(format!("object-{:04}", self.made), |old| old.id);
            self.objects.insert((account, id.clone()), spec.clone());
            state.objects.insert(change.name.clone(), Object { id, spec });
        }
    }
}

impl TerraformPlan {
    /// Returns the objects of the state that the refresh did not find.
    pub fn vanished(&self) -> impl Iterator<Item = (&String, &Object)> {
        self.stored
            .objects
            .iter()
            .filter(|(_, old)| self.refreshed.objects.values().all(|found| found.id != old.id))
    }

    /// Returns what `show -json` prints. A destroy lists no drift there.
    pub fn shown(&self, kind: &str, configuration: &Configuration) -> Value {
        let drift =
            |(name, old): (&String, &Object)| match self.refreshed.objects.iter().find(|(_, found)| found.id == old.id)
            {
                None => Some(entry(kind, name, &["delete"], Some(old.values()), None)),
                Some((name, found)) => {
                    (found != old).then(|| entry(kind, name, &["update"], Some(old.values()), Some(found.values())))
                }
            };
        let found = |(name, object): (&String, &Object)| json!({"address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name, "values": object.values(), "sensitive_values": {}});
        let block = |(name, spec): (&String, &Spec)| json!({"address": format!("{kind}.{name}"), "provider_config_key": "acme", "expressions": {"input": {"references": ["var.environment"]}, "triggers_replace": {"constant_value": spec.zone}}});
        json!({
            "format_version": "1.2",
            "variables": {"environment": {"value": self.var_file}},
            "resource_changes": self.changes.iter().map(|change| change.entry(kind, self.is_a_destroy)).collect::<Value>(),
            "resource_drift": self.stored.objects.iter().filter(|_| !self.is_a_destroy).filter_map(drift).collect::<Value>(),
            "prior_state": {"values": {"outputs": self.stored.outputs, "root_module": {"resources": self.refreshed.objects.iter().map(found).collect::<Value>()}}},
            "configuration": {"root_module": {"variables": {"environment": {}}, "resources": configuration.resources.iter().map(block).collect::<Value>()}},
            "the_truth": self,
        })
    }
}
