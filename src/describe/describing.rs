//! This module makes the `Report` of an assessment.

use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::json;

use crate::core::{Effect, Finding, Operation, Way};
use crate::describe::advice_text::{self, AdviceText, trial_result};
use crate::describe::losses::{self, Alike};
use crate::describe::{details, endings};
use crate::detect::{Circumstance, words};
use crate::diagnosis::{Cause, CauseId};
use crate::diff::Wording;
use crate::explain::{Assessment, ways_to_keep};
use crate::model::{attribute_path, counted, some_of};
use crate::repair::Trial;
use crate::report::{Commands, Line, LossLine, Report, ReportedObject, lazy};
use crate::summary::{Detail, digest, headline};

const EXAMPLE_WIDTH: usize = 24;
const MOST_NAMES: usize = 3;

/// `Describing` holds everything that a report is made from.
#[derive(Clone, Copy)]
pub struct Describing<'a> {
    pub assessment: &'a Assessment,
    pub commands: &'a Commands,
    /// The trials are the results of rehearsing the advice on a copy of the state.
    pub trials: &'a [Trial],
    pub full: bool,
    /// If this is set, a plan that needs no consent gets a summary in this much detail.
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
            evidence: evidence(assessment),
            objects: verdict.findings.iter().map(|finding| self.object(finding)).collect(),
            losses: lazy(move || {
                let mut advised = HashSet::default();
                losses::alike(assessment, full)
                    .into_iter()
                    .map(|alike| self.loss_line(alike, &mut advised))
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
            effect: hazard.effect,
            is_an_action: hazard.action().is_some(),
            tier: finding.tier,
            is_allowed: assessment.verdict.allows(finding),
            is_the_exception: finding.overridden && assessment.is_refused,
            harms: lazy(|| details::harms(assessment, finding)),
        }
    }

    /// Returns the report's line for a group of like findings.
    /// `advised` collects the causes whose advice an earlier line has given, so that no advice is repeated.
    fn loss_line(self, alike: Alike<'a>, advised: &mut HashSet<CauseId>) -> LossLine<'a> {
        let (assessment, first) = (self.assessment, alike.findings[0]);
        let cause = alike.cause.filter(|(id, _)| advised.insert(*id));
        let objects = alike.findings.iter().map(|finding| self.object(finding)).collect();
        let alike = Rc::new(alike);
        let [fate, because, notes, title] = [(); 4].map(|()| alike.clone());
        LossLine {
            objects,
            fate: lazy(move || fate.fate(assessment)),
            because: lazy(move || because.because(assessment)),
            notes: lazy(move || notes.notes(assessment)),
            title: lazy(move || title.title(assessment)),
            advice: lazy(move || match cause {
                Some((id, cause)) => self.advice(cause, self.trials.iter().find(|trial| trial.cause == id)),
                None => ways_to_keep(assessment, &first.hazard),
            }),
        }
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
            lines.push(Line::Prose(format!("To avoid this, {text}")));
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

/// Returns the lines that show that the whole run is wrong, and how much the plan would change.
fn evidence(assessment: &Assessment) -> Vec<Line> {
    let mut lines = Vec::from_iter(
        assessment
            .declares_nothing()
            .then(|| Line::Prose("The configuration declares no resource at all.".to_owned())),
    );
    for (index, (circumstance, findings)) in assessment.situation().into_iter().enumerate() {
        lines.extend((index > 0).then(|| Line::Prose(format!("Also: {}.", words::headline(circumstance)))));
        lines.extend(words::evidence(circumstance).map(Line::Prose));
        if matches!(circumstance, Circumstance::Behind(_)) || index > 0 && circumstance.effect() == Effect::Unreviewed {
            continue;
        }
        let changes = findings.iter().map(|finding| assessment.change(finding)).collect_vec();
        let verb = if changes.iter().all(|change| change.operation == Operation::Create) {
            "create"
        } else if changes.iter().all(|change| change.operation == Operation::Delete) {
            "destroy"
        } else {
            "change"
        };
        let example = changes.iter().find_map(|change| {
            let attribute = change.changed_attributes().next()?;
            Some(format!(
                "{}: {}",
                change.name,
                Wording::new(&assessment.plan, change).change_at(&attribute_path(attribute), EXAMPLE_WIDTH)
            ))
        });
        let which = match example {
            Some(example) if changes.len() > 1 => format!(", such as {example}"),
            Some(example) => format!(", {example}"),
            None => format!(": {}", some_of(changes.iter().map(|change| change.label()), MOST_NAMES)),
        };
        lines.push(Line::Prose(format!(
            "The plan would {verb} {}{which}",
            counted(changes.len(), "object")
        )));
    }
    lines
}

fn closing(assessment: &Assessment) -> Vec<String> {
    let mut lines = Vec::new();
    if assessment.plan.is_from_text() {
        lines.push("Without admin rights on the workspace, only the printed plan can be read. It shows no causes, and not how nested values change.".to_owned());
    }
    if let Some((was, is)) = &assessment.diagnosis.swaps_environment {
        lines.push(format!("Every changed name goes from {was} to {is}. Is this the right environment? Check the workspace, the backend and the -var-file."));
    } else if assessment.diagnosis.takes_most_of_the_state && !assessment.declares_nothing() {
        lines.push("That is most of this state. Are the workspace and the -var-file the right ones?".to_owned());
    }
    lines
}

/// Returns the place of the policy's `approved` list, if it has one, and the TOML that approves this plan for a week.
fn dated_approval(assessment: &Assessment) -> (Option<String>, String) {
    let until = assessment.verdict.today.saturating_add(jiff::Span::new().weeks(1));
    let (state, verdict) = (&assessment.state, &assessment.verdict);
    let id = if state.needs_its_binding() {
        verdict.bound_id()
    } else {
        verdict.unspent_id.clone()
    };
    // The name is quoted as JSON, whose escapes are valid in TOML too and keep any name on one line.
    let scope = match (&state.name, &state.workspace) {
        (Some(name), _) => format!(", state = {}", json!(name)),
        (None, Some(name)) => format!(", workspace = {}", json!(name)),
        (None, None) => String::new(),
    };
    let entry = format!("{{ id = \"{id}\", until = {until}{scope} }}");
    let text = if assessment.approved_list.is_some() {
        format!("{entry},")
    } else {
        format!("approved = [{entry}]")
    };
    (assessment.approved_list.clone(), text)
}
