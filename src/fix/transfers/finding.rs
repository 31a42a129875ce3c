//! Finds objects that leave one root's configuration and appear in another's.
//!
//! The deletions of one plan and the creations of another are put into a single plan, as if one module had been renamed
//! to another, and `diagnose` pairs them as it does for any rename. Two environments are often alike in everything but
//! their names in the cloud, such as `db-dev` and `db-prod`. So a transfer between two roots only counts as proven if
//! more of the objects keep their name than change it.

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use itertools::Itertools;

use crate::core::{Change, Operation, Plan};
use crate::diagnosis::{Diagnosis, Evidence, Move, StatedMove, diagnose};
use crate::explain::{Assessment, Link, Links};
use crate::fix::transfers::root_pairs::{Pairing, RootId, Unexplained, pairings};
use crate::model::{Address, Meaning, Segment, is_schedule, values_at};

/// The names of the two modules in the combined plan. They contain no words, because `diagnose` takes the words in an
/// address as evidence.
const GIVER: &str = "_";
const RECEIVER: &str = "__";

#[derive(Debug, Clone, PartialEq)]
pub struct Transfer {
    pub giver: RootId,
    pub receiver: RootId,
    pub from: Address,
    pub to: Address,
    /// False if only the user can say that it is the same object.
    pub is_proven: bool,
}

/// Returns the transfers between the roots. An entry of `roots` is `None` if that root could not be judged.
pub fn find(roots: &IndexVec<RootId, Option<&Assessment>>, stated: &[StatedMove]) -> Vec<Transfer> {
    let open: IndexVec<RootId, Unexplained> = roots
        .iter()
        .map(|root| root.map(unexplained).unwrap_or_default())
        .collect();
    let mut found = Vec::new();
    for (receiver, pairings) in &pairings(&open, stated).chunk_by(|pairing| pairing.receiver) {
        let mut plan = roots[receiver]
            .map(|root| with_configuration_of(&root.plan))
            .unwrap_or_default();
        for Pairing {
            giver,
            deleted,
            created,
            ..
        } in pairings
        {
            let (deleted, created) = (of_shared_types(&deleted, &created), of_shared_types(&created, &deleted));
            plan.changes = inside(GIVER, &deleted).chain(inside(RECEIVER, &created)).collect();
            let transfer = |from, to, is_proven| Transfer {
                giver,
                receiver,
                from,
                to,
                is_proven,
            };
            let vouched = vouched(stated, &deleted, &created);
            let (old, new): (HashSet<&Address>, HashSet<&Address>) =
                vouched.iter().map(|(old, new)| (old, new)).unzip();
            let is_open = |(from, to, _): &(Address, Address, bool)| !old.contains(from) && !new.contains(to);
            found.extend(
                pairs(&plan)
                    .into_iter()
                    .filter(is_open)
                    .map(|(from, to, is_proven)| transfer(from, to, is_proven)),
            );
            found.extend(vouched.into_iter().map(|(from, to)| transfer(from, to, true)));
        }
    }
    unrivalled(found)
}

/// Returns, for each root, the objects that it gives and receives.
pub fn links(transfers: &[Transfer], names: &IndexVec<RootId, String>) -> IndexVec<RootId, Links> {
    let mut all: IndexVec<RootId, Links> = names.iter().cloned().map(Links::new).collect();
    for transfer in transfers {
        let link = |other: RootId| Link {
            from: transfer.from.clone(),
            to: transfer.to.clone(),
            other_root: names[other].clone(),
            is_proven: transfer.is_proven,
        };
        all[transfer.giver].give(link(transfer.receiver));
        all[transfer.receiver].received.push(link(transfer.giver));
    }
    all
}

impl Assessment {
    pub fn link(&mut self, links: Links) {
        self.links = links;
        let given: HashSet<&Address> = self
            .links
            .given
            .iter()
            .filter(|link| link.is_proven)
            .map(|link| &link.from)
            .collect();
        let kept = self
            .plan
            .changes
            .iter_enumerated()
            .filter(|(_, change)| given.contains(&change.address));
        self.diagnosis.kept_by_moves.extend(kept.map(|(id, _)| id));
        self.diagnosis.takes_most_of_the_state &= given.is_empty();
    }
}

fn unexplained(root: &Assessment) -> Unexplained<'_> {
    let (plan, diagnosis) = (&root.plan, &root.diagnosis);
    let moved = diagnosis.moves.iter().flat_map(|step| [&step.from, &step.to]);
    let retyped = diagnosis.retypes.iter().flat_map(|retype| [&retype.from, &retype.to]);
    let duplicates = root.duplicates().map(|(address, _)| address);
    let explained: HashSet<&Address> = moved.chain(retyped).chain(duplicates).collect();
    let with = |operation| {
        let is_open = |change: &&Change| {
            change.operation == operation
                && change.deposed.is_none()
                && !plan.is_destroy_requested
                && !explained.contains(&change.address)
                && !plan.config.refactorings.order_destruction_of(&change.address)
        };
        plan.changes.iter().filter(is_open).collect()
    };
    Unexplained {
        deleted: with(Operation::Delete),
        created: with(Operation::Create),
    }
}

fn of_shared_types<'a>(ours: &[&'a Change], theirs: &[&Change]) -> Vec<&'a Change> {
    let types: HashSet<&String> = theirs.iter().map(|change| &change.address.resource_type).collect();
    ours.iter()
        .copied()
        .filter(|change| types.contains(&change.address.resource_type))
        .collect()
}

fn with_configuration_of(receiver: &Plan) -> Plan {
    let mut plan = Plan::default();
    let modules = receiver.config.modules.iter();
    plan.config.modules = modules
        .map(|(path, module)| (format!("module.{RECEIVER}.{path}"), module.clone()))
        .collect();
    plan
}

fn inside(module: &str, changes: &[&Change]) -> impl Iterator<Item = Change> {
    changes.iter().map(move |&change| {
        let mut change = change.clone();
        change.address.modules.insert(
            0,
            Segment {
                name: module.to_owned(),
                key: None,
            },
        );
        change.name = change.address.to_string();
        change
    })
}

fn outside(address: &Address) -> Address {
    Address {
        modules: address.modules[1..].to_vec(),
        ..address.clone()
    }
}

/// Matches the deletions with the creations in the combined plan. Returns each pair as `(from, to, is_proven)`.
fn pairs(combined: &Plan) -> Vec<(Address, Address, bool)> {
    let Diagnosis { moves, candidates, .. } = diagnose(combined);
    let by_address: HashMap<&Address, &Change> = combined
        .changes
        .iter()
        .map(|change| (&change.address, change))
        .collect();
    // If an address is in both roots but the object has another name in the cloud, the receiver is probably another
    // environment that uses the same module.
    let in_place = combined.created().filter_map(|new| {
        let mut address = new.address.clone();
        address.modules[0].name = GIVER.to_owned();
        Some((*by_address.get(&address)?, new))
    });
    // Leave out objects that are known to have gone to another address, as in a shifted list.
    let moved: HashSet<&Address> = moves.iter().map(|step| &step.from).collect();
    let in_place = in_place.filter(|(old, _)| !moved.contains(&old.address));
    let matched = moves.iter().map(|step| (by_address[&step.from], by_address[&step.to]));
    let renamed = in_place.chain(matched).filter(|(old, new)| has_another_name(old, new));
    let renamed: HashSet<&Address> = renamed.map(|(old, _)| &old.address).collect();
    let is_named = |step: &&Move| match &step.evidence {
        Evidence::Values {
            same_name: Some(path), ..
        } => !is_schedule(path) && !renamed.contains(&step.from),
        _ => false,
    };
    let is_linked = moves.iter().filter(is_named).count() > renamed.len();

    let mut found = Vec::new();
    for step in &moves {
        let is_by_settings = matches!(
            step.evidence,
            Evidence::Values {
                same_name: None,
                refers_to: None,
                ..
            }
        );
        let follows = renamed.is_empty() && (!is_by_settings || step.from.name == step.to.name);
        found.push((
            outside(&step.from),
            outside(&step.to),
            is_linked && (is_named(&step) || follows),
        ));
    }
    found.extend(
        candidates
            .iter()
            .flatten()
            .map(|(from, to)| (outside(from), outside(to), false)),
    );
    found.retain(|(from, to, _)| is_linked || from == to);
    found
}

fn has_another_name(old: &Change, new: &Change) -> bool {
    let knowledge = old.knowledge();
    let nested = |name: &String| [name.clone(), format!("{name}.name"), format!("{name}.Name")];
    let mut paths = old
        .before
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(name, _)| nested(name));
    paths.any(|path| {
        let text = |values| {
            values_at(values, &path)
                .first()
                .and_then(|value| value.as_str())
                .filter(|text| !text.is_empty())
        };
        matches!(knowledge.meaning(&path), Meaning::Name | Meaning::Label)
            && text(&old.before)
                .zip(text(&new.after))
                .is_some_and(|(was, is)| was != is)
    })
}

fn vouched(stated: &[StatedMove], deleted: &[&Change], created: &[&Change]) -> Vec<(Address, Address)> {
    let created: HashSet<&Address> = created.iter().map(|change| &change.address).collect();
    let pair = |change: &&Change| {
        let to = stated
            .iter()
            .find_map(|stated| stated.destination_of(&change.address))?;
        (created.contains(&to) && to.resource_type == change.address.resource_type)
            .then(|| (change.address.clone(), to))
    };
    deleted.iter().filter_map(pair).collect()
}

/// Drops a transfer if its object could go to two roots, or come from two. A proven transfer is only dropped if its
/// rival is proven too.
fn unrivalled(mut all: Vec<Transfer>) -> Vec<Transfer> {
    let ends = |transfer: &Transfer| {
        [
            (transfer.giver, transfer.from.clone()),
            (transfer.receiver, transfer.to.clone()),
        ]
    };
    let claims = all.iter().flat_map(ends).counts();
    let proven_claims = all.iter().filter(|transfer| transfer.is_proven).flat_map(ends).counts();
    all.retain(|transfer| {
        let claims = if transfer.is_proven { &proven_claims } else { &claims };
        ends(transfer).iter().all(|end| claims[end] == 1)
    });
    all
}
