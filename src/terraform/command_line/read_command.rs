//! `validate`, `show` and `state show`, which load every provider's schema and change nothing.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::terraform::command_line::env_args;
use crate::terraform::command_line::flags::{Flag, FlagName, Flags, Role, is_flag};

#[derive(Debug)]
pub struct ReadCommand {
    pub chdir: Option<PathBuf>,
    /// Holds `-state` if it was given, and no other flag.
    pub flags: Flags,
    pub subject: ReadSubject,
}

#[derive(Debug, PartialEq)]
pub enum ReadSubject {
    Configuration,
    State,
    /// A saved plan or a state file.
    File(PathBuf),
}

/// The flags that do not change what these commands read. Any other flag might, so the command is then forwarded as
/// typed, without the relay that speeds it up by serving cached provider schemas.
const SWITCHES: [&str; 5] = [
    "-json",
    "-no-color",
    "-no-tests",
    "-compact-warnings",
    "-show-sensitive",
];

impl ReadCommand {
    /// Recognises one of these commands in `words`, which begin with the subcommand.
    pub fn read(
        chdir: Option<PathBuf>,
        words: &[OsString],
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<Self> {
        let (name, rest) = match words {
            [state, show, rest @ ..] if state == "state" && show == "show" => ("state show", rest),
            [name, rest @ ..] if name == "show" || name == "validate" => (name.to_str()?, rest),
            _ => return None,
        };
        let (mut flags, mut positionals) = (Vec::new(), Vec::new());
        for word in env_args::words(name, variable).ok()?.iter().chain(rest) {
            if !is_flag(word) {
                positionals.push(PathBuf::from(word));
            } else if !SWITCHES.iter().any(|switch| word == switch) {
                let flag = Flag::read(word, Role::Both);
                flags.push(
                    (name == "state show" && flag.name == FlagName::State && flag.value.is_some()).then_some(flag)?,
                );
            }
        }
        let subject = match (name, &positionals[..]) {
            ("validate", []) => ReadSubject::Configuration,
            ("show", []) | ("state show", [_]) => ReadSubject::State,
            ("show", [file]) => ReadSubject::File(file.clone()),
            _ => return None,
        };
        Some(Self {
            chdir,
            flags: flags.into_iter().collect(),
            subject,
        })
    }
}
