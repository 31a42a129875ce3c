//! Matches the remaining objects of a module, once the matches so far prove that the module has moved as a whole.

use std::collections::BTreeSet;

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;

use crate::diagnosis::matching::board::{Board, Match};
use crate::diagnosis::matching::identity::could_hand_over;
use crate::diagnosis::matching::profile::Profile;
use crate::diagnosis::matching::support::differs_little;
use crate::diagnosis::moves::Evidence;
use crate::diagnosis::objects::{ObjectId, Objects};
use crate::model::{Key, Meaning, Segment, module_path};

/// A module counts as moved once its matches weigh this much: two matched objects, or one with an equal name.
const PROOF: usize = 2;

type Modules<'a> = &'a [Segment];

/// A module instance, and all objects in or below it.
#[derive(Clone, Copy)]
struct ModuleInstance<'a, 'b> {
    path: Modules<'a>,
    members: &'b [ObjectId],
}

pub fn by_module(board: &mut Board) -> Vec<Match> {
    let objects = board.objects;
    let mut inside: HashMap<Modules, Vec<ObjectId>> = HashMap::default();
    for (object, change) in objects.all.iter_enumerated() {
        for depth in 1..=change.address.modules.len() {
            inside.entry(&change.address.modules[..depth]).or_default().push(object);
        }
    }
    let mut found = Vec::new();
    for (from, to) in moved_modules(board) {
        let from = ModuleInstance {
            path: from,
            members: &inside[from],
        };
        let to = ModuleInstance {
            path: to,
            members: &inside[to],
        };
        if moves_as_a_whole(board, from, to) {
            found.extend(follow_module(board, from, to));
        }
    }
    found
}

fn moved_modules<'a>(board: &Board<'a>) -> BTreeSet<(Modules<'a>, Modules<'a>)> {
    let objects = board.objects;
    let mut weights: HashMap<(Modules, Modules), usize> = HashMap::default();
    for found in board
        .matches
        .values()
        .filter(|found| objects.all[found.old].is_destroyed())
    {
        let (from, to) = (objects.address(found.old), objects.address(found.new));
        if from.name == to.name {
            *weights.entry(from.differing_modules(to)).or_default() += if is_named(board, found) { PROOF } else { 1 };
        }
    }
    let proven = weights
        .into_iter()
        .filter(|(_, weight)| *weight >= PROOF)
        .map(|(modules, _)| modules);
    proven
        .chain(gained_or_lost_count(board))
        .filter(|(from, to)| !from.is_empty() && !to.is_empty())
        .collect()
}

/// Returns the modules that gain or lose an instance key, as in `module.db` to `module.db[0]`, and have only one
/// instance before and after. Such a module counts as moved without any matched object.
fn gained_or_lost_count<'a>(board: &Board<'a>) -> Vec<(Modules<'a>, Modules<'a>)> {
    let mut calls: HashMap<(Modules, &str), [BTreeSet<Modules>; 2]> = HashMap::default();
    for (object, change) in board.objects.all.iter_enumerated() {
        let modules = &change.address.modules;
        for depth in 0..modules.len() {
            let [stored, planned] = calls.entry((&modules[..depth], &modules[depth].name)).or_default();
            if board.sides.stored[object].is_some() {
                stored.insert(&modules[..=depth]);
            }
            if board.sides.planned[object].is_some() {
                planned.insert(&modules[..=depth]);
            }
        }
    }
    let only = |side: &BTreeSet<Modules<'a>>| side.first().copied().filter(|_| side.len() == 1);
    let has_key = |modules: Modules| modules.last().is_some_and(|module| module.key.is_some());
    let single = calls
        .values()
        .filter_map(|[stored, planned]| only(stored).zip(only(planned)));
    single.filter(|(from, to)| has_key(from) != has_key(to)).collect()
}

fn moves_as_a_whole(board: &Board, from: ModuleInstance, to: ModuleInstance) -> bool {
    let lies_in =
        |object: ObjectId, module: ModuleInstance| board.objects.address(object).modules.starts_with(module.path);
    let goes_elsewhere = from
        .members
        .iter()
        .filter_map(|old| board.matches.get(old))
        .any(|found| !lies_in(found.new, to));
    let comes_from_elsewhere = to
        .members
        .iter()
        .filter_map(|new| board.taken.get(new))
        .any(|&old| !lies_in(old, from));
    if goes_elsewhere || comes_from_elsewhere {
        return false;
    }
    let is_shift = from.members.iter().any(|&old| board.sides.planned[old].is_some())
        || to.members.iter().any(|&new| board.sides.stored[new].is_some());
    !is_shift || is_whole_shift(board, from, to)
}

/// True if `from` and `to` are both `count` instances with alike contents, as when `module.app[2]` becomes
/// `module.app[1]`. If the old address is still declared, or the new one is already in the state, a module only counts
/// as moved in this case.
fn is_whole_shift(board: &Board, from: ModuleInstance, to: ModuleInstance) -> bool {
    let (objects, sides) = (board.objects, board.sides);
    let is_indexed = |module: ModuleInstance| {
        matches!(
            module.path.last(),
            Some(Segment {
                key: Some(Key::Index(_)),
                ..
            })
        )
    };
    let has_counterpart = |&old: &ObjectId| {
        let compared = objects
            .counterpart(old, from.path, to.path)
            .and_then(|new| sides.compare(old, new));
        sides.stored[old].is_none() || matches!(compared, Some(Ok(_)))
    };
    let all_or_none = |module: ModuleInstance, side: &IndexVec<ObjectId, Option<Profile>>| {
        module
            .members
            .iter()
            .filter(|&&member| !objects.address(member).is_data)
            .map(|&member| side[member].is_some())
            .all_equal()
    };
    is_indexed(from)
        && is_indexed(to)
        && from.members.iter().all(has_counterpart)
        && (all_or_none(from, &sides.planned) || all_or_none(from, &sides.stored))
        && (all_or_none(to, &sides.stored) || to.members.iter().any(|&new| objects.all[new].is_replaced()))
}

fn follow_module(board: &mut Board, from: ModuleInstance, to: ModuleInstance) -> Vec<Match> {
    let objects = board.objects;
    let matched = || from.members.iter().filter_map(|old| board.matches.get(old));
    let changes_keys = matched().any(|found| objects.address(found.new).key != objects.address(found.old).key);
    // If an object's name differs, `to` may be another module altogether. For example, the modules for two tenants
    // share most values, but not the names of their buckets.
    let has_other_name = |&old: &ObjectId| {
        let compared = objects
            .counterpart(old, from.path, to.path)
            .and_then(|new| board.sides.compare(old, new));
        matches!(compared, Some(Err(attribute)) if board.sides.meaning(old, &attribute) == Meaning::Name)
    };
    let may_be_another_module =
        from.members.iter().any(has_other_name) || !matched().any(|found| is_named(board, found));

    let mut found = Vec::new();
    for &old in from.members {
        let Some(new) = objects
            .counterpart(old, from.path, to.path)
            .filter(|&new| board.is_free(old, new))
        else {
            continue;
        };
        if may_be_another_module && could_hand_over(board, old, new) {
            continue;
        }
        // If the resource's own `count` list changed as well, an equal index says nothing about which object this is.
        let is_in_a_list = is_in_a_list(objects, old, new);
        if is_in_a_list && (changes_keys || list_changed_length(objects, old, new)) {
            continue;
        }
        let Some(id) = board.weigh(old, new) else { continue };
        let differences = board.evidence[id].differences.len();
        let mut rivals = board.pairs.rivals(old, new).map(|rival| &board.evidence[rival]);
        let is_outdone = rivals.any(|rival| !rival.is_ruled_out && rival.differences.len() < differences);
        if differs_little(board, id) && !is_outdone && (!is_in_a_list || differences == 0) {
            found.push(Match {
                old,
                new,
                evidence: Evidence::Module(module_path(from.path)),
                is_companion: true,
            });
        }
    }
    found
}

fn is_named(board: &Board, found: &Match) -> bool {
    board.pair_of(found).is_some_and(|pair| pair.anchor().is_some())
}

fn is_in_a_list(objects: &Objects, old: ObjectId, new: ObjectId) -> bool {
    matches!(objects.address(old).key, Some(Key::Index(_)))
        && (objects.resource(old).stored.has_several_keys() || objects.resource(new).planned.has_several_keys())
}

fn list_changed_length(objects: &Objects, old: ObjectId, new: ObjectId) -> bool {
    let stored = &objects.resource(old).stored.members;
    let planned = &objects.resource(new).planned.members;
    let in_module_of = |members: &[ObjectId], like: ObjectId| {
        members
            .iter()
            .filter(|&&other| objects.address(other).modules == objects.address(like).modules)
            .count()
    };
    stored.len() != planned.len() && in_module_of(stored, old) != in_module_of(planned, new)
}
