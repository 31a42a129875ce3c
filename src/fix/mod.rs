//! Runs `tfguard fix` on one or more roots. It plans each, tries the repairs on a copy of the state, shows them, asks
//! for one confirmation, makes them, and plans again.

mod assessed;
mod commit;
mod planned;
mod preview;
mod questions;
mod rehearsal;
mod remainder;
mod reworking;
mod search;
mod session;
mod transfers;
mod trials;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::model::Failure;
use crate::platform::{EXIT_ERROR, EXIT_REFUSED, in_parallel, interrupt, while_showing};
use crate::repair::Status;
use crate::terraform::{Flags, Host, Planning, Workdir, variables};
use commit::RepairOutcome;
use planned::PlannedRepair;
use preview::{failure_text, fleet_summary, grouped};
use session::{Named, Session};

pub use assessed::AssessedRoot;
#[cfg(test)]
pub use preview::evidence_text;
pub use session::Choices;
pub use transfers::{RootId, finding};

pub fn run(host: Host, directories: &[PathBuf], planning: &Planning, choices: Choices) -> Result<u8> {
    let directories = planning.expand(host, directories)?;
    let flags = planning.flags(host)?;
    let jobs = planning.jobs;
    let session = Session {
        host,
        choices,
        at_gate: false,
        jobs,
    };
    let is_fleet = directories.len() > 1;

    let roots = in_parallel("preparing", directories, jobs, |directory| {
        (
            directory.to_string_lossy().into_owned(),
            root(&session, planning, &directory, &flags),
        )
    });
    session.finish_transfers(
        &roots
            .iter()
            .filter_map(|(_, root)| root.as_ref().ok())
            .collect::<Vec<_>>(),
    )?;
    let mut roots: Vec<Named<AssessedRoot>> = in_parallel("planning", roots, jobs, |(name, root)| {
        (
            name,
            root.and_then(|root| AssessedRoot::plan(host, root)?.widened(host)),
        )
    });
    let unmade = session.transfer(&mut roots, &session.choices.moves)?;
    for (name, assessed) in &mut roots {
        if let Ok(root) = assessed
            && let Err(error) = session.vouch(root, &session.choices.moves, is_fleet.then_some(name))
        {
            *assessed = Err(error);
        }
    }
    let mut repairs = in_parallel("trying repairs", roots, jobs, |(name, assessed)| {
        (name, assessed.and_then(|root| session.rehearse(root)))
    });
    if !is_fleet && repairs[0].1.is_err() {
        return repairs.remove(0).1.map(|_| EXIT_ERROR);
    }
    session.settle_blocks(
        repairs
            .iter_mut()
            .filter_map(|(_, planned)| planned.as_mut().ok())
            .collect(),
    )?;
    let statuses = [session.repair(&repairs, is_fleet)?, unmade].concat();
    if is_fleet {
        session.show(fleet_summary(&statuses));
    }
    Ok(match worst(statuses) {
        Status::Repaired | Status::Passes => 0,
        Status::RepairedInPart | Status::StillRefused => EXIT_REFUSED,
        Status::Failed => EXIT_ERROR,
    })
}

/// Runs `fix` for one root, when the user types `fix` at the prompt of a refused apply.
pub fn at_the_gate(host: Host, assessed: AssessedRoot) -> Result<Status> {
    let session = Session {
        host,
        choices: Choices::default(),
        at_gate: true,
        jobs: NonZeroUsize::MIN,
    };
    let mut assessed = while_showing("planning", || assessed.widened(host))?;
    session.vouch(&mut assessed, &[], None)?;
    let mut planned = while_showing("trying the repair", || session.rehearse(assessed))?;
    session.settle_blocks(vec![&mut planned])?;
    session.repair(&[(".".to_owned(), Ok(planned))], false).map(worst)
}

fn worst(statuses: Vec<Status>) -> Status {
    statuses.into_iter().max().unwrap_or(Status::Passes)
}

fn root(session: &Session, planning: &Planning, directory: &Path, flags: &Flags) -> Result<Workdir> {
    let mut root = planning.root(session.host, directory, flags)?;
    root.plans.reads.expect_reuse();
    ensure!(
        !root.stated.has_mock_inputs,
        Failure::new("a dependency has no outputs yet, and a repair must not go by its mock outputs")
            .hint("apply the dependency first")
    );
    if let Some(file) = &session.choices.vars_from {
        let saved = session
            .host
            .runner
            .show(&root, &session.host.runner.open_file(&root, file)?)?;
        root = root.with_flags(root.flags.after([variables::as_in(&saved)?]));
    }
    Ok(root)
}

impl Session<'_> {
    /// Shows the rehearsed repairs, asks, and makes them. Returns each root's status.
    fn repair(&self, repairs: &[Named<PlannedRepair>], is_fleet: bool) -> Result<Vec<Status>> {
        interrupt::check()?;
        let ready = || {
            repairs
                .iter()
                .filter_map(|(name, planned)| Some((name.as_str(), planned.as_ref().ok()?)))
        };
        self.show_all(grouped(
            is_fleet,
            ready().map(|(name, planned)| (name, planned.preview())),
        ));
        let agreement = self.ask(ready().map(|(_, planned)| planned).collect())?;

        let outcomes = in_parallel(
            "repairing",
            repairs.iter().collect(),
            self.jobs,
            |(_, planned)| match planned {
                Ok(planned) => self.commit(planned, agreement),
                Err(error) => RepairOutcome::failed(error),
            },
        );
        let results = || repairs.iter().zip(&outcomes);
        self.show_all(grouped(
            is_fleet,
            results().map(|((name, _), outcome)| (name.as_str(), outcome.text.clone())),
        ));
        for ((name, planned), outcome) in results() {
            if let (Ok(planned), Some(undo)) = (planned, &outcome.undo) {
                self.offer_undo(name, planned, undo)
                    .unwrap_or_else(|error| self.show(failure_text(&error)));
            }
        }
        Ok(outcomes.iter().map(|outcome| outcome.status).collect())
    }
}
