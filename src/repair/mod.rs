//! Works out a repair, which keeps objects that a plan would destroy: the edit of a state, or the `moved` blocks that
//! do the same. A *rehearsal* tries the repair in a plan of a copy of the state, and `review` judges the result.
//!
//! Nothing here changes a file or a state. `fix` runs the rehearsals and makes the repair.

pub mod blocks;
pub mod edit;
pub mod inputs;
pub mod lifting;
pub mod review;
mod rework;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::core::Change;
use crate::diagnosis::{CauseId, Evidence, Move};
use crate::explain::{Adoption, Assessment};
use crate::model::Address;
use crate::terraform::State;

pub use blocks::Method;
pub use inputs::{InputChange, InputTrial};
pub use rework::{By, Duplicate, Retyping, Rework, import_blocks, moved_block};

pub struct Proposal {
    pub before: Assessment,
    /// The state that everything was rehearsed on; `None` if there was nothing to rehearse.
    pub base: Option<State>,
    pub moved: Option<Repair>,
    /// The same moves with adoptions added, which write new `keepers` or `triggers` into the state. The user has to
    /// consent to the adoptions separately.
    pub adopted: Option<Repair>,
    pub dropped: Vec<Objection>,
}

/// A rehearsed repair. Its moves and adoptions name each object by its address in the real state, before any edit.
pub struct Repair {
    pub moves: Vec<Move>,
    pub adoptions: Vec<Adoption>,
    pub rework: Rework,
    pub after: Assessment,
    /// This is set if the moves save nothing until the user changes these inputs too.
    pub with_inputs: Option<InputTrial>,
}

/// Why a repair is dropped. The objects are named by their addresses.
#[derive(Debug)]
pub enum Objection {
    Destroys(Vec<String>),
    /// After the repair Terraform would no longer track these objects. Either the provider does not find them at their
    /// new address, as in another account or region, or a `removed` block forgets them and nothing takes over.
    LosesTrackOf(Vec<String>),
    SavesNothing(Vec<String>),
    ReplacedAllTheSame(Vec<String>),
    /// A change of type failed. This holds the old type, and why the last attempt failed.
    RetypeFailed(String, String),
    /// This address looks like a duplicate of another, but is not forgotten, since their provider configurations
    /// differ. Equal ids in two accounts or on two servers are two objects.
    HasAnotherProvider(String),
    AdoptionSavesNothing,
    AdoptionFailed(String),
}

impl Repair {
    /// True if the repair moves, retypes or forgets an object, rather than only adopting values.
    pub fn relocates(&self) -> bool {
        !self.moves.is_empty() || !self.rework.is_empty()
    }

    /// The moves, and the changes of type as if they were moves.
    pub fn relocations(&self) -> Vec<Move> {
        let retyped = self.rework.relocations().map(|(from, to)| Move {
            from: from.clone(),
            to: to.clone(),
            evidence: Evidence::Vouched,
            cause: None,
        });
        self.moves.iter().cloned().chain(retyped).collect()
    }

    /// Returns the assessment as it would be once the user has also changed the inputs in `with_inputs`.
    pub fn at_best(&self) -> &Assessment {
        self.with_inputs.as_ref().map_or(&self.after, |trial| &trial.after)
    }

    /// Returns the objects that even `at_best` destroys, by their addresses in the real state and their deposed keys.
    pub fn still_destroyed(&self) -> BTreeSet<(Address, Option<String>)> {
        destroyed_objects(self.at_best(), &self.relocations())
    }
}

/// True if the real plan destroys and creates the same objects as its rehearsal did. Destroyed objects are compared by
/// id, since a `moved` block can change their address.
pub fn agrees(rehearsed: &Assessment, real: &Assessment) -> bool {
    let effect = |assessment: &Assessment| {
        let identity = |change: &Change| {
            (
                change.address.resource_type.clone(),
                change.address.knowledge().id_of(&change.before).to_owned(),
                change.deposed.clone(),
            )
        };
        let mut destroyed: Vec<_> = assessment.plan.destroyed().map(identity).collect();
        destroyed.sort();
        (
            destroyed,
            assessment
                .plan
                .created()
                .map(|change| change.name.clone())
                .collect::<BTreeSet<_>>(),
        )
    };
    effect(rehearsed) == effect(real)
}

/// Returns a function that maps an address in the plan of `assessment` back to the object's address in the real state.
/// That plan was made from a copy of the state in which `moves` had been made.
pub fn origin<'a>(assessment: &'a Assessment, moves: &'a [Move]) -> impl Fn(&Address) -> Address + 'a {
    let stored = assessment.plan.stored_addresses();
    let sources: HashMap<&Address, &Address> = moves.iter().map(|step| (&step.to, &step.from)).collect();
    move |planned| {
        let edited = stored.get(planned).copied().unwrap_or(planned);
        sources.get(edited).copied().unwrap_or(edited).clone()
    }
}

pub fn destroyed_objects(assessment: &Assessment, moves: &[Move]) -> BTreeSet<(Address, Option<String>)> {
    let origin = origin(assessment, moves);
    assessment
        .plan
        .destroyed()
        .map(|change| (origin(&change.address), change.deposed.clone()))
        .collect()
}

/// Combines two rounds of moves into one set that starts from the real state. The `later` moves were found in
/// `assessment`, which is of the plan after the `earlier` moves.
pub fn followed_by(earlier: &[Move], assessment: &Assessment, later: &[Move]) -> Vec<Move> {
    let origin = origin(assessment, earlier);
    let later = later.iter().map(|step| Move {
        from: origin(&step.from),
        ..step.clone()
    });
    let by_source: BTreeMap<Address, Move> = earlier
        .iter()
        .cloned()
        .chain(later)
        .map(|step| (step.from.clone(), step))
        .collect();
    by_source.into_values().filter(|step| step.from != step.to).collect()
}

/// What came of rehearsing the advice for one cause.
pub struct Trial {
    pub cause: CauseId,
    /// The inputs that were changed for this cause, if that was the advice.
    pub inputs: Vec<InputChange>,
    /// True if the advice for several causes was rehearsed together to get this result.
    pub is_joint: bool,
    /// True if `fix` has more to repair once the advice is followed.
    pub opens_a_repair: bool,
    pub saved: usize,
    pub still_destroyed: Vec<String>,
}

/// How `fix` leaves a root, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Repaired,
    /// The root needed no repair, or this is a dry run and it would pass after one.
    Passes,
    RepairedInPart,
    StillRefused,
    Failed,
}

impl Status {
    pub fn of(is_refused: bool, is_repaired: bool) -> Self {
        match (is_refused, is_repaired) {
            (true, true) => Self::RepairedInPart,
            (true, false) => Self::StillRefused,
            (false, true) => Self::Repaired,
            (false, false) => Self::Passes,
        }
    }
}
