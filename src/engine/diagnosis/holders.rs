//! Which stored object a value was taken from: the state keeps no references, only the values they gave.

use foldhash::HashMap;

use super::objects::{Objects, is_stored};
use super::trail::Trail;
use crate::model::plan::Change;

/// A value that more objects hold than this says nothing about any of them.
const MOST_HOLDERS: usize = 32;
const SHORTEST_VALUE: usize = 3;
/// A name is searched for in a longer one only up to this many parts, which keeps the search linear.
const MOST_PARTS: usize = 16;

pub struct Holders<'a>(HashMap<&'a str, Vec<(usize, &'a str)>>);

impl<'a> Holders<'a> {
    pub fn new(all: &[&'a Change]) -> Self {
        let mut holders: HashMap<&str, Vec<(usize, &str)>> = HashMap::default();
        for (object, change) in all.iter().enumerate().filter(|(_, change)| is_stored(change)) {
            for (attribute, value) in change.before.as_object().into_iter().flatten() {
                if let Some(value) = value.as_str().filter(|value| !value.is_empty()) {
                    let found = holders.entry(value).or_default();
                    if found.len() <= MOST_HOLDERS || is_own_identity(attribute) && found.len() <= 4 * MOST_HOLDERS {
                        found.push((object, attribute));
                    }
                }
            }
        }
        for found in holders.values_mut().filter(|found| found.len() > MOST_HOLDERS) {
            found.retain(|(_, attribute)| is_own_identity(attribute));
        }
        holders.retain(|_, found| found.len() <= MOST_HOLDERS);
        Self(holders)
    }

    pub fn identified_by(&self, value: &str) -> impl Iterator<Item = usize> {
        self.0
            .get(value)
            .into_iter()
            .flatten()
            .filter(|(_, attribute)| matches!(*attribute, "id" | "arn" | "self_link"))
            .map(|(object, _)| *object)
    }

    /// The objects that `referrer` can have taken `value` from, given where its expression now leads: at most one of each type.
    pub fn of(&self, objects: &Objects, referrer: usize, value: &str, trail: &Trail) -> Vec<usize> {
        let whole = self.best(objects, referrer, &[value], trail);
        if whole.is_empty() { self.best(objects, referrer, &fragments(value), trail) } else { whole }
    }

    fn best(&self, objects: &Objects, referrer: usize, values: &[&str], trail: &Trail) -> Vec<usize> {
        let dependencies = objects.dependencies(referrer);
        let mut ranked = Vec::new();
        for (value, &(holder, attribute)) in
            values.iter().flat_map(|value| self.0.get(value).into_iter().flatten().map(move |found| (value, found)))
        {
            let resource_type = &objects.address(holder).resource_type;
            let mut links =
                trail.links.iter().filter(|link| !link.is_data && link.resource_type == *resource_type).peekable();
            let is_dependency = dependencies.contains(&objects.resource(holder).name);
            let is_plausible = links.peek().is_some()
                || trail.is_opaque && (is_dependency || dependencies.is_empty() && is_own_identity(attribute));
            let is_named = links.any(|link| link.attribute.as_deref() == Some(attribute));
            if is_plausible && objects.resource_number(holder) != objects.resource_number(referrer) {
                ranked.push((
                    resource_type,
                    std::cmp::Reverse((is_dependency, is_named, value.len(), is_own_identity(attribute))),
                    holder,
                ));
            }
        }
        ranked.sort_unstable();
        ranked.dedup();
        // Where the way is not known, an object that merely repeats an id must not stand in for its owner.
        if trail.is_opaque && ranked.iter().any(|(_, rank, _)| rank.0.3) {
            ranked.retain(|(_, rank, _)| rank.0.1 || rank.0.3);
        }
        let clear_winners = ranked
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|rivals| rivals.get(1).is_none_or(|second| second.1 != rivals[0].1));
        clear_winners.map(|rivals| rivals[0].2).collect()
    }
}

fn is_own_identity(attribute: &str) -> bool {
    matches!(attribute, "id" | "arn" | "self_link" | "name" | "hex" | "result")
}

/// The pieces of a template's result that could each have been one value.
fn fragments(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for word in value.split(|c: char| c.is_whitespace() || "\"',=[]{}".contains(c)) {
        let cuts = || word.char_indices().filter(|(_, c)| !c.is_alphanumeric());
        let starts: Vec<usize> =
            [0].into_iter().chain(cuts().map(|(at, c)| at + c.len_utf8())).take(MOST_PARTS).collect();
        let ends: Vec<usize> = cuts().map(|(at, _)| at).take(MOST_PARTS).chain([word.len()]).collect();
        let runs = starts.iter().flat_map(|&start| {
            ends.iter().filter(move |&&end| end >= start + SHORTEST_VALUE).map(move |&end| &word[start..end])
        });
        found.extend(runs);
    }
    found
}
