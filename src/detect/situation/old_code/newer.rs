//! Detects that the plan undoes newer code which the team's record shows as applied.
//!
//! This compares definitions (blocks, arguments, locals and the like) and not commits, since a squash or a rebase gives
//! the same work another commit id.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;

use crate::config::{CheckedOutCode, Edit, Inputs, Name};
use crate::core::{Change, Operation};
use crate::detect::situation::circumstance::UndoneWork;
use crate::model::attribute_of;
use crate::record::{ABSENT, AppliedCode, Commit, RecordedApply, Version, digest, hashed_name};

const SHORT_ID: usize = 7;

/// Compares this checkout with the code that was last applied.
pub struct CodeComparison<'a> {
    pub top: &'a Path,
    pub applied: &'a AppliedCode,
    /// What an apply from here would record.
    pub here: &'a AppliedCode,
    /// True if the plan's sources are not those of the commit that is checked out, as with an old saved plan.
    pub is_other_code: bool,
}

/// The definitions that were applied in a version that this checkout has never had.
#[derive(Default)]
pub struct NewerCode {
    works: Vec<Work>,
}

#[derive(Clone)]
struct Work {
    name: Name,
    apply: RecordedApply,
    is_a_removal: bool,
    /// True if this checkout has an older version of the definition, or none. If false, the checkout has a version that
    /// is new to the record, which may be a deliberate later edit.
    is_undone: bool,
}

impl CodeComparison<'_> {
    /// Finds the applied work that this checkout lacks.
    /// `own_edits` gives the edits since this checkout parted from the applied code. It is slow, so
    /// it is called only if needed.
    pub fn newer_code(&self, own_edits: impl FnOnce() -> Vec<Edit>) -> NewerCode {
        let (applied, here) = (self.applied, self.here);
        let (Some(last), Some(now)) = (applied.last(), here.last()) else {
            return NewerCode::default();
        };
        let has_the_commit =
            now.commit == *last.whole_commit() || here.earlier_commits.contains_key(last.whole_commit());
        let is_older = !has_the_commit && applied.earlier_commits.contains_key(&now.commit);
        if has_the_commit && last.is_just_its_commit() && !self.is_other_code {
            return NewerCode::default();
        }
        let differing: Vec<(&String, &Version, &RecordedApply)> = (applied.versions.iter())
            .filter(|(key, version)| version.digest != here.digest_of(key))
            .filter_map(|(key, version)| Some((key, version, applied.apply_of(version)?)))
            .filter(|(.., apply)| {
                is_older
                    || self.is_other_code
                    || apply.checkout != now.checkout
                    || here.commit_time < applied.commit_time
            })
            .collect();
        if differing.is_empty() {
            return NewerCode::default();
        }
        let own_edits = own_edits();
        let left_behind = self.versions_before(&own_edits);
        // If the last apply was based on a commit that this checkout has, and this checkout has not edited the
        // definition since, then the applied version is the newer one.
        let is_untouched = |key: &String| has_the_commit && left_behind.iter().all(|(edited, _)| edited != key);
        let works = differing
            .into_iter()
            .filter(|(key, version, _)| !left_behind.contains(&((*key).clone(), version.digest.clone())))
            .map(|(key, version, apply)| {
                let own = here.digest_of(key);
                Work {
                    name: key.split('.').map(str::to_owned).collect(),
                    apply: apply.clone(),
                    is_a_removal: version.digest == ABSENT,
                    is_undone: is_older
                        || is_untouched(key)
                        || own == ABSENT
                        || version.earlier.iter().any(|earlier| earlier == own),
                }
            });
        NewerCode { works: works.collect() }
    }

    /// Returns the key and digest of each version that this checkout once had, and has changed on purpose.
    fn versions_before(&self, edits: &[Edit]) -> BTreeSet<(String, String)> {
        let version = |edit: &Edit| {
            let key = hashed_name(self.top, &edit.name).join(".");
            let before = digest(&key, edit.from.as_ref());
            (key, before)
        };
        edits.iter().map(version).collect()
    }
}

impl NewerCode {
    /// Returns the work that did not come from one of these applies.
    pub fn without(&self, applies: &[&RecordedApply]) -> Self {
        let is_kept = |work: &&Work| applies.iter().all(|apply| apply.time != work.apply.time);
        Self {
            works: self.works.iter().filter(is_kept).cloned().collect(),
        }
    }

    pub fn undoes_anything(&self) -> bool {
        self.works.iter().any(|work| work.is_undone)
    }

    /// True if this checkout has an older version of the definition with this hashed name.
    pub fn undoes(&self, name: &Name) -> bool {
        self.works.iter().any(|work| work.is_undone && work.name == *name)
    }

    pub fn undone_by(&self, change: &Change, checkout: &CheckedOutCode, top: &Path) -> Option<UndoneWork> {
        if self.works.is_empty() || change.deposed.is_some() {
            return None;
        }
        let (address, hashed) = (&change.address, |name: &Name| hashed_name(top, name));
        let feeding = |inputs: Inputs, has_to_be_undone: bool| {
            let inputs = inputs.renamed(hashed);
            (self.works.iter()).find(|work| (work.is_undone || !has_to_be_undone) && inputs.include(&work.name))
        };
        let named = |names: Vec<Name>| {
            let names = names.iter().map(hashed).collect_vec();
            self.works
                .iter()
                .find(|work| work.is_undone && names.contains(&work.name))
        };
        let own = match (change.operation, checkout.missing_block(address)) {
            (Operation::Delete, Some(block)) => named(vec![block]).map(|work| (work, None)),
            (Operation::Delete, None) => feeding(checkout.inputs_of_keys(address), false).map(|work| (work, None)),
            (Operation::Create, _) => named(checkout.blocks(address).map(|(_, name)| name).collect())
                .filter(|work| work.is_a_removal)
                .map(|work| (work, None)),
            _ => {
                let forcing = change.replace_paths.iter().map(|path| attribute_of(path));
                change
                    .changed_attributes()
                    .chain(forcing)
                    .unique()
                    .find_map(|attribute| {
                        let work = feeding(checkout.inputs_of(address, &[attribute.to_owned()]), true)?;
                        Some((work, Some(attribute.to_owned())))
                    })
            }
        };
        let (work, attribute) =
            own.or_else(|| Some((named(checkout.releases_of(address))?, Some("version".to_owned()))))?;
        let RecordedApply {
            time,
            user,
            commit,
            branch,
            uncommitted,
            ..
        } = &work.apply;
        let how = if *uncommitted { " with uncommitted changes" } else { "" };
        Some(UndoneWork {
            is_a_removal: attribute.is_none() && change.operation == Operation::Create,
            attribute,
            commit: Commit {
                short_id: commit.chars().take(SHORT_ID).collect(),
                // What was never committed is on no branch.
                branch: if *uncommitted { String::new() } else { branch.clone() },
                applied: Some(format!(
                    "{user} applied{how} on {}",
                    time.strftime("%Y-%m-%d at %H:%M UTC")
                )),
                ..Commit::default()
            },
        })
    }
}
