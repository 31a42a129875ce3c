//! This module says what an object's stored settings mean for its deletion, going by `settings.tsv`.
//! Only the values in the state count, since the planned ones come too late to affect the deletion.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::Value;

use crate::core::Change;
use crate::model::{Condition, all_hold, conditions, is_unset, rows, scalar_text, value, values_at, wildcard_match};

static SETTINGS: LazyLock<Vec<KnownSetting>> =
    LazyLock::new(|| rows(include_str!("settings.tsv")).map(KnownSetting::from_row).collect());

struct KnownSetting {
    types: &'static str,
    /// All of these conditions must hold. A report shows only the first.
    conditions: Vec<Condition>,
    bearing: Bearing,
    meaning: &'static str,
}

/// A `Bearing` is how a setting affects a deletion, and the strongest is listed first.
/// If a `Kept` or `Blocked` setting applies, the notes of weaker settings would be untrue, so only the strongest
/// setting is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Bearing {
    Kept,
    Blocked,
    Note,
}

#[derive(Default)]
pub struct DeletionNotes {
    /// True if the object only leaves the state, so that nothing in it is lost.
    pub is_kept: bool,
    pub sentences: Vec<String>,
}

impl KnownSetting {
    fn from_row(row: Vec<&'static str>) -> Self {
        let bearing = row[2].parse().expect("a setting has a known outcome");
        Self {
            types: row[0],
            conditions: conditions(row[1]),
            bearing,
            meaning: row[3],
        }
    }

    fn sentence(&self, stored: &Value) -> String {
        let Condition { path, pattern, .. } = &self.conditions[0];
        let found = values_at(stored, path).first().copied().unwrap_or(&Value::Null);
        match scalar_text(found) {
            // A free-form value, such as a snapshot's name, is not shown, since it could hold a copy of a secret.
            Some(text) if !text.is_empty() && (!found.is_string() || pattern.names(text)) => {
                format!("{path} = {text}: {}", self.meaning)
            }
            _ if is_unset(found) => format!("{path} is not set: {}", self.meaning),
            _ => format!("{path} is set: {}", self.meaning),
        }
    }
}

impl Change {
    pub fn deletion_notes(&self) -> DeletionNotes {
        let applies = |setting: &&KnownSetting| {
            let is_sensitive = |condition: &Condition| self.is_sensitive_at(&value::steps(&condition.path));
            wildcard_match(setting.types, &self.address.resource_type)
                && all_hold(&setting.conditions, &self.before)
                && !setting.conditions.iter().any(is_sensitive)
        };
        let mut found: Vec<&KnownSetting> = SETTINGS
            .iter()
            .filter(applies)
            .unique_by(|setting| &setting.conditions[0].path)
            .collect();
        let Some(&strongest) = found.iter().min_by_key(|setting| setting.bearing) else {
            return DeletionNotes::default();
        };
        if strongest.bearing != Bearing::Note {
            found = vec![strongest];
        }
        DeletionNotes {
            is_kept: strongest.bearing == Bearing::Kept,
            sentences: found.iter().map(|setting| setting.sentence(&self.before)).collect(),
        }
    }
}
