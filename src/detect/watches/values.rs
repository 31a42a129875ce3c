//! Checks the watches that compare an old value with a new one: it changes, a switch flips, or an amount falls.

use serde_json::Value;

use crate::core::{Difference, Harm, Watch, When};
use crate::detect::watches::sighting::{IsConfigured, Sighting, name_of};
use crate::diff::{Diff, holds_an_unknown, is_unknown};
use crate::model::{Pattern, amount, elements_of, is_same, is_unset, scalar_text, without_unset};

const OFF_WORDS: [&str; 10] = [
    "0",
    "false",
    "off",
    "no",
    "none",
    "disable",
    "disabled",
    "suspended",
    "inactive",
    "unprotected",
];

pub fn look(watch: &Watch, before: &Value, after: &Value, is_configured: IsConfigured) -> Sighting {
    let mut sighting = Sighting::Nothing;
    for attribute in [&watch.attribute].into_iter().chain(&watch.also) {
        match look_at(attribute, watch, before, after, is_configured) {
            Sighting::Nothing => {}
            Sighting::Harm(harm) => return Sighting::Harm(harm),
            doubt => sighting = doubt,
        }
    }
    sighting
}

fn look_at(attribute: &str, watch: &Watch, before: &Value, after: &Value, is_configured: IsConfigured) -> Sighting {
    let path: Vec<&str> = attribute.split('.').collect();
    let mut sighting = Sighting::Nothing;
    for (Diff { before, after, .. }, element) in follow(watch, &path, Diff::between(before, after), None) {
        let (old, new) = (or_default(before, watch), or_default(after, watch));
        let harm = || {
            let (before, after) = (before.clone(), (!holds_an_unknown(after)).then(|| after.clone()));
            Harm {
                attribute: attribute.to_owned(),
                ..watch.harm(element, Difference::Value { before, after })
            }
        };
        // If the watch fires on any change of one attribute, an unknown new value counts as a change, as in Terraform's
        // own plan. For other watches it is at most a doubt. That includes a watch on several attributes (`also`),
        // since the provider fills in some of them.
        let is_any_change = watch.when == When::Changes && watch.from.is_none() && watch.to.is_none();
        if is_unknown(new) && (!is_any_change || !watch.also.is_empty()) {
            if can_be_harmed(watch, old) && is_configured(attribute) {
                sighting = Sighting::Doubt(harm());
            }
        } else if is_harmful(watch, old, new) {
            return Sighting::Harm(harm());
        } else if has_an_unknown_unit(watch, old, new) {
            sighting = Sighting::Doubt(harm());
        }
    }
    sighting
}

/// True if some new value could do harm, given the old one. For example, nothing can shorten a retention of zero days.
fn can_be_harmed(watch: &Watch, old: &Value) -> bool {
    match watch.when {
        When::SwitchesOff => is_on(old),
        When::SwitchesOn => !is_on(old),
        When::Falls | When::FallsToZero => amount_for(watch, old).map_or(!is_absent(old), |old| old > 0.0),
        _ => watch.from.as_ref().is_none_or(|from| from.matches(old)),
    }
}

fn has_an_unknown_unit(watch: &Watch, old: &Value, new: &Value) -> bool {
    let is_safe = match amount_for(watch, new) {
        Some(new) => {
            amount_for(watch, old).is_some() || new == f64::INFINITY || watch.when == When::FallsToZero && new > 0.0
        }
        None => is_absent(new) || old == new,
    };
    matches!(watch.when, When::Falls | When::FallsToZero) && can_be_harmed(watch, old) && !is_safe
}

fn is_harmful(watch: &Watch, old: &Value, new: &Value) -> bool {
    let fits = |pattern: &Option<Pattern>, value| pattern.as_ref().is_none_or(|pattern| pattern.matches(value));
    let amounts = || amount_for(watch, old).zip(amount_for(watch, new));
    match watch.when {
        When::SwitchesOff => is_on(old) && !is_on(new),
        When::SwitchesOn => !is_on(old) && is_on(new),
        When::Falls => amounts().is_some_and(|(old, new)| new < old),
        When::FallsToZero => amounts().is_some_and(|(old, new)| old > 0.0 && new == 0.0),
        _ => !is_same(&without_unset(old), &without_unset(new)) && fits(&watch.from, old) && fits(&watch.to, new),
    }
}

fn is_on(value: &Value) -> bool {
    !is_unset(value)
        && !value
            .as_str()
            .is_some_and(|word| OFF_WORDS.contains(&word.to_lowercase().as_str()))
}

fn amount_for(watch: &Watch, value: &Value) -> Option<f64> {
    let is_forever = |forever: &Pattern| match scalar_text(value) {
        Some("0") => forever.names("0"),
        _ => forever.matches(value),
    };
    if watch.forever.as_ref().is_some_and(is_forever) {
        Some(f64::INFINITY)
    } else {
        amount(value)
    }
}

fn or_default<'a>(value: &'a Value, watch: &'a Watch) -> &'a Value {
    watch.unset.as_ref().filter(|_| is_absent(value)).unwrap_or(value)
}

/// True if the value is null or empty. Unlike in `is_unset`, a zero or a `false` counts as a value.
fn is_absent(value: &Value) -> bool {
    is_unset(value) && !value.is_number() && !value.is_boolean()
}

/// Returns each pair of old and new values at the path, with the name of the innermost list element around it.
fn follow<'a>(
    watch: &Watch,
    path: &[&str],
    diff: Diff<'a>,
    element: Option<String>,
) -> Vec<(Diff<'a>, Option<String>)> {
    let [name, rest @ ..] = path else {
        return vec![(diff, element)];
    };
    // The rest of the path may be one key of a map, as Kafka's `retention.ms` is.
    let (key, sides) = (path.join("."), [diff.before, diff.after]);
    if !rest.is_empty() && sides.iter().any(|map| map.get(&key).is_some()) {
        return vec![(diff.at(&key), element)];
    }
    let is_in_a_list = sides.iter().any(|side| elements_of(side).len() > 1);
    let inside = |pair: Diff<'a>| {
        let own_name = name_of(pair.before, watch).filter(|_| is_in_a_list);
        follow(watch, rest, pair.at(name), own_name.or(element.clone()))
    };
    diff.elements(|element| name_of(element, watch))
        .into_iter()
        .flat_map(inside)
        .collect()
}
