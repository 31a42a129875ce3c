//! This module renders a report as text: what would be lost and where, and then each loss with its cause.

use itertools::Itertools;

use crate::core::{Outcome, Tier};
use crate::model::{counted, in_groups, printable, some_of};
use crate::report::contents::{LossLine, Report, ReportedObject};
use crate::report::page::Page;

/// A brief report gives the causes of this many losses. After those, only critical losses get theirs.
const MOST_EXPLAINED: usize = 8;
/// A brief report lists this many losses, and only counts the rest. A critical loss always has its line.
const MOST_LISTED: usize = 16;
/// A report is brief, normal or full. The `MOST_` limits in this file are those of a brief report. A normal report
/// multiplies them by this factor, and a full report has no limits.
const WHOLE_ROOM: usize = 3;
const MOST_NAMES: usize = 4;
const MOST_CRITICAL_NAMES: usize = 30;
const MOST_NOTICES: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// True if the first line is to say that tfguard has stopped the command.
    pub has_stopped: bool,
    /// True for the first screen of a refusal, which leaves the notes and the advice to `tfguard explain`.
    pub is_brief: bool,
}

pub fn render(report: &Report, style: Style) -> String {
    let lists_destruction = report.is_full && report.objects.iter().any(|object| object.effect.destroys());
    if report.outcome == Outcome::Clear && !lists_destruction {
        return report.summary.clone().unwrap_or_else(|| notices_alone(report));
    }
    let text = render_losses(report, style);
    if report.is_full && !report.other_changes.is_empty() {
        format!("{text}\n\nUpdates and new objects:\n{}", *report.other_changes)
    } else {
        text
    }
}

/// Returns the headline and the losses, even if nothing needs consent.
pub fn render_losses(report: &Report, style: Style) -> String {
    let mut page = Page::new(style.colour);
    page.heading(&format!(
        "tfguard: {}{}",
        if style.has_stopped { "STOPPED: " } else { "" },
        report.headline
    ));
    report.place().iter().for_each(|place| page.verbatim("", place));
    page.lines("", &report.evidence);
    let room = |most: usize| match (report.is_full, style.is_brief) {
        (true, _) => usize::MAX,
        (_, true) => most,
        _ => most * WHOLE_ROOM,
    };
    let is_critical = |loss: &LossLine| loss.objects[0].tier == Tier::Critical;
    let listed = report
        .losses
        .iter()
        .take_while(|loss| is_critical(loss))
        .count()
        .max(room(MOST_LISTED));
    let (shown, rest) = report.losses.split_at(listed.min(report.losses.len()));
    for (index, loss) in shown.iter().enumerate() {
        if !is_tight(report, style) && (index == 0 || !style.is_brief) {
            page.gap();
        }
        let ReportedObject {
            tier, is_the_exception, ..
        } = loss.objects[0];
        page.loss(
            &names(
                loss,
                room(if is_critical(loss) {
                    MOST_CRITICAL_NAMES
                } else {
                    MOST_NAMES
                }),
            ),
            tier,
            is_the_exception,
            &loss.fate,
        );
        if index < room(MOST_EXPLAINED) || is_critical(loss) {
            loss.because.iter().for_each(|line| page.hanging("  ", "    ", line));
        }
        if index < room(MOST_EXPLAINED) && !style.is_brief {
            loss.notes.iter().for_each(|line| page.hanging("  ", "    ", line));
            page.lines("  ", &loss.advice);
        }
    }
    if !rest.is_empty() {
        let labels = rest
            .iter()
            .flat_map(|loss| &loss.objects)
            .map(|object| &object.label)
            .unique()
            .collect_vec();
        page.hanging(
            "",
            "  ",
            &format!(
                "… and {}, none of them critical: {}",
                counted(labels.len(), "more object"),
                some_of(labels, MOST_NAMES)
            ),
        );
    }
    if !style.is_brief {
        page.gap();
        report
            .routine
            .iter()
            .filter(|_| !report.is_full)
            .for_each(|routine| page.hanging("", "  ", &format!("Also: it {routine}")));
    }
    report
        .notices
        .iter()
        .take(room(MOST_NOTICES))
        .for_each(|notice| page.hanging("", "  ", &format!("Also: {notice}")));
    if let more @ 1.. = report.notices.len().saturating_sub(room(MOST_NOTICES)) {
        page.prose(&format!("… and {more} like that"));
    }
    report.closing.iter().for_each(|line| page.prose(line));
    if let Some(command) = report
        .full_list_command
        .as_ref()
        .filter(|_| !style.is_brief && !report.is_full && is_abridged(report, room(MOST_NAMES)))
    {
        page.verbatim("For the full list:  ", command);
    }
    page.finish()
}

/// True if the report is brief and has at most one loss. Such a report has no empty line, so that it fits in ten lines
/// together with the end of the refusal.
fn is_tight(report: &Report, style: Style) -> bool {
    style.is_brief && report.losses.len() <= 1
}

fn is_abridged(report: &Report, most_names: usize) -> bool {
    report.losses.len() > MOST_EXPLAINED * WHOLE_ROOM
        || report.losses.iter().any(|loss| loss.objects.len() > most_names)
}

/// Returns the names of a loss's objects, up to `most`, and counts the rest.
/// If there are many objects, the instances of one resource are counted together under one name.
fn names(loss: &LossLine, most: usize) -> String {
    let groups = match loss.objects.len() > MOST_NAMES && most != usize::MAX {
        true => in_groups(&loss.objects, |object| &object.resource),
        false => loss.objects.iter().map(|object| vec![object]).collect(),
    };
    let name = |group: &Vec<&ReportedObject>| match group[..] {
        [only] => only.label.clone(),
        _ => format!("{} instances of {}", group.len(), group[0].resource),
    };
    let mut names = groups.iter().take(most).map(name).collect_vec();
    if let more @ 1.. = groups.iter().skip(most).map(Vec::len).sum::<usize>() {
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

fn notices_alone(report: &Report) -> String {
    let needs_heading = report.notices.is_empty() || report.routine.is_some();
    let lines = needs_heading
        .then_some(&report.headline)
        .into_iter()
        .chain(&*report.notices);
    lines.map(|line| printable(&format!("tfguard: {line}"))).join("\n")
}
