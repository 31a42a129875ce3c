//! Hazards: what a plan would do that cannot simply be undone. The policy judges these, and never the plan itself.
//!
//! They come from four places: Terraform's own actions (delete, replace, forget), the watches and the general rules
//! (`watching`), what the refresh no longer finds (`orphans`), and the plan's situation, which is a hazard to each object.

mod blanking;
pub mod charts;
mod duplicates;
mod elements;
mod expiry;
mod harm;
mod inherited;
mod orphans;
mod others_work;
mod owners;
mod surroundings;
mod unknowns;
mod unread;
mod values;
mod watching;
mod wipes;

use std::sync::Arc;

use crate::engine::policy::Policy;
use crate::model::{
    Address, Change, ChangeId, Effect, Loss, Operation, OtherHazard, Plan, Provisioner, Reason, StateName, Tier, value,
};
use watching::Watcher;

pub use harm::{Difference, Harm, Keep};
pub use inherited::{inherit_hazards, inherit_the_run};
pub use orphans::{Displacement, has_most_of_the_state_vanished};
pub use unread::Reach;

/// An object of some state, and what would happen to it.
#[derive(Debug, Clone)]
pub struct Hazard {
    pub state: Arc<StateName>,
    pub address: Address,
    /// The address as Terraform wrote it.
    pub address_text: String,
    pub deposed: Option<String>,
    /// The addresses that `moved` blocks have taken it from, or are about to, and that of its survivor.
    pub former_addresses: Vec<Address>,
    /// A source file that could not be read, and so may hide a former address or a provisioner.
    pub unread_file: Option<String>,
    /// Another address of the same real object, which the plan means to keep.
    pub survivor: Option<Address>,
    /// The old object and the new one are one, so that deleting the first leaves none.
    pub takes_its_replacement: bool,
    /// The object is replaced, but the old one only leaves the state, and keeps its data.
    pub forgets_the_old_object: bool,
    pub effect: Effect,
    pub origin: Origin,
    /// What it is where no rule says otherwise.
    pub default_tier: Tier,
    pub holds_critical_data: bool,
    /// Whether the `quiet` profile makes it routine.
    pub is_disposable: bool,
    /// Set for a plan that cannot be read, which is one hazard.
    pub stands_for: Option<Reach>,
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// Terraform's own action.
    Action(ChangeId),
    Watches(ChangeId, Vec<Harm>),
    Situation(ChangeId),
    Refresh {
        /// In `Plan::vanished`.
        index: usize,
        displacement: Box<Displacement>,
        /// One of a few ordinary objects, which only counts if the policy asks for it.
        is_incidental: bool,
    },
}

/// More plain deletions than this at once are no everyday churn, whatever they are of.
const MOST_QUIET_DELETIONS: usize = 10;

pub fn survey(plan: &Plan, state: &Arc<StateName>, policy: &Policy) -> Vec<Hazard> {
    let moves = plan.moves();
    let hazard = |change: &Change, effect, origin| {
        let former_addresses = moves.former_addresses(&change.address);
        let was_critical = former_addresses
            .iter()
            .any(|old| old.knowledge().default_tier(effect) == Tier::Critical);
        let usual = if was_critical {
            Tier::Critical
        } else {
            change.knowledge().default_tier(effect)
        };
        let default_tier = match &origin {
            Origin::Watches(..) if effect == Effect::PossibleLoss => Tier::Guarded,
            Origin::Watches(_, harms) => harms
                .iter()
                .map(|harm| harm.tier.unwrap_or(usual))
                .max()
                .unwrap_or(usual),
            Origin::Refresh { displacement, .. } if displacement.is_settled => Tier::Routine,
            _ => usual,
        };
        Hazard {
            state: state.clone(),
            address: change.address.clone(),
            address_text: change.name.clone(),
            deposed: change.deposed.clone(),
            former_addresses,
            unread_file: plan.config.unread_file_over(&change.address).map(str::to_owned),
            survivor: None,
            is_disposable: matches!(&origin, Origin::Watches(_, harms) if harms.iter().all(|harm| harm.is_disposable)),
            effect,
            origin,
            default_tier,
            holds_critical_data: change.knowledge().is_critical(),
            takes_its_replacement: false,
            forgets_the_old_object: effect == Effect::Replace && change.operation == Operation::CreateAndForget,
            stands_for: None,
        }
    };
    if let (Some(unread), Some((id, change))) = (&plan.unread, plan.changes.iter_enumerated().next()) {
        return vec![Hazard {
            default_tier: unread::tier(unread),
            stands_for: Some(unread::reach(unread, &moves)),
            ..hazard(
                change,
                Effect::PossibleLoss,
                Origin::Watches(id, vec![Harm::of_an_unread_plan(&unread.why)]),
            )
        }];
    }
    let (mut hazards, watcher, is_everyday) = (Vec::new(), Watcher::new(plan, policy, &moves), is_everyday(plan));
    let mut survivors = duplicates::survivors(plan);
    for (id, change) in plan.changes.iter_enumerated() {
        if let Some(effect) = change.effect() {
            let mut found = hazard(change, effect, Origin::Action(id));
            found.survivor = survivors.remove(&id);
            // A rule that protects the survivor has to hold here, since its object is what goes.
            found.former_addresses.extend(found.survivor.clone());
            found.takes_its_replacement = duplicates::takes_its_replacement(plan, change);
            found.is_disposable = is_everyday
                && !found.takes_its_replacement
                && found.default_tier != Tier::Critical
                && found.survivor.is_none()
                && found.unread_file.is_none()
                && is_disposable(plan, change);
            hazards.push(found);
        }
        let harms = watcher.look_at(change, state);
        hazards.extend(
            harms
                .into_iter()
                .map(|(effect, harms)| hazard(change, effect, Origin::Watches(id, harms))),
        );
    }
    for circumstance in &plan.situation {
        for id in circumstance.objects(plan) {
            hazards.push(hazard(&plan.changes[id], circumstance.effect(), Origin::Situation(id)));
        }
    }

    let is_most = orphans::has_most_of_the_state_vanished(plan);
    for (index, (object, displacement)) in plan.vanished.iter().zip(orphans::displacements(plan)).enumerate() {
        let is_incidental = !is_most || object.knowledge().is_disposable();
        hazards.push(hazard(
            object,
            Effect::Orphan,
            Origin::Refresh {
                index,
                displacement: Box::new(displacement),
                is_incidental,
            },
        ));
    }
    hazards
}

fn is_everyday(plan: &Plan) -> bool {
    let deletions = || {
        plan.changes
            .iter()
            .filter(|change| change.operation == Operation::Delete)
    };
    // A saved plan's JSON does not say that it is a destroy, but only then is a declared object deleted for no reason.
    let is_unexplained = |change: &Change| {
        change.reason == Reason::Unstated && change.deposed.is_none() && plan.config.block(&change.address).is_some()
    };
    !plan.is_destroy_requested && deletions().count() <= MOST_QUIET_DELETIONS && !deletions().any(is_unexplained)
}

/// A destroy-time provisioner can do anything. A `removed` block can hold one, and a printed plan shows none.
fn is_disposable(plan: &Plan, change: &Change) -> bool {
    let mut provisioners = plan
        .config
        .block(&change.address)
        .into_iter()
        .flat_map(|block| &block.provisioners);
    let is_of_no_worth = match change.operation {
        // A deposed object has been replaced already.
        Operation::Delete if change.deposed.is_none() => change.knowledge().is_quietly_deleted(),
        // Most often it is the retry of a create that failed.
        _ => change.knowledge().is_disposable() || change.reason == Reason::Tainted,
    };
    change.is_destroyed()
        && !plan.is_from_text()
        && is_of_no_worth
        && !provisioners.any(Provisioner::may_run_on_destroy)
        && !plan.config.refactorings.order_destruction_of(&change.address)
}

impl Hazard {
    /// The change, if the hazard is Terraform's own action. Only those have a cause in the diagnosis.
    pub fn action(&self) -> Option<ChangeId> {
        match self.origin {
            Origin::Action(change) => Some(change),
            _ => None,
        }
    }

    /// An entry that was made elsewhere is kept with the backup, and one that has another owner comes back.
    pub fn loses_data_for_good(&self) -> bool {
        self.effect.loses_data() && !self.forgets_the_old_object && !self.only_undoes_others_work()
    }

    pub fn only_undoes_others_work(&self) -> bool {
        !self.harms().is_empty() && self.harms().iter().all(Harm::undoes_others_work)
    }

    pub fn harms(&self) -> &[Harm] {
        match &self.origin {
            Origin::Watches(_, harms) => harms,
            _ => &[],
        }
    }

    /// As a plan id takes it, unless it is Terraform's own action.
    pub fn as_other<'a>(&'a self, plan: &'a Plan) -> Option<OtherHazard<'a>> {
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

    /// What it is known by in a later plan.
    pub fn as_loss<'a>(&'a self, plan: &'a Plan) -> Loss<'a> {
        let change = self.change(plan);
        let attributes = match self.as_other(plan) {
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
            Origin::Action(change) | Origin::Watches(change, _) | Origin::Situation(change) => &plan.changes[change],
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
