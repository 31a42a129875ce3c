//! `tfguard diff`: what has gone, come or been replaced since a backup.

use anyhow::Result;

use crate::backups::choice::choose;
use crate::backups::recovery;
use crate::backups::since_backup::SinceBackup;
use crate::record::{BackupId, Event};
use crate::terraform::{Host, State, StateDocument, Terraform};

pub fn run(host: Host, id: Option<&BackupId>, terraform: &Terraform) -> Result<u8> {
    let choice = choose(host, id, terraform)?;
    let now = choice
        .target
        .readable()?
        .map_or_else(|| Ok(StateDocument::empty("")), State::document)?;
    // The log knows what a state cannot show: an object that was made again under its old id.
    let entries = host.store.log_entries(None).into_iter().flatten().flatten();
    let applies = entries.filter(|entry| {
        matches!(entry.event, Event::Allowed | Event::Warned) && entry.backup.as_ref() == Some(&choice.backup.id)
    });
    let report = SinceBackup {
        backup: &choice.backup,
        earlier: choice.earlier.as_ref(),
        differences: &recovery::differences(&choice.saved.document()?, &now)?,
        allowed_to_lose: &applies.flat_map(|entry| entry.objects).collect::<Vec<_>>(),
        program: &choice.root.binary.name,
        live_values: Some(host.store.live_values_path(&choice.backup)).filter(|path| path.exists()),
        snapshots: &host.store.snapshots(&choice.backup),
    };
    host.console.print(&report.render())?;
    Ok(0)
}
