//! A bare repository of our own, through which refs are fetched from a remote and pushed to it.
//!
//! The user's repository takes no part, so it does not become shallow, gains no ref and runs no hook.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;

use crate::platform::git::batch;
use crate::platform::git::remote::Remote;
use crate::platform::git::repository::REMOTE;
use crate::platform::git::running::{self, Ran, is_an_error, one_line};
use crate::platform::text::decode;

pub struct Mirror {
    pub remote: Remote,
    directory: PathBuf,
}

pub struct NewCommit<'a> {
    pub parents: &'a [String],
    pub files: Vec<(&'a str, Vec<u8>)>,
}

/// What a push does to one ref.
pub enum Update {
    /// Fast-forwards the ref. The remote rejects this unless the commit builds on the ref's current one.
    Advance {
        name: String,
        commit: String,
    },
    Replace {
        name: String,
        commit: String,
    },
    Delete(String),
}

impl Mirror {
    /// Opens or creates the mirror. The caller must make sure that nobody else is using the directory.
    pub fn open(remote: Remote, directory: &Path) -> Result<Self> {
        let mirror = Self {
            remote,
            directory: directory.to_owned(),
        };
        // A killed git leaves `.lock` files behind, which would stop the next one.
        for entry in walkdir::WalkDir::new(directory).into_iter().flatten() {
            if entry.path().extension().is_some_and(|ending| ending == "lock") {
                fs_err::remove_file(entry.path())?;
            }
        }
        let format = format!(
            "--object-format={}",
            mirror.remote.object_format.as_deref().unwrap_or("sha1")
        );
        mirror.local(&["init", "--quiet", "--bare", "--template=", &format], &[])?;
        Ok(mirror)
    }

    /// Fetches all refs under the prefixes. Unless `has_history` is set, only their newest commits are fetched.
    pub fn fetch(&self, prefixes: &[String], has_history: bool, is_time_up: &dyn Fn() -> bool) -> Result<()> {
        let mut words = vec![
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        let refspecs = prefixes
            .iter()
            .map(|prefix| format!("+{prefix}*:{prefix}*"))
            .collect_vec();
        words.extend(
            (!has_history)
                .then_some("--depth=1")
                .into_iter()
                .chain([REMOTE])
                .chain(refspecs.iter().map(String::as_str)),
        );
        let ran = self.run(&words, &[], is_time_up)?;
        // With `--depth` and nothing to fetch, git exits with 1 but prints no error. A notice from ssh is not an error.
        let has_found_nothing =
            !has_history && ran.status.code() == Some(1) && !decode(&ran.stderr).lines().any(is_an_error);
        ensure!(ran.status.success() || has_found_nothing, ran.complaint());
        Ok(())
    }

    /// Asks the remote for the newest commit of a branch.
    pub fn tip_of(&self, branch: &str, is_time_up: &dyn Fn() -> bool) -> Result<String> {
        let listed = self
            .run(&["ls-remote", REMOTE, &format!("refs/heads/{branch}")], &[], is_time_up)?
            .answer()?;
        let id = decode(&listed).split_whitespace().next().map(str::to_owned);
        id.context("the remote has no such branch")
    }

    /// Fetches the last hundred commits of a branch, and returns their ids.
    pub fn recent_commits(&self, branch: &str, is_time_up: &dyn Fn() -> bool) -> Result<Vec<String>> {
        let refspec = format!("+refs/heads/{branch}:refs/recent/tip");
        self.run(
            &["fetch", "--quiet", "--no-tags", "--depth=100", REMOTE, &refspec],
            &[],
            is_time_up,
        )?
        .answer()?;
        self.all_commits("refs/recent/")
    }

    /// Returns the name and the commit id of each ref under `prefix`.
    pub fn refs(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let listed = self.local(&["for-each-ref", "--format=%(refname) %(objectname)", prefix], &[])?;
        Ok(decode(&listed)
            .lines()
            .filter_map(|line| line.split(' ').map(str::to_owned).collect_tuple())
            .collect())
    }

    pub fn all_commits(&self, prefix: &str) -> Result<Vec<String>> {
        let listed = self.local(&["rev-list", "--reverse", &format!("--glob={prefix}*")], &[])?;
        Ok(decode(&listed).lines().map(str::to_owned).collect())
    }

    /// Returns the content of the file `name` in each commit, or `None` for a commit that lacks it.
    pub fn files(&self, commits: &[String], name: &str) -> Result<Vec<Option<Vec<u8>>>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let wanted: String = commits.iter().map(|commit| format!("{commit}:{name}\n")).collect();
        let printed = self.local(&["cat-file", "--batch", "--buffer"], wanted.as_bytes())?;
        let objects = batch::objects(&printed).context("git's answer is cut short")?;
        Ok(objects.into_iter().map(|object| Some(object?.1.to_vec())).collect())
    }

    /// Creates the commits and returns their ids. Each holds only its own files, and none from its parents.
    pub fn commit(&self, commits: &[NewCommit], seconds: i64) -> Result<Vec<String>> {
        let (mut script, committer) = (Vec::new(), self.remote.committer());
        for (commit, mark) in commits.iter().zip(1..) {
            write!(
                script,
                "reset refs/new\ncommit refs/new\nmark :{mark}\ncommitter {committer} {seconds} +0000\ndata 8\ntfguard\n"
            )?;
            for (index, parent) in commit.parents.iter().enumerate() {
                writeln!(script, "{} {parent}", if index == 0 { "from" } else { "merge" })?;
            }
            writeln!(script, "deleteall")?;
            for (name, content) in &commit.files {
                write!(script, "M 100644 inline {name}\ndata {}\n", content.len())?;
                script.extend(content.iter().chain(b"\n"));
            }
            writeln!(script, "\nget-mark :{mark}")?;
        }
        let ids = self.local(&["fast-import", "--quiet", "--force"], &script)?;
        Ok(decode(&ids).lines().map(str::to_owned).collect())
    }

    /// Pushes the updates. The outer error means that the remote was not reached, the inner that it rejected an update.
    pub fn push(&self, updates: &[Update], is_time_up: &dyn Fn() -> bool) -> Result<Result<()>> {
        let refspec = |update: &Update| match update {
            Update::Advance { name, commit } => format!("{commit}:{name}"),
            Update::Replace { name, commit } => format!("+{commit}:{name}"),
            Update::Delete(name) => format!(":{name}"),
        };
        let refspecs = updates.iter().map(refspec).collect_vec();
        let mut words = vec![
            "push",
            "--porcelain",
            "--no-verify",
            "--no-signed",
            "--no-follow-tags",
            "--recurse-submodules=no",
            REMOTE,
        ];
        words.extend(refspecs.iter().map(String::as_str));
        let ran = self.run(&words, &[], is_time_up)?;
        let stdout = decode(&ran.stdout);
        match stdout.lines().find(|line| line.starts_with('!')) {
            _ if ran.status.success() => Ok(Ok(())),
            Some(line) => {
                let stderr = decode(&ran.stderr);
                let said = stderr.lines().filter_map(|line| line.strip_prefix("remote:")).join(" ");
                let verdict = line.rsplit('\t').next().unwrap_or_default();
                Ok(Err(anyhow::anyhow!(one_line(&format!("{said} {verdict}")))))
            }
            None => bail!(ran.complaint()),
        }
    }

    fn local(&self, words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(words, input, &|| false)?.answer()
    }

    fn run(&self, words: &[&str], input: &[u8], is_time_up: &dyn Fn() -> bool) -> Result<Ran> {
        let mut git = self.remote.git(&self.directory);
        git.args(words);
        running::run_until(git, input, is_time_up)
    }
}
