//! Reads the output of `graph -type=plan`: what Terraform itself takes to depend on what.

use itertools::Itertools;

use crate::model::{Address, Graph};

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

/// A resource, and an output of the root, goes by its name alone. Any other node keeps its note, which tells the start of a module from its end.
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
