//! Turns matches into a permutation of the state: every destination is vacant once all moves are made.

use foldhash::{HashMap, HashSet};

use super::solver::Solver;
use super::structure::{destroyed_slots, slot};
use crate::model::address::{Address, Key};

/// Moves that depend on each other: each source goes where the next one was.
#[derive(Debug)]
pub struct Chain {
    pub sources: Vec<usize>,
    /// The object at the last destination, which has no new address, and where it goes to be deleted.
    pub displaced: Option<(usize, Address)>,
}

/// Drops the matches that should not be acted on, and returns the rest.
pub fn settle(solver: &mut Solver) -> Vec<Chain> {
    let objects = solver.objects;
    let shifts = destroyed_slots(solver);
    let mut past_the_end: HashMap<usize, u64> = HashMap::default();
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for sources in chains(solver) {
        let last = solver.pairs[&sources[sources.len() - 1]].new;
        let occupant =
            Some(last).filter(|last| solver.candidates.stored[*last].is_some() && !solver.pairs.contains_key(last));
        // Objects that only trade values in place may be meant to: they move only along with something that is destroyed.
        let is_needed = sources.iter().any(|old| {
            let (pair, change) = (&solver.pairs[old], objects.all[*old]);
            change.is_destroyed()
                || pair.is_companion
                || shifts.contains(&(slot(&change.address), slot(objects.address(pair.new))))
        });
        let endangers = occupant.is_some_and(|occupant| {
            !objects.all[occupant].is_destroyed() && solver.prospects(occupant).next().is_some()
        });
        if !is_needed || endangers {
            dropped.extend(sources);
            continue;
        }
        let displaced = occupant.map(|occupant| {
            let vacated = Some(sources[0]).filter(|&first| solver.candidates.planned[first].is_none());
            let vacated = vacated.filter(|&first| objects.resource_number(first) == objects.resource_number(occupant));
            let end = *past_the_end
                .entry(objects.resource_number(occupant))
                .or_insert_with(|| first_unused_index(solver, occupant));
            (
                occupant,
                vacated.map_or_else(
                    || undeclared(objects.address(occupant), objects.address(sources[sources.len() - 1]), end),
                    |first| objects.address(first).clone(),
                ),
            )
        });
        kept.push(Chain { sources, displaced });
    }
    if !kept.iter().flat_map(|chain| &chain.sources).any(|&old| objects.all[old].is_destroyed()) {
        dropped.extend(kept.drain(..).flat_map(|chain| chain.sources));
    }
    dropped.into_iter().for_each(|old| solver.unmatch(old));
    kept
}

fn chains(solver: &Solver) -> Vec<Vec<usize>> {
    let (heads, in_cycles): (Vec<usize>, Vec<usize>) =
        solver.pairs.keys().partition(|old| !solver.taken.contains_key(old));
    let mut seen = HashSet::default();
    let mut follow = |start: usize| {
        let steps = std::iter::successors(Some(start), |old| solver.pairs.get(old).map(|pair| pair.new));
        steps.take_while(|old| solver.pairs.contains_key(old) && seen.insert(*old)).collect::<Vec<usize>>()
    };
    heads.into_iter().chain(in_cycles).map(&mut follow).filter(|chain| !chain.is_empty()).collect()
}

fn first_unused_index(solver: &Solver, object: usize) -> u64 {
    let resource = solver.objects.resource(object);
    let keys = resource
        .stored
        .members
        .iter()
        .chain(&resource.planned.members)
        .flat_map(|&member| solver.objects.address(member).keys());
    keys.filter_map(|key| if let Some(Key::Index(index)) = key { Some(index + 1) } else { None }).max().unwrap_or(0)
}

/// An address that nothing declares, so that Terraform deletes the object instead of turning it into another.
fn undeclared(occupant: &Address, newcomer: &Address, first_unused: u64) -> Address {
    let mut address = occupant.clone();
    let shifted = occupant.keys().zip(newcomer.keys()).position(|(ours, theirs)| ours.is_some() && ours != theirs);
    if let Some(key) = address.keys_mut().nth(shifted.unwrap_or(occupant.modules.len())) {
        *key = Some(match key.take() {
            Some(Key::Index(index)) => Key::Index(first_unused + index),
            Some(Key::Name(name)) => Key::Name(name + "-removed"),
            None => Key::Name("removed".into()),
        });
    }
    address
}
