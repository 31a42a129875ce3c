//! Reads and writes a local state file directly, because `state pull` and `state push` do not take `-state=FILE`.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use fs_err as fs;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use crate::platform::{FileKind, write_atomically};
use crate::terraform::state::bytes::State;

pub fn read(path: &Path) -> Result<Option<State>> {
    let state = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map_err(anyhow::Error::from).and_then(State::parse),
    };
    state.with_context(|| format!("cannot read the state {}", path.display()))
}

/// Does what `state push` would: takes Terraform's own lock, checks that the file still holds `expected`, and replaces
/// the file atomically.
pub fn replace(path: &Path, state: &State, expected: Option<&State>) -> Result<()> {
    let mut file = locked(path)?;
    let mut current = Vec::new();
    file.read_to_end(&mut current)?;
    let unchanged = State::parse(current)?.map(|state| state.digest) == expected.map(|state| state.digest.clone());
    ensure!(unchanged, "someone else wrote the state meanwhile");
    write_atomically(path, &state.bytes, FileKind::Existing)
}

/// Takes the lock that Terraform takes on a local state. The lock is held until the returned `File` is dropped.
pub fn locked(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    // SAFETY: all zeroes is a valid flock, and means the whole file.
    let mut whole: libc::flock = unsafe { std::mem::zeroed() };
    whole.l_type = libc::F_WRLCK as _;
    if fcntl(&file, FcntlArg::F_SETLK(&whole)).is_err() {
        bail!("another process holds the state's lock");
    }
    Ok(file)
}
