//! `tfguard backups`: list the backups of this directory, or all of them.

use anyhow::Result;

use crate::backups::listing;
use crate::terraform::{Host, is_run_from};

pub fn backups(host: Host, all: bool) -> Result<u8> {
    let ((mut backups, unreadable), here) = (host.store.backups(), host.context.cwd()?);
    unreadable.into_iter().for_each(|error| host.note(error));
    let total = backups.len();
    backups.retain(|backup| all || is_run_from(&backup.root, here));
    backups.sort_by(|a, b| a.root.location.key.cmp(&b.root.location.key));
    host.console.print(&listing::backups(&backups, total, |backup| {
        host.store.snapshots(backup)
    }))?;
    Ok(0)
}
