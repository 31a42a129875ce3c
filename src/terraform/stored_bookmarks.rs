//! Bookmarks of remote runs, for Terraform to read: `bookmarks/HASH.json`. They hold a run's id and host, and no plan.

use std::path::PathBuf;

use anyhow::Result;

use crate::model::sha256_hex;
use crate::platform::{BOOKMARKS, FileKind, Store, write_atomically};

impl Store {
    /// Saves a bookmark and returns its path. The file is named after its content, so no other run can take its place.
    pub fn save_bookmark(&self, bookmark: &[u8]) -> Result<PathBuf> {
        let path = self.rows(BOOKMARKS).prepare(&sha256_hex(bookmark)[..16])?;
        write_atomically(&path, bookmark, FileKind::Private)?;
        Ok(path)
    }
}
