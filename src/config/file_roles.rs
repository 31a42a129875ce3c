//! Reads each kind of file that a root's values come from into `Definitions`.

use std::path::Path;

use crate::config::definitions::{Definition, Definitions, literals_in};
use crate::config::hcl;
use crate::config::sources::{is_source_file, parse_file};

/// The part that a file plays in a root module's configuration.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileRole {
    Source,
    VarFile,
    /// `terragrunt.hcl`, or a file that it may include. Its inputs count as a var-file's values.
    Terragrunt,
    /// A file that an expression reads, as with `file` or `templatefile`.
    Data,
}

impl FileRole {
    pub fn of(path: &Path) -> Self {
        match &*path.file_name().unwrap_or_default().to_string_lossy() {
            name if is_source_file(name) => Self::Source,
            name if name.trim_end_matches(".json").ends_with(".tfvars") => Self::VarFile,
            name if name.ends_with(".hcl") => Self::Terragrunt,
            _ => Self::Data,
        }
    }
}

/// Returns the first part of the `Name` of each definition in a file, which is usually the file's path.
/// For a `.tf` file it is the directory, so that a block keeps its name when it moves to another file of the module.
pub fn place(path: &Path, role: FileRole) -> String {
    let place = path.parent().filter(|_| role == FileRole::Source).unwrap_or(path);
    place.to_string_lossy().into_owned()
}

/// Adds a file's definitions to `all`. Returns `None` if the file cannot be parsed.
pub fn add_file(all: &mut Definitions, path: &Path, role: FileRole, text: &str) -> Option<()> {
    let place = place(path, role);
    if role == FileRole::Data {
        // A checkout may have other line ends than the repository.
        all.add(
            vec![place],
            Definition {
                text: text.replace('\r', ""),
                literals: literals_in(text).collect(),
                ..Definition::default()
            },
        );
        return Some(());
    }
    let text = text.replace("\r\n", "\n");
    let mut body = parse_file(&path.to_string_lossy(), &text)?;
    if role != FileRole::VarFile {
        body.add_as_module(all, &place);
    }
    for argument in body
        .arguments
        .iter_mut()
        .filter(|argument| role == FileRole::Terragrunt && argument.name == "inputs")
    {
        argument.name = "var".into();
    }
    match role {
        FileRole::VarFile => body.add_under(all, &[place, "var".into()]),
        FileRole::Terragrunt => hcl::Body {
            blocks: Vec::new(),
            ..body
        }
        .add_under(all, &[place]),
        FileRole::Source | FileRole::Data => {}
    }
    Some(())
}
