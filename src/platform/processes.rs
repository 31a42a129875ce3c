//! Reads other processes from Linux's `/proc`. On other systems, the lists are empty.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// How many ancestors to look at. A few wrappers may stand between the real caller and us.
#[cfg(target_os = "linux")]
const MOST_ANCESTORS: usize = 8;

/// Another process. A field that we may not read is left empty.
pub struct Process {
    pub arguments: Vec<String>,
    pub environment: HashMap<OsString, OsString>,
    pub directory: Option<PathBuf>,
    pub program: Option<PathBuf>,
    /// When the process started, in clock ticks since boot.
    pub started: Option<u64>,
}

#[cfg(target_os = "linux")]
pub use linux::{ancestors, family};

#[cfg(target_os = "linux")]
mod linux {
    use procfs::process::Process as Entry;

    /// Returns the ancestors of this process, starting with its parent.
    pub fn ancestors() -> Vec<super::Process> {
        let parent = |entry: &Entry| Entry::new(entry.stat().ok()?.ppid).ok();
        std::iter::successors(Entry::myself().ok(), parent)
            .skip(1)
            .take(super::MOST_ANCESTORS)
            .map(|entry| read(&entry))
            .collect()
    }

    /// Returns the process `pid` and all its descendants.
    pub fn family(pid: u32) -> Vec<super::Process> {
        let Ok(entry) = Entry::new(pid.cast_signed()) else {
            return Vec::new();
        };
        let threads = entry.tasks().into_iter().flatten().flatten();
        let children = threads.flat_map(|thread| thread.children().unwrap_or_default());
        [read(&entry)].into_iter().chain(children.flat_map(family)).collect()
    }

    fn read(entry: &Entry) -> super::Process {
        super::Process {
            // Read the arguments first: if they already show a new program after `exec`, so will the other fields.
            arguments: entry.cmdline().unwrap_or_default(),
            program: entry.exe().ok(),
            environment: entry.environ().unwrap_or_default(),
            directory: entry.cwd().ok(),
            started: entry.stat().ok().map(|stat| stat.starttime),
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn ancestors() -> Vec<Process> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
pub fn family(_: u32) -> Vec<Process> {
    Vec::new()
}
