//! Uses a planned object's references as evidence of which stored object (in the state) it is.
//!
//! For example, a stored subnet has a `vpc_id`, while a planned subnet has only a reference to a VPC. The two subnets
//! agree if the stored VPC with that id is matched to the planned VPC that the reference points at.

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;

use crate::core::Operation;
use crate::diagnosis::matching::profile::Comparison;
use crate::diagnosis::matching::sides::{Sides, UnknownRef};
use crate::diagnosis::objects::{Fit, ObjectId, Objects, ResourceId};
use crate::model::{Meaning, Pick, Trail};

/// Where a stored object stands in the matching.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchState {
    /// The object is undecided: it could still turn out to be one of the planned objects.
    Open,
    Stays,
    Gone,
    Moved(ObjectId),
}

/// A value that the stored object has where the planned object has a reference. `sources` are the objects that the
/// value can have come from.
pub struct RefCandidate {
    pub reference: UnknownRef,
    pub sources: Vec<ObjectId>,
    /// True if no other value at this path comes from the same resource. If several do, as in a list of subnet ids, a
    /// single one says nothing about instance keys.
    pub is_single: bool,
}

/// A stored and a planned object whose known values allow them to be the same.
pub struct Pair {
    pub old: ObjectId,
    pub new: ObjectId,
    pub comparison: Comparison,
    pub references: Vec<RefCandidate>,
}

/// What all the references of a pair say about it, given the matches that are accepted so far.
#[derive(Debug, Clone, Default)]
pub struct RefEvidence {
    pub is_ruled_out: bool,
    /// True if the pair refers to an object whose own match is not settled yet.
    pub is_pending: bool,
    /// An object that both the stored and the planned one refer to.
    pub through: Option<ObjectId>,
    /// True if the `through` object is one of several instances.
    pub is_keyed: bool,
    /// True if the `through` object is picked by this instance's own key, so that no sibling refers to it.
    pub follows_own_key: bool,
    /// True if the `through` object is replaced by one with another name, so that its key now means something else.
    pub follows_another_object: bool,
    /// The paths that differ, sorted. They include the differences in known values.
    pub differences: Vec<String>,
}

/// What one reference says about whether a pair is the same object, from the strongest "no" to the strongest "yes".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RefVerdict {
    OtherInstance,
    OtherObject,
    Nothing,
    Wait,
    Same,
    SameByKey,
}

impl Pair {
    /// Returns whether the two objects share a name or a label, or `None` if they share neither.
    pub fn anchor(&self) -> Option<Meaning> {
        self.comparison.anchor.as_ref().map(|(_, meaning)| *meaning)
    }
}

pub fn candidates(sides: &Sides, old: ObjectId, references: &[UnknownRef]) -> Vec<RefCandidate> {
    let Some(stored) = &sides.stored[old] else {
        return Vec::new();
    };
    let resource = |sources: &[ObjectId]| sources.first().map(|&source| sides.objects.resource_id(source));
    let mut candidates = Vec::new();
    for reference in references {
        let found: Vec<Vec<ObjectId>> = stored
            .values_within(&reference.path)
            .map(|value| sides.values.sources(old, value, &reference.trail))
            .collect();
        let mut by_resource: HashMap<Option<ResourceId>, HashSet<&Vec<ObjectId>>> = HashMap::default();
        for sources in &found {
            by_resource.entry(resource(sources)).or_default().insert(sources);
        }
        // If some values come from other objects, the remaining values are literal parts of a list or
        // map, and are left out.
        let is_unexplained = found.iter().all(Vec::is_empty);
        for sources in found.iter().filter(|sources| !sources.is_empty() || is_unexplained) {
            let is_single = by_resource[&resource(sources)].len() == 1;
            candidates.push(RefCandidate {
                reference: reference.clone(),
                sources: sources.clone(),
                is_single,
            });
        }
    }
    candidates
}

pub fn weigh(sides: &Sides, states: &IndexVec<ObjectId, MatchState>, pair: &Pair) -> RefEvidence {
    let objects = sides.objects;
    let mut evidence = RefEvidence {
        differences: pair.comparison.differences.clone(),
        ..RefEvidence::default()
    };
    for candidate in &pair.references {
        let UnknownRef { path, trail, kept_ids } = &candidate.reference;
        let identifies = || matches!(sides.meaning(pair.old, path), Meaning::Name | Meaning::Identity);
        let verdicts = candidate
            .sources
            .iter()
            .map(|&source| (verdict(objects, pair, candidate, source, states[source]), source));
        match verdicts.max() {
            Some((RefVerdict::SameByKey, source)) => {
                evidence.is_keyed = true;
                evidence.follows_own_key |= is_picked_by_own_key(objects, pair, trail, states[source]);
                evidence.follows_another_object |= states[source] == MatchState::Stays
                    && matches!(sides.compare(source, source), Some(Err(attribute)) if sides.meaning(source, &attribute) == Meaning::Name);
                evidence.through = Some(source);
            }
            Some((RefVerdict::Same, source)) => evidence.through = evidence.through.or(Some(source)),
            Some((RefVerdict::Wait, _)) => evidence.is_pending = true,
            Some((RefVerdict::Nothing, _)) => {}
            Some((other @ (RefVerdict::OtherInstance | RefVerdict::OtherObject), _)) => {
                let is_a_siblings = other == RefVerdict::OtherInstance && pair.anchor() != Some(Meaning::Name);
                evidence.is_ruled_out |= identifies() || is_a_siblings;
                evidence.differences.push(path.clone());
            }
            None if !kept_ids.is_empty() => {
                evidence.is_ruled_out |= identifies();
                evidence.differences.push(path.clone());
            }
            None => {
                // References are traced for a nested block as a whole, so an unknown value inside the block may be one
                // that the provider computes, and not a reference at all.
                let may_be_computed =
                    path.contains('.') && !identifies() && !objects.knowledge(pair.old).may_point_at_an_object(path);
                let may_come_from_elsewhere = trail.is_opaque || trail.links.iter().any(|link| link.is_data);
                if !may_be_computed && !may_come_from_elsewhere {
                    evidence.differences.push(path.clone());
                }
            }
        }
    }
    evidence.differences.sort_unstable();
    evidence.differences.dedup();
    evidence
}

fn is_picked_by_own_key(objects: &Objects, pair: &Pair, trail: &Trail, source: MatchState) -> bool {
    let address = objects.address(pair.new);
    let is_in_one_of_many_modules = address.modules.iter().any(|module| module.key.is_some());
    let shares_module = matches!(source, MatchState::Moved(now) if objects.address(now).modules == address.modules);
    trail.is_opaque
        || !trail.own_key_levels.is_empty()
        || is_in_one_of_many_modules && shares_module && address.key.is_none()
}

fn verdict(
    objects: &Objects,
    pair: &Pair,
    candidate: &RefCandidate,
    source: ObjectId,
    state: MatchState,
) -> RefVerdict {
    let UnknownRef { trail, kept_ids, .. } = &candidate.reference;
    let now = match state {
        MatchState::Open => return RefVerdict::Wait,
        MatchState::Gone => return RefVerdict::OtherObject,
        MatchState::Stays => source,
        MatchState::Moved(new) => new,
    };
    if !kept_ids.is_empty() {
        // All objects in a module may refer to the same unchanged object, such as an encryption key. So a reference to
        // an unchanged object is no evidence for a match.
        let is_unchanged = now == source && objects.all[source].operation == Operation::NoOp;
        return match (kept_ids.contains(&now), is_unchanged) {
            (false, _) => RefVerdict::OtherInstance,
            (true, true) => RefVerdict::Nothing,
            (true, false) => RefVerdict::SameByKey,
        };
    }
    let by_pick = |pick: &Pick| {
        // The instance's own key only identifies the target if the keys corresponded in the state too.
        let is_guide = *pick != Pick::Own || candidate.is_single && objects.stored_keys_correspond(pair.old, source);
        match objects.planned_fit(pair.new, now, if is_guide { pick } else { &Pick::Computed }) {
            Fit::No if candidate.is_single => RefVerdict::OtherInstance,
            Fit::No | Fit::Possibly => RefVerdict::Nothing,
            Fit::Only => RefVerdict::Same,
            Fit::ByKey => RefVerdict::SameByKey,
        }
    };
    let links = trail
        .links
        .iter()
        .filter(|link| link.resource == objects.resource(now).name);
    match links.map(|link| by_pick(&link.pick)).max() {
        Some(best) => best,
        None if trail.is_opaque => by_pick(&Pick::Own),
        None => RefVerdict::OtherObject,
    }
}
