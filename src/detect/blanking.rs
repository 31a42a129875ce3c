//! Detects a secret that becomes empty.
//!
//! For example, `TF_VAR_db_password` is not set in a new pipeline, and the plan changes the database's password to "".

use serde_json::Value;

use crate::core::{Difference, Effect, Harm};
use crate::detect::found::{Found, Scene};
use crate::diff::{Delta, DeltaKind};
use crate::model::value;

pub const ID: &str = "blanked-secret";
const MESSAGE: &str = "a sensitive value becomes empty, as when a TF_VAR_ variable is not set";

pub fn look(scene: &Scene) -> Found {
    let mut found = Found::default();
    for (id, change) in scene
        .updates()
        .filter(|(_, change)| empties_a_text(&change.before, &change.after))
    {
        for Delta { place, kind } in change.deltas() {
            let attribute = place.attribute.join(".");
            if let DeltaKind::Changes { live, wanted, .. } = kind
                && wanted == ""
                && change.is_sensitive_at(&value::steps(&attribute))
                && scene.plan.secrets.include(&live)
            {
                found.harms.push((
                    id,
                    Effect::Stop,
                    Harm::new(Some(ID), &attribute, Difference::Itself, Some(MESSAGE)),
                ));
            }
        }
    }
    found
}

/// True if some string may have become empty. This quick test spares most updates the full comparison.
/// The elements of a set may have changed places, so any empty string in a changed list counts.
fn empties_a_text(before: &Value, after: &Value) -> bool {
    match after {
        _ if before == after => false,
        Value::Array(items) => items.iter().any(|item| empties_a_text(&Value::Null, item)),
        Value::Object(fields) => fields.iter().any(|(name, field)| empties_a_text(&before[name], field)),
        other => other == "",
    }
}
