//! For `doctor`: the ways in which an apply could start without passing the shims.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use crate::platform::{Context, shell};
use crate::setup::installation::{Installation, SHIM_NAMES};
use crate::setup::profile;
use crate::terraform::{is_tfguard, on_path};

/// The directories in which cron and desktop sessions look for programs.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin"];
const END: &str = "end of the look-up";

/// One way of starting a shell, and the real binaries that it finds ahead of the shims.
pub struct ShellTrial {
    pub command: String,
    pub unguarded: Result<Vec<PathBuf>>,
}

/// Starts each kind of shell without the shims on PATH, as at login, and reports the unguarded binaries that it finds.
pub fn try_shells(context: &Context, installation: &Installation) -> Result<Vec<ShellTrial>> {
    let own = context.program()?;
    let is_shim = |path: &Path| path.is_symlink() && is_tfguard(path, own);
    let inherited = context.variable("PATH").unwrap_or_default();
    let path =
        env::join_paths(env::split_paths(&inherited).filter(|directory| !is_shim(&directory.join("terraform"))))?;
    // Ask `/bin/sh`, since the tested shell's own `command -v` would answer with an alias.
    let line = format!(
        "/bin/sh -c 'for name in {}; do command -v $name; done; echo {END}'",
        SHIM_NAMES.join(" ")
    );
    let attempt = |shell: &Path, flags: &[&str]| {
        let printed = shell::output(shell, flags, &line, &path)?;
        ensure!(printed.contains(END), "it did not run the command");
        let found = printed
            .lines()
            .map(PathBuf::from)
            .filter(|path| SHIM_NAMES.iter().any(|name| path.ends_with(name)));
        Ok(found
            .filter(|path| path.is_file() && !installation.guards(path, own))
            .collect())
    };
    let trial = |(name, flags): (&str, &[&str])| {
        let stated = context
            .variable("SHELL")
            .map(PathBuf::from)
            .filter(|shell| shell.ends_with(name) && shell.is_file());
        let shell = stated.or_else(|| which::which(name).ok())?;
        Some(ShellTrial {
            command: format!("{name} {}", flags.join(" ")),
            unguarded: attempt(&shell, flags),
        })
    };
    Ok(ways_to_start(profile::own_shell(context))
        .into_par_iter()
        .filter_map(trial)
        .collect())
}

/// Returns the shells and flags to try.
/// `bash -c` and `sh -c` are left out: they read no file, and keep the caller's PATH.
fn ways_to_start(own: Option<&'static str>) -> Vec<(&'static str, &'static [&'static str])> {
    let (login, interactive, plain): (&[&str], &[&str], &[&str]) = (&["-l", "-c"], &["-i", "-c"], &["-c"]);
    let mut ways = vec![("bash", login), ("sh", login)];
    match own {
        Some("bash") => ways.push(("bash", interactive)),
        Some(name @ ("zsh" | "fish")) => ways.extend([login, interactive, plain].map(|flags| (name, flags))),
        Some("ksh") => ways.push(("ksh", login)),
        _ => {}
    }
    ways
}

/// Returns the unguarded binaries that a program could start if it reads no profile.
pub fn unwrapped_binaries(context: &Context, installation: &Installation) -> Result<Vec<PathBuf>> {
    let own = context.program()?;
    let in_system = |name| SYSTEM_DIRECTORIES.map(|directory| Path::new(directory).join(name));
    let found = SHIM_NAMES
        .into_iter()
        .flat_map(|name| on_path(name).chain(in_system(name)));
    let unguarded = found.filter(|path| path.is_file() && !installation.guards(path, own));
    Ok(unguarded.unique_by(|path| path.canonicalize().ok()).collect())
}
