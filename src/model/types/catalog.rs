//! What the loss of an object costs, by its type and sometimes its values. The data is in `catalog/*.tsv`.

use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::strings::wildcard_match;
use crate::model::types::condition::{Condition, all_hold};
use crate::model::types::{TypeKnowledge, contents};

const FILES: [&str; 6] = [
    include_str!("catalog/aws.tsv"),
    include_str!("catalog/azapi.tsv"),
    include_str!("catalog/azurerm.tsv"),
    include_str!("catalog/google.tsv"),
    include_str!("catalog/kubernetes.tsv"),
    include_str!("catalog/others.tsv"),
];

/// Words in type names that rank a loss. The first row is the least grave, the second the gravest, and the third lies
/// between. The rows are tried in this order, so `aws_db_snapshot` ranks as a snapshot and not as a database.
const GRAVITY: [&str; 3] = [
    "alias log parameter queue record snapshot subscription topic version",
    "alloydb bigquery bigtable cluster cosmosdb database db docdb dynamodb firestore mongodbatlas mssql mysql neptune postgresql project rds redshift spanner sql",
    "bucket claim disk efs filestore fsx kms namespace storage vault volume",
];

static ENTRIES: LazyLock<Vec<CatalogLine>> =
    LazyLock::new(|| FILES.into_iter().flat_map(rows).map(CatalogLine::from_row).collect());
/// The catalog's lines by resource type. All lines whose type has a wildcard are under the key "*".
static BY_TYPE: LazyLock<HashMap<&str, Vec<&CatalogLine>>> = LazyLock::new(|| {
    let mut index: HashMap<&str, Vec<&CatalogLine>> = HashMap::default();
    for entry in ENTRIES.iter() {
        index
            .entry(if entry.types.contains('*') { "*" } else { entry.types })
            .or_default()
            .push(entry);
    }
    index
});

struct CatalogLine {
    types: &'static str,
    class: Class,
    note: &'static str,
    conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Class {
    Critical,
    Guarded,
    /// Each replacement is only a new revision.
    Routine,
    /// The object holds nothing, and comes back from the configuration in seconds.
    Disposable,
    /// Like `Disposable`, but the object carries traffic or grants access, so something breaks unless it is replaced.
    Replaceable,
}

impl CatalogLine {
    fn from_row(row: Vec<&'static str>) -> Self {
        Self {
            types: row[0],
            class: row[1].parse().expect("a catalog line has a known tier"),
            note: row[2],
            conditions: row.get(3).map(|list| conditions(list)).unwrap_or_default(),
        }
    }
}

impl TypeKnowledge<'_> {
    /// Returns true if replacing such an object only makes a new revision of it.
    pub fn is_revised_by_replacing(self) -> bool {
        self.class() == Class::Routine
    }

    pub fn is_critical(self) -> bool {
        self.class() == Class::Critical
    }

    pub fn is_disposable(self) -> bool {
        matches!(self.class(), Class::Routine | Class::Disposable | Class::Replaceable)
    }

    pub fn is_quietly_deleted(self) -> bool {
        self.is_disposable() && self.class() != Class::Replaceable
    }

    /// Ranks critical types, the gravest highest: a database is above a disk, and a disk above a parameter.
    pub fn gravity(self) -> usize {
        let words: Vec<&str> = self.resource_type.split('_').collect();
        let level = GRAVITY
            .iter()
            .position(|level| words.iter().any(|word| level.split(' ').contains(word)));
        level.map_or(1, |level| [0, 3, 2][level])
    }

    pub fn what_is_lost(self) -> Option<&'static str> {
        self.entry()
            .filter(|entry| entry.class == Class::Critical)
            .map(|entry| entry.note)
            .or_else(|| self.lost_by_its_values())
    }

    /// Returns what the object's own values show to be lost with it. The values are only looked at if the catalog has
    /// no line for the object, or only a `guarded` line without conditions.
    fn lost_by_its_values(self) -> Option<&'static str> {
        let is_open = self
            .entry()
            .is_none_or(|entry| entry.class == Class::Guarded && entry.conditions.is_empty());
        is_open.then(|| contents::lost_with(self.resource_type, self.stored))?
    }

    fn class(self) -> Class {
        match self.entry().map_or(Class::Guarded, |entry| entry.class) {
            Class::Guarded if self.lost_by_its_values().is_some() => Class::Critical,
            class => class,
        }
    }

    fn entry(self) -> Option<&'static CatalogLine> {
        let candidates = [self.resource_type, "*"]
            .into_iter()
            .filter_map(|name| BY_TYPE.get(name))
            .flatten();
        candidates
            .copied()
            .find(|entry| wildcard_match(entry.types, self.resource_type) && all_hold(&entry.conditions, self.stored))
    }
}

pub fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split('\t').collect())
}

pub fn conditions(list: &str) -> Vec<Condition> {
    let texts = list.split(" & ").filter(|text| !text.is_empty());
    texts
        .map(|text| text.to_owned().try_into().expect("a catalog line has valid conditions"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_is_hidden_by_an_earlier_one() {
        for (name, entries) in BY_TYPE.iter().filter(|(name, _)| **name != "*") {
            let (_, earlier) = entries.split_last().unwrap();
            assert!(earlier.iter().all(|entry| !entry.conditions.is_empty()), "{name}");
        }
        assert!(ENTRIES.iter().all(|entry| !entry.note.is_empty()));
        assert!(ENTRIES.iter().filter(|entry| entry.class == Class::Critical).count() >= 250);
    }
}
