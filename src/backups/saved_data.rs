//! Stores the data that a rule's `snapshot` program saves, and the records of cloud snapshots. Both go in
//! `backups/STATE_KEY/BACKUP_ID.snapshots/OBJECT/`.
//!
//! That data may be the only copy left, and tfguard did not write it. So it stays when old backups are removed, even by
//! `--purge`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::backups::stored::Backup;
use crate::platform::{FileKind, Store, entries, read_record, write_atomically, write_record};
use crate::record::BackupId;
use crate::terraform::Location;

const EXTENSION: &str = "snapshots";

/// The suffix of a marker file, which lies beside a snapshot's directory until the `snapshot` program has succeeded.
const UNFINISHED: &str = ".unfinished";
/// A directory's name is cut to this length, which is well within a file name's 255 bytes.
const LONGEST_NAME: usize = 120;

const CLOUD_RECORD: &str = "tfguard-snapshot.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct CloudSnapshot {
    pub object: String,
    pub id: String,
    /// The lines to put in the resource block to rebuild the object from the snapshot.
    pub restore: String,
}

pub enum SavedData {
    Files(PathBuf),
    Cloud(CloudSnapshot),
}

impl Store {
    pub fn record_snapshot(
        &self,
        location: &Location,
        backup: Option<&Backup>,
        snapshot: &CloudSnapshot,
    ) -> Result<()> {
        let directory = self.new_snapshot_directory(location, backup, &snapshot.object)?;
        write_record(&directory.join(CLOUD_RECORD), snapshot)?;
        self.close_snapshot(&directory, true).map(drop)
    }

    /// Makes an empty directory for a snapshot. It is named after the address, with `_` for each unusual character.
    pub fn new_snapshot_directory(
        &self,
        location: &Location,
        backup: Option<&Backup>,
        address: &str,
    ) -> Result<PathBuf> {
        let id = backup.map_or_else(|| BackupId::new(self.clock.now(), location), |backup| backup.id.clone());
        let parent = self.directory(
            Path::new("backups")
                .join(&location.key)
                .join(format!("{id}.{EXTENSION}")),
        )?;
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || "._-".contains(c) {
                c
            } else {
                '_'
            }
        };
        let name: String = address.chars().map(plain).take(LONGEST_NAME).chain(['-']).collect();
        let directory = tempfile::Builder::new()
            .prefix(&name)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&parent);
        let directory = directory
            .with_context(|| format!("cannot write to {}", parent.display()))?
            .keep();
        write_atomically(&unfinished_mark(&directory), b"", FileKind::Private)?;
        Ok(directory)
    }

    /// Finishes a snapshot, and returns whether its directory holds anything. An empty directory is removed, and is no
    /// error: the program may have saved the data elsewhere, for example as a cloud snapshot.
    pub fn close_snapshot(&self, directory: &Path, has_succeeded: bool) -> Result<bool> {
        let is_empty = fs_err::remove_dir(directory).is_ok();
        if is_empty || has_succeeded {
            fs_err::remove_file(unfinished_mark(directory))?;
        }
        Ok(!is_empty)
    }

    /// Returns the snapshot of each object that was saved along with this backup.
    pub fn snapshots(&self, backup: &Backup) -> Vec<SavedData> {
        let mut directories: Vec<PathBuf> = entries(&self.backup_path(backup).with_extension(EXTENSION)).collect();
        directories.retain(|path| path.is_dir() && !unfinished_mark(path).exists());
        directories.sort();
        let open = |directory: PathBuf| {
            read_record(&directory.join(CLOUD_RECORD)).map_or(SavedData::Files(directory), SavedData::Cloud)
        };
        directories.into_iter().map(open).collect()
    }
}

fn unfinished_mark(directory: &Path) -> PathBuf {
    let mut name = directory.as_os_str().to_owned();
    name.push(UNFINISHED);
    name.into()
}
