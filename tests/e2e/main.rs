//! The installed shim against real Terraform and OpenTofu. `scripts/tools test` fetches them.
#![allow(
    clippy::disallowed_methods,
    reason = "the tests have an environment and a clock of their own"
)]

mod arguments;
mod attempts;
mod backups;
mod callers;
mod check;
mod dead_ends;
mod encryption;
mod environments;
mod faults;
mod fix;
mod fix_safety;
mod gate;
mod guides;
mod harms;
mod install;
mod later_releases;
mod macos;
mod parity;
mod plan_report;
mod protection;
mod real_modules;
mod real_servers;
mod recipes;
mod record;
mod record_faults;
mod recovery;
mod relay;
mod relayed_commands;
mod released;
mod remote;
mod review;
mod shim;
#[path = "../model/short_run.rs"]
mod short_run;
mod signals;
mod situation;
mod skipping;
mod snapshots;
#[path = "../model/spellings.rs"]
mod spellings;
mod state_commands;
mod support;
mod team;
mod transfers;
mod upgrades;
mod variables;
mod writes;
