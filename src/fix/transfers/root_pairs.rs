//! Which roots are worth comparing for a transfer, and with which of their objects.
//!
//! Comparing every root with every other would take the square of their number. An object can only have gone to a root
//! that creates one of its type at the same address or with one of its values, so those are looked up in an index.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use serde_json::Value;

use crate::core::Change;
use crate::diagnosis::StatedMove;
use crate::model::{Address, scalars};

index_vec::define_index_type! {
    /// One of the roots that a command was given.
    pub struct RootId = usize;
}

/// A *trait* is an object's address or one of its values. A trait that more roots than this share, such as a region, is
/// no sign that an object has gone from one of them to another.
const MOST_ROOTS_WITH_A_TRAIT: usize = 32;

/// The deletions and creations that a root's own diagnosis has not accounted for.
#[derive(Default)]
pub struct Unexplained<'a> {
    pub deleted: Vec<&'a Change>,
    pub created: Vec<&'a Change>,
}

pub struct Pairing<'a> {
    pub giver: RootId,
    pub receiver: RootId,
    pub deleted: Vec<&'a Change>,
    pub created: Vec<&'a Change>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Trait<'a> {
    /// A resource type, and one of the object's values.
    Value(&'a str, &'a str),
    Address(Address),
}

/// The deleted or the created objects of one root, each with its traits.
type RootObjects<'a> = Vec<(&'a Change, Vec<Trait<'a>>)>;

/// One root's deleted or created objects, grouped by the other roots that they share a trait with.
#[derive(Default)]
struct Sorted<'a> {
    by_partner: BTreeMap<RootId, Vec<&'a Change>>,
    /// Objects that share no trait with another root. They are compared with every partner, since they may have gone
    /// along with an object that they refer to.
    without_partner: Vec<&'a Change>,
    by_address: HashMap<&'a Address, &'a Change>,
}

/// Returns the pairs of roots that are worth comparing, sorted by receiver.
pub fn pairings<'a>(
    roots: &IndexVec<RootId, Unexplained<'a>>,
    stated: &[StatedMove],
) -> impl Iterator<Item = Pairing<'a>> + use<'a> {
    let deleted = |&change: &&'a Change| {
        let vouched = stated
            .iter()
            .filter_map(|stated| stated.destination_of(&change.address))
            .map(Trait::Address);
        (change, traits(change, &change.before).chain(vouched).collect())
    };
    let created = |&change: &&'a Change| (change, traits(change, &change.after).collect());
    let giving: IndexVec<RootId, RootObjects> = roots
        .iter()
        .map(|root| root.deleted.iter().map(deleted).collect())
        .collect();
    let receiving: IndexVec<RootId, RootObjects> = roots
        .iter()
        .map(|root| root.created.iter().map(created).collect())
        .collect();
    let (giving, receiving) = (sorted(&giving, &receiving), sorted(&receiving, &giving));

    let mut pairs = BTreeSet::new();
    for root in roots.indices() {
        pairs.extend(giving[root].by_partner.keys().map(|&receiver| (receiver, root)));
        pairs.extend(receiving[root].by_partner.keys().map(|&giver| (root, giver)));
    }
    pairs.into_iter().map(move |(receiver, giver)| Pairing {
        giver,
        receiver,
        deleted: giving[giver].towards(receiver, &receiving[receiver]),
        created: receiving[receiver].towards(giver, &giving[giver]),
    })
}

fn traits<'a>(change: &'a Change, values: &'a Value) -> impl Iterator<Item = Trait<'a>> {
    let values = scalars(values)
        .into_iter()
        .map(|text| Trait::Value(&change.address.resource_type, text));
    values.chain([Trait::Address(change.address.clone())])
}

fn sorted<'a>(
    ours: &IndexVec<RootId, RootObjects<'a>>,
    theirs: &IndexVec<RootId, RootObjects<'a>>,
) -> IndexVec<RootId, Sorted<'a>> {
    let (our_holders, their_holders) = (holders(ours), holders(theirs));
    let mut all = IndexVec::new();
    for (root, objects) in ours.iter_enumerated() {
        let mut sorted = Sorted::default();
        for (change, traits) in objects {
            let shared = traits
                .iter()
                .filter(|one| our_holders[one].len() <= MOST_ROOTS_WITH_A_TRAIT)
                .filter_map(|one| their_holders.get(one));
            let partners: BTreeSet<RootId> = shared
                .filter(|roots| roots.len() <= MOST_ROOTS_WITH_A_TRAIT)
                .flatten()
                .copied()
                .filter(|other| *other != root)
                .collect();
            if partners.is_empty() {
                sorted.without_partner.push(*change);
            }
            for partner in partners {
                sorted.by_partner.entry(partner).or_default().push(*change);
            }
            sorted.by_address.insert(&change.address, *change);
        }
        all.push(sorted);
    }
    all
}

fn holders<'b, 'a>(roots: &'b IndexVec<RootId, RootObjects<'a>>) -> HashMap<&'b Trait<'a>, HashSet<RootId>> {
    let mut all: HashMap<&Trait, HashSet<RootId>> = HashMap::default();
    for (root, objects) in roots.iter_enumerated() {
        for one in objects.iter().flat_map(|(_, traits)| traits) {
            all.entry(one).or_default().insert(root);
        }
    }
    all
}

impl<'a> Sorted<'a> {
    /// Returns the objects to compare with those of `partner`. These include any whose address is in both roots. If
    /// such an object has another name there, such as `db-prod` for `db-dev`, the partner is probably another
    /// environment.
    fn towards(&self, partner: RootId, other: &Self) -> Vec<&'a Change> {
        let (fewer, more) = if self.by_address.len() < other.by_address.len() {
            (self, other)
        } else {
            (other, self)
        };
        let in_place = fewer
            .by_address
            .keys()
            .filter(|address| more.by_address.contains_key(*address))
            .map(|address| &self.by_address[address]);
        let all = self
            .by_partner
            .get(&partner)
            .into_iter()
            .flatten()
            .chain(&self.without_partner)
            .chain(in_place);
        all.map(|&change| (&change.address, change))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }
}
