//! Flattens a file into `Definitions`.

use std::fmt::Write;

use crate::config::definitions::{Definition, Definitions, Name, literals_in};
use crate::config::hcl::tokens::Token;
use crate::config::hcl::{Body, Expression};

impl Body {
    /// Adds each block of a module under the name by which expressions refer to it.
    pub fn add_as_module(&self, all: &mut Definitions, place: &str) {
        for block in &self.blocks {
            let lead: &[&str] = match block.kind.as_str() {
                "resource" => &[],
                "locals" => &["local"],
                "variable" => &["var"],
                kind @ ("module" | "data" | "output" | "provider" | "terraform") => &[kind],
                _ => continue,
            };
            let name: Name = [place]
                .iter()
                .chain(lead)
                .map(|&name| name.to_owned())
                .chain(block.labels.clone())
                .collect();
            match block.kind.as_str() {
                "variable" => block
                    .body
                    .value("default")
                    .into_iter()
                    .for_each(|value| add(all, name.clone(), &value.0)),
                "output" => block
                    .body
                    .value("value")
                    .into_iter()
                    .for_each(|value| add(all, name.clone(), &value.0)),
                "locals" => block.body.add_under(all, &name),
                _ => {
                    all.add(name.clone(), Definition::default());
                    block.body.add_under(all, &name);
                }
            }
        }
    }

    /// Adds every argument under `name`. This also serves for a var-file, whose arguments stand at the top level.
    pub fn add_under(&self, all: &mut Definitions, name: &[String]) {
        self.visit_arguments(&mut Vec::new(), &mut |blocks, argument| {
            let inner = blocks
                .iter()
                .map(|block| block.attribute())
                .chain([argument.name.as_str()]);
            add(
                all,
                name.iter().cloned().chain(inner.map(str::to_owned)).collect(),
                &argument.value.0,
            );
        });
    }
}

fn inside(name: &[String], last: &str) -> Name {
    [name, &[last.to_owned()]].concat()
}

fn add(all: &mut Definitions, name: Name, tokens: &[Token]) {
    if let Some(entries) = entries(tokens) {
        return entries
            .into_iter()
            .for_each(|(key, value)| add(all, inside(&name, key), value));
    }
    let expression = Expression(tokens.to_vec());
    let mut definition = Definition {
        references: expression.references(),
        is_unpredictable: expression.is_unpredictable(),
        ..Definition::default()
    };
    describe(&mut definition, tokens, false);
    all.add(name, definition);
}

/// Returns an object's entries, or `None` unless the tokens are an object whose keys are all plain names.
fn entries(tokens: &[Token]) -> Option<Vec<(&str, &[Token])>> {
    let [Token::Group('{', inside)] = tokens else {
        return None;
    };
    let lines = inside
        .split(|token| matches!(token, Token::LineEnd(_) | Token::Symbol(',')))
        .filter(|line| !line.is_empty());
    let entries = lines.map(|line| match line {
        [key, Token::Symbol('=' | ':'), value @ ..] => Some((key.name()?, value)),
        _ => None,
    });
    entries
        .collect::<Option<Vec<_>>>()
        .filter(|entries| !entries.is_empty())
}

fn describe(definition: &mut Definition, tokens: &[Token], is_a_path: bool) {
    let mut number = String::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            // A number such as `1.5` comes as three tokens: `1`, `.` and `5`.
            Token::Digits(digits) => number += digits,
            Token::Symbol('.') if !number.is_empty() => number.push('.'),
            _ => definition.literals.extend(number_literal(&std::mem::take(&mut number))),
        }
        match token {
            Token::LineEnd(_) | Token::Symbol(',') => {}
            Token::Symbol(symbol) => definition.text.push(*symbol),
            Token::Digits(digits) => write!(definition.text, " {digits}").unwrap_or_default(),
            Token::Word(word, _) => {
                write!(definition.text, " {word}").unwrap_or_default();
                // JSON's numbers come as words.
                if ["true", "false"].contains(&word.as_str()) || word.parse::<f64>().is_ok_and(f64::is_finite) {
                    definition
                        .literals
                        .push(number_literal(word).unwrap_or_else(|| word.clone()));
                } else if tokens.get(index + 1) == Some(&Token::Symbol('=')) {
                    definition.keys.push(word.clone());
                }
            }
            Token::Text(text) => {
                write!(definition.text, "{text:?}").unwrap_or_default();
                definition.literals.extend(literals_in(text));
                definition
                    .files
                    .extend((is_a_path && !text.is_empty()).then(|| text.clone()));
            }
            Token::Group(bracket, inside) => {
                let function = index.checked_sub(1).and_then(|before| tokens[before].name());
                definition.text.push(*bracket);
                describe(
                    definition,
                    inside,
                    *bracket == '(' && function.is_some_and(|name| name.contains("file")),
                );
                definition.text.push(')');
            }
            Token::Template(parts) => parts.iter().for_each(|part| describe(definition, part, is_a_path)),
        }
    }
    definition.literals.extend(number_literal(&number));
}

/// Spells a number as Terraform does, so that `1.0` is `1`.
fn number_literal(text: &str) -> Option<String> {
    text.parse::<u64>()
        .map(|whole| whole.to_string())
        .or_else(|_| text.parse::<f64>().map(|number| number.to_string()))
        .ok()
}
