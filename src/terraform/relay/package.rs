//! An installed provider: its files, and their hash as the lock file has it.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::model::hex;
use crate::platform::{entries, interrupt, version_of};
use crate::terraform::lock_file::{LockedProvider, package_hash};

#[derive(Debug)]
pub struct Package {
    pub locked: LockedProvider,
    pub program: PathBuf,
    pub size: u64,
    /// Each file's relative path and its stamp from `version_of`. The package's hash is valid until a stamp changes.
    pub files: Vec<(String, String)>,
    directory: PathBuf,
}

impl Package {
    pub fn find(locked: &LockedProvider, data_directory: &Path) -> Result<Self> {
        let platforms = entries(
            &data_directory
                .join("providers")
                .join(&locked.address)
                .join(&locked.version),
        );
        // Only directories count, because OpenTofu keeps a lock file beside the platform's directory.
        let directory = platforms.filter(|path| path.is_dir()).exactly_one().ok();
        let directory = directory.with_context(|| format!("{} is not installed for one platform", locked.name()))?;
        let files = list(&directory)?;
        let start = format!("terraform-provider-{}", locked.name());
        let is_program = |name: &&String| {
            name.strip_prefix(&start)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        };
        let program = files.iter().map(|(name, _)| name).find(is_program);
        let program = directory.join(program.with_context(|| format!("{} has no program", locked.name()))?);
        Ok(Self {
            locked: locked.clone(),
            size: program.metadata()?.len(),
            program,
            files,
            directory,
        })
    }

    pub fn hash(&self) -> Result<String> {
        let sum = |(name, _): &(String, String)| Ok((name.clone(), sha256_of(&self.directory.join(name))?));
        let sums = self.files.iter().map(sum).collect::<Result<_>>()?;
        self.ensure_unchanged()?;
        Ok(package_hash(sums))
    }

    pub fn ensure_unchanged(&self) -> Result<()> {
        ensure!(
            list(&self.directory)? == self.files,
            "{} has changed since it was verified",
            self.locked.name()
        );
        Ok(())
    }
}

fn list(directory: &Path) -> Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(directory).sort_by_file_name().min_depth(1) {
        let path = entry?.into_path();
        if !path.is_dir() {
            files.push((
                path.strip_prefix(directory)?.to_string_lossy().into_owned(),
                version_of(&path)?,
            ));
        }
    }
    Ok(files)
}

/// Hashes a file in pieces, since the largest take seconds, and Ctrl-C should not have to wait.
fn sha256_of(path: &Path) -> Result<String> {
    let (mut file, mut hasher, mut piece) = (fs_err::File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut piece)? {
        interrupt::check()?;
        hasher.update(&piece[..length]);
    }
    Ok(hex(&hasher.finalize()))
}
