//! The id by which the log and the user name a backup.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::sha256_hex;
use crate::terraform::Location;

/// An id is the time in UTC and six hexadecimal digits, which set it apart within that second:
/// `20250131-120000-3fa9c1`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BackupId(String);

impl BackupId {
    pub fn new(time: Timestamp, location: &Location) -> Self {
        Self(format!(
            "{}-{}",
            time.strftime("%Y%m%d-%H%M%S"),
            &sha256_hex(format!("{time}{}", location.key))[..6]
        ))
    }
}

/// An id that the user types is only ever compared with existing ids, so it needs no validation.
impl From<String> for BackupId {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for BackupId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
