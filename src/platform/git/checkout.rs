//! Finds the top of a checkout by looking for `.git`, without running git.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use crate::platform::text;

/// The directories in which git keeps a checkout's data. The two differ only for a linked worktree.
pub struct GitDirectory {
    /// The directory that holds `HEAD` and the index.
    pub own: PathBuf,
    /// The directory that holds the objects, the branches and the settings.
    pub common: PathBuf,
}

impl GitDirectory {
    pub fn of(top: &Path) -> Result<Self> {
        let mut own = top.join(".git");
        if own.is_file() {
            own = top.join(text::read_file(&own)?.trim_start_matches("gitdir:").trim());
        }
        ensure!(own.join("HEAD").exists(), "{} holds no git repository", own.display());
        let common = own.join(text::read_file(&own.join("commondir")).unwrap_or_default().trim());
        Ok(Self { own, common })
    }
}

/// Returns the top of the checkout that contains `directory`, which must be absolute.
pub fn top(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|path| path.join(".git").exists())
}

/// Returns the inode and creation time of `.git`, which tell this checkout from another clone at the same path.
pub fn birth_of(top: &Path) -> Option<(u64, Option<SystemTime>)> {
    top.join(".git")
        .metadata()
        .ok()
        .map(|file| (file.ino(), file.created().ok()))
}

/// Like `top`, but inside a submodule it returns the top of the outermost superproject.
pub fn superproject(directory: &Path) -> Option<&Path> {
    let inner = top(directory)?;
    match inner.parent().and_then(top) {
        Some(outer) if is_submodule(inner, outer) => superproject(outer),
        _ => Some(inner),
    }
}

/// True if `inner` is a submodule. Its `.git` is usually a file, as is a worktree's, but leads to no `commondir`.
fn is_submodule(inner: &Path, outer: &Path) -> bool {
    if let Ok(pointer) = text::read_file(&inner.join(".git")) {
        return !inner
            .join(pointer.trim_start_matches("gitdir:").trim())
            .join("commondir")
            .exists();
    }
    let listed = text::read_file(&outer.join(".gitmodules")).unwrap_or_default();
    let mut settings = listed.lines().filter_map(|line| line.split_once('='));
    settings.any(|(name, path)| name.trim() == "path" && outer.join(path.trim().trim_matches('"')) == inner)
}
