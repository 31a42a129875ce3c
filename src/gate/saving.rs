//! This module saves what is about to be lost: each state that a state command changes, and the data of
//! the objects that an apply loses.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::backups::{Backup, Occasion, SavedData, encryption, take};
use crate::core::{Consent, Finding, Snapshot, Way};
use crate::detect::{current_state, note_a_migration};
use crate::explain::Assessment;
use crate::gate::judge::Case;
use crate::model::Failure;
use crate::platform::{interrupt, while_showing};
use crate::record::{Holdings, SnapshotId};
use crate::snapshots::{Saveable, taking};
use crate::terraform::{Host, SavedPlan, State, StateCommand, Verb, Workdir, snapshot_program};

/// Backs up each state that the command changes, if the policy asks for automatic backups, and notes the command for
/// later applies. Returns the backup of the root's own state, if one was taken.
pub fn states(host: Host, case: &Case, command: &StateCommand) -> Result<Option<Backup>> {
    let (root, policy) = (case.root, &case.rules.policy);
    let failure = || {
        format!(
            "`{}` was not run. Mend what follows, set TFGUARD_HOME to a directory that can be written, or go without a backup under TFGUARD_OFF=1",
            command.verb
        )
    };
    let save = |root: &Workdir, state: Option<&State>, what: &str| {
        let state = state.filter(|_| policy.automatic_backups);
        let backup = state.map(|state| take::take(host, root, state, policy, occasion(command.verb), None));
        let backup = backup.transpose().with_context(failure)?;
        backup
            .iter()
            .for_each(|backup| host.note(format!("{what} is backed up as {}.", backup.id)));
        anyhow::Ok(backup)
    };
    if policy.automatic_backups {
        for (other, what) in other_states(host, root, command)? {
            save(
                &other,
                read(host, &other, command, &what).with_context(failure)?.as_ref(),
                &what,
            )?;
        }
    }
    let state = read(host, root, command, "the state").with_context(failure)?;
    let backup = save(root, state.as_ref(), "the state")?;
    if let Some(state) = &state {
        remember(host, case, command, state);
    }
    Ok(backup)
}

/// Returns the states that the command writes besides the root's own, each with its name for messages.
fn other_states(host: Host, root: &Workdir, command: &StateCommand) -> Result<Vec<(Workdir, String)>> {
    let mut others = Vec::new();
    if let Some(file) = command.state_out() {
        others.push((root.with_state_file(file)?, file.display().to_string()));
    }
    // A migration moves every workspace. It leaves a remote backend as it was, but empties local state files.
    if command.verb == Verb::Init && root.local_state.is_some() {
        for name in host
            .runner
            .workspaces(root)?
            .into_iter()
            .filter(|name| *name != root.workspace)
        {
            others.push((root.with_workspace(Some(name.clone()))?, format!("workspace {name}")));
        }
    }
    Ok(others)
}

/// Returns the state, or `None` if there is none or it cannot be read.
/// People run state commands to mend a broken state, so one that cannot be read only causes a warning.
fn read(host: Host, root: &Workdir, command: &StateCommand, what: &str) -> Result<Option<State>> {
    while_showing("reading the state", || current_state(host, root, command)).or_else(|error| {
        interrupt::check()?;
        if command.verb == Verb::Init {
            // Reading the old backend needs scratch space.
            // If the store cannot give any, the fault is the store's and not the state's, so the command stops.
            host.store.scratch()?;
        }
        host.note(error.context(format!("going on without a backup of {what}")));
        Ok(None)
    })
}

fn occasion(verb: Verb) -> Occasion {
    match verb {
        Verb::Init => Occasion::Migration,
        Verb::DeleteWorkspace => Occasion::Deletion,
        Verb::Push => Occasion::Push,
        _ => Occasion::Command,
    }
}

/// Updates tfguard's memory of the state, so that a later apply can detect a copied or lost state after this command.
fn remember(host: Host, case: &Case, command: &StateCommand, state: &State) {
    let root = case.root;
    if command.verb == Verb::Init {
        note_a_migration(host.store, root, state).unwrap_or_else(|error| host.note(error));
    }
    case.memory.settle_by_the_state(host, root, Some(state));
    case.memory.before_an_edit(host, root, |holdings| match command.verb {
        // The holdings (the objects that tfguard remembers in this state) are cleared, or a new workspace of the same
        // name would seem to have lost them. They stay if the workspace holds objects and `-force` is not given,
        // because Terraform then refuses to delete it.
        Verb::DeleteWorkspace if command.is_forced() || holdings.objects == 0 => *holdings = Holdings::default(),
        // `state rm` and `state push` can empty a state while its objects live on, so an empty state after them must
        // not be taken for a destroy.
        Verb::Remove | Verb::Push => holdings.full_serials = Some(0..=state.stamp.serial + 1),
        _ => {}
    });
}

/// Takes the snapshots that the policy asks for, and those that the person chose at the prompt. Returns the ids of all
/// cloud snapshots for this apply, including those that `backup --for` has taken.
pub fn data(host: Host, case: &Case, consent: &Consent<SavedPlan>, backup: Option<&Backup>) -> Result<Vec<SnapshotId>> {
    let findings = case.assessment.verdict.findings.iter();
    let is_wanted = |finding: &&Finding| {
        finding.snapshots.contains(&Snapshot::BuiltIn)
            || finding.can_be_saved && consent.saving.contains(&finding.hazard.label())
    };
    let (possible, impossible): (Vec<&Finding>, Vec<&Finding>) =
        findings.filter(is_wanted).partition(|finding| finding.can_be_saved);
    // A snapshot that cannot be taken stops the apply, unless a person has typed the phrase.
    // That person has read that nothing saves the data.
    if let Some(first) = impossible.first().filter(|_| !consent.ways().contains(&Way::Confirm)) {
        bail!(
            Failure::new(format!(
                "nothing was applied, because the policy asks for a snapshot of {}, and tfguard cannot take one",
                first.hazard.label()
            ))
            .hint("Give that rule a program of your own, or have a person confirm the loss")
        );
    }
    by_programs(host, case.root, &case.assessment, backup)?;
    let mut taken = backup
        .into_iter()
        .flat_map(|backup| in_the_cloud(host, backup))
        .collect_vec();
    let done: BTreeSet<String> = taken.iter().map(|snapshot| snapshot.object.clone()).collect();
    let due = possible
        .into_iter()
        .filter(|finding| !done.contains(&finding.hazard.label()))
        .unique_by(|finding| finding.hazard.label());
    let objects = saveable(&case.assessment, due);
    if !objects.is_empty() {
        let root = case.with_typed_variables()?;
        taken.extend(taking::take(host, &root, &case.rules.policy, &objects, backup).context("nothing was applied")?);
    }
    Ok(taken)
}

/// Returns the object of each finding in the form that a built-in snapshot needs, with its address in the state.
pub fn saveable<'a>(assessment: &Assessment, findings: impl Iterator<Item = &'a Finding>) -> Vec<Saveable> {
    let stored = assessment.plan.stored_addresses();
    let describe = |Finding { hazard, .. }: &Finding| Saveable {
        label: hazard.label(),
        stored_at: stored
            .get(&hazard.address)
            .copied()
            .unwrap_or(&hazard.address)
            .to_string(),
        deposed: hazard.deposed.clone(),
    };
    findings.map(describe).collect()
}

/// Returns the cloud snapshots that belong to this backup.
fn in_the_cloud(host: Host, backup: &Backup) -> impl Iterator<Item = SnapshotId> + use<> {
    host.store
        .snapshots(backup)
        .into_iter()
        .filter_map(|saved| match saved {
            SavedData::Cloud(snapshot) => Some(SnapshotId {
                object: snapshot.object,
                id: snapshot.id,
            }),
            SavedData::Files(_) => None,
        })
}

/// Runs the snapshot programs that the policy's rules name. Fails at the first one that fails.
fn by_programs(host: Host, root: &Workdir, assessment: &Assessment, backup: Option<&Backup>) -> Result<()> {
    for finding in assessment.verdict.saved() {
        let (object, label) = (assessment.change(finding), finding.hazard.label());
        for snapshot in &finding.snapshots {
            let Snapshot::Program(snapshot) = snapshot else {
                continue;
            };
            let directory = host
                .store
                .new_snapshot_directory(&root.location, backup, &object.name)?;
            host.note(format!("saving {label} with {}.", snapshot.program));
            let outcome = snapshot_program::run(root, snapshot, object, &directory);
            let holds_files = host.store.close_snapshot(&directory, outcome.is_ok())?;
            let place = directory.display();
            let remains = if holds_files {
                format!(" in {place}")
            } else {
                String::new()
            };
            outcome.with_context(|| format!("nothing was applied, because the snapshot of {label}{remains} failed"))?;
            host.note(if holds_files {
                format!("{label} is saved in {place}.")
            } else {
                format!("{label} is saved.")
            });
        }
    }
    Ok(())
}

/// Saves, beside the backup, the live values of the objects in which the apply undoes a change made elsewhere, because
/// the state does not hold such changes. The values are wrapped in a small state file, as an output, so that OpenTofu
/// can encrypt them like the real state.
pub fn keep_live_values(host: Host, root: &Workdir, assessment: &Assessment, backup: &Backup) -> Result<()> {
    let hazards = assessment.verdict.findings.iter().map(|finding| &finding.hazard);
    let overwritten = hazards.filter(|hazard| hazard.harms().iter().any(|harm| harm.undoes_others_work));
    let values: Map<String, Value> = overwritten
        .map(|hazard| (hazard.label(), hazard.change(&assessment.plan).before.clone()))
        .collect();
    if values.is_empty() {
        return Ok(());
    }
    let output = json!({"value": Value::from(values).to_string(), "type": "string", "sensitive": true});
    let state = json!({"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "live", "outputs": {"live": output}, "resources": []});
    let save = || {
        let state = State::parse(format!("{state:#}").into_bytes())?.context("it is empty")?;
        host.store
            .save_live_values(backup, &encryption::like_the_state(host, root, &state)?)
    };
    save().context("the live values could not be backed up")
}
