//! What an apply was about to do, in a form that a later reading of the state can be held against.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::{Marks, PlanId};
use crate::record::memory::applied_code::PendingCode;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// Its event in the log has the same id.
    pub id: String,
    /// Its place among the state's attempts. That is later than `noted` if another machine's clock is ahead.
    pub time: Timestamp,
    pub noted: Timestamp,
    /// A hash that tells the machine that ran it from others.
    pub machine: String,
    /// The state that it was planned on. `None` if that could not be read.
    pub start: Option<Start>,
    /// What is to become of each object, by its mark.
    pub intents: BTreeMap<String, Intent>,
    pub approval: Option<UsedApproval>,
    pub code: Option<PendingCode>,
    /// If the state is empty at one of these serials, neither this apply nor a destroy after it has emptied it.
    pub full_serials: Option<RangeInclusive<u64>>,
    /// It is a whole plan that builds a lost state anew, so that nothing else is missed afterwards.
    pub rebuilds: bool,
    pub is_logged: bool,
    pub outcome: ApplyOutcome,
    /// How many of its objects the state has shown as done.
    pub done: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub lineage_hash: String,
    pub serial: u64,
    /// There was no state yet, so Terraform chooses the lineage.
    pub is_new: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub goal: Goal,
    /// The mark of its resource, which all instances share.
    pub resource: String,
    /// Its fingerprints as it was stored, and as the refresh found it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub before: BTreeSet<String>,
    /// The object may look the same afterwards, as when one that is known by its name is replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_not_show: bool,
    /// What it needed consent for, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub losses: Option<Marks>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// It is created, imported or updated.
    Write,
    Replace,
    Remove,
    /// A provider's action, which leaves nothing in the state.
    Run,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsedApproval {
    pub plan_id: PlanId,
    pub tokens: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplyOutcome {
    /// No run has read the state since, or the state cannot show it.
    #[default]
    Unconfirmed,
    NothingWritten,
    Partial,
    Complete,
}
