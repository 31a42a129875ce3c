//! Lists the pairs of a stored object (in the state) and a planned object that could be the same. In a large plan it
//! finds them through shared values, without comparing every pair.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;

use crate::core::Operation;
use crate::diagnosis::matching::profile::Profile;
use crate::diagnosis::matching::references::{self, Pair};
use crate::diagnosis::matching::sides::{Sides, UnknownRef};
use crate::diagnosis::objects::{ObjectId, ResourceId};
use crate::model::{Address, Key, Meaning, Segment};

/// Up to this many pairs of one type are all tried, which takes a few milliseconds.
const MOST_PAIRS_TRIED: usize = 2500;
/// Above `MOST_PAIRS_TRIED`, a planned object is compared with at most this many stored ones, to keep the work linear.
const MOST_COMPARISONS: usize = 625;
/// A value is only used to find candidates directly if at most this many stored objects have it.
const RARE: usize = 16;
/// If a planned object equals more stored objects than this, they are a *crowd*: values cannot tell which one it is.
const CROWD: usize = 32;
/// A stored object in a crowd is paired with this many planned objects, which is enough to show that it is in doubt.
const SAMPLE: usize = 3;

index_vec::define_index_type! {
    /// An entry of `Pairs::all`.
    pub struct PairId = usize;
}

pub struct Pairs<'a> {
    sides: &'a Sides<'a>,
    pub all: IndexVec<PairId, Pair>,
    pub by_old: IndexVec<ObjectId, Vec<PairId>>,
    pub by_new: IndexVec<ObjectId, Vec<PairId>>,
    /// Caches each comparison. The value is `None` if the two cannot be the same object.
    compared: HashMap<(ObjectId, ObjectId), Option<PairId>>,
    /// The planned objects that have too many candidates to be paired with each, and so may have rivals
    /// that were never compared.
    pub crowded: HashSet<ObjectId>,
    /// These two are only filled for types that are too large to try all pairs. `dependents` maps an
    /// object to the stored objects that took a value from it, such as its id. `nearby` lists the
    /// planned objects by type and `Vicinity`.
    dependents: HashMap<ObjectId, Vec<ObjectId>>,
    nearby: HashMap<(&'a str, Vicinity<'a>), Vec<ObjectId>>,
}

/// Ways in which one planned object can be near another.
#[derive(PartialEq, Eq, Hash)]
enum Vicinity<'a> {
    SameKey(&'a Key),
    SameModule(&'a [Segment]),
    RefersTo(String),
}

/// An attribute path, and the values that an object has there.
type Fact<'a> = (&'a String, &'a Vec<Cow<'a, str>>);

/// The objects of one type.
#[derive(Default)]
struct OfOneType {
    stored: Vec<ObjectId>,
    planned: Vec<ObjectId>,
}

impl<'a> Pairs<'a> {
    pub fn new(sides: &'a Sides<'a>) -> Self {
        let objects = sides.objects;
        let mut by_type = BTreeMap::<&str, OfOneType>::new();
        for object in objects.all.indices() {
            let group = by_type.entry(&objects.address(object).resource_type).or_default();
            if sides.stored[object].is_some() {
                group.stored.push(object);
            }
            if sides.planned[object].is_some() {
                group.planned.push(object);
            }
        }
        let none_yet: IndexVec<ObjectId, Vec<PairId>> = objects.all.iter().map(|_| Vec::new()).collect();
        let mut pairs = Self {
            sides,
            all: IndexVec::new(),
            by_old: none_yet.clone(),
            by_new: none_yet,
            compared: HashMap::default(),
            crowded: HashSet::default(),
            dependents: HashMap::default(),
            nearby: HashMap::default(),
        };
        for group in by_type.values() {
            if group.stored.len() * group.planned.len() <= MOST_PAIRS_TRIED {
                for &old in &group.stored {
                    for &new in &group.planned {
                        pairs.add(old, new);
                    }
                }
            } else {
                pairs.add_by_values(group);
                pairs.index_references(group);
            }
        }
        pairs
    }

    /// Returns the pair of two objects, which is made on first use, or `None` if they cannot be the same object.
    pub fn add(&mut self, old: ObjectId, new: ObjectId) -> Option<PairId> {
        if let Some(&known) = self.compared.get(&(old, new)) {
            return known;
        }
        let mut id = None;
        if let Some(Ok(comparison)) = self.sides.compare(old, new) {
            let references = references::candidates(self.sides, old, &self.sides.unknown_refs[new]);
            let added = self.all.push(Pair {
                old,
                new,
                comparison,
                references,
            });
            self.by_old[old].push(added);
            self.by_new[new].push(added);
            id = Some(added);
        }
        self.compared.insert((old, new), id);
        id
    }

    pub fn between(&self, old: ObjectId, new: ObjectId) -> Option<PairId> {
        *self.compared.get(&(old, new))?
    }

    /// Returns the pairs that have `old` as their stored object or `new` as their planned one.
    pub fn rivals(&self, old: ObjectId, new: ObjectId) -> impl Iterator<Item = PairId> {
        self.by_old[old].iter().chain(&self.by_new[new]).copied()
    }

    /// Call this once `old` is matched to `new`. Each stored object that took a value from `old` is then paired with
    /// the planned objects of its type that are near `new`: with the same key, in the same module, or referring to it.
    pub fn add_dependents(&mut self, old: ObjectId, new: ObjectId) {
        let objects = self.sides.objects;
        let address = objects.address(new);
        for dependent in self.dependents.remove(&old).unwrap_or_default() {
            let resource_type = objects.address(dependent).resource_type.as_str();
            for vicinity in vicinities(address).chain([Vicinity::RefersTo(address.resource())]) {
                let near = self
                    .nearby
                    .get(&(resource_type, vicinity))
                    .filter(|near| near.len() <= CROWD);
                for candidate in near.cloned().unwrap_or_default() {
                    self.add(dependent, candidate);
                }
            }
        }
    }

    /// Pairs each planned object with the stored objects that share a rare value with it. If there are none, it is
    /// paired with stored objects that equal it in all values.
    fn add_by_values(&mut self, group: &OfOneType) {
        let (sides, objects) = (self.sides, self.sides.objects);
        let facts = |profile: &'a Option<Profile<'a>>| profile.iter().flat_map(|profile| &profile.known);
        let mut sharing: HashMap<Fact, Vec<ObjectId>> = HashMap::default();
        for &old in &group.stored {
            for fact in facts(&sides.stored[old]) {
                sharing.entry(fact).or_default().push(old);
            }
        }

        let mut found = Vec::new();
        // The planned objects that have too many candidates, grouped by their rarest value that a
        // stored object has too.
        let mut crowds: BTreeMap<Option<Fact>, Vec<ObjectId>> = BTreeMap::new();
        for &new in &group.planned {
            let mut leads: Vec<Fact> = facts(&sides.planned[new])
                .filter(|fact| sharing.contains_key(fact))
                .collect();
            leads.sort_by_key(|fact| sharing[fact].len());
            let rare = leads
                .iter()
                .map(|fact| &sharing[fact])
                .take_while(|olds| olds.len() <= RARE);
            let mut olds: Vec<ObjectId> = rare.flatten().copied().collect();
            if olds.is_empty() {
                let rarest = leads.first().map(|fact| &sharing[fact][..]);
                olds = self.equals_among(rarest.unwrap_or_default(), new);
                if olds.len() > CROWD || rarest.is_none_or(|rarest| rarest.len() > MOST_COMPARISONS) {
                    self.crowded.insert(new);
                    // Two candidates are enough to keep the object unmatched, since each is then the other's rival.
                    olds.truncate(2);
                    if objects.all[new].operation != Operation::NoOp {
                        crowds.entry(leads.first().copied()).or_default().push(new);
                    }
                }
            }
            found.extend(olds.into_iter().chain([new]).map(|old| (old, new)));
        }
        // Each destroyed object that has a crowd's value is paired with a few of the crowd's planned objects, so that
        // it counts as in doubt rather than as gone.
        for (fact, crowd) in &crowds {
            let twins = fact
                .map_or(&group.stored, |fact| &sharing[&fact])
                .iter()
                .filter(|&&old| objects.all[old].is_destroyed());
            for (turn, &old) in twins.enumerate() {
                found.extend((turn..turn + SAMPLE).map(|index| (old, crowd[index % crowd.len()])));
            }
        }

        for (old, new) in found {
            let Some(id) = self.add(old, new) else { continue };
            // If many objects have the same name, not all of them were paired. So that name must not count as evidence.
            let is_common = |path: &String| {
                let fact = sides.stored[old]
                    .as_ref()
                    .and_then(|profile| profile.known.get_key_value(path));
                fact.is_some_and(|fact| sharing[&fact].len() > RARE)
                    && matches!(sides.meaning(old, path), Meaning::Name | Meaning::Label)
            };
            self.all[id].comparison.anchor.take_if(|(path, _)| is_common(path));
        }
    }

    /// Returns those of `olds` whose values equal those of `new`. It stops once it has found more than `CROWD`.
    fn equals_among(&self, olds: &[ObjectId], new: ObjectId) -> Vec<ObjectId> {
        let is_unchanged = |object: ObjectId| self.sides.objects.all[object].operation == Operation::NoOp;
        let is_equal =
            |&old: &ObjectId| matches!(self.sides.compare(old, new), Some(Ok(found)) if found.differences.is_empty());
        // `olds` has the changing objects first. If `new` is unchanged, the search stops after those, since two
        // unchanged objects have no reason to trade addresses.
        let worth_trying = olds
            .iter()
            .copied()
            .take_while(|&old| !is_unchanged(new) || !is_unchanged(old));
        worth_trying
            .take(MOST_COMPARISONS)
            .filter(is_equal)
            .take(CROWD + 1)
            .collect()
    }

    /// Fills `dependents` and `nearby`, which `add_dependents` reads.
    fn index_references(&mut self, group: &OfOneType) {
        let (sides, objects) = (self.sides, self.sides.objects);
        let mut distinct: BTreeMap<(ResourceId, &str), &UnknownRef> = BTreeMap::new();
        for &new in group.planned.iter().filter(|&&new| !sides.unknown_refs[new].is_empty()) {
            let (address, references) = (objects.address(new), &sides.unknown_refs[new]);
            let links = references.iter().flat_map(|reference| &reference.trail.links);
            for vicinity in vicinities(address).chain(links.map(|link| Vicinity::RefersTo(link.resource.clone()))) {
                self.nearby
                    .entry((&address.resource_type, vicinity))
                    .or_default()
                    .push(new);
            }
            distinct.extend(
                references
                    .iter()
                    .map(|reference| ((objects.resource_id(new), reference.path.as_str()), reference)),
            );
        }
        let references: Vec<UnknownRef> = distinct.into_values().take(CROWD).cloned().collect();
        for &old in &group.stored {
            for source in references::candidates(sides, old, &references)
                .into_iter()
                .flat_map(|candidate| candidate.sources)
            {
                self.dependents.entry(source).or_default().push(old);
            }
        }
    }
}

fn vicinities(address: &Address) -> impl Iterator<Item = Vicinity<'_>> {
    address
        .keys()
        .flatten()
        .map(Vicinity::SameKey)
        .chain([Vicinity::SameModule(&address.modules)])
}
