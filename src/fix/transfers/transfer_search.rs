//! Finds objects to transfer from one root's state to another's. A transfer is kept only if trial plans of both roots,
//! against edited copies of their states, show that it works.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use index_vec::IndexVec;
use itertools::Itertools;

use crate::diagnosis::StatedMove;
use crate::explain::Assessment;
use crate::fix::assessed::AssessedRoot;
use crate::fix::rehearsal::{Rehearsal, Variation};
use crate::fix::search::MOST_ROUNDS;
use crate::fix::session::Session;
use crate::fix::transfers::finding::{self, Transfer};
use crate::fix::transfers::handing_over::{self, Fault, States};
use crate::fix::transfers::root_pairs::RootId;
use crate::model::hex;
use crate::platform::in_parallel;
use crate::repair::origin;
use crate::terraform::{Host, State, StateDocument};

/// The assessed roots. An entry is `None` if the root could not be planned, or if the user targets only part of it.
pub type Roots<'a> = IndexVec<RootId, Option<&'a AssessedRoot>>;
/// A giver and a receiver.
pub type TransferPair = (RootId, RootId);

#[derive(Default)]
pub struct RehearsedTransfers {
    /// The transfers that held up. Each `from` is the object's address in the giver's state.
    pub transfers: Vec<Transfer>,
    /// Each root's real state, as it was pulled for the trial. It is `None` for a root that has no state yet.
    pub bases: BTreeMap<RootId, Option<State>>,
    pub states: States,
    /// The plan of each root that takes part, after the transfers.
    pub after: BTreeMap<RootId, Assessment>,
    pub dropped: BTreeMap<TransferPair, Fault>,
}

impl Session<'_> {
    /// Finds and rehearses transfers in rounds, since a transferred object makes values known that can reveal more.
    pub fn rehearse_transfers(&self, roots: &Roots, stated: &[StatedMove]) -> Result<RehearsedTransfers> {
        let mut found = RehearsedTransfers::default();
        for _ in 0..MOST_ROUNDS {
            let fresh = found.fresh(roots, stated);
            if fresh.is_empty() {
                break;
            }
            found.transfers.extend(fresh);
            loop {
                found.pull(self.host, roots)?;
                found.after = self.plans_after(roots, &found)?;
                let faults = found.faults(roots);
                if faults.is_empty() {
                    break;
                }
                found
                    .transfers
                    .retain(|transfer| !faults.contains_key(&(transfer.giver, transfer.receiver)));
                found.dropped.extend(faults);
            }
        }
        Ok(found)
    }

    fn plans_after(&self, roots: &Roots, found: &RehearsedTransfers) -> Result<BTreeMap<RootId, Assessment>> {
        let mut edited = handing_over::removed(
            handing_over::added(found.states.clone(), &found.transfers)?,
            &found.transfers,
        )?;
        let taking_part = found
            .taking_part()
            .into_iter()
            .filter_map(|id| Some((id, roots[id]?, edited.remove(&id)?)));
        let plans = in_parallel(
            "trying the transfer",
            taking_part.collect(),
            self.jobs,
            |(id, root, state)| {
                Ok((
                    id,
                    Rehearsal::of(self.host, root).rehearse(state, Variation::default())?,
                ))
            },
        );
        plans.into_iter().collect()
    }
}

impl RehearsedTransfers {
    pub fn taking_part(&self) -> BTreeSet<RootId> {
        self.transfers
            .iter()
            .flat_map(|transfer| [transfer.giver, transfer.receiver])
            .collect()
    }

    pub fn by_pair(&self) -> BTreeMap<TransferPair, Vec<&Transfer>> {
        let grouped = self
            .transfers
            .iter()
            .into_group_map_by(|transfer| (transfer.giver, transfer.receiver));
        grouped.into_iter().collect()
    }

    fn fresh(&self, roots: &Roots, stated: &[StatedMove]) -> Vec<Transfer> {
        let latest = |id: RootId| self.after.get(&id).or(roots[id].map(|root| &root.assessment));
        let plans: IndexVec<RootId, Option<&Assessment>> = roots.indices().map(latest).collect();
        let mut fresh = finding::find(&plans, stated);
        fresh.retain(|transfer| transfer.is_proven && !self.dropped.contains_key(&(transfer.giver, transfer.receiver)));
        for transfer in &mut fresh {
            if let Some(giver) = plans[transfer.giver] {
                transfer.from = origin(giver, &[])(&transfer.from);
            }
        }
        fresh
    }

    fn pull(&mut self, host: Host, roots: &Roots) -> Result<()> {
        for id in self.taking_part() {
            let Some(assessed) = roots[id].filter(|_| !self.bases.contains_key(&id)) else {
                continue;
            };
            let base = host.runner.pull(&assessed.root)?;
            let document = match &base {
                Some(base) => {
                    base.check_planned_on(assessed.planned_on.as_ref().filter(|stamp| !stamp.is_of_no_state()))?;
                    base.document()?
                }
                None => StateDocument::empty(&new_lineage()?),
            };
            self.states.insert(id, document);
            self.bases.insert(id, base);
        }
        Ok(())
    }

    fn faults(&self, roots: &Roots) -> BTreeMap<TransferPair, Fault> {
        let plans = |id: RootId| Some((&roots[id]?.assessment, self.after.get(&id)?));
        let arrivals = |id| {
            let own = self.transfers.iter().filter(|transfer| transfer.receiver == id);
            own.map(|transfer| &transfer.to).collect::<BTreeSet<_>>()
        };
        let fault = |((giver, receiver), transfers): (TransferPair, Vec<&Transfer>)| {
            let ((receiver_before, receiver_after), (giver_before, giver_after)) = (plans(receiver)?, plans(giver)?);
            let fault = handing_over::fault(&transfers, &arrivals(receiver), receiver_before, receiver_after)
                .or_else(|| handing_over::newly_destroyed(&arrivals(giver), giver_before, giver_after))?;
            Some(((giver, receiver), fault))
        };
        self.by_pair().into_iter().filter_map(fault).collect()
    }
}

fn new_lineage() -> Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex(&random[part]))
        .join("-"))
}
