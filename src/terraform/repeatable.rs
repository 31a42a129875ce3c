//! Decides which `-var` and `-var-file` flags tfguard cannot repeat in a command that it suggests to the user.
//!
//! Any `-var` may be a secret, whatever its name. A pipe or a caller's temporary file is gone by the time that the
//! command is pasted.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::platform::{Context, git};
use crate::terraform::command_line::{Flag, FlagName};

pub fn cannot_be_repeated(context: &Context, directory: &Path, flag: &Flag) -> bool {
    flag.name == FlagName::Var
        || flag.file.is_some()
        || flag.name == FlagName::VarFile
            && flag
                .value
                .as_deref()
                .is_some_and(|path| is_temporary(context, directory, path))
}

/// True if the var-file is in a temporary directory, where callers such as Nebari write one and delete it on exit. A
/// file inside a checkout does not count, even if the whole checkout lies in such a directory.
fn is_temporary(context: &Context, directory: &Path, file: &OsStr) -> bool {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let file = real(directory.join(file));
    let stated = ["TMPDIR", "RUNNER_TEMP", "AGENT_TEMPDIRECTORY"]
        .into_iter()
        .filter_map(|name| context.set_variable(name));
    let places = ["/tmp", "/var/tmp", "/dev/shm", "/run"]
        .map(PathBuf::from)
        .into_iter()
        .chain(stated.map(PathBuf::from));
    let checkout = git::top(directory).unwrap_or(directory);
    places.map(real).any(|place| {
        file.starts_with(&place) && !(file.starts_with(checkout) && checkout.starts_with(&place) && checkout != place)
    })
}
