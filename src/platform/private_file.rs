//! A file without a name: nothing is left of it when the last process that holds it ends, however it ends.
//!
//! No child inherits one unless it is passed to that child.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use command_fds::{CommandFdExt, FdMapping};
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::platform::limit;

/// The lowest descriptor that a private file gets, since Terraform 0.12 and 0.13 reuse the low ones.
const LOWEST_DESCRIPTOR: i32 = 50;

#[derive(Debug)]
pub struct PrivateFile(File);

impl PrivateFile {
    /// Creates an empty file for a child process to write to.
    pub fn empty() -> Result<Self> {
        Self::new(nameless())
    }

    /// Creates a file with these bytes that nobody can change, even through its path.
    pub fn holding(bytes: &[u8]) -> Result<Self> {
        Self::new(sealed(bytes))
    }

    fn new(file: io::Result<File>) -> Result<Self> {
        let create = || -> io::Result<Self> {
            let file = file?;
            file.set_permissions(Permissions::from_mode(0o600))?;
            let copy = fcntl(&file, FcntlArg::F_DUPFD_CLOEXEC(LOWEST_DESCRIPTOR))?;
            // SAFETY: fcntl has just made this descriptor, and nothing else owns it.
            Ok(Self(unsafe { File::from_raw_fd(copy) }))
        };
        create().context("cannot create a private temporary file")
    }

    /// Returns a path that opens this file.
    /// It prefers /proc, which works even if a wrapper drops inherited descriptors.
    pub fn path(&self) -> PathBuf {
        let descriptor = self.0.as_raw_fd().to_string();
        match fs::read_link("/proc/self") {
            Ok(pid) => Path::new("/proc").join(pid).join("fd").join(descriptor),
            Err(_) => Path::new("/dev/fd").join(descriptor),
        }
    }

    /// Makes `path` work for a child that ends before we do. A path through /proc needs no inherited descriptor.
    pub fn lend_to(&self, child: &mut Command) -> Result<()> {
        if self.path().starts_with("/proc") {
            Ok(())
        } else {
            self.leave_to(child)
        }
    }

    /// Makes `path` work for a program that replaces us through `exec`.
    pub fn leave_to(&self, successor: &mut Command) -> Result<()> {
        self.map(self.rewound()?.into(), successor)
    }

    /// Like `leave_to`, for a program that reads once.
    /// It gets a pipe if the content fits, so its children inherit none.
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
        limit::DOCUMENT.check("what was written to a private file", self.0.metadata()?.len())?;
        let mut bytes = Vec::new();
        self.rewound()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns a handle at the start of the file. On macOS, `/dev/fd` shares the offset, so each reader needs a rewind.
    pub fn rewound(&self) -> io::Result<File> {
        let mut file = self.0.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    fn map(&self, parent_fd: OwnedFd, command: &mut Command) -> Result<()> {
        command.fd_mappings(vec![FdMapping {
            parent_fd,
            child_fd: self.0.as_raw_fd(),
        }])?;
        Ok(())
    }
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

/// Returns a read-only descriptor, which `/dev/fd` cannot widen. The file is unlinked before anything is written.
#[cfg(not(target_os = "linux"))]
fn sealed(bytes: &[u8]) -> io::Result<File> {
    let named = tempfile::NamedTempFile::new()?;
    let reader = File::open(named.path())?;
    named.into_file().write_all(bytes)?;
    Ok(reader)
}
