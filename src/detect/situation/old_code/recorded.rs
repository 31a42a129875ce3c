//! Compares this checkout with the record of earlier applies: what an apply from here would add, and what the checkout
//! lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use nix::unistd::gethostname;

use crate::config::{Definitions, Edit, FileRole, place};
use crate::core::{ChangeId, Plan};
use crate::detect::situation::circumstance::UndoneWork;
use crate::detect::situation::old_code::newer::{CodeComparison, NewerCode};
use crate::detect::situation::old_code::pending::CodeDifference;
use crate::platform::{Repository, ci, git};
use crate::record::{
    AppliedCode, COMMIT_DIGITS, Commits, History, PendingCode, RecordedApply, RootFiles, Submodule, Version, digest,
    hashed_name,
};
use crate::terraform::Workdir;

const MOST_ANCESTORS: usize = 100;

pub struct Recorded {
    top: PathBuf,
    /// The files that the plan was made from. For a saved plan, they may differ from those on disk.
    files: RootFiles,
    applied: AppliedCode,
    here: AppliedCode,
    /// False if git could not describe the checkout, such as which files it ignores. `here` then covers every file,
    /// private ones included, so it is compared but never recorded.
    may_be_recorded: bool,
    is_other_code: bool,
    /// True if the team's record was read. This machine's own memory misses what colleagues have applied.
    is_complete: bool,
}

impl Recorded {
    /// `described` is what `describe_checkout` gives for these files.
    pub fn compare(
        root: &Workdir,
        top: &Path,
        described: Result<AppliedCode>,
        files: RootFiles,
        applied: &mut AppliedCode,
        is_other_code: bool,
        is_complete: bool,
    ) -> Self {
        let all = versions(top, &files.checkout.definitions);
        let may_be_recorded = described.is_ok();
        let mut here = described.unwrap_or_else(|_| AppliedCode {
            versions: all.clone(),
            applies: vec![RecordedApply::default()],
            ..AppliedCode::default()
        });
        here.applies[0].uncommitted |= is_other_code;
        here.applies[0].checkout = checkout_id(root, top, applied);
        // tfguard 0.3.0 also recorded the definitions in files that git ignores, so those are dropped here.
        applied
            .versions
            .retain(|key, _| here.versions.contains_key(key) || !all.contains_key(key));
        Self {
            is_complete,
            top: top.to_owned(),
            files,
            applied: applied.clone(),
            here,
            may_be_recorded,
            is_other_code,
        }
    }

    /// Returns the commit that was last applied as a whole, and those before it.
    pub fn commits(&self) -> impl Iterator<Item = &String> {
        self.applied
            .earlier_commits
            .keys()
            .chain(self.applied.last().map(RecordedApply::whole_commit))
    }

    /// Returns the recorded applies, each with whether this same checkout made it.
    pub fn applies(&self) -> impl Iterator<Item = (&RecordedApply, bool)> {
        let all = self.applied.applies.iter();
        all.map(|apply| (apply, apply.checkout == self.here.applies[0].checkout))
    }

    /// Says whether the applied version of a definition is the one that this edit made, or `None` if that is unknown.
    /// `Some(false)` needs the team's record, since this machine alone does not know what colleagues have applied.
    pub fn has_applied(&self, edit: &Edit) -> Option<bool> {
        let key = hashed_name(&self.top, &edit.name).join(".");
        let is_applied = self
            .applied
            .last()
            .map(|_| self.applied.digest_of(&key) == digest(&key, edit.to.as_ref()))?;
        (is_applied || self.is_complete).then_some(is_applied)
    }

    /// Finds the applied work that this checkout lacks. If the git history cannot be read, no difference is excused as
    /// this checkout's own edit.
    pub fn newer_code(&self, repository: &Repository, history: &Commits) -> NewerCode {
        let Some(last) = self.applied.last().filter(|_| self.here.differs_from(&self.applied)) else {
            return NewerCode::default();
        };
        let mut here = self.here.clone();
        if repository.is_ancestor(last.whole_commit(), "HEAD") {
            here.earlier_commits
                .insert(last.whole_commit().clone(), self.applied.commit_time);
        }
        let comparison = CodeComparison {
            top: &self.top,
            applied: &self.applied,
            here: &here,
            is_other_code: self.is_other_code,
        };
        comparison.newer_code(|| history.pending().unwrap_or_default().to_vec())
    }

    pub fn undone_by(&self, newer: &NewerCode, plan: &Plan) -> BTreeMap<ChangeId, UndoneWork> {
        let undone = |(id, change)| Some((id, newer.undone_by(change, &self.files.checkout, &self.top)?));
        plan.changed().filter_map(undone).collect()
    }

    pub fn pending_code(&self, newer: &NewerCode, plan: &Plan) -> Option<PendingCode> {
        let difference = CodeDifference {
            top: &self.top,
            checkout: &self.files.checkout,
            applied: &self.applied,
            here: &self.here,
            newer,
            unread: &self.files.unread,
        };
        (self.may_be_recorded && self.here.differs_from(&self.applied)).then(|| difference.pending_in(plan))
    }
}

/// Returns what an apply from this checkout would record, except for the checkout's id.
pub fn describe_checkout(
    root: &Workdir,
    repository: &Repository,
    submodules: &[Submodule],
    files: &RootFiles,
) -> Result<AppliedCode> {
    let mut shared = shared_files(repository, files)?;
    for submodule in submodules {
        shared.extend(shared_files(&submodule.repository, files)?);
    }
    let mut ancestry = repository.ancestry(MOST_ANCESTORS)?.into_iter();
    let (head, commit_time) = ancestry.next().context("there is no commit")?;
    let parents = repository
        .parents_of(&head)?
        .into_iter()
        .map(|parent| (parent, commit_time));
    let apply = RecordedApply {
        user: ci::job(root.context())
            .actor
            .unwrap_or_else(|| root.context().user_name()),
        commit: short(&head),
        branch: repository.branch().unwrap_or_default(),
        uncommitted: Commits::new(repository, submodules, files).has_uncommitted_changes()?,
        ..RecordedApply::default()
    };
    Ok(AppliedCode {
        versions: versions(&repository.top, &files.definitions_in(|path| shared.contains(path))),
        applies: vec![apply],
        commit_time,
        earlier_commits: parents
            .chain(ancestry)
            .map(|(commit, time)| (short(&commit), time))
            .collect(),
        var_files: BTreeSet::new(),
    })
}

/// Returns the files that git tracks, and the new source files beside them that git does not ignore.
/// The other files differ between machines, and may hold secrets.
fn shared_files(repository: &Repository, files: &RootFiles) -> Result<BTreeSet<PathBuf>> {
    let mut shared = repository.tracked(&files.patterns())?;
    let places: BTreeSet<String> = shared.iter().map(|path| place(path, files.role_of(path))).collect();
    let is_new = |path: &&PathBuf| {
        !shared.contains(*path)
            && files.role_of(path) == FileRole::Source
            && places.contains(&place(path, FileRole::Source))
    };
    let new: BTreeSet<PathBuf> = files.contents.keys().filter(is_new).cloned().collect();
    if !new.is_empty() {
        shared.extend(&new - &repository.ignored(new.iter())?);
    }
    Ok(shared)
}

fn versions(top: &Path, definitions: &Definitions) -> BTreeMap<String, Version> {
    let version = |(name, definition)| {
        let key = hashed_name(top, Vec::as_slice(name)).join(".");
        let digest = digest(&key, Some(definition));
        (
            key,
            Version {
                digest,
                ..Version::default()
            },
        )
    };
    definitions.0.iter().map(version).collect()
}

fn checkout_id(root: &Workdir, top: &Path, applied: &AppliedCode) -> String {
    let (user, run) = (root.context().user_name(), ci::job(root.context()).run);
    applied.id_of_checkout(&user, &gethostname().unwrap_or_default(), top, git::birth_of(top), run)
}

fn short(commit: &str) -> String {
    commit.chars().take(COMMIT_DIGITS).collect()
}

/// True if the apply was made from this branch. `name` may have a remote in front, as `origin/side` has.
pub fn is_of_branch(apply: &RecordedApply, name: &str) -> bool {
    name == apply.branch || name.ends_with(&format!("/{}", apply.branch))
}
