//! The file `outcomes.jsonl`, which says how each apply in the log ended. It is a separate file because an outcome is
//! only known after the event was logged, and a logged event is never edited.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::platform::{Store, parse_record, record_line};
use crate::record::log::entries::OUTCOMES;
use crate::record::memory::ApplyOutcome;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settlement {
    pub time: Timestamp,
    /// The id of the apply's event in the log.
    pub id: String,
    pub outcome: ApplyOutcome,
}

impl Settlement {
    /// Parses one settlement from each line. An unreadable line is skipped, so its apply stays unconfirmed.
    pub fn all_in(lines: &[u8]) -> impl Iterator<Item = Self> {
        lines
            .split(|&byte| byte == b'\n')
            .filter_map(|line| parse_record(line).ok())
    }

    pub fn to_json(&self) -> Result<String> {
        record_line(self)
    }
}

impl Store {
    pub fn settlements(&self) -> Result<Vec<Settlement>> {
        let file = self.home.join(OUTCOMES);
        let lines = if file.exists() { fs_err::read(file)? } else { Vec::new() };
        Ok(Settlement::all_in(&lines).collect())
    }
}
