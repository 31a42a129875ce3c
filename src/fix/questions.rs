//! What `fix` asks: whether a deleted and a created object are really the same one (a rename *candidate*), and whether
//! to make the repair.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use crate::diagnosis::StatedMove;
use crate::explain::Assessment;
use crate::fix::assessed::AssessedRoot;
use crate::fix::planned::PlannedRepair;
use crate::fix::preview::candidate_question;
use crate::fix::rehearsal::{Rehearsal, Variation};
use crate::fix::session::{Agreement, Session};
use crate::fix::trials;
use crate::model::{Address, printable};
use crate::repair::{edit, followed_by};

impl Session<'_> {
    /// Adds the moves given with `--move`, and the candidates that the user confirms.
    /// `--yes` never confirms a candidate.
    pub fn vouch(
        &self,
        assessed: &mut AssessedRoot,
        stated: &[StatedMove],
        name_in_fleet: Option<&String>,
    ) -> Result<()> {
        let Assessment { plan, diagnosis, .. } = &mut assessed.assessment;
        if plan.destroyed().next().is_none() {
            return Ok(());
        }
        let mut pairs = Vec::new();
        for stated in stated {
            match stated.pairs(plan) {
                Ok(found) => pairs.extend(found),
                // With several roots, a `--move` applies only to those that have such an object.
                Err(_) if name_in_fleet.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        diagnosis.vouch_for(plan, &pairs)?;
        self.drop_hopeless_candidates(assessed);
        let Assessment { plan, diagnosis, .. } = &mut assessed.assessment;
        let Some(person) = self.person() else { return Ok(()) };
        for group in diagnosis.candidates.clone() {
            person.tell(&candidate_question(&group, name_in_fleet));
            if person.agrees(if group.len() == 1 {
                "Is it the same object?"
            } else {
                "Are they the same objects?"
            })? {
                diagnosis.vouch_for(plan, &group)?;
            }
        }
        Ok(())
    }

    /// Drops rename candidates that would be replaced anyway. Only a rehearsal shows if a provider can rename in place.
    fn drop_hopeless_candidates(&self, assessed: &mut AssessedRoot) {
        let assessment = &assessed.assessment;
        let renamed = assessment.diagnosis.renamed_candidates(&assessment.plan);
        if renamed.is_empty() {
            return;
        }
        let rehearsal = Rehearsal::of(self.host, assessed);
        let replaced = || -> Result<BTreeSet<Address>> {
            let state = self
                .host
                .runner
                .pull(&assessed.root)?
                .context("there is no state")?
                .document()?;
            let state = edit::repaired(state, &followed_by(&[], assessment, &renamed), &[])?;
            let after = rehearsal.rehearse(state.clone(), Variation::default())?;
            let with_inputs = trials::of_inputs(&rehearsal, &state, "", &after).best;
            let at_best = with_inputs.as_ref().map_or(&after, |trial| &trial.after);
            let own_causes = at_best.diagnosis.causes.iter().flat_map(|cause| &cause.primaries);
            Ok(own_causes
                .map(|&object| at_best.plan.changes[object].address.clone())
                .collect())
        };
        // A rehearsal that fails shows nothing, so the candidates stay.
        let replaced = replaced().unwrap_or_default();
        let Assessment { plan, diagnosis, .. } = &mut assessed.assessment;
        diagnosis.rule_out(plan, renamed.iter().filter(|step| replaced.contains(&step.to)));
    }

    /// Asks once for the moves of all roots, and once more for their adoptions, which write the new values of triggers
    /// or keepers into the state.
    pub fn ask(&self, mut repairs: Vec<&PlannedRepair>) -> Result<Agreement> {
        repairs.retain(|planned| planned.lost_protections().is_empty());
        let with_moves = repairs
            .iter()
            .filter(|planned| planned.proposal.moved.is_some())
            .count();
        if let (Some(person), [only]) = (self.person(), &repairs[..])
            && (with_moves == 1 || only.proposal.adopted.is_some())
            && !self.choices.yes
            && !self.choices.dry_run
        {
            person.tell(&printable(&format!("The state is {}.", only.root.location)));
        }
        let question = if with_moves > 1 {
            format!("Make the moves in {with_moves} roots?")
        } else {
            "Make these moves?".to_owned()
        };
        let moves = with_moves == 0 || self.choices.yes || self.choices.dry_run || self.agrees(&question, "--yes")?;
        let has_declined = !moves && self.person().is_some();
        if has_declined || repairs.iter().all(|planned| planned.proposal.adopted.is_none()) {
            return Ok(Agreement {
                moves,
                adoptions: false,
            });
        }
        Ok(Agreement {
            moves,
            adoptions: self.choices.adopt_triggers
                || self.agrees("Write the new values into the state?", "--adopt-triggers")?,
        })
    }
}
