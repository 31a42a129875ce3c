//! The provider relay, which makes the read-only steps several times faster.
//!
//! Each Terraform process checksums its providers and loads their whole schemas. The relay points Terraform at sockets
//! of ours instead, which answer with a cached schema that is trimmed to the types in use, and pass every other call to
//! the real provider. The relay must change nothing but the speed. So in any doubt before Terraform starts, Terraform
//! runs without the relay (see `survey`), and in any doubt after that, the whole schema is served. An apply that
//! changes an object never goes through the relay.

mod crash;
mod descriptors;
mod grpc;
mod launcher;
mod package;
mod pool;
mod provider;
mod provider_schema;
mod reads;
mod second_try;
mod server;
mod survey;
mod types_in_use;
mod version_manager;

use std::io::{self, Write};
use std::process::Command;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context as _, Result, bail};
use serde_json::{Map, json};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::model::printable_lines;
use crate::platform::{Store, Watchdog, interrupt};
use crate::terraform::discover;
use crate::terraform::plan::Archive;
use crate::terraform::run::{own_step, process};
use crate::terraform::state::state_file;
use crate::terraform::workdir::Workdir;
use descriptors::Reservation;
use second_try::{REATTACH, UntriedBinary};
use server::TypeFinder;
use survey::Survey;

pub use launcher::is_an_unknown_wrapper;
#[cfg(test)]
pub use provider_schema::{Schemas, can_be_cached};
pub use reads::Reads;
pub use survey::{RelayedStep, explain};
pub use types_in_use::TypesInUse;

/// Runs a read-only step without showing its output, and returns its stdout.
pub fn capture(store: &Store, root: &Workdir, mut command: Command, step: RelayedStep) -> Result<Vec<u8>> {
    let Some(mut relay) = attach(store, root, &mut command, step) else {
        return process::capture(root.context(), command);
    };
    let printed = process::capture(root.context(), &mut command);
    let (traces, error) = match (printed, relay.stop()) {
        (Ok(printed), _) => return Ok(printed),
        (Err(error), traces) => (traces, error),
    };
    interrupt::check()?;
    match &relay.untried {
        Some(binary) => binary.capture_again(root.context(), command),
        None if traces.is_empty() => Err(error),
        None => bail!("{error:#}\n{}", traces.concat()),
    }
}

/// Runs a `plan` whose output the user sees. It returns normally after an interrupt, with Terraform's own exit code.
pub fn in_sight(store: &Store, root: &Workdir, mut command: Command) -> Result<process::Finished> {
    match attach(store, root, &mut command, RelayedStep::Plan) {
        Some(relay) => relay.run_in_sight(command),
        None => process::run_to_its_end(&mut command),
    }
}

/// Starts a relay and points `command` at it; this is the only way into the relay. Returns `None`, with the command
/// unchanged, if relaying is not sound or not worth it.
pub fn attach(store: &Store, root: &Workdir, command: &mut Command, step: RelayedStep) -> Option<Relay> {
    let survey = Survey::of(store, root, command, step).ok()?;
    let reads = matches!(step, RelayedStep::Plan).then(|| root.plans.reads.clone());
    Relay::start(type_finder(store, root, step, &survey), reads, survey, command).ok()
}

/// A running relay. Dropping it ends every provider process.
pub struct Relay {
    stop: Option<oneshot::Sender<()>>,
    /// The server's thread, which returns what crashed providers have printed.
    thread: Option<JoinHandle<Vec<String>>>,
    untried: Option<UntriedBinary>,
    _sockets: TempDir,
    /// An idle process, whose pid Terraform takes for that of each provider.
    _stand_in: Watchdog,
    _descriptors: Reservation,
}

impl Relay {
    fn start(types: TypeFinder, reads: Option<Arc<Reads>>, survey: Survey, command: &mut Command) -> Result<Self> {
        let (runtime, (stop, stopped)) = (provider::runtime()?, oneshot::channel());
        let stand_in = Watchdog::start_for_a_provider().context("there is no shell")?;
        let (mut addresses, mut listeners) = (Map::new(), Vec::new());
        for (number, served) in survey.providers.into_iter().enumerate() {
            let socket = survey.sockets.path().join(number.to_string());
            let listener = runtime.block_on(async { tokio::net::UnixListener::bind(&socket) })?;
            // `Test` tells Terraform not to kill the pid. Older releases still do if they cannot connect, so the pid is
            // that of an idle stand-in, and not ours.
            let address = json!({
                "Protocol": "grpc", "ProtocolVersion": served.schemas.protocol, "Pid": stand_in.pid(), "Test": true,
                "Addr": {"Network": "unix", "String": socket.to_string_lossy()},
            });
            addresses.insert(served.recipe.package.locked.address.clone(), address);
            listeners.push((listener, served));
        }
        let thread =
            std::thread::Builder::new().spawn(move || server::run(&runtime, listeners, types, reads, stopped))?;
        command.env(REATTACH, json!(addresses).to_string());
        Ok(Self {
            stop: Some(stop),
            thread: Some(thread),
            untried: survey.untried,
            _sockets: survey.sockets,
            _stand_in: stand_in,
            _descriptors: survey.descriptors,
        })
    }

    pub fn run_in_sight(mut self, mut command: Command) -> Result<process::Finished> {
        let (finished, traces) = match self.untried.take() {
            Some(binary) => binary.run_in_sight(command, || self.stop())?,
            None => (process::run_to_its_end(&mut command)?, self.stop()),
        };
        for trace in traces {
            writeln!(io::stderr(), "{}", printable_lines(&trace.replace('\t', "    ")))?;
        }
        Ok(finished)
    }

    /// Returns the stack traces that Terraform would have shown, had it started the providers itself.
    fn stop(&mut self) -> Vec<String> {
        drop(self.stop.take());
        self.thread
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_default()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.stop();
    }
}

fn type_finder(store: &Store, root: &Workdir, step: RelayedStep, survey: &Survey) -> TypeFinder {
    match step {
        RelayedStep::Pull => Box::new(|| None),
        RelayedStep::Show(saved) | RelayedStep::Apply(saved) => {
            let types = Archive::open(saved).and_then(|mut archive| archive.types_in_use());
            Box::new(|| types)
        }
        // When this closure runs, Terraform has read the sources and holds the state's lock, so no resource type can be
        // added after we have looked.
        RelayedStep::Plan | RelayedStep::Validate => {
            let reads_the_state = matches!(step, RelayedStep::Plan);
            let (store, root, earlier_sources) = (store.clone(), root.clone(), survey.sources.clone());
            Box::new(move || {
                let mut types = TypesInUse::default();
                let sources = Some(discover::sources(&root.directory, &root.data_directory));
                types.add_sources(&sources.filter(|now| *now == earlier_sources)?)?;
                let stored = if reads_the_state {
                    stored_state(&store, &root).ok()?
                } else {
                    Vec::new()
                };
                if !stored.trim_ascii().is_empty() {
                    types.add_state(&stored)?;
                }
                Some(types)
            })
        }
    }
}

fn stored_state(store: &Store, root: &Workdir) -> Result<Vec<u8>> {
    match root.local_state.as_deref().map(state_file::read).transpose()? {
        Some(state) if state.as_ref().is_none_or(|state| !state.is_encrypted()) => {
            Ok(state.map(|state| state.bytes).unwrap_or_default())
        }
        _ => capture(store, root, own_step(root, &["state", "pull"], [])?, RelayedStep::Pull),
    }
}
