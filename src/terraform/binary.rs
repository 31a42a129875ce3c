//! Finds the real binary. That may be a version manager which runs `terraform` from PATH, and so starts tfguard's shim
//! again. This module recognises such a call back.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::model::{Failure, sha256_hex};
use crate::platform::Context;
use crate::terraform::cli_configuration;

/// This variable tells a nested shim which call we made, how deep it is, and which binaries were tried for it.
const HANDOFF: &str = "TFGUARD_HANDOFF";
const MAX_DEPTH: u32 = 24;
const WRAPPED_SUFFIX: &str = ".tfguard-real";

#[derive(Debug, Clone)]
pub struct Binary {
    /// The name that the shim was called by, such as `terraform` or `tofu`.
    pub name: String,
    pub path: PathBuf,
    handoff: Handoff,
    /// The environment that the binary was found in, and that it runs in.
    pub context: Context,
}

#[derive(Debug, Clone, Default)]
pub struct Handoff {
    depth: u32,
    tried: Vec<PathBuf>,
}

/// Proof that an outer tfguard process made this very call, and has already checked it.
pub struct CallBack(());

impl Handoff {
    /// Reads the handoff that an outer tfguard process left in `TFGUARD_HANDOFF`. Only the same arguments in the same
    /// directory count as a call back. A provisioner's own `terraform apply` differs, so it is guarded.
    pub fn received(context: &Context, arguments: &[OsString]) -> Result<Self> {
        let Some(inherited) = context.variable(HANDOFF) else {
            return Ok(Self::default());
        };
        let mut fields = env::split_paths(&inherited);
        let call = fields.next();
        let depth = fields
            .next()
            .and_then(|depth| depth.to_str()?.parse().ok())
            .unwrap_or(0);
        ensure!(
            depth < MAX_DEPTH,
            Failure::new("the real binary keeps calling back into tfguard").hint("set TFGUARD_REAL to its full path")
        );
        let own_call = fingerprint(context.cwd().unwrap_or(Path::new("")), arguments);
        let is_same_call = call.is_some_and(|call| call.as_os_str() == &*own_call);
        Ok(Self {
            depth,
            tried: if is_same_call { fields.collect() } else { Vec::new() },
        })
    }

    pub fn call_back(&self) -> Option<CallBack> {
        (!self.tried.is_empty()).then_some(CallBack(()))
    }
}

impl Binary {
    /// Finds the real binary. `called_as` is a name, or the path that the shim was started by.
    pub fn locate(context: &Context, called_as: &Path, mut handoff: Handoff) -> Result<Self, Failure> {
        let name = called_as.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let own = context.program().unwrap_or(Path::new(""));
        let is_ours = |path: &Path| path == called_as || is_tfguard(path, own);
        let path = if let Some(real) = wrapped_original(own) {
            real
        } else if let Some(real) = stated_real(context).filter(|real| !handoff.tried.contains(real)) {
            let found = which::which(&real)
                .ok()
                .map(|path| wrapped_original(&path).unwrap_or(path));
            let problem = || {
                Failure::new(format!(
                    "TFGUARD_REAL is {}, which is not an executable other than tfguard",
                    real.display()
                ))
            };
            handoff.tried.push(real.clone());
            found.filter(|path| !is_ours(path)).ok_or_else(problem)?
        } else {
            // What comes after us on PATH is preferred: what comes before may be the wrapper that called us.
            let mut candidates = on_path(&name).peekable();
            let before: Vec<PathBuf> = candidates.peeking_take_while(|path| !is_ours(path)).collect();
            let real = candidates.chain(before).find_map(|path| match is_ours(&path) {
                true => wrapped_original(&path),
                false => Some(path).filter(|path| !handoff.tried.contains(path)),
            });
            real.ok_or_else(|| {
                Failure::new(format!("no real {name} is on PATH"))
                    .hint("Install it, or set TFGUARD_REAL to its full path")
            })?
        };
        if handoff.call_back().is_some() && called_as.is_absolute() {
            handoff.tried.push(called_as.to_owned());
        }
        handoff.tried.push(path.clone());
        Ok(Self {
            name,
            path,
            handoff,
            context: context.clone(),
        })
    }

    pub fn named(context: &Context, name: &str) -> Result<Self, Failure> {
        let path = Path::new(name);
        match std::path::absolute(path) {
            Ok(path) if name.contains('/') => {
                Self::at(context, &path).ok_or_else(|| Failure::new(format!("{name} is not an executable")))
            }
            _ => Self::locate(context, path, Handoff::default()),
        }
    }

    pub fn at(context: &Context, path: &Path) -> Option<Self> {
        let name = path
            .file_name()?
            .to_string_lossy()
            .trim_end_matches(WRAPPED_SUFFIX)
            .to_owned();
        let path = wrapped_original(path).or_else(|| which::which(path).ok())?;
        Some(Self {
            name,
            handoff: Handoff {
                depth: 0,
                tried: vec![path.clone()],
            },
            path,
            context: context.clone(),
        })
    }

    pub fn looks_like_tofu(&self) -> bool {
        let real = self.path.canonicalize().unwrap_or_default();
        real.file_name()
            .is_some_and(|name| name.to_string_lossy().contains("tofu"))
            || self.name.contains("tofu")
    }

    /// Returns the command by which a user would start the shim for this binary again.
    pub fn shim_command(&self) -> String {
        self.path
            .to_string_lossy()
            .strip_suffix(WRAPPED_SUFFIX)
            .unwrap_or(&self.name)
            .to_owned()
    }

    pub fn command(&self, directory: &Path, arguments: &[OsString]) -> Command {
        let mut command = Command::new(&self.path);
        if self.context.is_borrowed() {
            command.env_clear().envs(self.context.variables());
        }
        if let Some(original) = self.path.as_os_str().as_bytes().strip_suffix(WRAPPED_SUFFIX.as_bytes()) {
            // Version managers tell their tools apart by `argv[0]`, so pass the name without our suffix.
            command.arg0(OsStr::from_bytes(original));
        }
        let header = [fingerprint(directory, arguments), (self.handoff.depth + 1).to_string()].map(PathBuf::from);
        let handoff = env::join_paths(header.iter().chain(&self.handoff.tried)).or_else(|_| env::join_paths(&header));
        cli_configuration::pass_on_the_copy(&self.context, &mut command);
        command.args(arguments).env(HANDOFF, handoff.unwrap_or_default());
        command
    }

    /// Returns the binary behind the wrapper of setup-terraform or setup-opentofu, which copies all output into step
    /// outputs and turns exit code 2 into 0.
    pub fn unwrapped(&self) -> Self {
        let behind = [("TERRAFORM_CLI_PATH", "terraform"), ("TOFU_CLI_PATH", "tofu")]
            .into_iter()
            .find_map(|(variable, name)| {
                let directory = PathBuf::from(self.context.variable(variable)?);
                let is_wrapper = directory.join(name).canonicalize().ok()? == self.path.canonicalize().ok()?;
                Some(directory.join(format!("{name}-bin"))).filter(|real| is_wrapper && real.is_file())
            });
        Self {
            path: behind.unwrap_or_else(|| self.path.clone()),
            ..self.clone()
        }
    }
}

pub fn stated_real(context: &Context) -> Option<PathBuf> {
    context.set_variable("TFGUARD_REAL").map(PathBuf::from)
}

pub fn on_path(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let found = which::which_all(name.to_owned()).into_iter().flatten();
    found.map(|path| std::path::absolute(&path).unwrap_or(path))
}

/// Returns where `install --wrap` keeps the binary whose place we took.
pub fn wrapped_path(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(WRAPPED_SUFFIX);
    name.into()
}

pub fn is_set_aside(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(WRAPPED_SUFFIX.as_bytes())
}

/// True if the file is tfguard itself: a link to it, a copy of it, or the launcher in a checkout.
pub fn is_tfguard(path: &Path, own: &Path) -> bool {
    let (Ok(theirs), Ok(ours)) = (fs::metadata(path), fs::metadata(own)) else {
        return false;
    };
    (theirs.dev(), theirs.ino()) == (ours.dev(), ours.ino())
        || path
            .canonicalize()
            .is_ok_and(|target| target.ends_with("tfguard") || target.ends_with("tfguard-launcher"))
        || theirs.len() == ours.len() && fs::read(path).ok() == fs::read(own).ok()
}

fn wrapped_original(path: &Path) -> Option<PathBuf> {
    Some(wrapped_path(&path.canonicalize().ok()?)).filter(|original| original.exists())
}

fn fingerprint(directory: &Path, arguments: &[OsString]) -> String {
    let words = [directory.as_os_str()]
        .into_iter()
        .chain(arguments.iter().map(OsString::as_os_str));
    sha256_hex(words.map(OsStr::as_bytes).collect::<Vec<_>>().join(&0))[..16].to_owned()
}
