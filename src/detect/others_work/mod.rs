//! Detects that an update undoes work that was done outside this configuration.
//!
//! For example, somebody has added a rule to a security group by hand, and the plan drops it. Or an autoscaler has raised
//! `desired_count`, and the plan sets it back.

mod capacity;
mod owners;

use std::cell::LazyCell;

use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Difference, Effect, Harm, Keep, Operation, Plan, Tier};
use crate::detect::found::{Found, Scene};
use crate::diff::{Delta, DeltaKind, DeltaPlace, gist, holds_an_unknown};
use crate::model::{Address, is_a_label, is_unset, value};

pub use owners::Owners;

pub const FOREIGN_ENTRY: &str = "foreign-entry";
pub const SET_BACK: &str = "set-back";
const SETS_BACK: &str = "sets back a change made elsewhere";
const OVERWRITES_A_SECRET: &str = "the secret was changed outside Terraform, and this may be its only copy";
/// An API that never returns a secret answers with a placeholder that contains one of these texts.
const MASKS: [&str; 7] = ["***", "•••", "xxxx", "redacted", "masked", "hidden", "sensitive"];
const LABELLING_KEYS: [&str; 3] = ["annotations", "labels", "tags"];

pub fn look(scene: &Scene) -> Found {
    let stored_values = scene.plan.values_before_the_refresh();
    let owners = LazyCell::new(|| Owners::new(scene.plan, false));
    let mut found = Found::default();
    for (id, change) in scene.updates() {
        // An imported object was made entirely outside this configuration, so its value in the state counts as empty.
        let Some(stored) = change
            .importing
            .then_some(&Value::Null)
            .or(stored_values.get(&change.address).copied())
        else {
            continue;
        };
        let mut harms = Vec::new();
        for Delta { place, kind } in change
            .deltas_since(stored)
            .into_iter()
            .filter(|delta| !is_noise(change, delta))
        {
            match kind {
                DeltaKind::Leaves { is_certain: false, .. }
                    if !scene.unknowns.is_configured(change, &place.attribute.join(".")) => {}
                DeltaKind::Leaves {
                    name,
                    entry,
                    is_certain,
                } => {
                    let owner = owners.of(change, &place, &name, &entry);
                    let (effect, harm) = dropped_entry(change, &place, Some(name).filter(|_| is_certain), owner);
                    add(&mut harms, effect, harm);
                }
                DeltaKind::Comes { name } => add(
                    &mut harms,
                    Effect::Revert,
                    harm_at(&place, SET_BACK, Difference::ElementsCome(vec![name]), SETS_BACK),
                ),
                DeltaKind::Changes { stored, live, wanted } => {
                    let is_a_secret = is_a_working_secret(scene.plan, change, &place, &live);
                    harms.extend(
                        value_set_back(change, &place, &stored, live, wanted).map(|harm| match is_a_secret {
                            true => (
                                Effect::Lose,
                                Harm {
                                    tier: Some(Tier::Critical),
                                    keep: Some(ignoring(&place)),
                                    message: Some(OVERWRITES_A_SECRET.into()),
                                    ..harm
                                },
                            ),
                            false => (Effect::Revert, harm),
                        }),
                    );
                }
            }
        }
        found
            .harms
            .extend(harms.into_iter().map(|(effect, harm)| (id, effect, harm)));
    }
    found
}

/// For an object that the plan destroys, returns a harm for each collection to which entries were added outside
/// Terraform, such as a security group's rules. `stored` is what the state held before the refresh.
pub fn foreign_entries(change: &Change, stored: &Value, owners: &Owners) -> Vec<Harm> {
    let set_back = Change {
        operation: Operation::Update,
        after: stored.clone(),
        after_unknown: Value::Null,
        ..change.clone()
    };
    let mut harms = Vec::new();
    for Delta { place, kind } in set_back
        .deltas_since(stored)
        .into_iter()
        .filter(|delta| !is_noise(change, delta))
    {
        if let DeltaKind::Leaves { name, entry, .. } = kind
            && owners.of(change, &place, &name, &entry).is_none()
        {
            add(
                &mut harms,
                Effect::Lose,
                harm_at(&place, FOREIGN_ENTRY, Difference::ElementsLeave(vec![name]), ""),
            );
        }
    }
    harms.into_iter().map(|(_, harm)| harm).collect()
}

/// True if the refresh has found a sensitive text that is neither blank nor masked.
fn is_a_working_secret(plan: &Plan, change: &Change, place: &DeltaPlace, live: &Value) -> bool {
    let is_real = |text: &str| {
        !text.trim().is_empty()
            && !text.chars().all_equal()
            && !MASKS.iter().any(|mask| text.to_lowercase().contains(mask))
    };
    let path = value::steps(&place.attribute.join("."));
    live.as_str().is_some_and(is_real)
        && change.is_sensitive_at(&path)
        && (change.is_wholly_sensitive_at(&path) || plan.secrets.include(live))
}

/// Returns the harm of dropping an entry that was added elsewhere. `owner` is the resource that declares the entry.
/// `name` is `None` if the entry may stay after all, because some planned values are unknown until the apply.
fn dropped_entry(change: &Change, place: &DeltaPlace, name: Option<String>, owner: Option<Address>) -> (Effect, Harm) {
    let knowledge = change.knowledge();
    let is_critical = knowledge.is_critical() || knowledge.has_critical_entries(&place.attribute.join("."));
    let tier = if is_critical && name.is_some() {
        Tier::Critical
    } else {
        Tier::Guarded
    };
    let (effect, difference, message) = match name {
        Some(name) => (
            Effect::Lose,
            Difference::ElementsLeave(vec![name]),
            "added outside Terraform, or by another state",
        ),
        None => (
            Effect::PossibleLoss,
            Difference::Unknown,
            "what was added outside Terraform stays",
        ),
    };
    let message = owner.as_ref().map_or(message.to_owned(), |owner| {
        format!("{owner} declares it, so the two resources undo each other")
    });
    let harm = Harm {
        tier: Some(tier),
        owner,
        keep: Some(ignoring(place)),
        ..harm_at(place, FOREIGN_ENTRY, difference, &message)
    };
    (effect, harm)
}

fn value_set_back(change: &Change, place: &DeltaPlace, stored: &Value, live: Value, wanted: Value) -> Option<Harm> {
    let falls = capacity::falls(place.names(), &live, &wanted);
    // The plan sets a value back if it returns to what the state held, or, in an import, overwrites any value that is
    // set. A planned value that is neither the state's nor the live one is the user's own edit.
    let is_set_back = if change.importing {
        !is_unset(&live)
    } else {
        gist(stored) == gist(&wanted)
    };
    let undoes_a_rise = falls && !capacity::falls(place.names(), stored, &live);
    let message = if falls {
        "lowers capacity that was raised elsewhere"
    } else {
        SETS_BACK
    };
    ((is_set_back || undoes_a_rise) && !holds_an_unknown(&wanted)).then(|| Harm {
        tier: falls.then_some(Tier::Guarded),
        keep: falls.then(|| ignoring(place)),
        ..harm_at(
            place,
            SET_BACK,
            Difference::Value {
                before: live,
                after: Some(wanted),
            },
            message,
        )
    })
}

fn harm_at(place: &DeltaPlace, id: &str, difference: Difference, message: &str) -> Harm {
    Harm {
        element: Some(place.inner.join(".")).filter(|element| !element.is_empty()),
        undoes_others_work: true,
        ..Harm::new(Some(id), &place.attribute.join("."), difference, Some(message))
    }
}

fn ignoring(place: &DeltaPlace) -> Keep {
    Keep::Ignoring {
        path: place.ignorable.clone(),
        key: place.ignorable_key.clone(),
    }
}

fn is_noise(change: &Change, Delta { place, kind }: &Delta) -> bool {
    let (entry, holds_several) = match kind {
        DeltaKind::Leaves { name, entry, .. } => (Some(name.as_str()), entry.is_array() || entry.is_object()),
        DeltaKind::Comes { name } => (Some(name.as_str()), false),
        DeltaKind::Changes { .. } => (None, false),
    };
    let (knowledge, attribute) = (change.knowledge(), place.attribute.join("."));
    // The user chooses the keys of a map, so they must match `LABELLING_KEYS` exactly: `allowed_tags` is not a label.
    let mut keys = place
        .keys
        .iter()
        .map(String::as_str)
        .chain(entry.filter(|_| holds_several));
    let is_labelling = place.attribute.iter().any(|name| is_a_label(name))
        && !knowledge.has_critical_entries(&attribute)
        || keys.any(|key| LABELLING_KEYS.contains(&key.to_lowercase().as_str()));
    let is_an_assigned_id = place.is_in_a_text && entry == Some("id") && !holds_several;
    let value = match kind {
        DeltaKind::Changes { live, .. } => live.as_str(),
        _ => entry,
    };
    is_labelling || is_an_assigned_id || knowledge.is_filled_in(&place.names().chain(entry).join("."), value)
}

/// Adds a harm to `found`, or merges it into the last harm there if both are about the same collection.
/// Only the last harm is checked, since the entries of a collection arrive one after another.
fn add(found: &mut Vec<(Effect, Harm)>, effect: Effect, harm: Harm) {
    let is_alike = |(last_effect, last): &&mut (Effect, Harm)| {
        (*last_effect, &last.attribute, &last.element, &last.owner)
            == (effect, &harm.attribute, &harm.element, &harm.owner)
    };
    let Some((_, last)) = found.last_mut().filter(is_alike) else {
        return found.push((effect, harm));
    };
    if let Some(Keep::Ignoring { key, .. }) = &mut last.keep {
        // The plan drops several keys of this map, so `ignore_changes` has to name the whole map and not one key.
        *key = None;
    }
    if !last.difference.take_in(&harm.difference) {
        found.push((effect, harm));
    }
}
