//! Finds the same object at a new address, judging by values and references and never by order. A
//! *stored* object is one in the state, a *planned* object is one that the configuration declares, and
//! a *match* says that two are the same.
//!
//! One wrong move can swap two volumes' data and still plan clean, so whatever is in doubt stays unmatched.
//!
//! 1. `profile`, `sides` and `pairs` put each object's values in a form that compares, and list what could be the same.
//! 2. `solver` accepts matches in stages, surest first: equal values whose references are settled, a whole module that
//!    moved, equal values alone, `twins` that are told apart by what refers to them, and last `renames`. Proposals that
//!    disagree are dropped. After any match the solver starts again, since one match can settle the objects that refer
//!    to the matched object. At the end it takes back each match that a reference has since ruled out.
//! 3. `chains` orders the matches as `state mv` would accept them. Among the objects that are left, `retype` finds
//!    those whose type changed, and `unproven` finds the possible moves that the user has to confirm.

mod board;
mod chains;
mod identity;
mod labels;
mod modules;
mod pairs;
mod profile;
mod references;
mod renames;
mod retype;
mod sides;
mod solver;
mod states;
mod succession;
mod support;
mod twins;
mod unproven;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::core::Operation;
use crate::diagnosis::moves::{CauseId, Evidence, Move};
use crate::diagnosis::objects::{ObjectId, Objects};
use crate::diagnosis::value_index::ValueIndex;
use crate::model::Address;
use board::{Board, Match};
use chains::Chain;
use sides::Sides;
use states::prospects;
use succession::Successor;

/// This many lookalikes are enough to say "it could be this one, that one or others".
const MOST_ALIKE: usize = 4;

#[derive(Debug, Default)]
pub struct Matched {
    /// The accepted matches, keyed by the stored object.
    matches: BTreeMap<ObjectId, Match>,
    chains: Vec<Chain>,
    /// Maps each stored object whose type changed to the planned objects that take over from it.
    pub retyped: HashMap<ObjectId, Vec<Successor>>,
    predecessors: HashMap<ObjectId, ObjectId>,
    pub doubts: HashMap<ObjectId, Doubt>,
    /// Groups of (stored, planned) pairs that only the user can vouch for.
    pub unproven: Vec<Vec<(ObjectId, ObjectId)>>,
}

/// Why an object that the plan would lose was not matched to a new object that resembles it.
#[derive(Debug, Clone)]
pub enum Doubt {
    Ambiguous(Vec<Address>),
    Differs {
        other: Address,
        attribute: String,
    },
    /// The new object differs in a name attribute, but may still be the same object under a new name.
    HasAnotherName {
        other: Address,
        attribute: String,
    },
}

pub fn find<'a>(objects: &'a Objects<'a>, values: &'a ValueIndex<'a>) -> Matched {
    let sides = Sides::new(objects, values);
    let mut board = Board::new(&sides);
    solver::solve(&mut board);
    let chains = chains::arrange(&mut board);
    let retyped = retype::find(&board);
    let (mut doubts, mut unproven) = (doubts(&board, &retyped), unproven::find(&board));
    let claimed: HashSet<ObjectId> = unproven.iter().flatten().map(|&(_, new)| new).collect();
    for pair in renames::candidates(&board) {
        let is_open = !retyped.contains_key(&pair.old) && !claimed.contains(&pair.new);
        if is_open && !matches!(doubts.get(&pair.old), Some(Doubt::Ambiguous(_))) {
            let (other, attribute) = (objects.address(pair.new).clone(), pair.attribute().to_owned());
            doubts.insert(pair.old, Doubt::HasAnotherName { other, attribute });
            unproven.push(vec![(pair.old, pair.new)]);
        }
    }
    let mut predecessors = board.taken;
    for (&old, successors) in &retyped {
        predecessors.extend(successors.iter().map(|successor| (successor.new, old)));
    }
    Matched {
        matches: board.matches,
        chains,
        retyped,
        predecessors,
        doubts,
        unproven,
    }
}

fn doubts(board: &Board, retyped: &HashMap<ObjectId, Vec<Successor>>) -> HashMap<ObjectId, Doubt> {
    let objects = board.objects;
    let created = objects
        .changing()
        .filter(|new| objects.all[*new].operation == Operation::Create && !board.taken.contains_key(new));
    let created = created
        .map(|new| (&objects.address(new).resource_type, new))
        .into_group_map();
    let mut doubts = HashMap::default();
    for old in objects.changing() {
        let is_lost = objects.all[old].operation == Operation::Delete || board.taken.contains_key(&old);
        if !is_lost || board.matches.contains_key(&old) || retyped.contains_key(&old) {
            continue;
        }
        let alike: Vec<Address> = prospects(board, old)
            .take(MOST_ALIKE)
            .map(|new| objects.address(new).clone())
            .collect();
        if !alike.is_empty() {
            doubts.insert(old, Doubt::Ambiguous(alike));
        } else if let Some(&[only]) = created.get(&objects.address(old).resource_type).map(Vec::as_slice)
            && let Some(Err(attribute)) = board.sides.compare(old, only)
        {
            doubts.insert(
                old,
                Doubt::Differs {
                    other: objects.address(only).clone(),
                    attribute,
                },
            );
        }
    }
    doubts
}

impl Matched {
    pub fn is_moved(&self, old: ObjectId) -> bool {
        self.matches.contains_key(&old)
    }

    /// True if the object is expected to be kept by a move, or by a change of type that is known to work.
    pub fn is_kept(&self, old: ObjectId) -> bool {
        self.is_moved(old) || self.retyped.get(&old).is_some_and(|all| all[0].carry.is_some())
    }

    pub fn successor(&self, old: ObjectId) -> Option<ObjectId> {
        self.matches
            .get(&old)
            .map(|found| found.new)
            .or_else(|| Some(self.retyped.get(&old)?.first()?.new))
    }

    pub fn predecessor(&self, new: ObjectId) -> Option<ObjectId> {
        self.predecessors.get(&new).copied()
    }

    /// True if another stored object is to take over this object's address, and this object has no new address.
    pub fn is_displaced(&self, old: ObjectId) -> bool {
        self.predecessors.contains_key(&old) && !self.is_moved(old)
    }

    /// Returns all moves, with those of each chain in an order that `state mv` would accept.
    pub fn moves(&self, objects: &Objects, cause_of: &HashMap<ObjectId, CauseId>) -> Vec<Move> {
        let mut moves = Vec::new();
        for chain in &self.chains {
            let cause = chain.sources.iter().find_map(|source| cause_of.get(source).copied());
            if let Some((old, to)) = &chain.displaced {
                moves.push(Move {
                    from: objects.address(*old).clone(),
                    to: to.clone(),
                    evidence: Evidence::MakesRoom,
                    cause,
                });
            }
            for found in chain.sources.iter().rev().map(|old| &self.matches[old]) {
                let (from, to) = (objects.address(found.old).clone(), objects.address(found.new).clone());
                moves.push(Move {
                    from,
                    to,
                    evidence: found.evidence.clone(),
                    cause,
                });
            }
        }
        moves
    }
}
