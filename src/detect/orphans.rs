//! Detects the objects that the refresh no longer finds. Usually they are still there, and the plan looks in the wrong place.
//!
//! For example, after the provider's region is changed, the refresh finds no database, and the apply would stop tracking it.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::core::{Change, Displacement, Effect, Origin, Plan, Tier};
use crate::detect::found::{Found, Scene};
use crate::detect::run_facts::RunFacts;
use crate::model::{Address, Whereabouts, value};

/// If fewer objects than this have vanished, not counting disposable ones, they may just have been deleted by hand.
pub const FEWEST_FOR_AN_ALARM: usize = 3;

/// The advice that is shown when a plan no longer finds its objects.
pub const REMEDY: &str = "Check the provider's credentials and region first.";

/// How many objects of one provider configuration the refresh missed and found, and where the found ones are.
#[derive(Default)]
struct Neighbours {
    vanished: usize,
    found: usize,
    places: BTreeSet<Whereabouts>,
}

pub fn look(scene: &Scene) -> Found {
    let is_most = has_most_of_the_state_vanished(scene.plan, scene.run);
    let mut found = Found::default();
    for (index, (object, displacement)) in scene.plan.vanished.iter().zip(displacements(scene.plan)).enumerate() {
        let (description, is_settled) = (describe(&displacement), displacement.is_settled);
        let origin = Origin::Refresh {
            index,
            displacement: Box::new(displacement),
            is_incidental: !is_most || object.knowledge().is_disposable(),
        };
        let mut hazard = scene.hazard(object, Effect::Orphan, origin);
        hazard.description.push(description);
        if is_settled {
            hazard.default_tier = Tier::Routine;
        }
        found.hazards.push(hazard);
    }
    found
}

fn describe(displacement: &Displacement) -> String {
    let Displacement { stored, planned, .. } = displacement;
    if displacement.was_deleted {
        let next = if displacement.is_settled {
            "has left the configuration too"
        } else {
            "would be created again, empty"
        };
        return format!("it was deleted outside Terraform, and {next}");
    }
    let lead = "the refresh no longer finds it, so the apply would stop tracking it";
    match (stored.to_string(), planned.to_string()) {
        (was, _) if was.is_empty() => lead.to_owned(),
        (was, is) if is.is_empty() => format!("{lead}. It was in {was}"),
        (was, is) => format!("{lead}. It was in {was}; this plan looks in {is}"),
    }
}

/// Returns the reason why objects have vanished, worded to follow "because" in a report.
pub fn cause(displacement: &Displacement, is_plural: bool) -> String {
    let was = if is_plural { "they were" } else { "it was" };
    match (displacement.stored.to_string(), displacement.planned.to_string()) {
        _ if displacement.was_deleted && displacement.is_settled => format!("{was} deleted outside Terraform"),
        _ if displacement.was_deleted => {
            format!("{was} deleted outside Terraform, and would be created again, empty")
        }
        (stored, planned) if !stored.is_empty() && !planned.is_empty() && stored != planned => {
            format!("{was} created in {stored}, but this plan looks in {planned}")
        }
        _ => "this plan may be looking in the wrong account, region or cluster".to_owned(),
    }
}

/// True if the refresh missed more objects than it found, and missed at least `FEWEST_FOR_AN_ALARM`. That minimum does
/// not apply if only the objects named by `-target` could be read.
/// Disposable objects are not counted, since generated files are missing from every fresh checkout.
pub fn has_most_of_the_state_vanished(plan: &Plan, run: &RunFacts) -> bool {
    let vanished = plan
        .vanished
        .iter()
        .filter(|object| !object.knowledge().is_disposable())
        .count();
    (vanished >= FEWEST_FOR_AN_ALARM || run.is_the_rest_unread) && vanished > run.found
}

/// Returns, for each of the plan's vanished objects, where the state says it was and where this plan looked for it.
fn displacements(plan: &Plan) -> Vec<Displacement> {
    if plan.vanished.is_empty() {
        return Vec::new();
    }
    let created: HashMap<&Address, &Change> = plan.created().map(|change| (&change.address, change)).collect();
    let neighbours = neighbours(plan);
    let displacement = |object: &Change| {
        let successor = created
            .get(&object.address)
            .map(|new| plan.whereabouts(new, &new.after))
            .unwrap_or_default();
        let provider = plan.config.provider_key(&object.address);
        let configured = provider
            .and_then(|key| plan.config.providers.get(key))
            .map(|block| plan.provider_whereabouts(block));
        let shares_provider =
            |caller: &&Change| provider.is_some() && plan.config.provider_key(&caller.address) == provider;
        let caller = plan
            .caller_identities
            .iter()
            .find(shares_provider)
            .map(|caller| plan.whereabouts(caller, &caller.before));
        let stored = plan.whereabouts(object, &object.before);
        let planned = successor
            .or(caller.unwrap_or_default())
            .or(configured.unwrap_or_default());
        // An object that has left the configuration no longer says which provider block is its own.
        let mut near = neighbours.iter().filter(|((name, key), _)| {
            *name == object.knowledge().provider() && (provider.is_none() || *key == provider)
        });
        let (vanished, found) = near.clone().fold((0, 0), |(vanished, found), (_, some)| {
            (vanished + some.vanished, found + some.found)
        });
        let was_deleted = found > vanished
            && stored.agrees_with(&planned)
            && near.any(|(_, some)| some.places.iter().any(|place| place.confirms(&stored)));
        Displacement {
            stored,
            planned,
            was_deleted,
            is_settled: was_deleted && !created.contains_key(&object.address),
        }
    };
    plan.vanished.iter().map(displacement).collect()
}

/// Counts the vanished and the found objects, grouped by the provider's name and the key of its configuration.
fn neighbours(plan: &Plan) -> HashMap<(&str, Option<&str>), Neighbours> {
    let mut all: HashMap<_, Neighbours> = HashMap::default();
    let key = |address| {
        (
            Address::knowledge(address).provider(),
            plan.config.provider_key(address),
        )
    };
    for gone in &plan.vanished {
        all.entry(key(&gone.address)).or_default().vanished += 1;
    }
    let unchanged = plan
        .unchanged
        .iter()
        .map(|object| (&object.address, value::parse(&object.json).unwrap_or_default()));
    let changed = plan
        .changes
        .iter()
        .filter(|change| change.before.is_object() && !change.importing);
    for (address, values) in unchanged.chain(changed.map(|change| (&change.address, change.before.clone()))) {
        if !address.is_data {
            let near = all.entry(key(address)).or_default();
            near.found += 1;
            near.places.insert(Whereabouts::from_settings(|name| {
                Some(values[name].as_str()?.to_owned())
            }));
        }
    }
    all
}
