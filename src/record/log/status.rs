//! `tfguard status` says, for each state of this repository, what was last applied to it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use crate::core::{Policy, StateName};
use crate::platform::{Repository, git, record_line};
use crate::policy::policy_files;
use crate::record::log::backup_id::BackupId;
use crate::record::log::entries::{Entry, SnapshotId};
use crate::record::log::events::{how_it_ended, joined};
use crate::record::log::history;
use crate::record::memory::{ApplyOutcome, settle_own_attempt};
use crate::terraform::{Flags, Host, Terraform, Workdir};

/// One line of `status --json`.
#[derive(Serialize)]
struct StateStatus {
    state: String,
    environment: Option<String>,
    time: Timestamp,
    user: String,
    host: String,
    actor: Option<String>,
    run: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
    uncommitted: Option<bool>,
    /// Whether the applied code is merged. It is null if this clone lacks the history to tell.
    merged: Option<bool>,
    outcome: Option<ApplyOutcome>,
    reason: Option<String>,
    backup: Option<BackupId>,
    /// The snapshots of all applies to this state, the newest first.
    snapshots: Vec<SnapshotId>,
}

pub fn run(host: Host, as_json: bool) -> Result<u8> {
    let here = host.context.cwd()?;
    let (top, policy) = (
        git::top(here).unwrap_or(here),
        policy_files::load(host.context, here)?.policy,
    );
    settle_what_is_at_hand(host, top, &policy)?;
    let mut applies = BTreeMap::<String, Vec<Entry>>::new();
    for entry in history::entries(host, None)? {
        match entry {
            Ok(entry) if entry.is_an_apply() && top.join(&entry.directory).starts_with(top) => applies
                .entry(entry.state.clone().unwrap_or_default())
                .or_default()
                .push(entry),
            Ok(_) => {}
            Err(error) => host.note(error),
        }
    }
    let repository = Repository::around(host.context, here);
    let branches = policy
        .environments
        .iter()
        .flat_map(|environment| &environment.branches)
        .collect_vec();
    let merged = repository
        .as_ref()
        .and_then(|repository| repository.merged_commits(&branches).ok());
    let is_whole = repository.is_some_and(|repository| repository.cuts().is_empty());
    let all = applies
        .into_iter()
        .filter_map(|(state, applies)| status_of(state, applies, &policy, merged.as_ref(), is_whole));
    let all = all
        .sorted_by_key(|status| (status.environment.is_none(), status.environment.clone()))
        .collect_vec();
    for status in &all {
        match as_json {
            true => host.console.print(&record_line(status)?)?,
            false => host.console.print_prose(&in_words(status))?,
        }
    }
    if all.is_empty() && !as_json {
        host.tell("No apply from this repository is on record.")?;
    }
    Ok(0)
}

/// Finds out how this machine's last apply to each state ended, but only for the states that are cheap to read: local
/// state files, and the current directory's state.
fn settle_what_is_at_hand(host: Host, top: &Path, policy: &Policy) -> Result<()> {
    let Ok(own) = Terraform::default().plain_root(host) else {
        return Ok(());
    };
    let applies = host
        .store
        .log_entries(None)?
        .flatten()
        .filter(|entry| entry.is_an_apply() && Path::new(&entry.directory).starts_with(top));
    for (directory, workspace) in applies.map(|entry| (entry.directory, entry.workspace)).unique() {
        let root = Workdir::read(own.binary.clone(), directory.as_ref(), None, Flags::default());
        let root = root.and_then(|root| root.with_workspace(Some(workspace)));
        if let Some(root) = root
            .ok()
            .filter(|root| root.local_state.is_some() || root.location == own.location)
        {
            settle_own_attempt(host, &root, policy);
        }
    }
    Ok(())
}

/// Returns the status of one state from its `applies`, which come oldest first. An apply that wrote nothing is passed
/// over, unless no apply wrote anything. `is_whole` is false for a shallow clone.
fn status_of(
    state: String,
    applies: Vec<Entry>,
    policy: &Policy,
    merged: Option<&HashSet<String>>,
    is_whole: bool,
) -> Option<StateStatus> {
    let snapshots = applies.iter().rev().flat_map(|entry| entry.snapshots.clone()).collect();
    let last = applies
        .into_iter()
        .max_by_key(|entry| entry.outcome != Some(ApplyOutcome::NothingWritten))?;
    let named = policy.with_its_environment(StateName {
        name: Some(state.clone()),
        ..StateName::default()
    });
    let is_merged = last
        .commit
        .as_ref()
        .zip(merged)
        .map(|(commit, merged)| merged.contains(commit));
    Some(StateStatus {
        state,
        environment: named.environment.or(last.environment),
        merged: if last.uncommitted == Some(true) {
            Some(false)
        } else {
            is_merged.filter(|is_merged| *is_merged || is_whole)
        },
        time: last.time,
        user: last.user,
        host: last.host,
        actor: last.actor,
        run: last.run,
        commit: last.commit,
        branch: last.branch,
        uncommitted: last.uncommitted,
        outcome: last.outcome,
        reason: last.reason,
        backup: last.backup,
        snapshots,
    })
}

fn in_words(status: &StateStatus) -> String {
    let who = match &status.actor {
        Some(actor) => format!("a CI job that {actor} started"),
        None => format!("{}@{}", status.user, status.host),
    };
    let code = status.commit.as_ref().map(|commit| {
        let branch: String = status.branch.iter().map(|branch| format!(" of {branch}")).collect();
        let standing = match (status.uncommitted, status.merged) {
            (Some(true), _) => "with uncommitted changes",
            (_, Some(true)) => "which is merged",
            (_, Some(false)) => "which is NOT merged, as far as this clone has fetched",
            (_, None) => "and this clone cannot tell whether that is merged",
        };
        format!("    commit {}{branch}, {standing}", commit.get(..12).unwrap_or(commit))
    });
    let lines = [
        Some(status.environment.iter().chain([&status.state]).join(": ")),
        Some(format!(
            "    applied {} by {who}{}",
            status.time.strftime("%Y-%m-%d %H:%MZ"),
            how_it_ended(status.outcome)
        )),
        code,
        status.reason.as_ref().map(|reason| format!("    reason: {reason}")),
    ];
    let snapshots = status.snapshots.iter().map(|snapshot| format!("    {snapshot}"));
    joined(lines.into_iter().flatten().chain(snapshots))
}
