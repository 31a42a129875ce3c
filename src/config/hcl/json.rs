//! Turns a `.tf.json` file into the tree that a `.tf` file parses to, so that one reader serves both.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::hcl::tokens::{self, Token};
use crate::config::hcl::{Argument, Block, Body, Expression};
use crate::model::value;

/// Returns how many labels a block called `name` has inside `parent`, or `None` if `name` is read as an argument.
/// JSON does not tell a block from an argument, so the blocks that we look into are listed here.
fn labels_of(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        ("", "resource" | "data" | "ephemeral" | "action") => Some(2),
        ("", "module" | "variable" | "output" | "provider") | ("terraform", "backend") => Some(1),
        ("", "locals" | "moved" | "removed" | "terraform") => Some(0),
        ("resource" | "data" | "removed", "dynamic" | "provisioner") => Some(1),
        ("resource" | "data" | "removed", "lifecycle" | "connection") => Some(0),
        ("terraform", "encryption" | "cloud" | "required_providers") => Some(0),
        _ => None,
    }
}

/// In these arguments a string is a reference or a keyword, where elsewhere it is a template.
fn is_bare(parent: &str, name: &str) -> bool {
    matches!(
        (parent, name),
        ("moved" | "removed", "from" | "to") | ("lifecycle", "replace_triggered_by") | ("provisioner", "when")
    )
}

pub fn parse(text: &str) -> Option<Body> {
    value::check_depth(text).ok()?;
    body("", serde_json::from_str(text).ok()?)
}

fn body(parent: &str, json: &RawValue) -> Option<Body> {
    let mut body = Body::default();
    for (name, json) in fields(json)?.into_iter().filter(|(name, _)| name != "//") {
        match labels_of(parent, &name) {
            Some(count) => add_blocks(
                &mut body,
                &Block {
                    kind: name,
                    ..Block::default()
                },
                count,
                json,
            )?,
            None => body.arguments.push(Argument {
                value: Expression(expression(&value::parse(json.get()).ok()?, is_bare(parent, &name))),
                name,
                span: 0..0,
            }),
        }
    }
    Some(body)
}

fn add_blocks(into: &mut Body, head: &Block, missing_labels: usize, json: &RawValue) -> Option<()> {
    if missing_labels == 0 {
        for content in one_or_many(json) {
            into.blocks.push(Block {
                body: body(&head.kind, content)?,
                ..head.clone()
            });
        }
        return Some(());
    }
    for (label, rest) in fields(json)?.into_iter().filter(|(label, _)| label != "//") {
        let mut labelled = head.clone();
        labelled.labels.push(label);
        add_blocks(into, &labelled, missing_labels - 1, rest)?;
    }
    Some(())
}

/// Turns a JSON value into tokens. A string that is not a valid template, such as a description, refers to nothing.
fn expression(json: &Value, is_bare: bool) -> Vec<Token> {
    let separated = |tokens: Vec<Token>| tokens.into_iter().chain([Token::Symbol(',')]);
    match json {
        Value::String(text) if is_bare => tokens::of_code(text).unwrap_or_default(),
        Value::String(text) => tokens::of_template(text).into_iter().collect(),
        Value::Array(items) => {
            let items = items.iter().flat_map(|item| separated(expression(item, is_bare)));
            vec![Token::Group('[', items.collect())]
        }
        Value::Object(fields) => {
            let entries = fields.iter().flat_map(|(key, field)| {
                let key = tokens::of_template(key).into_iter().chain([Token::Symbol('=')]);
                key.chain(separated(expression(field, is_bare)))
            });
            vec![Token::Group('{', entries.collect())]
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => vec![Token::Word(json.to_string(), 0)],
    }
}

/// Returns an object's fields in order. Unlike a map, this keeps a repeated key, which to Terraform is a second block.
fn fields(json: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    struct InOrder;

    impl<'a> Visitor<'a> for InOrder {
        type Value = Vec<(String, &'a RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    let mut all = Vec::new();
    for object in one_or_many(json) {
        all.extend(
            serde_json::Deserializer::from_str(object.get())
                .deserialize_map(InOrder)
                .ok()?,
        );
    }
    Some(all)
}

/// Wherever JSON syntax takes an object, it also takes a list of them, or null.
fn one_or_many(json: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str::<Option<_>>(json.get()).map_or_else(|_| vec![json], Option::unwrap_or_default)
}
