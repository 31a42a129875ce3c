//! The command line and the environment of one step in a root.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::platform::PrivateFile;
use crate::terraform::binary::Binary;
use crate::terraform::cli_configuration;
use crate::terraform::command_line::{Flag, FlagName, NotGuarded, Role, env_args};
use crate::terraform::release::Release;
use crate::terraform::run::process;
use crate::terraform::workdir::Workdir;

const PLAN_ARGUMENTS: &str = "TF_CLI_ARGS_plan";

/// Removes `TF_CLI_ARGS*`, from the environment. Their flags are already in the root's flags, and Terraform would
/// otherwise add them again, to steps that they were not meant for.
pub fn without_cli_args(binary: &Binary, mut command: Command) -> Command {
    for name in binary
        .context
        .variable_names()
        .filter(|name| name.to_string_lossy().starts_with(env_args::PREFIX))
    {
        command.env_remove(name);
    }
    command
}

pub fn step(root: &Workdir, binary: &Binary, words: impl IntoIterator<Item = OsString>) -> Command {
    let chdir = root
        .chdir
        .iter()
        .map(|directory| ["-chdir=".as_ref(), directory.as_os_str()].join("".as_ref()));
    let words = with_readable_var_files(root, chdir.chain(words));
    // Errors are ignored here, because Terraform itself reports a `TF_CLI_CONFIG_FILE` that it cannot read.
    if let Ok(Some(copy)) = cli_configuration::copy_a_pipe(root.context()) {
        root.path_of(copy).ok();
    }
    let mut command = without_cli_args(binary, binary.command(&root.cwd, &words));
    if root.context().cwd().is_ok_and(|ours| ours != root.cwd) {
        command.current_dir(&root.cwd);
    }
    command.envs(root.stated.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
    command.envs(root.stated.data_directory.iter().map(|path| ("TF_DATA_DIR", path)));
    for file in private_var_files(root) {
        // An error is ignored here, because Terraform itself reports a var-file that it cannot open.
        file.lend_to(&mut command).ok();
    }
    with_parallelism(root, command, None)
}

/// Rewrites each `-var-file` that names a `PrivateFile`, such as the copy of a pipe, to a path that the binary can
/// open.
pub fn with_readable_var_files(root: &Workdir, words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let readable = |word: OsString| {
        let flag = root.flags.iter().find(|flag| flag.words == [word.as_os_str()]);
        let path = flag.and_then(|flag| root.path_of(flag.file.as_ref()?).ok());
        path.map_or(word, |path| Flag::new(FlagName::VarFile, path).words.remove(0))
    };
    words.into_iter().map(readable).collect()
}

/// Builds the user's own command, with `TF_CLI_ARGS*` as they are.
pub fn as_typed(root: &Workdir, words: &NotGuarded) -> Command {
    let command = root.binary.command(&root.cwd, words.as_slice());
    with_parallelism(root, command, root.context().variable(PLAN_ARGUMENTS))
}

/// Passes the policy's parallelism in `TF_CLI_ARGS_plan`, so only a `plan` gets it. A remote run takes no parallelism.
fn with_parallelism(root: &Workdir, mut command: Command, arguments: Option<OsString>) -> Command {
    let is_open = root.flags.named(FlagName::Parallelism).next().is_none() && !root.may_run_remotely();
    if let Some(parallelism) = root.plans.parallelism.get().filter(|_| is_open) {
        let flag = OsString::from(format!("-parallelism={parallelism}"));
        command.env(PLAN_ARGUMENTS, [flag, arguments.unwrap_or_default()].join(" ".as_ref()));
    }
    command
}

/// Builds a step of our own, with the variables that state encryption and module sources can need.
pub fn own_step(root: &Workdir, subcommand: &[&str], rest: impl IntoIterator<Item = OsString>) -> Result<Command> {
    let mut variables = root.flags.words(&[Role::Variable]);
    if !variables.is_empty() && !release(root)?.takes_variables_everywhere() {
        variables.clear();
    }
    Ok(step(
        root,
        &root.binary.unwrapped(),
        subcommand.iter().map(OsString::from).chain(variables).chain(rest),
    ))
}

pub fn private_var_files(root: &Workdir) -> impl Iterator<Item = &PrivateFile> {
    root.flags.iter().filter_map(|flag| flag.file.as_deref())
}

/// Returns the binary's product and version. It runs `version` only if no earlier step has found them out.
pub fn release(root: &Workdir) -> Result<Release> {
    if let Some(release) = root.release.get() {
        return Ok(*release);
    }
    let mut command = step(root, &root.binary.unwrapped(), ["version".into()]);
    command.env("CHECKPOINT_DISABLE", "1");
    let banner = process::capture(root.context(), command).context("`version` failed")?;
    let release = Release::from_banner(&String::from_utf8_lossy(&banner));
    let release =
        release.with_context(|| format!("{} is neither Terraform nor OpenTofu", root.binary.path.display()))?;
    Ok(*root.release.get_or_init(|| release))
}
