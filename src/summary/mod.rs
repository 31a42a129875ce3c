//! This module summarises a plan: its first line, what passes without consent, and what changes in each object.

pub mod digest;
mod edits;
pub mod headline;
mod table;

pub use digest::Detail;
#[cfg(test)]
pub use digest::render;
