//! This module writes the planned keepers or triggers of an object into the state, which is called adopting them.
//! They then no longer differ, so the object is not replaced.

use serde_json::{Value, json};

use crate::core::{Change, Plan, Tier};
use crate::diagnosis::{CauseKind, forcing};
use crate::explain::assessment::Assessment;
use crate::model::{Address, Step, attribute_of, attribute_path, value};

const ADOPTABLE: [&str; 3] = ["keepers", "triggers", "triggers_replace"];

#[derive(Debug, Clone)]
pub struct Adoption {
    /// This is the address at which the state keeps the object.
    pub address: Address,
    pub attribute: String,
    pub change: Change,
}

/// True if only the keepers or triggers force the replacement, and their new value is wholly known.
/// An unknown value is only a symptom of another change.
pub fn is_adoptable(change: &Change) -> bool {
    let forcing = forcing::of(change);
    let Some(attribute) = forcing.first().map(|first| attribute_of(&first.path)) else {
        return false;
    };
    ADOPTABLE.contains(&attribute)
        && forcing.iter().all(|other| attribute_of(&other.path) == attribute)
        && !change.is_unknown_at(&attribute_path(attribute))
}

/// Returns the keepers and triggers that could be written into the state.
/// A change that looks like a deliberate rotation is only included if `is_asked_for` is true.
pub fn candidates(assessment: &Assessment, is_asked_for: bool) -> Vec<Adoption> {
    let causes = assessment
        .diagnosis
        .causes
        .iter()
        .filter(|cause| cause.kind == CauseKind::AttributeChange);
    let gated = causes.filter(|cause| {
        cause.objects().any(|object| {
            assessment
                .finding(object)
                .is_some_and(|finding| finding.tier != Tier::Routine)
        })
    });
    let roots = gated
        .flat_map(|cause| &cause.primaries)
        .map(|&primary| &assessment.plan.changes[primary])
        .filter(|change| is_adoptable(change));
    roots
        .filter_map(|change| {
            Some(Adoption {
                address: change.address.clone(),
                attribute: forcing::main_attribute(change)?,
                change: change.clone(),
            })
        })
        .filter(|adoption| is_asked_for || adoption.may_be_unmeant())
        .collect()
}

/// Returns the provisioners that replacing these objects would run, each as "local-exec of ADDRESS (main.tf:3)".
pub fn provisioners<'a>(plan: &Plan, replaced: impl Iterator<Item = &'a Change>) -> Vec<String> {
    let mut found = Vec::new();
    for change in replaced {
        for provisioner in plan
            .config
            .block(&change.address)
            .iter()
            .flat_map(|block| &block.provisioners)
        {
            let place = provisioner
                .place
                .as_ref()
                .map(|place| format!(" ({place})"))
                .unwrap_or_default();
            found.push(format!("{} of {}{place}", provisioner.kind, change.name));
        }
    }
    found
}

impl Adoption {
    /// True if the change may be the side effect of a refactoring: a key comes or goes, or a value is only spelled
    /// differently. It is false if a key takes another value, which is how people ask for a rotation.
    fn may_be_unmeant(&self) -> bool {
        let (old, new) = (
            &self.change.before[&self.attribute],
            &self.change.after[&self.attribute],
        );
        let is_kept = |old: &Value, new: &Value| {
            old == new || old.is_null() || new.is_null() || forcing::slight(old, new).is_some()
        };
        match old.as_object().filter(|_| new.is_object()) {
            Some(keys) => keys.iter().all(|(key, value)| is_kept(value, &new[key])),
            None => is_kept(old, new),
        }
    }
    /// Writes the planned value and its sensitive marks into `instance`, which is an entry of a state's `instances`.
    pub fn write_into(&self, instance: &mut Value) {
        let planned = &self.change.after[&self.attribute];
        let slot = &mut instance["attributes"][&self.attribute];
        // Only `triggers_replace` can hold a value of any type, so only it is stored together with its type.
        let stored_type =
            (self.attribute == "triggers_replace" && !planned.is_null()).then(|| type_for(planned, &slot["type"]));
        *slot = stored_type.as_ref().map_or_else(
            || planned.clone(),
            |stored_type| json!({"value": planned, "type": stored_type}),
        );

        // The sensitive marks are written too. A newly sensitive key without its mark would leave an update in the
        // plan, which can fire `replace_triggered_by`.
        let start = json!({"type": "get_attr", "value": self.attribute});
        let mut paths: Vec<Value> = instance["sensitive_attributes"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|path| path[0] != start)
            .cloned()
            .collect();
        add_marked(
            &mut paths,
            vec![start],
            &self.change.after_sensitive[&self.attribute],
            &stored_type.unwrap_or_default(),
        );
        if !paths.is_empty() || instance.get("sensitive_attributes").is_some() {
            instance["sensitive_attributes"] = paths.into();
        }
    }
}

/// Returns the type to store with a planned value, which has to be inferred because plan JSON omits types.
/// A stored list, set or map type is kept, since an inferred tuple or object would still differ from it.
fn type_for(planned: &Value, stored: &Value) -> Value {
    match (planned, stored[0].as_str()) {
        (Value::Array(_), Some("list" | "set")) | (Value::Object(_), Some("map")) => stored.clone(),
        (Value::Array(items), _) => json!([
            "tuple",
            items
                .iter()
                .enumerate()
                .map(|(place, item)| type_for(item, &stored[1][place]))
                .collect::<Value>()
        ]),
        (Value::Object(fields), _) => json!([
            "object",
            fields
                .iter()
                .map(|(name, field)| (name.clone(), type_for(field, &stored[1][name])))
                .collect::<Value>()
        ]),
        (Value::String(_), _) => "string".into(),
        (Value::Number(_), _) => "number".into(),
        (Value::Bool(_), _) => "bool".into(),
        (Value::Null, _) if stored.is_null() => "dynamic".into(),
        (Value::Null, _) => stored.clone(),
    }
}

/// Adds the path of each value that `marks` shows to be sensitive, in the form of a state's `sensitive_attributes`.
fn add_marked(paths: &mut Vec<Value>, path: Vec<Value>, marks: &Value, value_type: &Value) {
    for (step, inner) in value::children(marks) {
        let is_structural = value_type[0] == "object" || value_type[0] == "tuple";
        let inner_type = if is_structural {
            value::child(&value_type[1], &step)
        } else {
            &value_type[1]
        };
        let step = match step {
            Step::Name(name) if is_structural => json!({"type": "get_attr", "value": name}),
            Step::Name(name) => json!({"type": "index", "value": {"value": name, "type": "string"}}),
            Step::Index(index) => json!({"type": "index", "value": {"value": index, "type": "number"}}),
        };
        add_marked(paths, [&path[..], &[step]].concat(), inner, inner_type);
    }
    if *marks == true {
        paths.push(path.into());
    }
}
