//! A repository of our own that shows a checkout's commits and branches, and has none of its settings.
//!
//! Git refuses a checkout that another user owns, and obeys a checkout's settings and hooks. A `View` avoids both: it
//! only links to the checkout's refs and borrows its objects. Whatever is fetched into a `View` is deleted on drop.

use std::path::Path;

use anyhow::{Context as _, Result};
use fs_err as fs;
use fs_err::os::unix::fs::symlink;
use tempfile::TempDir;

use crate::platform::context::Context;
use crate::platform::files::TEMPORARY_PREFIX;
use crate::platform::git::checkout::GitDirectory;
use crate::platform::text;

/// The settings that say how objects and refs are stored. The view must have the same values as the checkout.
const FORMATS: [&str; 2] = ["objectformat", "refstorage"];

pub struct View(TempDir);

impl View {
    pub fn of(context: &Context, real: &GitDirectory) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .tempdir_in(context.temporary_directory());
        let view = Self(directory.context("cannot make a temporary directory")?);
        // The view is laid out as a git worktree, with its own HEAD and shared branches.
        let (own, common) = (view.path(), view.path().join("common"));
        fs::create_dir_all(common.join("objects/info"))?;
        fs::create_dir(common.join("info"))?;
        fs::write(own.join("commondir"), "common")?;
        fs::copy(real.own.join("HEAD"), own.join("HEAD"))?;
        fs::copy(real.common.join("HEAD"), common.join("HEAD"))?;
        fs::write(common.join("config"), config(real))?;
        fs::write(
            common.join("objects/info/alternates"),
            real.common.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        for name in ["refs", "packed-refs", "reftable", "logs", "info/exclude"] {
            symlink(real.common.join(name), common.join(name))?;
        }
        for name in ["reftable", "logs"] {
            symlink(real.own.join(name), own.join(name))?;
        }
        if real.common.join("shallow").exists() {
            fs::copy(real.common.join("shallow"), common.join("shallow"))?;
        }
        Ok(view)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Returns the commits at which a shallow clone's history is cut off.
    pub fn cuts(&self) -> Vec<String> {
        let listed = text::read_file(&self.path().join("common/shallow")).unwrap_or_default();
        listed.lines().map(str::to_owned).collect()
    }
}

/// Returns the view's git config. The checkout's config is read as plain lines, since git rejects the whole file if one
/// line is broken.
fn config(real: &GitDirectory) -> String {
    let stated = text::read_file(&real.common.join("config"))
        .unwrap_or_default()
        .to_lowercase();
    let is_a_format = |line: &&str| FORMATS.iter().any(|name| line.trim_start().starts_with(name));
    let formats: String = stated
        .lines()
        .filter(is_a_format)
        .map(|line| format!("{line}\n"))
        .collect();
    format!("[core]\nrepositoryformatversion = 1\n[extensions]\n{formats}")
}
