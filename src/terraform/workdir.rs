//! A root module as the user would run it, and what its directory says about its state. Plain data, read once.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU16;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context as _, Result};
use fs_err as fs;

use crate::core::StateName;
use crate::platform::{Context, PrivateFile, Store, git, text};
use crate::terraform::binary::Binary;
use crate::terraform::command_line::{ApplyOptions, Flag, FlagName, Flags};
use crate::terraform::relay::{self, Reads};
use crate::terraform::release::Release;
use crate::terraform::root_record::{RootRecord, StoredPath};
use crate::terraform::state::{Backend, Location, backend};
use crate::terraform::terragrunt;

#[derive(Debug, Clone)]
pub struct Workdir {
    pub binary: Binary,
    /// Where the binary is started. It is kept apart from `chdir`, as `path.cwd` and version managers go by it.
    pub cwd: PathBuf,
    pub chdir: Option<PathBuf>,
    pub flags: Flags,
    pub options: ApplyOptions,
    pub stated: Stated,
    pub directory: PathBuf,
    pub data_directory: PathBuf,
    pub workspace: String,
    /// The backend that `init` recorded; `None` if the configuration has no backend block.
    pub backend: Option<Backend>,
    /// The file named by `-state`, where Terraform honours it: a remote backend silently does not.
    pub state_file: Option<PathBuf>,
    /// The file that holds the state; `None` for a remote backend.
    pub local_state: Option<PathBuf>,
    pub location: Location,
    pub terragrunt_unit: Option<PathBuf>,
    /// The first step that learns the release keeps it here, because asking for it means starting the binary.
    pub release: Arc<OnceLock<Release>>,
    pub plans: Arc<Plans>,
}

/// What all plans of one root in this process share, those of its side runs included.
#[derive(Debug, Default)]
pub struct Plans {
    /// The policy's parallelism, which is set once the policy has been read.
    pub parallelism: OnceLock<NonZeroU16>,
    pub reads: Arc<Reads>,
}

/// Settings of a root that the caller supplies, for example from a stored record or from Terragrunt. They take priority
/// over what the directory and the environment say.
#[derive(Debug, Clone, Default)]
pub struct Stated {
    pub workspace: Option<String>,
    pub data_directory: Option<PathBuf>,
    /// True if `-state` counts whatever the backend is, as it does for the `state` subcommands.
    pub binds_the_state_flag: bool,
    pub terragrunt_unit: Option<PathBuf>,
    /// True if Terragrunt has mocked the outputs of a dependency, so that an apply would plan something else.
    pub has_mock_inputs: bool,
}

impl Workdir {
    pub fn read(binary: Binary, cwd: &Path, chdir: Option<PathBuf>, flags: Flags) -> Result<Self> {
        Self::read_with(binary, cwd, chdir, flags, Stated::default())
    }

    pub fn read_with(binary: Binary, cwd: &Path, chdir: Option<PathBuf>, flags: Flags, stated: Stated) -> Result<Self> {
        let (context, options) = (&binary.context, ApplyOptions::of(&flags));
        let cwd = cwd
            .canonicalize()
            .with_context(|| format!("cannot enter {}", cwd.display()))?;
        let directory = cwd.join(chdir.as_deref().unwrap_or(Path::new("")));
        let directory = directory.canonicalize().unwrap_or(directory);
        let data_directory = stated
            .data_directory
            .clone()
            .map(OsString::from)
            .or_else(|| context.set_variable("TF_DATA_DIR"));
        let data_directory = directory.join(data_directory.unwrap_or(".terraform".into()));
        let workspace = selected_workspace(context, &stated, &data_directory);

        let backend = read_backend(&data_directory.join("terraform.tfstate"))?;
        let remote = backend.as_ref().filter(|backend| !backend.is_local());
        let state_file = options
            .state_file
            .as_ref()
            .filter(|_| remote.is_none() || stated.binds_the_state_flag)
            .map(|file| directory.join(file));
        let terragrunt_unit = stated
            .terragrunt_unit
            .clone()
            .or_else(|| terragrunt::unit_of(context, &directory));
        let (local_state, location) = match (remote, state_file.clone()) {
            (Some(remote), None) => (
                None,
                remote.location(&workspace, &|name| context.text_variable(name), |path| {
                    text::read_file(path).ok()
                }),
            ),
            (_, file) => {
                let file = file.unwrap_or_else(|| directory.join(backend::local_path(backend.as_ref(), &workspace)));
                let shown = as_in_any_checkout(&file, &directory, terragrunt_unit.as_deref());
                (
                    Some(file.clone()),
                    Location::of_file(&in_real_directory(file), &shown, &workspace),
                )
            }
        };
        Ok(Self {
            terragrunt_unit,
            release: Arc::default(),
            plans: Arc::default(),
            binary,
            cwd,
            chdir,
            flags,
            options,
            stated,
            directory,
            data_directory,
            workspace,
            backend,
            state_file,
            local_state,
            location,
        })
    }

    /// Reads the root that a record describes, with whatever backend it has now. `flags` add what a record may not
    /// hold.
    pub fn recorded(context: &Context, record: &RootRecord, flags: Flags) -> Result<Self> {
        let binary = Binary::at(context, record.binary_path.path())
            .map_or_else(|| Binary::named(context, &record.binary_name), Ok)?;
        // Callers such as Nebari delete their var-file on exit, and most states can be reached without it.
        let var_files = record
            .var_files
            .iter()
            .map(StoredPath::path)
            .filter(|file| record.directory().join(file).is_file());
        let state_file = record
            .state_file
            .iter()
            .map(|file| Flag::new(FlagName::State, file.path()));
        let flags = flags.after(
            var_files
                .map(|file| Flag::new(FlagName::VarFile, file))
                .chain(state_file),
        );
        let owned = |path: &StoredPath| path.path().to_owned();
        let stated = Stated {
            workspace: Some(record.location.workspace.clone()),
            data_directory: Some(owned(&record.data_directory)),
            binds_the_state_flag: record.state_file.is_some(),
            terragrunt_unit: record.terragrunt_unit.as_ref().map(owned),
            ..Stated::default()
        };
        Self::read_with(
            binary,
            record.cwd.path(),
            record.chdir.as_ref().map(owned),
            flags,
            stated,
        )
    }

    pub fn record(&self) -> RootRecord {
        let var_files = self.flags.named(FlagName::VarFile).filter(|flag| flag.file.is_none());
        RootRecord {
            binary_name: self.binary.name.clone(),
            binary_path: StoredPath::new(&self.binary.path),
            cwd: StoredPath::new(&self.cwd),
            chdir: self.chdir.as_deref().map(StoredPath::new),
            data_directory: StoredPath::new(&self.data_directory),
            state_file: self.state_file.as_deref().map(StoredPath::new),
            var_files: var_files
                .filter_map(|flag| Some(StoredPath::new(flag.value.as_ref()?.as_ref())))
                .collect(),
            terragrunt_unit: self.terragrunt_unit.as_deref().map(StoredPath::new),
            location: self.location.clone(),
        }
    }

    /// Returns a path by which this root's binary can open the file. A wrapper in Python or Node drops the descriptors
    /// that it inherits, so where there is no /proc, the file gets a real path if the binary is an unknown wrapper.
    pub fn path_of(&self, file: &PrivateFile) -> Result<PathBuf> {
        if PrivateFile::needs_inheriting()
            && relay::is_an_unknown_wrapper(&Store::of(self.context()), &self.binary.path)
        {
            file.give_it_a_name()?;
        }
        Ok(file.path())
    }

    /// Returns a copy with other flags. They must lead to the same state, since the directory is not read again.
    pub fn with_flags(&self, flags: Flags) -> Self {
        Self {
            options: ApplyOptions::of(&flags),
            flags,
            ..self.clone()
        }
    }

    /// Reads the directory again after a change of `chdir`, `flags` or `stated`, which may lead to another state.
    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Result<Self> {
        let mut root = self.clone();
        change(&mut root);
        Ok(Self {
            release: root.release,
            plans: root.plans,
            ..Self::read_with(root.binary, &root.cwd, root.chdir, root.flags, root.stated)?
        })
    }

    pub fn with_workspace(&self, workspace: Option<String>) -> Result<Self> {
        self.changed(|root| root.stated.workspace = workspace)
    }

    pub fn with_state_file(&self, file: &Path) -> Result<Self> {
        self.changed(|root| {
            root.flags = self
                .flags
                .without(FlagName::State)
                .then([Flag::new(FlagName::State, file)]);
            root.stated.binds_the_state_flag = true;
        })
    }

    /// Returns the environment that the binary runs in. For a Terragrunt unit, it is not our own.
    pub fn context(&self) -> &Context {
        &self.binary.context
    }

    pub fn state_name(&self) -> StateName {
        self.location.state_name()
    }

    /// Returns the directory that the user edits. Under Terragrunt that is the unit, and not the copy that Terraform
    /// runs in.
    pub fn home(&self) -> &Path {
        self.terragrunt_unit.as_deref().unwrap_or(&self.directory)
    }

    /// Reads the selected workspace again, since someone may select another while we wait at a prompt.
    pub fn workspace_now(&self) -> String {
        selected_workspace(self.context(), &self.stated, &self.data_directory)
    }

    pub fn may_run_remotely(&self) -> bool {
        self.backend.as_ref().is_some_and(Backend::may_run_remotely)
    }

    /// True if state locking is on and the backend supports it, so that a second writer would be kept out.
    pub fn is_locked_while_writing(&self) -> bool {
        self.options.locks
            && self
                .backend
                .as_ref()
                .is_none_or(|backend| backend.locks(&|name| self.context().text_variable(name)))
    }
}

fn selected_workspace(context: &Context, stated: &Stated, data_directory: &Path) -> String {
    let stated = stated
        .workspace
        .clone()
        .or_else(|| context.set_variable("TF_WORKSPACE")?.into_string().ok());
    let selected = || {
        Some(
            fs::read_to_string(data_directory.join("environment"))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    stated
        .or_else(selected)
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "default".into())
}

fn read_backend(record: &Path) -> Result<Option<Backend>> {
    let backend = match fs::read(record) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read
            .map_err(anyhow::Error::from)
            .and_then(|bytes| Backend::parse(&bytes)),
    };
    backend.with_context(|| format!("cannot read the backend record {}", record.display()))
}

/// Resolves the links in a file's directory. The file may not exist, and nor may the folders that it is to lie in.
fn in_real_directory(file: PathBuf) -> PathBuf {
    let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(file.strip_prefix(folder).ok()?));
    file.ancestors().skip(1).find_map(real).unwrap_or(file.clone())
}

/// Returns the file's path from the top of the repository, which is the same in every checkout. A path in Terragrunt's
/// copy counts as one in its unit.
pub fn as_in_any_checkout(file: &Path, directory: &Path, unit: Option<&Path>) -> PathBuf {
    let (home, relative) = (unit.unwrap_or(directory), file.strip_prefix(directory));
    let mut plain = PathBuf::new();
    for part in relative
        .map_or(file.to_owned(), |relative| home.join(relative))
        .components()
    {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    // A state file outside the repository keeps its absolute path, unless it was given relative to the root.
    let top = git::superproject(home).filter(|top| file.starts_with(directory) || plain.starts_with(top));
    top.and_then(|top| pathdiff::diff_paths(&plain, top)).unwrap_or(plain)
}
