//! This machine's copy of what is known of each state. The approvals are in `approvals/STATE_KEY.json`, and the rest in
//! `seen/STATE_KEY.json`, so that damage to one file does not lose the other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::{Marks, PlanId};
use crate::platform::{APPROVALS, SEEN, Store};
use crate::record::memory::applied_code::AppliedCode;
use crate::record::memory::attempt::Attempt;
use crate::record::memory::holdings::Holdings;
use crate::record::memory::record::{Dated, StateRecord, Unfinished};
use crate::record::memory::usage::Usage;
use crate::terraform::Location;

/// The fields of `seen/STATE_KEY.json` other than the `Holdings`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seen {
    location: Option<Location>,
    time: Timestamp,
    attempts: Vec<Attempt>,
    closed_until: Timestamp,
    code: AppliedCode,
    usage: Option<Dated<Usage>>,
}

#[derive(Serialize)]
struct SeenFile {
    #[serde(flatten)]
    holdings: Holdings,
    #[serde(flatten)]
    seen: Seen,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Approvals {
    spent: BTreeSet<String>,
    unfinished: BTreeMap<String, Unfinished>,
    /// Earlier releases kept the last approved apply in these three fields, and never learnt how it ended.
    #[serde(skip_serializing)]
    last_plan_id: Option<PlanId>,
    #[serde(skip_serializing)]
    last_tokens: BTreeSet<String>,
    #[serde(skip_serializing)]
    last_losses: Option<Marks>,
}

impl Store {
    /// Returns the record without its approvals. It is empty for a state that this machine has never applied.
    pub fn seen(&self, location: &Location) -> Result<StateRecord> {
        let rows = self.rows(SEEN);
        let Some((holdings, seen)) = rows
            .get::<Holdings>(&location.key)?
            .zip(rows.get::<Seen>(&location.key)?)
        else {
            return Ok(StateRecord::default());
        };
        Ok(StateRecord {
            objects: Some(Dated {
                time: seen.time,
                value: holdings,
            }),
            state: seen.location.map(|location| location.to_string()).unwrap_or_default(),
            code: seen.code,
            usage: seen.usage,
            attempts: seen.attempts,
            closed_until: seen.closed_until,
            ..StateRecord::default()
        })
    }

    /// Returns a record that holds only the approvals.
    pub fn approvals(&self, location: &Location) -> Result<StateRecord> {
        let mut stored: Approvals = self.rows(APPROVALS).get(&location.key)?.unwrap_or_default();
        let last = Unfinished {
            time: Timestamp::default(),
            plan_id: stored.last_plan_id.unwrap_or_default(),
            marks: stored.last_losses,
            is_unconfirmed: true,
        };
        stored
            .unfinished
            .extend(stored.last_tokens.into_iter().map(|token| (token, last.clone())));
        Ok(StateRecord {
            spent_approvals: stored.spent,
            unfinished: stored.unfinished,
            ..StateRecord::default()
        })
    }

    /// Merges the record into what is stored, which another run may have changed meanwhile.
    pub fn remember(&self, location: &Location, record: &StateRecord) -> Result<()> {
        let _writing = self.rows(SEEN).lock()?;
        // A damaged `seen` file is replaced. A damaged approvals file is left alone, since replacing it could make
        // spent approvals usable again.
        let (seen, approvals) = (self.seen(location).unwrap_or_default(), self.approvals(location));
        let all = seen
            .clone()
            .merged(approvals.as_ref().cloned().unwrap_or_default())
            .merged(record.clone());
        if approvals.is_ok_and(|stored| {
            (&stored.spent_approvals, &stored.unfinished) != (&all.spent_approvals, &all.unfinished)
        }) {
            let approvals = Approvals {
                spent: all.spent_approvals,
                unfinished: all.unfinished,
                ..Approvals::default()
            };
            self.rows(APPROVALS).put(&location.key, &approvals)?;
        }
        if (&seen.objects, &seen.attempts, &seen.code, &seen.usage)
            == (&all.objects, &all.attempts, &all.code, &all.usage)
        {
            return Ok(());
        }
        let Dated { time, value: holdings } = all.objects.unwrap_or(Dated {
            time: Timestamp::default(),
            value: Holdings::default(),
        });
        let seen = Seen {
            location: Some(location.clone()),
            time,
            attempts: all.attempts,
            closed_until: all.closed_until,
            code: all.code,
            usage: all.usage,
        };
        self.rows(SEEN).put(&location.key, &SeenFile { holdings, seen })
    }

    /// Returns the record of each state that this machine has applied from one project.
    pub fn records_of(&self, project: &str) -> Vec<StateRecord> {
        let records = self
            .applied_states()
            .into_iter()
            .filter_map(|location| self.seen(&location).ok());
        records
            .filter(|record| record.usage().is_some_and(|usage| usage.project == project))
            .collect()
    }

    /// Returns the states that have been applied from this machine.
    pub fn applied_states(&self) -> Vec<Location> {
        self.rows(SEEN)
            .readable::<Seen>()
            .filter_map(|(_, seen)| seen.location)
            .collect()
    }
}
