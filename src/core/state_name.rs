//! Which state a plan is for.

use crate::model::{environment, sha256_hex};

pub const BINDING_DIGITS: usize = 6;
const TEAM_KEY_DIGITS: usize = 16;

/// The name of a state, as far as it is known. Plan JSON alone gives none of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateName {
    /// What a person would call the state, on any machine: `s3 acme-tfstate/prod/network.tfstate`.
    pub name: Option<String>,
    /// A hash of the settings, such as an endpoint, that tell this state from another of the same name.
    /// Most states have none.
    pub particulars: String,
    pub workspace: Option<String>,
    /// The name of the state's `[environment.NAME]` table. Only `Policy::with_its_environment` and `check` set it.
    pub environment: Option<String>,
}

impl StateName {
    /// Returns the `STATE` of `ID@STATE`, a short hash that limits an override to this state.
    pub fn binding(&self) -> Option<String> {
        let name = self.name.as_ref()?;
        Some(sha256_hex(format!("{name}\n{}", self.particulars))[..BINDING_DIGITS].to_owned())
    }

    /// Returns the key under which the team's record files this state.
    pub fn team_key(&self) -> String {
        sha256_hex(format!(
            "{}\n{}",
            self.name.as_deref().unwrap_or_default(),
            self.particulars
        ))[..TEAM_KEY_DIGITS]
            .to_owned()
    }

    /// True if the name alone could match another state, so that an approval needs the form `ID@STATE`.
    pub fn needs_its_binding(&self) -> bool {
        !self.particulars.is_empty() || self.name.as_ref().is_some_and(|name| name.contains('*'))
    }

    pub fn other_workspace(&self) -> Option<&str> {
        self.workspace.as_deref().filter(|name| *name != "default")
    }

    /// The name without the backend's type and the workspace.
    pub fn path(&self) -> &str {
        let rest = self
            .name
            .as_deref()
            .and_then(|name| name.split_once(' '))
            .unwrap_or_default()
            .1;
        rest.split(", workspace ").next().unwrap_or_default()
    }

    /// Returns the texts that may name the state's environment, the most reliable first. For a remote state these are
    /// the workspace, the key, the root's `directory`, and last the bucket, which often serves several environments.
    pub fn levels<'a>(&'a self, directory: &'a str) -> Vec<&'a str> {
        let is_local = self.name.as_ref().is_some_and(|name| name.starts_with("local "));
        let (outer, inner) = self.path().split_once('/').unwrap_or(("", self.path()));
        // A local state's file name says more about its environment than the folders that it lies in.
        let levels = if is_local {
            [
                self.path().rsplit('/').next().unwrap_or_default(),
                directory,
                if self.path().starts_with('/') { "" } else { self.path() },
            ]
        } else {
            [inner, directory, outer]
        };
        self.other_workspace().into_iter().chain(levels).collect()
    }

    /// Returns a name short enough to type, or `None` for a local state's default workspace,
    /// which is just this directory.
    pub fn in_short(&self) -> Option<String> {
        if let Some(name) = self.environment.as_deref().or(self.other_workspace()) {
            return Some(name.to_owned());
        }
        let name = self.name.as_deref().filter(|name| !name.starts_with("local "))?;
        let parts = || self.path().rsplit('/').map(|part| part.trim_end_matches(".tfstate"));
        let environment = parts().find(|part| environment::named_in(part).is_some());
        let last = parts().find(|part| !["", "terraform", "default", "state"].contains(part));
        Some(environment.or(last).unwrap_or(name).to_owned())
    }
}
