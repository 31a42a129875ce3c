//! Writes the notes that one command leaves for a later apply in the same directory.

use anyhow::{Context as _, Result};

use crate::detect::situation::copied::Migration;
use crate::platform::Store;
use crate::record::var_files_in_use;
use crate::terraform::{State, StoredPath, Workdir};

/// A root has only a few environments, so it is enough to remember this many var-files.
const MOST_VAR_FILES: usize = 20;

/// Notes this state's name and objects, before `init` may copy it to another backend.
pub fn note_a_migration(store: &Store, root: &Workdir, state: &State) -> Result<()> {
    let note = || {
        let objects = state.objects()?.into_iter().map(|object| (object.address, object.id));
        let migration = Migration::new(root.location.to_string(), objects);
        store.change_root_notes(&root.directory, |notes| notes.migration = Some(migration))
    };
    note().context("the next apply cannot check whether init has copied another root's state")
}

/// Removes the note of a migration. A failure is ignored, since a note that stays only leads to one more check.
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

/// Notes the var-files of a saved plan that lie outside the root. The later apply finds the var-files inside the root
/// without a note.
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
