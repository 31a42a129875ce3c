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
        /// The path of a name that is equal in both objects. It is cut short where the full path could show a secret.
        same_name: Option<String>,
        /// An object that both the old and the new object refer to.
        refers_to: Option<String>,
        /// How many attributes are equal, and which ones are not.
        equal: usize,
        differing: Vec<String>,
    },
    /// The object has the same relative address in this module, which moved as a whole.
    Module(String),
    /// The object at this address, which is itself matched, refers to the moved object both before and after the move.
    UsedBy(String),
    ChangedName {
        attribute: String,
        sameness: Sameness,
        /// True if the name may be updated in place. If not, the move only helps once an input restores the old name.
        may_be_updated: bool,
    },
    ShiftsWithSiblings,
    /// The object has left the configuration, and is moved only to free its address for another object. It is then
    /// deleted at its new address.
    MakesRoom,
    Vouched,
}

/// The evidence that an old and a new object are the same, although their names differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sameness {
    /// Both names have the same words, though spelt differently or given as a prefix.
    Words,
    /// Both objects have the same label, such as a `Name` tag, in this attribute.
    Label(String),
    /// The object at this address referred to the old object, and now refers to the new one.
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
    /// The words of a shell command that looks up the import id. The list is empty if no such command is known.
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
