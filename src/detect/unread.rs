//! Detects that the plan itself cannot be read, or only in part.
//!
//! For example, `show -json` fails on a plan that Terraform would apply. The whole plan is then one hazard, and every
//! rule that could match one of the plan's objects applies to that hazard.

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::core::{
    CHANGES, Difference, Effect, Harm, Hazard, Moves, Origin, Outlined, OutlinedAction, Reach, Reading, Tier,
    UnreadPlan,
};
use crate::detect::found::{Found, Scene};
use crate::model::{shorten, some_of};

const LONGEST_CAUSE: usize = 300;
const MOST_NAMES: usize = 20;

pub fn look(scene: &Scene) -> Found {
    let (plan, mut found) = (scene.plan, Found::default());
    if plan.reading == Reading::TextWithoutState && plan.created().next().is_some() {
        found.unchecked.push(
            "there is no state that you may read, so whether any of this existed before was not judged".to_owned(),
        );
    }
    if let (Some(unread), Some((id, change))) = (&plan.unread, plan.changes.iter_enumerated().next()) {
        let message = format!("data is lost, because {}", unread.why);
        let origin = Origin::Harms(id, vec![Harm::new(None, CHANGES, Difference::Itself, Some(&message))]);
        found.hazards.push(Hazard {
            default_tier: tier(unread),
            stands_for: Some(reach(unread, &scene.moves)),
            description: describe(unread),
            ..scene.hazard(change, Effect::PossibleLoss, origin)
        });
        found
            .unchecked
            .push("the checks for the wrong place, old code and a lost state need a plan that can be read".to_owned());
    }
    found
}

fn describe(unread: &UnreadPlan) -> Vec<String> {
    let mut words = unread
        .why
        .split_whitespace()
        .filter(|word| !["╷", "│", "╵"].contains(word));
    let mut lines = vec![shorten(&words.join(" "), LONGEST_CAUSE)];
    let Some(outline) = &unread.outline else {
        lines.push("The saved plan does not show what it deletes either. Each new plan gets another id, so confirm it at a terminal, or save it with -out".to_owned());
        return lines;
    };
    for (step, verb) in [
        (OutlinedAction::Delete, "deletes"),
        (OutlinedAction::Replace, "replaces"),
        (OutlinedAction::Other, "may remove"),
        (OutlinedAction::Update, "updates"),
    ] {
        let objects = outline.iter().filter(|object| object.step == step);
        let critical_first =
            objects.sorted_by_key(|object| (!object.address.knowledge().is_critical(), &object.address));
        let names = some_of(critical_first.map(|object| &object.name), MOST_NAMES);
        lines.extend((!names.is_empty()).then(|| format!("It {verb} {names}")));
    }
    lines
}

fn reach(plan: &UnreadPlan, moves: &Moves) -> Reach {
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

fn tier(plan: &UnreadPlan) -> Tier {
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
