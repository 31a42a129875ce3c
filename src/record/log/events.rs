//! Formats one event of the log as text.

use itertools::Itertools;

use crate::model::{printable, some_of};
use crate::record::log::entries::{Entry, Event};
use crate::record::memory::ApplyOutcome;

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
        .filter(|_| entry.event != Event::Applied)
        .map(|id| format!(", plan {id}"))
        .unwrap_or_default();
    let outcome = how_it_ended(entry.outcome.filter(|_| entry.event != Event::Unsaved));
    let environment: String = entry.environment.iter().map(|name| format!("in {name}, ")).collect();
    let branch: String = entry.branch.iter().map(|branch| format!(" of {branch}")).collect();
    let state = entry
        .state
        .clone()
        .unwrap_or_else(|| format!("workspace {}", entry.workspace));
    let account: String = entry.account.iter().map(|account| format!(", {account}")).collect();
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
            "{}  {environment}{what}{plan}{outcome}",
            entry.time.strftime("%Y-%m-%d %H:%M:%SZ")
        )),
        Some(format!("    {}@{} in {}", entry.user, entry.host, entry.directory)),
        Some(format!("    {state}{account}")),
        entry.run.as_ref().map(|run| format!("    run {run}{actor}")),
        (!entry.situation.is_empty()).then(|| format!("    situation: {}", entry.situation.iter().join(", "))),
        (!entry.objects.is_empty()).then(|| format!("    {}", some_of(&entry.objects, 3))),
        (!entry.routine.is_empty()).then(|| format!("    needed no consent: {}", some_of(&entry.routine, 3))),
        entry.backup.as_ref().map(|id| format!("    backup {id}")),
        entry.reason.as_ref().map(|reason| format!("    reason: {reason}")),
        entry
            .commit
            .as_ref()
            .map(|commit| format!("    commit {commit}{branch}{uncommitted}")),
        (!entry.policy_files.is_empty()).then(|| format!("    policy {}", entry.policy_files.join(", "))),
    ];
    joined(
        lines
            .into_iter()
            .flatten()
            .chain(entry.snapshots.iter().map(|snapshot| format!("    {snapshot}"))),
    )
}

pub fn how_it_ended(outcome: Option<ApplyOutcome>) -> &'static str {
    match outcome {
        None => "",
        Some(ApplyOutcome::Unconfirmed) => "; the next plan will show how it ended",
        Some(ApplyOutcome::NothingWritten) => "; it failed, and changed no object",
        Some(ApplyOutcome::Partial) => "; it failed partway",
        Some(ApplyOutcome::Complete) => "; it is complete",
    }
}

pub fn joined(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line)).join("\n")
}
