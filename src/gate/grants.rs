//! A grant is stored consent. It lets one refused plan through on one state, once and within an hour.
//!
//! `backup --for` writes its grant to `permits/PLAN_ID-STATE_KEY.json`, and `approve` writes its grant to
//! `confirmations/` under the same name.

use anyhow::{Context as _, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::backups::Backup;
use crate::core::{PlanId, Way};
use crate::platform::{Store, Table, plan_key};
use crate::terraform::Location;

const LIFE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    pub time: Timestamp,
    /// This is the digest of the state that was backed up, or the phrase that was typed.
    #[serde(alias = "state_digest", alias = "phrase")]
    pub given_for: String,
    /// In a grant from `approve`, this is the digest of what the plan would lose.
    pub losses: Option<String>,
    /// This is why a person has approved an apply that bypasses an environment's `branch` or `appliers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub backup: Option<Backup>,
    /// This is the id of the apply that used the grant. The grant counts again if that apply did not write the state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_by: Option<String>,
}

/// A `StoredGrant` is one entry of the store. Its `grant` is `None` if the entry or its backup cannot be read.
#[derive(Clone)]
pub struct StoredGrant {
    pub plan_id: PlanId,
    pub way: Way,
    pub grant: Option<Grant>,
}

impl Grant {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        // The hour starts at `self.time`, once the snapshots are complete.
        // A grant from tfguard's first release has only the time of its backup, so the later of the two times counts.
        now.duration_since(
            self.backup
                .as_ref()
                .map_or(self.time, |backup| backup.time.max(self.time)),
        )
        .abs()
            > LIFE
    }
}

impl Store {
    /// Stores a grant, in place of any earlier one for the same way, plan and state.
    pub fn grant(&self, way: Way, plan_id: &PlanId, location: &Location, grant: &Grant) -> Result<()> {
        self.rows(Table::of_grants(way))
            .put(&plan_key(plan_id, &location.key), grant)
    }

    /// Returns every grant that is stored for this state, including those that are used, expired or damaged.
    pub fn grants(&self, location: &Location) -> Vec<StoredGrant> {
        let (mut found, ending) = (Vec::new(), format!("-{}", location.key));
        let is_whole = |grant: &Grant| {
            grant
                .backup
                .as_ref()
                .is_none_or(|backup| self.read_backup(backup).is_ok())
        };
        for way in Way::iter() {
            let rows = self.rows(Table::of_grants(way));
            for key in rows.keys() {
                if let Some(plan_id) = key.strip_suffix(&ending).and_then(PlanId::parse) {
                    found.push(StoredGrant {
                        plan_id,
                        way,
                        grant: rows.get(&key).ok().flatten().filter(is_whole),
                    });
                }
            }
        }
        found
    }

    /// Marks the grant as used by this attempt. Fails if another apply has used it since it was read, so that only one
    /// of two racing applies gets it. Deletes the grant for good if it is damaged or there is no attempt.
    pub fn use_up(&self, stored: &StoredGrant, location: &Location, attempt_id: Option<&str>) -> Result<()> {
        let use_up = || {
            let (rows, key) = (
                self.rows(Table::of_grants(stored.way)),
                plan_key(&stored.plan_id, &location.key),
            );
            let _writing = rows.lock()?;
            let Some((mut grant, id)) = stored.grant.clone().zip(attempt_id) else {
                return rows.remove(&key);
            };
            let is_as_it_was_read = rows.get::<Grant>(&key)?.is_some_and(|now| now.used_by == grant.used_by);
            ensure!(is_as_it_was_read, "another apply has just used it");
            grant.used_by = Some(id.to_owned());
            rows.put(&key, &grant)
        };
        use_up().context("the consent could not be used up")
    }
}
