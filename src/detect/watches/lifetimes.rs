//! Detects that expiry is switched on or shortened on a critical object of any provider. It goes by the words in the
//! attribute's name, such as `ttl` or `retention`.
//!
//! For example, a settings resource gives a Vault store `delete_version_after = 3600`, and each secret then deletes itself.
//! This module makes a watch for each such attribute, and leaves the comparison to `values.rs`.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::core::Watch;
use crate::model::{amount, is_a_label, rows, values_at, wildcard_match};

pub const ID: &str = "expiry";

/// If an attribute has one of these words in its name, leaving it unset means that nothing expires.
const EXPIRY: [&str; 8] = [
    "ttl",
    "time_to_live",
    "expiry",
    "expiration",
    "expire",
    "expires",
    "delete_after",
    "delete_version_after",
];
/// If an attribute has one of these words in its name, leaving it unset means the provider's default. We do not know
/// that default, so only a fall from one value to another counts.
const RETENTION: [&str; 3] = ["retention", "retain", "retained"];
/// An attribute with one of these words in its name, such as `token_ttl`, does not say how long data is kept.
/// The rows are about credentials, caches, protections, and schedules.
const OTHER_LIFETIMES: [&str; 4] = [
    "token lease session password key sas acl auth authentication authorized cert certificate crl roles exemption consent",
    "cache dns soa record cdn cookie idle compute runtime memory tombstone feedback upload metrics",
    "lock snaplock locked immutable min minimum max maximum soft rules",
    "rotation before leeway interval year unit",
];
/// The keys inside these attributes are the user's own, and mean nothing to the provider.
const USERS_KEYS: [&str; 6] = ["env", "environment", "variables", "triggers", "keepers", "data"];

/// The ids under which some lifetimes are reported in place of `ID`, so that policies can name them in `ignore`.
/// Each row has the id, the resource types and the attribute.
static REPLACED: LazyLock<Vec<Vec<&str>>> = LazyLock::new(|| rows(include_str!("built_in/replaced.tsv")).collect());

pub fn is_its_id(id: &str) -> bool {
    id == ID || REPLACED.iter().any(|row| row[0] == id)
}

/// Returns a watch for each lifetime that differs between the two values.
pub fn watches_for(resource_type: &str, before: &Value, after: &Value) -> Vec<Watch> {
    let mut paths = Vec::new();
    add_differences(&mut paths, &mut Vec::new(), before, after);
    paths
        .into_iter()
        .unique()
        .filter_map(|path| watch_on(resource_type, &path, [before, after]))
        .collect()
}

/// True if a word in the resource type, such as `token` or `cache`, shows that its lifetimes are not those of data.
pub fn is_about_other_lifetimes(resource_type: &str) -> bool {
    resource_type
        .split('_')
        .any(|word| word != "key" && is_of_another_lifetime(word))
}

fn watch_on(resource_type: &str, path: &str, sides: [&Value; 2]) -> Option<Watch> {
    let words = format!("_{}_", path.replace('.', "_"));
    let has_one_of = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(&format!("_{phrase}_")));
    let is_an_amount = sides
        .iter()
        .flat_map(|side| values_at(side, path))
        .any(|value| amount(value).is_some());
    let is_a_switch = ["_enabled_", "_status_"].iter().any(|ending| words.ends_with(ending));
    let (when, forever, message) = match (has_one_of(&EXPIRY), has_one_of(&RETENTION)) {
        _ if words.split('_').any(is_of_another_lifetime) => return None,
        (true, _) if is_a_switch => ("switches_on", "", "what it holds now expires"),
        (true, _) if is_an_amount => ("falls", "-1|0|0s|", "what it holds expires sooner"),
        // A backup that is kept for 0 days is no backup, while a log that is kept for 0 days is kept for ever.
        (_, true) if is_an_amount && has_one_of(&["backup", "snapshot"]) => {
            ("falls", "-1", "older backups are deleted")
        }
        (_, true) if is_an_amount => ("falls", "-1|0", "what is older than that is deleted"),
        _ => return None,
    };
    let is_for_it =
        |row: &&Vec<&str>| row[2] == path && row[1].split(' ').any(|types| wildcard_match(types, resource_type));
    let id = REPLACED.iter().find(is_for_it).map_or(ID, |row| row[0]);
    let watch = json!({"id": id, "match": [resource_type], "attribute": path, "when": when, "effect": "lose", "forever": forever, "message": message});
    serde_json::from_value(watch).ok()
}

fn is_of_another_lifetime(word: &str) -> bool {
    OTHER_LIFETIMES.iter().any(|row| row.split(' ').contains(&word))
}

/// Adds the dotted path of each scalar that differs, and that is named for a lifetime.
fn add_differences<'a>(found: &mut Vec<String>, path: &mut Vec<&'a str>, before: &'a Value, after: &'a Value) {
    match if after.is_null() { before } else { after } {
        _ if before == after => {}
        Value::Object(_) => {
            let names = [before, after]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|fields| fields.keys());
            for name in names
                .unique()
                .filter(|name| !is_a_label(name) && !USERS_KEYS.contains(&name.as_str()))
            {
                path.push(name);
                add_differences(found, path, &before[name], &after[name]);
                path.pop();
            }
        }
        Value::Array(items) => {
            (0..items.len()).for_each(|index| add_differences(found, path, &before[index], &after[index]))
        }
        _ => {
            let is_a_lifetime = |name: &&str| EXPIRY.iter().chain(&RETENTION).any(|phrase| name.contains(phrase));
            found.extend(path.iter().any(is_a_lifetime).then(|| path.join(".")));
        }
    }
}
