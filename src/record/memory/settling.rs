//! Settles attempts. An *attempt* is the note of what an apply was about to do. Settling compares that note with the
//! state, and counts as done only what the state shows.
//!
//! An attempt that is not complete is compared again at each reading until the next apply, since the state may have
//! been read while its apply was still running.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use jiff::{SignedDuration, Timestamp};

use crate::core::Marks;
use crate::record::memory::applied_code::{PendingCode, Version};
use crate::record::memory::attempt::{ApplyOutcome, Attempt, Goal, Intent, Start};
use crate::record::memory::contents::{Contents, hash_lineage};
use crate::record::memory::record::{StateRecord, Unfinished};

/// A run that has not taken the state's lock cannot see whether an apply on another machine is still running. If that
/// apply began this long ago and has written nothing, it is taken to have ended.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(1);

/// The run that reads the state.
pub struct ReadingRun {
    pub began: Timestamp,
    pub machine: String,
    /// True if this run's plan took the state's lock, which a running apply would have held.
    pub has_locked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Untouched,
    /// The change is half done: a replacement has no new object yet or still has a deposed one, or the new object is
    /// tainted.
    Begun,
    Done,
    /// The object looks unchanged, but may look the same after its change too.
    Unsure,
}

impl ReadingRun {
    /// True if the attempt may still be running, so that an unchanged state may only mean that it has yet to write.
    pub fn may_overlap(&self, attempt: &Attempt) -> bool {
        let is_recent = self.began.duration_since(attempt.noted) < LONGEST_SILENCE;
        attempt.noted >= self.began || !self.has_locked && is_recent && attempt.machine != self.machine
    }
}

/// Settles each attempt against the state, and returns those whose outcome has changed.
pub fn settle(record: &mut StateRecord, state: &Contents, reader: &ReadingRun, now: Timestamp) -> Vec<Attempt> {
    let mut attempts = take(&mut record.attempts);
    let mut settled = Vec::new();
    // Terraform applies a plan only to the serial that it was made from. So if several attempts started from the same
    // serial, at most one of them has written.
    let mut written_on: Vec<Start> = Vec::new();
    for attempt in &mut attempts {
        let before = attempt.outcome;
        match attempt.start.clone() {
            _ if attempt.intents.is_empty() => {}
            Some(start) if written_on.contains(&start) || was_outdated(record, attempt, &start) => {
                attempt.outcome = ApplyOutcome::NothingWritten;
                attempt.intents.clear();
            }
            Some(start) if is_unchanged(&start, state) => {
                settle_on_the_same_serial(record, attempt, state, reader, now)
            }
            Some(start) if has_moved_on(attempt, &start, state) => settle_by_objects(record, attempt, state, now),
            _ if attempt.outcome == ApplyOutcome::Unconfirmed => assume_the_worst(record, attempt, now),
            _ => {}
        }
        written_on.extend(
            attempt
                .start
                .clone()
                .filter(|_| attempt.outcome >= ApplyOutcome::Partial),
        );
        settled.extend((attempt.outcome != before).then(|| attempt.clone()));
    }
    record.attempts = attempts;
    record.set_holdings(record.holdings().after_reading(state), now);
    settled
}

/// Assumes the worst of each earlier unconfirmed attempt, for a run that cannot read the state.
pub fn settle_unread(record: &mut StateRecord, reader: &ReadingRun, now: Timestamp) {
    for attempt in record.attempts.clone() {
        if attempt.outcome == ApplyOutcome::Unconfirmed && attempt.noted < reader.began {
            assume_the_worst(record, &attempt, now);
        }
    }
}

/// Spends each approval that was kept for a retry because the state could not show how its apply ended. Only applies
/// earlier than `before` count.
pub fn spend_unconfirmed(record: &mut StateRecord, before: Timestamp) {
    record.unfinished.retain(|token, left| {
        let is_spent = left.is_unconfirmed && left.time < before;
        record.spent_approvals.extend(is_spent.then(|| token.clone()));
        !is_spent
    });
}

/// True if the state had already been seen at a later serial when the attempt was made, as with a stale saved plan.
fn was_outdated(record: &StateRecord, attempt: &Attempt, start: &Start) -> bool {
    record.objects.as_ref().is_some_and(|seen| {
        let is_the_same_state = start.is_new || seen.value.has_lineage_hash(&start.lineage_hash);
        is_the_same_state && seen.time < attempt.time && seen.value.serial > start.serial
    })
}

fn is_unchanged(start: &Start, state: &Contents) -> bool {
    if state.stamp.lineage.is_empty() {
        return start.is_new && state.was_never_written;
    }
    start.lineage_hash == hash_lineage(&state.stamp.lineage) && start.serial == state.stamp.serial
}

fn has_moved_on(attempt: &Attempt, start: &Start, state: &Contents) -> bool {
    let should_be_full = attempt
        .full_serials
        .as_ref()
        .is_some_and(|serials| serials.contains(&state.stamp.serial));
    let follows =
        start.is_new || start.lineage_hash == hash_lineage(&state.stamp.lineage) && state.stamp.serial > start.serial;
    follows && !state.is_missing() && !(should_be_full && state.count() == 0)
}

fn settle_on_the_same_serial(
    record: &mut StateRecord,
    attempt: &mut Attempt,
    state: &Contents,
    reader: &ReadingRun,
    now: Timestamp,
) {
    let deposed = BTreeSet::new();
    let looks_done = |(mark, intent): (&String, &Intent)| {
        matches!(
            progress(mark, intent, state, &deposed),
            Progress::Done | Progress::Unsure
        )
    };
    if attempt.outcome != ApplyOutcome::Unconfirmed || reader.may_overlap(attempt) {
        return;
    }
    if state.last_changed.is_some_and(|time| time > attempt.noted) {
        // The apply has written, and somebody has put the earlier state back.
        assume_the_worst(record, attempt, now);
        spend_approval(record, attempt, &attempt.intents.keys().collect(), false);
        let mut holdings = record.holdings();
        holdings.serial = state.stamp.serial + 1;
        record.set_holdings(holdings, now);
        attempt.intents.clear();
    } else if attempt
        .intents
        .iter()
        .any(|entry| looks_done(entry) && entry.1.losses.is_some())
    {
        // The apply may have replaced an object with one that looks the same. Terraform does not raise the serial then,
        // so the unchanged serial proves nothing.
        assume_the_worst(record, attempt, now);
    } else {
        attempt.outcome = ApplyOutcome::NothingWritten;
    }
}

fn settle_by_objects(record: &mut StateRecord, attempt: &mut Attempt, state: &Contents, now: Timestamp) {
    let deposed: BTreeSet<String> = state.deposed_marks().collect();
    let mut all: BTreeMap<&String, Progress> = (attempt.intents.iter())
        .map(|(mark, intent)| (mark, progress(mark, intent, state, &deposed)))
        .collect();
    let is_complete = all
        .values()
        .all(|progress| matches!(progress, Progress::Done | Progress::Unsure));
    if is_complete {
        all.values_mut().for_each(|progress| *progress = Progress::Done);
    }
    let outcome = match all
        .values()
        .any(|progress| matches!(progress, Progress::Done | Progress::Begun))
    {
        _ if is_complete => ApplyOutcome::Complete,
        true => ApplyOutcome::Partial,
        false => ApplyOutcome::NothingWritten,
    };
    let done: BTreeSet<&String> = all
        .iter()
        .filter(|(_, progress)| **progress == Progress::Done)
        .map(|(mark, _)| *mark)
        .collect();
    if (outcome, done.len()) <= (attempt.outcome, attempt.done) {
        return;
    }
    if outcome != ApplyOutcome::NothingWritten {
        let is_unsure = all.values().any(|progress| *progress == Progress::Unsure);
        spend_unconfirmed(record, attempt.time);
        spend_approval(record, attempt, &done, is_unsure);
        count_code(record, attempt, &done, &done);
    }
    // An object that this apply destroyed is not lost, even if an earlier reading found no state and so listed the
    // object as missing.
    let mut holdings = record.holdings();
    let was_destroyed = |mark: &String| done.contains(mark) && attempt.intents[mark].goal == Goal::Remove;
    holdings.missing.retain(|mark| !was_destroyed(mark));
    if is_complete && attempt.rebuilds {
        holdings.accept_the_loss();
    }
    record.set_holdings(holdings, now);

    (attempt.outcome, attempt.done) = (outcome, done.len());
    if is_complete {
        attempt.intents.clear();
        attempt.code = None;
    }
}

fn progress(mark: &str, intent: &Intent, state: &Contents, deposed: &BTreeSet<String>) -> Progress {
    let is_as_before = state
        .fingerprint(mark)
        .is_some_and(|fingerprint| intent.before.contains(&fingerprint));
    match (intent.goal, state.get(mark)) {
        (Goal::Run, _) => Progress::Unsure,
        _ if is_as_before && intent.may_not_show => Progress::Unsure,
        _ if is_as_before => Progress::Untouched,
        (Goal::Remove, _) => Progress::Done,
        (Goal::Replace, None) => Progress::Begun,
        (_, None) => Progress::Untouched,
        (Goal::Replace, _) if deposed.contains(mark) => Progress::Begun,
        (_, Some(object)) if object.is_tainted => Progress::Begun,
        _ => Progress::Done,
    }
}

/// Handles an attempt whose outcome the state cannot show. Every object that it was to create is taken to exist, and
/// its approval holds only for a retry. Its new code counts as applied, but its reverts and removals do not.
fn assume_the_worst(record: &mut StateRecord, attempt: &Attempt, now: Timestamp) {
    spend_unconfirmed(record, attempt.time);
    spend_approval(record, attempt, &BTreeSet::new(), true);
    count_code(record, attempt, &attempt.intents.keys().collect(), &BTreeSet::new());

    let mut holdings = record.holdings();
    for (mark, intent) in &attempt.intents {
        match intent.goal {
            Goal::Write | Goal::Replace => drop(holdings.marks.insert(mark.clone())),
            // The user has no right to read this state, and once it is empty cannot tell it from a missing one. So the
            // object is taken as removed, or else a destroy would look like a lost state.
            Goal::Remove if attempt.start.is_none() => drop(holdings.marks.remove(mark)),
            Goal::Remove | Goal::Run => {}
        }
    }
    holdings.objects = holdings.marks.len();
    holdings.full_serials = attempt.full_serials.clone().or(holdings.full_serials);
    record.set_holdings(holdings, now);
}

/// Spends the approval for each object that is done. For the other objects it still covers the very same losses.
fn spend_approval(record: &mut StateRecord, attempt: &Attempt, done: &BTreeSet<&String>, is_unconfirmed: bool) {
    let Some(approval) = &attempt.approval else { return };
    let left = attempt.intents.iter().filter(|(mark, _)| !done.contains(mark));
    let losses = left
        .filter_map(|(_, intent)| intent.losses.clone())
        .reduce(Marks::merged);
    for token in &approval.tokens {
        match &losses {
            Some(marks) if !record.spent_approvals.contains(token) => {
                let left = Unfinished {
                    time: attempt.time,
                    plan_id: approval.plan_id.clone(),
                    marks: Some(marks.clone()).filter(|marks| *marks != Marks::default()),
                    is_unconfirmed,
                };
                record.unfinished.insert(token.clone(), left);
            }
            _ => {
                record.unfinished.remove(token);
                record.spent_approvals.insert(token.clone());
            }
        }
    }
}

/// Records the attempt's code as applied. A new version of a definition counts as soon as any object may have it, since
/// applying older code would undo that change. A revert or a removal counts only once it has surely reached every
/// object, since the remaining objects still have the newer version.
fn count_code(
    record: &mut StateRecord,
    attempt: &Attempt,
    maybe_done: &BTreeSet<&String>,
    surely_done: &BTreeSet<&String>,
) {
    let Some(PendingCode {
        checkout,
        changes,
        is_incomplete,
    }) = &attempt.code
    else {
        return;
    };
    let resources = |is_wanted: &dyn Fn(&String) -> bool| -> BTreeSet<&String> {
        let wanted = attempt.intents.iter().filter(|(mark, _)| is_wanted(mark));
        wanted.map(|(_, intent)| &intent.resource).collect()
    };
    let (begun, unfinished) = (
        resources(&|mark| maybe_done.contains(mark)),
        resources(&|mark| !surely_done.contains(mark)),
    );
    let mut versions = BTreeMap::new();
    for (key, change) in changes {
        let counts = match change.sets_back {
            true => !change.resources.iter().any(|resource| unfinished.contains(resource)),
            false => change.resources.is_empty() || change.resources.iter().any(|resource| begun.contains(resource)),
        };
        if counts {
            versions.insert(
                key.clone(),
                Version {
                    digest: change.digest.clone(),
                    earlier: Vec::new(),
                    since: attempt.time,
                },
            );
        }
    }
    let is_whole = !is_incomplete && versions.len() == changes.len();
    record.code = take(&mut record.code).after_an_apply(checkout.clone(), attempt.time, versions, is_whole);
}

/// Completes an attempt that changes no object. Such a plan shows that the state already matches its code.
pub fn settle_at_once(record: &mut StateRecord, attempt: &mut Attempt) {
    count_code(record, attempt, &BTreeSet::new(), &BTreeSet::new());
    (attempt.outcome, attempt.code) = (ApplyOutcome::Complete, None);
    record.keep_the_usage_of(attempt);
}
