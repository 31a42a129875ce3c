//! What a detector is given, and the only things that it can give back.

use std::sync::Arc;

use crate::core::{Change, ChangeId, Effect, Harm, Hazard, Moves, Operation, Origin, Plan, Policy, StateName, Tier};
use crate::detect::run_facts::RunFacts;
use crate::detect::unknowns::Unknowns;

/// A scene holds everything that a detector may look at.
pub struct Scene<'a> {
    pub plan: &'a Plan,
    pub run: &'a RunFacts,
    pub state: &'a Arc<StateName>,
    pub policy: &'a Policy,
    pub moves: Moves<'a>,
    pub unknowns: Unknowns<'a>,
}

/// What one detector has found. It starts empty, so no detector can take away what another has found.
#[derive(Default)]
pub struct Found {
    pub hazards: Vec<Hazard>,
    /// The harms that updates, creates and invoked actions do, such as a shorter retention.
    /// Harms with the same change and effect later become one hazard.
    pub harms: Vec<(ChangeId, Effect, Harm)>,
    /// One sentence for each thing that the detector could not look at, with the cause.
    pub unchecked: Vec<String>,
}

impl<'a> Scene<'a> {
    pub fn updates(&self) -> impl Iterator<Item = (ChangeId, &'a Change)> + use<'a> {
        self.plan
            .changes
            .iter_enumerated()
            .filter(|(_, change)| change.operation == Operation::Update)
    }

    /// Returns a hazard with the usual tier for this effect on this object.
    /// If the object has been moved from a critical resource type, the hazard is critical too.
    pub fn hazard(&self, change: &Change, effect: Effect, origin: Origin) -> Hazard {
        let former_addresses = self.moves.former_addresses(&change.address);
        let was_critical = former_addresses
            .iter()
            .any(|old| old.knowledge().default_tier(effect) == Tier::Critical);
        Hazard {
            state: self.state.clone(),
            address: change.address.clone(),
            address_text: change.name.clone(),
            deposed: change.deposed.clone(),
            former_addresses,
            unread_file: self.plan.config.unread_file_over(&change.address).map(str::to_owned),
            survivor: None,
            takes_its_replacement: false,
            forgets_the_old_object: effect == Effect::Replace && change.operation == Operation::CreateAndForget,
            effect,
            origin,
            default_tier: if was_critical {
                Tier::Critical
            } else {
                change.knowledge().default_tier(effect)
            },
            holds_critical_data: change.knowledge().is_critical(),
            is_disposable: false,
            stands_for: None,
            description: Vec::new(),
        }
    }

    /// Returns true if a rule's `ignore` silences this harm.
    pub fn ignores(&self, change: &Change, effect: Effect, harm: &Harm) -> bool {
        let effect = if effect == Effect::PossibleLoss {
            Effect::Lose
        } else {
            effect
        };
        self.policy.ignores(harm.watch.as_deref(), effect, change, self.state)
    }
}
