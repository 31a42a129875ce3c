//! What a planned object's unknown values say about a stored one, given where the objects behind them went.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::candidates::{Candidates, Edge};
use super::profile::Profile;
use super::solver::Fate;
use crate::engine::diagnosis::objects::{Fit, Objects};
use crate::engine::diagnosis::trail::Trail;
use crate::model::config::Pick;
use crate::model::knowledge::attributes::{Meaning, attribute};

/// A planned value that comes from another object.
#[derive(Clone)]
pub struct Opening {
    pub path: String,
    pub trail: Rc<Trail>,
    /// Where the value is known: the merely updated objects whose id it is.
    pub kept_ids: Vec<usize>,
}

/// One stored value at an opening, and the objects that it can have come from.
pub struct Tie {
    pub opening: Opening,
    pub holders: Vec<usize>,
    /// The only value at its path from that resource; one of a list says nothing about keys.
    pub is_single: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub is_ruled_out: bool,
    /// Something that it refers to is not settled yet.
    pub is_pending: bool,
    /// An object that both the stored and the planned one refer to.
    pub through: Option<usize>,
    pub is_keyed: bool,
    /// That object is picked by the instance's own key, so no sibling refers to it.
    pub follows_own_key: bool,
    /// Sorted paths; those of the known values included.
    pub differences: Vec<String>,
}

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Says {
    OtherInstance,
    OtherObject,
    Nothing,
    Wait,
    Same,
    SameByKey,
}

pub fn ties(objects: &Objects, old: usize, stored: &Profile, openings: &[Opening]) -> Vec<Tie> {
    let mut ties = Vec::new();
    for opening in openings {
        let found: Vec<Vec<usize>> = stored
            .values_within(&opening.path)
            .map(|value| objects.holders().of(objects, old, value, &opening.trail))
            .collect();
        let resource = |holders: &[usize]| holders.first().map(|&holder| objects.resource_number(holder));
        let mut sources: HashMap<Option<usize>, HashSet<&Vec<usize>>> = HashMap::default();
        for holders in &found {
            sources.entry(resource(holders)).or_default().insert(holders);
        }
        // Beside values that are explained, the others are the literal parts of a list or map.
        let is_unexplained = found.iter().all(Vec::is_empty);
        for holders in found.iter().filter(|holders| !holders.is_empty() || is_unexplained) {
            let is_single = sources[&resource(holders)].len() == 1;
            ties.push(Tie { opening: opening.clone(), holders: holders.clone(), is_single });
        }
    }
    ties
}

pub fn read(objects: &Objects, candidates: &Candidates, fates: &[Fate], edge: &Edge) -> Reading {
    let mut reading = Reading { differences: edge.comparison.differences.clone(), ..Reading::default() };
    let has_same_name = matches!(edge.comparison.anchor, Some((_, Meaning::Name)));
    for tie in &edge.ties {
        let Opening { path, trail, kept_ids } = &tie.opening;
        let identifies = || matches!(candidates.meaning(edge.old, path), Meaning::Name | Meaning::Identity);
        match tie.holders.iter().map(|&holder| (says(objects, edge, tie, holder, fates[holder]), holder)).max() {
            Some((said @ (Says::Same | Says::SameByKey), holder)) => {
                reading.is_keyed |= said == Says::SameByKey;
                reading.follows_own_key |=
                    said == Says::SameByKey && is_picked_by_own_key(objects, edge, trail, fates[holder]);
                if said == Says::SameByKey || reading.through.is_none() {
                    reading.through = Some(holder);
                }
            }
            Some((Says::Wait, _)) => reading.is_pending = true,
            Some((Says::Nothing, _)) => {}
            Some((said, _)) => {
                reading.is_ruled_out |= identifies() || said == Says::OtherInstance && !has_same_name;
                reading.differences.push(path.clone());
            }
            None if !kept_ids.is_empty() => {
                reading.is_ruled_out |= identifies();
                reading.differences.push(path.clone());
            }
            // A trail belongs to a whole block, in which the provider computes some values by itself.
            None if path.contains('.')
                && !identifies()
                && !["id", "ids", "arn"].iter().any(|ending| path.ends_with(ending))
                && attribute(path) != "input" => {}
            // It used to be something else, or is derived in a way that cannot be checked.
            None if !trail.is_opaque && trail.links.iter().all(|link| !link.is_data) => {
                reading.differences.push(path.clone())
            }
            None => {}
        }
    }
    reading.differences.sort_unstable();
    reading.differences.dedup();
    reading
}

fn is_picked_by_own_key(objects: &Objects, edge: &Edge, trail: &Trail, holder: Fate) -> bool {
    let modules = &objects.address(edge.new).modules;
    let shares_module_instance = matches!(holder, Fate::Moved(now) if objects.address(now).modules == *modules && modules.iter().any(|module| module.key.is_some()));
    let has_own_key = objects.address(edge.new).key.is_some();
    trail.is_opaque || !trail.own_key_levels.is_empty() || shares_module_instance && !has_own_key
}

fn says(objects: &Objects, edge: &Edge, tie: &Tie, holder: usize, fate: Fate) -> Says {
    let Opening { trail, kept_ids, .. } = &tie.opening;
    let now = match fate {
        Fate::Open => return Says::Wait,
        Fate::Gone => return Says::OtherObject,
        Fate::Stays => holder,
        Fate::Moved(new) => new,
    };
    if !kept_ids.is_empty() {
        return if kept_ids.contains(&now) { Says::SameByKey } else { Says::OtherInstance };
    }
    let links = trail.links.iter().filter(|link| link.resource == objects.resource(now).name).map(|link| &link.pick);
    let by_pick = |pick: &Pick| {
        // An own key is only a guide if it was one in the state too.
        let is_guide = *pick != Pick::Own || tie.is_single && objects.stored_keys_correspond(edge.old, holder);
        match objects.planned_fit(edge.new, now, if is_guide { pick } else { &Pick::Computed }) {
            Fit::No if tie.is_single => Says::OtherInstance,
            Fit::No | Fit::Possibly => Says::Nothing,
            Fit::Only => Says::Same,
            Fit::ByKey => Says::SameByKey,
        }
    };
    let mut links = links.peekable();
    let unseen = (trail.is_opaque && links.peek().is_none()).then_some(&Pick::Own);
    links.chain(unseen).map(by_pick).max().unwrap_or(Says::OtherObject)
}
