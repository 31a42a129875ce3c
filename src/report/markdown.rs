//! This module renders reports as a pull request comment.
//! Whatever came from a user stands inside a code fence or a code span, where it cannot act as Markdown.

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;

use crate::core::{Outcome, Tier};
use crate::model::{counted, printable, printable_lines, shorten};
use crate::report::contents::{Report, ReportedObject};
use crate::report::fleet::{self, CheckedTarget};
use crate::report::text::{self, Style};

/// A comment has at most this many bytes. GitHub takes 65,536 characters, and the rest is left for whatever posts it.
const LIMIT: usize = 60_000;
const LONGEST_LINE: usize = 300;
const LEFT_OUT: &str = "More roots are left out for size; `tfguard check` lists them all.";

pub fn render(results: &[CheckedTarget]) -> String {
    let mut comment = String::new();
    if results.len() > 1 {
        comment = format!(
            "## tfguard: {}\n\n{}",
            fleet::tally(results),
            fenced(&fleet::table(results, false), LIMIT / 4)
        );
    }
    let is_notable = |report: &Report| report.is_full || results.len() == 1 || report.has_something_to_say();
    let notable: Vec<_> = results
        .iter()
        .filter(|(_, result)| result.as_ref().map_or(true, is_notable))
        .collect();
    let share = ((LIMIT - comment.len()) / notable.len().max(1)).max(3000);
    for (target, result) in notable {
        let section = section(target, result, share);
        if comment.len() + section.len() + LEFT_OUT.len() > LIMIT {
            return comment + LEFT_OUT;
        }
        comment += &section;
    }
    comment
}

/// Returns the part of the comment that is about one target. Its code fences share about `room` bytes.
fn section(target: &str, result: &Result<Report, &anyhow::Error>, room: usize) -> String {
    let is_unnamed = target == "." || target == "-";
    let target = if is_unnamed {
        "this plan".to_owned()
    } else {
        code(target)
    };
    let report = match result {
        Ok(report) => report,
        Err(error) => {
            return format!(
                "### tfguard could not judge {target}\n\n{}",
                fenced(&printable_lines(&format!("{error:#}")), room / 2)
            );
        }
    };
    let Report { outcome, is_full, .. } = *report;
    let title = match report.place() {
        Some(place) if is_unnamed => format!("the plan for {}", code(&place)),
        Some(place) => format!("the plan of {target} for {}", code(&place)),
        None => target,
    };
    let environment: String = report
        .details
        .environment
        .iter()
        .map(|name| format!("in {}, ", code(name)))
        .collect();
    let mut section = format!("### tfguard: {environment}{title} is {}\n\n", outcome.name());
    let shown = fenced(
        &text::render(report, Style::default()),
        if is_full { room / 2 } else { room / 3 },
    );
    section += &shown;
    // The text may have cut some objects off, or only counted them. Those are listed below, so that each is named once.
    let named: HashSet<&str> = shown.split([' ', '\n', ',']).collect();
    let unnamed = report
        .objects
        .iter()
        .filter(|object| object.tier != Tier::Routine && !named.contains(object.label.as_str()));
    let (critical, others): (Vec<_>, Vec<_>) = unnamed
        .unique_by(|object| &object.label)
        .partition(|object| object.tier == Tier::Critical);
    let line = |object: &&ReportedObject| printable(&format!("{}  {}", object.label, object.effect));
    if !critical.is_empty() {
        let list = fenced(&critical.iter().map(line).join("\n"), room / 6);
        section += &format!("**More critical objects ({})**\n\n{list}", critical.len());
    }
    if outcome != Outcome::Clear {
        section += &fenced(&report.forecast, room / 4);
    }
    if let Some((place, approval)) = &report.approval {
        section += &format!(
            "Where a job cannot set `TFGUARD_ALLOW`, the policy file can approve the same plan for a week. {}\n\n",
            match place {
                Some(place) => format!("Add this entry to the `approved` list at {}:", code(place)),
                None => "Put this line at the top of `.tfguard.toml`:".to_owned(),
            }
        );
        section += &fenced(approval, room / 6);
    }
    if !others.is_empty() && room > 6000 {
        let list = fenced(&others.iter().map(line).join("\n"), room / 6);
        let title = counted(others.len(), "more object");
        section += &format!("<details><summary>{title}</summary>\n\n{list}</details>\n\n");
    }
    if outcome != Outcome::Clear && !is_full && room > 6000 && !report.other_changes.is_empty() {
        section += &format!("**Other changes**\n\n{}", fenced(&report.other_changes, room / 12));
    }
    section
}

/// Returns the text in a code fence. It keeps as many lines as fit in `room` bytes, and counts the rest.
fn fenced(text: &str, room: usize) -> String {
    let mut body = String::new();
    let mut lines = text.lines().map(|line| shorten(line, LONGEST_LINE)).peekable();
    while let Some(line) = lines.next_if(|line| body.len() + line.len() < room) {
        body += &(line + "\n");
    }
    if let left_out @ 1.. = lines.count() {
        body += &format!("… and {left_out} more lines\n");
    }
    let fence = ticks_beyond(&body, 3);
    format!("{fence}text\n{body}{fence}\n\n")
}

/// Returns the text as an inline code span.
fn code(text: &str) -> String {
    let text = shorten(&printable(text), LONGEST_LINE);
    let ticks = ticks_beyond(&text, 1);
    format!("{ticks} {text} {ticks}")
}

/// Returns at least `least` backticks, and more than any run of them in the text, so that the text cannot close them.
fn ticks_beyond(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
