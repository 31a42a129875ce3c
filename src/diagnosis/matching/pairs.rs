//! The pairs of a stored and a planned object that are worth weighing, found without trying every pair.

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
/// A value that more objects share than this is no lead to any of them.
const RARE: usize = 16;
/// With more equal candidates than this, values will not decide.
const CROWD: usize = 32;
/// This many pairs from a crowd are enough to say "it could be this one, that one or others".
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
    /// Planned objects that do not have a pair for each of their equal candidates.
    pub crowded: HashSet<ObjectId>,
    /// For types too large to try all pairs, `dependents` lists the stored objects that hold a value of each object,
    /// and `nearby` lists the planned objects in each vicinity.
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

/// A path with its values.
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

    /// The pair of two objects, made on first use; `None` if they cannot be the same object.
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

    /// Once `old` is matched to `new`, pairs each object that held a value of `old` with the planned ones near `new`.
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

    /// Pairs each planned object with the stored ones that share a rare value with it, or else with its equals.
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
        // For each value that leads to a crowd, the planned objects that have it.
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
                    // Two candidates are enough, since each is then the other's rival.
                    olds.truncate(2);
                    if objects.all[new].operation != Operation::NoOp {
                        crowds.entry(leads.first().copied()).or_default().push(new);
                    }
                }
            }
            found.extend(olds.into_iter().chain([new]).map(|old| (old, new)));
        }
        // Each stored twin gets a few pairs into its crowd, so that it is known to be in doubt rather than gone.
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
            // Not every rival with so common a name has a pair, so the name must not count for much.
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
        // Changing objects come first, and two unchanged ones have no reason to trade addresses.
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
