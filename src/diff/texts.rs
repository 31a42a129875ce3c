//! Parses the strings that hold a document, such as a policy in JSON or a chart's values in YAML.
//! A string that has been parsed in this way is called an opened text.

use serde_json::{Value, json};

use crate::diff::meaning::{is_unknown, with_unknowns};
use crate::model::yaml_document;

/// An opened text is stored as an object with the document under this one key. No configuration can hold this key.
const TEXT: &str = "\0text";
/// These attributes hold what a person wrote for people, even if that happens to be valid YAML.
const PROSE: [&str; 4] = ["description", "comment", "message", "notes"];

/// Returns the value with each JSON or YAML string in it parsed and wrapped, so that `inside_text` can find the
/// document. `name` is the attribute's name.
pub fn opened(name: &str, value: &Value) -> Value {
    replace_texts(name, value, &|name, text| {
        Some(json!({TEXT: opened("", &document(name, text)?)}))
    })
}

/// Returns the value in the form that watches compare. Each part that `unknown` marks becomes `UNKNOWN`, and each JSON
/// string is replaced by its document, so that a watch's path can lead into the document.
///
/// YAML stays text. An instance restarts for any edit of its `user_data`, even one that only changes a comment.
pub fn comparable(value: &Value, unknown: &Value) -> Value {
    replace_texts("", &with_unknowns(value, unknown), &line_or_json_document)
}

pub fn inside_text(value: &Value) -> Option<&Value> {
    value.get(TEXT)
}

/// Returns a value that can be shown, with the `TEXT` wrapper taken off each parsed document.
pub fn plain(value: &Value) -> Value {
    match inside_text(value).unwrap_or(value) {
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), plain(field)))
            .collect(),
        scalar => scalar.clone(),
    }
}

pub fn json_document(text: &str) -> Option<Value> {
    serde_json::from_str(Some(text).filter(|text| text.trim_start().starts_with(['{', '[']))?).ok()
}

fn replace_texts(name: &str, value: &Value, read: &dyn Fn(&str, &str) -> Option<Value>) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| replace_texts(name, item, read)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), replace_texts(name, field, read)))
            .collect(),
        Value::String(text) if !is_unknown(value) && !PROSE.contains(&name) => {
            read(name, text).unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}

fn line_or_json_document(name: &str, text: &str) -> Option<Value> {
    match name {
        // Google keeps everybody's SSH keys in one text, one to a line.
        "ssh-keys" => Some(text.lines().collect()),
        // Kafka's settings come as lines of `key = value`.
        "server_properties" => {
            let pairs = text.lines().filter_map(|line| line.split_once('='));
            Some(pairs.map(|(key, value)| (key.trim(), value.trim())).collect())
        }
        _ => json_document(text),
    }
}

fn document(name: &str, text: &str) -> Option<Value> {
    line_or_json_document(name, text).or_else(|| yaml_document(text))
}
