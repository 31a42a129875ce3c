//! States that OpenTofu encrypts. `state pull` gives them in plain text, which must not reach the disk.
//!
//! tfguard never sees a key. To encrypt a state, it has OpenTofu push it to a temporary state file, under the root's
//! own configuration. To decrypt a state, it has OpenTofu pull it from such a file.

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;

use crate::model::Failure;
use crate::terraform::{Host, SideRun, State, StateDocument, Workdir, may_encrypt, state_file};

/// Returns a state pulled from this root in its stored form: encrypted, if the root's state is.
pub fn as_stored(host: Host, root: &Workdir, state: &State) -> Result<State> {
    if state.is_encrypted() || !may_encrypt(host, root)? {
        return Ok(state.clone());
    }
    let stored = match &root.local_state {
        Some(file) => state_file::read(file)?.context("the state is gone")?,
        None => pushed(host, root, state).context("OpenTofu could not encrypt it")?,
    };
    ensure!(
        stored.stamp.lineage == state.stamp.lineage,
        "the state has been replaced meanwhile"
    );
    Ok(if stored.is_encrypted() { stored } else { state.clone() })
}

/// Encrypts a state other than the root's own, with the root's encryption settings. If the root does not encrypt its
/// state, the result is not encrypted either.
pub fn like_the_state(host: Host, root: &Workdir, state: &State) -> Result<State> {
    if may_encrypt(host, root)? {
        pushed(host, root, state)
    } else {
        Ok(state.clone())
    }
}

pub fn decrypted(host: Host, root: &Workdir, stored: State) -> Result<State> {
    if !stored.is_encrypted() {
        return Ok(stored);
    }
    let side = SideRun::beside(host, root)?;
    fs::write(&side.state_file, &stored.bytes)?;
    let problem = Failure::new("it is encrypted, and OpenTofu cannot open it")
        .hint("Give its key as for an apply, after `--` if it is a variable. A former key goes in a `fallback` block");
    match side.read() {
        Ok(Some(state)) if !state.is_encrypted() => Ok(state),
        Ok(_) => Err(problem.into()),
        Err(error) => Err(error.context(problem)),
    }
}

/// True if the next state written here will be encrypted. An `encryption` block may cover only plans.
pub fn encrypts_its_state(host: Host, root: &Workdir) -> Result<bool> {
    Ok(may_encrypt(host, root)?
        && pushed(host, root, &State::from_document(&StateDocument::empty("probe"))?)?.is_encrypted())
}

fn pushed(host: Host, root: &Workdir, state: &State) -> Result<State> {
    let side = SideRun::beside(host, root)?;
    side.write_for_a_backup(state)?;
    state_file::read(&side.state_file)?.context("the push wrote nothing")
}
