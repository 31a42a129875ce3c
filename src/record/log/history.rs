//! Builds the log's entries, and runs `tfguard log`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::core::Policy;
use crate::model::wildcard_match;
use crate::platform::{Repository, ci, git, random_id};
use crate::policy::policy_files;
use crate::record::checkout::has_uncommitted_changes;
use crate::record::log::entries::{Entry, Event};
use crate::record::log::events;
use crate::record::log::outcomes::Settlement;
use crate::record::memory::ApplyOutcome;
use crate::record::team;
use crate::terraform::{Host, Workdir, terragrunt};

/// Builds an entry with the fields that every event records.
pub fn entry(root: &Workdir, policy: &Policy, event: Event) -> Entry {
    let repository = Repository::around(root.context(), root.home());
    let commit = repository.as_ref().and_then(|repository| repository.head().ok()?);
    let remote = team::remote_for(root.context(), root.home(), policy).and_then(Result::ok);
    let destination = team::destination(root, policy, remote.as_ref());
    Entry {
        id: destination.as_ref().and_then(|_| random_id().ok()),
        destination,
        environment: policy.with_its_environment(root.state_name()).environment,
        branch: repository
            .as_ref()
            .zip(commit.as_ref())
            .and_then(|(repository, commit)| repository.branch().or_else(|| ci::branch_of(root.context(), commit))),
        uncommitted: repository
            .filter(|_| commit.is_some())
            .and_then(|repository| has_uncommitted_changes(&repository, root).ok()),
        commit,
        policy_files: policy.files.clone(),
        ..Entry::new(root.context(), event, &root.directory, &root.location)
    }
}

/// Which events `log` shows.
pub struct Filter {
    pub last: Option<usize>,
    pub only_here: bool,
    pub address: Option<String>,
    pub state: Option<String>,
    pub since: Option<Date>,
}

/// Returns this machine's events and the team's, oldest first, each with its outcome. `last` is only a hint that the
/// caller needs no more than that many of the newest events. More may be returned.
pub fn entries(host: Host, last: Option<usize>) -> Result<impl Iterator<Item = Result<Entry>>> {
    let here = host.context.cwd()?;
    let (shared, settled) = events_of_the_team(host, here).unzip();
    let settlements = host.store.settlements()?.into_iter().chain(settled.unwrap_or_default());
    let outcomes = settlements
        .map(|settled| (settled.id, settled.outcome))
        .into_grouping_map()
        .max();
    let entries: Box<dyn Iterator<Item = Result<Entry>>> = match shared {
        Some(shared) => {
            // This machine's own copy of an event comes first, so it is the one kept. It has the absolute paths.
            let all = host.store.log_entries(None)?.chain(shared.into_iter().map(Ok));
            let mut seen = HashSet::default();
            let is_new = |entry: &Result<Entry>| {
                entry
                    .as_ref()
                    .ok()
                    .and_then(|entry| entry.id.clone())
                    .is_none_or(|id| seen.insert(id))
            };
            Box::new(
                all.filter(is_new)
                    .sorted_by_key(|entry| entry.as_ref().ok().map(|entry| entry.time)),
            )
        }
        None => Box::new(host.store.log_entries(last)?),
    };
    Ok(entries.map_ok(move |entry| with_its_outcome(entry, &outcomes)))
}

pub fn log(host: Host, filter: &Filter, as_json: bool) -> Result<u8> {
    let here = host.context.cwd()?;
    let top = git::top(here).unwrap_or(here);
    let is_narrowed = filter.address.is_some() || filter.state.is_some() || filter.since.is_some();
    let entries = entries(host, filter.last.filter(|_| !filter.only_here && !is_narrowed))?;
    let mut entries: Box<dyn Iterator<Item = _>> =
        Box::new(entries.filter(|entry| entry.as_ref().map_or(true, |entry| filter.admits(entry, top, here))));
    if let Some(last) = filter.last {
        entries = Box::new(entries.tail(last));
    }
    let mut entries = entries.peekable();
    if entries.peek().is_none() && filter.last != Some(0) && !as_json {
        match (is_narrowed, filter.only_here) {
            (true, _) => host.tell("No event matches.")?,
            (false, true) => host.tell("The log has no event of this directory.")?,
            (false, false) => host.tell("The log is empty.")?,
        }
    }
    for entry in entries {
        match entry {
            Ok(entry) if as_json => host.console.print(&entry.to_json()?)?,
            Ok(mut entry) => {
                // Only the first few addresses are shown, so those that match the filter go first.
                for addresses in [&mut entry.objects, &mut entry.routine] {
                    addresses.sort_by_key(|address| !filter.names(address));
                }
                host.console.print_prose(&events::event(&entry))?;
            }
            Err(error) => host.note(error),
        }
    }
    Ok(0)
}

fn with_its_outcome(entry: Entry, settled: &HashMap<String, ApplyOutcome>) -> Entry {
    let at_first = match entry.event {
        Event::Allowed | Event::Warned | Event::Off | Event::Applied => {
            entry.outcome.or(Some(ApplyOutcome::Unconfirmed))
        }
        Event::Unsaved => Some(ApplyOutcome::NothingWritten),
        _ => None,
    };
    let later = entry.id.as_ref().and_then(|id| settled.get(id).copied());
    Entry {
        outcome: later.or(at_first),
        ..entry
    }
}

fn events_of_the_team(host: Host, here: &Path) -> Option<(Vec<Entry>, Vec<Settlement>)> {
    let policy = policy_files::load(host.context, here)
        .inspect_err(|error| host.note(error))
        .ok()?
        .policy;
    let events = team::remote_for(host.context, here, &policy)?.and_then(|remote| team::events(host, remote));
    events
        .inspect_err(|why| {
            host.note(format!(
                "the team's log cannot be read ({why:#}), so only this machine's events are shown."
            ))
        })
        .ok()
}

impl Filter {
    fn admits(&self, entry: &Entry, top: &Path, here: &Path) -> bool {
        let directory = &top.join(&entry.directory);
        let is_of_the_state =
            |pattern: &String| entry.state.as_ref().is_some_and(|state| wildcard_match(pattern, state));
        (!self.only_here || directory == here || terragrunt::is_copy_of(directory, here))
            && (self.address.is_none()
                || entry
                    .objects
                    .iter()
                    .chain(&entry.routine)
                    .any(|address| self.names(address)))
            && self.state.as_ref().is_none_or(is_of_the_state)
            && self
                .since
                .is_none_or(|since| TimeZone::UTC.to_datetime(entry.time).date() >= since)
    }

    /// True if the filter's address matches this one. The name of a resource matches all its instances, and that of a
    /// module or a resource type matches all its resources.
    fn names(&self, address: &str) -> bool {
        let matches = |pattern: &String| {
            ["", "[*", ".*", " (*"]
                .iter()
                .any(|rest| wildcard_match(&format!("{pattern}{rest}"), address))
        };
        self.address
            .as_ref()
            .is_none_or(|pattern| matches(pattern) || matches(&format!("module.*.{pattern}")))
    }
}
