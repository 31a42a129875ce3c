//! What tfguard asks of the operating system: files, signals, processes, the terminal, git, the clock and the store.
//!
//! The environment and the clock are read here alone, and `clippy.toml` forbids that elsewhere.

pub mod agent;
pub mod ci;
mod clock;
mod context;
pub mod delayed_output;
mod detached;
mod exit;
pub mod files;
pub mod git;
pub mod interrupt;
pub mod limit;
pub mod open_files;
mod private_file;
pub mod processes;
mod random;
pub mod shell;
pub mod spawning;
mod store;
mod terminal;
pub mod text;
mod user;
mod watchdog;

pub use clock::Clock;
pub use context::Context;
pub use exit::{EXIT_ERROR, EXIT_NOT_FOUND, EXIT_REFUSED};
pub use files::{FileKind, TEMPORARY_PREFIX, entries, link_entries, link_with_ancestors, version_of, write_atomically};
pub use git::{Mirror, NewCommit, Remote, Repository, Update};
#[cfg(test)]
pub use limit::TEXT;
pub use private_file::PrivateFile;
pub use processes::Process;
pub use random::random_id;
pub use store::{
    APPROVALS, BOOKMARKS, LIVE_VALUES, REFUSALS, ROOTS, SEEN, Scratch, Store, TRANSFERS, Table, UNSENT, WITNESSES,
    lock, ownership, parse_record, plan_key, read_record, record_bytes, record_line, table, write_record,
};
pub use terminal::{Console, Person, Question, Screen, Terminal, in_parallel, wants_colour, while_showing};
pub use text::decode;
pub use watchdog::Watchdog;

/// The stack size of each thread that reads users' files. It is enough for values that are nested to the limit.
pub const STACK_SIZE: usize = 16 << 20;
