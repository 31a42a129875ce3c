//! Defines a move, with the evidence that it is right, and a change of type, which takes more than a move.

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
    /// The cause that this move repairs. It is `None` for objects that move along without being destroyed themselves.
    pub cause: Option<CauseId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Evidence {
    Values {
        /// The path of an equal name, as far as it may be shown.
        same_name: Option<String>,
        /// An object that both the old and the new object refer to.
        refers_to: Option<String>,
        /// How many attributes are equal, and which ones are not.
        equal: usize,
        differing: Vec<String>,
    },
    /// The object has the same relative address in this module, which moved as a whole.
    Module(String),
    /// The matched object at this address refers to it, both before and after the move.
    UsedBy(String),
    ChangedName {
        attribute: String,
        sameness: Sameness,
        /// True if the name may be updated in place. If not, an input must restore the name for the move to help.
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
    /// Both names have the same words, though spelt differently or given as a prefix.
    Words,
    /// Both objects have the same label in this attribute.
    Label(String),
    /// The object at this address refers to it, both before and after the change.
    User(String),
}

/// An object that is now declared under another type. If one object becomes several, each has its own `Retype`.
#[derive(Debug, Clone)]
pub struct Retype {
    pub from: Address,
    pub to: Address,
    /// How the object is carried over to the new type, or `None` if the two types only look alike.
    pub carry: Option<Carry>,
    /// The id to import the object by, or `None` if the plan does not hold it.
    pub import_id: Option<String>,
    /// True if the id is a secret elsewhere in the plan. It can then be used, but not shown or written to a file.
    pub is_id_secret: bool,
    /// The words of a command that prints the id; empty if none is known.
    pub lookup: Vec<String>,
}

impl Retype {
    pub fn shown_id(&self) -> Option<&str> {
        self.import_id.as_deref().filter(|_| !self.is_id_secret)
    }

    /// True if this change of type cannot be made until the user gives the import id.
    pub fn lacks_its_id(&self) -> bool {
        self.import_id.is_none() && matches!(self.carry, None | Some(Carry::Import))
    }
}

impl Move {
    pub fn makes_room(&self) -> bool {
        self.evidence == Evidence::MakesRoom
    }
}
