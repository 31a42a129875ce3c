//! Says where a policy asks for less than an earlier version of it did, for `check --base`.
//!
//! These sentences only inform the reviewer, and refuse nothing. `check --base` refuses a plan by also judging it under
//! the earlier policy.

use crate::core::{Environment, Level, Mode, Policy, Rule, Tier};

/// Returns one sentence, without its full stop, for each thing that `now` no longer asks for.
pub fn looser(now: &Policy, base: &Policy) -> Vec<String> {
    let settings = [
        (now.mode == Mode::Warn && base.mode == Mode::Enforce, "it only warns"),
        (now.is_quiet() && !base.is_quiet(), "its profile is quiet"),
        (
            now.locked_files.len() < base.locked_files.len(),
            "a file is no longer locked",
        ),
        (
            !now.automatic_backups && base.automatic_backups,
            "it takes no automatic backups",
        ),
        (
            now.team_remote.is_none() && base.team_remote.is_some(),
            "it keeps no record for the team",
        ),
    ];
    let mut found: Vec<String> = settings
        .into_iter()
        .filter(|(is_so, _)| *is_so)
        .map(|(_, text)| text.to_owned())
        .collect();
    let is_written = |rule: &&Rule, policy: &Policy| policy.environments.iter().all(|table| table.place != rule.place);
    for old in base
        .rules
        .iter()
        .filter(|rule| is_written(rule, base) && protects(rule))
    {
        if !now.rules.iter().any(|rule| keeps(rule, old)) {
            found.push(format!("the rule for {} is gone, or asks for less", selectors_of(old)));
        }
    }
    for rule in now.rules.iter().filter(|rule| is_written(rule, now)) {
        let lets_pass = rule.tier == Some(Tier::Routine) || !rule.ignore.is_empty();
        if lets_pass && !base.rules.iter().any(|old| is_the_same(old, rule)) {
            found.push(format!(
                "the rule at {} lets more pass for {}",
                rule.place,
                selectors_of(rule)
            ));
        }
    }
    for approval in now
        .approved
        .iter()
        .filter(|approval| !base.approved.iter().any(|old| old.is_the_same(approval)))
    {
        found.push(format!("{} approves the plan {}", approval.place, approval.id));
    }
    for old in &base.watches {
        if !now
            .watches
            .iter()
            .any(|watch| format!("{:?}", watch.watch) == format!("{:?}", old.watch))
        {
            found.push(format!(
                "the watch on {} is gone, or has changed",
                old.watch.selectors.join(", ")
            ));
        }
    }
    for old in &base.environments {
        match now.environments.iter().find(|table| table.name == old.name) {
            None if old.level == Some(Level::Disposable) => {}
            None => found.push(format!("the environment {} is gone", old.name)),
            Some(table) => found.extend(
                looser_keys(table, old).map(|key| format!("`{key}` of the environment {} asks for less", old.name)),
            ),
        }
    }
    for table in now
        .environments
        .iter()
        .filter(|table| table.level == Some(Level::Disposable))
    {
        let is_known = |old: &Environment| old.level == table.level && has_all(&old.states, &table.states);
        if !base.environments.iter().any(is_known) {
            found.push(format!("the environment {} makes more states disposable", table.name));
        }
    }
    found
}

fn protects(rule: &Rule) -> bool {
    rule.protects(Tier::Routine) || rule.snapshot.is_some()
}

/// True if `rule` holds wherever `old` did, and asks for at least as much.
fn keeps(rule: &Rule, old: &Rule) -> bool {
    let texts = |rule: &Rule| {
        rule.selectors
            .iter()
            .map(|selector| selector.text.clone())
            .collect::<Vec<_>>()
    };
    let has_the_actions = match (&rule.actions, &old.actions) {
        (Some(own), Some(old)) => has_all(own, old),
        (own, old) => own == old,
    };
    has_all(&texts(rule), &texts(old))
        && has_the_actions
        && rule.scope.includes(&old.scope)
        && old.tier.is_none_or(|tier| rule.tier >= Some(tier))
        && old
            .accept
            .as_ref()
            .is_none_or(|ways| rule.accept.as_ref().is_some_and(|own| has_all(ways, own)))
        && (old.override_env.is_none() || rule.override_env == old.override_env)
        && (old.snapshot.is_none() || rule.snapshot == old.snapshot)
}

fn is_the_same(one: &Rule, other: &Rule) -> bool {
    keeps(one, other) && keeps(other, one) && one.ignore == other.ignore
}

fn looser_keys(now: &Environment, old: &Environment) -> impl Iterator<Item = &'static str> {
    let is_wider = |now: &[String], old: &[String]| !old.is_empty() && (now.is_empty() || !has_all(old, now));
    let has_more_appliers = |old: &Vec<_>| now.appliers.as_ref().is_none_or(|own| !has_all(old, own));
    let keys = [
        (
            "state",
            old.level != Some(Level::Disposable) && !has_all(&now.states, &old.states),
        ),
        ("var_files", !has_all(&now.var_files, &old.var_files)),
        ("account", is_wider(&now.accounts, &old.accounts)),
        ("branch", is_wider(&now.branches, &old.branches)),
        ("appliers", old.appliers.as_ref().is_some_and(has_more_appliers)),
        ("level", old.level == Some(Level::Protected) && now.level != old.level),
    ];
    keys.into_iter().filter(|(_, is_looser)| *is_looser).map(|(key, _)| key)
}

fn has_all<T: PartialEq>(all: &[T], some: &[T]) -> bool {
    some.iter().all(|item| all.contains(item))
}

fn selectors_of(rule: &Rule) -> String {
    crate::model::some_of(rule.selectors.iter().map(|selector| &selector.text), 3)
}
