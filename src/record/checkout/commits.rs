//! What the commits of a repository have done to one root's definitions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::config::{Definitions, Edit, add_file};
use crate::platform::{Repository, Store, git, limit, text};
use crate::record::checkout::files::{RootFiles, var_files_in_use};
use crate::record::checkout::history::{Commit, History, Standing};
use crate::record::checkout::submodules::{self, Submodule};
use crate::terraform::Workdir;

/// At most this many commits that change the root are read. That bounds the time and memory of a long history.
pub const MOST_COMMITS: usize = 1000;
/// A `git log` slower than this is cached until a branch moves. A branch that forked long ago makes git walk far.
const WORTH_KEEPING: Duration = Duration::from_millis(50);
const MAIN_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub struct Commits<'a> {
    repository: &'a Repository,
    submodules: &'a [Submodule],
    files: &'a RootFiles,
    standings: RefCell<BTreeMap<String, Option<Rc<Standing>>>>,
    latest: RefCell<BTreeMap<usize, Option<Latest>>>,
    /// Why the last failed call of a `History` method failed.
    failure: RefCell<Option<String>>,
}

type Latest = (Rc<[Edit]>, bool);

/// What some commits have done to the root.
#[derive(Default, Clone)]
pub struct Edits {
    pub read: Vec<Edit>,
    /// The commits whose changes to the root this clone cannot show, each with the reason.
    pub unread: Vec<(String, &'static str)>,
}

impl<'a> Commits<'a> {
    pub fn new(repository: &'a Repository, submodules: &'a [Submodule], files: &'a RootFiles) -> Self {
        Self {
            repository,
            submodules,
            files,
            standings: RefCell::default(),
            latest: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub fn take_failure(&self) -> Option<String> {
        self.failure.take()
    }

    /// Returns the edits that this checkout lacks: those on other branches, and those of submodules behind their pin.
    pub fn lacking(&self, store: &Store, tips: &[String]) -> Result<Edits> {
        let mut edits = Edits::default();
        for submodule in self.submodules.iter().filter(|submodule| submodule.is_behind) {
            self.add_submodule(
                &mut edits,
                &submodule.pinned,
                submodule,
                [&submodule.checked_out, &submodule.pinned],
            );
        }
        if tips.iter().all_equal() {
            return Ok(edits);
        }
        let (rewritten, patterns, cuts) = (
            self.repository.rewritten_tips(),
            self.patterns(),
            self.repository.cuts(),
        );
        let key = format!("git log {tips:?} {rewritten:?} {patterns:?} {cuts:?}");
        let log = match store.cached(&key) {
            Some(log) => log,
            None => {
                let range = ["--ignore-missing", "--branches", "--remotes", "--not", "HEAD"]
                    .into_iter()
                    .chain(rewritten.iter().map(String::as_str));
                let start = Instant::now();
                let log = self.repository.log(&range.collect_vec(), MOST_COMMITS, &patterns)?;
                if start.elapsed() > WORTH_KEEPING {
                    store.cached_or(&key, || Ok(log.clone())).ok();
                }
                log
            }
        };
        let (first, mut commits): (Vec<_>, Vec<_>) = self
            .repository
            .parse_log(&log)
            .into_iter()
            .partition(|commit| commit.has_no_parent);
        // The oldest commit of a shallow history seems to add every file. If it may be newer than this checkout, every
        // difference between the two may be its work.
        for cut in first.into_iter().filter(|commit| cuts.contains(&commit.id)) {
            let time = |commit| anyhow::Ok(self.repository.describe(commit)?[3].parse::<i64>()?);
            if time(&cut.id)? >= time("HEAD")? && !self.repository.parents_of("HEAD")?.contains(&cut.id) {
                commits.push(git::LoggedCommit {
                    changes: self.repository.difference("HEAD", &cut.id, &patterns)?,
                    ..cut
                });
            }
        }
        self.add_commits(&mut edits, &commits)?;
        Ok(edits)
    }

    /// Returns this checkout's edits that none of these commits has. Unknown ids are skipped, and any id is untrusted.
    pub fn beyond<'c>(&self, commits: impl Iterator<Item = &'c String>) -> Result<Vec<Edit>> {
        let ids = commits
            .map(String::as_str)
            .filter(|id| !id.is_empty() && id.chars().all(|digit| digit.is_ascii_hexdigit()));
        let range = ["--ignore-missing", "HEAD", "--not"]
            .into_iter()
            .chain(ids)
            .collect_vec();
        Ok(self.own(&range, MOST_COMMITS)?.0)
    }

    /// True if the root's own files, modules or var-files differ from the checked-out commit.
    pub fn has_uncommitted_changes(&self) -> Result<bool> {
        let has_moved = self
            .submodules
            .iter()
            .any(|submodule| submodule.checked_out != submodule.pinned);
        let mut changes = self
            .repositories()
            .map(|repository| repository.uncommitted(&self.files.patterns()));
        Ok(has_moved || changes.try_fold(false, |found, changes| anyhow::Ok(found || !changes?.is_empty()))?)
    }

    /// Returns a branch that contains the commit, and true if that is the upstream or a main branch.
    pub fn branch_of(&self, commit: &str) -> Result<(String, bool)> {
        if let Some(submodule) = self.submodule_pinned_to(commit) {
            return Ok((self.name_of(submodule), true));
        }
        let upstream = self.repository.upstream();
        let is_main = |name: &str| MAIN_BRANCHES.contains(&name.split_once('/').map_or(name, |(_, rest)| rest));
        let rank = |name: &String| {
            (
                upstream.as_ref() != Some(name),
                !is_main(name),
                !name.starts_with("origin/"),
            )
        };
        let branch = self.repository.branches_with(commit)?.into_iter().min_by_key(rank);
        let branch = branch.with_context(|| format!("no branch holds {commit}"))?;
        let is_merged = upstream.as_ref() == Some(&branch) || is_main(&branch);
        Ok((branch, is_merged))
    }

    /// Returns the upstream or a main branch, if it has commits that this checkout lacks.
    pub fn branch_ahead(&self) -> Option<String> {
        let main = MAIN_BRANCHES.map(|name| format!("origin/{name}"));
        let mut branches = self.repository.upstream().into_iter().chain(main);
        branches.find(|branch| self.repository.is_behind(branch))
    }

    /// Returns this checkout's own edits, and how many commits were found.
    /// Such an edit only ever clears a suspicion, so one that cannot be read is left out.
    fn own(&self, range: &[&str], most: usize) -> Result<(Vec<Edit>, usize)> {
        let mut edits = Edits::default();
        for repository in self.repositories() {
            let uncommitted = repository.uncommitted(&self.files.patterns())?;
            let blobs = repository.blobs(uncommitted.iter().flat_map(|(_, blob)| blob))?;
            let versions = uncommitted.iter().map(|(path, blob)| {
                (
                    path,
                    [
                        content(&blobs, blob),
                        Some(limit::TEXT.read_file("it", path).unwrap_or_default()),
                    ],
                )
            });
            self.add_files(&mut edits, "", versions);
        }
        for submodule in self.submodules.iter().filter(|submodule| !submodule.is_behind) {
            self.add_submodule(&mut edits, "", submodule, [&submodule.pinned, &submodule.checked_out]);
        }
        let mut commits = Vec::new();
        if most > 0 {
            commits = self
                .repository
                .parse_log(&self.repository.log(range, most, &self.patterns())?);
        }
        let (count, cuts) = (commits.len(), self.repository.cuts());
        commits.retain(|commit| !cuts.contains(&commit.id));
        self.add_commits(&mut edits, &commits)?;
        Ok((edits.read, count))
    }

    fn add_commits(&self, edits: &mut Edits, commits: &[git::LoggedCommit]) -> Result<()> {
        let files = commits
            .iter()
            .flat_map(|commit| &commit.changes)
            .filter(|change| !change.is_a_submodule);
        let blobs = self
            .repository
            .blobs(files.flat_map(|change| change.blobs.iter().flatten()))?;
        for commit in commits {
            let (moved, files): (Vec<_>, Vec<_>) = commit.changes.iter().partition(|change| change.is_a_submodule);
            self.add_files(
                edits,
                &commit.id,
                files.into_iter().map(|change| versions(&blobs, change)),
            );
            for change in moved {
                let submodule = self
                    .submodules
                    .iter()
                    .find(|submodule| submodule.repository.top == change.path);
                if let (Some(submodule), [Some(from), Some(to)]) = (submodule, &change.blobs) {
                    self.add_submodule(edits, &commit.id, submodule, [from, to]);
                }
            }
        }
        Ok(())
    }

    /// Adds the edits that a submodule's move from one commit to another makes to the root.
    fn add_submodule(&self, edits: &mut Edits, commit: &str, submodule: &Submodule, [from, to]: [&String; 2]) {
        let mut add = || {
            let changes = submodule.repository.difference(from, to, &self.files.patterns())?;
            let blobs = submodule
                .repository
                .blobs(changes.iter().flat_map(|change| change.blobs.iter().flatten()))?;
            self.add_files(edits, commit, changes.iter().map(|change| versions(&blobs, change)));
            anyhow::Ok(())
        };
        if from != to && add().is_err() {
            edits
                .unread
                .push((commit.to_owned(), "the submodule's commit has not been fetched"));
        }
    }

    /// Adds edits from each file's content before and after. An absent file is empty, and one that git lacks is `None`.
    fn add_files<'p>(
        &self,
        edits: &mut Edits,
        commit: &str,
        files: impl Iterator<Item = (&'p PathBuf, [Option<Vec<u8>>; 2])>,
    ) {
        let mut sides = <[Definitions; 2]>::default();
        for (path, contents) in files {
            let [Some(before), Some(after)] = contents else {
                edits
                    .unread
                    .push((commit.to_owned(), "this partial clone lacks its files"));
                continue;
            };
            // A version that is not valid HCL was never applied, and says nothing of what the file declares.
            if let Some(both) = self
                .definitions_in(path, &before)
                .zip(self.definitions_in(path, &after))
            {
                sides[0].extend(both.0);
                sides[1].extend(both.1);
            }
        }
        edits.read.extend(sides[0].edits_to(&sides[1], commit));
    }

    fn definitions_in(&self, path: &Path, bytes: &[u8]) -> Option<Definitions> {
        let mut definitions = Definitions::default();
        if !bytes.is_empty() {
            add_file(&mut definitions, path, self.files.role_of(path), &text::decode(bytes))?;
        }
        Some(definitions)
    }

    fn read_standing(&self, commit: &str) -> Result<Option<Standing>> {
        let submodule = self.submodule_pinned_to(commit);
        if submodule.is_none() && !self.repository.shares_history_with(commit)? {
            anyhow::ensure!(
                self.repository.cuts().is_empty(),
                "this shallow clone lacks the history that it shares with {}",
                self.branch_of(commit)?.0
            );
            return Ok(None);
        }
        let holder = submodule.map_or(self.repository, |submodule| &submodule.repository);
        let [short_id, age, subject, _] = holder.describe(commit)?;
        let (branch, is_merged) = self.branch_of(commit)?;
        let own_commits = if submodule.is_some() { 0 } else { MOST_COMMITS };
        Ok(Some(Standing {
            is_merged,
            own_edits: self.own(&["HEAD", "--not", commit], own_commits)?.0,
            commit: Commit {
                short_id,
                subject,
                age,
                branch,
                is_of_a_submodule: submodule.is_some(),
                applied: None,
            },
        }))
    }

    fn noting_failure<T>(&self, answer: Result<T>) -> Option<T> {
        answer
            .inspect_err(|error| drop(self.failure.replace(Some(format!("{error:#}")))))
            .ok()
    }

    fn submodule_pinned_to(&self, commit: &str) -> Option<&Submodule> {
        self.submodules.iter().find(|submodule| submodule.pinned == commit)
    }

    fn name_of(&self, submodule: &Submodule) -> String {
        let top = &submodule.repository.top;
        format!(
            "its submodule {}",
            top.strip_prefix(&self.repository.top).unwrap_or(top).display()
        )
    }

    fn repositories(&self) -> impl Iterator<Item = &Repository> {
        let inner = self.submodules.iter().map(|submodule| &submodule.repository);
        [self.repository].into_iter().chain(inner)
    }

    fn patterns(&self) -> Vec<PathBuf> {
        let inner = self.submodules.iter().map(|submodule| submodule.repository.top.clone());
        self.files.patterns().into_iter().chain(inner).collect()
    }
}

impl History for Commits<'_> {
    fn standing(&self, commit: &str) -> Option<Rc<Standing>> {
        let read = || self.noting_failure(self.read_standing(commit))?.map(Rc::new);
        self.standings
            .borrow_mut()
            .entry(commit.to_owned())
            .or_insert_with(read)
            .clone()
    }

    fn latest(&self, commits: usize) -> Option<Latest> {
        let most = commits.min(MOST_COMMITS);
        let read = || {
            let (edits, found) = self.noting_failure(self.own(&["HEAD"], most))?;
            Some((edits.into(), found < most && !self.repository.is_incomplete()))
        };
        self.latest.borrow_mut().entry(most).or_insert_with(read).clone()
    }
}

fn content(blobs: &BTreeMap<String, Vec<u8>>, id: &Option<String>) -> Option<Vec<u8>> {
    id.as_ref().map_or(Some(Vec::new()), |id| blobs.get(id).cloned())
}

fn versions<'c>(blobs: &BTreeMap<String, Vec<u8>>, change: &'c git::FileChange) -> (&'c PathBuf, [Option<Vec<u8>>; 2]) {
    (&change.path, change.blobs.each_ref().map(|id| content(blobs, id)))
}

/// True if the root's own files, modules or var-files differ from the checked-out commit.
pub fn has_uncommitted_changes(repository: &Repository, root: &Workdir) -> Result<bool> {
    let files = RootFiles::read(root, &var_files_in_use(root));
    Commits::new(repository, &submodules::find(root, repository, &files)?, &files).has_uncommitted_changes()
}
