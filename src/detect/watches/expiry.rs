//! Checks the watches on lifecycle rules: does a new rule delete anything that no old rule did?
//!
//! Rules are compared by what they delete, not by name or position. So renaming, reordering, splitting or narrowing a
//! rule passes. A rule that deletes more objects, or deletes them sooner, does not.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::core::{Difference, Harm, Watch};
use crate::detect::watches::sighting::{IsConfigured, Sighting, found_at, name_of, undecided};
use crate::diff::{holds_an_unknown, is_unknown};
use crate::model::{amount, counted, is_same, is_unset, scalars};

/// One lifecycle rule that deletes something, with the conditions under which it does, such as "at least 30 days old".
///
/// The maps are keyed by the last name in each condition's path (see `last_name`). So a condition is found under the
/// same key whether the rule spells it `filter.object_size_less_than` or `filter.and.object_size_less_than`.
pub struct Expiry<'a> {
    rule: &'a Value,
    name: Option<String>,
    at_least: BTreeMap<&'a str, f64>,
    at_most: BTreeMap<&'a str, f64>,
    one_of: BTreeMap<&'a str, BTreeSet<&'a str>>,
    prefixes: Vec<&'a str>,
    all_of: BTreeSet<String>,
    /// The paths whose values are not known yet.
    unknown: Vec<&'a str>,
    /// The limits, such as an age or a size, whose value cannot be read as an amount. Each comes with its path.
    unreadable: Vec<(&'a str, &'a Value)>,
    /// The paths of the unknown values that decide whether the rule is in force at all, such as its `status`.
    undecided: Vec<&'a str>,
}

pub fn expiries<'a>(watch: &'a Watch, object: &'a Value) -> Vec<Expiry<'a>> {
    let has_age = |rule| {
        let mut ages = watch.age.iter().flat_map(|path| found_at(rule, path));
        watch.age.is_empty() || ages.any(|age| !is_unset(age))
    };
    found_at(object, &watch.attribute)
        .into_iter()
        .filter(|rule| !is_unknown(rule) && has_age(rule))
        .filter_map(|rule| Some(Expiry::new(watch, rule, undecided(&watch.if_element, rule)?)))
        .collect()
}

/// Looks for a rule in `after` that deletes more than the `old` rules, which are those in force now.
pub fn look(watch: &Watch, old: &[Expiry], after: &Value, is_configured: IsConfigured) -> Sighting {
    let whole_path = |path: &str| format!("{}.{path}", watch.attribute);
    let mut doubt = None;
    if found_at(after, &watch.attribute).into_iter().any(is_unknown) && is_configured(&watch.attribute) {
        doubt = Some(watch.harm(None, Difference::Unknown));
    }
    for new in expiries(watch, after) {
        let is_the_users = |path: &&str| is_configured(&whole_path(path));
        let (configured, filled_in): (Vec<&str>, Vec<&str>) = new.unknown.iter().copied().partition(is_the_users);
        let is_covered_at_worst = old.iter().any(|old| {
            old.covers(&new, watch, &filled_in) && old.unreadable.iter().all(|bound| new.unreadable.contains(bound))
        });
        if is_covered_at_worst || !new.undecided.iter().all(is_the_users) {
            continue;
        }
        let open: Vec<&str> = new
            .unreadable
            .iter()
            .map(|(path, _)| *path)
            .chain(new.unknown.clone())
            .collect();
        if new.undecided.is_empty() && !old.iter().any(|old| old.covers(&new, watch, &open)) {
            return Sighting::Harm(describe(watch, old, &new));
        }
        doubt = Some(match new.undecided.first().or(configured.first()) {
            Some(path) => watch.harm_if_unknown(whole_path(path)),
            None => describe(watch, old, &new),
        });
    }
    doubt.map_or(Sighting::Nothing, Sighting::Doubt)
}

impl<'a> Expiry<'a> {
    fn new(watch: &'a Watch, rule: &'a Value, undecided: Vec<&'a str>) -> Self {
        let set = |path: &str| -> Vec<&'a Value> {
            found_at(rule, path)
                .into_iter()
                .filter(|value| !is_unset(value) && !holds_an_unknown(value))
                .collect()
        };
        let bound = |path: &'a String| Some((last_name(path), amount(set(path).first()?)?));
        let choices = |path: &'a String| {
            let values: BTreeSet<&str> = set(path).into_iter().flat_map(scalars).collect();
            let is_all = values.is_empty() || values.iter().any(|value| value.eq_ignore_ascii_case("any"));
            (!is_all).then_some((last_name(path), values))
        };
        let unreadable = |path: &'a String| {
            Some((
                path.as_str(),
                *set(path).first().filter(|value| amount(value).is_none())?,
            ))
        };
        let is_open = |path: &&String| found_at(rule, path).into_iter().any(holds_an_unknown);
        Self {
            rule,
            name: name_of(rule, watch),
            at_least: watch.age.iter().chain(&watch.at_least).filter_map(bound).collect(),
            at_most: watch.at_most.iter().filter_map(bound).collect(),
            one_of: watch.one_of.iter().filter_map(choices).collect(),
            prefixes: watch
                .prefix
                .iter()
                .flat_map(|path| set(path))
                .flat_map(scalars)
                .collect(),
            all_of: watch.all_of.iter().flat_map(|path| set(path)).flat_map(tags).collect(),
            unknown: watch.expiry_paths().filter(is_open).map(String::as_str).collect(),
            unreadable: watch
                .age
                .iter()
                .chain(&watch.at_least)
                .chain(&watch.at_most)
                .filter_map(unreadable)
                .collect(),
            undecided,
        }
    }

    /// True if this rule deletes all that `new` does. `open` lists the paths at which `new` has an unknown or
    /// unreadable value that is assumed to be the same as in this rule.
    fn covers(&self, new: &Self, watch: &Watch, open: &[&str]) -> bool {
        let is_open = |name: &str| open.iter().any(|path| last_name(path) == name);
        // A prefix can be written at several paths, such as `prefix` and `filter.prefix`, and the provider may plan the
        // unused paths as unknown. So `covers_names` only asks this closure if `new` has no known prefix.
        let is_any_open = |paths: &[String]| paths.iter().any(|path| open.contains(&path.as_str()));
        let lower = |(name, old): (&&str, &f64)| is_open(name) || new.at_least.get(name).is_some_and(|new| new >= old);
        let upper = |(name, old): (&&str, &f64)| is_open(name) || new.at_most.get(name).is_some_and(|new| new <= old);
        let choice = |(name, old)| is_open(name) || new.one_of.get(name).is_some_and(|new| new.is_subset(old));
        let covers_names = match (&self.prefixes[..], &new.prefixes[..]) {
            ([], _) => true,
            (_, []) => is_any_open(&watch.prefix),
            (old, new) => new
                .iter()
                .all(|prefix| old.iter().any(|wider| prefix.starts_with(wider))),
        };
        covers_names
            && self.at_least.iter().all(lower)
            && self.at_most.iter().all(upper)
            && self.one_of.iter().map(|(name, old)| (*name, old)).all(choice)
            && (self.all_of.is_subset(&new.all_of) || is_any_open(&watch.all_of))
    }
}

/// Describes the rule `new`, which deletes more than the `old` rules. If it is an edit of an old rule, the harm names
/// the first value that differs, other than an age that grows. Otherwise the harm reports a new expiry.
fn describe(watch: &Watch, old: &[Expiry], new: &Expiry) -> Harm {
    let namesake = old.iter().find(|old| old.name.is_some() && old.name == new.name);
    // A lone old rule without a name counts as the earlier version of `new` only if both are of the same kind.
    // For example, a rule that keeps 10 images is not an earlier version of a rule that keeps images for 10 days.
    let is_of_its_kind = |only: &&Expiry| {
        only.name.is_none()
            && only
                .one_of
                .iter()
                .all(|(name, values)| new.one_of.get(name).is_none_or(|new| new == values))
    };
    let earlier = namesake.or(old.first().filter(|_| old.len() == 1).filter(is_of_its_kind));
    let value = |rule, path| match &found_at(rule, path)[..] {
        [] => Value::Null,
        [only] => (*only).clone(),
        several => several.iter().copied().cloned().collect(),
    };
    for path in watch
        .expiry_paths()
        .filter(|path| !new.unknown.contains(&path.as_str()))
    {
        let Some(earlier) = earlier else { break };
        let (before, after) = (value(earlier.rule, path), value(new.rule, path));
        let is_longer = watch.age.contains(path) && amount(&after) > amount(&before) && !is_unset(&before);
        if !is_same(&before, &after) && !is_longer {
            let harm = watch.harm(
                new.name.clone(),
                Difference::Value {
                    before,
                    after: Some(after),
                },
            );
            return Harm {
                attribute: format!("{}.{path}", watch.attribute),
                ..harm
            };
        }
    }
    watch.harm(new.name.clone(), Difference::NewExpiry(terms(watch, new)))
}

/// Returns a text such as "untagged, after 1 day", or an empty one if the age is not a number of days.
fn terms(watch: &Watch, expiry: &Expiry) -> String {
    let has_days_as_its_unit = scalars(expiry.rule).contains(&"days");
    let mut ages = watch
        .age
        .iter()
        .filter(|path| has_days_as_its_unit || path.contains("days"));
    let Some(days) = ages.find_map(|path| found_at(expiry.rule, path).first()?.as_u64().filter(|days| *days > 0))
    else {
        return String::new();
    };
    let kinds = watch.one_of.first().and_then(|path| expiry.one_of.get(last_name(path)));
    let kinds: String = kinds.into_iter().flatten().map(|kind| format!("{kind}, ")).collect();
    format!("{kinds}after {}", counted(days as usize, "day"))
}

/// Returns each tag as `key=value`, whether it is a block of its own or an entry of a map.
fn tags(value: &Value) -> Vec<String> {
    match (
        value,
        value["key"].as_str().or(value["name"].as_str()),
        value.get("value"),
    ) {
        (_, Some(key), Some(tag)) => vec![format!("{key}={tag}")],
        (Value::Object(fields), ..) => fields.iter().map(|(key, tag)| format!("{key}={tag}")).collect(),
        _ => vec![value.to_string()],
    }
}

/// Returns the last name in a path, without a leading `noncurrent_`.
/// For example, the age of old versions is `days` in `aws_s3_bucket`, but `noncurrent_days` in
/// `aws_s3_bucket_lifecycle_configuration`.
fn last_name(path: &str) -> &str {
    path.rsplit('.')
        .next()
        .unwrap_or(path)
        .trim_start_matches("noncurrent_")
}
