//! Detects a create that erases what is there: an exclusive list, a default object or an authoritative policy.
//!
//! The parent is the object that the created resource manages, such as the project of a `google_project_iam_policy`.
//! If the same plan creates the parent, there is nothing to erase yet.

use serde_json::Value;

use crate::core::{Change, Difference, Plan, Watch};
use crate::detect::watches::neighbourhood::Neighbourhood;
use crate::detect::watches::sighting::{Sighting, found_at};
use crate::diff::is_unknown;
use crate::model::{Trail, TrailLink, values_at};

/// Providers fill in these attributes, so an unknown value in one of them is no sign that the parent is new.
const FILLED_IN: [&str; 7] = ["id", "etag", "arn", "project", "region", "location", "zone"];

/// Says whether the object that a created resource belongs to exists already.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Parent {
    Exists,
    /// The parent is looked up during the apply, and so most likely exists.
    Unknown,
    New,
}

/// Checks whether this create erases what its parent has now. `after` has its unknown values marked.
pub fn look(watch: &Watch, change: &Change, after: &Value, plan: &Plan, surroundings: &Neighbourhood) -> Sighting {
    let pointers = pointers(watch, after);
    // A name that is unknown until the apply is assumed not to be taken yet.
    let has_a_new_name = watch.key.iter().flat_map(|key| found_at(after, key)).any(is_unknown);
    let is_the_same = |old: &Change| {
        let paths = pointers.iter().copied().chain(watch.key.iter().map(String::as_str));
        paths
            .filter(|path| !is_unknown(&after[path]))
            .all(|path| values_at(&old.before, path) == values_at(&change.after, path))
    };
    if has_a_new_name || surroundings.former_holders(change).any(is_the_same) {
        return Sighting::Nothing;
    }
    match pointers
        .iter()
        .map(|pointer| parent(change, pointer, after, plan, surroundings))
        .max()
    {
        Some(Parent::New) => Sighting::Nothing,
        Some(Parent::Unknown) => Sighting::Doubt(watch.harm(None, Difference::Itself)),
        Some(Parent::Exists) | None => Sighting::Harm(watch.harm(None, Difference::Itself)),
    }
}

/// Returns the attributes that may name the parent: the one in the watch's `on_create`, or else every string attribute
/// but the watched one. Google's hundreds of IAM types each name their parent in a different attribute, so the watch
/// that covers them all has no `on_create`.
fn pointers<'a>(watch: &'a Watch, after: &'a Value) -> Vec<&'a str> {
    if let Some(stated) = &watch.on_create {
        return vec![stated];
    }
    let fields = after.as_object().into_iter().flatten();
    let texts = fields.filter(|(name, value)| value.is_string() && **name != watch.attribute);
    texts.map(|(name, _)| name.as_str()).collect()
}

fn parent(change: &Change, pointer: &str, after: &Value, plan: &Plan, surroundings: &Neighbourhood) -> Parent {
    let block = plan.config.block(&change.address);
    let trail = Trail::of_path(&plan.config, &change.address, pointer);
    match found_at(after, pointer).first().and_then(|value| value.as_str()) {
        Some(_) if found_at(after, pointer).into_iter().any(is_unknown) => {
            let is_of_a_project = pointer == "project" && change.address.resource_type.starts_with("google_project_");
            let is_filled_in = block.map_or(FILLED_IN.contains(&pointer) && !is_of_a_project, |_| {
                !trail.leads_to_objects() && !trail.is_unpredictable
            });
            let is_made = |link: &TrailLink| surroundings.makes(&link.resource);
            if is_filled_in {
                Parent::Exists
            } else if trail.is_opaque || trail.links.is_empty() || trail.links.iter().any(is_made) {
                Parent::New
            } else {
                Parent::Unknown
            }
        }
        Some(name) if surroundings.is_a_new_parent(change, pointer, name, &trail) => Parent::New,
        _ => Parent::Exists,
    }
}
