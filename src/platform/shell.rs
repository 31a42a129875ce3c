//! Starts a shell as a terminal or a tool would, and reads what a command prints there.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::platform::detached;
use crate::platform::private_file::PrivateFile;

/// How long to wait for the shell. A profile may wait for input, or start a program that never ends.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn output(shell: &Path, flags: &[&str], line: &str, path: &OsStr) -> Result<String> {
    // The output goes to a file, since a daemon that the profile starts (such as ssh-agent) would hold a pipe open.
    let printed = PrivateFile::empty()?;
    let mut command = Command::new(shell);
    command.args(flags).arg(line).env("PATH", path);
    command
        .stdin(Stdio::null())
        .stdout(printed.rewound()?)
        .stderr(Stdio::null());
    let start = Instant::now();
    if detached::run(command, &|| start.elapsed() > PATIENCE)?.is_none() {
        bail!("it did not end within {} seconds", PATIENCE.as_secs());
    }
    Ok(String::from_utf8_lossy(&printed.read()?).into_owned())
}
