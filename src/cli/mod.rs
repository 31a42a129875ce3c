//! The binary under its own name: it parses a management command, and calls that command's workflow.

mod arguments;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::sys::EXIT_ERROR;
use crate::workflow::{
    Host, check, diff, doctor, fix, grants, history, init, install, narrowing, prune, restore, uninstall,
};
use arguments::Command;

pub fn run(host: Host, arguments: Vec<OsString>) -> Result<u8> {
    let command = match Command::try_parse_from([OsString::from("tfguard")].into_iter().chain(arguments)) {
        Ok(command) => command,
        Err(error) => {
            error.print().ok();
            // clap's own code is 2, which setup-terraform turns into success.
            return Ok(if error.use_stderr() { EXIT_ERROR } else { 0 });
        }
    };
    match command {
        Command::Check {
            targets,
            format,
            full,
            workspace,
            no_color,
            planning,
        } => check::run(
            host,
            &check::CheckRequest {
                targets,
                format,
                full,
                workspace,
                no_color,
                planning: planning.into(),
            },
        ),
        Command::Fix(given) => {
            if !given.dry_run {
                narrowing::refuse_for(host.context, "`tfguard fix`")?;
            }
            let choices = fix::Choices {
                dry_run: given.dry_run,
                yes: given.yes,
                adopt_triggers: given.adopt_triggers,
                decrypt: given.decrypt,
                edit_state: given.state,
                moves: given.moves,
                imports: given.imports,
                vars_from: given.vars_from,
            };
            fix::run(host, &given.directories, &given.planning.into(), choices)
        }
        Command::Approve { plan_id, terraform } => grants::approve(host, plan_id.as_deref(), &terraform.into()),
        Command::Backup {
            plan_id,
            data,
            terraform,
        } => grants::backup(host, plan_id.as_deref(), data, &terraform.into()),
        Command::Backups { all } => history::backups(host, all),
        Command::Diff { id, terraform } => diff::run(host, id.as_ref(), &terraform.into()),
        Command::Restore {
            id,
            only,
            yes,
            terraform,
        } => {
            narrowing::refuse_for(host.context, "`tfguard restore`")?;
            restore::run(host, id.as_ref(), &only, yes, &terraform.into())
        }
        Command::Log {
            last,
            here,
            address,
            state,
            since,
            json,
        } => history::log(
            host,
            &history::Filter {
                last,
                only_here: here,
                address,
                state,
                since,
            },
            json,
        ),
        Command::Prune { older_than, all, yes } => prune::run(host, older_than, all, yes),
        Command::Install { dir, wrap, yes } => install::run(host, dir, &wrap, yes),
        Command::Init { yes } => init::run(host, yes),
        Command::Uninstall { purge } => uninstall::run(host, purge),
        Command::Doctor => doctor::run(host),
        Command::Completions { shell } => completions(host, shell),
        Command::ManPages { directory } => man_pages(&directory),
    }
}

fn completions(host: Host, shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tfguard", &mut script);
    host.console.print(&String::from_utf8(script)?)?;
    Ok(0)
}

fn man_pages(directory: &Path) -> Result<u8> {
    // The synopsis that clap_mangen makes up leaves out values, and the `--` before Terraform's own flags.
    let with_usage = |command: clap::Command| {
        let usage = command
            .clone()
            .bin_name(format!("tfguard {}", command.get_name()))
            .render_usage()
            .to_string();
        command.override_usage(usage.trim_start_matches("Usage: ").to_owned())
    };
    clap_mangen::generate_to(Command::command().mut_subcommands(with_usage), directory)?;
    Ok(0)
}
