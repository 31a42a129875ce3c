//! Matches *twins*, which are objects that their own values cannot tell apart, such as two `random_password`s. The
//! objects that refer to them, or the other instances of their block, may still show which is which.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::core::Operation;
use crate::diagnosis::matching::board::{Board, Match};
use crate::diagnosis::matching::identity::{could_hand_over, has_proper_name};
use crate::diagnosis::matching::labels::swaps_words;
use crate::diagnosis::matching::references::MatchState;
use crate::diagnosis::moves::Evidence;
use crate::diagnosis::objects::{Fit, ObjectId, Objects};
use crate::model::{Address, Key, Pick, Segment, Trail};

/// An instance's module path and key, without its resource. `a.x[1]` and `b.y[1]` in one module have the same slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot<'a> {
    modules: &'a [Segment],
    key: Option<&'a Key>,
}

/// The slot that an object leaves, and the one that it takes.
pub type Shift<'a> = (Slot<'a>, Slot<'a>);

/// Matches twins, such as passwords, by the already matched objects that refer to them.
pub fn by_referrer(board: &mut Board) -> Vec<Match> {
    let mut leads = Vec::new();
    for user in board.matches.values() {
        let Some(pair) = board.pair_of(user) else { continue };
        let is_user_certain = has_proper_name(board, pair)
            || !swaps_words(board.objects.address(user.old), board.objects.address(user.new));
        for candidate in pair
            .references
            .iter()
            .filter(|candidate| candidate.is_single && candidate.reference.kept_ids.is_empty())
        {
            for &old in candidate
                .sources
                .iter()
                .filter(|&&old| !matches!(board.states[old], MatchState::Moved(_)))
            {
                let Some(new) = used_instead(board.objects, user, &candidate.reference.trail, old) else {
                    continue;
                };
                if board.is_free(old, new) && (is_user_certain || !could_hand_over(board, old, new)) {
                    let evidence = Evidence::UsedBy(board.objects.all[user.old].name.clone());
                    leads.push(Match {
                        old,
                        new,
                        evidence,
                        is_companion: true,
                    });
                }
            }
        }
    }
    only_equal(board, leads)
}

/// Returns the planned object that `user` now refers to where it used to refer to `old`, if there is exactly one.
fn used_instead(objects: &Objects, user: &Match, trail: &Trail, old: ObjectId) -> Option<ObjectId> {
    let links = trail
        .links
        .iter()
        .filter(|link| !link.is_data && link.resource_type == objects.address(old).resource_type);
    // Two targets are enough to know that there is not just one.
    let mut targets = links.flat_map(|link| {
        objects
            .targets(user.new, link)
            .take(2)
            .map(move |new| (new, &link.pick))
    });
    let (new, pick) = targets.next()?;
    if targets.any(|(other, _)| other != new) {
        return None;
    }
    let is_exact = objects.planned_fit(user.new, new, pick) != Fit::Possibly
        && (*pick != Pick::Own || objects.stored_keys_correspond(user.old, old));
    let is_rename =
        objects.all[old].operation == Operation::Delete || objects.resource_id(old) == objects.resource_id(new);
    (is_exact && is_rename).then_some(new)
}

/// Matches twins by the other instances of their block. If those instances shift in the same way as the destroyed
/// instances of some block do, as from `[2]` to `[1]`, the twins are taken to follow the same shifts.
pub fn by_sibling(board: &mut Board) -> Vec<Match> {
    let objects = board.objects;
    let shifts = shifts_of_destroyed(board);
    let mut destinations: HashMap<Slot, Vec<Slot>> = HashMap::default();
    for &(from, to) in &shifts {
        destinations.entry(from).or_default().push(to);
    }
    // Each block is judged by its last match, since the end of a list shifts with every insertion or removal.
    let samples: BTreeMap<_, &Match> = board
        .matches
        .values()
        .map(|found| ((objects.resource_id(found.old), objects.resource_id(found.new)), found))
        .collect();
    let mut leads = Vec::new();
    for sample in samples.into_values() {
        let follows_a_shift = !objects.all[sample.old].is_destroyed() && shifts.contains(&shift_of(objects, sample));
        if !follows_a_shift {
            continue;
        }
        for &old in &objects.resource(sample.old).stored.members {
            let Some([slot]) = destinations.get(&Slot::of(objects.address(old))).map(Vec::as_slice) else {
                continue;
            };
            let address = Address {
                modules: slot.modules.to_vec(),
                key: slot.key.cloned(),
                ..objects.address(sample.new).clone()
            };
            if let Some(new) = objects.at(&address).filter(|&new| board.is_free(old, new)) {
                leads.push(Match {
                    old,
                    new,
                    evidence: Evidence::ShiftsWithSiblings,
                    is_companion: true,
                });
            }
        }
    }
    only_equal(board, leads)
}

impl<'a> Slot<'a> {
    fn of(address: &'a Address) -> Self {
        Self {
            modules: &address.modules,
            key: address.key.as_ref(),
        }
    }
}

pub fn shift_of<'a>(objects: &Objects<'a>, found: &Match) -> Shift<'a> {
    (
        Slot::of(objects.address(found.old)),
        Slot::of(objects.address(found.new)),
    )
}

/// Returns the changes of slot among the matched objects that the plan would destroy.
pub fn shifts_of_destroyed<'a>(board: &Board<'a>) -> HashSet<Shift<'a>> {
    let destroyed = board
        .matches
        .values()
        .filter(|found| board.objects.all[found.old].is_destroyed());
    destroyed
        .map(|found| shift_of(board.objects, found))
        .filter(|(from, to)| from != to)
        .collect()
}

fn only_equal(board: &mut Board, mut leads: Vec<Match>) -> Vec<Match> {
    leads.retain(|lead| {
        board
            .weigh(lead.old, lead.new)
            .is_some_and(|id| board.evidence[id].differences.is_empty())
    });
    leads
}
