//! Why a plan destroys: a pure function of the plan, which never bears on the verdict.

pub mod cascade;
pub mod forcing;
pub mod holders;
pub mod matching;
pub mod objects;
pub mod trail;
pub mod vouching;

use std::collections::BTreeMap;

use cascade::Role;
use foldhash::{HashMap, HashSet};
use forcing::Source;
use matching::Doubt;
use objects::Objects;
use serde::Serialize;

use crate::model::address::{Address, Key, Segment};
use crate::model::plan::{Change, Operation, Plan, Reason};

/// Objects are given by their place in `Plan::changes`.
#[derive(Debug, Default)]
pub struct Diagnosis {
    pub causes: Vec<Cause>,
    /// To be applied all at once.
    pub moves: Vec<Move>,
    /// Moves that only the user can vouch for. Those of one group have to be made together.
    pub candidates: Vec<Vec<(Address, Address)>>,
    pub notes: HashMap<usize, Note>,
    /// The objects that the moves are expected to keep; only a rehearsal proves it.
    pub kept_by_moves: HashSet<usize>,
    pub takes_most_of_the_state: bool,
}

#[derive(Debug)]
pub struct Cause {
    pub kind: Kind,
    pub roots: Vec<usize>,
    /// Nearest to a root first.
    pub consequences: Vec<usize>,
    pub attribute: Option<String>,
    /// Where it starts, if that is in something that is not itself destroyed.
    pub origin: Vec<String>,
    /// Where the changed attribute gets its value.
    pub source: Option<Source>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Renamed,
    IndexShift,
    AttributeChange,
    DeferredRead,
    Triggered,
    Drift,
    Tainted,
    Removed,
    Requested,
    Deposed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub from: Address,
    pub to: Address,
    pub evidence: String,
    /// The place in `Diagnosis::causes`; `None` for companions that are not destroyed themselves.
    pub cause: Option<usize>,
    /// The object has left the configuration, and only makes room. It is deleted at `to`.
    pub makes_room: bool,
}

#[derive(Debug, Default)]
pub struct Note {
    /// Where the same object is now declared; under another type, no move can take it there.
    pub successor: Option<Address>,
    pub doubt: Option<Doubt>,
    /// The destroyed object whose value this one follows.
    pub upstream: Option<usize>,
}

pub fn diagnose(plan: &Plan, destroy_requested: bool) -> Diagnosis {
    if !plan.changes.iter().any(|change| change.is_destroyed()) {
        return Diagnosis::default();
    }
    let objects = Objects::new(plan);
    let is_destroy = destroy_requested || looks_like_destroy(plan);
    let matched = if is_destroy { matching::Matched::default() } else { matching::find(&objects) };
    let roles: BTreeMap<usize, Role> = (plan.changes.iter().enumerate())
        .filter(|(_, change)| change.is_destroyed())
        .map(|(place, _)| (place, cascade::role(&objects, &matched, place, is_destroy)))
        .collect();
    let depths = roots_and_depths(&roles);

    let mut diagnosis = Diagnosis::default();
    let mut cause_of: HashMap<usize, usize> = HashMap::default();
    let mut groups = BTreeMap::new();
    let mut roots: Vec<(&usize, &Role)> = roles.iter().filter(|(place, _)| depths[place].0 == **place).collect();
    roots.sort_by_key(|(place, _)| &plan.changes[**place].address);
    for (&place, role) in roots {
        let address = &plan.changes[place].address;
        let successor = matched.successor(place).map(|new| objects.address(new).clone());
        let (kind, attribute, origin) = match role {
            Role::Root { kind, attribute, origin } => (*kind, attribute.clone(), origin.clone()),
            Role::Follows(_) => (Kind::AttributeChange, forcing::main_attribute(&plan.changes[place]), Vec::new()),
        };
        let doubt = matched.doubts.get(&place).cloned();
        let source = (kind == Kind::AttributeChange).then(|| forcing::source(&objects, place)).flatten();
        // Roots that call for different advice are different causes.
        let remedy = source
            .as_ref()
            .and_then(|source| source.restoring.as_ref())
            .map(|(input, _)| input.module.clone() + &input.name);
        let is_ambiguous = matches!(doubt, Some(Doubt::Ambiguous(_)));
        let key = (kind, attribute.clone(), grouping(kind, address, successor.as_ref(), &origin), remedy, is_ambiguous);
        let cause = *groups.entry(key).or_insert(diagnosis.causes.len());
        if cause == diagnosis.causes.len() {
            diagnosis.causes.push(Cause {
                kind,
                roots: Vec::new(),
                consequences: Vec::new(),
                attribute,
                origin,
                source,
            });
        }
        diagnosis.causes[cause].roots.push(place);
        cause_of.insert(place, cause);
        diagnosis.notes.insert(place, Note { successor, doubt, upstream: None });
    }

    diagnosis.kept_by_moves = matched.pairs.keys().copied().filter(|place| roles.contains_key(place)).collect();
    let mut followers: Vec<(&usize, &(usize, usize))> =
        depths.iter().filter(|(place, (root, _))| *place != root).collect();
    followers.sort_by_key(|(place, (_, depth))| (*depth, **place));
    for (&place, (root, _)) in followers {
        let Role::Follows(upstream) = &roles[&place] else { continue };
        diagnosis.causes[cause_of[root]].consequences.push(place);
        diagnosis.notes.insert(place, Note { upstream: upstream.first().copied(), ..Note::default() });
        if upstream.iter().all(|other| diagnosis.kept_by_moves.contains(other)) {
            diagnosis.kept_by_moves.insert(place);
        }
    }
    diagnosis.moves = matched.moves(&objects, &cause_of);
    let addresses = |&(old, new): &(usize, usize)| (objects.address(old).clone(), objects.address(new).clone());
    diagnosis.candidates = matched.unproven.iter().map(|group| group.iter().map(addresses).collect()).collect();

    let removed: usize = diagnosis
        .causes
        .iter()
        .filter(|cause| !matches!(cause.kind, Kind::Requested | Kind::Deposed))
        .map(Cause::size)
        .sum();
    let unexplained = removed.saturating_sub(diagnosis.kept_by_moves.len());
    diagnosis.takes_most_of_the_state = unexplained >= 5 && unexplained * 3 >= plan.stored * 2;
    diagnosis
}

impl Cause {
    pub fn size(&self) -> usize {
        self.roots.len() + self.consequences.len()
    }

    pub fn objects(&self) -> impl Iterator<Item = usize> {
        self.roots.iter().chain(&self.consequences).copied()
    }
}

/// A destroy plan deletes everything, still declared or not, and gives no reason.
fn looks_like_destroy(plan: &Plan) -> bool {
    let only_deletes = plan.changes.iter().all(|change| change.operation == Operation::Delete);
    let is_unexplained = |change: &Change| {
        change.deposed.is_none() && change.reason == Reason::Unstated && plan.config.block(&change.address).is_some()
    };
    only_deletes
        && !plan.is_early_format
        && plan.changes.len() == plan.stored
        && plan.changes.iter().any(is_unexplained)
}

/// For each object, its root and how far that is. Objects that only follow each other get a root among them.
fn roots_and_depths(roles: &BTreeMap<usize, Role>) -> HashMap<usize, (usize, usize)> {
    let mut found: HashMap<usize, (usize, usize)> = HashMap::default();
    for &start in roles.keys() {
        let (mut path, mut on_path, mut place) = (Vec::new(), HashSet::default(), start);
        while !found.contains_key(&place) {
            on_path.insert(place);
            match &roles[&place] {
                Role::Follows(upstream) if !on_path.contains(&upstream[0]) => {
                    path.push(place);
                    place = upstream[0];
                }
                _ => drop(found.insert(place, (place, 0))),
            }
        }
        let (root, depth) = found[&place];
        found.extend(path.into_iter().rev().zip(1..).map(|(place, steps)| (place, (root, depth + steps))));
    }
    found
}

/// Roots of one kind that share this are one cause.
fn grouping(kind: Kind, address: &Address, successor: Option<&Address>, origin: &[String]) -> String {
    match (kind, successor) {
        (Kind::IndexShift, Some(new)) => {
            let shifted = address.keys().zip(new.keys()).position(|(old, new)| old != new).unwrap_or(0);
            address.modules.iter().take(shifted + 1).map(|module| &*module.name).collect::<Vec<_>>().join(".")
        }
        (Kind::Renamed, Some(new)) if new.resource_type != address.resource_type => {
            format!("{} {}", address.resource_type, new.resource_type)
        }
        (Kind::Renamed, Some(new)) => {
            let (from, to) = address.differing_modules(new);
            let names = |modules: &[Segment]| modules.iter().map(|module| &*module.name).collect::<Vec<_>>().join(".");
            format!("{}>{}", names(from), names(to))
        }
        (Kind::AttributeChange | Kind::Drift, _) => address.resource_type.clone(),
        (Kind::Triggered | Kind::DeferredRead, _) => {
            origin.first().and_then(|first| Address::parse(first)).map(|first| first.resource()).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// The same block, with nothing but numbers changed in its address.
fn is_index_shift(from: &Address, to: &Address) -> bool {
    let shifts = |(old, new): (Option<&Key>, Option<&Key>)| {
        old == new || matches!((old, new), (Some(Key::Index(_)), Some(Key::Index(_))))
    };
    from.resource() == to.resource() && from.keys().zip(to.keys()).all(shifts)
}
