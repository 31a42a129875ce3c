//! Raises the limit on open files, which starts at 256 on macOS, and puts it back for the program that replaces us.

use std::sync::OnceLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// macOS refuses a higher limit than this, even where the hard limit allows any.
const HIGHEST: u64 = 10_240;

/// The soft and the hard limit that this process started with.
static ORIGINAL: OnceLock<Option<(u64, u64)>> = OnceLock::new();

/// Raises the soft limit as far as the hard one allows, and returns the limit that then holds.
pub fn raise_the_limit() -> u64 {
    ORIGINAL.get_or_init(|| {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).ok()?;
        setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(HIGHEST)), hard).ok();
        Some((soft, hard))
    });
    getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft)
}

pub fn restore_the_limit() {
    if let Some(Some((soft, hard))) = ORIGINAL.get() {
        setrlimit(Resource::RLIMIT_NOFILE, *soft, *hard).ok();
    }
}
