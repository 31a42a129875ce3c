//! Renames, shifts and permutations with decoys. The generator knows which object is which; the plan does not say.

use std::collections::{BTreeMap, BTreeSet};

use crate::tests::support::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::short_run::short_or_full;
use crate::core::Change;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Keys {
    Count,
    ForEach,
    Rekeyed,
}

#[derive(Debug)]
struct World {
    /// Tenants by number, in list order. Some leave, and the new ones are decoys.
    before: Vec<usize>,
    after: Vec<usize>,
    keys: [Keys; 2],
    is_renamed: bool,
    /// The name forces a replacement, rather than being a tag.
    name_forces: bool,
    /// These tenants have no name, and so look the same as each other.
    twins: BTreeSet<usize>,
    gains_tag: bool,
    /// The attachment refers to the next instance, not to its own.
    is_offset: bool,
}

fn worlds(tenants: usize) -> impl Strategy<Value = World> {
    let keys = || prop::sample::select(vec![Keys::Count, Keys::Count, Keys::ForEach, Keys::Rekeyed]);
    let list = move || prop::sample::subsequence((0..tenants).collect::<Vec<_>>(), tenants * 2 / 3..=tenants);
    let after = prop_oneof![list(), list().prop_shuffle()];
    let twins = prop_oneof![Just(BTreeSet::new()), prop::collection::btree_set(0..tenants, 2..5)];
    (
        list(),
        after,
        keys(),
        keys(),
        any::<[bool; 3]>(),
        twins,
        prop::bool::weighted(0.2),
    )
        .prop_map(
            |(before, after, old, new, [is_renamed, name_forces, gains_tag], mut twins, is_offset)| {
                // A lone twin on each side would be the same object by all evidence there is.
                if [&before, &after]
                    .iter()
                    .all(|side| side.iter().filter(|tenant| twins.contains(tenant)).count() < 2)
                {
                    twins.clear();
                }
                World {
                    before,
                    after,
                    keys: [old, new],
                    is_renamed,
                    name_forces,
                    twins,
                    gains_tag,
                    is_offset: is_offset && old == Keys::Count && new == Keys::Count,
                }
            },
        )
}

impl World {
    /// Address, and the tenant and values behind it.
    fn side(&self, is_after: bool) -> BTreeMap<String, (usize, Value)> {
        let (tenants, name) = if is_after {
            (&self.after, if self.is_renamed { "new" } else { "old" })
        } else {
            (&self.before, "old")
        };
        let mut objects = BTreeMap::new();
        for (index, &tenant) in tenants.iter().enumerate() {
            let key = match self.keys[usize::from(is_after)] {
                Keys::Count => format!("[{index}]"),
                Keys::ForEach => format!("[\"t{tenant}\"]"),
                Keys::Rekeyed => format!("[\"{}x\"]", tenant * 7 % 101),
            };
            let mut disk = json!({"id": format!("disk-{tenant}"), "size": 20, "tags": {}});
            if !self.twins.contains(&tenant) {
                *(if self.name_forces {
                    &mut disk["name"]
                } else {
                    &mut disk["tags"]["Name"]
                }) = format!("data-{tenant}").into();
            }
            if is_after && self.gains_tag {
                disk["tags"]["Version"] = "2".into();
            }
            objects.insert(format!("x_disk.{name}{key}"), (tenant, disk));
            let user = tenants[(index + usize::from(self.is_offset)) % tenants.len()];
            objects.insert(
                format!("x_attachment.{name}{key}"),
                (
                    user,
                    json!({"id": format!("attachment-{user}"), "disk_id": format!("disk-{user}")}),
                ),
            );
        }
        objects
    }

    /// What Terraform would plan: it pairs by address.
    fn plan(&self) -> Value {
        let (before, after) = (self.side(false), self.side(true));
        let kept_id = |address: &str| {
            before
                .get(address)
                .filter(|(_, old)| old["name"] == after[address].1["name"])
                .map(|(_, old)| old["id"].clone())
        };
        let disks: BTreeMap<usize, &String> = after
            .iter()
            .filter(|(address, _)| address.starts_with("x_disk"))
            .map(|(address, (tenant, _))| (*tenant, address))
            .collect();
        let mut changes: Vec<Value> = before
            .iter()
            .filter(|(address, _)| !after.contains_key(*address))
            .map(|(address, (_, old))| delete(address, old.clone()))
            .collect();
        for (address, (tenant, values)) in &after {
            let (mut new, forcing) = (
                values.clone(),
                if address.starts_with("x_disk") {
                    "name"
                } else {
                    "disk_id"
                },
            );
            new["id"] = "?".into();
            if forcing == "disk_id" {
                new["disk_id"] = kept_id(disks[tenant]).unwrap_or("?".into());
            }
            changes.push(match before.get(address) {
                None => create(address, new),
                Some((_, old)) if old[forcing] != new[forcing] => replace(address, old.clone(), new, &[forcing]),
                Some((_, old)) => {
                    new["id"] = old["id"].clone();
                    change(
                        address,
                        &[if new == *old { "no-op" } else { "update" }],
                        old.clone(),
                        new,
                    )
                }
            });
        }
        let name = if self.is_renamed { "new" } else { "old" };
        let references = json!([
            format!("x_disk.{name}"),
            if self.keys[1] == Keys::Count {
                "count.index"
            } else {
                "each.key"
            }
        ]);
        configured(
            plan(changes),
            json!({format!("x_disk.{name}"): {"name": [], "size": [], "tags": []}, format!("x_attachment.{name}"): {"disk_id": references}}),
        )
    }
}

/// Returns how many moves were found, and how many there were to find.
fn check(world: &World) -> (usize, usize) {
    let (assessment, before, after) = (judge(&world.plan()), world.side(false), world.side(true));
    let mut places: BTreeMap<String, String> = before
        .keys()
        .map(|address| (address.clone(), address.clone()))
        .collect();
    for step in &assessment.diagnosis.moves {
        let (from, to) = (step.from.to_string(), step.to.to_string());
        if step.makes_room() {
            assert!(!after.contains_key(&to), "{to} is declared: {world:?}");
            let survives = after
                .iter()
                .any(|(address, (tenant, _))| address[..3] == from[..3] && *tenant == before[&from].0);
            let was_safe = !assessment.plan.destroyed().any(|change| change.name == from);
            assert!(!(survives && was_safe), "{from} would be lost: {world:?}");
        } else {
            assert_eq!(before[&from].0, after[&to].0, "wrong move {from} to {to}: {world:?}");
        }
        places.insert(from, to);
    }
    assert_eq!(
        places.values().collect::<BTreeSet<_>>().len(),
        before.len(),
        "two objects at one address: {world:?}"
    );
    let can_move = |change: &&Change| {
        after
            .iter()
            .any(|(address, (tenant, _))| address[..3] == change.name[..3] && *tenant == before[&change.name].0)
    };
    let movable: Vec<_> = assessment
        .plan
        .destroyed()
        .filter(can_move)
        .filter(|_| world.twins.is_empty() && !world.is_offset)
        .collect();
    (
        movable
            .iter()
            .filter(|change| places[&change.name] != change.name)
            .count(),
        movable.len(),
    )
}

fn run(tenants: usize, count: usize) {
    let mut runner = TestRunner::deterministic();
    let results = (0..count).map(|_| check(&worlds(tenants).new_tree(&mut runner).unwrap().current()));
    let (found, all) = results.fold((0, 0), |sum, (found, all)| (sum.0 + found, sum.1 + all));
    assert!(
        all > count && found * 100 >= all * 95,
        "only {found} of {all} moves were found"
    );
}

#[test]
fn small_plans_never_get_a_wrong_move() {
    run(7, short_or_full(400, 1500));
}

#[test]
fn plans_too_large_to_try_every_pair_never_get_a_wrong_move() {
    run(90, short_or_full(15, 60));
}
