//! The `Runner` that starts the real binary.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context as _, Result};

use crate::core::Consent;
use crate::model::Address;
use crate::platform::{Store, entries};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{Flag, FlagName, NotGuarded, PlanCommand};
use crate::terraform::plan::{Graph, SavedPlan, graph};
use crate::terraform::relay::{self, RelayedStep};
use crate::terraform::release::Release;
use crate::terraform::run::command::{self, own_step};
use crate::terraform::run::own_plan::{self, OwnPlan};
use crate::terraform::run::{as_typed, hand_over, planning, process, showing};
use crate::terraform::runner::{Job, Planned, Runner};
use crate::terraform::state::{State, backend, state_file};
use crate::terraform::workdir::Workdir;

/// Runs the real binary. The store keeps the relay's cache, and the small files that point to remote runs (bookmarks).
pub struct Real<'a>(pub &'a Store);

impl Runner for Real<'_> {
    fn release(&self, root: &Workdir) -> Result<Release> {
        command::release(root)
    }

    fn init(&self, root: &Workdir, backend_config: &[String]) -> Result<()> {
        let settings = backend_config
            .iter()
            .map(|setting| format!("-backend-config={setting}").into());
        let command = own_step(root, &["init", "-input=false", "-no-color", "-reconfigure"], settings)?;
        process::capture(root.context(), command)
            .map(drop)
            .context("`init` failed")
    }

    fn plan(&self, root: &Workdir, directory: Option<&Path>) -> Result<Planned> {
        planning::in_sight(self, self.0, root, directory)
    }

    fn plan_quietly(&self, root: &Workdir) -> Result<SavedPlan> {
        self.open(root, planning::quietly(self.0, root).context("`plan` failed")?)
    }

    fn plan_and_keep(&self, root: &Workdir, plan: &PlanCommand) -> Result<OwnPlan> {
        own_plan::run(self.0, root, plan)
    }

    fn plan_as_typed(&self, root: &Workdir, _: &PlanCommand, words: NotGuarded) -> Result<u8> {
        as_typed::plan(self.0, root, words)
    }

    fn forward(&self, binary: &Binary, cwd: &Path, words: NotGuarded) -> Result<u8> {
        hand_over::forward(binary, cwd, words)
    }

    fn show_json(&self, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>> {
        showing::print_json(self.0, root, saved)
    }

    fn show_text(&self, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>> {
        let (_, bookmark) = showing::for_terraform(self.0, root, saved)?;
        process::capture(
            root.context(),
            own_step(root, &["show", "-no-color"], [bookmark.into()])?,
        )
        .context("`show` failed")
    }

    fn graph(&self, root: &Workdir) -> Result<Graph> {
        let command = own_step(root, &["graph", "-type=plan"], [])?;
        let printed = relay::capture(self.0, root, command, RelayedStep::Plan).context("`graph` failed")?;
        Ok(graph::parse(&String::from_utf8_lossy(&printed)))
    }

    fn take_snapshots(&self, side: &Workdir, saved: &SavedPlan) -> Result<String> {
        let (mut command, file) = hand_over::apply_command(
            self.0,
            &side.with_flags(side.flags.then([Flag::new(FlagName::Input, "false")])),
            saved,
        )?;
        file.lend_to(&mut command)?;
        Ok(process::plain(&process::capture(side.context(), command)?))
    }

    fn pull(&self, root: &Workdir) -> Result<Option<State>> {
        if let Some(file) = &root.state_file {
            return state_file::read(file);
        }
        let printed = relay::capture(self.0, root, own_step(root, &["state", "pull"], [])?, RelayedStep::Pull);
        State::parse(printed.context("`state pull` failed")?).context("cannot read what `state pull` printed")
    }

    /// Pushes the state. Offering exactly the next serial makes Terraform check under its lock that nobody else has
    /// written.
    fn push(&self, root: &Workdir, state: &State, base: Option<&State>) -> Result<()> {
        let state = base.map_or(Ok(state.clone()), |base| state.with_serial(base.stamp.serial + 1))?;
        if let Some(file) = &root.state_file {
            return state_file::replace(file, &state, base);
        }
        let mut words = root
            .flags
            .only(|flag| matches!(flag.name, FlagName::Lock | FlagName::LockTimeout))
            .all_words();
        // A workspace may be pinned to another release than the one that pulled the state. The format is the same.
        if root.may_run_remotely() && !self.release(root)?.has_early_command_line() {
            words.push("-ignore-remote-version".into());
        }
        // Only a restore that undoes a forced push gets here with another lineage.
        if base.is_some_and(|base| base.stamp.lineage != state.stamp.lineage && !base.holds_nothing()) {
            words.push("-force".into());
        }
        words.push("-".into());
        process::run_shielded(root.context(), own_step(root, &["state", "push"], words)?, &state.bytes)
            .context("`state push` failed")
    }

    fn import(&self, root: &Workdir, address: &Address, id: &str) -> Result<()> {
        let flags = root.flags.for_a_side_run();
        let fixed = ["import", "-input=false", "-no-color"].map(OsString::from);
        let words = fixed
            .into_iter()
            .chain(flags.all_words())
            .chain([address.to_string().into(), id.into()]);
        let command = command::step(root, &root.binary.unwrapped(), words);
        relay::capture(self.0, root, command, RelayedStep::Plan)
            .map(drop)
            .with_context(|| format!("importing {address} failed"))
    }

    /// Lists the workspaces. Call this before a pull, because remote backends create the workspace they are asked for.
    fn workspaces(&self, root: &Workdir) -> Result<Vec<String>> {
        if root.local_state.is_some() {
            let folders = entries(&root.directory.join(backend::local_workspaces(root.backend.as_ref())));
            return Ok(folders
                .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
                .chain(["default".to_owned()])
                .collect());
        }
        let listed = process::capture(
            root.context(),
            own_step(&root.with_workspace(None)?, &["workspace", "list"], [])?,
        );
        let listed = process::plain(&listed.context("`workspace list` failed")?);
        Ok(listed
            .lines()
            .map(|line| line.trim_start_matches(['*', ' ']).to_owned())
            .collect())
    }

    fn hand_over(&self, root: &Workdir, job: Job, consent: Consent<SavedPlan>) -> Result<u8> {
        hand_over::guarded(self.0, root, job, consent)
    }
}
