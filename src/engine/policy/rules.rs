//! Which rules decide for an object, and the terms that they set for it.
//!
//! The first rule that matches an object's address decides. A protective rule reaches further, because the accidents
//! that it guards against change addresses: it also holds for every instance of what it names, and for whatever a
//! `moved` block has carried away from there.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::selector::{Selector, Subject};
use super::{Assignment, Rule, Way};
use crate::model::address::Address;
use crate::model::knowledge::Tier;
use crate::model::plan::Action;

/// The rules as they apply to one plan.
pub struct Rulebook<'a> {
    rules: &'a [Rule],
    workspace: Option<&'a str>,
    plan_id: &'a str,
    /// The numbers of the rules that can match an address with this name in it, and of those that can match any.
    by_name: HashMap<&'a str, Vec<usize>>,
    patterns: Vec<usize>,
}

/// What it takes to let one object through.
#[derive(Debug, Clone)]
pub struct Terms {
    pub tier: Tier,
    pub accept: Vec<Way>,
    /// What opens the `env` way; `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: BTreeSet<Option<Assignment>>,
    pub message: Option<String>,
    pub rule_place: Option<String>,
}

impl<'a> Rulebook<'a> {
    pub fn new(rules: &'a [Rule], workspace: Option<&'a str>, plan_id: &'a str) -> Self {
        let mut book = Self { rules, workspace, plan_id, by_name: HashMap::default(), patterns: Vec::new() };
        for (number, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.may_apply_in(workspace)) {
            for selector in &rule.selectors {
                match selector.index_name() {
                    Some(name) => book.by_name.entry(name).or_default().push(number),
                    None => book.patterns.push(number),
                }
            }
        }
        book
    }

    /// `former` holds the addresses that the object has had before.
    pub fn terms(&self, action: Action, address: &Address, former: &[Address]) -> Terms {
        let was_critical = |old: &Address| old.knowledge().default_tier(action) == Tier::Critical;
        let mut default = address.knowledge().default_tier(action);
        if former.iter().any(was_critical) {
            default = Tier::Critical;
        }
        let terms = self.terms_from(default, action, address, former);
        if terms.tier == Tier::Critical && default != Tier::Critical {
            // `tier:critical` also means what the policy itself makes critical.
            return self.terms_from(Tier::Critical, action, address, former);
        }
        terms
    }

    /// The rule whose protection an object would lose at `to`, if nothing recorded that it was at `former` before.
    pub fn protection_lost(&self, former: &[Address], to: &Address) -> Option<String> {
        [Action::Delete, Action::Replace, Action::Forget].into_iter().find_map(|action| {
            let (kept, bare) = (self.terms(action, to, former), self.terms(action, to, &[]));
            let is_same =
                (kept.tier, &kept.accept, &kept.override_envs) == (bare.tier, &bare.accept, &bare.override_envs);
            kept.rule_place.filter(|_| !is_same)
        })
    }

    fn terms_from(&self, default: Tier, action: Action, address: &Address, former: &[Address]) -> Terms {
        if self.rules.is_empty() {
            return combined(default, &[], true);
        }
        let subject = Subject::new(address, default, self.plan_id);
        let (own, has_default) = self.deciding(action, &subject, Selector::matches);
        let mut protecting = self.protecting(action, &subject);
        for old in former {
            // A rule that matches the new address too has not been escaped: it simply comes after another.
            let is_escaped =
                |rule: &&Rule| !rule.selectors.iter().any(|selector| selector.matches_any_instance(&subject));
            protecting.extend(
                self.protecting(action, &Subject::new(old, default, self.plan_id)).into_iter().filter(is_escaped),
            );
        }
        protecting.retain(|rule| !own.iter().any(|other| std::ptr::eq(*rule, *other)));
        let mut terms = combined(default, &[&protecting[..], &own].concat(), has_default && protecting.is_empty());
        if has_default {
            terms.tier = terms.tier.max(default);
        }
        terms
    }

    fn protecting(&self, action: Action, subject: &Subject) -> Vec<&'a Rule> {
        let (mut rules, _) = self.deciding(action, subject, Selector::matches_any_instance);
        rules.retain(|rule| rule.protects(subject.tier));
        rules
    }

    /// The rule that decides, and whether it may be none. Where the workspace is unknown there can be several.
    fn deciding(
        &self,
        action: Action,
        subject: &Subject,
        matches: fn(&Selector, &Subject) -> bool,
    ) -> (Vec<&'a Rule>, bool) {
        let named = subject.names().filter_map(|name| self.by_name.get(name)).flatten();
        let numbers: BTreeSet<usize> = named.chain(&self.patterns).copied().collect();
        let mut matching: Vec<&Rule> = numbers.into_iter().map(|number| &self.rules[number]).collect();
        matching.retain(|rule| rule.covers(action) && rule.selectors.iter().any(|selector| matches(selector, subject)));

        let certain = matching.iter().position(|rule| rule.workspaces.is_empty() || self.workspace.is_some());
        let possible = &matching[..certain.map_or(matching.len(), |first| first + 1)];
        let forbidding = matching.iter().find(|rule| rule.forbids());
        (forbidding.into_iter().chain(possible).copied().collect(), certain.is_none())
    }
}

/// The object has to satisfy each of the rules, and the defaults too if they may apply.
fn combined(default: Tier, rules: &[&Rule], has_default: bool) -> Terms {
    let mut terms = Terms {
        tier: if has_default { default } else { Tier::Routine },
        accept: Way::ALL.to_vec(),
        override_envs: BTreeSet::new(),
        message: rules.iter().find_map(|rule| rule.message.clone()),
        rule_place: rules.iter().find(|rule| rule.forbids()).or(rules.first()).map(|rule| rule.place.clone()),
    };
    for rule in rules.iter().filter(|rule| rule.tier_over(default) != Tier::Routine) {
        terms.tier = terms.tier.max(rule.tier_over(default));
        terms.accept.retain(|way| rule.accept.as_ref().is_none_or(|ways| ways.contains(way)));
        terms.override_envs.insert(rule.override_env.clone());
    }
    if has_default && default != Tier::Routine {
        terms.override_envs.insert(None);
    }
    terms
}
