//! Judges a plan: each object's tier, the ways open to it, and whether an override covers it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::Serialize;

use super::approval::{Approval, Lapse, unspent_id};
use super::rules::{Rulebook, Terms};
use super::selector::{Selector, Subject};
use super::{Assignment, Mode, Policy, Way};
use crate::model::address::Address;
use crate::model::knowledge::Tier;
use crate::model::plan::{Action, ChangeId, Plan};

#[derive(Debug, Default)]
pub struct Overrides {
    pub allow: Vec<Selector>,
    /// The rules' `override_env` assignments that the environment makes.
    pub assigned: Vec<Assignment>,
    /// The tokens of the approvals that are spent on this state.
    pub spent: BTreeSet<String>,
    pub today: Date,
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
    /// The tokens of the approvals of this plan that count.
    pub approvals: BTreeSet<String>,
    /// Where this plan is approved, but no longer or not here.
    pub lapsed: Vec<(String, Lapse)>,
    /// The id as a new approval would have to give it.
    pub unspent_id: String,
    pub today: Date,
}

#[derive(Debug)]
pub struct Finding {
    /// The place in `Plan::changes`.
    pub change: ChangeId,
    pub action: Action,
    pub tier: Tier,
    pub accept: Vec<Way>,
    /// Covered by the `env` way.
    pub overridden: bool,
    /// What opens the `env` way; `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: BTreeSet<Option<Assignment>>,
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
    let rulebook = Rulebook::new(&policy.rules, workspace, &plan_id);
    let (mut approvals, mut lapsed) = (BTreeSet::new(), Vec::new());
    let mut counts = |approval: &Approval| match approval.lapse(overrides.today, workspace, &overrides.spent) {
        Some(lapse) => {
            lapsed.push((approval.place.clone(), lapse));
            false
        }
        None => {
            approvals.insert(approval.token());
            true
        }
    };
    let is_approved =
        policy.approved.iter().filter(|approval| approval.is_for(&plan_id) && counts(approval)).count() > 0;
    let mut allow: Vec<&Selector> = overrides.allow.iter().collect();
    allow.retain(|selector| {
        let Some(id) = selector.approved_id() else { return true };
        let approval =
            Approval { id: id.to_owned(), until: None, workspaces: Vec::new(), place: "TFGUARD_ALLOW".into() };
        !approval.is_for(&plan_id) || counts(&approval)
    });
    let stored = plan.stored_addresses();
    let mut findings = Vec::new();
    let (mut used, mut broad) = (BTreeSet::new(), BTreeSet::new());
    for (index, change) in plan.changes.iter_enumerated() {
        let Some(action) = change.action() else { continue };
        let mut former: Vec<Address> = plan.config.refactorings.former_addresses(&change.address);
        former.extend(stored.get(&change.address).copied().cloned());
        let Terms { tier, accept, override_envs, message, rule_place } =
            rulebook.terms(action, &change.address, &former);

        let subject = (!allow.is_empty()).then(|| Subject::new(&change.address, tier, &plan_id));
        let (naming, sweeping): (Vec<&Selector>, Vec<&Selector>) = match &subject {
            Some(subject) => allow
                .iter()
                .copied()
                .filter(|selector| selector.matches(subject))
                .partition(|selector| selector.allows(subject)),
            None => Default::default(),
        };
        let is_given = |needed: &Option<Assignment>| match needed {
            Some(assignment) => overrides.assigned.contains(assignment),
            None => !naming.is_empty(),
        };
        let overridden =
            tier != Tier::Routine && accept.contains(&Way::Env) && (is_approved || override_envs.iter().all(is_given));
        used.extend(naming.iter().chain(&sweeping).map(|selector| &selector.text));
        if !overridden {
            broad.extend(sweeping.iter().map(|selector| selector.text.clone()));
        }
        findings.push(Finding { change: index, action, tier, accept, overridden, override_envs, message, rule_place });
    }
    findings.sort_by_key(|finding| {
        (Reverse(finding.tier), &plan.changes[finding.change].address, &plan.changes[finding.change].deposed)
    });
    let idle = allow.iter().map(|selector| &selector.text).filter(|text| !used.contains(text));
    let (idle_selectors, broad_selectors) = (idle.cloned().collect(), broad.into_iter().collect());
    let (unspent_id, today) = (unspent_id(&plan_id, &overrides.spent), overrides.today);
    Verdict {
        plan_id,
        findings,
        mode: policy.mode,
        idle_selectors,
        broad_selectors,
        approvals,
        lapsed,
        unspent_id,
        today,
    }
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
