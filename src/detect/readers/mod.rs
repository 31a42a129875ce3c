//! Searches a repository for the roots that read an output which a plan takes away.

mod matching;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::{Body, FileRole, parse_file};
use crate::core::Plan;
use crate::detect::run_facts::Reader;
use crate::platform::{git, text};
use crate::terraform::Workdir;

pub use matching::{Other, OutputSource};

const UNIT_FILE: &str = "terragrunt.hcl";

struct CandidateFile {
    path: PathBuf,
    text: String,
}

pub fn of(root: &Workdir, plan: &Plan) -> Vec<Reader> {
    let outputs = matching::outputs_at_risk(plan);
    let Some(top) = git::superproject(root.home()).filter(|_| !outputs.is_empty()) else {
        return Vec::new();
    };
    let source = OutputSource {
        backend: root.backend.as_ref().map_or("local", |backend| &backend.kind),
        settings: root.backend.as_ref().map_or(&Value::Null, |backend| &backend.config),
        workspace: &root.workspace,
        file: root.local_state.as_deref(),
        terragrunt_unit: root.terragrunt_unit.as_deref(),
    };
    let by_directory = files_under(top);
    let is_included = |file: &&CandidateFile| {
        file.path.extension().is_some_and(|ending| ending == "hcl") && !file.path.ends_with(UNIT_FILE)
    };
    let shared: Vec<&CandidateFile> = by_directory
        .values()
        .flatten()
        .filter(is_included)
        .filter(|file| file.may_read())
        .collect();
    let reader = |(directory, own): (&PathBuf, &Vec<CandidateFile>)| {
        let unit = own.iter().find(|file| file.path.ends_with(UNIT_FILE));
        let included = shared
            .iter()
            .copied()
            .filter(|file| unit.is_some_and(|unit| unit.names(file)));
        let files: Vec<&CandidateFile> = own.iter().filter(|file| !is_included(file)).chain(included).collect();
        if directory == root.home() || !files.iter().any(|file| file.may_read()) {
            return None;
        }
        let bodies: Vec<Body> = files.iter().filter_map(|file| file.body()).collect();
        let (outputs, certain) = Other {
            directory,
            bodies: bodies.iter().collect(),
        }
        .reads(&source, &outputs)?;
        let inside = directory.strip_prefix(top).ok()?.display().to_string();
        Some(Reader {
            root: if inside.is_empty() { ".".into() } else { inside },
            outputs,
            certain,
        })
    };
    by_directory.iter().filter_map(reader).collect()
}

/// Reads the Terraform and Terragrunt files under `top`. Hidden directories hold only caches, so they are skipped.
fn files_under(top: &Path) -> BTreeMap<PathBuf, Vec<CandidateFile>> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && name != "node_modules"
    };
    let mut found = BTreeMap::<PathBuf, Vec<CandidateFile>>::new();
    for entry in walkdir::WalkDir::new(top)
        .into_iter()
        .filter_entry(is_entered)
        .flatten()
    {
        let path = entry.into_path();
        if matches!(FileRole::of(&path), FileRole::Source | FileRole::Terragrunt)
            && path.is_file()
            && let (Some(directory), Ok(text)) = (path.parent(), text::read_file(&path))
        {
            found
                .entry(directory.to_owned())
                .or_default()
                .push(CandidateFile { path, text });
        }
    }
    found
}

impl CandidateFile {
    fn may_read(&self) -> bool {
        self.text.contains("terraform_remote_state") || self.text.contains("dependency")
    }

    fn names(&self, other: &Self) -> bool {
        other
            .path
            .file_name()
            .is_some_and(|name| self.text.contains(&*name.to_string_lossy()))
    }

    fn body(&self) -> Option<Body> {
        parse_file(&self.path.to_string_lossy(), &self.text)
    }
}
