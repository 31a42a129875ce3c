//! Hazards: what a plan would do that cannot simply be undone. The policy judges these, and never the plan itself.

use std::sync::Arc;

use crate::core::change_id::ChangeId;
use crate::core::effect::{Effect, Tier};
use crate::core::harm::{Difference, Harm};
use crate::core::marks::Loss;
use crate::core::plan::{Change, Plan};
use crate::core::plan_id::OtherHazard;
use crate::core::state_name::StateName;
use crate::model::{Address, Whereabouts, value};

/// One thing that a plan would do to one object, such as deleting it.
#[derive(Debug, Clone)]
pub struct Hazard {
    pub state: Arc<StateName>,
    pub address: Address,
    /// The address as Terraform wrote it.
    pub address_text: String,
    pub deposed: Option<String>,
    /// The addresses that `moved` blocks have taken the object from, or are about to, and the address of `survivor`.
    pub former_addresses: Vec<Address>,
    /// A source file that could not be read, and so may hide a former address or a provisioner.
    pub unread_file: Option<String>,
    /// Another address that manages the same real object. The plan keeps that address, yet deletes the object.
    pub survivor: Option<Address>,
    /// True if the old object and its replacement are the same real object, so that deleting the old one leaves none.
    pub takes_its_replacement: bool,
    /// The object is replaced, but the old one only leaves the state, and keeps its data.
    pub forgets_the_old_object: bool,
    pub effect: Effect,
    pub origin: Origin,
    /// The hazard's tier, unless a policy rule sets another.
    pub default_tier: Tier,
    pub holds_critical_data: bool,
    /// True if `profile = "quiet"` lets this hazard pass without consent.
    pub is_disposable: bool,
    /// A plan that Terraform cannot show gets a single hazard, and this field says what that plan may do. It is `None`
    /// on every other hazard.
    pub stands_for: Option<Reach>,
    /// The detector's description of the hazard. It is empty if the action or the harms already say everything.
    pub description: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// Terraform plans to delete, replace or forget the object, or plans an action that tfguard does not know.
    Action(ChangeId),
    /// An update, a create or a provider's action does these harms.
    Harms(ChangeId, Vec<Harm>),
    /// The whole run is in the wrong place, comes from old code, or has lost its state.
    Situation(ChangeId),
    /// The refresh no longer finds the object.
    Refresh {
        /// The object's index in `Plan::vanished`.
        index: usize,
        displacement: Box<Displacement>,
        /// True if the object is disposable, or most of the state is still there. The hazard then counts only if it is
        /// critical, or a rule lists `orphan` in its `actions`.
        is_incidental: bool,
    },
}

/// What an unreadable plan may do: anything, or only what its outline (its list of addresses and actions) shows.
#[derive(Debug, Clone)]
pub enum Reach {
    Anything,
    /// The possible effects on each object, listed under its present address and again under each former address.
    Objects(Vec<(Address, Vec<Effect>)>),
}

/// Where a missing object was, and where the plan has looked for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Displacement {
    pub stored: Whereabouts,
    pub planned: Whereabouts,
    /// True if somebody has deleted the object. The refresh found most of its neighbours, so it looked in the right
    /// place.
    pub was_deleted: bool,
    /// True if the object was deleted outside Terraform, and the plan does not create it again.
    pub is_settled: bool,
}

impl Hazard {
    /// Returns the change if the hazard is a delete, replace, forget or unknown action that Terraform plans. The
    /// diagnosis finds causes only for such hazards.
    pub fn action(&self) -> Option<ChangeId> {
        match self.origin {
            Origin::Action(change) => Some(change),
            _ => None,
        }
    }

    /// True if data is lost for good. It is false if the old object is only forgotten, or if the plan only undoes
    /// changes made outside this configuration, since tfguard saves those values with the backup.
    pub fn loses_data_for_good(&self) -> bool {
        self.effect.loses_data() && !self.forgets_the_old_object && !self.only_undoes_others_work()
    }

    pub fn only_drops_entries(&self) -> bool {
        self.only_undoes_others_work()
            && !self
                .harms()
                .iter()
                .any(|harm| matches!(harm.difference, Difference::Value { .. }))
    }

    pub fn only_undoes_others_work(&self) -> bool {
        !self.harms().is_empty() && self.harms().iter().all(|harm| harm.undoes_others_work)
    }

    pub fn harms(&self) -> &[Harm] {
        match &self.origin {
            Origin::Harms(_, harms) => harms,
            _ => &[],
        }
    }

    /// Returns what this hazard adds to the plan id, or `None` for an `Origin::Action`, which `Plan::id` hashes anyway.
    pub fn plan_id_input<'a>(&'a self, plan: &'a Plan) -> Option<OtherHazard<'a>> {
        self.action().is_none().then(|| OtherHazard {
            change: self.change(plan),
            effect: self.effect,
            attributes: match self.origin {
                Origin::Situation(_) => self.change(plan).changed_attributes().collect(),
                _ => self
                    .harms()
                    .iter()
                    .map(|harm| value::attribute(&harm.attribute))
                    .collect(),
            },
        })
    }

    /// Returns the hazard as a `Loss`, from which `Marks` can recognise the same hazard in a later plan.
    pub fn as_loss<'a>(&'a self, plan: &'a Plan) -> Loss<'a> {
        let change = self.change(plan);
        let attributes = match self.plan_id_input(plan) {
            Some(other) => other.attributes,
            None => change
                .replace_paths
                .iter()
                .map(|path| value::attribute_of(path))
                .collect(),
        };
        Loss {
            plan,
            change,
            effect: self.effect,
            attributes,
        }
    }

    pub fn change<'a>(&self, plan: &'a Plan) -> &'a Change {
        match self.origin {
            Origin::Action(change) | Origin::Harms(change, _) | Origin::Situation(change) => &plan.changes[change],
            Origin::Refresh { index, .. } => &plan.vanished[index],
        }
    }

    pub fn in_short(&self) -> String {
        format!("{} {}", self.effect, self.label())
    }

    /// The address, with the deposed key where there is one.
    pub fn label(&self) -> String {
        match &self.deposed {
            Some(key) => format!("{} (deposed {key})", self.address_text),
            None => self.address_text.clone(),
        }
    }
}
