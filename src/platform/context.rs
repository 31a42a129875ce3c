//! What the process was started with: its variables, its directory and its own program.
//!
//! `main` reads one `Context` and passes it down. Clippy forbids calls such as `env::var` everywhere else, so that a
//! signature shows whether a function depends on the environment.
#![allow(clippy::disallowed_methods)]

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use directories::BaseDirs;

use crate::platform::clock::Clock;
use crate::platform::{files, user};

/// Release 0.3.0 kept the store and the user's policy here on macOS. If they are found here, they are still used.
const EARLIER_MAC_DIRECTORY: &str = "Library/Application Support/tfguard";

#[derive(Debug, Clone)]
pub struct Context {
    variables: Arc<[(OsString, OsString)]>,
    /// `None` if the current directory has been deleted, which need not stop a command that is only passed on to
    /// Terraform.
    cwd: Option<PathBuf>,
    program: Option<PathBuf>,
    is_borrowed: bool,
    pub clock: Clock,
}

impl Context {
    pub fn read() -> Self {
        Self {
            variables: env::vars_os().collect(),
            cwd: env::current_dir().ok(),
            program: env::current_exe().ok(),
            is_borrowed: false,
            clock: Clock::default(),
        }
    }

    /// Returns a copy with the variables that another program would have given us, as Terragrunt does for each unit.
    pub fn with_variables(&self, variables: Vec<(OsString, OsString)>) -> Self {
        Self {
            variables: variables.into(),
            is_borrowed: true,
            ..self.clone()
        }
    }

    /// True if the variables came from `with_variables`, so a child does not get them by inheriting our environment.
    pub fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }

    #[cfg(test)]
    pub fn in_directory(self, cwd: &Path) -> Self {
        Self {
            cwd: Some(cwd.to_owned()),
            ..self
        }
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.variables
            .iter()
            .find(|(found, _)| found == name)
            .map(|(_, value)| value.clone())
    }

    /// Returns the variable if it is set and not empty. For many variables, empty means the same as unset.
    pub fn set_variable(&self, name: &str) -> Option<OsString> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    /// Returns the variable as a path, with a leading `~` expanded, since a CI file sets variables without a shell.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.set_variable(name)?);
        match (path.strip_prefix("~"), self.home()) {
            (Ok(rest), Some(home)) => Some(home.join(rest)),
            _ => Some(path),
        }
    }

    pub fn text_variable(&self, name: &str) -> Option<String> {
        self.variable(name)?.into_string().ok()
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &OsStr> {
        self.variables.iter().map(|(name, _)| name.as_os_str())
    }

    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables.iter().cloned()
    }

    /// True if the variable is set to anything but `0`, `false` or an empty text.
    pub fn is_on(&self, name: &str) -> bool {
        self.set_variable(name)
            .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn is_switched_off(&self) -> bool {
        self.variable("TFGUARD_OFF").is_some_and(|value| value == "1")
    }

    /// Returns the user's name. `USER` and `LOGNAME` come first, since a static build cannot ask a directory service.
    pub fn user_name(&self) -> String {
        let mut stated = ["USER", "LOGNAME"]
            .into_iter()
            .filter_map(|variable| self.text_variable(variable));
        stated.find(|name| !name.is_empty()).unwrap_or_else(user::name)
    }

    pub fn cwd(&self) -> Result<&Path> {
        self.cwd.as_deref().context("the current directory no longer exists")
    }

    /// Returns the path of the running tfguard binary.
    pub fn program(&self) -> Result<&Path> {
        self.program.as_deref().context("cannot find tfguard's own file")
    }

    /// Returns the directory for tfguard's own data, which is in the same place on Linux and macOS.
    pub fn data_directory(&self) -> Option<PathBuf> {
        let earlier = self.home()?.join(EARLIER_MAC_DIRECTORY);
        let is_stored_data = |path: PathBuf| !path.ends_with("config.toml") && !path.ends_with(".DS_Store");
        if files::entries(&earlier).any(is_stored_data) {
            return Some(earlier);
        }
        let stated = self.absolute_path_in("XDG_DATA_HOME");
        stated
            .map(|path| path.join("tfguard"))
            .or_else(|| self.usual_data_directory())
    }

    pub fn usual_data_directory(&self) -> Option<PathBuf> {
        Some(self.home()?.join(".local/share/tfguard"))
    }

    /// Returns each directory that may hold the user's own policy. All are read, so that none is ignored in silence.
    pub fn configuration_directories(&self) -> Vec<PathBuf> {
        let stated = self
            .absolute_path_in("XDG_CONFIG_HOME")
            .map(|path| path.join("tfguard"));
        let in_home = |home: PathBuf| [".config/tfguard", EARLIER_MAC_DIRECTORY].map(|path| home.join(path));
        stated
            .into_iter()
            .chain(self.home().into_iter().flat_map(in_home))
            .collect()
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.user_directories().map(|user| user.home_dir().to_owned())
    }

    fn absolute_path_in(&self, variable: &str) -> Option<PathBuf> {
        self.variable(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    }

    /// Returns the user's directories, by this system's own conventions.
    pub fn user_directories(&self) -> Option<BaseDirs> {
        // Without HOME, `BaseDirs::new` looks the user up in the system's database.
        if env::var_os("HOME").is_none_or(|home| home.is_empty()) {
            user::keep_to_files();
        }
        BaseDirs::new()
    }

    pub fn temporary_directory(&self) -> PathBuf {
        env::temp_dir()
    }
}
