//! Works out, for each object in the state that is not matched, whether it stays at its address, is gone, or is still
//! open, which means that it may yet be matched.

use index_vec::IndexVec;

use crate::core::Operation;
use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::references::MatchState;
use crate::diagnosis::matching::support::is_supported;
use crate::diagnosis::objects::ObjectId;

/// References have no cycles, so the match states always settle. This bound is for a malformed plan.
const MOST_PASSES: usize = 64;

/// Recomputes the match states and the evidence of references, which depend on each other, until neither changes.
pub fn settle(board: &mut Board) {
    board.weigh_new_pairs();
    for _ in 0..MOST_PASSES {
        board.weigh_references_again();
        let states: IndexVec<ObjectId, MatchState> =
            board.states.indices().map(|object| state(board, object)).collect();
        if states == board.states {
            break;
        }
        board.states = states;
    }
}

/// The planned objects that `old` could still be.
pub fn prospects<'a>(board: &'a Board, old: ObjectId) -> impl Iterator<Item = ObjectId> + 'a {
    board.pairs.by_old[old].iter().filter_map(move |&id| {
        let (new, evidence) = (board.pairs.all[id].new, &board.evidence[id]);
        let is_available = board.is_free(old, new) && board.objects.all[new].operation != Operation::NoOp;
        let is_possible = || !evidence.is_ruled_out && (evidence.differences.is_empty() || is_supported(board, id));
        (is_available && is_possible()).then_some(new)
    })
}

fn state(board: &Board, old: ObjectId) -> MatchState {
    if let Some(found) = board.matches.get(&old) {
        return MatchState::Moved(found.new);
    }
    if board.fits_in_place(old) {
        return MatchState::Stays;
    }
    let in_place = board.pairs.between(old, old).map(|id| &board.evidence[id]);
    let may_fit_later = in_place.is_some_and(|evidence| evidence.is_pending && !evidence.is_ruled_out);
    if may_fit_later || prospects(board, old).next().is_some() {
        MatchState::Open
    } else if board.sides.planned[old].is_some() && !board.taken.contains_key(&old) {
        MatchState::Stays
    } else {
        MatchState::Gone
    }
}
