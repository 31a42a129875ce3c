//! Makes sure that a part of a plan, such as what is left after a skip, never needs less consent than the whole.
//!
//! Many hazards only show in the whole plan: that most of the state has vanished, that there are too many deletions
//! to pass without consent, that another address holds the same object. So the part takes over every hazard that was
//! found for its objects in the whole plan.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::core::{ChangeId, Effect, Hazard, Origin, Plan};
use crate::detect::orphans::has_most_of_the_state_vanished;
use crate::detect::run_facts::RunFacts;
use crate::detect::situation::Circumstance;

/// Copies the whole plan's circumstances, such as being run in the wrong account, into the facts of the partial plan.
/// `pending` are the whole plan's hazards that have no consent yet.
pub fn inherit_the_run<'a>(
    (part, run): (&Plan, &mut RunFacts),
    (whole, whole_run): (&Plan, &RunFacts),
    mut pending: impl Iterator<Item = &'a Hazard>,
) {
    run.is_part_of_a_whole_destroy = whole_run.is_a_whole_destroy(whole);
    let ids = ids_by_label(part);
    let mut circumstances = whole_run.situation.clone();
    if has_most_of_the_state_vanished(whole, whole_run) && pending.any(|hazard| hazard.effect == Effect::Orphan) {
        circumstances.push(Circumstance::MostHasVanished {
            count: whole.vanished.len(),
        });
    }
    for mut circumstance in circumstances {
        if let Circumstance::Behind(undone) = &mut circumstance {
            let kept = undone
                .iter()
                .filter_map(|(id, work)| Some((*ids.get(&whole.changes[*id].label())?, work.clone())));
            *undone = kept.collect::<BTreeMap<_, _>>();
        }
        match (
            run.situation
                .iter_mut()
                .find(|own| own.effect() == circumstance.effect()),
            circumstance,
        ) {
            (Some(Circumstance::Behind(own)), Circumstance::Behind(more)) => own.extend(more),
            (Some(_), _) => {}
            (None, circumstance) => run.situation.push(circumstance),
        }
    }
}

/// Returns the part's own hazards, plus those that the whole plan has for the part's objects.
/// Where both have the same hazard, the graver one is kept.
pub fn inherit_hazards<'a>(
    part: &Plan,
    own: Vec<Hazard>,
    of_the_whole: impl Iterator<Item = &'a Hazard>,
) -> Vec<Hazard> {
    let ids = ids_by_label(part);
    let vanished: HashMap<String, usize> = part.vanished.iter().map(|object| object.label()).zip(0..).collect();
    let in_the_part = |hazard: &Hazard| {
        let (mut hazard, label) = (hazard.clone(), hazard.label());
        match &mut hazard.origin {
            Origin::Action(id) | Origin::Harms(id, _) => *id = *ids.get(&label)?,
            Origin::Refresh { index, .. } => *index = *vanished.get(&label)?,
            Origin::Situation(_) => return None,
        }
        Some((hazard.in_short(), hazard))
    };
    let mut inherited: BTreeMap<String, Hazard> = of_the_whole.filter_map(in_the_part).collect();
    let mut hazards = Vec::new();
    for hazard in own {
        // The part is planned later, so its own hazard can be graver than the whole's if something changed in between.
        let is_graver =
            |other: &Hazard| (other.default_tier, !other.is_disposable) >= (hazard.default_tier, !hazard.is_disposable);
        hazards.push(inherited.remove(&hazard.in_short()).filter(is_graver).unwrap_or(hazard));
    }
    hazards.extend(inherited.into_values());
    hazards
}

fn ids_by_label(plan: &Plan) -> HashMap<String, ChangeId> {
    plan.changed().map(|(id, change)| (change.label(), id)).collect()
}
