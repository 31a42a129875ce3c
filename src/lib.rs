//! tfguard stands between a Terraform plan that destroys something and its apply.
//!
//! **This library is internal.** It exists for the binary and its tests, and any release may change it.
//! The stable surface is the command line.
//!
//! Data flows one way: invocation, plan, verdict, diagnosis, report, consent, apply.

pub mod case;
pub mod cli;
pub mod diagnosis;
mod flow;
mod gate;
mod interrupt;
pub mod plan;
pub mod policy;
pub mod repair;
pub mod report;
pub mod shim;
pub mod store;
mod terminal;
pub mod terraform;
mod text;

/// Not 2, which setup-terraform turns into 0.
pub const EXIT_REFUSED: u8 = 3;
pub const EXIT_ERROR: u8 = 1;
pub const EXIT_NOT_FOUND: u8 = 127;
