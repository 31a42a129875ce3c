//! The states that a rule or an approval is for.

use crate::core::state_name::StateName;
use crate::model::wildcard_match;

/// A scope has patterns for workspaces, states and environments. A state is in scope if one pattern in each of those
/// three lists matches it. An empty list matches every state.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    pub workspaces: Vec<String>,
    pub states: Vec<String>,
    pub environments: Vec<String>,
    /// The `state` patterns of the tables that `environments` names. They are filled in once all policy files are read.
    pub states_of_environments: Vec<String>,
    /// A state that matches one of these patterns does not count as being in any of `environments`.
    pub other_states: Vec<String>,
}

impl Scope {
    /// True if the state is known to be in scope. Whatever loosens the policy needs this certainty.
    pub fn surely_holds(&self, state: &StateName) -> bool {
        self.answers(state) == [Some(true); 3]
    }

    /// True unless the state is known to be out of scope. That is enough for whatever tightens the policy.
    pub fn may_hold(&self, state: &StateName) -> bool {
        !self.answers(state).contains(&Some(false))
    }

    /// True if this scope is at least as wide as the other: each of its lists is empty, or has all of the other's
    /// patterns.
    pub fn includes(&self, other: &Self) -> bool {
        let lists = [
            (&self.workspaces, &other.workspaces),
            (&self.states, &other.states),
            (&self.environments, &other.environments),
        ];
        lists.iter().all(|(own, other)| {
            own.is_empty() || !other.is_empty() && other.iter().all(|pattern| own.contains(pattern))
        })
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

    fn answers(&self, state: &StateName) -> [Option<bool>; 3] {
        let matches = |patterns: &[String], name: &String| patterns.iter().any(|pattern| wildcard_match(pattern, name));
        // On a disk that ignores case, as a Mac's does, `PROD` reaches the state of `prod`, so a name that differs only
        // in case gives `None`, for "unknown".
        let compare = |patterns: &[String], name: &String| {
            Some(matches(patterns, name)).filter(|is_a_match| *is_a_match || !matches_in_any_case(patterns, name))
        };
        let answer = |patterns: &[String], name: &Option<String>| match name {
            _ if patterns.is_empty() => Some(true),
            name => compare(patterns, name.as_ref()?),
        };
        let of_the_environment = match &state.name {
            Some(name) if compare(&self.other_states, name) != Some(false) => Some(false),
            Some(name) if !self.environments.is_empty() => compare(&self.states_of_environments, name),
            _ => answer(&self.environments, &state.environment),
        };
        [
            answer(&self.workspaces, &state.workspace),
            answer(&self.states, &state.name),
            of_the_environment,
        ]
    }
}

/// True if one of the patterns matches the name when case is ignored.
pub fn matches_in_any_case(patterns: &[String], name: &str) -> bool {
    let name = name.to_lowercase();
    patterns
        .iter()
        .any(|pattern| wildcard_match(&pattern.to_lowercase(), &name))
}
