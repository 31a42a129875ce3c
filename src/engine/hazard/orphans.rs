//! Objects that the refresh no longer finds. Usually they are still there, and the plan is looking in the wrong place.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::model::{Address, Change, Plan, Whereabouts, value};

/// Fewer ordinary objects than this may simply have been deleted by hand.
const FEWEST_FOR_AN_ALARM: usize = 3;

/// Where an object was, and where the plan has looked for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Displacement {
    pub stored: Whereabouts,
    pub planned: Whereabouts,
    /// The refresh found most of its neighbours, so it looked in the right place, and somebody has deleted the object.
    pub was_deleted: bool,
    /// It has left the configuration as well, so nobody expects it.
    pub is_settled: bool,
}

/// What the refresh made of the objects of one provider configuration.
#[derive(Default)]
struct Neighbours {
    vanished: usize,
    found: usize,
    places: BTreeSet<Whereabouts>,
}

impl Displacement {
    /// Some objects show a region, some only an account, and some nothing.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.was_deleted, self.is_settled) == (other.was_deleted, other.is_settled)
            && self.stored.agrees_with(&other.stored)
            && self.planned.agrees_with(&other.planned)
    }

    pub fn complete_from(&mut self, other: &Self) {
        self.stored = self.stored.clone().or(other.stored.clone());
        self.planned = self.planned.clone().or(other.planned.clone());
    }
}

/// Disposable objects are not counted, since generated files are missing from every fresh checkout.
pub fn has_most_of_the_state_vanished(plan: &Plan) -> bool {
    let vanished = plan
        .vanished
        .iter()
        .filter(|object| !object.knowledge().is_disposable())
        .count();
    vanished >= FEWEST_FOR_AN_ALARM && vanished > plan.found
}

/// For each of the plan's vanished objects.
pub fn displacements(plan: &Plan) -> Vec<Displacement> {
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

/// By the provider's name and the key of its configuration.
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
