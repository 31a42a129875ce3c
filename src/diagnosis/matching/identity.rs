//! Decides when a pair that looks alike may be moved, and when only the user can say that it is the same object.
//!
//! A trial plan cannot tell: it is just as clean if the move gives Alice's old password to Bob.

use itertools::Itertools;

use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::labels::{named_keys, swaps_keys, swaps_words, words};
use crate::diagnosis::matching::pairs::PairId;
use crate::diagnosis::matching::references::Pair;
use crate::diagnosis::matching::sides::Which;
use crate::diagnosis::objects::ObjectId;
use crate::model::{Address, Key, Meaning, Segment, attribute, is_schedule};

/// A value in `keepers` or `triggers` only identifies an object if it has a word of at least this many letters. `v1`
/// and `2024-01` have none.
const SHORTEST_WORD: usize = 3;

pub fn needs_the_users_word(board: &Board, id: PairId) -> bool {
    let (pair, evidence, (from, to)) = (&board.pairs.all[id], &board.evidence[id], board.ends(id));
    // The object refers by index to an instance that is now another object, because a list changed. An equal `count`
    // index then proves nothing, unless the object has a name of its own.
    if evidence.follows_another_object && matches!(to.key, Some(Key::Index(_))) && !has_own_name(board, pair) {
        return true;
    }
    if evidence.follows_own_key {
        return false;
    }
    if swaps_keys(from, to) {
        return !has_telling_name(board, pair) || !is_named_by_instance(board, id);
    }
    if has_telling_name(board, pair) {
        return false;
    }
    if is_precious(board, pair.old) {
        return swaps_words(from, to) || changes_position_among_siblings(board, pair);
    }
    // The pair refers to an object that is not matched yet, as an attachment does whose volume is still in doubt. If
    // the two addresses also use different words, the user has to decide.
    evidence.is_pending && swaps_words(from, to)
}

/// Whether a wrong match would give one owner's data or secret to another.
pub fn could_hand_over(board: &Board, old: ObjectId, new: ObjectId) -> bool {
    is_precious(board, old) && swaps_words(board.objects.address(old), board.objects.address(new))
}

/// True if both objects have an equal name or label in a real attribute, and not just in `keepers` or `triggers`.
pub fn has_proper_name(board: &Board, pair: &Pair) -> bool {
    pair.comparison
        .anchor
        .as_ref()
        .is_some_and(|(path, _)| !board.objects.knowledge(pair.old).is_free_form(path))
}

/// True if the name that both objects share differs among the instances of the planned object's block.
fn has_own_name(board: &Board, pair: &Pair) -> bool {
    let Some((anchor, _)) = &pair.comparison.anchor else {
        return false;
    };
    let paths = board.sides.planned[pair.new]
        .iter()
        .flat_map(|profile| profile.known.keys());
    paths
        .filter(|path| attribute(path) == attribute(anchor))
        .any(|path| !board.sides.is_uniform(Which::Planned, pair.new, path))
}

fn is_precious(board: &Board, object: ObjectId) -> bool {
    let object = board.objects.all[object];
    object.knowledge().holds_data_or_a_secret(&object.before_sensitive)
}

/// True if both objects have an equal name, label or trigger that could say which object this is.
fn has_telling_name(board: &Board, pair: &Pair) -> bool {
    let Some((anchor, _)) = &pair.comparison.anchor else {
        return false;
    };
    if has_proper_name(board, pair) || !is_precious(board, pair.old) {
        return true;
    }
    let has_a_word = |value: &str| {
        value
            .split(|c: char| !c.is_alphabetic())
            .any(|word| word.len() >= SHORTEST_WORD)
    };
    let known = board.sides.planned[pair.new].iter().flat_map(|profile| &profile.known);
    let mut keepers = known.filter(|(path, _)| attribute(path) == attribute(anchor));
    keepers.any(|(path, values)| !is_schedule(path) && values.iter().any(|value| has_a_word(value)))
}

/// True if the name that both objects share is particular to this instance. It is false if the block would give the
/// same name to an instance with any other key.
fn is_named_by_instance(board: &Board, id: PairId) -> bool {
    let (pair, (from, to)) = (&board.pairs.all[id], board.ends(id));
    let Some((path, meaning)) = &pair.comparison.anchor else {
        return false;
    };
    if *meaning == Meaning::Name && has_proper_name(board, pair) && !path.ends_with("_prefix") {
        return true;
    }
    let varies = !board.sides.is_uniform(Which::Stored, pair.old, path)
        || !board.sides.is_uniform(Which::Planned, pair.new, path);
    let trail = board.objects.trail(pair.new, attribute(path));
    if trail.own_key_levels.is_empty() {
        return varies;
    }
    let is_new = |key: Option<&Key>| matches!(key, Some(Key::Name(name)) if !named_keys(from).any(|old| old == name));
    let follows_new_keys = to
        .keys()
        .positions(is_new)
        .all(|level| trail.own_key_levels.contains(&level));
    // If the key is only used to pick another object, as in `aws_vpc.main[each.key]`, it proves nothing while the match
    // of that object is in doubt.
    follows_new_keys && (varies || !board.evidence[id].is_pending)
}

fn changes_position_among_siblings(board: &Board, pair: &Pair) -> bool {
    let objects = board.objects;
    let (from, to) = (objects.address(pair.old), objects.address(pair.new));
    let has_other_key = |(old, new): (&Segment, &Segment)| old.key.is_some() && new.key.is_some() && old.key != new.key;
    if from.module_block() == to.module_block() && from.modules.iter().zip(&to.modules).any(has_other_key) {
        return true;
    }
    let spells_key = |keyed: &Address, other: &Address| match &keyed.key {
        Some(Key::Name(key)) => words(key).all(|word| words(&other.name).any(|label| label == word)),
        _ => false,
    };
    let has_siblings =
        objects.resource(pair.old).stored.has_several_keys() || objects.resource(pair.new).planned.has_several_keys();
    from.key != to.key && has_siblings && !spells_key(from, to) && !spells_key(to, from)
}
