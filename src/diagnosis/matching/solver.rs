//! Accepts matches until no more are found. It takes several rounds, since each match can decide the matches of the
//! objects that refer to the matched object.

use itertools::Itertools;

use crate::diagnosis::matching::board::{Board, Match};
use crate::diagnosis::matching::identity::needs_the_users_word;
use crate::diagnosis::matching::pairs::PairId;
use crate::diagnosis::matching::references::Pair;
use crate::diagnosis::matching::support::{beats_all_rivals, differing_attributes, is_supported};
use crate::diagnosis::matching::{modules, renames, states, twins};
use crate::diagnosis::moves::Evidence;
use crate::diagnosis::objects::{ObjectId, Objects};
use crate::model::{attribute, attribute_path};

/// The ways to find matches, surest first. Whenever a stage finds a match, the search starts again at the first stage.
const STAGES: [fn(&mut Board) -> Vec<Match>; 6] = [
    by_settled_values,
    modules::by_module,
    by_values_alone,
    twins::by_referrer,
    twins::by_sibling,
    renames::by_changed_name,
];

pub fn solve(board: &mut Board) {
    loop {
        states::settle(board);
        let Some(found) = STAGES
            .iter()
            .map(|stage| unrivalled(stage(board)))
            .find(|found| !found.is_empty())
        else {
            break;
        };
        for found in found {
            board.accept(found);
        }
    }
    // Some matches were accepted while the objects that they refer to were still undecided. Take back those that a
    // reference now rules out.
    loop {
        let is_refuted = |found: &&Match| {
            board
                .pairs
                .between(found.old, found.new)
                .is_some_and(|id| board.evidence[id].is_ruled_out)
        };
        let refuted: Vec<ObjectId> = board
            .matches
            .values()
            .filter(is_refuted)
            .map(|found| found.old)
            .collect();
        if refuted.is_empty() {
            break;
        }
        for old in refuted {
            board.take_back(old);
        }
        states::settle(board);
    }
}

fn by_settled_values(board: &mut Board) -> Vec<Match> {
    board
        .evidence
        .indices()
        .filter(|&id| !board.evidence[id].is_pending)
        .filter_map(|id| by_values(board, id))
        .collect()
}

/// Matches the pairs that refer to an object whose own match is still undecided, judging by their own values alone.
fn by_values_alone(board: &mut Board) -> Vec<Match> {
    board
        .evidence
        .indices()
        .filter(|&id| board.evidence[id].is_pending)
        .filter_map(|id| by_values(board, id))
        .collect()
}

fn by_values(board: &Board, id: PairId) -> Option<Match> {
    let (pair, evidence) = (&board.pairs.all[id], &board.evidence[id]);
    let has_unseen_rivals = board.pairs.crowded.contains(&pair.new) && !evidence.is_keyed;
    if !board.is_free(pair.old, pair.new) || evidence.is_ruled_out || has_unseen_rivals {
        return None;
    }
    if !is_supported(board, id) || needs_the_users_word(board, id) || !beats_all_rivals(board, id) {
        return None;
    }
    Some(Match {
        old: pair.old,
        new: pair.new,
        evidence: Evidence::Values {
            same_name: pair
                .comparison
                .anchor
                .as_ref()
                .map(|(path, _)| showable(board.objects, pair, path).to_owned()),
            refers_to: evidence.through.map(|other| board.objects.all[other].name.clone()),
            equal: pair.comparison.agreements,
            differing: differing_attributes(board, id).into_iter().map(str::to_owned).collect(),
        },
        is_companion: evidence.is_keyed && evidence.through.is_some_and(|other| board.matches.contains_key(&other)),
    })
}

/// Returns the part of `path` that may be shown. It keeps nested keys only if nothing in the attribute is sensitive.
fn showable<'a>(objects: &Objects, pair: &Pair, path: &'a str) -> &'a str {
    let is_hidden = |object: ObjectId| {
        objects
            .plan
            .hides(objects.all[object], &attribute_path(attribute(path)))
    };
    let has_secret_key = path.split('.').skip(1).any(|key| objects.plan.secrets.hide_key(key));
    if is_hidden(pair.old) || is_hidden(pair.new) || has_secret_key {
        attribute(path)
    } else {
        path
    }
}

/// Drops all proposed matches that compete for the same stored object or the same planned object.
fn unrivalled(mut proposals: Vec<Match>) -> Vec<Match> {
    proposals.sort_by_key(|found| (found.old, found.new));
    proposals.dedup_by_key(|found| (found.old, found.new));
    let olds = proposals.iter().map(|found| found.old).counts();
    let news = proposals.iter().map(|found| found.new).counts();
    proposals.retain(|found| olds[&found.old] == 1 && news[&found.new] == 1);
    proposals
}
