//! Turns an accidental destruction into a harmless plan, and proves it on a copy of the state first.

pub mod adoption;
pub mod blocks;
pub mod edit;

use std::collections::BTreeSet;

use adoption::Adoption;
use foldhash::HashMap;

use super::assessment::Case;
use super::diagnosis::moves::Move;
use crate::model::address::Address;
use crate::model::plan::Change;
use crate::model::state::State;

pub struct Proposal {
    pub before: Case,
    /// The state that everything was rehearsed on; `None` if there was nothing to rehearse.
    pub base: Option<State>,
    pub moved: Option<Repair>,
    /// The same moves, and adoptions on top. They need a consent of their own.
    pub adopted: Option<Repair>,
    pub dropped: Vec<String>,
}

/// A rehearsed repair. Its moves and adoptions name objects by where the real state keeps them.
pub struct Repair {
    pub moves: Vec<Move>,
    pub adoptions: Vec<Adoption>,
    pub after: Case,
}

impl Repair {
    /// By their addresses in the real state, with their deposed keys.
    pub fn still_destroyed(&self) -> impl Iterator<Item = (Address, Option<String>)> {
        destroyed_objects(&self.after, &self.moves).into_iter()
    }
}

/// Whether a real plan does what its rehearsal did. Objects are told by id, as a block can carry one to a new address.
pub fn agrees(rehearsed: &Case, real: &Case) -> bool {
    let effect = |case: &Case| {
        let identity = |change: &Change| {
            (
                change.address.resource_type.clone(),
                change.address.knowledge().id_of(&change.before).to_owned(),
                change.deposed.clone(),
            )
        };
        let mut destroyed: Vec<_> = case.plan.destroyed().map(identity).collect();
        destroyed.sort();
        (destroyed, case.plan.created().map(|change| change.name.clone()).collect::<BTreeSet<_>>())
    };
    effect(rehearsed) == effect(real)
}

/// Leads from an address in the plan of a state edited by `moves` back to the address in the real state.
pub fn origin<'a>(case: &'a Case, moves: &'a [Move]) -> impl Fn(&Address) -> Address + 'a {
    let stored = case.plan.stored_addresses();
    let sources: HashMap<&Address, &Address> = moves.iter().map(|step| (&step.to, &step.from)).collect();
    move |planned| {
        let edited = stored.get(planned).copied().unwrap_or(planned);
        sources.get(edited).copied().unwrap_or(edited).clone()
    }
}

pub fn destroyed_objects(case: &Case, moves: &[Move]) -> BTreeSet<(Address, Option<String>)> {
    let origin = origin(case, moves);
    case.plan.destroyed().map(|change| (origin(&change.address), change.deposed.clone())).collect()
}
