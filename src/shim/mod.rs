//! The binary under the name `terraform` or `tofu`.

mod apply;
pub mod invocation;

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::store::Store;
use crate::store::log::{Entry, Event};
use crate::terminal::note;
use crate::terraform::binary::{Handoff, NotFound};
use crate::terraform::{Binary, Flags, Root};
use crate::{EXIT_ERROR, EXIT_NOT_FOUND, interrupt};
use invocation::Invocation;

/// Returns only if the real binary did not take over.
pub fn run(called_as: &Path, arguments: &[OsString]) -> u8 {
    dispatch(called_as, arguments).unwrap_or_else(|error| {
        note(&error);
        if error.is::<NotFound>() { EXIT_NOT_FOUND } else { EXIT_ERROR }
    })
}

fn dispatch(called_as: &Path, arguments: &[OsString]) -> Result<u8> {
    let handoff = Handoff::received(arguments)?;
    let is_call_back = handoff.is_call_back();
    let binary = Binary::locate(called_as, handoff)?;
    let cwd = env::current_dir().unwrap_or_default();
    let is_off = env::var_os("TFGUARD_OFF").is_some_and(|value| value == "1");
    match invocation::read(arguments, |name| env::var_os(name), Path::exists) {
        // The shim that made this call has already judged it.
        _ if is_call_back => {}
        Ok(Invocation::Forward) => {}
        Ok(Invocation::Apply(apply)) if is_off => {
            note("TFGUARD_OFF=1, so this apply is not guarded.");
            let logged = Root::new(binary.clone(), &cwd, apply.chdir, apply.flags)
                .inspect(crate::flow::spend_approvals)
                .and_then(|root| Store::open()?.log(&Entry::new(Event::Off, &root)));
            logged.unwrap_or_else(note);
        }
        _ if is_off => {}
        Ok(Invocation::Apply(apply)) => return apply::run(binary, &cwd, apply),
        Ok(Invocation::Inert(words)) => match replay(binary, &cwd, words)? {},
        Ok(Invocation::Unreadable(words)) => {
            note(
                "this command line might apply, but cannot be read for certain, so it runs without any approval. Put the subcommand first, on the command line.",
            );
            match replay(binary, &cwd, words)? {}
        }
        Err(error) => return Err(error),
    }
    match hand_over(binary.command(&cwd, arguments))? {}
}

/// Lets Terraform print its own help or error, with nothing on stdin that could approve an apply.
fn replay(binary: Binary, cwd: &Path, words: Vec<OsString>) -> Result<Infallible> {
    let root = Root::new(binary, cwd, None, Flags::default())?;
    let mut command = root.command(&root.binary, words);
    command.stdin(Stdio::null());
    hand_over(command)
}

/// Becomes the real binary, so that each signal reaches it exactly once and its exit code is ours.
fn hand_over(mut command: Command) -> Result<Infallible> {
    interrupt::stop_listening()?;
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}
