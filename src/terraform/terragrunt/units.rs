//! Lets `check` and `fix` treat a Terragrunt unit (a directory with a `terragrunt.hcl`) as a root module.
//!
//! Only Terragrunt knows a unit's source, backend, inputs and dependencies. So Terragrunt is asked to run `plan`, with
//! tfguard first on its PATH as `terraform` and `tofu`. That shim does not plan, but writes down the directory, flags
//! and variables that it was called with. tfguard then runs Terraform with those.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context as _, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use crate::model::Failure;
use crate::platform::{Context, PrivateFile, Store, text};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{FlagName, Flags, PlanCommand, Role, flags};
use crate::terraform::discover;
use crate::terraform::run::process;
use crate::terraform::terragrunt::is_unit;
use crate::terraform::workdir::{Stated, Workdir};

/// This environment variable names the file in which the shim is to write down how it was called.
const DESCRIBE_TO: &str = "TFGUARD_DESCRIBE_TO";
/// This text is part of Terragrunt's warning about a dependency that has no outputs yet.
const MOCKS_ARE_USED: &str = "mock outputs provided";

#[derive(Serialize, Deserialize)]
struct CapturedCall {
    binary: OsString,
    cwd: OsString,
    flags: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    /// The shim cannot know this, so it is read from Terragrunt's warnings.
    #[serde(skip)]
    has_mock_inputs: bool,
}

/// Returns the units in and below a directory.
pub fn under(top: &Path) -> Vec<PathBuf> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir() && (entry.depth() == 0 || !name.starts_with('.') || name == ".terragrunt-stack")
    };
    let entries = WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_entered)
        .flatten();
    let all: Vec<PathBuf> = entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| is_unit(path))
        .collect();
    // In the older layout, the settings that all units include are in a `terragrunt.hcl` above them.
    let only_holds_settings = |unit: &PathBuf| {
        all.iter().any(|other| other != unit && other.starts_with(unit))
            && !discover::has_configuration(unit)
            && !text::read_file(&unit.join("terragrunt.hcl"))
                .is_ok_and(|text| text.lines().any(|line| line.trim_start().starts_with("include")))
    };
    all.iter().filter(|unit| !only_holds_settings(unit)).cloned().collect()
}

/// Writes down how the shim was called, if `TFGUARD_DESCRIBE_TO` is set. Returns true if it did so, in which case the
/// shim must not plan.
pub fn describe(binary: &Binary, cwd: &Path, plan: &PlanCommand) -> Result<bool> {
    let Some(file) = binary.context.set_variable(DESCRIBE_TO) else {
        return Ok(false);
    };
    let call = CapturedCall {
        binary: binary.path.clone().into(),
        cwd: cwd.join(plan.chdir.as_deref().unwrap_or(Path::new(""))).into(),
        flags: plan
            .flags
            .only(|flag| flag.role != Role::PlanOnly && flag.name != FlagName::Json)
            .all_words(),
        variables: binary
            .context
            .variables()
            .filter(|(name, _)| name != DESCRIBE_TO)
            .collect(),
        has_mock_inputs: false,
    };
    fs_err::OpenOptions::new()
        .write(true)
        .truncate(true)
        .open(file)?
        .write_all(&serde_json::to_vec(&call)?)?;
    Ok(true)
}

/// Returns the root that Terragrunt would run for a unit. `flags` come after the unit's own, and so override them.
pub fn root(store: &Store, context: &Context, unit: &Path, binary: Option<&str>, flags: &Flags) -> Result<Workdir> {
    let call = ask(store, context, unit, binary)?;
    let context = context.with_variables(call.variables);
    let binary = Binary::at(&context, Path::new(&call.binary)).context("the binary that Terragrunt runs is gone")?;
    let own = flags::parse(&call.flags, |_| false).flags;
    let stated = Stated {
        terragrunt_unit: Some(unit.to_owned()),
        has_mock_inputs: call.has_mock_inputs,
        ..Stated::default()
    };
    Workdir::read_with(
        binary,
        Path::new(&call.cwd),
        None,
        flags.after(own.iter().cloned()),
        stated,
    )
}

/// Has Terragrunt bring its copy of the unit's module up to date.
pub fn refresh(store: &Store, root: &Workdir) -> Result<()> {
    let unit = root.terragrunt_unit.as_deref().context("this is no Terragrunt unit")?;
    ask(store, root.context(), unit, Some(&root.binary.name)).map(drop)
}

/// Returns the local directory that Terragrunt copies as this unit's module. Returns `None` for a downloaded module,
/// and for a root that did not come from `root` above.
pub fn local_module(root: &Workdir) -> Option<PathBuf> {
    let unit = root
        .terragrunt_unit
        .as_deref()
        .filter(|_| root.context().is_borrowed())?;
    let mut render = terragrunt(unit);
    render.args(["render", "--format=json"]);
    let settings: Value = serde_json::from_slice(&run(root.context(), render).ok()?.stdout).ok()?;
    let source = settings["terraform"]["source"].as_str().unwrap_or(".");
    let is_local = source.starts_with(['.', '/']) && root.context().set_variable("TG_SOURCE").is_none();
    unit.join(source)
        .canonicalize()
        .ok()
        .filter(|module| is_local && discover::has_configuration(module))
}

fn ask(store: &Store, context: &Context, unit: &Path, binary: Option<&str>) -> Result<CapturedCall> {
    let (shims, answer) = (store.scratch()?, PrivateFile::empty()?);
    // Terragrunt prefers `tofu` whenever it finds one on the PATH, so a shim is only made for a binary that is
    // installed.
    for name in ["terraform", "tofu"]
        .into_iter()
        .filter(|name| Binary::named(context, name).is_ok())
    {
        symlink(context.program()?, shims.path().join(name))?;
    }
    let path = [shims.path().as_os_str(), &context.variable("PATH").unwrap_or_default()].join(":".as_ref());
    let mut command = terragrunt(unit);
    command.env("PATH", path).env(DESCRIBE_TO, answer.path()).arg("run");
    command
        .args(binary.map(|binary| format!("--tf-path={binary}")))
        .args(["--", "plan"]);
    answer.lend_to(&mut command)?;
    // The run may fail after the shim has described its call, for example in a hook that expects a plan file. Such a
    // failure does not matter.
    let ran = run(context, command);
    let has_mock_inputs = match &ran {
        Ok(output) => process::plain(&output.stderr).contains(MOCKS_ARE_USED),
        Err(error) => format!("{error:#}").contains(MOCKS_ARE_USED),
    };
    let call = serde_json::from_slice(&answer.read()?).map(|call| CapturedCall {
        has_mock_inputs,
        ..call
    });
    call.map_err(|_| match ran {
        Err(error) => error.context("Terragrunt could not prepare this unit"),
        Ok(_) => anyhow!(
            Failure::new("Terragrunt did not run its plan through tfguard")
                .hint("If it is given a binary by its path, guard that with `tfguard install --wrap PATH`")
        ),
    })
}

fn terragrunt(unit: &Path) -> Command {
    let mut command = Command::new("terragrunt");
    command
        .current_dir(unit)
        .env("TG_NON_INTERACTIVE", "true")
        .env("TG_LOG_LEVEL", "warn")
        .env_remove("TG_WORKING_DIR");
    command
}

/// Runs one Terragrunt command at a time, since two units can both prepare a dependency that they share.
fn run(context: &Context, command: Command) -> Result<process::Captured> {
    static RUNNING: Mutex<()> = Mutex::new(());
    let _running = RUNNING.lock();
    process::capture_reading(context, command, Stdio::null())
}
