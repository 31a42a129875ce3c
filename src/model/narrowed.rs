//! A plan with some of its changes left out, and the graph that says what has to be left out with them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::model::address::Address;
use crate::model::plan_id::WholePlan;

/// Of a configuration. Its nodes are resources, as `Address::resource` names them, and the values that lie between them.
#[derive(Debug, Default)]
pub struct Graph {
    pub dependents: HashMap<String, Vec<String>>,
    pub dependencies: HashMap<String, Vec<String>>,
}

impl Graph {
    /// These nodes, and all that they depend on.
    pub fn upstream_of(&self, nodes: impl IntoIterator<Item = String>) -> HashSet<String> {
        reach(&self.dependencies, nodes)
    }

    /// These nodes, and all that depends on them.
    pub fn downstream_of(&self, nodes: impl IntoIterator<Item = String>) -> HashSet<String> {
        reach(&self.dependents, nodes)
    }
}

fn reach(edges: &HashMap<String, Vec<String>>, nodes: impl IntoIterator<Item = String>) -> HashSet<String> {
    let (mut found, mut waiting) = (HashSet::default(), Vec::from_iter(nodes));
    while let Some(node) = waiting.pop() {
        if found.insert(node.clone()) {
            waiting.extend(edges.get(&node).into_iter().flatten().cloned());
        }
    }
    found
}

#[derive(Debug, Clone)]
pub struct Narrowed {
    pub whole: WholePlan,
    pub left_out: BTreeMap<Address, LeftOut>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Skipped,
    /// It depends on something that is left out.
    Dependent,
    /// Something that is left out still needs it, or would not be replaced later if this went first.
    Needed,
    /// It is the new address of an object whose deletion is left out, so creating it would make a second one.
    Successor,
    /// It may overwrite or delete a skipped object on the server.
    Rival,
    /// With it in the plan, Terraform would set an output as if nothing were left out.
    Output,
}
