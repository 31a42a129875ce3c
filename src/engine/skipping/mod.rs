//! Leaving part of a plan out: what has to be left out with it, the targets that plan the rest, and the proof that they did.
//!
//! Terraform only has `-target`, which also takes in all that a target depends on. So the targets are never trusted.

mod spread;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::engine::Assessment;
use crate::engine::policy::verdict::Finding;
use crate::engine::policy::{Selector, Subject, is_bound_to};
use crate::engine::skipping::spread::Spread;
use crate::model::address::{Address, Key};
use crate::model::knowledge::Tier;
use crate::model::{Change, Graph, LeftOut, Narrowed, Operation, Plan};
use crate::sys::Failure;
use crate::sys::text::some_of;

/// Terraform compares each target with each object, so beyond this many, those that only keep the outputs current go.
const MOST_IDLE_TARGETS: usize = 500;
/// A target with this key names a resource and none of its instances. That keeps them out when another depends on it.
const NO_INSTANCE: &str = "tfguard-none";

pub struct Narrowing {
    pub narrowed: Narrowed,
    /// Never empty, since no target at all would mean everything.
    pub targets: Vec<String>,
    pub leaves_nothing: bool,
    /// The changes that may stay, each with the attributes that it may change.
    kept: HashMap<String, (Operation, BTreeSet<String>)>,
}

/// The objects that the selectors match, and the selectors that match none.
pub fn chosen<'a>(whole: &Assessment, selectors: &'a [Selector]) -> (BTreeSet<Address>, Vec<&'a str>) {
    let (plan, verdict) = (&whole.plan, &whole.verdict);
    let critical: HashSet<&Address> = verdict.critical().map(|finding| &finding.hazard.address).collect();
    let (mut chosen, mut used) = (BTreeSet::new(), HashSet::default());
    let stored = plan.stored_addresses();
    for address in objects(plan) {
        let tier = if critical.contains(address) {
            Tier::Critical
        } else {
            Tier::Guarded
        };
        // The state still lists a moved object under its old address.
        let names = [Some(address), stored.get(address).copied()];
        let subjects = names.map(|name| name.map(|name| Subject::new(name, tier)));
        for selector in selectors
            .iter()
            .filter(|selector| subjects.iter().flatten().any(|subject| selector.matches(subject)))
        {
            chosen.insert(address.clone());
            used.insert(&selector.text);
        }
    }
    // An override of the whole plan that is still set must not turn a skip into a loss.
    let needs_consent = |finding: &&Finding| !finding.overridden || !verdict.approvals.is_empty();
    for selector in selectors
        .iter()
        .filter(|selector| selector.is_for_plan(&verdict.plan_id))
    {
        if selector.approved_id().is_some_and(|id| is_bound_to(id, &whole.state)) {
            chosen.extend(
                verdict
                    .gated()
                    .filter(needs_consent)
                    .map(|finding| finding.hazard.address.clone()),
            );
            used.insert(&selector.text);
        }
    }
    let idle = selectors.iter().filter(|selector| !used.contains(&selector.text));
    (chosen, idle.map(|selector| selector.text.as_str()).collect())
}

/// Whether anything is left that the graph could have a bearing on.
pub fn leaves_something(plan: &Plan, skipped: &BTreeSet<Address>) -> bool {
    objects(plan).any(|address| !skipped.contains(address))
}

/// `is_targeted` says that the plan already leaves objects out, which a wider target must not bring in.
pub fn narrow(whole: &Assessment, skipped: BTreeSet<Address>, graph: &Graph, is_targeted: bool) -> Result<Narrowing> {
    let plan = &whole.plan;
    let mut spread = Spread::new(whole, graph);
    skipped
        .into_iter()
        .for_each(|address| spread.leave(&address, LeftOut::Skipped));
    spread.run();
    let is_left = |address: &Address| spread.left_out.contains_key(address);
    let leaves_nothing = objects(plan).all(is_left);
    if let Some((_, to)) = plan.pending_moves.iter().find(|(_, to)| is_left(to) && !leaves_nothing) {
        bail!(
            Failure::new(format!(
                "{to} cannot be left out, because Terraform only makes its pending move together with its change"
            ))
            .hint("Record the moves first with `apply -refresh-only`, which changes no object")
        );
    }

    let mut real: BTreeSet<&Address> = objects(plan).filter(|address| !is_left(address)).collect();
    real.extend(plan.pending_moves.iter().flat_map(|(from, to)| [from, to]));
    let idle = plan.unchanged.iter().map(|object| &object.address);
    let idle: Vec<&Address> = idle
        .filter(|address| !is_left(address) && !spread.reached.contains(&address.resource()))
        .collect();
    let split: HashSet<Address> = spread.left_out.keys().map(Address::without_key).collect();
    let widened = |address: &Address| {
        let resource = address.without_key();
        if is_targeted || split.contains(&resource) {
            address.clone()
        } else {
            resource
        }
    };
    let mut targets: BTreeSet<Address> = real.iter().copied().map(widened).collect();
    let idle: BTreeSet<Address> = idle.into_iter().map(widened).collect();
    if idle.len() <= MOST_IDLE_TARGETS && !plan.is_destroy_requested {
        targets.extend(idle);
    }
    if !plan.is_destroy_requested && real.iter().any(|address| spread.reached.contains(&address.resource())) {
        let blocks = spread.left_out.keys().unique_by(|address| address.resource());
        targets.extend(blocks.map(|address| Address {
            key: Some(Key::Name(NO_INSTANCE.into())),
            ..address.clone()
        }));
    }
    // Any block that is there would bring along what it depends on.
    if leaves_nothing || targets.is_empty() {
        targets = BTreeSet::from_iter(Address::parse(&format!("terraform_data.{NO_INSTANCE}")));
    }

    let mut narrowed = plan.narrowed.clone().unwrap_or_else(|| Narrowed {
        whole_id: whole.verdict.plan_id.to_string(),
        whole_losses: whole.verdict.gated().map(|finding| finding.hazard.in_short()).collect(),
        left_out: BTreeMap::new(),
    });
    let kept = plan.changes.iter().filter(|change| !is_left(&change.address));
    let kept = kept
        .map(|change| (change.label(), (change.operation, touched_attributes(change))))
        .collect();
    narrowed.left_out.extend(spread.left_out);
    Ok(Narrowing {
        narrowed,
        targets: targets.iter().map(Address::to_string).collect(),
        leaves_nothing,
        kept,
    })
}

impl Narrowing {
    /// That it holds nothing that was left out, and no change that the whole plan lacked.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let included: Vec<&Address> = objects(plan)
            .filter(|address| self.narrowed.left_out.contains_key(address))
            .collect();
        ensure!(
            included.is_empty(),
            Failure::new(format!(
                "nothing was applied, because Terraform does not plan the rest without {}",
                some_of(included.iter().map(ToString::to_string), 3)
            ))
            .hint("Skip what depends on that as well")
        );
        let is_new = |change: &&Change| {
            self.kept.get(&change.label()).is_none_or(|(operation, attributes)| {
                *operation != change.operation || change.changed_attributes().any(|name| !attributes.contains(name))
            })
        };
        let new: Vec<String> = plan
            .changed()
            .map(|(_, change)| change)
            .filter(is_new)
            .map(Change::label)
            .collect();
        ensure!(
            new.is_empty(),
            Failure::new(format!(
                "nothing was applied, because the rest would change {} in a way that the whole plan did not",
                some_of(new, 3)
            ))
            .hint("Skip that as well, or try again if it has changed meanwhile")
        );
        Ok(())
    }
}

/// All that a plan does something to.
fn objects(plan: &Plan) -> impl Iterator<Item = &Address> {
    let changes = plan.changed().map(|(_, change)| change).chain(&plan.vanished);
    changes.map(|change| &change.address).chain(&plan.imports)
}

fn touched_attributes(change: &Change) -> BTreeSet<String> {
    let unknown = change
        .after_unknown
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, mark)| **mark == true);
    change
        .changed_attributes()
        .map(str::to_owned)
        .chain(unknown.map(|(name, _)| name.clone()))
        .collect()
}
