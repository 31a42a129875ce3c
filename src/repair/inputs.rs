//! Proposes values for input variables that would stop a plan from replacing objects. `fix` only rehearses these
//! values, by trying them in a plan. The user has to write them into the configuration.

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

/// Input changes that were tried together in one rehearsal, and the assessment of the plan that they led to.
pub struct InputTrial {
    pub changes: Vec<InputChange>,
    pub after: Assessment,
}

impl InputChange {
    pub fn is_of(&self, input: &Input) -> bool {
        self.input.module == input.module && self.input.name == input.name
    }
}

/// Returns the sets of input changes that are worth a rehearsal, the likeliest first. No set changes an input that is
/// already in `settled`.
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
    // Guesses for inputs of the same name are tried together, since a module that is called several times usually needs
    // the same line in each call.
    let names = guesses.iter().map(|change| &change.input.name).unique();
    // Inputs such as `create` or `enabled` are not tried, since they decide whether an object exists at all.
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

/// True if the plan `after` an input change is better than the plan `before` it. It must harm no new
/// object, delete no more objects, and have fewer reasons to destroy. Each destroyed object counts as a
/// reason, and so does each attribute that forces a replacement, so removing one of two such attributes
/// is progress although it saves nothing yet.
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
