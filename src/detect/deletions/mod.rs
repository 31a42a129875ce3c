//! Detects Terraform's own actions that lose an object: a delete, a replacement, a forget, or an action we do not know.
//!
//! For example, removing the block of `aws_ebs_volume.data` gives a `delete` hazard, which is critical by its type.

mod duplicates;

use std::cell::LazyCell;

use crate::core::{Change, Harm, Operation, Origin, Plan, Reason, Tier};
use crate::detect::found::{Found, Scene};
use crate::detect::others_work::{self, Owners};
use crate::diff::Wording;
use crate::model::Provisioner;

/// If a plan has more plain deletions than this, none of its deletions or replacements counts as disposable.
const MOST_QUIET_DELETIONS: usize = 10;

pub fn look(scene: &Scene) -> Found {
    let plan = scene.plan;
    let is_everyday = is_everyday(plan);
    let mut survivors = duplicates::survivors(plan);
    let (stored_values, owners) = (
        plan.values_before_the_refresh(),
        LazyCell::new(|| Owners::new(plan, true)),
    );
    let mut found = Found::default();
    for (id, change) in plan.changes.iter_enumerated() {
        let Some(effect) = change.effect() else { continue };
        let mut hazard = scene.hazard(change, effect, Origin::Action(id));
        hazard.survivor = survivors.remove(&id);
        // A rule that protects the surviving address has to apply here, since the object behind it is the one deleted.
        hazard.former_addresses.extend(hazard.survivor.clone());
        hazard.takes_its_replacement = duplicates::takes_its_replacement(plan, change);
        hazard.is_disposable = is_everyday
            && !hazard.takes_its_replacement
            && hazard.default_tier != Tier::Critical
            && hazard.survivor.is_none()
            && hazard.unread_file.is_none()
            && is_disposable(plan, change);
        if let Some(stored) = stored_values
            .get(&change.address)
            .filter(|_| change.is_destroyed() && change.deposed.is_none())
        {
            let wording = Wording::new(plan, change);
            let sentence = |harm: &Harm| {
                format!(
                    "It also holds what was added outside Terraform ({}).",
                    wording.harm(harm)
                )
            };
            hazard.description.extend(
                others_work::foreign_entries(change, stored, &owners)
                    .iter()
                    .map(sentence),
            );
        }
        found.hazards.push(hazard);
    }
    found
}

fn is_everyday(plan: &Plan) -> bool {
    let deletions = || {
        plan.changes
            .iter()
            .filter(|change| change.operation == Operation::Delete)
    };
    // A saved plan's JSON does not say whether it was made with `-destroy`. The sign of such a plan is that it deletes
    // an object that is still in the configuration, and gives no reason.
    let is_unexplained = |change: &Change| {
        change.reason == Reason::Unstated && change.deposed.is_none() && plan.config.block(&change.address).is_some()
    };
    !plan.is_destroy_requested && deletions().count() <= MOST_QUIET_DELETIONS && !deletions().any(is_unexplained)
}

/// True if the change destroys an object of no worth, and cannot run a destroy-time provisioner.
/// Such a provisioner can do anything. So this is false wherever a provisioner could go unseen: if a `removed` block
/// destroys the object, or if the plan was read from Terraform's text output.
fn is_disposable(plan: &Plan, change: &Change) -> bool {
    let mut provisioners = plan
        .config
        .block(&change.address)
        .into_iter()
        .flat_map(|block| &block.provisioners);
    let is_of_no_worth = match change.operation {
        // A deposed object has been replaced already.
        Operation::Delete if change.deposed.is_none() => change.knowledge().is_quietly_deleted(),
        // Replacing a tainted object is most often the retry of a create that failed.
        _ => change.knowledge().is_disposable() || change.reason == Reason::Tainted,
    };
    change.is_destroyed()
        && !plan.is_from_text()
        && is_of_no_worth
        && !provisioners.any(Provisioner::may_run_on_destroy)
        && !plan.config.refactorings.order_destruction_of(&change.address)
}
