//! Where a checkout begins, from its `.git` alone.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};

use crate::platform::text;

/// Where git keeps a checkout. The two differ only for a worktree.
pub struct GitDirectory {
    /// It holds `HEAD` and the index.
    pub own: PathBuf,
    /// It holds the objects, the branches and the settings.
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

/// The top of the checkout that an absolute directory lies in.
pub fn top(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|path| path.join(".git").exists())
}

/// The inode and the birth time of a checkout's `.git`, which tell it from another clone at the same path.
pub fn birth_of(top: &Path) -> Option<(u64, Option<SystemTime>)> {
    top.join(".git")
        .metadata()
        .ok()
        .map(|file| (file.ino(), file.created().ok()))
}

/// Like `top`, but for a submodule it is the top of the checkout around it.
pub fn superproject(directory: &Path) -> Option<&Path> {
    let inner = top(directory)?;
    match inner.parent().and_then(top) {
        Some(outer) if is_submodule(inner, outer) => superproject(outer),
        _ => Some(inner),
    }
}

/// Its `.git` is usually a file that points elsewhere. So is that of a worktree, which leads to a `commondir`.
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
