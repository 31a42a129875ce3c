//! A saved plan that Terraform would apply, but cannot show.

use crate::model::Address;

/// An unreadable plan is represented by one made-up change with this attribute, whose value gives the plan its id.
pub const CHANGES: &str = "changes";

#[derive(Debug)]
pub struct UnreadPlan {
    pub why: String,
    /// The objects that change. It is `None` if the plan is encrypted, lies on a server, or runs a provider's actions.
    pub outline: Option<Vec<Outlined>>,
}

/// An object that the plan changes.
#[derive(Debug)]
pub struct Outlined {
    pub name: String,
    pub address: Address,
    pub step: OutlinedAction,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutlinedAction {
    Create,
    Update,
    Delete,
    Replace,
    /// The refresh no longer finds the object.
    Vanish,
    Other,
}
