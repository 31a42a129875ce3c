//! Runs a program with a time limit and no terminal, so that it can neither hang tfguard nor prompt the user.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};

use crate::platform::spawning;
use crate::platform::watchdog::Watchdog;

const PAUSE: Duration = Duration::from_millis(2);

/// Runs the command. Once `is_time_up` returns true, kills its whole process group and returns `None`.
pub fn run(mut command: Command, is_time_up: &dyn Fn() -> bool) -> Result<Option<ExitStatus>> {
    // SAFETY: setsid may be called between fork and exec. The new session has no terminal, so the child cannot prompt.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    let mut watchdog = Watchdog::start_for_a_group();
    let mut child = spawning::spawn(&mut command)?;
    if let Some(watchdog) = &mut watchdog {
        watchdog.watch(child.id());
    }
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        if is_time_up() {
            killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL)?;
            child.wait()?;
            return Ok(None);
        }
        thread::sleep(PAUSE);
    }
}
