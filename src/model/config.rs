//! The configuration that a plan was made from: its modules and blocks, and what each argument refers to.
//!
//! Plan JSON gives most of it, and the source files give the rest.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, PathBuf};

use serde_json::Value;

use crate::model::address::Address;
use crate::model::refactoring::Refactorings;
use crate::model::reference::Reference;
use crate::model::value::{attribute, is_within};

/// A configuration. `modules` is keyed by block path: `module.a.module.b.`, or empty for the root.
#[derive(Debug, Default)]
pub struct Config {
    pub modules: BTreeMap<String, Module>,
    pub refactorings: Refactorings,
    pub unread: Vec<UnreadFile>,
    /// The arguments of each provider block as plan JSON gives them, by its key.
    pub providers: BTreeMap<String, Value>,
}

/// A resource that has a new name in a local module. It is the same for each call of that module.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ModuleRename {
    pub directory: PathBuf,
    pub from: String,
    pub to: String,
}

/// A source file that could not be read. It may hold `moved` blocks, `removed` blocks and provisioners.
#[derive(Debug)]
pub struct UnreadFile {
    /// The file's module, as a key of `Config::modules`.
    pub module: String,
    pub path: String,
}

/// Where a provider is configured.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderBlock {
    /// The module that holds the block, as a key of `Config::modules`.
    pub module: String,
    pub name: String,
    pub alias: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Module {
    /// The `resource` and `data` blocks, keyed by `type.name` or `data.type.name`.
    pub resources: BTreeMap<String, ResourceBlock>,
    pub calls: BTreeMap<String, ResourceBlock>,
    pub variables: BTreeMap<String, Variable>,
    pub outputs: BTreeMap<String, ConfigExpression>,
    /// The local values, which are only known from the source files.
    pub locals: BTreeMap<String, ConfigExpression>,
}

#[derive(Debug, Clone, Default)]
pub struct ResourceBlock {
    /// The arguments by name. A nested block counts as one argument.
    pub arguments: BTreeMap<String, ConfigExpression>,
    /// The arguments inside nested blocks, by their dotted paths. Plan JSON omits dynamic blocks.
    pub nested_arguments: Vec<(String, ConfigExpression)>,
    /// The expression of `count` or `for_each`.
    pub repetition: Option<ConfigExpression>,
    pub depends_on: Vec<Reference>,
    /// The references in `replace_triggered_by`, which are only known from the source files.
    pub triggers: Vec<Reference>,
    pub provisioners: Vec<Provisioner>,
    /// The block's provider, as a key of `Config::providers`.
    pub provider: Option<String>,
    /// The `source` argument, if the block is a module call.
    pub source: Option<String>,
    /// The block's `file:line`. It is set only if the source file was read, and then `arguments` is complete.
    pub place: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Provisioner {
    /// The provisioner's type, such as `local-exec`.
    pub kind: String,
    /// Whether it has `when = destroy`, which is only known from the source files.
    pub runs_on_destroy: Option<bool>,
    pub refers_to_self: bool,
    pub place: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Variable {
    pub default: Option<Value>,
    pub sensitive: bool,
    /// True for an ephemeral variable, as the source files tell.
    /// The plan records its default, whatever value was given.
    pub ephemeral: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ConfigExpression {
    pub references: Vec<Reference>,
    pub constant: Option<Value>,
    /// True if the expression calls a function such as `timestamp`, which is only known from the source files.
    pub is_unpredictable: bool,
    pub place: Option<String>,
}

impl Config {
    /// Returns the key in `providers` of the object's provider. Early Terraform releases write an inherited provider as
    /// `MODULE:aws`, though its key is just `aws`.
    pub fn provider_key(&self, address: &Address) -> Option<&str> {
        let key = self.block(address)?.provider.as_deref()?;
        if self.providers.contains_key(key) {
            Some(key)
        } else {
            key.rsplit(':').next()
        }
    }

    pub fn provider_of(&self, address: &Address) -> Option<ProviderBlock> {
        let key = self.provider_key(address)?;
        let (module, local) = key
            .rsplit_once(':')
            .map_or((String::new(), key), |(module, local)| (format!("{module}."), local));
        let (name, alias) = local
            .split_once('.')
            .map_or((local, None), |(name, alias)| (name, Some(alias.to_owned())));
        // A module that only lists a provider in `required_providers` has a key for it too, but uses the root's block.
        let is_its_own = self.providers.get(key).is_some_and(Value::is_object);
        Some(ProviderBlock {
            module: if is_its_own { module } else { String::new() },
            name: name.to_owned(),
            alias,
        })
    }

    pub fn block(&self, address: &Address) -> Option<&ResourceBlock> {
        self.modules
            .get(&address.module_block())?
            .resources
            .get(&address.local_name())
    }

    /// The address of each `resource` and `data` block, without keys.
    pub fn resources(&self) -> Vec<Address> {
        let modules = self.modules.iter();
        let names = modules.flat_map(|(path, module)| module.resources.keys().map(move |name| format!("{path}{name}")));
        names.filter_map(|name| Address::parse(&name)).collect()
    }

    pub fn variable(&self, module: &str, name: &str) -> Option<&Variable> {
        self.modules.get(module)?.variables.get(name)
    }

    /// Returns an unreadable file in the object's module, or in a module around it.
    pub fn unread_file_over(&self, address: &Address) -> Option<&str> {
        let unread = self
            .unread
            .iter()
            .find(|file| address.module_block().starts_with(&file.module));
        unread.map(|file| file.path.as_str())
    }

    /// The module that calls `module`, and its call.
    pub fn caller<'a>(&'a self, module: &str) -> Option<(&'a str, &'a ResourceBlock)> {
        let (rest, name) = module.strip_suffix('.')?.rsplit_once('.')?;
        let (parent, found) = self.modules.get_key_value(rest.strip_suffix("module")?)?;
        Some((parent, found.calls.get(name)?))
    }

    /// True if the module lies in the root's own folder. A module beside that folder may be a copy of somebody else's.
    pub fn is_the_users_own(&self, module: &str) -> bool {
        self.sources_leading_to(module).all(|source| source.starts_with("./"))
    }

    /// True if the `module` block that calls this module is not inside a downloaded module, so the user can edit it.
    pub fn is_called_locally(&self, module: &str) -> bool {
        self.sources_leading_to(module)
            .skip(1)
            .all(|source| source.starts_with('.'))
    }

    /// Returns the module's directory relative to the root's, or `None` if the module is downloaded.
    pub fn local_directory(&self, module: &str) -> Option<PathBuf> {
        let sources: Vec<&str> = self.sources_leading_to(module).collect();
        let path: PathBuf = sources.iter().rev().collect();
        sources
            .iter()
            .all(|source| source.starts_with('.'))
            .then(|| path.components().filter(|part| *part != Component::CurDir).collect())
    }

    /// Returns the rename behind a move, if only a resource's name changes and it stands in a local module.
    pub fn rename_in_a_module(&self, from: &Address, to: &Address) -> Option<ModuleRename> {
        let is_a_rename = !from.modules.is_empty()
            && from.modules == to.modules
            && from.key == to.key
            && from.resource_type == to.resource_type
            && self.block(from).is_none();
        let directory = is_a_rename.then(|| self.local_directory(&from.module_block()))??;
        Some(ModuleRename {
            directory,
            from: from.local_name(),
            to: to.local_name(),
        })
    }

    /// Returns the `source` of the module's call, and of each call around that.
    fn sources_leading_to<'a>(&'a self, module: &str) -> impl Iterator<Item = &'a str> {
        let calls = std::iter::successors(self.caller(module), |(parent, _)| self.caller(parent));
        calls.map(|(_, call)| call.source.as_deref().unwrap_or_default())
    }

    /// Returns the defaults and literal inputs of sensitive variables.
    pub fn sensitive_constants(&self) -> impl Iterator<Item = &Value> {
        self.modules.iter().flat_map(move |(path, module)| {
            module
                .variables
                .iter()
                .filter(|(_, variable)| variable.sensitive)
                .flat_map(move |(name, variable)| {
                    let input = self
                        .caller(path)
                        .and_then(|(_, call)| call.arguments.get(name)?.constant.as_ref());
                    variable.default.iter().chain(input)
                })
        })
    }
}

impl ProviderBlock {
    /// Parses a provider's address in a state.
    /// The local name is taken to be the usual one, the last part of the source.
    pub fn in_a_state(address: &str) -> Option<Self> {
        let (module, rest) = address.split_once("provider[\"")?;
        let (source, alias) = rest.split_once("\"]")?;
        Some(Self {
            module: module.to_owned(),
            name: source.rsplit('/').next()?.to_owned(),
            alias: alias.strip_prefix('.').map(str::to_owned),
        })
    }
}

/// Formats the provider as a resource's `provider` argument names it, such as `aws.east`.
impl fmt::Display for ProviderBlock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

impl ResourceBlock {
    /// Returns the arguments that set the value at a dotted path, set a part of that value, or set something around it.
    pub fn arguments_along<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a ConfigExpression> {
        let name = attribute(path);
        let is_a_block = self
            .nested_arguments
            .iter()
            .any(|(nested, _)| attribute(nested) == name);
        let nested = self
            .nested_arguments
            .iter()
            .filter(move |(nested, _)| is_within(nested, path) || is_within(path, nested));
        nested
            .map(|(_, argument)| argument)
            .chain(self.arguments.get(name).filter(|_| !is_a_block))
    }
}

impl Provisioner {
    /// True if the provisioner may run on destroy. Plan JSON does not say, so without the source files a reference to
    /// `self` is taken as the sign: a destroy-time provisioner can refer to nothing else.
    pub fn may_run_on_destroy(&self) -> bool {
        self.runs_on_destroy.unwrap_or(self.refers_to_self)
    }
}
