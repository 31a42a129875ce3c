//! The hazards of a whole run: a fair plan in the wrong place, from old code, or without its state.

use std::collections::BTreeMap;

use crate::core::{ChangeId, Effect, Plan};
use crate::record::{Commit, Mishap};
use crate::terraform::Versions;

#[derive(Debug, Clone)]
pub enum Circumstance {
    /// `used` is named for another environment, and `meant` for this state.
    WrongVarFile {
        used: String,
        meant: String,
    },
    /// The team's record has `used` for the state `owner`, and `meant` for this one.
    OthersVarFile {
        used: String,
        owner: String,
        meant: String,
    },
    /// The refresh found this many other objects under the names that the state knew.
    OtherObjects {
        count: usize,
        example: String,
        difference: String,
    },
    /// The plan is a part of one whose refresh no longer finds this many objects, which is most of the state.
    MostHasVanished {
        count: usize,
    },
    /// `init` has just copied the state here from the one with this name.
    CopiedState {
        from: String,
    },
    /// The work that the plan undoes in each object.
    Behind(BTreeMap<ChangeId, UndoneWork>),
    /// There is a sign of newer work, and this says why it cannot be read.
    MayBeBehind(String),
    LostState(LostState),
}

impl Circumstance {
    pub fn effect(&self) -> Effect {
        match self {
            Self::WrongVarFile { .. }
            | Self::OthersVarFile { .. }
            | Self::OtherObjects { .. }
            | Self::MostHasVanished { .. }
            | Self::CopiedState { .. } => Effect::Misplaced,
            Self::Behind(_) | Self::MayBeBehind(_) => Effect::Stale,
            Self::LostState(_) => Effect::StateLost,
        }
    }

    /// Returns the changes that this circumstance makes a hazard of.
    pub fn objects(&self, plan: &Plan) -> Vec<ChangeId> {
        match self {
            Self::Behind(undone) => undone.keys().copied().collect(),
            Self::MayBeBehind(_) => plan.changes_of_existing_objects().collect(),
            _ => plan.changed().map(|(id, _)| id).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct UndoneWork {
    pub commit: Commit,
    /// The attribute that it set; `None` if it added or removed the object.
    pub attribute: Option<String>,
    pub is_a_removal: bool,
}

#[derive(Debug, Clone)]
pub struct LostState {
    pub mishap: Mishap,
    /// How many objects it has lost. `None` if what is remembered of it cannot be read.
    pub objects: Option<usize>,
    /// The team's record knows the state too.
    pub is_from_the_team: bool,
    /// The id of the newest backup that holds objects.
    pub backup: Option<String>,
    pub versions: Versions,
}
