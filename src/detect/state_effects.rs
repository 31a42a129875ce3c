//! Finds the state that a command such as `state rm` changes, and makes a plan of what it would stop tracking.

use std::io;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use fs_err as fs;

use crate::backups::encryption;
use crate::core::{Change, Effect, Mode, Plan, Policy, Reading};
use crate::model::Segment;
use crate::platform::{PrivateFile, limit, while_showing};
use crate::terraform::{
    Binary, Flag, FlagName, Flags, Host, Role, State, StateCommand, Verb, Workdir, forgetting, variables,
};

pub fn forgotten(
    host: Host,
    root: &Workdir,
    command: &StateCommand,
    pushed: Option<&PrivateFile>,
    policy: &Policy,
) -> Result<Plan> {
    if command.verb == Verb::Refresh {
        return by_a_refresh(host, root, command, policy);
    }
    let mut objects = Vec::new();
    if policy.has_a_rule_on(Effect::Forget, &root.state_name()) {
        let problem = || {
            format!(
                "the policy has a rule about `forget`, and this `{}` cannot be judged",
                command.verb
            )
        };
        objects = find(host, root, command, pushed, policy).with_context(problem)?;
    } else if command.verb == Verb::Move && !policy.rules.is_empty() {
        // `find` is called only for the note that it prints if the move takes an object out of a protective rule's
        // reach. That must never happen silently.
        find(host, root, command, pushed, policy).ok();
    }
    Ok(forgetting::as_plan(objects))
}

fn find(
    host: Host,
    root: &Workdir,
    command: &StateCommand,
    pushed: Option<&PrivateFile>,
    policy: &Policy,
) -> Result<Vec<Change>> {
    let state = match command.verb {
        Verb::Init | Verb::ReplaceProvider => None,
        Verb::DeleteWorkspace if !command.is_forced() => None,
        _ => current_state(host, root, command)?,
    };
    let Some(state) = state else { return Ok(Vec::new()) };
    ensure!(!state.is_encrypted(), "the state is encrypted");
    if let Some(flag) = command.unknown_flag() {
        bail!("the flag -{flag} is not known");
    }
    match command.verb {
        Verb::Remove => Ok(forgetting::under(state.as_deletions()?, &targets(command)?)),
        Verb::Move => moved_away(host, root, command, policy, &state),
        Verb::Push => {
            let pushed = pushed.context("it takes one file that can be read, as the last word of the command line")?;
            forgetting::overwritten(
                &state,
                &State::parse(pushed.read()?)?.context("what it pushes is empty")?,
            )
        }
        _ => state.as_deletions(),
    }
}

fn targets(command: &StateCommand) -> Result<Vec<Vec<Segment>>> {
    command
        .positionals
        .iter()
        .map(|word| forgetting::target(word.to_string_lossy().trim()))
        .collect()
}

/// Returns the objects that count as forgotten by a `state mv`: those that it takes to another state file, or to an
/// address that their protective policy rule does not match.
fn moved_away(
    host: Host,
    root: &Workdir,
    command: &StateCommand,
    policy: &Policy,
    state: &State,
) -> Result<Vec<Change>> {
    let targets = targets(command)?;
    let [from, to] = &targets[..] else {
        bail!("it takes two addresses")
    };
    let objects = state.as_deletions()?;
    if let Some(file) = command.state_out()
        && root.with_state_file(file)?.location.key != root.location.key
    {
        return Ok(forgetting::under(objects, &targets[..1]));
    }
    let escaping = forgetting::escaping(objects, (from, to), policy, &root.state_name());
    if let Some((_, lost)) = escaping.first() {
        host.note(format!("{lost}."));
    }
    Ok(escaping.into_iter().map(|(object, _)| object).collect())
}

/// Returns the plan by which `terraform refresh` is judged, which is that of `apply -refresh-only`.
/// If the policy has a rule about `forget`, the objects that the refresh no longer finds also count as forgotten.
fn by_a_refresh(host: Host, root: &Workdir, command: &StateCommand, policy: &Policy) -> Result<Plan> {
    let plan = || -> Result<Plan> {
        if current_state(host, root, command)?.is_none_or(|state| state.holds_nothing()) {
            return Ok(Plan::default());
        }
        let has_the_mode = !host.runner.release(root)?.has_early_command_line();
        let root = root.with_flags(
            root.flags
                .then(has_the_mode.then(|| Flag::new(FlagName::RefreshOnly, "true"))),
        );
        host.runner.plan_and_show(&root)
    };
    let plan = match while_showing("looking for what the refresh would drop", plan) {
        Ok(plan) => plan,
        Err(error) if policy.mode == Mode::Warn && policy.prohibition(&root.state_name()).is_none() => {
            host.note(error.context("this refresh is not judged (mode = \"warn\")"));
            Plan::default()
        }
        Err(error) => {
            return Err(error.context(
                "this refresh cannot be judged; `apply -refresh-only` does the same, and can ask for variables",
            ));
        }
    };
    let forgotten = if policy.has_a_rule_on(Effect::Forget, &root.state_name()) {
        plan.vanished.clone()
    } else {
        Vec::new()
    };
    Ok(Plan {
        changes: forgetting::as_plan(forgotten).changes,
        reading: Reading::Command,
        ..plan
    })
}

/// Copies the input of `state push`, which may be a pipe, to a private file.
/// Returns `None` for any other command, and where Terraform will reject the command.
pub fn pushed_state(root: &Workdir, command: &StateCommand) -> Result<Option<PrivateFile>> {
    const WHAT: &str = "the state to push";
    let [source] = &command.positionals[..] else {
        return Ok(None);
    };
    let path = root.directory.join(source);
    if command.verb != Verb::Push || command.arguments.last() != Some(source) || source != "-" && !path.exists() {
        return Ok(None);
    }
    let bytes = if source == "-" {
        limit::DOCUMENT.read(WHAT, io::stdin())?
    } else {
        limit::DOCUMENT.read_given(WHAT, &path)?
    };
    PrivateFile::holding(&bytes).map(Some)
}

pub fn root_of(binary: Binary, cwd: &Path, command: &StateCommand) -> Result<Workdir> {
    let flags = command
        .flags
        .only(|flag| command.verb == Verb::Refresh || flag.role == Role::Variable);
    let root = Workdir::read(binary, cwd, command.chdir.clone(), flags)?;
    let root = root.with_flags(variables::spool_pipes(root.flags.clone(), &root.directory)?);
    match (command.state_file(), command.deleted_workspace()) {
        (Some(file), _) => root.with_state_file(file),
        (_, Some(workspace)) => root.with_workspace(Some(workspace.to_owned())),
        _ => Ok(root),
    }
}

/// Returns the state as it is now, or `None` if there is none.
pub fn current_state(host: Host, root: &Workdir, command: &StateCommand) -> Result<Option<State>> {
    if command.deleted_workspace().is_some() && !host.runner.workspaces(root)?.contains(&root.workspace) {
        return Ok(None);
    }
    let Some(recorded) = root
        .backend
        .as_ref()
        .filter(|_| command.verb == Verb::Init && root.local_state.is_none())
    else {
        return host.runner.read_state(root);
    };
    // Once the configuration names another backend, Terraform no longer pulls from the one that `init` last recorded.
    // So the state is pulled in a scratch directory that still declares the recorded backend.
    let scratch = host.store.scratch()?;
    fs::write(
        scratch.path().join("backend.tf.json"),
        recorded.as_configuration().to_string(),
    )?;
    fs::create_dir(scratch.path().join("data"))?;
    fs::copy(
        root.data_directory.join("terraform.tfstate"),
        scratch.path().join("data/terraform.tfstate"),
    )?;
    let former = root.changed(|former| {
        (former.chdir, former.flags) = (Some(scratch.path().to_owned()), Flags::default());
        former.stated.workspace = Some(root.workspace.clone());
        former.stated.data_directory = Some(scratch.path().join("data"));
    })?;
    host.runner
        .pull(&former)?
        .map(|state| encryption::as_stored(host, &former, &state))
        .transpose()
}
