//! What the commits of a repository have done to one root's definitions.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use crate::config::{Definitions, Edit, add_file};
use crate::platform::{Repository, Store, git, limit, text};
use crate::record::checkout::files::{RootFiles, var_files_in_use};
use crate::record::checkout::history::{Commit, History};
use crate::record::checkout::submodules::{self, Submodule};
use crate::terraform::Workdir;

/// At most this many commits that change the root are read. That bounds the time and memory of a long history.
pub const MOST_COMMITS: usize = 1000;
/// If `git log` takes longer than this, its output is cached until a branch moves. It is slow when a branch forked long
/// ago.
const WORTH_KEEPING: Duration = Duration::from_millis(50);

pub struct Commits<'a> {
    repository: &'a Repository,
    submodules: &'a [Submodule],
    files: &'a RootFiles,
    /// The commits whose edits count as applied. They come from the state's record. If that names none, the main
    /// branches are used.
    applied: Vec<String>,
    /// True if no record says how far this checkout has been applied, so that its last commit may still be waiting.
    is_a_guess: bool,
    pending: OnceCell<Option<Rc<[Edit]>>>,
    described: RefCell<BTreeMap<String, Option<Commit>>>,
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
    /// The branch of each commit.
    pub branches: BTreeMap<String, Branch>,
}

#[derive(Clone)]
pub struct Branch {
    pub name: String,
    /// True for the upstream and the default branch. Other branches often hold code that is never applied.
    pub is_main: bool,
}

impl<'a> Commits<'a> {
    pub fn new(repository: &'a Repository, submodules: &'a [Submodule], files: &'a RootFiles) -> Self {
        Self {
            repository,
            submodules,
            files,
            applied: Vec::new(),
            is_a_guess: true,
            pending: OnceCell::new(),
            described: RefCell::default(),
            latest: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    /// Sets where this checkout's unapplied edits start: after the `recorded` commits, or if there are none, after the
    /// `main` branches. The ids in a record are untrusted text that is passed to git, so only hexadecimal ids are used.
    pub fn applied_up_to<'c>(mut self, recorded: impl Iterator<Item = &'c String>, main: &[String]) -> Self {
        self.applied = recorded
            .filter(|id| !id.is_empty() && id.chars().all(|digit| digit.is_ascii_hexdigit()))
            .cloned()
            .collect();
        self.is_a_guess = self.applied.is_empty();
        if self.is_a_guess {
            self.applied = main.to_vec();
        }
        self
    }

    pub fn take_failure(&self) -> Option<String> {
        self.failure.take()
    }

    /// Returns the edits that this checkout lacks: those on other branches, and those of each submodule that has an
    /// older commit checked out than the one that the repository pins.
    pub fn lacking(&self, store: &Store, branches: &git::Branches) -> Result<Edits> {
        let mut edits = Edits::default();
        for submodule in self.submodules.iter().filter(|submodule| submodule.is_behind) {
            self.add_submodule(
                &mut edits,
                &submodule.pinned,
                submodule,
                [&submodule.checked_out, &submodule.pinned],
            );
            edits.branches.insert(
                submodule.pinned.clone(),
                Branch {
                    name: self.name_of(submodule),
                    is_main: true,
                },
            );
        }
        if branches.tips.iter().all_equal() {
            return Ok(edits);
        }
        let (rewritten, patterns, cuts) = (
            self.repository.rewritten_tips(),
            self.patterns(),
            self.repository.cuts(),
        );
        let key = format!(
            "git log {:?} {:?} {:?} {rewritten:?} {patterns:?} {cuts:?}",
            branches.tips, branches.main, branches.others
        );
        let log_of = |names: &[String], known: &[String]| {
            let range = [
                &["--ignore-missing".to_owned()],
                names,
                &["--not".to_owned(), "HEAD".to_owned()],
                known,
                &rewritten,
            ]
            .concat();
            if names.is_empty() {
                Ok(Vec::new())
            } else {
                self.repository
                    .log(&range.iter().map(String::as_str).collect_vec(), MOST_COMMITS, &patterns)
            }
        };
        let log = match store.cached(&key) {
            Some(log) => log,
            None => {
                let start = Instant::now();
                let log = [log_of(&branches.main, &[])?, log_of(&branches.others, &branches.main)?].concat();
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
        // In a shallow clone, the oldest fetched commit of a branch seems to add every file, so its own diff is
        // useless. If that commit may be newer than HEAD, every difference between HEAD and it counts as its edit.
        for cut in first.into_iter().filter(|commit| cuts.contains(&commit.id)) {
            let time = |commit| anyhow::Ok(self.repository.describe(commit)?[3].parse::<i64>()?);
            if time(&cut.id)? >= time("HEAD")? && !self.repository.parents_of("HEAD")?.contains(&cut.id) {
                commits.push(git::LoggedCommit {
                    changes: self.repository.difference("HEAD", &cut.id, &patterns)?,
                    ..cut
                });
            }
        }
        for git::LoggedCommit { id, source, .. } in &commits {
            edits.branches.insert(
                id.clone(),
                Branch {
                    name: short_name(source),
                    is_main: branches.main.contains(source),
                },
            );
        }
        self.add_commits(&mut edits, &commits)?;
        Ok(edits)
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

    /// Returns one of the main branches that has commits which this checkout lacks.
    pub fn branch_ahead(&self, main: &[String]) -> Option<String> {
        main.iter()
            .find(|branch| self.repository.is_behind(branch))
            .map(|branch| short_name(branch))
    }

    /// Returns this checkout's own edits, and how many commits were found. An own edit can only show that a change is
    /// intended and not stale code, so it is safe to leave out an edit that cannot be read.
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

    /// Adds the edits between each file's content before and after. The content is empty if the file did not exist, and
    /// `None` if a partial clone has not fetched it.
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
        let (mut definitions, path) = (
            Definitions::default(),
            self.files.links.get(path).map_or(path, PathBuf::as_path),
        );
        if !bytes.is_empty() {
            add_file(&mut definitions, path, self.files.role_of(path), &text::decode(bytes))?;
        }
        Some(definitions)
    }

    fn read_commit(&self, commit: &str, branch: &str) -> Result<Commit> {
        let submodule = self.submodules.iter().find(|submodule| submodule.pinned == commit);
        let is_comparable =
            submodule.is_some() || self.repository.cuts().is_empty() || self.repository.shares_history_with(commit)?;
        anyhow::ensure!(
            is_comparable,
            "this shallow clone lacks the history that it shares with {branch}"
        );
        let [short_id, age, subject, _] = submodule
            .map_or(self.repository, |submodule| &submodule.repository)
            .describe(commit)?;
        Ok(Commit {
            short_id,
            subject,
            age,
            branch: branch.to_owned(),
            is_of_a_submodule: submodule.is_some(),
            applied: None,
        })
    }

    fn read_pending(&self) -> Result<Rc<[Edit]>> {
        // `-m` compares a merge commit with each of its parents, since resolving a conflict is an edit too.
        let range = ["-m", "--full-history", "--ignore-missing", "HEAD", "--not"]
            .into_iter()
            .chain(self.applied.iter().map(String::as_str));
        let (edits, commits) = self.own(
            &range.collect_vec(),
            if self.applied.is_empty() { 0 } else { MOST_COMMITS },
        )?;
        Ok(if self.is_a_guess && commits == 0 {
            self.own(&["-m", "HEAD"], 1)?.0
        } else {
            edits
        }
        .into())
    }

    fn noting_failure<T>(&self, answer: Result<T>) -> Option<T> {
        answer
            .inspect_err(|error| drop(self.failure.replace(Some(format!("{error:#}")))))
            .ok()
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
    fn describe(&self, commit: &str, branch: &str) -> Option<Commit> {
        let read = || self.noting_failure(self.read_commit(commit, branch));
        self.described
            .borrow_mut()
            .entry(commit.to_owned())
            .or_insert_with(read)
            .clone()
    }

    fn pending(&self) -> Option<Rc<[Edit]>> {
        self.pending
            .get_or_init(|| self.noting_failure(self.read_pending()))
            .clone()
    }

    fn latest(&self, commits: usize) -> Option<Latest> {
        let most = commits.min(MOST_COMMITS);
        let read = || {
            let (edits, found) = self.noting_failure(self.own(&["-m", "HEAD"], most))?;
            Some((edits.into(), found < most && !self.repository.is_incomplete()))
        };
        self.latest.borrow_mut().entry(most).or_insert_with(read).clone()
    }
}

fn short_name(branch: &str) -> String {
    branch
        .trim_start_matches("refs/remotes/")
        .trim_start_matches("refs/heads/")
        .to_owned()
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
