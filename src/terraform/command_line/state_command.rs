//! The commands that change a state without a plan: which one a command line is, and what it acts on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::terraform::command_line::env_args;
use crate::terraform::command_line::flags::{self, FlagName, Flags};

#[derive(Debug)]
pub struct StateCommand {
    pub verb: Verb,
    pub chdir: Option<PathBuf>,
    pub flags: Flags,
    pub positionals: Vec<OsString>,
    /// The whole line as typed, which is what runs.
    pub arguments: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
pub enum Verb {
    #[strum(to_string = "state rm", serialize = "state remove")]
    Remove,
    #[strum(to_string = "state mv", serialize = "state move")]
    Move,
    #[strum(to_string = "state push")]
    Push,
    #[strum(to_string = "state replace-provider")]
    ReplaceProvider,
    #[strum(to_string = "workspace delete", serialize = "env delete")]
    DeleteWorkspace,
    #[strum(to_string = "refresh")]
    Refresh,
    #[strum(to_string = "init")]
    Init,
    #[strum(to_string = "import")]
    Import,
    #[strum(to_string = "taint")]
    Taint,
    #[strum(to_string = "untaint")]
    Untaint,
}

impl StateCommand {
    /// Parses `words`, which start at the subcommand. Returns `None` for any other command, for help and for
    /// `-dry-run`.
    pub fn read(
        arguments: &[OsString],
        chdir: Option<PathBuf>,
        words: &[OsString],
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<Self> {
        let is_nested = ["state", "workspace", "env"].iter().any(|group| words[0] == *group);
        let (name, typed) = words.split_at_checked(if is_nested { 2 } else { 1 })?;
        let name = name.join(" ".as_ref()).into_string().ok()?;
        let verb = name.parse().ok()?;
        // If `TF_CLI_ARGS*` cannot be split into words, Terraform fails on it too, so there is nothing to guard.
        let from_environment = env_args::words(&name.replace([' ', '-'], "_"), variable).ok()?;
        let words = [&from_environment, typed].concat();
        let parsed = flags::parse(&words, |_| false);
        if flags::version_or_help(&words).is_some() || parsed.flags.is_on(FlagName::DryRun) {
            return None;
        }
        Some(Self {
            verb,
            chdir: parsed.flags.value(FlagName::Chdir).map(PathBuf::from).or(chdir),
            flags: parsed.flags.without(FlagName::Chdir),
            positionals: parsed.positionals,
            arguments: arguments.to_vec(),
        })
    }

    /// Returns the `-state` file of `state rm`, `state mv` or `state replace-provider`. These commands act on that file
    /// whatever the backend, whereas a plan or a refresh only uses it with a local backend.
    pub fn state_file(&self) -> Option<&Path> {
        let takes_one = matches!(self.verb, Verb::Remove | Verb::Move | Verb::ReplaceProvider);
        self.flags.value(FlagName::State).filter(|_| takes_one).map(Path::new)
    }

    /// Returns the `-state-out` file, a second state that the command writes.
    pub fn state_out(&self) -> Option<&Path> {
        self.flags.value(FlagName::StateOut).map(Path::new)
    }

    pub fn deleted_workspace(&self) -> Option<&str> {
        self.positionals
            .first()
            .filter(|_| self.verb == Verb::DeleteWorkspace)?
            .to_str()
    }

    /// True if `workspace delete` may have been given `-force`, without which Terraform refuses to delete a workspace
    /// that tracks objects. Any word after the workspace's name counts too, since OpenTofu may accept `-force` there.
    pub fn is_forced(&self) -> bool {
        self.flags.is_on(FlagName::Force) || self.positionals.len() > 1
    }

    /// True if the command can take an object out of a state, so that it needs a backup and may need consent.
    pub fn is_guarded(&self) -> bool {
        match self.verb {
            Verb::Init => self.flags.is_on(FlagName::MigrateState) || self.flags.is_on(FlagName::ForceCopy),
            Verb::Import | Verb::Taint | Verb::Untaint => false,
            _ => true,
        }
    }

    /// Returns the first flag that we do not know. Such a flag may have taken an address as its value.
    pub fn unknown_flag(&self) -> Option<&FlagName> {
        let mut names = self.flags.iter().map(|flag| &flag.name);
        names.find(|name| matches!(name, FlagName::Other(_)))
    }
}
