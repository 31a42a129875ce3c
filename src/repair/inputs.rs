//! Proposes input values that would keep what a plan replaces. The user has to write them; `fix` only rehearses them.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use crate::core::Operation;
use crate::diagnosis::{Cause, forcing};
use crate::explain::Assessment;
use crate::model::{Address, Input};

#[derive(Debug, Clone)]
pub struct InputChange {
    pub input: Input,
    pub value: Value,
    /// One of the objects that this change is meant to keep.
    pub object: Address,
}

/// Changes that were rehearsed together, and saved something.
pub struct InputTrial {
    pub changes: Vec<InputChange>,
    pub after: Assessment,
}

impl InputChange {
    pub fn is_of(&self, input: &Input) -> bool {
        self.input.module == input.module && self.input.name == input.name
    }
}

/// The sets of changes that are worth a rehearsal, the likeliest first. None touches an input that is `settled`.
pub fn options(assessment: &Assessment, settled: &[InputChange]) -> Vec<Vec<InputChange>> {
    let gather = |of: fn(&Cause) -> Vec<&(Input, Value)>| {
        let mut found: Vec<InputChange> = Vec::new();
        for (_, cause) in assessment.ranked_causes() {
            for (input, value) in of(cause) {
                if !found.iter().chain(settled).any(|known| known.is_of(input)) {
                    let object = assessment.first_of(cause).address.clone();
                    found.push(InputChange {
                        input: input.clone(),
                        value: value.clone(),
                        object,
                    });
                }
            }
        }
        found
    };
    let restoring = gather(|cause| cause.restoring().into_iter().collect());
    let guesses = gather(|cause| cause.source.iter().flat_map(|source| &source.guesses).collect());
    let mut options = vec![restoring.clone()];
    if restoring.len() > 1 {
        options.extend(restoring.into_iter().map(|change| vec![change]));
    }
    // One module is often called several times, and needs the same line in each call.
    let names = guesses.iter().map(|change| &change.input.name).unique();
    // A switch such as `create` decides whether an object exists at all.
    for name in names.filter(|name| !name.starts_with("create") && *name != "enabled") {
        options.push(
            guesses
                .iter()
                .filter(|change| change.input.name == *name)
                .cloned()
                .collect(),
        );
    }
    options.retain(|option| !option.is_empty());
    options
}

/// Whether `after` harms nothing new, and is at least a step nearer to keeping something.
pub fn is_progress(before: &Assessment, after: &Assessment) -> bool {
    let harmed = |assessment: &Assessment| {
        let hazards = assessment.verdict.findings.iter().map(|finding| &finding.hazard);
        let hazards = hazards.filter(|hazard| hazard.action().is_some());
        hazards
            .chain(assessment.verdict.gated().map(|finding| &finding.hazard))
            .map(|hazard| hazard.label())
            .collect::<BTreeSet<_>>()
    };
    let deletions = |assessment: &Assessment| {
        assessment
            .plan
            .destroyed()
            .filter(|change| change.operation == Operation::Delete)
            .count()
    };
    let reasons = |assessment: &Assessment| {
        assessment
            .plan
            .destroyed()
            .map(|change| 1 + forcing::of(change).len())
            .sum::<usize>()
    };
    harmed(after).is_subset(&harmed(before))
        && deletions(after) <= deletions(before)
        && reasons(after) < reasons(before)
}
