//! Finds where an attribute that forces a replacement gets its new value, and which input would restore the old value.
//!
//! An input is a variable of the root or of a module call. Following the attribute's references (its `Trail`) also
//! reaches inputs that only decide whether an object exists, or that are a fallback. Naming such an input sends the
//! user to the wrong line, so an input is named only if the changed part of the value can be seen in the input's value.

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use crate::core::Plan;
use crate::diagnosis::forcing;
use crate::diagnosis::objects::{ObjectId, Objects};
use crate::model::{Input, Meaning, Setting, Trail, attribute_of, is_unset, value};

/// A text shorter than this would be found inside a longer one by chance.
const SHORTEST_PART: usize = 2;
/// Substrings are only searched for if there are at most this many values, which keeps the work linear.
const MOST_SEARCHED: usize = 16;

#[derive(Debug, Default)]
pub struct Source {
    /// The input that holds the new part of the value, if exactly one does.
    pub input: Option<Input>,
    /// The one data source that the value comes from, if it comes from nothing else.
    pub data_source: Option<String>,
    pub place: Option<String>,
    /// An input, and the value for that input which gives the attribute its old value back.
    pub restoring: Option<(Input, Value)>,
    /// Input values that might restore the attribute, which only a trial plan can show: each empty input set to the
    /// attribute's old value, and each boolean input flipped.
    pub guesses: Vec<(Input, Value)>,
    /// True if the input that would restore the old value cannot have been edited, since unchanged objects already use
    /// its present value. `restoring` is then `None`.
    pub is_unedited: bool,
}

impl Source {
    /// Keeps only what also holds for `other`, the source of another object of the same cause, and adds its guesses.
    pub fn narrow_to(&mut self, other: &Self) {
        self.input.take_if(|input| other.input.as_ref() != Some(input));
        self.data_source
            .take_if(|name| other.data_source.as_ref() != Some(name));
        self.place.take_if(|place| other.place.as_ref() != Some(place));
        let new: Vec<_> = other
            .guesses
            .iter()
            .filter(|guess| !self.guesses.contains(guess))
            .cloned()
            .collect();
        self.guesses.extend(new);
    }
}

pub fn source(objects: &Objects, object: ObjectId) -> Option<Source> {
    let (plan, change) = (objects.plan, objects.all[object]);
    let path = forcing::of(change).into_iter().next()?.path;
    let attribute = attribute_of(&path);
    let trail = objects.trail(object, &value::dotted(&path));
    let (before, after) = (value::at(&change.before, &path), value::at(&change.after, &path));
    let with_values = || {
        trail
            .inputs
            .iter()
            .filter_map(|input| Some((input, input_value(plan, input)?)))
    };
    let settable = || with_values().filter(|(input, _)| can_be_suggested(plan, input));

    let flipped = settable().filter_map(|(input, value)| Some((input.clone(), Value::from(!value.as_bool()?))));
    let switches: Vec<(Input, Value)> = flipped.collect();
    let is_shown = !plan.hides(change, &path);
    // An empty input may be hiding behind a fallback, as in `coalesce(var.description, "a new default")`.
    let is_empty = |input: &Input| matches!(&input.setting, Setting::Default(value) if value.is_null() || value == "");
    let filled = settable().filter(|(input, _)| is_empty(input) && is_shown && !is_unset(before));
    let filled = filled.map(|(input, _)| (input.clone(), before.clone()));
    let by_value = settable()
        .filter(|_| is_shown && !change.is_unknown_at(&path))
        .filter(|(_, value)| !value.is_boolean() || after.is_boolean() && switches.len() == 1)
        .filter_map(|(input, value)| Some((input.clone(), restoring_value(value, before, after)?)));
    // Prefer an input that is left at its default. Its value is the likeliest to have arrived with a module upgrade,
    // and the least likely to feed other names.
    let by_value = by_value.min_by_key(|(input, _)| !matches!(input.setting, Setting::Default(_)));
    let has_prefix = |side: &Value| !is_unset(&side[format!("{}_prefix", attribute.trim_end_matches("_prefix"))]);
    let by_prefix_switch = switches.iter().find(|(input, value)| {
        input.name.contains("prefix")
            && has_prefix(&change.before) != has_prefix(&change.after)
            && *value == has_prefix(&change.before)
    });

    let holders = with_values().filter(|(_, value)| holds_what_is_new(value, before, after));
    let data_source = trail
        .links
        .iter()
        .map(|link| (&link.resource, link.is_data))
        .dedup()
        .exactly_one()
        .ok();
    let argument = plan
        .config
        .block(&change.address)
        .and_then(|block| block.arguments.get(attribute));
    Some(Source {
        restoring: by_prefix_switch.cloned().or(by_value),
        input: holders.exactly_one().ok().map(|(input, _)| input.clone()),
        data_source: data_source
            .filter(|(_, is_data)| *is_data && trail.inputs.is_empty())
            .map(|(name, _)| name.clone()),
        place: argument.and_then(|argument| argument.place.clone()),
        guesses: filled.chain(switches).collect(),
        is_unedited: false,
    })
}

/// True if an unchanged object takes its name, or another identifying attribute, from this input. Changing the input
/// would then replace that object.
pub fn is_in_force(plan: &Plan, input: &Input) -> bool {
    let Some(text) = input_value(plan, input)
        .and_then(Value::as_str)
        .filter(|text| text.len() >= SHORTEST_PART)
    else {
        return false;
    };
    let staying = plan
        .unchanged
        .iter()
        .filter(|object| !object.address.is_data && object.json.contains(text));
    staying.unique_by(|object| object.address.resource()).any(|object| {
        let values = value::parse(&object.json).unwrap_or_default();
        let mut arguments = plan
            .config
            .block(&object.address)
            .into_iter()
            .flat_map(|block| block.arguments.keys());
        arguments.any(|name| {
            matches!(
                object.address.knowledge().meaning(name),
                Meaning::Name | Meaning::Identity
            ) && values[name].as_str().is_some_and(|stored| stored.contains(text))
                && Trail::of_argument(&plan.config, &object.address, name)
                    .inputs
                    .contains(input)
        })
    })
}

/// True if tfguard may suggest another value for this input.
/// A line in a downloaded module is not the user's to change, and a secret must not be printed.
fn can_be_suggested(plan: &Plan, input: &Input) -> bool {
    let variable = plan.config.variable(&input.module, &input.name);
    variable.is_some_and(|variable| !variable.sensitive) && plan.config.is_called_locally(&input.module)
}

fn holds_what_is_new(input: &Value, before: &Value, after: &Value) -> bool {
    let old: HashSet<&str> = value::scalars(before).into_iter().collect();
    let new: HashSet<&str> = value::scalars(after)
        .into_iter()
        .filter(|text| !old.contains(text))
        .collect();
    let is_new_part = |part: &str| {
        part.len() >= SHORTEST_PART
            && old.len().max(new.len()) <= MOST_SEARCHED
            && new.iter().any(|text| text.contains(part))
            && !old.iter().any(|text| text.contains(part))
    };
    let mut given = value::scalars(input)
        .into_iter()
        .filter(|text| !matches!(*text, "" | "true" | "false"));
    given.any(|text| new.contains(text) || is_new_part(text))
}

fn input_value<'a>(plan: &'a Plan, input: &'a Input) -> Option<&'a Value> {
    match &input.setting {
        Setting::RootVariable => plan.variables.get(&input.name),
        Setting::Default(value) | Setting::Literal(value) => Some(value),
    }
}

/// Returns the value for `input` that would turn `after` back into `before`. If those two are maps that differ in one
/// key, the values at that key are used.
/// For example, if the input is `prod` and the name goes from `db-dev` to `db-prod`, it returns `dev`.
pub fn restoring_value(input: &Value, before: &Value, after: &Value) -> Option<Value> {
    if let (Value::Object(old), Value::Object(new)) = (before, after) {
        let mut changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
        let (key, value) = changed
            .next()
            .filter(|_| changed.next().is_none() && old.len() == new.len())?;
        return restoring_value(input, old.get(key)?, value);
    }
    if input == after && input.is_array() {
        return Some(before.clone());
    }
    let input = value::scalar_text(input)?;
    let new = value::scalar_text(after)?;
    let old = value::scalar_text(before)?;
    if input == new {
        return Some(before.clone());
    }
    let mut places = new.match_indices(input).filter(|_| !input.is_empty());
    places
        .find_map(|(at, _)| old.strip_prefix(&new[..at])?.strip_suffix(&new[at + input.len()..]))
        .map(Value::from)
}
