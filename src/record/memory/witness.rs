//! Evidence of what an apply did to a local state file that has since been deleted, or replaced by an older copy.
//!
//! A missing state file does not show whether a first apply wrote nothing or its state was lost, nor whether a destroy
//! finished before the file was deleted. Terraform writes a local state in place, so tfguard prepares the file before
//! the apply: it creates an empty file with a telltale date, or keeps a hard link to the file (a *witness*).

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fs_err as fs;
use jiff::Timestamp;

use crate::platform::{Store, WITNESSES};
use crate::terraform::Location;

/// Makes an empty state file before a first apply, as Terraform would, but dated 1970 until Terraform writes to it.
/// If this fails, a missing state afterwards counts as lost.
pub fn mark_as_never_written(state_file: &Path) {
    File::create_new(state_file)
        .and_then(|file| file.set_modified(UNIX_EPOCH))
        .ok();
}

pub fn was_never_written(state_file: &Path) -> bool {
    state_file
        .metadata()
        .is_ok_and(|file| file.len() == 0 && file.modified().is_ok_and(|time| time == UNIX_EPOCH))
}

/// Returns when Terraform last changed the state. The time is that of the `.backup` file, which keeps its date even if
/// somebody copies an older state over the state file.
pub fn last_changed(state_file: &Path) -> Option<Timestamp> {
    terraforms_copy(state_file)
        .metadata()
        .ok()?
        .modified()
        .ok()?
        .try_into()
        .ok()
}

pub fn terraforms_copy(state_file: &Path) -> PathBuf {
    [state_file.as_os_str(), ".backup".as_ref()].join("".as_ref()).into()
}

impl Store {
    /// Hard-links the state file as `witnesses/STATE_KEY.json`, before an apply that is to empty the state.
    /// If this fails, as on another file system, a missing state afterwards counts as lost.
    pub fn keep_witness(&self, location: &Location, state_file: &Path) {
        if let (Ok(real), Ok(witness)) = (state_file.canonicalize(), self.rows(WITNESSES).prepare(&location.key)) {
            fs::hard_link(real, witness).ok();
        }
    }

    pub fn drop_witness(&self, location: &Location) {
        self.rows(WITNESSES).remove(&location.key).ok();
    }

    pub fn witness(&self, location: &Location) -> PathBuf {
        self.rows(WITNESSES).path(&location.key)
    }
}
