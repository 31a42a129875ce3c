//! Lists what can be wrong with a whole run: it is in the wrong place, comes from old code, or has lost its state.

use std::collections::BTreeMap;

use crate::core::{ChangeId, Effect, Plan};
use crate::model::environment;
use crate::record::{Commit, Mishap};
use crate::terraform::Versions;

#[derive(Debug, Clone)]
pub enum Circumstance {
    /// The var-file `used` is named for another environment, and the unused `meant` is named for this state.
    WrongVarFile {
        used: String,
        meant: String,
    },
    /// Earlier applies show that the var-file `used` belongs to the state `owner`, and `meant` to this state.
    OthersVarFile {
        used: String,
        owner: String,
        meant: String,
    },
    /// The policy lists the var-file `used` for the environment `owner`, and this state is in `own`, which has `meant`.
    DeclaredVarFile {
        used: String,
        owner: String,
        own: String,
        meant: Option<String>,
    },
    /// The refresh found `count` objects that have the names in the state, but another account or another uid.
    OtherObjects {
        count: usize,
        example: String,
        difference: String,
    },
    /// This plan is targeted, and a plan without targets no longer finds `count` objects, which is most of the state.
    MostHasVanished {
        count: usize,
    },
    /// `init` has just copied the state here from the one with this name.
    CopiedState {
        from: String,
    },
    /// The checkout lacks newer work. The map holds the work that each change undoes.
    Behind(BTreeMap<ChangeId, UndoneWork>),
    /// There is a sign of newer work, and the text says why that work cannot be read.
    MayBeBehind(String),
    LostState(LostState),
    /// Any other circumstance, with the text that its check wrote for the report.
    Described(Description),
}

#[derive(Debug, Clone)]
pub struct Description {
    pub effect: Effect,
    /// These words follow "STOPPED:".
    pub headline: String,
    /// This sentence says how tfguard knows.
    pub evidence: String,
    /// This sentence says what the user can do instead, without losing anything.
    pub remedy: String,
}

impl Description {
    pub fn misplaced(headline: String, evidence: String, remedy: &str) -> Circumstance {
        Circumstance::Described(Self {
            effect: Effect::Misplaced,
            headline,
            evidence,
            remedy: remedy.to_owned(),
        })
    }
}

impl Circumstance {
    pub fn effect(&self) -> Effect {
        match self {
            Self::WrongVarFile { .. }
            | Self::OthersVarFile { .. }
            | Self::DeclaredVarFile { .. }
            | Self::OtherObjects { .. }
            | Self::MostHasVanished { .. }
            | Self::CopiedState { .. } => Effect::Misplaced,
            Self::Behind(_) | Self::MayBeBehind(_) => Effect::Stale,
            Self::LostState(_) => Effect::StateLost,
            Self::Described(description) => description.effect,
        }
    }

    /// If another environment's var-file was passed, returns the name of that environment, and then of the state's own.
    pub fn mixed_environments(&self) -> Option<(String, String)> {
        match self {
            Self::WrongVarFile { used, meant } | Self::OthersVarFile { used, meant, .. } => {
                Some((environment::of_var_file(used), environment::of_var_file(meant)))
            }
            Self::DeclaredVarFile { owner, own, .. } => Some((owner.clone(), own.clone())),
            _ => None,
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
    /// The attribute that the commit set, or `None` if the commit added or removed the object.
    pub attribute: Option<String>,
    pub is_a_removal: bool,
}

#[derive(Debug, Clone)]
pub struct LostState {
    pub mishap: Mishap,
    /// How many objects the state has lost, or `None` if tfguard's memory of the state cannot be read.
    pub objects: Option<usize>,
    /// True if the team's record knows the state too.
    pub is_from_the_team: bool,
    /// The id of the newest backup that holds objects.
    pub backup: Option<String>,
    pub versions: Versions,
}
