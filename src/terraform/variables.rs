//! Getting the user's variables to every step that needs them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use fs_err as fs;

use crate::config::sources;
use crate::core::Plan;
use crate::model::{to_hcl, value};
use crate::platform::{PrivateFile, limit, text};
use crate::terraform::cli_configuration;
use crate::terraform::command_line::{Flag, FlagName, Flags, Role};
use crate::terraform::workdir::Workdir;

/// Replaces each var-file that is a pipe, such as `-var-file=<(…)`, with a private copy. Several steps read the files,
/// and a pipe can be read only once.
pub fn spool_pipes(flags: Flags, directory: &Path) -> Result<Flags> {
    let spooled = |flag: &Flag| {
        let path = directory.join(flag.value.as_deref().unwrap_or_default());
        if flag.name == FlagName::VarFile && is_a_pipe(&path) {
            return private_copy(&path, &limit::TEXT.read_given("a var-file", &path)?);
        }
        Ok(flag.clone())
    };
    flags.iter().map(spooled).collect()
}

/// Copies every pipe that a root's steps read: its var-files, and `TF_CLI_CONFIG_FILE`.
pub fn with_spooled_pipes(root: &Workdir) -> Result<Workdir> {
    cli_configuration::copy_a_pipe(root.context())?;
    Ok(root.with_flags(spool_pipes(root.flags.clone(), &root.directory)?))
}

pub fn is_a_pipe(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Returns a `-var-file` with this content. JSON is converted to HCL, because Terraform recognises JSON by the `.json`
/// extension, which a private file lacks.
pub fn private_copy(name: &Path, content: &[u8]) -> Result<Flag> {
    if name.extension().is_none_or(|extension| extension != "json") {
        return private_var_file(content);
    }
    let json = value::parse(&text::decode(content)).ok();
    let fields = json
        .as_ref()
        .and_then(|json| json.as_object())
        .with_context(|| format!("{} is not a JSON object", name.display()))?;
    private_var_file(assignments(fields.iter().filter(|(name, _)| *name != "//")).as_bytes())
}

fn assignments<'a>(values: impl Iterator<Item = (&'a String, &'a serde_json::Value)>) -> String {
    values
        .map(|(name, value)| format!("{name} = {}\n", to_hcl(value)))
        .collect()
}

/// Returns a `-var-file` with the values that a plan was made with. It never touches the disk.
pub fn as_in(plan: &Plan) -> Result<Flag> {
    let set = plan.variables.iter().filter(|(name, value)| {
        !value.is_null()
            && plan
                .config
                .variable("", name)
                .is_some_and(|variable| !variable.ephemeral)
    });
    private_var_file(assignments(set).as_bytes())
}

/// Returns the values that flags give, in order, as `TF_VAR_` variables would carry them.
pub fn given(flags: &Flags, directory: &Path) -> Vec<(String, String)> {
    let mut values = Vec::new();
    for flag in flags.iter().filter(|flag| flag.role == Role::Variable) {
        let given = flag.value.as_deref().unwrap_or_default();
        if flag.name == FlagName::Var {
            values.extend(
                given
                    .to_string_lossy()
                    .split_once('=')
                    .map(|(name, value)| (name.to_owned(), value.to_owned())),
            );
        } else if let Ok(text) = text::read_file(&directory.join(given)) {
            values.extend(sources::variable_file_values(&text));
        }
    }
    values
}

fn private_var_file(hcl: &[u8]) -> Result<Flag> {
    let file = PrivateFile::holding(hcl)?;
    let flag = Flag::new(FlagName::VarFile, file.path());
    Ok(Flag {
        file: Some(Arc::new(file)),
        ..flag
    })
}
