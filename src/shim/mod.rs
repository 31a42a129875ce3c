//! The binary under the name `terraform` or `tofu`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::formats::invocation;
use crate::formats::invocation::Invocation;
use crate::store::Store;
use crate::store::log::{Entry, Event};
use crate::terraform::binary::{Binary, Handoff, NotFound};
use crate::terraform::hand_over::{hand_over, replay};
use crate::terraform::root::Root;
use crate::ui::output::note;
use crate::workflow::{examine, guard};
use crate::{EXIT_ERROR, EXIT_NOT_FOUND};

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
                .inspect(examine::spend_approvals)
                .and_then(|root| Store::open()?.log(&Entry::new(Event::Off, &root)));
            logged.unwrap_or_else(note);
        }
        _ if is_off => {}
        Ok(Invocation::Apply(apply)) => return guard::run(binary, &cwd, apply),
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
