//! Finds the inputs of an object's value: the arguments, locals, variables and files that it is computed from.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::config::definitions::{Definitions, Name};
use crate::model::{Address, Key, Reference, Referent};

/// A root's configuration as it is on the disk.
#[derive(Debug, Clone, Default)]
pub struct CheckedOutCode {
    pub definitions: Definitions,
    /// The directory of each module, by the names of the calls that lead to it.
    pub modules: BTreeMap<Vec<String>, String>,
    /// The var-files in use, and Terragrunt's files, whose `inputs` set variables too.
    pub var_files: Vec<String>,
    /// The variables that `-var` or the environment sets.
    pub given: BTreeSet<String>,
    /// The path of each file that an expression reads. The key is the directory or file that holds the expression, and
    /// the string that the expression passes to `file` or a similar function.
    pub files: BTreeMap<(String, String), String>,
    pub workspace: String,
}

/// The names of the definitions that a value is made from. Not all need exist here: another branch may have added one.
#[derive(Debug, Default)]
pub struct Inputs {
    names: BTreeSet<Name>,
    /// The entries of maps that are this object's own, such as `local.sizes.api` for the instance `["api"]`.
    own_entries: BTreeSet<Name>,
    /// True if the value also depends on a data source or a function such as `timestamp`, and so can change without an edit.
    pub has_outside_source: bool,
    /// The root variables that the value depends on, and that no file sets.
    pub open_variables: BTreeSet<String>,
}

impl Inputs {
    pub fn renamed(self, rename: impl Fn(&Name) -> Name) -> Self {
        Self {
            names: self.names.iter().map(&rename).collect(),
            own_entries: self.own_entries.iter().map(&rename).collect(),
            ..self
        }
    }

    /// Returns those of `names` that are inputs.
    /// Each input is looked up, so a long list costs no more than a short one.
    pub fn among<'a>(&self, names: &'a BTreeSet<Name>) -> impl Iterator<Item = &'a Name> {
        self.names.iter().flat_map(|own| {
            let outer = (1..own.len()).filter_map(|length| names.get(&own[..length]));
            outer.chain(names.range(own.clone()..).take_while(|name| name.starts_with(own)))
        })
    }

    pub fn include(&self, name: &Name) -> bool {
        let is_a_siblings = |own: &Name| {
            name.len() >= own.len()
                && name.starts_with(&own[..own.len() - 1])
                && !self.own_entries.contains(&name[..own.len()])
        };
        let is_inside_one = (1..=name.len()).any(|length| self.names.contains(&name[..length]));
        let holds_one = self
            .names
            .range(name.clone()..)
            .next()
            .is_some_and(|inner| inner.starts_with(name));
        (is_inside_one || holds_one) && !self.own_entries.iter().any(is_a_siblings)
    }
}

/// Follows references from one object.
struct InputWalk<'a> {
    checkout: &'a CheckedOutCode,
    /// The object's instance keys, and the workspace.
    keys: Vec<&'a str>,
    seen: BTreeSet<(Vec<String>, Name)>,
    inputs: Inputs,
}

impl CheckedOutCode {
    /// The outermost block on the way to an object that this checkout does not have.
    pub fn missing_block(&self, address: &Address) -> Option<Name> {
        self.blocks(address)
            .map(|(_, name)| name)
            .find(|name| !self.definitions.0.contains_key(name))
    }

    /// True if the map or block at this path is written out entry by entry, and is neither computed
    /// nor a dynamic block.
    pub fn spells_out(&self, address: &Address, path: &[String]) -> bool {
        self.blocks(address)
            .nth(address.modules.len())
            .is_some_and(|(_, block)| {
                let name = [&block[..], path].concat();
                let is_dynamic = self.definitions.has(&[&name[..], &["for_each".into()]].concat());
                !is_dynamic
                    && self
                        .definitions
                        .around(&name)
                        .next()
                        .is_some_and(|(first, _)| first.len() > name.len())
            })
    }

    /// Returns the inputs of the object's value at `path`, which starts with an attribute.
    pub fn inputs_of(&self, address: &Address, path: &[String]) -> Inputs {
        let mut walk = InputWalk::new(self, address);
        if let Some((module, block)) = self.blocks(address).nth(address.modules.len()) {
            walk.read(&module, [&block[..], path].concat());
        }
        // These also hold the provider's default tags and labels.
        if ["tags_all", "terraform_labels", "effective_labels"].contains(&path[0].as_str()) {
            walk.read_in(&[], &["provider"]);
        }
        walk.inputs
    }

    /// Returns the inputs of every instance of the object's resource, even if its block or its module is gone.
    pub fn inputs_of_the_resource(&self, address: &Address) -> Inputs {
        let mut walk = InputWalk::new(self, address);
        if let Some((module, block)) = self.blocks(address).last() {
            walk.read(&module, block);
        }
        walk.inputs.names.extend(self.inputs_of_keys(address).names);
        walk.inputs.names.extend(self.releases_of(address));
        walk.read_in(&[], &["provider"]);
        walk.inputs
    }

    /// Returns the inputs of each `count` and `for_each` that decides which instances there are.
    pub fn inputs_of_keys(&self, address: &Address) -> Inputs {
        let mut walk = InputWalk::new(self, address);
        for (module, block) in self.blocks(address) {
            for argument in ["count", "for_each"] {
                walk.read(&module, [&block[..], &[argument.to_owned()]].concat());
            }
        }
        walk.inputs
    }

    /// Returns the names of the `source` and `version` arguments of each module call around the object, and of
    /// Terragrunt's `terraform.source`.
    pub fn releases_of(&self, address: &Address) -> Vec<Name> {
        let calls = self.blocks(address).take(address.modules.len());
        let own = calls
            .flat_map(|(_, call)| ["source", "version"].map(|argument| [&call[..], &[argument.to_owned()]].concat()));
        own.chain(
            self.var_files
                .iter()
                .map(|file| vec![file.clone(), "terraform".into(), "source".into()]),
        )
        .collect()
    }

    /// Returns each module call on the way to an object, and then the object's own block. Each comes with the path of
    /// the module that contains it.
    pub fn blocks<'a>(&'a self, address: &'a Address) -> impl Iterator<Item = (Vec<String>, Name)> + 'a {
        (0..=address.modules.len()).map_while(|depth| {
            let module: Vec<String> = address.modules[..depth].iter().map(|call| call.name.clone()).collect();
            let names = address
                .modules
                .get(depth)
                .map_or([&*address.resource_type, &address.name], |call| ["module", &call.name]);
            Some((module.clone(), self.name_in(&module, &names)?))
        })
    }

    fn name_in(&self, module: &[String], names: &[&str]) -> Option<Name> {
        Some(
            [self.modules.get(module)?.as_str()]
                .iter()
                .chain(names)
                .map(|&name| name.to_owned())
                .collect(),
        )
    }
}

impl<'a> InputWalk<'a> {
    fn new(checkout: &'a CheckedOutCode, address: &'a Address) -> Self {
        let keys = address.keys().flatten().filter_map(|key| {
            if let Key::Name(name) = key {
                Some(name.as_str())
            } else {
                None
            }
        });
        Self {
            checkout,
            keys: keys.chain([checkout.workspace.as_str()]).collect(),
            seen: BTreeSet::new(),
            inputs: Inputs::default(),
        }
    }

    /// Follows the definitions at these names in a module. Returns true if there are any.
    fn read_in(&mut self, module: &[String], names: &[&str]) -> bool {
        self.checkout
            .name_in(module, names)
            .is_some_and(|name| self.read(module, name))
    }

    fn read(&mut self, module: &[String], name: Name) -> bool {
        let checkout = self.checkout;
        if self.seen.insert((module.to_vec(), name.clone())) {
            for (found, definition) in checkout.definitions.around(&name) {
                if let Some(depth) = (name.len()..found.len()).find(|&depth| self.keys.contains(&found[depth].as_str()))
                {
                    self.inputs.own_entries.insert(found[..=depth].to_vec());
                }
                self.inputs.has_outside_source |= definition.is_unpredictable;
                for text in &definition.files {
                    self.inputs.names.extend(
                        checkout
                            .files
                            .get(&(found[0].clone(), text.clone()))
                            .map(|file| vec![file.clone()]),
                    );
                }
                for reference in &definition.references {
                    self.follow(module, found, reference);
                }
            }
            self.inputs.names.insert(name.clone());
        }
        checkout.definitions.has(&name)
    }

    /// Follows one reference. `from` is the definition that holds it.
    fn follow(&mut self, module: &[String], from: &Name, reference: &Reference) {
        let beside = |names: &[String]| [&from[..1], names].concat();
        match reference.referent() {
            Some(Referent::Variable { name, path }) => {
                let path = [name].into_iter().chain(path.iter().map(String::as_str));
                if !self.follow_variable(module, name, &path.collect_vec()) && module.is_empty() {
                    self.inputs.open_variables.insert(name.to_owned());
                }
            }
            // We cannot follow a reference in a Terragrunt file, so the locals of all those files count as inputs.
            _ if self.checkout.var_files.contains(&from[0]) => {
                self.inputs.names.extend(
                    self.checkout
                        .var_files
                        .iter()
                        .map(|file| vec![file.clone(), "local".into()]),
                );
                self.inputs.has_outside_source = true;
            }
            Some(Referent::Local { name, path }) => {
                _ = self.read(module, [&beside(&["local".into(), name.into()]), path].concat())
            }
            Some(Referent::EachValue) => {
                _ = self.read(module, [&from[..from.len().min(3)], &["for_each".into()]].concat())
            }
            Some(Referent::Output { call, path }) => {
                let output = ["output"].into_iter().chain(path.iter().map(String::as_str));
                self.read_in(&[module, &[call.to_owned()]].concat(), &output.collect_vec());
            }
            Some(Referent::Block {
                names, is_data: true, ..
            }) => {
                self.read(module, beside(names));
                self.inputs.has_outside_source = true;
            }
            // A reference to another resource leads to that resource's argument. An attribute that the provider
            // computes needs no input: it only changes when that resource does, and is then unknown in the plan.
            Some(Referent::Block { names, attribute, .. })
                if self.checkout.definitions.0.contains_key(&beside(names)) =>
            {
                self.read(module, [beside(names), Vec::from_iter(attribute.cloned())].concat());
            }
            // These references, such as `path.module`, `count.index` and the variable of a `for`, need no definition.
            _ => {}
        }
    }

    /// Follows a variable, and returns true if a file sets its value. `path` starts with the variable's name.
    fn follow_variable(&mut self, module: &[String], variable: &str, path: &[&str]) -> bool {
        let mut is_set = false;
        if let Some((call, parent)) = module.split_last() {
            self.read_in(parent, &[&["module", call], path].concat());
            is_set = self
                .checkout
                .name_in(parent, &["module", call, variable])
                .is_some_and(|name| self.checkout.definitions.has(&name));
        }
        for file in self.checkout.var_files.iter().filter(|_| module.is_empty()) {
            let name: Name = [file.as_str(), "var"]
                .iter()
                .chain(path)
                .map(|&name| name.to_owned())
                .collect();
            is_set |= self.checkout.definitions.has(&name[..3]);
            self.read(module, name);
        }
        let is_given = module.is_empty() && self.checkout.given.contains(variable);
        !is_given && (is_set || self.read_in(module, &[&["var"], path].concat()))
    }
}
