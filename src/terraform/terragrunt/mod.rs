//! All that we know of Terragrunt.
//!
//! A *unit* is a directory with a `terragrunt.hcl`. Terragrunt runs Terraform in a *copy* of the unit's module, at
//! `DOWNLOAD_DIR/HASH_OF_UNIT/HASH_OF_SOURCE`. The user works in the unit, and the policy and the inputs belong to it,
//! but nothing in the copy or the environment says where the unit is. The download directory can be anywhere, so the
//! unit is found by searching for the directory whose path hashes to `HASH_OF_UNIT`.

pub mod units;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nix::unistd::{gethostname, getppid};
use sha1::{Digest, Sha1};
use walkdir::WalkDir;

use crate::model::Failure;
use crate::platform::{Clock, Context, Process, processes};
use crate::terraform::discover;

const DEFAULT_DOWNLOAD_DIRECTORY: &str = ".terragrunt-cache";
/// Terragrunt's hashes are SHA-1 digests in unpadded base64, which have this length.
const HASH_LENGTH: usize = 27;
const FILES_IN_A_COPY: [&str; 3] = [
    ".terragrunt-source-manifest",
    ".terragrunt-source-version",
    ".terragrunt-module-manifest",
];
/// Bounds the search where Terragrunt was started in something like a home directory.
const MOST_ENTRIES_SEARCHED: usize = 500_000;

/// True for a unit that has to be run through Terragrunt, because plain Terraform would see neither its backend nor its
/// inputs. False for a copy, and for a unit in which Terraform runs directly.
pub fn is_unit(directory: &Path) -> bool {
    has_configuration(directory) && !is_copy(directory) && !is_run_in_place(directory)
}

/// True if Terraform runs in the unit itself, as with early Terragrunt for a unit that has its own `.tf` files. A state
/// file in the unit does not prove that, since a local backend often points from the copy back to the unit.
fn is_run_in_place(unit: &Path) -> bool {
    let has_a_copy = unit.join(DEFAULT_DOWNLOAD_DIRECTORY).exists();
    discover::has_configuration(unit)
        && discover::is_initialised(unit)
        && (unit.join(".terraform").exists() || !has_a_copy)
}

/// Whether an absolute directory lies in one of Terragrunt's copies.
pub fn is_copy(directory: &Path) -> bool {
    default_unit(directory).is_some() || hashed_directory(directory).is_some()
}

pub fn is_copy_of(directory: &Path, unit: &Path) -> bool {
    default_unit(directory) == Some(unit) || directory.iter().any(|name| name == hash(unit).as_str())
}

/// Returns the download directory that a copy lies in, unless it is the unit's default one.
pub fn custom_download_directory<'a>(directory: &'a Path, unit: &Path) -> Option<&'a Path> {
    hashed_directory(directory)?
        .parent()
        .filter(|download| *download != unit.join(DEFAULT_DOWNLOAD_DIRECTORY))
}

/// Returns the unit that an absolute directory is a copy of; `None` if it is no copy, or the unit cannot be found.
pub fn unit_of(context: &Context, directory: &Path) -> Option<PathBuf> {
    let default = default_unit(directory).map(Path::to_owned);
    let Some(hashed) = hashed_directory(directory) else {
        return default;
    };
    let is_it = |candidate: &Path| hashed.ends_with(hash(candidate));
    let mut starts = starting_points(context);
    starts.push(hashed.to_owned());
    let above = starts
        .iter()
        .flat_map(|start| start.ancestors())
        .find(|path| is_it(path))
        .map(Path::to_owned);
    let below = || {
        starts
            .iter()
            .find_map(|start| directories_around(start).find(|path| is_it(path)))
    };
    let found = above.or_else(below).and_then(|unit| unit.canonicalize().ok());
    found.or(default.filter(|unit| has_configuration(unit)))
}

/// Returns a text that identifies the run of Terragrunt that started this process.
pub fn this_run() -> String {
    // Process ids are reused, so the parent's start time is added. Where that cannot be read, the current hour is used
    // instead.
    let started = processes::ancestors().first().map(|parent| parent.started.to_string());
    let hour = Clock::default().now().strftime("%F %H").to_string();
    format!(
        "{:?} {} {}",
        gethostname().unwrap_or_default(),
        getppid(),
        started.unwrap_or(hour)
    )
}

/// Returns the directory that Terragrunt was asked to work in. With `run --all`, the units of the run lie in and below
/// it.
pub fn run_directory(context: &Context) -> Option<PathBuf> {
    // `tfguard check` only asks Terragrunt how it would run each unit, and then runs Terraform itself with those
    // "borrowed" variables. Terragrunt is then not among our ancestors, so our own directory counts.
    if context.is_borrowed() {
        return context.cwd().ok().map(Path::to_owned);
    }
    let is_terragrunt = |process: &Process| {
        process
            .arguments
            .first()
            .is_some_and(|name| name.contains("terragrunt"))
    };
    let process = processes::ancestors().into_iter().find(is_terragrunt);
    let by_flag = process
        .iter()
        .flat_map(|process| values_of(process, "-working-dir"))
        .next();
    let stated = by_flag.or_else(|| context.set_variable("TG_WORKING_DIR").map(PathBuf::from));
    let started_in = process
        .and_then(|process| process.directory)
        .or_else(|| context.variable("PWD").map(PathBuf::from))?;
    started_in.join(stated.unwrap_or_default()).canonicalize().ok()
}

/// Returns where the search for policy files starts: the unit if there is one, and else `directory`. A copy is not
/// searched unless `TFGUARD_CONFIG` is set, because it holds a module's source, whose author must not set the policy.
pub fn policy_directory(context: &Context, directory: &Path, unit: Option<&Path>) -> Result<PathBuf> {
    if unit.is_none() && is_copy(directory) && context.variable("TFGUARD_CONFIG").is_none() {
        bail!(
            Failure::new(format!(
                "{} is a copy made by Terragrunt, but its unit cannot be found, and so neither can the policy",
                directory.display()
            ))
            .hint("Set TG_WORKING_DIR to the unit or its repository, or name the policy file in TFGUARD_CONFIG")
        );
    }
    Ok(unit.unwrap_or(directory).to_owned())
}

fn has_configuration(directory: &Path) -> bool {
    directory.join("terragrunt.hcl").exists() || directory.join("terragrunt.hcl.json").exists()
}

fn default_unit(directory: &Path) -> Option<&Path> {
    directory
        .ancestors()
        .filter(|path| path.ends_with(DEFAULT_DOWNLOAD_DIRECTORY))
        .last()?
        .parent()
}

/// Returns the `HASH_OF_UNIT` directory above a directory.
fn hashed_directory(directory: &Path) -> Option<&Path> {
    let is_hash = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.len() == HASH_LENGTH && URL_SAFE_NO_PAD.decode(name.as_encoded_bytes()).is_ok())
    };
    let is_marked = |path: &Path| FILES_IN_A_COPY.iter().any(|name| path.join(name).exists());
    let copy = directory
        .ancestors()
        .find(|path| is_hash(path) && path.parent().is_some_and(is_hash))?;
    copy.parent().filter(|_| is_marked(copy) || is_marked(directory))
}

fn hash(unit: &Path) -> String {
    URL_SAFE_NO_PAD.encode(Sha1::digest(unit.as_os_str().as_encoded_bytes()))
}

/// Returns the directories in which Terragrunt may have been started, or at which it was pointed. Terragrunt hashes a
/// path as it was given, so absolute paths are also returned with their symlinks unresolved.
fn starting_points(context: &Context) -> Vec<PathBuf> {
    let variable = |name: &str| context.variable(name).map(PathBuf::from);
    let mut started_in: Vec<PathBuf> = ["PWD", "OLDPWD"].into_iter().filter_map(variable).collect();
    let mut pointed_at: Vec<PathBuf> = ["TG_WORKING_DIR", "TERRAGRUNT_WORKING_DIR", "TG_CONFIG"]
        .into_iter()
        .filter_map(variable)
        .collect();
    for process in processes::ancestors() {
        pointed_at.extend(
            ["-working-dir", "-config"]
                .into_iter()
                .flat_map(|flag| values_of(&process, flag)),
        );
        started_in.extend(process.directory);
        started_in.extend(process.environment.get(OsStr::new("PWD")).map(PathBuf::from));
    }
    let mut starts = Vec::new();
    for base in &started_in {
        starts.extend(pointed_at.iter().filter_map(|path| base.join(path).canonicalize().ok()));
    }
    starts.extend(
        pointed_at
            .into_iter()
            .chain(started_in)
            .filter(|path| path.is_absolute() && !is_copy(path)),
    );
    itertools::Itertools::unique(starts.into_iter()).collect()
}

/// Returns the values of the flags on a process's command line whose names end like this.
fn values_of(process: &Process, ending: &str) -> Vec<PathBuf> {
    let arguments = process.arguments.join("=");
    let words: Vec<&str> = arguments.split('=').collect();
    let stated = words.windows(2).filter(|pair| pair[0].ends_with(ending));
    stated.map(|pair| PathBuf::from(pair[1])).collect()
}

/// Lists the directories of the repository around `start`. `run --all` reaches the units below its directory, and their
/// dependencies anywhere in the repository.
fn directories_around(start: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let top = start
        .ancestors()
        .find(|path| path.join(".git").exists())
        .unwrap_or(start);
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') || name == ".terragrunt-stack"
    };
    // Searching all of `/` would take long and find nothing.
    let limit = if top.parent().is_some() {
        MOST_ENTRIES_SEARCHED
    } else {
        0
    };
    let entries = WalkDir::new(top)
        .into_iter()
        .filter_entry(is_entered)
        .take(limit)
        .flatten();
    entries
        .filter(|entry| !entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}
