//! When a pair has enough evidence, and when it has more than each of its rivals.

use std::cell::{OnceCell, RefCell};

use anyhow::Result;
use foldhash::HashMap;

use super::candidates::Edge;
use super::identity::{named_keys, swaps_keys};
use super::profile::Profile;
use super::solver::Solver;
use crate::model::address::Segment;
use crate::model::knowledge::attributes::{Meaning, attribute};
use crate::model::plan::Operation;

/// Answers that many pairs ask for.
#[derive(Default)]
pub struct Support {
    uniform: RefCell<HashMap<(usize, bool, String), bool>>,
    unlike_modules: RefCell<HashMap<[Vec<Segment>; 2], bool>>,
    by_module: OnceCell<HashMap<Vec<Segment>, Vec<usize>>>,
    creations: OnceCell<HashMap<String, Vec<usize>>>,
}

impl Support {
    /// The one unmatched new object of a type, if there is just one.
    pub fn only_creation(&self, solver: &Solver, resource_type: &str) -> Option<usize> {
        let creations = self.creations.get_or_init(|| {
            let mut by_type: HashMap<String, Vec<usize>> = HashMap::default();
            for (new, change) in solver.objects.all.iter().enumerate() {
                if change.operation == Operation::Create && !solver.taken.contains_key(&new) {
                    by_type.entry(change.address.resource_type.clone()).or_default().push(new);
                }
            }
            by_type
        });
        creations.get(resource_type).filter(|found| found.len() == 1).map(|found| found[0])
    }
}

impl Solver<'_> {
    pub fn is_supported(&self, number: usize) -> bool {
        let (edge, reading) = (&self.candidates.edges[number], &self.readings[number]);
        let (from, to) = (self.objects.address(edge.old), self.objects.address(edge.new));
        let anchor = edge.comparison.anchor.as_ref().map(|(_, meaning)| *meaning);
        if reading.differences.is_empty() {
            let by_reference = reading.is_keyed || reading.through.is_some() && self.keys_may_be_the_same(edge);
            return anchor.is_some() || by_reference || self.is_plausible_on_plain_values(edge);
        }
        if self.values_follow_the_key(edge) || anchor != Some(Meaning::Name) && !self.differs_little(number) {
            return false;
        }
        let by_reference = reading.through.is_some()
            && from.name == to.name
            && (reading.is_keyed || from.key == to.key && self.keys_may_be_the_same(edge));
        anchor.is_some()
            || by_reference
            || self.differs_as_its_siblings_do(number) && self.is_plausible_on_plain_values(edge)
    }

    pub fn differs_little(&self, number: usize) -> bool {
        let mut attributes: Vec<&str> = self.readings[number].differences.iter().map(|path| attribute(path)).collect();
        attributes.dedup();
        attributes.len() <= 2 + self.candidates.edges[number].comparison.agreements / 2
    }

    pub fn beats_all_rivals(&self, number: usize) -> bool {
        let edge = &self.candidates.edges[number];
        let mut rivals = self.candidates.by_old[edge.old].iter().chain(&self.candidates.by_new[edge.new]);
        rivals.all(|&rival| rival == number || self.beats(number, rival))
    }

    fn beats(&self, ours: usize, theirs: usize) -> bool {
        let (edge, rival) = (&self.candidates.edges[ours], &self.candidates.edges[theirs]);
        let (reading, rival_reading) = (&self.readings[ours], &self.readings[theirs]);
        let (our_end, their_end, is_spoken_for) = match edge.old == rival.old {
            true => (edge.new, rival.new, self.taken.contains_key(&rival.new)),
            false => (edge.old, rival.old, self.pairs.contains_key(&rival.old)),
        };
        let stays = rival.old == rival.new;
        // Among the instances of one block, being the last twin left proves nothing: one tenant may have left and another come.
        let is_elsewhere = self.objects.resource_number(our_end) != self.objects.resource_number(their_end);
        if rival_reading.is_ruled_out || is_elsewhere && (is_spoken_for || !stays && self.fits_in_place(their_end)) {
            return true;
        }
        if edge.comparison.anchor.is_some()
            && rival.comparison.anchor.is_none()
            && !rival_reading.differences.is_empty()
        {
            return true;
        }
        if !reading.differences.iter().all(|path| rival_reading.differences.contains(path)) {
            return false;
        }
        let (affinity, rival_affinity) = (self.affinity(edge), self.affinity(rival));
        rival_reading.differences.len() > reading.differences.len()
            || !stays && reading.through.is_some() && rival_reading.through.is_none() && !rival_reading.is_pending
            || affinity != rival_affinity && affinity.iter().zip(rival_affinity).all(|(ours, theirs)| *ours >= theirs)
    }

    /// What two addresses share. Names and keys were chosen by someone; indexes are only order, and do not count.
    fn affinity(&self, edge: &Edge) -> [bool; 3] {
        let (from, to) = (self.objects.address(edge.old), self.objects.address(edge.new));
        let same_modules =
            from.modules.iter().map(|module| &module.name).eq(to.modules.iter().map(|module| &module.name));
        let same_keys =
            edge.old == edge.new || named_keys(from).next().is_some() && named_keys(from).eq(named_keys(to));
        [from.name == to.name, same_modules, same_keys]
    }

    /// Equal sizes and zones can be chance, so the addresses must not speak against it.
    fn is_plausible_on_plain_values(&self, edge: &Edge) -> bool {
        let objects = self.objects;
        let is_plain_rename = objects.all[edge.old].operation == Operation::Delete
            && objects.all[edge.new].operation == Operation::Create;
        edge.comparison.agreements > 0
            && (is_plain_rename || objects.resource_number(edge.old) == objects.resource_number(edge.new))
            && self.keys_may_be_the_same(edge)
            && !self.modules_are_unlike(edge)
    }

    fn keys_may_be_the_same(&self, edge: &Edge) -> bool {
        !swaps_keys(self.objects.address(edge.old), self.objects.address(edge.new))
    }

    /// Whether the two modules hold objects at the same place that are provably different, and none that are provably the same.
    fn modules_are_unlike(&self, edge: &Edge) -> bool {
        let objects = self.objects;
        let (from, to) = (&objects.address(edge.old).modules, &objects.address(edge.new).modules);
        if from == to {
            return false;
        }
        let by_module = self.support.by_module.get_or_init(|| {
            let mut found: HashMap<Vec<Segment>, Vec<usize>> = HashMap::default();
            (0..objects.all.len())
                .for_each(|object| found.entry(objects.address(object).modules.clone()).or_default().push(object));
            found
        });
        *self.support.unlike_modules.borrow_mut().entry([from.clone(), to.clone()]).or_insert_with(|| {
            let counterpart =
                |&old: &usize| self.candidates.compare(old, objects.at(&objects.address(old).rebased(from, to)?)?);
            let compared: Vec<_> = by_module[from].iter().filter_map(counterpart).collect();
            compared.iter().any(Result::is_err)
                && !compared.iter().flatten().any(|comparison| comparison.anchor.is_some())
        })
    }

    /// A value that spells the old key on one side and the new key on the other is the instance's identity.
    fn values_follow_the_key(&self, edge: &Edge) -> bool {
        let (from, to) = (self.objects.address(edge.old), self.objects.address(edge.new));
        let spells = |profile: &Option<Profile>, path: &str, address, other| {
            let own_keys = || named_keys(address).filter(|key| !named_keys(other).any(|shared| shared == *key));
            profile
                .iter()
                .flat_map(|profile| profile.values_within(path))
                .any(|value| own_keys().any(|key| value.contains(key)))
        };
        let has_name = matches!(edge.comparison.anchor, Some((_, Meaning::Name)));
        let follows = |path: &String| {
            spells(&self.candidates.stored[edge.old], path, from, to)
                && spells(&self.candidates.planned[edge.new], path, to, from)
        };
        !has_name && edge.comparison.differences.iter().any(follows)
    }

    /// As in a module upgrade: settings are added or dropped, or change in the same way on every instance.
    fn differs_as_its_siblings_do(&self, number: usize) -> bool {
        let (edge, reading) = (&self.candidates.edges[number], &self.readings[number]);
        let [same_name, _, same_keys] = self.affinity(edge);
        let has = |profile: &Option<Profile>, path: &str| {
            profile.as_ref().is_some_and(|profile| profile.known.contains_key(path))
        };
        let is_systematic = |path: &String| {
            if has(&self.candidates.stored[edge.old], path) != has(&self.candidates.planned[edge.new], path) {
                return same_name || same_keys || matches!(attribute(path), "tags" | "labels");
            }
            self.objects.resource(edge.old).stored.members.len() > 1
                && self.is_uniform(edge.old, true, path)
                && self.is_uniform(edge.new, false, path)
        };
        reading.differences.len() == edge.comparison.differences.len() && reading.differences.iter().all(is_systematic)
    }

    pub fn is_uniform(&self, object: usize, is_stored: bool, path: &str) -> bool {
        let resource = self.objects.resource(object);
        let (side, profiles) = if is_stored {
            (&resource.stored, &self.candidates.stored)
        } else {
            (&resource.planned, &self.candidates.planned)
        };
        let value = |object: usize| profiles[object].as_ref().and_then(|profile| profile.known.get(path));
        let mut known = self.support.uniform.borrow_mut();
        let key = (self.objects.resource_number(object), is_stored, path.to_owned());
        *known.entry(key).or_insert_with(|| side.members.iter().all(|&other| value(other) == value(object)))
    }
}
