//! Accepts matches until nothing changes, since each one can settle the objects that refer to it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::candidates::Candidates;
use super::references::Reading;
use super::support::Support;
use super::{Doubt, Pair, references, structure};
use crate::engine::diagnosis::objects::Objects;
use crate::model::knowledge::attributes;
use crate::model::plan::Operation;
use crate::model::value::attribute_path;

/// Fates follow the references, which have no cycles; the bound is for a plan that is not well formed.
const MOST_PASSES: usize = 64;

/// Proposes matches, by the stored object.
type Stage = fn(&mut Solver) -> Vec<(usize, Pair)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Open,
    Stays,
    Gone,
    Moved(usize),
}

pub struct Solver<'a> {
    pub objects: &'a Objects<'a>,
    pub candidates: Candidates<'a>,
    pub support: Support,
    pub fates: Vec<Fate>,
    /// By edge.
    pub readings: Vec<Reading>,
    pub pairs: BTreeMap<usize, Pair>,
    /// The stored object that each matched planned one is.
    pub taken: HashMap<usize, usize>,
}

impl<'a> Solver<'a> {
    pub fn new(objects: &'a Objects<'a>, candidates: Candidates<'a>) -> Self {
        let fates = vec![Fate::Open; objects.all.len()];
        Self {
            objects,
            candidates,
            support: Support::default(),
            fates,
            readings: Vec::new(),
            pairs: BTreeMap::new(),
            taken: HashMap::default(),
        }
    }

    pub fn solve(&mut self) {
        // The surer kinds of evidence get another turn before a weaker one is tried.
        let stages: [Stage; 5] = [
            |solver| solver.by_values(false),
            structure::by_module,
            |solver| solver.by_values(true),
            structure::by_referrer,
            structure::by_sibling,
        ];
        loop {
            self.settle_fates();
            let Some(found) = stages.iter().map(|stage| unrivalled(stage(self))).find(|found| !found.is_empty()) else {
                break;
            };
            for (old, pair) in found {
                self.candidates.add_dependents(old, pair.new);
                self.fates[old] = Fate::Moved(pair.new);
                self.taken.insert(pair.new, old);
                self.pairs.insert(old, pair);
            }
        }
        // A match that did not wait for its references may have been proved wrong by them since.
        while let refuted @ [_, ..] = &self.refuted()[..] {
            refuted.iter().for_each(|&old| self.unmatch(old));
            self.settle_fates();
        }
    }

    pub fn unmatch(&mut self, old: usize) {
        if let Some(pair) = self.pairs.remove(&old) {
            self.taken.remove(&pair.new);
            self.fates[old] = Fate::Open;
        }
    }

    pub fn is_free(&self, old: usize, new: usize) -> bool {
        old != new && !self.pairs.contains_key(&old) && !self.taken.contains_key(&new)
    }

    /// Weighs a pair that may have no edge yet; `None` if they cannot be the same object.
    pub fn weigh(&mut self, old: usize, new: usize) -> Option<(usize, Reading)> {
        let edge = self.candidates.edge(old, new)?;
        self.read_new_edges();
        Some((edge, self.readings[edge].clone())).filter(|(_, reading)| !reading.is_ruled_out)
    }

    /// The planned objects that `old` could still be.
    pub fn prospects(&self, old: usize) -> impl Iterator<Item = usize> {
        let edges = self.candidates.by_old[old].iter().filter(move |&&edge| {
            let (new, reading) = (self.candidates.edges[edge].new, &self.readings[edge]);
            let is_possible = !reading.is_ruled_out && (reading.differences.is_empty() || self.is_supported(edge));
            self.is_free(old, new) && self.objects.all[new].operation != Operation::NoOp && is_possible
        });
        edges.map(|&edge| self.candidates.edges[edge].new)
    }

    pub fn doubt(&self, old: usize) -> Option<Doubt> {
        let alike: Vec<_> = self.prospects(old).take(4).map(|new| self.objects.address(new).clone()).collect();
        if !alike.is_empty() {
            return Some(Doubt::Ambiguous(alike));
        }
        let new = self.support.only_creation(self, &self.objects.address(old).resource_type)?;
        Some(Doubt::Differs {
            other: self.objects.address(new).clone(),
            attribute: self.candidates.compare(old, new)?.err()?,
        })
    }

    /// Its own address fits it in every known value.
    pub fn fits_in_place(&self, object: usize) -> bool {
        let reading = self.candidates.existing_edge(object, object).map(|edge| &self.readings[edge]);
        !self.taken.contains_key(&object)
            && reading
                .is_some_and(|reading| !reading.is_ruled_out && !reading.is_pending && reading.differences.is_empty())
    }

    fn refuted(&self) -> Vec<usize> {
        let is_refuted = |old: usize, new: usize| {
            self.candidates.existing_edge(old, new).is_some_and(|edge| self.readings[edge].is_ruled_out)
        };
        self.pairs.iter().filter(|(old, pair)| is_refuted(**old, pair.new)).map(|(old, _)| *old).collect()
    }

    fn read_new_edges(&mut self) {
        let unread = &self.candidates.edges[self.readings.len()..];
        self.readings
            .extend(unread.iter().map(|edge| references::read(self.objects, &self.candidates, &self.fates, edge)));
    }

    fn settle_fates(&mut self) {
        self.read_new_edges();
        for _ in 0..MOST_PASSES {
            for (edge, reading) in
                self.candidates.edges.iter().zip(&mut self.readings).filter(|(edge, _)| !edge.ties.is_empty())
            {
                *reading = references::read(self.objects, &self.candidates, &self.fates, edge);
            }
            let fates: Vec<Fate> = (0..self.fates.len()).map(|object| self.fate(object)).collect();
            if std::mem::replace(&mut self.fates, fates) == self.fates {
                break;
            }
        }
    }

    fn fate(&self, old: usize) -> Fate {
        let waits = self
            .candidates
            .existing_edge(old, old)
            .is_some_and(|edge| self.readings[edge].is_pending && !self.readings[edge].is_ruled_out);
        match self.pairs.get(&old) {
            Some(pair) => Fate::Moved(pair.new),
            None if self.fits_in_place(old) => Fate::Stays,
            None if waits || self.prospects(old).next().is_some() => Fate::Open,
            None if self.candidates.planned[old].is_some() && !self.taken.contains_key(&old) => Fate::Stays,
            None => Fate::Gone,
        }
    }

    /// `impatient` also takes pairs that refer to something unsettled, on their own values alone.
    fn by_values(&self, impatient: bool) -> Vec<(usize, Pair)> {
        let edges = self.candidates.edges.iter().zip(&self.readings).enumerate();
        edges
            .filter(|(_, (edge, reading))| {
                self.is_free(edge.old, edge.new) && !reading.is_ruled_out && reading.is_pending == impatient
            })
            .filter(|(_, (edge, reading))| reading.is_keyed || !self.candidates.crowded.contains(&edge.new))
            .filter(|&(number, _)| {
                self.is_supported(number) && !self.needs_the_users_word(number) && self.beats_all_rivals(number)
            })
            .map(|(number, (edge, reading))| {
                let is_companion =
                    reading.is_keyed && reading.through.is_some_and(|other| self.pairs.contains_key(&other));
                (edge.old, Pair { new: edge.new, evidence: self.evidence(number), is_companion })
            })
            .collect()
    }

    /// The keys below an attribute are only shown if nothing about it is sensitive, on either side.
    fn showable<'p>(&self, edge: usize, path: &'p str) -> &'p str {
        let (plan, edge) = (self.objects.plan, &self.candidates.edges[edge]);
        let attribute = attributes::attribute(path);
        let is_hidden = |object: usize| plan.hides(self.objects.all[object], &attribute_path(attribute));
        let has_secret_key = path.split('.').skip(1).any(|key| plan.secrets.hide_key(key));
        if is_hidden(edge.old) || is_hidden(edge.new) || has_secret_key { attribute } else { path }
    }

    fn evidence(&self, edge: usize) -> String {
        let (comparison, reading) = (&self.candidates.edges[edge].comparison, &self.readings[edge]);
        let mut differing: Vec<&str> = reading.differences.iter().map(|path| attributes::attribute(path)).collect();
        differing.dedup();
        let parts = [
            comparison.anchor.as_ref().map(|(path, _)| format!("same {}", self.showable(edge, path))),
            reading.through.map(|other| format!("refers to {}", self.objects.all[other].name)),
            (differing.is_empty() && comparison.agreements > 0).then(|| "every known value is equal".to_owned()),
            (!differing.is_empty()).then(|| format!("differs only in {}", differing.join(", "))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

/// Drops the proposals that disagree with another one about either end.
fn unrivalled(mut proposals: Vec<(usize, Pair)>) -> Vec<(usize, Pair)> {
    proposals.sort_by_key(|(old, pair)| (*old, pair.new));
    proposals.dedup_by_key(|(old, pair)| (*old, pair.new));
    let mut claims: HashMap<(bool, usize), usize> = HashMap::default();
    for (old, pair) in &proposals {
        *claims.entry((false, *old)).or_default() += 1;
        *claims.entry((true, pair.new)).or_default() += 1;
    }
    proposals.retain(|(old, pair)| claims[&(false, *old)] == 1 && claims[&(true, pair.new)] == 1);
    proposals
}
