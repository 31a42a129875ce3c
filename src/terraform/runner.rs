//! Everything that a command can have Terraform do. `Real` implements it, and the gate's tests use a stand-in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::core::Consent;
use crate::model::Address;
use crate::platform::{PrivateFile, limit};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{NotGuarded, PlanCommand, StateCommand};
use crate::terraform::plan::{Graph, SavedPlan};
use crate::terraform::release::Release;
use crate::terraform::run::OwnPlan;
use crate::terraform::state::{State, state_file};
use crate::terraform::workdir::Workdir;

pub trait Runner: Sync {
    fn release(&self, root: &Workdir) -> Result<Release>;

    /// Initialises a root with these values for `-backend-config`. Use it only with a data directory of our own.
    fn init(&self, root: &Workdir, backend_config: &[String]) -> Result<()>;

    /// Runs `plan` with its output shown, as the first half of the user's apply. `directory` is the configuration
    /// directory that a command line could name before Terraform 0.15.
    fn plan(&self, root: &Workdir, directory: Option<&Path>) -> Result<Planned>;

    /// Runs `plan` without showing its output, and never asks for input.
    fn plan_quietly(&self, root: &Workdir) -> Result<SavedPlan>;

    /// Runs the user's own `plan` so that there is a saved plan to judge afterwards.
    fn plan_and_keep(&self, root: &Workdir, plan: &PlanCommand) -> Result<OwnPlan>;

    /// Runs the user's own `plan` word for word.
    fn plan_as_typed(&self, root: &Workdir, plan: &PlanCommand, words: NotGuarded) -> Result<u8>;

    /// Lets Terraform take our place for a command that needs no consent.
    fn forward(&self, binary: &Binary, cwd: &Path, words: NotGuarded) -> Result<u8>;

    /// Returns what `show -json` prints.
    fn show_json(&self, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>>;

    /// Returns the printed plan of a remote run. Unlike the JSON plan, anyone who may see the run can read it.
    fn show_text(&self, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>>;

    fn graph(&self, root: &Workdir) -> Result<Graph>;

    /// Applies a plan that creates cloud snapshots, and returns what Terraform printed. Use it only on the scratch
    /// state of a `SideRun`.
    fn take_snapshots(&self, side: &Workdir, saved: &SavedPlan) -> Result<String>;

    fn pull(&self, root: &Workdir) -> Result<Option<State>>;

    /// Writes `state` if the stored one is still `base`.
    fn push(&self, root: &Workdir, state: &State, base: Option<&State>) -> Result<()>;

    /// Imports one object. Use it only on the scratch state of a `SideRun`.
    fn import(&self, root: &Workdir, address: &Address, id: &str) -> Result<()>;

    fn workspaces(&self, root: &Workdir) -> Result<Vec<String>>;

    /// Replaces our process with Terraform. `Real` returns only on an error, or after a refresh or an apply that
    /// touches no object, which it may run as a child through the provider relay.
    fn hand_over(&self, root: &Workdir, job: Job, consent: Consent<SavedPlan>) -> Result<u8>;

    fn open(&self, root: &Workdir, bytes: Vec<u8>) -> Result<SavedPlan> {
        let saved = SavedPlan::read(bytes, root.binary.looks_like_tofu(), || self.release(root))?;
        Ok(SavedPlan {
            release: *root.release.get_or_init(|| saved.release),
            ..saved
        })
    }

    /// Opens the user's plan file. It is read once, so what is applied is what was judged, whatever becomes of the
    /// file.
    fn open_file(&self, root: &Workdir, path: &Path) -> Result<SavedPlan> {
        let bytes = limit::DOCUMENT
            .read_given("it", path)
            .with_context(|| format!("cannot read the plan {}", path.display()))?;
        Ok(SavedPlan {
            is_users: true,
            ..self.open(root, bytes)?
        })
    }

    /// Works like `pull`, but reads a plain local file directly, which is quicker and needs no valid configuration.
    fn read_state(&self, root: &Workdir) -> Result<Option<State>> {
        let Some(file) = &root.local_state else {
            return self.pull(root);
        };
        match state_file::read(file)? {
            Some(state) if state.is_encrypted() => Ok(self.pull(root).unwrap_or(Some(state))),
            found => Ok(found),
        }
    }
}

pub enum Planned {
    Saved(SavedPlan),
    /// The plan failed, or was a remote run without changes, which cannot be applied. Holds Terraform's exit code.
    Ended(u8),
    /// A soft policy failure has stopped a remote run. `bookmark` is a file by which to apply it afterwards.
    Held {
        url: String,
        bookmark: PathBuf,
    },
    /// The backend cannot save a plan. Terraform's output has been held back, since Terraform's own, unjudged apply may
    /// follow.
    CannotSave {
        stdout: String,
        stderr: String,
    },
}

pub enum Job<'a> {
    /// Apply the saved plan that the consent holds.
    Apply,
    /// Let Terraform plan and apply by itself, with these words.
    Unjudged(Vec<OsString>),
    /// Run a state command. For `state push`, the file is a copy of the state that it was given.
    State(&'a StateCommand, Option<&'a PrivateFile>),
}
