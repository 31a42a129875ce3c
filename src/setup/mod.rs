//! The commands that put tfguard in front of Terraform, check that it is still there, and remove it.

mod bypasses;
pub mod doctor;
pub mod init;
pub mod install;
mod installation;
mod profile;
mod proposal;
mod scopes;
pub mod uninstall;
