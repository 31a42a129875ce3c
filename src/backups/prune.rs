//! `tfguard prune` deletes old log events and backups. Nothing deletes these automatically, because only the user knows
//! whether they are still needed.

use std::collections::HashSet;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::backups::listing;
use crate::backups::stored::Backup;
use crate::model::counted;
use crate::platform::{Clock, EXIT_REFUSED, Store};
use crate::terraform::Host;

pub const USUAL_DAYS: u16 = 90;
/// Pruning is suggested only above one of these two limits.
const MANY_BACKUPS: usize = 100;
const LARGE_LOG: u64 = 32 << 20;

pub fn run(host: Host, older_than: u16, takes_the_last: bool, yes: bool) -> Result<u8> {
    let (store, before) = (host.store, days_ago(older_than));
    let backups = old_backups(store, before, takes_the_last);
    let events = store
        .log_entries(None)?
        .flatten()
        .filter(|entry| entry.time < before)
        .count();
    if backups.is_empty() && events == 0 {
        host.tell(format!(
            "Nothing older than {} is left to prune.",
            counted(older_than.into(), "day")
        ))?;
        return Ok(0);
    }
    host.console.print(&listing::pruning(before, events, &backups))?;
    if !yes && !host.agrees("Delete them?")? {
        host.note("nothing was deleted. To delete them, agree in a terminal or pass --yes.");
        return Ok(EXIT_REFUSED);
    }
    backups.iter().try_for_each(|backup| store.remove_backup(backup))?;
    store.prune_log(Some(before))?;
    host.tell("They are deleted.")?;
    Ok(0)
}

pub fn is_due(store: &Store) -> bool {
    let before = days_ago(USUAL_DAYS);
    let has_old_events = || {
        store
            .log_entries(None)
            .is_ok_and(|entries| entries.flatten().take(1).any(|first| first.time < before))
    };
    store.log_size() > LARGE_LOG && has_old_events() || old_backups(store, before, false).len() > MANY_BACKUPS
}

/// Returns the backups from before `before`. The policy's `keep` may never remove them, since it only acts when a new
/// backup of the same state is taken. The newest backup of each state and lineage is spared unless `takes_the_last` is
/// set, and a backup that has snapshots is always spared.
fn old_backups(store: &Store, before: Timestamp, takes_the_last: bool) -> Vec<Backup> {
    let (mut backups, mut seen) = (store.backups().0, HashSet::new());
    backups.retain(|backup| {
        let is_the_last = seen.insert((backup.root.location.key.clone(), backup.lineage.clone()));
        backup.time < before && (takes_the_last || !is_the_last) && store.snapshots(backup).is_empty()
    });
    backups.sort_by(|a, b| a.root.location.label.cmp(&b.root.location.label));
    backups
}

fn days_ago(days: u16) -> Timestamp {
    Clock::default().now() - SignedDuration::from_hours(24 * i64::from(days))
}
