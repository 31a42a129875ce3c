//! The conversation at a terminal. Anything but the phrase, a repair or a look at the details aborts.

use std::io;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;

use super::prompt::Person;
use super::report::{objects, text, ways};
use crate::engine::assessment::Case;
use crate::engine::policy::Way;
use crate::engine::policy::verdict::Finding;
use crate::model::knowledge::Tier;
use crate::sys::text::printable;

/// Lets `tee` or Terragrunt pass the report on before the prompt lands in the middle of it.
const PIPE_DELAY: Duration = Duration::from_millis(200);

pub enum Answer {
    Confirmed,
    Repair,
    Abort,
}

pub fn hold(person: &Person, case: &Case, pending: &[&Finding], can_repair: bool, colour: bool) -> Result<Answer> {
    let phrase = pending.iter().all(|finding| finding.accept.contains(&Way::Confirm)).then(|| phrase(case, pending));
    if phrase.is_none() && !can_repair {
        return Ok(Answer::Abort);
    }
    if !io::stderr().is_terminal() {
        std::thread::sleep(PIPE_DELAY);
        // The report may have gone to a file.
        person.tell(&printable(&format!("tfguard: {}", text::summary(case))));
    }
    person.tell(&format!("\n{}\n", ways::choices(case, phrase.as_deref(), can_repair)));
    loop {
        let answer = person.ask("Your answer")?;
        let findings = &case.verdict.findings;
        let by_number = answer.parse::<usize>().ok().and_then(|number| findings.get(number.checked_sub(1)?));
        match by_number.or_else(|| findings.iter().find(|finding| case.change(finding).name == answer)) {
            _ if Some(&answer) == phrase.as_ref() => return Ok(Answer::Confirmed),
            _ if answer == "fix" && can_repair => return Ok(Answer::Repair),
            _ if answer == "list" => person.tell(&objects::list(case, colour)),
            Some(finding) => person.tell(&objects::details(case, finding, colour)),
            None if answer.is_empty() => return Ok(Answer::Abort),
            None if answer.parse::<usize>().is_ok() => person.tell(&format!("There is no object {answer}.")),
            None => {
                person.tell("That is not the confirmation.");
                return Ok(Answer::Abort);
            }
        }
    }
}

fn phrase(case: &Case, pending: &[&Finding]) -> String {
    let count = case.verdict.gated().count();
    match pending.iter().copied().chain(case.verdict.critical()).find(|finding| finding.tier == Tier::Critical) {
        Some(critical) => format!("destroy {count} including {}", printable(&case.change(critical).name)),
        None => format!("destroy {count}"),
    }
}
