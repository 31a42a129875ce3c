//! An `Assessment` is a plan together with its verdict and its diagnosis.
//! The gate, the reports and the repairs all work from it.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use index_vec::IndexVec;

use crate::core::{
    Change, ChangeId, Effect, Finding, Hazard, JudgedPlan, LostProtection, Origin, Outcome, Plan, Rulebook, Rules,
    StateName, Tier, Verdict, verdict,
};
use crate::detect::{Circumstance, RunFacts, has_most_of_the_state_vanished, inherit_hazards, inherit_the_run, survey};
use crate::diagnosis::{self, Cause, CauseId, CauseKind, Diagnosis, Doubt, Note};
use crate::explain::links::Links;
use crate::model::Address;
use crate::snapshots::Prospects;

/// A `ReadPlan` is a plan with all that has been found out about its run, before it is judged.
pub struct ReadPlan {
    pub plan: Plan,
    pub run: RunFacts,
    /// If a skip or a `-target` has narrowed this plan, this is the assessment of the larger plan.
    pub whole: Option<Box<Assessment>>,
}

#[derive(Debug)]
pub struct Assessment {
    pub plan: Plan,
    pub run: RunFacts,
    /// If this plan is a part of a larger one, this is the assessment of the larger plan.
    pub whole: Option<Box<Assessment>>,
    /// Each of these sentences names a check that could not run, and says why.
    pub unchecked: Vec<String>,
    pub state: Arc<StateName>,
    pub verdict: Verdict,
    pub diagnosis: Diagnosis,
    /// The links to other roots are only known if several roots are judged together.
    pub links: Links,
    /// True if the verdict refuses the plan. The answer is stored because a report asks for it on each of its rows.
    pub is_refused: bool,
    /// True if the plan is refused, but `profile = "quiet"` would let it through.
    pub would_pass_quietly: bool,
    /// This is the `file:line` of the policy's `approved` key, if it has one.
    pub approved_list: Option<String>,

    /// For each change, this holds the index in the verdict of the finding for its delete, replace or forget, if any.
    findings: IndexVec<ChangeId, Option<usize>>,
}

/// `Danger` ranks how much a finding matters to a reader. Its fields are compared in the order in which they stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Danger {
    pub tier: Tier,
    is_pending: bool,
    gravity: usize,
    holds_data_or_a_secret: bool,
    is_lasting: bool,
}

impl From<Plan> for ReadPlan {
    fn from(plan: Plan) -> Self {
        Self {
            run: RunFacts::of(&plan),
            plan,
            whole: None,
        }
    }
}

impl Rules {
    pub fn assess(&self, read: impl Into<ReadPlan>, state: StateName) -> Assessment {
        self.assess_with(read.into(), state, diagnosis::diagnose)
    }

    /// Finds the plan's hazards, judges them, and has `explain` find their causes.
    pub fn assess_with(
        &self,
        ReadPlan { plan, mut run, whole }: ReadPlan,
        state: StateName,
        explain: fn(&Plan) -> Diagnosis,
    ) -> Assessment {
        let state = Arc::new(self.policy.with_its_environment(state));
        if let Some(whole) = &whole {
            inherit_the_run(
                (&plan, &mut run),
                (&whole.plan, &whole.run),
                whole.verdict.pending().map(|finding| &finding.hazard),
            );
        }
        let (mut hazards, unchecked) = survey(&plan, &run, &state, &self.policy);
        if let Some(whole) = &whole {
            hazards = inherit_hazards(
                &plan,
                hazards,
                whole.verdict.findings.iter().map(|finding| &finding.hazard),
            );
        }
        let prospects = Prospects::of(&plan);
        let judged = JudgedPlan {
            plan: &plan,
            state: &state,
            part_of: run.narrowed.as_ref().map(|narrowed| &narrowed.whole),
            is_a_whole_destroy: run.is_a_whole_destroy(&plan),
            can_save: &|object| prospects.can_save(object),
        };
        let verdict = verdict::judge(&judged, hazards, &self.policy, &self.overrides);
        // A plan that runs against the wrong state or account, or from old code, gets no diagnosis. Its causes are not
        // in the plan, and a repair would make the mistake last.
        let hides_the_causes = |effect: Effect| effect.is_of_the_situation() && effect != Effect::Unreviewed;
        let explain = if verdict
            .findings
            .iter()
            .any(|finding| hides_the_causes(finding.hazard.effect))
        {
            |_: &Plan| Diagnosis::default()
        } else {
            explain
        };
        // If the diagnosis panics, only the explanation is lost. The verdict and the ways to give consent still work.
        let diagnosis = catch_unwind(AssertUnwindSafe(|| explain(&plan))).unwrap_or_default();
        let mut findings = IndexVec::from_vec(vec![None; plan.changes.len()]);
        for (index, finding) in verdict.findings.iter().enumerate() {
            if let Some(change) = finding.hazard.action() {
                findings[change] = Some(index);
            }
        }
        Assessment {
            is_refused: verdict.outcome() == Outcome::Refused,
            would_pass_quietly: self.would_pass_quietly(&verdict),
            approved_list: self.policy.approved_list.clone(),
            unchecked: [run.unchecked.clone(), unchecked].concat(),
            plan,
            run,
            whole,
            state,
            verdict,
            diagnosis,
            links: Links::default(),
            findings,
        }
    }

    fn would_pass_quietly(&self, verdict: &Verdict) -> bool {
        let rulebook = Rulebook::new(&self.policy);
        let is_routine_if_quiet = |finding: &Finding| rulebook.terms(&finding.hazard, true).tier == Tier::Routine;
        // If a policy file is locked, `profile = "quiet"` would have no effect, whichever file the user put it in.
        verdict.outcome() == Outcome::Refused
            && self.policy.floors.is_empty()
            && verdict.pending().all(is_routine_if_quiet)
    }

    /// Returns the moves after which a rule would no longer protect the object, once their `moved` blocks are deleted.
    pub fn protections_lost<'a>(
        &self,
        assessment: &Assessment,
        moves: impl IntoIterator<Item = (&'a Address, &'a Address)>,
    ) -> Vec<LostProtection> {
        let rulebook = Rulebook::new(&self.policy);
        let mut lost = Vec::new();
        for (from, to) in moves {
            let former = [
                vec![from.clone()],
                assessment.plan.config.refactorings.former_addresses(from),
            ]
            .concat();
            if let Some(rule_place) = rulebook.protection_lost(&assessment.state, &former, to) {
                lost.push(LostProtection {
                    rule_place,
                    from: from.clone(),
                    to: to.clone(),
                });
            }
        }
        lost
    }

    /// Returns the protection that an object loses by coming from another root to the address `to` in this root. It
    /// loses protection if this root's policy makes it easier to delete than the other root's rule does in `deletion`.
    pub fn would_weaken(&self, deletion: &Finding, state: &Arc<StateName>, to: &Address) -> Option<LostProtection> {
        let hazard = Hazard {
            state: state.clone(),
            address: to.clone(),
            former_addresses: Vec::new(),
            unread_file: None,
            ..deletion.hazard.clone()
        };
        let terms = Rulebook::new(&self.policy).terms(&hazard, false);
        let is_weaker = terms.tier < deletion.tier || terms.accept.iter().any(|way| !deletion.accept.contains(way));
        Some(LostProtection {
            rule_place: deletion.rule_place.clone().filter(|_| is_weaker)?,
            from: deletion.hazard.address.clone(),
            to: to.clone(),
        })
    }
}

impl Assessment {
    pub fn change(&self, finding: &Finding) -> &Change {
        finding.hazard.change(&self.plan)
    }

    /// Returns the finding for Terraform's own delete, replace or forget of this object, if there is one.
    pub fn finding(&self, change: ChangeId) -> Option<&Finding> {
        self.findings[change].map(|index| &self.verdict.findings[index])
    }

    /// Returns each circumstance of the run that needs consent, such as a wrong var-file, with one finding for each
    /// object that it affects. If destroying the object needs consent too, the finding for the destruction is used.
    pub fn situation(&self) -> Vec<(&Circumstance, Vec<&Finding>)> {
        let findings = |circumstance: &Circumstance| {
            let effect = circumstance.effect();
            self.verdict
                .findings
                .iter()
                .filter_map(move |finding| match finding.hazard.origin {
                    Origin::Situation(id) if finding.hazard.effect == effect => Some(
                        self.finding(id)
                            .filter(|loss| loss.tier != Tier::Routine)
                            .unwrap_or(finding),
                    ),
                    _ => None,
                })
        };
        let all = self
            .run
            .situation
            .iter()
            .map(|circumstance| (circumstance, findings(circumstance).collect::<Vec<_>>()));
        all.filter(|(_, findings)| !findings.is_empty()).collect()
    }

    /// True if the plan deletes several objects only because the configuration holds no resource and no module.
    pub fn declares_nothing(&self) -> bool {
        let is_empty =
            self.plan.config.modules.get("").is_some_and(|root| {
                root.calls.is_empty() && root.resources.keys().all(|name| name.starts_with("data."))
            });
        is_empty
            && !self.plan.is_destroy_requested
            && self.destroyed().nth(1).is_some()
            && self
                .diagnosis
                .causes
                .iter()
                .all(|cause| cause.kind == CauseKind::Removed)
    }

    pub fn has_something_to_report(&self) -> bool {
        !self.verdict.findings.is_empty()
            || !self.links.received.is_empty()
            || self.run.narrowed.is_some()
            || !self.run.readers.is_empty()
            || !self.unchecked.is_empty()
            || !self.run.looser.is_empty()
    }

    /// True if what is refused can be skipped and the rest applied, which takes a plan that was read in full.
    /// An object with a pending move cannot be skipped, since Terraform only makes the move together with its change.
    /// Nothing can be skipped if the whole run is in doubt, as with the wrong state, account or branch, since then no
    /// part of the plan should be applied.
    pub fn can_be_narrowed(&self) -> bool {
        let moved = self.plan.stored_addresses();
        let is_bound = |finding: &Finding| {
            moved.contains_key(&finding.hazard.address)
                || matches!(
                    finding.hazard.effect,
                    Effect::Misplaced | Effect::StateLost | Effect::Unreviewed
                )
                || finding.hazard.effect == Effect::Orphan && has_most_of_the_state_vanished(&self.plan, &self.run)
        };
        !self.plan.is_from_text() && self.plan.unread.is_none() && !self.verdict.pending().any(is_bound)
    }

    /// True if everything that stops the plan is disposable, and none of it looks like an accident.
    pub fn is_only_churn(&self) -> bool {
        let is_tainted = |cause: &Cause| cause.kind == CauseKind::Tainted;
        self.would_pass_quietly
            && !self.diagnosis.causes.iter().any(is_tainted)
            && self.diagnosis.moves.is_empty()
            && self.diagnosis.retypes.is_empty()
            && self.diagnosis.candidates.is_empty()
            && self.duplicates().next().is_none()
            && self.links.given.is_empty()
    }

    /// Returns the findings whose objects `fix` is expected to keep.
    pub fn kept_by_a_repair(&self) -> impl Iterator<Item = &Finding> {
        let is_moved = |finding: &Finding| {
            finding
                .hazard
                .action()
                .is_some_and(|change| self.diagnosis.kept_by_moves.contains(&change))
        };
        self.verdict
            .gated()
            .filter(move |finding| is_moved(finding) || self.also_managed_by(finding).is_some())
    }

    /// Returns each deleted address whose object another address manages too, paired with that other address.
    pub fn duplicates(&self) -> impl Iterator<Item = (&Address, &Address)> {
        self.destroyed()
            .filter_map(|finding| Some((&finding.hazard.address, self.also_managed_by(finding)?)))
    }

    pub fn also_managed_by<'a>(&'a self, finding: &'a Finding) -> Option<&'a Address> {
        let hazard = Some(&finding.hazard).filter(|hazard| hazard.effect == Effect::Delete)?;
        hazard
            .survivor
            .as_ref()
            .or_else(|| self.diagnosis.inlined.get(&hazard.action()?))
    }

    /// Returns the findings of all objects that are deleted or replaced, including those that need no consent.
    pub fn destroyed(&self) -> impl Iterator<Item = &Finding> {
        self.verdict
            .findings
            .iter()
            .filter(|finding| finding.hazard.effect.destroys())
    }

    pub fn findings_of<'a>(&'a self, cause: &'a Cause) -> impl Iterator<Item = &'a Finding> {
        cause.objects().filter_map(|object| self.finding(object))
    }

    pub fn danger(&self, finding: &Finding) -> Danger {
        let change = self.change(finding);
        Danger {
            tier: finding.tier,
            gravity: if finding.tier == Tier::Critical {
                change.knowledge().gravity()
            } else {
                0
            },
            is_pending: !self.verdict.allows(finding),
            holds_data_or_a_secret: !change.knowledge().is_disposable()
                && change.knowledge().holds_data_or_a_secret(&change.before_sensitive),
            is_lasting: !change.knowledge().is_disposable(),
        }
    }

    /// Returns the causes with the most important first, ranked by their most dangerous object and then by size.
    pub fn ranked_causes(&self) -> Vec<(CauseId, &Cause)> {
        let mut causes: Vec<(CauseId, &Cause)> = self.diagnosis.causes.iter_enumerated().collect();
        let worst = |cause| self.findings_of(cause).map(|finding| self.danger(finding)).max();
        causes.sort_by_cached_key(|(_, cause)| Reverse((worst(cause), cause.size())));
        causes
    }

    /// Returns what the diagnosis says about a finding's object, if it says anything.
    pub fn note(&self, finding: &Finding) -> Option<&Note> {
        self.diagnosis.notes.get(&finding.hazard.action()?)
    }

    /// Returns the first object at which a cause starts, which stands for the others.
    pub fn first_of(&self, cause: &Cause) -> &Change {
        &self.plan.changes[cause.primaries[0]]
    }

    pub fn successor(&self, object: ChangeId) -> Option<&Address> {
        self.diagnosis.notes.get(&object)?.successor.as_ref()
    }

    pub fn is_ambiguous(&self, object: ChangeId) -> bool {
        self.diagnosis
            .notes
            .get(&object)
            .is_some_and(|note| matches!(note.doubt, Some(Doubt::Ambiguous(_))))
    }
}
