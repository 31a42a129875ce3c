//! Runs one step of the real binary to its end.

use std::borrow::BorrowMut;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context as _, Result, bail};

use crate::platform::{Context, PrivateFile, Watchdog, interrupt, limit, spawning};

pub struct Finished {
    pub code: u8,
    /// What the process printed, which is empty unless stdout was piped.
    pub stdout: Vec<u8>,
}

pub struct Captured {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub fn run(command: &mut Command) -> Result<Finished> {
    let finished = run_to_its_end(command)?;
    interrupt::check()?;
    Ok(finished)
}

/// Runs the command and waits for it. The caller has to check for an interrupt that came while it ran.
pub fn run_to_its_end(command: &mut Command) -> Result<Finished> {
    interrupt::listen();
    interrupt::check()?;
    if interrupt::is_shielded() {
        // The child gets its own process group, so that Ctrl-C or another signal to our group does not reach it.
        command.process_group(0);
    }
    let mut watchdog = if interrupt::is_shielded() {
        None
    } else {
        Watchdog::start()
    };
    let mut child =
        spawning::spawn(command).with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if let Some(watchdog) = &mut watchdog {
        watchdog.watch(child.id());
    }
    let (stdout, status) = interrupt::supervising(child.id(), || {
        // Closing the pipe at the limit stops a child that would print without end.
        let stdout = child.stdout.take().map(|pipe| limit::DOCUMENT.read("its output", pipe));
        (stdout, child.wait())
    });
    drop(watchdog);
    Ok(Finished {
        code: exit_code(status?),
        stdout: stdout.transpose()?.unwrap_or_default(),
    })
}

/// Runs a step that the user did not ask for, and returns its stdout. A failure carries Terraform's stderr.
pub fn capture(context: &Context, command: impl BorrowMut<Command>) -> Result<Vec<u8>> {
    Ok(capture_reading(context, command, Stdio::null())?.stdout)
}

pub fn capture_reading(context: &Context, mut command: impl BorrowMut<Command>, input: Stdio) -> Result<Captured> {
    let command = command.borrow_mut();
    let stderr = PrivateFile::empty()?;
    // tenv copies the output of what it runs into this file, and a plan or a state holds secrets.
    if context.variable("GITHUB_OUTPUT").is_some() {
        command.env("GITHUB_OUTPUT", "/dev/null");
    }
    command.stdin(input).stdout(Stdio::piped()).stderr(stderr.rewound()?);
    let finished = run(command)?;
    if finished.code != 0 {
        bail!("exit code {}\n{}", finished.code, plain(&stderr.read()?));
    }
    Ok(Captured {
        stdout: finished.stdout,
        stderr: stderr.read()?,
    })
}

/// Runs a command that writes the state, which no signal to us or to our process group may cut short.
pub fn run_shielded(context: &Context, command: Command, input: &[u8]) -> Result<()> {
    let input = PrivateFile::holding(input)?.rewound()?;
    interrupt::shielded(|| capture_reading(context, command, input.into()).map(drop))?
}

pub fn plain(output: &[u8]) -> String {
    console::strip_ansi_codes(&String::from_utf8_lossy(output))
        .trim()
        .to_owned()
}

fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}
