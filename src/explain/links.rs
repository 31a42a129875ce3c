//! This module records the *transfers* that one root module takes part in. In a transfer, one root deletes an object
//! and another root creates what is, or may be, the same object.

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::Address;

/// A `Link` is a transfer as one of its two roots sees it.
#[derive(Debug, Clone)]
pub struct Link {
    pub from: Address,
    pub to: Address,
    pub other_root: String,
    /// False if only the user can say that the two addresses are the same object.
    pub is_proven: bool,
}

#[derive(Debug, Default)]
pub struct Links {
    pub own_root: String,
    pub given: Vec<Link>,
    pub received: Vec<Link>,
    /// This map gives the index in `given` of the first link from each address.
    by_source: HashMap<Address, usize>,
}

impl Links {
    pub fn new(own_root: String) -> Self {
        Self {
            own_root,
            ..Self::default()
        }
    }

    /// Returns the roots to pass to `tfguard fix` together: this one, and each that an object moves to from here.
    /// The list is empty if no object leaves this root.
    pub fn roots(&self) -> Vec<&str> {
        let others = self.given.iter().map(|link| link.other_root.as_str()).unique();
        self.given
            .first()
            .map(|_| self.own_root.as_str())
            .into_iter()
            .chain(others)
            .collect()
    }

    pub fn give(&mut self, link: Link) {
        self.by_source.entry(link.from.clone()).or_insert(self.given.len());
        self.given.push(link);
    }

    /// Returns the transfer of the object that this root deletes at this address, if there is one.
    pub fn of(&self, deleted: &Address) -> Option<&Link> {
        self.by_source.get(deleted).map(|&index| &self.given[index])
    }
}
