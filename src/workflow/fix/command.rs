//! `tfguard fix`: rehearse and make the repairs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Options, Session};
use crate::engine::diagnosis::vouching::StatedMove;
use crate::store::Store;
use crate::terraform::saved_plan::SavedPlan;
use crate::terraform::variables;
use crate::ui::output::print;
use crate::ui::progress::in_parallel;
use crate::workflow::examine;
use crate::workflow::roots::Planning;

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
    /// Vouch that the object, resource or module at FROM is the one now declared at TO
    #[arg(long = "move", value_name = "FROM=TO")]
    moves: Vec<StatedMove>,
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
    let examine = |directory: &Path| {
        let mut root = planning.root(directory, &flags)?;
        if let Some(file) = &arguments.vars_from {
            let plan = SavedPlan::copy_of(&root, file)?.show(&root)?;
            root.flags.0.insert(0, variables::as_in(&plan)?);
        }
        examine::examine(root)?.widened()
    };
    let examined = in_parallel("planning", directories.iter().collect(), planning.jobs, |directory| {
        (directory, examine(directory))
    });
    let mut vouched = Vec::new();
    for (directory, mut examined) in examined {
        let name = directory.to_string_lossy().into_owned();
        if let Ok(root) = &mut examined
            && let Err(error) = session.vouch(root, &arguments.moves, (directories.len() > 1).then_some(&name))
        {
            examined = Err(error);
        }
        vouched.push((name, examined));
    }
    let mut patients = in_parallel("rehearsing", vouched, planning.jobs, |(name, examined)| {
        (name, examined.and_then(|examined| session.rehearse(examined)))
    });
    if let [(_, Err(_))] = &patients[..] {
        return patients.remove(0).1.map(|_| 0);
    }
    Ok(session.run(&patients)?.exit_code())
}
