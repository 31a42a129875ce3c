//! The values of one object in a printed plan.
//!
//! A number, a boolean or a one-line string is read as it stands. Terraform prints nested values with parts left out,
//! so a nested attribute that changes is only listed in `Change::unread`.

use serde_json::{Value, json};

use crate::core::{Change, Operation};
use crate::model::attribute_path;

/// The column at which the name of a top-level attribute starts. Its symbol, such as `~` or `+`, stands before that.
const NAME_COLUMN: usize = 8;
const FORCES: &str = " # forces replacement";

struct Attribute<'a> {
    symbol: &'a str,
    name: &'a str,
    /// What follows the name.
    rest: &'a str,
}

pub fn fill(change: &mut Change, stored: Option<&Change>, body: &[&str]) {
    let stored = stored.filter(|_| change.operation != Operation::Create);
    change.before = stored.map_or(json!({}), |object| object.before.clone());
    change.before_sensitive = stored.map_or(json!({}), |object| object.before_sensitive.clone());
    change.after = change.before.clone();
    (change.after_unknown, change.after_sensitive) = (json!({}), change.before_sensitive.clone());
    let mut current = None;
    for line in body {
        if let Some(attribute) = attribute(line) {
            attribute.record(change);
            current = Some(attribute.name);
        }
        let Some(name) = current else { continue };
        if line.contains("(sensitive") {
            (change.before_sensitive[name], change.after_sensitive[name]) = (true.into(), true.into());
        }
        if line.ends_with(FORCES) && change.replace_paths.last() != Some(&attribute_path(name)) {
            change.replace_paths.push(attribute_path(name));
        }
    }
    match change.operation {
        Operation::Create => change.before = Value::Null,
        Operation::Delete => (change.after, change.after_unknown) = (Value::Null, Value::Null),
        _ => {}
    }
}

fn attribute(line: &str) -> Option<Attribute<'_>> {
    let (symbol, text) = line.split_at_checked(NAME_COLUMN)?;
    let (name, rest) = text.split_once(' ')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_');
    is_name.then(|| Attribute {
        symbol: symbol.trim(),
        name,
        rest: rest.trim_start().trim_end_matches(FORCES),
    })
}

impl Attribute<'_> {
    fn record(&self, change: &mut Change) {
        let name = self.name;
        let text = self.rest.strip_prefix("= ").unwrap_or_default();
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let first = values.next().and_then(Result::ok);
        let new = match self.symbol {
            "" | "+" => Some(text),
            _ => first
                .as_ref()
                .and_then(|_| text[values.byte_offset()..].strip_prefix(" -> ")),
        };
        if let Some(old) = first.filter(|_| self.symbol != "+") {
            change.before[name] = old;
        }
        match new.map(|new| (new, serde_json::from_str::<Value>(new))) {
            Some((_, Ok(value))) => change.after[name] = value,
            Some(("(known after apply)", _)) => change.after_unknown[name] = true.into(),
            _ if self.symbol.is_empty() => {}
            _ => {
                change.after_unknown[name] = true.into();
                change.unread.insert(name.to_owned());
            }
        }
    }
}
