//! Works out why a plan destroys objects. The diagnosis is a pure function of the plan, and never affects the verdict.
//!
//! `matching` finds the objects that only changed their address. `cascade` then follows the references of each other
//! destroyed object back to where its cause starts. A destroyed object at which a cause starts is called a *primary*,
//! and primaries that are destroyed for the same reason are grouped into one `Cause`.

mod cascade;
mod environments;
pub mod forcing;
mod inlining;
mod matching;
mod moves;
mod objects;
mod provenance;
mod value_index;
mod vouching;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use serde_json::Value;

use crate::core::{Change, ChangeId, Operation, Plan, Reading, Reason};
use crate::model::{Address, Copies, Input, Segment, Setting, in_groups};
use cascade::Part;
use matching::Matched;
use objects::{ObjectId, Objects};
use provenance::Source;
use value_index::ValueIndex;

pub use cascade::CauseKind;
pub use forcing::Slight;
pub use matching::Doubt;
pub use moves::{CauseId, Evidence, Move, Retype, Sameness};
pub use vouching::{StatedImport, StatedMove};

/// A plan is probably run with the wrong inputs if it destroys at least `CLEAN_SWEEP_COUNT` objects, and they make up
/// at least `CLEAN_SWEEP_THIRDS` thirds of the state.
const CLEAN_SWEEP_COUNT: usize = 5;
const CLEAN_SWEEP_THIRDS: usize = 2;

#[derive(Debug, Default)]
pub struct Diagnosis {
    pub causes: IndexVec<CauseId, Cause>,
    /// The moves that would keep objects. They have to be made all at once, since one may free the address for another.
    pub moves: Vec<Move>,
    pub retypes: Vec<Retype>,
    /// Maps each deleted association, such as of a subnet with a VPC endpoint, to the resource that now declares the
    /// same thing inline.
    pub inlined: HashMap<ChangeId, Address>,
    /// Possible moves, as (from, to), that the user has to confirm. The moves of one group have to be made together.
    pub candidates: Vec<Vec<(Address, Address)>>,
    pub notes: HashMap<ChangeId, Note>,
    /// The objects that the moves and changes of type are expected to keep; only a rehearsal shows that they do.
    pub kept_by_moves: HashSet<ChangeId>,
    pub takes_most_of_the_state: bool,
    /// The old and the new environment, if the plan's changed names all go from one to another, such as
    /// `dev` to `prod`.
    pub swaps_environment: Option<(String, String)>,
}

#[derive(Debug)]
pub struct Cause {
    pub kind: CauseKind,
    /// The objects at which this cause starts. The list is never empty.
    pub primaries: Vec<ChangeId>,
    /// The objects that are destroyed as a result, with those nearest to a primary first.
    pub consequences: Vec<ChangeId>,
    pub attribute: Option<String>,
    /// The addresses at which the cause starts, if it starts in something that is not itself destroyed.
    pub origin: Vec<String>,
    /// Where the changed attribute gets its value.
    pub source: Option<Source>,
}

#[derive(Debug, Default)]
pub struct Note {
    /// Where the same object is now declared, perhaps under another type.
    pub successor: Option<Address>,
    pub doubt: Option<Doubt>,
    /// If this object is replaced only because it refers to another destroyed object, this is that other object.
    pub upstream: Option<ChangeId>,
}

/// Objects with an equal `CauseKey` are grouped as the primaries of one cause, and so get the same advice.
#[derive(PartialEq, Eq, Hash)]
struct CauseKey {
    kind: CauseKind,
    attribute: Option<String>,
    topic: Topic,
    /// The module and the input that would restore the old value.
    remedy: Option<(String, String)>,
    is_ambiguous: bool,
}

/// What the objects of one cause must have in common, besides the cause's kind and attribute.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Anything,
    Type(String),
    Types {
        from: String,
        to: String,
    },
    /// The modules that the objects leave and enter, by their names without instance keys.
    Modules {
        from: Vec<String>,
        to: Vec<String>,
    },
    Origin(Option<String>),
    Resource(String),
}

/// The destroyed object at which an object's cause starts, and how many references lie between the two.
#[derive(Clone, Copy)]
struct Descent {
    primary: ObjectId,
    distance: usize,
}

pub fn diagnose(plan: &Plan) -> Diagnosis {
    // A plan read from text has only some of the values, and matching on those would be guessing.
    if plan.is_from_text() || !plan.changes.iter().any(|change| change.is_destroyed()) {
        return Diagnosis::default();
    }
    let objects = Objects::new(plan);
    let values = ValueIndex::new(&objects);
    let is_destroy = plan.is_destroy_requested || looks_like_destroy(plan);
    let matched = if is_destroy {
        Matched::default()
    } else {
        matching::find(&objects, &values)
    };
    let destroyed = objects.changing().filter(|&object| objects.all[object].is_destroyed());
    let parts: BTreeMap<ObjectId, Part> = destroyed
        .map(|object| (object, cascade::part(&objects, &values, &matched, object, is_destroy)))
        .collect();
    let descents = descents(&parts);

    let mut diagnosis = Diagnosis::default();
    let cause_of = diagnosis.add_primaries(&objects, &matched, &parts, &descents);
    diagnosis.add_consequences(&parts, &descents, &cause_of);
    let mut in_force = HashMap::default();
    for source in diagnosis.causes.iter_mut().filter_map(|cause| cause.source.as_mut()) {
        let would_replace_others = |(input, _): &mut (Input, Value)| {
            *in_force
                .entry((input.module.clone(), input.name.clone()))
                .or_insert_with(|| provenance::is_in_force(plan, input))
        };
        source.is_unedited = source.restoring.take_if(would_replace_others).is_some();
    }
    diagnosis.moves = matched.moves(&objects, &cause_of);
    diagnosis.retypes = retypes(&objects, &matched);
    diagnosis.inlined = inlining::owners(plan);
    diagnosis.inlined.retain(|id, _| !diagnosis.kept_by_moves.contains(id));
    let addresses = |&(old, new): &(ObjectId, ObjectId)| (objects.address(old).clone(), objects.address(new).clone());
    let candidates = matched
        .unproven
        .iter()
        .map(|group| group.iter().map(addresses).collect());
    diagnosis.candidates = one_for_each_rename(plan, candidates.collect());
    diagnosis.takes_most_of_the_state = diagnosis.is_clean_sweep(plan);
    diagnosis.swaps_environment = environments::swap(plan);
    diagnosis
}

/// Joins the candidate moves that come from one rename inside a module, so that the user is asked once
/// for all calls of that module.
fn one_for_each_rename(plan: &Plan, candidates: Vec<Vec<(Address, Address)>>) -> Vec<Vec<(Address, Address)>> {
    let rename = |group: &Vec<(Address, Address)>| match &group[..] {
        [(from, to)] => plan.config.rename_in_a_module(from, to).ok_or_else(|| from.clone()),
        _ => Err(group[0].0.clone()),
    };
    in_groups(candidates, rename)
        .into_iter()
        .map(|groups| groups.concat())
        .collect()
}

fn retypes(objects: &Objects, matched: &Matched) -> Vec<Retype> {
    let mut found = Vec::new();
    for (&old, successors) in &matched.retyped {
        found.extend(successors.iter().cloned().map(|successor| {
            Retype {
                from: objects.address(old).clone(),
                to: objects.address(successor.new).clone(),
                carry: successor.carry,
                is_id_secret: successor
                    .import_id
                    .as_ref()
                    .is_some_and(|id| objects.plan.secrets.appear_in_text(id, Copies::Encoded)),
                import_id: successor.import_id,
                lookup: successor.lookup,
            }
        }));
    }
    found.sort_by(|one, other| (&one.from, &one.to).cmp(&(&other.from, &other.to)));
    found
}

impl Diagnosis {
    /// Groups the primary objects into causes, and returns the cause of each primary.
    fn add_primaries(
        &mut self,
        objects: &Objects,
        matched: &Matched,
        parts: &BTreeMap<ObjectId, Part>,
        descents: &HashMap<ObjectId, Descent>,
    ) -> HashMap<ObjectId, CauseId> {
        let mut primaries: Vec<ObjectId> = parts
            .keys()
            .copied()
            .filter(|object| descents[object].primary == *object)
            .collect();
        primaries.sort_by_key(|&object| objects.address(object));
        let (mut cause_of, mut by_key) = (HashMap::default(), HashMap::default());
        for object in primaries {
            let cause = Cause::starting_at(objects, object, &parts[&object]);
            let successor = matched.successor(object).map(|new| objects.address(new).clone());
            let note = Note {
                successor,
                doubt: matched.doubts.get(&object).cloned(),
                upstream: None,
            };
            let id = match by_key.entry(cause.key(objects.address(object), &note)) {
                Entry::Vacant(first) => *first.insert(self.causes.push(cause)),
                Entry::Occupied(known) => {
                    if let (Some(shared), Some(own)) = (&mut self.causes[*known.get()].source, &cause.source) {
                        shared.narrow_to(own);
                    }
                    *known.get()
                }
            };
            self.causes[id].primaries.push(change_of(object));
            self.notes.insert(change_of(object), note);
            if matched.is_kept(object) {
                self.kept_by_moves.insert(change_of(object));
            }
            cause_of.insert(object, id);
        }
        cause_of
    }

    fn add_consequences(
        &mut self,
        parts: &BTreeMap<ObjectId, Part>,
        descents: &HashMap<ObjectId, Descent>,
        cause_of: &HashMap<ObjectId, CauseId>,
    ) {
        let mut followers: Vec<ObjectId> = parts
            .keys()
            .copied()
            .filter(|object| descents[object].primary != *object)
            .collect();
        followers.sort_by_key(|object| descents[object].distance);
        for object in followers {
            let Part::Follows(upstream) = &parts[&object] else {
                continue;
            };
            self.causes[cause_of[&descents[&object].primary]]
                .consequences
                .push(change_of(object));
            self.notes.insert(
                change_of(object),
                Note {
                    upstream: upstream.first().copied().map(change_of),
                    ..Note::default()
                },
            );
            if upstream
                .iter()
                .all(|&other| self.kept_by_moves.contains(&change_of(other)))
            {
                self.kept_by_moves.insert(change_of(object));
            }
        }
    }

    fn is_clean_sweep(&self, plan: &Plan) -> bool {
        let unasked = self
            .causes
            .iter()
            .filter(|cause| !matches!(cause.kind, CauseKind::Requested | CauseKind::Deposed))
            // Leave out the causes that come from an input of a module call, since a wrong var-file
            // cannot explain them.
            .filter(|cause| {
                cause
                    .restoring()
                    .is_none_or(|(input, _)| input.setting == Setting::RootVariable)
            });
        let lost = unasked
            .map(Cause::size)
            .sum::<usize>()
            .saturating_sub(self.kept_by_moves.len());
        lost >= CLEAN_SWEEP_COUNT && lost * 3 >= plan.stored * CLEAN_SWEEP_THIRDS
    }
}

impl Cause {
    pub fn size(&self) -> usize {
        self.primaries.len() + self.consequences.len()
    }

    pub fn objects(&self) -> impl Iterator<Item = ChangeId> {
        self.primaries.iter().chain(&self.consequences).copied()
    }

    /// Returns an input, and the value for that input which would undo the change that forces the replacement.
    pub fn restoring(&self) -> Option<&(Input, Value)> {
        self.source.as_ref()?.restoring.as_ref()
    }

    /// Returns the cause that starts at `object`, with its lists of objects still empty.
    fn starting_at(objects: &Objects, object: ObjectId, part: &Part) -> Self {
        let (kind, attribute, origin) = match part {
            Part::Primary {
                kind,
                attribute,
                origin,
            } => (*kind, attribute.clone(), origin.clone()),
            // This object is part of a cycle: it only follows others that follow it in turn.
            Part::Follows(_) => (
                CauseKind::AttributeChange,
                forcing::main_attribute(objects.all[object]),
                Vec::new(),
            ),
        };
        let source = if kind == CauseKind::AttributeChange {
            provenance::source(objects, object)
        } else {
            None
        };
        Self {
            kind,
            primaries: Vec::new(),
            consequences: Vec::new(),
            attribute,
            origin,
            source,
        }
    }

    fn key(&self, address: &Address, note: &Note) -> CauseKey {
        CauseKey {
            kind: self.kind,
            attribute: self.attribute.clone(),
            topic: self.topic(address, note.successor.as_ref()),
            remedy: self
                .restoring()
                .map(|(input, _)| (input.module.clone(), input.name.clone())),
            is_ambiguous: matches!(note.doubt, Some(Doubt::Ambiguous(_))),
        }
    }

    fn topic(&self, address: &Address, successor: Option<&Address>) -> Topic {
        let labels = |modules: &[Segment]| modules.iter().map(|module| module.name.clone()).collect();
        match (self.kind, successor) {
            (CauseKind::IndexShift, Some(new)) => {
                let shifted = address
                    .keys()
                    .zip(new.keys())
                    .position(|(old, new)| old != new)
                    .unwrap_or(0);
                Topic::Modules {
                    from: labels(&address.modules[..address.modules.len().min(shifted + 1)]),
                    to: Vec::new(),
                }
            }
            (CauseKind::Renamed, Some(new)) if new.resource_type != address.resource_type => Topic::Types {
                from: address.resource_type.clone(),
                to: new.resource_type.clone(),
            },
            (CauseKind::Renamed, Some(new)) => {
                let (from, to) = address.differing_modules(new);
                Topic::Modules {
                    from: labels(from),
                    to: labels(to),
                }
            }
            // The `triggers` or `keepers` of two resources are unrelated, so each resource gets its own cause.
            (CauseKind::AttributeChange, _)
                if self
                    .attribute
                    .as_ref()
                    .is_some_and(|name| address.knowledge().is_free_form(name)) =>
            {
                Topic::Resource(address.resource())
            }
            (CauseKind::AttributeChange | CauseKind::Drift, _) => Topic::Type(address.resource_type.clone()),
            (CauseKind::Triggered | CauseKind::DeferredRead, _) => Topic::Origin(
                self.origin
                    .first()
                    .and_then(|first| Address::parse(first))
                    .map(|first| first.resource()),
            ),
            _ => Topic::Anything,
        }
    }
}

/// Returns a destroyed object's `ChangeId`. The two ids have the same index, because `Objects` numbers the plan's
/// changes first and a destroyed object is always among them.
fn change_of(destroyed: ObjectId) -> ChangeId {
    ChangeId::new(destroyed.index())
}

/// True if the plan looks like `-destroy`, which deletes everything, still declared or not, and gives no reason.
fn looks_like_destroy(plan: &Plan) -> bool {
    let deletes_everything =
        plan.changes.len() == plan.stored && plan.changes.iter().all(|change| change.operation == Operation::Delete);
    let is_unexplained = |change: &Change| {
        change.deposed.is_none() && change.reason == Reason::Unstated && plan.config.block(&change.address).is_some()
    };
    deletes_everything && plan.reading != Reading::EarlyJson && plan.changes.iter().any(is_unexplained)
}

/// Traces each object back to its primary. Where objects follow each other in a cycle, one of them becomes the primary.
fn descents(parts: &BTreeMap<ObjectId, Part>) -> HashMap<ObjectId, Descent> {
    let mut found: HashMap<ObjectId, Descent> = HashMap::default();
    for &start in parts.keys() {
        let (mut path, mut on_path, mut object) = (Vec::new(), HashSet::default(), start);
        while !found.contains_key(&object) {
            on_path.insert(object);
            match &parts[&object] {
                Part::Follows(upstream) if !on_path.contains(&upstream[0]) => {
                    path.push(object);
                    object = upstream[0];
                }
                _ => {
                    found.insert(
                        object,
                        Descent {
                            primary: object,
                            distance: 0,
                        },
                    );
                }
            }
        }
        let mut descent = found[&object];
        for follower in path.into_iter().rev() {
            descent.distance += 1;
            found.insert(follower, descent);
        }
    }
    found
}
