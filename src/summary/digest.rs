//! This module writes the summary of a plan. The summary has one line of counts and, where that helps, a table of the
//! changes, in which similar changes share a row.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::core::{Change, Counts, Difference, Effect, Operation, Plan};
use crate::diff::{Unasked, ValueEdit, Wording};
use crate::explain::Assessment;
use crate::model::{counted, in_groups, printable, some_of};
use crate::platform::Screen;
use crate::summary::table::{Row, height, table};
use crate::summary::{edits, headline};

/// A summary has at most this many lines below its first, unless it shows everything.
const MOST_LINES: usize = 20;
const MOST_NOTICES: usize = 6;
/// This width is used where no screen gives one, as in a log or a pull request comment.
const USUAL_WIDTH: usize = 120;
const MOST_PATHS: usize = 4;
const MOST_VARIANTS: usize = 3;

/// `Detail` says where a summary is shown, and so how much it lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The summary follows Terraform's own text of the plan, on this screen or, with `None`, in a log.
    Beside(Option<Screen>),
    /// The summary stands alone, without Terraform's text.
    Summary,
    /// The summary lists every change, with no grouping and no limit.
    Everything,
}

impl Detail {
    fn width(self) -> usize {
        match self {
            Self::Beside(Some(screen)) => screen.columns.max(1),
            _ => USUAL_WIDTH,
        }
    }
}

/// An `Item` is one edit of one object, put into words.
struct Item<'a> {
    change: &'a Change,
    path: String,
    text: String,
    why: Option<Unasked>,
}

/// Returns the summary of a plan that needs no consent.
pub fn render(assessment: &Assessment, detail: Detail) -> String {
    let notices = headline::notices_but_for(assessment, Some(Effect::Revert));
    let shown = if detail == Detail::Everything {
        usize::MAX
    } else {
        MOST_NOTICES
    };
    let mut lines = notices
        .iter()
        .take(shown)
        .map(|notice| format!("tfguard: {notice}"))
        .collect_vec();
    if notices.len() > shown {
        lines.push(format!("… and {} like that", notices.len() - shown));
    }
    let room = MOST_LINES.saturating_sub(height(&lines, detail.width()));
    let all = [vec![headline(assessment)], lines, changes(assessment, detail, room)].concat();
    all.iter().map(|line| printable(line)).join("\n")
}

/// Returns the table of the plan's other changes, for a report that already lists the losses that need consent.
pub fn of_the_others(assessment: &Assessment, detail: Detail) -> String {
    changes(assessment, detail, MOST_LINES)
        .iter()
        .map(|line| printable(line))
        .join("\n")
}

fn headline(assessment: &Assessment) -> String {
    let Counts {
        import,
        add,
        change,
        destroy,
    } = assessment.plan.counts();
    let moves = assessment.plan.pending_moves.len();
    let counts = [
        (import, "import"),
        (add, "add"),
        (change, "change"),
        (destroy, "destroy"),
        (moves, "move"),
    ];
    let counts = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, verb)| format!("{count} to {verb}"))
        .join(", ");
    let verdict = match headline::routine_actions(assessment) {
        Some(_) if counts.is_empty() => "the policy needs no consent for what is destroyed".to_owned(),
        Some(_) => format!("{counts}; the policy needs no consent for that"),
        None if assessment
            .verdict
            .findings
            .iter()
            .any(|finding| finding.hazard.effect.loses_data()) =>
        {
            format!("{counts}, and the policy lets its losses pass")
        }
        None if counts.is_empty() => "no object changes, nothing is lost".to_owned(),
        None => format!("{counts}, nothing is lost"),
    };
    match headline::place(assessment) {
        Some(place) => format!("tfguard: {place}: {verdict}"),
        None => format!("tfguard: {verdict}"),
    }
}

/// Returns the table of changes, cut to `room` lines unless `detail` asks for everything. With `Detail::Beside`, the
/// table is empty unless Terraform's own text overflows the screen, the plan destroys something, or a value changes
/// although no edit of the configuration asked for that.
fn changes(assessment: &Assessment, detail: Detail, room: usize) -> Vec<String> {
    let plan = &assessment.plan;
    let gated: foldhash::HashSet<&str> = (assessment.verdict.losses())
        .map(|finding| assessment.change(finding).name.as_str())
        .collect();
    let mut items = Vec::new();
    for (id, edits) in edits::edits(assessment) {
        let change = &plan.changes[id];
        if gated.contains(change.name.as_str()) && (change.is_replaced() || detail != Detail::Everything) {
            continue;
        }
        let wording = Wording::new(plan, change);
        let told = edits
            .iter()
            .filter(|edit| edit.unasked.is_some() || !change.is_replaced());
        items.extend(
            told.map(|edit| item(&wording, change, edit))
                .unique_by(|item| item.text.clone()),
        );
        if edits.is_empty() && !change.is_replaced() {
            items.push(Item {
                change,
                path: "no value changes".to_owned(),
                text: "no value changes".to_owned(),
                why: None,
            });
        }
    }
    let (unasked, asked): (Vec<Item>, Vec<Item>) = items.into_iter().partition(|item| item.why.is_some());
    let (going, coming) = whole_objects(plan, |change| !gated.contains(change.name.as_str()), detail);
    let is_worth_a_look = !unasked.is_empty() || headline::routine_actions(assessment).is_some();
    if let Detail::Beside(screen) = detail
        && screen.is_none_or(|screen| edits::printed_lines(plan) < screen.lines)
        && !is_worth_a_look
    {
        return Vec::new();
    }
    let rows = |is_brief: bool| {
        let [mut first, edited] = [&unasked, &asked].map(|items| grouped(items, detail, is_brief));
        first.sort_by(|one, other| one.why.cmp(&other.why));
        (
            first,
            [going.clone(), edited, coming.clone(), only_in_the_state(plan, is_brief)].concat(),
        )
    };
    let (first, rest) = rows(false);
    let lines = table(&first, &rest, usize::MAX, detail.width());
    if detail == Detail::Everything || height(&lines, detail.width()) <= room {
        return lines;
    }
    let (first, rest) = rows(true);
    table(&first, &rest, room, detail.width())
}

fn item<'a>(wording: &Wording, change: &'a Change, edit: &ValueEdit) -> Item<'a> {
    let secrecy = wording.secrecy(&edit.attribute, edit.is_in_a_text);
    // For a secret, the text only says that it changes, since even the number of changed parts must not be shown.
    let is_closed = secrecy.hides_names && !matches!(edit.difference, Difference::Value { after: None, .. });
    let difference = wording
        .difference(secrecy, &edit.difference)
        .filter(|_| !is_closed)
        .unwrap_or("changes (sensitive)".into());
    let (path, gap) = match wording.element(secrecy, edit.element.as_deref()) {
        Some(element) if edit.is_in_a_text => (format!("{}: {element}", edit.attribute), " "),
        Some(element) => (format!("{}.{element}", edit.attribute), ": "),
        None => (edit.attribute.clone(), ": "),
    };
    Item {
        change,
        text: format!("{path}{gap}{difference}"),
        path,
        why: edit.unasked.clone(),
    }
}

/// Returns the rows for these items. The same edit of several objects shares a row.
/// With `is_brief`, the remaining edits of each object share a row too.
fn grouped(items: &[Item], detail: Detail, is_brief: bool) -> Vec<Row> {
    let row = |changes: Vec<&Change>, text: String, why: &Option<Unasked>| Row {
        subject: subject(&changes),
        text,
        why: why.clone(),
        objects: changes.len(),
    };
    if detail == Detail::Everything {
        return items
            .iter()
            .map(|item| row(vec![item.change], item.text.clone(), &item.why))
            .collect();
    }
    let (mut rows, mut single) = (Vec::new(), Vec::new());
    for at_one_path in in_groups(items, |item| (&item.path, &item.why)) {
        let by_text = in_groups(at_one_path.iter().copied(), |item| &item.text);
        // Each variant of an edit keeps its own row unless there are too many, since a reader looks for the odd one
        // out.
        let is_varied = by_text.len() > if is_brief { MOST_VARIANTS } else { MOST_LINES / 2 };
        for alike in if is_varied { vec![at_one_path] } else { by_text } {
            let (first, changes) = (
                alike[0],
                alike
                    .iter()
                    .map(|item| item.change)
                    .unique_by(|change| &change.name)
                    .collect_vec(),
            );
            if changes.len() == 1 {
                single.extend(alike);
            } else {
                rows.push(row(
                    changes,
                    if is_varied { &first.path } else { &first.text }.clone(),
                    &first.why,
                ));
            }
        }
    }
    rows.sort_by_key(|row| Reverse(row.objects));
    for own in in_groups(single, |item| (&item.change.name, &item.why)) {
        if is_brief && own.len() > 1 {
            let paths = some_of(own.iter().map(|item| &item.path).unique(), MOST_PATHS);
            rows.push(row(vec![own[0].change], paths, &own[0].why));
        } else {
            rows.extend(
                own.iter()
                    .map(|item| row(vec![item.change], item.text.clone(), &item.why)),
            );
        }
    }
    rows
}

/// Returns two lists of rows: the objects that are deleted, replaced, forgotten or run, and those that are created.
/// The objects of one module or resource share a row, unless `detail` asks for everything.
fn whole_objects(plan: &Plan, is_told: impl Fn(&Change) -> bool, detail: Detail) -> (Vec<Row>, Vec<Row>) {
    let fate = |change: &Change| match change.operation {
        Operation::Create => Some("new"),
        Operation::Delete => Some("deleted"),
        Operation::Forget => Some("forgotten"),
        Operation::Invoke => Some("run"),
        _ => change.is_replaced().then_some("replaced"),
    };
    let owner = |change: &Change| match change.address.modules.first() {
        _ if detail == Detail::Everything => change.label(),
        Some(module) => format!("module.{module}"),
        None => change.address.resource(),
    };
    let told = plan
        .changed()
        .filter_map(|(_, change)| Some((change, fate(change).filter(|_| is_told(change))?)));
    let groups = in_groups(told, |(change, fate)| (owner(change), *fate));
    let row = |group: &Vec<(&Change, &str)>| {
        let (subject, text) = match group[..] {
            [(change, fate)] => (change.label(), fate.to_owned()),
            _ => (owner(group[0].0), format!("{} {} objects", group.len(), group[0].1)),
        };
        Row {
            subject,
            text,
            why: None,
            objects: group.len(),
        }
    };
    let (coming, going): (Vec<_>, Vec<_>) = groups
        .iter()
        .partition(|group| group[0].0.operation == Operation::Create);
    (
        going.into_iter().map(row).collect(),
        coming.into_iter().map(row).collect(),
    )
}

/// Returns the rows for imports and moves, which change only the state.
fn only_in_the_state(plan: &Plan, is_brief: bool) -> Vec<Row> {
    let row = |subject: String, text: String| Row {
        subject,
        text,
        why: None,
        objects: 1,
    };
    let updated = plan
        .changes
        .iter()
        .filter(|change| change.importing)
        .map(|change| &change.address);
    let imported = plan
        .imports
        .iter()
        .chain(updated)
        .map(|address| row(address.to_string(), "imported".into()));
    let moved = plan
        .pending_moves
        .iter()
        .map(|(from, to)| row(to.to_string(), format!("moved from {from}")));
    let fitted = |(rows, verb): (Vec<Row>, &str)| match rows.len() {
        count @ 2.. if is_brief => vec![row(counted(count, "object"), verb.to_owned())],
        _ => rows,
    };
    [(imported.collect(), "imported"), (moved.collect(), "moved")]
        .into_iter()
        .flat_map(fitted)
        .collect()
}

fn subject(changes: &[&Change]) -> String {
    match changes {
        [only] => only.label(),
        _ if changes.iter().map(|change| change.address.resource()).all_equal() => {
            format!("{} objects of {}", changes.len(), changes[0].address.resource())
        }
        _ => counted(changes.len(), "object"),
    }
}
