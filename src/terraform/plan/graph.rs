//! Reads the output of `graph -type=plan`, which is Terraform's own view of what depends on what.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::Address;

pub fn parse(dot: &str) -> Graph {
    let edges = dot.lines().filter_map(|line| line.trim().split_once("\" -> \""));
    let mut graph = Graph::default();
    for (dependent, dependency) in edges {
        let (dependent, dependency) = (node(dependent), node(dependency));
        graph
            .dependents
            .entry(dependency.clone())
            .or_default()
            .push(dependent.clone());
        graph.dependencies.entry(dependent).or_default().push(dependency);
    }
    graph
}

/// Turns a label into a node's name. A resource or a root output goes by its name alone. Any other node keeps its
/// suffix, such as `(close)`, which tells the start of a module from its end.
fn node(label: &str) -> String {
    let label = label
        .trim_matches('"')
        .trim_start_matches("[root] ")
        .replace("\\\"", "\"");
    let name = label.rsplit_once(" (").map_or(label.as_str(), |(name, _)| name);
    if name.starts_with("output.") {
        return name.to_owned();
    }
    let is_a_resource = |address: &Address| {
        !["var", "local", "output"]
            .iter()
            .contains(&address.resource_type.as_str())
    };
    Address::parse(name)
        .filter(is_a_resource)
        .map_or(label.clone(), |address| address.resource())
}

/// A configuration's dependency graph. Its nodes are resources, as `Address::resource` names them, and whatever else a
/// dependency can pass through, such as variables, locals and outputs.
#[derive(Debug, Default)]
pub struct Graph {
    pub dependents: HashMap<String, Vec<String>>,
    pub dependencies: HashMap<String, Vec<String>>,
}

impl Graph {
    /// Returns these nodes and everything that they depend on.
    pub fn upstream_of(&self, nodes: impl IntoIterator<Item = String>) -> HashSet<String> {
        reach(&self.dependencies, nodes)
    }

    /// Returns these nodes and everything that depends on them.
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
