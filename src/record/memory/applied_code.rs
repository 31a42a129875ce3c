//! The code that was last applied to a state, as a team's record holds it. Each *definition* (one argument, or one
//! entry of an object) is stored only as hashes of its name and its text.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;
use std::time::SystemTime;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::{Definition, Name};
use crate::model::sha256_hex;

pub const COMMIT_DIGITS: usize = 12;
const NAME_DIGITS: usize = 6;
/// Four digits are enough to tell two versions of a definition apart, and too few to recover its text from.
const TEXT_DIGITS: usize = 4;
/// The digest of a definition that is not there.
pub const ABSENT: &str = "-";

const MOST_COMMITS: usize = 300;
const MOST_EARLIER_VERSIONS: usize = 8;
/// How long a removed definition is remembered. After this, no checkout is expected to still have it.
const REMOVALS_KEPT: SignedDuration = SignedDuration::from_hours(365 * 24);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AppliedCode {
    /// The latest apply comes first, followed by each earlier apply that brought a version which is still in
    /// `versions`.
    pub applies: Vec<RecordedApply>,
    pub commit_time: i64,
    /// The commits before the last applied one, each with its time: its ancestors, and those applied earlier.
    pub earlier_commits: BTreeMap<String, i64>,
    /// Only release 0.3.0 wrote this. The var-files are now a part of the state's `Usage`.
    pub var_files: BTreeSet<String>,
    /// The version of each definition, keyed by the hashes of its name's parts, joined with dots.
    pub versions: BTreeMap<String, Version>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedApply {
    pub time: Timestamp,
    pub user: String,
    /// A hash that identifies the checkout that the apply ran from.
    pub checkout: String,
    pub commit: String,
    /// The branch that was checked out. It is empty for a detached checkout, and in a record of release 0.3.0.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub branch: String,
    /// True if the code had uncommitted changes.
    pub uncommitted: bool,
    /// Set only if this apply brought just a part of its code into the state, as under `-target`. It names the last
    /// commit that was applied as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_top_of: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub digest: String,
    /// The digests of earlier versions, newest first.
    pub earlier: Vec<String>,
    /// The time of the apply that brought this version.
    pub since: Timestamp,
}

/// The code that an attempt applies, as far as it differs from what the record has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PendingCode {
    /// The checked-out commit and its ancestors. The `versions` of this value are empty.
    pub checkout: AppliedCode,
    /// The definitions that differ from the record, keyed as in `AppliedCode::versions`.
    pub changes: BTreeMap<String, CodeChange>,
    /// True if the checkout also differs from the record in definitions that this plan does not apply.
    pub is_incomplete: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeChange {
    pub digest: String,
    /// The marks (hashed addresses) of the resources that the plan changes and that are made from this definition.
    pub resources: BTreeSet<String>,
    /// True if the change goes back to an earlier version, or removes the definition.
    pub sets_back: bool,
}

/// Hashes each part of a definition's name. The first part is a path, which is made relative to `top`, the repository's
/// root, so that all clones get the same hash.
pub fn hashed_name(top: &Path, name: &[String]) -> Name {
    let Some((place, names)) = name.split_first() else {
        return Name::new();
    };
    let place = Path::new(place)
        .strip_prefix(top)
        .unwrap_or(Path::new(place))
        .to_string_lossy();
    let parts = [&*place].into_iter().chain(names.iter().map(String::as_str));
    parts.map(|part| sha256_hex(part)[..NAME_DIGITS].to_owned()).collect()
}

pub fn digest(key: &str, definition: Option<&Definition>) -> String {
    definition.map_or(ABSENT.to_owned(), |definition| {
        sha256_hex(format!("{key} {}", definition.text))[..TEXT_DIGITS].to_owned()
    })
}

impl RecordedApply {
    /// Returns the last commit that was applied as a whole.
    pub fn whole_commit(&self) -> &String {
        self.on_top_of.as_ref().unwrap_or(&self.commit)
    }

    pub fn is_just_its_commit(&self) -> bool {
        !self.uncommitted && self.on_top_of.is_none()
    }
}

impl AppliedCode {
    /// Returns a hash that identifies a checkout. `birth` is the inode and creation time of its `.git`. The CI job,
    /// `run`, is hashed too, because a CI runner reuses one path, and maybe one clone, for many jobs. A host name may
    /// change with the network, so `host` is only used to recognise an id that release 0.3.0 gave.
    pub fn id_of_checkout(
        &self,
        user: &str,
        host: &OsStr,
        top: &Path,
        birth: Option<(u64, Option<SystemTime>)>,
        run: Option<String>,
    ) -> String {
        let id = |owner: &dyn std::fmt::Debug| {
            sha256_hex(format!("{:?}", (owner, top, birth, &run)))[..COMMIT_DIGITS].to_owned()
        };
        let released = id(&Ok::<_, ()>(host));
        match self.applies.iter().any(|apply| apply.checkout == released) {
            true => released,
            false => id(&user),
        }
    }
    pub fn last(&self) -> Option<&RecordedApply> {
        self.applies.first()
    }

    pub fn apply_of(&self, version: &Version) -> Option<&RecordedApply> {
        self.applies.iter().find(|apply| apply.time == version.since)
    }

    pub fn digest_of(&self, key: &str) -> &str {
        self.versions.get(key).map_or(ABSENT, |version| &version.digest)
    }

    /// Adds the versions that an apply from `checkout` has brought. `is_whole` is true if the apply brought every
    /// definition in which the checkout differed from the record.
    pub fn after_an_apply(
        self,
        mut checkout: Self,
        time: Timestamp,
        versions: BTreeMap<String, Version>,
        is_whole: bool,
    ) -> Self {
        if self.last().is_some_and(|last| last.time > time) {
            return self;
        }
        let on_top_of = self
            .last()
            .filter(|_| !is_whole)
            .map(|last| last.whole_commit().clone());
        if on_top_of.is_some() {
            (checkout.commit_time, checkout.earlier_commits) = (self.commit_time, self.earlier_commits.clone());
        }
        if let Some(apply) = checkout.applies.first_mut() {
            (apply.time, apply.on_top_of) = (time, on_top_of);
        }
        checkout.versions = self.versions.clone();
        checkout.versions.extend(versions);
        self.followed_by(checkout)
    }

    /// True if this code should replace `known` in the record: a definition differs, or this code is committed and
    /// `known` was uncommitted or only partly applied. A new commit alone is not enough.
    pub fn differs_from(&self, known: &Self) -> bool {
        let mut keys = self.versions.keys().chain(known.versions.keys());
        let is_now_committed = self
            .last()
            .zip(known.last())
            .is_some_and(|(now, last)| !last.is_just_its_commit() && !now.uncommitted);
        is_now_committed || keys.any(|key| self.digest_of(key) != known.digest_of(key))
    }

    /// Returns the later of the two, with the history of the earlier one added.
    pub fn merged(self, other: Self) -> Self {
        let rank = |code: &Self| code.last().map(|apply| (apply.time, apply.on_top_of.is_none()));
        let (earlier, later) = if rank(&self) <= rank(&other) {
            (self, other)
        } else {
            (other, self)
        };
        let is_the_same_apply = earlier.last().map(|apply| apply.time) == later.last().map(|apply| apply.time);
        if is_the_same_apply {
            later
        } else {
            earlier.followed_by(later)
        }
    }

    fn followed_by(self, mut later: Self) -> Self {
        let earlier = self;
        let (Some(before), Some(last)) = (earlier.last().cloned(), later.last().cloned()) else {
            return later;
        };
        for (key, old) in earlier.versions {
            let new = later.versions.entry(key).or_insert_with(|| Version {
                digest: ABSENT.to_owned(),
                earlier: Vec::new(),
                since: last.time,
            });
            if new.digest != old.digest {
                let all = [old.digest].into_iter().chain(old.earlier).chain(new.earlier.clone());
                new.earlier = all
                    .filter(|digest| *digest != new.digest)
                    .unique()
                    .take(MOST_EARLIER_VERSIONS)
                    .collect();
            } else if new.since == last.time && before.time < last.time {
                *new = old;
            }
        }
        (later.versions)
            .retain(|_, version| version.digest != ABSENT || last.time.duration_since(version.since) < REMOVALS_KEPT);
        let in_use: BTreeSet<Timestamp> = later
            .versions
            .values()
            .map(|version| version.since)
            .chain([last.time])
            .collect();
        let applies = later.applies.into_iter().chain(earlier.applies);
        later.applies = applies
            .filter(|apply| in_use.contains(&apply.time))
            .unique_by(|apply| apply.time)
            .collect();
        // After a rollback, the commits applied before it are newer code, so they are not added as earlier ones.
        if !earlier.earlier_commits.contains_key(last.whole_commit()) {
            later.earlier_commits.extend(earlier.earlier_commits);
            later
                .earlier_commits
                .insert(before.whole_commit().clone(), earlier.commit_time);
        }
        let commits = later.earlier_commits.into_iter();
        later.earlier_commits = commits
            .filter(|(commit, time)| commit != last.whole_commit() && *time <= later.commit_time)
            .k_largest_by_key(MOST_COMMITS, |(_, time)| *time)
            .collect();
        later
    }
}
