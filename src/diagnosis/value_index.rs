//! Finds the object in the state that a value was taken from, such as the VPC whose id is in a subnet's `vpc_id`. The
//! state keeps only such values, and not the references that gave them.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::diagnosis::objects::{ObjectId, Objects, is_stored};
use crate::model::Trail;

/// If more objects than this hold a value, as with a region, the value says nothing about any of them.
const MOST_HOLDERS: usize = 32;
/// Beyond `MOST_HOLDERS`, objects that have the value as their own id are still recorded, up to this many in all.
const MOST_HOLDERS_SEEN: usize = 4 * MOST_HOLDERS;
/// A piece of a text has to be at least this long to be looked up, since a shorter piece would match by chance.
const SHORTEST_PART: usize = 3;
/// A word is cut into pieces at no more than this many separators, such as `-`, which keeps the search linear.
const MOST_PARTS: usize = 16;

pub struct ValueIndex<'a> {
    objects: &'a Objects<'a>,
    holders: HashMap<&'a str, Vec<Holder<'a>>>,
}

struct Holder<'a> {
    object: ObjectId,
    attribute: &'a str,
    /// True if the attribute stands for the object itself, as its id does.
    is_handle: bool,
}

/// How likely it is that a value was taken from an object that holds it. The fields are compared from top to bottom.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likelihood {
    is_dependency: bool,
    is_referred_attribute: bool,
    length: usize,
    is_handle: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ranked<'a> {
    resource_type: &'a str,
    best_first: Reverse<Likelihood>,
    object: ObjectId,
}

impl<'a> ValueIndex<'a> {
    pub fn new(objects: &'a Objects<'a>) -> Self {
        let mut holders: HashMap<&str, Vec<Holder>> = HashMap::default();
        for (object, change) in objects.all.iter_enumerated().filter(|(_, change)| is_stored(change)) {
            for (attribute, value) in change.before.as_object().into_iter().flatten() {
                let Some(value) = value.as_str().filter(|value| !value.is_empty()) else {
                    continue;
                };
                let is_handle = objects.knowledge(object).is_handle(attribute);
                let found = holders.entry(value).or_default();
                if found.len() <= if is_handle { MOST_HOLDERS_SEEN } else { MOST_HOLDERS } {
                    found.push(Holder {
                        object,
                        attribute,
                        is_handle,
                    });
                }
            }
        }
        for found in holders.values_mut().filter(|found| found.len() > MOST_HOLDERS) {
            found.retain(|holder| holder.is_handle);
        }
        holders.retain(|_, found| found.len() <= MOST_HOLDERS);
        Self { objects, holders }
    }

    /// The objects that have `value` as their id.
    pub fn identified_by(&self, value: &str) -> impl Iterator<Item = ObjectId> {
        let is_id = |holder: &&Holder| self.objects.knowledge(holder.object).is_assigned_id(holder.attribute);
        self.holders
            .get(value)
            .into_iter()
            .flatten()
            .filter(is_id)
            .map(|holder| holder.object)
    }

    /// Returns the objects that `referrer` may have taken `value` from, at most one of each type. `trail` says what the
    /// referrer's argument refers to in the present configuration.
    pub fn sources(&self, referrer: ObjectId, value: &str, trail: &Trail) -> Vec<ObjectId> {
        let whole = self.likeliest(referrer, &[value], trail);
        if whole.is_empty() {
            self.likeliest(referrer, &parts(value), trail)
        } else {
            whole
        }
    }

    fn likeliest(&self, referrer: ObjectId, values: &[&str], trail: &Trail) -> Vec<ObjectId> {
        let mut ranked = Vec::new();
        for value in values {
            for holder in self.holders.get(value).into_iter().flatten() {
                if let Some(likelihood) = self.likelihood(referrer, holder, value, trail) {
                    let resource_type = &self.objects.address(holder.object).resource_type;
                    ranked.push(Ranked {
                        resource_type,
                        best_first: Reverse(likelihood),
                        object: holder.object,
                    });
                }
            }
        }
        ranked.sort_unstable();
        ranked.dedup();
        // If the references cannot be traced, an object that merely repeats an id must not stand in for its owner.
        if trail.is_opaque
            && ranked.iter().any(
                |Ranked {
                     best_first: Reverse(found),
                     ..
                 }| found.is_handle,
            )
        {
            ranked.retain(
                |Ranked {
                     best_first: Reverse(found),
                     ..
                 }| found.is_referred_attribute || found.is_handle,
            );
        }
        let has_clear_winner = |rivals: &&[Ranked]| {
            rivals
                .get(1)
                .is_none_or(|second| second.best_first != rivals[0].best_first)
        };
        ranked
            .chunk_by(|a, b| a.resource_type == b.resource_type)
            .filter(has_clear_winner)
            .map(|rivals| rivals[0].object)
            .collect()
    }

    /// Rates this holder as the source of the value, or returns `None` if the expression cannot lead to it.
    fn likelihood(&self, referrer: ObjectId, holder: &Holder, value: &str, trail: &Trail) -> Option<Likelihood> {
        let objects = self.objects;
        if objects.resource_id(holder.object) == objects.resource_id(referrer) {
            return None;
        }
        let resource_type = &objects.address(holder.object).resource_type;
        let links = || {
            trail
                .links
                .iter()
                .filter(|link| !link.is_data && link.resource_type == *resource_type)
        };
        let dependencies = objects.dependencies(referrer);
        let is_dependency = dependencies.contains(&objects.resource(holder.object).name);
        let may_be_hidden = trail.is_opaque && (is_dependency || dependencies.is_empty() && holder.is_handle);
        if links().next().is_none() && !may_be_hidden {
            return None;
        }
        let is_referred_attribute = links().any(|link| link.attribute.as_deref() == Some(holder.attribute));
        Some(Likelihood {
            is_dependency,
            is_referred_attribute,
            length: value.len(),
            is_handle: holder.is_handle,
        })
    }
}

/// Splits the result of a string template into the pieces that could each have been one interpolated value.
fn parts(value: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for word in value.split(|c: char| c.is_whitespace() || "\"',=[]{}".contains(c)) {
        let cuts = || word.char_indices().filter(|(_, c)| !c.is_alphanumeric());
        let starts = [0]
            .into_iter()
            .chain(cuts().map(|(at, c)| at + c.len_utf8()))
            .take(MOST_PARTS);
        let ends: Vec<usize> = cuts().map(|(at, _)| at).take(MOST_PARTS).chain([word.len()]).collect();
        for start in starts {
            found.extend(
                ends.iter()
                    .filter(|&&end| end >= start + SHORTEST_PART)
                    .map(|&end| &word[start..end]),
            );
        }
    }
    found
}
