//! What one command in a directory leaves for a later apply there to know: `roots/HASH.json`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::situation::Migration;
use crate::formats::backend::key;
use crate::store::{Store, StoredPath, read_record, write_record};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RootNotes {
    /// Until the next apply.
    pub migration: Option<Migration>,
    /// The var-files outside the directory that its last saved plans were made with.
    pub var_files: Vec<StoredPath>,
}

impl Store {
    pub fn root_notes(&self, directory: &Path) -> Result<RootNotes> {
        let file = self.notes_file(directory);
        if file.exists() {
            read_record(&file)
        } else {
            Ok(RootNotes::default())
        }
    }

    pub fn change_root_notes(&self, directory: &Path, change: impl FnOnce(&mut RootNotes)) -> Result<()> {
        let mut notes = self.root_notes(directory).unwrap_or_default();
        change(&mut notes);
        self.directory("roots")?;
        write_record(&self.notes_file(directory), &notes)
    }

    fn notes_file(&self, directory: &Path) -> PathBuf {
        self.home
            .join("roots")
            .join(format!("{}.json", key(directory.as_os_str().as_encoded_bytes())))
    }
}
