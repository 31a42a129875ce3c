//! Which files in the store are ours to remove.
//!
//! `TFGUARD_HOME` may be a shared volume with its own `backups` or `scratch`, so being in one of our directories proves
//! nothing. A file is ours only if its name has a form that we generate, or its content one that we write.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::platform::files::{TEMPORARY_PREFIX, entries};
use crate::platform::store::Store;
use crate::platform::store::table::{self, has_form};

const STATE_KEY: &str = "################";
const CACHE_ENTRY: &str = "################################.cached";
const BACKUP_STATE: &str = "99999999-999999-######.tfstate";
pub const LIVE_VALUES: &str = "live";
const BACKUP_LIVE_VALUES: &str = "99999999-999999-######.live";
const BACKUP_RECORD: &str = "99999999-999999-######.json";

pub fn is_cache_entry(path: &Path) -> bool {
    has_form(path, CACHE_ENTRY)
}

pub fn is_backup_record(path: &Path) -> bool {
    has_form(path, BACKUP_RECORD)
}

fn is_backup_content(path: &Path) -> bool {
    has_form(path, BACKUP_STATE) || has_form(path, BACKUP_LIVE_VALUES)
}

/// True for a file that a killed backup left behind, or the content of a backup whose record has been pruned.
pub fn is_backup_leftover(path: &Path) -> bool {
    is_temporary(path) || is_backup_content(path) && !path.with_extension("json").exists()
}

/// Returns the directories in `backups/`, one for each state.
pub fn state_directories(backups: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(backups).filter(|path| has_form(path, STATE_KEY))
}

/// Returns the scratch directories that no running tfguard has locked.
pub fn abandoned_scratch(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_free = |path: &Path| File::open(path).is_ok_and(|directory| directory.try_lock().is_ok());
    entries(parent).filter(move |path| is_temporary(path) && path.is_dir() && is_free(path))
}

impl Store {
    /// Removes all that we have stored, and nothing else.
    pub fn purge(&self) -> Result<()> {
        let backups = self.home.join("backups");
        let states: Vec<PathBuf> = state_directories(&backups).collect();
        for directory in &states {
            remove_files(directory, |path| is_backup_content(path) || is_backup_record(path))?;
        }
        if !states.is_empty() {
            fs::remove_dir(backups).ok();
        }
        for table in table::by_state().chain(table::OTHERS) {
            remove_files(&self.home.join(table.directory), |path| has_form(path, table.form))?;
        }
        remove_files(&self.home.join("cache"), is_cache_entry)?;
        let mirrors = self.home.join("mirrors");
        for mirror in state_directories(&mirrors).filter(|mirror| mirror.join("refs/tfguard").exists()) {
            fs::remove_dir_all(mirror)?;
        }
        remove_files(&mirrors, |_| false)?;
        let scratch = self.home.join("scratch");
        for directory in abandoned_scratch(&scratch) {
            fs::remove_dir_all(&directory)?;
        }
        remove_files(&scratch, |_| false)?;
        self.prune_log(None)
    }
}

/// Removes our files, and then the directory if it held nothing else.
fn remove_files(directory: &Path, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
    let is_lock = |path: &Path| path.ends_with("lock") && path.metadata().is_ok_and(|file| file.len() == 0);
    let (ours, others): (Vec<PathBuf>, Vec<PathBuf>) =
        entries(directory).partition(|path| path.is_file() && (is_ours(path) || is_temporary(path)));
    for path in &ours {
        fs::remove_file(path)?;
    }
    // An empty file named `lock` beside somebody else's files may be theirs.
    if others.iter().all(|path| is_lock(path)) {
        others.iter().try_for_each(fs::remove_file)?;
        fs::remove_dir(directory).ok();
    }
    Ok(())
}

pub fn is_temporary(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()))
}
