//! The two sides of a plan as the matcher sees them: what the state holds, and what the configuration declares.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use serde_json::Value;

use crate::core::{Change, Operation};
use crate::diagnosis::forcing;
use crate::diagnosis::matching::profile::{self, Comparison, Profile};
use crate::diagnosis::objects::{ObjectId, Objects, ResourceId, is_planned, is_stored};
use crate::diagnosis::value_index::ValueIndex;
use crate::model::{Key, Meaning, ResourceBlock, Segment, Step, Trail, attribute, is_within};

/// At most this many instances of a resource are searched for one that is created, whose unknown values show which
/// attributes the provider computes.
const MOST_SIBLINGS_SEARCHED: usize = 2500;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Which {
    Stored,
    Planned,
}

pub struct Sides<'a> {
    pub objects: &'a Objects<'a>,
    pub values: &'a ValueIndex<'a>,
    /// Each object's values on each side, or `None` if it is not on that side or must not be moved.
    pub stored: IndexVec<ObjectId, Option<Profile<'a>>>,
    pub planned: IndexVec<ObjectId, Option<Profile<'a>>>,
    pub unknown_refs: IndexVec<ObjectId, Vec<UnknownRef>>,
    blocks: IndexVec<ObjectId, Option<&'a ResourceBlock>>,
    /// For each type, the paths that force a replacement somewhere in this plan.
    forcing: HashMap<&'a str, HashSet<String>>,
    // These three fields are caches, for `is_uniform` and `modules_are_unlike`.
    uniform: RefCell<HashMap<(ResourceId, Which, String), bool>>,
    unlike_modules: RefCell<HashMap<[&'a [Segment]; 2], bool>>,
    by_module: OnceCell<HashMap<&'a [Segment], Vec<ObjectId>>>,
}

/// A planned value that refers to another object. It can only be compared once that other object is matched.
#[derive(Clone)]
pub struct UnknownRef {
    pub path: String,
    pub trail: Rc<Trail>,
    /// If the plan does show a value, these are the objects that have it as their id. The plan keeps them, but a shift
    /// of indexes may still put another object at their address. The list is empty if the value is unknown.
    pub kept_ids: Vec<ObjectId>,
}

impl<'a> Sides<'a> {
    pub fn new(objects: &'a Objects<'a>, values: &'a ValueIndex<'a>) -> Self {
        let config = &objects.plan.config;
        // A `removed` block is the user's word that the object is not to live on.
        let is_condemned = |change: &Change| {
            change.operation == Operation::Delete && config.refactorings.order_destruction_of(&change.address)
        };
        let stored = |&change: &&'a Change| {
            (is_stored(change) && !is_condemned(change)).then(|| Profile::new(&change.before, &Value::Null))
        };
        let mut sides = Self {
            objects,
            values,
            stored: objects.all.iter().map(stored).collect(),
            planned: IndexVec::new(),
            unknown_refs: IndexVec::new(),
            blocks: objects.all.iter().map(|change| config.block(&change.address)).collect(),
            forcing: forcing_paths(objects),
            uniform: RefCell::default(),
            unlike_modules: RefCell::default(),
            by_module: OnceCell::new(),
        };
        for (object, &change) in objects.all.iter_enumerated() {
            // If an object was deleted outside Terraform, the state still has its entry, so nothing can be moved there.
            let is_taken = objects
                .drift_at(&change.name)
                .is_some_and(|drift| drift.operation == Operation::Delete);
            let mut profile =
                (is_planned(change) && !is_taken).then(|| Profile::new(&change.after, &change.after_unknown));
            let unknown_refs = profile
                .as_mut()
                .map(|profile| sides.take_out_references(object, profile));
            sides.unknown_refs.push(unknown_refs.unwrap_or_default());
            sides.planned.push(profile);
        }
        sides
    }

    /// Compares a stored object with a planned one, or returns `None` if either is not on its side.
    /// `Err` names the attribute that makes them different objects.
    pub fn compare(&self, old: ObjectId, new: ObjectId) -> Option<Result<Comparison, String>> {
        // The provider fills in `region` on every object, so it only counts if the block is known to set it.
        let is_configured =
            |name: &str| self.blocks[new].map_or(name != "region", |block| block.arguments.contains_key(name));
        let (stored, planned) = (self.stored[old].as_ref()?, self.planned[new].as_ref()?);
        Some(profile::compare(
            stored,
            planned,
            |path| self.meaning(old, path),
            is_configured,
        ))
    }

    /// Returns what the attribute says about which object this is. An attribute that forces a replacement in this plan
    /// counts for more: an ordinary attribute then identifies the object, and a label counts as a name.
    pub fn meaning(&self, object: ObjectId, path: &str) -> Meaning {
        let forces = || self.is_forcing(object, path);
        match self.objects.knowledge(object).meaning(path) {
            Meaning::Ordinary if forces() => Meaning::Identity,
            Meaning::Label if forces() => Meaning::Name,
            meaning => meaning,
        }
    }

    /// Whether this plan shows that a change at the path replaces an object of this type.
    pub fn is_forcing(&self, object: ObjectId, path: &str) -> bool {
        let paths = self.forcing.get(self.objects.address(object).resource_type.as_str());
        paths.is_some_and(|paths| paths.iter().any(|forcing| is_within(path, forcing)))
    }

    pub fn value(&self, which: Which, object: ObjectId, path: &str) -> Option<&Vec<Cow<'a, str>>> {
        let profiles = if which == Which::Stored {
            &self.stored
        } else {
            &self.planned
        };
        profiles[object].as_ref()?.known.get(path)
    }

    /// True if all instances of the object's block have the same value at `path`.
    pub fn is_uniform(&self, which: Which, object: ObjectId, path: &str) -> bool {
        let resource = self.objects.resource(object);
        let side = if which == Which::Stored {
            &resource.stored
        } else {
            &resource.planned
        };
        let work_out = || {
            side.members
                .iter()
                .all(|&other| self.value(which, other, path) == self.value(which, object, path))
        };
        *self
            .uniform
            .borrow_mut()
            .entry((self.objects.resource_id(object), which, path.to_owned()))
            .or_insert_with(work_out)
    }

    /// True if two module instances look unrelated. Their objects are compared by relative address: at least one pair
    /// is provably two different objects, and no pair shares a name.
    pub fn modules_are_unlike(&self, from: &'a [Segment], to: &'a [Segment]) -> bool {
        if from == to {
            return false;
        }
        let objects = self.objects;
        let by_module = self.by_module.get_or_init(|| {
            let mut found: HashMap<&[Segment], Vec<ObjectId>> = HashMap::default();
            for object in objects.all.indices() {
                found.entry(&objects.address(object).modules).or_default().push(object);
            }
            found
        });
        *self.unlike_modules.borrow_mut().entry([from, to]).or_insert_with(|| {
            let compared: Vec<_> = by_module[from]
                .iter()
                .filter_map(|&old| self.compare(old, objects.counterpart(old, from, to)?))
                .collect();
            compared.iter().any(Result::is_err)
                && !compared.iter().flatten().any(|comparison| comparison.anchor.is_some())
        })
    }

    /// Removes from a planned profile the values that say nothing about the object itself, and returns its references.
    fn take_out_references(&self, new: ObjectId, profile: &mut Profile) -> Vec<UnknownRef> {
        let objects = self.objects;
        let trail_to_objects = |path: &str| {
            let trail = self
                .is_configured(new, attribute(path))
                .then(|| objects.trail(new, attribute(path)));
            trail.filter(|trail| trail.leads_to_objects())
        };
        let mut found = Vec::new();
        // An unknown value need not come from a reference: modules often pass null, and the provider then computes the
        // value. So it only counts as a reference if it may lead to a resource that is part of this plan.
        let may_be_unknown = |trail: &Rc<Trail>| {
            trail.is_opaque
                || trail
                    .links
                    .iter()
                    .any(|link| objects.resource_named(&link.resource).is_some())
        };
        for path in &profile.unknown {
            if let Some(trail) = trail_to_objects(path).filter(may_be_unknown) {
                found.push(UnknownRef {
                    path: path.clone(),
                    trail,
                    kept_ids: Vec::new(),
                });
            }
        }
        if matches!(objects.all[new].operation, Operation::Update | Operation::NoOp) {
            self.forget_what_is_carried_over(new, profile);
        }
        for (path, values) in &profile.known {
            let ([value], Some(trail)) = (&values[..], trail_to_objects(path)) else {
                continue;
            };
            let owners = self.values.identified_by(value);
            let kept_ids: Vec<ObjectId> = owners.filter(|&owner| may_shift(objects, owner, new)).collect();
            if !kept_ids.is_empty() {
                found.push(UnknownRef {
                    path: path.clone(),
                    trail,
                    kept_ids,
                });
            }
        }
        profile.forget(|path| {
            found
                .iter()
                .any(|unknown| !unknown.kept_ids.is_empty() && unknown.path == path)
        });
        found
    }

    /// Marks computed values as unknown, since an update carries them over from whichever object is
    /// at this address now.
    fn forget_what_is_carried_over(&self, new: ObjectId, profile: &mut Profile) {
        let (objects, change) = (self.objects, self.objects.all[new]);
        let mut siblings = objects
            .resource(new)
            .planned
            .members
            .iter()
            .take(MOST_SIBLINGS_SEARCHED)
            .map(|&other| objects.all[other]);
        let created = siblings.find(|other| other.operation == Operation::Create);
        let computed = created
            .map(|other| Profile::new(&other.after, &other.after_unknown).unknown)
            .unwrap_or_default();
        let stored_names = change.before.as_object().into_iter().flatten().map(|(name, _)| name);
        let carried: Vec<&String> = stored_names
            .filter(|name| !self.is_configured(new, name) && change.before[name] == change.after[name])
            .collect();
        profile.forget(|path| {
            let is_computed = computed.iter().any(|unknown| is_within(path, unknown))
                && objects.trail(new, attribute(path)).links.is_empty();
            is_computed || carried.iter().any(|name| *name == attribute(path))
        });
        profile.unknown.extend(carried.into_iter().cloned());
    }

    fn is_configured(&self, new: ObjectId, name: &str) -> bool {
        match self.blocks[new] {
            Some(block) => block.arguments.contains_key(name),
            None => !self.objects.knowledge(new).is_always_computed(name),
        }
    }
}

/// True if `owner` may yet be moved by a shift of instance keys. The id that the plan shows `user` taking from `owner`
/// is then only that of the object which is at the owner's address now.
fn may_shift(objects: &Objects, owner: ObjectId, user: ObjectId) -> bool {
    let (address, users_modules) = (objects.address(owner), &objects.address(user).modules);
    match objects.all[owner].operation {
        Operation::Update => owner != user && address.keys().any(|key| key.is_some()),
        // An object with equal values looks unchanged, even while the module instances around it shift by index.
        Operation::NoOp => {
            let mut shared = address.modules.iter().zip(users_modules).take_while(|(a, b)| a == b);
            objects.all[user].is_replaced() && shared.any(|(module, _)| matches!(module.key, Some(Key::Index(_))))
        }
        _ => false,
    }
}

fn forcing_paths<'a>(objects: &Objects<'a>) -> HashMap<&'a str, HashSet<String>> {
    let mut paths: HashMap<&str, HashSet<String>> = HashMap::default();
    for change in objects
        .plan
        .changes
        .iter()
        .filter(|change| !change.replace_paths.is_empty())
    {
        for forcing in forcing::of(change) {
            let names: Vec<String> = forcing
                .path
                .into_iter()
                .filter_map(|step| if let Step::Name(name) = step { Some(name) } else { None })
                .collect();
            paths
                .entry(&change.address.resource_type)
                .or_default()
                .insert(names.join("."));
        }
    }
    paths
}
