//! Stops a child, with one signal, if we are killed outright.
//!
//! Linux's parent-death signal would come once for each of our threads, and a second signal makes Terraform exit
//! without unlocking the state. So a shell waits on a pipe instead, which the kernel closes however we end.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::platform::spawning;

/// Reads the child's pid, then waits. Nothing follows the pid, so the second `read` returns when the pipe closes.
const SCRIPT: &str = r#"read -r child || exit; read -r nothing; kill -TERM "$child""#;

/// The script for a provider. It ignores Ctrl-C as the provider does, and uses SIGKILL since nothing needs cleanup.
const PROVIDER_SCRIPT: &str = r#"trap '' INT TERM HUP; read -r child || exit; read -r nothing; kill -KILL "$child""#;

/// The script for a child that leads a process group, as git does with its ssh. It stops the whole group.
const GROUP_SCRIPT: &str = r#"read -r child || exit; read -r nothing; kill -s TERM -- "-$child""#;

/// The script that removes a directory once we have ended. The pipe also closes when we `exec` Terraform, so the script
/// then waits until our pid is gone.
const DIRECTORY_SCRIPT: &str =
    r#"trap '' INT TERM HUP; read -r nothing; while kill -0 "$2"; do /bin/sleep 0.2; done; /bin/rm -rf -- "$1""#;

/// A shell that stops our child if we are killed. Dropping the watchdog cancels that.
pub struct Watchdog(Child);

impl Watchdog {
    /// Call this before starting the child, so that the child never runs unwatched. Returns `None` if there is no
    /// shell.
    pub fn start() -> Option<Self> {
        Self::running(Self::shell(SCRIPT))
    }

    pub fn start_for_a_provider() -> Option<Self> {
        Self::running(Self::shell(PROVIDER_SCRIPT))
    }

    pub fn start_for_a_group() -> Option<Self> {
        Self::running(Self::shell(GROUP_SCRIPT))
    }

    pub fn start_for_a_directory(directory: &Path) -> Option<Self> {
        let mut shell = Self::shell(DIRECTORY_SCRIPT);
        // In a group of its own, the shell outlives whatever signal ends our group.
        shell
            .arg(directory)
            .arg(std::process::id().to_string())
            .process_group(0);
        Self::running(shell)
    }

    fn shell(script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", script, "sh"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell
    }

    fn running(mut shell: Command) -> Option<Self> {
        spawning::spawn(&mut shell).ok().map(Self)
    }

    pub fn watch(&mut self, child: u32) {
        if let Some(pipe) = &mut self.0.stdin {
            writeln!(pipe, "{child}").ok();
        }
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
