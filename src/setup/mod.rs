//! Putting tfguard in the way of Terraform, checking that it still is, and taking it away again.

mod bypasses;
pub mod doctor;
pub mod init;
pub mod install;
mod installation;
mod profile;
mod scopes;
pub mod uninstall;
