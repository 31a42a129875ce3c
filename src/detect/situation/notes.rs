//! Stores the notes that one command leaves for a later apply in the same directory, in `roots/HASH.json`.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::detect::situation::copied::Migration;
use crate::platform::{ROOTS, Store};
use crate::terraform::{StoredPath, key};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RootNotes {
    /// The state that `init` was about to copy. This note is kept until the next apply.
    pub migration: Option<Migration>,
    /// The var-files outside the root's directory that its latest saved plans were made with.
    pub var_files: Vec<StoredPath>,
}

impl Store {
    pub fn root_notes(&self, directory: &Path) -> Result<RootNotes> {
        Ok(self.rows(ROOTS).get(&key_of(directory))?.unwrap_or_default())
    }

    pub fn change_root_notes(&self, directory: &Path, change: impl FnOnce(&mut RootNotes)) -> Result<()> {
        let mut notes = self.root_notes(directory).unwrap_or_default();
        change(&mut notes);
        self.rows(ROOTS).put(&key_of(directory), &notes)
    }
}

fn key_of(directory: &Path) -> String {
    key(directory.as_os_str().as_encoded_bytes())
}
