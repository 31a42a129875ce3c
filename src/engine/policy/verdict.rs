//! Judges the hazards of a plan: each one's tier, the ways open to it, and whether an override covers it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use crate::engine::hazard::{Hazard, Origin};
use crate::engine::policy::approval::{Approval, ApprovedApply, Lapse, unspent_id};
use crate::engine::policy::contents::{Assignment, Mode, Policy, Snapshot, Way};
use crate::engine::policy::rules::{Rulebook, Terms};
use crate::engine::policy::selector::{Selector, Subject};
use crate::engine::snapshots::Prospects;
use crate::model::{Address, Effect, Marks, Plan, PlanId, StateName, Tier};

#[derive(Debug, Default)]
pub struct Overrides {
    pub allow: Vec<Selector>,
    pub skip: Vec<Selector>,
    /// A coding agent has started the command.
    pub is_an_agent: bool,
    /// The rules' `override_env` assignments that the environment makes.
    pub assigned: Vec<Assignment>,
    /// The tokens of the approvals that are spent on this state.
    pub spent: BTreeSet<String>,
    pub unfinished: Vec<ApprovedApply>,
    /// The team's record is out of reach, so no approval by id can be used.
    pub cannot_spend: bool,
    pub today: Date,
}

#[derive(Debug)]
pub struct Verdict {
    pub state: Arc<StateName>,
    pub plan_id: PlanId,
    /// The approved plan of which this one is what a failed apply has left.
    pub remainder_of: Option<PlanId>,
    /// Some of the findings are about where and when it runs.
    pub has_a_situation: bool,
    /// Critical first.
    pub findings: Vec<Finding>,
    pub mode: Mode,
    pub is_for_an_agent: bool,
    /// Selectors in `TFGUARD_ALLOW` that match nothing in this plan.
    pub idle_selectors: Vec<String>,
    /// Selectors that match a critical object which stays uncovered because they do not name it.
    pub broad_selectors: BTreeSet<String>,
    /// The tokens of the approvals of this plan that count.
    pub approvals: BTreeSet<String>,
    /// Where this plan is approved, but no longer or not here.
    pub lapsed: Vec<(String, Lapse)>,
    /// The id as a new approval would have to give it.
    pub unspent_id: String,
    pub cannot_spend: bool,
    pub today: Date,
}

/// A hazard, and what the policy makes of it.
#[derive(Debug)]
pub struct Finding {
    pub hazard: Hazard,
    pub tier: Tier,
    pub accept: Vec<Way>,
    /// Covered by the `env` way.
    pub overridden: bool,
    /// What opens the `env` way; `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: BTreeSet<Option<Assignment>>,
    pub message: Option<String>,
    pub rule_place: Option<String>,
    /// What saves its data before the apply.
    pub snapshots: Vec<Snapshot>,
    /// Whether the built-in snapshot could.
    pub can_be_saved: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Clear,
    Allowed,
    Refused,
}

/// `state` is the one that the plan would be applied to.
pub fn judge(
    plan: &Plan,
    mut hazards: Vec<Hazard>,
    state: &Arc<StateName>,
    policy: &Policy,
    overrides: &Overrides,
) -> Verdict {
    let rulebook = Rulebook::new(policy);
    let tier_of = |hazard: &Hazard| rulebook.terms(hazard, policy.is_quiet()).tier;
    hazards.retain(|hazard| match hazard.origin {
        Origin::Refresh {
            is_incidental: true, ..
        } => tier_of(hazard) == Tier::Critical || rulebook.asks_for(hazard),
        Origin::Situation(_) => tier_of(hazard) != Tier::Routine,
        _ => true,
    });
    let gated = || hazards.iter().filter(|hazard| tier_of(hazard) != Tier::Routine);
    let plan_id = plan.id(hazards
        .iter()
        .filter(|hazard| hazard.action().is_none() && tier_of(hazard) != Tier::Routine)
        .filter_map(|hazard| hazard.as_other(plan)));
    let losses = || gated().map(|hazard| hazard.as_loss(plan));
    let remainder_of = still_given(policy, overrides, &plan_id)
        .find(|last| {
            last.marks
                .as_ref()
                .is_some_and(|marks| losses().all(|loss| marks.cover(&loss)))
        })
        .map(|last| last.plan_id.clone());
    let mut spent = overrides.spent.clone();
    // Consent to the whole plan is consent to a part of it.
    let whole = plan
        .narrowed
        .as_ref()
        .filter(|narrowed| gated().all(|hazard| narrowed.whole_losses.contains(&hazard.in_short())));
    let whole = whole.and_then(|narrowed| PlanId::parse(&narrowed.whole_id));
    let is_approved = |id: &PlanId| given(policy, overrides).iter().any(|approval| approval.is_for(id));
    let remainder_of = remainder_of.or(whole.filter(|whole| is_approved(whole) && !is_approved(&plan_id)));
    for last in overrides.unfinished.iter().filter(|last| last.plan_id == plan_id) {
        // A password that has been replaced gives the same id again.
        if last
            .marks
            .as_ref()
            .is_some_and(|marks| !losses().all(|loss| marks.may_be_for(&loss)))
        {
            spent.insert(last.token.clone());
        }
    }
    let approved_id = remainder_of.clone().unwrap_or_else(|| plan_id.clone());
    let mut verdict = Verdict {
        state: state.clone(),
        has_a_situation: hazards.iter().any(|hazard| hazard.effect.is_of_the_situation()),
        unspent_id: unspent_id(&plan_id, &spent),
        cannot_spend: overrides.cannot_spend,
        plan_id: plan_id.clone(),
        remainder_of,
        findings: Vec::new(),
        mode: policy.mode,
        is_for_an_agent: overrides.is_an_agent,
        idle_selectors: Vec::new(),
        broad_selectors: BTreeSet::new(),
        approvals: BTreeSet::new(),
        lapsed: Vec::new(),
        today: overrides.today,
    };
    let mut is_approved = false;
    for approval in policy.approved.iter().filter(|approval| approval.is_for(&approved_id)) {
        is_approved |= verdict.admit(approval, &spent);
    }
    let mut allow: Vec<&Selector> = overrides.allow.iter().collect();
    allow.retain(|selector| match selector.approved_id().map(Approval::from_variable) {
        Some(approval) if approval.is_for(&approved_id) => verdict.admit(&approval, &spent),
        _ => true,
    });

    let (mut used, prospects) = (BTreeSet::new(), Prospects::of(plan));
    let is_a_whole_destroy = plan.is_a_whole_destroy();
    for hazard in hazards {
        let Terms {
            tier,
            mut accept,
            states_its_ways,
            override_envs,
            message,
            rule_place,
        } = rulebook.terms(&hazard, policy.is_quiet());
        let (mut covering, too_broad) = matching_selectors(&allow, &hazard.address, tier, &approved_id);
        used.extend(covering.iter().chain(&too_broad).map(|selector| &selector.text));
        if hazard.effect.is_of_the_situation() {
            // Whoever names an object has not thought of where the plan runs.
            covering.retain(|selector| selector.approved_id().is_some());
            // There is no state to back up.
            accept.retain(|way| *way != Way::Backup || hazard.effect != Effect::StateLost);
        }
        // An agent pastes whatever lets it go on, so what is grave takes a person, or a policy that people have reviewed.
        let is_grave = tier == Tier::Critical || is_a_whole_destroy || hazard.effect.is_of_the_situation();
        if overrides.is_an_agent && is_grave && !states_its_ways && !is_approved {
            accept.retain(|way| *way == Way::Confirm);
        }
        let is_given = |needed: &Option<Assignment>| match needed {
            Some(assignment) => overrides.assigned.contains(assignment),
            None => !covering.is_empty(),
        };
        let overridden =
            tier != Tier::Routine && accept.contains(&Way::Env) && (is_approved || override_envs.iter().all(is_given));
        if !overridden {
            verdict
                .broad_selectors
                .extend(too_broad.iter().map(|selector| selector.text.clone()));
        }

        // A create that takes over a setting has nothing stored to hand to a program.
        let has_data =
            hazard.effect.loses_data() && !hazard.forgets_the_old_object && hazard.change(plan).before.is_object();
        let can_be_saved = has_data && hazard.loses_data_for_good() && prospects.can_save(hazard.change(plan));
        verdict.findings.push(Finding {
            snapshots: if has_data {
                rulebook.snapshots(&hazard, tier, can_be_saved)
            } else {
                Vec::new()
            },
            can_be_saved,
            hazard,
            tier,
            accept,
            overridden,
            override_envs,
            message,
            rule_place,
        });
    }
    verdict.findings.sort_by(|a, b| a.rank().cmp(&b.rank()));
    verdict.idle_selectors = allow
        .iter()
        .map(|selector| &selector.text)
        .filter(|text| !used.contains(text))
        .cloned()
        .collect();
    verdict
}

/// The unfinished applies whose approval is given again, unless this plan's own id is approved too.
fn still_given<'a>(
    policy: &Policy,
    overrides: &'a Overrides,
    plan_id: &PlanId,
) -> impl Iterator<Item = &'a ApprovedApply> + use<'a> {
    let given = given(policy, overrides);
    let has_its_own = given.iter().any(|approval| approval.is_for(plan_id));
    let unfinished = overrides.unfinished.iter();
    unfinished.filter(move |last| !has_its_own && given.iter().any(|approval| approval.token() == last.token))
}

fn given(policy: &Policy, overrides: &Overrides) -> Vec<Approval> {
    let by_variable = overrides
        .allow
        .iter()
        .filter_map(Selector::approved_id)
        .map(Approval::from_variable);
    by_variable.chain(policy.approved.clone()).collect()
}

/// The selectors that cover the object, and those that match it but are too broad: a critical object has to be named.
fn matching_selectors<'a>(
    allow: &[&'a Selector],
    address: &Address,
    tier: Tier,
    plan_id: &PlanId,
) -> (Vec<&'a Selector>, Vec<&'a Selector>) {
    if allow.is_empty() {
        return Default::default();
    }
    let subject = Subject::new(address, tier);
    allow
        .iter()
        .copied()
        .filter(|selector| selector.is_for_plan(plan_id) || selector.matches(&subject))
        .partition(|selector| selector.names(&subject) || tier != Tier::Critical)
}

pub fn count_objects<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> usize {
    findings
        .into_iter()
        .map(|finding| (&finding.hazard.address_text, &finding.hazard.deposed))
        .unique()
        .count()
}

impl Finding {
    pub fn will_be_saved(&self) -> bool {
        self.snapshots
            .iter()
            .any(|snapshot| self.can_be_saved || *snapshot != Snapshot::BuiltIn)
    }

    fn rank(&self) -> impl Ord + '_ {
        (
            Reverse(self.tier),
            &self.hazard.address,
            &self.hazard.deposed,
            self.hazard.effect,
        )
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

    /// What needs consent for what happens to the object itself.
    pub fn losses(&self) -> impl Iterator<Item = &Finding> {
        self.gated()
            .filter(|finding| !finding.hazard.effect.is_of_the_situation())
    }

    /// An object can have several hazards, and counts once.
    pub fn gated_objects(&self) -> usize {
        count_objects(self.gated())
    }

    /// What still needs consent.
    pub fn pending(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !self.allows(finding))
    }

    /// The id for a new approval, which opens no other state.
    pub fn bound_id(&self) -> String {
        self.state.binding().map_or(self.unspent_id.clone(), |binding| {
            format!("{}@{binding}", self.unspent_id)
        })
    }

    pub fn allows(&self, finding: &Finding) -> bool {
        finding.tier == Tier::Routine || finding.overridden || (self.mode == Mode::Warn && !finding.accept.is_empty())
    }

    /// Whether something only passes because of `mode = "warn"`.
    pub fn is_only_warned(&self) -> bool {
        self.mode == Mode::Warn && self.gated().any(|finding| !finding.overridden)
    }

    pub fn accepts_backup(&self) -> bool {
        self.pending().any(|finding| finding.accept.contains(&Way::Backup))
    }

    /// The critical data that goes without a snapshot, and that no backup of the state can bring back.
    pub fn unsaved(&self) -> impl Iterator<Item = &Finding> {
        self.critical()
            .filter(|finding| finding.hazard.loses_data_for_good() && !finding.will_be_saved())
    }

    /// One finding for each object that a snapshot saves.
    pub fn saved(&self) -> impl Iterator<Item = &Finding> {
        let saved = self.findings.iter().filter(|finding| finding.will_be_saved());
        saved.unique_by(|finding| finding.hazard.label())
    }

    /// One finding for each object that the built-in snapshot could save, and that no rule saves already.
    pub fn saveable(&self) -> impl Iterator<Item = &Finding> {
        let saveable = self
            .gated()
            .filter(|finding| finding.can_be_saved && !finding.will_be_saved());
        saveable.unique_by(|finding| finding.hazard.label())
    }

    /// Of all that needs consent.
    pub fn marks(&self, plan: &Plan) -> Marks {
        let mut marks = Marks::default();
        self.gated()
            .for_each(|finding| marks.add(&finding.hazard.as_loss(plan)));
        marks
    }

    /// Notes an approval of this plan, and returns whether it counts.
    fn admit(&mut self, approval: &Approval, spent: &BTreeSet<String>) -> bool {
        let lapse = approval
            .lapse(self.today, &self.state, spent)
            .or(self.cannot_spend.then_some(Lapse::Unrecorded));
        match &lapse {
            Some(lapse) => self.lapsed.push((approval.place.clone(), lapse.clone())),
            None => self.approvals.extend([approval.token()]),
        }
        lapse.is_none()
    }

    pub fn critical(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.tier == Tier::Critical)
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
