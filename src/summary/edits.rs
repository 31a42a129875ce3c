//! This module gives the summary the edits of an assessed plan, and the length of Terraform's own account of them.

use serde_json::Value;

use crate::core::{Change, ChangeId, Operation, Plan};
use crate::diff::{ValueEdit, edits_of};
use crate::explain::Assessment;
use crate::model::{scalars, value};

/// Terraform's heading and closing words take about this many lines.
const LINES_AROUND_A_PLAN: usize = 10;
/// Terraform prints about this many lines around the attributes of each object.
const LINES_AROUND_AN_OBJECT: usize = 5;

/// Returns the edits of each object that is updated or replaced, in the plan's order.
pub fn edits(assessment: &Assessment) -> Vec<(ChangeId, Vec<ValueEdit>)> {
    let set_back = (assessment.verdict.findings.iter())
        .flat_map(|finding| {
            let name = assessment.change(finding).name.as_str();
            let harms = finding.hazard.harms().iter().filter(|harm| harm.undoes_others_work);
            harms.map(move |harm| (name, harm.attribute.as_str(), harm.element.as_deref()))
        })
        .collect();
    edits_of(&assessment.plan, &set_back)
}

/// Returns roughly how many lines Terraform prints for the plan.
pub fn printed_lines(plan: &Plan) -> usize {
    let lines = |value: &Value| {
        scalars(value)
            .into_iter()
            .map(|text| text.lines().count().max(1))
            .sum::<usize>()
    };
    let of_one = |change: &Change| match change.operation {
        Operation::Update => (change.changed_attributes())
            .map(|name| 1 + lines(&change.before[name]).max(lines(&change.after[name])))
            .sum(),
        _ => lines(&change.before).max(lines(&change.after) + value::children(&change.after_unknown).len()),
    };
    let objects = plan
        .changes
        .iter()
        .map(|change| LINES_AROUND_AN_OBJECT + of_one(change));
    LINES_AROUND_A_PLAN + objects.sum::<usize>()
}
