//! Runs `plan` so that there is a saved plan afterwards.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::platform::{PrivateFile, Store, decode, interrupt};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{FlagName, Role};
use crate::terraform::plan::{SavedPlan, bookmark, is_bookmark};
use crate::terraform::relay::{self, RelayedStep};
use crate::terraform::run::{command, process};
use crate::terraform::runner::{Planned, Runner};
use crate::terraform::workdir::Workdir;

/// The `remote` and `cloud` backends print this when they cannot save a plan for a separate apply.
const CANNOT_SAVE: &str = "Saving a generated plan is currently not supported";
/// With `-detailed-exitcode`, this code means changes. Go also exits with it when it crashes, but then writes no plan.
pub const HAS_CHANGES: u8 = 2;
const PLANNING: [Role; 3] = [Role::Plan, Role::Both, Role::Variable];

pub fn in_sight(runner: &dyn Runner, store: &Store, root: &Workdir, directory: Option<&Path>) -> Result<Planned> {
    let (file, held) = (PrivateFile::empty()?, PrivateFile::empty()?);
    let needs_exit_code = !root.options.is_approved || root.may_run_remotely();
    // The wrapper of setup-terraform turns exit code 2 into 0, so it is bypassed when that code is needed.
    let binary = if needs_exit_code {
        root.binary.unwrapped()
    } else {
        root.binary.clone()
    };
    let mut words = Vec::from_iter(needs_exit_code.then(|| "-detailed-exitcode".into()));
    words.extend(root.flags.words(&PLANNING));
    words.extend(
        directory
            .into_iter()
            .flat_map(|directory| ["--".into(), directory.into()]),
    );
    let mut command = saving_to(&file, root, &binary, words)?;
    // This drops the "Saved the plan to" trailer.
    command.env("TF_IN_AUTOMATION", "1");
    if root.may_run_remotely() {
        command.stderr(held.rewound()?).stdout(if root.options.prints_json {
            Stdio::piped()
        } else {
            Stdio::inherit()
        });
    }
    let process::Finished { code, stdout } = relay::in_sight(store, root, command)?;
    interrupt::check()?;

    let (stderr, bytes) = (held.read()?, file.read()?);
    let held_back = process::plain(&[&stdout[..], &stderr].concat());
    if code == 1 && held_back.contains(CANNOT_SAVE) {
        return Ok(Planned::CannotSave {
            stdout: decode(&stdout).into(),
            stderr: decode(&stderr).into(),
        });
    }
    io::stdout().write_all(&stdout)?;
    io::stderr().write_all(&stderr)?;
    if code != 0 && (code != HAS_CHANGES || bytes.is_empty()) {
        let Some(run) = bookmark::held_by_a_policy(&held_back) else {
            return Ok(Planned::Ended(code));
        };
        return Ok(Planned::Held {
            url: run.url,
            bookmark: store.save_bookmark(run.bookmark.as_bytes())?,
        });
    }
    if code == 0 && is_bookmark(&bytes) {
        return Ok(Planned::Ended(0));
    }
    ensure!(
        !bytes.is_empty(),
        "{} wrote no plan to {}; does it run in a container?",
        root.binary.name,
        file.path().display()
    );
    Ok(Planned::Saved(SavedPlan {
        reported_changes: code == HAS_CHANGES,
        ..runner.open(root, bytes)?
    }))
}

/// Plans without showing output or asking for input, and returns the saved plan's bytes.
pub fn quietly(store: &Store, root: &Workdir) -> Result<Vec<u8>> {
    let binary = root.binary.unwrapped();
    let mut flags = root.flags.without(FlagName::Json).words(&PLANNING);
    flags.extend(["-input=false".into(), "-no-color".into()]);
    // With a `cloud` block, plan without `-out` first. A saved remote run could be confirmed in the browser, and a
    // workspace that is connected to a repository allows no saved runs. Nothing on disk says where the plan will run,
    // so if it turns out to run locally, it is made again below with `-out`.
    if root.backend.as_ref().is_some_and(|backend| backend.kind == "cloud")
        && root.context().set_variable("TF_FORCE_LOCAL_BACKEND").is_none()
    {
        let speculative = command::step(root, &binary, ["plan".into()].into_iter().chain(flags.clone()));
        let printed = process::plain(&process::capture(root.context(), speculative)?);
        if let Some(run) = bookmark::remote_run(&printed)? {
            return Ok(run.bookmark.into());
        }
    }
    let file = PrivateFile::empty()?;
    relay::capture(store, root, saving_to(&file, root, &binary, flags)?, RelayedStep::Plan)?;
    file.read()
}

fn saving_to(file: &PrivateFile, root: &Workdir, binary: &Binary, flags: Vec<OsString>) -> Result<Command> {
    let words = ["plan".into(), format!("-out={}", root.path_of(file)?.display()).into()];
    let mut command = command::step(root, binary, words.into_iter().chain(flags));
    file.lend_to(&mut command)?;
    Ok(command)
}
