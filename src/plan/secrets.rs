//! Sensitive values, remembered by content because Terraform does not mark their copies.

use foldhash::HashSet;
use serde_json::Value;

use super::value::{self, Step};
use super::{Change, Plan};

/// Shorter secrets would be found inside almost any text, so only an equal value counts as their copy.
const SHORTEST_EMBEDDED: usize = 4;

#[derive(Debug, Default)]
pub struct Secrets(HashSet<String>);

impl Secrets {
    pub fn add(&mut self, secret: &Value) {
        let telling = |text: &&str| !matches!(*text, "" | "true" | "false");
        self.0.extend(value::scalars(secret).into_iter().filter(telling).map(str::to_owned));
    }

    pub fn add_marked(&mut self, values: &Value, marks: &Value) {
        if *marks == Value::Bool(true) {
            self.add(values);
        }
        for (step, marks) in value::children(marks) {
            self.add_marked(value::child(values, &step), marks);
        }
    }

    pub fn include(&self, value: &Value) -> bool {
        value::scalar_text(value).is_some_and(|text| self.0.contains(text))
    }

    pub fn appear_in_text(&self, text: &str) -> bool {
        self.0.contains(text) || self.0.iter().any(|secret| secret.len() >= SHORTEST_EMBEDDED && text.contains(secret))
    }

    pub fn appear_in(&self, value: &Value) -> bool {
        match value {
            _ if self.0.is_empty() => false,
            Value::Array(items) => items.iter().any(|item| self.appear_in(item)),
            Value::Object(fields) => {
                fields.iter().any(|(name, field)| self.appear_in_text(name) || self.appear_in(field))
            }
            scalar => value::scalar_text(scalar).is_some_and(|text| self.appear_in_text(text)),
        }
    }
}

impl Plan {
    /// Whether the old and new values at `path` must stay out of reports.
    pub fn hides(&self, change: &Change, path: &[Step]) -> bool {
        self.is_early_format && change.before_sensitive.is_null()
            || change.is_sensitive_at(path)
            || self.secrets.appear_in(value::at(&change.before, path))
            || self.secrets.appear_in(value::at(&change.after, path))
    }

    /// Whether a root variable's value may be repeated in a suggested command.
    pub fn shows_variable(&self, name: &str, given: &str) -> bool {
        // Provider credentials reach no resource, so nothing but their name gives them away.
        let telling = ["pass", "pwd", "secret", "token", "key", "credential", "auth"];
        // What the plan does not record was not meant to be kept anywhere.
        let is_recorded =
            |value: &Value| !value.is_null() && value::scalars(value).iter().all(|part| given.contains(part));
        !self.is_early_format
            && self.variables.get(name).is_some_and(|value| is_recorded(value) && !self.secrets.appear_in(value))
            && self.config.variable("", name).is_some_and(|variable| !variable.sensitive && !variable.ephemeral)
            && !self.secrets.appear_in_text(given)
            && !telling.iter().any(|word| name.to_lowercase().contains(word))
    }
}
