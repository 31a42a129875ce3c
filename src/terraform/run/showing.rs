//! Runs `show -json` on a private copy of a saved plan.

use std::path::PathBuf;

use anyhow::Result;

use crate::platform::{PrivateFile, Store, interrupt};
use crate::terraform::plan::SavedPlan;
use crate::terraform::relay::{self, RelayedStep};
use crate::terraform::run::command::own_step;
use crate::terraform::workdir::Workdir;

pub fn print_json(store: &Store, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>> {
    let print = |saved: &SavedPlan| {
        let (file, path) = for_terraform(store, root, saved)?;
        let mut command = own_step(root, &["show", "-json"], [path.into()])?;
        file.lend_to(&mut command)?;
        relay::capture(store, root, command, RelayedStep::Show(&saved.bytes))
    };
    print(saved).or_else(|error| {
        interrupt::check()?;
        let is_targeted = root.flags.has_targets()
            || saved
                .summary
                .as_ref()
                .is_some_and(|summary| !summary.targets.is_empty());
        let trimmed = saved
            .archive()
            .filter(|_| is_targeted)
            .map(|mut archive| archive.without_unplanned_objects());
        match trimmed {
            Some(Ok(bytes)) => print(&SavedPlan {
                bytes,
                summary: None,
                ..*saved
            })
            .map_err(|_| error),
            _ => Err(error),
        }
    })
}

/// Returns a read-only copy of the plan, and the path to give Terraform. If the file only points to a remote run, that
/// path is an ordinary file in the store. Terraform opens such a file twice, and on macOS a second open of `/dev/fd`
/// starts at the end.
pub fn for_terraform(store: &Store, root: &Workdir, saved: &SavedPlan) -> Result<(PrivateFile, PathBuf)> {
    let file = PrivateFile::holding(&saved.bytes)?;
    let path = if saved.is_remote() {
        store.save_bookmark(&saved.bytes)?
    } else {
        root.path_of(&file)?
    };
    Ok((file, path))
}
