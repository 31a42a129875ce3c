//! The consent rule: whether a guarded command may run.
//!
//! `decide` is the only maker of a `Consent`, and `terraform::hand_over` runs no guarded command without one. `decide`
//! is pure, so it cannot prompt: it returns the question that it needs answered, and is called again with the answer.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use strum::IntoEnumIterator;

use crate::core::effect::{Effect, Tier};
use crate::core::policy::{Finding, Mode, Verdict, count_objects};
use crate::core::way::Way;
use crate::model::printable;

/// What is about to run.
pub enum Request<'a, P> {
    /// A saved plan, or a state command such as `state rm`. The verdict already takes the overrides into account.
    Plan {
        verdict: &'a Verdict,
        /// The ways that `backup --for` or `approve` has opened for this plan.
        granted: &'a [Way],
        /// The plan that the verdict is about. A state command has none.
        saved: Option<&'a Arc<P>>,
    },
    /// An apply on a backend that cannot save a plan, and so cannot be judged.
    Unjudged { mode: Mode, is_anything_forbidden: bool },
    /// Any command that runs under `TFGUARD_OFF=1`.
    SwitchedOff,
}

/// What the user has said so far; `None` for a question that has not been put.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    /// What the user typed when asked for the confirmation phrase. It is empty if nobody could be asked.
    pub typed: Option<String>,
    /// Why an unreviewed apply has to be made.
    pub reason: Option<String>,
    /// The labels of the objects whose data is to be saved first.
    pub saving: BTreeSet<String>,
    /// The answer to Terraform's own approval prompt. It is `Some(true)` wherever Terraform would not ask.
    pub yes: Option<bool>,
}

#[derive(Debug)]
pub enum Decision<'a, P> {
    Go(Consent<P>),
    /// Ask for the confirmation phrase. `phrase` is `None` if the policy does not accept one, in which case the prompt
    /// can still offer a repair.
    AskAtTheGate {
        phrase: Option<String>,
    },
    AskForAReason,
    AskTerraformsQuestion,
    /// Refuse the command because of these findings, which no consent covers.
    Refuse(Vec<&'a Finding>),
    Cancel,
}

/// What a consent lets run.
#[derive(Debug)]
pub enum Covers<P> {
    /// The apply of these very bytes, which are those that were judged.
    SavedPlan(Arc<P>),
    StateCommand,
    Unjudged,
}

/// Permission to run one command. `P` is a saved plan, whose format the core need not know.
#[derive(Debug)]
pub struct Consent<P> {
    covers: Covers<P>,
    ways: Vec<Way>,
    /// The consent holds only if the data of these objects is saved first.
    pub saving: BTreeSet<String>,
    pub reason: Option<String>,
}

/// The ways through that are worth naming in a refusal.
pub struct OpenWays {
    pub ways: Vec<Way>,
    /// True if no single way covers every finding.
    pub must_be_combined: bool,
}

pub fn decide<'a, P>(request: &Request<'a, P>, answers: &Answers) -> Decision<'a, P> {
    let (verdict, granted, saved) = match *request {
        Request::Plan {
            verdict,
            granted,
            saved,
        } => (verdict, granted, saved),
        Request::SwitchedOff
        | Request::Unjudged {
            mode: Mode::Warn,
            is_anything_forbidden: false,
        } => {
            return Decision::Go(Consent {
                covers: Covers::Unjudged,
                ways: Vec::new(),
                saving: BTreeSet::new(),
                reason: None,
            });
        }
        Request::Unjudged { .. } => return Decision::Refuse(Vec::new()),
    };
    let uncovered: Vec<&Finding> = verdict
        .pending()
        .filter(|finding| !granted.iter().any(|way| finding.accept.contains(way)))
        .collect();
    let needs_the_phrase = !uncovered.is_empty();
    if needs_the_phrase {
        let phrase = phrase(verdict, &uncovered);
        match &answers.typed {
            // A coding agent may have a terminal and type the phrase. So its unreviewed apply needs `tfguard approve`,
            // which refuses to work for an agent.
            _ if verdict.is_for_an_agent && verdict.is_unreviewed() => return Decision::Refuse(uncovered),
            None => return Decision::AskAtTheGate { phrase },
            Some(typed) if Some(typed) != phrase.as_ref() => return Decision::Refuse(uncovered),
            // The phrase also stands in for Terraform's own `yes`, which no other way does.
            Some(_) => {}
        }
        match answers.reason.as_deref().map(str::trim) {
            None if verdict.is_unreviewed() => return Decision::AskForAReason,
            Some("") => return Decision::Refuse(uncovered),
            _ => {}
        }
    } else {
        match answers.yes {
            None => return Decision::AskTerraformsQuestion,
            Some(false) => return Decision::Cancel,
            Some(true) => {}
        }
    }
    let is_used = |way: &Way| match way {
        Way::Confirm if needs_the_phrase => true,
        Way::Env => verdict.gated().any(|finding| finding.overridden),
        _ => granted.contains(way),
    };
    Decision::Go(Consent {
        covers: saved.cloned().map_or(Covers::StateCommand, Covers::SavedPlan),
        ways: Way::iter().filter(is_used).collect(),
        saving: answers.saving.clone(),
        reason: answers.reason.clone(),
    })
}

/// Returns the phrase for `tfguard approve`, which covers each finding that accepts a
/// confirmation, or `None` if none does.
pub fn phrase_for_approval(verdict: &Verdict) -> Option<String> {
    let confirmable: Vec<&Finding> = verdict
        .pending()
        .filter(|finding| finding.accept.contains(&Way::Confirm))
        .collect();
    phrase(verdict, &confirmable).filter(|_| !confirmable.is_empty())
}

/// Returns the phrase to type. It names the state and the worst loss, so that it cannot be typed from habit.
fn phrase(verdict: &Verdict, uncovered: &[&Finding]) -> Option<String> {
    if !uncovered.iter().all(|finding| finding.accept.contains(&Way::Confirm)) {
        return None;
    }
    let only_has = |effects: &[Effect]| verdict.losses().all(|finding| effects.contains(&finding.hazard.effect));
    let mut phrase = match count_objects(verdict.losses()) {
        _ if verdict.gated().any(|finding| finding.hazard.stands_for.is_some()) => "apply unread".to_owned(),
        0 => format!("change {}", verdict.gated_objects()),
        count if only_has(&[Effect::Orphan]) => format!("forget {count}"),
        count if only_has(&[Effect::Stop, Effect::Disarm, Effect::Revert, Effect::Unasked]) => {
            format!("change {count}")
        }
        count => format!("destroy {count}"),
    };
    if let Some(state) = verdict.state.in_short() {
        phrase += &format!(" in {state}");
    }
    // The phrase names the gravest critical object. Among equals it prefers a replacement or a harmful update to a
    // deletion, since a user who removes a block expects the deletion.
    let critical = uncovered
        .iter()
        .copied()
        .filter(|finding| finding.tier == Tier::Critical);
    let mildness = |finding: &&Finding| {
        (
            Reverse(finding.hazard.address.knowledge().gravity()),
            finding.hazard.effect == Effect::Delete,
        )
    };
    let worst = critical
        .min_by_key(mildness)
        .or(verdict.critical().min_by_key(mildness));
    if let Some(worst) = worst.filter(|worst| worst.hazard.stands_for.is_none()) {
        phrase += &format!(" including {}", worst.hazard.address_text);
    }
    Some(printable(&phrase))
}

/// Returns the ways that could let these findings through, or `None` if the policy forbids one outright.
pub fn open_ways(uncovered: &[&Finding]) -> Option<OpenWays> {
    if uncovered.iter().any(|finding| finding.accept.is_empty()) {
        return None;
    }
    let covers_all = |way: &Way| uncovered.iter().all(|finding| finding.accept.contains(way));
    let covers_some = |way: &Way| uncovered.iter().any(|finding| finding.accept.contains(way));
    let must_be_combined = !Way::iter().any(|way| covers_all(&way));
    let ways = Way::iter().filter(|way| {
        if must_be_combined {
            covers_some(way)
        } else {
            covers_all(way)
        }
    });
    Some(OpenWays {
        ways: ways.collect(),
        must_be_combined,
    })
}

impl<P> Consent<P> {
    pub fn covers(&self) -> &Covers<P> {
        &self.covers
    }

    pub fn ways(&self) -> &[Way] {
        &self.ways
    }
}
