//! Step one of the gate gathers, once, all the facts that the later steps go by.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;

use crate::core::{Rules, Way};
use crate::describe::Call;
use crate::detect::{Surroundings, state_effects, unreviewed};
use crate::explain::ReadPlan;
use crate::gate::agents;
use crate::gate::grants::StoredGrant;
use crate::judging::Judging;
use crate::model::{Failure, shell_word};
use crate::platform::{EXIT_ERROR, PrivateFile};
use crate::policy::policy_files;
use crate::record::Memory;
use crate::skip::{Rest, narrowing};
use crate::summary::headline;
use crate::terraform::{FlagName, Host, Planned, SavedPlan, State, StateCommand, Workdir};

pub struct Facts<'a> {
    pub root: &'a Workdir,
    pub rules: Rules,
    pub guarded: Guarded<'a>,
    pub read: ReadPlan,
    pub memory: Memory,
    /// These are the `approve` and `backup --for` grants for this state, whichever plan they name. A used grant is left
    /// out, unless the apply that used it did not write the state.
    pub grants: Vec<StoredGrant>,
    /// The digest of the current state. It is `None` unless a `backup --for` grant has to be checked against it.
    pub state_digest: Option<String>,
    pub now: Timestamp,
}

/// A `Carried` holds what one plan hands to the next, after a skip or a repair at the prompt.
#[derive(Default)]
pub struct Carried {
    /// This is the part of the plan that is left after the person's skip.
    pub chosen: Option<Rest>,
    pub memory: Option<Memory>,
}

/// A `Guarded` is the command that runs if the gate lets it through.
pub enum Guarded<'a> {
    Apply(Arc<SavedPlan>, &'a Call<'a>),
    /// A state command would run. For `state push`, the file is a copy of the state that it was given.
    Command(&'a StateCommand, Option<PrivateFile>),
}

pub enum Gathered<'a> {
    Facts(Box<Facts<'a>>),
    /// There is nothing to apply, and tfguard exits with this code.
    NoPlan(u8),
    CannotSave(Box<Unsaved<'a>>),
}

/// An `Unsaved` is an apply on a backend that cannot save a plan.
pub struct Unsaved<'a> {
    pub judging: Judging,
    pub call: &'a Call<'a>,
    /// This field and `stderr` hold what Terraform printed when it could not save the plan.
    pub stdout: String,
    pub stderr: String,
}

/// Makes the plan or opens the user's plan file, and returns the facts of the apply, or why there are none.
pub fn of_an_apply<'a>(
    host: Host,
    root: &'a Workdir,
    call: &'a Call,
    Carried { chosen, memory }: Carried,
) -> Result<Gathered<'a>> {
    let mut judging = match memory {
        Some(memory) => Judging {
            rules: policy_files::of(root)?,
            memory,
        },
        None => Judging::open(host, root)?,
    };
    let rest = match call.plan_file {
        Some(_) => narrowing::refuse_for_a_saved_plan(&judging.rules).map(|()| None)?,
        None if chosen.is_some() => chosen,
        None => judging.find_the_rest(host, root)?,
    };
    if let Some(rest) = rest.as_ref().filter(|rest| rest.narrowing.leaves_nothing) {
        host.note(format!(
            "{}. Nothing is left, so nothing was applied.",
            headline::left_out(&rest.narrowing.narrowed)
        ));
        return Ok(Gathered::NoPlan(0));
    }
    let (surroundings, planned) = match call.plan_file {
        Some(file) => (
            None,
            Planned::Saved(host.runner.open_file(root, &root.directory.join(file))?),
        ),
        None => {
            let planning = rest.as_ref().map_or(root, |rest| &rest.root);
            let (surroundings, planned) =
                Surroundings::while_planning(host, root, || host.runner.plan(planning, call.directory));
            (Some(surroundings), planned?)
        }
    };
    let saved = match planned {
        Planned::Saved(saved) => saved,
        Planned::Ended(code) => return Ok(Gathered::NoPlan(code)),
        Planned::CannotSave { .. } if rest.is_some() => {
            bail!("this backend cannot save a plan, so nothing can be left out")
        }
        Planned::CannotSave { stdout, stderr } => {
            return Ok(Gathered::CannotSave(Box::new(Unsaved {
                judging,
                call,
                stdout,
                stderr,
            })));
        }
        // Terraform's own apply would have offered to override the remote policy, but a plan only fails.
        // So the user is told how to override it and go on.
        Planned::Held { url, bookmark } => {
            let chdir: String = root
                .chdir
                .iter()
                .map(|directory| format!(" -chdir={}", shell_word(directory)))
                .collect();
            let apply = format!(
                "{}{chdir} apply {}",
                shell_word(root.binary.shim_command()),
                shell_word(bookmark)
            );
            host.note(format!(
                "a policy holds this run, so nothing was applied. Have the policy overridden at\n  {url}\n\
and then apply that same run, here and not in the browser, so that it is judged:\n  {apply}"
            ));
            return Ok(Gathered::NoPlan(EXIT_ERROR));
        }
    };
    check_workspace(root, &saved)?;
    let mut read = judging.read(host, root, &saved, surroundings, rest)?;
    // An environment's `appliers` and `branch` are checked here, for applies only. Anybody may run `plan` on any
    // branch.
    let (policy, changes_an_object) = (&judging.rules.policy, read.plan.changed().next().is_some());
    let edits_the_state =
        saved.has_changes() || !read.plan.pending_moves.is_empty() || read.plan.touched().next().is_some();
    let is_a_state_edit =
        !changes_an_object && edits_the_state || root.flags.named(FlagName::StateOut).next().is_some();
    if let Some(code) = is_a_state_edit
        .then(|| agents::refuse(host, root, policy, None))
        .flatten()
    {
        return Ok(Gathered::NoPlan(code));
    }
    if changes_an_object {
        read.run
            .situation
            .extend(unreviewed::check(host, root, policy, &saved, &read.plan));
    }
    load_grants(host, root, judging, Guarded::Apply(saved.into(), call), read)
}

/// Returns the facts of a state command. The objects that the command would forget stand in for a plan.
pub fn of_a_command<'a>(host: Host, root: &'a Workdir, command: &'a StateCommand) -> Result<Gathered<'a>> {
    let Judging { mut rules, memory } = Judging::open(host, root)?;
    let pushed = state_effects::pushed_state(root, command)?;
    let plan = state_effects::forgotten(host, root, command, pushed.as_ref(), &rules.policy)?;
    memory.settle_if_open(host, root, || state_effects::current_state(host, root, command));
    memory.restrict(host, root, &rules.policy, &mut rules.overrides)?;
    load_grants(
        host,
        root,
        Judging { rules, memory },
        Guarded::Command(command, pushed),
        plan.into(),
    )
}

/// Returns the complete facts, by adding this state's grants to a plan that has been read.
pub fn load_grants<'a>(
    host: Host,
    root: &'a Workdir,
    Judging { rules, memory }: Judging,
    guarded: Guarded<'a>,
    read: ReadPlan,
) -> Result<Gathered<'a>> {
    let (mut grants, now) = (host.store.grants(&root.location), host.now());
    grants.retain(|stored| {
        let used_by = stored.grant.as_ref().and_then(|grant| grant.used_by.as_ref());
        used_by.is_none_or(|attempt| memory.wrote_nothing(host, root, attempt))
    });
    let rests_on_the_state = |stored: &StoredGrant| {
        stored.way == Way::Backup && stored.grant.as_ref().is_some_and(|grant| !grant.has_expired(now))
    };
    let mut state_digest = None;
    if (!read.plan.changes.is_empty() || !read.plan.vanished.is_empty()) && grants.iter().any(rests_on_the_state) {
        state_digest = pull_to_back_up(host, root)?.map(|state| state.digest);
    }
    Ok(Gathered::Facts(Box::new(Facts {
        root,
        rules,
        guarded,
        read,
        memory,
        grants,
        state_digest,
        now,
    })))
}

impl Guarded<'_> {
    pub fn saved(&self) -> Option<&Arc<SavedPlan>> {
        match self {
            Self::Apply(saved, _) => Some(saved),
            Self::Command(..) => None,
        }
    }
}

pub fn pull_to_back_up(host: Host, root: &Workdir) -> Result<Option<State>> {
    host.runner.pull(root).context("the state could not be backed up")
}

/// Fails unless the selected workspace is the one that the plan was made for and that this run began in.
/// Only the newest releases of Terraform notice by themselves that a plan is applied to another workspace.
pub fn check_workspace(root: &Workdir, saved: &SavedPlan) -> Result<()> {
    let now = root.workspace_now();
    for planned in saved.workspace().into_iter().chain([root.workspace.as_str()]) {
        ensure!(
            planned == now,
            Failure::new(format!(
                "the plan was made for workspace {planned}, but {now} is selected now"
            ))
            .hint("select it or plan again")
        );
    }
    Ok(())
}
