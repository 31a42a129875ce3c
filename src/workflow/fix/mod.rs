//! `fix` for any number of roots: rehearse, show, ask once, repair, and plan again.

pub mod command;
pub mod commit;
pub mod rehearsal;
pub mod remainder;
pub mod search;
pub mod trials;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use anyhow::Result;
use rehearsal::Stage;

use super::examine::Examined;
use crate::engine::assessment::{Case, Standard};
use crate::engine::diagnosis::moves::Move;
use crate::engine::diagnosis::vouching::StatedMove;
use crate::engine::policy::verdict::Outcome;
use crate::engine::repair;
use crate::engine::repair::blocks::Method;
use crate::engine::repair::{Proposal, Repair, edit};
use crate::model::address::Address;
use crate::store::Store;
use crate::sys::interrupt;
use crate::sys::text::{counted, printable, printable_lines, some_of};
use crate::terraform::root::Root;
use crate::terraform::{discover, terragrunt};
use crate::ui::progress::in_parallel;
use crate::ui::prompt::Person;
use crate::ui::report::repair::{candidate_question, paragraph, preview};
use crate::{EXIT_ERROR, EXIT_REFUSED};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub dry_run: bool,
    pub yes: bool,
    pub adopt_triggers: bool,
    pub edit_state: bool,
    /// At the gate, the apply that follows reports on what is left.
    pub at_gate: bool,
}

/// One root with its rehearsed repair.
pub struct Patient {
    root: Root,
    standard: Standard,
    is_encrypted: bool,
    proposal: Proposal,
    method: Method,
    /// Why the state may not be edited: the rules that would stop applying.
    unprotected: Vec<String>,
    targeted: Option<BTreeSet<Address>>,
}

pub struct Session<'a> {
    pub store: &'a Store,
    pub options: Options,
    pub jobs: NonZeroUsize,
    pub show: &'a (dyn Fn(&str) + Sync),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Repaired,
    /// Needed no repair, or would pass after one in a dry run.
    Passes,
    RepairedInPart,
    StillRefused,
    Failed,
}

#[derive(Clone, Copy)]
pub struct Consent {
    moves: bool,
    adoptions: bool,
}

impl Session<'_> {
    /// Adds the moves that the user states, and at a terminal those that they agree to. `--yes` never covers these.
    pub fn vouch(&self, examined: &mut Examined, stated: &[StatedMove], name_in_fleet: Option<&String>) -> Result<()> {
        let Case { plan, diagnosis, .. } = &mut examined.case;
        if plan.destroyed().next().is_none() {
            return Ok(());
        }
        let mut pairs = Vec::new();
        for stated in stated {
            match stated.pairs(plan) {
                Ok(found) => pairs.extend(found),
                // In a fleet, a move is for the roots that have such an object.
                Err(_) if name_in_fleet.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        diagnosis.vouch_for(plan, &pairs)?;
        let Some(person) = Person::at_terminal().filter(|_| !self.options.dry_run) else { return Ok(()) };
        for group in diagnosis.candidates.clone() {
            person.tell(&candidate_question(&group, name_in_fleet));
            if person.agrees(if group.len() == 1 { "Is it the same object?" } else { "Are they the same objects?" })? {
                diagnosis.vouch_for(plan, &group)?;
            }
        }
        Ok(())
    }

    pub fn rehearse(&self, examined: Examined) -> Result<Patient> {
        let Examined { root, standard, case, planned_on, is_encrypted, targeted } = examined;
        let is_encrypted = is_encrypted || discover::uses_encryption(&root.directory());
        let stage = Stage { root: &root, standard: &standard, store: self.store, is_encrypted };
        let proposal = search::propose(&stage, case, planned_on.as_ref(), targeted.as_ref())?;
        let is_targeted = |address| targeted.as_ref().is_none_or(|targeted| targeted.contains(address));
        let method = match (&proposal.moved, &proposal.base) {
            (Some(moved), _) if self.options.edit_state => Method::state_edit(&moved.moves, None),
            (Some(moved), _) if terragrunt::is_copy(&root.directory()) => {
                Method::state_edit(&moved.moves, Some("Terragrunt regenerates this directory"))
            }
            (Some(moved), _) if !moved.moves.iter().all(|step| is_targeted(&step.from) && is_targeted(&step.to)) => {
                Method::state_edit(&moved.moves, Some("Terraform would not plan them with your -target"))
            }
            (Some(moved), Some(base)) => {
                Method::choose(&moved.moves, &proposal.before.plan, &edit::addresses(&base.json()?), root.release()?)
            }
            _ => Method::default(),
        };
        // A moved block takes the protection along. A state edit leaves no trace that a rule could follow.
        let edits = method.state_moves.iter().map(|step| (&step.from, &step.to));
        let unprotected = standard.protections_left_behind(&proposal.before.plan, edits);
        Ok(Patient { root, standard, is_encrypted, proposal, method, unprotected, targeted })
    }

    /// Returns the worst ending.
    pub fn run(&self, patients: &[(String, Result<Patient>)]) -> Result<Ending> {
        interrupt::check()?;
        let ready = || patients.iter().filter_map(|(name, patient)| Some((name.as_str(), patient.as_ref().ok()?)));
        let is_fleet = patients.len() > 1;
        self.show_grouped(is_fleet, ready().map(|(name, patient)| (name, patient.preview())));
        let consent = self.ask(&ready().map(|(_, patient)| patient).collect::<Vec<_>>())?;

        let treated = in_parallel("repairing", patients.iter().collect(), self.jobs, |(_, patient)| match patient {
            Ok(patient) => self.treat(patient, consent),
            Err(error) => commit::Treated::failed(error),
        });
        self.show_grouped(
            is_fleet,
            patients.iter().zip(&treated).map(|((name, _), treated)| (name.as_str(), treated.text.clone())),
        );
        for ((name, patient), treated) in patients.iter().zip(&treated) {
            if let (Ok(patient), Some(undo)) = (patient, &treated.undo) {
                let said = self.offer_undo(name, patient, undo).unwrap_or_else(|error| error_text(&error));
                if !said.is_empty() {
                    (self.show)(&said);
                }
            }
        }
        if is_fleet {
            let words = [
                (Ending::Repaired, "repaired"),
                (Ending::RepairedInPart, "repaired in part"),
                (Ending::Passes, "would pass"),
                (Ending::StillRefused, "still refused"),
                (Ending::Failed, "failed"),
            ];
            let counts =
                words.map(|(ending, word)| (treated.iter().filter(|treated| treated.ending == ending).count(), word));
            let counts: Vec<String> =
                counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
            (self.show)(&format!("\n{}: {}", counted(patients.len(), "root"), counts.join(", ")));
        }
        Ok(treated.iter().map(|treated| treated.ending).max().unwrap_or(Ending::Passes))
    }

    fn ask(&self, patients: &[&Patient]) -> Result<Consent> {
        let Options { dry_run, yes, adopt_triggers, .. } = self.options;
        let patients: Vec<_> = patients.iter().filter(|patient| patient.unprotected.is_empty()).collect();
        let moved = patients.iter().filter(|patient| patient.proposal.moved.is_some()).count();
        let can_adopt = patients.iter().any(|patient| patient.proposal.adopted.is_some());
        let person = Person::at_terminal().filter(|_| !dry_run);
        let agrees = |question: &str, flag: &str| match &person {
            Some(person) => person.agrees(question),
            None => {
                (self.show)(&format!(
                    "\n{question} To agree, run this again with {flag}{}.",
                    if dry_run { "" } else { ", or in a terminal" }
                ));
                Ok(false)
            }
        };
        let question =
            if moved > 1 { format!("Make the moves in {moved} roots?") } else { "Make these moves?".to_owned() };
        let moves = moved == 0 || yes || dry_run || agrees(&question, "--yes")?;
        let is_open = can_adopt && (moves || person.is_none());
        Ok(Consent {
            moves,
            adoptions: is_open && (adopt_triggers || agrees("Adopt the new values?", "--adopt-triggers")?),
        })
    }

    /// Roots with the same text share it.
    fn show_grouped<'a>(&self, is_fleet: bool, texts: impl Iterator<Item = (&'a str, String)>) {
        let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
        for (name, text) in texts.filter(|(_, text)| !text.is_empty()) {
            match groups.iter_mut().find(|(_, other)| *other == text) {
                Some((names, _)) => names.push(name),
                None => groups.push((vec![name], text)),
            }
        }
        for (names, text) in groups {
            let title =
                if is_fleet { paragraph(&format!("== {}", some_of(names, usize::MAX))) + "\n" } else { String::new() };
            (self.show)(&format!("\n{title}{text}"));
        }
    }
}

impl Patient {
    fn preview(&self) -> String {
        let locks = self.root.flags.switch("lock") != Some(false)
            && self.root.backend().is_ok_and(|backend| backend.is_none_or(|backend| backend.locks()));
        preview(&self.proposal, &self.method, locks)
    }

    /// For the user's own plan, given an ordinary one of the state after `moves`.
    fn outcome(&self, case: &Case, moves: &[Move]) -> Outcome {
        let Some(targeted) = &self.targeted else { return case.verdict.outcome() };
        let origin = repair::origin(case, moves);
        let is_refused =
            case.verdict.pending().any(|finding| targeted.contains(&origin(&case.change(finding).address)));
        if is_refused { Outcome::Refused } else { Outcome::Clear }
    }

    fn chosen(&self, consent: Consent) -> Option<&Repair> {
        let adopted = self.proposal.adopted.as_ref().filter(|_| consent.adoptions);
        adopted.or(self.proposal.moved.as_ref()).filter(|repair| consent.moves || repair.moves.is_empty())
    }

    fn stage<'a>(&'a self, store: &'a Store) -> Stage<'a> {
        Stage { root: &self.root, standard: &self.standard, store, is_encrypted: self.is_encrypted }
    }
}

impl Ending {
    fn of(outcome: Outcome, is_repaired: bool) -> Self {
        match (outcome, is_repaired) {
            (Outcome::Refused, true) => Self::RepairedInPart,
            (Outcome::Refused, false) => Self::StillRefused,
            (_, true) => Self::Repaired,
            (_, false) => Self::Passes,
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Repaired | Self::Passes => 0,
            Self::RepairedInPart | Self::StillRefused => EXIT_REFUSED,
            Self::Failed => EXIT_ERROR,
        }
    }
}

fn error_text(error: &anyhow::Error) -> String {
    format!("tfguard: {}", printable_lines(&format!("{error:#}")))
}

fn printable_path(path: &std::path::Path) -> String {
    printable(&path.to_string_lossy())
}
