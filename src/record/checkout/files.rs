//! Finds and reads the files that define a root: its modules' sources, its var-files, its Terragrunt files, and the data
//! files that its expressions read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::config::{CheckedOutCode, Definitions, FileRole, SourceFile, add_file, place};
use crate::platform::{entries, git, text};
use crate::terraform::{FlagName, Workdir, discover};

/// A file that an expression reads, as with `file()`, is ignored above this size. It is probably an archive or the
/// like, whose text means nothing.
const LARGEST_DATA_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub struct RootFiles {
    pub checkout: CheckedOutCode,
    /// The role of each file, except the modules' sources, which are found by their directory.
    pub roles: BTreeMap<PathBuf, FileRole>,
    /// The text of each file that could be read.
    pub contents: BTreeMap<PathBuf, String>,
    /// Each module directory that has an unreadable source file, and each other file that is unreadable. A definition
    /// that is not found in one of these places may still be there.
    pub unread: BTreeSet<String>,
    /// For each source file that is a symbolic link into another directory, maps the link's target to the link. Git
    /// reports edits under the target's path.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl RootFiles {
    /// Reads the root's files. `var_files` are the var-files that this run uses.
    pub fn read(root: &Workdir, var_files: &[PathBuf]) -> Self {
        let mut files = Self {
            checkout: CheckedOutCode::default(),
            roles: BTreeMap::new(),
            contents: BTreeMap::new(),
            unread: BTreeSet::new(),
            links: BTreeMap::new(),
        };
        let settings = terragrunt_files(root)
            .into_iter()
            .map(|path| (path, FileRole::Terragrunt));
        for (path, role) in settings.chain(var_files.iter().map(|path| (path.clone(), FileRole::VarFile))) {
            files.checkout.var_files.push(place(&path, role));
            files.add(&path, role);
        }
        let base = original_directory(root, &files.checkout.definitions);
        for (calls, directory) in discover::module_directories(&root.data_directory) {
            // Under Terragrunt the two directories differ. A local module is found from `base`, where the user edits
            // the root, and a downloaded module from the directory where Terraform runs.
            let Ok(directory) = base
                .join(&directory)
                .canonicalize()
                .or_else(|_| root.directory.join(directory).canonicalize())
            else {
                continue;
            };
            let place = directory.to_string_lossy().into_owned();
            if !files.checkout.modules.values().contains(&place) {
                entries(&directory)
                    .filter(|path| FileRole::of(path) == FileRole::Source)
                    .sorted()
                    .for_each(|path| files.add_source(&path));
            }
            files.checkout.modules.insert(calls, place);
        }
        files.add_data_files(&base);

        let flags = root
            .flags
            .named(FlagName::Var)
            .filter_map(|flag| Some(flag.value.as_ref()?.to_string_lossy().split_once('=')?.0.to_owned()));
        let variables = root
            .context()
            .variable_names()
            .filter_map(|name| Some(name.to_str()?.strip_prefix("TF_VAR_")?.to_owned()));
        files.checkout.given = flags.chain(variables).collect();
        files.checkout.workspace = root.workspace.clone();
        files
    }

    /// Returns git pathspecs for the root's files. They also match source files that another branch may have added.
    pub fn patterns(&self) -> Vec<PathBuf> {
        let directories = self.checkout.modules.values().unique().map(Path::new);
        let sources = directories
            .cartesian_product(["*.tf", "*.tofu", "*.tf.json", "*.tofu.json"])
            .map(|(directory, name)| directory.join(name));
        sources
            .chain(self.roles.keys().chain(self.links.keys()).cloned())
            .collect()
    }

    /// Returns a copy with the sources from a saved plan in place of those on the disk.
    pub fn with_sources(&self, mut packed: Vec<SourceFile>) -> Self {
        let mut files = self.clone();
        packed.sort_by(|one, other| one.path.cmp(&other.path));
        files.contents.retain(|path, _| self.roles.contains_key(path));
        files.checkout.definitions = files.definitions_in(|_| true);
        for (calls, place) in self.checkout.modules.iter().unique_by(|(_, place)| *place) {
            for file in packed.iter().filter(|file| file.module_key == calls.join(".")) {
                let name = Path::new(&file.path).file_name().unwrap_or_default();
                files.add_text(&Path::new(place).join(name), FileRole::Source, file.text.clone());
            }
        }
        files
    }

    /// Returns the definitions in the files that `is_wanted` accepts.
    pub fn definitions_in(&self, is_wanted: impl Fn(&PathBuf) -> bool) -> Definitions {
        let mut definitions = Definitions::default();
        for (path, text) in self.contents.iter().filter(|(path, _)| is_wanted(path)) {
            add_file(&mut definitions, path, self.role_of(path), text);
        }
        definitions
    }

    pub fn role_of(&self, path: &Path) -> FileRole {
        self.roles.get(path).copied().unwrap_or(FileRole::Source)
    }

    fn add_source(&mut self, path: &Path) {
        let target = path
            .canonicalize()
            .ok()
            .filter(|target| target.parent() != path.parent());
        self.links.extend(target.map(|target| (target, path.to_owned())));
        self.add(path, FileRole::Source);
    }

    fn add(&mut self, path: &Path, role: FileRole) {
        if role != FileRole::Source {
            self.roles.insert(path.to_owned(), role);
        }
        if path.exists() {
            self.add_text(path, role, text::read_file(path).ok());
        }
    }

    fn add_text(&mut self, path: &Path, role: FileRole, text: Option<String>) {
        match text.filter(|text| add_file(&mut self.checkout.definitions, path, role, text).is_some()) {
            Some(text) => drop(self.contents.insert(path.to_owned(), text)),
            None => drop(self.unread.insert(place(path, role))),
        }
    }

    fn add_data_files(&mut self, base: &Path) {
        let named = self
            .checkout
            .definitions
            .0
            .iter()
            .flat_map(|(name, definition)| definition.files.iter().map(|text| (name[0].clone(), text.clone())));
        for (place, text) in named.collect::<BTreeSet<_>>() {
            let paths = [Path::new(&place), base].map(|from| from.join(text.trim_start_matches('/')).canonicalize());
            let is_small = |path: &PathBuf| {
                path.metadata()
                    .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_DATA_FILE)
            };
            if let Some(path) = paths
                .into_iter()
                .flatten()
                .find(|path| is_small(path) && FileRole::of(path) == FileRole::Data)
            {
                if !self.roles.contains_key(&path) {
                    self.add(&path, FileRole::Data);
                }
                self.checkout
                    .files
                    .insert((place, text), path.to_string_lossy().into_owned());
            }
        }
    }
}

/// Returns the Terragrunt files in the unit's directory and above it, which the unit may include.
fn terragrunt_files(root: &Workdir) -> Vec<PathBuf> {
    let Some((unit, top)) = root
        .terragrunt_unit
        .as_ref()
        .and_then(|unit| Some((unit, git::top(unit)?)))
    else {
        return Vec::new();
    };
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let files = unit
        .ancestors()
        .take_while(|directory| directory.starts_with(top))
        .flat_map(entries);
    files
        .filter(|path| FileRole::of(path) == FileRole::Terragrunt && !is_hidden(path))
        .collect()
}

/// Returns the directory where the user edits the root. Terragrunt runs a copy of the unit or of its `source`.
fn original_directory(root: &Workdir, settings: &Definitions) -> PathBuf {
    let Some(unit) = &root.terragrunt_unit else {
        return root.directory.clone();
    };
    // A `source` such as `"${get_repo_root()}/modules/vpc"` is not evaluated. Such functions return some directory
    // above the unit, so the literal path at the end is tried from each of those directories.
    let sources = settings
        .0
        .iter()
        .filter(|(name, _)| name[1..] == ["terraform", "source"]);
    let paths = sources.filter_map(|(_, source)| source.text.rsplit('"').nth(1).filter(|path| !path.is_empty()));
    let candidates = paths.flat_map(|path| {
        unit.ancestors()
            .map(move |from| from.join(path.trim_start_matches('/')))
            .chain([path.into()])
    });
    let mut candidates = candidates
        .chain([unit.clone()])
        .filter(|directory| directory.is_absolute() && discover::has_configuration(directory));
    candidates.next().unwrap_or_else(|| root.directory.clone())
}

/// Returns the `-var-file` files and those that Terraform loads by itself. Symlinks are resolved to the real names.
pub fn var_files_in_use(root: &Workdir) -> Vec<PathBuf> {
    let flags = root.flags.named(FlagName::VarFile).filter(|flag| flag.file.is_none());
    let named = flags.filter_map(|flag| Some(root.directory.join(flag.value.as_ref()?)));
    let all = entries(root.home())
        .filter(|path| is_loaded_unasked(path))
        .sorted()
        .chain(named);
    all.filter_map(|path| path.canonicalize().ok())
        .map(|path| as_the_user_has_it(root, path))
        .unique()
        .collect()
}

/// Maps a file in Terragrunt's working copy to the unit's own file, if there is one.
fn as_the_user_has_it(root: &Workdir, path: PathBuf) -> PathBuf {
    let own = path
        .strip_prefix(&root.directory)
        .map(|inside| root.home().join(inside));
    own.ok().filter(|own| own.exists()).unwrap_or(path)
}

pub fn is_loaded_unasked(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}
