//! The relay on a binary that no test has compared it with: a later release, or a wrapper around `show`.
//!
//! A step that fails there is repeated once the plain way. If it then works, the relay was at fault, and stands aside
//! for that binary. The user sees the output of one run.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use crate::platform::{Clock, Context, Store, delayed_output, interrupt};
use crate::terraform::run::{Finished, process};

pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";
/// The relay has no part in this error, and a second try would wait for the lock again.
const LOCKED: &str = "Error acquiring the state lock";
/// Terraform prints an error and ends well within this time.
const DELAY: Duration = Duration::from_secs(1);
/// A failure may have been the network's, so the relay gets another chance after this long.
const PERIOD_IN_SECONDS: i64 = 7 * 24 * 60 * 60;

#[derive(Clone)]
pub struct UntriedBinary {
    store: Store,
    /// What tells this build of the program from others.
    identity: String,
}

impl UntriedBinary {
    pub fn new(store: &Store, identity: String) -> Self {
        Self {
            store: store.clone(),
            identity,
        }
    }

    pub fn has_failed_with_the_relay(&self) -> bool {
        self.store.cached(&self.key()).is_some()
    }

    /// Repeats, without the relay, a step that has failed out of the user's sight.
    pub fn capture_again(&self, context: &Context, mut command: Command) -> Result<Vec<u8>> {
        command.env_remove(REATTACH);
        process::capture(context, command).inspect(|_| self.blame_the_relay())
    }

    /// Runs the command with the relay, and once more without it if that fails. Returns how the run that the user sees
    /// has ended, and the stack traces of that run's crashed providers, which `stop_the_relay` supplies.
    pub fn run_in_sight(
        &self,
        mut command: Command,
        stop_the_relay: impl FnOnce() -> Vec<String>,
    ) -> Result<(Finished, Vec<String>)> {
        let (relayed, printed) = delayed_output::run(&mut command, DELAY, process::run_to_its_end)?;
        let traces = stop_the_relay();
        if has_failed(&relayed) && !printed.ends_by_saying(LOCKED) && interrupt::check().is_ok() {
            command.env_remove(REATTACH).stdin(Stdio::null());
            let (plain, all) = delayed_output::run(&mut command, Duration::MAX, process::run_to_its_end)?;
            if matches!(plain.code, 0 | 2) {
                self.blame_the_relay();
                all.show_after(&printed);
                return Ok((plain, Vec::new()));
            }
        }
        printed.show_the_rest();
        Ok((relayed, traces))
    }

    /// Notes that this binary fails with the relay. If the note cannot be stored, the next run tries both ways again.
    fn blame_the_relay(&self) {
        self.store.cached_or(&self.key(), || Ok(Vec::new())).ok();
    }

    fn key(&self) -> String {
        format!(
            "unrelayed {} {}",
            self.identity,
            Clock::default().now().as_second() / PERIOD_IN_SECONDS
        )
    }
}

/// True if the run ended in an error. A plan with changes may exit with 2, and a run killed by a signal is not
/// repeated.
fn has_failed(finished: &Finished) -> bool {
    !matches!(finished.code, 0 | 2 | 128..)
}
