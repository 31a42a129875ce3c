//! The plan's objects, indexed so that following a reference stays cheap in a large plan.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use index_vec::IndexVec;

use crate::core::{Change, ChangeId, Operation, Plan};
use crate::model::{Address, Key, Pick, Segment, Trail, TrailLink, TypeKnowledge};

index_vec::define_index_type! {
    /// One of the plan's changes, or a neighbour: an unchanged object in the same resource or module as a change. The
    /// changes are numbered first.
    pub struct ObjectId = usize;
}

index_vec::define_index_type! {
    /// One `resource` or `data` block, in the configuration or in the state.
    pub struct ResourceId = usize;
}

pub struct Objects<'a> {
    pub plan: &'a Plan,
    pub all: IndexVec<ObjectId, &'a Change>,
    resource_of: IndexVec<ObjectId, ResourceId>,
    resources: IndexVec<ResourceId, Resource<'a>>,
    resource_ids: HashMap<String, ResourceId>,
    by_address: HashMap<&'a Address, ObjectId>,
    trails: RefCell<HashMap<(ResourceId, String), Rc<Trail>>>,
    /// The drift that the refresh found. `drift_at` is keyed by instance address, and `drift_in` by resource address.
    drift_at: HashMap<&'a str, &'a Change>,
    drift_in: HashMap<String, Vec<&'a Change>>,
}

/// The instances of one resource block, across all instances of the modules around it.
#[derive(Default)]
pub struct Resource<'a> {
    pub name: String,
    pub stored: Side,
    pub planned: Side,
    planned_by_key: HashMap<&'a Key, Vec<ObjectId>>,
}

#[derive(Default)]
pub struct Side {
    pub members: Vec<ObjectId>,
    /// For each level of `Address::keys` (each module, then the resource), whether the members have
    /// different keys there.
    varies: Vec<bool>,
}

/// Whether a reference in one instance can point at a given target instance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    No,
    /// The target is one of several instances, and nothing says which of them is meant.
    Possibly,
    /// The target is the only instance there is.
    Only,
    ByKey,
}

impl<'a> Objects<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let all: IndexVec<ObjectId, &Change> = plan.changes.iter().chain(&plan.neighbours).collect();
        let (mut resources, mut resource_of) = (IndexVec::<ResourceId, Resource>::new(), IndexVec::new());
        let (mut resource_ids, mut by_address) = (HashMap::default(), HashMap::default());
        for (object, &change) in all.iter_enumerated() {
            let number = *resource_ids
                .entry(change.address.resource())
                .or_insert_with_key(|name: &String| {
                    resources.push(Resource {
                        name: name.clone(),
                        ..Resource::default()
                    })
                });
            resource_of.push(number);
            if change.deposed.is_some() {
                continue;
            }
            by_address.insert(&change.address, object);
            let resource = &mut resources[number];
            if is_stored(change) {
                resource.stored.add(object, &all);
            }
            if is_planned(change) || change.operation == Operation::Read {
                resource.planned.add(object, &all);
                for key in change.address.keys().flatten() {
                    resource.planned_by_key.entry(key).or_default().push(object);
                }
            }
        }
        let mut drift_in: HashMap<String, Vec<&Change>> = HashMap::default();
        plan.drift
            .iter()
            .for_each(|drift| drift_in.entry(drift.address.resource()).or_default().push(drift));
        Self {
            drift_at: plan
                .drift
                .iter()
                .filter(|drift| drift.deposed.is_none())
                .map(|drift| (drift.name.as_str(), drift))
                .collect(),
            drift_in,
            plan,

            all,
            resource_of,
            resources,
            resource_ids,
            by_address,
            trails: RefCell::default(),
        }
    }

    pub fn address(&self, object: ObjectId) -> &'a Address {
        &self.all[object].address
    }

    pub fn at(&self, address: &Address) -> Option<ObjectId> {
        self.by_address.get(address).copied()
    }

    pub fn resource(&self, object: ObjectId) -> &Resource<'a> {
        &self.resources[self.resource_of[object]]
    }

    pub fn resource_id(&self, object: ObjectId) -> ResourceId {
        self.resource_of[object]
    }

    pub fn resource_named(&self, name: &str) -> Option<&Resource<'a>> {
        self.resource_ids.get(name).map(|&number| &self.resources[number])
    }

    pub fn drift_at(&self, name: &str) -> Option<&'a Change> {
        self.drift_at.get(name).copied()
    }

    /// Returns the drifted instances that `link` most likely means. First comes the instance with the link's literal
    /// key, or else with the referrer's own key, and then the first `MOST` drifted instances of the resource.
    pub fn drift_near(&self, referrer: ObjectId, link: &TrailLink) -> Vec<&'a Change> {
        const MOST: usize = 64;
        let all = self.drift_in.get(&link.resource).map_or(&[][..], Vec::as_slice);
        let key = if let Pick::Literal(key) = &link.pick {
            Some(key.clone())
        } else {
            self.address(referrer).key.clone()
        };
        let picked = all.first().and_then(|any| {
            self.drift_at(
                &Address {
                    key,
                    ..any.address.clone()
                }
                .to_string(),
            )
        });
        picked.into_iter().chain(all.iter().copied().take(MOST)).collect()
    }

    /// The objects that the plan changes.
    pub fn changing(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.plan.changes.len()).map(ObjectId::new)
    }

    /// Returns the id of the object's change, or `None` for an unchanged neighbour.
    pub fn change_id(&self, object: ObjectId) -> Option<ChangeId> {
        (object.index() < self.plan.changes.len()).then(|| ChangeId::new(object.index()))
    }

    pub fn knowledge(&self, object: ObjectId) -> TypeKnowledge<'a> {
        self.address(object).knowledge()
    }

    /// Returns the object that has the same address as `object`, but in the module `to` instead of `from`.
    pub fn counterpart(&self, object: ObjectId, from: &[Segment], to: &[Segment]) -> Option<ObjectId> {
        self.at(&self.address(object).rebased(from, to)?)
    }

    pub fn dependencies(&self, object: ObjectId) -> &'a [String] {
        self.plan
            .dependencies
            .get(&self.all[object].name)
            .map_or(&[], Vec::as_slice)
    }

    pub fn trail(&self, object: ObjectId, argument: &str) -> Rc<Trail> {
        let mut trails = self.trails.borrow_mut();
        let trail = trails.entry((self.resource_of[object], argument.to_owned()));
        trail
            .or_insert_with(|| Rc::new(Trail::of_path(&self.plan.config, self.address(object), argument)))
            .clone()
    }

    /// Returns the planned instances that `link`, a reference in `referrer`, can point at. Those that
    /// change come first.
    pub fn targets<'b>(&'b self, referrer: ObjectId, link: &'b TrailLink) -> impl Iterator<Item = ObjectId> + 'b {
        let resource = self.resource_named(&link.resource);
        let candidates = resource.map_or(&[][..], |resource| {
            let Some(&sample) = resource.planned.members.first() else {
                return &[];
            };
            let from = self.address(referrer);
            let shared = shared_modules(self.address(referrer), self.address(sample));
            let varies = resource
                .planned
                .varies
                .iter()
                .skip(shared)
                .filter(|&&varies| varies)
                .count();
            let picked = match &link.pick {
                Pick::Literal(key) if varies == 1 => Some(key),
                Pick::Own if varies == 1 => from.keys().skip(shared).flatten().last(),
                _ => None,
            };
            let by_key = |key: &Key| resource.planned_by_key.get(key).map(Vec::as_slice);
            picked
                .and_then(by_key)
                .or_else(|| from.keys().take(shared).flatten().find_map(by_key))
                .unwrap_or(&resource.planned.members)
        });
        candidates
            .iter()
            .copied()
            .filter(move |&target| self.planned_fit(referrer, target, &link.pick) != Fit::No)
    }

    pub fn planned_fit(&self, referrer: ObjectId, target: ObjectId, pick: &Pick) -> Fit {
        fit(
            self.address(referrer),
            self.address(target),
            &self.resource(target).planned,
            pick,
        )
    }

    /// True if, in the state, the referrer's key matches the target's, or the target is the only instance.
    /// The old configuration is gone, so the keys are the only evidence left.
    pub fn stored_keys_correspond(&self, referrer: ObjectId, target: ObjectId) -> bool {
        matches!(
            fit(
                self.address(referrer),
                self.address(target),
                &self.resource(target).stored,
                &Pick::Own
            ),
            Fit::Only | Fit::ByKey
        )
    }
}

impl Side {
    fn add(&mut self, object: ObjectId, all: &IndexVec<ObjectId, &Change>) {
        self.members.push(object);
        let (first, this) = (&all[self.members[0]].address, &all[object].address);
        self.varies.resize(this.modules.len() + 1, false);
        for (varies, (a, b)) in self.varies.iter_mut().zip(first.keys().zip(this.keys())) {
            *varies |= a != b;
        }
    }

    pub fn has_several_keys(&self) -> bool {
        self.varies.last() == Some(&true)
    }
}

/// True for a current object in the state that could be moved.
pub fn is_stored(change: &Change) -> bool {
    let is_kept = matches!(change.operation, Operation::NoOp | Operation::Update);
    (is_kept || change.is_destroyed()) && change.deposed.is_none() && !change.address.is_data && !change.importing
}

/// True for a managed instance that the configuration declares.
pub fn is_planned(change: &Change) -> bool {
    (change.operation == Operation::Create || is_stored(change)) && change.operation != Operation::Delete
}

fn shared_modules(a: &Address, b: &Address) -> usize {
    a.modules
        .iter()
        .zip(&b.modules)
        .take_while(|(a, b)| a.name == b.name)
        .count()
}

fn fit(from: &Address, to: &Address, side: &Side, pick: &Pick) -> Fit {
    let shared = shared_modules(from, to);
    if from.modules[..shared] != to.modules[..shared] {
        return Fit::No;
    }
    let open: Vec<Option<&Key>> = to
        .keys()
        .zip(&side.varies)
        .skip(shared)
        .filter(|(_, varies)| **varies)
        .map(|(key, _)| key)
        .collect();
    let is_own = |key: &Option<&Key>| key.is_some() && from.keys().skip(shared).any(|own| own == *key);
    match pick {
        _ if open.is_empty() && side.varies[..shared].contains(&true) => Fit::ByKey,
        _ if open.is_empty() => Fit::Only,
        Pick::Own if open.iter().all(is_own) => Fit::ByKey,
        Pick::Own if !open.iter().any(is_own) => Fit::No,
        Pick::Literal(key) if open == [Some(key)] => Fit::ByKey,
        Pick::Literal(key) if !open.contains(&Some(key)) => Fit::No,
        _ => Fit::Possibly,
    }
}
