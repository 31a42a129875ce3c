//! One harm that a watch or a general rule has found, and the values in the form in which watches compare them.

use itertools::Itertools;
use serde_json::Value;

use crate::model::{
    Address, Condition, GeneralRule, Tier, UNKNOWN, Watch, elements_of, field, is_unknown, scalars, unread, values_at,
    with_unknowns,
};

#[derive(Debug, Clone)]
pub struct Harm {
    /// Dotted, without indexes.
    pub attribute: String,
    /// The name of the list element that it is in, such as a rule's id.
    pub element: Option<String>,
    pub difference: Difference,
    pub message: Option<String>,
    /// The id and the source of the watch that found it.
    pub watch: Option<String>,
    pub source: Option<String>,
    /// Where that is not the usual one for its effect.
    pub tier: Option<Tier>,
    /// Whether the `quiet` profile lets it pass.
    pub is_disposable: bool,
    pub keep: Option<Keep>,
    /// The resource of the same state that declares what goes, and so will bring it back.
    pub owner: Option<Address>,
}

/// What to put in the object's block to avoid a harm.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Keep {
    Line(String),
    /// `ignore_changes`, for a value or for one key of it.
    Ignoring {
        path: String,
        key: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub enum Difference {
    /// The new value is absent if it is unknown.
    Value {
        before: Value,
        after: Option<Value>,
    },
    /// By their names.
    ElementsLeave(Vec<String>),
    ElementsCome(Vec<String>),
    /// With the rule's terms in a few words.
    NewExpiry(String),
    /// It is not known until the apply, as a whole or in part.
    Unknown,
    /// It changes, and the plan's text does not show how.
    Unread,
    /// With the address of the object that holds the setting now.
    Overwrites(String),
    /// A create or an action does the harm by itself, whatever its values.
    Itself,
}

impl Difference {
    /// Makes one of two differences in the same collection, if they are of a kind.
    pub fn take_in(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::ElementsLeave(names), Self::ElementsLeave(more))
            | (Self::ElementsCome(names), Self::ElementsCome(more)) => {
                names.extend(more.iter().cloned());
                true
            }
            (own, other) => matches!((own, other), (Self::Unknown, Self::Unknown)),
        }
    }
}

/// What one watch makes of one change.
pub enum Sighting {
    Nothing,
    /// It may be this harm, but a value cannot be compared.
    Doubt(Harm),
    Harm(Harm),
}

/// Whether the configuration is the reason that a value is unknown, by its dotted path. Providers also leave values
/// unknown that they only fill in themselves.
pub type IsConfigured<'a> = &'a dyn Fn(&str) -> bool;

impl Harm {
    pub fn new(watch: &Watch, element: Option<String>, difference: Difference) -> Self {
        Self {
            attribute: watch.attribute.clone(),
            element,
            difference,
            message: watch.message.clone(),
            watch: watch.id.clone(),
            source: watch.source.clone(),
            tier: None,
            is_disposable: false,
            keep: watch.keep.clone().map(Keep::Line),
            owner: None,
        }
    }

    pub fn general(rule: GeneralRule, attribute: String, difference: Difference) -> Self {
        Self {
            attribute,
            element: None,
            difference,
            message: None,
            watch: Some(rule.to_string()),
            source: None,
            tier: None,
            is_disposable: false,
            keep: None,
            owner: None,
        }
    }

    pub fn of_an_unread_plan(why: &str) -> Self {
        Self {
            watch: None,
            message: Some(format!("data is lost, because {why}")),
            ..Self::general(GeneralRule::SetBack, unread::CHANGES.to_owned(), Difference::Itself)
        }
    }

    pub fn undoes_others_work(&self) -> bool {
        self.is_by(GeneralRule::ForeignEntry) || self.is_by(GeneralRule::SetBack)
    }

    pub fn is_by(&self, rule: GeneralRule) -> bool {
        self.watch.as_deref() == Some(rule.into())
    }

    /// For a value that the watch depends on.
    pub fn unknown_at(watch: &Watch, attribute: String) -> Self {
        Self {
            attribute,
            ..Self::new(watch, None, Difference::Unknown)
        }
    }
}

/// Puts the unknown marks into the values, and opens the strings that hold JSON or properties.
pub fn comparable(value: &Value, unknown: &Value) -> Value {
    fn open(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(open),
            Value::Object(fields) => {
                if let Some(properties) = fields.get_mut("server_properties") {
                    *properties = java_properties(properties).unwrap_or(properties.take());
                }
                fields.values_mut().for_each(open);
            }
            Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
                if let Ok(json) = serde_json::from_str(text) {
                    *value = json;
                }
            }
            _ => {}
        }
    }
    let mut value = with_unknowns(value, unknown);
    open(&mut value);
    value
}

/// Kafka's settings come as lines of `key = value`.
fn java_properties(value: &Value) -> Option<Value> {
    let lines = value.as_str().filter(|_| !is_unknown(value))?.lines();
    let pairs = lines.filter_map(|line| line.split_once('='));
    Some(pairs.map(|(key, value)| (key.trim(), value.trim())).collect())
}

/// As `values_at`, but an unknown on the way is found as well.
pub fn found_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = vec![object];
    for name in path.split('.') {
        found = found
            .into_iter()
            .flat_map(|value| elements_of(field(value, name)))
            .collect();
    }
    found
}

/// The paths of the conditions that fail only because their value is unknown; `None` if one fails for certain.
pub fn undecided<'a>(conditions: &'a [Condition], object: &Value) -> Option<Vec<&'a str>> {
    let failing = conditions.iter().filter(|condition| !condition.holds(object));
    failing
        .map(|condition| {
            found_at(object, &condition.path)
                .into_iter()
                .any(is_unknown)
                .then_some(&*condition.path)
        })
        .collect()
}

/// An element's name, by the watch's `key` or else the usual attributes.
pub fn name_of(element: &Value, watch: &Watch) -> Option<String> {
    let stated = watch.key.iter().map(String::as_str);
    let usual = ["name", "id"].into_iter().filter(|_| watch.key.is_empty());
    let parts = stated
        .chain(usual)
        .flat_map(|key| values_at(element, key))
        .flat_map(scalars);
    let name = parts.filter(|part| !part.is_empty() && *part != UNKNOWN).join(" ");
    (!name.is_empty()).then_some(name)
}
