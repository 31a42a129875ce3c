//! Finds the repair that holds up in rehearsal.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::rehearsal::{Stage, Variation};
use crate::engine::assessment::Case;
use crate::engine::diagnosis::moves::{CauseId, Move};
use crate::engine::repair::adoption::Adoption;
use crate::engine::repair::{Proposal, Repair, adoption, destroyed_objects, edit, origin};
use crate::formats::archive::StateStamp;
use crate::model::address::Address;
use crate::model::plan::Operation;
use crate::sys::interrupt;
use crate::sys::text::some_of;

/// Each round can only reveal matches one step further down the references.
const MOST_ROUNDS: usize = 8;

struct Search<'a> {
    stage: &'a Stage<'a>,
    state: Value,
    before: &'a Case,
    /// Under `-target`, only what the user's own plan changes is repaired.
    targeted: Option<&'a BTreeSet<Address>>,
    dropped: Vec<String>,
}

pub fn propose(
    stage: &Stage,
    before: Case,
    planned_on: Option<&StateStamp>,
    targeted: Option<&BTreeSet<Address>>,
) -> Result<Proposal> {
    if before.diagnosis.moves.is_empty() && adoption::candidates(&before).is_empty() {
        return Ok(Proposal { before, base: None, moved: None, adopted: None, dropped: Vec::new() });
    }
    let base = stage.root.pull()?.context("there is no state to repair")?;
    base.check_planned_on(planned_on)?;
    let mut search = Search { stage, state: base.json()?, before: &before, targeted, dropped: Vec::new() };
    let moved = search.moves()?;
    let adopted = search.adoptions(moved.as_ref())?;
    Ok(Proposal { dropped: search.dropped, base: Some(base), before, moved, adopted })
}

impl Search<'_> {
    fn moves(&mut self) -> Result<Option<Repair>> {
        let mut causes: BTreeSet<Option<CauseId>> = self.before.diagnosis.moves.iter().map(|step| step.cause).collect();
        let origin = origin(self.before, &[]);
        let is_wanted = |cause: &Option<CauseId>| {
            let mut objects = cause.iter().flat_map(|&cause| self.before.diagnosis.causes[cause].objects());
            objects.any(|object| self.is_targeted(&origin(&self.before.plan.changes[object].address)))
        };
        if !causes.iter().any(is_wanted) {
            return Ok(None);
        }
        // Companions do not say which cause they follow, and must not be left behind by theirs.
        if !causes.contains(&None) {
            causes.retain(is_wanted);
        }
        let all = self.converge(&causes)?;
        let objection =
            self.objection(&all).or_else(|| causes.iter().flatten().find_map(|&cause| self.is_futile(&all, cause)));
        let Some(objection) = objection else { return Ok(Some(all)) };
        if causes.iter().flatten().count() == 1 && !causes.contains(&None) {
            self.dropped.push(objection);
            return Ok(None);
        }
        // Some part is at fault: take the causes one at a time, and the companions last.
        let (mut kept, mut best) = (BTreeSet::new(), None);
        for &cause in causes.iter().rev() {
            let trial = self.converge(&kept.iter().copied().chain([cause]).collect())?;
            match self.objection(&trial).or_else(|| self.is_futile(&trial, cause?)) {
                Some(objection) => self.dropped.extend((cause.is_some() || best.is_some()).then_some(objection)),
                None => {
                    kept.insert(cause);
                    best = Some(trial);
                }
            }
        }
        Ok(best)
    }

    fn is_targeted(&self, stored: &Address) -> bool {
        self.targeted.is_none_or(|targeted| targeted.contains(stored))
    }

    /// Rehearses the moves of some causes, and again while that brings new matches to light.
    fn converge(&self, causes: &BTreeSet<Option<CauseId>>) -> Result<Repair> {
        let (chosen, left): (Vec<Move>, Vec<Move>) =
            self.before.diagnosis.moves.iter().cloned().partition(|step| causes.contains(&step.cause));
        let left: BTreeSet<Address> = left.into_iter().map(|step| step.to).collect();
        let mut repair = self.rehearse(followed_by(&[], self.before, &chosen), Vec::new())?;
        for _ in 0..MOST_ROUNDS {
            let rejected: BTreeSet<Option<CauseId>> = repair
                .after
                .diagnosis
                .moves
                .iter()
                .filter(|step| left.contains(&step.to))
                .map(|step| step.cause)
                .collect();
            let inherited = chosen.first().and_then(|step| step.cause);
            let fresh = repair.after.diagnosis.moves.iter().filter(|step| !rejected.contains(&step.cause));
            let fresh: Vec<Move> = fresh.map(|step| Move { cause: inherited, ..step.clone() }).collect();
            if fresh.is_empty() {
                break;
            }
            repair = self.rehearse(followed_by(&repair.moves, &repair.after, &fresh), Vec::new())?;
        }
        Ok(repair)
    }

    fn adoptions(&mut self, moved: Option<&Repair>) -> Result<Option<Repair>> {
        let moves = moved.map_or(&[][..], |moved| &moved.moves);
        let start = moved.map_or(self.before, |moved| &moved.after);
        let mut best: Option<Repair> = None;
        for _ in 0..MOST_ROUNDS {
            let (case, mut adoptions) =
                best.as_ref().map_or((start, Vec::new()), |best| (&best.after, best.adoptions.clone()));
            let (origin, known) = (origin(case, moves), adoptions.len());
            let adopted: BTreeSet<Address> = adoptions.iter().map(|earlier| earlier.address.clone()).collect();
            for candidate in adoption::candidates(case)
                .into_iter()
                .map(|candidate| Adoption { address: origin(&candidate.address), ..candidate })
            {
                if !adopted.contains(&candidate.address) && self.is_targeted(&candidate.address) {
                    adoptions.push(candidate);
                }
            }
            if adoptions.len() == known {
                break;
            }
            let trial = self.rehearse(moves.to_vec(), adoptions);
            interrupt::check()?;
            let helps = |trial: &Repair| trial.after.destroyed().count() < case.destroyed().count();
            let objection = match &trial {
                Ok(trial) => self
                    .objection(trial)
                    .or_else(|| (!helps(trial)).then(|| "adopting the new values saves nothing.".to_owned())),
                Err(error) if moved.is_some() || best.is_some() => Some(format!("adopting the new values: {error:#}")),
                Err(_) => None,
            };
            drop(origin);
            if let Some(objection) = objection {
                self.dropped.push(objection);
                break;
            }
            best = Some(trial?);
        }
        Ok(best)
    }

    fn rehearse(&self, moves: Vec<Move>, adoptions: Vec<Adoption>) -> Result<Repair> {
        let after =
            self.stage.rehearse(edit::repaired(self.state.clone(), &moves, &adoptions)?, Variation::default())?;
        Ok(Repair { moves, adoptions, after })
    }

    fn objection(&self, repair: &Repair) -> Option<String> {
        let (before, after) = (destroyed_objects(self.before, &[]), destroyed_objects(&repair.after, &repair.moves));
        // What has left a list is meant to go, even if the plan would have recycled it and deleted its neighbour.
        let has_left: BTreeSet<&Address> =
            repair.moves.iter().filter(|step| step.makes_room()).map(|step| &step.from).collect();
        let harmed: Vec<String> = after
            .difference(&before)
            .filter(|(address, _)| !has_left.contains(address))
            .map(|(address, _)| address.to_string())
            .collect();
        // A provider for another account or region does not find the object, and Terraform would forget it.
        let created: BTreeSet<&Address> = repair
            .after
            .plan
            .changes
            .iter()
            .filter(|change| change.operation == Operation::Create)
            .map(|change| &change.address)
            .collect();
        let lost: Vec<String> =
            repair.moves.iter().filter(|step| created.contains(&step.to)).map(|step| step.from.to_string()).collect();
        if !harmed.is_empty() {
            Some(format!("a repair that would destroy {}, which the plan now leaves alone.", some_of(harmed, 3)))
        } else if !lost.is_empty() {
            Some(format!("a move after which the provider no longer finds {}.", some_of(lost, 3)))
        } else {
            before.is_subset(&after).then(|| {
                format!(
                    "a repair that saves nothing ({}).",
                    some_of(repair.moves.iter().map(|step| step.from.to_string()), 3)
                )
            })
        }
    }

    fn is_futile(&self, repair: &Repair, cause: CauseId) -> Option<String> {
        let (after, origin) = (destroyed_objects(&repair.after, &repair.moves), origin(self.before, &[]));
        let changes = || self.before.diagnosis.causes[cause].objects().map(|object| &self.before.plan.changes[object]);
        let saves_nothing = changes().all(|change| after.contains(&(origin(&change.address), change.deposed.clone())));
        saves_nothing.then(|| {
            format!("moving {}, which is replaced all the same.", some_of(changes().map(|change| &change.name), 3))
        })
    }
}

/// `earlier`, and then the moves found in the plan that followed them, as one permutation of the real state.
fn followed_by(earlier: &[Move], case: &Case, later: &[Move]) -> Vec<Move> {
    let origin = origin(case, earlier);
    let later = later.iter().map(|step| Move { from: origin(&step.from), ..step.clone() });
    let by_source: BTreeMap<Address, Move> =
        earlier.iter().cloned().chain(later).map(|step| (step.from.clone(), step)).collect();
    by_source.into_values().filter(|step| step.from != step.to).collect()
}
