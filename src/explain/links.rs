//! A root's part in the transfers between several roots.

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::Address;

/// A transfer as one of its two roots sees it.
#[derive(Debug, Clone)]
pub struct Link {
    pub from: Address,
    pub to: Address,
    pub other_root: String,
    pub is_proven: bool,
}

#[derive(Debug, Default)]
pub struct Links {
    pub own_root: String,
    pub given: Vec<Link>,
    pub received: Vec<Link>,
    /// Indexes into `given`.
    by_source: HashMap<Address, usize>,
}

impl Links {
    pub fn new(own_root: String) -> Self {
        Self {
            own_root,
            ..Self::default()
        }
    }

    /// All roots that one `fix` has to be given for what this one gives; none if it gives nothing.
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

    pub fn of(&self, deleted: &Address) -> Option<&Link> {
        self.by_source.get(deleted).map(|&index| &self.given[index])
    }
}
