//! The report for a terminal: each cause, then what it takes down, in one screen however large the plan is.

use crate::engine::{Assessment, Outcome, Trial};
use crate::sys::printable;
use crate::ui::report::Commands;
use crate::ui::report::blocks::blocks;
use crate::ui::report::digest::{self, Detail};
use crate::ui::report::page::Page;
use crate::ui::report::summary::{self, notices, routine_actions, summary};
use crate::ui::report::writer::{Room, UNLIMITED, Writer, room};

/// A refusal fits a screen of 24 lines, with the gaps around the report.
const LINES_ON_A_SCREEN: usize = 22;
/// Any other report is read in a log or a comment, and the ways through take up to ten lines more.
const MOST_LINES: usize = 28;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub colour: bool,
    /// Every object, however many.
    pub full: bool,
    /// How many lines follow it, where the two have to share one screen.
    pub following_lines: Option<usize>,
    /// Set where a plan that needs no consent gets its summary.
    pub summary: Option<Detail>,
}

/// Tried in turn until the report fits. Rows go first, since they repeat each other; then the advice; then whole blocks.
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

pub fn render(assessment: &Assessment, commands: &Commands, style: Style) -> String {
    let heading = format!("tfguard: {}", summary(assessment));
    if assessment.verdict.outcome() != Outcome::Clear || style.full && assessment.destroyed().next().is_some() {
        let report = render_with(assessment, commands, style, &heading, &[]);
        let others = style
            .full
            .then(|| digest::of_the_others(assessment, Detail::Everything));
        return match others.filter(|others| !others.is_empty()) {
            Some(others) => format!("{report}\n\nOther changes:\n{others}"),
            None => report,
        };
    }
    if let Some(detail) = style.full.then_some(Detail::Everything).or(style.summary) {
        return digest::render(assessment, detail);
    }
    let notices = notices(assessment);
    let needs_heading = notices.is_empty() || routine_actions(assessment).is_some();
    let lines = needs_heading
        .then_some(heading)
        .into_iter()
        .chain(notices.iter().map(|notice| format!("tfguard: {notice}")));
    lines.map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}

/// With another first line, and with what the rehearsals of the advice showed.
pub fn render_with(
    assessment: &Assessment,
    commands: &Commands,
    style: Style,
    heading: &str,
    trials: &[Trial],
) -> String {
    let (blocks, notices) = (blocks(assessment, style.full), notices(assessment));
    let is_brief = assessment.is_only_churn() && !style.full && trials.is_empty();
    let write = |room| {
        let mut writer = Writer {
            assessment,
            commands,
            trials,
            room,
            page: Page::new(style.colour),
            is_abridged: false,
            has_room_for_advice: true,
        };
        summary::add_place(&mut writer.page, assessment);
        writer.page.heading(heading);
        if is_brief {
            writer.briefly(&blocks, &notices);
        } else {
            writer.write(&blocks, &notices);
        }
        writer.page
    };
    let mut page = Page::default();
    for &room in if style.full { &[UNLIMITED][..] } else { &ROOMS } {
        // Rehearsed lines are what the user has come for, so none of them is cut.
        page = write(if trials.is_empty() {
            room
        } else {
            Room {
                blocks: usize::MAX,
                ..room
            }
        });
        if page.height()
            <= style
                .following_lines
                .map_or(MOST_LINES, |lines| LINES_ON_A_SCREEN.saturating_sub(lines))
        {
            break;
        }
    }
    page.finish()
}
