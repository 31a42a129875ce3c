//! Matches that follow from other matches: for objects whose own values cannot tell them apart.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::Pair;
use super::identity::{holds_data_or_a_secret, swaps_words};
use super::solver::{Fate, Solver};
use crate::engine::diagnosis::objects::Fit;
use crate::model::address::{Address, Key, Segment, module_path};
use crate::model::config::Pick;
use crate::model::knowledge::attributes::Meaning;
use crate::model::plan::Operation;

type Modules<'a> = &'a [Segment];
/// An instance's place among its siblings, whichever block it belongs to.
pub type Slot<'a> = (Modules<'a>, Option<&'a Key>);

/// Where a module has provably moved as a whole, the rest of what is in it has moved too.
pub fn by_module(solver: &mut Solver) -> Vec<(usize, Pair)> {
    let objects = solver.objects;
    let mut inside: HashMap<Modules, Vec<usize>> = HashMap::default();
    for (object, change) in objects.all.iter().enumerate() {
        (1..=change.address.modules.len())
            .for_each(|depth| inside.entry(&change.address.modules[..depth]).or_default().push(object));
    }
    let mut proposals = Vec::new();
    for (from, to) in moved_modules(solver) {
        let (olds, news) = (&inside[from], &inside[to]);
        let leaves =
            |old: &usize| solver.pairs.get(old).is_none_or(|pair| objects.address(pair.new).modules.starts_with(to));
        let arrives =
            |new: &usize| solver.taken.get(new).is_none_or(|&old| objects.address(old).modules.starts_with(from));
        let is_shift = olds.iter().any(|&old| solver.candidates.planned[old].is_some())
            || news.iter().any(|&new| solver.candidates.stored[new].is_some());
        if !olds.iter().all(leaves)
            || !news.iter().all(arrives)
            || is_shift && !is_whole_shift(solver, (from, olds), (to, news))
        {
            continue;
        }
        let changes_keys = olds.iter().any(|old| {
            solver.pairs.get(old).is_some_and(|pair| objects.address(pair.new).key != objects.address(*old).key)
        });
        // A module for one tenant and a module for the next share much, but not the names of their buckets.
        let has_other_name = |&old: &usize| {
            let new = objects.address(old).rebased(from, to).and_then(|address| objects.at(&address));
            let differing = new.and_then(|new| solver.candidates.compare(old, new)?.err());
            differing.is_some_and(|attribute| solver.candidates.meaning(old, &attribute) == Meaning::Name)
        };
        let is_named = |old: &usize| {
            let edge = solver.pairs.get(old).and_then(|pair| solver.candidates.existing_edge(*old, pair.new));
            edge.is_some_and(|edge| solver.candidates.edges[edge].comparison.anchor.is_some())
        };
        let may_be_another_module = olds.iter().any(has_other_name) || !olds.iter().any(is_named);
        for &old in olds {
            let Some(new) = objects
                .address(old)
                .rebased(from, to)
                .and_then(|address| objects.at(&address))
                .filter(|&new| solver.is_free(old, new))
            else {
                continue;
            };
            if may_be_another_module && could_hand_over(solver, old, new) {
                continue;
            }
            let (stored, planned) = (&objects.resource(old).stored, &objects.resource(new).planned);
            // If the list changed as well, an equal index is no more than order.
            let count = |members: &[usize], like: usize| {
                members.iter().filter(|&&other| objects.address(other).modules == objects.address(like).modules).count()
            };
            let is_indexed = matches!(objects.address(old).key, Some(Key::Index(_)))
                && (stored.has_several_keys() || planned.has_several_keys());
            if is_indexed
                && (changes_keys
                    || stored.members.len() != planned.members.len()
                        && count(&stored.members, old) != count(&planned.members, new))
            {
                continue;
            }
            let Some((edge, reading)) = solver.weigh(old, new) else { continue };
            let rivals = solver.candidates.by_old[old]
                .iter()
                .chain(&solver.candidates.by_new[new])
                .map(|&rival| &solver.readings[rival]);
            let is_outdone = rivals
                .filter(|rival| !rival.is_ruled_out)
                .any(|rival| rival.differences.len() < reading.differences.len());
            if solver.differs_little(edge) && !is_outdone && (!is_indexed || reading.differences.is_empty()) {
                let evidence = format!("same place in {}, which moved as a whole", module_path(from));
                proposals.push((old, Pair { new, evidence, is_companion: true }));
            }
        }
    }
    proposals
}

/// Twins, such as passwords, are told apart by the matched objects that use them.
pub fn by_referrer(solver: &mut Solver) -> Vec<(usize, Pair)> {
    let objects = solver.objects;
    let mut leads = Vec::new();
    for (&referrer, pair) in &solver.pairs {
        let ties = solver
            .candidates
            .existing_edge(referrer, pair.new)
            .into_iter()
            .flat_map(|edge| &solver.candidates.edges[edge].ties);
        for tie in ties.filter(|tie| tie.is_single && tie.opening.kept_ids.is_empty()) {
            for &old in tie.holders.iter().filter(|&&old| !matches!(solver.fates[old], Fate::Moved(_))) {
                let links = tie
                    .opening
                    .trail
                    .links
                    .iter()
                    .filter(|link| !link.is_data && link.resource_type == objects.address(old).resource_type);
                let targets: Vec<_> = links
                    .flat_map(|link| objects.targets(pair.new, link).take(2).map(move |new| (new, &link.pick)))
                    .collect();
                let Some(&(new, pick)) = targets.first().filter(|first| targets.iter().all(|other| other.0 == first.0))
                else {
                    continue;
                };
                let is_exact = objects.planned_fit(pair.new, new, pick) != Fit::Possibly
                    && (*pick != Pick::Own || objects.stored_keys_correspond(referrer, old));
                let is_rename = objects.all[old].operation == Operation::Delete
                    || objects.resource_number(old) == objects.resource_number(new);
                let is_user_certain = !swaps_words(objects.address(referrer), objects.address(pair.new))
                    || solver
                        .candidates
                        .existing_edge(referrer, pair.new)
                        .is_some_and(|edge| Solver::has_proper_name(&solver.candidates.edges[edge]));
                if is_exact
                    && is_rename
                    && solver.is_free(old, new)
                    && (is_user_certain || !could_hand_over(solver, old, new))
                {
                    leads.push((old, new, format!("{} uses it, before and after", objects.all[referrer].name)));
                }
            }
        }
    }
    equal_pairs(solver, leads)
}

/// Where a block's distinct instances follow another block's shift, its twins follow it too.
pub fn by_sibling(solver: &mut Solver) -> Vec<(usize, Pair)> {
    let objects = solver.objects;
    let shifts = destroyed_slots(solver);
    let mut followers = BTreeMap::new();
    for (&old, pair) in &solver.pairs {
        let follows = shifts.contains(&(slot(objects.address(old)), slot(objects.address(pair.new))));
        *followers
            .entry((objects.resource_number(old), objects.resource_number(pair.new)))
            .or_insert((old, pair.new, true)) = (old, pair.new, follows);
    }
    let mut destinations: HashMap<Slot, Vec<Slot>> = HashMap::default();
    shifts.iter().for_each(|&(from, to)| destinations.entry(from).or_default().push(to));
    let mut leads = Vec::new();
    for (sample_old, sample_new, _) in followers.into_values().filter(|(_, _, follows)| *follows) {
        for &old in &objects.resource(sample_old).stored.members {
            let Some(&[(modules, key)]) = destinations.get(&slot(objects.address(old))).map(Vec::as_slice) else {
                continue;
            };
            let address =
                Address { modules: modules.to_vec(), key: key.cloned(), ..objects.address(sample_new).clone() };
            let is_leader = objects.all[sample_old].is_destroyed();
            if let Some(new) = objects.at(&address).filter(|&new| !is_leader && solver.is_free(old, new)) {
                leads.push((old, new, "shifts with the other instances; every known value is equal".to_owned()));
            }
        }
    }
    equal_pairs(solver, leads)
}

/// Whether a wrong pair would give one owner's data or secret to another.
fn could_hand_over(solver: &Solver, old: usize, new: usize) -> bool {
    holds_data_or_a_secret(solver.objects.all[old])
        && swaps_words(solver.objects.address(old), solver.objects.address(new))
}

pub fn slot(address: &Address) -> Slot<'_> {
    (&address.modules, address.key.as_ref())
}

/// How the matched objects that would be destroyed change their place.
pub fn destroyed_slots<'a>(solver: &Solver<'a>) -> HashSet<(Slot<'a>, Slot<'a>)> {
    let objects = solver.objects;
    let destroyed = solver.pairs.iter().filter(|(old, _)| objects.all[**old].is_destroyed());
    destroyed
        .map(|(&old, pair)| (slot(objects.address(old)), slot(objects.address(pair.new))))
        .filter(|(from, to)| from != to)
        .collect()
}

fn equal_pairs(solver: &mut Solver, mut leads: Vec<(usize, usize, String)>) -> Vec<(usize, Pair)> {
    leads.retain(|&(old, new, _)| solver.weigh(old, new).is_some_and(|(_, reading)| reading.differences.is_empty()));
    leads.into_iter().map(|(old, new, evidence)| (old, Pair { new, evidence, is_companion: true })).collect()
}

fn moved_modules<'a>(solver: &Solver<'a>) -> BTreeSet<(Modules<'a>, Modules<'a>)> {
    let objects = solver.objects;
    let mut weights: HashMap<(Modules, Modules), usize> = HashMap::default();
    for (&old, pair) in solver.pairs.iter().filter(|(old, _)| objects.all[**old].is_destroyed()) {
        let (from, to) = (objects.address(old), objects.address(pair.new));
        let is_named = solver
            .candidates
            .existing_edge(old, pair.new)
            .is_some_and(|edge| solver.candidates.edges[edge].comparison.anchor.is_some());
        if from.name == to.name {
            *weights.entry(from.differing_modules(to)).or_default() += 1 + usize::from(is_named);
        }
    }
    let mut moved: BTreeSet<_> =
        weights.into_iter().filter(|(_, weight)| *weight >= 2).map(|(modules, _)| modules).collect();

    // A module that gains or loses `count` and has one instance on each side needs no other proof.
    let mut instances: HashMap<(Modules, &str), [BTreeSet<Modules>; 2]> = HashMap::default();
    for (object, change) in objects.all.iter().enumerate() {
        let modules = &change.address.modules;
        for depth in 0..modules.len() {
            let [stored, planned] = instances.entry((&modules[..depth], &modules[depth].name)).or_default();
            stored.extend(solver.candidates.stored[object].as_ref().map(|_| &modules[..=depth]));
            planned.extend(solver.candidates.planned[object].as_ref().map(|_| &modules[..=depth]));
        }
    }
    let only = |side: &BTreeSet<Modules<'a>>| side.first().copied().filter(|_| side.len() == 1);
    let has_key = |modules: Modules| modules.last().is_some_and(|module| module.key.is_some());
    let single = instances.values().filter_map(|[stored, planned]| only(stored).zip(only(planned)));
    moved.extend(single.filter(|(from, to)| has_key(from) != has_key(to)));
    moved.retain(|(from, to)| !from.is_empty() && !to.is_empty());
    moved
}

/// Between two module instances that both exist on a side, only a shift by index counts, and only of alike modules.
fn is_whole_shift(solver: &Solver, (from, olds): (Modules, &[usize]), (to, news): (Modules, &[usize])) -> bool {
    let objects = solver.objects;
    let is_indexed = |modules: Modules| matches!(modules.last(), Some(Segment { key: Some(Key::Index(_)), .. }));
    let all_or_none = |members: &[usize], has: &dyn Fn(usize) -> bool| {
        members.iter().all(|&member| has(member)) || !members.iter().any(|&member| has(member))
    };
    let has_counterpart = |&old: &usize| {
        let new = objects.address(old).rebased(from, to).and_then(|address| objects.at(&address));
        solver.candidates.stored[old].is_none()
            || new.and_then(|new| solver.candidates.compare(old, new)).is_some_and(|compared| compared.is_ok())
    };
    let managed = |members: &[usize]| {
        members.iter().copied().filter(|&member| !objects.address(member).is_data).collect::<Vec<_>>()
    };
    is_indexed(from)
        && is_indexed(to)
        && olds.iter().all(has_counterpart)
        && (all_or_none(&managed(olds), &|old| solver.candidates.planned[old].is_some())
            || all_or_none(&managed(olds), &|old| solver.candidates.stored[old].is_some()))
        && (all_or_none(&managed(news), &|new| solver.candidates.stored[new].is_some())
            || news.iter().any(|&new| objects.all[new].is_replaced()))
}
