//! `tfguard fix`: rehearse and make the repairs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::roots::Planning;
use crate::flow;
use crate::flow::fix::{Options, Session};
use crate::store::Store;
use crate::terminal::print;
use crate::terminal::progress::in_parallel;
use crate::terraform::{SavedPlan, variables};

#[derive(clap::Args)]
pub struct Arguments {
    /// Root directories [default: .]
    #[arg(value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// Rehearse and show the repairs, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Make the moves without asking
    #[arg(long, short)]
    yes: bool,
    /// Write changed keepers and triggers into the state, declaring that nothing needs replacing
    #[arg(long)]
    adopt_triggers: bool,
    /// Edit the state even where moved blocks would do
    #[arg(long)]
    state: bool,
    /// Plan with the variable values that this saved plan was made with
    #[arg(long, value_name = "PLAN")]
    vars_from: Option<PathBuf>,
    #[command(flatten)]
    planning: Planning,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { dry_run, yes, adopt_triggers, planning, .. } = arguments;
    let (directories, flags, store) = (planning.expand(&arguments.directories)?, planning.flags()?, Store::open()?);
    let options = Options {
        dry_run: *dry_run,
        yes: *yes,
        adopt_triggers: *adopt_triggers,
        edit_state: arguments.state,
        at_gate: false,
    };
    let session = Session { store: &store, options, jobs: planning.jobs, show: &|text| drop(print(text)) };
    let rehearse = |directory: &Path| {
        let mut root = planning.root(directory, &flags)?;
        if let Some(file) = &arguments.vars_from {
            let plan = SavedPlan::copy_of(&root, file)?.show(&root)?;
            root.flags.0.insert(0, variables::as_in(&plan)?);
        }
        session.rehearse(flow::examine(root)?)
    };
    let mut patients = in_parallel("rehearsing", &directories, planning.jobs, |directory| {
        (directory.to_string_lossy().into_owned(), rehearse(directory))
    });
    if let [(_, Err(_))] = &patients[..] {
        return patients.remove(0).1.map(|_| 0);
    }
    Ok(session.run(&patients)?.exit_code())
}
