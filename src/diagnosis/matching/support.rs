//! Decides when a pair of a stored and a planned object has enough evidence to be matched, and when it has more than
//! each of its *rivals*, which are the other pairs with either of its two objects.

use crate::core::Operation;
use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::labels::{Affinity, named_keys, swaps_keys};
use crate::diagnosis::matching::pairs::PairId;
use crate::diagnosis::matching::profile::Profile;
use crate::diagnosis::matching::references::{Pair, RefCandidate};
use crate::diagnosis::matching::sides::Which;
use crate::model::{Meaning, attribute};

/// This many attributes may always differ, since a module upgrade typically changes a tag and a default.
const ALWAYS_TOLERATED: usize = 2;
/// Each further difference has to be outweighed by this many equal attributes.
const AGREEMENTS_FOR_A_DIFFERENCE: usize = 2;

pub fn is_supported(board: &Board, id: PairId) -> bool {
    let (pair, evidence, (from, to)) = (&board.pairs.all[id], &board.evidence[id], board.ends(id));
    let (is_named, shares_a_reference) = (pair.anchor().is_some(), evidence.through.is_some());
    if evidence.differences.is_empty() {
        let is_linked = evidence.is_keyed || shares_a_reference && !swaps_keys(from, to);
        return is_named || is_linked || is_plausible_on_settings(board, id);
    }
    if values_follow_the_key(board, id) {
        return false;
    }
    if pair.anchor() == Some(Meaning::Name) {
        return true;
    }
    if !differs_little(board, id) {
        return false;
    }
    let is_same_instance = evidence.is_keyed || from.key == to.key && !swaps_keys(from, to);
    let is_linked = shares_a_reference && from.name == to.name && is_same_instance;
    is_named || is_linked || differs_as_its_siblings_do(board, id) && is_plausible_on_settings(board, id)
}

pub fn differs_little(board: &Board, id: PairId) -> bool {
    let tolerated = ALWAYS_TOLERATED + board.pairs.all[id].comparison.agreements / AGREEMENTS_FOR_A_DIFFERENCE;
    differing_attributes(board, id).len() <= tolerated
}

pub fn differing_attributes<'a>(board: &'a Board, id: PairId) -> Vec<&'a str> {
    let mut attributes: Vec<&str> = board.evidence[id]
        .differences
        .iter()
        .map(|path| attribute(path))
        .collect();
    attributes.dedup();
    attributes
}

pub fn beats_all_rivals(board: &Board, id: PairId) -> bool {
    let pair = &board.pairs.all[id];
    board
        .pairs
        .rivals(pair.old, pair.new)
        .all(|rival| rival == id || beats(board, id, rival))
}

fn beats(board: &Board, id: PairId, rival_id: PairId) -> bool {
    let (pair, rival) = (&board.pairs.all[id], &board.pairs.all[rival_id]);
    let (ours, theirs) = (&board.evidence[id], &board.evidence[rival_id]);
    if theirs.is_ruled_out || is_accounted_for(board, pair, rival) {
        return true;
    }
    if pair.anchor().is_some() && rival.anchor().is_none() && !theirs.differences.is_empty() {
        return true;
    }
    // A pair cannot beat its rival if it has a difference that the rival does not have.
    if !ours.differences.iter().all(|path| theirs.differences.contains(path)) {
        return false;
    }
    if theirs.differences.len() > ours.differences.len() {
        return true;
    }
    if is_known_where_the_rival_is_not(board, pair, rival) && ours.differences.is_empty() && theirs.through.is_none() {
        return true;
    }
    let rival_moves = rival.old != rival.new;
    if rival_moves && ours.through.is_some() && theirs.through.is_none() && !theirs.is_pending {
        return true;
    }
    let ((from, to), (rival_from, rival_to)) = (board.ends(id), board.ends(rival_id));
    Affinity::of(from, to).exceeds(Affinity::of(rival_from, rival_to))
}

/// True if the stored object refers to an unchanged object, and the planned object of `pair` has a known value there
/// too, while that of `rival` has an unknown value and so refers to something new. For a move within one resource block
/// this proves nothing, since the known id may be that of the instance which is at the new address now.
fn is_known_where_the_rival_is_not(board: &Board, pair: &Pair, rival: &Pair) -> bool {
    let objects = board.objects;
    let is_known_to_us = |unknown: &RefCandidate| {
        unknown.is_single
            && matches!(unknown.sources[..], [source] if objects.all[source].operation == Operation::NoOp)
            && board
                .sides
                .value(Which::Planned, pair.new, &unknown.reference.path)
                .is_some()
    };
    pair.old == rival.old
        && objects.resource_id(pair.old) != objects.resource_id(pair.new)
        && rival.references.iter().any(is_known_to_us)
}

/// True if the rival's other object, the one that is not in `pair`, is already matched or fits at its own address.
fn is_accounted_for(board: &Board, pair: &Pair, rival: &Pair) -> bool {
    let (our_end, their_end, is_matched) = if pair.old == rival.old {
        (pair.new, rival.new, board.taken.contains_key(&rival.new))
    } else {
        (pair.old, rival.old, board.matches.contains_key(&rival.old))
    };
    // Among alike instances of one block, being the last one unmatched proves nothing: one tenant may
    // have left and another come.
    if board.objects.resource_id(our_end) == board.objects.resource_id(their_end) {
        return false;
    }
    is_matched || rival.old != rival.new && board.fits_in_place(their_end)
}

/// True if the pair has equal settings and its addresses do not speak against it. Equal sizes and zones can be chance.
fn is_plausible_on_settings(board: &Board, id: PairId) -> bool {
    let (objects, pair, (from, to)) = (board.objects, &board.pairs.all[id], board.ends(id));
    let is_plain_rename =
        objects.all[pair.old].operation == Operation::Delete && objects.all[pair.new].operation == Operation::Create;
    let is_same_block = objects.resource_id(pair.old) == objects.resource_id(pair.new);
    pair.comparison.agreements > 0
        && (is_plain_rename || is_same_block)
        && !swaps_keys(from, to)
        && !board.sides.modules_are_unlike(&from.modules, &to.modules)
}

/// True if a differing value contains the old `for_each` key before and the new key after, as `alice-home` and
/// `bob-home` do. Such a value shows two different instances, unless the objects share a name.
fn values_follow_the_key(board: &Board, id: PairId) -> bool {
    let (pair, (from, to)) = (&board.pairs.all[id], board.ends(id));
    let spells_own_key = |profile: &Option<Profile>, path: &str, address, other| {
        let own_keys = || named_keys(address).filter(|key| !named_keys(other).any(|shared| shared == *key));
        let mut values = profile.iter().flat_map(|profile| profile.values_within(path));
        values.any(|value| own_keys().any(|key| value.contains(key)))
    };
    let follows = |path: &String| {
        spells_own_key(&board.sides.stored[pair.old], path, from, to)
            && spells_own_key(&board.sides.planned[pair.new], path, to, from)
    };
    pair.anchor() != Some(Meaning::Name) && pair.comparison.differences.iter().any(follows)
}

/// True if settings are only added, dropped, or changed in the same way on every instance, as in a module upgrade.
fn differs_as_its_siblings_do(board: &Board, id: PairId) -> bool {
    let (sides, pair, differences, (from, to)) = (
        board.sides,
        &board.pairs.all[id],
        &board.evidence[id].differences,
        board.ends(id),
    );
    let affinity = Affinity::of(from, to);
    let is_systematic = |path: &String| {
        let is_added_or_dropped = sides.value(Which::Stored, pair.old, path).is_some()
            != sides.value(Which::Planned, pair.new, path).is_some();
        if is_added_or_dropped {
            return affinity.same_label || affinity.same_keys || matches!(attribute(path), "tags" | "labels");
        }
        board.objects.resource(pair.old).stored.members.len() > 1
            && sides.is_uniform(Which::Stored, pair.old, path)
            && sides.is_uniform(Which::Planned, pair.new, path)
    };
    let references_agree = differences.len() == pair.comparison.differences.len();
    references_agree && differences.iter().all(is_systematic)
}
