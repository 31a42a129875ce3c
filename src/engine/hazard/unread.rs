//! What a plan that cannot be read may do, as far as its outline tells.

use strum::IntoEnumIterator;

use crate::model::{Address, Effect, Moves, Outlined, OutlinedAction, Tier, UnreadPlan};

#[derive(Debug, Clone)]
pub enum Reach {
    Anything,
    /// Each object under its present and its former addresses.
    Objects(Vec<(Address, Vec<Effect>)>),
}

pub fn reach(plan: &UnreadPlan, moves: &Moves) -> Reach {
    let under_each_address = |object: &Outlined| {
        let addresses = moves
            .former_addresses(&object.address)
            .into_iter()
            .chain([object.address.clone()]);
        let effects = possible_effects(object.step);
        addresses.map(move |address| (address, effects.clone()))
    };
    match &plan.outline {
        Some(outline) => Reach::Objects(outline.iter().flat_map(under_each_address).collect()),
        None => Reach::Anything,
    }
}

pub fn tier(plan: &UnreadPlan) -> Tier {
    let is_critical =
        |object: &Outlined| object.step != OutlinedAction::Create && object.address.knowledge().is_critical();
    match &plan.outline {
        Some(outline) if !outline.iter().any(is_critical) => Tier::Guarded,
        _ => Tier::Critical,
    }
}

fn possible_effects(step: OutlinedAction) -> Vec<Effect> {
    let is_possible = |effect: &Effect| match step {
        _ if effect.is_of_the_situation() => true,
        OutlinedAction::Other => true,
        OutlinedAction::Delete => *effect == Effect::Delete,
        OutlinedAction::Vanish => *effect == Effect::Orphan,
        OutlinedAction::Replace if *effect == Effect::Replace => true,
        _ => !matches!(
            effect,
            Effect::Delete | Effect::Replace | Effect::Forget | Effect::Orphan
        ),
    };
    Effect::iter().filter(is_possible).collect()
}
