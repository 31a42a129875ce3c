//! Judges a plan: each object's tier, the ways open to it, and whether an override covers it.

use std::cmp::Reverse;

use serde::Serialize;

use super::selector::{Selector, Subject};
use super::{Assignment, Mode, Policy, Rule, Tier, Way, catalog};
use crate::plan::{Action, Plan};

#[derive(Debug, Default)]
pub struct Overrides {
    pub allow: Vec<Selector>,
    /// The rules' `override_env` assignments that the environment makes.
    pub assigned: Vec<Assignment>,
}

#[derive(Debug)]
pub struct Verdict {
    pub plan_id: String,
    /// Critical first.
    pub findings: Vec<Finding>,
    pub mode: Mode,
    /// Selectors in `TFGUARD_ALLOW` that match nothing in this plan.
    pub idle_selectors: Vec<String>,
    /// Selectors that match a critical object which stays uncovered because they do not name it.
    pub broad_selectors: Vec<String>,
}

#[derive(Debug)]
pub struct Finding {
    /// The place in `Plan::changes`.
    pub change: usize,
    pub action: Action,
    pub tier: Tier,
    pub accept: Vec<Way>,
    /// Covered by the `env` way.
    pub overridden: bool,
    /// What opens the `env` way; `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: Vec<Option<Assignment>>,
    pub message: Option<String>,
    pub rule_place: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Clear,
    Allowed,
    Refused,
}

pub fn judge(plan: &Plan, policy: &Policy, overrides: &Overrides, workspace: Option<&str>) -> Verdict {
    let plan_id = plan.id();
    let judge = Judge { policy, overrides, workspace, is_approved: policy.approved.contains(&plan_id) };
    let stored = plan.stored_addresses();
    let mut findings: Vec<Finding> = (plan.changes.iter().enumerate())
        .filter_map(|(place, change)| {
            let action = change.action()?;
            let tier = catalog::default_tier(&change.address.resource_type, action);
            let stored_at = stored.get(&change.address).map(ToString::to_string);
            Some(judge.finding(place, action, Subject::new(change, tier, &plan_id), stored_at.as_deref()))
        })
        .collect();
    findings.sort_by_key(|finding| {
        (Reverse(finding.tier), &plan.changes[finding.change].address, &plan.changes[finding.change].deposed)
    });

    let (mut idle_selectors, mut broad_selectors) = (Vec::new(), Vec::new());
    for selector in &overrides.allow {
        let subject = |finding: &Finding| Subject::new(&plan.changes[finding.change], finding.tier, &plan_id);
        let mut matched = findings.iter().filter(|finding| selector.matches(subject(finding))).peekable();
        if matched.peek().is_none() {
            idle_selectors.push(selector.text.clone());
        } else if matched.any(|finding| !finding.overridden && !selector.allows(subject(finding))) {
            broad_selectors.push(selector.text.clone());
        }
    }
    Verdict { plan_id, findings, mode: policy.mode, idle_selectors, broad_selectors }
}

impl Verdict {
    pub fn outcome(&self) -> Outcome {
        if self.gated().next().is_none() {
            Outcome::Clear
        } else if self.pending().next().is_none() {
            Outcome::Allowed
        } else {
            Outcome::Refused
        }
    }

    /// Everything that needs consent, given or not.
    pub fn gated(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.tier != Tier::Routine)
    }

    /// What still needs consent.
    pub fn pending(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !self.allows(finding))
    }

    pub fn allows(&self, finding: &Finding) -> bool {
        finding.tier == Tier::Routine || finding.overridden || (self.mode == Mode::Warn && !finding.accept.is_empty())
    }

    pub fn critical(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.tier == Tier::Critical)
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clear => "clear",
            Self::Allowed => "allowed",
            Self::Refused => "refused",
        }
    }
}

struct Judge<'a> {
    policy: &'a Policy,
    overrides: &'a Overrides,
    workspace: Option<&'a str>,
    is_approved: bool,
}

impl Judge<'_> {
    /// `stored_at` is the object's address in the state, if the plan also moves it.
    fn finding(&self, change: usize, action: Action, mut subject: Subject, stored_at: Option<&str>) -> Finding {
        let mut rules = self.possible_rules(action, subject, stored_at);
        if subject.tier != Tier::Critical && rules.iter().any(|rule| tier_under(*rule, subject.tier) == Tier::Critical)
        {
            // `tier:critical` also means what the policy itself makes critical.
            subject.tier = Tier::Critical;
            rules = self.possible_rules(action, subject, stored_at);
        }
        let tier = rules.iter().map(|rule| tier_under(*rule, subject.tier)).max().unwrap_or(subject.tier);
        let binding: Vec<Option<&Rule>> =
            rules.iter().copied().filter(|rule| tier_under(*rule, subject.tier) != Tier::Routine).collect();
        let accepts =
            |way: &Way| binding.iter().flatten().all(|rule| rule.accept.as_ref().is_none_or(|ways| ways.contains(way)));
        let accept: Vec<Way> = Way::ALL.into_iter().filter(accepts).collect();
        let override_envs: Vec<_> =
            binding.iter().map(|rule| rule.and_then(|rule| rule.override_env.clone())).collect();
        let is_given = |needed: &Option<Assignment>| match needed {
            Some(assignment) => self.overrides.assigned.contains(assignment),
            None => self.overrides.allow.iter().any(|selector| selector.allows(Subject { tier, ..subject })),
        };
        Finding {
            overridden: tier != Tier::Routine
                && accept.contains(&Way::Env)
                && (self.is_approved || override_envs.iter().all(is_given)),
            message: rules.iter().flatten().find_map(|rule| rule.message.clone()),
            rule_place: rules.iter().flatten().map(|rule| rule.place.clone()).next(),
            change,
            action,
            tier,
            accept,
            override_envs,
        }
    }

    /// The rule that decides; `None` stands for the defaults. Where the workspace is unknown there may be
    /// several, and the object has to satisfy them all.
    fn possible_rules(&self, action: Action, subject: Subject, stored_at: Option<&str>) -> Vec<Option<&Rule>> {
        let matches = |rule: &&Rule| {
            // A `moved` block must not carry an object out from under its protection.
            let formerly = stored_at.filter(|_| rule.tightens()).map(|address| Subject { address, ..subject });
            // Forgetting destroys nothing, so a rule has to ask for it.
            rule.actions.as_ref().map_or(action != Action::Forget, |actions| actions.contains(&action))
                && rule.may_apply_in(self.workspace)
                && rule
                    .selectors
                    .iter()
                    .any(|selector| selector.matches(subject) || formerly.is_some_and(|was| selector.matches(was)))
        };
        let mut possible = Vec::new();
        let mut matching = self.policy.rules.iter().filter(matches);
        loop {
            let rule = matching.next();
            possible.push(rule);
            if rule.is_none_or(|rule| rule.workspace.is_none() || self.workspace.is_some()) {
                break;
            }
        }

        let forbidding = self.policy.rules.iter().find(|rule| rule.forbids() && matches(rule));
        possible.splice(0..0, forbidding.map(Some));
        possible
    }
}

fn tier_under(rule: Option<&Rule>, default: Tier) -> Tier {
    let Some(rule) = rule else { return default };
    // A rule that limits the ways through means that there is a gate.
    let limits_ways = rule.accept.is_some() || rule.override_env.is_some();
    match rule.tier {
        Some(tier) if !rule.forbids() => tier,
        stated if limits_ways => stated.unwrap_or(default).max(Tier::Guarded),
        _ => default,
    }
}
