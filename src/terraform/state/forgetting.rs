//! What a state command would stop tracking, as a plan of `forget` actions for the policy to judge.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use crate::core::{Change, LostProtection, Operation, Plan, Policy, Reading, Rulebook, StateName};
use crate::model::{Address, Segment, carried, parse_module_path, segments};
use crate::terraform::state::bytes::State;

/// Parses an address as `state rm` and `state mv` take it: a module, a resource, or one instance of either.
pub fn target(text: &str) -> Result<Vec<Segment>> {
    let is_address = Address::parse(text).is_some() || parse_module_path(text).is_some();
    segments(text)
        .filter(|_| is_address)
        .with_context(|| format!("`{text}` is not an address"))
}

pub fn under(mut objects: Vec<Change>, targets: &[Vec<Segment>]) -> Vec<Change> {
    objects.retain(|object| {
        targets
            .iter()
            .any(|target| carried(&object.address, target, target).is_some())
    });
    objects
}

/// Returns the objects that would no longer be protected by a policy rule after `state mv FROM TO` within one state.
/// Each comes with its new address and the `file:line` of that rule.
pub fn escaping(
    objects: Vec<Change>,
    (from, to): (&[Segment], &[Segment]),
    policy: &Policy,
    state: &StateName,
) -> Vec<(Change, LostProtection)> {
    let rulebook = Rulebook::new(policy);
    let escape = |object: Change| {
        let new = carried(&object.address, from, to)?;
        let old = object.address.clone();
        let rule_place = rulebook.protection_lost(state, std::slice::from_ref(&old), &new)?;
        Some((
            object,
            LostProtection {
                rule_place,
                from: old,
                to: new,
            },
        ))
    };
    objects.into_iter().filter_map(escape).collect()
}

/// Returns the objects that `current` tracks and `pushed` does not.
pub fn overwritten(current: &State, pushed: &State) -> Result<Vec<Change>> {
    let missing: BTreeSet<String> = current.missing_from(pushed)?.into_iter().collect();
    let mut objects = current.as_deletions()?;
    objects.retain(|object| missing.contains(&object.name));
    Ok(objects)
}

pub fn as_plan(forgotten: Vec<Change>) -> Plan {
    let forget = |object| Change {
        operation: Operation::Forget,
        ..object
    };
    Plan {
        changes: forgotten.into_iter().map(forget).collect(),
        reading: Reading::Command,
        ..Plan::default()
    }
}
