//! The report for a terminal: each cause, then what it takes down, in one screen however large the plan is.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::page::Page;
use super::{Commands, advice, causes, objects, repair};
use crate::engine::assessment::Case;
use crate::engine::diagnosis::Cause;
use crate::engine::diagnosis::cascade::CauseKind;
use crate::engine::diagnosis::moves::CauseId;
use crate::engine::policy::verdict::Finding;
use crate::model::knowledge::Tier;
use crate::model::plan::{Action, ChangeId};
use crate::sys::text::{counted, some_of};
use crate::workflow::fix::trials::Trial;

/// The ways through take up to ten lines more.
const MOST_LINES: usize = 28;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// Every object, however many.
    pub full: bool,
}

/// How much fits; tried from the most generous down.
#[derive(Clone, Copy)]
struct Room {
    causes: usize,
    rows: usize,
    advice: bool,
}

struct Writer<'a> {
    case: &'a Case,
    commands: &'a Commands,
    trials: &'a [Trial],
    room: Room,
    page: Page,
    is_abridged: bool,
}

/// One line of a list, for one object or for the instances of one resource.
struct Row<'a> {
    finding: &'a Finding,
    count: usize,
}

pub fn summary(case: &Case) -> String {
    let (destroyed, critical) = (case.destroyed().count(), case.verdict.critical().count());
    let forgotten = case.verdict.findings.len() - destroyed;
    let mut text = match (destroyed, critical) {
        (0, _) => "this plan destroys nothing".to_owned(),
        (_, 0) => format!("this plan destroys {}", counted(destroyed, "object")),
        (1, _) => "this plan destroys 1 critical object".to_owned(),
        _ => format!("this plan destroys {destroyed} objects, {critical} of them critical"),
    };
    if forgotten > 0 {
        text += &format!(", and forgets {}", counted(forgotten, "object"));
    }
    match case.workspace.as_deref() {
        Some(workspace) if workspace != "default" => format!("{text} (workspace {workspace})"),
        _ => text,
    }
}

pub fn render(case: &Case, commands: &Commands, style: Style) -> String {
    render_with(case, commands, style, &format!("tfguard: {}", summary(case)), &[])
}

/// With another first line, and with what the rehearsals of the advice showed.
pub fn render_with(case: &Case, commands: &Commands, style: Style, heading: &str, trials: &[Trial]) -> String {
    let write = |causes, rows, advice| {
        let mut writer = Writer {
            case,
            commands,
            trials,
            room: Room { causes, rows, advice },
            page: Page::new(style.colour),
            is_abridged: false,
        };
        writer.page.heading(heading);
        writer.write();
        writer.page
    };
    if style.full {
        return write(usize::MAX, usize::MAX, true).finish();
    }
    let rooms = [(6, 12, true), (6, 6, true), (5, 3, true), (4, 2, true), (4, 2, false), (3, 1, false), (2, 1, false)];
    let fitting = rooms
        .into_iter()
        .map(|(causes, rows, advice)| write(causes, rows, advice))
        .find(|page| page.height() <= MOST_LINES);
    fitting.unwrap_or_else(|| write(1, 1, false)).finish()
}

/// The causes that matter most first: critical, then what needs consent, then size.
pub fn ranked(case: &Case) -> Vec<(CauseId, &Cause)> {
    let mut causes: Vec<(CauseId, &Cause)> = case.diagnosis.causes.iter_enumerated().collect();
    let worst = |cause: &Cause| {
        cause
            .objects()
            .filter_map(|object| case.finding(object))
            .map(|finding| (finding.tier, !case.verdict.allows(finding)))
            .max()
    };
    causes.sort_by_cached_key(|(_, cause)| Reverse((worst(cause), cause.size())));
    causes
}

impl<'a> Writer<'a> {
    fn write(&mut self) {
        let case = self.case;
        let causes = ranked(case);
        let (shown, left_out) = causes.split_at(causes.len().min(self.room.causes));
        shown.iter().for_each(|&(number, cause)| self.cause(number, cause));
        if !left_out.is_empty() {
            let findings: Vec<&Finding> = left_out
                .iter()
                .flat_map(|(_, cause)| cause.objects())
                .filter_map(|object| case.finding(object))
                .collect();
            self.page.gap();
            self.page.prose(&format!(
                "… and {}, with {}",
                counted(left_out.len(), "more cause"),
                self.tally(&findings)
            ));
            self.is_abridged = true;
        }
        let unexplained: Vec<ChangeId> = case
            .verdict
            .findings
            .iter()
            .map(|finding| finding.change)
            .filter(|change| !case.diagnosis.notes.contains_key(change))
            .collect();
        if !unexplained.is_empty() {
            self.page.gap();
            self.rows(&unexplained, None, "", true);
        }
        self.page.gap();
        if case.diagnosis.takes_most_of_the_state {
            self.page.prose("That is most of this state. Are the workspace and the -var-file the right ones?");
        }
        if let Some(command) = self.commands.full_list.as_ref().filter(|_| self.is_abridged) {
            self.page.verbatim("", &format!("For the full list:  {command}"));
        }
    }

    fn cause(&mut self, number: CauseId, cause: &Cause) {
        let case = self.case;
        self.page.gap();
        self.page.heading(&causes::headline(case, cause));
        causes::explanation(case, cause).iter().for_each(|text| self.page.indented("│ ", text));
        self.rows(&cause.primaries, Some(cause), "", cause.consequences.is_empty());
        if !cause.consequences.is_empty() {
            self.page.verbatim("└─ ", "which forces");
            self.rows(&cause.consequences, None, "   ", true);
        }
        let trial = self.trials.iter().find(|trial| trial.cause == number);
        let needs_consent =
            cause.objects().filter_map(|object| case.finding(object)).any(|finding| !case.verdict.allows(finding));
        match advice::for_cause(case, cause, self.commands).filter(|_| needs_consent) {
            Some(advice) if self.room.advice || trial.is_some() => {
                self.page.prose(&format!(
                    "Advice ({}): {}",
                    if trial.is_some() { "rehearsed" } else { "not rehearsed" },
                    advice.text
                ));
                advice.code.iter().for_each(|line| self.page.verbatim("    ", line));
                trial.iter().for_each(|trial| self.page.prose(&repair::trial_result(trial)));
            }
            Some(_) => self.is_abridged = true,
            None => {}
        }
    }

    /// `cause` is given for its roots.
    fn rows(&mut self, objects: &[ChangeId], cause: Option<&Cause>, indent: &str, ends_tree: bool) {
        let case = self.case;
        let mut findings: Vec<&Finding> = objects.iter().filter_map(|&object| case.finding(object)).collect();
        findings.sort_by_key(|finding| (Reverse(finding.tier), case.verdict.allows(finding)));
        let rows = self.fitted(&findings);
        let listed: usize = rows.iter().map(|row| row.count).sum();
        let notes: Vec<Vec<String>> = rows.iter().map(|row| self.notes(row.finding, cause)).collect();
        for (place, row) in rows.iter().enumerate() {
            let is_last = ends_tree && place + 1 == rows.len() && listed == findings.len();
            let (branch, stem) = if is_last { ("└─ ", "     ") } else { ("├─ ", "│    ") };
            self.row(row, cause, &format!("{indent}{branch}"), &format!("{indent}{stem}"));
            // What several rows in a run share is said once, under the last of them.
            let is_repeated = |note: &String| {
                self.room.rows != usize::MAX && notes.get(place + 1) == Some(&notes[place]) && !note.is_empty()
            };
            for note in notes[place].iter().filter(|note| !is_repeated(note)).collect::<Vec<_>>() {
                let is_shared = self.room.rows != usize::MAX
                    && place > 0
                    && notes[place - 1] == notes[place]
                    && *note == notes[place][0];
                self.page.indented(
                    &format!("{indent}{stem}"),
                    &if is_shared { format!("(each of these) {note}") } else { note.clone() },
                );
            }
        }
        if listed < findings.len() {
            let shown: HashSet<String> = rows
                .iter()
                .filter(|row| row.count > 1)
                .map(|row| case.change(row.finding).address.resource())
                .collect();
            let is_listed = |finding: &&Finding| {
                rows.iter().any(|row| row.finding.change == finding.change)
                    || shown.contains(&case.change(finding).address.resource())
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

    fn fitted(&self, findings: &[&'a Finding]) -> Vec<Row<'a>> {
        if findings.len() <= self.room.rows {
            return findings.iter().map(|&finding| Row { finding, count: 1 }).collect();
        }
        let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::default());
        for &finding in findings {
            let place = *places.entry(self.case.change(finding).address.resource()).or_insert(rows.len());
            match rows.get_mut(place) {
                Some(row) => row.count += 1,
                None => rows.push(Row { finding, count: 1 }),
            }
        }
        rows.truncate(self.room.rows);
        rows
    }

    fn row(&mut self, row: &Row, cause: Option<&Cause>, branch: &str, stem: &str) {
        let (case, change) = (self.case, self.case.change(row.finding));
        let mut label = change.label();
        let mut destination = None;
        if let Some(new) = causes::successor(case, row.finding.change)
            .filter(|_| cause.is_some_and(|cause| !causes::is_whole_rename(case, cause)))
        {
            destination = Some(match &new.key {
                Some(key) if new.without_key() == change.address.without_key() => format!("→ {key}"),
                _ => format!("→ {}", objects::relative(new, &change.address)),
            });
        }
        if let Some(near) = destination.take_if(|destination| label.len() + destination.len() <= 66) {
            label += &format!(" {near}");
        }
        if row.count > 1 {
            label += &format!(" and {} like it", row.count - 1);
        }
        self.page.verbatim(branch, &label);
        objects::mark(&mut self.page, case, row.finding);
        destination.iter().for_each(|destination| self.page.verbatim(stem, destination));
    }

    fn notes(&self, finding: &Finding, cause: Option<&Cause>) -> Vec<String> {
        let change = self.case.change(finding);
        // In a shift, the forcing values only compare one object with its neighbour.
        let is_mislaid = cause
            .is_some_and(|cause| matches!(cause.kind, CauseKind::Renamed | CauseKind::IndexShift | CauseKind::Removed));
        let forced = objects::forced_by(self.case, finding).filter(|_| !is_mislaid);
        let fate = (finding.action != Action::Delete).then(|| objects::fate(change).to_owned());
        let why = match (forced, fate) {
            (Some(forced), Some(fate)) => Some(format!("{forced}; {fate}")),
            (forced, fate) => forced.or(fate),
        };
        why.into_iter().chain(objects::doubt(self.case, finding)).chain(objects::loss(finding, change)).collect()
    }

    fn tally(&self, findings: &[&Finding]) -> String {
        let critical: Vec<&str> = findings
            .iter()
            .filter(|finding| finding.tier == Tier::Critical)
            .map(|finding| &*self.case.change(finding).address.resource_type)
            .collect();
        let types: std::collections::BTreeSet<&str> = critical.iter().copied().collect();
        match critical.len() {
            0 => counted(findings.len(), "more object"),
            count => {
                format!("{}, {count} of them CRITICAL: {}", counted(findings.len(), "more object"), some_of(types, 4))
            }
        }
    }
}
