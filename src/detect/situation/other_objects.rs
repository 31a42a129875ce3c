//! Detects that the refresh found another cluster's or account's objects under the names that the state has.

use serde_json::Value;

use crate::core::{Change, Operation, Plan};
use crate::detect::situation::circumstance::Circumstance;
use crate::model::{Whereabouts, values_at};

/// A server generates the values of these attributes, and never gives the same one twice.
const UIDS: [&str; 4] = ["metadata.uid", "object.metadata.uid", "uid", "unique_id"];
/// A generated uid is at least this long. A Unix user's `uid`, or one that somebody has chosen, is shorter.
const SHORTEST_UID: usize = 16;

/// True if the refresh missed an object or found another in its place. A few such objects prove nothing, so if this is
/// true of a targeted plan, a plan without targets is needed to judge it.
pub fn hints_at_the_wrong_place(plan: &Plan) -> bool {
    plan.vanished.iter().any(|object| !object.knowledge().is_disposable()) || plan.drift.iter().any(has_another_uid)
}

pub fn other_objects(plan: &Plan) -> Option<Circumstance> {
    let drift = || {
        plan.drift
            .iter()
            .filter(|drift| drift.operation == Operation::Update && !drift.address.is_data)
    };
    let moved: Vec<&Change> = drift().filter(|drift| has_another_owner(drift) == Some(true)).collect();
    let remade: Vec<&Change> = drift().filter(|drift| has_another_uid(drift)).collect();
    let (found, difference) = match moved.first() {
        Some(first) => {
            let [was, is] = [&first.before, &first.after].map(|values| Whereabouts {
                region: None,
                ..plan.whereabouts(first, values)
            });
            let is_shown = was.owner.is_some() && is.owner.is_some();
            (
                moved,
                if is_shown {
                    format!("was in {was}, and is now found in {is}")
                } else {
                    "is in another account".into()
                },
            )
        }
        // New uids count only if most objects have one. A few may have been re-created by hand, or by a controller.
        None if 2 * remade.len() > plan.found_with_a_uid => (remade, "has another uid".into()),
        None => return None,
    };
    Some(Circumstance::OtherObjects {
        count: found.len(),
        example: found.first()?.name.clone(),
        difference,
    })
}

fn has_another_uid(drift: &Change) -> bool {
    UIDS.iter().any(
        |path| match (&values_at(&drift.before, path)[..], &values_at(&drift.after, path)[..]) {
            ([Value::String(was)], [Value::String(is)]) => was != is && was.len().min(is.len()) >= SHORTEST_UID,
            _ => false,
        },
    )
}

/// True if the refresh found the object in another account or project, and `None` if either side names no owner.
/// Google gives a project sometimes by name and sometimes by number, so a name is never compared with a number.
fn has_another_owner(drift: &Change) -> Option<bool> {
    let owner = |values: &Value| Whereabouts::from_settings(|name| values[name].as_str().map(str::to_lowercase)).owner;
    let ((kind, was), (other_kind, is)) = (owner(&drift.before)?, owner(&drift.after)?);
    let is_a_number = |id: &str| id.bytes().all(|byte| byte.is_ascii_digit());
    // Outside Google, a `project` is just a setting.
    let is_an_owner = kind != "project"
        || drift.address.resource_type.starts_with("google_") && !(was.contains('/') || is.contains('/'));
    Some(kind == other_kind && is_an_owner && was != is && is_a_number(&was) == is_a_number(&is))
}
