//! Rehearses advice that the user has to follow themselves: another input, an untaint, a staged rollout.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::rehearsal::{Stage, Variation};
use crate::engine::assessment::Case;
use crate::engine::diagnosis::Cause;
use crate::engine::diagnosis::cascade::CauseKind;
use crate::engine::diagnosis::moves::CauseId;
use crate::engine::diagnosis::trail::Setting;
use crate::engine::repair;
use crate::engine::repair::{destroyed_objects, edit};
use crate::formats::flags::Flag;
use crate::model::address::Address;
use crate::model::plan::Operation;
use crate::model::value::{scalar_text, to_hcl};
use crate::terraform::saved_plan::SavedPlan;

/// Each trial costs a plan.
const MOST_TRIALS: usize = 4;

pub struct Trial {
    /// The place in `Diagnosis::causes`.
    pub cause: CauseId,
    pub saved: usize,
    pub still_destroyed: Vec<String>,
}

/// Advice whose rehearsal fails simply stays unrehearsed, and is labelled so.
pub fn of_advice(stage: &Stage, case: &Case) -> Vec<Trial> {
    let before = destroyed_objects(case, &[]);
    let rehearsable =
        case.diagnosis.causes.iter_enumerated().filter_map(|(number, cause)| Some((number, cause, variation(cause)?)));
    let trials = rehearsable.take(MOST_TRIALS).filter_map(|(number, cause, variation)| {
        let after = rehearse(stage, case, cause, variation).ok()?;
        let saved = before.difference(&destroyed_objects(&after, &[])).count();
        Some(Trial {
            cause: number,
            saved,
            still_destroyed: after.plan.destroyed().map(|change| change.label()).collect(),
        })
    });
    trials.collect()
}

/// The `-target` flags that create the successors of what is deleted, if a plan with them destroys nothing.
pub fn first_stage(stage: &Stage, case: &Case) -> Option<Vec<Flag>> {
    let removed = case
        .diagnosis
        .causes
        .iter()
        .filter(|cause| cause.kind == CauseKind::Removed)
        .flat_map(|cause| &cause.primaries)
        .map(|&primary| &case.plan.changes[primary]);
    let types: BTreeSet<&String> = removed
        .filter(|change| change.operation == Operation::Delete)
        .map(|change| &change.address.resource_type)
        .collect();
    // Instances, since a whole resource would bring the deletion of its old ones along.
    let new: BTreeSet<String> = case
        .plan
        .created()
        .filter(|change| types.contains(&change.address.resource_type))
        .map(|change| change.name.clone())
        .collect();
    if new.is_empty() || stage.root.flags.named("target").next().is_some() {
        return None;
    }
    // Terraform refuses to target past a pending move unless both its ends are targets.
    let moving = case
        .plan
        .pending_moves
        .iter()
        .flat_map(|(from, to)| [from, to])
        .map(|address| address.without_key().to_string());
    let targets: Vec<Flag> = new
        .iter()
        .cloned()
        .chain(moving)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|address| Flag::new("target", address))
        .collect();
    let mut root = stage.root.clone();
    root.flags.0.extend(targets.clone());
    let plan = SavedPlan::make_quietly(&root).and_then(|saved| saved.show(&root)).ok()?;
    let created: BTreeSet<String> = plan.created().map(|change| change.name.clone()).collect();
    (plan.losses().next().is_none() && new.is_subset(&created)).then_some(targets)
}

fn variation(cause: &Cause) -> Option<Variation<'_>> {
    if cause.kind == CauseKind::Tainted {
        return Some(Variation::default());
    }
    let (input, value) = cause.source.as_ref()?.restoring.as_ref()?;
    match input.setting {
        Setting::RootVariable => {
            let text = scalar_text(value).map_or_else(|| to_hcl(value), str::to_owned);
            Some(Variation { flags: vec![Flag::new("var", format!("{}={text}", input.name))], default: None })
        }
        Setting::Default(_) => {
            Some(Variation { flags: Vec::new(), default: Some((&input.module, &input.name, value)) })
        }
        // Only an edit of the user's own files could change it.
        Setting::Literal(_) => None,
    }
}

fn rehearse(stage: &Stage, case: &Case, cause: &Cause, variation: Variation) -> Result<Case> {
    let mut state: Value = stage.root.pull()?.context("there is no state")?.json()?;
    if cause.kind == CauseKind::Tainted {
        let origin = repair::origin(case, &[]);
        state = edit::untainted(
            state,
            &cause
                .primaries
                .iter()
                .map(|&primary| origin(&case.plan.changes[primary].address))
                .collect::<Vec<Address>>(),
        );
    }
    stage.rehearse(state, variation)
}
