//! A remote of the user's repository, and how git signs in to it from there.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context as _, Result};

use crate::model::sha256_hex;
use crate::platform::git::repository::{REMOTE, Repository};
use crate::platform::git::running::{self, GitSetting, NO_PROMPTS};

const REMOTE_SETTINGS: [&str; 7] = [
    "url",
    "pushurl",
    "proxy",
    "proxyauthmethod",
    "uploadpack",
    "receivepack",
    "vcs",
];
/// Prefixes of the settings needed to sign in. They are copied from the checkout, since CI puts its token there, and a
/// user's ssh key may vary by directory.
const ACCESS_SETTINGS: [&str; 7] = [
    "http.",
    "credential.",
    "url.",
    "protocol.",
    "ssh.",
    "core.sshcommand",
    "core.gitproxy",
];
const OUR_SETTINGS: [(&str, &str); 7] = [
    // Without this, git runs a command in the checkout whose objects we borrow, to list that checkout's branches.
    ("core.alternateRefsCommand", "true"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("credential.interactive", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("push.pushOption", ""),
];

#[derive(Clone)]
pub struct Remote {
    pub repository: Repository,
    /// A hash of the remote's URL.
    pub key: String,
    pub object_format: Option<String>,
    settings: Vec<GitSetting>,
}

impl Remote {
    pub fn named(repository: Repository, name: &str) -> Result<Self> {
        let all = repository.settings()?;
        let url = repository
            .setting(&format!("remote.{name}.url"))
            .with_context(|| format!("this repository has no remote called {name}"))?;
        let (mut resets, mut settings) = (Vec::new(), Vec::new());
        for (key, value) in all {
            let own = key.strip_prefix(&format!("remote.{name}."));
            if let Some(setting) = own.filter(|setting| REMOTE_SETTINGS.contains(setting)) {
                settings.push((format!("remote.{REMOTE}.{setting}"), value.clone()));
            } else if ACCESS_SETTINGS.iter().any(|start| key.starts_with(start)) {
                // Reset the header first: the mirror also reads the user's global config, and servers reject a repeated
                // header.
                resets.extend(key.ends_with(".extraheader").then(|| (key.clone(), String::new())));
                settings.push((key.clone(), value.clone()));
            } else if key.starts_with("hook.") && key.ends_with(".event") {
                // An empty `event` value disables a hook that a git config file declares.
                settings.push((key.clone(), String::new()));
            }
        }
        let ours = OUR_SETTINGS.map(|(key, value)| (key.to_owned(), value.to_owned()));
        // Normalise the URL: a token in it changes with each job, and a relative path differs between checkouts.
        let address = match url.rsplit_once('@') {
            _ if url.starts_with('.') => repository.top.join(url).display().to_string(),
            Some((_, after_the_login)) => after_the_login.to_owned(),
            None => url.to_owned(),
        };
        Ok(Self {
            key: sha256_hex(address)[..16].to_owned(),
            object_format: repository.setting("extensions.objectformat").map(str::to_owned),
            settings: [resets, settings, ours.into()].concat(),
            repository,
        })
    }

    /// Deepens a shallow or partial clone by `commits` commits, and lets it fetch missing files until the deadline.
    pub fn complete(&self, clone: &Repository, commits: usize, deadline: Instant) -> Result<Repository> {
        clone.completed(self.settings.clone(), commits, deadline)
    }

    /// Returns the committer that git would use in this checkout, since a server may reject any other.
    pub fn committer(&self) -> String {
        let part = |name: &str| {
            let by_variable = self
                .repository
                .context
                .text_variable(&format!("GIT_COMMITTER_{}", name.to_uppercase()));
            let by_setting = ["committer", "user"]
                .into_iter()
                .find_map(|section| self.repository.setting(&format!("{section}.{name}")));
            Some(
                by_variable
                    .or(by_setting.map(str::to_owned))?
                    .replace(['<', '>', '\n'], ""),
            )
        };
        let email = part("email").or_else(|| self.repository.context.text_variable("EMAIL"));
        format!(
            "{} <{}>",
            part("name").unwrap_or("tfguard".into()),
            email.unwrap_or_default()
        )
    }

    pub fn git(&self, mirror: &Path) -> Command {
        let mut git = running::git(&self.repository.context);
        git.current_dir(&self.repository.top)
            .env("GIT_DIR", mirror)
            .envs(NO_PROMPTS);
        running::configure(&mut git, &self.settings);
        git
    }
}
