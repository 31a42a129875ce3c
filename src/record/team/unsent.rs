//! What has yet to reach a team's record: `unsent/HASH.json`, one file for each addition.
//!
//! Each file is written before a push and removed after it, so nothing is lost to a kill or to a remote that is down.

use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::platform::{Store, UNSENT, random_id};
use crate::record::log::{Destination, Entry, OUTCOMES, Settlement};
use crate::record::memory::{ApplyOutcome, StateRecord};

#[derive(Serialize, Deserialize)]
pub struct Unsent {
    pub destination: Destination,
    /// The id of the process that wrote this file. While that process is alive, it is expected to send the addition
    /// itself.
    writer: u32,
    pub event: Option<Entry>,
    #[serde(default)]
    pub settlement: Option<Settlement>,
    /// Only release 0.3.0 kept additions to the record here.
    pub record: Option<StateRecord>,
    #[serde(skip)]
    file: PathBuf,
}

impl Store {
    pub fn log(&self, entry: &Entry) -> Result<()> {
        if let Some(destination) = &entry.destination {
            let inside = |path: &String| {
                Some(
                    Path::new(path)
                        .strip_prefix(&destination.top)
                        .ok()?
                        .display()
                        .to_string(),
                )
            };
            let event = Entry {
                directory: inside(&entry.directory).unwrap_or_default(),
                policy_files: entry.policy_files.iter().filter_map(inside).collect(),
                ..entry.clone()
            };
            self.keep_unsent(destination, Some(event), None)?;
        }
        self.log_here(entry)
    }

    pub fn log_outcome(&self, destination: Option<&Destination>, id: &str, outcome: ApplyOutcome) -> Result<()> {
        let settlement = Settlement {
            time: self.clock.now(),
            id: id.to_owned(),
            outcome,
        };
        if let Some(destination) = destination {
            self.keep_unsent(destination, None, Some(settlement.clone()))?;
        }
        self.append_line(OUTCOMES, &settlement.to_json()?)
    }

    /// Returns all that is unsent for this remote, except what another process is about to send for another state.
    pub fn unsent(&self, own: &Destination) -> Vec<Unsent> {
        let rows = self.rows(UNSENT);
        let is_free = |unsent: &Unsent| {
            unsent.destination.state_key == own.state_key
                || unsent.writer == std::process::id()
                || kill(Pid::from_raw(unsent.writer.cast_signed()), None).is_err()
        };
        let is_for_it = |other: &Destination| other.remote == own.remote || other.clone == own.clone;
        rows.readable()
            .map(|(key, unsent)| Unsent {
                file: rows.path(&key),
                ..unsent
            })
            .filter(|unsent| is_for_it(&unsent.destination) && is_free(unsent))
            .collect()
    }

    fn keep_unsent(
        &self,
        destination: &Destination,
        event: Option<Entry>,
        settlement: Option<Settlement>,
    ) -> Result<()> {
        let unsent = Unsent {
            destination: destination.clone(),
            writer: std::process::id(),
            event,
            settlement,
            record: None,
            file: PathBuf::new(),
        };
        self.rows(UNSENT).put(&random_id()?, &unsent)
    }
}

impl Unsent {
    /// Removes the file. If that fails, the addition is sent twice, which does no harm.
    pub fn mark_as_sent(&self) {
        fs_err::remove_file(&self.file).ok();
    }
}
