//! Follows an expression through variables, locals and module outputs to the resources and inputs behind it.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde_json::Value;

use crate::model::address::Address;
use crate::model::config::{Config, ConfigExpression, ResourceBlock};
use crate::model::reference::{Pick, Reference, Referent};
use crate::model::value::attribute;

#[derive(Debug, Default)]
pub struct Trail {
    pub links: Vec<TrailLink>,
    pub inputs: Vec<Input>,
    /// True if the trail ends at something that we cannot see into, such as a local without the source files.
    pub is_opaque: bool,
    pub uses_workspace: bool,
    /// True if the trail passes through a function such as `timestamp`.
    pub is_unpredictable: bool,
    /// The levels whose `each` or `count` the value depends on, as positions in `Address::keys`.
    /// Level 0 is a block in the root module, level 1 a block in a module that the root calls, and so on.
    pub own_key_levels: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrailLink {
    /// The resource's address without keys, as `Address::resource` gives it.
    pub resource: String,
    pub resource_type: String,
    pub is_data: bool,
    pub attribute: Option<String>,
    pub pick: Pick,
}

/// A variable at which a trail ends.
#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    /// The block path of the module that declares the variable.
    pub module: String,
    pub name: String,
    pub setting: Setting,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    RootVariable,
    Default(Value),
    Literal(Value),
}

impl Input {
    /// Returns the input's value. `variables` holds the values of the root module's variables.
    pub fn value_in<'a>(&'a self, variables: &'a BTreeMap<String, Value>) -> Option<&'a Value> {
        match &self.setting {
            Setting::RootVariable => variables.get(&self.name),
            Setting::Default(value) | Setting::Literal(value) => Some(value),
        }
    }
}

impl Trail {
    pub fn of_argument(config: &Config, address: &Address, argument: &str) -> Self {
        let Some(block) = config.block(address) else {
            return Self {
                is_opaque: true,
                ..Self::default()
            };
        };
        let references = block
            .arguments
            .get(argument)
            .map(|expression| &expression.references[..]);
        Self::of(config, &address.module_block(), block, references.unwrap_or_default())
    }

    /// Returns the trail of the argument at a dotted path, which may lie inside a nested block.
    pub fn of_path(config: &Config, address: &Address, path: &str) -> Self {
        let Some(block) = config
            .block(address)
            .filter(|block| path.contains('.') && block.arguments_along(path).next().is_some())
        else {
            return Self::of_argument(config, address, attribute(path));
        };
        let references: Vec<Reference> = block
            .arguments_along(path)
            .flat_map(|argument| argument.references.clone())
            .collect();
        Self::of(config, &address.module_block(), block, &references)
    }

    pub fn of(config: &Config, module: &str, block: &ResourceBlock, references: &[Reference]) -> Self {
        let mut walk = Walk {
            config,
            seen: HashSet::default(),
            trail: Self::default(),
        };
        references
            .iter()
            .for_each(|reference| walk.follow(module, Some(block), reference, &Pick::All));
        walk.trail
    }

    pub fn leads_to_objects(&self) -> bool {
        self.is_opaque || !self.links.is_empty()
    }
}

/// Whether a block's instance keys are written in the configuration, and so are the same in every workspace.
pub fn has_literal_keys(config: &Config, module: &str, block: &ResourceBlock) -> bool {
    let Some(repetition) = &block.repetition else {
        return true;
    };
    let trail = Trail::of(config, module, block, &repetition.references);
    // `for_each = other.resource` has the keys of that resource.
    let borrows_literal_keys = |link: &TrailLink| {
        let other = Address::parse(&link.resource).filter(|_| !link.is_data && link.attribute.is_none());
        let other = other.and_then(|other| Some((other.module_block(), config.block(&other)?)));
        other.is_some_and(|(module, other)| !std::ptr::eq(other, block) && has_literal_keys(config, &module, other))
    };
    !trail.is_opaque
        && !trail.uses_workspace
        && trail.inputs.iter().all(|input| input.setting != Setting::RootVariable)
        && trail.links.iter().all(borrows_literal_keys)
}

struct Walk<'a> {
    config: &'a Config,
    seen: HashSet<(*const ConfigExpression, Pick)>,
    trail: Trail,
}

impl Walk<'_> {
    /// Follows one reference. `outer` is the index that an earlier expression applies to this reference's value.
    /// For example, `local.ids[0]` passes the index 0 on to the references inside `local.ids`.
    fn follow(&mut self, module: &str, block: Option<&ResourceBlock>, reference: &Reference, outer: &Pick) {
        let pick = if reference.pick == Pick::All {
            outer
        } else {
            &reference.pick
        };
        let config = self.config;
        let Some(here) = config.modules.get(module) else { return };
        let Some(referent) = reference.referent() else { return };
        if matches!(referent, Referent::EachValue | Referent::OwnKey) {
            self.trail.own_key_levels.push(module.split_terminator('.').count() / 2);
        }
        match referent {
            Referent::Variable { name, .. } => self.follow_variable(module, name, pick),
            Referent::Local { name, .. } => match here.locals.get(name) {
                Some(local) => self.enter(module, None, local, pick),
                None => self.trail.is_opaque = true,
            },
            Referent::OwnKey => {}
            Referent::EachValue => {
                if let Some(repetition) = block.and_then(|block| block.repetition.as_ref()) {
                    self.enter(module, None, repetition, &Pick::Own);
                }
            }
            Referent::Output { call: name, path: rest } => {
                let path = format!("{module}module.{name}.");
                let Some(child) = config.modules.get(&path) else { return };
                match rest.first().and_then(|output| child.outputs.get(output)) {
                    Some(output) => self.enter(&path, None, output, pick),
                    None => child
                        .outputs
                        .values()
                        .for_each(|output| self.enter(&path, None, output, pick)),
                }
            }
            Referent::Workspace => self.trail.uses_workspace = true,
            Referent::Block {
                names,
                is_data,
                attribute,
            } => {
                let name = names.join(".");
                let link = TrailLink {
                    resource: format!("{module}{name}"),
                    resource_type: names[names.len() - 2].clone(),
                    is_data,
                    attribute: attribute.cloned(),
                    pick: pick.clone(),
                };
                if here.resources.contains_key(&name) && !self.trail.links.contains(&link) {
                    self.trail.links.push(link);
                }
            }
        }
    }

    fn follow_variable(&mut self, module: &str, name: &str, pick: &Pick) {
        let config = self.config;
        let setting = match config.caller(module) {
            None => Some(Setting::RootVariable),
            Some((parent, call)) => match call.arguments.get(name) {
                Some(argument) => {
                    self.enter(parent, Some(call), argument, pick);
                    argument.constant.clone().map(Setting::Literal)
                }
                None => config
                    .variable(module, name)
                    .and_then(|variable| variable.default.clone())
                    .map(Setting::Default),
            },
        };
        let input = setting.map(|setting| Input {
            module: module.to_owned(),
            name: name.to_owned(),
            setting,
        });
        self.trail
            .inputs
            .extend(input.filter(|input| !self.trail.inputs.contains(input)));
    }

    fn enter(&mut self, module: &str, block: Option<&ResourceBlock>, expression: &ConfigExpression, pick: &Pick) {
        if self.seen.insert((expression, pick.clone())) {
            self.trail.is_unpredictable |= expression.is_unpredictable;
            expression
                .references
                .iter()
                .for_each(|reference| self.follow(module, block, reference, pick));
        }
    }
}
