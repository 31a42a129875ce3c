//! Writes a report's blocks, in as much room as it is given.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::engine::{Assessment, Cause, CauseId, CauseKind, Finding, Trial};
use crate::model::{ChangeId, Circumstance, Displacement, Effect, Tier, Whereabouts};
use crate::sys::{counted, some_of};
use crate::ui::report::advice_text::{self, AdviceText, trial_result};
use crate::ui::report::blocks::ReportBlock;
use crate::ui::report::harms::{hazard_lines, ways_to_keep};
use crate::ui::report::page::Page;
use crate::ui::report::summary::routine_actions;
use crate::ui::report::{Commands, causes, objects, situation};

/// How much of a report is written out.
#[derive(Clone, Copy)]
pub struct Room {
    pub blocks: usize,
    pub rows: usize,
    /// For more than the first block.
    pub advice: bool,
}

pub const UNLIMITED: Room = room(usize::MAX, usize::MAX, true);

pub const fn room(blocks: usize, rows: usize, advice: bool) -> Room {
    Room { blocks, rows, advice }
}

const MOST_BRIEF_BLOCKS: usize = 2;

const MOST_NAMES_LEFT_OUT: usize = 3;

/// An address and its successor share a line if, with the tree's branch and the tier, they fit 80 columns.
const LONGEST_ROW: usize = 66;

pub struct Writer<'a> {
    pub assessment: &'a Assessment,
    pub commands: &'a Commands,
    pub trials: &'a [Trial],
    pub room: Room,
    pub page: Page,
    pub is_abridged: bool,
    pub has_room_for_advice: bool,
}

/// One line of a list, for one object or for the instances of one resource.
struct ObjectRow<'a> {
    finding: &'a Finding,
    count: usize,
}

impl<'a> Writer<'a> {
    pub fn write(&mut self, blocks: &[ReportBlock<'a>], notices: &[String]) {
        let assessment = self.assessment;
        let (shown, left_out) = blocks.split_at(blocks.len().min(self.room.blocks));
        for (index, block) in shown.iter().enumerate() {
            let continues_a_list =
                index > 0 && matches!((&shown[index - 1], block), (ReportBlock::Harm(_), ReportBlock::Harm(_)));
            if !continues_a_list {
                self.page.gap();
            }
            self.has_room_for_advice = self.room.advice || index == 0;
            match block {
                ReportBlock::Situation(circumstance, findings) => self.situation(circumstance, findings),
                ReportBlock::Cause(number, cause) => self.cause(*number, cause),
                ReportBlock::Unexplained(findings) => self.rows(findings.clone(), None, "", true),
                ReportBlock::Harm(finding) => self.harm(finding),
                ReportBlock::Orphans(displacement, findings) => self.orphans(displacement, findings),
            }
        }
        self.page.gap();
        if !left_out.is_empty() {
            let mut findings: Vec<&Finding> = left_out.iter().flat_map(|block| block.findings(assessment)).collect();
            findings.retain(|finding| finding.tier != Tier::Routine);
            let names = some_of(
                findings.iter().map(|finding| finding.hazard.label()),
                MOST_NAMES_LEFT_OUT,
            );
            self.page.prose(&format!("… and {} ({names})", self.tally(&findings)));
            self.page.gap();
            self.is_abridged = true;
        }
        self.also(notices);
        if assessment.plan.is_from_text() {
            self.page.prose("Without admin rights on the workspace, only the printed plan can be read. It shows no causes, and not how nested values change.");
        }
        if let Some((was, is)) = &assessment.diagnosis.swaps_environment {
            self.page.prose(&format!("Every changed name goes from {was} to {is}. Is this the right environment? Check the workspace, the backend and the -var-file."));
        } else if assessment.diagnosis.takes_most_of_the_state {
            self.page
                .prose("That is most of this state. Are the workspace and the -var-file the right ones?");
        }
        if let Some(command) = self.commands.full_list.as_ref().filter(|_| self.is_abridged) {
            self.page.verbatim("", &format!("For the full list:  {command}"));
        }
    }

    /// What holds nothing needs no more than its name and its cause.
    pub fn briefly(&mut self, blocks: &[ReportBlock<'a>], notices: &[String]) {
        let assessment = self.assessment;
        for block in blocks.iter().take(MOST_BRIEF_BLOCKS) {
            let names = |findings: &[&Finding]| {
                some_of(
                    findings.iter().map(|finding| finding.hazard.label()),
                    MOST_NAMES_LEFT_OUT,
                )
            };
            let line = match block {
                ReportBlock::Cause(_, cause) if cause.size() == 1 => causes::headline(assessment, cause),
                ReportBlock::Cause(_, cause) => format!(
                    "{}: {}",
                    causes::headline(assessment, cause),
                    names(&block.findings(assessment))
                ),
                ReportBlock::Harm(finding) => format!(
                    "{}: {}",
                    finding.hazard.label(),
                    hazard_lines(assessment, finding).join(". ")
                ),
                _ => names(&block.findings(assessment)),
            };
            self.page.hanging("", "  ", &line);
            if let ReportBlock::Cause(_, cause) = block {
                let first = block
                    .findings(assessment)
                    .first()
                    .and_then(|finding| objects::forced_by(assessment, finding));
                let why = first
                    .filter(|_| cause.kind != CauseKind::Removed)
                    .into_iter()
                    .chain(causes::explanation(assessment, cause));
                why.for_each(|text| self.page.indented("│ ", &text));
            }
        }
        let rest: Vec<&Finding> = blocks
            .iter()
            .skip(MOST_BRIEF_BLOCKS)
            .flat_map(|block| block.findings(assessment))
            .collect();
        if !rest.is_empty() {
            let names = some_of(rest.iter().map(|finding| finding.hazard.label()), MOST_NAMES_LEFT_OUT);
            self.page.prose(&format!("… and {} ({names})", self.tally(&rest)));
        }
        self.also(notices);
    }

    fn also(&mut self, notices: &[String]) {
        if let Some(routine) = routine_actions(self.assessment).filter(|_| self.room.rows != UNLIMITED.rows) {
            self.page.verbatim("", &format!("Also: it {routine}"));
        }
        for notice in notices.iter().take(self.room.rows) {
            self.page.verbatim("", &format!("Also: {notice}"));
        }
        if notices.len() > self.room.rows {
            self.page
                .prose(&format!("… and {} like that", notices.len() - self.room.rows));
            self.is_abridged = true;
        }
    }

    fn situation(&mut self, circumstance: &Circumstance, findings: &[&'a Finding]) {
        self.page.heading(&situation::headline(circumstance));
        situation::evidence(circumstance)
            .into_iter()
            .for_each(|text| self.page.indented("│ ", &text));
        self.rows(findings.to_vec(), None, "", true);
        situation::add_way_out(&mut self.page, circumstance);
    }

    fn harm(&mut self, finding: &Finding) {
        self.page.verbatim("", &finding.hazard.label());
        objects::mark(&mut self.page, self.assessment, finding);
        for line in hazard_lines(self.assessment, finding) {
            self.page.hanging("  ", "    ", &line);
        }
        if let Some((lead, lines)) = ways_to_keep(self.assessment, &finding.hazard).filter(|_| self.has_room_for_advice)
        {
            self.page.indented("  ", &lead);
            lines.iter().for_each(|line| self.page.verbatim("    ", line));
        }
    }

    fn orphans(&mut self, displacement: &Displacement, findings: &[&'a Finding]) {
        let Displacement { stored, planned, .. } = displacement;
        if displacement.was_deleted {
            let were = if findings.len() == 1 { "was" } else { "were" };
            self.page.heading(&format!(
                "{} {were} deleted outside Terraform",
                counted(findings.len(), "object")
            ));
            if !displacement.is_settled {
                self.page.indented(
                    "│ ",
                    "The refresh found the rest. What is gone will be created again, empty.",
                );
            }
            return self.rows(findings.to_vec(), None, "", true);
        }
        self.page.heading(&format!(
            "The refresh no longer finds {}",
            counted(findings.len(), "object")
        ));
        for (label, side) in [("In the state:", stored), ("In this plan:", planned)] {
            if *side != Whereabouts::default() {
                self.page.verbatim("│ ", &format!("{label} {side}"));
            }
        }
        let doubt = "Are the credentials, the region and the provider alias the right ones? Whatever still exists would be left behind, untracked.";
        self.page.indented("│ ", doubt);
        self.rows(findings.to_vec(), None, "", true);
    }

    fn cause(&mut self, number: CauseId, cause: &Cause) {
        let assessment = self.assessment;
        let findings = |objects: &[ChangeId]| {
            objects
                .iter()
                .filter_map(|&object| assessment.finding(object))
                .collect()
        };
        self.page.heading(&causes::headline(assessment, cause));
        if let Some(text) = causes::explanation(assessment, cause) {
            self.page.indented("│ ", &text);
        }
        self.rows(
            findings(&cause.primaries),
            Some(cause),
            "",
            cause.consequences.is_empty(),
        );
        if !cause.consequences.is_empty() {
            self.page.verbatim("└─ ", "which forces");
            self.rows(findings(&cause.consequences), None, "   ", true);
        }
        let trial = self.trials.iter().find(|trial| trial.cause == number);
        let inputs = trial.iter().flat_map(|trial| &trial.inputs);
        let mut pieces: Vec<AdviceText> = inputs
            .map(|change| advice_text::input_line(&assessment.plan.config, &change.input, &change.value))
            .collect();
        if pieces.is_empty() {
            let Some(advice) = assessment
                .advice(cause)
                .filter(|_| trial.is_some() || !assessment.is_everyday_work(cause))
            else {
                return;
            };
            pieces.push(advice_text::word(assessment, cause, &advice, self.commands));
        }
        if !self.has_room_for_advice && trial.is_none() {
            self.is_abridged = true;
            return;
        }
        for AdviceText { text, code } in pieces {
            self.page.prose(&format!(
                "Advice ({}): {text}",
                if trial.is_some() { "rehearsed" } else { "not rehearsed" }
            ));
            for line in &code {
                self.page.verbatim("    ", line);
            }
        }
        if let Some(trial) = trial {
            self.page.prose(&trial_result(trial));
        }
    }

    /// `cause` is given for its primaries.
    fn rows(&mut self, mut findings: Vec<&'a Finding>, cause: Option<&Cause>, indent: &str, ends_tree: bool) {
        let assessment = self.assessment;
        findings.sort_by_cached_key(|finding| Reverse(assessment.danger(finding)));
        let rows = self.fitted(&findings);
        let listed: usize = rows.iter().map(|row| row.count).sum();
        let notes = self.once_for_each_run(rows.iter().map(|row| self.notes(row.finding, cause)).collect());
        for (index, (row, notes)) in rows.iter().zip(&notes).enumerate() {
            let is_last = ends_tree && index + 1 == rows.len() && listed == findings.len();
            let (branch, stem) = if is_last {
                ("└─ ", "     ")
            } else {
                ("├─ ", "│    ")
            };
            self.row(row, cause, &format!("{indent}{branch}"), &format!("{indent}{stem}"));
            for note in notes {
                self.page.indented(&format!("{indent}{stem}"), note);
            }
        }
        if listed < findings.len() {
            let shown: HashSet<String> = rows
                .iter()
                .filter(|row| row.count > 1)
                .map(|row| row.finding.hazard.address.resource())
                .collect();
            let is_listed = |finding: &&Finding| {
                rows.iter().any(|row| std::ptr::eq(row.finding, *finding))
                    || shown.contains(&finding.hazard.address.resource())
            };
            let rest: Vec<&Finding> = findings.iter().copied().filter(|finding| !is_listed(finding)).collect();
            let branch = if ends_tree { "└─ " } else { "├─ " };
            self.page.hanging(
                &format!("{indent}{branch}"),
                &format!("{indent}   "),
                &format!("… and {}", self.tally(&rest)),
            );
        }
        self.is_abridged |= rows.len() < findings.len();
    }

    /// What several rows in a run share is said once, under the last of them.
    fn once_for_each_run(&self, notes: Vec<Vec<String>>) -> Vec<Vec<String>> {
        if self.room.rows == UNLIMITED.rows {
            return notes;
        }
        let mut shown = Vec::new();
        for run in notes.chunk_by(|one, next| one == next) {
            let mut last = run[0].clone();
            if let Some(first_note) = last.first_mut().filter(|_| run.len() > 1) {
                first_note.insert_str(0, "(each of these) ");
            }
            shown.resize(shown.len() + run.len() - 1, Vec::new());
            shown.push(last);
        }
        shown
    }

    fn fitted(&self, findings: &[&'a Finding]) -> Vec<ObjectRow<'a>> {
        if findings.len() <= self.room.rows {
            return findings
                .iter()
                .map(|&finding| ObjectRow { finding, count: 1 })
                .collect();
        }
        let (mut rows, mut places) = (Vec::<ObjectRow>::new(), HashMap::default());
        for &finding in findings {
            let place = *places.entry(finding.hazard.address.resource()).or_insert(rows.len());
            match rows.get_mut(place) {
                Some(row) => row.count += 1,
                None => rows.push(ObjectRow { finding, count: 1 }),
            }
        }
        rows.truncate(self.room.rows);
        rows
    }

    fn row(&mut self, row: &ObjectRow, cause: Option<&Cause>, branch: &str, stem: &str) {
        let (assessment, change) = (self.assessment, self.assessment.change(row.finding));
        let mut label = change.label();
        let mut destination = None;
        if let Some(new) = assessment
            .note(row.finding)
            .and_then(|note| note.successor.as_ref())
            .filter(|_| cause.is_some_and(|cause| !causes::is_whole_rename(assessment, cause)))
        {
            destination = Some(match &new.key {
                Some(key) if new.without_key() == change.address.without_key() => format!("→ {key}"),
                _ => format!("→ {}", objects::relative(new, &change.address)),
            });
        }
        let parts = assessment
            .diagnosis
            .retypes
            .iter()
            .filter(|retype| retype.from == change.address);
        if let (Some(destination), others @ 1..) = (&mut destination, parts.count().saturating_sub(1)) {
            *destination += &format!(" and {others} more");
        }
        if let Some(near) = destination.take_if(|destination| label.len() + destination.len() <= LONGEST_ROW) {
            label += &format!(" {near}");
        }
        if row.count > 1 {
            label += &format!(" and {} like it", row.count - 1);
        }
        self.page.verbatim(branch, &label);
        objects::mark(&mut self.page, assessment, row.finding);
        if let Some(destination) = destination {
            self.page.verbatim(stem, &destination);
        }
    }

    fn notes(&self, finding: &Finding, cause: Option<&Cause>) -> Vec<String> {
        let change = self.assessment.change(finding);
        if finding.hazard.action().is_none() {
            return objects::in_its_situation(self.assessment, finding);
        }
        // In a shift, the forcing values only compare one object with its neighbour.
        let is_mislaid = cause.is_some_and(|cause| {
            matches!(
                cause.kind,
                CauseKind::Renamed | CauseKind::IndexShift | CauseKind::Removed
            )
        });
        let forced = objects::forced_by(self.assessment, finding).filter(|_| !is_mislaid);
        let fate = (finding.hazard.effect != Effect::Delete).then(|| objects::fate(change).to_owned());
        let why = match (forced, fate) {
            (Some(forced), Some(fate)) => Some(format!("{forced}; {fate}")),
            (forced, fate) => forced.or(fate),
        };
        why.into_iter()
            .chain(objects::in_its_situation(self.assessment, finding))
            .chain(objects::beyond_the_targets(self.assessment, change))
            .chain(objects::doubt(self.assessment, finding))
            .chain(objects::loss(finding, change))
            .collect()
    }

    fn tally(&self, findings: &[&Finding]) -> String {
        let critical: Vec<&str> = findings
            .iter()
            .filter(|finding| finding.tier == Tier::Critical)
            .map(|finding| &*finding.hazard.address.resource_type)
            .collect();
        let types: std::collections::BTreeSet<&str> = critical.iter().copied().collect();
        match critical.len() {
            0 => counted(findings.len(), "more object"),
            count => {
                format!(
                    "{}, {count} of them CRITICAL: {}",
                    counted(findings.len(), "more object"),
                    some_of(types, 4)
                )
            }
        }
    }
}
