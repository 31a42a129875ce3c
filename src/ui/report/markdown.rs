//! A pull request comment. Whatever came from a user stands inside a code fence, where it can only be text.

use anyhow::Result;
use foldhash::HashSet;
use itertools::{Itertools, chain};

use crate::engine::{Assessment, Finding, Outcome, Way};
use crate::model::Tier;
use crate::sys::{counted, printable, printable_lines, shorten};
use crate::ui::report::digest::{self, Detail};
use crate::ui::report::harms::hazard_lines;
use crate::ui::report::text::{self, Style};
use crate::ui::report::{Commands, fleet, objects, summary, ways};

/// GitHub takes 65,536 characters; the rest is left for whatever posts the comment.
const LIMIT: usize = 60_000;
const LONGEST_LINE: usize = 300;
const LEFT_OUT: &str = "More roots are left out for size; `tfguard check` lists them all.";

pub fn render(results: &[(&str, &Result<Assessment>)], full: bool) -> String {
    let mut comment = String::new();
    if results.len() > 1 {
        comment = format!(
            "## tfguard: {}\n\n{}",
            fleet::tally(results),
            fenced(&fleet::table(results, false), LIMIT / 4)
        );
    }
    let is_notable = |result: &Result<Assessment>| {
        full || results.len() == 1
            || !result
                .as_ref()
                .is_ok_and(|assessment| !assessment.has_something_to_report())
    };
    let notable: Vec<_> = results.iter().filter(|(_, result)| is_notable(result)).collect();
    let share = ((LIMIT - comment.len()) / notable.len().max(1)).max(3000);
    for (target, result) in notable {
        let section = section(target, result, share, full);
        if comment.len() + section.len() + LEFT_OUT.len() > LIMIT {
            return comment + LEFT_OUT;
        }
        comment += &section;
    }
    comment
}

fn section(target: &str, result: &Result<Assessment>, room: usize, full: bool) -> String {
    let is_unnamed = target == "." || target == "-";
    let target = if is_unnamed {
        "this plan".to_owned()
    } else {
        code(target)
    };
    let assessment = match result {
        Ok(assessment) => assessment,
        Err(error) => {
            return format!(
                "### tfguard could not judge {target}\n\n{}",
                fenced(&printable_lines(&format!("{error:#}")), room / 2)
            );
        }
    };
    let outcome = assessment.verdict.outcome();
    let title = match summary::place(assessment) {
        Some(place) if is_unnamed => format!("the plan for {}", code(&place)),
        Some(place) => format!("the plan of {target} for {}", code(&place)),
        None => target,
    };
    let mut section = format!("### tfguard: {title} is {}\n\n", outcome.name());
    let commands = Commands::default();
    let style = Style {
        full,
        summary: Some(Detail::Summary),
        ..Style::default()
    };
    let report = text::render(assessment, &commands, style);
    let report = fenced(&report, if full { room / 2 } else { room / 3 });
    section += &report;
    // What the report has had to cut is listed, so that each object stands once.
    let named: HashSet<&str> = report.split([' ', '\n', ',', ':', '(', ')']).collect();
    let is_named = |finding: &&Finding| {
        let label = printable(&finding.hazard.label());
        named.contains(label.as_str()) || label.contains([' ', ',', ':', '(']) && report.contains(&label)
    };
    let unnamed = assessment.verdict.gated().filter(|finding| !is_named(finding));
    let (critical, others): (Vec<&Finding>, Vec<&Finding>) = unnamed
        .unique_by(|finding| finding.hazard.label())
        .partition(|finding| finding.tier == Tier::Critical);
    let line = |finding: &&Finding| {
        let loss = objects::loss(finding, assessment.change(finding));
        let lead = [finding.hazard.label(), finding.hazard.effect.to_string()];
        printable(&chain!(lead, loss, hazard_lines(assessment, finding)).join("  "))
    };
    if !critical.is_empty() {
        let list = fenced(&critical.iter().map(line).join("\n"), room / 6);
        section += &format!("**More critical objects ({})**\n\n{list}", critical.len());
    }
    if outcome != Outcome::Clear {
        section += &fenced(&ways::forecast(assessment, &commands), room / 4);
    }
    if outcome == Outcome::Refused
        && !assessment.verdict.is_for_an_agent
        && assessment
            .verdict
            .pending()
            .all(|finding| finding.accept.contains(&Way::Env))
    {
        section += "Where no variable can be set, this line at the top of `.tfguard.toml` approves the same plan for a week:\n\n";
        section += &fenced(&dated_approval(assessment), room / 6);
    }
    if !others.is_empty() && room > 6000 {
        let list = fenced(&others.iter().map(line).join("\n"), room / 6);
        let title = counted(others.len(), "more object");
        section += &format!("<details><summary>{title}</summary>\n\n{list}</details>\n\n");
    }
    let harmless = (outcome != Outcome::Clear && !full).then(|| digest::of_the_others(assessment, Detail::Summary));
    if let Some(harmless) = harmless.filter(|harmless| !harmless.is_empty() && room > 6000) {
        section += &format!("**Other changes**\n\n{}", fenced(&harmless, room / 12));
    }
    section
}

fn dated_approval(assessment: &Assessment) -> String {
    let until = assessment.verdict.today.saturating_add(jiff::Span::new().weeks(1));
    let (state, verdict) = (&assessment.state, &assessment.verdict);
    let id = if state.needs_its_binding() {
        verdict.bound_id()
    } else {
        verdict.unspent_id.clone()
    };
    let scope = match (&state.name, &state.workspace) {
        (Some(name), _) => format!(", state = {}", toml_string(name)),
        (None, Some(name)) => format!(", workspace = {}", toml_string(name)),
        (None, None) => String::new(),
    };
    format!("approved = [{{ id = \"{id}\", until = {until}{scope} }}]")
}

/// On one line, whatever it holds. JSON's escapes are TOML's too.
fn toml_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Whole lines, up to `room` bytes.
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

fn code(text: &str) -> String {
    let text = shorten(&printable(text), LONGEST_LINE);
    let ticks = ticks_beyond(&text, 1);
    format!("{ticks} {text} {ticks}")
}

fn ticks_beyond(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
