//! Makes the `Report` of an assessment.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::json;

use crate::core::{ChangeId, Effect, Finding, Way};
use crate::describe::advice_text::{self, AdviceText, trial_result};
use crate::describe::blocks::{self, ReportBlock};
use crate::describe::{details, endings};
use crate::detect::{orphans, words};
use crate::diagnosis::{Cause, CauseKind};
use crate::explain::{Assessment, causes, hazard_lines, objects, ways_to_keep};
use crate::repair::Trial;
use crate::report::{Commands, Line, Report, ReportRow, ReportedObject, Section, lazy};
use crate::summary::{Detail, digest, headline};

/// What a report is made from.
#[derive(Clone, Copy)]
pub struct Describing<'a> {
    pub assessment: &'a Assessment,
    pub commands: &'a Commands,
    /// What the rehearsals of the advice have shown.
    pub trials: &'a [Trial],
    pub full: bool,
    /// Set where a plan that needs no consent gets its summary.
    pub summary: Option<Detail>,
}

impl<'a> Describing<'a> {
    pub fn new(assessment: &'a Assessment, commands: &'a Commands) -> Self {
        Self {
            assessment,
            commands,
            trials: &[],
            full: false,
            summary: None,
        }
    }

    pub fn report(self) -> Report<'a> {
        let Self {
            assessment,
            commands,
            full,
            ..
        } = self;
        let (verdict, outcome) = (&assessment.verdict, assessment.verdict.outcome());
        let detail = if full { Some(Detail::Everything) } else { self.summary };
        let accepts_an_approval =
            !verdict.is_for_an_agent && verdict.pending().all(|finding| finding.accept.contains(&Way::Env));
        Report {
            state: assessment.state.name.clone(),
            account: assessment.plan.account(),
            plan_id: verdict.plan_id.clone(),
            outcome,
            headline: headline::summary(assessment),
            is_full: full,
            is_only_churn: assessment.is_only_churn() && !full && self.trials.is_empty(),
            objects: verdict.findings.iter().map(|finding| self.object(finding)).collect(),
            sections: lazy(move || {
                blocks::blocks(assessment, full)
                    .into_iter()
                    .map(|block| self.section(block))
                    .collect()
            }),
            routine: headline::routine_actions(assessment),
            notices: lazy(|| headline::notices(assessment)),
            closing: closing(assessment),
            full_list_command: commands.full_list.clone(),
            summary: lazy(move || detail.map(|detail| digest::render(assessment, detail))),
            other_changes: lazy(move || digest::of_the_others(assessment, detail.unwrap_or(Detail::Summary))),
            forecast: lazy(|| endings::forecast(assessment, commands)),
            approval: (assessment.is_refused && accepts_an_approval).then(|| dated_approval(assessment)),
            details: lazy(|| details::of(assessment)),
        }
    }

    pub fn object(self, finding: &'a Finding) -> ReportedObject<'a> {
        let (assessment, hazard) = (self.assessment, &finding.hazard);
        ReportedObject {
            address: &hazard.address_text,
            deposed: hazard.deposed.as_deref(),
            label: hazard.label(),
            resource: hazard.address.resource(),
            resource_type: &hazard.address.resource_type,
            effect: hazard.effect,
            is_an_action: hazard.action().is_some(),
            tier: finding.tier,
            is_allowed: assessment.verdict.allows(finding),
            is_the_exception: finding.overridden && assessment.is_refused,
            harms: lazy(|| details::harms(assessment, finding)),
            loss: lazy(|| {
                [
                    objects::loss(finding, assessment.change(finding)),
                    hazard_lines(assessment, finding),
                ]
                .concat()
            }),
        }
    }

    fn section(self, block: ReportBlock<'a>) -> Section<'a> {
        let assessment = self.assessment;
        let plain = |findings| Section {
            rows: self.rows(findings, None),
            forced: Vec::new(),
            is_a_harm: false,
            heading: lazy(|| None),
            explanation: lazy(Vec::new),
            advice: lazy(Vec::new),
            needs_its_advice: false,
        };
        match block {
            ReportBlock::Unexplained(findings) => plain(findings),
            ReportBlock::Situation(circumstance, findings) => Section {
                heading: lazy(|| Some(words::headline(circumstance))),
                explanation: lazy(|| Vec::from_iter(words::evidence(circumstance))),
                advice: lazy(|| words::way_out(circumstance)),
                needs_its_advice: true,
                ..plain(findings)
            },
            ReportBlock::Harm(finding) => Section {
                is_a_harm: true,
                heading: lazy(|| {
                    Some(format!(
                        "The plan {} {}",
                        headline::verb(&finding.hazard),
                        finding.hazard.address.resource()
                    ))
                }),
                advice: lazy(|| ways_to_keep(assessment, &finding.hazard)),
                ..plain(vec![finding])
            },
            ReportBlock::Orphans(displacement, findings) => {
                let (heading, explanation) = orphans::describe_together(&displacement, findings.len());
                Section {
                    heading: lazy(|| Some(heading)),
                    explanation: lazy(|| explanation),
                    ..plain(findings)
                }
            }
            ReportBlock::Cause(id, cause) => {
                let findings = |objects: &[ChangeId]| {
                    objects
                        .iter()
                        .filter_map(|&object| assessment.finding(object))
                        .collect()
                };
                let trial = self.trials.iter().find(|trial| trial.cause == id);
                Section {
                    rows: self.rows(findings(&cause.primaries), Some(cause)),
                    forced: self.rows(findings(&cause.consequences), None),
                    is_a_harm: false,
                    heading: lazy(|| Some(causes::headline(assessment, cause))),
                    explanation: lazy(|| Vec::from_iter(causes::explanation(assessment, cause))),
                    advice: lazy(move || self.advice(cause, trial)),
                    needs_its_advice: trial.is_some(),
                }
            }
        }
    }

    /// `cause` is only given for the objects at which it starts.
    fn rows(self, mut findings: Vec<&'a Finding>, cause: Option<&'a Cause>) -> Vec<ReportRow<'a>> {
        let assessment = self.assessment;
        findings.sort_by_cached_key(|finding| Reverse(assessment.danger(finding)));
        let row = |finding| ReportRow {
            object: self.object(finding),
            destination: lazy(move || destination(assessment, finding, cause?)),
            notes: lazy(move || notes(assessment, finding, cause)),
        };
        findings.into_iter().map(row).collect()
    }

    fn advice(self, cause: &Cause, trial: Option<&Trial>) -> Vec<Line> {
        let assessment = self.assessment;
        let inputs = trial.iter().flat_map(|trial| &trial.inputs);
        let mut pieces: Vec<AdviceText> = inputs
            .map(|change| advice_text::input_line(&assessment.plan.config, &change.input, &change.value))
            .collect();
        if pieces.is_empty() {
            let advice = assessment
                .advice(cause)
                .filter(|_| trial.is_some() || !assessment.is_everyday_work(cause));
            pieces.extend(advice.map(|advice| advice_text::word(assessment, cause, &advice, self.commands)));
        }
        let mut lines = Vec::new();
        for AdviceText { text, code } in pieces {
            lines.push(Line::Prose(format!(
                "Advice ({}): {text}",
                if trial.is_some() { "rehearsed" } else { "not rehearsed" }
            )));
            lines.extend(code.into_iter().map(Line::Code));
        }
        lines.extend(
            trial
                .filter(|_| !lines.is_empty())
                .map(|trial| Line::Prose(trial_result(trial))),
        );
        lines
    }
}

fn destination(assessment: &Assessment, finding: &Finding, cause: &Cause) -> Option<String> {
    let old = &finding.hazard.address;
    let new = assessment
        .note(finding)?
        .successor
        .as_ref()
        .filter(|_| !causes::is_whole_rename(assessment, cause))?;
    let place = match &new.key {
        Some(key) if new.without_key() == old.without_key() => key.to_string(),
        _ => objects::relative(new, old),
    };
    Some(
        match assessment
            .diagnosis
            .retypes
            .iter()
            .filter(|retype| retype.from == *old)
            .count()
        {
            0 | 1 => format!("→ {place}"),
            parts => format!("→ {place} and {} more", parts - 1),
        },
    )
}

fn notes(assessment: &Assessment, finding: &Finding, cause: Option<&Cause>) -> Vec<String> {
    let change = assessment.change(finding);
    if finding.hazard.action().is_none() {
        return objects::in_its_situation(assessment, finding);
    }
    // In a shift, the forcing values only compare one object with its neighbour.
    let is_mislaid = cause.is_some_and(|cause| {
        matches!(
            cause.kind,
            CauseKind::Renamed | CauseKind::IndexShift | CauseKind::Removed
        )
    });
    let forced = objects::forced_by(assessment, finding).filter(|_| !is_mislaid);
    let fate = (finding.hazard.effect != Effect::Delete).then(|| objects::fate(change).to_owned());
    let why = Some(forced.into_iter().chain(fate).join("; ")).filter(|why| !why.is_empty());
    why.into_iter()
        .chain(objects::in_its_situation(assessment, finding))
        .chain(objects::beyond_the_targets(assessment, change))
        .chain(objects::doubt(assessment, finding))
        .chain(objects::loss(finding, change))
        .collect()
}

fn closing(assessment: &Assessment) -> Vec<String> {
    let mut lines = Vec::new();
    if assessment.plan.is_from_text() {
        lines.push("Without admin rights on the workspace, only the printed plan can be read. It shows no causes, and not how nested values change.".to_owned());
    }
    if let Some((was, is)) = &assessment.diagnosis.swaps_environment {
        lines.push(format!("Every changed name goes from {was} to {is}. Is this the right environment? Check the workspace, the backend and the -var-file."));
    } else if assessment.diagnosis.takes_most_of_the_state {
        lines.push("That is most of this state. Are the workspace and the -var-file the right ones?".to_owned());
    }
    lines
}

fn dated_approval(assessment: &Assessment) -> String {
    let until = assessment.verdict.today.saturating_add(jiff::Span::new().weeks(1));
    let (state, verdict) = (&assessment.state, &assessment.verdict);
    let id = if state.needs_its_binding() {
        verdict.bound_id()
    } else {
        verdict.unspent_id.clone()
    };
    // JSON's escapes are TOML's too, and they keep any name on one line.
    let scope = match (&state.name, &state.workspace) {
        (Some(name), _) => format!(", state = {}", json!(name)),
        (None, Some(name)) => format!(", workspace = {}", json!(name)),
        (None, None) => String::new(),
    };
    format!("approved = [{{ id = \"{id}\", until = {until}{scope} }}]")
}
