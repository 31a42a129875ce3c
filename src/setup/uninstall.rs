//! `tfguard uninstall`: undo what `install` did, and nothing else.

use anyhow::Result;
use fs_err as fs;

use crate::setup::installation::{Installation, SHIM_NAMES, is_a_build_of_ours, is_our_link};
use crate::setup::{install, profile};
use crate::terraform::{Host, wrapped_path};

pub fn run(host: Host, purge: bool) -> Result<u8> {
    let store = host.store;
    let installation = Installation::load(store)?;
    for (path, original) in installation
        .wrapped
        .keys()
        .map(|path| (path, wrapped_path(path)))
        .filter(|(_, original)| original.symlink_metadata().is_ok())
    {
        if installation.still_wraps(path) || !path.exists() {
            fs::rename(&original, path)?;
            host.tell(format!("Put back {}", path.display()))?;
        } else {
            host.tell(format!(
                "A newer binary has taken its place, so this one is left where it is: {}",
                original.display()
            ))?;
        }
    }
    let links = installation
        .directories
        .iter()
        .flat_map(|directory| SHIM_NAMES.map(|name| directory.join(name)))
        .filter(|link| is_our_link(link));
    for path in links.chain(
        installation
            .copies
            .iter()
            .filter(|copy| is_our_link(copy) || is_a_build_of_ours(copy))
            .cloned(),
    ) {
        fs::remove_file(&path)?;
        host.tell(format!("Removed {}", path.display()))?;
    }
    for path in &installation.profiles {
        profile::remove_from(path)?;
        if installation.new_profiles.contains(path) && path.symlink_metadata().is_ok_and(|file| file.len() == 0) {
            fs::remove_file(path)?;
        }
        host.tell(format!("Took the PATH line out of {}", path.display()))?;
    }
    if fs::remove_file(Installation::path(store)).is_err() {
        host.tell("Nothing was installed.")?;
    }
    if purge {
        store.purge()?;
    }
    // These directories are removed only if empty. A TFGUARD_HOME may have existed before tfguard, so it stays.
    let own_bin = install::default_directory(host);
    if installation.directories.contains(&own_bin) {
        fs::remove_dir(own_bin).ok();
    }
    if host.context.variable("TFGUARD_HOME").is_none() {
        fs::remove_dir(&store.home).ok();
    }
    if purge {
        host.tell(format!(
            "Deleted the backups and the log in {}. Data that a snapshot saved is kept.",
            store.home.display()
        ))?;
    } else if store.home.exists() {
        host.tell(format!(
            "The log and the backups, which hold secrets, are yours to keep or delete in {}",
            store.home.display()
        ))?;
    }
    Ok(0)
}
