//! Replaces this process with the real binary, so that each signal reaches Terraform exactly once and the caller gets
//! Terraform's exit code.
//!
//! This is the only `exec`, and nothing outside `terraform` can build a command. Each function that runs a command
//! takes a value that proves why it may run: a `Consent`, or words that only the command-line reader makes. These
//! functions return only on an error, except when a refresh, or the apply of a plan that touches no object, runs as a
//! child through the provider relay.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};

use crate::core::{Consent, Covers};
use crate::platform::{PrivateFile, Store, interrupt, open_files};
use crate::terraform::binary::{Binary, CallBack};
use crate::terraform::command_line::{FlagName, InertWords, NotGuarded, Role, StateCommand, Verb};
use crate::terraform::plan::{SavedPlan, archive};
use crate::terraform::relay::{self, RelayedStep};
use crate::terraform::run::{command, showing};
use crate::terraform::runner::Job;
use crate::terraform::variables;
use crate::terraform::workdir::Workdir;

const OTHER_CONSENT: &str = "consent to one command does not cover another";

pub fn guarded(store: &Store, root: &Workdir, job: Job, consent: Consent<SavedPlan>) -> Result<u8> {
    match (job, consent.covers()) {
        (Job::Apply, Covers::SavedPlan(saved)) => apply(store, root, saved),
        (Job::Unjudged(words), Covers::Unjudged) => exec_in(root, command::step(root, &root.binary, words)),
        (Job::State(command, pushed), Covers::StateCommand) => state_command(store, root, command, pushed),
        _ => bail!(OTHER_CONSENT),
    }
}

/// Runs any command line as it was given.
pub fn unguarded(binary: &Binary, cwd: &Path, arguments: &[OsString], consent: Consent<SavedPlan>) -> Result<u8> {
    ensure!(matches!(consent.covers(), Covers::Unjudged), OTHER_CONSENT);
    exec(binary.command(cwd, arguments))
}

pub fn forward(binary: &Binary, cwd: &Path, words: NotGuarded) -> Result<u8> {
    exec(binary.command(cwd, words.as_slice()))
}

/// Works like `forward`, but adds the policy's parallelism.
pub fn forward_in(root: &Workdir, words: NotGuarded) -> Result<u8> {
    exec(command::as_typed(root, &words))
}

/// Runs a command for which a version manager has called the shim again. The outer shim has already checked it.
pub fn call_back(binary: &Binary, cwd: &Path, arguments: &[OsString], _: CallBack) -> Result<u8> {
    exec(binary.command(cwd, arguments))
}

/// Lets Terraform print its own help or error, with nothing on stdin that could approve an apply.
pub fn replay(binary: &Binary, cwd: &Path, words: InertWords) -> Result<u8> {
    let mut command = command::without_cli_args(binary, binary.command(cwd, words.as_slice()));
    command.stdin(Stdio::null());
    exec(command)
}

fn apply(store: &Store, root: &Workdir, saved: &SavedPlan) -> Result<u8> {
    let (mut command, file) = apply_command(store, root, saved)?;
    if saved.touches_no_object()
        && let Some(relay) = relay::attach(store, root, &mut command, RelayedStep::Apply(&saved.bytes))
    {
        file.lend_to(&mut command)?;
        return Ok(relay.run_in_sight(command)?.code);
    }
    file.leave_to(&mut command)?;
    exec_in(root, command)
}

/// Builds the `apply` command, and returns it with the private copy of the plan, which the caller must pass to the
/// command with `lend_to` or `leave_to`.
pub fn apply_command(store: &Store, root: &Workdir, saved: &SavedPlan) -> Result<(Command, PrivateFile)> {
    let (file, path) = showing::for_terraform(store, root, saved)?;
    let flags = match (saved.is_users, saved.release.repeats_variables_at_apply()) {
        (true, _) => root.flags.all_words(),
        (false, true) => root.flags.words(&[Role::Apply, Role::Both, Role::Variable]),
        (false, false) => root.flags.words(&[Role::Apply, Role::Both]),
    };
    // After `--`, no flag that we do not know can take the plan as its value and leave a bare apply.
    let words = [vec!["apply".into()], flags, vec!["--".into(), path.into()]].concat();
    let mut command = command::step(root, &root.binary, words);
    if archive::is_encrypted(&saved.bytes) && !saved.is_users && !saved.release.repeats_variables_at_apply() {
        // These releases need the encryption key again, but reject `-var` flags with a saved plan.
        let given = variables::given(&root.flags, &root.directory);
        command.envs(given.into_iter().map(|(name, value)| (format!("TF_VAR_{name}"), value)));
    }
    Ok((command, file))
}

/// Runs a state command as typed, except that input already read from a pipe is replaced by its copy.
fn state_command(store: &Store, root: &Workdir, typed: &StateCommand, pushed: Option<&PrivateFile>) -> Result<u8> {
    let mut arguments = typed.arguments.clone();
    if pushed.is_some()
        && let Some(source) = arguments.last_mut()
    {
        *source = "-".into();
    }
    for (given, copy) in typed
        .flags
        .named(FlagName::VarFile)
        .zip(root.flags.named(FlagName::VarFile))
    {
        if copy.file.is_some()
            && let Some(start) = arguments
                .windows(given.words.len())
                .position(|words| words == given.words)
        {
            arguments.splice(start..start + given.words.len(), copy.words.clone());
        }
    }
    let mut command = root
        .binary
        .command(&root.cwd, &command::with_readable_var_files(root, arguments));
    if let Some(pushed) = pushed {
        command.stdin(pushed.rewound()?);
    }
    // A refresh changes no object, so it may use the relay. The relay replays the provider replies that were judged, so
    // the state gets exactly those values.
    if typed.verb == Verb::Refresh
        && let Some(relay) = relay::attach(store, root, &mut command, RelayedStep::Plan)
    {
        command::private_var_files(root).try_for_each(|file| file.lend_to(&mut command))?;
        return Ok(relay.run_in_sight(command)?.code);
    }
    exec_in(root, command)
}

/// Replaces our process with the command, which inherits those of the root's private var-files that it names.
fn exec_in(root: &Workdir, mut command: Command) -> Result<u8> {
    for file in command::private_var_files(root) {
        if command.get_args().any(|word| {
            word.as_encoded_bytes()
                .ends_with(file.path().as_os_str().as_encoded_bytes())
        }) {
            file.leave_for_one_reading(&mut command)?;
        }
    }
    exec(command)
}

fn exec(mut command: Command) -> Result<u8> {
    interrupt::stop_listening()?;
    open_files::restore_the_limit();
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}
