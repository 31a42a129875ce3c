//! Decides which moves can be `moved` blocks, and finds the fewest blocks that make them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::core::{Operation, Plan};
use crate::diagnosis::{CauseId, Move};
use crate::model::{Address, Key, ResourceBlock, Segment, has_literal_keys, module_path, segments};
use crate::repair::lifting;
use crate::repair::rework::{Rework, moved_block};
use crate::terraform::Release;

#[derive(Debug, Default)]
pub struct Method {
    pub blocks: Vec<(String, String)>,
    pub state_moves: Vec<Move>,
    pub why_state: Option<&'static str>,
}

struct Situation<'a> {
    plan: &'a Plan,
    stored: &'a BTreeSet<Address>,
    declared: HashSet<&'a Address>,
    deleted: HashSet<&'a Address>,
    pending: HashSet<&'a Address>,
    release: Release,
}

/// What one `moved` block moves: a whole module call, one module instance, or a whole resource.
#[derive(PartialEq, Eq, Hash)]
enum BlockScope {
    Calls(Vec<Segment>, Vec<Segment>),
    Modules(Vec<Segment>, Vec<Segment>),
    Resource(Address, Address),
}

impl Method {
    pub fn state_edit(moves: &[Move], why: Option<&'static str>) -> Self {
        Self {
            blocks: Vec::new(),
            state_moves: moves.to_vec(),
            why_state: why.filter(|_| !moves.is_empty()),
        }
    }

    /// Splits the moves into `moved` blocks and state edits. The moves of one cause are all made in the same way, so
    /// that a reviewer sees either all of them in the code or none.
    pub fn choose(moves: &[Move], rework: &Rework, plan: &Plan, stored: &BTreeSet<Address>, release: Release) -> Self {
        let (deleted, declared): (Vec<_>, Vec<_>) = plan
            .changes
            .iter()
            .chain(&plan.neighbours)
            .filter(|change| change.deposed.is_none())
            .partition(|change| change.operation == Operation::Delete);
        // An object that `rework` retypes or forgets does not count as deleted. That keeps a `moved` block for a whole
        // module or resource from taking the object along.
        let reworked: HashSet<&Address> = rework
            .relocations()
            .chain(rework.untraceable())
            .map(|(from, _)| from)
            .collect();
        let situation = Situation {
            plan,
            stored,
            declared: declared.into_iter().map(|change| &change.address).collect(),
            deleted: deleted
                .into_iter()
                .map(|change| &change.address)
                .filter(|address| !reworked.contains(address))
                .collect(),
            pending: plan.pending_moves.iter().map(|(stored, _)| stored).collect(),
            release,
        };
        let obstacles: HashMap<Option<CauseId>, &str> = moves
            .iter()
            .filter_map(|step| Some((step.cause, situation.obstacle(step)?)))
            .collect();
        let (state_moves, by_block): (Vec<Move>, Vec<Move>) = moves
            .iter()
            .cloned()
            .partition(|step| obstacles.contains_key(&step.cause));
        let blocks = situation.fewest(&by_block, &state_moves);
        if blocks.iter().any(|(from, to)| situation.clashes([from, to])) {
            return Self::state_edit(moves, Some("another moved block has the same source or destination"));
        }
        Self {
            blocks,
            why_state: state_moves.first().map(|step| obstacles[&step.cause]),
            state_moves,
        }
    }

    /// Returns all of the repair's blocks as the text of one file, or `None` if the repair needs no block. A rehearsal
    /// uses this instead of `files`, since it must not write into a module's directory.
    pub fn file_text(&self, rework: &Rework) -> Option<String> {
        text_of(&self.blocks, &rework.blocks())
    }

    /// Returns the text of each file that the repair writes, with its directory relative to the root's.
    pub fn files(&self, rework: &Rework, plan: &Plan) -> Vec<(PathBuf, String)> {
        let mut placed = lifting::place(&self.blocks, plan);
        let own = text_of(&placed.remove(Path::new("")).unwrap_or_default(), &rework.blocks());
        let lifted = placed
            .into_iter()
            .filter_map(|(directory, blocks)| Some((directory, text_of(&blocks, "")?)));
        own.map(|text| (PathBuf::new(), text))
            .into_iter()
            .chain(lifted)
            .collect()
    }
}

fn text_of(moves: &[(String, String)], other_blocks: &str) -> Option<String> {
    let blocks = moves.iter().map(|(from, to)| moved_block(from, to)).collect::<String>() + other_blocks;
    let heading = "# Written by `tfguard fix`. Keep these until every workspace has been applied.\n";
    (!blocks.is_empty()).then(|| heading.to_owned() + &blocks)
}

/// Merges the `moved` blocks of several roots that run the same module, as Terragrunt units can. Returns `None` if the
/// blocks of one root would misplace the objects of another.
pub fn shared<'a>(methods: impl Iterator<Item = &'a Method>) -> Option<Vec<(String, String)>> {
    let all: BTreeSet<(String, String)> = methods.flat_map(|method| method.blocks.iter().cloned()).collect();
    let is_within = |inner: &str, outer: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let overlap = |one: &str, other: &str| is_within(one, other) || is_within(other, one);
    let conflicts = all
        .iter()
        .array_combinations()
        .any(|[(from, to), (other_from, other_to)]| overlap(from, other_from) || to == other_to);
    (!conflicts).then(|| all.into_iter().collect())
}

impl Situation<'_> {
    fn obstacle(&self, step: &Move) -> Option<&'static str> {
        let (from, to) = (&step.from, &step.to);
        // A `moved` block without keys means the whole resource, which is declared even with `count = 0`.
        let names_declared_block = from.key.is_none() && to.key.is_none() && self.is_block_declared(from, to);
        // If the state has other instances of the resource at either end, Terraform only warns about such a block, and
        // the object is destroyed after all.
        let has_siblings = |address: &Address| self.instances_of(address).any(|other| other != from);
        let names_taken_block = from.key.is_none() && to.key.is_none() && (has_siblings(from) || has_siblings(to));
        if !self.release.has_moved_blocks() {
            Some("they need Terraform 1.1")
        } else if !self.release.moves_across_modules() && from.modules.len() + to.modules.len() > 0 {
            Some("moving across modules needs Terraform 1.3")
        } else if step.makes_room()
            || self.declared.contains(from)
            || self.stored.contains(to)
            || names_declared_block
            || names_taken_block
        {
            Some("Terraform rejects a move from an address that is still declared, or to one that is taken")
        } else if self.pending.contains(from) {
            Some("another move of the same object is still pending")
        } else if from.name.starts_with(|c: char| c.is_ascii_digit()) {
            Some("the old name is not valid in HCL")
        } else if !self.new_keys_are_literal(from, to) {
            Some("the new keys come from a variable, so in another workspace the same blocks could swap objects")
        } else {
            None
        }
    }

    /// Returns the instances of the same resource that the state holds.
    fn instances_of(&self, address: &Address) -> impl Iterator<Item = &Address> {
        let resource = address.without_key();
        self.stored
            .range(resource.clone()..)
            .take_while(move |other| other.without_key() == resource)
    }

    fn new_keys_are_literal(&self, from: &Address, to: &Address) -> bool {
        let config = &self.plan.config;
        let (old_keys, new_keys): (Vec<&Key>, Vec<&Key>) =
            (from.keys().flatten().collect(), to.keys().flatten().collect());
        let mut module = String::new();
        let mut levels: Vec<(String, Option<&ResourceBlock>)> = Vec::new();
        for call in &to.modules {
            levels.push((
                module.clone(),
                config
                    .modules
                    .get(&module)
                    .and_then(|parent| parent.calls.get(&call.name)),
            ));
            module += &format!("module.{}.", call.name);
        }
        levels.push((module, config.block(to)));
        // Gaining or losing a lone `[0]` cannot swap objects, so that key does not count.
        let significant = |keys: &[&Key]| {
            keys.iter()
                .filter(|key| ***key != Key::Index(0))
                .map(|&key| key.clone())
                .collect::<Vec<_>>()
        };
        let is_kept = |key: &Key| {
            old_keys.contains(&key) || *key == Key::Index(0) && significant(&old_keys) == significant(&new_keys)
        };
        let mut changed = levels
            .iter()
            .zip(to.keys())
            .filter(|(_, key)| key.is_some_and(|key| !is_kept(key)))
            .peekable();
        let loses_a_key = changed.peek().is_none() && significant(&old_keys) != significant(&new_keys);
        !loses_a_key
            && changed.all(|((module, block), _)| block.is_some_and(|block| has_literal_keys(config, module, block)))
    }

    fn clashes(&self, ends: [&String; 2]) -> bool {
        let [from, to] = ends.map(|end| segments(end).unwrap_or_default());
        self.plan.config.refactorings.clash_with(&from, &to)
    }

    fn is_block_declared(&self, from: &Address, to: &Address) -> bool {
        let module_changed_key = from.modules != to.modules && from.module_block() == to.module_block();
        self.plan.config.block(from).is_some() && !module_changed_key
    }

    fn fewest(&self, moves: &[Move], state_moves: &[Move]) -> Vec<(String, String)> {
        let destinations: HashMap<&Address, &Address> = moves.iter().map(|step| (&step.from, &step.to)).collect();
        let declared: BTreeSet<Address> = self.declared.iter().copied().cloned().collect();
        let edited: BTreeSet<Address> = state_moves
            .iter()
            .flat_map(|step| [step.from.clone(), step.to.clone()])
            .collect();
        let mut verdicts: HashMap<BlockScope, bool> = HashMap::default();
        let mut blocks = BTreeSet::new();
        for Move { from, to, .. } in moves {
            let mut scopes = self.scopes(from, to).into_iter().filter_map(|scope| {
                let ends = scope.ends();
                (*verdicts
                    .entry(scope)
                    .or_insert_with_key(|scope| self.serves(scope, &destinations, &declared, &edited)))
                .then_some(ends)
            });
            blocks.insert(scopes.next().unwrap_or_else(|| (from.to_string(), to.to_string())));
        }
        blocks.into_iter().collect()
    }

    /// Returns the scopes of the blocks that could make this move, the widest first.
    fn scopes(&self, from: &Address, to: &Address) -> Vec<BlockScope> {
        let mut scopes = Vec::new();
        let (old, new) = from.differing_modules(to);
        if let (Some(old_call), Some(new_call), true) = (
            old.last(),
            new.last(),
            from.local_name() == to.local_name() && from.key == to.key,
        ) {
            let without_key = |modules: &[Segment], call: &Segment| {
                [
                    &modules[..modules.len() - 1],
                    &[Segment {
                        key: None,
                        ..call.clone()
                    }],
                ]
                .concat()
            };
            let block: String = old.iter().map(|module| format!("module.{}.", module.name)).collect();
            let is_same_call = old.len() == new.len() && old.iter().zip(new).all(|(a, b)| a.name == b.name);
            let is_gone = !self.plan.config.modules.contains_key(&block);
            if old_call.key == new_call.key && is_gone {
                scopes.push(BlockScope::Calls(
                    without_key(old, old_call),
                    without_key(new, new_call),
                ));
            }
            // A `moved` block with no key at either end means the whole module call, so this scope needs a key.
            if (is_gone || is_same_call) && (old_call.key.is_some() || new_call.key.is_some()) {
                scopes.push(BlockScope::Modules(old.to_vec(), new.to_vec()));
            }
        }
        if from.key == to.key && !self.is_block_declared(from, to) {
            scopes.push(BlockScope::Resource(from.without_key(), to.without_key()));
        }
        scopes
    }

    /// True if a `moved` block of this scope is safe. It must take each object to the address in `destinations`, and
    /// may take along no other object, except a data source or an object that is deleted either way.
    fn serves(
        &self,
        scope: &BlockScope,
        destinations: &HashMap<&Address, &Address>,
        declared: &BTreeSet<Address>,
        edited: &BTreeSet<Address>,
    ) -> bool {
        let reverse = scope.reversed();
        let is_safe = |(stored, carried): (&Address, Address)| match destinations.get(stored) {
            Some(&matched) => carried == *matched,
            None => stored.is_data || self.deleted.contains(stored) && !self.declared.contains(&carried),
        };
        let misses = |scope: &BlockScope, addresses| scope.carried(addresses).next().is_none();
        scope.carried(self.stored).all(is_safe)
            && reverse
                .carried(self.stored)
                .all(|(stored, _)| scope.apply(stored).is_some())
            && misses(scope, declared)
            && misses(scope, edited)
            && misses(&reverse, edited)
    }
}

impl BlockScope {
    /// Returns those of `addresses` that this block moves, each with its destination. They are next to each other in
    /// the sorted set, so only that range is read.
    fn carried<'a>(&self, addresses: &'a BTreeSet<Address>) -> impl Iterator<Item = (&'a Address, Address)> {
        let first = match self {
            Self::Calls(from, _) | Self::Modules(from, _) => Address {
                modules: from.clone(),
                ..Address::default()
            },
            Self::Resource(from, _) => from.clone(),
        };
        addresses
            .range(first..)
            .map_while(|address| Some((address, self.apply(address)?)))
    }

    fn apply(&self, address: &Address) -> Option<Address> {
        match self {
            Self::Modules(from, to) => address.rebased(from, to),
            Self::Calls(from, to) => {
                let key = address.modules.get(from.len() - 1)?.key.clone();
                let keyed = |modules: &[Segment]| {
                    let mut modules = modules.to_vec();
                    if let Some(call) = modules.last_mut() {
                        call.key = key.clone();
                    }
                    modules
                };
                address.rebased(&keyed(from), &keyed(to))
            }
            Self::Resource(from, to) => {
                let is_ours = address.name == from.name
                    && address.resource_type == from.resource_type
                    && address.modules == from.modules
                    && !address.is_data;
                is_ours.then(|| Address {
                    key: address.key.clone(),
                    ..to.clone()
                })
            }
        }
    }

    fn reversed(&self) -> Self {
        match self {
            Self::Calls(from, to) => Self::Calls(to.clone(), from.clone()),
            Self::Modules(from, to) => Self::Modules(to.clone(), from.clone()),
            Self::Resource(from, to) => Self::Resource(to.clone(), from.clone()),
        }
    }

    fn ends(&self) -> (String, String) {
        match self {
            Self::Calls(from, to) | Self::Modules(from, to) => (module_path(from), module_path(to)),
            Self::Resource(from, to) => (from.to_string(), to.to_string()),
        }
    }
}
