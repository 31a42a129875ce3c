//! tfguard stands between a Terraform plan that destroys something and its apply.
//!
//! Each folder is one feature, or something that features share. `docs/developing.md` says what each is for, and
//! `tests/model/folders.rs` lists which may import which. They are all private, so that the compiler finds dead code.

mod backups;
mod check;
mod cli;
mod config;
mod core;
mod describe;
mod detect;
mod diagnosis;
mod diff;
mod explain;
mod fix;
mod gate;
mod judging;
mod model;
mod platform;
mod policy;
mod prompt;
mod record;
mod repair;
mod report;
mod setup;
mod shim;
mod skip;
mod snapshots;
mod summary;
mod terraform;

#[cfg(test)]
#[path = "../tests/model/mod.rs"]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::platform::{Context, EXIT_ERROR, Store, Terminal};
use crate::terraform::{Host, Real};

/// Runs the program, as whichever name it was started under, and returns its exit code.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> u8 {
    let called_as = PathBuf::from(arguments.next().unwrap_or_default());
    let (context, arguments) = (Context::read(), arguments.collect::<Vec<_>>());
    let store = Store::of(&context);
    let host = Host {
        context: &context,
        store: &store,
        runner: &Real(&store),
        console: &Terminal,
    };
    run_on(host, &called_as, arguments)
}

fn run_on(host: Host, called_as: &Path, arguments: Vec<OsString>) -> u8 {
    let result = if called_as.ends_with("tfguard") {
        cli::run(host, arguments)
    } else {
        shim::run(host, called_as, &arguments)
    };
    result.unwrap_or_else(|error| {
        host.note(error);
        EXIT_ERROR
    })
}
