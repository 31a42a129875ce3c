//! Decides whether each destroyed object is a *primary*, where a cause starts, or is only replaced as a consequence of
//! other destroyed objects. "Upstream" of an object are the objects that it refers to.

use foldhash::HashSet;
use serde::Serialize;

use crate::core::{Change, Operation, Reason};
use crate::diagnosis::forcing;
use crate::diagnosis::matching::Matched;
use crate::diagnosis::objects::{Fit, ObjectId, Objects};
use crate::diagnosis::value_index::ValueIndex;
use crate::model::{
    Address, Key, Pick, Step, Trail, TrailLink, ValuePath, attribute_of, attribute_path, is_same, value,
};

/// At most this many instances behind a splat are followed, which is enough to find the cause.
const MOST_TARGETS: usize = 16;
/// At most this many old values of one attribute are traced. Only some of them come from other objects.
const MOST_VALUES: usize = 64;
/// A report names only the first few changes that a data source waits for.
const MOST_AWAITED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Renamed,
    IndexShift,
    AttributeChange,
    DeferredRead,
    Triggered,
    Drift,
    Tainted,
    Removed,
    Requested,
    Deposed,
}

#[derive(Debug)]
pub enum Part {
    Primary {
        kind: CauseKind,
        attribute: Option<String>,
        origin: Vec<String>,
    },
    /// The object is replaced because these objects are destroyed. The list is never empty, and has the surest first.
    Follows(Vec<ObjectId>),
}

pub fn part<'a>(
    objects: &'a Objects<'a>,
    values: &'a ValueIndex<'a>,
    matched: &'a Matched,
    object: ObjectId,
    is_destroy: bool,
) -> Part {
    let change = objects.all[object];
    let kind = match (matched.successor(object), change.reason) {
        _ if change.deposed.is_some() => CauseKind::Deposed,
        _ if is_destroy => CauseKind::Requested,
        (Some(new), _) if is_index_shift(&change.address, objects.address(new)) => CauseKind::IndexShift,
        (Some(_), _) => CauseKind::Renamed,
        _ if !change.is_replaced() || matched.is_displaced(object) => CauseKind::Removed,
        (_, Reason::Tainted) => CauseKind::Tainted,
        (_, Reason::Requested) => CauseKind::Requested,
        (_, Reason::Triggered) => return Upstream::new(objects, values, matched, object).triggered(),
        _ => return Upstream::new(objects, values, matched, object).forced(),
    };
    Part::Primary {
        kind,
        attribute: None,
        origin: Vec::new(),
    }
}

/// Walks upstream from one replaced object, through whatever merely passes an unknown value on.
struct Upstream<'a> {
    objects: &'a Objects<'a>,
    values: &'a ValueIndex<'a>,
    matched: &'a Matched,
    object: ObjectId,
    seen: HashSet<ObjectId>,
    destroyed: Vec<ObjectId>,
    deferred: Vec<ObjectId>,
    /// Created or updated objects at which the unknown value starts.
    fresh: Vec<ObjectId>,
}

impl<'a> Upstream<'a> {
    fn new(objects: &'a Objects<'a>, values: &'a ValueIndex<'a>, matched: &'a Matched, object: ObjectId) -> Self {
        Self {
            objects,
            values,
            matched,
            object,
            seen: HashSet::from_iter([object]),
            destroyed: Vec::new(),
            deferred: Vec::new(),
            fresh: Vec::new(),
        }
    }

    fn forced(mut self) -> Part {
        let change = self.objects.all[self.object];
        let forcing = forcing::of(change);
        for own in forcing.iter().filter(|forcing| !forcing.is_symptom) {
            if !self.copies_a_replaced_object(&own.path) {
                let origin = self.drifted(&own.path);
                return self.primary(
                    if origin.is_some() {
                        CauseKind::Drift
                    } else {
                        CauseKind::AttributeChange
                    },
                    &own.path,
                    origin.unwrap_or_default(),
                );
            }
        }
        let mut symptoms: Vec<ValuePath> = forcing
            .iter()
            .filter(|forcing| forcing.is_symptom)
            .map(|forcing| forcing.path.clone())
            .collect();
        if forcing.is_empty() {
            symptoms = self.unknown_arguments(self.object);
        }
        for path in &symptoms {
            self.trace(self.object, path);
        }
        if self.destroyed.is_empty() && self.deferred.is_empty() && self.fresh.is_empty() {
            for name in self.objects.dependencies(self.object) {
                self.visit_dependency(name);
            }
        }
        let path = symptoms.first().cloned().unwrap_or_default();
        let names = |found: &[ObjectId]| {
            found
                .iter()
                .map(|&other| self.objects.all[other].name.clone())
                .collect::<Vec<_>>()
        };
        if !self.destroyed.is_empty() {
            Part::Follows(self.destroyed)
        } else if let Some(&read) = self.deferred.first() {
            self.primary(
                CauseKind::DeferredRead,
                &path,
                [names(&[read]), names(&self.awaited_by(read))].concat(),
            )
        } else {
            let vanished = |name: &String| {
                self.objects
                    .drift_at(name)
                    .is_some_and(|drift| drift.operation == Operation::Delete)
            };
            let origin = names(&self.fresh);
            self.primary(
                if origin.iter().any(vanished) {
                    CauseKind::Drift
                } else {
                    CauseKind::AttributeChange
                },
                &path,
                origin,
            )
        }
    }

    fn triggered(self) -> Part {
        let objects = self.objects;
        let address = objects.address(self.object);
        let fires =
            |other: &ObjectId| objects.all[*other].is_replaced() || objects.all[*other].operation == Operation::Update;
        let triggers: Vec<ObjectId> = match objects
            .plan
            .config
            .block(address)
            .filter(|block| !block.triggers.is_empty())
        {
            Some(block) => {
                let trail = Trail::of(&objects.plan.config, &address.module_block(), block, &block.triggers);
                trail
                    .links
                    .iter()
                    .flat_map(|link| self.changing(self.object, link))
                    .filter(fires)
                    .collect()
            }
            None => self.likeliest_triggers(fires),
        };
        if !triggers.is_empty() && triggers.iter().all(|&other| objects.all[other].is_replaced()) {
            return Part::Follows(triggers);
        }
        let updated = triggers
            .into_iter()
            .map(|other| objects.all[other])
            .filter(|other| !other.is_replaced());
        self.primary(
            CauseKind::Triggered,
            &[],
            updated.map(|other| other.name.clone()).collect(),
        )
    }

    /// Guesses which objects fire `replace_triggered_by`, since plan JSON does not name them. The best guess is a
    /// direct dependency in the same module that none of this object's arguments refers to.
    fn likeliest_triggers(&self, fires: impl Fn(&ObjectId) -> bool) -> Vec<ObjectId> {
        let (objects, address) = (self.objects, self.objects.address(self.object));
        let dependencies = objects
            .dependencies(self.object)
            .iter()
            .flat_map(|name| self.instances_of(name));
        let mut near: Vec<ObjectId> = dependencies
            .filter(|other| fires(other) && objects.address(*other).modules == address.modules)
            .collect();
        let indirect: HashSet<&String> = near.iter().flat_map(|&other| objects.dependencies(other)).collect();
        let arguments = objects
            .plan
            .config
            .block(address)
            .into_iter()
            .flat_map(|block| block.arguments.keys());
        let explained: Vec<TrailLink> = arguments
            .flat_map(|name| objects.trail(self.object, name).links.clone())
            .collect();
        let unlikeliness = |other: ObjectId| {
            let name = &objects.resource(other).name;
            (
                indirect.contains(name),
                explained.iter().any(|link| link.resource == *name),
            )
        };
        let least = near.iter().map(|&other| unlikeliness(other)).min();
        near.retain(|&other| Some(unlikeliness(other)) == least);
        near
    }

    fn primary(&self, kind: CauseKind, path: &[Step], origin: Vec<String>) -> Part {
        Part::Primary {
            kind,
            attribute: Some(attribute_of(path).to_owned()).filter(|name| !name.is_empty()),
            origin,
        }
    }

    fn trace(&mut self, referrer: ObjectId, path: &[Step]) {
        let objects = self.objects;
        let trail = objects.trail(referrer, &value::dotted(path));
        // The old value identifies the exact instance, which the reference alone may not do.
        let old_values = value::scalars(value::at(&objects.all[referrer].before, path));
        let holders: Vec<ObjectId> = old_values
            .into_iter()
            .take(MOST_VALUES)
            .flat_map(|old| self.values.sources(referrer, old, &trail))
            .collect();
        let mut explained = HashSet::default();
        for holder in holders {
            let now = self.matched.successor(holder).unwrap_or(holder);
            let is_deleted = objects.all[holder].operation == Operation::Delete;
            let still_linked = trail
                .links
                .iter()
                .any(|link| link.resource == objects.resource(now).name);
            if objects.all[holder].is_destroyed() && (still_linked || trail.is_opaque || is_deleted) {
                explained.insert(&objects.address(now).resource_type);
                self.found_destroyed(holder);
            }
        }
        for link in trail
            .links
            .iter()
            .filter(|link| link.is_data || !explained.contains(&link.resource_type))
        {
            for target in self.changing(referrer, link) {
                if objects.all[target].is_unknown_at(&link.attribute.as_deref().map(attribute_path).unwrap_or_default())
                {
                    self.visit(target);
                }
            }
        }
    }

    fn visit(&mut self, target: ObjectId) {
        let change = self.objects.all[target];
        let predecessor = self
            .matched
            .predecessor(target)
            .filter(|&old| self.objects.all[old].is_destroyed());
        if let Some(destroyed) = predecessor.or(change.is_replaced().then_some(target)) {
            return self.found_destroyed(destroyed);
        }
        if !self.seen.insert(target) {
            return;
        }
        let found = |walk: &Self| walk.destroyed.len() + walk.deferred.len() + walk.fresh.len();
        let before = found(self);
        let passes_on = change.operation != Operation::Create || self.matched.predecessor(target).is_some();
        if passes_on && change.reason != Reason::DependencyPending {
            for path in self.unknown_arguments(target) {
                self.trace(target, &path);
            }
        }
        if found(self) == before {
            if change.operation == Operation::Read {
                self.deferred.push(target)
            } else {
                self.fresh.push(target)
            }
        }
    }

    /// Follows a dependency from the state. This is the last resort, for when the references cannot be traced:
    /// the state's dependencies see through locals, but do not name instances.
    fn visit_dependency(&mut self, name: &str) {
        for other in self.instances_of(name) {
            match self.objects.all[other] {
                change if change.is_destroyed() => self.found_destroyed(other),
                change if change.operation != Operation::Update => self.visit(other),
                _ => {}
            }
        }
    }

    fn found_destroyed(&mut self, other: ObjectId) {
        if other != self.object && !self.destroyed.contains(&other) {
            self.destroyed.push(other);
        }
    }

    fn changing(&self, referrer: ObjectId, link: &TrailLink) -> Vec<ObjectId> {
        self.objects
            .targets(referrer, link)
            .take(MOST_TARGETS)
            .filter(|&target| self.objects.change_id(target).is_some())
            .collect()
    }

    /// Returns the changing instances of the resource `name`. If one of its instances has the same key as
    /// `self.object`, only that instance is considered.
    fn instances_of(&self, name: &str) -> Vec<ObjectId> {
        let objects = self.objects;
        let link = |pick| TrailLink {
            resource: name.to_owned(),
            resource_type: String::new(),
            is_data: false,
            attribute: None,
            pick,
        };
        let own = link(Pick::Own);
        let has_own = objects
            .targets(self.object, &own)
            .take(MOST_TARGETS)
            .any(|other| objects.planned_fit(self.object, other, &Pick::Own) != Fit::Possibly);
        let mut found = self.changing(self.object, &if has_own { own } else { link(Pick::All) });
        let stored = objects
            .resource_named(name)
            .into_iter()
            .flat_map(|resource| &resource.stored.members)
            .take(MOST_TARGETS);
        if found.is_empty() && !has_own {
            found.extend(stored.filter(|&&other| objects.all[other].operation == Operation::Delete));
        }
        found
    }

    fn unknown_arguments(&self, object: ObjectId) -> Vec<ValuePath> {
        let change = self.objects.all[object];
        let arguments = self
            .objects
            .plan
            .config
            .block(&change.address)
            .into_iter()
            .flat_map(|block| block.arguments.keys());
        let mut unknown: Vec<ValuePath> = arguments.map(|name| attribute_path(name)).collect();
        unknown.retain(|path| {
            change.is_unknown_at(path) && self.objects.trail(object, attribute_of(path)).leads_to_objects()
        });
        unknown
    }

    /// True if the value at `path` changes only because it repeats an attribute of a replaced object. In that case the
    /// replaced object is added to `destroyed`.
    fn copies_a_replaced_object(&mut self, path: &[Step]) -> bool {
        let change = self.objects.all[self.object];
        let trail = self.objects.trail(self.object, attribute_of(path));
        let targets = trail.links.iter().flat_map(|link| {
            self.changing(self.object, link)
                .into_iter()
                .map(move |target| (target, link))
        });
        let mut replaced = targets.filter(|(target, _)| self.objects.all[*target].is_replaced());
        let copied = replaced
            .find(|(target, link)| repeats(change, path, self.objects.all[*target], link))
            .map(|(target, _)| target);
        copied.inspect(|&target| self.found_destroyed(target)).is_some()
    }

    /// If the value at `path` differs only because of drift, returns the address of the object that drifted. The list
    /// is empty if `self.object` itself drifted.
    fn drifted(&self, path: &[Step]) -> Option<Vec<String>> {
        let change = self.objects.all[self.object];
        let is_update = |drift: &&Change| drift.operation == Operation::Update;
        if let Some(drift) = self.objects.drift_at(&change.name).filter(is_update) {
            let was = value::at(&drift.before, path);
            if !is_same(was, value::at(&drift.after, path)) && is_same(was, value::at(&change.after, path)) {
                return Some(Vec::new());
            }
        }
        self.objects
            .trail(self.object, attribute_of(path))
            .links
            .iter()
            .find_map(|link| {
                let mut drifted = self.objects.drift_near(self.object, link).into_iter().filter(is_update);
                drifted
                    .find(|drift| repeats(change, path, drift, link))
                    .map(|drift| vec![drift.name.clone()])
            })
    }

    /// Returns the first few pending changes that a data source waits for: those that its arguments refer to, and those
    /// in its own `depends_on` or in that of a module around it.
    fn awaited_by(&self, read: ObjectId) -> Vec<ObjectId> {
        let (plan, address) = (self.objects.plan, self.objects.address(read));
        let own_module = address.module_block();
        let own = plan.config.block(address).map(|block| (own_module.as_str(), block));
        let blocks = std::iter::successors(own, |(module, _)| plan.config.caller(module));
        let mut awaited: Vec<String> = blocks
            .flat_map(|(module, block)| {
                block
                    .depends_on
                    .iter()
                    .map(move |other| format!("{module}{}.", other.names.join(".")))
            })
            .collect();
        let arguments = own.into_iter().flat_map(|(_, block)| block.arguments.keys());
        awaited.extend(
            arguments
                .flat_map(|name| self.objects.trail(read, name).links.clone())
                .map(|link| link.resource + "."),
        );
        let is_awaited = |other: &ObjectId| {
            let name = &self.objects.resource(*other).name;
            !self.objects.address(*other).is_data
                && awaited
                    .iter()
                    .any(|prefix| name.starts_with(prefix) || *name == prefix[..prefix.len() - 1])
        };
        self.objects.changing().filter(is_awaited).take(MOST_AWAITED).collect()
    }
}

/// True if `change` differs at `path` only by repeating a change of `source`, in the attribute that `link` refers to.
/// For example, `db-a-logs` becomes `db-b-logs` because the source's name goes from `db-a` to `db-b`.
fn repeats(change: &Change, path: &[Step], source: &Change, link: &TrailLink) -> bool {
    let before = value::scalars(value::at(&change.before, path));
    let after = value::scalars(value::at(&change.after, path));
    let attributes = source
        .before
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| link.attribute.as_ref().is_none_or(|linked| linked == *name));
    let mut exchanges =
        attributes.flat_map(|(name, old)| value::scalars(old).into_iter().zip(value::scalars(&source.after[name])));
    before.len() == after.len()
        && before != after
        && exchanges.any(|(old, new)| {
            !old.is_empty()
                && old != new
                && before
                    .iter()
                    .zip(&after)
                    .all(|(was, is)| was == is || was.replace(old, new) == *is)
        })
}

/// True if both addresses belong to the same resource and differ only in `count` indexes, as `a[2]` and `a[1]` do.
fn is_index_shift(from: &Address, to: &Address) -> bool {
    let shifts = |(old, new): (Option<&Key>, Option<&Key>)| {
        old == new || matches!((old, new), (Some(Key::Index(_)), Some(Key::Index(_))))
    };
    from.resource() == to.resource() && from.keys().zip(to.keys()).all(shifts)
}
