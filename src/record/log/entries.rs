//! Who was refused or let through, when, where and how: one JSON object a line, and no attribute values.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::Timestamp;
use nix::unistd::gethostname;
use serde::{Deserialize, Serialize};

use crate::core::{Effect, PlanId, Way};
use crate::platform::{Context, FileKind, Store, ci, files, parse_record, record_line, write_atomically};
use crate::record::log::backup_id::BackupId;
use crate::record::memory::ApplyOutcome;
use crate::terraform::Location;

const FILE_NAME: &str = "log.jsonl";
pub const OUTCOMES: &str = "outcomes.jsonl";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    pub user: String,
    pub host: String,
    pub directory: String,
    pub workspace: String,
    /// The state's name, and the account, project or cluster that the plan showed.
    pub state: Option<String>,
    pub account: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    pub event: Event,
    pub plan_id: Option<PlanId>,
    pub ways: Vec<Way>,
    pub objects: Vec<String>,
    pub backup: Option<BackupId>,
    /// The command, such as `state rm`, if the event is not about an apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The commit that was checked out.
    #[serde(default)]
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The cloud snapshots that were taken for an apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshots: Vec<SnapshotId>,
    /// Whether the root's files differed from that commit.
    pub uncommitted: Option<bool>,
    /// In CI, `actor` is who started the job, and `run` is the job's URL.
    pub actor: Option<String>,
    pub run: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub situation: Vec<Effect>,
    /// The policy files in force, nearest first.
    #[serde(default)]
    pub policy_files: Vec<String>,
    /// The value of `TFGUARD_REASON`.
    #[serde(default)]
    pub reason: Option<String>,
    /// The objects that the plan also destroys, but that needed no consent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routine: Vec<String>,
    /// How an apply ended. The stored event only has what was known before the apply ran. `tfguard log` looks up the
    /// final outcome in `outcomes.jsonl`, by the `id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<ApplyOutcome>,
    /// Every apply has an id. With a team's record every event has one, so that `tfguard log` can recognise an event
    /// that is both in this machine's log and in the team's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip)]
    pub destination: Option<Destination>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SnapshotId {
    pub object: String,
    pub id: String,
}

impl std::fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "snapshot {} of {}", self.id, self.object)
    }
}

/// Where in a team's record something belongs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    /// A hash of the git remote's URL.
    pub remote: String,
    /// A hash that identifies this clone. Entries that could not be sent because the remote's URL was wrong are found
    /// by this hash once the URL is corrected.
    #[serde(default)]
    pub clone: String,
    pub state_key: String,
    /// The checkout's root directory. Paths in the team's record are relative to it.
    #[serde(skip)]
    pub top: PathBuf,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    #[default]
    Refused,
    Allowed,
    /// The run was let through by `mode = "warn"`.
    Warned,
    /// The command was forwarded unjudged, under `TFGUARD_OFF`.
    Off,
    /// The apply had consent, but a snapshot failed, so nothing was applied.
    Unsaved,
    /// An apply changed objects, and needed no consent.
    Applied,
    /// A state command ran that needed no consent.
    Command,
    /// A person has approved a refused plan by typing its confirmation phrase.
    Approved,
    Backup,
    Restore,
    Repair,
    /// The repair or restore that was logged just before did not go through.
    Unwritten,
    /// A repair or restore broke off, and may have left the state empty or damaged. The entry names the backup to use.
    Interrupted,
}

impl Entry {
    pub fn new(context: &Context, event: Event, directory: &Path, location: &Location) -> Self {
        let ci::CiJob { actor, run } = ci::job(context);
        Self {
            time: context.clock.now(),
            user: context.user_name(),
            host: gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            directory: directory.display().to_string(),
            workspace: location.workspace.clone(),
            state: Some(location.to_string()),
            actor,
            run,
            event,
            reason: context
                .set_variable("TFGUARD_REASON")
                .map(|reason| reason.to_string_lossy().into_owned()),
            ..Self::default()
        }
    }

    /// Returns the entry with the reason that a person has typed, if there is one.
    pub fn with_reason(self, reason: Option<String>) -> Self {
        Self {
            reason: reason.or(self.reason),
            ..self
        }
    }

    pub fn is_an_apply(&self) -> bool {
        self.command.is_none() && matches!(self.event, Event::Allowed | Event::Warned | Event::Off | Event::Applied)
    }

    pub fn from_json(line: &[u8]) -> Result<Self> {
        parse_record(line)
    }

    pub fn to_json(&self) -> Result<String> {
        record_line(self)
    }
}

impl Store {
    pub fn log_here(&self, entry: &Entry) -> Result<()> {
        self.append_line(FILE_NAME, &entry.to_json()?)
    }

    pub fn append_line(&self, name: &str, line: &str) -> Result<()> {
        let path = self.directory("")?.join(name);
        let append = || -> Result<()> {
            let mut file = locked(&path)?;
            // If a crash cut the last line short, start a new line, so that this one stays readable.
            let mut last = [b'\n'];
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            file.write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())?;
            files::flush(&file)
        };
        append().with_context(|| format!("cannot write the log {}", path.display()))
    }

    /// Returns all entries, or only the `last` ones, oldest first. Each unreadable line yields an error of its own.
    pub fn log_entries(&self, last: Option<usize>) -> Result<impl Iterator<Item = Result<Entry>> + use<>> {
        let path = self.home.join(FILE_NAME);
        let numbered_lines = || -> Result<_> {
            let file = match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(opened.with_context(|| format!("cannot read {}", path.display()))?),
            };
            let lines = file
                .into_iter()
                .flat_map(|file| BufReader::new(file).split(b'\n'))
                .zip(1..);
            Ok(lines
                .filter(|(line, _)| !line.as_ref().is_ok_and(Vec::is_empty))
                .take_while_inclusive(|(line, _)| line.is_ok()))
        };
        // Counting first keeps only one line in memory, however long the log is.
        let older = match last {
            Some(last) => numbered_lines()?.count().saturating_sub(last),
            None => 0,
        };
        let lines = numbered_lines()?.skip(older);
        Ok(lines
            .map(move |(line, number)| parse_record(&line?).with_context(|| format!("{}:{number}", path.display()))))
    }

    pub fn log_size(&self) -> u64 {
        self.home.join(FILE_NAME).metadata().map_or(0, |file| file.len())
    }

    /// Removes the events before a time, or all of them. Lines that tfguard did not write are kept.
    pub fn prune_log(&self, before: Option<Timestamp>) -> Result<()> {
        [FILE_NAME, OUTCOMES]
            .into_iter()
            .try_for_each(|name| self.prune_lines(name, before))
    }

    fn prune_lines(&self, name: &str, before: Option<Timestamp>) -> Result<()> {
        #[derive(Deserialize)]
        struct Line {
            time: Timestamp,
        }
        let path = self.home.join(name);
        if !path.metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }
        let (file, mut kept) = (locked(&path)?, Vec::new());
        let is_due =
            |line: &[u8]| before.is_none_or(|before| parse_record::<Line>(line).is_ok_and(|line| line.time < before));
        for line in BufReader::new(&file).split(b'\n') {
            let line = line?;
            if !is_our_line(&line) || !is_due(&line) {
                kept.extend(line);
                kept.push(b'\n');
            }
        }
        match kept.len() as u64 {
            0 => Ok(fs_err::remove_file(&path)?),
            size if size >= file.metadata()?.len() => Ok(()),
            _ => write_atomically(&path, &kept, FileKind::Private),
        }
    }
}

/// Opens and locks the file. Tries again if a rewrite replaced the file while this process waited for the lock.
fn locked(path: &Path) -> Result<File> {
    loop {
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .mode(0o600)
            .open(path)?;
        file.lock()?;
        if path
            .metadata()
            .is_ok_and(|now| file.metadata().is_ok_and(|ours| ours.ino() == now.ino()))
        {
            return Ok(file);
        }
    }
}

/// True if tfguard wrote this line. Only its start is checked, so that a line which a crash cut short also counts.
fn is_our_line(line: &[u8]) -> bool {
    line.starts_with(br#"{"format_version":1,"time":""#)
}
