//! All that is known of one state. Two copies can always be merged, so no writer has to wait for another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::core::{Marks, PlanId};
use crate::record::memory::applied_code::AppliedCode;
use crate::record::memory::attempt::{ApplyOutcome, Attempt, Goal};
use crate::record::memory::holdings::Holdings;
use crate::record::memory::usage::Usage;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StateRecord {
    pub state: String,
    pub objects: Option<Dated<Holdings>>,
    pub code: AppliedCode,
    /// The directory, var-files and accounts of the last closed attempt that may have written to the state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Dated<Usage>>,
    /// Only release 0.3.0 wrote this: the approvals that the last apply used. They count as spent, except on the
    /// machine that used them, where they may still cover a retry.
    pub last_approvals: Option<Dated<BTreeSet<String>>>,
    /// The token of each approval that is used up. A token is the approval's text, such as `ID until 2027-01-31`.
    pub spent_approvals: BTreeSet<String>,
    /// The approvals whose apply did only part of what they cover, keyed by token.
    #[serde(default)]
    pub unfinished: BTreeMap<String, Unfinished>,
    /// The open attempts, oldest first. An attempt stays open until a later apply or state edit *closes* it, which
    /// removes it from this list.
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    /// The time of the last closed attempt. It keeps a merge with an old copy from bringing closed attempts back.
    #[serde(default)]
    pub closed_until: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dated<T> {
    pub time: Timestamp,
    pub value: T,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub time: Timestamp,
    pub plan_id: PlanId,
    /// Hashes of the approved losses that have yet to happen. If this is `None`, the approval covers only the same plan
    /// again.
    pub marks: Option<Marks>,
    /// True if the state could not show how far the apply got. The next apply that writes then spends the approval.
    pub is_unconfirmed: bool,
}

impl StateRecord {
    pub fn merged(self, other: Self) -> Self {
        let mut spent_approvals = &self.spent_approvals | &other.spent_approvals;
        let last_approvals = later(self.last_approvals.clone(), other.last_approvals.clone());
        let overtaken = self
            .last_approvals
            .iter()
            .chain(&other.last_approvals)
            .flat_map(|earlier| &earlier.value);
        spent_approvals.extend(
            overtaken
                .filter(|token| last_approvals.iter().all(|last| !last.value.contains(*token)))
                .cloned(),
        );
        let unfinished = self
            .unfinished
            .into_iter()
            .chain(other.unfinished)
            .sorted_by_key(|(_, left)| left.time);
        let closed_until = self.closed_until.max(other.closed_until);
        let attempts = self
            .attempts
            .into_iter()
            .chain(other.attempts)
            .filter(|attempt| attempt.time > closed_until);
        let furthest = attempts
            .into_grouping_map_by(|attempt| attempt.id.clone())
            .max_by_key(|_, attempt| (attempt.outcome, attempt.done));
        Self {
            state: self.state.max(other.state),
            objects: later(self.objects, other.objects),
            code: self.code.merged(other.code),
            usage: later(self.usage, other.usage),
            last_approvals,
            unfinished: unfinished
                .filter(|(token, _)| !spent_approvals.contains(token))
                .collect(),
            spent_approvals,
            attempts: furthest
                .into_values()
                .sorted_by_key(|attempt| (attempt.time, attempt.id.clone()))
                .collect(),
            closed_until,
        }
    }

    /// Returns the tokens of the approvals that are spent, or in use by an apply that may still be running.
    pub fn unusable_approvals(&self) -> BTreeSet<String> {
        let running = self
            .attempts
            .iter()
            .filter(|attempt| attempt.outcome == ApplyOutcome::Unconfirmed);
        let in_use = running.flat_map(|attempt| {
            let tokens = attempt.approval.iter().flat_map(|approval| &approval.tokens);
            tokens.filter(|token| self.unfinished.get(*token).is_none_or(|left| left.time < attempt.time))
        });
        let earlier = self
            .last_approvals
            .iter()
            .flat_map(|last| &last.value)
            .filter(|token| !self.unfinished.contains_key(*token));
        in_use.chain(earlier).chain(&self.spent_approvals).cloned().collect()
    }

    /// Returns all that the record says of these approvals. The result changes whenever a run uses one of them.
    pub fn uses_of(&self, tokens: &BTreeSet<String>) -> (Vec<&String>, Vec<&Unfinished>, BTreeSet<String>) {
        let is_a_use = |attempt: &&Attempt| {
            attempt
                .approval
                .as_ref()
                .is_some_and(|used| !used.tokens.is_disjoint(tokens))
        };
        (
            self.attempts
                .iter()
                .filter(is_a_use)
                .map(|attempt| &attempt.id)
                .collect(),
            tokens.iter().filter_map(|token| self.unfinished.get(token)).collect(),
            &self.unusable_approvals() & tokens,
        )
    }

    /// Returns how the state was last applied. An attempt counts unless the state has shown that it wrote nothing.
    pub fn usage(&self) -> Option<Usage> {
        let open = self
            .attempts
            .iter()
            .filter(|attempt| attempt.outcome != ApplyOutcome::NothingWritten);
        let all = open
            .filter_map(|attempt| Some((attempt.time, attempt.usage.as_ref()?)))
            .chain(self.usage.iter().map(|known| (known.time, &known.value)));
        // A record from release 0.3.0 has no `Usage`. It has only the var-files, in `code`.
        let released = || {
            self.code.last().map(|_| Usage {
                var_files: self.code.var_files.clone(),
                ..Usage::default()
            })
        };
        all.max_by_key(|(time, _)| *time)
            .map(|(_, usage)| usage.clone())
            .or_else(released)
    }

    pub fn keep_the_usage_of(&mut self, attempt: &Attempt) {
        let is_news = |usage: &&Usage| {
            attempt.outcome != ApplyOutcome::NothingWritten
                && (self.usage.is_none()
                    || self.usage().as_ref() != Some(*usage)
                    || self.usage.as_ref().is_some_and(|known| known.value != **usage))
        };
        let usage = attempt.usage.as_ref().filter(is_news).map(|usage| Dated {
            time: attempt.time,
            value: usage.clone(),
        });
        self.usage = later(self.usage.take(), usage);
    }

    /// Returns the marks (hashed addresses) of the objects that the state holds, assuming that each unconfirmed attempt
    /// has done what it set out to do.
    pub fn likely_objects(&self) -> BTreeSet<String> {
        let mut marks = self.holdings().marks;
        let open = self
            .attempts
            .iter()
            .filter(|attempt| attempt.outcome == ApplyOutcome::Unconfirmed);
        for (mark, intent) in open.flat_map(|attempt| &attempt.intents) {
            if intent.goal == Goal::Remove {
                marks.remove(mark);
            } else {
                marks.insert(mark.clone());
            }
        }
        marks
    }

    /// True if the record has holdings or attempts that a reading of the state could be compared with.
    pub fn knows_the_state(&self) -> bool {
        self.objects.is_some() || !self.attempts.is_empty()
    }

    /// True if the record has an unfinished approval or an open attempt, which only reading the state can settle.
    pub fn awaits_a_reading(&self) -> bool {
        !self.unfinished.is_empty() || self.attempts.iter().any(|attempt| !attempt.intents.is_empty())
    }

    /// Returns the time for a new entry. It is later than every other, even if this machine's clock is behind.
    pub fn next_time(&self, now: Timestamp) -> Timestamp {
        let times = [
            self.objects.as_ref().map(|objects| objects.time),
            self.code.last().map(|apply| apply.time),
            self.attempts.last().map(|attempt| attempt.time),
            Some(self.closed_until),
        ];
        let after = |time: Timestamp| time.checked_add(SignedDuration::from_micros(1)).unwrap_or(time);
        times.into_iter().flatten().map(after).fold(now, Timestamp::max)
    }

    pub fn set_holdings(&mut self, value: Holdings, now: Timestamp) {
        if self.objects.as_ref().is_none_or(|known| known.value != value) {
            self.objects = Some(Dated {
                time: self.next_time(now),
                value,
            });
        }
    }

    pub fn holdings(&self) -> Holdings {
        self.objects
            .as_ref()
            .map(|known| known.value.clone())
            .unwrap_or_default()
    }
}

/// Merges the copies of each state's record, and returns the records in the order of their names.
pub fn merged_by_state(records: impl Iterator<Item = StateRecord>) -> Vec<StateRecord> {
    let merged = records
        .into_grouping_map_by(|record| record.state.clone())
        .reduce(|one, _, other| one.merged(other));
    merged
        .into_values()
        .sorted_by(|one, other| one.state.cmp(&other.state))
        .collect()
}

fn later<T>(one: Option<Dated<T>>, other: Option<Dated<T>>) -> Option<Dated<T>> {
    one.into_iter().chain(other).max_by_key(|dated| dated.time)
}
