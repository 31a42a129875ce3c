//! The detectors, which find a plan's hazards. A hazard is one thing that the plan does to one object, such as deleting
//! it. Each detector is one file or folder with its check, its messages and an example.
//!
//! To add a detector, write its `look` function, and list that in `DETECTORS`.

mod account;
mod blanking;
mod deletions;
mod found;
mod helm;
mod inherited;
mod narrowed;
pub mod orphans;
mod others_work;
pub mod readers;
mod run_facts;
mod situation;
pub mod state_effects;
mod unasked;
mod unknowns;
mod unread;
mod watches;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use crate::core::{ChangeId, Effect, Harm, Hazard, Origin, Plan, Policy, StateName, Watch};
use crate::model::value;
use found::{Found, Scene};
use helm::charts;
use unknowns::Unknowns;

pub use helm::manifests;
#[cfg(test)]
pub use helm::read_signs;
pub use inherited::{inherit_hazards, inherit_the_run};
pub use narrowed::{LeftOut, Narrowed};
pub use orphans::has_most_of_the_state_vanished;
#[cfg(test)]
pub use readers::{Other, OutputSource};
pub use run_facts::{Reader, RunFacts};
pub use situation::{
    Checkout, Circumstance, Surroundings, UndoneWork, backend_file_of, forget_the_migration, hints_at_the_wrong_place,
    note_a_migration, note_a_saved_plan, unreviewed, unseen_accounts, var_files_under, words,
};
#[cfg(test)]
pub use situation::{Migration, copied_state, other_objects};
pub use state_effects::current_state;

type Detector = fn(&Scene) -> Found;

/// Lists each detector, with the ids by which a report cites it and a rule's `ignore` silences it.
const DETECTORS: &[(Detector, &[&str])] = &[
    (unread::look, &[]),
    (deletions::look, &[]),
    (watches::look, &[]),
    (blanking::look, &[blanking::ID]),
    (charts::look, &[charts::ID]),
    (others_work::look, &[others_work::FOREIGN_ENTRY, others_work::SET_BACK]),
    (unasked::look, &[unasked::ID]),
    (situation::look, &[]),
    (orphans::look, &[]),
];

/// Runs every detector. Returns the hazards, and a sentence for each thing that could not be looked at.
pub fn survey(plan: &Plan, run: &RunFacts, state: &Arc<StateName>, policy: &Policy) -> (Vec<Hazard>, Vec<String>) {
    let scene = Scene {
        plan,
        run,
        state,
        policy,
        moves: plan.moves(),
        unknowns: Unknowns::new(plan),
    };
    let mut all = Found::default();
    // The attributes in which an earlier detector has found a critical loss. (A loss with no tier of its own is
    // critical.) Nothing is graver, so what later detectors find in these attributes is dropped.
    let mut lost = HashSet::<(ChangeId, String)>::default();
    let attribute_of = |id: &ChangeId, harm: &Harm| (*id, value::attribute(&harm.attribute).to_owned());
    for (look, _) in DETECTORS {
        let mut found = look(&scene);
        found.harms.retain(|(id, effect, harm)| {
            !lost.contains(&attribute_of(id, harm)) && !scene.ignores(&plan.changes[*id], *effect, harm)
        });
        let gravest = found
            .harms
            .iter()
            .filter(|(_, effect, harm)| *effect == Effect::Lose && harm.tier.is_none());
        lost.extend(gravest.map(|(id, _, harm)| attribute_of(id, harm)));
        all.hazards.extend(found.hazards);
        all.harms.extend(found.harms);
        all.unchecked.extend(found.unchecked);
    }
    all.hazards.extend(group_harms(&scene, all.harms));
    (all.hazards, all.unchecked)
}

/// Returns true if a detector or a built-in watch has this id.
pub fn is_built_in_id(id: &str) -> bool {
    DETECTORS.iter().any(|(_, ids)| ids.contains(&id)) || Watch::is_built_in(id) || watches::lifetimes::is_its_id(id)
}

/// Makes one hazard of all harms that have the same change and effect.
fn group_harms(scene: &Scene, harms: Vec<(ChangeId, Effect, Harm)>) -> Vec<Hazard> {
    let losses = harms.iter().filter(|(_, effect, _)| *effect == Effect::Lose);
    let lost: HashSet<(ChangeId, String)> = losses.map(|(id, _, harm)| (*id, harm.attribute.clone())).collect();
    let mut groups = BTreeMap::<(ChangeId, Effect), Vec<Harm>>::new();
    for (id, effect, harm) in harms {
        // Consent to a loss covers a possible loss in the same attribute.
        if effect != Effect::PossibleLoss || !lost.contains(&(id, harm.attribute.clone())) {
            groups.entry((id, effect)).or_default().push(harm);
        }
    }
    let hazard = |((id, effect), harms): ((ChangeId, Effect), Vec<Harm>)| {
        let mut hazard = scene.hazard(&scene.plan.changes[id], effect, Origin::Harms(id, harms));
        let usual = hazard.default_tier;
        let tiers = hazard.harms().iter().map(|harm| harm.tier.unwrap_or(usual));
        hazard.default_tier = tiers.max().unwrap_or(usual);
        hazard.is_disposable = hazard.harms().iter().all(|harm| harm.is_disposable);
        hazard
    };
    groups.into_iter().map(hazard).collect()
}
