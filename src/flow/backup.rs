//! Taking a backup, and putting one back.

use anyhow::{Context, Result, ensure};

use crate::policy::Policy;
use crate::store::Store;
use crate::store::backups::{Backup, Occasion};
use crate::store::log::{Entry, Event};
use crate::terraform::{Root, State, discover};

pub fn take(
    store: &Store,
    root: &Root,
    state: &State,
    policy: &Policy,
    occasion: Occasion,
    plan_id: Option<&str>,
) -> Result<Backup> {
    store
        .save_backup(state, root.record()?, occasion, plan_id, policy.keep_backups)
        .context("the state could not be backed up")
}

/// What a user has to know about a backup of a state that OpenTofu encrypts.
pub fn plain_text_warning(store: &Store, backup: &Backup) -> Option<String> {
    let warning =
        || format!("the state is encrypted, but its backup is plain text: {}", store.backup_path(backup).display());
    (backup.root.state_file.is_none() && discover::uses_encryption(&backup.root.directory())).then(warning)
}

/// Writes `new` over `base`, unless someone else has written meanwhile, and checks that it arrived.
pub fn replace_state(root: &Root, base: Option<&State>, new: &State) -> Result<State> {
    ensure_unchanged(root, base)?;
    root.push(new, base).map_err(|error| ensure_unchanged(root, base).err().unwrap_or(error))?;
    let stored = root.pull()?.context("the state is empty after the push")?;
    ensure!(
        stored.objects()? == new.objects()?,
        "the state differs from what was just pushed, so someone else wrote it at the same moment"
    );
    Ok(stored)
}

pub fn ensure_unchanged(root: &Root, base: Option<&State>) -> Result<()> {
    let is_unchanged = root.pull()?.map(|state| state.digest) == base.map(|state| state.digest.clone());
    ensure!(is_unchanged, "someone else wrote the state meanwhile; nothing was overwritten. Run the command again");
    Ok(())
}

/// Returns the backup of what it replaced.
pub fn restore(
    store: &Store,
    root: &Root,
    policy: &Policy,
    backup: &Backup,
    current: Option<&State>,
) -> Result<Option<Backup>> {
    let wanted = store.read_backup(backup)?;
    let safety = current.map(|state| take(store, root, state, policy, Occasion::Restore, None)).transpose()?;
    replace_state(root, current, &wanted)?;
    store.log(&Entry { backup: Some(backup.id.clone()), ..Entry::new(Event::Restore, root) })?;
    Ok(safety)
}
