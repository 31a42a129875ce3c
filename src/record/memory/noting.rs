//! Turns a plan into an `Attempt`, the note of what an apply is about to do to each object.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use jiff::Timestamp;

use crate::core::{Change, Marks, Operation, Plan, Verdict};
use crate::model::Address;
use crate::record::memory::applied_code::PendingCode;
use crate::record::memory::attempt::{ApplyOutcome, Attempt, Goal, Intent, Start, UsedApproval};
use crate::record::memory::contents::{Contents, hash_lineage, object_mark, resource_mark};
use crate::record::memory::record::StateRecord;
use crate::record::memory::usage::Usage;

/// The state that a plan was made from.
pub struct PlannedState<'a> {
    pub stored: &'a Contents<'a>,
    /// The state after the plan's refresh, if the saved plan has it. Even a failed apply writes this much.
    pub refreshed: Option<&'a Contents<'a>>,
    /// True for Terraform's local backend, which raises the serial for each changed object. OpenTofu and the other
    /// backends mostly raise it once for the whole apply.
    pub writes_each_change: bool,
}

/// What is about to be applied.
pub struct Applying<'a> {
    pub plan: &'a Plan,
    pub verdict: &'a Verdict,
    pub code: Option<&'a PendingCode>,
    pub usage: Option<&'a Usage>,
    /// True if the state has lost objects and the plan is applied without `-target` or a skip, which accepts that loss.
    pub rebuilds: bool,
}

/// Builds the attempt. `state` is `None` if it could not be read. The caller fills in who runs the attempt, and when.
pub fn describe_attempt(applying: &Applying, state: Option<&PlannedState>) -> Attempt {
    let Applying {
        plan,
        verdict,
        code,
        usage,
        rebuilds,
    } = *applying;
    let mut intents = intents(plan, state);
    let lineage = state
        .map(|state| &state.stored.stamp.lineage)
        .filter(|lineage| !lineage.is_empty());
    for finding in verdict.gated() {
        let loss = finding.hazard.as_loss(plan);
        if let Some(intent) = intents.get_mut(&object_mark(&loss.change.address, loss.change.deposed.as_deref())) {
            let losses = intent.losses.get_or_insert_default();
            if let Some(lineage) = lineage.filter(|_| !verdict.approvals.is_empty()) {
                let mut marks = Marks::default();
                marks.add(&loss);
                losses.extend(marks.keyed_with(lineage));
            }
        }
    }
    let uses_an_approval = !verdict.approvals.is_empty() && verdict.gated().next().is_some();
    Attempt {
        start: state.map(|PlannedState { stored, .. }| Start {
            lineage_hash: hash_lineage(&stored.stamp.lineage),
            serial: stored.stamp.serial,
            is_new: stored.is_missing(),
        }),
        full_serials: state
            .filter(|_| plan.unread.is_none())
            .and_then(|state| full_serials(plan, state, intents.len())),
        intents,
        approval: uses_an_approval.then(|| UsedApproval {
            plan_id: verdict.remainder_of.clone().unwrap_or_else(|| verdict.plan_id.clone()),
            tokens: verdict.approvals.clone(),
        }),
        code: code.cloned(),
        usage: usage.cloned(),
        rebuilds,
        ..Attempt::default()
    }
}

/// Removes the earlier attempts from the record, up to the first that may still be running. Then adds `attempt`, if one
/// is given.
pub fn add_attempt(
    record: &mut StateRecord,
    attempt: Option<Attempt>,
    may_be_running: impl Fn(&Attempt) -> bool,
    now: Timestamp,
) {
    let time = record.next_time(now);
    let is_open = |earlier: &Attempt| earlier.outcome == ApplyOutcome::Unconfirmed && may_be_running(earlier);
    let closed = record
        .attempts
        .iter()
        .position(is_open)
        .unwrap_or(record.attempts.len());
    for earlier in record.attempts.drain(..closed).collect::<Vec<_>>() {
        record.closed_until = earlier.time;
        record.keep_the_usage_of(&earlier);
    }
    record.attempts.extend(attempt.map(|attempt| Attempt {
        time,
        noted: now,
        ..attempt
    }));
}

fn intents(plan: &Plan, state: Option<&PlannedState>) -> BTreeMap<String, Intent> {
    let moved = plan.stored_addresses();
    let stored_values = plan.values_before_the_refresh();
    // An update that only undoes a change made by hand leaves the object just as the state had it.
    let returns_to_the_stored = |change: &Change| {
        change.operation == Operation::Update
            && stored_values.get(&change.address).is_some_and(|stored| {
                change
                    .changed_attributes()
                    .all(|name| stored[name] == change.after[name])
            })
    };
    let returning: HashSet<&Address> = plan
        .changed()
        .map(|(_, change)| change)
        .filter(|change| returns_to_the_stored(change) && !may_not_show(change))
        .map(|change| &change.address)
        .collect();
    let intent = |address: &Address, deposed: Option<&str>, goal, may_not_show| {
        let mark = object_mark(address, deposed);
        let stored_mark = object_mark(moved.get(address).copied().unwrap_or(address), deposed);
        let before = state.into_iter().flat_map(|state| {
            let refreshed = state.refreshed.and_then(|refreshed| refreshed.fingerprint(&mark));
            [
                state
                    .stored
                    .fingerprint(&stored_mark)
                    .filter(|_| !returning.contains(address)),
                refreshed,
            ]
        });
        let intent = Intent {
            goal,
            resource: resource_mark(address),
            before: before.flatten().collect(),
            may_not_show,
            losses: None,
        };
        (mark, intent)
    };
    let dropped = plan
        .vanished
        .iter()
        .map(|object| intent(&object.address, object.deposed.as_deref(), Goal::Remove, false));
    let imported = plan.imports.iter().map(|address| {
        let (mark, intent) = intent(address, None, Goal::Write, false);
        (
            mark,
            Intent {
                before: BTreeSet::new(),
                ..intent
            },
        )
    });
    let changed = plan.changed().map(|(_, change)| {
        intent(
            &change.address,
            change.deposed.as_deref(),
            if plan.unread.is_some() { Goal::Run } else { goal(change) },
            plan.unread.is_none() && may_not_show(change),
        )
    });
    dropped.chain(imported).chain(changed).collect()
}

fn goal(change: &Change) -> Goal {
    match change.operation {
        Operation::Invoke => Goal::Run,
        Operation::Delete | Operation::Forget => Goal::Remove,
        _ if change.is_replaced() => Goal::Replace,
        _ => Goal::Write,
    }
}

/// True if the state may look the same after this change. That can hold even for a create, if it rebuilds an object
/// that was deleted outside Terraform just as it was.
fn may_not_show(change: &Change) -> bool {
    match goal(change) {
        Goal::Remove => false,
        Goal::Replace if change.differs_from_its_successor() => false,
        _ => change.changed_attributes().next().is_none(),
    }
}

/// Returns the serials at which this apply cannot have left the state empty. An apply that keeps none of the existing
/// objects may fail with an empty state at any serial, so the result is `None`. A first apply is the exception: if it
/// fails before creating anything, it leaves serial 1, so its range starts at 2.
fn full_serials(plan: &Plan, state: &PlannedState, changes: usize) -> Option<std::ops::RangeInclusive<u64>> {
    let keeps_an_object = state.stored.count() > plan.losses().count() + plan.vanished.len();
    let first = if keeps_an_object {
        0
    } else {
        state.stored.is_missing().then_some(2)?
    };
    let writes = if state.writes_each_change {
        changes as u64 + 1
    } else {
        1
    };
    Some(first..=state.stored.stamp.serial + writes)
}
