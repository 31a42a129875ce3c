//! Works out which roots, and which state, a command's arguments mean.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::model::{Failure, some_of};
use crate::platform::{Context, Store};
use crate::terraform::command_line::{Flags, Role, env_args, flags};
use crate::terraform::host::Host;
use crate::terraform::product::binary_for;
use crate::terraform::root_record::RootRecord;
use crate::terraform::terragrunt::{self, units};
use crate::terraform::workdir::Workdir;
use crate::terraform::{discover, variables};

pub struct Planning {
    pub recursive: bool,
    pub jobs: NonZeroUsize,
    /// Reach each directory by `-chdir`, instead of entering it.
    pub chdir: bool,
    pub terraform: Terraform,
}

/// Which binary to run, and the Terraform flags to pass to it.
#[derive(Default)]
pub struct Terraform {
    pub binary: Option<String>,
    pub arguments: Vec<OsString>,
}

impl Planning {
    /// Returns the targets as given or, with `--recursive`, the roots in and below them.
    pub fn expand(&self, host: Host, targets: &[PathBuf]) -> Result<Vec<PathBuf>> {
        self.expand_but_for(host, targets, &[])
    }

    /// Works like `expand`, but `--recursive` leaves out the roots in `taken`, which the caller handles itself.
    pub fn expand_but_for(&self, host: Host, targets: &[PathBuf], taken: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let targets = if targets.is_empty() {
            &[PathBuf::from(".")]
        } else {
            targets
        };
        let mut found = Vec::new();
        for target in targets {
            let roots = if self.recursive && target.is_dir() {
                initialised_roots(host, target, taken)
            } else {
                vec![target.clone()]
            };
            ensure!(
                !roots.is_empty() || taken.iter().any(|root| root.starts_with(target)),
                "there is no initialised root in or below {}",
                target.display()
            );
            found.extend(roots.into_iter().map(|root| {
                root.strip_prefix(".")
                    .ok()
                    .filter(|rest| self.recursive && rest.iter().next().is_some())
                    .unwrap_or(&root)
                    .to_owned()
            }));
        }
        // Two plans of one directory would fight over its lock.
        let mut seen = std::collections::HashSet::new();
        found.retain(|target| !target.is_dir() || seen.insert(target.canonicalize().ok()));
        Ok(found)
    }

    /// Returns the flags that an apply would get, so that the plan and its id are the same. They are read once for all
    /// roots, since a var-file may be a pipe.
    pub fn flags(&self, host: Host) -> Result<Flags> {
        let from_environment = env_args::words("apply", |name| host.context.variable(name))?;
        parse_flags(&[from_environment, self.terraform.arguments.clone()].concat())
    }

    pub fn root(&self, host: Host, directory: &Path, flags: &Flags) -> Result<Workdir> {
        ensure!(directory.is_dir(), "{} is not a directory", directory.display());
        let absolute = directory.canonicalize()?;
        if terragrunt::is_unit(&absolute) {
            return units::root(
                host.store,
                host.context,
                &absolute,
                self.terraform.binary.as_deref(),
                flags,
            );
        }
        ensure!(
            discover::has_configuration(directory),
            Failure::new(format!("{} holds no Terraform configuration", absolute.display()))
                .hint("--recursive looks below it")
        );
        let binary = binary_for(host.context, &absolute, self.terraform.binary.as_deref())?;
        let (cwd, chdir) = if self.chdir {
            (Path::new("."), Some(directory.to_owned()))
        } else {
            (directory, None)
        };
        Workdir::read(binary, cwd, chdir, flags.clone())
    }
}

impl Terraform {
    pub fn flags(&self) -> Result<Flags> {
        parse_flags(&self.arguments)
    }

    pub fn plain_root(&self, host: Host) -> Result<Workdir> {
        let here = host.context.cwd()?;
        Workdir::read(
            binary_for(host.context, here, self.binary.as_deref())?,
            here,
            None,
            self.flags()?,
        )
    }

    /// Returns the root for the current directory's state. If the directory alone does not lead to that state, the
    /// record of an earlier refusal or backup does.
    pub fn current_root(&self, host: Host) -> Result<Workdir> {
        let (here, plain) = (host.context.cwd()?, self.plain_root(host)?);
        let (flags, is_unit) = (plain.flags.clone(), terragrunt::is_unit(here));

        let mut records = recorded_roots(host.store);
        records.retain(|record| is_run_from(record, here) && (is_unit || record.location.workspace == plain.workspace));
        if let Some(same) = records.iter().find(|record| plain.place().is_that_of(record)) {
            // The record adds the binary and the var-files, which an encrypted state can need.
            return if self.binary.is_none() {
                same_state(host, same, flags)
            } else {
                Ok(plain)
            };
        }
        if !is_unit {
            let has_own_state = plain.backend.is_some()
                || plain.options.state_file.is_some()
                || Path::new(&plain.location.label).exists();
            if has_own_state {
                return Ok(plain);
            }
            records.retain(|record| leads_elsewhere(record, &plain));
        }
        match only_state_among(&records)? {
            Some(record) => same_state(host, record, flags),
            None if is_unit => bail!(
                Failure::new("this is a Terragrunt unit, with no refusal or backup on record")
                    .hint("Run:\n  terragrunt exec --in-download-dir -- tfguard …")
            ),
            None => Ok(plain),
        }
    }
}

/// Returns the root that a record describes, provided that it still leads to the recorded state.
pub fn same_state(host: Host, record: &RootRecord, flags: Flags) -> Result<Workdir> {
    let root = Workdir::recorded(host.context, record, flags)?;
    let problem = format!(
        "{} no longer points at the same state ({})",
        root.directory.display(),
        record.location.label
    );
    host.store.adopt_released_key(&root.place())?;
    ensure!(
        root.place().is_that_of(record),
        Failure::new(problem).hint("initialise it and set the backend's variables as they were")
    );
    Ok(root)
}

fn recorded_roots(store: &Store) -> Vec<RootRecord> {
    let refused = store.refusals().into_iter().map(|refusal| refusal.root);
    refused
        .chain(store.backups().0.into_iter().map(|backup| backup.root))
        .collect()
}

/// Whether a run reached its state through `-state`, `-chdir` or `TF_DATA_DIR`, which the directory alone does not
/// show.
fn leads_elsewhere(record: &RootRecord, plain: &Workdir) -> bool {
    record.state_file.is_some()
        || record.directory() != plain.directory
        || record.data_directory.path() != plain.data_directory
}

fn only_state_among(records: &[RootRecord]) -> Result<Option<&RootRecord>> {
    let label = |record: &RootRecord| record.location.to_string();
    let labels: BTreeSet<String> = records.iter().map(label).collect();
    ensure!(
        labels.len() <= 1,
        Failure::new(format!("several states were used from here: {}", some_of(labels, 5)))
            .hint("Name a backup by its id, or the state with -- -state=FILE")
    );
    Ok(records.first())
}

/// True if the user would have been in the directory `here` to run the recorded root.
pub fn is_run_from(record: &RootRecord, here: &Path) -> bool {
    let directory = record.directory();
    directory == here
        || record.cwd.path() == here
        || record.terragrunt_unit.as_ref().is_some_and(|unit| unit.path() == here)
        || terragrunt::is_copy_of(&directory, here)
}

fn initialised_roots(host: Host, top: &Path, taken: &[PathBuf]) -> Vec<PathBuf> {
    // Terragrunt units are kept even if they are not initialised, because Terragrunt runs `init` itself.
    let units = units::under(top);
    let plain = discover::roots_under(top)
        .into_iter()
        .filter(|root| !units.contains(root) && !taken.contains(root));
    let (ready, others): (Vec<PathBuf>, Vec<PathBuf>) = plain.partition(|root| discover::is_initialised(root));
    if !others.is_empty() {
        host.note(format!(
            "left out, as not initialised: {}",
            some_of(others.iter().map(|root| root.to_string_lossy()), 10,)
        ));
    }
    [ready, units].concat()
}

fn parse_flags(words: &[OsString]) -> Result<Flags> {
    let parsed = flags::parse(words, |_| false);
    if let Some(unusable) = parsed
        .fault
        .iter()
        .flat_map(|flag| &flag.words)
        .chain(&parsed.positionals)
        .next()
    {
        bail!("{} is not a flag that an apply would plan with", unusable.display());
    }
    variables::spool_pipes(parsed.flags.only(|flag| flag.role != Role::Approval), Path::new("."))
}

pub fn policy_directory_here(context: &Context) -> Result<PathBuf> {
    let here = context.cwd()?;
    terragrunt::policy_directory(context, here, terragrunt::unit_of(context, here).as_deref())
}
