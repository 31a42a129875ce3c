//! This module holds the conversation at a terminal. It ends when the person types the confirmation phrase, chooses
//! something from the menu such as `fix` or `skip`, or stops.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::explain::{Assessment, objects};
use crate::model::{Address, printable};
use crate::platform::Person;
use crate::prompt::menu::{self, Menu};
use crate::prompt::review::{self, ReviewChoices};
use crate::summary::headline;

/// This delay lets `tee` or Terragrunt pass the report on, so that the prompt does not land in the middle of it.
const PIPE_DELAY: Duration = Duration::from_millis(200);

/// These answers end the conversation at once, without another try. Tools that drive a terminal give such an answer and
/// then wait, so another question would hang them.
const FINAL_ANSWERS: [&str; 6] = ["yes", "y", "no", "n", "abort", "q"];
const MOST_TRIES: usize = 3;

pub enum Reply {
    /// The person typed this text, which `consent::decide` compares with the phrase. It may be wrong or empty.
    Typed(String),
    Repair,
    Save,
    /// The person chose which objects to skip, and which to snapshot first (`save`). The rest of the plan is to go
    /// ahead, but any loss left in it still needs the confirmation phrase.
    Chosen {
        skip: BTreeSet<Address>,
        save: BTreeSet<String>,
    },
}

/// Shows the menu and answers the person's requests, until they give a reply that the gate has to act on.
pub fn hold(person: &dyn Person, assessment: &Assessment, menu: &Menu, colour: bool) -> Result<Reply> {
    if !person.sees_stderr() {
        thread::sleep(PIPE_DELAY);
        // The report may have gone to a file, so its headline is repeated on the terminal.
        person.tell(&printable(&format!(
            "tfguard: STOPPED: {}",
            headline::summary(assessment)
        )));
        headline::place(assessment)
            .iter()
            .for_each(|place| person.tell(&printable(place)));
    }
    person.tell(&format!("\n{}", menu::text(assessment, menu)));
    let findings = &assessment.verdict.findings;
    let mut tries = 0;
    loop {
        let answer = person.ask("Your answer")?;
        if answer.is_empty() || Some(&answer) == menu.phrase.as_ref() {
            return Ok(Reply::Typed(answer));
        } else if answer == "fix" && menu.repair.is_some() {
            return Ok(Reply::Repair);
        } else if answer == "save" && menu.may_save {
            return Ok(Reply::Save);
        } else if answer == "skip" && menu.may_skip {
            let skip = assessment
                .verdict
                .pending()
                .map(|finding| finding.hazard.address.clone());
            return Ok(Reply::Chosen {
                skip: skip.collect(),
                save: BTreeSet::new(),
            });
        } else if answer == "review" {
            match review::hold(person, assessment, menu, colour)? {
                Some(ReviewChoices { skip, save }) => return Ok(Reply::Chosen { skip, save }),
                None => person.tell(&menu::text(assessment, menu)),
            }
        } else if ["fix", "skip", "save"].contains(&answer.as_str()) {
            person.tell(&format!(
                "`{answer}` cannot help with this plan. Choose from above, or press Enter to stop."
            ));
        } else if answer == "list" {
            person.tell(&objects::list(assessment, colour));
        } else if let Ok(number) = answer.parse::<usize>() {
            match number.checked_sub(1).and_then(|index| findings.get(index)) {
                Some(finding) => person.tell(&objects::details(assessment, finding, colour)),
                None => person.tell(&format!("There is no object {answer}.")),
            }
        } else if let Some(finding) = findings.iter().find(|finding| finding.hazard.address_text == answer) {
            person.tell(&objects::details(assessment, finding, colour));
        } else {
            tries += 1;
            if tries == MOST_TRIES || FINAL_ANSWERS.contains(&answer.to_lowercase().as_str()) {
                person.tell("That is not the confirmation.");
                return Ok(Reply::Typed(answer));
            }
            person.tell("That is not the confirmation. Try again, or press Enter to stop.");
        }
    }
}
