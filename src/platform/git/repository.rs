//! Asks git about a checkout. Commands run in a `View`, so the checkout's owner and settings do not matter.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context as _, Error, Result, ensure};
use itertools::Itertools;

use crate::platform::context::Context;
use crate::platform::git::batch;
use crate::platform::git::changes::{self, FileChange, LoggedCommit};
use crate::platform::git::checkout::{GitDirectory, top};
use crate::platform::git::running::{self, GitSetting, NO_PROMPTS, Ran};
use crate::platform::git::view::View;
use crate::platform::interrupt;
use crate::platform::text::decode;

/// Only this many reflog entries are searched, which is enough to find an amend or a rebase that is not pushed yet.
const REFLOG_ENTRIES: &str = "--max-count=50";
/// The checkout's settings that say whether a file on the disk counts as changed or as ignored.
const WORK_TREE_SETTINGS: [&str; 8] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.excludesfile",
    "core.attributesfile",
];
/// Only this many branches are read besides the main ones, the most recently changed first.
const MOST_BRANCHES: usize = 1000;
const MAIN_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];
/// The name of the remote in tfguard's own repositories, whatever the user calls it.
pub const REMOTE: &str = "tfguard-team";

#[derive(Clone)]
pub struct Repository {
    pub top: PathBuf,
    pub context: Context,
    settings: Arc<OnceLock<Result<Vec<GitSetting>, String>>>,
    view: Arc<OnceLock<Result<View, String>>>,
    /// Set if the view may fetch what the clone lacks. Holds the settings that reach the remote, and the deadline.
    source: Option<(Vec<GitSetting>, Instant)>,
}

#[derive(Default)]
pub struct Branches {
    /// The commit ids of `HEAD` and of each branch in `main` and `others`.
    pub tips: Vec<String>,
    /// The full names of this branch's upstream and of the remotes' default branches, whose work is meant to be
    /// applied.
    pub main: Vec<String>,
    pub others: Vec<String>,
    /// The refs that git cannot follow.
    pub broken: Vec<String>,
}

impl Repository {
    /// Returns the repository that contains `directory`, if there is one.
    pub fn around(context: &Context, directory: &Path) -> Option<Self> {
        let top = top(directory)?;
        // An empty `.git` directory is not a repository, for git or for us.
        let is_empty = top
            .join(".git")
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none());
        (!is_empty).then(|| Self {
            top: top.to_owned(),
            context: context.clone(),
            settings: Arc::default(),
            view: Arc::default(),
            source: None,
        })
    }

    /// Returns the commit id of `HEAD`, or `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        let ran = self.ask(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"], &[], &[])?;
        if ran.status.success() {
            return Ok(Some(decode(&ran.stdout).trim().to_owned()));
        }
        ensure!(ran.status.code() == Some(1), ran.complaint());
        let is_unborn =
            self.text(&["symbolic-ref", "HEAD"]).is_ok() && self.text(&["rev-parse", "--verify", "HEAD"]).is_err();
        ensure!(is_unborn, "git cannot read the commit that is checked out");
        let has_branches = !self
            .text(&["for-each-ref", "--count=1", "refs/heads", "refs/remotes"])?
            .is_empty();
        ensure!(
            !has_branches,
            "the branch that is checked out has no commit, though others have"
        );
        Ok(None)
    }

    pub fn branches(&self, head: &str) -> Result<Branches> {
        let (mut branches, mut listed) = (Branches::default(), String::new());
        // Run twice: git reports a ref without an id only with GIT_REF_PARANOIA=1, and a dangling ref only with 0.
        for paranoia in ["1", "0"] {
            let mut git = self.git()?;
            git.env("GIT_REF_PARANOIA", paranoia).args([
                "for-each-ref",
                "--format=%(objectname) %(refname) %(symref)",
                "refs/remotes",
                "refs/heads",
            ]);
            git.args((listed.lines().count() > MOST_BRANCHES).then_some("--sort=-committerdate"));
            let ran = running::run_here(git, &[])?;
            branches.broken.extend(
                decode(&ran.stderr)
                    .split_whitespace()
                    .filter(|word| word.starts_with("refs/"))
                    .map(str::to_owned),
            );
            listed = decode(&ran.answer()?).into();
        }
        let refs: Vec<(&str, &str, &str)> = listed
            .lines()
            .filter_map(|line| line.split(' ').collect_tuple())
            .collect();
        let main = self.main_branches(&refs);
        let is_main = |name: &str| main.iter().any(|own| own == name);
        let (own, others): (Vec<_>, Vec<_>) = refs
            .iter()
            .filter(|(.., target)| target.is_empty())
            .partition(|(_, name, _)| is_main(name));
        let others = others.into_iter().take(MOST_BRANCHES).collect_vec();
        branches.tips = [head]
            .into_iter()
            .chain(own.iter().chain(&others).map(|(tip, ..): &&(&str, &str, &str)| *tip))
            .map(str::to_owned)
            .collect();
        // Sorting puts `refs/remotes` after `refs/heads`. `git log` names a commit after the last given ref that leads
        // to it, and a remote branch's name is more useful in a report.
        branches.others = others.iter().map(|(_, name, _)| (*name).to_owned()).sorted().collect();
        branches.main = main;
        Ok(branches)
    }

    /// Returns the upstream, and each remote's default branch. Without a remote, a local branch is the default one.
    fn main_branches(&self, refs: &[(&str, &str, &str)]) -> Vec<String> {
        let names = || refs.iter().map(|(_, name, _)| *name);
        let upstream = self
            .upstream()
            .into_iter()
            .flat_map(|name| [format!("refs/remotes/{name}"), format!("refs/heads/{name}")])
            .collect_vec();
        let stated = refs
            .iter()
            .map(|(.., target)| *target)
            .filter(|target| !target.is_empty())
            .collect_vec();
        let usual = if stated.is_empty() {
            &MAIN_BRANCHES[..]
        } else {
            &MAIN_BRANCHES[..2]
        };
        let is_usual = |name: &str, kind: &str, depth: usize| {
            name.starts_with(kind) && name.splitn(depth, '/').last().is_some_and(|own| usual.contains(&own))
        };
        let mut defaults = names()
            .filter(|name| stated.contains(name) || is_usual(name, "refs/remotes/", 4))
            .collect_vec();
        if defaults.is_empty() {
            defaults.extend(names().filter(|name| is_usual(name, "refs/heads/", 3)));
        }
        names()
            .filter(|name| upstream.iter().any(|own| own == name))
            .chain(defaults)
            .unique()
            .map(str::to_owned)
            .collect()
    }

    /// Returns the commits at which a shallow clone's history is cut off. A full clone has none.
    pub fn cuts(&self) -> Vec<String> {
        self.view().map(View::cuts).unwrap_or_default()
    }

    /// True if this is a shallow or a partial clone.
    pub fn is_incomplete(&self) -> bool {
        let is_partial = |(key, _): &GitSetting| key.ends_with(".promisor") || key == "extensions.partialclone";
        !self.cuts().is_empty() || self.settings().is_ok_and(|settings| settings.iter().any(is_partial))
    }

    /// Returns this repository with `commits` more commits of history, and able to fetch their files on demand.
    pub fn completed(&self, mut access: Vec<GitSetting>, commits: usize, deadline: Instant) -> Result<Self> {
        access.push((format!("remote.{REMOTE}.promisor"), "true".into()));
        access.push((format!("remote.{REMOTE}.partialclonefilter"), "blob:none".into()));
        let completed = Self {
            source: Some((access, deadline)),
            ..self.clone()
        };
        completed.fetch(&["fetch", &format!("--deepen={commits}")], &self.cuts())?;
        Ok(completed)
    }

    /// Returns this branch's tip before each amend and rebase. Those are the user's own work, changed on purpose.
    /// Without a reflog there are none, and such work looks like somebody else's.
    pub fn rewritten_tips(&self) -> Vec<String> {
        let reflog = self
            .text(&["log", "--walk-reflogs", REFLOG_ENTRIES, "--format=%H %gs", "@{0}", "--"])
            .unwrap_or_default();
        let entries = reflog.lines().filter_map(|line| line.split_once(' '));
        let is_a_rewrite = |action: &str| action.starts_with("commit (amend)") || action.starts_with("rebase");
        entries
            .tuple_windows()
            .filter(|((_, action), _)| is_a_rewrite(action))
            .map(|(_, (before, _))| before.to_owned())
            .collect()
    }

    /// Returns the raw log of the commits in `range` that change one of the files, children first, for `parse_log`.
    pub fn log(&self, range: &[&str], most: usize, files: &[PathBuf]) -> Result<Vec<u8>> {
        let options = "log --format=%H%x20%S%x20%P --raw -z --root --no-abbrev --no-renames --ignore-submodules=none";
        // On a range with no lower bound, `--topo-order` would make git read the whole history before it prints.
        let order = if range.contains(&"--not") {
            "--topo-order"
        } else {
            "--first-parent"
        };
        let most = format!("--max-count={most}");
        let words = options.split(' ').chain([order, &most]).chain(range.iter().copied());
        self.ask_about(&words.collect_vec(), files)
    }

    pub fn parse_log(&self, log: &[u8]) -> Vec<LoggedCommit> {
        changes::in_log(&self.top, log)
    }

    /// Returns how the files differ between two commits.
    pub fn difference(&self, from: &str, to: &str, files: &[PathBuf]) -> Result<Vec<FileChange>> {
        let printed = self.ask_about(&["diff-tree", "-r", "-z", "--no-renames", from, to], files)?;
        let log = [to.as_bytes(), b" HEAD\0", &printed].concat();
        Ok(self
            .parse_log(&log)
            .into_iter()
            .flat_map(|commit| commit.changes)
            .collect())
    }

    /// Returns the files that differ from `HEAD`, each with its blob id there. New files count unless they are ignored.
    pub fn uncommitted(&self, files: &[PathBuf]) -> Result<Vec<(PathBuf, Option<String>)>> {
        let words = "status --porcelain=v2 -z --no-renames --untracked-files=all --ignore-submodules=all";
        Ok(changes::in_status(
            &self.top,
            &self.ask_about(&words.split(' ').collect_vec(), files)?,
        ))
    }

    /// Returns those of `files` that git tracks.
    pub fn tracked(&self, files: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        Ok(self.paths_in(&self.ask_about(&["ls-files", "-z"], files)?))
    }

    /// Returns those of `files` that git ignores. They have to lie in this repository, but need not exist.
    pub fn ignored<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let inside = files.filter_map(|file| file.strip_prefix(&self.top).ok());
        let names = inside
            .flat_map(|file| [b"./", file.as_os_str().as_bytes(), b"\0"].concat())
            .collect_vec();
        let ran = self.ask(&["check-ignore", "-z", "--stdin"], &[], &names)?;
        if ran.status.code() == Some(1) {
            return Ok(BTreeSet::new());
        }
        Ok(self.paths_in(&ran.answer()?))
    }

    /// Returns the commit that `HEAD` pins for a directory, if that directory is a submodule.
    pub fn pinned_commit(&self, directory: &Path) -> Result<Option<String>> {
        let inside = directory.strip_prefix(&self.top)?.to_string_lossy();
        let listed = self.text(&["--literal-pathspecs", "ls-tree", "HEAD", "--", &inside])?;
        let id = listed
            .strip_prefix("160000 commit ")
            .and_then(|rest| rest.split('\t').next());
        Ok(id.map(str::to_owned))
    }

    /// Returns the contents of the blobs, by id. In a partial clone, some may be missing from the result.
    pub fn blobs<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Result<BTreeMap<String, Vec<u8>>> {
        let ids = ids.unique().cloned().collect_vec();
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        // Read without fetching first, since git would fetch the missing blobs one at a time.
        let local = Self {
            source: None,
            ..self.clone()
        };
        let read = || {
            // `git replace` is ignored elsewhere, since a replaced commit could hide history. It is honoured for blobs,
            // because a checkout would get the replaced content.
            let mut git = local.git()?;
            git.env_remove("GIT_NO_REPLACE_OBJECTS").args(["cat-file", "--batch"]);
            let printed = running::run_here(git, lines(&ids).as_bytes())?.answer()?;
            let found = batch::objects(&printed)
                .context("git's answer is cut short")?
                .into_iter()
                .flatten();
            anyhow::Ok(
                found
                    .map(|(id, content)| (id, content.to_vec()))
                    .collect::<BTreeMap<_, _>>(),
            )
        };
        let found = read()?;
        let missing = ids.iter().filter(|id| !found.contains_key(*id)).cloned().collect_vec();
        if missing.is_empty() || self.source.is_none() {
            return Ok(found);
        }
        // Skip negotiation: a server that is told which commits we have assumes that we have their files too.
        self.fetch(&["-c", "fetch.negotiationAlgorithm=noop", "fetch"], &missing)?;
        read()
    }

    /// Returns the newest commits in the history of `HEAD`, each with its commit time.
    pub fn ancestry(&self, most: usize) -> Result<Vec<(String, i64)>> {
        let listed = self.text(&["log", "--format=%H %ct", &format!("--max-count={most}"), "HEAD", "--"])?;
        let commit = |line: &str| {
            line.split_once(' ')
                .and_then(|(id, time)| Some((id.to_owned(), time.parse().ok()?)))
        };
        listed
            .lines()
            .map(commit)
            .collect::<Option<_>>()
            .context("git's log cannot be read")
    }

    /// Returns the parents that the commit names, even those that a shallow clone does not have.
    pub fn parents_of(&self, commit: &str) -> Result<Vec<String>> {
        let text = self.text(&["cat-file", "commit", commit])?;
        let header = text.lines().take_while(|line| !line.is_empty());
        Ok(header
            .filter_map(|line| line.strip_prefix("parent "))
            .map(str::to_owned)
            .collect())
    }

    /// True if git can show that `commit` is an ancestor of `later`. `commit` may be untrusted text.
    pub fn is_ancestor(&self, commit: &str, later: &str) -> bool {
        commit.chars().all(|digit| digit.is_ascii_hexdigit())
            && self.text(&["merge-base", "--is-ancestor", commit, later]).is_ok()
    }

    /// Returns every commit in the history of each remote's default branch, and of the remote branches called `names`.
    /// Without a remote, the local branches are used.
    pub fn merged_commits(&self, names: &[&String]) -> Result<foldhash::HashSet<String>> {
        let usual = MAIN_BRANCHES[..2].iter().copied().chain(["HEAD"]);
        let place = if self.remotes()?.is_empty() {
            "refs/heads"
        } else {
            "refs/remotes/*"
        };
        let patterns = names
            .iter()
            .map(|name| name.as_str())
            .chain(usual)
            .map(|name| format!("{place}/{name}"));
        let words = ["for-each-ref".to_owned(), "--format=%(objectname)".to_owned()]
            .into_iter()
            .chain(patterns)
            .collect_vec();
        let tips = self.text(&words.iter().map(String::as_str).collect_vec())?;
        let listed = self.ask(&["rev-list", "--stdin"], &[], tips.as_bytes())?.answer()?;
        Ok(decode(&listed).lines().map(str::to_owned).collect())
    }

    /// Returns the id of the commit that a revision such as `origin/main` names.
    pub fn commit_of(&self, revision: &str) -> Result<String> {
        self.text(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// Returns a file as a commit has it, or `None` if the commit has no such file. `path` is relative to the top.
    pub fn file_at(&self, commit: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        let question = format!("{commit}:{}\n", path.display());
        let printed = self
            .ask(&["cat-file", "--batch", "--follow-symlinks"], &[], question.as_bytes())?
            .answer()?;
        let found = batch::objects(&printed).with_context(|| format!("git cannot read {}", question.trim()))?;
        let content = found.into_iter().flatten().next().map(|(_, content)| content.to_vec());
        // A partial clone also answers "missing" for a file whose content it has not fetched.
        let is_absent = || {
            self.text(&["ls-tree", commit, "--", &path.to_string_lossy()])
                .map(|listed| listed.is_empty())
        };
        ensure!(
            content.is_some() || is_absent()?,
            "this clone lacks {}",
            question.trim()
        );
        Ok(content)
    }

    /// True if `branch` has a commit that `HEAD` lacks. False if the branch does not exist.
    pub fn is_behind(&self, branch: &str) -> bool {
        let listed = self.text(&["rev-list", "--max-count=1", "^HEAD", "--end-of-options", branch, "--"]);
        listed.is_ok_and(|commit| !commit.is_empty())
    }

    pub fn shares_history_with(&self, commit: &str) -> Result<bool> {
        let ran = self.ask(&["merge-base", "HEAD", commit], &[], &[])?;
        Ok(ran.status.code() != Some(1) && ran.answer().map(|_| true)?)
    }

    /// Returns a commit's short id, age, subject, and Unix time.
    pub fn describe(&self, commit: &str) -> Result<[String; 4]> {
        let text = self.text(&["log", "-1", "--format=%h%n%cr%n%s%n%ct", commit, "--"])?;
        text.lines()
            .map(str::to_owned)
            .next_array()
            .context("git's log cannot be read")
    }

    /// Returns the upstream of the current branch, such as `origin/main`.
    pub fn upstream(&self) -> Option<String> {
        let own = self.branch()?;
        let branch = self
            .setting(&format!("branch.{own}.merge"))?
            .trim_start_matches("refs/heads/");
        Some(match self.setting(&format!("branch.{own}.remote"))? {
            "." => branch.to_owned(),
            remote => format!("{remote}/{branch}"),
        })
    }

    /// Returns the branch that is checked out, or `None` if the checkout is detached.
    pub fn branch(&self) -> Option<String> {
        self.text(&["symbolic-ref", "--short", "HEAD"]).ok()
    }

    pub fn remotes(&self) -> Result<Vec<&str>> {
        let keys = self.settings()?.iter().map(|(key, _)| key);
        Ok(keys
            .filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"))
            .unique()
            .collect())
    }

    /// Returns every git setting that applies in the checkout, from all config files, in git's order.
    pub fn settings(&self) -> Result<&[GitSetting]> {
        let read = || {
            // Setting GIT_DIR skips the ownership check, which git makes only on a repository that it has to search
            // for.
            let mut git = running::git(&self.context);
            git.env("GIT_DIR", GitDirectory::of(&self.top)?.own)
                .current_dir(&self.top)
                .args(["config", "--list", "-z"]);
            let listed = running::run_here(git, &[])?.answer()?;
            let setting = |entry: &str| {
                let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
                (key.to_owned(), value.to_owned())
            };
            Ok(decode(&listed).split_terminator('\0').map(setting).collect())
        };
        once(&self.settings, read).map(Vec::as_slice)
    }

    pub fn setting(&self, wanted: &str) -> Option<&str> {
        let found = self.settings().ok()?.iter().rfind(|(key, _)| key == wanted)?;
        Some(&found.1)
    }

    fn view(&self) -> Result<&View> {
        once(&self.view, || View::of(&self.context, &GitDirectory::of(&self.top)?))
    }

    /// Fetches objects by their ids, and writes no ref.
    fn fetch(&self, command: &[&str], ids: &[String]) -> Result<()> {
        if !ids.is_empty() {
            let options = "--quiet --no-tags --no-write-fetch-head --no-recurse-submodules --filter=blob:none --stdin";
            let words = command
                .iter()
                .copied()
                .chain(options.split(' '))
                .chain([REMOTE])
                .collect_vec();
            self.ask(&words, &[], lines(ids).as_bytes())?.answer()?;
        }
        Ok(())
    }

    fn text(&self, words: &[&str]) -> Result<String> {
        Ok(decode(&self.ask(words, &[], &[])?.answer()?).trim().to_owned())
    }

    /// Runs a git command limited to `files`, which are absolute paths and may contain `*`.
    fn ask_about(&self, words: &[&str], files: &[PathBuf]) -> Result<Vec<u8>> {
        let patterns = files.iter().filter_map(|file| self.pathspec(file)).collect_vec();
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        self.ask(words, &patterns, &[])?.answer()
    }

    fn ask(&self, words: &[&str], patterns: &[String], input: &[u8]) -> Result<Ran> {
        let mut git = self.git()?;
        git.args(words)
            .args((!patterns.is_empty()).then_some("--"))
            .args(patterns);
        let Some((access, deadline)) = &self.source else {
            return running::run_here(git, input);
        };
        running::configure(&mut git, self.work_tree_settings().chain(access));
        git.envs(NO_PROMPTS).env_remove("GIT_NO_LAZY_FETCH");
        running::run_until(git, input, &|| {
            Instant::now() > *deadline || interrupt::check().is_err()
        })
    }

    fn git(&self) -> Result<std::process::Command> {
        let mut git = running::git(&self.context);
        git.current_dir(&self.top)
            .env("GIT_DIR", self.view()?.path())
            .env("GIT_WORK_TREE", &self.top)
            .env("GIT_INDEX_FILE", GitDirectory::of(&self.top)?.own.join("index"));
        git.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            // With this, git skips a broken ref instead of failing.
            ("GIT_REF_PARANOIA", "0"),
        ]);
        running::configure(&mut git, self.work_tree_settings());
        Ok(git)
    }

    /// Returns the checkout's `WORK_TREE_SETTINGS`. If they are unreadable, git's defaults apply, which at worst show
    /// more files as changed.
    fn work_tree_settings(&self) -> impl Iterator<Item = &GitSetting> {
        let all = self.settings().unwrap_or_default().iter();
        all.filter(|(key, _)| WORK_TREE_SETTINGS.contains(&key.as_str()))
    }

    fn pathspec(&self, file: &Path) -> Option<String> {
        let inside = file
            .strip_prefix(&self.top)
            .ok()?
            .to_str()
            .filter(|inside| !inside.is_empty())?;
        Some(format!(
            ":(glob){}",
            inside.replace('\\', "\\\\").replace('[', "\\[").replace('?', "\\?")
        ))
    }

    fn paths_in(&self, listed: &[u8]) -> BTreeSet<PathBuf> {
        let paths = listed.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        paths.map(|path| self.top.join(OsStr::from_bytes(path))).collect()
    }
}

/// Computes a value on first use and caches it. An error is cached too.
fn once<T>(cell: &OnceLock<Result<T, String>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let made = cell.get_or_init(|| make().map_err(|error| format!("{error:#}")));
    made.as_ref().map_err(|why| Error::msg(why.clone()))
}

fn lines(ids: &[String]) -> String {
    ids.iter().map(|id| format!("{id}\n")).collect()
}
