//! A plan with some of its changes left out, and the graph that says what has to be left out with them.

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
    /// It depends on something that is left out.
    Dependent,
    /// Something that is left out still needs it, or would not be replaced later if this went first.
    Needed,
    /// It is the new address of an object whose deletion is left out, so creating it would make a second one.
    Successor,
    /// It may overwrite or delete a skipped object on the server.
    Rival,
    /// With it in the plan, Terraform would set an output as if nothing were left out.
    Output,
}
