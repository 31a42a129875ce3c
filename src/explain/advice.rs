//! This module decides what a user can do other than consent: the advice for each cause, and what `fix` has to offer.
//! The `describe` module puts that into words.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde_json::Value;

use crate::core::{ChangeId, Finding, Tier};
use crate::diagnosis::{Cause, CauseKind, Doubt, Retype, Slight, forcing};
use crate::explain::adoption;
use crate::explain::assessment::Assessment;
use crate::model::{Address, Input, TypeKnowledge, value};

/// `Advice` is what the user could do about one cause.
/// `may_ignore` is true if `ignore_changes` may be suggested, which it only is where the user can edit the block.
pub enum Advice<'a> {
    /// The objects can be kept under their new types. The list is never empty.
    ChangeType(Vec<&'a Retype>),
    ForgetTheDuplicate,
    RestoreInput {
        input: &'a Input,
        value: &'a Value,
    },
    /// The attribute's old value should be put back.
    Revert {
        may_ignore: bool,
    },
    /// The value was changed outside Terraform, and the configuration should follow it.
    AcceptDrift {
        may_ignore: bool,
    },
    /// The configuration has not changed, but the state has the value in another form or not at all, as after an
    /// import.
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

/// `Offers` says what `fix` could do for a plan.
#[derive(Default)]
pub struct Offers {
    /// A repair is expected to keep this many of the objects that need consent.
    pub kept_by_moves: usize,
    /// True if the plan has possible renames that only the user can confirm.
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
    /// Returns the advice for a cause.
    /// It returns `None` if moves deal with the cause, if nothing helps, or if none of its objects still needs consent.
    pub fn advice<'a>(&'a self, cause: &'a Cause) -> Option<Advice<'a>> {
        if self.findings_of(cause).all(|finding| self.verdict.allows(finding)) || self.declares_nothing() {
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

    /// True if a changed attribute replaces only disposable objects, such as a trigger or a code archive. Replacing
    /// them is the very point of such an edit, so nobody wants to hear how to undo it.
    pub fn is_everyday_work(&self, cause: &Cause) -> bool {
        cause.kind == CauseKind::AttributeChange
            && self
                .findings_of(cause)
                .all(|finding| finding.hazard.is_disposable && finding.tier != Tier::Critical)
    }

    /// True if any object at which the cause starts was never declared by a commit of this checkout.
    pub fn is_from_other_code(&self, cause: &Cause) -> bool {
        cause
            .primaries
            .iter()
            .any(|object| self.run.never_declared.contains(object))
    }

    /// True if forgetting one of the cause's objects could leave that object running beside a new copy.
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

    /// Returns how the value that forces the replacement changes, if it changes so little, as in letter case only, that
    /// it was probably not meant to replace anything.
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
