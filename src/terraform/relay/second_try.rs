//! A fallback for binaries that the relay is not tested with: a newer release, or an unknown wrapper that runs `show`.
//!
//! If a step fails with such a binary, it is repeated once without the relay. If the step then works, the relay was at
//! fault, and is switched off for that binary for up to a week. The user sees the output of only one run.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use crate::platform::{Clock, Context, Store, delayed_output, interrupt};
use crate::terraform::run::{Finished, process};

pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";
/// The relay has no part in this error, and a second try would wait for the lock again.
const LOCKED: &str = "Error acquiring the state lock";
/// Output is held back this long, so that a failed first try's error can be hidden. Terraform exits well within this
/// time after it prints an error.
const DELAY: Duration = Duration::from_secs(1);
/// A failure may have been the network's, so the relay gets another chance after at most this long.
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

    /// Repeats, without the relay, a failed step whose output is captured and not shown.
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
