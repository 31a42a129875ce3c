//! A refusal is kept in `refusals/PLAN_ID-STATE_KEY.json`, for `explain`, `approve` and `backup --for` to find.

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
    /// True if the policy accepts a backup as consent for anything that this plan was refused for.
    pub accepts_backup: bool,
    pub root: RootRecord,
    /// The question is `None` if none of the findings that stopped this plan accepts a confirmation.
    #[serde(default)]
    pub question: Option<ApprovalQuestion>,
    /// `backup --for ID --data` takes a snapshot of these objects.
    #[serde(default)]
    pub saveable: Vec<Saveable>,
    /// These are the labels of the critical objects whose data nothing can save.
    /// The field is `None` if the refusal was stored by a release of tfguard that had no snapshots.
    pub unsaveable: Option<Vec<String>>,
    /// True if the gate has since let an apply through on the same state, however that apply ended.
    #[serde(default)]
    pub is_overtaken: bool,
    /// The whole report is stored here only if there is no `question` to hold it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// `explain` prints this text below the report.
    #[serde(default)]
    pub ways: String,
    /// True if the refusal was worded for a coding agent, so that `ways` shows no `TFGUARD_ALLOW` value or other
    /// override.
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

/// An `ApprovalQuestion` holds what a person has to read and type in `tfguard approve`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApprovalQuestion {
    pub report: String,
    /// These warnings are printed between the report and the question.
    #[serde(default)]
    pub warnings: String,
    pub phrase: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_a_reason: bool,
    /// This digest of what the plan would lose tells the plan apart from a later one with the same id.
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

    /// Returns every stored refusal that can be read, newest first.
    pub fn refusals(&self) -> Vec<Refusal> {
        let mut found: Vec<Refusal> = self.rows(REFUSALS).readable().map(|(_, refusal)| refusal).collect();
        found.sort_by_key(|refusal| std::cmp::Reverse(refusal.time));
        found
    }
}
