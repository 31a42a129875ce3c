//! Detects that `init` has copied another root's state here.
//! `init` copies a state when the backend changes, even if that is because another root now runs in the directory.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::core::{Operation, Plan, StateName};
use crate::detect::situation::circumstance::Circumstance;
use crate::diagnosis::diagnose;
use crate::model::{Address, environment, sha256_hex};

/// A state that `init` was about to copy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Migration {
    /// The name of that state.
    pub from: String,
    /// A hash for each object, since an id can be a secret.
    objects: BTreeSet<String>,
}

impl Migration {
    pub fn new(from: String, objects: impl IntoIterator<Item = (Address, String)>) -> Self {
        Self {
            from,
            objects: objects.into_iter().map(|(address, id)| mark(&address, &id)).collect(),
        }
    }
}

/// Reports a copied state if its name shows another environment, or if most of its objects are deleted as undeclared.
/// A root that only moves to a new backend still declares its objects, and stays in its environment.
pub fn copied_state(migration: &Migration, plan: &Plan, state: &StateName) -> Option<Circumstance> {
    let copied = || {
        plan.changed().filter(|(_, change)| {
            migration
                .objects
                .contains(&mark(&change.address, change.knowledge().id_of(&change.before)))
        })
    };
    copied()
        .next()
        .filter(|_| state.name.as_ref() != Some(&migration.from))?;

    let environments = environment::named_in(&migration.from).zip(environment::named_in(state.name.as_ref()?));
    let is_most_undeclared = || {
        let renamed = diagnose(plan).kept_by_moves;
        let undeclared = copied().filter(|(id, change)| {
            change.operation == Operation::Delete
                && plan.config.block(&change.address).is_none()
                && !renamed.contains(id)
        });
        2 * undeclared.count() > migration.objects.len()
    };
    (environments.is_some_and(|(was, is)| was != is) || is_most_undeclared()).then(|| Circumstance::CopiedState {
        from: migration.from.clone(),
    })
}

fn mark(address: &Address, id: &str) -> String {
    sha256_hex(format!("{address} {id}"))[..12].to_owned()
}
