//! Decides when a pair that looks alike may be moved, and when only the user can say that it is the same object.
//!
//! A rehearsal cannot tell: Bob's new password plans just as cleanly when it is given Alice's old one.

use itertools::Itertools;

use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::labels::{named_keys, swaps_keys, swaps_words, words};
use crate::diagnosis::matching::pairs::PairId;
use crate::diagnosis::matching::references::Pair;
use crate::diagnosis::matching::sides::Which;
use crate::diagnosis::objects::ObjectId;
use crate::model::{Address, Key, Meaning, Segment, attribute, is_schedule};

/// A keeper such as `v1` or `2024-01` has no word this long, and names nothing.
const SHORTEST_WORD: usize = 3;

pub fn needs_the_users_word(board: &Board, id: PairId) -> bool {
    let (pair, evidence, (from, to)) = (&board.pairs.all[id], &board.evidence[id], board.ends(id));
    // An equal index proves nothing once the list that it refers to has another item at that index.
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
    // An example is the attachment of a volume whose own match is still in doubt.
    evidence.is_pending && swaps_words(from, to)
}

/// Whether a wrong match would give one owner's data or secret to another.
pub fn could_hand_over(board: &Board, old: ObjectId, new: ObjectId) -> bool {
    is_precious(board, old) && swaps_words(board.objects.address(old), board.objects.address(new))
}

/// Whether the two have an equal name that the provider itself goes by.
pub fn has_proper_name(board: &Board, pair: &Pair) -> bool {
    pair.comparison
        .anchor
        .as_ref()
        .is_some_and(|(path, _)| !board.objects.knowledge(pair.old).is_free_form(path))
}

/// True if the planned object has a name that not all instances of its block share.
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

/// Whether the two have an equal name, label or trigger that could say which object this is.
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

/// Whether the equal name belongs to this instance, and is not the same for any key that the block could have.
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
    // A key that only picks another object proves nothing while that object is in doubt.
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
