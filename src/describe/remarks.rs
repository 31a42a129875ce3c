//! This module has the sentences that are shared by a refusal, the prompt, and the forecast that ends `plan` and
//! `check`.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::core::{Finding, Lapse, Verdict, count_objects};
use crate::explain::{AdoptionOffer, Assessment};
use crate::model::{counted, some_of};
use crate::report::Page;

const MOST_NAMES: usize = 5;

/// Adds the reasons why the consent that was given is not enough.
pub fn add_shortfalls(page: &mut Page, assessment: &Assessment, pending: &[&Finding]) {
    let verdict = &assessment.verdict;
    let (gated, uncovered) = (verdict.gated_objects(), count_objects(pending.iter().copied()));
    if uncovered < gated {
        page.prose(&format!(
            "Consent covers {} of {}. Not covered: {}.",
            gated - uncovered,
            counted(gated, "object"),
            names(pending)
        ));
    }
    if verdict.has_a_situation && verdict.findings.iter().any(|finding| finding.overridden) {
        page.prose("Naming objects in TFGUARD_ALLOW is not enough here. Only the plan's id is.");
    }
    for selector in &verdict.idle_selectors {
        let why = if selector.starts_with("plan:") {
            format!(", whose id is {}", verdict.plan_id)
        } else {
            String::new()
        };
        page.prose(&format!("TFGUARD_ALLOW: {selector} matches nothing in this plan{why}."));
    }
    for (place, lapse) in &verdict.lapsed {
        let why = match lapse {
            Lapse::Spent => "counts only once, and an apply on this state has used it or is using it now".to_owned(),
            Lapse::Unrecorded => "does not count while the team's record cannot be read and written, since it could be used twice. Try again once the remote answers, or go another way".to_owned(),
            Lapse::LockedOut(why) => format!("does not count, because {why}"),
            Lapse::Ended(until) => format!("ended on {until}"),
            Lapse::OtherState if assessment.state.name.is_none() => {
                "may be for another state or workspace, and plan JSON does not say".to_owned()
            }
            Lapse::OtherState => "is for another state or workspace".to_owned(),
        };
        page.prose(&format!("The approval of this plan in {place} {why}."));
    }
    for selector in &verdict.broad_selectors {
        page.prose(&format!(
            "TFGUARD_ALLOW: {selector} does not cover critical objects. Name them by type, address or plan id."
        ));
    }
}

/// Adds the messages of the policy's rules for these findings, each once.
pub fn add_messages(page: &mut Page, pending: &[&Finding]) {
    let messages: BTreeSet<&str> = pending
        .iter()
        .filter_map(|finding| finding.message.as_deref())
        .collect();
    for line in messages.into_iter().flat_map(str::lines) {
        page.hanging("The policy says: ", "  ", line);
    }
}

pub fn adoption_offer(adoption: &AdoptionOffer) -> String {
    let offer = format!(
        "If nothing needs replacing, `fix` can write the new {} into the state.",
        adoption.attribute
    );
    match &adoption.skipped_provisioners[..] {
        [] => offer,
        skipped => format!(
            "{offer} These provisioners would then not run: {}.",
            some_of(skipped, 3)
        ),
    }
}

/// Adds which objects a snapshot will save, and a warning about the data that nothing saves.
/// `saving` holds the labels of the objects that a person has asked to save, beyond those that the policy saves.
pub fn add_data_warning(page: &mut Page, verdict: &Verdict, saving: &BTreeSet<String>) {
    let saved = verdict.saved().chain(
        verdict
            .saveable()
            .filter(|finding| saving.contains(&finding.hazard.label())),
    );
    let saved: Vec<&Finding> = saved.collect();
    if !saved.is_empty() {
        page.prose(&format!("A snapshot will save {} before the apply.", names(&saved)));
    }
    if let Some(warning) = data_warning(verdict, saving) {
        page.prose(&warning);
    }
}

pub fn data_warning(verdict: &Verdict, saving: &BTreeSet<String>) -> Option<String> {
    let unsaved: Vec<&Finding> = verdict
        .unsaved()
        .filter(|finding| !saving.contains(&finding.hazard.label()))
        .collect();
    if unsaved.is_empty() {
        None
    } else if verdict.saved().next().is_none() && saving.is_empty() {
        Some("A backup saves the state, not the data: what is lost above stays lost.".to_owned())
    } else {
        Some(format!(
            "Nothing saves the data of {}, which stays lost.",
            names(&unsaved)
        ))
    }
}

/// True if the findings include a loss, and every loss destroys its object. Findings about the whole run, such as a
/// wrong account, do not count.
pub fn destroys<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> bool {
    let mut losses = findings
        .into_iter()
        .filter(|finding| !finding.hazard.effect.is_of_the_situation())
        .peekable();
    losses.peek().is_some() && losses.all(|finding| finding.hazard.effect.destroys())
}

pub fn names(findings: &[&Finding]) -> String {
    some_of(
        findings.iter().map(|finding| finding.hazard.label()).unique(),
        MOST_NAMES,
    )
}
