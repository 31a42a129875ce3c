//! What `install` has done, so that `uninstall` can undo exactly that and `doctor` can check it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use crate::model::sha256_hex;
use crate::platform::{Context, FileKind, Store, read_record, write_atomically, write_record};
use crate::terraform::{is_tfguard, wrapped_path};

pub const SHIM_NAMES: [&str; 2] = ["terraform", "tofu"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Installation {
    /// The shim directories. Each holds our copy of `tfguard`, and the links to it.
    pub directories: BTreeSet<PathBuf>,
    /// The copies of tfguard that `install` made. A binary that `cargo install` put there is not ours to remove.
    pub copies: BTreeSet<PathBuf>,
    pub profiles: BTreeSet<PathBuf>,
    /// The profiles that `install` had to create.
    #[serde(default)]
    pub new_profiles: BTreeSet<PathBuf>,
    /// Each path at which `install --wrap` replaced the real binary, with the checksum of the tfguard copy put there.
    pub wrapped: BTreeMap<PathBuf, String>,
}

impl Installation {
    pub fn load(store: &Store) -> Result<Self> {
        let path = Self::path(store);
        if path.exists() {
            read_record(&path)
        } else {
            Ok(Self::default())
        }
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.directory("")?;
        write_record(&Self::path(store), self)
    }

    pub fn path(store: &Store) -> PathBuf {
        store.home.join("installation.json")
    }

    /// True if running this path starts tfguard, even if another user, such as root, wrapped it.
    pub fn guards(&self, path: &Path, own: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        is_tfguard(path, own) || wrapped_path(&real).exists() && (self.still_wraps(path) || is_a_build_of_ours(path))
    }

    /// True if the path still holds the copy of tfguard that we put there. An upgrade may have replaced it.
    pub fn still_wraps(&self, path: &Path) -> bool {
        fs::read(path).is_ok_and(|bytes| self.wrapped.get(path) == Some(&sha256_hex(bytes)))
    }
}

/// Copies the running tfguard binary to `path`, and returns its checksum.
pub fn copy_self_to(context: &Context, path: &Path) -> Result<String> {
    let bytes = fs::read(context.program()?)?;
    let is_there = !path.is_symlink() && fs::read(path).is_ok_and(|there| there == bytes);
    if !is_there {
        write_atomically(path, &bytes, FileKind::Program)?;
    }
    Ok(sha256_hex(bytes))
}

/// True for one of Homebrew's links. With a file in its place, `brew upgrade` could not link the next release.
pub fn is_homebrews(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target.iter().any(|name| name == "Cellar" || name == "Caskroom"))
}

pub fn is_our_link(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target.ends_with("tfguard"))
}

/// Whether a file is some release of this program, and so ours to replace or remove.
pub fn is_a_build_of_ours(path: &Path) -> bool {
    const IN_EVERY_RELEASE: &[u8] = b"TFGUARD_HANDOFF";
    fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, IN_EVERY_RELEASE).is_some())
}
