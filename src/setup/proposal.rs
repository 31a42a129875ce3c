//! For `init`: finds the environments that a repository's roots, var-files, backend files, workspaces and Terragrunt
//! units suggest, and writes their tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::config::{Definitions, FileRole, add_file};
use crate::detect::{backend_file_of, var_files_under};
use crate::model::{environment, is_an_environment};
use crate::platform::{entries, text};
use crate::record::is_loaded_unasked;
use crate::terraform::{
    Backend, Location, as_in_any_checkout, discover, local_path, local_workspaces, terragrunt, units,
};

/// What has been found for one environment, in all roots.
#[derive(Default)]
pub struct Proposal {
    pub states: BTreeSet<String>,
    var_files: BTreeSet<String>,
    backend_config: BTreeSet<String>,
    workspace: Option<String>,
}

pub fn under(top: &Path) -> BTreeMap<String, Proposal> {
    let mut found = BTreeMap::<String, Proposal>::new();
    let units = units::under(top);
    for unit in &units {
        let path = unit.strip_prefix(top).unwrap_or(unit);
        // A unit's state key usually contains the unit's path, but the prefix is unknown, so the pattern starts with
        // `*/`. A local state whose path starts with the environment's name needs no such wildcard.
        if let Some(name) = name_in(path) {
            let is_local = !unit
                .ancestors()
                .take_while(|folder| folder.starts_with(top))
                .any(has_a_remote_backend);
            let start = if is_local && path.starts_with(&name) {
                "local "
            } else {
                "*/"
            };
            found
                .entry(name.clone())
                .or_default()
                .states
                .insert(format!("{start}{name}/*"));
        }
    }
    for root in discover::configurations_under(top).filter(|root| !terragrunt::is_copy(root) && !units.contains(root)) {
        add_root(&mut found, top, &root);
    }
    found.retain(|_, proposal| !proposal.states.is_empty());
    // If two environments seem to share a state, the real state is chosen in a way that no file shows. Drop both.
    let counts = found.values().flat_map(|proposal| proposal.states.clone()).counts();
    found.retain(|_, proposal| proposal.states.iter().all(|state| counts[state] == 1));
    found
}

/// Returns the tables as TOML, with the keys that only the team can choose as comments.
pub fn as_toml(proposals: &BTreeMap<String, Proposal>) -> String {
    let list = |key: &str, all: &BTreeSet<String>| match all
        .iter()
        .map(|text| toml::Value::from(text.as_str()).to_string())
        .collect_vec()[..]
    {
        [] => String::new(),
        [ref only] => format!("{key} = [{only}]\n"),
        ref several => format!("{key} = [\n  {},\n]\n", several.join(",\n  ")),
    };
    let table = |(name, proposal): (&String, &Proposal)| {
        let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let key = if is_bare {
            name.clone()
        } else {
            toml::Value::from(name.as_str()).to_string()
        };
        let workspace: String = proposal
            .workspace
            .iter()
            .map(|name| format!("workspace = {}\n", toml::Value::from(name.as_str())))
            .collect();
        let choices = if environment::words(name).contains("prod") {
            include_str!("starter_for_prod.toml")
        } else {
            ""
        };
        format!(
            "[environment.{key}]\n{}{}{}{workspace}{choices}\n",
            list("state", &proposal.states),
            list("var_files", &proposal.var_files),
            list("backend_config", &proposal.backend_config)
        )
    };
    proposals.iter().map(table).collect()
}

fn add_root(found: &mut BTreeMap<String, Proposal>, top: &Path, root: &Path) {
    let declared = discover::declared_backend(root);
    let mut files = BTreeMap::<String, Vec<PathBuf>>::new();
    for file in var_files_under(root).iter().filter(|file| !is_loaded_unasked(file)) {
        let path = pathdiff::diff_paths(file, root).unwrap_or_default();
        if !path.to_string_lossy().contains("backend") {
            let name = name_in(&path).unwrap_or_else(|| environment::of_var_file(&path.to_string_lossy()));
            files.entry(name).or_default().push(path);
        }
    }
    let folders = entries(&root.join(local_workspaces(declared.as_ref())));
    let workspaces: BTreeSet<String> = folders
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()))
        .collect();
    for workspace in workspaces.iter().filter(|name| environment::named_in(name).is_some()) {
        files.entry(workspace.clone()).or_default();
    }
    let reads_the_workspace = discover::source_files(root)
        .any(|file| text::read_file(&file).is_ok_and(|text| text.contains("terraform.workspace")));
    let mut has_several = false;
    for (name, var_files) in files {
        let backend_file = backend_file_of(root, &name).filter(|_| declared.is_some());
        let is_a_workspace = workspaces.contains(&name)
            || backend_file.is_none() && reads_the_workspace && environment::named_in(&name).is_some();
        // Skip a name with neither a backend file nor a workspace. Its var-files are shared by all environments, or
        // belong to a state that no file names.
        if backend_file.is_none() && !is_a_workspace {
            continue;
        }
        let backend = declared
            .clone()
            .map(|backend| with_settings(backend, backend_file.as_ref().map(|file| root.join(file))));
        let proposal = found.entry(name.clone()).or_default();
        proposal.states.insert(state_name(
            root,
            backend,
            if is_a_workspace { &name } else { "default" },
        ));
        proposal
            .var_files
            .extend(var_files.iter().map(|file| file.display().to_string()));
        proposal
            .backend_config
            .extend(backend_file.map(|file| file.display().to_string()));
        proposal.workspace = proposal.workspace.take().or(is_a_workspace.then_some(name));
        has_several = true;
    }
    let is_a_root = declared.is_some() || discover::is_initialised(root) || root.join(".terraform.lock.hcl").exists();
    if let Some(name) = name_in(root.strip_prefix(top).unwrap_or(root)).filter(|_| is_a_root && !has_several) {
        let backend_file = backend_file_of(root, "").map(|file| root.join(file));
        let backend = declared.map(|backend| with_settings(backend, backend_file));
        found
            .entry(name)
            .or_default()
            .states
            .insert(state_name(root, backend, "default"));
    }
}

/// Returns the innermost part of a path that is named for an environment, such as `prod-eu` in `envs/prod-eu/a.tfvars`.
fn name_in(path: &Path) -> Option<String> {
    let mut parts = path.iter().rev().filter_map(|part| {
        part.to_str()?
            .split('.')
            .find(|piece| environment::words(piece).iter().any(|word| is_an_environment(word)))
    });
    parts.next().map(str::to_owned)
}

/// Adds the settings of a file for `-backend-config` to those of the `backend` block.
fn with_settings(mut backend: Backend, file: Option<PathBuf>) -> Backend {
    let mut settings = Definitions::default();
    if let Some((file, text)) = file.and_then(|file| Some((file.clone(), text::read_file(&file).ok()?))) {
        add_file(&mut settings, &file, FileRole::VarFile, &text);
    }
    for (name, definition) in settings.0 {
        backend.config[&name[2]] = definition.literals.concat().into();
    }
    backend
}

fn state_name(root: &Path, backend: Option<Backend>, workspace: &str) -> String {
    match backend.as_ref().filter(|backend| !backend.is_local()) {
        Some(remote) => remote.location(workspace, &|_| None, |_| None),
        None => {
            let file = root.join(local_path(backend.as_ref(), workspace));
            Location::of_file(&file, &as_in_any_checkout(&file, root, None), workspace)
        }
    }
    .to_string()
}

fn has_a_remote_backend(folder: &Path) -> bool {
    let mut files = entries(folder).filter(|file| file.extension().is_some_and(|extension| extension == "hcl"));
    files.any(|file| text::read_file(&file).is_ok_and(|text| text.contains("backend") && !text.contains("\"local\"")))
}
