//! The binary under its own name: it parses a management command, and calls that command.
//!
//! The comments on `Command` and its arguments are the text of `--help`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser};
use strum::VariantNames;

use crate::backups::{diff, list, prune, restore};
use crate::check::{self, Format};
use crate::diagnosis::{StatedImport, StatedMove};
use crate::fix;
use crate::gate;
use crate::gate::ways::{backup, confirm};
use crate::platform::EXIT_ERROR;
use crate::record::{BackupId, history, status};
use crate::setup::{doctor, init, install, uninstall};
use crate::skip::narrowing;
use crate::terraform::{Host, roots};

const EXIT_CODES: &str = "Exit codes: 0 passes, 3 refused, 1 error.";
const SETTINGS: &str = "The policy is in .tfguard.toml, which `tfguard init` starts. TFGUARD_ALLOW=plan:ID lets one refused plan \
    through, TFGUARD_SKIP=SELECTORS applies the rest of one, and TFGUARD_HOME says where backups and the log go. The manual is the docs folder that comes with each release; \
    the Debian package puts it in /usr/share/doc/tfguard.";

/// Stops a Terraform or OpenTofu apply before it loses something without your consent.
///
/// Installed as `terraform` and `tofu`, it forwards every command and guards `apply` and `destroy`.
#[derive(Parser)]
#[command(name = "tfguard", version, after_help = EXIT_CODES, after_long_help = format!("{SETTINGS}\n\n{EXIT_CODES}"))]
pub enum Command {
    /// Say what an apply would lose, and apply nothing
    Check {
        /// Directories, saved plans, plan JSON files, or - for standard input [default: .]
        #[arg(value_name = "TARGET")]
        targets: Vec<PathBuf>,
        /// How to print the report
        #[arg(long, default_value = "text", value_parser = PossibleValuesParser::new(Format::VARIANTS).try_map(|name| name.parse::<Format>()))]
        format: Format,
        /// Also write the report to this file as a pull request's comment
        #[arg(long, value_name = "FILE")]
        comment: Option<PathBuf>,
        /// List every object, however many there are
        #[arg(long)]
        full: bool,
        /// The workspace to plan in, or that a plan JSON file was made for
        #[arg(long, value_name = "NAME")]
        workspace: Option<String>,
        /// Plan with this environment's backend, workspace and var-files [default with --recursive: each one]
        #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
        environment: Option<String>,
        /// Say how the policy was loosened since this git revision, and refuse a plan that passes only because of that
        #[arg(long, value_name = "REF")]
        base: Option<String>,
        /// Print without colour, as NO_COLOR does
        #[arg(long)]
        no_color: bool,
        #[command(flatten)]
        planning: PlanningArguments,
    },
    /// Show the whole report of a refusal and every way ahead, without planning again
    Explain {
        /// The plan id from the refusal [default: the last refusal in or below this directory]
        plan_id: Option<String>,
        #[command(flatten)]
        terraform: TerraformArguments,
    },
    /// Repair an accidental destruction, after trying the repair on a copy of the state
    Fix(FixArguments),
    /// Give consent by typing the phrase, for a refused apply that has no terminal
    Approve {
        /// The plan id from the refusal [default: each open refusal of this machine in turn]
        plan_id: Option<String>,
        #[command(flatten)]
        terraform: TerraformArguments,
    },
    /// Back up the state; with --for, let one refused plan through
    Backup {
        /// Let this refused plan through: once, within an hour, while the state is unchanged
        #[arg(long = "for", value_name = "PLAN_ID")]
        plan_id: Option<String>,
        /// Also take a cloud snapshot of the data that it loses, and fail unless all of it can be saved
        #[arg(long, requires = "plan_id")]
        data: bool,
        #[command(flatten)]
        terraform: TerraformArguments,
    },
    /// List the backups of this directory's state
    Backups {
        /// List the backups of every directory, and not only of this one
        #[arg(long)]
        all: bool,
    },
    /// Show what has gone, come or been replaced since a backup
    Diff {
        /// A backup's id from `tfguard backups` [default: the one that `restore` would take]
        id: Option<BackupId>,
        #[command(flatten)]
        terraform: TerraformArguments,
    },
    /// Put a backup of the state back, or single objects from it
    Restore {
        /// A backup's id from `tfguard backups` [default: the newest that a restore did not itself make]
        id: Option<BackupId>,
        /// Put back only this object, resource or module, and leave the rest; can be repeated
        #[arg(long, value_name = "ADDRESS")]
        only: Vec<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        terraform: TerraformArguments,
    },
    /// Show what was last applied to each state of this repository
    Status {
        /// Print one JSON object for each state
        #[arg(long)]
        json: bool,
    },
    /// Show who applied, and who was refused
    Log {
        /// Only the last N entries
        #[arg(long, short = 'n', value_name = "N")]
        last: Option<usize>,
        /// Only the events of this directory
        #[arg(long)]
        here: bool,
        /// Only the events about these objects; * stands for any text
        #[arg(long, value_name = "PATTERN")]
        address: Option<String>,
        /// Only the events of the states with such a name
        #[arg(long, value_name = "PATTERN")]
        state: Option<String>,
        /// Only the events from this day on, such as 2027-01-31, in UTC
        #[arg(long, value_name = "DATE")]
        since: Option<jiff::civil::Date>,
        /// Print one JSON object for each event, with every address
        #[arg(long)]
        json: bool,
    },
    /// Delete old log events and backups, after asking
    Prune {
        /// Keep whatever is younger than this
        #[arg(long, value_name = "DAYS", default_value_t = prune::USUAL_DAYS)]
        older_than: u16,
        /// Also delete the last backup of each state
        #[arg(long)]
        all: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Set up the shims and PATH, or guard a binary in place
    Install {
        /// Where the shims go [default: bin in tfguard's data directory]
        #[arg(long, value_name = "DIR")]
        dir: Option<PathBuf>,
        /// Guard the binary at this path in place, for callers that never look at PATH
        #[arg(long, value_name = "PATH")]
        wrap: Vec<PathBuf>,
        /// Edit the shells' profiles without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Write a starter policy for this repository, with the environments that it seems to have
    Init {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Undo the installation
    Uninstall {
        /// Also delete the backups and the log
        #[arg(long)]
        purge: bool,
    },
    /// Check that applies really go through tfguard
    Doctor,
    /// Print the completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Write the manual's pages into a directory, for packaging
    #[command(hide = true)]
    ManPages { directory: PathBuf },
}

#[derive(Args)]
pub struct FixArguments {
    /// Root directories [default: .]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// Try the repairs on a copy of the state and show them, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Make the moves without asking
    #[arg(long, short)]
    pub yes: bool,
    /// Write changed keepers and triggers into the state, so that their objects are not replaced
    #[arg(long)]
    pub adopt_triggers: bool,
    /// Let objects go from a state that OpenTofu encrypts to one that it does not
    #[arg(long)]
    pub decrypt: bool,
    /// Say that the object, resource or module at FROM is the one now declared at TO
    #[arg(long = "move", value_name = "FROM=TO")]
    pub moves: Vec<StatedMove>,
    /// The id to import the object at ADDRESS by, where its type has changed and the plan does not hold the id
    #[arg(long = "import", value_name = "ADDRESS=ID")]
    pub imports: Vec<StatedImport>,
    /// Edit the state even where moved blocks would do
    #[arg(long)]
    pub state: bool,
    /// Plan with the variable values that this saved plan was made with
    #[arg(long, value_name = "PLAN")]
    pub vars_from: Option<PathBuf>,
    #[command(flatten)]
    pub planning: PlanningArguments,
}

#[derive(Args)]
pub struct PlanningArguments {
    /// Take every initialised root and Terragrunt unit in and below the directories
    #[arg(long, short)]
    recursive: bool,
    /// How many roots to plan at once
    #[arg(long, short, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    /// Reach each directory as `terraform -chdir=DIR` does, instead of entering it
    #[arg(long)]
    chdir: bool,
    #[command(flatten)]
    terraform: TerraformArguments,
}

#[derive(Args)]
pub struct TerraformArguments {
    /// `terraform`, `tofu` or a path; by default, the one that the directory's lock file or version file suggests
    #[arg(long, value_name = "NAME")]
    binary: Option<String>,
    /// Terraform's own flags, such as -var-file=FILE or -state=FILE
    #[arg(last = true, value_name = "PLAN_ARGS")]
    arguments: Vec<OsString>,
}

impl From<PlanningArguments> for roots::Planning {
    fn from(given: PlanningArguments) -> Self {
        Self {
            recursive: given.recursive,
            jobs: given.jobs,
            chdir: given.chdir,
            terraform: given.terraform.into(),
        }
    }
}

impl From<TerraformArguments> for roots::Terraform {
    fn from(TerraformArguments { binary, arguments }: TerraformArguments) -> Self {
        Self { binary, arguments }
    }
}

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
            comment,
            full,
            workspace,
            environment,
            base,
            no_color,
            planning,
        } => check::run(
            host,
            &check::CheckRequest {
                targets,
                format,
                comment,
                full,
                workspace,
                environment,
                base,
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
        Command::Explain { plan_id, terraform } => gate::explain::run(host, plan_id.as_deref(), &terraform.into()),
        Command::Approve { plan_id, terraform } => confirm::approve(host, plan_id.as_deref(), &terraform.into()),
        Command::Backup {
            plan_id,
            data,
            terraform,
        } => backup::run(host, plan_id.as_deref(), data, &terraform.into()),
        Command::Status { json } => status::run(host, json),
        Command::Backups { all } => list::backups(host, all),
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
