//! Orders the matches into chains of moves, so that no two objects end up at the same address.

use foldhash::{HashMap, HashSet};

use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::states::prospects;
use crate::diagnosis::matching::twins::{shift_of, shifts_of_destroyed};
use crate::diagnosis::objects::{ObjectId, Objects, ResourceId};
use crate::model::{Address, Key};

/// Moves that depend on each other: each source goes to the address that the next one leaves.
#[derive(Debug)]
pub struct Chain {
    pub sources: Vec<ObjectId>,
    /// An object that occupies the chain's last destination and has no match of its own. It is moved aside to this
    /// address, where Terraform deletes it.
    pub displaced: Option<(ObjectId, Address)>,
}

/// Takes back the matches that should not be acted on, and returns the other matches as chains.
pub fn arrange(board: &mut Board) -> Vec<Chain> {
    let objects = board.objects;
    let shifts = shifts_of_destroyed(board);
    let mut unused_indexes: HashMap<ResourceId, u64> = HashMap::default();
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for sources in chains(board) {
        let (first, last) = (sources[0], sources[sources.len() - 1]);
        let end = board.matches[&last].new;
        let occupant = Some(end).filter(|end| board.sides.stored[*end].is_some() && !board.matches.contains_key(end));
        // If the plan only updates these objects with each other's values, the user may mean that. So a chain is only
        // moved if it saves a destroyed object, follows from another move, or shifts as a destroyed object does.
        let is_needed = sources.iter().map(|old| &board.matches[old]).any(|found| {
            objects.all[found.old].is_destroyed() || found.is_companion || shifts.contains(&shift_of(objects, found))
        });
        let may_live_on =
            |occupant: ObjectId| !objects.all[occupant].is_destroyed() && prospects(board, occupant).next().is_some();
        if !is_needed || occupant.is_some_and(may_live_on) {
            dropped.extend(sources);
            continue;
        }
        let displaced = occupant.map(|occupant| {
            let resource = objects.resource_id(occupant);
            if board.sides.planned[first].is_none() && objects.resource_id(first) == resource {
                return (occupant, objects.address(first).clone());
            }
            let unused = *unused_indexes
                .entry(resource)
                .or_insert_with(|| first_unused_index(objects, occupant));
            (
                occupant,
                undeclared(objects.address(occupant), objects.address(last), unused),
            )
        });
        kept.push(Chain { sources, displaced });
    }
    if !kept
        .iter()
        .flat_map(|chain| &chain.sources)
        .any(|&old| objects.all[old].is_destroyed())
    {
        dropped.extend(kept.drain(..).flat_map(|chain| chain.sources));
    }
    for old in dropped {
        board.take_back(old);
    }
    kept
}

/// Splits the matches into chains. A chain starts at an object whose old address no other object moves to. The matches
/// that are left over form cycles, as in a swap, and each cycle becomes a chain too.
fn chains(board: &Board) -> Vec<Vec<ObjectId>> {
    let (heads, others): (Vec<ObjectId>, Vec<ObjectId>) =
        board.matches.keys().partition(|old| !board.taken.contains_key(old));
    let mut seen = HashSet::default();
    let mut found = Vec::new();
    for mut old in heads.into_iter().chain(others) {
        let mut chain = Vec::new();
        while board.matches.contains_key(&old) && seen.insert(old) {
            chain.push(old);
            old = board.matches[&old].new;
        }
        if !chain.is_empty() {
            found.push(chain);
        }
    }
    found
}

fn first_unused_index(objects: &Objects, object: ObjectId) -> u64 {
    let resource = objects.resource(object);
    let keys = resource
        .stored
        .members
        .iter()
        .chain(&resource.planned.members)
        .flat_map(|&member| objects.address(member).keys());
    keys.filter_map(|key| {
        if let Some(Key::Index(index)) = key {
            Some(index + 1)
        } else {
            None
        }
    })
    .max()
    .unwrap_or(0)
}

/// Returns an address to move `occupant` aside to. Nothing declares that address, so Terraform deletes the object there
/// instead of updating it to be another object.
fn undeclared(occupant: &Address, newcomer: &Address, first_unused: u64) -> Address {
    let mut address = occupant.clone();
    let shifted = occupant
        .keys()
        .zip(newcomer.keys())
        .position(|(ours, theirs)| ours.is_some() && ours != theirs);
    if let Some(key) = address.keys_mut().nth(shifted.unwrap_or(occupant.modules.len())) {
        *key = Some(match key.take() {
            Some(Key::Index(index)) => Key::Index(first_unused + index),
            Some(Key::Name(name)) => Key::Name(name + "-removed"),
            None => Key::Name("removed".into()),
        });
    }
    address
}
