//! `tfguard restore`: put a backup back.

use anyhow::{Context, Result, ensure};

use super::roots::Terraform;
use crate::EXIT_REFUSED;
use crate::flow::backup;
use crate::policy::search;
use crate::store::Store;
use crate::store::backups::{Backup, Occasion};
use crate::terminal::prompt::Person;
use crate::terminal::{note, print};
use crate::terraform::{Root, State};
use crate::text::{counted, printable, some_of};

#[derive(clap::Args)]
pub struct Arguments {
    /// From `tfguard backups` [default: the newest that a restore did not itself make]
    id: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    terraform: Terraform,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let store = Store::open()?;
    let (root, backup) = choose(&store, arguments)?;
    let (wanted, current) = (store.read_backup(&backup)?, root.pull()?);
    let location = root.location()?;
    ensure!(
        current.as_ref().is_none_or(|current| current.stamp.lineage == wanted.stamp.lineage || current.holds_nothing()),
        "{} has another lineage than backup {}: it is a different state, and is left alone",
        location.label,
        backup.id
    );
    print(&printable(&format!(
        "Backup {} (serial {}) would replace {} (workspace {}).",
        backup.id, backup.serial, location.label, location.workspace
    )))?;
    describe_effect(current.as_ref(), &wanted)?;
    if !arguments.yes && !Person::at_terminal().map_or(Ok(false), |person| person.agrees("Restore it?"))? {
        note("nothing was changed. To restore it, agree in a terminal or pass --yes.");
        return Ok(EXIT_REFUSED);
    }
    let (policy, _) = search::load(&root.policy_directory()?)?;
    let safety = backup::restore(&store, &root, &policy, &backup, current.as_ref())?;
    print("Restored. Objects that were destroyed since are still gone, with their data.")?;
    if let Some(safety) = safety {
        print(&format!("To take this back: tfguard restore {}", safety.id))?;
        backup::plain_text_warning(&store, &safety).into_iter().for_each(note);
    }
    Ok(0)
}

fn choose(store: &Store, arguments: &Arguments) -> Result<(Root, Backup)> {
    let (backups, unreadable) = store.backups();
    unreadable.into_iter().for_each(note);
    let Some(id) = &arguments.id else {
        let root = arguments.terraform.current_root(store)?;
        let location = root.location()?;
        let newest = backups
            .into_iter()
            .find(|backup| backup.root.location.key == location.key && backup.occasion != Occasion::Restore);
        return Ok((
            root,
            newest.with_context(|| {
                format!("there is no backup of {} (workspace {})", location.label, location.workspace)
            })?,
        ));
    };
    let backup = backups
        .into_iter()
        .find(|backup| backup.id == *id)
        .with_context(|| format!("there is no backup {id}; `tfguard backups --all` lists them"))?;
    // The checkout that made the backup may be gone, while this one reaches the same state.
    let here = arguments
        .terraform
        .current_root(store)
        .ok()
        .filter(|root| root.location().is_ok_and(|location| location.key == backup.root.location.key));
    Ok((here.map_or_else(|| Root::from_record(&backup.root, arguments.terraform.flags()?), Ok)?, backup))
}

fn describe_effect(current: Option<&State>, wanted: &State) -> Result<()> {
    let Some(current) = current else { return Ok(print("There is no state there now.")?) };
    if current.is_encrypted() {
        return Ok(print("The state file is encrypted, so what would become untracked cannot be listed.")?);
    }
    let returning = wanted.missing_from(current)?;
    if !returning.is_empty() {
        print(&printable(&format!("Tracked again, though what was destroyed stays gone: {}", some_of(returning, 10))))?;
    }
    let untracked = current.missing_from(wanted)?;
    if untracked.is_empty() {
        return Ok(print("No object would become untracked.")?);
    }
    print(&format!(
        "{} would become untracked: still there, but unknown to Terraform.",
        counted(untracked.len(), "object")
    ))?;
    Ok(untracked.into_iter().try_for_each(|address| print(&format!("  {}", printable(&address))))?)
}
