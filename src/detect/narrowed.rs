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
    /// A change that is left out still needs this object, or would not be replaced later if this change went first.
    Needed,
    /// This is the new address of an object whose deletion is left out, so creating it would make a second object.
    Successor,
    /// The change may overwrite or delete a skipped object on the server.
    Rival,
    /// With this change in the plan, Terraform would set an output as if nothing were left out.
    Output,
}
