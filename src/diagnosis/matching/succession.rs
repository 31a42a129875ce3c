//! Finds the same object under a resource type that is known to have taken over from its old type. One old object can
//! become several, as a security group rule with two CIDR blocks becomes two rules. Each of those is called a *part*.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use crate::core::Operation;
use crate::diagnosis::matching::board::Board;
use crate::diagnosis::objects::ObjectId;
use crate::model::{
    Address, Carry, Succession, SuccessionPart, all_hold, attribute, attribute_path, fill, is_marked, scalar_text,
    successions, value, values_at,
};

/// A planned object that takes over from a stored object of another type.
#[derive(Debug, Clone)]
pub struct Successor {
    pub new: ObjectId,
    /// How the object is carried over to the new type, or `None` if the types only look alike.
    pub carry: Option<Carry>,
    pub import_id: Option<String>,
    pub lookup: Vec<String>,
}

/// A new object's identifying values, with `None` for each that is unknown until the apply, or optional and left out.
type Identity = Vec<Option<String>>;

/// The new objects of one type, by identity.
#[derive(Default)]
struct Newcomers {
    by_identity: HashMap<Identity, Vec<ObjectId>>,
    /// Each distinct pattern of known (`true`) and unknown (`false`) values among the identities.
    known_patterns: BTreeSet<Vec<bool>>,
}

pub fn find(board: &Board) -> HashMap<ObjectId, Vec<Successor>> {
    let by_type = |operation| {
        let with_type = |object| (board.objects.address(object).resource_type.as_str(), object);
        board.unmatched(operation).map(with_type).into_group_map()
    };
    let (deleted, created) = (by_type(Operation::Delete), by_type(Operation::Create));
    let mut found = HashMap::default();
    if deleted.is_empty() || created.is_empty() {
        return found;
    }
    for succession in successions::all() {
        for (from, to) in &succession.types {
            let (Some(olds), Some(news)) = (deleted.get(from.as_str()), created.get(to.as_str())) else {
                continue;
            };
            let part_attributes = succession.parts.iter().map(|part| Some(part.is.as_str())).chain([None]);
            let newcomers = part_attributes
                .map(|part| (part, Newcomers::new(board, succession, news, part)))
                .collect();
            for &old in olds
                .iter()
                .filter(|&&old| all_hold(&succession.when, &board.objects.all[old].before))
            {
                found.extend(successors(board, succession, &newcomers, old).map(|all| (old, all)));
            }
        }
    }
    let claims = found.values().flatten().map(|successor| successor.new).counts();
    found.retain(|_, successors| successors.iter().all(|successor| claims[&successor.new] == 1));
    found
}

/// Returns a successor for every part of `old`, or `None` if any part lacks one.
/// The old object is forgotten as a whole, so a part without a successor, such as an open port, would
/// live on unmanaged.
fn successors(
    board: &Board,
    succession: &Succession,
    newcomers: &HashMap<Option<&str>, Newcomers>,
    old: ObjectId,
) -> Option<Vec<Successor>> {
    let (plan, change) = (board.objects.plan, board.objects.all[old]);
    let parts: Vec<Option<(&SuccessionPart, &str)>> = if succession.parts.is_empty() {
        vec![None]
    } else {
        succession.parts_of(&change.before).into_iter().map(Some).collect()
    };
    let mut found = Vec::new();
    for &part in &parts {
        let own = succession
            .identifying()
            .map(|(path, _)| succession.comparable(&change.before, path));
        let values: Vec<String> = own.chain(part.map(|(_, value)| value.to_owned())).collect();
        let shown = |name: &str| Some(&change.before[name]).filter(|_| !plan.hides(change, &attribute_path(name)));
        let value_of = |name: &str| match (name, part) {
            ("part", Some((part, value))) => shown(attribute(&part.each)).map(|_| value),
            ("field", Some((part, _))) => part.field.as_deref(),
            _ => scalar_text(shown(name)?),
        };
        let id = succession
            .id
            .as_deref()
            .filter(|id| parts.len() == 1 || id.contains("{part}"));
        found.push(Successor {
            new: newcomers[&part.map(|(part, _)| part.is.as_str())].only_one_with(board, old, &values)?,
            carry: Some(succession.carry),
            import_id: id.and_then(|id| fill(id, value_of)),
            lookup: succession
                .lookup
                .iter()
                .filter_map(|word| fill(word, value_of))
                .collect(),
        });
    }
    Some(found).filter(|found| !found.is_empty())
}

impl Newcomers {
    fn new(board: &Board, succession: &Succession, objects: &[ObjectId], part: Option<&str>) -> Self {
        let mut all = Self::default();
        for &new in objects {
            let change = board.objects.all[new];
            let value = |path: &str| {
                let is_left_out =
                    succession.optional.iter().any(|name| name == path) && values_at(&change.after, path).is_empty();
                (!is_left_out && !is_marked(&change.after_unknown, &value::steps(path)))
                    .then(|| succession.comparable(&change.after, path))
            };
            let identity: Identity = succession
                .identifying()
                .map(|(_, path)| path)
                .chain(part)
                .map(value)
                .collect();
            all.known_patterns
                .insert(identity.iter().map(Option::is_some).collect());
            all.by_identity.entry(identity).or_default().push(new);
        }
        all
    }

    fn only_one_with(&self, board: &Board, old: ObjectId, values: &[String]) -> Option<ObjectId> {
        let objects = board.objects;
        let has_same_label = |new: &ObjectId| has_same_label(objects.address(old), objects.address(*new));
        let mut found = Vec::new();
        for pattern in &self.known_patterns {
            let known = || values.iter().zip(pattern);
            if known().any(|(value, &is_known)| !is_known && names_a_lost_object(board, value)) {
                continue;
            }
            let identity: Identity = known()
                .map(|(value, is_known)| is_known.then(|| value.clone()))
                .collect();
            let is_telling = identity.iter().flatten().any(|value| !value.is_empty());
            let alike = self.by_identity.get(&identity).into_iter().flatten().copied();
            found.extend(alike.filter(|new| is_telling || has_same_label(new)));
        }
        if found.len() > 1 {
            found.retain(has_same_label);
        }
        found.into_iter().exactly_one().ok()
    }
}

/// True if `value` is the id of an object that is destroyed for good, so that no unknown value can
/// turn out to equal it.
fn names_a_lost_object(board: &Board, value: &str) -> bool {
    board.sides.values.identified_by(value).any(|holder| {
        board.objects.all[holder].is_destroyed()
            && !board.matches.contains_key(&holder)
            && board.objects.knowledge(holder).successors().next().is_none()
    })
}

fn has_same_label(old: &Address, new: &Address) -> bool {
    old.modules == new.modules && old.name == new.name && (old.key == new.key || old.key.is_none())
}
