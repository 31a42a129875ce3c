//! Taking a backup, and opening one.

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};

use crate::engine::{Assessment, Policy};
use crate::model::{PlanId, State};
use crate::store::{Backup, Occasion};
use crate::terraform::Workdir;
use crate::workflow::backups::encryption;
use crate::workflow::host::Host;

pub fn take(
    host: Host,
    root: &Workdir,
    state: &State,
    policy: &Policy,
    occasion: Occasion,
    plan_id: Option<&PlanId>,
) -> Result<Backup> {
    let save = || {
        // The push that encrypts a state also counts its serial up.
        let stored = State {
            stamp: state.stamp.clone(),
            ..encryption::as_stored(host, root, state)?
        };
        host.store
            .save_backup(&stored, root.record(), occasion, plan_id, policy.keep_backups)
    };
    save().context("the state could not be backed up")
}

/// The state does not hold what was changed elsewhere, so the objects' live values go beside its backup. They are the
/// outputs of a state of their own, which OpenTofu can encrypt as it does the real one.
pub fn keep_live_values(host: Host, root: &Workdir, assessment: &Assessment, backup: &Backup) -> Result<()> {
    let hazards = assessment.verdict.findings.iter().map(|finding| &finding.hazard);
    let overwritten = hazards.filter(|hazard| hazard.harms().iter().any(|harm| harm.undoes_others_work));
    let values: Map<String, Value> = overwritten
        .map(|hazard| (hazard.label(), hazard.change(&assessment.plan).before.clone()))
        .collect();
    if values.is_empty() {
        return Ok(());
    }
    let output = json!({"value": Value::from(values).to_string(), "type": "string", "sensitive": true});
    let state = json!({"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "live", "outputs": {"live": output}, "resources": []});
    let save = || {
        let state = State::parse(format!("{state:#}").into_bytes())?.context("it is empty")?;
        host.store
            .save_live_values(backup, &encryption::like_the_state(host, root, &state)?)
    };
    save().context("the live values could not be backed up")
}

/// The backup's state, in the form in which it can be compared with the root's and written in its place.
pub fn open(host: Host, root: &Workdir, backup: &Backup) -> Result<State> {
    let stored = host.store.read_backup(backup)?;
    // `-state=FILE` is written without OpenTofu, and so as it was read.
    if backup.root.state_file.is_some() {
        return Ok(stored);
    }
    let state =
        encryption::decrypted(host, root, stored).with_context(|| format!("cannot open backup {}", backup.id))?;
    if state.stamp.serial == backup.serial {
        Ok(state)
    } else {
        state.with_serial(backup.serial)
    }
}
