//! Attribute values, paths into them, and marks. Marks, such as plan JSON's `after_unknown` and `after_sensitive`, have
//! the same shape as a value, with `true` at each part that is unknown or sensitive.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::model::strings::hcl_string;

const MAX_DEPTH: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Name(String),
    Index(usize),
}

pub type ValuePath = Vec<Step>;

/// Parses JSON deeper than serde's own limit allows, up to ours.
pub fn parse(json: &str) -> Result<Value> {
    check_depth(json)?;
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    let value = Value::deserialize(&mut reader)?;
    reader.end()?;
    Ok(value)
}

pub fn check_depth(json: &str) -> Result<()> {
    if json.len() <= MAX_DEPTH {
        return Ok(());
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        ensure!(
            depth <= MAX_DEPTH,
            "a value is nested more than {MAX_DEPTH} levels deep, which is the limit"
        );
    }
    Ok(())
}

pub fn attribute_path(name: &str) -> ValuePath {
    vec![Step::Name(name.to_owned())]
}

/// The top-level attribute that a path starts with.
pub fn attribute_of(path: &[Step]) -> &str {
    match path.first() {
        Some(Step::Name(name)) => name,
        _ => "",
    }
}

pub fn path_text(path: &[Step]) -> String {
    let steps = path.iter().enumerate().map(|(place, step)| match step {
        Step::Name(name) if place == 0 => name.clone(),
        Step::Name(name) => format!(".{name}"),
        Step::Index(index) => format!("[{index}]"),
    });
    steps.collect()
}

/// Returns the path as text without its indexes: `rule[0].id` gives `rule.id`.
pub fn dotted(path: &[Step]) -> String {
    let names: Vec<Step> = path
        .iter()
        .filter(|step| matches!(step, Step::Name(_)))
        .cloned()
        .collect();
    path_text(&names)
}

/// The first name of a dotted path.
pub fn attribute(path: &str) -> &str {
    path.split_once('.').map_or(path, |(attribute, _)| attribute)
}

pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn child<'a>(value: &'a Value, step: &Step) -> &'a Value {
    match step {
        Step::Name(name) => &value[name],
        Step::Index(index) => &value[index],
    }
}

pub fn at<'a>(value: &'a Value, path: &[Step]) -> &'a Value {
    path.iter().fold(value, child)
}

pub fn children(value: &Value) -> Vec<(Step, &Value)> {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (Step::Index(index), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (Step::Name(name.clone()), field))
            .collect(),
        _ => Vec::new(),
    }
}

/// Returns the steps of a dotted path without indexes.
pub fn steps(dotted: &str) -> ValuePath {
    dotted.split('.').map(|name| Step::Name(name.to_owned())).collect()
}

/// Returns true if the value at `path` is marked, lies inside something marked, or holds something marked.
pub fn is_marked(marks: &Value, path: &[Step]) -> bool {
    fn holds_a_mark(marks: &Value) -> bool {
        match marks {
            Value::Array(items) => items.iter().any(holds_a_mark),
            Value::Object(fields) => fields.values().any(holds_a_mark),
            other => *other == true,
        }
    }
    any_mark_at(marks, path, holds_a_mark)
}

/// Returns true if the value at `path` is marked as a whole, or lies inside something that is.
pub fn is_wholly_marked(marks: &Value, path: &[Step]) -> bool {
    any_mark_at(marks, path, |marks| {
        marks.as_array().is_some_and(|items| items.contains(&Value::Bool(true)))
    })
}

/// A path that leaves out the index of a list stands for every element of it.
fn any_mark_at(marks: &Value, path: &[Step], counts: fn(&Value) -> bool) -> bool {
    match (marks, path) {
        (Value::Bool(marked), _) => *marked,
        (_, []) => counts(marks),
        (Value::Array(items), [Step::Name(_), ..]) => items.iter().any(|item| any_mark_at(item, path, counts)),
        // The rest of the path may be one key of a map, with dots in it.
        (_, [step, rest @ ..]) => {
            any_mark_at(child(marks, step), rest, counts) || !rest.is_empty() && marks[path_text(path)] == true
        }
    }
}

/// True for null, `false`, 0, and an empty string, list or map. Providers store an attribute that was never set as one
/// of these zero values, and plan it as null.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_str() == "0",
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

pub fn is_same(a: &Value, b: &Value) -> bool {
    a == b || (is_unset(a) && is_unset(b))
}

/// Returns a string's content, or the text of a number or a boolean.
pub fn scalar_text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.as_str()),
        Value::Bool(set) => Some(if *set { "true" } else { "false" }),
        _ => None,
    }
}

pub fn scalars(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(fields) => fields.values().flat_map(scalars).collect(),
        scalar => scalar_text(scalar).into_iter().collect(),
    }
}

/// The value as an HCL literal.
pub fn to_hcl(value: &Value) -> String {
    match value {
        Value::String(text) => hcl_string(text),
        Value::Array(items) => format!("[{}]", items.iter().map(to_hcl).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, field)| format!("{} = {}", hcl_string(name), to_hcl(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Leaves out unset fields at every depth, since the same block comes with nulls in one place and zeroes in another.
pub fn without_unset(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_unset).collect(),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !is_unset(field));
            set.map(|(name, field)| (name.clone(), without_unset(field))).collect()
        }
        scalar => scalar.clone(),
    }
}

/// Parses YAML. Any single line with a colon is valid YAML, so only a text with a line break counts as a document.
pub fn yaml_document(text: &str) -> Option<Value> {
    let text = Some(text).filter(|text| text.contains('\n') && !text.starts_with("#!"))?;
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(text).ok()?;
    let read = if documents.len() > 1 && documents.iter().all(Value::is_object) {
        documents.into()
    } else {
        documents.pop()?
    };
    (read.is_object() || read.is_array()).then_some(read)
}
