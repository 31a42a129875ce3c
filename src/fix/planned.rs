//! One root with its rehearsed repair, and the way in which it would be made.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::core::{LostProtection, Rules};
use crate::diagnosis::Move;
use crate::explain::Assessment;
use crate::fix::assessed::AssessedRoot;
use crate::fix::preview;
use crate::fix::rehearsal::{Rehearsal, Variation};
use crate::fix::search::{self, Limits};
use crate::fix::session::{Agreement, Session};
use crate::model::Address;
use crate::platform::{in_parallel, interrupt};
use crate::repair::{Method, Proposal, Repair, agrees, blocks, edit, origin};
use crate::terraform::{Host, State, StateDocument, Workdir, terragrunt, units};

pub struct PlannedRepair {
    pub root: Workdir,
    pub rules: Rules,
    pub proposal: Proposal,
    pub method: Method,
    /// The local module that a Terragrunt unit is made from. New blocks are written there, because Terragrunt
    /// regenerates the copy in which Terraform runs.
    pub module: Option<PathBuf>,
    /// Under `-target`, the state addresses of the objects that the user's own plan changes.
    pub targeted: Option<BTreeSet<Address>>,
}

impl Session<'_> {
    pub fn rehearse(&self, assessed: AssessedRoot) -> Result<PlannedRepair> {
        let AssessedRoot {
            root,
            rules,
            assessment,
            planned_on,
            targeted,
            ..
        } = assessed;
        let rehearsal = Rehearsal {
            host: self.host,
            root: &root,
            rules: &rules,
        };
        let limits = Limits {
            targeted: targeted.as_ref(),
            may_write_blocks: !self.choices.edit_state && targeted.is_none() && !terragrunt::is_copy(&root.directory),
            may_adopt_any: self.choices.adopt_triggers,
            stated_imports: &self.choices.imports,
        };
        let proposal = search::propose(&rehearsal, assessment, planned_on.as_ref(), limits)?;
        let has_moves = proposal.moved.as_ref().is_some_and(|repair| !repair.moves.is_empty());
        let module = has_moves.then(|| units::local_module(&root)).flatten();
        let mut planned = PlannedRepair {
            root,
            rules,
            proposal,
            method: Method::default(),
            module,
            targeted,
        };
        planned.method = self.method(&planned)?;
        Ok(planned)
    }

    fn method(&self, planned: &PlannedRepair) -> Result<Method> {
        let PlannedRepair {
            root,
            proposal,
            targeted,
            ..
        } = planned;
        let (Some(repair), Some(base)) = (&proposal.moved, &proposal.base) else {
            return Ok(Method::default());
        };
        let moves = &repair.moves;
        let is_targeted = |address| targeted.as_ref().is_none_or(|targeted| targeted.contains(address));
        Ok(if self.choices.edit_state {
            Method::state_edit(moves, None)
        } else if terragrunt::is_copy(&root.directory) && planned.module.is_none() {
            Method::state_edit(moves, Some("Terragrunt regenerates this directory"))
        } else if !moves
            .iter()
            .all(|step| is_targeted(&step.from) && is_targeted(&step.to))
        {
            Method::state_edit(moves, Some("Terraform would not plan them with your -target"))
        } else {
            Method::choose(
                moves,
                &repair.rework,
                &proposal.before.plan,
                &base.document()?.addresses()?,
                self.host.runner.release(root)?,
            )
        })
    }

    /// Rehearses the `moved` blocks of each repair. If one Terragrunt unit has to edit its state instead, so do all
    /// units that are made from the same module.
    pub fn settle_blocks(&self, mut repairs: Vec<&mut PlannedRepair>) -> Result<()> {
        share_blocks(&mut repairs);
        let rehearsed = in_parallel(
            "trying the blocks",
            repairs.iter_mut().collect(),
            self.jobs,
            |planned| planned.rehearse_its_blocks(self.host),
        );
        share_blocks(&mut repairs);
        rehearsed.into_iter().collect()
    }
}

/// Gives the Terragrunt units of one module the same `moved` blocks, since they will all read the same file.
fn share_blocks(repairs: &mut [&mut PlannedRepair]) {
    let with_module = repairs
        .iter_mut()
        .filter_map(|planned| Some((planned.module.clone()?, planned)));
    for mut units in with_module.into_group_map().into_values() {
        // If any unit needs a state edit, none may use blocks. A block that is written for one unit applies to all of
        // them, and could move an object that another unit needs at a different address.
        let needs_the_state = units.iter().any(|unit| !unit.method.state_moves.is_empty());
        let shared = blocks::shared(units.iter().map(|unit| &unit.method)).filter(|_| !needs_the_state);
        for unit in &mut units {
            let moves = unit.proposal.moved.as_ref().map_or(&[][..], |repair| &repair.moves);
            match &shared {
                Some(blocks) => unit.method.blocks = blocks.clone(),
                None if unit.method.blocks.is_empty() => {}
                None => unit.method = Method::state_edit(moves, Some("the units of this module need different moves")),
            }
        }
    }
}

impl PlannedRepair {
    pub fn preview(&self) -> String {
        preview::preview(
            &self.proposal,
            &self.method,
            self.module.as_deref(),
            self.root.is_locked_while_writing(),
        )
    }

    /// Returns the state as the repair would write it, or `None` if blocks alone make the repair.
    pub fn edited_state(&self, repair: &Repair) -> Result<Option<StateDocument>> {
        let moves = &self.method.state_moves;
        if moves.is_empty() && repair.adoptions.is_empty() && !repair.rework.edits_the_state() {
            return Ok(None);
        }
        edit::repaired(repair.rework.edit(self.base()?.document()?)?, moves, &repair.adoptions).map(Some)
    }

    pub fn base(&self) -> Result<&State> {
        self.proposal.base.as_ref().context("there is no state to repair")
    }

    /// Rehearses the `moved` blocks, because the search only tried the moves as state edits. If the blocks give a
    /// different plan, the repair falls back on a state edit.
    fn rehearse_its_blocks(&mut self, host: Host) -> Result<()> {
        let Some(moved) = self.proposal.moved.as_ref().filter(|_| !self.method.blocks.is_empty()) else {
            return Ok(());
        };
        let mut repairs = [moved].into_iter().chain(&self.proposal.adopted);
        if !repairs.all(|repair| self.do_its_blocks_hold(host, repair).unwrap_or(false)) {
            self.method = Method::state_edit(
                &moved.moves,
                Some("moved blocks did not have the same effect on a copy of the state"),
            );
        }
        Ok(interrupt::check()?)
    }

    fn do_its_blocks_hold(&self, host: Host, repair: &Repair) -> Result<bool> {
        let rehearse = |state, blocks: &str| self.rehearsal(host).rehearse(state, Variation { blocks, inputs: &[] });
        let state = self.edited_state(repair)?.map_or_else(|| self.base()?.document(), Ok)?;
        let with_blocks = rehearse(state, &self.method.file_text(&repair.rework).unwrap_or_default())?;
        if agrees(&repair.after, &with_blocks) {
            return Ok(true);
        }
        // A rehearsal that adds a file runs in another directory, which changes values such as `abspath(path.root)`. So
        // the state edit is rehearsed again with a file added too, and the two plans are compared on equal terms.
        let state = edit::repaired(
            repair.rework.edit(self.base()?.document()?)?,
            &repair.moves,
            &repair.adoptions,
        )?;
        Ok(agrees(
            &rehearse(state, &format!("{}\n", repair.rework.blocks()))?,
            &with_blocks,
        ))
    }

    /// Returns the policy's protections that this repair would switch off. If there are any, the repair is not made. A
    /// rule that names an address follows its object through a `moved` block, but not through any other kind of move.
    pub fn lost_protections(&self) -> Vec<LostProtection> {
        let moves = self.method.state_moves.iter().map(|step| (&step.from, &step.to));
        let rework = self
            .proposal
            .moved
            .iter()
            .flat_map(|repair| repair.rework.untraceable());
        self.rules.protections_lost(&self.proposal.before, moves.chain(rework))
    }

    /// True if the user's own plan would be refused. `assessment` is an untargeted plan of the state after `moves`.
    pub fn is_refused(&self, assessment: &Assessment, moves: &[Move]) -> bool {
        let Some(targeted) = &self.targeted else {
            return assessment.is_refused;
        };
        let stored_at = origin(assessment, moves);
        assessment
            .verdict
            .pending()
            .any(|finding| targeted.contains(&stored_at(&finding.hazard.address)))
    }

    pub fn chosen(&self, agreement: Agreement) -> Option<&Repair> {
        let adopted = self.proposal.adopted.as_ref().filter(|_| agreement.adoptions);
        adopted
            .or(self.proposal.moved.as_ref())
            .filter(|repair| agreement.moves || !repair.relocates())
    }

    pub fn rehearsal<'a>(&'a self, host: Host<'a>) -> Rehearsal<'a> {
        Rehearsal {
            host,
            root: &self.root,
            rules: &self.rules,
        }
    }
}
