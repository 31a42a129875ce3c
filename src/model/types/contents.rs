//! Tells from an object's own values, whatever its type, what else is lost when the object is deleted.
//!
//! For example, a custom resource with `volumeClaimTemplates` owns volumes that are in no plan.

use serde_json::Value;

use crate::model::types::amount::amount;
use crate::model::value::{is_unset, yaml_document};

/// A manifest asks for storage under a key with one of these beginnings, in lower case.
const CLAIMS: [&str; 5] = [
    "volumeclaim",
    "datavolumeclaim",
    "persistentvolumeclaimspec",
    "persistentvolumeclaimtemplate",
    "datavolumetemplate",
];
const STORAGE_SIZES: [&str; 4] = ["storage", "storagesize", "disksize", "volumesize"];

/// Returns what is lost with an object that has these values, if they show something that cannot be made again.
pub fn lost_with(resource_type: &str, stored: &Value) -> Option<&'static str> {
    if resource_type.ends_with("_manifest") {
        let opened = stored["yaml_body_parsed"]
            .as_str()
            .or(stored["yaml_body"].as_str())
            .and_then(yaml_document);
        return claims_storage(&opened.as_ref().unwrap_or(&stored["manifest"])["spec"])
            .then_some("the volumes that it claims, unless they are retained");
    }
    let is_set = |value: &Value| *value == true || value.as_array().is_some_and(|items| !items.is_empty());
    stored
        .as_object()?
        .iter()
        .filter(|(_, value)| is_set(value))
        .find_map(|(name, value)| {
            let goes_too = value.is_array()
                || ["delete_", "destroy_", "purge_", "force_delete_"]
                    .iter()
                    .any(|verb| name.starts_with(verb));
            match name.rsplit('_').next()? {
                "versions" if goes_too && value.is_boolean() => Some("every earlier version of it"),
                "snapshots" | "backups" if goes_too && (value.is_boolean() || !name.contains('_')) => {
                    Some("its snapshots")
                }
                _ => None,
            }
        })
}

/// True if a Kubernetes `spec` asks for lasting storage. An `ephemeral` volume does not count, since it goes with its
/// pod. Nor does a quota or a limit, which only bounds what other objects claim.
fn claims_storage(spec: &Value) -> bool {
    let is_a_claim = |(key, value): (&String, &Value)| match key.to_lowercase().as_str() {
        "ephemeral" | "hard" | "limits" | "versions" | "patternproperties" => false,
        key if CLAIMS.iter().any(|start| key.starts_with(start)) => !is_unset(value),
        key if STORAGE_SIZES.contains(&key) => {
            let is_a_size = |size: &Value| size.is_string() && amount(size).is_some_and(|bytes| bytes >= 1e6);
            is_a_size(value) || is_a_size(&value["size"]) || claims_storage(value)
        }
        _ => claims_storage(value),
    };
    match spec {
        Value::Object(fields) => fields.iter().any(is_a_claim),
        Value::Array(items) => items.iter().any(claims_storage),
        _ => false,
    }
}
