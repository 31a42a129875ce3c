//! Reads a saved plan in full, from what `show` prints and from the plan's own states and sources.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Operation, Plan};
use crate::model::{Address, Purpose};
use crate::platform::text;
use crate::terraform::plan::saved_plan::SavedPlan;
use crate::terraform::plan::{plan_json, plan_text};
use crate::terraform::runner::Runner;
use crate::terraform::state::{State, StateDocument};
use crate::terraform::workdir::Workdir;
use crate::terraform::{discover, lock_file};

impl dyn Runner + '_ {
    pub fn show(&self, root: &Workdir, saved: &SavedPlan) -> Result<Plan> {
        read(self, root, saved)
    }

    pub fn plan_and_show(&self, root: &Workdir) -> Result<Plan> {
        self.show(root, &self.plan_quietly(root)?)
    }
}

fn read(runner: &dyn Runner, root: &Workdir, saved: &SavedPlan) -> Result<Plan> {
    let mut plan = match runner.show_json(root, saved) {
        Ok(printed) => from_json(runner, root, saved, &printed).context("cannot read what `show -json` printed")?,
        Err(error) if !saved.is_remote() => return Err(error.context("`show -json` failed")),
        Err(_) => from_text(runner, root, saved)
            .context("its JSON takes admin rights on the workspace, and its printed plan cannot be read")?,
    };
    plan.is_destroy_requested =
        root.options.purpose == Purpose::Destroy || saved.summary.as_ref().is_some_and(|summary| summary.is_destroy);
    plan.has_no_state = plan.stored == 0 && saved.state_stamp().is_some_and(|stamp| stamp.is_of_no_state());
    plan.has_actions = saved.release.has_actions();
    // An unreadable lock file is no error. It only means that no cloud snapshot is offered which needs a recent
    // provider version.
    let locked = text::read_file(&root.directory.join(".terraform.lock.hcl")).and_then(|text| lock_file::parse(&text));
    let versions = locked
        .into_iter()
        .flatten()
        .map(|provider| (provider.name().to_owned(), provider.version));
    plan.provider_versions = versions.collect();
    plan.targets = saved
        .summary
        .iter()
        .flat_map(|summary| summary.targets.clone())
        .collect();
    let is_contradicted =
        plan.losses().next().is_none() && saved.summary.as_ref().is_some_and(|summary| summary.deletes);
    ensure!(
        !is_contradicted,
        "`show -json` lists no deletion, but the saved plan holds one"
    );
    // The `.tf` sources are needed to explain a loss. They also hold the `moved` blocks by which a policy rule keeps
    // protecting an object at its new address.
    if !plan.changes.is_empty() || !plan.vanished.is_empty() || !plan.pending_moves.is_empty() {
        let packed = saved.archive().map(|mut archive| archive.sources());
        plan.config
            .add_sources(packed.unwrap_or_else(|| discover::sources(&root.directory, &root.data_directory)));
    }
    Ok(plan)
}

/// Reads the plan's JSON. A destroy plan, and any plan from before Terraform 1.1, does not list the objects that its
/// refresh no longer found. Those are worked out here: they are in the state from before the refresh, but not in the
/// plan's `prior_state`.
fn from_json(runner: &dyn Runner, root: &Workdir, saved: &SavedPlan, printed: &[u8]) -> Result<Plan> {
    let json = str::from_utf8(printed)?;
    let mut plan = plan_json::parse(json)?;
    let is_destroy = match &saved.summary {
        Some(summary) => summary.is_destroy,
        None => {
            plan.stored == plan.changes.len() && plan.changes.iter().all(|change| change.operation == Operation::Delete)
        }
    };
    if plan.vanished.is_empty()
        && (is_destroy || !saved.release.saves_drift())
        && let Some(stored) = state_before_the_refresh(runner, root, saved)?
    {
        plan.vanished = stored.objects_beyond(&plan_json::refreshed_objects(json)?)?;
        if is_destroy && plan.drift.is_empty() {
            plan.drift = drift_since(&stored, &plan)?;
        }
    }
    if !plan.lookups.is_empty() && !plan.changes.is_empty() {
        plan.earlier_lookups = earlier_lookups(saved);
    }
    Ok(plan)
}

/// Returns the drift of a destroy plan, by comparing each refreshed object with the same object in the stored state.
fn drift_since(stored: &StateDocument, plan: &Plan) -> Result<Vec<Change>> {
    let instances = stored.instances()?;
    let current = instances.iter().filter(|instance| instance.deposed.is_none());
    let attributes: HashMap<&Address, &Value> = current
        .map(|instance| (&instance.address, instance.attributes))
        .collect();
    let drift = |change: &Change| {
        let mut before = (*attributes.get(&change.address).filter(|_| change.deposed.is_none())?).clone();
        // The state stores an attribute of dynamic type as `{"type": ..., "value": ...}`, while a plan has only the
        // value.
        for value in before.as_object_mut()?.values_mut().filter(|value| {
            value
                .as_object()
                .is_some_and(|fields| fields.keys().sorted().eq(["type", "value"]))
        }) {
            *value = value["value"].take();
        }
        (before != change.before).then(|| Change {
            operation: Operation::Update,
            before,
            after: change.before.clone(),
            after_sensitive: change.before_sensitive.clone(),
            ..change.clone()
        })
    };
    Ok(plan.changes.iter().filter_map(drift).collect())
}

fn earlier_lookups(saved: &SavedPlan) -> Option<BTreeMap<Address, Value>> {
    let state = saved.state_document("tfstate-prev")?;
    let lookups = state
        .instances()
        .ok()?
        .into_iter()
        .filter(|instance| instance.address.is_data);
    Some(
        lookups
            .map(|instance| (instance.address, instance.attributes.clone()))
            .collect(),
    )
}

/// Returns the state from before the plan's refresh. Encrypted plans, remote plans and those of early releases do not
/// give it, so the current state is read instead. Returns `None` if there is no state, or if the plan is known to come
/// from another lineage or serial.
fn state_before_the_refresh(runner: &dyn Runner, root: &Workdir, saved: &SavedPlan) -> Result<Option<StateDocument>> {
    if let Some(packed) = saved.archive().and_then(|mut archive| archive.member("tfstate-prev")) {
        return StateDocument::parse(&packed).map(Some);
    }
    let is_the_plans = |state: &State| saved.state_stamp().is_none_or(|stamp| stamp == state.stamp);
    runner
        .read_state(root)?
        .filter(is_the_plans)
        .map(|state| state.document())
        .transpose()
}

fn from_text(runner: &dyn Runner, root: &Workdir, saved: &SavedPlan) -> Result<Plan> {
    let printed = runner.show_text(root, saved)?;
    let stored = runner.pull(root)?.as_ref().map(State::as_deletions).transpose()?;
    plan_text::parse(&String::from_utf8_lossy(&printed), stored)
}
