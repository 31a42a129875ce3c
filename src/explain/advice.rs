//! What a user can do other than consent: advice for each cause, and what `fix` has to offer. `describe` words it.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde_json::Value;

use crate::core::{ChangeId, Finding, Tier};
use crate::diagnosis::{Cause, CauseKind, Doubt, Retype, Slight, forcing};
use crate::explain::adoption;
use crate::explain::assessment::Assessment;
use crate::model::{Address, Input, TypeKnowledge, value};

pub enum Advice<'a> {
    /// Never empty.
    ChangeType(Vec<&'a Retype>),
    ForgetTheDuplicate,
    RestoreInput {
        input: &'a Input,
        value: &'a Value,
    },
    /// `ignore_changes` is only suggested where the user can write it.
    Revert {
        may_ignore: bool,
    },
    AcceptDrift {
        may_ignore: bool,
    },
    /// The configuration has not changed: the state has the value in another form, or not at all, as after an import.
    Disregard {
        may_ignore: bool,
    },
    ReadEarlier,
    NarrowTheTrigger,
    Untaint,
    CheckTheTakeover,
    StateTheMoves,
    ForgetInstead,
    FindTheOtherCode,
}

/// What `fix` could do for a plan.
#[derive(Default)]
pub struct Offers {
    /// How many of the gated objects a repair is expected to keep.
    pub kept_by_moves: usize,
    pub has_candidates: bool,
    pub adoption: Option<AdoptionOffer>,
    pub has_advice_to_try: bool,
}

pub struct AdoptionOffer {
    pub attribute: String,
    pub skipped_provisioners: Vec<String>,
}

impl Offers {
    pub fn has_moves(&self) -> bool {
        self.kept_by_moves > 0 || self.has_candidates
    }
}

impl Assessment {
    /// `None` where moves deal with the cause, nothing helps, or nothing of it needs consent.
    pub fn advice<'a>(&'a self, cause: &'a Cause) -> Option<Advice<'a>> {
        if self.findings_of(cause).all(|finding| self.verdict.allows(finding)) {
            return None;
        }
        let (change, config) = (self.first_of(cause), &self.plan.config);
        let is_own = |&object: &ChangeId| config.is_the_users_own(&self.plan.changes[object].address.module_block());
        let may_ignore = cause.primaries.iter().all(is_own);
        let is_duplicate = |finding: &Finding| self.also_managed_by(finding).is_some();
        match cause.kind {
            CauseKind::Removed if self.findings_of(cause).any(is_duplicate) => Some(Advice::ForgetTheDuplicate),
            CauseKind::Renamed => {
                let own: BTreeSet<&Address> = cause
                    .primaries
                    .iter()
                    .map(|&object| &self.plan.changes[object].address)
                    .collect();
                let retypes: Vec<&Retype> = self
                    .diagnosis
                    .retypes
                    .iter()
                    .filter(|retype| own.contains(&retype.from))
                    .collect();
                (!retypes.is_empty()).then_some(Advice::ChangeType(retypes))
            }
            CauseKind::AttributeChange if self.diagnosis.swaps_environment.is_some() => None,
            CauseKind::AttributeChange if cause.origin.is_empty() => match cause.restoring() {
                _ if cause.source.as_ref().is_some_and(|source| source.is_unedited) => {
                    Some(Advice::Disregard { may_ignore })
                }
                Some((input, value)) => Some(Advice::RestoreInput { input, value }),
                None if adoption::is_adoptable(change) => None,
                None if cause
                    .attribute
                    .as_ref()
                    .is_some_and(|name| change.before[name].is_null() && change.after[name].is_string()) =>
                {
                    Some(Advice::Disregard { may_ignore })
                }
                None => Some(Advice::Revert { may_ignore }),
            },
            CauseKind::Drift if cause.origin.is_empty() => Some(Advice::AcceptDrift { may_ignore }),
            CauseKind::DeferredRead => Some(Advice::ReadEarlier),
            CauseKind::Triggered if may_ignore => Some(Advice::NarrowTheTrigger),
            CauseKind::Tainted => Some(Advice::Untaint),
            CauseKind::Deposed => Some(Advice::CheckTheTakeover),
            CauseKind::Removed if config.refactorings.order_destruction_of(&change.address) => None,
            CauseKind::Removed if self.is_ambiguous(cause.primaries[0]) => Some(Advice::StateTheMoves),
            CauseKind::Removed if self.is_from_other_code(cause) => Some(Advice::FindTheOtherCode),
            CauseKind::Removed if config.block(&change.address).is_none() && !self.may_be_created_again(cause) => {
                Some(Advice::ForgetInstead)
            }
            _ => None,
        }
    }

    /// To replace a trigger or a code archive is the very point of the edit, so nobody wants to hear how to undo that.
    pub fn is_everyday_work(&self, cause: &Cause) -> bool {
        cause.kind == CauseKind::AttributeChange
            && self
                .findings_of(cause)
                .all(|finding| finding.hazard.is_disposable && finding.tier != Tier::Critical)
    }

    /// Whether no commit of this checkout has declared its objects.
    pub fn is_from_other_code(&self, cause: &Cause) -> bool {
        cause
            .primaries
            .iter()
            .any(|object| self.run.never_declared.contains(object))
    }

    /// Whether forgetting one of its objects could leave that one running beside a new copy.
    fn may_be_created_again(&self, cause: &Cause) -> bool {
        let created: HashSet<&str> = self
            .plan
            .created()
            .map(|change| change.address.knowledge().family())
            .collect();
        let names: HashSet<&str> = self
            .plan
            .created()
            .flat_map(|change| change.knowledge().names_in(&change.after))
            .collect();
        !self.links.given.is_empty()
            || cause.primaries.iter().any(|object| {
                let change = &self.plan.changes[*object];
                let knowledge = change.knowledge();
                let is_another = matches!(self.diagnosis.notes[object].doubt, Some(Doubt::Differs { .. }));
                let mut types = knowledge.successors().map(|name| TypeKnowledge::of(name).family());
                created.contains(knowledge.family()) && !is_another
                    || types.any(|name| created.contains(name))
                    || knowledge.names_in(&change.before).any(|name| names.contains(name))
            })
    }

    pub fn offers(&self) -> Offers {
        let diagnosis = &self.diagnosis;
        Offers {
            kept_by_moves: self.kept_by_a_repair().count(),
            has_candidates: !diagnosis.candidates.is_empty(),
            adoption: self.adoption_offer(),
            has_advice_to_try: !diagnosis.retypes.is_empty()
                || diagnosis.causes.iter().any(|cause| {
                    !self.is_everyday_work(cause) && matches!(self.advice(cause), Some(Advice::RestoreInput { .. }))
                }),
        }
    }

    /// How the forcing value changes, if it is so little that it was probably not meant to replace anything.
    pub fn slight_change(&self, cause: &Cause) -> Option<Slight> {
        let change = self.first_of(cause);
        let path = forcing::of(change).into_iter().next()?.path;
        if cause.kind != CauseKind::AttributeChange || change.is_unknown_at(&path) || change.is_sensitive_at(&path) {
            return None;
        }
        forcing::slight(value::at(&change.before, &path), value::at(&change.after, &path))
    }

    fn adoption_offer(&self) -> Option<AdoptionOffer> {
        let candidates = adoption::candidates(self, false);
        let attribute = candidates.first()?.attribute.clone();
        let adopting: BTreeSet<&String> = candidates.iter().map(|candidate| &candidate.change.name).collect();
        let causes = self
            .diagnosis
            .causes
            .iter()
            .filter(|cause| adopting.contains(&self.first_of(cause).name));
        let spared = causes.flat_map(Cause::objects).map(|object| &self.plan.changes[object]);
        Some(AdoptionOffer {
            attribute,
            skipped_provisioners: adoption::provisioners(&self.plan, spared),
        })
    }
}
