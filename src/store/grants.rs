//! Grants. Each lets one refused plan through on one state: once, and within an hour.
//!
//! `backup --for` writes one to `permits/PLAN_ID-STATE_KEY.json`, and `approve` to `confirmations/` under the same name.

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::engine::policy::Way;
use crate::formats::backend::Location;
use crate::model::PlanId;
use crate::store::ownership::plan_records;
use crate::store::{Backup, Store, lock, read_record, write_record};

const LIFE: SignedDuration = SignedDuration::from_hours(1);
const DIRECTORIES: [(Way, &str); 2] = [(Way::Confirm, "confirmations"), (Way::Backup, "permits")];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    pub time: Timestamp,
    /// The digest of the state that was backed up, or the phrase that was typed.
    #[serde(alias = "state_digest", alias = "phrase")]
    pub given_for: String,
    /// With a phrase, the digest of what the plan would lose.
    pub losses: Option<String>,
    pub backup: Option<Backup>,
    /// The id of the attempt that has used it. It counts again if that one turns out to have written nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_by: Option<String>,
}

/// A grant as the store holds it. One that is damaged is `None`.
#[derive(Clone)]
pub struct StoredGrant {
    pub plan_id: PlanId,
    pub way: Way,
    pub grant: Option<Grant>,
}

impl Grant {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        // The hour starts once the snapshots are complete. The first release stored only the time of the backup.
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
    pub fn grant(&self, plan_id: &PlanId, location: &Location, grant: &Grant) -> Result<()> {
        let directory = directory_of(if grant.backup.is_some() {
            Way::Backup
        } else {
            Way::Confirm
        });
        self.directory(directory)?;
        write_record(&self.plan_file(directory, plan_id, &location.key), grant)
    }

    pub fn grants(&self, location: &Location) -> Vec<StoredGrant> {
        let (mut found, ending) = (Vec::new(), format!("-{}.json", location.key));
        let is_whole = |grant: &Grant| {
            grant
                .backup
                .as_ref()
                .is_none_or(|backup| self.read_backup(backup).is_ok())
        };
        for (way, directory) in DIRECTORIES {
            for path in plan_records(&self.home.join(directory)) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if let Some(plan_id) = name.strip_suffix(&ending).and_then(PlanId::parse) {
                    found.push(StoredGrant {
                        plan_id,
                        way,
                        grant: read_record(&path).ok().filter(is_whole),
                    });
                }
            }
        }
        found
    }

    /// Of two applies that race for one grant, only one finds it as it was read. Without an attempt, it is gone for good.
    pub fn use_up(&self, stored: &StoredGrant, location: &Location, attempt_id: Option<&str>) -> Result<()> {
        let use_up = || {
            let _writing = lock(&self.directory(directory_of(stored.way))?)?;
            let file = self.plan_file(directory_of(stored.way), &stored.plan_id, &location.key);
            let Some((grant, id)) = stored.grant.clone().zip(attempt_id) else {
                return Ok(fs::remove_file(file)?);
            };
            ensure!(
                read_record::<Grant>(&file)?.used_by == grant.used_by,
                "another apply has just used it"
            );
            write_record(
                &file,
                &Grant {
                    used_by: Some(id.to_owned()),
                    ..grant
                },
            )
        };
        use_up().context("the consent could not be used up")
    }
}

fn directory_of(way: Way) -> &'static str {
    DIRECTORIES[usize::from(way == Way::Backup)].1
}
