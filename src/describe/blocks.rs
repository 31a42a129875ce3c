//! The parts of a report, the most dangerous first.

use std::cmp::Reverse;

use foldhash::HashSet;

use crate::core::{ChangeId, Displacement, Finding, Origin, Tier};
use crate::detect::{Circumstance, words};
use crate::diagnosis::{Cause, CauseId};
use crate::explain::{Assessment, causes};
use crate::summary::headline;

/// One part of a report. They are ranked together, so that what is cut is the least dangerous.
pub enum ReportBlock<'a> {
    Situation(&'a Circumstance, Vec<&'a Finding>),
    Cause(CauseId, &'a Cause),
    /// Actions for which no cause is known.
    Unexplained(Vec<&'a Finding>),
    Harm(&'a Finding),
    /// Those that were in the same place, and were looked for in the same place.
    Orphans(Displacement, Vec<&'a Finding>),
}

impl<'a> ReportBlock<'a> {
    pub fn findings(&self, assessment: &'a Assessment) -> Vec<&'a Finding> {
        match self {
            Self::Cause(_, cause) => assessment.findings_of(cause).collect(),
            Self::Harm(finding) => vec![finding],
            Self::Situation(_, findings) | Self::Unexplained(findings) | Self::Orphans(_, findings) => findings.clone(),
        }
    }
}

/// What needs consent, or with `full` everything, the most dangerous first.
pub fn blocks(assessment: &Assessment, full: bool) -> Vec<ReportBlock<'_>> {
    let (mut unexplained, mut orphans) = (Vec::new(), Vec::<(Displacement, Vec<&Finding>)>::new());
    let mut blocks: Vec<ReportBlock> = assessment
        .ranked_causes()
        .into_iter()
        .map(|(id, cause)| ReportBlock::Cause(id, cause))
        .collect();
    let situation = assessment.situation();
    let in_a_situation: HashSet<ChangeId> = situation
        .iter()
        .flat_map(|(_, findings)| findings)
        .filter_map(|finding| finding.hazard.action())
        .collect();
    for finding in assessment
        .verdict
        .findings
        .iter()
        .filter(|finding| full || finding.tier != Tier::Routine)
    {
        match &finding.hazard.origin {
            Origin::Situation(_) => {}
            Origin::Action(id) if assessment.note(finding).is_some() || in_a_situation.contains(id) => {}
            Origin::Action(_) => unexplained.push(finding),
            Origin::Harms(..) if finding.tier == Tier::Routine => {}
            Origin::Harms(..) => blocks.push(ReportBlock::Harm(finding)),
            Origin::Refresh { displacement, .. } => {
                match orphans.iter_mut().find(|(other, _)| other.is_like(displacement)) {
                    Some((shared, findings)) => {
                        shared.complete_from(displacement);
                        findings.push(finding);
                    }
                    None => orphans.push(((**displacement).clone(), vec![finding])),
                }
            }
        }
    }
    blocks.push(ReportBlock::Unexplained(unexplained));
    blocks.extend(
        orphans
            .into_iter()
            .map(|(displacement, findings)| ReportBlock::Orphans(displacement, findings)),
    );
    let worst = |block: &ReportBlock| {
        block
            .findings(assessment)
            .into_iter()
            .map(|finding| assessment.danger(finding))
            .max()
    };
    blocks.retain(|block| worst(block).is_some_and(|danger| full || danger.tier != Tier::Routine));
    blocks.sort_by_cached_key(|block| Reverse(worst(block)));
    // Where and when come first, since they explain the rest.
    situation
        .into_iter()
        .map(|(circumstance, findings)| ReportBlock::Situation(circumstance, findings))
        .chain(blocks)
        .collect()
}

/// What still needs consent, under the headline of each cause, the most dangerous first.
pub fn groups(assessment: &Assessment) -> Vec<(String, Vec<&Finding>)> {
    let mut groups: Vec<(String, Vec<&Finding>)> = Vec::new();
    for block in blocks(assessment, false) {
        let heading = match &block {
            ReportBlock::Situation(circumstance, _) => words::headline(circumstance),
            ReportBlock::Cause(_, cause) => causes::headline(assessment, cause),
            ReportBlock::Unexplained(_) => "Other objects that go".to_owned(),
            ReportBlock::Harm(finding) => format!("This plan {} objects", headline::verb(&finding.hazard)),
            ReportBlock::Orphans(..) => "The refresh no longer finds these".to_owned(),
        };
        let mut findings = block.findings(assessment);
        findings.retain(|finding| !assessment.verdict.allows(finding));
        findings.sort_by_cached_key(|finding| Reverse(assessment.danger(finding)));
        match groups.last_mut().filter(|(last, _)| *last == heading) {
            Some((_, alike)) => alike.extend(findings),
            None => groups.extend((!findings.is_empty()).then_some((heading, findings))),
        }
    }
    groups
}
