//! The `moved` and `removed` blocks of a configuration. Plan JSON omits them, so they are only known from the sources.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::model::address::{Address, Segment};

/// The `from` or `to` of a `moved` or `removed` block, as a path from the root module.
/// The modules around the block have no instance keys, since the block applies to all their instances.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub segments: Vec<Segment>,
    /// How many of the segments name the module that holds the block.
    pub inherited: usize,
}

#[derive(Debug, Default)]
pub struct Refactorings {
    /// The `from` and `to` of each `moved` block, by the names in its `to`.
    moved_to: HashMap<String, Vec<(Endpoint, Endpoint)>>,
    moved_from: BTreeSet<String>,
    /// The addresses, without keys, that `removed` blocks say to destroy.
    destroyed: BTreeSet<String>,
}

impl Refactorings {
    pub fn add_moved(&mut self, from: Endpoint, to: Endpoint) {
        self.moved_from.insert(names(&from.segments));
        self.moved_to.entry(names(&to.segments)).or_default().push((from, to));
    }

    pub fn add_destroyed(&mut self, what: &Endpoint) {
        self.destroyed.insert(names(&what.segments));
    }

    /// True if a `moved` block already has this `from` or this `to`. Terraform rejects two blocks that share either.
    pub fn clash_with(&self, from: &[Segment], to: &[Segment]) -> bool {
        self.moved_from.contains(&names(from)) || self.moved_to.contains_key(&names(to))
    }

    /// Whether a `removed` block says that this object is to be destroyed.
    pub fn order_destruction_of(&self, address: &Address) -> bool {
        !self.destroyed.is_empty() && prefixes(&address.segments()).any(|prefix| self.destroyed.contains(&prefix))
    }

    /// Every address from which the `moved` blocks lead to this one, whether or not they have been applied yet.
    pub fn former_addresses(&self, address: &Address) -> Vec<Address> {
        // Terraform rejects `moved` blocks that form a cycle, but a saved plan could still hold
        // one, so the search is capped.
        const MOST: usize = 256;
        if self.moved_to.is_empty() {
            return Vec::new();
        }
        let mut found = vec![address.segments()];
        let mut next = 0;
        while let Some(current) = found.get(next).cloned().filter(|_| found.len() < MOST) {
            for (from, to) in prefixes(&current)
                .filter_map(|prefix| self.moved_to.get(&prefix))
                .flatten()
            {
                if let Some(former) = moved_back(&current, from, to).filter(|former| !found.contains(former)) {
                    found.push(former);
                }
            }
            next += 1;
        }
        found.into_iter().skip(1).filter_map(Address::from_segments).collect()
    }
}

/// Where a `moved` block in the root module would take an address, if it applies to it.
pub fn carried(address: &Address, from: &[Segment], to: &[Segment]) -> Option<Address> {
    let segments = address.segments();
    let end = |segments: &[Segment]| Endpoint {
        segments: segments.to_vec(),
        inherited: 0,
    };
    segments.get(..from.len()).filter(|start| names(start) == names(from))?;
    Address::from_segments(moved_back(&segments, &end(to), &end(from))?)
}

/// Returns where `address` was before the move, if the block applies. `address` must start with the names in `to`.
fn moved_back(address: &[Segment], from: &Endpoint, to: &Endpoint) -> Option<Vec<Segment>> {
    let last = to.segments.len() - 1;
    // A block without a key at either end moves all instances, and each keeps its key.
    let is_whole = to.segments[last].key.is_none() && from.segments.last()?.key.is_none();
    let compared = to.inherited..if is_whole { last } else { last + 1 };
    if address[compared.clone()] != to.segments[compared] {
        return None;
    }
    let mut former = [&address[..to.inherited], &from.segments[from.inherited..]].concat();
    if is_whole {
        former.last_mut()?.key = address[last].key.clone();
    }
    former.extend_from_slice(&address[last + 1..]);
    Some(former)
}

fn names(segments: &[Segment]) -> String {
    segments
        .iter()
        .map(|segment| segment.name.as_str())
        .collect::<Vec<_>>()
        .join(".")
}

fn prefixes(segments: &[Segment]) -> impl Iterator<Item = String> {
    (1..=segments.len()).map(|length| names(&segments[..length]))
}
