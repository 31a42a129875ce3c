//! What is known of the parts of an object that others may change, from `catalog/entries.tsv` and from their names.

use std::sync::LazyLock;

use crate::model::strings::wildcard_match;
use crate::model::types::TypeKnowledge;
use crate::model::types::catalog::rows;
use crate::model::value::is_within;

static PARTS: LazyLock<Vec<EntryPart>> = LazyLock::new(|| {
    let part = |row: Vec<&'static str>| EntryPart {
        types: row[0],
        paths: row[1].split('|').collect(),
        class: row[2].parse().expect("a part has a known class"),
        entries: row.get(3).copied(),
    };
    rows(include_str!("catalog/entries.tsv")).map(part).collect()
});

struct EntryPart {
    types: &'static str,
    paths: Vec<&'static str>,
    class: EntryClass,
    /// A pattern for the names of the entries that are meant, if not all are.
    entries: Option<&'static str>,
}

#[derive(PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum EntryClass {
    /// The cloud or a tool writes this part by itself.
    Filled,
    /// A collection whose entries grant access or carry traffic, so that the loss of one is critical.
    Critical,
    /// These attributes name the object, and creating it overwrites any other object of that name.
    Key,
}

impl TypeKnowledge<'_> {
    /// True if the cloud or a tool fills in this path, or this entry of it. The path is dotted, without indexes.
    pub fn is_filled_in(self, path: &str, entry: Option<&str>) -> bool {
        let is_meant = |pattern| entry.is_some_and(|entry| wildcard_match(pattern, entry));
        self.parts(EntryClass::Filled)
            .any(|part| part.paths.iter().any(|own| is_within(path, own)) && part.entries.is_none_or(is_meant))
    }

    pub fn has_critical_entries(self, path: &str) -> bool {
        self.parts(EntryClass::Critical)
            .any(|part| part.paths.iter().any(|own| is_within(path, own)))
    }

    /// True if the blocks at this path are entries of a collection, such as firewall rules, even
    /// when there is only one.
    /// Elsewhere a lone block is usually taken for a group of settings.
    pub fn is_a_collection(self, path: &str) -> bool {
        self.parts(EntryClass::Critical).any(|part| part.paths.contains(&path))
    }

    pub fn overwriting_key(self) -> Option<&'static [&'static str]> {
        self.parts(EntryClass::Key).next().map(|part| &part.paths[..])
    }

    fn parts(self, class: EntryClass) -> impl Iterator<Item = &'static EntryPart> {
        PARTS
            .iter()
            .filter(move |part| part.class == class && wildcard_match(part.types, self.resource_type))
    }
}

/// True for tags, labels and annotations, which tools of every kind write.
/// A firewall's `target_tags` and a selector's `match_labels` do more than label, so they do not count.
pub fn is_a_label(name: &str) -> bool {
    let name = name.to_lowercase();
    let endings = ["tags", "tags_all", "labels", "annotations"];
    let has_an_effect = ["source", "target", "match"]
        .iter()
        .any(|start| name.starts_with(start));
    name == "tag" || endings.iter().any(|ending| name.ends_with(ending)) && !has_an_effect
}
