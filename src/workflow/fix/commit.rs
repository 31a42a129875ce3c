//! Makes a rehearsed repair for real, plans again, and can take it back.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::{Consent, Ending, Patient, Session, error_text, printable_path};
use crate::engine::repair;
use crate::engine::repair::{Repair, edit};
use crate::model::state::State;
use crate::store::backups::{Backup, Occasion};
use crate::store::log::{Entry, Event};
use crate::sys::interrupt;
use crate::sys::text::{printable, shell_word};
use crate::terraform::saved_plan::SavedPlan;
use crate::ui::prompt::Person;
use crate::ui::report::repair::{before_and_after, paragraph};
use crate::workflow::backups::take;
use crate::workflow::backups::transaction::StateTransaction;

pub struct Treated {
    pub ending: Ending,
    pub text: String,
    /// Set when the real plan did not bear the rehearsal out.
    pub undo: Option<Made>,
}

/// What a repair has changed.
#[derive(Default)]
pub struct Made {
    pushed: Option<(Backup, State)>,
    file: Option<PathBuf>,
}

impl Made {
    fn undo_commands(&self) -> String {
        let restore = self.pushed.iter().map(|(backup, _)| format!("\n  tfguard restore {}", backup.id));
        let remove = self.file.iter().map(|file| format!("\n  rm {}", shell_word(file)));
        format!("To undo the repair:{}", restore.chain(remove).collect::<String>())
    }
}

impl Treated {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self { ending: Ending::Failed, text: error_text(error), undo: None }
    }
}

impl Session<'_> {
    pub fn treat(&self, patient: &Patient, consent: Consent) -> Treated {
        let before = &patient.proposal.before;
        let untouched = |ending, text| Treated { ending, text, undo: None };
        if !patient.unprotected.is_empty() {
            let reasons: String =
                patient.unprotected.iter().map(|reason| format!("\n  {}.", printable(reason))).collect();
            let text = format!(
                "Nothing was changed, because editing the state would switch a protection off:{reasons}\nThen run this again."
            );
            return untouched(Ending::of(patient.outcome(before, &[]), false), text);
        }
        match patient.chosen(consent) {
            Some(repair) if self.options.dry_run => untouched(
                Ending::of(patient.outcome(&repair.after, &repair.moves), false),
                "Dry run: nothing was changed.".into(),
            ),
            Some(repair) => self.make_and_confirm(patient, repair).unwrap_or_else(|error| Treated::failed(&error)),
            None if patient.proposal.moved.is_some() || patient.proposal.adopted.is_some() => {
                untouched(Ending::of(patient.outcome(before, &[]), false), "Nothing was changed.".into())
            }
            None => untouched(
                Ending::of(patient.outcome(before, &[]), false),
                self.remainder(patient, before, "Nothing to repair"),
            ),
        }
    }

    pub fn offer_undo(&self, name: &str, patient: &Patient, made: &Made) -> Result<String> {
        let question = format!("Undo the repair of {} now?", printable_path(Path::new(name)));
        let person = Person::at_terminal().filter(|_| interrupt::check().is_ok());
        if !person.map_or(Ok(false), |person| person.agrees(&question))? {
            return Ok(String::new());
        }
        if let Some((backup, pushed)) = &made.pushed {
            self.transaction(patient).restore(backup, Some(pushed))?;
        }
        made.file.iter().try_for_each(fs::remove_file)?;
        Ok("The repair is undone.".into())
    }

    fn transaction<'a>(&'a self, patient: &'a Patient) -> StateTransaction<'a> {
        StateTransaction { store: self.store, root: &patient.root, policy: &patient.standard.policy }
    }

    fn make_and_confirm(&self, patient: &Patient, repair: &Repair) -> Result<Treated> {
        let made = self.make(patient, repair)?;
        let mut lines = Vec::new();
        if let Some((backup, _)) = &made.pushed {
            lines.push(format!("Edited the state. Its backup is {}.", backup.id));
            lines.extend(
                take::plain_text_warning(self.store, backup).map(|warning| paragraph(&format!("Warning: {warning}"))),
            );
        }
        lines.extend(made.file.iter().map(|file| {
            format!(
                "Wrote {}; commit it with your change.",
                printable_path(Path::new(file.file_name().unwrap_or_default()))
            )
        }));
        let root = &patient.root;
        let real =
            SavedPlan::make_quietly(root).and_then(|saved| saved.show(root)).map(|plan| patient.standard.judge(plan));
        let (ending, undo) = match &real {
            Ok(real) if repair::agrees(&repair.after, real) => {
                lines.push(self.remainder(patient, real, "Planned again, as rehearsed"));
                (Ending::of(patient.outcome(real, &patient.method.state_moves), true), None)
            }
            Ok(real) => {
                let (expected, found) = (
                    before_and_after(&patient.proposal.before, &repair.after),
                    before_and_after(&patient.proposal.before, real),
                );
                lines.push(paragraph(&format!(
                    "The real plan disagrees with the rehearsal. Rehearsed: {expected}. Real: {found}."
                )));
                (
                    if self.options.at_gate {
                        Ending::Failed
                    } else {
                        Ending::of(patient.outcome(real, &patient.method.state_moves), true)
                    },
                    Some(made),
                )
            }
            Err(error) => {
                lines.push(format!("The repair was made, but could not be confirmed.\n{}", error_text(error)));
                (Ending::Failed, Some(made))
            }
        };
        lines.extend(undo.as_ref().map(Made::undo_commands));
        Ok(Treated { ending, text: lines.join("\n"), undo })
    }

    fn make(&self, patient: &Patient, repair: &Repair) -> Result<Made> {
        let (root, method) = (&patient.root, &patient.method);
        let base = patient.proposal.base.as_ref().context("there is no state to repair")?;
        let plan_id = &patient.proposal.before.verdict.plan_id;
        let edits_state = !method.state_moves.is_empty() || !repair.adoptions.is_empty();
        let edited = edits_state
            .then(|| State::from_json(&edit::repaired(base.json()?, &method.state_moves, &repair.adoptions)?))
            .transpose()?;
        let moves = repair.moves.iter().map(|step| format!("{} -> {}", step.from, step.to));
        let adoptions =
            repair.adoptions.iter().map(|adoption| format!("{} adopts {}", adoption.address, adoption.attribute));
        let entry = Entry {
            plan_id: Some(plan_id.clone()),
            objects: moves.chain(adoptions).collect(),
            ..Entry::new(Event::Repair, root)
        };
        let transaction = self.transaction(patient);
        if edited.is_none() {
            transaction.ensure_unchanged(Some(base))?;
        }

        // The file comes first, because it can be taken back at no risk if what follows fails.
        let mut made = Made::default();
        if !method.blocks.is_empty() {
            let written = write_new_file(&root.directory(), &method.file_text());
            made.file = Some(written.context("cannot write the moved blocks; `tfguard fix --state` needs no file")?);
        }
        let pushed = match &edited {
            Some(edited) => transaction
                .write(Some(base), edited, Occasion::Repair, entry)
                .map(|written| Some((written.backup?, written.stored))),
            None => self.store.log(&entry).map(|()| None),
        };
        made.pushed = pushed.inspect_err(|_| made.file.iter().for_each(|file| drop(fs::remove_file(file))))?;
        interrupt::note_write();
        Ok(made)
    }
}

/// Appears whole, and under a name that no file of the user's has.
fn write_new_file(directory: &Path, text: &str) -> Result<PathBuf> {
    let names = (1..)
        .map(|number| if number == 1 { "tfguard-moved.tf".to_owned() } else { format!("tfguard-moved-{number}.tf") });
    let path = names
        .map(|name| directory.join(name))
        .find(|path| path.symlink_metadata().is_err())
        .context("no file name is free")?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(directory)?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(&path)?;
    Ok(path)
}
