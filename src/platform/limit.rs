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

/// For a plan or a state.
pub const DOCUMENT: Limit = Limit {
    bytes: 1 << 30,
    in_words: "1 GiB",
};

/// For a file that people write. It holds some 300,000 rules of a policy.
pub const TEXT: Limit = Limit {
    bytes: 16 << 20,
    in_words: "16 MiB",
};

const FIRST_PIECE: u64 = 8 << 10;

impl Limit {
    /// `what` starts the error, as in "the saved plan is larger than …".
    pub fn check(self, what: &str, size: u64) -> Result<()> {
        ensure!(
            size <= self.bytes,
            "{what} is larger than {}, which is the limit",
            self.in_words
        );
        Ok(())
    }

    /// For a file that tfguard has come across. A pipe there is another program's, and reading it could wait forever.
    pub fn read_file(self, what: &str, path: &Path) -> Result<Vec<u8>> {
        ensure!(
            path.metadata()?.is_file() || path == "/dev/null",
            "{what} is not a plain file"
        );
        self.read_given(what, path)
    }

    /// For what the user has named for tfguard to read, which may be a pipe.
    pub fn read_given(self, what: &str, path: &Path) -> Result<Vec<u8>> {
        let file = File::open(path)?;
        self.check(what, file.metadata()?.len())?;
        self.read(what, file)
    }

    pub fn read(self, what: &str, mut input: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            // Left to itself, the buffer would double once more, to twice the limit.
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
