//! The conversation with a person at a terminal, after a plan was found to need consent.

pub mod dialogue;
pub mod menu;
mod review;

pub use dialogue::Reply;
pub use menu::Menu;
