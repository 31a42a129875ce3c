//! What `log`, `backups`, `restore` and `prune` print.

use itertools::Itertools;
use jiff::Timestamp;

use crate::engine::Overwrite;
use crate::formats::Location;
use crate::model::ApplyOutcome;
use crate::store::{Backup, CloudSnapshot, Entry, Event, Occasion, Refusal, SavedData};
use crate::sys::{counted, printable, some_of};

pub fn event(entry: &Entry) -> String {
    let what = match entry.event {
        Event::Refused => "refused".to_owned(),
        Event::Allowed => format!(
            "allowed by {}",
            some_of(entry.ways.iter().map(|way| way.to_string()), 3)
        ),
        Event::Warned => "allowed by mode = \"warn\"".to_owned(),
        Event::Off => "unguarded, by TFGUARD_OFF".to_owned(),
        Event::Unsaved => "not applied, because a snapshot failed".to_owned(),
        Event::Applied => "apply that needed no consent".to_owned(),
        Event::Command => "ran".to_owned(),
        Event::Approved => "approved".to_owned(),
        Event::Backup => "backup".to_owned(),
        Event::Restore => "restore".to_owned(),
        Event::Repair => "repair".to_owned(),
        Event::Interrupted => {
            "the repair or restore before this broke off; this backup has the state from before".to_owned()
        }
        Event::Unwritten => "the repair or restore before this failed, and wrote nothing".to_owned(),
    };
    let what = entry
        .command
        .as_ref()
        .map_or(what.clone(), |command| format!("{what}: {command}"));
    let plan = entry
        .plan_id
        .as_ref()
        .map(|id| format!(", plan {id}"))
        .unwrap_or_default();
    let outcome = match entry.outcome.filter(|_| entry.event != Event::Unsaved) {
        None => "",
        Some(ApplyOutcome::Unconfirmed) => "; how it ended is not confirmed",
        Some(ApplyOutcome::NothingWritten) => "; it failed, and changed no object",
        Some(ApplyOutcome::Partial) => "; it failed partway",
        Some(ApplyOutcome::Complete) => "; it is complete",
    };
    let state = entry
        .state
        .clone()
        .unwrap_or_else(|| format!("workspace {}", entry.workspace));
    let account: String = entry.account.iter().map(|account| format!(" ({account})")).collect();
    let actor: String = entry
        .actor
        .iter()
        .map(|actor| format!(", started by {actor}"))
        .collect();
    let uncommitted = if entry.uncommitted == Some(true) {
        ", with uncommitted changes"
    } else {
        ""
    };
    let lines = [
        Some(format!(
            "{}  {what}{plan}{outcome}",
            entry.time.strftime("%Y-%m-%d %H:%M:%SZ")
        )),
        Some(format!("    {}@{} in {}", entry.user, entry.host, entry.directory)),
        Some(format!("    {state}{account}")),
        entry.run.as_ref().map(|run| format!("    run {run}{actor}")),
        (!entry.situation.is_empty()).then(|| format!("    situation: {}", entry.situation.iter().join(", "))),
        (!entry.objects.is_empty()).then(|| format!("    {}", some_of(&entry.objects, 3))),
        (!entry.routine.is_empty()).then(|| format!("    routine: {}", some_of(&entry.routine, 3))),
        entry.backup.as_ref().map(|id| format!("    backup {id}")),
        entry.reason.as_ref().map(|reason| format!("    reason: {reason}")),
        entry
            .commit
            .as_ref()
            .map(|commit| format!("    commit {commit}{uncommitted}")),
        (!entry.policy_files.is_empty()).then(|| format!("    policy {}", entry.policy_files.join(", "))),
    ];
    joined(lines.into_iter().flatten())
}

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

/// `total` counts those of other directories too.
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

pub(super) fn cloud_snapshot(CloudSnapshot { object, id, restore }: &CloudSnapshot) -> impl Iterator<Item = String> {
    let lead = format!("{object} is saved as {id}. To build it again, put this in its block:");
    [lead]
        .into_iter()
        .chain(restore.lines().map(|line| format!("  {line}")))
}

pub fn open_refusals(open: &[Refusal]) -> String {
    if open.is_empty() {
        return "No refusal on this machine is waiting for a confirmation.".to_owned();
    }
    let line = |refusal: &Refusal| {
        let phrase = refusal.question.as_ref().map_or("", |question| &question.phrase);
        format!("  {}  {}: {phrase}", refusal.plan_id, refusal.root.location)
    };
    joined(
        [format!(
            "{} waiting for a confirmation:",
            counted(open.len(), "refusal")
        )]
        .into_iter()
        .chain(open.iter().map(line)),
    )
}

/// `only` names the objects where not the whole state is put back.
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
        Overwrite::Nothing => lines.push("There is no state there now.".into()),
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

fn joined(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line)).join("\n")
}
