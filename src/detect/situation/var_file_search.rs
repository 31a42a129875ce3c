//! Finds the var-files that a run could have used.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::config::{Definitions, FileRole, add_file};
use crate::detect::situation::var_files::VarFile;
use crate::model::environment;
use crate::platform::{entries, text};
use crate::terraform::{Workdir, discover};

/// How far below a root its var-files are looked for, as in `envs/prod/eu.tfvars`.
const DEEPEST_VAR_FILE: usize = 3;

/// Returns the var-files in and below a root's directory, except those in other roots below it.
pub fn var_files_under(directory: &Path) -> Vec<PathBuf> {
    let var_files = files_under(directory).filter(|path| FileRole::of(path) == FileRole::VarFile);
    var_files.filter_map(|path| path.canonicalize().ok()).collect()
}

/// Returns the one file for `-backend-config` that is named for this environment, relative to the root's directory.
pub fn backend_file_of(directory: &Path, environment: &str) -> Option<PathBuf> {
    let is_the_one = |path: &PathBuf| {
        let name = path.to_string_lossy();
        name.contains("backend")
            && FileRole::of(path) != FileRole::Source
            && environment::words(&name).is_superset(&environment::words(environment))
    };
    let relative = files_under(directory)
        .filter(|path| path.is_file())
        .filter_map(|path| Some(path.strip_prefix(directory).ok()?.to_owned()));
    relative.filter(is_the_one).exactly_one().ok()
}

fn files_under(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(is_hidden || entry.file_type().is_dir() && discover::has_configuration(entry.path()))
    };
    let found = walkdir::WalkDir::new(directory)
        .max_depth(DEEPEST_VAR_FILE)
        .into_iter()
        .filter_entry(is_entered)
        .flatten();
    found.map(walkdir::DirEntry::into_path)
}

/// Reads the `used` var-files, and the others beside them: in the same folder, or of the same name in a sibling folder.
pub fn with_those_beside(root: &Workdir, used: &[PathBuf]) -> Vec<(PathBuf, VarFile)> {
    let mut paths: BTreeSet<PathBuf> = used.iter().cloned().collect();
    for (file, folder) in used.iter().filter_map(|file| Some((file, file.parent()?))) {
        paths.extend(
            entries(folder)
                .filter(|other| FileRole::of(other) == FileRole::VarFile || other.extension() == file.extension())
                .filter_map(|other| other.canonicalize().ok()),
        );
        let cousins = folder
            .parent()
            .into_iter()
            .flat_map(entries)
            .filter_map(|other| Some(other.join(file.file_name()?)));
        // If the used file lies directly in the root, the sibling folders are other roots, so their files are left out.
        paths.extend(
            cousins.filter(|cousin| cousin.is_file() && (cousin.starts_with(root.home()) || folder != root.home())),
        );
    }
    let read = |path: PathBuf| {
        let (mut all, mut values) = (Definitions::default(), BTreeMap::<String, BTreeSet<String>>::new());
        text::read_file(&path)
            .ok()
            .and_then(|text| add_file(&mut all, &path, FileRole::VarFile, &text));
        for (name, definition) in all.0 {
            values.entry(name[2].clone()).or_default().extend(definition.literals);
        }
        let shown = pathdiff::diff_paths(&path, root.home()).unwrap_or(path.clone());
        (
            path.clone(),
            VarFile {
                path: shown,
                values,
                is_used: used.contains(&path),
            },
        )
    };
    paths.into_iter().map(read).collect()
}
