//! Holds the progress of the matching: which pairs of a stored object (in the state) and a planned object are accepted
//! as the same, and what the references say about each pair.

use std::collections::BTreeMap;

use foldhash::HashMap;
use index_vec::IndexVec;

use crate::core::Operation;
use crate::diagnosis::matching::pairs::{PairId, Pairs};
use crate::diagnosis::matching::references::{self, MatchState, Pair, RefEvidence};
use crate::diagnosis::matching::sides::Sides;
use crate::diagnosis::moves::Evidence;
use crate::diagnosis::objects::{ObjectId, Objects};
use crate::model::Address;

pub struct Board<'a> {
    pub objects: &'a Objects<'a>,
    pub sides: &'a Sides<'a>,
    pub pairs: Pairs<'a>,
    pub evidence: IndexVec<PairId, RefEvidence>,
    pub states: IndexVec<ObjectId, MatchState>,
    /// The accepted matches, keyed by the stored object.
    pub matches: BTreeMap<ObjectId, Match>,
    /// Maps each matched planned object to its stored object.
    pub taken: HashMap<ObjectId, ObjectId>,
}

#[derive(Debug, Clone)]
pub struct Match {
    pub old: ObjectId,
    pub new: ObjectId,
    pub evidence: Evidence,
    /// True if this match follows from another move, as when a whole module moves. Such a match is acted on even if the
    /// plan would not destroy its own object.
    pub is_companion: bool,
}

impl<'a> Board<'a> {
    pub fn new(sides: &'a Sides<'a>) -> Self {
        Self {
            objects: sides.objects,
            sides,
            pairs: Pairs::new(sides),
            evidence: IndexVec::new(),
            states: sides.objects.all.iter().map(|_| MatchState::Open).collect(),
            matches: BTreeMap::new(),
            taken: HashMap::default(),
        }
    }

    pub fn accept(&mut self, found: Match) {
        self.pairs.add_dependents(found.old, found.new);
        self.states[found.old] = MatchState::Moved(found.new);
        self.taken.insert(found.new, found.old);
        self.matches.insert(found.old, found);
    }

    pub fn take_back(&mut self, old: ObjectId) {
        if let Some(found) = self.matches.remove(&old) {
            self.taken.remove(&found.new);
            self.states[old] = MatchState::Open;
        }
    }

    /// True if the two are different objects, and neither is matched yet.
    pub fn is_free(&self, old: ObjectId, new: ObjectId) -> bool {
        old != new && !self.matches.contains_key(&old) && !self.taken.contains_key(&new)
    }

    /// Returns the objects with this operation that are not part of a match yet, and that could be one end of a move.
    pub fn unmatched(&self, operation: Operation) -> impl Iterator<Item = ObjectId> {
        self.objects.changing().filter(move |&object| {
            self.objects.all[object].operation == operation
                && (self.sides.stored[object].is_some() || self.sides.planned[object].is_some())
                && !self.matches.contains_key(&object)
                && !self.taken.contains_key(&object)
        })
    }

    /// Returns the old and the new address of a pair.
    pub fn ends(&self, id: PairId) -> (&'a Address, &'a Address) {
        let pair = &self.pairs.all[id];
        (self.objects.address(pair.old), self.objects.address(pair.new))
    }

    pub fn pair_of(&self, found: &Match) -> Option<&Pair> {
        Some(&self.pairs.all[self.pairs.between(found.old, found.new)?])
    }

    /// Returns the pair of `old` and `new`, first making it and working out its evidence if it is new. Returns `None`
    /// if the two cannot be the same object.
    pub fn weigh(&mut self, old: ObjectId, new: ObjectId) -> Option<PairId> {
        let id = self.pairs.add(old, new)?;
        self.weigh_new_pairs();
        (!self.evidence[id].is_ruled_out).then_some(id)
    }

    pub fn weigh_new_pairs(&mut self) {
        for pair in self.pairs.all.iter().skip(self.evidence.len()) {
            self.evidence.push(references::weigh(self.sides, &self.states, pair));
        }
    }

    /// Recomputes the evidence of each pair that has references. Call it after `states` has changed.
    pub fn weigh_references_again(&mut self) {
        for (id, pair) in self
            .pairs
            .all
            .iter_enumerated()
            .filter(|(_, pair)| !pair.references.is_empty())
        {
            self.evidence[id] = references::weigh(self.sides, &self.states, pair);
        }
    }

    /// True if the stored object agrees in every known value with what is planned at its own address, no reference
    /// leaves that in doubt, and no other object is matched to that address.
    pub fn fits_in_place(&self, object: ObjectId) -> bool {
        let Some(id) = self.pairs.between(object, object) else {
            return false;
        };
        let evidence = &self.evidence[id];
        !self.taken.contains_key(&object)
            && !evidence.is_ruled_out
            && !evidence.is_pending
            && evidence.differences.is_empty()
    }
}
