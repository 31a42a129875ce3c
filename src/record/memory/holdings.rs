//! Which objects a state held when it was last read, and which it has lost without an apply.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::model::Address;
use crate::record::memory::contents::{Contents, hash_lineage, object_mark};

/// Each object is known by its *mark*, a short hash of its address. Release 0.3.0 stored only a count of objects, so
/// those objects get the marks `?0`, `?1` and so on, which match any object.
const NAMELESS: char = '?';

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holdings {
    pub objects: usize,
    /// Only release 0.3.0 wrote this. A lineage is now kept as its hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    lineage_hash: Option<String>,
    pub serial: u64,
    /// The serials at which no apply or destroy can have left the state empty. A state that is empty at one of them has
    /// lost its objects.
    pub full_serials: Option<RangeInclusive<u64>>,
    /// The mark of each object.
    pub marks: BTreeSet<String>,
    /// The marks of the objects that the state has lost, and that may still be running.
    pub missing: BTreeSet<String>,
    pub mishap: Option<Mishap>,
    /// True if somebody agreed to go on without the missing objects. Even so, `has_lost` stays true for each address in
    /// `missing`.
    pub is_accepted: bool,
}

impl Holdings {
    /// True if this is the known lineage. If none is known there was no state yet, so any lineage matches.
    pub fn may_have_lineage(&self, lineage: &str) -> bool {
        let known = self.lineage_hash.clone().or(self.lineage.as_deref().map(hash_lineage));
        known.is_none_or(|known| known == hash_lineage(lineage))
    }

    pub fn has_lineage_hash(&self, hash: &str) -> bool {
        self.lineage_hash.as_deref() == Some(hash)
    }

    /// Returns the holdings after a new reading of the state. Objects that have gone count as missing only if there was
    /// a `Mishap`. Otherwise an apply or a state command has removed them on purpose.
    pub fn after_reading(&self, now: &Contents) -> Self {
        let mishap = self.mishap_in(now);
        let mut missing = self.missing.clone();
        if mishap.is_some() {
            missing.extend(self.marks.iter().cloned());
            missing.extend((self.marks.len()..self.objects).map(|number| format!("{NAMELESS}{number}")));
        }
        missing.retain(|mark| match mark.strip_prefix(NAMELESS) {
            // The nameless objects count as restored once the state holds more than half as many objects as it had.
            Some(_) => 2 * now.count() <= self.objects.max(self.missing.len()),
            None => now.get(mark).is_none(),
        });
        Self {
            objects: now.count(),
            lineage: None,
            lineage_hash: (!now.is_missing()).then(|| hash_lineage(&now.stamp.lineage)),
            serial: now.stamp.serial,
            full_serials: Some(0..=now.stamp.serial),
            marks: now.marks().cloned().collect(),
            mishap: mishap
                .or(self.mishap.map(|earlier| {
                    if earlier == Mishap::Deleted {
                        Mishap::PartlyBack
                    } else {
                        earlier
                    }
                }))
                .filter(|_| !missing.is_empty()),
            missing,
            is_accepted: self.is_accepted && mishap.is_none(),
        }
    }

    /// True if creating the object with this mark would build a second copy of something that the state has lost.
    pub fn has_lost(&self, mark: &str) -> bool {
        // If the whole state is gone, any create may be a second copy, since the code may have renamed the object.
        let is_wholly_lost = self.objects == 0 && !self.is_accepted && self.mishap != Some(Mishap::Emptied);
        self.missing.contains(mark)
            || self
                .missing
                .iter()
                .any(|lost| is_wholly_lost || lost.starts_with(NAMELESS))
    }

    /// Marks the objects that a restore drops as missing. A restore raises the serial just as an apply does, so a later
    /// reading would take them for objects that were removed on purpose.
    pub fn lose(&mut self, untracked: impl Iterator<Item = Address>) {
        for address in untracked {
            self.missing.insert(object_mark(&address, None));
            self.mishap = Some(Mishap::OlderVersion);
        }
    }

    pub fn accept_the_loss(&mut self) {
        self.missing.retain(|mark| !mark.starts_with(NAMELESS));
        self.is_accepted = true;
    }

    fn mishap_in(&self, now: &Contents) -> Option<Mishap> {
        let should_be_full = self
            .full_serials
            .as_ref()
            .is_some_and(|serials| serials.contains(&now.stamp.serial));
        if now.is_missing() {
            Some(Mishap::Deleted)
        } else if !self.may_have_lineage(&now.stamp.lineage) {
            Some(Mishap::OtherLineage)
        } else if now.count() == 0 && self.objects > 0 && should_be_full {
            Some(Mishap::Emptied)
        } else {
            (now.stamp.serial < self.serial).then_some(Mishap::OlderVersion)
        }
    }
}

/// How a state has come to lose objects.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mishap {
    Deleted,
    Emptied,
    OtherLineage,
    OlderVersion,
    /// The state was deleted, and the one that has taken its place lacks some of its objects.
    PartlyBack,
}
