//! Searches for a repair, and tests each candidate in a *rehearsal*: a plan against an edited copy of the state.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use crate::core::Change;
use crate::diagnosis::{CauseId, Move, StatedImport};
use crate::explain::{Adoption, Assessment, adoption};
use crate::fix::rehearsal::{Rehearsal, Variation};
use crate::fix::trials;
use crate::model::Address;
use crate::platform::interrupt;
use crate::repair::{Objection, Proposal, Repair, Rework, edit, followed_by, origin, review};
use crate::terraform::{StateDocument, StateStamp};

/// The limit on rounds of rehearsal. Several are needed because moving an object makes the values that refer to it
/// known, which can reveal the next move. Each round follows one more reference.
pub const MOST_ROUNDS: usize = 8;

pub struct RepairSearch<'a> {
    pub rehearsal: &'a Rehearsal<'a>,
    pub state: StateDocument,
    pub before: &'a Assessment,
    pub limits: Limits<'a>,
    pub dropped: Vec<Objection>,
}

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// Under `-target`, only what the user's own plan changes is repaired.
    pub targeted: Option<&'a BTreeSet<Address>>,
    /// Whether a change of type may be written into the configuration.
    pub may_write_blocks: bool,
    /// To *adopt* a trigger is to write its new value into the state, so that it forces no replacement. This is true
    /// under `--adopt-triggers`, which also adopts a trigger whose change looks like a deliberate rotation.
    pub may_adopt_any: bool,
    pub stated_imports: &'a [StatedImport],
}

pub fn propose(
    rehearsal: &Rehearsal,
    before: Assessment,
    planned_on: Option<&StateStamp>,
    limits: Limits,
) -> Result<Proposal> {
    let has_rework = !before.diagnosis.retypes.is_empty() || before.duplicates().next().is_some();
    if before.diagnosis.moves.is_empty()
        && !has_rework
        && adoption::candidates(&before, limits.may_adopt_any).is_empty()
    {
        return Ok(Proposal {
            before,
            base: None,
            moved: None,
            adopted: None,
            dropped: Vec::new(),
        });
    }
    let base = rehearsal
        .host
        .runner
        .pull(rehearsal.root)?
        .context("there is no state to repair")?;
    base.check_planned_on(planned_on)?;
    let mut search = RepairSearch {
        rehearsal,
        state: base.document()?,
        before: &before,
        limits,
        dropped: Vec::new(),
    };
    let moved = search.moves()?;
    let moved = search.rework(moved)?;
    let adopted = search.adoptions(moved.as_ref())?;
    Ok(Proposal {
        dropped: search.dropped,
        base: Some(base),
        before,
        moved,
        adopted,
    })
}

impl RepairSearch<'_> {
    fn moves(&mut self) -> Result<Option<Repair>> {
        let mut causes: BTreeSet<Option<CauseId>> = self.before.diagnosis.moves.iter().map(|step| step.cause).collect();
        let origin = origin(self.before, &[]);
        let is_wanted = |cause: &Option<CauseId>| {
            let mut objects = cause
                .iter()
                .flat_map(|&cause| self.before.diagnosis.causes[cause].objects());
            objects.any(|object| self.is_targeted(&origin(&self.before.plan.changes[object].address)))
        };
        if !causes.iter().any(is_wanted) {
            return Ok(None);
        }
        // A move without a cause is that of an object which is not destroyed itself, but has to move along with others.
        // It does not say with which, so if there is such a move, the causes outside `-target` are kept too.
        if !causes.contains(&None) {
            causes.retain(is_wanted);
        }
        let all = self.converge(&causes)?;
        let objection = review::objection(self.before, &all).or_else(|| {
            causes
                .iter()
                .flatten()
                .find_map(|&cause| review::futility(self.before, &all, cause))
        });
        let Some(objection) = objection else {
            return Ok(Some(all));
        };
        if causes.iter().flatten().count() == 1 && !causes.contains(&None) {
            self.dropped.push(objection);
            return Ok(None);
        }
        // The repair as a whole was rejected, so try the causes one at a time, and the moves without a cause last.
        let (mut kept, mut best) = (BTreeSet::new(), None);
        for &cause in causes.iter().rev() {
            let trial = self.converge(&kept.iter().copied().chain([cause]).collect())?;
            match review::objection(self.before, &trial).or_else(|| review::futility(self.before, &trial, cause?)) {
                // Moves without a cause are no repair on their own, so there is nothing to report as dropped.
                Some(_) if cause.is_none() && best.is_none() => {}
                Some(objection) => self.dropped.push(objection),
                None => {
                    kept.insert(cause);
                    best = Some(trial);
                }
            }
        }
        Ok(best)
    }

    pub fn is_targeted(&self, stored: &Address) -> bool {
        self.limits.targeted.is_none_or(|targeted| targeted.contains(stored))
    }

    /// Rehearses the moves of these causes. If the resulting plan suggests further moves, adds them and rehearses
    /// again.
    fn converge(&self, causes: &BTreeSet<Option<CauseId>>) -> Result<Repair> {
        let (chosen, left): (Vec<Move>, Vec<Move>) = self
            .before
            .diagnosis
            .moves
            .iter()
            .cloned()
            .partition(|step| causes.contains(&step.cause));
        let left: BTreeSet<Address> = left.into_iter().map(|step| step.to).collect();
        let mut repair = self.rehearse(followed_by(&[], self.before, &chosen), Vec::new(), Rework::default())?;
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
            let fresh = repair
                .after
                .diagnosis
                .moves
                .iter()
                .filter(|step| !rejected.contains(&step.cause));
            let fresh: Vec<Move> = fresh
                .map(|step| Move {
                    cause: inherited,
                    ..step.clone()
                })
                .collect();
            if fresh.is_empty() {
                break;
            }
            repair = self.rehearse(
                followed_by(&repair.moves, &repair.after, &fresh),
                Vec::new(),
                Rework::default(),
            )?;
        }
        self.add_inputs(&mut repair)?;
        Ok(repair)
    }

    /// If moved objects are still replaced, looks for values of input variables that would prevent the replacement.
    pub fn add_inputs(&self, repair: &mut Repair) -> Result<()> {
        let arrivals: BTreeSet<Address> = repair.relocations().into_iter().map(|step| step.to).collect();
        let is_replaced = |change: &Change| change.is_replaced() && arrivals.contains(&change.address);
        if repair.after.plan.destroyed().any(is_replaced) {
            let state = self.edited(&repair.moves, &[], &repair.rework)?;
            repair.with_inputs = trials::of_inputs(self.rehearsal, &state, &repair.rework.blocks(), &repair.after).best;
        }
        Ok(interrupt::check()?)
    }

    fn adoptions(&mut self, moved: Option<&Repair>) -> Result<Option<Repair>> {
        let moves = moved.map_or(&[][..], |moved| &moved.moves);
        let start = moved.map_or(self.before, |moved| &moved.after);
        let mut best: Option<Repair> = None;
        for _ in 0..MOST_ROUNDS {
            let (assessment, mut adoptions) = best
                .as_ref()
                .map_or((start, Vec::new()), |best| (&best.after, best.adoptions.clone()));
            let (origin, known) = (origin(assessment, moves), adoptions.len());
            let adopted: BTreeSet<Address> = adoptions.iter().map(|earlier| earlier.address.clone()).collect();
            for candidate in adoption::candidates(assessment, self.limits.may_adopt_any)
                .into_iter()
                .map(|candidate| Adoption {
                    address: origin(&candidate.address),
                    ..candidate
                })
            {
                if !adopted.contains(&candidate.address) && self.is_targeted(&candidate.address) {
                    adoptions.push(candidate);
                }
            }
            if adoptions.len() == known {
                break;
            }
            let rework = moved.map(|moved| moved.rework.clone()).unwrap_or_default();
            let trial = self.rehearse(moves.to_vec(), adoptions, rework);
            interrupt::check()?;
            let helps = |trial: &Repair| trial.after.destroyed().count() < assessment.destroyed().count();
            let objection = match &trial {
                Ok(trial) => review::objection(self.before, trial)
                    .or_else(|| (!helps(trial)).then_some(Objection::AdoptionSavesNothing)),
                Err(error) if moved.is_some() || best.is_some() => {
                    Some(Objection::AdoptionFailed(format!("{error:#}")))
                }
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

    pub fn rehearse(&self, moves: Vec<Move>, adoptions: Vec<Adoption>, rework: Rework) -> Result<Repair> {
        let variation = Variation {
            blocks: &rework.blocks(),
            inputs: &[],
        };
        let after = self
            .rehearsal
            .rehearse(self.edited(&moves, &adoptions, &rework)?, variation)?;
        Ok(Repair {
            moves,
            adoptions,
            rework,
            after,
            with_inputs: None,
        })
    }

    pub fn edited(&self, moves: &[Move], adoptions: &[Adoption], rework: &Rework) -> Result<StateDocument> {
        edit::repaired(rework.edit(self.state.clone())?, moves, adoptions)
    }
}
