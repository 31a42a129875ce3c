//! What can be told about a directory from the files in it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{ModuleRecord, SourceFile, is_source_file};
use crate::platform::{Context, entries, text};
use crate::terraform::declarations::Declarations;
use crate::terraform::state::Backend;

pub fn has_configuration(directory: &Path) -> bool {
    source_files(directory).next().is_some()
}

pub fn source_files(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(directory)
        .filter(|path| is_source_file(&path.file_name().unwrap_or_default().to_string_lossy()) && !path.is_dir())
}

/// Returns the root modules in and below `top`. A root that is not initialised is recognised by its lock file. Hidden
/// directories are skipped, since they hold only caches.
pub fn roots_under(top: &Path) -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = Some(top.to_owned())
        .filter(|top| (is_initialised(top) || top.join(".terraform.lock.hcl").exists()) && has_configuration(top))
        .into_iter()
        .collect();
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with('.'))
    };
    let mut below: Vec<PathBuf> = entries(top)
        .filter(|path| path.is_dir() && !path.is_symlink() && !is_hidden(path))
        .collect();
    below.sort();
    roots.extend(below.iter().flat_map(|directory| roots_under(directory)));
    roots
}

/// Returns the sources on disk: the root's own, and those of the modules that `init` has installed.
pub fn sources(directory: &Path, data_directory: &Path) -> Vec<SourceFile> {
    let manifest = data_directory.join("modules/modules.json");
    let mut files = module_sources(directory, &root_module());
    match installed_modules(&manifest) {
        Some(modules) => {
            let called = modules.iter().filter(|module| !module.key.is_empty());
            files.extend(called.flat_map(|module| module_sources(directory, module)));
        }
        None if !manifest.exists() => {}
        None => files.push(SourceFile {
            module_key: String::new(),
            path: manifest.display().to_string(),
            text: None,
        }),
    }
    files
}

/// Returns each module as the names of the calls that lead to it, and its directory relative to the root.
pub fn module_directories(data_directory: &Path) -> Vec<(Vec<String>, String)> {
    let installed = installed_modules(&data_directory.join("modules/modules.json")).unwrap_or_default();
    let all = [root_module()]
        .into_iter()
        .chain(installed.into_iter().filter(|module| !module.key.is_empty()));
    all.map(|module| {
        (
            module.key.split_terminator('.').map(str::to_owned).collect(),
            module.dir,
        )
    })
    .collect()
}

fn installed_modules(manifest: &Path) -> Option<Vec<ModuleRecord>> {
    let mut manifest: serde_json::Value = serde_json::from_slice(&fs::read(manifest).ok()?).ok()?;
    let modules: Option<_> = serde_json::from_value(manifest.get_mut("Modules")?.take()).ok()?;
    Some(modules.unwrap_or_default())
}

fn root_module() -> ModuleRecord {
    ModuleRecord {
        key: String::new(),
        dir: ".".into(),
    }
}

fn module_sources(directory: &Path, module: &ModuleRecord) -> Vec<SourceFile> {
    let read = |path: PathBuf| {
        let shown = path.strip_prefix(directory).unwrap_or(&path).display().to_string();
        SourceFile {
            module_key: module.key.clone(),
            text: text::read_file(&path).ok(),
            path: shown,
        }
    };
    source_files(&directory.join(&module.dir)).map(read).collect()
}

/// Whether OpenTofu may encrypt this root's state, which `state pull` then gives in plain text.
pub fn uses_encryption(context: &Context, directory: &Path) -> bool {
    context.set_variable("TF_ENCRYPTION").is_some() || may_declare(directory, |found| found.has_encryption)
}

/// True if the root has a local state and may declare a backend. The first `init` after a backend block was added
/// offers to migrate without being asked, and then empties the local file.
pub fn has_gained_a_backend(directory: &Path) -> bool {
    ["terraform.tfstate", "terraform.tfstate.d"]
        .iter()
        .any(|name| directory.join(name).exists())
        && may_declare(directory, |found| found.backend.is_some())
}

fn may_declare(directory: &Path, has_it: fn(Declarations) -> bool) -> bool {
    module_sources(directory, &root_module())
        .iter()
        .any(|file| file.declarations().is_none_or(has_it))
}

/// True if `.terraform` or a local state exists. A root with no provider and no backend has no `.terraform`.
pub fn is_initialised(directory: &Path) -> bool {
    [".terraform", "terraform.tfstate", "terraform.tfstate.d"]
        .iter()
        .any(|name| directory.join(name).exists())
}

/// Returns the directories with sources in and below `top`. Terragrunt's caches count, as they hold the units' modules.
pub fn configurations_under(top: &Path) -> impl Iterator<Item = PathBuf> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') && !name.starts_with(".terragrunt-") || name == "node_modules";
        entry.file_type().is_dir() && (entry.depth() == 0 || !is_hidden)
    };
    let directories = walkdir::WalkDir::new(top)
        .into_iter()
        .filter_entry(is_entered)
        .flatten();
    directories
        .map(walkdir::DirEntry::into_path)
        .filter(|directory| has_configuration(directory))
}

/// Returns the backend as its block declares it, without what `-backend-config` may add.
pub fn declared_backend(directory: &Path) -> Option<Backend> {
    module_sources(directory, &root_module())
        .iter()
        .find_map(|file| file.declarations()?.backend)
}
