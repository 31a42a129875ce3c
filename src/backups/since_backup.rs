//! What `tfguard diff` prints: addresses and the names of attributes, never a value.

use std::path::PathBuf;

use foldhash::HashSet;

use crate::backups::listing;
use crate::backups::recovery::StateDifference;
use crate::backups::saved_data::SavedData;
use crate::backups::stored::Backup;
use crate::model::{Address, shell_word, some_of};
use crate::record::BackupId;
use crate::report::Page;

const MOST_ATTRIBUTES: usize = 5;
const MOST_NAMES: usize = 10;

pub struct SinceBackup<'a> {
    pub backup: &'a Backup,
    pub earlier: Option<&'a BackupId>,
    pub differences: &'a [(StateDifference, Address)],
    /// The objects that the apply after the backup was allowed to destroy or harm.
    pub allowed_to_lose: &'a [String],
    /// The name by which the user runs Terraform, such as `tofu`.
    pub program: &'a str,
    pub live_values: Option<PathBuf>,
    pub snapshots: &'a [SavedData],
}

impl SinceBackup<'_> {
    pub fn render(&self) -> String {
        let mut page = Page::default();
        let since = format!(
            "Since backup {} ({})",
            self.backup.id,
            listing::occasion(self.backup.occasion)
        );
        if self.differences.is_empty() {
            page.prose(&format!("{since}, no object in the state has changed."));
        } else {
            page.prose(&format!("{since}:"));
        }
        for (difference, address) in self.differences {
            let (word, detail) = match difference {
                StateDifference::Gone => ("gone", String::new()),
                StateDifference::Replaced => ("replaced", String::new()),
                StateDifference::Changed(names) => ("changed", format!(": {}", some_of(names, MOST_ATTRIBUTES))),
                StateDifference::MovedTo(to) => ("moved", format!(" → {to}")),
                StateDifference::New => ("new", String::new()),
            };
            page.verbatim("  ", &format!("{word:<9} {address}{detail}"));
        }
        page.gap();
        let lost = self
            .differences
            .iter()
            .filter(|(difference, _)| matches!(difference, StateDifference::Gone | StateDifference::Replaced));
        let lost: HashSet<String> = lost.map(|(_, address)| address.to_string()).collect();
        let unseen: Vec<&String> = self
            .allowed_to_lose
            .iter()
            .filter(|name| !lost.contains(*name))
            .collect();
        if !unseen.is_empty() {
            page.prose(&format!(
                "That apply was also allowed to destroy or harm {}. An object that is made again under its old id looks the same in the state, so check its data.",
                some_of(unseen, MOST_NAMES)
            ));
        }
        if let Some(file) = &self.live_values {
            page.prose("That apply overwrote changes made elsewhere. The live values from before it are kept, and this prints them:");
            page.verbatim(
                "  ",
                &format!("{} output -state={} -raw live", self.program, shell_word(file)),
            );
        }
        for saved in self.snapshots {
            match saved {
                SavedData::Files(directory) => page.verbatim("Saved data: ", &directory.display().to_string()),
                SavedData::Cloud(snapshot) => {
                    listing::cloud_snapshot(snapshot).for_each(|line| page.verbatim("", &line))
                }
            }
        }
        if !lost.is_empty() {
            page.prose(
                "If an object still exists, or lives only in the state as a random_password does, put it back with:",
            );
            page.verbatim("  ", &format!("tfguard restore {} --only ADDRESS", self.backup.id));
        }
        if let Some(earlier) = self.earlier {
            page.prose("To look further back, as after an apply that took several tries:");
            page.verbatim("  ", &format!("tfguard diff {earlier}"));
        }
        page.finish()
    }
}
