//! This module defines what each way through the gate has to provide.

use jiff::Timestamp;

use crate::core::Verdict;
use crate::explain::Assessment;
use crate::gate::grants::Grant;
use crate::report::Commands;

pub struct WayThrough {
    /// A refusal prints this sentence before the command.
    pub offer: &'static str,
    /// Returns the command with which the user gives this kind of consent to a refused plan.
    pub command: fn(&Verdict, &Commands) -> String,
    /// Checks whether a grant (consent stored earlier) still covers the plan. The argument is `None` for a damaged
    /// grant.
    pub check_grant: fn(Option<&Grant>, &GrantCheck) -> GrantStanding,
}

/// A `GrantCheck` holds the present facts that a grant is checked against.
pub struct GrantCheck<'a> {
    pub assessment: &'a Assessment,
    /// This is the digest of the state as it is now. The state is pulled only if a backup's grant depends on it.
    pub state_digest: Option<&'a String>,
    pub now: Timestamp,
}

pub enum GrantStanding {
    Opens,
    /// The grant no longer counts, and the refusal gives this reason.
    Lapsed(&'static str),
    /// The grant is not about what needs consent now.
    Irrelevant,
}
