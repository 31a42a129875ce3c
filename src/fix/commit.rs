//! Makes a rehearsed repair for real, plans again, and can take it back.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail};
use fs_err as fs;

use crate::backups::{Backup, Occasion, StateTransaction};
use crate::fix::planned::PlannedRepair;
use crate::fix::preview::{blocked_by_rules, disagreement, failure_text};
use crate::fix::session::{Agreement, Session};
use crate::model::{printable, shell_word};
use crate::platform::{FileKind, interrupt, write_atomically};
use crate::record::{Entry, Event, history};
use crate::repair::{Proposal, Repair, Status, agrees, inputs};
use crate::terraform::{State, units};

pub struct RepairOutcome {
    pub status: Status,
    pub text: String,
    /// Set if the real plan failed or disagreed with the rehearsal, so that the repair can be undone.
    pub undo: Option<Undo>,
}

/// What a repair has changed.
#[derive(Default)]
pub struct Undo {
    /// The backup from before the edit, and the state after it.
    pushed: Option<(Backup, State)>,
    files: Vec<PathBuf>,
    /// Those of `files` that were there before, or that lie in a module where other Terragrunt units may rely on them.
    shared_files: Vec<PathBuf>,
}

impl Undo {
    fn remove_its_own_files(&self) -> Result<()> {
        let mut own = self
            .files
            .iter()
            .filter(|file| !self.shared_files.contains(file) && file.exists());
        Ok(own.try_for_each(fs::remove_file)?)
    }
}

impl RepairOutcome {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self {
            status: Status::Failed,
            text: failure_text(error),
            undo: None,
        }
    }
}

impl Session<'_> {
    pub fn commit(&self, planned: &PlannedRepair, agreement: Agreement) -> RepairOutcome {
        let Proposal {
            before, moved, adopted, ..
        } = &planned.proposal;
        let untouched = |is_refused, text| RepairOutcome {
            status: Status::of(is_refused, false),
            text,
            undo: None,
        };
        let is_refused = planned.is_refused(before, &[]);
        if let lost @ [_, ..] = &planned.lost_protections()[..] {
            return untouched(is_refused, blocked_by_rules(lost));
        }
        match planned.chosen(agreement) {
            Some(repair) if self.choices.dry_run => untouched(
                planned.is_refused(&repair.after, &repair.relocations()),
                self.open_questions(planned, &repair.after) + "Dry run: nothing was changed.",
            ),
            Some(repair) => match self.make(planned, repair) {
                Ok(undo) => self.confirm(planned, repair, undo),
                Err(error) => RepairOutcome::failed(&error),
            },
            // The user declined to write a trigger's new value into the state. Setting an input variable may bring back
            // the old value instead, so rehearse that.
            None if moved.is_none() && adopted.is_some() && !inputs::options(before, &[]).is_empty() => {
                untouched(is_refused, self.remainder(planned, before, "Nothing was changed"))
            }
            None if moved.is_some() || adopted.is_some() => {
                untouched(is_refused, format!("{}.", "Nothing was changed"))
            }
            None => untouched(is_refused, self.remainder(planned, before, "Nothing to repair")),
        }
    }

    pub fn offer_undo(&self, name: &str, planned: &PlannedRepair, undo: &Undo) -> Result<()> {
        if interrupt::check().is_err()
            || !self
                .host
                .agrees(format!("Undo the repair of {} now?", printable(name)))?
        {
            return Ok(());
        }
        if let Some((backup, pushed)) = &undo.pushed {
            self.transaction(planned).restore(backup, Some(pushed))?;
        }
        undo.remove_its_own_files()?;
        for file in &undo.shared_files {
            self.show(format!("{} stays, because others may rely on it.", file.display()));
        }
        self.show("The repair is undone.");
        Ok(())
    }

    fn make(&self, planned: &PlannedRepair, repair: &Repair) -> Result<Undo> {
        let (root, method, transaction) = (&planned.root, &planned.method, self.transaction(planned));
        let base = planned.base()?;
        let edited = planned
            .edited_state(repair)?
            .as_ref()
            .map(State::from_document)
            .transpose()?;
        if edited.is_none() {
            transaction.ensure_unchanged(Some(base))?;
        }

        // Write the file first, because it can be removed at no risk if the state edit fails.
        let mut undo = Undo::default();
        for (directory, text) in method.files(&repair.rework, &planned.proposal.before.plan) {
            let written = write_new_file(
                &planned.module.as_ref().unwrap_or(&root.directory).join(directory),
                &text,
            );
            let (file, is_new) = written.context("cannot write the blocks; `tfguard fix --state` needs no file")?;
            undo.shared_files
                .extend((!is_new || planned.module.is_some()).then(|| file.clone()));
            undo.files.push(file);
        }
        let entry = log_entry(planned, repair);
        let pushed = match &edited {
            Some(edited) => transaction
                .write(Some(base), edited, Occasion::Repair, entry)
                .map(|written| Some((written.backup?, written.stored))),
            None => self.host.store.log(&entry).map(|()| None),
        };
        if pushed.is_err() {
            undo.remove_its_own_files().ok();
        }
        undo.pushed = pushed?;
        interrupt::note_write();
        Ok(undo)
    }

    /// Plans the real state, and compares that with the rehearsal.
    fn confirm(&self, planned: &PlannedRepair, repair: &Repair, undo: Undo) -> RepairOutcome {
        let (root, mut lines) = (
            &planned.root,
            undo.what_was_done(planned.module.as_ref().unwrap_or(&planned.root.directory)),
        );
        let refreshed = if planned.module.is_some() {
            units::refresh(self.host.store, root)
        } else {
            Ok(())
        };
        let plan = refreshed.and_then(|()| self.host.runner.plan_and_show(root));
        let mut status = Status::Failed;
        match plan.map(|plan| planned.rules.assess(plan, root.state_name())) {
            Err(error) => lines.push(format!(
                "The repair was made, but could not be confirmed.\n{}",
                failure_text(&error)
            )),
            Ok(real) => {
                let repaired = Status::of(planned.is_refused(&real, &planned.method.state_moves), true);
                if agrees(&repair.after, &real) {
                    lines.push(self.remainder(planned, &real, "A new plan confirms the repair"));
                    return RepairOutcome {
                        status: repaired,
                        text: lines.join("\n"),
                        undo: None,
                    };
                }
                lines.push(disagreement(&planned.proposal.before, &repair.after, &real));
                // At the prompt of a refused apply the status stays `Failed`, or else the apply would go ahead at once.
                if !self.at_gate {
                    status = repaired;
                }
            }
        }
        lines.push(undo.commands());
        RepairOutcome {
            status,
            text: lines.join("\n"),
            undo: Some(undo),
        }
    }

    fn transaction<'a>(&'a self, planned: &'a PlannedRepair) -> StateTransaction<'a> {
        StateTransaction {
            host: self.host,
            root: &planned.root,
            policy: &planned.rules.policy,
        }
    }
}

impl Undo {
    fn what_was_done(&self, home: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some((backup, _)) = &self.pushed {
            lines.push(format!("Edited the state. Its backup is {}.", backup.id));
        }
        for file in &self.files {
            lines.push(format!(
                "Wrote {}; commit it with your change.",
                file.strip_prefix(home).unwrap_or(file).display()
            ));
        }
        lines
    }

    fn commands(&self) -> String {
        let restore = self
            .pushed
            .iter()
            .map(|(backup, _)| format!("\n  tfguard restore {}", backup.id));
        let remove = self.files.iter().map(|file| format!("\n  rm {}", shell_word(file)));
        format!("To undo the repair:{}", restore.chain(remove).collect::<String>())
    }
}

fn log_entry(planned: &PlannedRepair, repair: &Repair) -> Entry {
    let moves = repair
        .relocations()
        .into_iter()
        .map(|step| format!("{} -> {}", step.from, step.to));
    let moves = moves.chain(
        repair
            .rework
            .forgotten
            .iter()
            .map(|duplicate| format!("{} forgotten", duplicate.stored)),
    );
    let adoptions = repair
        .adoptions
        .iter()
        .map(|adoption| format!("{} adopts {}", adoption.address, adoption.attribute));
    let plan_id = Some(planned.proposal.before.verdict.plan_id.clone());
    Entry {
        plan_id,
        objects: moves.chain(adoptions).collect(),
        ..history::entry(&planned.root, &planned.rules.policy, Event::Repair)
    }
}

/// Writes the blocks atomically to a file whose name is not taken yet. An existing file with the same text is reused,
/// so that the Terragrunt units of one module share one file. Returns the path, and whether the file is new.
fn write_new_file(directory: &Path, text: &str) -> Result<(PathBuf, bool)> {
    static WRITING: Mutex<()> = Mutex::new(());
    let _writing = WRITING.lock();
    let name = |number| match number {
        1 => "tfguard-moved.tf".to_owned(),
        _ => format!("tfguard-moved-{number}.tf"),
    };
    for path in (1..).map(|number| directory.join(name(number))) {
        let is_new = path.symlink_metadata().is_err();
        if is_new {
            write_atomically(&path, text.as_bytes(), FileKind::New)?;
        }
        if fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            return Ok((path, is_new));
        }
    }
    bail!("no file name is free")
}
