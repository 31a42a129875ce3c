//! Extends a repair with two more kinds of step: giving an object a new resource type, and forgetting a duplicate (one
//! of two addresses that manage the same remote object). A step is kept only if a trial plan shows that it works.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};

use crate::diagnosis::{Move, Retype};
use crate::explain::{Assessment, adoption};
use crate::fix::search::{MOST_ROUNDS, RepairSearch};
use crate::model::{Address, Carry};
use crate::platform::interrupt;
use crate::repair::{By, Duplicate, Objection, Repair, Retyping, Rework, followed_by, origin, review};
use crate::terraform::{FlagName, Workdir, entries};

/// The ways to change a type, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReworkWay {
    MovedBlock,
    ImportBlock,
    StateEdit,
}

/// The key of the type changes that are tried together: the old type, and how its objects get to the new type. The new
/// type is not part of the key, since the instances of one resource can go to two types, and a `removed` block forgets
/// all instances at once.
type Group = (String, Option<Carry>);

impl RepairSearch<'_> {
    /// Extends `best` in rounds until nothing helps, since each step can make values known that the next one needs.
    pub fn rework(&mut self, mut best: Option<Repair>) -> Result<Option<Repair>> {
        if let Some(better) = self.forget_duplicates(best.as_ref())? {
            best = Some(better);
        }
        // Remembers why Terraform rejected a way for a group, since it would reject it again.
        let mut refused: BTreeMap<(Group, ReworkWay), String> = BTreeMap::new();
        let mut objections = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let mut has_helped = false;
            objections.clear();
            for group in self.open_groups(best.as_ref()) {
                match self.retype(best.as_ref(), &group, &mut refused)? {
                    Ok(better) => (best, has_helped) = (Some(better), true),
                    Err(objection) => objections.extend(objection),
                }
            }
            if let Some(better) = self.follow_up(best.as_ref())? {
                (best, has_helped) = (Some(better), true);
                self.dropped.clear();
            }
            if !has_helped {
                break;
            }
        }
        self.dropped.extend(objections);
        Ok(best)
    }

    fn forget_duplicates(&mut self, best: Option<&Repair>) -> Result<Option<Repair>> {
        let (current, moves, mut rework) = self.so_far(best);
        let stored_at = origin(current, moves);
        let mut objections = Vec::new();
        for (address, survivor) in current
            .duplicates()
            .filter(|(address, _)| self.is_targeted(&stored_at(address)))
        {
            let duplicate = Duplicate {
                stored: stored_at(address),
                survivor: survivor.clone(),
            };
            if self.has_one_provider(current, address, [&duplicate.stored, &stored_at(survivor)]) {
                rework.forgotten.push(duplicate);
            } else {
                objections.push(Objection::HasAnotherProvider(address.to_string()));
            }
        }
        let mut trial = None;
        if !rework.is_empty() {
            trial = Some(self.rehearse(moves.to_vec(), Vec::new(), rework)?);
        }
        let objection = trial.as_ref().and_then(|trial| review::objection(self.before, trial));
        let trial = trial.filter(|_| objection.is_none());
        drop(stored_at);
        self.dropped.extend(objections.into_iter().chain(objection));
        Ok(trial)
    }

    /// True if the two addresses use the same provider configuration, so that equal ids mean the same remote object.
    /// Also true if the object has an ARN, which is unique across accounts and regions, or if the address that stays is
    /// not in the state yet because an `import` block brings it in.
    fn has_one_provider(&self, current: &Assessment, address: &Address, stored: [&Address; 2]) -> bool {
        let has_arn = current
            .plan
            .destroyed()
            .any(|change| change.address == *address && change.before["arn"].is_string());
        let providers = entries::take_out(&mut self.state.clone(), stored);
        has_arn || providers.map_or(true, |found| found[stored[0]].provider() == found[stored[1]].provider())
    }

    /// Returns the groups still to try. Those with the fewest dependencies come first, since the others refer to them.
    fn open_groups(&self, best: Option<&Repair>) -> Vec<Group> {
        let (current, ..) = self.so_far(best);
        let mut depths: BTreeMap<Group, usize> = BTreeMap::new();
        for retype in &current.diagnosis.retypes {
            let depth = current
                .plan
                .dependencies
                .get(&retype.from.to_string())
                .map_or(0, Vec::len);
            depths.insert(group_of(retype), depth);
        }
        let mut groups: Vec<Group> = depths.keys().cloned().collect();
        groups.sort_by_key(|group| depths[group]);
        groups
    }

    /// Tries each way to change a group's type, and returns the first repair that helps. The inner `Err` says why the
    /// last way failed, and is `None` if no way was possible.
    fn retype(
        &self,
        best: Option<&Repair>,
        group: &Group,
        refused: &mut BTreeMap<(Group, ReworkWay), String>,
    ) -> Result<Result<Repair, Option<Objection>>> {
        let (current, moves, rework) = self.so_far(best);
        let stored_at = origin(current, moves);
        // Include the moves that were dropped as useless, since they may help once the type has changed.
        let with_moves = followed_by(moves, current, &self.fresh_moves(best));
        let mut objection = None;
        for way in [ReworkWay::MovedBlock, ReworkWay::ImportBlock, ReworkWay::StateEdit] {
            let mut retypes = self.retypes_by(way, current, group)?;
            retypes.retain(|retype| self.is_targeted(&stored_at(&retype.from)));
            if retypes.is_empty() {
                continue;
            }
            let failure = |why: &String| Some(Objection::RetypeFailed(group.0.clone(), why.clone()));
            if let Some(why) = refused.get(&(group.clone(), way)) {
                objection = failure(why);
                continue;
            }
            let arrivals: BTreeSet<Address> = retypes.iter().map(|retype| retype.to.clone()).collect();
            let stored: Vec<Address> = retypes.iter().map(|retype| stored_at(&retype.from)).collect();
            let trial = self
                .carried(way, &retypes, &stored, &with_moves, &rework)
                .and_then(|all| {
                    let mut rework = rework.clone();
                    let steps = retypes.into_iter().zip(stored).zip(all);
                    rework
                        .retypes
                        .extend(steps.map(|((retype, stored), by)| Retyping { retype, stored, by }));
                    self.rehearse(with_moves.clone(), Vec::new(), rework)
                });
            interrupt::check()?;
            match trial {
                Ok(mut trial) => {
                    self.add_inputs(&mut trial)?;
                    objection = review::objection(self.before, &trial);
                    // The object may be replaced only because of its triggers. A later step can write their new values
                    // into the state, but only once the state holds the object under its new type. So the trial is
                    // kept.
                    let awaits_adoption = way == ReworkWay::StateEdit
                        && matches!(objection, None | Some(Objection::SavesNothing(_)))
                        && trial
                            .after
                            .plan
                            .destroyed()
                            .any(|change| adoption::is_adoptable(change) && arrivals.contains(&change.address));
                    if awaits_adoption || objection.is_none() && self.saves_more(best, &trial) {
                        return Ok(Ok(trial));
                    }
                    let replaced = trial
                        .rework
                        .retypes
                        .iter()
                        .skip(rework.retypes.len())
                        .map(|step| step.stored.to_string());
                    objection = objection.or(Some(Objection::ReplacedAllTheSame(replaced.collect())));
                }
                Err(error) => objection = failure(refused.entry((group.clone(), way)).or_insert(format!("{error:#}"))),
            }
        }
        Ok(Err(objection))
    }

    /// Returns the type changes in `group` that can be made in this way.
    fn retypes_by(&self, way: ReworkWay, current: &Assessment, group: &Group) -> Result<Vec<Retype>> {
        let root = self.rehearsal.root;
        let mut retypes: Vec<Retype> = current
            .diagnosis
            .retypes
            .iter()
            .filter(|retype| group_of(retype) == *group)
            .cloned()
            .collect();
        for retype in &mut retypes {
            let stated = self.limits.stated_imports.iter().find(|stated| stated.to == retype.to);
            retype.import_id = stated.map(|stated| stated.id.clone()).or(retype.import_id.take());
        }
        let is_declared = retypes
            .iter()
            .any(|retype| current.plan.config.block(&retype.from).is_some());
        let may_write = self.limits.may_write_blocks && !is_declared;
        let mut seen = BTreeSet::new();
        let mut left_out: BTreeSet<Address> = BTreeSet::new();
        for retype in &retypes {
            let is_possible = match way {
                ReworkWay::MovedBlock => {
                    may_write
                        && self.rehearsal.host.runner.release(root)?.moves_across_types()
                        && seen.insert(&retype.from)
                }
                // An `import` block holds a fixed id, so every workspace that shares the configuration would import the
                // same object.
                ReworkWay::ImportBlock => {
                    may_write
                        && retype.shown_id().is_some()
                        && self.rehearsal.host.runner.release(root)?.forgets_and_imports_by_block()
                        && !may_share_its_configuration(root)
                }
                ReworkWay::StateEdit => !retype.lacks_its_id(),
            };
            if !is_possible {
                left_out.insert(retype.from.clone());
            }
        }
        retypes.retain(|retype| !left_out.contains(&retype.from));
        Ok(retypes)
    }

    /// Returns how each type change is carried out in this way, with the new state entry if it is a state edit.
    fn carried(
        &self,
        way: ReworkWay,
        retypes: &[Retype],
        stored: &[Address],
        moves: &[Move],
        rework: &Rework,
    ) -> Result<Vec<By>> {
        let converted = |convert: fn(entries::StateEntry) -> entries::StateEntry| -> Result<Vec<By>> {
            let taken = entries::take_out(&mut self.state.clone(), stored)?;
            Ok(stored
                .iter()
                .map(|address| By::StateEdit(convert(taken[address].clone())))
                .collect())
        };
        match (way, retypes[0].carry) {
            (ReworkWay::MovedBlock, _) => Ok(vec![By::MovedBlock; retypes.len()]),
            (ReworkWay::ImportBlock, _) => Ok(vec![By::ImportBlock; retypes.len()]),
            (ReworkWay::StateEdit, Some(Carry::Alias)) => converted(|entry| entry),
            (ReworkWay::StateEdit, Some(Carry::Moved)) => converted(entries::StateEntry::into_terraform_data),
            (ReworkWay::StateEdit, Some(Carry::Import) | None) => {
                let objects: Option<Vec<_>> = retypes
                    .iter()
                    .map(|retype| Some((&retype.to, retype.import_id.as_deref()?)))
                    .collect();
                let mut imported = self
                    .rehearsal
                    .import(&self.edited(moves, &[], rework)?, &objects.context("an id is missing")?)?;
                let taken = entries::take_out(&mut imported, retypes.iter().map(|retype| &retype.to))?;
                Ok(retypes
                    .iter()
                    .map(|retype| By::StateEdit(taken[&retype.to].clone()))
                    .collect())
            }
        }
    }

    /// Rehearses the moves that only came to light after types were changed, and returns the repair if it saves more.
    fn follow_up(&self, best: Option<&Repair>) -> Result<Option<Repair>> {
        let fresh = self.fresh_moves(best);
        let Some(best) = best.filter(|best| !best.rework.is_empty() && !fresh.is_empty()) else {
            return Ok(None);
        };
        let mut trial = self.rehearse(
            followed_by(&best.moves, &best.after, &fresh),
            Vec::new(),
            best.rework.clone(),
        )?;
        self.add_inputs(&mut trial)?;
        let is_better = review::objection(self.before, &trial).is_none() && self.saves_more(Some(best), &trial);
        Ok(is_better.then_some(trial))
    }

    /// Returns the moves that the latest plan suggests. Returns none if an earlier repair was dropped because it would
    /// do harm or had failed, as opposed to just saving nothing.
    fn fresh_moves(&self, best: Option<&Repair>) -> Vec<Move> {
        let is_harmless =
            |objection: &Objection| matches!(objection, Objection::SavesNothing(_) | Objection::ReplacedAllTheSame(_));
        let (current, moves, _) = self.so_far(best);
        let stored_at = origin(current, moves);
        let fresh = current
            .diagnosis
            .moves
            .iter()
            .filter(|step| self.is_targeted(&stored_at(&step.from)));
        fresh
            .filter(|_| self.dropped.iter().all(is_harmless))
            .cloned()
            .collect()
    }

    fn saves_more(&self, best: Option<&Repair>, trial: &Repair) -> bool {
        let destroyed = best.map_or(self.before.plan.destroyed().count(), |best| {
            best.still_destroyed().len()
        });
        trial.still_destroyed().len() < destroyed
    }

    fn so_far<'b>(&'b self, best: Option<&'b Repair>) -> (&'b Assessment, &'b [Move], Rework) {
        match best {
            Some(best) => (&best.after, &best.moves, best.rework.clone()),
            None => (self.before, &[], Rework::default()),
        }
    }
}

fn group_of(retype: &Retype) -> Group {
    (retype.from.resource_type.clone(), retype.carry)
}

/// True if there are signs that other states, such as other workspaces, use the same configuration files.
fn may_share_its_configuration(root: &Workdir) -> bool {
    root.workspace != "default"
        || root.directory.join("terraform.tfstate.d").exists()
        || root.flags.named(FlagName::VarFile).next().is_some()
}
