//! This module finds what a plan changes in each object, and which of that the configuration did not ask for.

use foldhash::HashSet;
use itertools::Itertools;

use crate::core::{Change, ChangeId, Difference, Operation, Plan};
use crate::diff::delta::{Delta, DeltaKind};
use crate::diff::edit::{Unasked, ValueEdit};
use crate::diff::lookups::Lookups;
use crate::diff::meaning::holds_an_unknown;
use crate::diff::spelling::Told;
use crate::model::{is_a_label, is_unset};

/// Returns the edits of each object that is updated or replaced, in the plan's order.
/// `set_back` has the object, attribute and element of each value that was changed elsewhere.
pub fn edits_of(plan: &Plan, set_back: &HashSet<(&str, &str, Option<&str>)>) -> Vec<(ChangeId, Vec<ValueEdit>)> {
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
    // Plan JSON omits dynamic blocks, so without the source files only a top-level argument is known to be absent.
    let is_known = edit.element.is_none() && (block.place.is_some() || !edit.attribute.contains('.'));
    is_known
        && edit
            .new_value()
            .is_some_and(|value| !is_unset(value) && !value.is_array() && !value.is_object())
        && block.arguments_along(&edit.attribute).next().is_none()
}
