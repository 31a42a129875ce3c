//! Reads the changed files out of what `git log --raw -z` and `git status --porcelain=v2 -z` print.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

/// The mode that git gives a submodule.
const SUBMODULE: &str = "160000";

pub struct LoggedCommit {
    pub id: String,
    /// The ref by which the log has reached the commit.
    pub source: String,
    /// True for a root commit, and for the oldest commit that a shallow clone has.
    pub has_no_parent: bool,
    pub changes: Vec<FileChange>,
}

/// A file, with the ids of its contents before and after. For a submodule, they are the ids of its commits.
pub struct FileChange {
    pub path: PathBuf,
    pub blobs: [Option<String>; 2],
    pub is_a_submodule: bool,
}

pub fn in_log(top: &Path, log: &[u8]) -> Vec<LoggedCommit> {
    let (mut commits, mut fields) = (Vec::<LoggedCommit>::new(), log.split(|&byte| byte == 0));
    while let Some(field) = fields.next() {
        match String::from_utf8_lossy(field).split_whitespace().collect_vec()[..] {
            [old_mode, new_mode, before, after, _] if old_mode.starts_with(':') => {
                let change = FileChange {
                    path: top.join(OsStr::from_bytes(fields.next().unwrap_or_default())),
                    blobs: [before, after].map(present),
                    is_a_submodule: old_mode.ends_with(SUBMODULE) || new_mode == SUBMODULE,
                };
                if let Some(commit) = commits.last_mut() {
                    commit.changes.push(change);
                }
            }
            [id, source, ref parents @ ..] => commits.push(LoggedCommit {
                id: id.to_owned(),
                source: source.to_owned(),
                has_no_parent: parents.is_empty(),
                changes: Vec::new(),
            }),
            _ => {}
        }
    }
    commits
}

/// Parses `git status` output into the changed files, each with the id of its blob in `HEAD`.
pub fn in_status(top: &Path, status: &[u8]) -> Vec<(PathBuf, Option<String>)> {
    let entry = |line: &[u8]| {
        let (fields, blob_at) = match line.first()? {
            b'?' => (2, None),
            b'u' => (11, Some(8)),
            _ => (9, Some(6)),
        };
        let words = line.splitn(fields, |&byte| byte == b' ').collect_vec();
        let blob = blob_at.and_then(|at| present(&String::from_utf8_lossy(words.get(at)?)));
        Some((top.join(OsStr::from_bytes(words.last()?)), blob))
    };
    status.split(|&byte| byte == 0).filter_map(entry).collect()
}

/// Returns the id unless it is all zeros, which git writes for a file that does not exist.
fn present(id: &str) -> Option<String> {
    id.contains(|digit| digit != '0').then(|| id.to_owned())
}
