//! Judges the hazards of a plan: each hazard's tier, the ways of giving consent to it, and whether an override (a
//! variable such as `TFGUARD_ALLOW`, or `approved` in the policy) already gives that consent.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use crate::core::effect::{Effect, Tier};
use crate::core::hazard::{Hazard, Origin};
use crate::core::marks::Marks;
use crate::core::plan::{Change, Plan};
use crate::core::plan_id::{PlanId, WholePlan};
use crate::core::policy::approval::{Approval, ApprovedApply, Lapse, unspent_id};
use crate::core::policy::contents::{Assignment, Mode, Policy, Snapshot};
use crate::core::policy::rules::Rulebook;
use crate::core::policy::selector::{Selector, Subject};
use crate::core::state_name::StateName;
use crate::core::way::Way;
use crate::model::Address;

/// The policy and the overrides by which a plan is judged.
#[derive(Debug, Default)]
pub struct Rules {
    pub policy: Policy,
    pub overrides: Overrides,
}

#[derive(Debug, Default)]
pub struct Overrides {
    pub allow: Vec<Selector>,
    pub skip: Vec<Selector>,
    /// A coding agent has started the command.
    pub is_an_agent: bool,
    /// Those of the rules' `override_env` assignments (`NAME=value`) that are really set in the environment.
    pub assigned: Vec<Assignment>,
    /// The approvals that have already been used on this state, each as its `Approval::token`.
    pub spent: BTreeSet<String>,
    pub unfinished: Vec<ApprovedApply>,
    /// True if the team's record is out of reach, so that no approval by id can be used.
    pub cannot_spend: bool,
    pub today: Date,
}

#[derive(Debug)]
pub struct Verdict {
    pub state: Arc<StateName>,
    pub plan_id: PlanId,
    /// The id of an approved plan, if this plan is what remains of it after a failed apply or `TFGUARD_SKIP`.
    pub remainder_of: Option<PlanId>,
    /// True if a finding is about where and when the plan runs, such as a wrong account or old code.
    pub has_a_situation: bool,
    /// The findings, with the critical ones first.
    pub findings: Vec<Finding>,
    pub mode: Mode,
    pub is_for_an_agent: bool,
    /// Selectors in `TFGUARD_ALLOW` that match nothing in this plan.
    pub idle_selectors: Vec<String>,
    /// Selectors in `TFGUARD_ALLOW` that match a critical object only by a wildcard or a module, and so do not cover
    /// it.
    pub broad_selectors: BTreeSet<String>,
    /// The tokens of this plan's valid approvals.
    pub approvals: BTreeSet<String>,
    /// The place of each approval of this plan that does not count, with the reason.
    pub lapsed: Vec<(String, Lapse)>,
    /// The id that a new approval has to give, such as `ID.2` once `ID` is spent.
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
    /// True if a rule has said which ways it accepts.
    states_its_ways: bool,
    /// True if an approval or a variable covers the finding, which is the `env` way.
    pub overridden: bool,
    /// The variables that must all be set to give consent in the `env` way. `None` stands for `TFGUARD_ALLOW`.
    pub override_envs: BTreeSet<Option<Assignment>>,
    pub message: Option<String>,
    pub rule_place: Option<String>,
    /// The snapshots that save the object's data before the apply.
    pub snapshots: Vec<Snapshot>,
    /// True if the built-in snapshot could save the object's data.
    pub can_be_saved: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Clear,
    Allowed,
    Refused,
}

/// A plan, and what the policy needs to know about it besides its hazards.
pub struct JudgedPlan<'a> {
    pub plan: &'a Plan,
    /// The state that the plan would be applied to.
    pub state: &'a Arc<StateName>,
    pub part_of: Option<&'a WholePlan>,
    pub is_a_whole_destroy: bool,
    /// Returns true if the built-in snapshot can save this object's data.
    pub can_save: &'a dyn Fn(&Change) -> bool,
}

pub fn judge(judged: &JudgedPlan, hazards: Vec<Hazard>, policy: &Policy, overrides: &Overrides) -> Verdict {
    let findings = weigh(judged, hazards, policy, overrides.is_an_agent);
    let gated = || {
        findings
            .iter()
            .filter(|finding| finding.tier != Tier::Routine)
            .map(|finding| &finding.hazard)
    };
    let plan_id = judged
        .plan
        .id(gated().filter_map(|hazard| hazard.plan_id_input(judged.plan)));
    let losses = || gated().map(|hazard| hazard.as_loss(judged.plan));

    // An approval also covers the smaller plan that remains after a failed apply, or after `TFGUARD_SKIP`.
    let left_by_a_failure = still_given(policy, overrides, &plan_id).find(|last| {
        last.marks
            .as_ref()
            .is_some_and(|marks| losses().all(|loss| marks.cover(&loss)))
    });
    let is_approved = |id: &PlanId| given(policy, overrides).iter().any(|approval| approval.is_for(id));
    let left_by_a_skip = judged.part_of.filter(|whole| {
        is_approved(&whole.id)
            && !is_approved(&plan_id)
            && gated().all(|hazard| whole.losses.contains(&hazard.in_short()))
    });
    let remainder_of = left_by_a_failure
        .map(|last| &last.plan_id)
        .or(left_by_a_skip.map(|whole| &whole.id));

    let mut spent = overrides.spent.clone();
    for last in overrides.unfinished.iter().filter(|last| last.plan_id == plan_id) {
        // A second replacement of a password has the same plan id as the first. Only the marks, which also hash
        // sensitive values, show that this is a new loss, for which the approval is spent.
        if last
            .marks
            .as_ref()
            .is_some_and(|marks| !losses().all(|loss| marks.may_be_for(&loss)))
        {
            spent.insert(last.token.clone());
        }
    }

    let mut verdict = Verdict {
        state: judged.state.clone(),
        has_a_situation: findings
            .iter()
            .any(|finding| finding.hazard.effect.is_of_the_situation()),
        unspent_id: unspent_id(&plan_id, &spent),
        cannot_spend: overrides.cannot_spend,
        remainder_of: remainder_of.cloned(),
        plan_id,
        findings,
        mode: policy.mode,
        is_for_an_agent: overrides.is_an_agent,
        idle_selectors: Vec::new(),
        broad_selectors: BTreeSet::new(),
        approvals: BTreeSet::new(),
        lapsed: Vec::new(),
        today: overrides.today,
    };
    apply_overrides(&mut verdict, judged, policy, overrides, &spent);
    verdict
}

/// Turns each hazard into a finding, with the tier and the accepted ways that the policy sets. Drops a routine hazard
/// of the situation, and an incidental missing object that is not critical and that no rule asks about.
fn weigh(judged: &JudgedPlan, hazards: Vec<Hazard>, policy: &Policy, is_an_agent: bool) -> Vec<Finding> {
    let rulebook = Rulebook::new(policy);
    let mut findings = Vec::new();
    for hazard in hazards {
        let mut terms = rulebook.terms(&hazard, policy.is_quiet());
        // A coding agent can edit the policy, so no rule may let it skip a review. A person has to type the phrase.
        if is_an_agent && hazard.effect == Effect::Unreviewed {
            terms.tier = terms.tier.max(Tier::Guarded);
            terms.accept.retain(|way| *way == Way::Confirm);
        }
        let counts = match hazard.origin {
            Origin::Refresh {
                is_incidental: true, ..
            } => terms.tier == Tier::Critical || rulebook.asks_for(&hazard),
            Origin::Situation(_) => terms.tier != Tier::Routine,
            _ => true,
        };
        if !counts {
            continue;
        }
        // A state that is lost, or that does not exist yet, cannot be backed up.
        let has_a_state = hazard.effect != Effect::StateLost && !judged.plan.has_no_state;
        terms.accept.retain(|way| *way != Way::Backup || has_a_state);
        // A create can lose data by overwriting a setting, but has no old values to give a snapshot program.
        let object = hazard.change(judged.plan);
        let has_data = hazard.effect.loses_data() && !hazard.forgets_the_old_object && object.before.is_object();
        let can_be_saved = has_data && hazard.loses_data_for_good() && (judged.can_save)(object);
        findings.push(Finding {
            snapshots: if has_data {
                rulebook.snapshots(&hazard, terms.tier, can_be_saved)
            } else {
                Vec::new()
            },
            can_be_saved,
            hazard,
            tier: terms.tier,
            accept: terms.accept,
            states_its_ways: terms.states_its_ways,
            overridden: false,
            override_envs: terms.override_envs,
            message: terms.message,
            rule_place: terms.rule_place,
        });
    }
    findings.sort_by(|a, b| a.rank().cmp(&b.rank()));
    findings
}

/// Marks the findings that an approval or a variable covers, and notes the approvals and selectors that do not count.
fn apply_overrides(
    verdict: &mut Verdict,
    judged: &JudgedPlan,
    policy: &Policy,
    overrides: &Overrides,
    spent: &BTreeSet<String>,
) {
    let approved_id = verdict.remainder_of.clone().unwrap_or_else(|| verdict.plan_id.clone());
    let mut is_approved = false;
    for approval in policy.approved.iter().filter(|approval| approval.is_for(&approved_id)) {
        is_approved |= verdict.admit(approval, spent);
    }
    let mut allow: Vec<&Selector> = overrides.allow.iter().collect();
    allow.retain(|selector| match selector.approved_id().map(Approval::from_variable) {
        Some(approval) if approval.is_for(&approved_id) => verdict.admit(&approval, spent),
        _ => true,
    });

    let mut used = BTreeSet::new();
    for finding in &mut verdict.findings {
        let is_of_the_whole_plan = finding.hazard.effect.is_of_the_situation() || finding.hazard.stands_for.is_some();
        let (mut covering, too_broad) = matching_selectors(&allow, &finding.hazard.address, finding.tier, &approved_id);
        used.extend(covering.iter().chain(&too_broad).map(|selector| &selector.text));
        if is_of_the_whole_plan {
            // Only `plan:ID` covers a finding about the whole plan. A user who names objects has not agreed to a wrong
            // account, say, or to whatever an unreadable plan hides.
            covering.retain(|selector| selector.approved_id().is_some());
        }
        // A coding agent would paste any override. So a grave finding needs a person's phrase, unless the policy
        // approves this plan or a rule lists the ways that it accepts.
        let is_grave = finding.tier == Tier::Critical || judged.is_a_whole_destroy || is_of_the_whole_plan;
        if overrides.is_an_agent && is_grave && !finding.states_its_ways && !is_approved {
            finding.accept.retain(|way| *way == Way::Confirm);
        }
        let is_given = |needed: &Option<Assignment>| match needed {
            Some(assignment) => overrides.assigned.contains(assignment),
            None => !covering.is_empty(),
        };
        finding.overridden = finding.tier != Tier::Routine
            && finding.accept.contains(&Way::Env)
            && (is_approved || finding.override_envs.iter().all(is_given));
        if !finding.overridden {
            verdict
                .broad_selectors
                .extend(too_broad.iter().map(|selector| selector.text.clone()));
        }
    }
    let idle = allow
        .iter()
        .map(|selector| &selector.text)
        .filter(|text| !used.contains(text));
    verdict.idle_selectors = idle.cloned().collect();
}

/// Returns the half-finished applies whose approval is still in the policy or in `TFGUARD_ALLOW`. Returns none if this
/// plan's own id is approved.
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

    /// Returns the findings that need consent, whether or not it has been given.
    pub fn gated(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.tier != Tier::Routine)
    }

    /// Returns the findings that need consent for what happens to an object, and not for where or when the plan runs.
    pub fn losses(&self) -> impl Iterator<Item = &Finding> {
        self.gated()
            .filter(|finding| !finding.hazard.effect.is_of_the_situation())
    }

    /// Counts the objects that need consent. An object with several hazards counts once.
    pub fn gated_objects(&self) -> usize {
        count_objects(self.gated())
    }

    /// Returns the findings that still need consent.
    pub fn pending(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !self.allows(finding))
    }

    /// Returns the id for a new approval, as `ID@STATE` if the state is known, so that it works on no other state.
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

    /// True if the apply bypasses an environment's `branch` or `appliers`. The phrase then only counts together with a
    /// reason.
    pub fn is_unreviewed(&self) -> bool {
        self.pending()
            .any(|finding| finding.hazard.effect == Effect::Unreviewed)
    }

    pub fn accepts_backup(&self) -> bool {
        self.pending().any(|finding| finding.accept.contains(&Way::Backup))
    }

    /// Returns the critical findings whose data no snapshot saves, and no backup of the state can bring back.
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

    /// Returns the hashes by which a later plan can recognise each finding that needs consent. See `Marks`.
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
