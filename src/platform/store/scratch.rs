//! Private working directories: `scratch/`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result};
use fs_err as fs;
use tempfile::TempDir;

use crate::platform::files::TEMPORARY_PREFIX;
use crate::platform::store::{Store, lock, ownership};

/// A private working directory, removed on drop, or by a later run if this one is killed.
pub struct Scratch {
    directory: TempDir,
    _in_use: File,
}

impl Store {
    pub fn scratch(&self) -> Result<Scratch> {
        let parent = self.directory("scratch")?;
        let _sweeping = lock(&parent)?;
        ownership::abandoned_scratch(&parent).for_each(|stale| drop(fs::remove_dir_all(stale)));
        let directory = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(&parent);
        let directory = directory.with_context(|| format!("cannot write to {}", parent.display()))?;
        let in_use = File::open(directory.path())?;
        in_use.try_lock().ok();
        Ok(Scratch {
            directory,
            _in_use: in_use,
        })
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}
