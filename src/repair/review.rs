//! Decides whether a rehearsed repair is worth making.

use std::collections::BTreeSet;

use crate::core::{Operation, Reason};
use crate::diagnosis::{CauseId, Evidence, Move, Sameness};
use crate::explain::{Assessment, adoption};
use crate::model::Address;
use crate::repair::{Objection, Repair, destroyed_objects, origin};

pub fn objection(before: &Assessment, repair: &Repair) -> Option<Objection> {
    let (doomed, still_doomed) = (destroyed_objects(before, &[]), repair.still_destroyed());
    // An item that was removed from a `count` list is meant to be destroyed. So that is no new harm, even if the
    // original plan would have updated that object and deleted another instance instead.
    let has_left: BTreeSet<&Address> = repair
        .moves
        .iter()
        .filter(|step| step.makes_room())
        .map(|step| &step.from)
        .collect();
    let harmed = still_doomed
        .difference(&doomed)
        .map(|(address, _)| address)
        .filter(|address| !has_left.contains(address));
    let harmed: Vec<String> = harmed.map(Address::to_string).collect();
    if !harmed.is_empty() {
        return Some(Objection::Destroys(harmed));
    }
    let (relocations, after) = (repair.relocations(), repair.at_best());
    let created: BTreeSet<&Address> = after.plan.created().map(|change| &change.address).collect();
    let not_found = relocations.iter().filter(|step| created.contains(&step.to));
    let mut lost: Vec<String> = not_found.map(|step| step.from.to_string()).collect();
    // A `removed` block forgets every instance of a resource, including those that no new object takes over from.
    let stored_at = origin(after, &repair.moves);
    let retyped = repair
        .rework
        .relocations()
        .map(|(from, _)| from)
        .collect::<BTreeSet<_>>();
    let forgotten = after
        .plan
        .changes
        .iter()
        .filter(|change| change.operation == Operation::Forget);
    let forgotten = forgotten.map(|change| (stored_at(&change.address), change.deposed.clone()));
    lost.extend(
        forgotten
            .filter(|object| doomed.contains(object) && !retyped.contains(&object.0))
            .map(|(address, _)| address.to_string()),
    );
    if !lost.is_empty() {
        return Some(Objection::LosesTrackOf(lost));
    }
    let moved = || relocations.iter().map(|step| step.from.to_string()).collect();
    (doomed.is_subset(&still_doomed) && first_steps(repair).next().is_none()).then(|| Objection::SavesNothing(moved()))
}

/// Returns an objection if the repair saves none of the objects of this cause.
pub fn futility(before: &Assessment, repair: &Repair, cause: CauseId) -> Option<Objection> {
    let (still_doomed, stored_at) = (repair.still_destroyed(), origin(before, &[]));
    let changes = || {
        before.diagnosis.causes[cause]
            .objects()
            .map(|object| &before.plan.changes[object])
    };
    let saves_nothing =
        changes().all(|change| still_doomed.contains(&(stored_at(&change.address), change.deposed.clone())));
    let may_be_saved_later = first_steps(repair).any(|step| step.cause == Some(cause));
    (saves_nothing && !may_be_saved_later)
        .then(|| Objection::ReplacedAllTheSame(changes().map(|change| change.name.clone()).collect()))
}

/// Returns the moves that save nothing yet, but have to be made before a later step can save their object. That step
/// either writes new triggers into the state or untaints the object.
fn first_steps(repair: &Repair) -> impl Iterator<Item = &Move> {
    awaiting_adoption(repair).chain(awaiting_untaint(repair))
}

/// Returns the moves of tainted objects. A plan only calls an object tainted once it is at a declared address.
fn awaiting_untaint(repair: &Repair) -> impl Iterator<Item = &Move> {
    let tainted: BTreeSet<&Address> = (repair.after.plan.destroyed())
        .filter(|change| change.reason == Reason::Tainted)
        .map(|change| &change.address)
        .collect();
    repair.moves.iter().filter(move |step| tainted.contains(&step.to))
}

/// Returns the moves whose object is still replaced, but only because its `keepers` or `triggers` change. The new
/// values can be adopted (written into the state) only after the move.
fn awaiting_adoption(repair: &Repair) -> impl Iterator<Item = &Move> {
    let adoptable = repair
        .after
        .plan
        .destroyed()
        .filter(|change| adoption::is_adoptable(change));
    let adoptable: BTreeSet<&Address> = adoptable.map(|change| &change.address).collect();
    let is_awaiting = move |step: &&Move| {
        matches!(
            step.evidence,
            Evidence::ChangedName {
                sameness: Sameness::Label(_),
                ..
            }
        ) && adoptable.contains(&step.to)
    };
    repair.moves.iter().filter(is_awaiting)
}
