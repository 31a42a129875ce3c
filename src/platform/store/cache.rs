//! Caches results that are slow to compute but can be computed again, above all provider schemas: `cache/KEY.cached`.
//!
//! A key is a hash of all that its value depends on, so no entry is ever out of date. A damaged one counts as missing.

use std::cmp::Reverse;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Result;
use fs_err as fs;

use crate::model::sha256_hex;
use crate::platform::files::{FileKind, entries, write_atomically};
use crate::platform::interrupt;
use crate::platform::store::{FORMAT_VERSION, Store, lock_file, ownership};

/// The cache's size limit, enough for about thirty schemas of the largest provider.
const MOST_BYTES: u64 = 256 << 20;
/// The limit on the number of entries. Each checkout adds a small one for each of its providers.
const MOST_ENTRIES: usize = 2000;

/// How long to wait for the cache's lock. The run that holds it may have been suspended, as by Ctrl-Z.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

impl Store {
    pub fn cached(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.cache_file(key);
        let mut value = fs::read(&path).ok()?;
        let stated = value.split_off(value.len().checked_sub(4)?);
        // Mark the entry as used, since `evict` removes the least recently used ones first.
        File::open(&path)
            .and_then(|file| file.set_modified(UNIX_EPOCH + self.clock.now().as_duration().unsigned_abs()))
            .ok();
        (stated == checksum(&value)).then_some(value)
    }

    /// Returns the cached value, or makes and stores it.
    /// Parallel runs wait for the first instead of repeating its work.
    pub fn cached_or(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if let Some(value) = self.cached(key) {
            return Ok(value);
        }
        let (filling, start) = (lock_file(&self.directory("cache")?)?, Instant::now());
        while filling.try_lock().is_err() {
            interrupt::check()?;
            if start.elapsed() > LONGEST_WAIT {
                return make();
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        if let Some(value) = self.cached(key) {
            return Ok(value);
        }
        let value = make()?;
        write_atomically(
            &self.cache_file(key),
            &[&value[..], &checksum(&value)].concat(),
            FileKind::Private,
        )?;
        self.evict();
        Ok(value)
    }

    /// Trims the cache to its limits. The caller holds the lock, so any temporary file was left by a killed run.
    fn evict(&self) {
        let mut kept = Vec::new();
        for path in entries(&self.home.join("cache")) {
            if ownership::is_temporary(&path) {
                fs::remove_file(path).ok();
            } else if ownership::is_cache_entry(&path)
                && let Ok(file) = path.metadata()
            {
                kept.push((Reverse(file.modified().ok()), file.len(), path));
            }
        }
        kept.sort();
        let mut total = 0;
        for (rank, (_, size, path)) in kept.into_iter().enumerate() {
            total += size;
            if total > MOST_BYTES || rank >= MOST_ENTRIES {
                fs::remove_file(path).ok();
            }
        }
    }

    fn cache_file(&self, key: &str) -> PathBuf {
        let name = sha256_hex(format!("{FORMAT_VERSION} {key}"));
        self.home.join("cache").join(format!("{}.cached", &name[..32]))
    }
}

fn checksum(value: &[u8]) -> [u8; 4] {
    crc32fast::hash(value).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_that_were_used_longest_ago_make_room() {
        let home = tempfile::tempdir().unwrap();
        let store = Store {
            clock: Default::default(),
            home: home.path().to_owned(),
        };
        for (key, seconds) in [("old", 1), ("used", 2), ("newer", 3)] {
            store.cached_or(key, || Ok(Vec::new())).unwrap();
            let file = File::options().write(true).open(store.cache_file(key)).unwrap();
            file.set_len(if key == "used" { 4 } else { MOST_BYTES / 2 - 4 })
                .unwrap();
            file.set_modified(UNIX_EPOCH + std::time::Duration::from_secs(seconds))
                .unwrap();
        }
        store.cached("used").unwrap();
        store.cached_or("last", || Ok(vec![0; 100])).unwrap();
        let kept = ["old", "used", "newer", "last"].map(|key| store.cache_file(key).exists());
        assert_eq!(kept, [false, true, true, true]);
    }
}
