//! Moves objects from one root's state (the *giver's*) to another's (the *receiver's*), in memory, and checks the trial
//! plans that are made against the edited states.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::explain::Assessment;
use crate::fix::transfers::finding::Transfer;
use crate::fix::transfers::root_pairs::RootId;
use crate::model::Address;
use crate::repair::destroyed_objects;
use crate::terraform::{StateDocument, entries};

/// The state of each root. A transfer's `from` is the object's address in the giver's state.
pub type States = BTreeMap<RootId, StateDocument>;

/// Makes the first half of the transfers: copies the objects into their receivers' states.
pub fn added(mut states: States, transfers: &[Transfer]) -> Result<States> {
    let by_pair = transfers
        .iter()
        .into_group_map_by(|transfer| (transfer.giver, transfer.receiver));
    for ((giver, receiver), transfers) in by_pair {
        let mut source = states.get(&giver).context("the giver has no state")?.clone();
        let taken = entries::take_out(&mut source, transfers.iter().map(|transfer| &transfer.from))?;
        let renames = entries::renames(transfers.iter().map(|transfer| (&transfer.from, &transfer.to)));
        let arriving = transfers
            .iter()
            .map(|transfer| (&transfer.to, taken[&transfer.from].clone().depending_only_on(&renames)));
        entries::put_in(
            states.get_mut(&receiver).context("the receiver has no state")?,
            arriving,
        )?;
    }
    Ok(states)
}

/// Makes the second half of the transfers: removes the objects from their givers' states.
pub fn removed(mut states: States, transfers: &[Transfer]) -> Result<States> {
    for (giver, state) in &mut states {
        let own = transfers.iter().filter(|transfer| transfer.giver == *giver);
        entries::take_out(state, own.map(|transfer| &transfer.from))?;
    }
    Ok(states)
}

/// Why the transfers from one root to another are dropped.
#[derive(Debug)]
pub enum Fault {
    /// The receiver's provider does not find these objects, as when it is for another account or region.
    NotFound(Vec<String>),
    Destroys(Vec<String>),
    ReplacedAllTheSame,
}

/// Returns what is wrong with the transfers between one pair of roots, given the receiver's plan before and after.
pub fn fault(
    transfers: &[&Transfer],
    arrivals: &BTreeSet<&Address>,
    before: &Assessment,
    after: &Assessment,
) -> Option<Fault> {
    let created: BTreeSet<&Address> = after.plan.created().map(|change| &change.address).collect();
    let not_found = transfers.iter().filter(|transfer| created.contains(&transfer.to));
    let not_found: Vec<String> = not_found.map(|transfer| transfer.from.to_string()).collect();
    if !not_found.is_empty() {
        return Some(Fault::NotFound(not_found));
    }
    let destroyed: BTreeSet<&Address> = after.plan.destroyed().map(|change| &change.address).collect();
    if transfers.iter().all(|transfer| destroyed.contains(&transfer.to)) {
        return Some(Fault::ReplacedAllTheSame);
    }
    newly_destroyed(arrivals, before, after)
}

/// Returns a fault if the plan `after` the transfer destroys an object that the plan `before` it did not.
/// The transferred objects, `arrivals`, do not count, because their old root would have deleted them anyway.
pub fn newly_destroyed(arrivals: &BTreeSet<&Address>, before: &Assessment, after: &Assessment) -> Option<Fault> {
    let (doomed, now_doomed) = (destroyed_objects(before, &[]), destroyed_objects(after, &[]));
    let harmed = now_doomed
        .difference(&doomed)
        .filter(|(address, _)| !arrivals.contains(address));
    let harmed: Vec<String> = harmed.map(|(address, _)| address.to_string()).collect();
    (!harmed.is_empty()).then_some(Fault::Destroys(harmed))
}
