//! Reads other processes: the ones that started us, and the ones that a child has started.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::getppid;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::platform::open_files;

/// How many ancestors to look at. A few wrappers may stand between the real caller and us.
const MOST_ANCESTORS: usize = 8;

/// Another process. A field that we may not read is left empty.
pub struct Process {
    pub arguments: Vec<String>,
    pub environment: HashMap<OsString, OsString>,
    pub directory: Option<PathBuf>,
    pub program: Option<PathBuf>,
    /// When the process started, in seconds since 1970.
    pub started: u64,
    parent: Option<Pid>,
}

/// Returns the ancestors of this process, starting with its parent.
pub fn ancestors() -> Vec<Process> {
    let parent = read(Pid::from_u32(getppid().as_raw().cast_unsigned()));
    std::iter::successors(parent, |process| read(process.parent?))
        .take(MOST_ANCESTORS)
        .collect()
}

/// Returns the process `pid` and all its descendants.
pub fn family(pid: u32) -> Vec<Process> {
    let all = look_at(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let (mut waiting, mut found) = (vec![Pid::from_u32(pid)], Vec::new());
    while let Some(pid) = waiting.pop() {
        let children = all.processes().values().filter(|other| other.parent() == Some(pid));
        waiting.extend(children.map(sysinfo::Process::pid));
        found.extend(read(pid));
    }
    found
}

fn read(pid: Pid) -> Option<Process> {
    let (only, nothing) = (ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
    // The program's path is read first, because the process may `exec` at any time. If the path is that of the new
    // program, the fields that are read afterwards are sure to be the new program's too.
    let first = look_at(only, nothing.with_exe(UpdateKind::Always));
    let details = nothing
        .with_cmd(UpdateKind::Always)
        .with_environ(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    let second = look_at(only, details);
    let process = second.process(pid)?;
    Some(Process {
        program: first.process(pid)?.exe().map(Path::to_owned),
        arguments: process.cmd().iter().map(|word| word.display().to_string()).collect(),
        environment: process.environ().iter().filter_map(|entry| split(entry)).collect(),
        directory: process.cwd().map(Path::to_owned),
        started: process.start_time(),
        parent: process.parent(),
    })
}

fn look_at(processes: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    // `sysinfo` raises the limit on open files, so the original one has to be noted first.
    open_files::raise_the_limit();
    let mut system = System::new();
    system.refresh_processes_specifics(processes, true, details.without_tasks());
    system
}

/// Splits `NAME=value`.
fn split(entry: &OsStr) -> Option<(OsString, OsString)> {
    let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
    Some((parts.next()?.to_owned(), parts.next()?.to_owned()))
}
