//! Checks whether a root's providers can go through the relay, which serves their schemas from a cache. Each error is a
//! reason why they cannot, worded for `doctor`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use prost::Message;
use tempfile::TempDir;

use crate::config::SourceFile;
use crate::platform::{Context, Store, TEMPORARY_PREFIX, entries, interrupt, text};
use crate::terraform::cli_configuration::CLI_CONFIGURATION;
use crate::terraform::relay::descriptors::Reservation;
use crate::terraform::relay::launcher::{self, Launch, ProviderEnvironment};
use crate::terraform::relay::package::Package;
use crate::terraform::relay::provider::{self, ProviderRecipe};
use crate::terraform::relay::provider_schema::Schemas;
use crate::terraform::relay::second_try::{REATTACH, UntriedBinary};
use crate::terraform::run::command;
use crate::terraform::workdir::Workdir;
use crate::terraform::{discover, lock_file};

/// A socket's whole path has to fit into about 100 bytes.
const LONGEST_TEMPORARY_DIRECTORY: usize = 60;

const SWITCH: &str = "TFGUARD_SCHEMA_CACHE";
/// The relay speeds up only a provider whose executable has at least this many bytes, such as Kubernetes. Utility
/// providers such as `random` are half this size, and load quickly anyway.
const SMALLEST_WORTH_RELAYING: u64 = 60_000_000;
/// Variables with these prefixes differ from one terminal or run to the next, and no schema depends on them.
const INCIDENTAL_VARIABLES: [&str; 15] = [
    "TF_CLI_ARGS",
    "TFGUARD_",
    "TF_VAR_",
    "TF_IN_AUTOMATION",
    "TF_DATA_DIR",
    "TF_WORKSPACE",
    "TF_INPUT",
    "TERM",
    "TMUX",
    "SSH_",
    "XDG_",
    "SHLVL",
    "OLDPWD",
    "NO_COLOR",
    "_",
];

pub struct Survey {
    /// Every provider in the lock file is relayed, even a small one. A provider that Terraform started itself would
    /// inherit `TF_REATTACH_PROVIDERS`, and pass our sockets on to any Terraform that it runs.
    pub providers: Vec<Served>,
    pub sources: Vec<SourceFile>,
    pub sockets: TempDir,
    pub descriptors: Reservation,
    pub untried: Option<UntriedBinary>,
}

pub struct Served {
    pub recipe: ProviderRecipe,
    pub schemas: Schemas,
}

/// What a command loads schemas for.
#[derive(Clone, Copy)]
pub enum RelayedStep<'a> {
    /// A plan, or another command that reads the sources and the state.
    Plan,
    Validate,
    /// A `show` of the saved plan with these bytes.
    Show(&'a [u8]),
    /// An `apply` of the saved plan with these bytes, which touches no object.
    Apply(&'a [u8]),
    Pull,
}

/// Returns the names of the providers that a plan here would have relayed.
pub fn explain(store: &Store, root: &Workdir) -> Result<String> {
    let survey = Survey::of(store, root, &command::step(root, &root.binary, []), RelayedStep::Plan)?;
    Ok(survey
        .providers
        .iter()
        .map(|served| served.recipe.package.locked.name())
        .join(", "))
}

fn packages(root: &Workdir) -> Result<Vec<Package>> {
    let lock = text::read_file(&root.directory.join(".terraform.lock.hcl"))
        .ok()
        .context("there is no lock file")?;
    let locked = lock_file::parse(&lock).context("the lock file cannot be read")?;
    locked
        .iter()
        .map(|locked| Package::find(locked, &root.data_directory))
        .collect()
}

impl Survey {
    /// Checks that the step can be relayed. The cheap checks come first, so that a root which the relay cannot speed up
    /// is not slowed down.
    pub fn of(store: &Store, root: &Workdir, command: &Command, step: RelayedStep) -> Result<Self> {
        let (context, directory) = (root.context(), &root.directory);
        let switch = context.text_variable(SWITCH).unwrap_or_default();
        ensure!(switch != "0", "{SWITCH}=0 is set");
        let saves_a_refresh = matches!(step, RelayedStep::Plan) && root.plans.reads.is_reuse_expected();
        let is_worth_it =
            |package: &Package| switch == "always" || saves_a_refresh || package.size >= SMALLEST_WORTH_RELAYING;
        let packages = packages(root)?;
        let locked = packages.iter().map(|package| package.locked.clone()).collect_vec();
        ensure!(
            packages.iter().any(is_worth_it),
            "its providers are small, and quick without it"
        );
        ensure_nothing_else_uses_the_providers(root)?;
        let sources = discover::sources(directory, &root.data_directory);
        lock_file::ensure_satisfied(&locked, &sources)?;
        let descriptors = Reservation::for_root(locked.len(), &sources)?;

        interrupt::listen();
        let sockets = socket_directory(context)?;
        let Launch { environment, untried } =
            launcher::find(root, store, command, !matches!(step, RelayedStep::Show(_)))?;
        let environment = Arc::new(environment);
        let serve = |package| {
            let recipe = ProviderRecipe {
                package,
                environment: environment.clone(),
                directory: directory.clone(),
                sockets: sockets.path().to_owned(),
            };
            Served::new(store, recipe, step)
        };
        let providers: Vec<Served> = packages.into_iter().map(serve).collect::<Result<_>>()?;
        let gains = |served: &Served| is_worth_it(&served.recipe.package) && served.schemas.schema.is_some();
        ensure!(
            saves_a_refresh || providers.iter().any(gains),
            "its providers are too old to work from a cached schema"
        );
        Ok(Self {
            providers,
            sources,
            sockets,
            descriptors,
            untried,
        })
    }
}

impl Served {
    fn new(store: &Store, recipe: ProviderRecipe, step: RelayedStep) -> Result<Self> {
        let recall = |key: String, make: &dyn Fn() -> Result<Vec<u8>>| match step {
            // A pull needs no schema, so it gains nothing from filling the cache.
            RelayedStep::Pull => store.cached(&key).context("the cache is cold"),
            _ => store.cached_or(&key, make),
        };
        let package = &recipe.package;
        let hash = recall(format!("package {:?}", package.files), &|| Ok(package.hash()?.into()))?;
        let hash = String::from_utf8(hash)?;
        ensure!(
            package.locked.hashes.contains(&hash),
            "{} does not match the lock file",
            package.locked.name()
        );
        let key = format!("schema {hash} {}", schema_inputs(&recipe.environment));
        let schemas = recall(key, &|| Ok(provider::ask_for_schemas(&recipe)?.encode_to_vec()))?;
        Ok(Self {
            schemas: Schemas::decode(&schemas[..])?,
            recipe,
        })
    }
}

/// Returns the environment's part of a schema's cache key. A required argument turns optional when a variable supplies
/// its default, and a feature switch can change anything. So the key has each variable's name, and its value only if
/// the variable looks like an on/off or feature switch, and so holds no secret.
fn schema_inputs(environment: &ProviderEnvironment) -> String {
    let mut inputs = Vec::new();
    for (name, value) in environment {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy().to_lowercase());
        let is_switch = ["true", "false", "1", "0", "yes", "no", "on", "off", "t", "f"].contains(&&*value)
            || ["BETA", "FEATURE", "EXPERIMENT", "PREVIEW"]
                .iter()
                .any(|word| name.contains(word));
        if !value.is_empty() && !INCIDENTAL_VARIABLES.iter().any(|start| name.starts_with(start)) {
            inputs.push(format!("{name}={}", if is_switch { &value } else { "" }));
        }
    }
    inputs.join("\n")
}

fn ensure_nothing_else_uses_the_providers(root: &Workdir) -> Result<()> {
    let context = root.context();
    for name in [REATTACH, "TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"] {
        ensure!(context.set_variable(name).is_none(), "{name} is set");
    }
    if let Some(backend) = &root.backend {
        ensure!(
            !backend.may_run_remotely() && backend.kind != "state_store",
            "the {} backend may run the plan elsewhere",
            backend.kind
        );
    }
    for file in cli_configurations(context)
        .into_iter()
        .filter(|file| file.exists() && !file.is_dir())
    {
        let text = text::read_file(&file).with_context(|| format!("{} may have dev_overrides", file.display()))?;
        ensure!(!text.contains("dev_overrides"), "{} has dev_overrides", file.display());
    }
    Ok(())
}

/// Returns every file that Terraform or OpenTofu may read its CLI configuration from.
fn cli_configurations(context: &Context) -> Vec<PathBuf> {
    let variable = |name| context.set_variable(name).map(PathBuf::from);
    if let Some(only) = variable(CLI_CONFIGURATION).or_else(|| variable("TERRAFORM_CONFIG")) {
        return vec![only];
    }
    let home = context.home().unwrap_or_default();
    let folders = [
        Some(home.join(".terraform.d")),
        variable("XDG_CONFIG_HOME").map(|path| path.join("opentofu")),
    ];
    let in_folders = folders.into_iter().flatten().flat_map(|folder| entries(&folder));
    in_folders
        .chain([home.join(".terraformrc"), home.join(".tofurc")])
        .collect()
}

/// Makes a directory that only its owner can enter, since credentials pass through the sockets unencrypted.
fn socket_directory(context: &Context) -> Result<TempDir> {
    let usual = std::path::absolute(context.temporary_directory())?;
    let is_usable = usual
        .to_str()
        .is_some_and(|path| path.len() <= LONGEST_TEMPORARY_DIRECTORY);
    let parent = if is_usable { &usual } else { Path::new("/tmp") };
    Ok(tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)?)
}
