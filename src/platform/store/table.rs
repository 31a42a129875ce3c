//! The flat directories of the store. Each is a table, whose rows are small files named `KEY.json`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::IntoEnumIterator;

use crate::core::{PlanId, Way};
use crate::platform::clock;
use crate::platform::files::entries;
use crate::platform::store::{Store, lock, read_record, write_record};

const BY_HASH: &str = "################.json";
const BY_PLAN_AND_STATE: &str = "############-################.json";

pub const APPROVALS: Table = Table::new("approvals", BY_HASH);
/// A bookmark is a file that points to a remote run. It is kept long enough for the user to get the run's failed policy
/// check overridden, and then to apply the run.
pub const BOOKMARKS: Table = Table::new("bookmarks", BY_HASH).kept_for_days(30);
pub const REFUSALS: Table = Table::new("refusals", BY_PLAN_AND_STATE).kept_for_days(30);
pub const ROOTS: Table = Table::new("roots", BY_HASH);
/// Release 0.3.0 kept a refusal's variables here. The table is only listed so that `uninstall --purge` removes it.
const SEALED: Table = Table::new("sealed", BY_HASH).kept_for_days(1);
pub const SEEN: Table = Table::new("seen", BY_HASH);
pub const TRANSFERS: Table = Table::new("transfers", BY_HASH);
pub const UNSENT: Table = Table::new("unsent", BY_HASH);
pub const WITNESSES: Table = Table::new("witnesses", BY_HASH).kept_for_days(90);

pub const OTHERS: [Table; 5] = [BOOKMARKS, ROOTS, SEALED, UNSENT, WITNESSES];

#[derive(Clone, Copy)]
pub struct Table {
    pub directory: &'static str,
    pub form: &'static str,
    life: Option<Duration>,
}

/// One table in one store.
pub struct Rows<'a> {
    store: &'a Store,
    table: Table,
}

/// Returns the tables in which each row belongs to one state. A row's key ends in the key of that state.
pub fn by_state() -> impl Iterator<Item = Table> {
    [APPROVALS, REFUSALS, SEEN, TRANSFERS]
        .into_iter()
        .chain(Way::iter().map(Table::of_grants))
}

impl Table {
    pub fn of_grants(way: Way) -> Self {
        Self::new(way.grant_directory(), BY_PLAN_AND_STATE)
    }
    const fn new(directory: &'static str, form: &'static str) -> Self {
        Self {
            directory,
            form,
            life: None,
        }
    }

    const fn kept_for_days(self, days: u64) -> Self {
        Self {
            life: Some(Duration::from_secs(days * 24 * 60 * 60)),
            ..self
        }
    }
}

/// True if the file's name fits `form`, in which `9` stands for a decimal digit and `#` for a hexadecimal one.
pub fn has_form(path: &Path, form: &str) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let fits = |(found, wanted): (&u8, u8)| match wanted {
        b'9' => found.is_ascii_digit(),
        b'#' => matches!(found, b'0'..=b'9' | b'a'..=b'f'),
        literal => *found == literal,
    };
    name.len() == form.len() && name.iter().zip(form.bytes()).all(fits)
}

pub fn plan_key(plan_id: &PlanId, state_key: &str) -> String {
    format!("{plan_id}-{state_key}")
}

impl Store {
    pub fn rows(&self, table: Table) -> Rows<'_> {
        Rows { store: self, table }
    }
}

impl Rows<'_> {
    pub fn path(&self, key: &str) -> PathBuf {
        self.store.home.join(self.table.directory).join(format!("{key}.json"))
    }

    /// Reads a row. Returns `None` if it is missing, and an error if it is damaged.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let path = self.path(key);
        path.exists().then(|| read_record(&path)).transpose()
    }

    pub fn put(&self, key: &str, row: &impl Serialize) -> Result<()> {
        write_record(&self.prepare(key)?, row)
    }

    /// Makes the directory, removes the rows that have expired, and returns the path for a new row.
    pub fn prepare(&self, key: &str) -> Result<PathBuf> {
        self.store.directory(self.table.directory)?;
        if self.table.life.is_some() {
            for old in self.keys().filter(|key| self.has_expired(key)) {
                self.remove(&old).ok();
            }
        }
        Ok(self.path(key))
    }

    pub fn remove(&self, key: &str) -> Result<()> {
        Ok(fs::remove_file(self.path(key))?)
    }

    pub fn has_expired(&self, key: &str) -> bool {
        self.table
            .life
            .is_some_and(|life| clock::is_older(&self.path(key), life))
    }

    /// Returns the keys of all rows. A file whose name does not fit the table's form is not ours, and is skipped.
    pub fn keys(&self) -> impl Iterator<Item = String> + use<> {
        let form = self.table.form;
        let ours = entries(&self.store.home.join(self.table.directory)).filter(move |path| has_form(path, form));
        ours.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
    }

    /// Returns each row that can be read, with its key.
    pub fn readable<T: DeserializeOwned>(&self) -> impl Iterator<Item = (String, T)> {
        self.keys().filter_map(|key| self.get(&key).ok()?.map(|row| (key, row)))
    }

    /// Locks the table until the returned file is dropped.
    pub fn lock(&self) -> Result<File> {
        lock(&self.store.directory(self.table.directory)?)
    }
}
