//! A local state file that is no longer a state: cut short, or full of merge conflict markers.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;

use crate::terraform::state::bytes::State;
use crate::terraform::state::state_file::locked;

pub struct DamagedState {
    pub path: PathBuf,
    bytes: Vec<u8>,
}

impl DamagedState {
    /// Returns `None` if the file is missing, empty or sound, which means that Terraform failed for another reason.
    pub fn at(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok().filter(|bytes| !bytes.is_empty())?;
        let is_sound = matches!(State::parse(bytes.clone()), Ok(Some(_)));
        (!is_sound).then_some(Self {
            path: path.canonicalize().ok()?,
            bytes,
        })
    }

    /// False only if the file still has a readable `lineage` line, and no such line has this value. A file with merge
    /// conflicts can have several.
    pub fn may_have_lineage(&self, lineage: &str) -> bool {
        let found = self.top_level("lineage");
        found.is_empty() || found.iter().any(|value| value.trim_matches('"') == lineage)
    }

    pub fn highest_serial(&self) -> Option<u64> {
        self.top_level("serial")
            .iter()
            .filter_map(|serial| serial.parse().ok())
            .max()
    }

    /// Renames the file to the first free name of the form `FILE.damaged-N`, and returns the new path.
    pub fn set_aside(&self) -> Result<PathBuf> {
        let _lock = locked(&self.path)?;
        // Only the length is compared. Reading the file would open and close it again, and closing any descriptor of a
        // file releases the process's `fcntl` lock on it.
        let is_unchanged = fs::metadata(&self.path)?.len() == self.bytes.len() as u64;
        ensure!(
            is_unchanged,
            "someone else wrote the state meanwhile; nothing was overwritten"
        );
        let names = (1..).map(|number| {
            let mut name = self.path.clone().into_os_string();
            name.push(format!(".damaged-{number}"));
            PathBuf::from(name)
        });
        let kept = names
            .into_iter()
            .find(|name| name.symlink_metadata().is_err())
            .context("no file name is free")?;
        fs::rename(&self.path, &kept)?;
        Ok(kept)
    }

    /// Returns each value of a top-level key, which Terraform indents by two spaces. A line that was cut short has no
    /// comma, and is passed over.
    fn top_level(&self, key: &str) -> Vec<String> {
        let (text, start) = (String::from_utf8_lossy(&self.bytes), format!("  \"{key}\": "));
        text.lines()
            .filter_map(|line| line.strip_prefix(&start)?.strip_suffix(','))
            .map(str::to_owned)
            .collect()
    }
}
