//! Compares values by what they mean, and not by how they are spelt. For example, the order of a list does not count.
//! This module also gives each nested block a name, so that its old and new versions can be paired.

use itertools::Itertools;
use serde_json::Value;

use crate::model::{amount, is_unset, scalar_text};

/// Stands for a value that is not known until the apply. No configuration can hold this text.
pub const UNKNOWN: &str = "\0unknown";

/// The attributes that can name a nested block, best first. The name is made from the first group in which the block
/// sets any attribute. Case and underscores do not count, so `fromport` stands for `from_port`.
const NAMING: [&[&str]; 8] = [
    &["name"],
    &["key", "sid", "rolearn", "userarn", "alert", "jobname"],
    &["ruleno", "rulenumber", "priority"],
    &["fromport", "toport", "protocol"],
    &[
        "username",
        "principal",
        "objectid",
        "teamid",
        "vpcid",
        "originid",
        "pathpattern",
    ],
    &["cidr", "cidrblock", "ipv6cidrblock", "destinationprefixlistid"],
    &["lambdafunctionarn", "queuearn", "topicarn", "role"],
    &["id"],
];

pub fn with_unknowns(value: &Value, unknown: &Value) -> Value {
    match value {
        _ if *unknown == true => UNKNOWN.into(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| with_unknowns(item, &unknown[index]))
            .collect(),
        Value::Object(fields) => {
            let marked = unknown.as_object().into_iter().flat_map(|marks| marks.keys());
            let names = fields.keys().chain(marked).unique();
            names
                .map(|name| (name.clone(), with_unknowns(&value[name], &unknown[name])))
                .collect()
        }
        _ => value.clone(),
    }
}

pub fn is_unknown(value: &Value) -> bool {
    value == UNKNOWN
}

pub fn holds_an_unknown(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_an_unknown),
        Value::Object(fields) => fields.values().any(holds_an_unknown),
        scalar => is_unknown(scalar),
    }
}

/// Returns a field of the value. Every field of an unknown value is unknown too.
pub fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    if is_unknown(value) { value } else { &value[name] }
}

/// Returns a text that is equal for two values that mean the same. The text is empty for any unset value.
pub fn gist(value: &Value) -> String {
    match value {
        _ if is_unset(value) => String::new(),
        // An IAM policy may write `["s3:GetObject"]` as `"s3:GetObject"`, so a list of one equals its element.
        Value::Array(items) => {
            let parts: Vec<String> = items
                .iter()
                .map(gist)
                .filter(|part| !part.is_empty())
                .sorted()
                .dedup()
                .collect();
            if parts.len() < 2 {
                parts.concat()
            } else {
                format!("[{}]", parts.join("\0"))
            }
        }
        Value::Object(fields) if fields.len() == 1 && value["AWS"] == "*" => "*".to_owned(),
        Value::Object(fields) => {
            let set = fields.iter().map(|(name, field)| (name, gist(field)));
            let parts = set
                .filter(|(_, part)| !part.is_empty())
                .map(|(name, part)| format!("{name}={part}"))
                .join("\0");
            if parts.is_empty() {
                parts
            } else {
                format!("{{{parts}}}")
            }
        }
        scalar => spelling(scalar),
    }
}

/// Normalises a scalar, since clouds answer in another case, with a final dot, in other units, or with a longer id.
fn spelling(scalar: &Value) -> String {
    if let Some(number) = scalar.as_f64().filter(|_| scalar.is_f64()) {
        return number.to_string();
    }
    let text = scalar_text(scalar).unwrap_or_default().trim();
    let account = text
        .strip_prefix("arn:")
        .and_then(|arn| arn.strip_suffix(":root")?.rsplit(':').next());
    let link = text
        .strip_prefix("https://www.googleapis.com/")
        .and_then(|link| Some(&link[link.find("projects/")?..]));
    let text = account.or(link).or(text.strip_suffix("/32")).unwrap_or(text);
    // Only a number with a unit, such as `10Gi`, is read as an amount. A bare number stays text, since it may be a long
    // id, which a float would round, or a version such as `1.10`.
    let is_an_amount = text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(char::is_alphabetic);
    match is_an_amount.then(|| amount(scalar)).flatten() {
        Some(amount) => amount.to_string(),
        None if text.starts_with("arn:") => text.to_owned(),
        None if text == "all" => "-1".to_owned(),
        None if text.len() == 1 => text.to_lowercase(),
        None => text.trim_end_matches(['.', '/']).to_lowercase(),
    }
}

/// True if the block's name is its own, and not one that others may share, such as a role or a protocol.
pub fn is_well_named(block: &Value) -> bool {
    name_by(block, &NAMING[..2]).is_some()
}

pub fn block_name(block: &Value) -> Option<String> {
    name_by(block, &NAMING)
}

fn name_by(block: &Value, groups: &[&[&str]]) -> Option<String> {
    let fields = block.as_object()?;
    let simple: Vec<(String, &Value)> = fields
        .iter()
        .map(|(name, field)| (name.replace('_', "").to_lowercase(), field))
        .collect();
    let part = |wanted: &&str| {
        let (_, field) = simple.iter().find(|(name, _)| name == wanted)?;
        scalar_text(field).filter(|text| !text.is_empty())
    };
    let name = groups
        .iter()
        .map(|group| group.iter().filter_map(part).join(" "))
        .find(|name| !name.is_empty());
    name.filter(|name| !name.contains(UNKNOWN))
}
