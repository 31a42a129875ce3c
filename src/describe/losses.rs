//! This module groups the findings into the lines of a report, and says what happens to each object and why.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::core::{ChangeId, Effect, Finding, Operation, Origin, Tier};
use crate::detect::{Circumstance, orphans, words};
use crate::diagnosis::{Cause, CauseId, CauseKind, forcing};
use crate::diff::Wording;
use crate::explain::{Assessment, causes, consequence, objects};
use crate::model::{attribute_path, in_groups, some_of};
use crate::summary::headline;

const VALUE_WIDTH: usize = 32;
const MOST_NOTED: usize = 3;

/// An `Alike` is a group of findings that share one line of the report, because the same thing happens to their objects
/// for the same reason.
pub struct Alike<'a> {
    /// The most dangerous finding comes first.
    pub findings: Vec<&'a Finding>,
    /// This is the cause that affects these objects directly, if one is known.
    pub cause: Option<(CauseId, &'a Cause)>,
    /// This is the cause that affects these objects only through objects that they depend on, if there is one.
    pub follows: Option<&'a Cause>,
    /// All groups with the same cause share this.
    memo: Arc<causes::CauseMemo>,
}

/// Returns the findings that need consent in groups, with the most dangerous first.
/// With `full`, it also returns what is destroyed without consent, and each object has a group of its own.
pub fn alike(assessment: &Assessment, full: bool) -> Vec<Alike<'_>> {
    let mut causes = HashMap::<ChangeId, (CauseId, bool)>::default();
    for (id, cause) in assessment.diagnosis.causes.iter_enumerated() {
        causes.extend(cause.primaries.iter().map(|object| (*object, (id, true))));
        causes.extend(cause.consequences.iter().map(|object| (*object, (id, false))));
    }
    let cause_of = |finding: &Finding| causes.get(&finding.hazard.action()?).copied();
    let mut findings = listed(assessment, full);
    findings.sort_by_cached_key(|finding| Reverse(assessment.danger(finding)));
    let key = |finding: &&Finding| {
        let hazard = &finding.hazard;
        let harms = hazard
            .harms()
            .iter()
            .map(|harm| (harm.watch.clone(), harm.attribute.clone()))
            .collect_vec();
        let work = objects::undone_work(assessment, finding).map(|work| &work.commit.short_id);
        // What a critical object loses depends on its type, so two critical types never share a line.
        let critical_type = (finding.tier == Tier::Critical).then(|| hazard.address.resource_type.clone());
        let is_singled_out = full
            || hazard.survivor.is_some()
            || hazard.takes_its_replacement
            || hazard.action().is_some() && !hazard.description.is_empty();
        let fate = (
            hazard.effect,
            hazard.forgets_the_old_object,
            finding.tier,
            finding.overridden,
            finding.will_be_saved(),
        );
        // Changes of the same attribute share a line even if their causes differ, unless they are critical or the
        // advice is to restore an input variable. So `Err` groups by the attribute here, and `Ok` by the cause.
        let cause = cause_of(finding).map(|(id, starts_here)| {
            let cause = &assessment.diagnosis.causes[id];
            let is_common = starts_here
                && finding.tier != Tier::Critical
                && cause.kind == CauseKind::AttributeChange
                && cause.restoring().is_none();
            (
                starts_here,
                if is_common {
                    Err((&cause.attribute, hazard.is_disposable))
                } else {
                    Ok(id)
                },
            )
        });
        (
            cause,
            work,
            fate,
            critical_type,
            harms,
            is_singled_out.then(|| hazard.label()),
        )
    };
    let mut memos = HashMap::<Option<CauseId>, Arc<causes::CauseMemo>>::default();
    let describe = |findings: Vec<_>| {
        let cause = cause_of(findings[0]).map(|(id, starts_here)| (id, &assessment.diagnosis.causes[id], starts_here));
        Alike {
            findings,
            memo: memos.entry(cause.map(|found| found.0)).or_default().clone(),
            cause: cause.filter(|found| found.2).map(|(id, cause, _)| (id, cause)),
            follows: cause.filter(|found| !found.2).map(|found| found.1),
        }
    };
    in_groups(findings, key).into_iter().map(describe).collect()
}

/// Returns the findings that get a line. An object whose only hazard concerns the whole run, such as a wrong account,
/// gets a line if it is destroyed, if its change undoes somebody's work, or if the report is `full`.
fn listed(assessment: &Assessment, full: bool) -> Vec<&Finding> {
    let own = assessment
        .verdict
        .findings
        .iter()
        .filter(|finding| match finding.hazard.origin {
            Origin::Situation(_) => false,
            Origin::Harms(..) => finding.tier != Tier::Routine,
            _ => full || finding.tier != Tier::Routine,
        });
    let mut own = own.collect_vec();
    let labels: HashSet<String> = own.iter().map(|finding| finding.hazard.label()).collect();
    for (circumstance, findings) in assessment.situation() {
        let is_listed = |finding: &&Finding| {
            full || matches!(circumstance, Circumstance::Behind(_)) || assessment.change(finding).is_destroyed()
        };
        own.extend(
            findings
                .into_iter()
                .filter(is_listed)
                .filter(|finding| !labels.contains(&finding.hazard.label())),
        );
    }
    own
}

impl<'a> Alike<'a> {
    /// Returns the cause in a few words.
    pub fn title(&self, assessment: &Assessment) -> String {
        let hazard = &self.findings[0].hazard;
        match (
            self.cause.map(|(_, cause)| cause).or(self.follows),
            assessment.situation().first(),
        ) {
            (Some(cause), _) => causes::headline(assessment, cause),
            (_, Some((circumstance, _))) => words::headline(circumstance),
            _ => format!("The plan {} {}", headline::verb(hazard), hazard.address.resource()),
        }
    }

    /// Returns what happens to the objects, as the words that follow their names.
    pub fn fate(&self, assessment: &Assessment) -> String {
        let finding = self.findings[0];
        let (hazard, change) = (&finding.hazard, assessment.change(finding));
        let (is, s) = if self.findings.len() > 1 {
            ("are", "")
        } else {
            ("is", "s")
        };
        let lost = change
            .knowledge()
            .what_is_lost()
            .filter(|_| finding.tier == Tier::Critical && !change.deletion_notes().is_kept);
        let with = |lead: &str| lost.map(|lost| format!(", {lead} {lost}")).unwrap_or_default();
        let action = match (hazard.effect, change.operation) {
            _ if hazard.stands_for.is_some() => "cannot be read".to_owned(),
            _ if hazard.forgets_the_old_object => {
                format!("{is} replaced by a new, empty object. The old one keeps its data")
            }
            (Effect::Orphan, _) => format!(
                "cannot be found, so Terraform would stop managing {}",
                if self.findings.len() > 1 { "them" } else { "it" }
            ),
            (Effect::Forget, _) => format!("{is} dropped from the state, but not deleted"),
            (Effect::UnknownAction, _) => "may be destroyed, by an action that tfguard does not know".to_owned(),
            (Effect::PossibleLoss, _) => "may lose data".to_owned(),
            (Effect::Lose, _) if hazard.only_drops_entries() => format!("lose{s} entries"),
            (Effect::Lose, _) => format!("lose{s} data"),
            (Effect::Stop, _) => format!("stop{s} working"),
            (Effect::Disarm, _) => format!("lose{s} a protection"),
            (_, Operation::Delete) => format!("{is} deleted{}", with("with")),
            _ if change.is_replaced() => format!("{is} replaced{}", with(&format!("and lose{s}"))),
            (Effect::Stale, Operation::Update) if self.findings.len() == 1 => {
                let undone = objects::undone_work(assessment, finding).and_then(|work| work.attribute.as_deref());
                let difference =
                    |name| Wording::new(&assessment.plan, change).change_at(&attribute_path(name), VALUE_WIDTH);
                undone
                    .or(change.changed_attributes().next())
                    .map_or("is set back".to_owned(), |name| {
                        format!("goes back to an older value of {}", difference(name))
                    })
            }
            (Effect::Revert | Effect::Stale, Operation::Update) => format!("{is} set back"),
            (_, Operation::Create) => format!("{is} created"),
            _ => format!("{is} changed"),
        };
        let consequences = hazard
            .harms()
            .iter()
            .filter(|_| hazard.stands_for.is_none())
            .filter_map(|harm| consequence(hazard, harm));
        let saved = if finding.will_be_saved() {
            ". A snapshot is taken first"
        } else {
            ""
        };
        match consequences.unique().join("; ") {
            none if none.is_empty() => format!("{action}{saved}"),
            what => format!("{action}: {what}{saved}"),
        }
    }

    /// Returns the lines that say why, such as "because it was renamed to aws_s3_bucket.logs".
    pub fn because(&self, assessment: &Assessment) -> Vec<String> {
        let finding = self.findings[0];
        let (hazard, change, is_plural) = (&finding.hazard, assessment.change(finding), self.findings.len() > 1);
        let mut reasons = self.reasons(assessment, finding);
        if self
            .findings
            .iter()
            .skip(1)
            .any(|other| self.reasons(assessment, other) != reasons)
        {
            match (self.follows, reasons.last_mut()) {
                (Some(cause), _) => {
                    reasons = vec![format!(
                        "they depend on {}, directly or through others",
                        assessment.first_of(cause).name
                    )]
                }
                (None, Some(last)) => *last += ", and likewise for the rest",
                (None, None) => {}
            }
        }
        let reasons = reasons
            .into_iter()
            .enumerate()
            .map(|(index, reason)| format!("{} {reason}", if index == 0 { "because" } else { "and" }));
        let orphaned = match &hazard.origin {
            Origin::Refresh { displacement, .. } => {
                vec![format!("because {}", orphans::cause(displacement, is_plural))]
            }
            _ => Vec::new(),
        };
        let unread = hazard
            .description
            .iter()
            .filter(|_| hazard.stands_for.is_some() || hazard.action().is_some())
            .cloned();
        let targets = objects::beyond_the_targets(assessment, change).filter(|_| hazard.action().is_some());
        reasons
            .chain(orphaned)
            .chain(unread)
            .chain(targets)
            .chain(objects::shared_fate(hazard))
            .collect()
    }

    /// Returns what follows "because" for one of the objects.
    fn reasons(&self, assessment: &Assessment, finding: &Finding) -> Vec<String> {
        let (hazard, change, is_plural) = (&finding.hazard, assessment.change(finding), self.findings.len() > 1);
        let wording = Wording::new(&assessment.plan, change);
        let changes = |text: String| {
            let attribute = text.split([':', '.', '[', ' ']).next().unwrap_or_default();
            let place = assessment
                .plan
                .config
                .block(&change.address)
                .and_then(|block| block.arguments.get(attribute)?.place.as_ref());
            let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
            match text.split_once(": ") {
                _ if change.operation == Operation::Invoke => "the plan runs this action".to_owned(),
                Some((name, how)) if how.contains('→') => format!("{name} changes: {how}{place}"),
                _ => format!("of its {text}{place}"),
            }
        };
        let forcing = || {
            forcing::of(change)
                .first()
                .map(|first| changes(wording.change_at(&first.path, VALUE_WIDTH)))
        };
        let upstream = assessment
            .note(finding)
            .and_then(|note| note.upstream)
            .map(|other| &assessment.plan.changes[other]);
        let undone = objects::undone_work(assessment, finding);
        let own = match (&hazard.origin, self.cause, upstream) {
            _ if hazard.stands_for.is_some() => None,
            (Origin::Harms(_, harms), ..) => {
                return harms
                    .iter()
                    .map(|harm| changes(wording.harm(harm)))
                    .chain(undone.map(words::reason_of))
                    .collect();
            }
            (Origin::Refresh { .. }, ..) => None,
            (_, Some((_, cause)), _) => {
                causes::reason(assessment, cause, &self.memo, finding, is_plural).or_else(forcing)
            }
            (_, _, Some(other)) => Some(format!(
                "{} on {}, which {}",
                if is_plural { "they depend" } else { "it depends" },
                objects::relative(&other.address, &change.address),
                if other.is_replaced() {
                    "is replaced"
                } else {
                    "is deleted"
                }
            )),
            _ if change.operation == Operation::Update && undone.is_some() => None,
            _ if change.operation == Operation::Update => change
                .changed_attributes()
                .next()
                .map(|name| changes(wording.change_at(&attribute_path(name), VALUE_WIDTH))),
            _ => forcing(),
        };
        own.into_iter().chain(undone.map(words::reason_of)).collect()
    }

    /// Returns the notes that add to the cause, which a brief report leaves out.
    pub fn notes(&self, assessment: &Assessment) -> Vec<String> {
        let (finding, cause) = (self.findings[0], self.cause.map(|(_, cause)| cause));
        let change = assessment.change(finding);
        let mut notes = Vec::from_iter(cause.and_then(|cause| causes::explanation(assessment, cause)));
        if let Some(cause) =
            cause.filter(|cause| self.findings.len() > 1 && !causes::is_whole_rename(assessment, cause))
        {
            let moved = self
                .findings
                .iter()
                .filter_map(|finding| Some((&finding.hazard.address, assessment.note(finding)?.successor.as_ref()?)));
            let pairs = some_of(
                moved.map(|(old, new)| format!("{old} → {}", objects::relative(new, old))),
                MOST_NOTED,
            );
            notes.extend((!pairs.is_empty() && cause.kind != CauseKind::Removed).then_some(pairs));
        }
        // A rename or an index shift gets no note on what forces the replacement.
        // In a shift, the forcing values only compare one object with its neighbour.
        let is_mislaid = cause.is_some_and(|cause| matches!(cause.kind, CauseKind::Renamed | CauseKind::IndexShift));
        if finding.hazard.action().is_some() && change.is_replaced() && !is_mislaid {
            let others = forcing::of(change)
                .into_iter()
                .skip(usize::from(self.follows.is_none()));
            let wording = Wording::new(&assessment.plan, change);
            let forced = some_of(others.map(|forcing| wording.path(&forcing.path)), MOST_NOTED);
            let also = if self.follows.is_none() { "also " } else { "" };
            notes.extend((!forced.is_empty()).then(|| format!("The replacement is {also}forced by {forced}.")));
            notes.push(format!("The old object is {}.", objects::fate(change)));
        }
        notes.extend(
            self.findings
                .iter()
                .filter_map(|finding| objects::doubt(assessment, finding))
                .unique()
                .take(MOST_NOTED),
        );
        notes.extend(
            change
                .deletion_notes()
                .sentences
                .into_iter()
                .filter(|_| finding.hazard.effect.destroys()),
        );
        let ids = finding
            .hazard
            .harms()
            .iter()
            .filter_map(|harm| harm.watch.as_ref())
            .unique();
        notes.extend(ids.map(|id| format!("tfguard knows this from its check [{id}].")));
        notes
    }
}
