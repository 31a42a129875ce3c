//! How much of an input tfguard reads. Past its limit, an input is refused before it can fill the memory.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: u64,
    in_words: &'static str,
}

/// The size limit for a plan or a state.
pub const DOCUMENT: Limit = Limit {
    bytes: 1 << 30,
    in_words: "1 GiB",
};

/// The size limit for a file that people write. A policy of this size holds some 300,000 rules.
pub const TEXT: Limit = Limit {
    bytes: 16 << 20,
    in_words: "16 MiB",
};

const FIRST_PIECE: u64 = 8 << 10;

impl Limit {
    /// Fails if `size` is over the limit. `what` starts the error, as in "the saved plan is larger than …".
    pub fn check(self, what: &str, size: u64) -> Result<()> {
        ensure!(
            size <= self.bytes,
            "{what} is larger than {}, which is the limit",
            self.in_words
        );
        Ok(())
    }

    /// Reads a file that tfguard found by itself. Refuses a pipe, which is another program's and could block forever.
    pub fn read_file(self, what: &str, path: &Path) -> Result<Vec<u8>> {
        ensure!(
            path.metadata()?.is_file() || path == "/dev/null",
            "{what} is not a plain file"
        );
        self.read_given(what, path)
    }

    /// Reads a path that the user named, which may be a pipe.
    pub fn read_given(self, what: &str, path: &Path) -> Result<Vec<u8>> {
        let file = File::open(path)?;
        self.check(what, file.metadata()?.len())?;
        self.read(what, file)
    }

    pub fn read(self, what: &str, mut input: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            // Grow the buffer by hand, or it would double once more, to twice the limit.
            let held = bytes.len() as u64;
            let piece = held.max(FIRST_PIECE).min(self.bytes + 1 - held);
            bytes.try_reserve_exact(piece as usize)?;
            if input.by_ref().take(piece).read_to_end(&mut bytes)? == 0 {
                return Ok(bytes);
            }
            self.check(what, bytes.len() as u64)?;
        }
    }
}
