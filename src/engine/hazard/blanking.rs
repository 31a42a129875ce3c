//! The general rule for a secret that becomes empty, which is the usual sign of a `TF_VAR_` that is not set.

use serde_json::Value;

use crate::engine::hazard::harm::{Difference, Harm};
use crate::model::{Change, Delta, DeltaKind, GeneralRule};

/// `is_secret` is asked about each text that is emptied, with its dotted path.
pub fn look(change: &Change, is_secret: impl Fn(&str, &Value) -> bool) -> Vec<Harm> {
    if !empties_a_text(&change.before, &change.after) {
        return Vec::new();
    }
    let harm = |Delta { place, kind }| match kind {
        DeltaKind::Changes { live, wanted, .. } if wanted == "" && is_secret(&place.attribute.join("."), &live) => {
            Some(Harm::general(
                GeneralRule::BlankedSecret,
                place.attribute.join("."),
                Difference::Itself,
            ))
        }
        _ => None,
    };
    change.deltas().into_iter().filter_map(harm).collect()
}

/// A quick look that spares most updates the comparison. The elements of a set may have changed places.
fn empties_a_text(before: &Value, after: &Value) -> bool {
    match after {
        _ if before == after => false,
        Value::Array(items) => items.iter().any(|item| empties_a_text(&Value::Null, item)),
        Value::Object(fields) => fields.iter().any(|(name, field)| empties_a_text(&before[name], field)),
        other => other == "",
    }
}
