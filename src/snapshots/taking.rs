//! Saves objects' data through their own provider. A separate Terraform run, with a scratch state, creates the
//! snapshots and nothing else.

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::backups::{Backup, CloudSnapshot};
use crate::core::Policy;
use crate::model::{Failure, counted, sha256_hex, some_of};
use crate::platform::{Clock, while_showing};
use crate::record::SnapshotId;
use crate::snapshots::orders::{self, Order};
use crate::terraform::{Host, SavedPlan, SideRun, State, StateDocument, Workdir};

const FILE: &str = "tfguard-snapshots.tf";

/// Takes the snapshots and waits for all of them. Those that completed are recorded, even if another has failed.
pub fn take(
    host: Host,
    root: &Workdir,
    policy: &Policy,
    objects: &[Saveable],
    backup: Option<&Backup>,
) -> Result<Vec<SnapshotId>> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let state = host.runner.pull(root)?.context("there is no state")?;
    let orders = orders(&state.document()?, objects)?;
    let names = some_of(orders.iter().map(|order| &order.label), 3);
    host.note(format!(
        "taking a snapshot of {names}. That can take long, and the snapshot costs money until you delete it."
    ));
    let (side, saved) = while_showing("planning the snapshots", || plan(host, root, policy, &state, &orders))?;
    let waiting = format!("waiting for {}", counted(orders.len(), "snapshot"));
    let applied = while_showing(&waiting, || host.runner.take_snapshots(&side.root, &saved));

    let made = side
        .read()
        .ok()
        .flatten()
        .map_or(Ok(StateDocument::empty("")), |made| made.document())?;
    let (mut ids, mut missing) = (Vec::new(), Vec::new());
    for order in &orders {
        let Some(taken) = order.result(&made, applied.as_deref().unwrap_or_default()) else {
            missing.push(&order.label);
            continue;
        };
        host.note(format!("{} is saved as {}.", order.label, taken.id));
        let snapshot = CloudSnapshot {
            object: order.label.clone(),
            id: taken.id,
            restore: taken.restore,
        };
        host.store.record_snapshot(&root.location, backup, &snapshot)?;
        ids.push(SnapshotId {
            object: snapshot.object,
            id: snapshot.id,
        });
    }
    let failure = || {
        Failure::new(format!("the snapshot of {} failed", some_of(&missing, 3)))
            .hint("One that was begun may still be in the cloud, under a name that starts with tfguard-")
    };
    applied.with_context(failure)?;
    ensure!(missing.is_empty(), failure());
    Ok(ids)
}

fn orders(state: &StateDocument, objects: &[Saveable]) -> Result<Vec<Order>> {
    let stored = state
        .instances()?
        .into_iter()
        .into_group_map_by(|object| object.address.to_string());
    let now = Clock::default().now();
    let stem = format!(
        "tfguard-{}-{}",
        now.strftime("%Y%m%d-%H%M%S"),
        &sha256_hex(now.to_string())[..6]
    );
    let order = |(wanted, number): (&Saveable, usize)| {
        let found = stored
            .get(&wanted.stored_at)
            .into_iter()
            .flatten()
            .find(|object| object.deposed == wanted.deposed.as_deref());
        let object = found.with_context(|| format!("the state no longer has {}", wanted.label))?;
        Order::new(&wanted.label, object, &format!("{stem}-{number}"))
    };
    objects.iter().zip(1..).map(order).collect()
}

/// Plans the snapshots on an empty state, which has no pending moves to get in the way.
/// Falls back to the real state, which is needed if a provider's settings come from it.
fn plan<'a>(
    host: Host<'a>,
    root: &Workdir,
    policy: &Policy,
    state: &State,
    orders: &[Order],
) -> Result<(SideRun<'a>, SavedPlan)> {
    let targets = orders.iter().map(|order| order.target.clone()).collect_vec();
    let root = root.with_flags(root.flags.for_a_side_run().with_only_these_targets(&targets));
    let attempt = |state: Option<&State>| {
        let mut side = SideRun::beside(host, &root)?;
        state.map(|state| side.write(state, policy)).transpose()?;
        for (module, orders) in orders.iter().into_group_map_by(|order| &order.provider.module) {
            side.add_file(
                module,
                FILE,
                &orders.iter().map(|order| order.block.as_str()).collect::<String>(),
            )?;
        }
        let saved = host.runner.plan_quietly(&side.root)?;
        if !orders::does_only(&host.runner.show(&side.root, &saved)?, orders) {
            bail!("the provider's settings depend on something that has yet to change");
        }
        Ok((side, saved))
    };
    attempt(None)
        .or_else(|_| attempt(Some(state)))
        .context("the snapshots cannot be planned")
}

/// An object that the built-in snapshot can save.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Saveable {
    pub label: String,
    /// The object's address in the state, before any pending move.
    pub stored_at: String,
    pub deposed: Option<String>,
}
