//! Taking a backup, and opening one.

use anyhow::{Context as _, Result};

use crate::backups::encryption;
use crate::backups::stored::{Backup, Occasion};
use crate::core::{PlanId, Policy};
use crate::terraform::{Host, State, Workdir};

pub fn take(
    host: Host,
    root: &Workdir,
    state: &State,
    policy: &Policy,
    occasion: Occasion,
    plan_id: Option<&PlanId>,
) -> Result<Backup> {
    let save = || {
        // Encrypting a state takes a `state push`, which raises its serial. The backup records the original serial.
        let stored = State {
            stamp: state.stamp.clone(),
            ..encryption::as_stored(host, root, state)?
        };
        host.store
            .save_backup(&stored, root.record(), occasion, plan_id, policy.keep_backups)
    };
    save().context("the state could not be backed up")
}

/// Returns the backup's state, ready to be compared with the root's state or written in its place.
pub fn open(host: Host, root: &Workdir, backup: &Backup) -> Result<State> {
    let stored = host.store.read_backup(backup)?;
    // tfguard writes a `-state=FILE` state directly, so OpenTofu would not encrypt it again. It is therefore not
    // decrypted.
    if backup.root.state_file.is_some() {
        return Ok(stored);
    }
    let state =
        encryption::decrypted(host, root, stored).with_context(|| format!("cannot open backup {}", backup.id))?;
    if state.stamp.serial == backup.serial {
        Ok(state)
    } else {
        state.with_serial(backup.serial)
    }
}
