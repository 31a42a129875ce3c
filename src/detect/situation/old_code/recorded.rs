//! Compares this checkout with the team's record: what an apply from here would add, and what the checkout lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Error, Result};
use nix::unistd::gethostname;

use crate::config::{Definitions, FileRole, place};
use crate::core::{ChangeId, Plan};
use crate::detect::situation::circumstance::{Circumstance, UndoneWork};
use crate::detect::situation::old_code::newer::{CodeComparison, NewerCode};
use crate::detect::situation::old_code::pending::CodeDifference;
use crate::platform::{Repository, ci, git};
use crate::record::{
    AppliedCode, COMMIT_DIGITS, Commits, PendingCode, RecordedApply, RootFiles, Submodule, Team, Version, digest,
    hashed_name,
};
use crate::terraform::{Host, Workdir};

const MOST_ANCESTORS: usize = 100;

pub struct Recorded {
    top: PathBuf,
    /// The files that the plan was made from. For a saved plan, they may differ from those on disk.
    files: RootFiles,
    applied: AppliedCode,
    here: AppliedCode,
    /// False if git could not say which files are private. `here` then has them all, so it is
    /// compared but never recorded.
    may_be_recorded: bool,
    is_other_code: bool,
}

impl Recorded {
    pub fn compare(
        root: &Workdir,
        repository: &Repository,
        submodules: &[Submodule],
        files: RootFiles,
        var_files: &[PathBuf],
        applied: &mut AppliedCode,
        is_other_code: bool,
    ) -> Self {
        let top = &repository.top;
        let all = versions(top, &files.checkout.definitions);
        let described = describe_checkout(root, repository, submodules, &files, applied);
        let may_be_recorded = described.is_ok();
        let mut here = described.unwrap_or_else(|_| AppliedCode {
            versions: all.clone(),
            applies: vec![RecordedApply::default()],
            ..AppliedCode::default()
        });
        here.applies[0].uncommitted |= is_other_code;
        here.var_files = var_files
            .iter()
            .filter_map(|path| Some(path.strip_prefix(top).ok()?.display().to_string()))
            .collect();
        // tfguard 0.3.0 also recorded the definitions in files that git ignores, so those are dropped here.
        applied
            .versions
            .retain(|key, _| here.versions.contains_key(key) || !all.contains_key(key));
        Self {
            top: top.clone(),
            files,
            applied: applied.clone(),
            here,
            may_be_recorded,
            is_other_code,
        }
    }

    /// Finds the applied work that this checkout lacks.
    /// If this branch's history cannot be read, no edit in it clears a suspicion, and the error is returned too.
    pub fn newer_code(&self, repository: &Repository, history: &Commits) -> (NewerCode, Option<Error>) {
        let Some(last) = self.applied.last().filter(|_| self.here.differs_from(&self.applied)) else {
            return (NewerCode::default(), None);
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
        let mut failure = None;
        let newer = comparison.newer_code(|| {
            let edits = history.beyond(self.applied.earlier_commits.keys().chain([last.whole_commit()]));
            edits.map_err(|error| failure = Some(error)).unwrap_or_default()
        });
        (newer, failure)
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

    /// Detects that a var-file which this state was applied with is unused, and another state's is used in its place.
    pub fn others_var_file(&self, host: Host, team: &Team, root: &Workdir) -> Option<Circumstance> {
        let (applied, here) = (&self.applied.var_files, &self.here.var_files);
        let meant = applied.difference(here).find(|file| self.top.join(file).is_file())?;
        let (used, owner) = here
            .difference(applied)
            .find_map(|file| Some((file, team.other_user_of(host, file)?)))?;
        let shown = |file: &String| {
            pathdiff::diff_paths(self.top.join(file), root.home())
                .unwrap_or(file.into())
                .display()
                .to_string()
        };
        Some(Circumstance::OthersVarFile {
            used: shown(used),
            owner,
            meant: shown(meant),
        })
    }
}

/// Returns what an apply from this checkout would record, except for its var-files.
fn describe_checkout(
    root: &Workdir,
    repository: &Repository,
    submodules: &[Submodule],
    files: &RootFiles,
    applied: &AppliedCode,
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
        checkout: checkout_id(root, &repository.top, applied),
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
