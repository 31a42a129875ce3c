//! Detects a run that differs suspiciously from how its state, or another state, has been applied before.
//!
//! For example, prod's state has always been applied with `big.tfvars` and dev's with `small.tfvars`. A run that passes
//! `small.tfvars` on prod's state is then in the wrong place, whatever the files are called.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use crate::platform::git;
use itertools::Itertools;
use serde_json::Value;

use crate::core::Plan;
use crate::detect::orphans;
use crate::detect::run_facts::RunFacts;
use crate::detect::situation::circumstance::{Circumstance, Description};
use crate::detect::situation::var_files::VarFile;
use crate::model::{Copies, environment, is_short_lived, sha256_hex, some_of};
use crate::record::{StateRecord, Usage, object_mark};
use crate::terraform::{Workdir, discover};

/// A run, and the repository that its paths are relative to.
pub struct Habits<'a> {
    pub top: &'a Path,
    pub root: &'a Workdir,
    pub plan: &'a Plan,
    pub usage: &'a Usage,
}

/// Returns how this run would use its state. `files` are the var-files in use.
pub fn usage_of(root: &Workdir, plan: &Plan, files: &[&VarFile], remote: Option<&str>) -> Usage {
    let top = top_of(root);
    let relative = |path: &Path| path.strip_prefix(top).unwrap_or(path).display().to_string();
    let is_from_elsewhere = |(name, value): &(&String, &Value)| {
        !files.iter().any(|file| file.sets(name, value)) && !plan.secrets.appear_in(value, Copies::Encoded)
    };
    let others = plan.variables.iter().filter(is_from_elsewhere).collect_vec();
    Usage {
        project: sha256_hex(remote.map_or_else(|| top.display().to_string(), git::one_line))[..12].to_owned(),
        directory: relative(root.home()),
        workspace: root.workspace.clone(),
        var_files: files
            .iter()
            .filter_map(|file| root.home().join(&file.path).canonicalize().ok())
            .map(|path| relative(&path))
            .collect(),
        other_values: sha256_hex(format!("{others:?}"))[..4].to_owned(),
        accounts: plan.owners().into_iter().collect(),
    }
}

/// Returns the top of the root's repository or, outside a repository, the root's own directory.
pub fn top_of(root: &Workdir) -> &Path {
    git::top(root.home()).unwrap_or(root.home())
}

impl Habits<'_> {
    /// Compares the run with `own`, which is this state's record, and with the records of other states. Calling
    /// `others` may take a git fetch, so it is called only once something looks wrong.
    pub fn check(&self, own: &StateRecord, others: impl FnOnce() -> Vec<StateRecord>) -> Option<Circumstance> {
        // A short-lived state, such as a pull request's preview, borrows another state's var-files. So it is not
        // counted as their owner, and may use them.
        let others = LazyCell::new(|| {
            others()
                .into_iter()
                .filter(|other| !is_short_lived_state(&other.state))
                .collect_vec()
        });
        let may_borrow = is_short_lived_state(&own.state);
        match own.usage() {
            Some(known) => self
                .neighbours_state(&known)
                .or_else(|| self.others_var_file(&known, || &others).filter(|_| !may_borrow))
                .or_else(|| self.other_account(&known)),
            // Whoever passes `-state` has just said that they mean another state.
            None if self.plan.stored == 0
                && self.plan.vanished.is_empty()
                && !may_borrow
                && self.root.state_file.is_none() =>
            {
                others.iter().find_map(|other| self.second_copy(other))
            }
            None => None,
        }
    }

    fn neighbours_state(&self, known: &Usage) -> Option<Circumstance> {
        self.plan.changes_of_existing_objects().next()?;
        let is_another_root = known.directory != self.usage.directory
            && !known.project.is_empty()
            && discover::has_configuration(&self.top.join(&known.directory));
        let owner = if known.directory.is_empty() {
            "."
        } else {
            &known.directory
        };
        is_another_root.then(|| {
            Description::misplaced(
                format!("this state belongs to another directory, {owner}"),
                format!(
                    "It was last applied from {owner}, which is still there, and this run is in {}.",
                    self.root.home().file_name().unwrap_or_default().display()
                ),
                "Check the backend's key, and run `init -reconfigure` with this directory's own.",
            )
        })
    }

    fn others_var_file<'r>(
        &self,
        known: &Usage,
        others: impl FnOnce() -> &'r Vec<StateRecord>,
    ) -> Option<Circumstance> {
        let meant = known
            .var_files
            .difference(&self.usage.var_files)
            .find(|file| self.top.join(file).is_file())?;
        let new: BTreeSet<&String> = self.usage.var_files.difference(&known.var_files).collect();
        new.first()?;
        let (used, owner) = others().iter().find_map(|other| {
            Some((
                other.usage()?.var_files.into_iter().find(|file| new.contains(file))?,
                other.state.clone(),
            ))
        })?;
        let shown = |file: &str| {
            pathdiff::diff_paths(self.top.join(file), self.root.home())
                .unwrap_or(file.into())
                .display()
                .to_string()
        };
        Some(Circumstance::OthersVarFile {
            used: shown(&used),
            owner,
            meant: shown(meant),
        })
    }

    /// Detects a plan in another account than the last apply, which misses some objects. If it misses most of the state,
    /// `detect/orphans.rs` reports that instead.
    fn other_account(&self, known: &Usage) -> Option<Circumstance> {
        let is_elsewhere = !known.accounts.is_empty()
            && !self.usage.accounts.is_empty()
            && known.accounts.is_disjoint(&self.usage.accounts);
        let misses_most = orphans::has_most_of_the_state_vanished(self.plan, &RunFacts::of(self.plan));
        (is_elsewhere && !self.plan.vanished.is_empty() && !misses_most).then(|| {
            Description::misplaced(
                "this plan looks in another account than the last apply".to_owned(),
                format!(
                    "This state was applied in {}, and this plan works in {}.",
                    some_of(&known.accounts, 2),
                    some_of(&self.usage.accounts, 2)
                ),
                orphans::REMEDY,
            )
        })
    }

    /// Detects that this empty state would get a second copy of the objects that `other` holds, as after a changed
    /// backend key. A state that `init -migrate-state` has moved is not empty, so it is never checked here.
    fn second_copy(&self, other: &StateRecord) -> Option<Circumstance> {
        let (known, usage, held) = (other.usage()?, self.usage, other.likely_objects());
        let has_moved = || {
            !discover::has_configuration(&self.top.join(&known.directory))
                && !self.top.join(&known.directory).join("terragrunt.hcl").exists()
        };
        let names = |usage: &Usage| {
            usage
                .var_files
                .iter()
                .map(|file| file.strip_prefix(&usage.directory).unwrap_or(file).to_owned())
                .collect_vec()
        };
        // If the directory was renamed within its parent, other values may differ too, as the same commit may edit it.
        let is_renamed = || Path::new(&known.directory).parent() == Path::new(&usage.directory).parent() && has_moved();
        let is_the_same_run = (known.directory == usage.directory || has_moved())
            && names(&known) == names(usage)
            && known.workspace == usage.workspace
            && (known.other_values == usage.other_values || is_renamed())
            && (known.accounts.is_empty() || usage.accounts.is_empty() || !known.accounts.is_disjoint(&usage.accounts));
        let twice = self
            .plan
            .created()
            .filter(|change| held.contains(&object_mark(&change.address, None)))
            .count();
        (is_the_same_run && 2 * twice > self.plan.created().count()).then(|| Description::misplaced(
            "this plan builds a second copy of this root, under a new state".to_owned(),
            format!("This root has been applied to {}, which holds {} of the same objects.", other.state, twice),
            "Check the backend's key. If the state is meant to move, go back to the old key and use `init -migrate-state`.",
        ))
    }
}

/// True if the state's name suggests a short-lived environment, such as a preview. Of a local state with an absolute
/// path, only the file name counts, since a folder such as `/tmp` says nothing about the environment.
fn is_short_lived_state(name: &str) -> bool {
    let own = name
        .strip_prefix("local /")
        .map_or(name, |path| path.rsplit('/').next().unwrap_or_default());
    environment::words(own).iter().any(|word| is_short_lived(word))
}
