//! An `[environment.NAME]` table says which states belong together, and what a run on them has to look like.
//!
//! This file turns a table into ordinary rules. `declared.rs` and `unreviewed.rs` in `detect/situation/` compare a run
//! with the table's var-files, accounts, branches and appliers.

use serde::Deserialize;

use crate::core::effect::{Effect, Tier};
use crate::core::policy::contents::{Policy, Rule};
use crate::core::policy::scope::{Scope, matches_in_any_case};
use crate::core::policy::selector::Selector;
use crate::core::state_name::StateName;
use crate::core::way::Way;
use crate::model::{environment, wildcard_match};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Environment {
    pub name: String,
    /// The patterns for the names of its states.
    pub states: Vec<String>,
    /// These paths, and those in `backend_config`, are relative to each root.
    pub var_files: Vec<String>,
    pub backend_config: Vec<String>,
    pub workspace: Option<String>,
    pub accounts: Vec<String>,
    /// If any branches are listed, only a clean commit that is pushed to one of them may be applied.
    pub branches: Vec<String>,
    /// `None` lets anybody apply.
    pub appliers: Option<Vec<Applier>>,
    pub level: Option<Level>,
    /// The table's `file:line`.
    pub place: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Applier {
    Ci,
    Person,
    Agent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Protected,
    Disposable,
}

impl Environment {
    /// True if the state is in this environment. A state without a name, as when `check` reads plan JSON, is only in
    /// the environment that the user has stated.
    pub fn holds(&self, state: &StateName) -> bool {
        match &state.name {
            // On a disk that ignores case, as a Mac's does, `PROD` reaches the state of `prod`.
            Some(name) if self.is_guarded() => matches_in_any_case(&self.states, name),
            Some(name) => self.states.iter().any(|pattern| wildcard_match(pattern, name)),
            None => state.environment.as_ref() == Some(&self.name),
        }
    }

    pub fn admits(&self, applier: Applier) -> bool {
        self.appliers.as_ref().is_none_or(|all| all.contains(&applier))
    }

    pub fn asks_for_review(&self) -> bool {
        self.appliers.is_some() || !self.branches.is_empty()
    }

    /// True if the environment is named like prod, has `level = "protected"`, or sets `branch` or `appliers`.
    pub fn is_guarded(&self) -> bool {
        self.level == Some(Level::Protected)
            || self.asks_for_review()
            || environment::words(&self.name).contains("prod")
    }

    /// Returns the rules that this table stands for. They go after a policy's own rules, which therefore decide first.
    pub fn rules(&self, all: &[Self]) -> Vec<Rule> {
        use Effect::{Delete, Disarm, Forget, Lose, Replace, Revert, StateLost, Stop, Unasked, UnknownAction};
        let rule = |actions: &[Effect], tier| Rule {
            selectors: Selector::parse_list("*").unwrap_or_default(),
            actions: Some(actions.to_vec()),
            scope: Scope {
                environments: vec![self.name.clone()],
                states_of_environments: self.states.clone(),
                ..Scope::default()
            },
            tier: Some(tier),
            place: self.place.clone(),
            ..Rule::default()
        };
        let review = self.asks_for_review().then(|| Rule {
            accept: Some(vec![Way::Confirm]),
            ..rule(&[Effect::Unreviewed], Tier::Guarded)
        });
        let level = self.level.map(|level| match level {
            Level::Protected => rule(&[Stop, Disarm, Forget, Revert, Unasked], Tier::Guarded),
            Level::Disposable => {
                let mut rule = rule(
                    &[Delete, Replace, UnknownAction, Lose, Revert, StateLost],
                    Tier::Routine,
                );
                // A pattern such as `*/pr-*` must not make prod's `pr-service` disposable.
                let lasting = all.iter().filter(|other| other.level != self.level);
                rule.scope.other_states = lasting.flat_map(|other| other.states.clone()).collect();
                rule
            }
        });
        review.into_iter().chain(level).collect()
    }
}

impl Policy {
    /// Returns each environment that the state is in. A run has to satisfy all of them.
    pub fn environments_of<'a>(&'a self, state: &'a StateName) -> impl Iterator<Item = &'a Environment> {
        self.environments.iter().filter(|environment| environment.holds(state))
    }

    /// True if the state is in at least one environment, and none of its environments is guarded (see `is_guarded`).
    pub fn is_for_experiments(&self, state: &StateName) -> bool {
        self.environments_of(state).next().is_some() && !self.environments_of(state).any(Environment::is_guarded)
    }

    /// Fills in the state's `environment`. If the state is in several, one that is not disposable is preferred.
    pub fn with_its_environment(&self, state: StateName) -> StateName {
        let first = self
            .environments_of(&state)
            .min_by_key(|environment| environment.level == Some(Level::Disposable));
        StateName {
            environment: first.map(|environment| environment.name.clone()),
            ..state
        }
    }

    /// Returns the rules that name an environment which the policy does not have.
    pub fn rules_without_their_environment(&self) -> impl Iterator<Item = (&Rule, &String)> {
        let named = self
            .rules
            .iter()
            .flat_map(|rule| rule.scope.environments.iter().map(move |name| (rule, name)));
        named.filter(|(_, name)| !self.environments.iter().any(|table| wildcard_match(name, &table.name)))
    }
}
