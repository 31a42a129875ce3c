//! The states that a rule or an approval is for.

use crate::core::state_name::StateName;
use crate::model::wildcard_match;

/// Patterns for workspaces and states. One in each list has to match, and an empty list matches all.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub workspaces: Vec<String>,
    pub states: Vec<String>,
}

impl Scope {
    /// True if the state is known to be in scope. Whatever loosens the policy needs this certainty.
    pub fn surely_holds(&self, state: &StateName) -> bool {
        self.answers(state) == [Some(true); 2]
    }

    /// True unless the state is known to be out of scope. That is enough for whatever tightens the policy.
    pub fn may_hold(&self, state: &StateName) -> bool {
        !self.answers(state).contains(&Some(false))
    }

    /// Returns each pattern that matches none of these states, with its policy key: `workspace` or `state`.
    pub fn idle_patterns(&self, known: &[StateName]) -> Vec<(&'static str, &str)> {
        let is_idle = |pattern: &str, part: fn(&StateName) -> Option<&String>| {
            !known.iter().filter_map(part).any(|name| wildcard_match(pattern, name))
        };
        let workspaces = self
            .workspaces
            .iter()
            .filter(|pattern| is_idle(pattern, |state| state.workspace.as_ref()));
        let states = self
            .states
            .iter()
            .filter(|pattern| is_idle(pattern, |state| state.name.as_ref()));
        workspaces
            .map(|pattern| ("workspace", pattern.as_str()))
            .chain(states.map(|pattern| ("state", pattern.as_str())))
            .collect()
    }

    fn answers(&self, state: &StateName) -> [Option<bool>; 2] {
        [(&self.workspaces, &state.workspace), (&self.states, &state.name)].map(|(patterns, name)| match name {
            _ if patterns.is_empty() => Some(true),
            Some(name) => Some(patterns.iter().any(|pattern| wildcard_match(pattern, name))),
            None => None,
        })
    }
}
