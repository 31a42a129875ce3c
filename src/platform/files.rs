//! Lists and links directories, and writes files atomically.

use std::ffi::OsStr;
use std::fs;
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

/// Starts the name of every scratch directory, and of every file that is still being written.
pub const TEMPORARY_PREFIX: &str = ".tfguard-";

/// What kind of file is written.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    /// A file that only its owner can read.
    Private,
    /// An executable, which can be replaced even while it runs.
    Program,
    /// An existing file of the user's. It keeps its permissions, and a symlink to it is followed.
    Existing,
    /// A new file for the user. The write fails if the path is already taken.
    New,
}

/// The file appears whole or not at all, and is on the disk when this returns.
pub fn write_atomically(path: &Path, bytes: &[u8], kind: FileKind) -> Result<()> {
    let write = || -> Result<()> {
        let path = if kind == FileKind::Existing {
            path.canonicalize()?
        } else {
            std::path::absolute(path)?
        };
        let directory = path.parent().unwrap_or(&path);
        // The umask narrows these permissions.
        let at_first = Permissions::from_mode(if kind == FileKind::New { 0o666 } else { 0o600 });
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(at_first)
            .tempfile_in(directory)?;
        file.write_all(bytes)?;
        match kind {
            FileKind::Program => file.as_file().set_permissions(Permissions::from_mode(0o755))?,
            FileKind::Existing => file.as_file().set_permissions(path.metadata()?.permissions())?,
            FileKind::Private | FileKind::New => {}
        }
        flush(file.as_file())?;
        // Close the file first, since a program that is open for writing cannot be started.
        let staged = file.into_temp_path();
        if kind == FileKind::New {
            staged.persist_noclobber(&path)
        } else {
            staged.persist(&path)
        }?;
        flush(&File::open(directory)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until the file is on the disk. On macOS, a network share may refuse Rust's full flush, but takes a plain one.
pub fn flush(file: &File) -> Result<()> {
    Ok(file.sync_all().or_else(|_| nix::unistd::fsync(file))?)
}

/// Returns a stamp that changes whenever the file does. It includes the ctime, which nobody can set back.
pub fn version_of(path: &Path) -> Result<String> {
    let file = fs_err::metadata(path)?;
    Ok(format!(
        "{} {} {} {}.{} {}.{}",
        file.dev(),
        file.ino(),
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec()
    ))
}

/// Lists a directory. The list is empty if the directory is missing or cannot be read.
pub fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Creates the directory `to`, with a symlink to each entry of `from` whose name `keep` accepts.
pub fn link_entries(from: &Path, to: &Path, keep: impl Fn(&OsStr) -> bool) -> Result<()> {
    fs_err::create_dir(to)?;
    for entry in entries(from) {
        if let Some(name) = entry.file_name().filter(|name| keep(name)) {
            fs_err::os::unix::fs::symlink(&entry, to.join(name))?;
        }
    }
    Ok(())
}

/// Mirrors the absolute `directory` and its ancestors under `top` with symlinks. For `/a/b`, returns `top/a/b`.
pub fn link_with_ancestors(directory: &Path, top: &Path, keep: impl Fn(&OsStr) -> bool) -> Result<PathBuf> {
    let (mut real, mut stand_in) = (PathBuf::from("/"), top.to_owned());
    for next in directory.iter().skip(1) {
        link_entries(&real, &stand_in, |name| name != next)?;
        real.push(next);
        stand_in.push(next);
    }
    link_entries(&real, &stand_in, keep)?;
    Ok(stand_in)
}
