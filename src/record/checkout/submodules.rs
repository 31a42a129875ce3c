//! The git submodules that a root's files lie in.

use std::path::Path;

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::platform::{Repository, git};
use crate::record::checkout::files::RootFiles;
use crate::terraform::Workdir;

pub struct Submodule {
    pub repository: Repository,
    /// The commit that the enclosing repository pins the submodule to.
    pub pinned: String,
    pub checked_out: String,
    /// True if the checked-out commit is older than the pinned one, as after a pull without `git submodule update`.
    pub is_behind: bool,
}

pub fn find(root: &Workdir, outer: &Repository, files: &RootFiles) -> Result<Vec<Submodule>> {
    // The modules that `init` has cloned are repositories too, but are not submodules.
    let is_inner =
        |top: &&Path| top.starts_with(&outer.top) && *top != outer.top && !top.starts_with(&root.data_directory);
    let mut found = Vec::new();
    for top in files
        .contents
        .keys()
        .filter_map(|path| git::top(path.parent()?))
        .unique()
        .filter(is_inner)
    {
        let around = top
            .parent()
            .and_then(|parent| Repository::around(root.context(), parent));
        let pinned = around.map(|around| around.pinned_commit(top)).transpose()?.flatten();
        if let Some((repository, pinned)) = Repository::around(root.context(), top).zip(pinned) {
            let checked_out = repository
                .head()?
                .with_context(|| format!("{} has no commit", top.display()))?;
            let has_the_pinned = repository.describe(&pinned).is_ok();
            let is_behind = checked_out != pinned && (!has_the_pinned || repository.is_ancestor(&checked_out, &pinned));
            found.push(Submodule {
                repository,
                pinned,
                checked_out,
                is_behind,
            });
        }
    }
    Ok(found)
}
