//! Approvals by plan id, from `approved` in the policy or `plan:ID` in `TFGUARD_ALLOW`.
//!
//! A plan id only says what is destroyed, so destroying a re-created object can give the same id again. An approval is
//! therefore spent (used up) once the state shows that the loss has happened. What is spent is the approval's token,
//! which is its exact spelling. So a person can approve the same id again as `ID.2`, or with another `until` date.
//!
//! An apply that fails halfway leaves a smaller plan, with another id. The same approval covers that smaller plan too.

use std::collections::BTreeSet;

use jiff::civil::Date;

use crate::core::marks::Marks;
use crate::core::plan_id::PlanId;
use crate::core::policy::scope::Scope;
use crate::core::policy::selector::{is_bound_to, plan_id_in};
use crate::core::state_name::StateName;

#[derive(Debug, Clone)]
pub struct Approval {
    /// A plan id, perhaps with a repeat number and a state: `ID`, `ID.2` or `ID.2@STATE`.
    pub id: String,
    /// The last day on which the approval counts, in UTC.
    pub until: Option<Date>,
    pub scope: Scope,
    /// Where the approval is given: `file:line`, or the name of the variable.
    pub place: String,
    /// The reason to show if a locked file, or the policy at `--base`, lacks this approval, which then does not count.
    pub locked_out_by: Option<String>,
}

/// An apply that an approval let through, and that did not carry out all of the approved losses.
#[derive(Debug, Clone, Default)]
pub struct ApprovedApply {
    pub plan_id: PlanId,
    pub token: String,
    /// The hashes of the losses that remain. If this is `None`, the approval covers only a plan with the same id.
    pub marks: Option<Marks>,
}

/// Why an approval with the right id does not count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lapse {
    Spent,
    /// The team's record could not be read to see whether the approval is spent, or written to mark it as spent.
    Unrecorded,
    Ended(Date),
    OtherState,
    /// A locked file, or the policy at `--base`, lacks the approval. The text is the reason to show.
    LockedOut(String),
}

impl Approval {
    /// True if the two approve the same plan on the same terms, wherever they are written.
    pub fn is_the_same(&self, other: &Self) -> bool {
        (&self.id, self.until, &self.scope) == (&other.id, other.until, &other.scope)
    }
    pub fn from_variable(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            until: None,
            scope: Scope::default(),
            place: "TFGUARD_ALLOW".into(),
            locked_out_by: None,
        }
    }

    pub fn is_for(&self, plan_id: &PlanId) -> bool {
        plan_id_in(&self.id).as_ref() == Some(plan_id)
    }

    /// Returns the text by which the store remembers this approval, such as `ID.2 until 2027-01-31`.
    pub fn token(&self) -> String {
        let id = self.id.split('@').next().unwrap_or_default();
        self.until
            .map_or_else(|| id.to_owned(), |until| format!("{id} until {until}"))
    }

    pub fn lapse(&self, today: Date, state: &StateName, spent: &BTreeSet<String>) -> Option<Lapse> {
        if let Some(file) = &self.locked_out_by {
            Some(Lapse::LockedOut(file.clone()))
        } else if !self.scope.surely_holds(state) || !is_bound_to(&self.id, state) {
            Some(Lapse::OtherState)
        } else if let Some(until) = self.until.filter(|until| *until < today) {
            Some(Lapse::Ended(until))
        } else {
            spent.contains(&self.token()).then_some(Lapse::Spent)
        }
    }
}

/// The first of `ID`, `ID.2`, `ID.3` and so on that is not spent.
pub fn unspent_id(plan_id: &PlanId, spent: &BTreeSet<String>) -> String {
    let mut id = plan_id.to_string();
    let mut repeat = 1;
    while spent.contains(&id) {
        repeat += 1;
        id = format!("{plan_id}.{repeat}");
    }
    id
}
