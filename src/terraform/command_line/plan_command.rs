//! A `terraform plan` that the user ran, after which tfguard may print its report.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::terraform::command_line::env_args;
use crate::terraform::command_line::flags::{self, FlagName, Flags};

#[derive(Debug)]
pub struct PlanCommand {
    pub chdir: Option<PathBuf>,
    /// The flags, including those from `TF_CLI_ARGS*`.
    pub flags: Flags,
}

impl PlanCommand {
    /// Parses the words after `plan`. Returns `None` for a line that only prints help, that Terraform rejects, or that
    /// has an argument or a `-chdir` after `plan`. The same goes for `-generate-config-out`: tfguard adds `-out` and
    /// prints Terraform's closing note itself, and that flag changes the note.
    pub fn read(
        chdir: Option<PathBuf>,
        words: &[OsString],
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<Self> {
        let words = [&env_args::words("plan", variable).ok()?, words].concat();
        let parsed = flags::parse_for_plan(&words);
        let is_plain = parsed.fault.is_none()
            && parsed.positionals.is_empty()
            && flags::version_or_help(&words).is_none()
            && [FlagName::GenerateConfigOut, FlagName::Chdir]
                .into_iter()
                .all(|name| parsed.flags.value(name).is_none());
        is_plain.then_some(Self {
            chdir,
            flags: parsed.flags,
        })
    }

    pub fn out(&self) -> Option<&Path> {
        self.flags.value(FlagName::Out).map(Path::new)
    }

    pub fn has_detailed_exit_code(&self) -> bool {
        self.flags.is_on(FlagName::DetailedExitcode)
    }
}
