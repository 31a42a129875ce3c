//! An attempt records what an apply was about to do, so that a later run can compare the state with it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::{Marks, PlanId};
use crate::record::memory::applied_code::PendingCode;
use crate::record::memory::usage::Usage;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The apply's event in the log has this same id.
    pub id: String,
    /// The time by which the state's attempts are ordered. It is later than `noted`, the time on this machine's clock,
    /// if the record already had an entry from a machine whose clock is ahead.
    pub time: Timestamp,
    pub noted: Timestamp,
    /// A hash that identifies the machine that ran the apply.
    pub machine: String,
    /// The state that the plan was made from, or `None` if that could not be read.
    pub start: Option<Start>,
    /// What the apply is to do to each object, keyed by the object's mark (a short hash of its address).
    pub intents: BTreeMap<String, Intent>,
    pub approval: Option<UsedApproval>,
    pub code: Option<PendingCode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The serials at which this apply cannot have left the state empty. A state that is empty at one of them has lost
    /// its objects in some other way.
    pub full_serials: Option<RangeInclusive<u64>>,
    /// True if the apply builds a lost state's objects anew, with no `-target` and nothing skipped. Once it completes,
    /// the loss counts as accepted.
    pub rebuilds: bool,
    pub is_logged: bool,
    pub outcome: ApplyOutcome,
    /// How many of the planned changes the state has shown as done.
    pub done: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub lineage_hash: String,
    pub serial: u64,
    /// True if there was no state yet, so that Terraform chooses the lineage.
    pub is_new: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub goal: Goal,
    /// A short hash of the address of the object's resource, which all instances of that resource share.
    pub resource: String,
    /// Hashes of the object's values before the apply: as the state had them, and as the refresh found them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub before: BTreeSet<String>,
    /// True if the object may look the same in the state afterwards. For example, a replaced object keeps its id if
    /// that id is its name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_not_show: bool,
    /// Set if the change to this object needed consent. If an approval gave the consent, this holds hashes of the
    /// approved losses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub losses: Option<Marks>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The object is created, imported or updated.
    Write,
    Replace,
    Remove,
    /// A provider's action runs, which leaves nothing in the state. If Terraform could not show the plan, the change
    /// that stands for the whole plan has this goal too.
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
    /// No run has read the state since the apply, or the state cannot show how the apply ended.
    #[default]
    Unconfirmed,
    NothingWritten,
    Partial,
    Complete,
}
