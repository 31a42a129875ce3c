//! A root as backups and refusals record it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::terraform::state::Location;

/// What a later command needs to reach the same state. It is stored, so it holds no variable's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RootRecord {
    pub binary_name: String,
    pub binary_path: StoredPath,
    pub cwd: StoredPath,
    pub chdir: Option<StoredPath>,
    pub data_directory: StoredPath,
    pub state_file: Option<StoredPath>,
    pub var_files: Vec<StoredPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terragrunt_unit: Option<StoredPath>,
    pub location: Location,
}

/// A path in a record: a string, or its bytes where it is not UTF-8.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub fn new(path: &Path) -> Self {
        path.to_str().map_or_else(
            || Self::Bytes(path.as_os_str().as_bytes().to_vec()),
            |text| Self::Text(text.to_owned()),
        )
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => Path::new(text),
            Self::Bytes(bytes) => Path::new(OsStr::from_bytes(bytes)),
        }
    }
}

impl RootRecord {
    pub fn directory(&self) -> PathBuf {
        let path = self
            .cwd
            .path()
            .join(self.chdir.as_ref().map_or(Path::new(""), StoredPath::path));
        path.canonicalize().unwrap_or(path)
    }
}
