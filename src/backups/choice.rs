//! Chooses the backup that a restore or a diff means, and the state to compare it with.

use anyhow::{Context as _, Result, ensure};

use crate::backups::stored::{Backup, Occasion};
use crate::backups::take;
use crate::backups::target::Target;
use crate::model::Failure;
use crate::record::{BackupId, Event};
use crate::terraform::{Host, Location, State, Terraform, Workdir, is_run_from, roots};

/// A backup, and the state that it belongs to.
pub struct Choice {
    pub root: Workdir,

    pub backup: Backup,
    /// The previous backup of the same state. An apply that took two tries leaves two backups, and only the first holds
    /// every object that the apply destroyed.
    pub earlier: Option<BackupId>,
    /// The backup's state, as a restore would write it.
    pub saved: State,
    pub target: Target,
    pub is_workspace_gone: bool,
}

pub fn choose(host: Host, id: Option<&BackupId>, terraform: &Terraform) -> Result<Choice> {
    let (backups, unreadable) = host.store.backups();
    unreadable.into_iter().for_each(|error| host.note(error));
    let find = |id: &BackupId| {
        let found = backups.iter().find(|backup| backup.id == *id).cloned();
        found.with_context(|| {
            Failure::new(format!("there is no backup {id}")).hint("`tfguard backups --all` lists them")
        })
    };
    let named = id
        .map(find)
        .transpose()?
        .or_else(|| of_a_state_left_behind(host, &backups, terraform).cloned());
    let root = match &named {
        Some(backup) => root_for(host, backup, terraform)?,
        None => terraform.current_root(host)?,
    };
    // Asking a remote backend for a workspace creates it, which must wait until the user has agreed.
    let is_workspace_gone = named
        .as_ref()
        .is_some_and(|backup| backup.occasion == Occasion::Deletion)
        && is_workspace_gone(host, &root);
    let location = &root.location;
    let target = if is_workspace_gone {
        Target::State(None)
    } else {
        Target::of(host, &root)?
    };
    if named.is_none() {
        host.store.migrate_backups(&root.place(), target.lineage())?;
    }
    let (backups, _) = host.store.backups();
    let backup = &named.map_or_else(|| newest(&backups, location, &target), Ok)?;
    let saved = target.adopt_migrated(backup, take::open(host, &root, backup)?)?;
    ensure!(
        target.may_have_lineage(&saved.stamp.lineage) || were_swapped_by_a_push(&backups, backup, location, &target),
        "{} has another lineage than backup {}: it is a different state, and is left alone",
        location.label,
        backup.id
    );
    let mut older = backups.iter().skip_while(|other| other.id != backup.id).skip(1);
    let earlier =
        older.find(|other| other.root.location.key == backup.root.location.key && other.occasion != Occasion::Restore);
    Ok(Choice {
        earlier: earlier.map(|other| other.id.clone()),
        root,
        backup: backup.clone(),
        saved,
        target,
        is_workspace_gone,
    })
}

/// Returns this directory's latest backup if the directory no longer uses that state, because of `workspace delete` or
/// a backend migration. That backup is the default choice until it is restored or a newer backup is taken.
fn of_a_state_left_behind<'a>(host: Host, backups: &'a [Backup], terraform: &Terraform) -> Option<&'a Backup> {
    let here = host.context.cwd().ok()?;
    let last = backups
        .iter()
        .filter(|backup| is_run_from(&backup.root, here))
        .max_by_key(|backup| backup.time)?;
    let is_meant = match last.occasion {
        Occasion::Deletion => is_workspace_gone(host, &root_for(host, last, terraform).ok()?),
        Occasion::Migration => {
            let now = terraform.plain_root(host).ok()?.location;
            now.workspace == last.root.location.workspace && now.key != last.root.location.key
        }
        _ => false,
    };
    let is_restored = || {
        let mut entries = host.store.log_entries(None).into_iter().flatten().flatten();
        entries.any(|entry| entry.event == Event::Restore && entry.backup.as_ref() == Some(&last.id))
    };
    (is_meant && !is_restored()).then_some(last)
}

fn is_workspace_gone(host: Host, root: &Workdir) -> bool {
    host.runner
        .workspaces(root)
        .is_ok_and(|names| !names.contains(&root.workspace))
}

/// True if a forced `state push` explains why the backup and the current state have different lineages. Without such a
/// push, different lineages mean unrelated states.
fn were_swapped_by_a_push(backups: &[Backup], backup: &Backup, location: &Location, target: &Target) -> bool {
    let pushes = backups
        .iter()
        .filter(|other| other.occasion == Occasion::Push && other.root.location.key == location.key);
    let is_either = |push: &Backup| push.lineage == backup.lineage || target.may_have_lineage(&push.lineage);
    backup.root.location.key == location.key && pushes.into_iter().any(is_either)
}

/// Returns the root to restore into. The directory in which the backup was taken may be gone, so the current directory
/// is used if it has the same state.
fn root_for(host: Host, backup: &Backup, terraform: &Terraform) -> Result<Workdir> {
    if backup.occasion == Occasion::Migration {
        // Use the root as it is configured now, because Terraform no longer reads the backend that it migrated from.
        return Workdir::recorded(host.context, &backup.root, terraform.flags()?);
    }
    match terraform.current_root(host) {
        Ok(root) if root.place().is_that_of(&backup.root) => Ok(root),
        _ => roots::same_state(host, &backup.root, terraform.flags()?),
    }
}

/// Returns the newest backup of this state that has something to undo, or else its oldest. Backups taken before a
/// restore are passed over. `backups` must be sorted newest first.
fn newest(backups: &[Backup], location: &Location, target: &Target) -> Result<Backup> {
    let usable: Vec<&Backup> = backups
        .iter()
        .filter(|backup| backup.root.location.key == location.key && backup.occasion != Occasion::Restore)
        .collect();
    // A state command that failed, or changed nothing, has left nothing to undo.
    let has_something_to_undo = |backup: &&&Backup| !backup.occasion.is_a_command() || !target.is_still(backup);
    let found = usable
        .iter()
        .find(has_something_to_undo)
        .or(usable.last())
        .map(|&backup| backup.clone());
    found.with_context(|| format!("there is no backup of {location}"))
}
