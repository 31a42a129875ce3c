//! The pairs of a stored and a planned object that are worth weighing, found without trying every pair.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::profile::{Comparison, Profile};
use super::references::{Opening, Tie};
use super::{profile, references};
use crate::engine::diagnosis::forcing;
use crate::engine::diagnosis::objects::{Objects, is_planned, is_stored};
use crate::engine::diagnosis::trail::Trail;
use crate::model::address::{Key, Segment};
use crate::model::config::Block;
use crate::model::knowledge::attributes;
use crate::model::knowledge::attributes::{Meaning, attribute, is_within};
use crate::model::plan::{Change, Operation};
use crate::model::value::Step;

/// Up to this many pairs of one type are all tried.
const ALL_PAIRS: usize = 2500;
/// A value that more objects share than this is no lead to any of them.
const RARE: usize = 16;
/// With more equal candidates than this, values will not decide.
const CROWD: usize = 32;

/// So many of a crowd are enough to say "it could be this one, that one or others".
const SAMPLE: usize = 3;

pub struct Candidates<'a> {
    objects: &'a Objects<'a>,
    pub stored: Vec<Option<Profile<'a>>>,
    pub planned: Vec<Option<Profile<'a>>>,
    openings: Vec<Vec<Opening>>,
    blocks: Vec<Option<&'a Block>>,
    /// For each type, the paths that this plan shows to force a replacement.
    forcing: HashMap<&'a str, HashSet<String>>,
    pub edges: Vec<Edge>,
    pub by_old: Vec<Vec<usize>>,
    pub by_new: Vec<Vec<usize>>,
    numbers: HashMap<(usize, usize), Option<usize>>,
    /// Planned objects for which not every equal candidate has an edge.
    pub crowded: HashSet<usize>,
    /// For types too large to try all pairs: who holds a value of each object, and who is planned near each place.
    dependents: HashMap<usize, Vec<usize>>,
    nearby: HashMap<(&'a str, Place<'a>), Vec<usize>>,
}

pub struct Edge {
    pub old: usize,
    pub new: usize,
    pub comparison: Comparison,
    pub ties: Vec<Tie>,
}

#[derive(PartialEq, Eq, Hash)]
enum Place<'a> {
    Key(&'a Key),
    Module(&'a [Segment]),
    Referring(String),
}

impl<'a> Candidates<'a> {
    pub fn new(objects: &'a Objects<'a>) -> Self {
        let count = objects.all.len();
        // A `removed` block is the user's word that the object is not to live on.
        let is_condemned = |change: &Change| {
            change.operation == Operation::Delete
                && objects.plan.config.refactorings.order_destruction_of(&change.address)
        };
        let mut candidates = Self {
            objects,
            stored: objects
                .all
                .iter()
                .map(|&change| {
                    (is_stored(change) && !is_condemned(change)).then(|| Profile::new(&change.before, &Value::Null))
                })
                .collect(),
            planned: objects
                .all
                .iter()
                .map(|&change| is_planned(change).then(|| Profile::new(&change.after, &change.after_unknown)))
                .collect(),
            openings: Vec::new(),
            blocks: objects.all.iter().map(|change| objects.plan.config.block(&change.address)).collect(),
            forcing: forcing_paths(objects),
            edges: Vec::new(),
            by_old: vec![Vec::new(); count],
            by_new: vec![Vec::new(); count],
            numbers: HashMap::default(),
            crowded: HashSet::default(),
            dependents: HashMap::default(),
            nearby: HashMap::default(),
        };
        candidates.openings = (0..count).map(|new| candidates.open(new)).collect();
        let mut by_type = BTreeMap::<&str, (Vec<usize>, Vec<usize>)>::new();
        for object in 0..count {
            let (olds, news) = by_type.entry(&objects.address(object).resource_type).or_default();
            olds.extend(candidates.stored[object].as_ref().map(|_| object));
            news.extend(candidates.planned[object].as_ref().map(|_| object));
        }
        for (olds, news) in by_type.values() {
            if olds.len() * news.len() <= ALL_PAIRS {
                for (&old, &new) in olds.iter().flat_map(|old| news.iter().map(move |new| (old, new))) {
                    candidates.edge(old, new);
                }
            } else {
                candidates.add_by_values(olds, news);
                candidates.index_references(olds, news);
            }
        }
        candidates
    }

    /// The edge between two objects, made on first use; `None` if they cannot be the same object.
    pub fn edge(&mut self, old: usize, new: usize) -> Option<usize> {
        if let Some(&known) = self.numbers.get(&(old, new)) {
            return known;
        }
        let number = self.compare(old, new).and_then(Result::ok).map(|comparison| {
            let ties = self.stored[old]
                .iter()
                .flat_map(|stored| references::ties(self.objects, old, stored, &self.openings[new]))
                .collect();
            self.by_old[old].push(self.edges.len());
            self.by_new[new].push(self.edges.len());
            self.edges.push(Edge { old, new, comparison, ties });
            self.edges.len() - 1
        });
        self.numbers.insert((old, new), number);
        number
    }

    pub fn existing_edge(&self, old: usize, new: usize) -> Option<usize> {
        *self.numbers.get(&(old, new))?
    }

    pub fn compare(&self, old: usize, new: usize) -> Option<Result<Comparison, String>> {
        let is_configured =
            |name: &str| self.blocks[new].map_or(name != "region", |block| block.arguments.contains_key(name));
        Some(profile::compare(
            self.stored[old].as_ref()?,
            self.planned[new].as_ref()?,
            |path| self.meaning(old, path),
            is_configured,
        ))
    }

    pub fn meaning(&self, object: usize, path: &str) -> Meaning {
        let resource_type = self.objects.address(object).resource_type.as_str();
        let forces = || {
            self.forcing.get(resource_type).is_some_and(|paths| paths.iter().any(|forcing| is_within(path, forcing)))
        };
        match attributes::meaning(resource_type, path) {
            Meaning::Ordinary if forces() => Meaning::Identity,
            Meaning::Label if forces() => Meaning::Name,
            meaning => meaning,
        }
    }

    /// Once `old` is known to be `new`, whatever held its values is looked for around `new`.
    pub fn add_dependents(&mut self, old: usize, new: usize) {
        let address = self.objects.address(new);
        for dependent in self.dependents.remove(&old).unwrap_or_default() {
            let places = address
                .keys()
                .flatten()
                .map(Place::Key)
                .chain([Place::Module(&address.modules), Place::Referring(address.resource())]);
            let resource_type = self.objects.address(dependent).resource_type.as_str();
            let near =
                places.filter_map(|place| self.nearby.get(&(resource_type, place))).filter(|near| near.len() <= CROWD);
            for candidate in near.flatten().copied().collect::<Vec<_>>() {
                self.edge(dependent, candidate);
            }
        }
    }

    /// Sorts a planned object's values into known ones, and references that only a match elsewhere can settle.
    fn open(&mut self, new: usize) -> Vec<Opening> {
        let (objects, block) = (self.objects, self.blocks[new]);
        let change = objects.all[new];
        let Some(mut profile) = self.planned[new].take() else { return Vec::new() };
        let is_configured = |name: &str| {
            block.map_or(!matches!(name, "id" | "arn" | "self_link" | "output"), |block| {
                block.arguments.contains_key(name)
            })
        };
        let trail = |path: &str| -> Rc<Trail> { objects.trail(new, attribute(path)) };
        let mut openings: Vec<Opening> = (profile.unknown.iter().filter(|path| is_configured(attribute(path))))
            .map(|path| Opening { path: path.clone(), trail: trail(path), kept_ids: Vec::new() })
            .filter(|opening| opening.trail.leads_to_objects())
            .collect();
        if matches!(change.operation, Operation::Update | Operation::NoOp) {
            // An update keeps what the provider computed for the object that is at this address now.
            let sibling = objects
                .resource(new)
                .planned
                .members
                .iter()
                .take(ALL_PAIRS)
                .find(|&&other| objects.all[other].operation == Operation::Create);
            let computed = sibling
                .map(|&other| Profile::new(&objects.all[other].after, &objects.all[other].after_unknown).unknown)
                .unwrap_or_default();
            let stored_names = change.before.as_object().into_iter().flatten().map(|(name, _)| name);
            let carried: Vec<&String> =
                stored_names.filter(|name| !is_configured(name) && change.before[name] == change.after[name]).collect();
            profile.forget(|path| {
                carried.iter().any(|name| *name == attribute(path))
                    || computed.iter().any(|unknown| is_within(path, unknown)) && trail(path).links.is_empty()
            });
            profile.unknown.extend(carried.into_iter().cloned());
        }
        // The id of an object that is merely updated is known, but would be another id if that object moved.
        let is_shiftable = |&other: &usize| {
            other != new
                && objects.all[other].operation == Operation::Update
                && objects.address(other).keys().any(|key| key.is_some())
        };
        for (path, values) in
            profile.known.iter().filter(|(path, _)| is_configured(attribute(path)) && trail(path).leads_to_objects())
        {
            if let [value] = &values[..] {
                let kept_ids: Vec<usize> = objects.holders().identified_by(value).filter(is_shiftable).collect();
                openings.extend((!kept_ids.is_empty()).then(|| Opening {
                    path: path.clone(),
                    trail: trail(path),
                    kept_ids,
                }));
            }
        }
        profile.forget(|path| openings.iter().any(|opening| !opening.kept_ids.is_empty() && opening.path == path));
        self.planned[new] = Some(profile);
        openings
    }

    fn add_by_values(&mut self, olds: &[usize], news: &[usize]) {
        let is_unchanged = |object: usize| self.objects.all[object].operation == Operation::NoOp;
        // Changing objects come first in each list.
        let mut sharing: HashMap<_, Vec<usize>> = HashMap::default();
        for &old in olds {
            self.stored[old]
                .iter()
                .flat_map(|profile| &profile.known)
                .for_each(|fact| sharing.entry(fact).or_default().push(old));
        }
        let mut pairs = Vec::new();
        // For each value that leads to a crowd, the planned objects that have it.
        let mut crowds: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &new in news {
            let facts = self.planned[new].iter().flat_map(|profile| &profile.known);
            let mut facts: Vec<_> = facts.filter(|fact| sharing.contains_key(fact)).collect();
            facts.sort_by_key(|fact| sharing[fact].len());
            let leads: Vec<&Vec<usize>> = facts.iter().map(|fact| &sharing[fact]).collect();
            let mut found: Vec<usize> =
                leads.iter().take_while(|lead| lead.len() <= RARE).flat_map(|lead| lead.iter().copied()).collect();
            if found.is_empty() {
                let others = leads
                    .first()
                    .into_iter()
                    .flat_map(|lead| lead.iter().copied())
                    .take_while(|&old| !is_unchanged(new) || !is_unchanged(old));
                let is_equal = |&old: &usize| {
                    self.compare(old, new).is_some_and(|found| found.is_ok_and(|found| found.differences.is_empty()))
                };
                found = others.take(ALL_PAIRS / 4).filter(is_equal).take(CROWD + 1).collect();
                if found.len() > CROWD || leads.first().is_none_or(|lead| lead.len() > ALL_PAIRS / 4) {
                    self.crowded.insert(new);
                    if !is_unchanged(new) {
                        crowds.entry(facts.first().copied()).or_default().push(new);
                    }
                    found.truncate(2);
                }
            }
            pairs.extend(found.into_iter().chain([new]).map(|old| (old, new)));
        }
        // Each stored twin gets a few edges into its crowd, so that it is known to be in doubt rather than gone.
        for (fact, crowd) in &crowds {
            let twins =
                fact.map_or(olds, |fact| &sharing[&fact]).iter().filter(|&&old| self.objects.all[old].is_destroyed());
            for (turn, &old) in twins.enumerate() {
                pairs.extend((turn..turn + SAMPLE).map(|place| (old, crowd[place % crowd.len()])));
            }
        }
        let common: HashSet<(usize, String)> = (olds
            .iter()
            .flat_map(|&old| self.stored[old].iter().flat_map(|profile| &profile.known).map(move |fact| (old, fact))))
        .filter(|(old, fact)| {
            sharing[fact].len() > RARE && matches!(self.meaning(*old, fact.0), Meaning::Name | Meaning::Label)
        })
        .map(|(old, fact)| (old, fact.0.clone()))
        .collect();
        for (old, new) in pairs {
            // Not every rival with so common a name has an edge, so the name must not count for much.
            if let Some(edge) = self.edge(old, new) {
                self.edges[edge].comparison.anchor.take_if(|(path, _)| common.contains(&(old, path.clone())));
            }
        }
    }

    fn index_references(&mut self, olds: &[usize], news: &[usize]) {
        let objects = self.objects;
        let mut distinct: HashMap<(usize, &str), Opening> = HashMap::default();
        for &new in news.iter().filter(|&&new| !self.openings[new].is_empty()) {
            let address = objects.address(new);
            let links = self.openings[new]
                .iter()
                .flat_map(|opening| &opening.trail.links)
                .map(|link| Place::Referring(link.resource.clone()));
            for place in address.keys().flatten().map(Place::Key).chain([Place::Module(&address.modules)]).chain(links)
            {
                self.nearby.entry((&address.resource_type, place)).or_default().push(new);
            }
            distinct.extend(
                self.openings[new]
                    .iter()
                    .map(|opening| ((objects.resource_number(new), opening.path.as_str()), opening.clone())),
            );
        }
        let mut distinct: Vec<_> = distinct.into_iter().collect();
        distinct.sort_by_key(|(key, _)| *key);
        let openings: Vec<Opening> = distinct.into_iter().take(CROWD).map(|(_, opening)| opening).collect();
        for &old in olds {
            for tie in self.stored[old].iter().flat_map(|stored| references::ties(objects, old, stored, &openings)) {
                tie.holders.iter().for_each(|&holder| self.dependents.entry(holder).or_default().push(old));
            }
        }
    }
}

fn forcing_paths<'a>(objects: &Objects<'a>) -> HashMap<&'a str, HashSet<String>> {
    let mut paths: HashMap<&str, HashSet<String>> = HashMap::default();
    for change in objects.plan.changes.iter().filter(|change| !change.replace_paths.is_empty()) {
        let dotted = forcing::of(change).into_iter().map(|forcing| {
            let names =
                forcing.path.into_iter().filter_map(|step| if let Step::Name(name) = step { Some(name) } else { None });
            names.collect::<Vec<_>>().join(".")
        });
        paths.entry(&change.address.resource_type).or_default().extend(dotted);
    }
    paths
}
