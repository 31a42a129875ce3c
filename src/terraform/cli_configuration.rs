//! Keeps a copy of `TF_CLI_CONFIG_FILE` if that is a pipe, as with `TF_CLI_CONFIG_FILE=<(sops -d …)`.
//!
//! A pipe can be read only once, and one tfguard command may start Terraform many times, in many root modules.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};

use crate::platform::{Context, PrivateFile, limit};
use crate::terraform::variables::is_a_pipe;

pub const CLI_CONFIGURATION: &str = "TF_CLI_CONFIG_FILE";

/// The path of the pipe, and the copy of what it held.
static COPY: OnceLock<(OsString, Result<PrivateFile>)> = OnceLock::new();

/// Reads the pipe, unless that has been done. Returns `None` if the variable names no pipe.
pub fn copy_a_pipe(context: &Context) -> Result<Option<&'static PrivateFile>> {
    let stated = context.set_variable(CLI_CONFIGURATION);
    let Some(pipe) = stated.filter(|path| is_a_pipe(path.as_ref()) && path != "/dev/null") else {
        return Ok(None);
    };
    let read = || PrivateFile::holding(&limit::TEXT.read_given(CLI_CONFIGURATION, Path::new(&pipe))?);
    let (_, copy) = COPY.get_or_init(|| (pipe.clone(), read()));
    copy.as_ref().map(Some).map_err(|error| anyhow!("{error:#}"))
}

/// Points the command at the copy, if tfguard has read the pipe. Otherwise the command reads the pipe itself.
pub fn pass_on_the_copy(context: &Context, command: &mut Command) {
    if let Some((pipe, Ok(copy))) = COPY.get()
        && context.variable(CLI_CONFIGURATION).as_ref() == Some(pipe)
        && copy.leave_to(command).is_ok()
    {
        command.env(CLI_CONFIGURATION, copy.path());
    }
}
