//! Makes sure that only one thread at a time is starting a child process. The children may still run side by side.
//!
//! macOS cannot create a pipe and mark it close-on-exec in one step. A child that another thread starts in between
//! would inherit the pipe, and whoever reads from it would then wait until that child ends.

use std::io;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;

static STARTING: Mutex<()> = Mutex::new(());

pub fn alone<T>(start: impl FnOnce() -> T) -> T {
    let _only_one = STARTING.lock();
    start()
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    alone(|| command.spawn())
}

/// Runs the command to its end, and returns what it printed.
pub fn output(command: &mut Command) -> io::Result<Output> {
    spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?.wait_with_output()
}
