//! Refusals, kept for `explain`, `approve` and `backup --for`: `refusals/PLAN_ID-STATE_KEY.json`.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::PlanId;
use crate::platform::{REFUSALS, Store, plan_key};
use crate::snapshots::Saveable;
use crate::terraform::RootRecord;

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub plan_id: PlanId,
    pub time: Timestamp,
    /// Whether the policy lets a backup open anything in this plan.
    pub accepts_backup: bool,
    pub root: RootRecord,
    /// Absent where the policy accepts no confirmation.
    #[serde(default)]
    pub question: Option<ApprovalQuestion>,
    #[serde(default)]
    pub saveable: Vec<Saveable>,
    /// The critical objects whose data nothing can save. `None` in the record of a release that had no snapshots.
    pub unsaveable: Option<Vec<String>>,
    /// An apply has gone through on that state since.
    #[serde(default)]
    pub is_overtaken: bool,
    /// The whole report, if there is no question that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// What `explain` prints below the report.
    #[serde(default)]
    pub ways: String,
    #[serde(default)]
    pub is_for_an_agent: bool,
}

impl Refusal {
    /// Returns the directory in which a person would run the command.
    pub fn place(&self) -> PathBuf {
        self.root
            .terragrunt_unit
            .as_ref()
            .map_or_else(|| self.root.directory(), |unit| unit.path().to_owned())
    }
}

/// What a person has to read and type.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApprovalQuestion {
    pub report: String,
    /// The warnings that stand between the report and the question.
    #[serde(default)]
    pub warnings: String,
    pub phrase: String,
    /// The digest of what the plan would lose, which tells it from a later one with the same id.
    #[serde(default)]
    pub losses: Option<String>,
}

impl Store {
    pub fn record_refusal(&self, refusal: &Refusal) -> Result<()> {
        self.rows(REFUSALS)
            .put(&plan_key(&refusal.plan_id, &refusal.root.location.key), refusal)
    }

    pub fn mark_refusals_as_overtaken(&self, state_key: &str) {
        let rows = self.rows(REFUSALS);
        for key in rows.keys().filter(|key| key.ends_with(state_key)) {
            if let Ok(Some(mut refusal)) = rows.get::<Refusal>(&key)
                && !refusal.is_overtaken
            {
                refusal.is_overtaken = true;
                rows.put(&key, &refusal).ok();
            }
        }
    }

    /// The newest refusal comes first.
    pub fn refusals(&self) -> Vec<Refusal> {
        let mut found: Vec<Refusal> = self.rows(REFUSALS).readable().map(|(_, refusal)| refusal).collect();
        found.sort_by_key(|refusal| std::cmp::Reverse(refusal.time));
        found
    }
}
