//! Moves objects from one root's state to another's.

pub mod finding;
mod handing_over;
mod journal;
mod root_pairs;
mod transfer;
mod transfer_search;
mod unfinished;
mod words;

pub use root_pairs::RootId;
