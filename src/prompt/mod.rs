//! This module talks with a person at a terminal, once a plan has been found to need consent.

pub mod dialogue;
pub mod menu;
mod review;

pub use dialogue::Reply;
pub use menu::Menu;
