//! Describes a plan with some of its changes left out, and the reason why each was left out.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::core::WholePlan;
use crate::model::Address;

#[derive(Debug, Clone)]
pub struct Narrowed {
    pub whole: WholePlan,
    pub left_out: BTreeMap<Address, LeftOut>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Skipped,
    /// The change depends on another that is left out.
    Dependent,
    /// Either this change destroys an object that a left-out change still needs, or it triggers a left-out replacement,
    /// which Terraform would not plan again once this change was applied.
    Needed,
    /// This is the new address of an object whose deletion is left out, so creating it would make a second object.
    Successor,
    /// The change may overwrite or delete a skipped object on the server.
    Rival,
    /// With this change in the plan, Terraform would set an output as if nothing were left out.
    Output,
}
