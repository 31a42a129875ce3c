//! The words for what changes in one object, with whatever is sensitive left out.

use std::cell::RefCell;

use foldhash::HashMap;
use serde_json::Value;

use crate::model::{Change, Copies, Difference, Harm, Operation, Plan, Reading, value, values_at, without_unset};
use crate::sys::{counted, shorten, shorten_both, some_of};

const VALUE_WIDTH: usize = 40;
const MOST_ELEMENTS: usize = 4;
const HIDDEN: &str = "(sensitive)";

pub struct Wording<'a> {
    plan: &'a Plan,
    change: &'a Change,
    /// Finding out walks the whole attribute, and one attribute can have thousands of differences.
    known: RefCell<HashMap<(String, bool), Secrecy>>,
}

/// What may not be shown of one attribute.
#[derive(Clone, Copy)]
pub struct Secrecy {
    hides_values: bool,
    pub hides_names: bool,
}

impl<'a> Wording<'a> {
    pub fn new(plan: &'a Plan, change: &'a Change) -> Self {
        Self {
            plan,
            change,
            known: RefCell::default(),
        }
    }

    /// "retention_in_days: 365 → 1".
    pub fn harm(&self, harm: &Harm) -> String {
        let secrecy = self.secrecy(&harm.attribute, harm.undoes_others_work && harm.element.is_some());
        let subject = match self.element(secrecy, harm.element.as_deref()) {
            Some(element) => format!("{} in \"{element}\"", harm.attribute),
            None => harm.attribute.clone(),
        };
        match self.difference(secrecy, &harm.difference) {
            Some(difference) => format!("{subject}: {difference}"),
            None if self.change.operation == Operation::Invoke => "it runs".to_owned(),
            None => subject,
        }
    }

    /// `looks_inside` is for a difference that may lie in a JSON or YAML text.
    pub fn secrecy(&self, attribute: &str, looks_inside: bool) -> Secrecy {
        let (plan, change) = (self.plan, self.change);
        // Once a text is opened, the parts of a secret that was copied into it can no longer be recognised.
        let is_a_copy = |side: &Value| {
            values_at(side, attribute)
                .into_iter()
                .any(|value| value.is_string() && plan.secrets.appear_in(value, Copies::Encoded))
        };
        let find_out = || {
            let is_unmarked = plan.reading == Reading::EarlyJson && change.before_sensitive.is_null()
                || looks_inside && (is_a_copy(&change.before) || is_a_copy(&change.after));
            Secrecy {
                hides_values: is_unmarked || change.is_sensitive_along(attribute),
                // An element's name comes from anywhere inside the attribute.
                hides_names: is_unmarked || change.is_sensitive_along(value::attribute(attribute)),
            }
        };
        *self
            .known
            .borrow_mut()
            .entry((attribute.to_owned(), looks_inside))
            .or_insert_with(find_out)
    }

    pub fn element(&self, secrecy: Secrecy, element: Option<&str>) -> Option<String> {
        element.filter(|_| !secrecy.hides_names).map(|name| self.name(name))
    }

    /// "365 → 1", or nothing where the attribute's name says it all.
    pub fn difference(&self, secrecy: Secrecy, difference: &Difference) -> Option<String> {
        let value = |value: &Value| match value {
            _ if secrecy.hides_values || self.plan.secrets.appear_in(value, Copies::Encoded) => HIDDEN.to_owned(),
            Value::Null => "unset".to_owned(),
            _ => without_unset(value).to_string(),
        };
        let elements = |names: &[String]| {
            if secrecy.hides_names {
                counted(names.len(), "sensitive element")
            } else {
                some_of(names.iter().map(|name| self.name(name)), MOST_ELEMENTS)
            }
        };
        Some(match difference {
            Difference::Value { before, after } => {
                let after = after.as_ref().map_or_else(|| "(known after apply)".to_owned(), value);
                shorten_both(&value(before), &after, VALUE_WIDTH).join(" → ")
            }
            Difference::ElementsLeave(names) => format!("drops {}", elements(names)),
            Difference::ElementsCome(names) => format!("adds {}", elements(names)),
            Difference::NewExpiry(terms) if terms.is_empty() || secrecy.hides_names => {
                "a new or wider expiry".to_owned()
            }
            Difference::NewExpiry(terms) => format!("a new or wider expiry ({terms})"),
            Difference::Itself if matches!(self.change.operation, Operation::Invoke | Operation::Update) => {
                return None;
            }
            Difference::Itself => "created over whatever is there".to_owned(),
            Difference::Unknown => "not known until the apply".to_owned(),
            Difference::Unread => "may change in a way that loses data".to_owned(),
            Difference::Overwrites(holder) => format!("the same as in {holder}"),
        })
    }

    fn name(&self, text: &str) -> String {
        if self.plan.secrets.hide_key(text) {
            HIDDEN.to_owned()
        } else {
            shorten(text, 2 * VALUE_WIDTH)
        }
    }
}
