//! What has to be left out together with a skipped object.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use crate::core::{Change, Operation, Reason};
use crate::detect::LeftOut;
use crate::explain::Assessment;
use crate::model::{Address, Segment, Trail, value};
use crate::skip::rivals::Rivals;
use crate::terraform::Graph;

/// A resource's address, and the module instances that it is looked for in, such as `module.app["a"]`. Dependencies are
/// followed only within those, since two instances of a module never depend on each other.
type Scoped<'a> = (String, &'a [Segment]);

/// Follows each object that is left out to the changes that cannot go without it.
pub struct Spread<'a> {
    whole: &'a Assessment,
    graph: &'a Graph,
    rivals: Rivals<'a>,
    /// Maps an object's address to the deletions at other addresses that would destroy the same remote object.
    duplicates: HashMap<&'a Address, Vec<&'a Address>>,
    changes: HashMap<Scoped<'a>, Vec<&'a Change>>,
    by_address: HashMap<&'a Address, Vec<(&'a Change, Option<&'a Address>)>>,
    pub left_out: BTreeMap<Address, LeftOut>,
    waiting: Vec<&'a Address>,
    followed: HashSet<Scoped<'a>>,
    held: HashSet<(Scoped<'a>, bool)>,
    /// The nodes of Terraform's graph that depend on something that is left out, in any instance of their module.
    pub reached: HashSet<String>,
}

impl<'a> Spread<'a> {
    pub fn new(whole: &'a Assessment, graph: &'a Graph) -> Self {
        let (mut changes, mut by_address): (HashMap<_, Vec<_>>, HashMap<_, Vec<_>>) = Default::default();
        for (id, change) in whole.plan.changed() {
            by_address
                .entry(&change.address)
                .or_default()
                .push((change, whole.successor(id)));
            for depth in 0..=change.address.modules.len() {
                changes
                    .entry((change.address.resource(), &change.address.modules[..depth]))
                    .or_default()
                    .push(change);
            }
        }
        let mut duplicates: HashMap<_, Vec<_>> = HashMap::default();
        for finding in whole.destroyed() {
            if let Some(survivor) = &finding.hazard.survivor {
                duplicates.entry(survivor).or_default().push(&finding.hazard.address);
            }
        }
        Self {
            whole,
            graph,
            rivals: Rivals::in_plan(&whole.plan),
            duplicates,
            changes,
            by_address,
            left_out: BTreeMap::new(),
            waiting: Vec::new(),
            followed: HashSet::default(),
            held: HashSet::default(),
            reached: HashSet::default(),
        }
    }

    /// Leaves out the skipped objects. A skipped object may have no change of its own, and still be harmed by another
    /// change, such as a create under the same name. Such changes are left out too.
    pub fn skip(&mut self, skipped: &BTreeSet<Address>) {
        let plan = &self.whole.plan;
        for address in plan.touched().filter(|address| skipped.contains(address)) {
            self.leave(address, LeftOut::Skipped);
        }
        for object in plan.unchanged.iter().filter(|object| skipped.contains(&object.address)) {
            self.keep_its_place(&object.address, &value::parse(&object.json).unwrap_or_default());
        }
        self.run();
    }

    /// Leaves out every change that would bring one of these resources into the plan.
    pub fn withhold(&mut self, resources: &BTreeSet<String>) {
        let downstream = self.graph.downstream_of(resources.iter().cloned());
        for address in self
            .whole
            .plan
            .touched()
            .filter(|address| downstream.contains(&address.resource()))
        {
            self.leave(address, LeftOut::Output);
        }
        self.run();
    }

    fn keep_its_place(&mut self, address: &Address, stored: &serde_json::Value) {
        let duplicates = self.duplicates.get(address).cloned().unwrap_or_default();
        for other in self.rivals.of(address, stored).into_iter().chain(duplicates) {
            self.leave(other, LeftOut::Rival);
        }
    }

    fn leave(&mut self, address: &Address, why: LeftOut) {
        if !self.left_out.contains_key(address) {
            self.left_out.insert(address.clone(), why);
            self.waiting
                .extend(self.by_address.get_key_value(address).map(|(own, _)| *own));
        }
    }

    fn run(&mut self) {
        while let Some(address) = self.waiting.pop() {
            self.leave_dependents(address);
            for (change, successor) in self.by_address[address].clone() {
                self.hold_what_it_needs(change);
                if let Some(successor) = successor.filter(|new| self.by_address.contains_key(new)) {
                    self.leave(successor, LeftOut::Successor);
                }
                if change.before.is_object() {
                    self.keep_its_place(address, &change.before);
                }
            }
        }
    }

    /// Leaves out the changes that depend on `address`. Deletions stay in, since they need nothing from a dependency.
    fn leave_dependents(&mut self, address: &'a Address) {
        let mut nodes = vec![(address.resource(), &address.modules[..])];
        while let Some((node, scope)) = nodes.pop() {
            for dependent in self.graph.dependents.get(&node).into_iter().flatten() {
                let next = (dependent.clone(), shared_with(scope, dependent));
                if !self.followed.insert(next.clone()) {
                    continue;
                }
                self.reached.insert(dependent.clone());
                for change in self.changes.get(&next).cloned().unwrap_or_default() {
                    if change.operation != Operation::Delete {
                        self.leave(&change.address, LeftOut::Dependent);
                    }
                }
                nodes.push(next);
            }
        }
    }

    /// Leaves out the destruction of anything that `change` depends on, and any change to what triggers it, as through
    /// `replace_triggered_by`. If the trigger were applied without `change`, no later plan would have `change` again.
    fn hold_what_it_needs(&mut self, change: &'a Change) {
        let plan = &self.whole.plan;
        let dependencies = plan.dependencies.get(&change.name).into_iter().flatten();
        let mut needed: Vec<(String, bool)> = dependencies
            .map(|name| (name.clone(), change.operation == Operation::Invoke))
            .collect();
        if let Some(block) = plan
            .config
            .block(&change.address)
            .filter(|_| change.reason == Reason::Triggered)
        {
            let triggers = Trail::of(&plan.config, &change.address.module_block(), block, &block.triggers);
            needed.extend(triggers.links.into_iter().map(|link| (link.resource, true)));
        }
        for (resource, is_a_trigger) in needed {
            let scope = shared_with(&change.address.modules, &resource);
            if self.held.insert(((resource.clone(), scope), is_a_trigger)) {
                for other in self.changes.get(&(resource, scope)).cloned().unwrap_or_default() {
                    if is_a_trigger || other.is_destroyed() {
                        self.leave(&other.address, LeftOut::Needed);
                    }
                }
            }
        }
    }
}

/// Returns the leading module instances of `modules` that also contain the graph node.
fn shared_with<'a>(modules: &'a [Segment], node: &str) -> &'a [Segment] {
    let mut rest = node;
    let is_around = |module: &&Segment| {
        let inside = rest
            .strip_prefix("module.")
            .and_then(|rest| rest.strip_prefix(module.name.as_str())?.strip_prefix('.'));
        rest = inside.unwrap_or_default();
        inside.is_some()
    };
    &modules[..modules.iter().take_while(is_around).count()]
}
