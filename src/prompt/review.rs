//! This module runs `review` at the prompt. It shows a searchable list, in which a person chooses what happens to each
//! object, or to all the objects of one cause.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use crate::core::{Finding, Tier};
use crate::describe::losses;
use crate::explain::{Assessment, objects};
use crate::model::{Address, counted, in_groups};
use crate::platform::Person;
use crate::prompt::menu::Menu;

#[derive(Default)]
pub struct ReviewChoices {
    pub skip: BTreeSet<Address>,
    /// The labels of the objects to take a snapshot of before the apply.
    pub save: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Fate {
    Skip,
    Save,
    Destroy,
}

/// A row of the list. A row with a heading stands for all the objects that share one cause, and a row without a heading
/// for one of those objects.
struct ReviewRow<'a> {
    heading: Option<String>,
    findings: Vec<&'a Finding>,
}

/// Runs the review and returns the person's choices, or `None` if they leave it with Escape.
pub fn hold(person: &dyn Person, assessment: &Assessment, menu: &Menu, colour: bool) -> Result<Option<ReviewChoices>> {
    let mut rows = Vec::new();
    let titled = losses::alike(assessment, true)
        .into_iter()
        .filter(|alike| alike.findings[0].tier != Tier::Routine)
        .map(|alike| (alike.title(assessment), alike.findings));
    for lines in in_groups(titled, |(title, _)| title.clone()) {
        let heading = lines[0].0.clone();
        let findings = lines.into_iter().flat_map(|(_, findings)| findings).collect_vec();
        let objects = findings
            .iter()
            .map(|&finding| ReviewRow {
                heading: None,
                findings: vec![finding],
            })
            .collect_vec();
        rows.push(ReviewRow {
            heading: Some(heading),
            findings,
        });
        rows.extend(objects);
    }
    let mut choices = ReviewChoices {
        save: menu.saving.clone(),
        ..ReviewChoices::default()
    };
    let mut place = 1;
    loop {
        let lines = [choices.done(assessment)]
            .into_iter()
            .chain(rows.iter().map(|row| choices.line(row)))
            .collect_vec();
        let Some(chosen) = person.choose("Type to search, Enter to choose, Esc to leave", &lines, place)? else {
            return Ok(None);
        };
        let Some(row) = chosen.checked_sub(1).map(|index| &rows[index]) else {
            return Ok(Some(choices));
        };
        place = chosen;
        person.tell(&match &row.heading {
            Some(_) => lines[chosen].clone(),
            None => objects::details(assessment, row.findings[0], colour),
        });
        let is_open = |fate: &Fate| match fate {
            Fate::Skip => menu.may_skip,
            Fate::Save => row.findings.iter().any(|finding| finding.can_be_saved),
            Fate::Destroy => true,
        };
        let fates = [Fate::Skip, Fate::Save, Fate::Destroy]
            .into_iter()
            .filter(is_open)
            .collect_vec();
        let meanings = fates
            .iter()
            .map(|fate| format!("{fate:<8} {}", fate.meaning()))
            .collect_vec();
        if let Some(index) = person.choose("What should happen", &meanings, 0)? {
            row.findings
                .iter()
                .for_each(|finding| choices.set(finding, fates[index]));
        }
    }
}

impl Fate {
    fn meaning(self) -> &'static str {
        match self {
            Self::Skip => "leave it as it is",
            Self::Save => "take a snapshot first, where there is one",
            Self::Destroy => "go ahead as planned",
        }
    }
}

impl ReviewChoices {
    fn set(&mut self, finding: &Finding, fate: Fate) {
        let (address, label) = (&finding.hazard.address, finding.hazard.label());
        self.skip.remove(address);
        self.save.remove(&label);
        match fate {
            Fate::Skip => self.skip.extend([address.clone()]),
            Fate::Save => self.save.extend(finding.can_be_saved.then_some(label)),
            Fate::Destroy => {}
        }
    }

    fn fate(&self, finding: &Finding) -> Fate {
        if self.skip.contains(&finding.hazard.address) {
            Fate::Skip
        } else if finding.will_be_saved() || self.save.contains(&finding.hazard.label()) {
            Fate::Save
        } else {
            Fate::Destroy
        }
    }

    fn line(&self, row: &ReviewRow) -> String {
        let finding = row.findings[0];
        match &row.heading {
            Some(heading) => format!("{heading} ({})", counted(row.findings.len(), "object")),
            None if finding.tier == Tier::Critical => {
                format!("  {:<8} CRITICAL {}", self.fate(finding), finding.hazard.label())
            }
            None => format!("  {:<8} {}", self.fate(finding), finding.hazard.label()),
        }
    }

    /// Returns the list's first line, which counts the choices so far, and ends the review when it is chosen.
    fn done(&self, assessment: &Assessment) -> String {
        let objects = assessment.verdict.pending().unique_by(|finding| finding.hazard.label());
        let fates = objects.map(|finding| self.fate(finding)).collect_vec();
        let count = |fate: Fate| format!("{fate} {}", fates.iter().filter(|other| **other == fate).count());
        format!(
            "Done: {}",
            [Fate::Destroy, Fate::Save, Fate::Skip].map(count).join(", ")
        )
    }
}
