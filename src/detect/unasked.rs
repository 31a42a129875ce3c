//! Detects an update that no edit of the configuration has asked for. This only runs if a policy rule or a protected
//! environment requires consent for such updates.
//!
//! For example, a data source finds a newer image, and the launch template changes along with an unrelated tag.

use foldhash::HashSet;

use crate::core::{Effect, Harm, Operation};
use crate::detect::found::{Found, Scene};
use crate::diff::{Unasked, edits_of};

pub const ID: &str = "unasked";

pub fn look(scene: &Scene) -> Found {
    let mut found = Found::default();
    if !scene.policy.has_a_rule_on(Effect::Unasked, scene.state) {
        return found;
    }
    for (id, edits) in edits_of(scene.plan, &HashSet::default()) {
        let change = &scene.plan.changes[id];
        for edit in edits.into_iter().filter(|_| change.operation == Operation::Update) {
            let argument = [&change.address.resource_type, &change.address.name, &edit.attribute]
                .map(String::as_str)
                .join(".");
            let message = match &edit.unasked {
                Some(Unasked::NewResult(source)) => format!("it follows a new result of {source}, and no edit"),
                Some(Unasked::ProvidersDefault) if !scene.run.removed_arguments.contains(&argument) => {
                    "it follows the provider's default, and no edit".to_owned()
                }
                _ => continue,
            };
            let harm = Harm::new(Some(ID), &edit.attribute, edit.difference, Some(&message));
            found.harms.push((
                id,
                Effect::Unasked,
                Harm {
                    element: edit.element,
                    ..harm
                },
            ));
        }
    }
    found
}
