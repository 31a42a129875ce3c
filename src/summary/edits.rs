//! This module finds what a plan changes in each object, and which of that the configuration did not ask for.

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, ChangeId, Difference, Operation, Plan};
use crate::diff::{Delta, DeltaKind, holds_an_unknown};
use crate::explain::Assessment;
use crate::model::{is_a_label, is_unset, scalars, value};
use crate::summary::edit::{Unasked, ValueEdit};
use crate::summary::lookups::Lookups;
use crate::summary::spelling::Told;

/// Terraform's heading and closing words take about this many lines.
const LINES_AROUND_A_PLAN: usize = 10;
/// Terraform prints about this many lines around the attributes of each object.
const LINES_AROUND_AN_OBJECT: usize = 5;

/// Returns the edits of each object that is updated or replaced, in the plan's order.
pub fn edits(assessment: &Assessment) -> Vec<(ChangeId, Vec<ValueEdit>)> {
    let plan = &assessment.plan;
    let set_back: HashSet<(&str, &str, Option<&str>)> = (assessment.verdict.findings.iter())
        .flat_map(|finding| {
            let name = assessment.change(finding).name.as_str();
            let harms = finding.hazard.harms().iter().filter(|harm| harm.undoes_others_work);
            harms.map(move |harm| (name, harm.attribute.as_str(), harm.element.as_deref()))
        })
        .collect();
    let mut lookups = Lookups::new(plan);
    let mut all = Vec::new();
    for (id, change) in plan.changed() {
        if change.operation != Operation::Update && !change.is_replaced() {
            continue;
        }
        let mut edits = without_echoes(plan, change, differences(change));
        for edit in &mut edits {
            edit.unasked =
                if set_back.contains(&(change.name.as_str(), edit.attribute.as_str(), edit.element.as_deref())) {
                    Some(Unasked::SetBack)
                } else if is_a_default(plan, change, edit) {
                    Some(Unasked::ProvidersDefault)
                } else {
                    lookups.behind(change, &edit.attribute, &edit.difference, edit.element.is_some())
                };
        }
        all.push((id, edits));
    }
    all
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

fn differences(change: &Change) -> Vec<ValueEdit> {
    let mut edits: Vec<ValueEdit> = Vec::new();
    let mut told = Told::default();
    for Delta { place, kind } in change.deltas() {
        told.add(&place, &kind);
        let edit = ValueEdit {
            attribute: place.attribute.join("."),
            element: Some(place.inner.join(".")).filter(|element| !element.is_empty()),
            is_in_a_text: place.is_in_a_text,
            difference: match kind {
                DeltaKind::Changes { live, wanted, .. } => Difference::Value {
                    before: live,
                    after: Some(wanted).filter(|wanted| !holds_an_unknown(wanted)),
                },
                DeltaKind::Leaves { is_certain: false, .. } => Difference::Unknown,
                DeltaKind::Leaves { name, .. } => Difference::ElementsLeave(vec![name]),
                DeltaKind::Comes { name } => Difference::ElementsCome(vec![name]),
            },
            unasked: None,
        };
        let last = edits
            .last_mut()
            .filter(|last| (&last.attribute, &last.element) == (&edit.attribute, &edit.element));
        if !last.is_some_and(|last| last.difference.take_in(&edit.difference)) {
            edits.push(edit);
        }
    }
    edits.extend(told.the_rest(change));
    edits
}

/// Returns the edits without those that only follow from the others, such as `tags_all` beside `tags`, or a value that
/// the provider computes anew.
fn without_echoes(plan: &Plan, change: &Change, edits: Vec<ValueEdit>) -> Vec<ValueEdit> {
    let block = plan.config.block(&change.address);
    let is_configured =
        |edit: &ValueEdit| block.is_some_and(|block| block.arguments_along(&edit.attribute).next().is_some());
    let is_computed = |edit: &ValueEdit| edit.is_unknown() && !is_configured(edit);
    let has_more = !edits.iter().all(is_computed);
    let mut labels = HashSet::default();
    let by_length = edits
        .into_iter()
        .sorted_by_key(|edit| is_a_label(&edit.attribute).then_some(edit.attribute.len()));
    by_length
        .filter(|edit| !(has_more && is_computed(edit)))
        .filter(|edit| {
            let is_labelling = edit.attribute.rsplit('.').next().is_some_and(is_a_label);
            !is_labelling || labels.insert(format!("{:?} {:?}", edit.element, edit.difference))
        })
        .collect()
}

/// True if the attribute gets a value that no argument gives it, which must then be the provider's default.
fn is_a_default(plan: &Plan, change: &Change, edit: &ValueEdit) -> bool {
    let Some(block) = plan.config.block(&change.address) else {
        return false;
    };
    // Plan JSON omits dynamic blocks, so without the sources only a plain argument is known to be absent.
    let is_known = edit.element.is_none() && (block.place.is_some() || !edit.attribute.contains('.'));
    is_known
        && edit
            .new_value()
            .is_some_and(|value| !is_unset(value) && !value.is_array() && !value.is_object())
        && block.arguments_along(&edit.attribute).next().is_none()
}
