//! A side run runs Terraform on the user's own configuration, but with a scratch state, so the real state is not
//! touched.
//!
//! Only the data directory is swapped. A copy of the directory would change `abspath(path.root)` and plan false
//! replacements, and `-state` is silently ignored by a remote backend.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;
use fs_err::os::unix::fs::symlink;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::core::Policy;
use crate::platform::{FileKind, Scratch, link_entries, link_with_ancestors, write_atomically};
use crate::terraform::command_line::{Flag, FlagName, Flags};
use crate::terraform::discover;
use crate::terraform::host::Host;
use crate::terraform::state::{State, local_path, state_file};
use crate::terraform::workdir::Workdir;

pub struct SideRun<'a> {
    host: Host<'a>,
    scratch: Scratch,
    pub root: Workdir,
    /// The root through which OpenTofu writes and reads the scratch state. It is set only if the state may be
    /// encrypted.
    keeper: Option<Workdir>,
    pub state_file: PathBuf,
}

impl<'a> SideRun<'a> {
    /// Sets up a side run of `real`, with no state yet.
    pub fn beside(host: Host<'a>, real: &Workdir) -> Result<Self> {
        let scratch = host.store.scratch()?;
        let (data, mut states) = (scratch.path().join("data"), scratch.path().join("states"));
        share_installation(&real.data_directory, &data)?;
        fs::write(data.join("environment"), &real.workspace)?;
        if let Some(backend) = &real.backend {
            // This backend record points to scratch files, but has the real record's hash. Terraform therefore takes it
            // for the configured backend, and does not ask for `init`.
            let config =
                json!({"path": states.join("terraform.tfstate"), "workspace_dir": states.join("terraform.tfstate.d")});
            let record = json!({"version": 3, "backend": {"type": "local", "hash": backend.hash, "config": config}});
            fs::write(data.join("terraform.tfstate"), record.to_string())?;
        }
        let mut root = real.changed(|root| {
            (root.stated.data_directory, root.flags) = (Some(data), real.flags.without(FlagName::State))
        })?;
        let mut keeper = may_encrypt(host, real)?.then(|| root.clone());
        if keeper.is_some() && real.backend.is_none() {
            // `state push` takes no `-state`, and without a backend it writes into the directory that it runs in.
            states = link_with_ancestors(&real.directory, &states, |name| {
                !name.as_encoded_bytes().starts_with(b"terraform.tfstate")
            })?;
            keeper = Some(root.changed(|keeper| {
                (keeper.flags, keeper.chdir) = (with_absolute_var_files(keeper), Some(states.clone()))
            })?);
        }
        let state_file = states.join(local_path(None, &real.workspace));
        fs::create_dir_all(state_file.with_file_name(""))?;
        match real.backend {
            // Checked first, because a push or an import must never reach the real backend.
            Some(_) => ensure!(
                host.runner.pull(&root)?.is_none(),
                "Terraform does not use the scratch backend"
            ),
            None => root = root.with_state_file(&state_file)?,
        }
        Ok(Self {
            host,
            scratch,
            root,
            keeper,
            state_file,
        })
    }

    pub fn write(&self, state: &State, policy: &Policy) -> Result<()> {
        ensure!(
            policy.automatic_backups,
            "this needs a copy of the state on disk, which `automatic = false` in the policy forbids"
        );
        self.write_for_a_backup(state)
    }

    /// Writes the scratch state without asking the policy, since the caller has decided that the state may be copied.
    pub fn write_for_a_backup(&self, state: &State) -> Result<()> {
        match &self.keeper {
            Some(keeper) => self.host.runner.push(keeper, state, None),
            None => Ok(fs::write(&self.state_file, &state.bytes)?),
        }
    }

    pub fn read(&self) -> Result<Option<State>> {
        match &self.keeper {
            Some(keeper) => self.host.runner.pull(keeper),
            None => state_file::read(&self.state_file),
        }
    }

    /// Adds the file `name` to a module. `module` is an address such as `module.a.`, or empty for the root module.
    ///
    /// The user's directory is not touched. A scratch directory takes its place, with a link to each of its entries.
    /// The root module's parent directories are mirrored too, so that a source such as `../modules` is still found.
    pub fn add_file(&mut self, module: &str, name: &str, text: &str) -> Result<()> {
        let mut directory = self.root.directory.clone();
        if !module.is_empty() {
            directory = self.stand_in_for(module)?;
        } else if !directory.starts_with(self.scratch.path().canonicalize()?) {
            directory = link_with_ancestors(&directory, &self.scratch.path().join("tree"), |_| true)?;
            self.root = self.root.changed(|root| root.chdir = Some(directory.clone()))?;
        }
        // Never write through a link, which would lead into the user's own directory.
        write_atomically(&directory.join(name), text.as_bytes(), FileKind::New)
    }

    fn stand_in_for(&self, module: &str) -> Result<PathBuf> {
        let path = self.root.data_directory.join("modules/modules.json");
        let key = module.split_terminator('.').skip(1).step_by(2).join(".");
        let (mut manifest, stand_in): (Value, _) = (
            serde_json::from_slice(&fs::read(&path)?)?,
            self.scratch.path().join(module),
        );
        let mut records = manifest["Modules"].as_array_mut().into_iter().flatten();
        let record = records
            .find(|record| record["Key"] == *key)
            .context("the module is not installed")?;
        link_entries(
            &self.root.directory.join(record["Dir"].as_str().unwrap_or_default()),
            &stand_in,
            |_| true,
        )?;
        record["Dir"] = json!(stand_in);
        fs::write(path, manifest.to_string())?;
        Ok(stand_in)
    }
}

pub fn may_encrypt(host: Host, root: &Workdir) -> Result<bool> {
    Ok(discover::uses_encryption(root.context(), &root.directory) && host.runner.release(root)?.is_tofu)
}

fn with_absolute_var_files(root: &Workdir) -> Flags {
    let absolute = |flag: &Flag| match &flag.value {
        Some(file) if flag.name == FlagName::VarFile && flag.file.is_none() => {
            Flag::new(FlagName::VarFile, root.directory.join(file))
        }
        _ => flag.clone(),
    };
    root.flags.iter().map(absolute).collect()
}

/// Makes the providers and modules that `init` has installed available in the scratch data directory.
fn share_installation(real: &Path, data: &Path) -> Result<()> {
    fs::create_dir_all(data.join("modules"))?;
    for installed in ["providers", "plugins"]
        .into_iter()
        .filter(|name| real.join(name).exists())
    {
        symlink(real.join(installed), data.join(installed))?;
    }
    if real.join("modules/modules.json").exists() {
        fs::copy(real.join("modules/modules.json"), data.join("modules/modules.json"))?;
    }
    Ok(())
}
