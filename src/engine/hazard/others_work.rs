//! The general rules for work that was done elsewhere: an entry that would go, and a value that is set back.

use itertools::Itertools;
use serde_json::Value;

use crate::engine::hazard::harm::{Difference, Harm, IsConfigured, Keep};
use crate::model::{
    Address, Change, Delta, DeltaKind, DeltaPlace, Effect, GeneralRule, Tier, capacity, gist, holds_an_unknown,
    is_a_label, is_unset,
};

const LABELLING_KEYS: [&str; 3] = ["annotations", "labels", "tags"];

/// The resource of the same state that declares an entry.
pub type FindOwner<'a> = &'a dyn Fn(&DeltaPlace, &str, &Value) -> Option<Address>;

/// `stored` is what the state held before the refresh, and null for an import.
pub fn look(
    change: &Change,
    stored: &Value,
    is_configured: IsConfigured,
    find_owner: FindOwner,
) -> Vec<(Effect, Harm)> {
    let mut found: Vec<(Effect, Harm)> = Vec::new();
    for Delta { place, kind } in change
        .deltas_since(stored)
        .into_iter()
        .filter(|delta| !is_noise(change, delta))
    {
        let attribute = place.attribute.join(".");
        let harm = |rule, difference| Harm {
            element: Some(place.inner.join(".")).filter(|element| !element.is_empty()),
            ..Harm::general(rule, attribute.clone(), difference)
        };
        let keep = Some(Keep::Ignoring {
            path: place.ignorable.clone(),
            key: place.ignorable_key.clone(),
        });
        match kind {
            DeltaKind::Leaves { is_certain: false, .. } if !is_configured(&attribute) => {}
            DeltaKind::Leaves {
                name,
                entry,
                is_certain,
            } => {
                let knowledge = change.knowledge();
                let is_critical = knowledge.is_critical() || knowledge.has_critical_entries(&attribute);
                let harm = Harm {
                    tier: Some(if is_critical && is_certain {
                        Tier::Critical
                    } else {
                        Tier::Guarded
                    }),
                    owner: find_owner(&place, &name, &entry),
                    keep,
                    ..harm(
                        GeneralRule::ForeignEntry,
                        if is_certain {
                            Difference::ElementsLeave(vec![name])
                        } else {
                            Difference::Unknown
                        },
                    )
                };
                add(
                    &mut found,
                    if is_certain { Effect::Lose } else { Effect::PossibleLoss },
                    harm,
                );
            }
            DeltaKind::Comes { name } => add(
                &mut found,
                Effect::Revert,
                harm(GeneralRule::SetBack, Difference::ElementsCome(vec![name])),
            ),
            DeltaKind::Changes { stored, live, wanted } => {
                let falls = capacity::falls(place.names(), &live, &wanted);
                // A third value is an edit of the user's own.
                let is_set_back = if change.importing {
                    !is_unset(&live)
                } else {
                    gist(&stored) == gist(&wanted)
                };
                let undoes_a_rise = falls && !capacity::falls(place.names(), &stored, &live);
                if (is_set_back || undoes_a_rise) && !holds_an_unknown(&wanted) {
                    let harm = Harm {
                        tier: falls.then_some(Tier::Guarded),
                        keep: keep.filter(|_| falls),
                        ..harm(
                            GeneralRule::SetBack,
                            Difference::Value {
                                before: live,
                                after: Some(wanted),
                            },
                        )
                    };
                    found.push((Effect::Revert, harm));
                }
            }
        }
    }
    found
}

fn is_noise(change: &Change, Delta { place, kind }: &Delta) -> bool {
    let (entry, holds_several) = match kind {
        DeltaKind::Leaves { name, entry, .. } => (Some(name.as_str()), entry.is_array() || entry.is_object()),
        DeltaKind::Comes { name } => (Some(name.as_str()), false),
        DeltaKind::Changes { .. } => (None, false),
    };
    let (knowledge, attribute) = (change.knowledge(), place.attribute.join("."));
    // A key is the user's own word, so `allowed_tags` there is no label.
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

/// The entries of one collection are one harm. They come one after another.
fn add(found: &mut Vec<(Effect, Harm)>, effect: Effect, harm: Harm) {
    let is_alike = |(last_effect, last): &&mut (Effect, Harm)| {
        (*last_effect, &last.attribute, &last.element, &last.owner)
            == (effect, &harm.attribute, &harm.element, &harm.owner)
    };
    let Some((_, last)) = found.last_mut().filter(is_alike) else {
        return found.push((effect, harm));
    };
    if let Some(Keep::Ignoring { key, .. }) = &mut last.keep {
        // Several keys of one map go, so it is the map that has to be left alone.
        *key = None;
    }
    if !last.difference.take_in(&harm.difference) {
        found.push((effect, harm));
    }
}
