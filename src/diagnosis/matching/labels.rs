//! Compares the names and keys in two addresses, for signs that they do or do not mean the same object.

use crate::model::{Address, Key};

/// True if one `for_each` key gives way to another, as `["alice"]` to `["carol"]`.
/// That means one object leaving and another coming, however alike the two keys look.
pub fn swaps_keys(from: &Address, to: &Address) -> bool {
    let is_within = |few: &Address, many: &Address| {
        let mut rest = named_keys(many);
        named_keys(few).all(|key| rest.any(|other| other == key))
    };
    !is_within(from, to) && !is_within(to, from)
}

/// True if each address has a word that the other lacks.
/// `db` to `db_main` only says more about the same thing, but `alice_db` to `bob_db` may name another.
pub fn swaps_words(from: &Address, to: &Address) -> bool {
    let words_of = |address: &Address| {
        let labels = address
            .modules
            .iter()
            .map(|module| module.name.as_str())
            .chain([address.name.as_str()]);
        // By convention a module calls its main resource `this`, so that word says nothing about the object.
        labels
            .chain(named_keys(address))
            .flat_map(words)
            .filter(|word| word != "this")
            .collect::<Vec<_>>()
    };
    let (old, new) = (words_of(from), words_of(to));
    old.iter().any(|word| !new.contains(word)) && new.iter().any(|word| !old.contains(word))
}

pub fn named_keys(address: &Address) -> impl Iterator<Item = &str> {
    address.keys().filter_map(|key| {
        if let Some(Key::Name(name)) = key {
            Some(name.as_str())
        } else {
            None
        }
    })
}

pub fn words(label: &str) -> impl Iterator<Item = String> {
    label
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// What two addresses share. Names and keys were chosen by someone; indexes are only order, and do not count.
#[derive(Clone, Copy, PartialEq)]
pub struct Affinity {
    pub same_label: bool,
    pub same_modules: bool,
    pub same_keys: bool,
}

impl Affinity {
    pub fn of(from: &Address, to: &Address) -> Self {
        Self {
            same_label: from.name == to.name,
            same_modules: from
                .modules
                .iter()
                .map(|module| &module.name)
                .eq(to.modules.iter().map(|module| &module.name)),
            same_keys: from == to || named_keys(from).next().is_some() && named_keys(from).eq(named_keys(to)),
        }
    }

    /// True if this pair of addresses shares everything that the `other` pair shares, and more.
    pub fn exceeds(self, other: Self) -> bool {
        self != other
            && self.same_label >= other.same_label
            && self.same_modules >= other.same_modules
            && self.same_keys >= other.same_keys
    }
}
