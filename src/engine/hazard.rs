//! Hazards: what a plan would do that cannot simply be undone. The policy judges these, and never the plan itself.

use std::sync::Arc;

use crate::model::address::Address;
use crate::model::plan::{ChangeId, Effect, Plan};

/// Which state an object is in, as far as that is known. Plan JSON alone says neither.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateName {
    pub key: Option<String>,
    pub workspace: Option<String>,
}

/// An object of some state, and what would happen to it.
#[derive(Debug, Clone)]
pub struct Hazard {
    pub state: Arc<StateName>,
    pub address: Address,
    /// The address as Terraform wrote it.
    pub address_text: String,
    pub deposed: Option<String>,
    /// The addresses that `moved` blocks have taken it from, or are about to.
    pub former_addresses: Vec<Address>,
    pub effect: Effect,
    pub change: ChangeId,
}

pub fn in_plan(plan: &Plan, state: &Arc<StateName>) -> Vec<Hazard> {
    let stored = plan.stored_addresses();
    let mut hazards = Vec::new();
    for (id, change) in plan.changes.iter_enumerated() {
        let Some(effect) = change.effect() else { continue };
        let mut former_addresses = plan.config.refactorings.former_addresses(&change.address);
        former_addresses.extend(stored.get(&change.address).copied().cloned());
        hazards.push(Hazard {
            state: state.clone(),
            address: change.address.clone(),
            address_text: change.name.clone(),
            deposed: change.deposed.clone(),
            former_addresses,
            effect,
            change: id,
        });
    }
    hazards
}

impl Hazard {
    /// The address, with the deposed key where there is one.
    pub fn label(&self) -> String {
        match &self.deposed {
            Some(key) => format!("{} (deposed {key})", self.address_text),
            None => self.address_text.clone(),
        }
    }
}
