//! Patterns for values, and conditions on objects, as the catalog and the watches write them. `docs/watches.md` has the syntax.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::model::strings::wildcard_match;
use crate::model::value::{is_unset, scalar_text};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "toml::Value")]
pub struct Pattern {
    /// The alternatives of `a|b`, in lower case.
    alternatives: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Condition {
    pub path: String,
    pub pattern: Pattern,
    /// The other path of `a==b`.
    same_as: Option<String>,
    is_negated: bool,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self {
            alternatives: text
                .split('|')
                .map(|alternative| alternative.trim().to_lowercase())
                .collect(),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        let text = scalar_text(value).map(str::to_lowercase);
        self.alternatives.iter().any(|alternative| match alternative.as_str() {
            "" => is_unset(value),
            "*" => !is_unset(value),
            pattern => text.as_ref().is_some_and(|text| wildcard_match(pattern, text)),
        })
    }

    /// True if `text` is literally one of the pattern's alternatives, as opposed to matching through a wildcard.
    /// Such a text is safe to show, since the pattern already gives it away.
    pub fn names(&self, text: &str) -> bool {
        self.alternatives.contains(&text.to_lowercase())
    }
}

/// People write `forever = 0` and `to = [false, "Off"]` as readily as strings.
impl From<toml::Value> for Pattern {
    fn from(value: toml::Value) -> Self {
        match value {
            toml::Value::String(text) => Self::new(&text),
            toml::Value::Array(items) => Self {
                alternatives: items
                    .into_iter()
                    .flat_map(|item| Self::from(item).alternatives)
                    .collect(),
            },
            other => Self::new(&other.to_string()),
        }
    }
}

impl Condition {
    pub fn holds(&self, object: &Value) -> bool {
        let found = values_at(object, &self.path);
        let matches = match &found[..] {
            _ if self.same_as.is_some() => self.same_as.iter().any(|other| found == values_at(object, other)),
            [] => self.pattern.matches(&Value::Null),
            found => found.iter().any(|value| self.pattern.matches(value)),
        };
        matches != self.is_negated
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (path, pattern) = text.split_once('=').unwrap_or_default();
        let (path, is_negated) = path.strip_suffix('!').map_or((path, false), |path| (path, true));
        if !is_path(path.trim()) {
            return Err(format!(
                "`{text}` is not a condition, which has the form PATH=PATTERN or PATH!=PATTERN"
            ));
        }
        Ok(Self {
            path: path.trim().to_owned(),
            pattern: Pattern::new(pattern),
            same_as: pattern.strip_prefix('=').map(|other| other.trim().to_owned()),
            is_negated,
        })
    }
}

pub fn all_hold(conditions: &[Condition], object: &Value) -> bool {
    conditions.iter().all(|condition| condition.holds(object))
}

/// True for a valid dotted path. An index or a stray space would find nothing, and so the watch would never fire.
pub fn is_path(path: &str) -> bool {
    let is_name = |name: &str| {
        !name.chars().all(|c| c.is_ascii_digit()) && !name.contains(|c: char| c.is_whitespace() || "[]*=\"".contains(c))
    };
    path.split('.').all(is_name)
}

/// Every value at a dotted path, through all the elements of each list on the way and at its end.
pub fn values_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = vec![object];
    for name in path.split('.') {
        found = found.into_iter().flat_map(|value| elements_of(&value[name])).collect();
    }
    found
}

/// Returns the elements of a list. Null has none, and any other value counts as a list of one.
pub fn elements_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        other => std::slice::from_ref(other),
    }
}
