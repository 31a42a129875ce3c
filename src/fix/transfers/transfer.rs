//! Moves objects between the states of several roots, as one transaction with a journal.
//!
//! Every state that receives objects is written before any state that gives them up, so a kill at any moment leaves
//! each object in at least one state. After a kill, the journal blocks applies in the giving root, and lets the next
//! `fix` finish the transfer.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use index_vec::IndexVec;

use crate::backups::{Occasion, StateTransaction, Written, encryption};
use crate::core::{LostProtection, Policy};
use crate::diagnosis::StatedMove;
use crate::explain::Assessment;
use crate::fix::assessed::AssessedRoot;
use crate::fix::session::{Named, Session};
use crate::fix::transfers::finding::{self, Transfer};
use crate::fix::transfers::journal::{Journal, JournalledObject, Receiver};
use crate::fix::transfers::root_pairs::RootId;
use crate::fix::transfers::transfer_search::{RehearsedTransfers, Roots};
use crate::fix::transfers::{handing_over, words as report};
use crate::model::{Address, Failure};
use crate::platform::{in_parallel, interrupt};
use crate::record::{Entry, Event, history};
use crate::repair::{Status, origin};
use crate::terraform::{State, StateDocument, StoredPath, Workdir};

const RUN_AGAIN: &str = "The transfer is unfinished, but no object is lost. Run this command again to finish it";

impl Session<'_> {
    /// Finds and offers transfers. If the transfers are made, plans their roots again. If they are not made, removes
    /// their roots from `roots`, since any other advice for those roots would be wrong, and returns those roots'
    /// statuses.
    pub fn transfer(&self, roots: &mut Vec<Named<AssessedRoot>>, stated: &[StatedMove]) -> Result<Vec<Status>> {
        let names: IndexVec<RootId, String> = roots.iter().map(|(name, _)| name.clone()).collect();
        let whole: Roots = roots
            .iter()
            .map(|(_, root)| root.as_ref().ok().filter(|root| root.targeted.is_none()))
            .collect();
        check_each_applies(&whole, stated)?;
        let found = self.rehearse_transfers(&whole, stated)?;
        let taking_part = found.taking_part();
        let lost = lost_protections(&whole, &found.transfers);
        self.show_all(preview(&whole, &found, &names, &lost));

        let mut statuses = Vec::new();
        if !taking_part.is_empty() {
            let is_agreed = lost.is_empty()
                && self.may_decrypt(&whole, &found, &names)?
                && (self.choices.dry_run || self.choices.yes || self.agrees("Make this transfer?", "--yes")?);
            if is_agreed && !self.choices.dry_run {
                self.hand_over(&whole, &found, &names)?;
            } else {
                self.show(if is_agreed {
                    "\nDry run: nothing was transferred."
                } else {
                    "\nNothing was transferred."
                });
                let is_refused = |id: &RootId| {
                    if is_agreed {
                        found.after[id].is_refused
                    } else {
                        whole[*id].is_some_and(|root| root.assessment.is_refused)
                    }
                };
                statuses = taking_part.iter().map(|id| Status::of(is_refused(id), false)).collect();
            }
        }
        let mut numbered: Vec<(RootId, Named<AssessedRoot>)> = names.indices().zip(roots.drain(..)).collect();
        numbered.retain(|(id, _)| statuses.is_empty() || !taking_part.contains(id));
        *roots = in_parallel(
            "planning",
            numbered,
            self.jobs,
            |(id, (name, assessed))| match assessed {
                Ok(assessed) if taking_part.contains(&id) => (name, AssessedRoot::plan(self.host, assessed.root)),
                other => (name, other),
            },
        );
        note_unproven(roots);
        Ok(statuses)
    }

    /// False if secrets would go from an encrypted state into a plain one, and the user has not agreed to that.
    /// `--decrypt` agrees, but `--yes` does not.
    fn may_decrypt(&self, roots: &Roots, found: &RehearsedTransfers, names: &IndexVec<RootId, String>) -> Result<bool> {
        let encrypts = |id: RootId| {
            roots[id].map_or(Ok(false), |assessed| {
                encryption::encrypts_its_state(self.host, &assessed.root)
            })
        };
        let mut decrypts = false;
        for (giver, receiver) in found.by_pair().into_keys() {
            if encrypts(giver)? && !encrypts(receiver)? {
                self.show(report::decryption(&names[giver], &names[receiver]));
                decrypts = true;
            }
        }
        Ok(!decrypts
            || self.choices.decrypt
            || self.choices.dry_run
            || self.agrees("Store them in plain text?", "--decrypt")?)
    }

    fn hand_over(&self, roots: &Roots, found: &RehearsedTransfers, names: &IndexVec<RootId, String>) -> Result<()> {
        let root = |id: RootId| roots[id].context("a root of the transfer was not planned");
        let added = handing_over::added(found.states.clone(), &found.transfers)?;
        let removed = handing_over::removed(added.clone(), &found.transfers)?;
        let (mut bases, journals) = (found.bases.clone(), journals(roots, found)?);
        for id in found.taking_part() {
            let AssessedRoot { root, rules, .. } = root(id)?;
            StateTransaction {
                host: self.host,
                root,
                policy: &rules.policy,
            }
            .ensure_unchanged(bases[&id].as_ref())?;
        }
        let mut backups = BTreeMap::new();
        let mut write_each = |states: &handing_over::States, side: fn(&Transfer) -> RootId| -> Result<()> {
            for (&id, state) in states {
                let own = found.transfers.iter().filter(|transfer| side(transfer) == id);
                let describe = |step: &Transfer| {
                    format!(
                        "{}: {} -> {}: {}",
                        names[step.giver], step.from, names[step.receiver], step.to
                    )
                };
                let objects: Vec<String> = own.map(describe).collect();
                if objects.is_empty() {
                    continue;
                }
                // Use the stored lineage, since a remote backend assigns its own to the first state that it is given.
                let mut state = state.clone();
                if let Some(base) = &bases[&id] {
                    state.set_lineage(&base.stamp.lineage);
                }
                let written = self.write(
                    &root(id)?.root,
                    &root(id)?.rules.policy,
                    bases[&id].as_ref(),
                    &state,
                    objects,
                )?;
                backups
                    .entry(&names[id])
                    .or_insert(written.backup.map(|backup| backup.id));
                bases.insert(id, Some(written.stored));
            }
            Ok(())
        };
        interrupt::shielded(|| -> Result<()> {
            let mut files = Vec::new();
            for (&giver, journal) in &journals {
                files.push(self.host.store.open_journal(&root(giver)?.root.location, journal)?);
            }
            write_each(&added, |transfer| transfer.receiver).context(RUN_AGAIN)?;
            write_each(&removed, |transfer| transfer.giver).context(RUN_AGAIN)?;
            files.iter().try_for_each(|file| self.host.store.close_journal(file))
        })??;
        self.show(report::done(found.transfers.len(), &backups));
        Ok(())
    }

    pub fn write(
        &self,
        root: &Workdir,
        policy: &Policy,
        base: Option<&State>,
        new: &StateDocument,
        objects: Vec<String>,
    ) -> Result<Written> {
        let entry = Entry {
            objects,
            ..history::entry(root, policy, Event::Repair)
        };
        StateTransaction {
            host: self.host,
            root,
            policy,
        }
        .write(base, &State::from_document(new)?, Occasion::Repair, entry)
    }
}

/// Fails if a `--move` fits no root and no pair of roots. When several roots are given, a `--move` need not fit them
/// all, so this is the only check that catches a misspelt one.
fn check_each_applies(roots: &Roots, stated: &[StatedMove]) -> Result<()> {
    let plans: IndexVec<RootId, Option<&Assessment>> = roots.iter().map(|root| Some(&(*root)?.assessment)).collect();
    let has_nothing_to_keep = plans.iter().flatten().all(|root| root.destroyed().next().is_none());
    if stated.is_empty() || plans.len() < 2 || plans.iter().any(Option::is_none) || has_nothing_to_keep {
        return Ok(());
    }
    let between = finding::find(&plans, stated);
    for stated in stated {
        ensure!(
            plans.iter().flatten().any(|root| stated.pairs(&root.plan).is_ok())
                || between
                    .iter()
                    .any(|transfer| stated.destination_of(&transfer.from).as_ref() == Some(&transfer.to)),
            Failure::new(format!(
                "--move {}: it fits no root, and no single pair of roots",
                stated.text
            ))
            .hint("check the addresses, and give only the two roots that you mean")
        );
    }
    Ok(())
}

fn journals(roots: &Roots, found: &RehearsedTransfers) -> Result<BTreeMap<RootId, Journal>> {
    let mut journals: BTreeMap<RootId, Journal> = BTreeMap::new();
    for ((giver, receiver), transfers) in found.by_pair() {
        let fingerprints = found.states[&giver].fingerprints()?;
        let object = |transfer: &&Transfer| JournalledObject {
            from: transfer.from.to_string(),
            to: transfer.to.to_string(),
            fingerprint: fingerprints.get(&transfer.from).cloned().unwrap_or_default(),
        };
        let journal = journals.entry(giver).or_default();
        journal.lineage = found.states[&giver].lineage();
        journal.directory = roots[giver].map(|giver| StoredPath::new(&giver.root.directory));
        journal.receivers.push(Receiver {
            lineage: found.states[&receiver].lineage(),
            root: roots[receiver].context("the receiver was not planned")?.root.record(),
            objects: transfers.iter().map(object).collect(),
        });
    }
    Ok(journals)
}

fn lost_protections(roots: &Roots, transfers: &[Transfer]) -> Vec<LostProtection> {
    let mut lost = Vec::new();
    for (id, giver) in roots
        .iter_enumerated()
        .filter_map(|(id, root)| Some((id, &(*root)?.assessment)))
    {
        let stored_at = origin(giver, &[]);
        let deletions: BTreeMap<Address, _> = giver
            .destroyed()
            .map(|finding| (stored_at(&finding.hazard.address), finding))
            .collect();
        for transfer in transfers.iter().filter(|transfer| transfer.giver == id) {
            if let (Some(deletion), Some(receiver)) = (deletions.get(&transfer.from), roots[transfer.receiver]) {
                lost.extend(
                    receiver
                        .rules
                        .would_weaken(deletion, &receiver.assessment.state, &transfer.to),
                );
            }
        }
    }
    lost
}

fn preview(
    roots: &Roots,
    found: &RehearsedTransfers,
    names: &IndexVec<RootId, String>,
    lost: &[LostProtection],
) -> Vec<String> {
    let dropped = found
        .dropped
        .iter()
        .map(|(&(giver, receiver), fault)| report::dropped(&names[giver], &names[receiver], fault));
    let pairs = found
        .by_pair()
        .into_iter()
        .map(|((giver, receiver), transfers)| report::listing(&names[giver], &names[receiver], &transfers));
    let side = |id: RootId| {
        let assessed = roots[id]?;
        Some(report::TransferSide {
            name: &names[id],
            before: &assessed.assessment,
            after: &found.after[&id],
            locks: assessed.root.is_locked_while_writing(),
        })
    };
    let sides: Vec<report::TransferSide> = found.taking_part().into_iter().filter_map(side).collect();
    dropped
        .chain(pairs)
        .chain((!sides.is_empty()).then(|| report::outcome(&sides, lost)))
        .collect()
}

/// Notes possible but unproven transfers in each assessment, so that they are not reported as plain deletions.
fn note_unproven(roots: &mut [Named<AssessedRoot>]) {
    let names: IndexVec<RootId, String> = roots.iter().map(|(name, _)| name.clone()).collect();
    let mut unproven = finding::find(
        &roots
            .iter()
            .map(|(_, root)| Some(&root.as_ref().ok()?.assessment))
            .collect(),
        &[],
    );
    unproven.retain(|transfer| !transfer.is_proven);
    for (links, (_, root)) in finding::links(&unproven, &names).into_iter().zip(roots) {
        if let Ok(root) = root {
            root.assessment.link(links);
        }
    }
}
