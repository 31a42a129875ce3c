//! When a pair that looks alike may be moved, and when only the user can say that it is the same object.
//!
//! A rehearsal cannot tell: Bob's new password plans just as cleanly when it is given Alice's old one.

use itertools::Itertools;

use super::candidates::Edge;
use super::solver::Solver;
use crate::model::address::{Address, Key};
use crate::model::knowledge::attributes::{Meaning, attribute};
use crate::model::knowledge::catalog;
use crate::model::plan::Change;
use crate::model::value;

/// Attributes whose content is whatever the author put there, which may be a name or just a version.
const FREE_FORM: [&str; 4] = ["input", "keepers", "triggers", "triggers_replace"];
/// Keepers with these words in their key say when to replace an object, not which object it is.
const SCHEDULE_WORDS: [&str; 8] = ["rotat", "version", "generation", "revision", "date", "time", "epoch", "serial"];
/// Words in the name of a type that holds data or a secret, for the types that the catalog does not list.
const HOLDER_WORDS: [&str; 17] = [
    "bucket", "bytes", "cluster", "database", "disk", "droplet", "instance", "key", "machine", "password", "secret",
    "server", "snapshot", "storage", "string", "token", "volume",
];
/// A type that ends in one of these only belongs to a holder.
const ACCESSORY_WORDS: [&str; 6] = ["association", "attachment", "binding", "member", "policy", "rule"];

impl Solver<'_> {
    pub fn needs_the_users_word(&self, number: usize) -> bool {
        let (edge, reading) = (&self.candidates.edges[number], &self.readings[number]);
        let (from, to) = (self.objects.address(edge.old), self.objects.address(edge.new));
        if reading.follows_own_key {
            return false;
        }
        if swaps_keys(from, to) {
            return !self.has_telling_name(edge) || !self.is_named_by_instance(number);
        }
        if self.has_telling_name(edge) {
            return false;
        }
        if holds_data_or_a_secret(self.objects.all[edge.old]) {
            return swaps_words(from, to) || self.changes_place_among_siblings(edge);
        }
        // Such as the attachment of a volume that is itself in doubt.
        reading.is_pending && swaps_words(from, to)
    }

    /// Whether the two have an equal name, label or trigger that could say which object this is.
    pub fn has_telling_name(&self, edge: &Edge) -> bool {
        let Some((path, _)) = &edge.comparison.anchor else { return false };
        if !FREE_FORM.contains(&attribute(path)) || !holds_data_or_a_secret(self.objects.all[edge.old]) {
            return true;
        }
        let known = self.candidates.planned[edge.new].iter().flat_map(|profile| &profile.known);
        let mut own = known.filter(|(other, _)| attribute(other) == attribute(path));
        own.any(|(key, values)| {
            let has_a_word = |value: &str| value.split(|c: char| !c.is_alphabetic()).any(|word| word.len() >= 3);
            !SCHEDULE_WORDS.iter().any(|word| key.to_lowercase().contains(word))
                && values.iter().any(|value| has_a_word(value))
        })
    }

    /// Whether the two have an equal name that the provider itself goes by.
    pub fn has_proper_name(edge: &Edge) -> bool {
        edge.comparison.anchor.as_ref().is_some_and(|(path, _)| !FREE_FORM.contains(&attribute(path)))
    }

    /// Whether the equal name belongs to this instance, and is not the same for any key that the block could have.
    fn is_named_by_instance(&self, number: usize) -> bool {
        let (edge, reading) = (&self.candidates.edges[number], &self.readings[number]);
        let Some((path, meaning)) = &edge.comparison.anchor else { return false };
        if *meaning == Meaning::Name && Self::has_proper_name(edge) && !path.ends_with("_prefix") {
            return true;
        }
        let varies = !self.is_uniform(edge.old, true, path) || !self.is_uniform(edge.new, false, path);
        let trail = self.objects.trail(edge.new, attribute(path));
        if trail.own_key_levels.is_empty() {
            return varies;
        }
        let old_keys: Vec<&str> = named_keys(self.objects.address(edge.old)).collect();
        let is_new = |key: Option<&Key>| matches!(key, Some(Key::Name(name)) if !old_keys.contains(&name.as_str()));
        let mut changed_levels = self.objects.address(edge.new).keys().positions(is_new);
        // A key that only picks another object proves nothing while that object is in doubt.
        changed_levels.all(|level| trail.own_key_levels.contains(&level)) && (varies || !reading.is_pending)
    }

    fn changes_place_among_siblings(&self, edge: &Edge) -> bool {
        let (from, to) = (self.objects.address(edge.old), self.objects.address(edge.new));
        let has_siblings = self.objects.resource(edge.old).stored.has_several_keys()
            || self.objects.resource(edge.new).planned.has_several_keys();
        let spells_key = |keyed: &Address, other: &Address| match &keyed.key {
            Some(Key::Name(key)) => words(key).all(|word| words(&other.name).contains(&word)),
            _ => false,
        };
        let shifts_module = from.module_block() == to.module_block()
            && from
                .modules
                .iter()
                .zip(&to.modules)
                .any(|(old, new)| old.key.is_some() && new.key.is_some() && old.key != new.key);
        shifts_module || from.key != to.key && has_siblings && !spells_key(from, to) && !spells_key(to, from)
    }
}

pub fn holds_data_or_a_secret(change: &Change) -> bool {
    let resource_type = &change.address.resource_type;
    let last_word = resource_type.rsplit('_').next().unwrap_or_default();
    let sounds_like_it =
        resource_type.split('_').any(|word| HOLDER_WORDS.contains(&word)) && !ACCESSORY_WORDS.contains(&last_word);
    // A secret that it was only given, as a trigger for example, is not its own to hand over.
    let has_own_secret = || {
        let mut marks = change.before_sensitive.as_object().into_iter().flatten();
        marks.any(|(name, marked)| {
            !FREE_FORM.contains(&name.as_str())
                && name != "output"
                && value::is_marked(marked, &[])
                && !change.before[name].is_null()
        })
    };
    sounds_like_it || catalog::what_is_lost(resource_type).is_some() || has_own_secret()
}

/// `["alice"]` gone and `["carol"]` new is one leaving and one coming, however alike the two keys look.
pub fn swaps_keys(from: &Address, to: &Address) -> bool {
    let is_within = |few: &Address, many: &Address| {
        let mut rest = named_keys(many);
        named_keys(few).all(|key| rest.any(|other| other == key))
    };
    !is_within(from, to) && !is_within(to, from)
}

/// `db` to `db_main` only says more about the same thing; `alice_db` to `bob_db` may name another.
pub fn swaps_words(from: &Address, to: &Address) -> bool {
    let words_of = |address: &Address| {
        let labels = address.modules.iter().map(|module| module.name.as_str()).chain([address.name.as_str()]);
        // `this` is what a module calls its one resource, for want of a name.
        labels.chain(named_keys(address)).flat_map(words).filter(|word| word != "this").collect::<Vec<_>>()
    };
    let (old, new) = (words_of(from), words_of(to));
    old.iter().any(|word| !new.contains(word)) && new.iter().any(|word| !old.contains(word))
}

pub fn named_keys(address: &Address) -> impl Iterator<Item = &str> {
    address.keys().filter_map(|key| if let Some(Key::Name(name)) = key { Some(name.as_str()) } else { None })
}

fn words(label: &str) -> impl Iterator<Item = String> {
    label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}
