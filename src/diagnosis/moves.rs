//! A move, and why it is believed to be right; and a change of type, which takes more than a move.

use crate::model::{Address, Carry};

index_vec::define_index_type! {
    /// An entry of `Diagnosis::causes`.
    pub struct CauseId = usize;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub from: Address,
    pub to: Address,
    pub evidence: Evidence,
    /// `None` for companions, which go along without being destroyed themselves.
    pub cause: Option<CauseId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Evidence {
    Values {
        /// The path of an equal name, as far as it may be shown.
        same_name: Option<String>,
        /// An object that both refer to.
        refers_to: Option<String>,
        /// How many attributes are equal, and which ones are not.
        equal: usize,
        differing: Vec<String>,
    },
    /// It has the same address in a module that moved as a whole.
    Module(String),
    /// This matched object uses it, before and after.
    UsedBy(String),
    ChangedName {
        attribute: String,
        sameness: Sameness,
        /// If not, the move only keeps the object together with an input that restores the name.
        may_be_updated: bool,
    },
    ShiftsWithSiblings,
    /// The object has left the configuration, and only makes room. It is deleted at its new address.
    MakesRoom,
    Vouched,
}

/// What shows that an object with another name is the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sameness {
    /// The name has the same words, in another spelling or as a prefix.
    Words,
    /// The attribute of an equal label.
    Label(String),
    /// This object uses it, before and after.
    User(String),
}

/// An object under another type. Where one becomes several, each has its own.
#[derive(Debug, Clone)]
pub struct Retype {
    pub from: Address,
    pub to: Address,
    /// `None` where the two types only look alike.
    pub carry: Option<Carry>,
    /// Absent where the plan does not hold it.
    pub import_id: Option<String>,
    /// It is a secret somewhere else in the plan, so it can be used, but neither shown nor written into a file.
    pub is_id_secret: bool,
    /// The words of a command that prints the id; empty if none is known.
    pub lookup: Vec<String>,
}

impl Retype {
    pub fn shown_id(&self) -> Option<&str> {
        self.import_id.as_deref().filter(|_| !self.is_id_secret)
    }

    /// Whether it cannot be made until the user gives the id.
    pub fn lacks_its_id(&self) -> bool {
        self.import_id.is_none() && matches!(self.carry, None | Some(Carry::Import))
    }
}

impl Move {
    pub fn makes_room(&self) -> bool {
        self.evidence == Evidence::MakesRoom
    }
}
