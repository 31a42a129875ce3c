//! A report as text: each cause and then what it takes down, in one screen however large the plan is.

use foldhash::HashSet;
use itertools::Itertools;

use crate::core::{Outcome, Tier};
use crate::model::{counted, in_groups, printable, some_of};
use crate::report::contents::{Report, ReportRow, ReportedObject, Section};
use crate::report::page::Page;

/// A refusal fits a screen of 24 lines, with the gaps around the report.
const LINES_ON_A_SCREEN: usize = 22;
/// Any other report is read in a log or a comment, and the ways through take up to ten lines more.
const MOST_LINES: usize = 28;
const MOST_BRIEF_SECTIONS: usize = 2;
const MOST_NAMES: usize = 3;
/// An address and its successor share a line if they fit 80 columns, with the tree's branch and the tier.
const LONGEST_ROW: usize = 66;

/// These are tried in turn until the report fits. Rows go first, since they repeat each other, then advice, then sections.
const ROOMS: [Room; 10] = [
    room(12, 12, true),
    room(8, 12, true),
    room(8, 6, true),
    room(6, 6, true),
    room(5, 3, true),
    room(4, 2, true),
    room(4, 2, false),
    room(3, 1, false),
    room(2, 1, false),
    room(1, 1, false),
];

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// How many lines follow the report, where the two have to share one screen.
    pub following_lines: Option<usize>,
}

/// How much of a report is written out.
#[derive(Clone, Copy)]
struct Room {
    sections: usize,
    rows: usize,
    /// The first section has its advice in any case.
    has_advice: bool,
}

struct Writer<'r, 'a> {
    report: &'r Report<'a>,
    room: Room,
    page: Page,
    /// The labels of the objects that the page names.
    named: HashSet<&'r str>,
    is_abridged: bool,
}

const fn room(sections: usize, rows: usize, has_advice: bool) -> Room {
    Room {
        sections,
        rows,
        has_advice,
    }
}

pub fn render(report: &Report, style: Style) -> String {
    render_and_list(report, style).0
}

/// Returns the text, and the labels of the objects that it names.
pub fn render_and_list<'r>(report: &'r Report, style: Style) -> (String, HashSet<&'r str>) {
    let lists_destruction = report.is_full && report.objects.iter().any(|object| object.effect.destroys());
    if report.outcome == Outcome::Clear && !lists_destruction {
        return (
            report.summary.clone().unwrap_or_else(|| notices_alone(report)),
            HashSet::default(),
        );
    }
    let (mut text, named) = render_sections(report, style);
    if report.is_full && !report.other_changes.is_empty() {
        text += &format!("\n\nOther changes:\n{}", *report.other_changes);
    }
    (text, named)
}

/// Writes the heading and the sections, also where nothing needs consent.
pub fn render_sections<'r>(report: &'r Report, style: Style) -> (String, HashSet<&'r str>) {
    let write = |room| {
        let mut writer = Writer {
            report,
            room,
            page: Page::new(style.colour),
            named: HashSet::default(),
            is_abridged: false,
        };
        report
            .place()
            .iter()
            .for_each(|place| writer.page.verbatim("tfguard: ", place));
        writer.page.heading(&format!("tfguard: {}", report.headline));
        if report.is_only_churn {
            writer.write_briefly()
        } else {
            writer.write()
        }
        writer
    };
    let most = style
        .following_lines
        .map_or(MOST_LINES, |lines| LINES_ON_A_SCREEN.saturating_sub(lines));
    let rooms = if report.is_full {
        &[room(usize::MAX, usize::MAX, true)][..]
    } else {
        &ROOMS
    };
    let writer = rooms
        .iter()
        .copied()
        .map(write)
        .find_or_last(|writer| writer.page.height() <= most)
        .expect("there is a room");
    (writer.page.finish(), writer.named)
}

fn notices_alone(report: &Report) -> String {
    let needs_heading = report.notices.is_empty() || report.routine.is_some();
    let lines = needs_heading
        .then_some(&report.headline)
        .into_iter()
        .chain(&*report.notices);
    lines.map(|line| printable(&format!("tfguard: {line}"))).join("\n")
}

impl<'r, 'a> Writer<'r, 'a> {
    fn write(&mut self) {
        let sections = &self.report.sections;
        let last_needed = sections
            .iter()
            .rposition(|section| section.needs_its_advice)
            .map_or(0, |last| last + 1);
        let (shown, left_out) = sections.split_at(sections.len().min(self.room.sections.max(last_needed)));
        for (index, section) in shown.iter().enumerate() {
            if index == 0 || !(section.is_a_harm && shown[index - 1].is_a_harm) {
                self.page.gap();
            }
            self.write_section(section, self.room.has_advice || index == 0 || section.needs_its_advice);
        }
        self.page.gap();
        self.write_the_rest(left_out);
        self.page.gap();
        self.write_notices();
        self.report.closing.iter().for_each(|line| self.page.prose(line));
        if let Some(command) = self.report.full_list_command.as_ref().filter(|_| self.is_abridged) {
            self.page.verbatim("For the full list:  ", command);
        }
    }

    fn write_briefly(&mut self) {
        let (shown, left_out) = self
            .report
            .sections
            .split_at(self.report.sections.len().min(MOST_BRIEF_SECTIONS));
        for section in shown {
            let (names, first) = (self.name(section.objects()), section.objects().next());
            let line = match (&*section.heading, first) {
                (_, Some(object)) if section.is_a_harm => format!("{names}: {}", object.loss.join(". ")),
                (Some(heading), _) if section.objects().count() == 1 => heading.clone(),
                (Some(heading), _) => format!("{heading}: {names}"),
                (None, _) => names,
            };
            self.page.hanging("", "  ", &line);
            let why = section.rows.first().and_then(|row| row.notes.first());
            why.into_iter()
                .chain(&*section.explanation)
                .for_each(|text| self.page.indented("│ ", text));
        }
        self.write_the_rest(left_out);
        self.write_notices();
    }

    fn write_section(&mut self, section: &'r Section<'a>, has_room_for_advice: bool) {
        if section.is_a_harm {
            for object in section.objects() {
                let label = self.name([object]);
                self.page.verbatim("", &label);
                self.page.mark(object.tier, object.is_the_exception);
                object
                    .loss
                    .iter()
                    .for_each(|line| self.page.hanging("  ", "    ", line));
            }
        } else {
            section.heading.iter().for_each(|heading| self.page.heading(heading));
            section
                .explanation
                .iter()
                .for_each(|text| self.page.indented("│ ", text));
            self.write_rows(&section.rows, "", section.forced.is_empty());
        }
        if !section.forced.is_empty() {
            self.page.verbatim("└─ ", "which forces");
            self.write_rows(&section.forced, "   ", true);
        }
        if has_room_for_advice {
            self.page
                .lines(if section.is_a_harm { "  " } else { "" }, &section.advice);
        } else {
            self.is_abridged |= !section.advice.is_empty();
        }
    }

    fn write_the_rest(&mut self, sections: &'r [Section<'a>]) {
        let objects = sections
            .iter()
            .flat_map(Section::objects)
            .filter(|object| object.tier != Tier::Routine)
            .collect_vec();
        if !objects.is_empty() {
            let names = self.name(objects.iter().copied());
            self.page.prose(&format!("… and {} ({names})", tally(&objects)));
            self.is_abridged = true;
        }
    }

    fn write_notices(&mut self) {
        let Report {
            routine,
            notices,
            is_full,
            ..
        } = self.report;
        if let Some(routine) = routine.as_ref().filter(|_| !is_full) {
            self.page.verbatim("Also: it ", routine);
        }
        notices
            .iter()
            .take(self.room.rows)
            .for_each(|notice| self.page.verbatim("Also: ", notice));
        if notices.len() > self.room.rows {
            self.page
                .prose(&format!("… and {} like that", notices.len() - self.room.rows));
            self.is_abridged = true;
        }
    }

    /// Where there are too many rows, the instances of one resource share a line.
    fn write_rows(&mut self, rows: &'r [ReportRow<'a>], indent: &str, ends_tree: bool) {
        let is_crowded = rows.len() > self.room.rows;
        let groups = if is_crowded {
            in_groups(rows, |row| &row.object.resource)
        } else {
            rows.iter().map(|row| vec![row]).collect()
        };
        let (shown, rest) = groups.split_at(groups.len().min(self.room.rows));
        let shares_its_notes = |one: usize, other: usize| {
            !self.report.is_full
                && shown
                    .get(one)
                    .zip(shown.get(other))
                    .is_some_and(|(one, other)| *one[0].notes == *other[0].notes)
        };
        for (index, group) in shown.iter().enumerate() {
            let is_last = ends_tree && index + 1 == groups.len();
            let [branch, stem] = if is_last {
                ["└─ ", "     "]
            } else {
                ["├─ ", "│    "]
            }
            .map(|end| format!("{indent}{end}"));
            let (row, mut destination) = (group[0], group[0].destination.as_ref());
            let mut label = row.object.label.clone();
            if let Some(near) = destination.take_if(|destination| label.len() + destination.len() <= LONGEST_ROW) {
                label += &format!(" {near}");
            }
            if group.len() > 1 {
                label += &format!(" and {} like it", group.len() - 1);
            }
            self.named.insert(&row.object.label);
            self.page.verbatim(&branch, &label);
            self.page.mark(row.object.tier, row.object.is_the_exception);
            destination.iter().for_each(|far| self.page.verbatim(&stem, far));
            // What several rows in a run share is said once, under the last of them.
            let mut lead = if shares_its_notes(index, index.wrapping_sub(1)) {
                "(each of these) "
            } else {
                ""
            };
            for note in row.notes.iter().filter(|_| !shares_its_notes(index, index + 1)) {
                self.page
                    .indented(&stem, &format!("{}{note}", std::mem::take(&mut lead)));
            }
        }
        if !rest.is_empty() {
            let objects = rest.iter().flatten().map(|row| &row.object).collect_vec();
            let branch = if ends_tree { "└─ " } else { "├─ " };
            self.page.hanging(
                &format!("{indent}{branch}"),
                &format!("{indent}   "),
                &format!("… and {}", tally(&objects)),
            );
        }
        self.is_abridged |= is_crowded;
    }

    /// Returns the first few labels, and notes that the page names them.
    fn name(&mut self, objects: impl IntoIterator<Item = &'r ReportedObject<'a>>) -> String {
        let labels = objects.into_iter().map(|object| object.label.as_str()).collect_vec();
        self.named.extend(labels.iter().take(MOST_NAMES));
        some_of(labels, MOST_NAMES)
    }
}

fn tally(objects: &[&ReportedObject]) -> String {
    let critical = objects
        .iter()
        .filter(|object| object.tier == Tier::Critical)
        .map(|object| object.resource_type)
        .collect_vec();
    let all = counted(objects.len(), "more object");
    match critical.len() {
        0 => all,
        count => format!(
            "{all}, {count} of them CRITICAL: {}",
            some_of(critical.iter().sorted().dedup(), 4)
        ),
    }
}
