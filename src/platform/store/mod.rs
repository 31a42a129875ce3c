//! What tfguard keeps: backups, refusals, stored consent, and the log. All of it is owner-only.
//!
//! Each record carries a format version, and whatever a release has stored must open in every later one. The directory
//! may be shared with other things, so `ownership` says which files are ours to remove.

mod cache;
pub mod ownership;
mod scratch;
pub mod table;

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::platform::clock::Clock;
use crate::platform::context::Context;
use crate::platform::files::{FileKind, write_atomically};

pub use ownership::LIVE_VALUES;
pub use scratch::Scratch;
pub use table::{APPROVALS, BOOKMARKS, REFUSALS, ROOTS, SEEN, TRANSFERS, Table, UNSENT, WITNESSES, plan_key};

pub const FORMAT_VERSION: u32 = 1;

/// The store's path if there is no home directory. Nothing is found in it, so a harmless apply still works.
const NOWHERE: &str = "/dev/null/no-home";

#[derive(Debug, Clone)]
pub struct Store {
    pub home: PathBuf,
    pub clock: Clock,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

impl Store {
    pub fn of(context: &Context) -> Self {
        let home = match context.path_variable("TFGUARD_HOME") {
            Some(home) => std::path::absolute(home).ok(),
            None => context.data_directory(),
        };
        Self {
            home: home.unwrap_or(NOWHERE.into()),
            clock: context.clock,
        }
    }

    pub fn directory(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        ensure!(
            self.home != Path::new(NOWHERE),
            "there is no home directory; set TFGUARD_HOME"
        );
        let path = self.home.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    /// Returns the directory for the mirror of a team's whole record, and the lock that guards it.
    pub fn mirror(&self, remote: &str) -> Result<(PathBuf, File)> {
        let parent = self.directory("mirrors")?;
        Ok((parent.join(remote), lock(&parent)?))
    }
}

pub fn write_record(path: &Path, content: &impl Serialize) -> Result<()> {
    write_atomically(path, &record_bytes(content)?, FileKind::Private)
}

pub fn record_bytes(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec_pretty(&Versioned {
        format_version: FORMAT_VERSION,
        content,
    })?)
}

/// Serialises a record as one line, for a file with one record on each line, such as the log.
pub fn record_line(content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned {
        format_version: FORMAT_VERSION,
        content,
    })?)
}

pub fn read_record<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || parse_record(&fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn parse_record<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    let Version { format_version } = serde_json::from_slice(bytes)?;
    ensure!(
        format_version <= FORMAT_VERSION,
        "it has format {format_version}, which needs a newer tfguard"
    );
    Ok(serde_json::from_slice(bytes)?)
}

/// Locks a directory, waiting if need be. The lock lasts until the returned file is dropped or the process ends.
pub fn lock(directory: &Path) -> Result<File> {
    let file = lock_file(directory)?;
    file.lock()
        .with_context(|| format!("cannot lock {}", directory.display()))?;
    Ok(file)
}

fn lock_file(directory: &Path) -> Result<File> {
    let file = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(directory.join("lock"));
    file.with_context(|| format!("cannot write to {}", directory.display()))
}
