//! What `backups`, `restore` and `prune` print.

use itertools::Itertools;
use jiff::Timestamp;

use crate::backups::recovery::Overwrite;
use crate::backups::saved_data::{CloudSnapshot, SavedData};
use crate::backups::stored::{Backup, Occasion};
use crate::model::{counted, some_of};
use crate::record::joined;
use crate::terraform::Location;

pub fn occasion(occasion: Occasion) -> &'static str {
    match occasion {
        Occasion::Apply => "before apply",
        Occasion::Manual => "on request",
        Occasion::Permit => "for a plan",
        Occasion::Repair => "before fix",
        Occasion::Restore => "before restore",
        Occasion::Command => "before a state command",
        Occasion::Push => "before state push",
        Occasion::Deletion => "before workspace delete",
        Occasion::Migration => "before a migration",
    }
}

/// Formats the list of backups. `total` also counts those of other directories.
pub fn backups(backups: &[Backup], total: usize, snapshots: impl Fn(&Backup) -> Vec<SavedData>) -> String {
    let mut lines = match (backups, total) {
        (_, 0) => vec!["There are no backups.".to_owned()],
        ([], _) => vec![format!(
            "No backup was made from here; --all lists the {total} from elsewhere."
        )],
        _ => Vec::new(),
    };
    for group in backups.chunk_by(|a, b| a.root.location.key == b.root.location.key) {
        lines.push(group[0].root.location.to_string());
        for backup in group {
            let plan: String = backup.plan_id.iter().map(|id| format!(", plan {id}")).collect();
            lines.push(format!(
                "  {}  serial {:<5} {}{plan}",
                backup.id,
                backup.serial,
                occasion(backup.occasion)
            ));
            for saved in snapshots(backup) {
                match saved {
                    SavedData::Files(directory) => lines.push(format!("      data in {}", directory.display())),
                    SavedData::Cloud(snapshot) => {
                        lines.extend(cloud_snapshot(&snapshot).map(|line| format!("      {line}")))
                    }
                }
            }
        }
    }
    joined(lines)
}

pub fn cloud_snapshot(CloudSnapshot { object, id, restore }: &CloudSnapshot) -> impl Iterator<Item = String> {
    let lead = format!("{object} is saved as {id}. To build it again, put this in its block:");
    [lead]
        .into_iter()
        .chain(restore.lines().map(|line| format!("  {line}")))
}

/// Describes what a restore would do. `only` names the objects to put back, and is empty for the whole state.
pub fn restoring(
    backup: &Backup,
    into: &Location,
    only: &[String],
    is_surely_its_own: bool,
    overwrite: &Overwrite,
) -> String {
    let effect = if only.is_empty() {
        "replace".to_owned()
    } else {
        format!("put {} back into", some_of(only, 10))
    };
    let mut lines = vec![format!(
        "Backup {} (serial {}) would {effect} {}.",
        backup.id, backup.serial, into
    )];
    if !is_surely_its_own {
        lines.push(format!(
            "Check that this is the right backup: it was made in {}.",
            backup.root.directory().display()
        ));
    }
    match overwrite {
        Overwrite::Nothing => lines.push("There is no state there now. Whatever was created after this backup is not in it, so import that afterwards.".into()),
        Overwrite::Damaged => {
            lines.push("That file is damaged, so what would become untracked cannot be listed. It will be kept.".into())
        }
        Overwrite::Encrypted => {
            lines.push("The state file is encrypted, so what would become untracked cannot be listed.".into())
        }
        Overwrite::Objects {
            returning,
            changed,
            untracked,
        } => {
            for (lead, names) in [
                ("Tracked again", returning),
                ("These would lose their present values, which may be in use", changed),
            ] {
                lines.extend((!names.is_empty()).then(|| format!("{lead}: {}", some_of(names, 10))));
            }
            lines.push(match untracked.len() {
                0 => "No object would become untracked.".into(),
                count => format!(
                    "{} would become untracked: still there, but unknown to Terraform.",
                    counted(count, "object")
                ),
            });
            lines.extend(untracked.iter().map(|address| format!("  {address}")));
        }
    }
    joined(lines)
}

pub fn pruning(before: Timestamp, events: usize, backups: &[Backup]) -> String {
    let heading = format!(
        "From before {}, this would delete {} of the log, and {}:",
        before.strftime("%F"),
        counted(events, "event"),
        counted(backups.len(), "backup")
    );
    let states = backups
        .iter()
        .map(|backup| backup.root.location.to_string())
        .dedup_with_count();
    joined(
        [heading]
            .into_iter()
            .chain(states.map(|(count, state)| format!("  {count} of {state}"))),
    )
}
