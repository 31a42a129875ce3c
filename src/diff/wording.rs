//! The words for what changes in one object. Every value that a report shows comes from here, with its secrets left out.

use std::cell::RefCell;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Difference, Harm, Operation, Plan};
use crate::diff::meaning::holds_an_unknown;
use crate::diff::tree::{Diff, Presence};
use crate::model::{Copies, Step, counted, path_text, shorten, shorten_both, some_of, value, values_at, without_unset};

const VALUE_WIDTH: usize = 40;
const MOST_ELEMENTS: usize = 4;
const NOT_KNOWN: &str = "(known after apply)";
const HIDDEN: &str = "(sensitive)";

pub struct Wording<'a> {
    plan: &'a Plan,
    change: &'a Change,
    /// A cache for `secrecy`, which walks the whole attribute. One attribute can have thousands of differences.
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

    /// Words a harm, such as "retention_in_days: 365 → 1".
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

    /// Returns what may not be shown of an attribute.
    /// Set `looks_inside` if the difference may lie in a JSON or YAML text.
    pub fn secrecy(&self, attribute: &str, looks_inside: bool) -> Secrecy {
        let (plan, change) = (self.plan, self.change);
        // A secret that was copied into a JSON or YAML string may be split up when the string is parsed, and its parts
        // would not be recognised. So the whole string is checked here.
        let is_a_copy = |side: &Value| {
            values_at(side, attribute)
                .into_iter()
                .any(|value| value.is_string() && plan.secrets.appear_in(value, Copies::Encoded))
        };
        let find_out = || {
            let is_opened_copy = looks_inside && (is_a_copy(&change.before) || is_a_copy(&change.after));
            let path = value::steps(attribute);
            Secrecy {
                hides_values: is_opened_copy || plan.marks_as_secret(change, &path),
                // An element's name can be made of any value in the top-level attribute, so all of that is checked.
                hides_names: is_opened_copy || plan.marks_as_secret(change, &path[..1]),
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

    /// Words a difference, such as "365 → 1". Returns `None` where the attribute's name says it all.
    pub fn difference(&self, secrecy: Secrecy, difference: &Difference) -> Option<String> {
        let elements = |names: &[String]| {
            if secrecy.hides_names {
                counted(names.len(), "sensitive element")
            } else {
                some_of(names.iter().map(|name| self.name(name)), MOST_ELEMENTS)
            }
        };
        Some(match difference {
            Difference::Value { before, after } => {
                let is_hidden = secrecy.hides_values
                    || self
                        .plan
                        .secrets
                        .appear_in_either([before, after.as_ref().unwrap_or(before)], Copies::Encoded);
                let value = |value: &Value| match value {
                    _ if is_hidden => HIDDEN.to_owned(),
                    Value::Null => "unset".to_owned(),
                    _ => without_unset(value).to_string(),
                };
                shorten_both(
                    &value(before),
                    &after.as_ref().map_or_else(|| NOT_KNOWN.to_owned(), value),
                    VALUE_WIDTH,
                )
                .join(" → ")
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

    /// Returns `path: old → new`. For a map it names the keys that change, and for a long list the elements.
    pub fn change_at(&self, path: &[Step], width: usize) -> String {
        let after = self.change.planned_at(path);
        let diff = Diff::between(value::at(&self.change.before, path), &after);
        let is_a_map = after.is_object() && (diff.before.is_object() || diff.before.is_null());
        let text = if is_a_map && !self.change.is_wholly_sensitive_at(path) {
            self.changed_keys(path, diff, width)
        } else {
            self.changed_elements(path, diff, width)
                .unwrap_or_else(|| self.old_and_new(path, width))
        };
        format!("{}: {text}", self.path(path))
    }

    /// Returns the path up to its first key that is a secret.
    pub fn path(&self, path: &[Step]) -> String {
        let is_secret = |&depth: &usize| {
            self.change.is_wholly_sensitive_at(&path[..depth])
                || matches!(&path[depth], Step::Name(key) if self.plan.secrets.hide_key(key))
        };
        shorten(
            &path_text(&path[..(1..path.len()).find(is_secret).unwrap_or(path.len())]),
            2 * VALUE_WIDTH,
        )
    }

    pub fn old_value(&self, path: &[Step], width: usize) -> String {
        shorten(&self.value(path, &self.change.before), width)
    }

    fn changed_keys(&self, path: &[Step], diff: Diff, width: usize) -> String {
        let describe = |(key, presence, entry): (&String, Presence, Diff)| {
            let inner = || [path, &[Step::Name(key.clone())]].concat();
            match presence {
                Presence::Added => Some(format!(
                    "adds {} = {}",
                    self.name(key),
                    shorten(&self.new_value(&inner()), width)
                )),
                Presence::Dropped => Some(format!("drops {}", self.name(key))),
                Presence::Kept => (entry.before != entry.after)
                    .then(|| format!("{} {}", self.name(key), self.old_and_new(&inner(), width))),
            }
        };
        some_of(
            diff.entries().filter_map(describe),
            if width > VALUE_WIDTH { 50 } else { MOST_ELEMENTS },
        )
    }

    /// Returns `None` unless both sides are lists that are too long to show whole, and so would look the same once cut.
    fn changed_elements(&self, path: &[Step], diff: Diff, width: usize) -> Option<String> {
        let sides = [diff.before, diff.after];
        let is_long =
            sides.iter().all(|side| side.is_array()) && sides.iter().any(|side| side.to_string().len() > width);
        if !is_long || self.plan.hides(self.change, path) || holds_an_unknown(diff.after) {
            return None;
        }
        let [dropped, added] = diff.dropped_and_added();
        let describe = |(verb, elements): (&str, Vec<&Value>)| {
            let shown = elements
                .iter()
                .map(|element| shorten(&without_unset(element).to_string(), 2 * width));
            (!elements.is_empty()).then(|| format!("{verb} {}", some_of(shown, 3)))
        };
        Some(
            [("adds", added), ("drops", dropped)]
                .into_iter()
                .filter_map(describe)
                .join("; "),
        )
        .filter(|text| !text.is_empty())
    }

    fn old_and_new(&self, path: &[Step], width: usize) -> String {
        shorten_both(&self.value(path, &self.change.before), &self.new_value(path), width).join(" → ")
    }

    fn new_value(&self, path: &[Step]) -> String {
        if self.change.unread.contains(value::attribute_of(path)) {
            "(see the plan)".to_owned()
        } else if self.change.is_unknown_at(path) {
            NOT_KNOWN.to_owned()
        } else {
            self.value(path, &self.change.after)
        }
    }

    fn value(&self, path: &[Step], side: &Value) -> String {
        if self.plan.lacks_marks(self.change) {
            "(hidden)".to_owned()
        } else if self.plan.hides(self.change, path) {
            HIDDEN.to_owned()
        } else {
            value::at(side, path).to_string()
        }
    }

    fn name(&self, text: &str) -> String {
        if self.plan.secrets.hide_key(text) {
            HIDDEN.to_owned()
        } else {
            shorten(text, 2 * VALUE_WIDTH)
        }
    }
}
