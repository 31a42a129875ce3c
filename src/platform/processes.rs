//! What Linux shows of other processes. Elsewhere there are none to see.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// A few wrappers may stand between a caller and us.
#[cfg(target_os = "linux")]
const MOST_ANCESTORS: usize = 8;

/// Whatever we may not see of it is empty.
pub struct Process {
    pub arguments: Vec<String>,
    pub environment: HashMap<OsString, OsString>,
    pub directory: Option<PathBuf>,
    pub program: Option<PathBuf>,
    /// In clock ticks since the machine was started.
    pub started: Option<u64>,
}

#[cfg(target_os = "linux")]
pub use linux::{ancestors, family};

#[cfg(target_os = "linux")]
mod linux {
    use procfs::process::Process as Entry;

    /// Our parent first.
    pub fn ancestors() -> Vec<super::Process> {
        let parent = |entry: &Entry| Entry::new(entry.stat().ok()?.ppid).ok();
        std::iter::successors(Entry::myself().ok(), parent)
            .skip(1)
            .take(super::MOST_ANCESTORS)
            .map(|entry| read(&entry))
            .collect()
    }

    /// A process, and all that it has started.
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
            // In this order: once the arguments are those of a new program, so is the rest.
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
