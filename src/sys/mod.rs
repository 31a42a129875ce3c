//! The bottom layer: what tfguard asks of the operating system, and plain text helpers.
//!
//! Only this layer reads the environment or the clock, which `clippy.toml` enforces. They are read into one `Context`,
//! and everything above gets them from there.

pub mod interrupt;
pub mod private_file;
pub mod text;
