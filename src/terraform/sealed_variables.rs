//! `-var-file=tfguard:TICKET`, which stands in a suggested command for the variables that it cannot repeat.
//!
//! Any `-var` may be a secret, whatever its name, and a pipe or a caller's temporary file is gone by the time that the
//! command is pasted.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::model::Failure;
use crate::platform::{Context, Store, git};
use crate::terraform::command_line::{Flag, FlagName, Flags, Role};
use crate::terraform::variables;
use crate::terraform::workdir::Workdir;

const PREFIX: &str = "tfguard:";

/// One `-var` or `-var-file`.
#[derive(Serialize, Deserialize)]
struct Given {
    name: String,
    value: Vec<u8>,
    /// Of a file that may not last. While the file is there, it is read instead.
    copy: Option<Vec<u8>>,
}

pub fn cannot_be_repeated(context: &Context, directory: &Path, flag: &Flag) -> bool {
    flag.name == FlagName::Var
        || flag.file.is_some()
        || flag.name == FlagName::VarFile
            && flag
                .value
                .as_deref()
                .is_some_and(|path| is_temporary(context, directory, path))
}

/// The same flags, with one `-var-file` for all from the first to the last that cannot be repeated. Their order counts.
pub fn seal(store: &Store, root: &Workdir) -> Result<Flags> {
    let (context, flags, directory) = (root.context(), &root.flags, &root.directory);
    let needs_seal = |flag: &Flag| cannot_be_repeated(context, directory, flag);
    let all = flags.iter().as_slice();
    let (Some(first), Some(last)) = (all.iter().position(needs_seal), all.iter().rposition(needs_seal)) else {
        return Ok(flags.clone());
    };
    let (variables, others): (Vec<&Flag>, Vec<&Flag>) =
        all[first..=last].iter().partition(|flag| flag.role == Role::Variable);
    let given = variables
        .into_iter()
        .map(|flag| given(context, flag, directory))
        .collect::<Result<Vec<_>>>()?;
    let ticket = store.seal(&serde_json::to_vec(&given)?)?;
    let stand_in = Flag::new(FlagName::VarFile, format!("{PREFIX}{ticket}"));
    Ok(all[..first]
        .iter()
        .chain([&stand_in])
        .chain(others)
        .chain(&all[last + 1..])
        .cloned()
        .collect())
}

pub fn unseal(store: &Store, flags: Flags) -> Result<Flags> {
    let mut unsealed = Vec::new();
    for flag in flags.iter() {
        let Some(ticket) = ticket_in(flag) else {
            unsealed.push(flag.clone());
            continue;
        };
        let content = store.unseal(ticket).with_context(|| {
            Failure::new(format!("cannot find the variables behind -var-file={PREFIX}…"))
                .hint("give your own -var and -var-file flags in its place")
        })?;
        for Given { name, value, copy } in serde_json::from_slice::<Vec<Given>>(&content)? {
            let value = OsStr::from_bytes(&value);
            unsealed.push(match copy.filter(|_| !Path::new(value).is_file()) {
                Some(copy) => variables::private_copy(Path::new(value), &copy)?,
                None => Flag::new(FlagName::from(&*name), value),
            });
        }
    }
    Ok(Flags::from_iter(unsealed))
}

pub fn ticket_in(flag: &Flag) -> Option<&str> {
    flag.value
        .as_deref()
        .filter(|_| flag.name == FlagName::VarFile)?
        .to_str()?
        .strip_prefix(PREFIX)
}

fn given(context: &Context, flag: &Flag, directory: &Path) -> Result<Given> {
    let value = flag.value.clone().unwrap_or_default();
    let (value, copy) = match &flag.file {
        Some(private) => (PathBuf::new(), Some(private.read()?)),
        None if flag.name == FlagName::VarFile && is_temporary(context, directory, &value) => {
            (directory.join(&value), Some(fs::read(directory.join(&value))?))
        }
        None => (value.into(), None),
    };
    Ok(Given {
        name: flag.name.to_string(),
        value: value.into_os_string().into_encoded_bytes(),
        copy,
    })
}

/// Callers such as Nebari write their variables into a temporary directory, and delete them on exit. A checkout can lie
/// in such a directory too, and its files last as long as it does.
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
