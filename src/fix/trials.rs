//! Tries out, with trial plans, the advice that the user has to follow by hand: to set an input variable, to untaint an
//! object, or to create the new objects before the old ones are deleted.

use std::collections::BTreeSet;

use crate::core::Operation;
use crate::diagnosis::{Cause, CauseKind};
use crate::explain::Assessment;
use crate::fix::rehearsal::{Rehearsal, Variation};
use crate::model::Address;
use crate::repair::{self, InputChange, InputTrial, Trial, destroyed_objects, edit, inputs};
use crate::terraform::{Flag, FlagName, StateDocument};

/// The most input changes to try, since each trial costs a plan.
const MOST_TRIALS: usize = 10;

#[derive(Default)]
pub struct InputSearch {
    pub best: Option<InputTrial>,
    /// The input changes that were rehearsed and did not help.
    pub useless: Vec<InputChange>,
}

/// Rehearses the advice to untaint or to change inputs. If a rehearsal fails, that advice is labelled as unrehearsed.
pub fn of_advice(rehearsal: &Rehearsal, assessment: &Assessment) -> Vec<Trial> {
    let causes = &assessment.diagnosis.causes;
    let tainted = causes
        .iter_enumerated()
        .find(|(_, cause)| cause.kind == CauseKind::Tainted);
    if tainted.is_none() && inputs::options(assessment, &[]).is_empty() {
        return Vec::new();
    }
    let Some(state) = rehearsal
        .host
        .runner
        .pull(rehearsal.root)
        .ok()
        .flatten()
        .and_then(|state| state.document().ok())
    else {
        return Vec::new();
    };
    let before = destroyed_objects(assessment, &[]);
    let trial = |cause, after: &Assessment| Trial {
        cause,
        inputs: Vec::new(),
        is_joint: false,
        opens_a_repair: after.offers().kept_by_moves > assessment.offers().kept_by_moves,
        saved: before.difference(&destroyed_objects(after, &[])).count(),
        still_destroyed: after.plan.destroyed().map(|change| change.label()).collect(),
    };
    let mut trials = Vec::new();
    if let Some((number, cause)) = tainted
        && let Ok(after) = rehearsal.rehearse(untainted(state.clone(), assessment, cause), Variation::default())
    {
        trials.push(trial(number, &after));
    }
    let InputSearch { best, useless } = of_inputs(rehearsal, &state, "", assessment);
    let changes = best.iter().flat_map(|best| &best.changes);
    for (number, cause) in causes.iter_enumerated() {
        let is_ours = |change: &&InputChange| {
            cause.restoring().is_some_and(|(input, _)| change.is_of(input))
                || cause
                    .objects()
                    .any(|object| assessment.plan.changes[object].address == change.object)
        };
        let inputs: Vec<InputChange> = changes.clone().filter(is_ours).cloned().collect();
        if let Some(best) = best.as_ref().filter(|_| !inputs.is_empty()) {
            trials.push(Trial {
                is_joint: inputs.len() < best.changes.len(),
                inputs,
                ..trial(number, &best.after)
            });
        } else if cause
            .restoring()
            .is_some_and(|(input, _)| useless.iter().any(|change| change.is_of(input)))
        {
            trials.push(trial(number, assessment));
        }
    }
    trials
}

/// Changes input variables step by step for as long as that helps, since an object can have several reasons to be
/// replaced. `assessment` is the plan that was made against `state`, with the HCL in `blocks` added.
pub fn of_inputs(rehearsal: &Rehearsal, state: &StateDocument, blocks: &str, assessment: &Assessment) -> InputSearch {
    let (mut search, mut trials_left) = (InputSearch::default(), MOST_TRIALS);
    let mut reached: Option<InputTrial> = None;
    'steps: loop {
        let latest = reached.as_ref().or(search.best.as_ref());
        let (current, known) = latest.map_or((assessment, &[][..]), |trial| (&trial.after, &trial.changes));
        for option in inputs::options(current, &[known, &search.useless].concat())
            .into_iter()
            .take(trials_left)
        {
            trials_left -= 1;
            let changes = [known, &option].concat();
            match rehearsal.rehearse(
                state.clone(),
                Variation {
                    blocks,
                    inputs: &changes,
                },
            ) {
                Ok(after) if inputs::is_progress(current, &after) => {
                    // A step that removes only one of several reasons becomes `best` only once a later step saves the
                    // object.
                    let saves = after.plan.destroyed().count() < current.plan.destroyed().count();
                    reached = Some(InputTrial { changes, after });
                    if saves {
                        search.best = reached.take();
                    }
                    continue 'steps;
                }
                Ok(_) if option.len() == 1 => search.useless.extend(option),
                Ok(_) | Err(_) => {}
            }
        }
        return search;
    }
}

/// Returns `-target` flags that create the new objects of the same types as the deleted ones, so that the user can
/// apply in two stages. Returns `None` unless a plan with those flags destroys nothing.
pub fn first_stage(rehearsal: &Rehearsal, assessment: &Assessment) -> Option<Vec<Flag>> {
    let removed = assessment
        .diagnosis
        .causes
        .iter()
        .filter(|cause| cause.kind == CauseKind::Removed)
        .flat_map(|cause| &cause.primaries)
        .map(|&primary| &assessment.plan.changes[primary]);
    let types: BTreeSet<&String> = removed
        .filter(|change| change.operation == Operation::Delete)
        .map(|change| &change.address.resource_type)
        .collect();
    // Target instances, since targeting a whole resource would also delete its old instances.
    let new: BTreeSet<String> = assessment
        .plan
        .created()
        .filter(|change| types.contains(&change.address.resource_type))
        .map(|change| change.name.clone())
        .collect();
    if new.is_empty() || rehearsal.root.flags.named(FlagName::Target).next().is_some() {
        return None;
    }
    // Terraform refuses a targeted plan unless the old and the new address of each pending move are targets too.
    let moving = assessment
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
        .map(|address| Flag::new(FlagName::Target, address))
        .collect();
    let root = rehearsal.root.with_flags(rehearsal.root.flags.then(targets.clone()));
    let plan = rehearsal.host.runner.plan_and_show(&root).ok()?;
    let created: BTreeSet<String> = plan.created().map(|change| change.name.clone()).collect();
    (plan.losses().next().is_none() && new.is_subset(&created)).then_some(targets)
}

fn untainted(state: StateDocument, assessment: &Assessment, cause: &Cause) -> StateDocument {
    let origin = repair::origin(assessment, &[]);
    let addresses = cause
        .primaries
        .iter()
        .map(|&primary| origin(&assessment.plan.changes[primary].address));
    edit::untainted(state, &addresses.collect::<Vec<Address>>())
}
