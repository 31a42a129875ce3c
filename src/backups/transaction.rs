//! The one way in which tfguard writes a state: back up, log, push, verify.
//!
//! Signals such as Ctrl-C are held back during those steps, so whatever is reported afterwards is what happened. If
//! tfguard is killed outright, the push still runs to its end, and the backup and the log entry are already there.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};

use crate::backups::stored::{Backup, Occasion};
use crate::backups::take;
use crate::core::Policy;
use crate::model::{Address, Failure, counted};
use crate::platform::interrupt;
use crate::policy::ensure_it_may_edit;
use crate::record::{Entry, Event, Memory, history};
use crate::terraform::{DamagedState, Host, State, Workdir};

pub struct StateTransaction<'a> {
    pub host: Host<'a>,
    pub root: &'a Workdir,
    pub policy: &'a Policy,
}

/// A write that went through.
pub struct Written {
    /// The backup of the state that was overwritten, if there was one.
    pub backup: Option<Backup>,
    pub stored: State,
}

impl StateTransaction<'_> {
    /// Writes `new`, provided that the state is still `base`. `entry` is logged with the id of the backup taken here,
    /// unless it already names a backup.
    pub fn write(&self, base: Option<&State>, new: &State, occasion: Occasion, entry: Entry) -> Result<Written> {
        ensure_it_may_edit(self.root, self.policy, false)?;
        self.ensure_unchanged(base)?;
        let memory = Memory::of_this_machine(self.root, self.policy);
        memory.settle_by_the_state(self.host, self.root, base);
        memory.before_an_edit(self.host, self.root, |_| {});
        interrupt::shielded(|| {
            let take = |state| {
                take::take(
                    self.host,
                    self.root,
                    state,
                    self.policy,
                    occasion,
                    entry.plan_id.as_ref(),
                )
            };
            let backup = base.map(take).transpose()?;
            let entry = Entry {
                backup: entry.backup.or(backup.as_ref().map(|backup| backup.id.clone())),
                ..entry
            };
            self.host.store.log(&entry)?;
            let stored = self.push_and_verify(base, new, backup.as_ref(), entry)?;
            if let Some(base) = base.filter(|_| occasion == Occasion::Restore) {
                let untracked = base.missing_from(&stored)?;
                memory.before_an_edit(self.host, self.root, |holdings| {
                    holdings.lose(untracked.iter().filter_map(|name| Address::parse(name)))
                });
            }
            Ok(Written { backup, stored })
        })?
    }

    pub fn restore(&self, backup: &Backup, current: Option<&State>) -> Result<Written> {
        self.restore_as(backup, &take::open(self.host, self.root, backup)?, Vec::new(), current)
    }

    /// Writes `wanted` as a restore of `backup`. `objects` lists what is restored, and is empty for the whole state.
    pub fn restore_as(
        &self,
        backup: &Backup,
        wanted: &State,
        objects: Vec<String>,
        current: Option<&State>,
    ) -> Result<Written> {
        self.write(
            current,
            wanted,
            Occasion::Restore,
            Entry {
                objects,
                ..self.restore_entry(backup)
            },
        )
    }

    /// Restores a backup over a damaged state file, and returns where the damaged file is kept.
    pub fn restore_over(&self, damaged: &DamagedState, backup: &Backup) -> Result<PathBuf> {
        let wanted = take::open(self.host, self.root, backup)?;
        // The serial is raised above any in the damaged file, so that Terraform rejects earlier saved plans as stale.
        let wanted = wanted.with_serial(wanted.stamp.serial.max(damaged.highest_serial().unwrap_or(0)) + 1)?;
        interrupt::shielded(|| {
            let kept = damaged.set_aside()?;
            let written = self.write(None, &wanted, Occasion::Restore, self.restore_entry(backup));
            if written.is_err() && fs::metadata(&damaged.path).map_or(true, |file| file.len() == 0) {
                fs::rename(&kept, &damaged.path)?;
                return written.map(|_| kept);
            }
            written
                .map(|_| kept.clone())
                .with_context(|| format!("the damaged file is now {}", kept.display()))
        })?
    }

    pub fn ensure_unchanged(&self, base: Option<&State>) -> Result<()> {
        ensure!(is_same(self.host.runner.pull(self.root)?.as_ref(), base), raced());
        Ok(())
    }

    fn restore_entry(&self, backup: &Backup) -> Entry {
        Entry {
            backup: Some(backup.id.clone()),
            ..history::entry(self.root, self.policy, Event::Restore)
        }
    }

    /// Pushes `new`, and returns the state as it is read back. A push can report failure after it has written, so only
    /// reading the state again tells what happened.
    fn push_and_verify(
        &self,
        base: Option<&State>,
        new: &State,
        backup: Option<&Backup>,
        entry: Entry,
    ) -> Result<State> {
        let pushed = self.host.runner.push(self.root, new, base);
        let found = self.host.runner.pull(self.root);
        let is_untouched = found.as_ref().is_ok_and(|found| is_same(found.as_ref(), base));
        let has_arrived = matches!(&found, Ok(Some(found)) if found.has_the_objects_of(new));
        let undo = backup
            .map(|backup| format!(". To go back to what was there:\n  tfguard restore {}", backup.id))
            .unwrap_or_default();
        let is_newer = |found: &State| base.is_none_or(|base| found.stamp.serial > base.stamp.serial);
        let unwritten = match (pushed, found) {
            (Err(error), _) if is_untouched => error.context("the state was not written"),
            (_, Ok(Some(stored))) if has_arrived => {
                interrupt::note_write();
                return Ok(stored);
            }
            (Err(_), Ok(Some(found))) if is_newer(&found) => raced().into(),
            (pushed, found) => {
                interrupt::note_write();
                let is_damaged = self.root.local_state.as_deref().and_then(DamagedState::at).is_some();
                let holds = match &found {
                    _ if is_damaged => "is now damaged".to_owned(),
                    Err(error) => format!("could not be read back ({error:#})"),
                    Ok(None) => "is now empty".to_owned(),
                    Ok(Some(found)) => format!(
                        "now holds {} at serial {}, which is not what was pushed",
                        counted(found.objects()?.len(), "object"),
                        found.stamp.serial
                    ),
                };
                let Err(error) = pushed else {
                    bail!("the state was written, but {holds}{undo}")
                };
                self.host
                    .store
                    .log(&Entry {
                        event: Event::Interrupted,
                        backup: backup.map(|backup| backup.id.clone()),
                        ..entry
                    })
                    .ok();
                bail!("{error:#}\nThe write broke off, and the state {holds}{undo}");
            }
        };
        self.host
            .store
            .log(&Entry {
                event: Event::Unwritten,
                ..entry
            })
            .ok();
        Err(unwritten)
    }
}

fn is_same(one: Option<&State>, other: Option<&State>) -> bool {
    one.map(|state| &state.digest) == other.map(|state| &state.digest)
}

fn raced() -> Failure {
    Failure::new("someone else wrote the state meanwhile; nothing was overwritten").hint("Run the command again")
}
