//! The states that a rule or an approval is for.

use crate::core::state_name::StateName;
use crate::model::wildcard_match;

/// Patterns, of which one in each list has to match. An empty list matches all.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub workspaces: Vec<String>,
    pub states: Vec<String>,
}

impl Scope {
    /// What loosens has to know where it is.
    pub fn surely_holds(&self, state: &StateName) -> bool {
        self.answers(state) == [Some(true); 2]
    }

    /// What tightens counts unless it is known to be for another state.
    pub fn may_hold(&self, state: &StateName) -> bool {
        !self.answers(state).contains(&Some(false))
    }

    /// Each pattern that matches none of these states, with its key.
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
