//! Step four of the gate takes the backups and writes the records. All of that happens before the apply starts, because
//! Terraform then replaces this process.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;

use crate::backups::{Backup, Occasion, prune, take};
use crate::core::{Consent, Effect, Operation, Tier, Way, phrase_for_approval};
use crate::describe::remarks;
use crate::detect::forget_the_migration;
use crate::explain::Assessment;
use crate::gate::facts::{Guarded, check_workspace, pull_to_back_up};
use crate::gate::judge::Case;
use crate::gate::refusals::{ApprovalQuestion, Refusal};
use crate::gate::saving;
use crate::gate::screen::Explanation;
use crate::model::{Failure, printable};
use crate::platform::while_showing;
use crate::record::{Applying, Entry, Event, SnapshotId, history};
use crate::terraform::{Host, SavedPlan, StateStamp, Verb, Workdir};

/// Takes the backups and snapshots that are due, uses up the consent, and logs the command. Returns false, with no
/// consent used up, if an approval by plan id could not be marked as used in the team's record.
pub fn record_consent(host: Host, case: &Case, consent: &Consent<SavedPlan>) -> Result<bool> {
    let command = match &case.guarded {
        Guarded::Apply(saved, _) => return before_an_apply(host, case, saved, consent),
        Guarded::Command(command, _) => command,
    };
    let backup = saving::states(host, case, command)?;
    if !case.is_clear() {
        return note_and_log(host, case, consent, backup.as_ref(), Vec::new());
    }
    let addresses = command
        .positionals
        .iter()
        .filter(|_| matches!(command.verb, Verb::Remove | Verb::Move));
    let objects = addresses
        .map(|address| address.to_string_lossy().into_owned())
        .collect();
    let entry = Entry {
        plan_id: None,
        objects,
        ..entry(case, Event::Command, backup.as_ref())
    };
    host.store.log(&entry).unwrap_or_else(|error| host.note(error));
    Ok(true)
}

/// Does the work of `record_consent` for an apply, and returns the same result.
fn before_an_apply(host: Host, case: &Case, saved: &SavedPlan, consent: &Consent<SavedPlan>) -> Result<bool> {
    let (root, verdict) = (case.root, &case.assessment.verdict);
    check_workspace(root, saved)?;
    let backup = if case.is_clear() && verdict.saved().next().is_none() {
        check_state_is_still_missing(host, root, saved)?;
        None
    } else {
        back_up(host, case, saved)?
    };
    if let Some(backup) = &backup {
        saving::keep_live_values(host, root, &case.assessment, backup)?;
    }
    // The data is saved before the consent is used up, so that the consent still counts once a failing
    // snapshot has been mended.
    let snapshots = saving::data(host, case, consent, backup.as_ref()).inspect_err(|_| {
        host.store
            .log(&entry(case, Event::Unsaved, backup.as_ref()))
            .unwrap_or_else(|error| host.note(error));
    })?;
    let saved_now: BTreeSet<String> = snapshots.iter().map(|snapshot| snapshot.object.clone()).collect();
    if !note_and_log(host, case, consent, backup.as_ref(), snapshots)? {
        return Ok(false);
    }
    if let Some(backup) = &backup {
        host.note(format!("the state is backed up as {}.", backup.id));
        if prune::is_due(host.store) {
            host.note(
                "old events and backups have piled up. `tfguard prune` lists them, and asks before it deletes any.",
            );
        }
    }
    // The warning about unsaved data is left out for a person who typed the phrase, and so has just read it.
    if let Some(warning) =
        remarks::data_warning(verdict, &saved_now).filter(|_| !consent.ways().contains(&Way::Confirm))
    {
        host.console.say(&printable(&warning));
    }
    host.store.mark_refusals_as_overtaken(&root.location.key);
    let plan = &case.assessment.plan;
    if plan.changed().next().is_some() {
        forget_the_migration(host.store, root);
        if plan.changed().all(|(_, change)| change.operation == Operation::Delete)
            && plan.losses().count() >= plan.held.len()
        {
            case.memory.keep_a_witness(host, root, &case.rules.policy);
        }
    }
    Ok(true)
}

/// Returns the backup for this apply: the one that `backup --for` took, or else a new one. Returns `None` if automatic
/// backups are off and `backup --for` took none, or if there is no state yet.
fn back_up(host: Host, case: &Case, saved: &SavedPlan) -> Result<Option<Backup>> {
    let (plan, policy) = (&case.assessment.plan, &case.rules.policy);
    let grant = case
        .granted
        .iter()
        .find(|(way, _)| *way == Way::Backup)
        .map(|(_, grant)| grant);
    if !policy.automatic_backups && grant.is_none() {
        return Ok(None);
    }
    let state = while_showing("backing up the state", || pull_to_back_up(host, case.root))?;
    // A first apply can need consent, because it can overwrite settings made elsewhere, but has no state to back up.
    if state.is_none() && plan.stored == 0 && plan.vanished.is_empty() {
        return Ok(None);
    }
    let state = state.context("the state could not be backed up: it is empty, though the plan destroys something")?;
    state.check_planned_on(saved.state_stamp().as_ref())?;
    let Some(grant) = grant else {
        let plan_id = &case.assessment.verdict.plan_id;
        return take::take(host, case.root, &state, policy, Occasion::Apply, Some(plan_id)).map(Some);
    };
    ensure!(
        grant.given_for == state.digest && !grant.has_expired(host.now()),
        Failure::new("the backup for this plan has lapsed meanwhile").hint("take another")
    );
    Ok(grant.backup.clone())
}

/// Fails if the plan was made without a state, and a state with objects has appeared since.
/// Terraform before 1.1 would overwrite that state.
fn check_state_is_still_missing(host: Host, root: &Workdir, saved: &SavedPlan) -> Result<()> {
    if !saved.release.detects_stale_plans()
        && let Some(stamp) = saved.state_stamp().filter(StateStamp::is_of_no_state)
        && let Some(state) = host.runner.pull(root)?
        && !state.objects()?.is_empty()
    {
        state.check_planned_on(Some(&stamp))?;
    }
    Ok(())
}

/// Records that an apply is starting, uses up the plan's grants, and logs the event unless the plan touches no object.
/// Returns false if an approval by plan id could not be marked as used in the team's record.
fn note_and_log(
    host: Host,
    case: &Case,
    consent: &Consent<SavedPlan>,
    backup: Option<&Backup>,
    snapshots: Vec<SnapshotId>,
) -> Result<bool> {
    let (root, assessment) = (case.root, &case.assessment);
    let event = match case.is_clear() {
        true => Some(Event::Applied).filter(|_| assessment.plan.touched().next().is_some()),
        false if assessment.verdict.is_only_warned() => Some(Event::Warned),
        false => Some(Event::Allowed),
    };
    let Assessment { plan, run, verdict, .. } = assessment;
    let is_lost = run
        .situation
        .iter()
        .any(|circumstance| circumstance.effect() == Effect::StateLost);
    let applying = Applying {
        plan,
        verdict,
        code: run.pending_code.as_ref(),
        usage: run.usage.as_ref(),
        rebuilds: is_lost && run.targets.is_empty() && run.narrowed.is_none(),
    };
    let saved = case.guarded.saved().map(AsRef::as_ref);
    let Some(noted) = case
        .memory
        .note_attempt(host, root, saved, &applying, event.is_some())?
    else {
        return Ok(false);
    };
    let reason = consent
        .reason
        .clone()
        .or_else(|| case.granted.iter().find_map(|(_, grant)| grant.reason.clone()));
    let write = || {
        for stored in &case.own_grants {
            host.store.use_up(stored, &root.location, Some(&noted.id))?;
        }
        event.map_or(Ok(()), |event| {
            host.store.log(&Entry {
                id: Some(noted.id.clone()),
                outcome: Some(noted.outcome),
                ways: consent.ways().to_vec(),
                snapshots,
                ..entry(case, event, backup).with_reason(reason)
            })
        })
    };
    match write() {
        Err(error) if case.is_clear() => host.note(error),
        written => written?,
    }
    Ok(true)
}

/// Stores the refusal and logs it. A failure to do either only causes a warning.
pub fn refusal(host: Host, case: &Case, Explanation { report, warnings, ways }: Explanation) {
    let (assessment, verdict) = (&case.assessment, &case.assessment.verdict);
    let (question, report) = match phrase_for_approval(verdict) {
        Some(phrase) => (
            Some(ApprovalQuestion {
                report,
                warnings,
                phrase,
                needs_a_reason: verdict.is_unreviewed(),
                losses: Some(verdict.marks(&assessment.plan).digest()),
            }),
            None,
        ),
        None => (None, Some(report)),
    };
    let refusal = Refusal {
        report,
        ways,
        is_for_an_agent: verdict.is_for_an_agent,
        plan_id: verdict.plan_id.clone(),
        time: host.now(),
        accepts_backup: verdict.accepts_backup(),
        question,
        saveable: saving::saveable(assessment, verdict.saveable()),
        unsaveable: Some(
            verdict
                .unsaved()
                .filter(|finding| !finding.can_be_saved)
                .map(|finding| finding.hazard.label())
                .unique()
                .collect(),
        ),
        is_overtaken: false,
        root: case.root.record(),
    };
    if let Err(error) = host
        .store
        .record_refusal(&refusal)
        .and(host.store.log(&entry(case, Event::Refused, None)))
    {
        host.note(
            error.context("this refusal was not recorded, so `explain`, `approve` and `backup --for` may not find it"),
        );
    }
}

fn entry(case: &Case, event: Event, backup: Option<&Backup>) -> Entry {
    let verdict = &case.assessment.verdict;
    Entry {
        plan_id: Some(verdict.plan_id.clone()),
        objects: verdict.gated().map(|finding| finding.hazard.label()).unique().collect(),
        routine: (case.assessment.destroyed())
            .filter(|finding| finding.tier == Tier::Routine)
            .map(|finding| finding.hazard.label())
            .collect(),
        account: case.assessment.plan.account(),
        situation: verdict
            .gated()
            .map(|finding| finding.hazard.effect)
            .filter(|effect| effect.is_of_the_situation())
            .unique()
            .collect(),
        command: match &case.guarded {
            Guarded::Apply(..) => None,
            Guarded::Command(command, _) => Some(command.verb.to_string()),
        },
        backup: backup.map(|backup| backup.id.clone()),
        ..history::entry(case.root, &case.rules.policy, event)
    }
}
