//! The journal of a transfer between roots: `transfers/STATE_KEY.json`, under the key of the state that gives.
//!
//! It is written before the first state is, and removed after the last. While it is there, an object may be in two states.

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
    /// True if the giver may have moved to `location`.
    /// Lineage alone cannot tell, as roots split by copying a state share it.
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
