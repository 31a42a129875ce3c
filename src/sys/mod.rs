//! The bottom layer: what tfguard asks of the operating system, its error type, and plain text helpers.
//!
//! The environment and the clock are read here alone, and `clippy.toml` forbids it elsewhere. The layers that decide
//! something get both as arguments, so they can be tested without either.

pub mod agent;
pub mod ci;
pub mod clock;
mod context;
pub mod delayed_output;
pub mod detached;
mod exit;
pub mod files;
pub mod interrupt;
pub mod limit;
mod private_file;
pub mod processes;
mod random;
pub mod shell;
pub mod text;
mod user;
mod watchdog;

pub use clock::Clock;
pub use context::Context;
pub use exit::{EXIT_ERROR, EXIT_NOT_FOUND, EXIT_REFUSED};
pub use files::{FileKind, TEMPORARY_PREFIX, entries, link_entries, link_with_ancestors, version_of, write_atomically};
#[cfg(test)]
pub use limit::TEXT;
pub use private_file::PrivateFile;
pub use processes::Process;
pub use random::random_id;
pub use text::decode;
pub use watchdog::Watchdog;

/// The stack of each thread that reads users' files. It holds values that are nested to the limit.
pub const STACK_SIZE: usize = 16 << 20;
