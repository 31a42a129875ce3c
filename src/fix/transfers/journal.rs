//! The journal of a transfer of objects from one root (the *giver*) to others (the *receivers*). It is stored as
//! `transfers/STATE_KEY.json`, under the key of the giver's state.
//!
//! The journal is written before any state is changed, and removed after the last state is written. While the journal
//! exists, an object may be in two states.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::platform::{Store, TRANSFERS};
use crate::terraform::{Location, RootRecord, StoredPath};

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    /// The lineage of the giver's state. If a local state's directory is moved, its key changes but its lineage stays.
    #[serde(default)]
    pub lineage: Option<String>,
    #[serde(default)]
    pub directory: Option<StoredPath>,
    pub receivers: Vec<Receiver>,
}

#[derive(Serialize, Deserialize)]
pub struct Receiver {
    pub root: RootRecord,
    #[serde(default)]
    pub lineage: Option<String>,
    pub objects: Vec<JournalledObject>,
}

#[derive(Serialize, Deserialize)]
pub struct JournalledObject {
    pub from: String,
    pub to: String,
    pub fingerprint: String,
}

impl Journal {
    /// True if the giver's directory may have been moved, so that its state is now at `location`. The lineage alone
    /// cannot tell, because roots that were split by copying a state have the same lineage.
    fn may_have_moved_to(&self, location: &Location) -> bool {
        self.directory
            .as_ref()
            .is_some_and(|directory| !directory.path().exists())
            && self
                .receivers
                .iter()
                .all(|receiver| receiver.root.location.key != location.key)
    }
}

impl Store {
    /// Writes the journal, and returns its path.
    pub fn open_journal(&self, giver: &Location, journal: &Journal) -> Result<PathBuf> {
        self.rows(TRANSFERS).put(&giver.key, journal)?;
        Ok(self.rows(TRANSFERS).path(&giver.key))
    }

    /// Returns the giver's journal and its path, if any. Calls `lineage` only if there is a journal under another key.
    pub fn unfinished_transfer(
        &self,
        giver: &Location,
        lineage: impl Fn() -> Result<Option<String>>,
    ) -> Result<Option<(Journal, PathBuf)>> {
        let rows = self.rows(TRANSFERS);
        if let Some(journal) = rows.get(&giver.key)? {
            return Ok(Some((journal, rows.path(&giver.key))));
        }
        for key in rows.keys() {
            if let Some(journal) = rows.get::<Journal>(&key)?
                && journal.may_have_moved_to(giver)
                && journal.lineage == lineage()?
            {
                return Ok(Some((journal, rows.path(&key))));
            }
        }
        Ok(None)
    }

    pub fn close_journal(&self, file: &Path) -> Result<()> {
        Ok(fs::remove_file(file)?)
    }
}
