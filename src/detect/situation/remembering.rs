//! Writes down what one command in a directory leaves for a later apply there to know.

use anyhow::{Context as _, Result};

use crate::detect::situation::copied::Migration;
use crate::platform::Store;
use crate::record::var_files_in_use;
use crate::terraform::{State, StoredPath, Workdir};

/// A root has a few environments.
const MOST_VAR_FILES: usize = 20;

/// Before `init` may copy this state to another backend.
pub fn note_a_migration(store: &Store, root: &Workdir, state: &State) -> Result<()> {
    let note = || {
        let objects = state.objects()?.into_iter().map(|object| (object.address, object.id));
        let migration = Migration::new(root.location.to_string(), objects);
        store.change_root_notes(&root.directory, |notes| notes.migration = Some(migration))
    };
    note().context("the next apply cannot check whether init has copied another root's state")
}

/// A note that stays only leads to one more check, so a failure is passed over.
pub fn forget_the_migration(store: &Store, root: &Workdir) {
    if store
        .root_notes(&root.directory)
        .is_ok_and(|notes| notes.migration.is_some())
    {
        store
            .change_root_notes(&root.directory, |notes| notes.migration = None)
            .ok();
    }
}

/// The apply of a saved plan looks for its var-files below the root, so only others have to be remembered.
pub fn note_a_saved_plan(store: &Store, root: &Workdir) -> Result<()> {
    let known = store.root_notes(&root.directory).unwrap_or_default().var_files;
    let outside = var_files_in_use(root)
        .into_iter()
        .filter(|path| !path.starts_with(root.home()));
    let new: Vec<StoredPath> = outside
        .map(|path| StoredPath::new(&path))
        .filter(|path| !known.contains(path))
        .collect();
    if !new.is_empty() {
        store
            .change_root_notes(&root.directory, |notes| {
                notes.var_files = new.into_iter().chain(known).take(MOST_VAR_FILES).collect()
            })
            .context("the apply of this plan cannot check its var-files")?;
    }
    Ok(())
}
