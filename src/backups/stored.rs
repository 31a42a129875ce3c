//! Stores each state backup as `backups/STATE_KEY/ID.tfstate`. A backup only counts once its record, `ID.json`, has
//! been written beside it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::core::PlanId;
use crate::model::sha256_hex;
use crate::platform::{FileKind, Store, entries, lock, ownership, read_record, write_atomically, write_record};
use crate::record::BackupId;
use crate::terraform::{RootRecord, State};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Backup {
    pub id: BackupId,
    pub time: Timestamp,
    /// Numbers a state's backups in order, since clocks are unreliable. Release `cdee96a` wrote none, which reads as 0.
    #[serde(default)]
    pub sequence: u64,
    pub occasion: Occasion,
    #[serde(default)]
    pool: BackupPool,
    pub plan_id: Option<PlanId>,
    pub lineage: String,
    pub serial: u64,
    pub sha256: String,
    pub root: RootRecord,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    Apply,
    Manual,
    Permit,
    Repair,
    Restore,
    /// The backup was taken before `state rm` or a similar command.
    Command,
    Push,
    Deletion,
    Migration,
}

/// The policy's `keep` limit applies to each pool of backups separately. So a script that runs many state commands
/// pushes out neither the backups of applies, nor the backup from before its first command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BackupPool {
    #[default]
    Ordinary,
    FirstCommand,
    /// Something other than the previous state command has written the state since then. That may have been the same
    /// script, with an `import`.
    CommandAfterWrite,
    NextCommand,
}

/// State commands that follow each other sooner than this are taken for one script.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(10);

impl Store {
    pub fn save_backup(
        &self,
        state: &State,
        root: RootRecord,
        occasion: Occasion,
        plan_id: Option<&PlanId>,
        keep: usize,
    ) -> Result<Backup> {
        let directory = self.directory(Path::new("backups").join(&root.location.key))?;
        let _writing = lock(&directory)?;
        let time = self.clock.now();
        let latest = read_all([directory.clone()]).0.into_iter().next();
        let backup = Backup {
            id: BackupId::new(time, &root.location),
            time,
            sequence: latest.as_ref().map_or(1, |latest| latest.sequence + 1),
            occasion,
            pool: BackupPool::of(occasion, time, state.stamp.serial, latest.as_ref()),
            plan_id: plan_id.cloned(),
            lineage: state.stamp.lineage.clone(),
            serial: state.stamp.serial,
            sha256: sha256_hex(&state.bytes),
            root,
        };
        self.write_backup(&backup, &state.bytes)?;
        // A restore must not push out the backup that it is to bring back, however often it has to be tried.
        if occasion != Occasion::Restore {
            self.prune(&directory, &backup, keep);
        }
        Ok(backup)
    }

    pub fn write_backup(&self, backup: &Backup, bytes: &[u8]) -> Result<()> {
        let path = self.backup_path(backup);
        write_atomically(&path, bytes, FileKind::Private)?;
        self.read_backup(backup)?;
        write_record(&path.with_extension("json"), backup)
    }

    /// Returns all backups, newest first, and an error for each record that cannot be read.
    pub fn backups(&self) -> (Vec<Backup>, Vec<anyhow::Error>) {
        read_all(ownership::state_directories(&self.home.join("backups")))
    }

    pub fn backup_path(&self, backup: &Backup) -> PathBuf {
        self.home
            .join("backups")
            .join(&backup.root.location.key)
            .join(format!("{}.tfstate", backup.id))
    }

    /// Returns the path of the backup's *live values*: a second state file, with the values that the refresh found and
    /// that the apply then overwrites.
    pub fn live_values_path(&self, backup: &Backup) -> PathBuf {
        self.backup_path(backup).with_extension(ownership::LIVE_VALUES)
    }

    pub fn save_live_values(&self, backup: &Backup, live: &State) -> Result<()> {
        write_atomically(&self.live_values_path(backup), &live.bytes, FileKind::Private)
    }

    pub fn read_backup(&self, backup: &Backup) -> Result<State> {
        let path = self.backup_path(backup);
        let bytes = fs::read(&path)?;
        ensure!(
            sha256_hex(&bytes) == backup.sha256,
            "{} is damaged: its checksum does not match",
            path.display()
        );
        State::parse(bytes)?.with_context(|| format!("{} holds no state", path.display()))
    }

    pub fn remove_backup(&self, backup: &Backup) -> Result<()> {
        let path = self.backup_path(backup);
        let _writing = lock(&path.with_file_name(""))?;
        fs::remove_file(path.with_extension("json"))?;
        fs::remove_file(self.live_values_path(backup)).ok();
        Ok(fs::remove_file(path)?)
    }

    /// Keeps the `keep` newest backups of this lineage and pool, and removes the others. Errors are ignored: the new
    /// backup is already safe, and the next backup tries again.
    fn prune(&self, directory: &Path, newest: &Backup, keep: usize) {
        let (backups, _) = read_all([directory.to_owned()]);
        let older = backups
            .iter()
            .filter(|backup| backup.id != newest.id && backup.lineage == newest.lineage && backup.pool == newest.pool);
        // Only its backup says which object a snapshot has saved, so such a backup stays.
        for surplus in older.skip(keep - 1).filter(|backup| self.snapshots(backup).is_empty()) {
            fs::remove_file(self.backup_path(surplus).with_extension("json")).ok();
        }
        // The loop above removed only the records. This removes their state files, and whatever a backup that was
        // killed midway has left.
        for path in entries(directory).filter(|path| ownership::is_backup_leftover(path)) {
            fs::remove_file(path).ok();
        }
    }
}

impl BackupPool {
    fn of(occasion: Occasion, time: Timestamp, serial: u64, latest: Option<&Backup>) -> Self {
        if !occasion.is_a_command() {
            return Self::Ordinary;
        }
        let is_recent = |latest: &&Backup| time.duration_since(latest.time).abs() < LONGEST_PAUSE;
        match latest.filter(|latest| latest.occasion.is_a_command()).filter(is_recent) {
            None => Self::FirstCommand,
            Some(latest) if serial > latest.serial + 1 => Self::CommandAfterWrite,
            Some(_) => Self::NextCommand,
        }
    }
}

impl Occasion {
    pub fn is_a_command(self) -> bool {
        matches!(self, Self::Command | Self::Push | Self::Deletion | Self::Migration)
    }
}

fn read_all(directories: impl IntoIterator<Item = PathBuf>) -> (Vec<Backup>, Vec<anyhow::Error>) {
    let (mut backups, mut errors) = (Vec::<Backup>::new(), Vec::new());
    for path in directories
        .into_iter()
        .flat_map(|directory| entries(&directory))
        .filter(|path| ownership::is_backup_record(path))
    {
        match read_record(&path) {
            Ok(backup) => backups.push(backup),
            Err(error) => errors.push(error),
        }
    }
    // Backups from release `cdee96a` have no sequence number. They are ordered by the time of their lineage's latest
    // backup, and within a lineage by serial.
    let mut last_seen: HashMap<String, Timestamp> = HashMap::new();
    for backup in &backups {
        let time = last_seen.entry(backup.lineage.clone()).or_insert(backup.time);
        *time = backup.time.max(*time);
    }
    backups.sort_by_key(|backup| Reverse((backup.sequence, last_seen[&backup.lineage], backup.serial, backup.time)));
    (backups, errors)
}
