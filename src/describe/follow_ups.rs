//! This module suggests the `fix` commands that need something from the user: their word that two objects are the same,
//! or an import id.

use crate::diagnosis::Retype;
use crate::explain::Assessment;
use crate::model::{Address, counted, shell_word};
use crate::report::{Commands, Page};

/// Adds the commands for possible renames, possible transfers and missing import ids, covering up to `most` of each.
/// `has_offered_the_rename` is true if the report already shows the command for the only possible rename.
pub fn add(page: &mut Page, assessment: &Assessment, commands: &Commands, most: usize, has_offered_the_rename: bool) {
    if !has_offered_the_rename {
        add_candidates(page, assessment, commands, most);
    }
    add_unproven_transfers(page, assessment, commands, most);
    add_lookups(page, assessment, commands, most);
}

/// Returns a `--move` flag for each pair, each with a space before it.
pub fn move_flags(pairs: &[(Address, Address)]) -> String {
    pairs
        .iter()
        .map(|(from, to)| format!(" --move {}", shell_word(format!("{from}={to}"))))
        .collect()
}

fn add_candidates(page: &mut Page, assessment: &Assessment, commands: &Commands, most: usize) {
    let groups = &assessment.diagnosis.candidates;
    if groups.is_empty() {
        return;
    }
    page.prose("Only you can know whether this is a rename. Where it is the same object, run:");
    for group in groups.iter().take(most) {
        page.verbatim("  ", &commands.fix_with(&move_flags(group)));
    }
    if groups.len() > most {
        page.indented(
            "  ",
            &format!("… and {} more, which `tfguard fix` lists", groups.len() - most),
        );
    }
    page.gap();
}

fn add_unproven_transfers(page: &mut Page, assessment: &Assessment, commands: &Commands, most: usize) {
    let links = assessment.links.given.iter().filter(|link| !link.is_proven).take(most);
    let flags: String = links
        .map(|link| format!(" --move {}", shell_word(format!("{}={}", link.from, link.to))))
        .collect();
    if !flags.is_empty() {
        page.prose("Only you can know whether the other root means the same object. If it does, run:");
        page.verbatim("  ", &commands.fix_with(&flags));
        page.gap();
    }
}

/// Adds the command that supplies the import ids which the plan lacks.
/// One command has them all, since the parts of one old object can only be imported together.
fn add_lookups(page: &mut Page, assessment: &Assessment, commands: &Commands, most: usize) {
    let lacking: Vec<&Retype> = assessment
        .diagnosis
        .retypes
        .iter()
        .filter(|retype| retype.lacks_its_id())
        .collect();
    if lacking.is_empty() {
        return;
    }
    let lead = format!(
        "The plan does not hold the id to import {} by.",
        counted(lacking.len(), "object")
    );
    if lacking.len() > most {
        page.prose(&format!("{lead} `tfguard fix` prints how to look each up."));
        return page.gap();
    }
    let flag = |(retype, number): (&&Retype, usize)| {
        let id = match &retype.lookup[..] {
            [] => format!("\"${{IMPORT_ID_{number}:?}}\""),
            words => format!("\"$({})\"", words.iter().map(shell_word).collect::<Vec<_>>().join(" ")),
        };
        format!(" --import {}{id}", shell_word(format!("{}=", retype.to)))
    };
    let how = if lacking.iter().all(|retype| !retype.lookup.is_empty()) {
        "This looks it up"
    } else {
        "Give it like this"
    };
    page.prose(&format!("{lead} {how}:"));
    page.verbatim(
        "  ",
        &commands.fix_with(&lacking.iter().zip(1..).map(flag).collect::<String>()),
    );
    page.gap();
}
