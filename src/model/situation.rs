//! The hazards of a whole run: a fair plan in the wrong place, from old code, or without its state.

use std::collections::BTreeMap;

use crate::model::change_id::ChangeId;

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
    LostState(LostState),
}

/// A commit that this checkout lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Commit {
    pub short_id: String,
    pub subject: String,
    /// Such as "2 hours ago".
    pub age: String,
    /// The one to merge, of those that hold it.
    pub branch: String,
    /// Set where it is the team's record that knows it: who applied it, and when.
    pub applied: Option<String>,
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
    /// "is missing", "is empty" or "has another lineage".
    pub condition: &'static str,
    /// How many the last apply left; `None` if its record cannot be read.
    pub objects: Option<usize>,
    /// That apply is known from the team's record.
    pub is_from_the_team: bool,
    /// The id of the newest backup that holds objects.
    pub backup: Option<String>,
    pub versions: Versions,
}

/// Where a backend keeps the earlier versions of a state.
#[derive(Debug, Clone, Default)]
pub enum Versions {
    /// A file that is there.
    File(String),
    /// The command that lists them.
    Command(String),
    Workspace,
    /// It is a local file, and none lies beside it.
    None,
    #[default]
    Unknown,
}

/// What the last apply was to leave in a state. tfguard is gone before that apply ends.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct LastApply {
    pub objects: usize,
    /// Absent where the apply was to make the state.
    pub lineage: Option<String>,
    /// If the state is empty at one of these serials, it was not emptied by that apply failing, nor by a later destroy.
    pub full_serials: Option<std::ops::RangeInclusive<u64>>,
}

/// How many objects a plan finds, and what it does to them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub before: usize,
    pub after: usize,
    pub created: usize,
    /// Neither created nor destroyed.
    pub kept: usize,
    pub changed: usize,
}
