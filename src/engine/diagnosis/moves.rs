//! A move, and why it is believed to be right.

use crate::model::address::Address;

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
    ShiftsWithSiblings,
    /// The object has left the configuration, and only makes room. It is deleted at its new address.
    MakesRoom,
    Vouched,
}

impl Move {
    pub fn makes_room(&self) -> bool {
        self.evidence == Evidence::MakesRoom
    }
}
