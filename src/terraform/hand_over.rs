//! Becoming the real binary.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use super::binary::Binary;
use super::root::Root;
use crate::formats::flags::Flags;
use crate::sys::interrupt;

/// Lets Terraform print its own help or error, with nothing on stdin that could approve an apply.
pub fn replay(binary: Binary, cwd: &Path, words: Vec<OsString>) -> Result<Infallible> {
    let root = Root::new(binary, cwd, None, Flags::default())?;
    let mut command = root.command(&root.binary, words);
    command.stdin(Stdio::null());
    hand_over(command)
}

/// Becomes the real binary, so that each signal reaches it exactly once and its exit code is ours.
pub fn hand_over(mut command: Command) -> Result<Infallible> {
    interrupt::stop_listening()?;
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}
