//! A file without a name: nothing is left of it when the last process that holds it ends, however it ends.
//!
//! A child inherits a private file only if the file is passed to that child. On Linux, a child can open it through
//! /proc. macOS has no /proc, so there the child inherits a descriptor. If a wrapper script might close that
//! descriptor, the file gets a real path instead, which lasts as long as this process.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use command_fds::{CommandFdExt, FdMapping};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tempfile::NamedTempFile;

use crate::platform::files::TEMPORARY_PREFIX;
use crate::platform::limit;
use crate::platform::watchdog::Watchdog;

/// The lowest descriptor that a private file gets, since Terraform 0.12 and 0.13 reuse the low ones.
const LOWEST_DESCRIPTOR: i32 = 50;

#[derive(Debug)]
pub struct PrivateFile {
    file: File,
    is_sealed: bool,
    /// A copy with a real path, made by `give_it_a_name`. Once it exists, `path` and `read` use it instead of `file`.
    named: OnceLock<NamedTempFile>,
}

impl PrivateFile {
    /// Creates an empty file for a child process to write to.
    pub fn empty() -> Result<Self> {
        Self::new(nameless(), false)
    }

    /// Creates a file with these bytes that nobody can change, even through its path.
    pub fn holding(bytes: &[u8]) -> Result<Self> {
        Self::new(sealed(bytes), true)
    }

    fn new(file: io::Result<File>, is_sealed: bool) -> Result<Self> {
        let create = || -> io::Result<Self> {
            let file = file?;
            file.set_permissions(Permissions::from_mode(0o600))?;
            let copy = fcntl(&file, FcntlArg::F_DUPFD_CLOEXEC(LOWEST_DESCRIPTOR))?;
            // SAFETY: fcntl has just made this descriptor, and nothing else owns it.
            let file = unsafe { File::from_raw_fd(copy) };
            Ok(Self {
                file,
                is_sealed,
                named: OnceLock::new(),
            })
        };
        create().context("cannot create a private temporary file")
    }

    /// True on a system without /proc, where a child can only open a private file through an inherited descriptor.
    pub fn needs_inheriting() -> bool {
        fs::read_link("/proc/self").is_err()
    }

    /// Returns a path that opens this file.
    pub fn path(&self) -> PathBuf {
        let descriptor = self.file.as_raw_fd().to_string();
        match (self.named.get(), fs::read_link("/proc/self")) {
            (Some(named), _) => named.path().to_owned(),
            (None, Ok(pid)) => Path::new("/proc").join(pid).join("fd").join(descriptor),
            (None, Err(_)) => Path::new("/dev/fd").join(descriptor),
        }
    }

    /// Makes `path` an ordinary path, in a directory that only the user can enter.
    pub fn give_it_a_name(&self) -> Result<()> {
        if self.named.get().is_none() {
            let mut named = NamedTempFile::new_in(directory_for_names()?)?;
            named.write_all(&self.read()?)?;
            self.named.get_or_init(|| named);
        }
        Ok(())
    }

    /// Makes `path` work for a child that ends before we do.
    pub fn lend_to(&self, child: &mut Command) -> Result<()> {
        if Self::needs_inheriting() {
            self.leave_to(child)
        } else {
            Ok(())
        }
    }

    /// Makes `path` work for a program that replaces us through `exec`.
    pub fn leave_to(&self, successor: &mut Command) -> Result<()> {
        // All who open one `/dev/fd/N` on macOS share a position in the file, so each reader gets a copy of its own.
        let file = match self.is_sealed && Self::needs_inheriting() {
            true => Self::holding(&self.read()?)?.rewound()?,
            false => self.rewound()?,
        };
        self.map(file.into(), successor)
    }

    /// Like `leave_to`, for a program that reads the file only once. If the content fits in a pipe, the program gets a
    /// pipe, so that nothing is left for its own children to read.
    pub fn leave_for_one_reading(&self, successor: &mut Command) -> Result<()> {
        let (reader, mut writer) = io::pipe()?;
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let fits = writer.write_all(&self.read()?).is_ok();
        if fits {
            self.map(reader.into(), successor)
        } else {
            self.leave_to(successor)
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let file = self.named.get().map_or(&self.file, NamedTempFile::as_file);
        let length = file.metadata()?.len();
        limit::DOCUMENT.check("what was written to a private file", length)?;
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    /// Returns a handle at the start of the file.
    pub fn rewound(&self) -> io::Result<File> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    fn map(&self, parent_fd: OwnedFd, command: &mut Command) -> Result<()> {
        command.fd_mappings(vec![FdMapping {
            parent_fd,
            child_fd: self.file.as_raw_fd(),
        }])?;
        Ok(())
    }
}

/// Returns a directory that is removed when this process ends, even if by then Terraform has replaced us.
fn directory_for_names() -> Result<&'static Path> {
    static DIRECTORY: OnceLock<Option<(PathBuf, Watchdog)>> = OnceLock::new();
    let create = || {
        let mut builder = tempfile::Builder::new();
        let directory = builder
            .prefix(TEMPORARY_PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .ok()?;
        let watchdog = Watchdog::start_for_a_directory(directory.path())?;
        Some((directory.keep(), watchdog))
    };
    let (path, _) = DIRECTORY
        .get_or_init(create)
        .as_ref()
        .context("cannot create a private directory in TMPDIR")?;
    Ok(path)
}

#[cfg(target_os = "linux")]
fn nameless() -> io::Result<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    Ok(memfd_create(c"tfguard", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?.into())
}

#[cfg(target_os = "linux")]
fn sealed(bytes: &[u8]) -> io::Result<File> {
    use nix::fcntl::SealFlag;
    let mut file = nameless()?;
    file.write_all(bytes)?;
    fcntl(
        &file,
        FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_WRITE | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SHRINK),
    )?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn nameless() -> io::Result<File> {
    tempfile::tempfile()
}

/// Returns a read-only descriptor, which cannot be reopened for writing through `/dev/fd`. The file is unlinked before
/// anything is written.
#[cfg(not(target_os = "linux"))]
fn sealed(bytes: &[u8]) -> io::Result<File> {
    let named = NamedTempFile::new()?;
    let reader = File::open(named.path())?;
    named.into_file().write_all(bytes)?;
    Ok(reader)
}
