//! Finds the same object at a new address, on values and references and never on order.
//!
//! One wrong move can swap two volumes' data and still plan clean, so whatever is in doubt stays unmatched.

mod candidates;
mod chains;
mod identity;
mod profile;
mod references;
mod retype;
mod solver;
mod structure;
mod support;
mod unproven;

use std::collections::BTreeMap;

use candidates::Candidates;
use foldhash::HashMap;
use solver::Solver;

use super::Move;
use super::objects::Objects;
use crate::model::address::Address;
use crate::model::plan::Operation;

#[derive(Debug, Default)]
pub struct Matched {
    /// By the stored object.
    pub pairs: BTreeMap<usize, Pair>,
    chains: Vec<chains::Chain>,
    /// The same object under another type.
    retyped: HashMap<usize, usize>,
    predecessors: HashMap<usize, usize>,
    pub doubts: HashMap<usize, Doubt>,
    /// Groups of (stored, planned) pairs that only the user can vouch for.
    pub unproven: Vec<Vec<(usize, usize)>>,
}

#[derive(Debug, Clone)]
pub struct Pair {
    pub new: usize,
    evidence: String,
    /// It follows from another move, so it holds even if nothing of its own is destroyed.
    is_companion: bool,
}

/// Why a deleted object was not matched to a new one that resembles it.
#[derive(Debug, Clone)]
pub enum Doubt {
    Ambiguous(Vec<Address>),
    Differs { other: Address, attribute: String },
}

pub fn find(objects: &Objects) -> Matched {
    let mut solver = Solver::new(objects, Candidates::new(objects));
    solver.solve();
    let chains = chains::settle(&mut solver);
    let retyped = retype::find(&solver);
    let is_unexplained = |old: &usize| !solver.pairs.contains_key(old) && !retyped.contains_key(old);
    let deleted = (0..objects.plan.changes.len())
        .filter(|&old| objects.all[old].operation == Operation::Delete || solver.taken.contains_key(&old));
    let doubts = deleted.filter(is_unexplained).filter_map(|old| Some((old, solver.doubt(old)?))).collect();
    let predecessors = solver
        .taken
        .iter()
        .map(|(&new, &old)| (new, old))
        .chain(retyped.iter().map(|(&old, &new)| (new, old)))
        .collect();
    let unproven = unproven::find(&solver);
    Matched { pairs: solver.pairs, chains, retyped, predecessors, doubts, unproven }
}

impl Matched {
    pub fn successor(&self, old: usize) -> Option<usize> {
        self.pairs.get(&old).map(|pair| pair.new).or_else(|| self.retyped.get(&old).copied())
    }

    pub fn predecessor(&self, new: usize) -> Option<usize> {
        self.predecessors.get(&new).copied()
    }

    /// Another object belongs at its address, and it has no new one.
    pub fn is_displaced(&self, old: usize) -> bool {
        self.predecessors.contains_key(&old) && !self.pairs.contains_key(&old)
    }

    pub fn moves(&self, objects: &Objects, cause_of: &HashMap<usize, usize>) -> Vec<Move> {
        let mut moves = Vec::new();
        for chain in &self.chains {
            let cause = chain.sources.iter().find_map(|source| cause_of.get(source).copied());
            let step = |old: usize, to: &Address, evidence: &str, makes_room| Move {
                from: objects.address(old).clone(),
                to: to.clone(),
                evidence: evidence.to_owned(),
                cause,
                makes_room,
            };
            moves.extend(
                chain.displaced.iter().map(|(old, to)| step(*old, to, "no longer declared; it is deleted there", true)),
            );
            moves.extend(
                chain
                    .sources
                    .iter()
                    .rev()
                    .map(|old| step(*old, objects.address(self.pairs[old].new), &self.pairs[old].evidence, false)),
            );
        }
        moves
    }
}
