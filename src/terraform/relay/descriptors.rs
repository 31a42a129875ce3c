//! Keeps the relays of one process within its limit on open files.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context as _, Result, ensure};

use crate::config::SourceFile;
use crate::platform::open_files;

/// A provider configuration needs five descriptors for each of up to two processes, as in a destroy, and a connection
/// for each pass over the graph.
const FOR_EACH_CONFIGURATION: u64 = 14;
/// These descriptors are kept for private files, the store, and the steps that run beside the relay.
const FOR_ALL_ELSE: u64 = 64;

static RESERVED: AtomicU64 = AtomicU64::new(FOR_ALL_ELSE);

/// A share of the limit on open files, which is given back on drop.
pub struct Reservation(u64);

impl Reservation {
    /// Reserves descriptors for each `provider` block, and once more for each provider, since a provider can be used
    /// without a block. `providers` is the number of providers in the lock file.
    pub fn for_root(providers: usize, sources: &[SourceFile]) -> Result<Self> {
        let mut configurations = providers as u64;
        for file in sources {
            for block in file
                .body()
                .with_context(|| format!("{} cannot be read", file.path))?
                .blocks_of("provider")
            {
                ensure!(
                    block.body.value("for_each").is_none(),
                    "a provider block has for_each, so its instances cannot be counted"
                );
                configurations += 1;
            }
        }
        let limit = open_files::raise_the_limit();
        let reservation = Self(configurations * FOR_EACH_CONFIGURATION);
        let needed = RESERVED.fetch_add(reservation.0, SeqCst) + reservation.0;
        ensure!(
            needed <= limit,
            "its providers could need {needed} open files, and `ulimit -n` allows {limit}"
        );
        Ok(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, SeqCst);
    }
}
