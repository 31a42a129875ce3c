//! Finds the same object under another resource type. The new type is either known to take over from the old one (see
//! `succession`), or is a *sibling*: a type of the same provider with much the same attributes.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Change, Operation};
use crate::diagnosis::matching::board::Board;
use crate::diagnosis::matching::profile::Profile;
use crate::diagnosis::matching::succession::{self, Successor};
use crate::diagnosis::objects::ObjectId;
use crate::model::{Address, Carry, Meaning, attribute, attribute_path};

/// Each deletion is compared with at most so many objects of a newer version of its type, which keeps the work linear.
const MOST_COMPARED: usize = 64;
/// Two types of one provider are siblings if this share of their attributes, in percent, has the same names.
const OVERLAP: usize = 70;
/// This lower share is enough if both objects have the same name, and the types share at least
/// `FEWEST_SHARED_WITH_A_NAME` attributes, which is too many to be chance.
const OVERLAP_WITH_A_NAME: usize = 35;
const FEWEST_SHARED_WITH_A_NAME: usize = 8;

/// Maps each stored object that only changed its type to the planned objects that take over from it.
pub fn find(board: &Board) -> HashMap<ObjectId, Vec<Successor>> {
    let mut found = succession::find(board);
    let claimed: HashSet<ObjectId> = found.values().flatten().map(|successor| successor.new).collect();
    for (old, new) in siblings(board).into_iter().filter(|(_, new)| !claimed.contains(new)) {
        let (change, new_type) = (board.objects.all[old], &board.objects.address(new).resource_type);
        // If the new type is known to take over from the old one, `succession::find` has already decided. The exception
        // is `terraform_data`, whose triggers may change without making it another object.
        let is_known = change.knowledge().successors().any(|successor| successor == new_type);
        let is_only_a_trigger = new_type == "terraform_data";
        if is_known && !is_only_a_trigger {
            continue;
        }
        let id = change.knowledge().telling_id(&change.before);
        let id = id.filter(|_| !is_known && !change.is_sensitive_at(&attribute_path("id")));
        found.entry(old).or_insert(vec![Successor {
            new,
            carry: is_known.then_some(Carry::Moved),
            import_id: id.map(str::to_owned),
            lookup: Vec::new(),
        }]);
    }
    found
}

fn siblings(board: &Board) -> HashMap<ObjectId, ObjectId> {
    let objects = board.objects;
    let without_type = |object: ObjectId| Address {
        resource_type: String::new(),
        ..objects.address(object).clone()
    };
    // Another version of the same type, such as one that ends in `_v2`, is looked for at any address. Any other sibling
    // type only counts if the address is the same but for the type.
    let by_label = board
        .unmatched(Operation::Create)
        .map(|new| (without_type(new), new))
        .into_group_map();
    let by_family = board
        .unmatched(Operation::Create)
        .map(|new| (objects.knowledge(new).family(), new))
        .into_group_map();
    let mut claims: HashMap<ObjectId, Vec<ObjectId>> = HashMap::default();
    for old in board.unmatched(Operation::Delete) {
        let has_other_type = |new: &ObjectId| objects.address(*new).resource_type != objects.address(old).resource_type;
        let same_label = by_label
            .get(&without_type(old))
            .into_iter()
            .flatten()
            .copied()
            .filter(has_other_type);
        let mut alike: Vec<ObjectId> = same_label
            .filter(|&new| is_sibling(objects.all[old], objects.all[new]))
            .collect();
        if alike.is_empty() {
            let versions = by_family
                .get(objects.knowledge(old).family())
                .into_iter()
                .flatten()
                .copied();
            let has_same_name =
                |&new: &ObjectId| matches!(board.sides.compare(old, new), Some(Ok(found)) if found.anchor.is_some());
            alike.extend(
                versions
                    .take(MOST_COMPARED)
                    .filter(has_other_type)
                    .filter(has_same_name),
            );
        }
        if let [new] = alike[..] {
            claims.entry(new).or_default().push(old);
        }
    }
    claims
        .into_iter()
        .filter(|(_, olds)| olds.len() == 1)
        .map(|(new, olds)| (olds[0], new))
        .collect()
}

/// True if the two have nearly the same schema, and no name or other shared value shows them to be different objects.
fn is_sibling(old: &Change, new: &Change) -> bool {
    let (was, is) = (old.address.knowledge(), new.address.knowledge());
    let before = Profile::new(&old.before, &Value::Null);
    let after = Profile::new(&new.after, &new.after_unknown);
    let mut equal = Vec::new();
    for (path, planned) in after.known.iter().filter(|(path, _)| attribute(path) != "region") {
        match before.known.get(path) {
            Some(stored) if stored == planned => equal.push(path),
            Some(_) if was.meaning(path) != Meaning::Ordinary => return false,
            _ => {}
        }
    }
    if was.family() == is.family() {
        return true;
    }
    let names = |values: &Value| {
        values
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.clone())
            .collect::<HashSet<String>>()
    };
    let (stored, planned) = (names(&old.before), &names(&new.after) | &names(&new.after_unknown));
    let shared = stored.intersection(&planned).count();
    let overlap = shared * 100 / stored.union(&planned).count().max(1);
    // An equal `bucket` does not count as a name, since every resource that configures a bucket has that value.
    let is_named = equal
        .iter()
        .any(|path| attribute(path) != "bucket" && was.meaning(path) == Meaning::Name);
    let needed = if is_named && shared >= FEWEST_SHARED_WITH_A_NAME {
        OVERLAP_WITH_A_NAME
    } else {
        OVERLAP
    };
    was.provider() == is.provider() && !equal.is_empty() && overlap >= needed
}
