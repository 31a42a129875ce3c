//! What `fix` shows: the rehearsed repair before it is made, and what came of it.

use std::collections::HashSet;
use std::path::Path;

use crate::core::{LostProtection, Operation};
use crate::describe::{AdviceText, input_line};
use crate::diagnosis::{CauseKind, Evidence, Sameness};
use crate::diff::Wording;
use crate::explain::{Assessment, adoption};
use crate::model::{Address, attribute_path, counted, printable, printable_lines, some_of};
use crate::repair::{By, Duplicate, Method, Objection, Proposal, Repair, Retyping, Rework, Status, lifting};
use crate::report::Page;

/// Two addresses share a line if, with the indent and the arrow, they fit 80 columns.
const LONGEST_PAIR: usize = 74;
const MOST_BLOCKS: usize = 10;

/// Returns the text that shows a rehearsed repair. `home` is the module that new blocks are written to, or `None` for
/// the root's own directory. `locks` is true if the backend locks the state.
pub fn preview(proposal: &Proposal, method: &Method, home: Option<&Path>, locks: bool) -> String {
    let mut page = Page::default();
    for objection in &proposal.dropped {
        page.prose(&format!(
            "Dropped after a trial on a copy of the state: {}",
            objection_text(objection)
        ));
    }
    if let Some(repair) = &proposal.moved {
        page.gap();
        add_steps(&mut page, repair);
        outcome(&mut page, "Tried on a copy of the state", &proposal.before, repair);
        let doomed: HashSet<&Address> = proposal.before.plan.destroyed().map(|change| &change.address).collect();
        let exposed: Vec<String> = repair
            .moves
            .iter()
            .filter(|step| step.makes_room() && !doomed.contains(&step.from))
            .map(|step| step.from.to_string())
            .collect();
        if !exposed.is_empty() {
            page.prose(&format!("Take care: what is now at {} has left the list. The plan would have turned it into its neighbour; after the moves it is the one deleted.", some_of(exposed, 5)));
        }
        if proposal
            .before
            .diagnosis
            .causes
            .iter()
            .any(|cause| cause.kind == CauseKind::IndexShift)
        {
            page.gap();
            page.prose("count tells instances apart by their place in the list, so this comes back with the next insertion. With for_each, keyed by a name, it cannot; `tfguard fix` moves the instances to their keys when you switch.");
        }
    }
    if let Some(repair) = &proposal.adopted {
        page.gap();
        page.prose("These new values can be written into the state. That declares that nothing needs replacing because of them, which only you can know:");
        let plan = &proposal
            .moved
            .as_ref()
            .map_or(&proposal.before, |moved| &moved.after)
            .plan;
        for adoption in &repair.adoptions {
            page.verbatim("  ", &adoption.change.name);
            page.indented(
                "      ",
                &Wording::new(plan, &adoption.change).change_at(&attribute_path(&adoption.attribute), 60),
            );
        }
        let still_replaced: HashSet<&Address> = repair.after.plan.destroyed().map(|change| &change.address).collect();
        let spared = plan
            .destroyed()
            .filter(|change| !still_replaced.contains(&change.address));
        let skipped = adoption::provisioners(plan, spared);
        if !skipped.is_empty() {
            page.prose("These provisioners will then not run, now or later:");
            skipped.iter().for_each(|provisioner| page.verbatim("  ", provisioner));
        }
        outcome(&mut page, "Tried with them in the state", &proposal.before, repair);
    }
    page.gap();
    let rework = proposal.moved.as_ref().map(|repair| &repair.rework);
    let file = home.map_or_else(
        || "a new file".to_owned(),
        |home| format!("a new file in the module {}", home.display()),
    );
    for (directory, blocks) in lifting::place(&method.blocks, &proposal.before.plan) {
        let file = if directory == Path::new("") {
            file.clone()
        } else {
            format!("a new file in the module {}", directory.display())
        };
        page.prose(&format!(
            "{} will be written to {file}, for you to review and commit:",
            counted(blocks.len(), "moved block")
        ));
        for (from, to) in blocks.iter().take(MOST_BLOCKS) {
            page.verbatim("  ", &format!("{from} → {to}"));
        }
    }
    if rework.is_some_and(|rework| !rework.blocks().is_empty()) {
        page.prose(&format!(
            "The blocks that change types will be written to {file}, for you to review and commit."
        ));
    }
    if !method.state_moves.is_empty() || proposal.adopted.is_some() || rework.is_some_and(Rework::edits_the_state) {
        if let Some(why) = &method.why_state {
            page.prose(&format!("moved blocks cannot serve here: {why}."));
        }
        page.prose("The state will be backed up and edited. A state edit takes effect at once for every branch, so make it when this change is merged.");
        if !locks {
            page.prose("Warning: this backend does not lock. Make sure that nobody else is writing the state.");
        }
    }
    page.finish()
}

fn add_steps(page: &mut Page, repair: &Repair) {
    if !repair.moves.is_empty() {
        page.prose(&format!("{}:", counted(repair.moves.len(), "move")));
    }
    for step in &repair.moves {
        add_pair(page, &step.from, &step.to);
        page.indented("      ", &evidence_text(&step.evidence));
    }
    if !repair.rework.retypes.is_empty() {
        page.prose(&format!(
            "{} under a new type:",
            counted(repair.rework.retypes.len(), "object")
        ));
    }
    for Retyping { retype, by, .. } in &repair.rework.retypes {
        add_pair(page, &retype.from, &retype.to);
        let how = match (by, &retype.import_id) {
            (By::MovedBlock, _) => "by a moved block".to_owned(),
            (By::ImportBlock, Some(id)) => format!("by removed and import blocks, with the id {id}"),
            _ => "in the state".to_owned(),
        };
        page.indented("      ", &how);
    }
    for Duplicate { stored, survivor } in &repair.rework.forgotten {
        page.prose(&format!("{stored} is forgotten. {survivor} goes on managing it."));
    }
}

pub fn add_pair(page: &mut Page, from: &Address, to: &Address) {
    let (from, to) = (from.to_string(), to.to_string());
    if from.len() + to.len() <= LONGEST_PAIR {
        page.verbatim("  ", &format!("{from} → {to}"));
    } else {
        page.verbatim("  ", &from);
        page.verbatim("  → ", &to);
    }
}

fn objection_text(objection: &Objection) -> String {
    let few = |objects: &[String]| some_of(objects, 3);
    match objection {
        Objection::Destroys(objects) => {
            format!(
                "a repair that would destroy {}, which the plan now leaves alone.",
                few(objects)
            )
        }
        Objection::LosesTrackOf(objects) => {
            format!("a repair after which Terraform would lose track of {}.", few(objects))
        }
        Objection::SavesNothing(objects) => format!("a repair that saves nothing ({}).", few(objects)),
        Objection::ReplacedAllTheSame(objects) => format!("moving {}, which is replaced all the same.", few(objects)),
        Objection::RetypeFailed(from, why) => format!("giving {from} its new type: {why}"),
        Objection::HasAnotherProvider(address) => format!(
            "forgetting {address}, whose double has another provider configuration, and so may be another object."
        ),
        Objection::AdoptionSavesNothing => "writing the new values into the state saves nothing.".to_owned(),
        Objection::AdoptionFailed(error) => format!("writing the new values into the state: {error}"),
    }
}

pub fn blocked_by_rules(lost: &[LostProtection]) -> String {
    let reasons: String = lost
        .iter()
        .map(|lost| format!("\n  {}.", printable(&lost.to_string())))
        .collect();
    format!(
        "Nothing was changed, because editing the state would switch a protection off:{reasons}\nThen run this again."
    )
}

pub fn disagreement(before: &Assessment, rehearsed: &Assessment, real: &Assessment) -> String {
    let (expected, found) = (before_and_after(before, rehearsed), before_and_after(before, real));
    paragraph(&format!(
        "The real plan disagrees with the trial on a copy. Trial: {expected}. Real: {found}."
    ))
}

pub fn failure_text(error: &anyhow::Error) -> String {
    format!("tfguard: {}", printable_lines(&format!("{error:#}")))
}

/// Returns each distinct text once. If there are several roots, a title names the roots that share it.
pub fn grouped<'a>(is_fleet: bool, texts: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
    let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
    for (name, text) in texts.filter(|(_, text)| !text.is_empty()) {
        match groups.iter_mut().find(|(_, other)| *other == text) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], text)),
        }
    }
    let title = |names: &[&str]| {
        if is_fleet {
            paragraph(&format!("== {}", names.join(", "))) + "\n"
        } else {
            String::new()
        }
    };
    groups
        .iter()
        .map(|(names, text)| format!("\n{}{text}", title(names)))
        .collect()
}

pub fn fleet_summary(statuses: &[Status]) -> String {
    let words = [
        (Status::Repaired, "repaired"),
        (Status::RepairedInPart, "repaired in part"),
        (Status::Passes, "would pass"),
        (Status::StillRefused, "still refused"),
        (Status::Failed, "failed"),
    ];
    let counts = words.map(|(wanted, word)| (statuses.iter().filter(|status| **status == wanted).count(), word));
    let parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    format!("\n{}: {}", counted(statuses.len(), "root"), parts.join(", "))
}

pub fn evidence_text(evidence: &Evidence) -> String {
    match evidence {
        Evidence::Values {
            same_name,
            refers_to,
            equal,
            differing,
        } => {
            let mut parts = Vec::new();
            parts.extend(same_name.as_ref().map(|path| format!("same {path}")));
            parts.extend(refers_to.as_ref().map(|other| format!("refers to {other}")));
            if !differing.is_empty() {
                parts.push(format!("differs only in {}", differing.join(", ")));
            } else if *equal > 0 {
                parts.push("every known value is equal".to_owned());
            }
            parts.join("; ")
        }
        Evidence::Module(module) => format!("same place in {module}, which moved as a whole"),
        Evidence::UsedBy(user) => format!("{user} uses it, before and after"),
        Evidence::ChangedName {
            attribute, sameness, ..
        } => match sameness {
            Sameness::Words => format!("{attribute} changes, but keeps its words"),
            Sameness::Label(label) => format!("{attribute} changes, but it has the same name in {label}"),
            Sameness::User(user) => format!("{attribute} changes, but {user} uses it, before and after"),
        },
        Evidence::ShiftsWithSiblings => "shifts with the other instances; every known value is equal".to_owned(),
        Evidence::MakesRoom => "no longer declared; it is deleted there".to_owned(),
        Evidence::Vouched => "you say that it is the same".to_owned(),
    }
}

pub fn candidate_question(group: &[(Address, Address)], root: Option<&String>) -> String {
    let mut page = Page::default();
    let place = root.map(|name| format!("In {name}: ")).unwrap_or_default();
    page.prose(&format!("{place}This may be a rename, but nothing in the plan shows it. If it is not, the move would hand the old object's data or secret to the new one."));
    for (from, to) in group {
        page.verbatim("  ", &format!("{from} → {to}"));
    }
    format!("\n{}", page.finish())
}

/// Compares two plans in a phrase such as "destroys 0 instead of 8, and creates 2".
pub fn before_and_after(before: &Assessment, after: &Assessment) -> String {
    format!(
        "destroys {} instead of {}, and creates {}",
        after.destroyed().count(),
        before.destroyed().count(),
        after.plan.created().count()
    )
}

pub fn staging(command: Option<&str>, replaced_in_place: &[String]) -> String {
    let mut page = Page::default();
    if let Some(command) = command {
        page.prose("To bring up the new objects first, and drain the old ones before they go (a trial shows that it destroys nothing, but no plan can show that names and quotas allow both):");
        page.verbatim("  ", command);
    }
    if !replaced_in_place.is_empty() {
        page.prose(&format!(
            "A replacement at one address ({}) cannot be staged. If old and new can exist together, lifecycle {{ create_before_destroy = true }} makes the new one first (this was not tried).",
            some_of(replaced_in_place, 2)
        ));
    }
    page.finish()
}

pub fn paragraph(text: &str) -> String {
    let mut page = Page::default();
    page.prose(text);
    page.finish()
}

fn outcome(page: &mut Page, lead: &str, before: &Assessment, repair: &Repair) {
    page.gap();
    page.prose(&format!("{lead}: {}.", before_and_after(before, &repair.after)));
    if let Some(trial) = &repair.with_inputs {
        page.prose("The moves only help together with these lines, which you have to write:");
        for change in &trial.changes {
            let AdviceText { text, code } = input_line(&before.plan.config, &change.input, &change.value);
            page.hanging("  ", "  ", &text);
            page.verbatim("    ", &code.concat());
        }
        page.prose(&format!("Tried with them: {}.", before_and_after(before, &trial.after)));
    }
    let arrivals: HashSet<Address> = repair.relocations().into_iter().map(|step| step.to).collect();
    let updated = repair
        .at_best()
        .plan
        .changes
        .iter()
        .filter(|change| change.operation == Operation::Update);
    let updated: Vec<&String> = updated
        .filter(|change| arrivals.contains(&change.address))
        .map(|change| &change.name)
        .collect();
    if !updated.is_empty() {
        page.hanging("", "  ", &format!("Then updated in place: {}", some_of(updated, 5)));
    }
    let remaining: Vec<String> = repair
        .still_destroyed()
        .into_iter()
        .map(|(address, _)| address.to_string())
        .collect();
    if !remaining.is_empty() {
        page.hanging("", "  ", &format!("Still destroyed: {}", some_of(remaining, 20)));
    }
}
