//! Leaves part of a plan out. Works out what has to be left out with the skipped objects, finds the `-target` flags
//! that plan the rest, and checks the plan that results.
//!
//! Terraform cannot exclude an object. It only has `-target`, which also takes in all that a target depends on, and so
//! can bring a skipped object back. That is why the targeted plan is always checked.

mod choice;
pub mod narrowing;
mod other_units;
mod outputs;
mod rivals;
mod spread;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::core::{Change, Operation, Plan, WholePlan};
use crate::detect::Narrowed;
use crate::explain::Assessment;
use crate::model::{Address, Failure, Key, some_of};
use crate::terraform::{Flags, Graph};
use outputs::Outputs;
use spread::Spread;

pub use choice::choose;
pub use narrowing::Rest;

/// Unchanged objects are targeted only to keep the outputs current.
/// Above this many, those targets are dropped, since Terraform compares each target with each object.
const MOST_IDLE_TARGETS: usize = 500;
/// An instance key that no real instance has, as in `-target='aws_instance.web["tfguard-none"]'`. Such a target keeps
/// the resource's real instances out of the plan, even if another target depends on the resource.
const NO_INSTANCE: &str = "tfguard-none";

/// Every narrowed plan has this target, which names no object. It marks a saved plan as a part of a larger plan. It
/// also keeps the list of targets from being empty, in which case Terraform would plan everything.
pub const MARKER: &str = "terraform_data.tfguard-none";

pub struct Narrowing {
    pub narrowed: Narrowed,
    targets: Vec<String>,
    pub leaves_nothing: bool,
    /// True if the targets make Terraform compute an output that depends on something left out. Only a trial plan can
    /// show whether the output would get a *false* value: one that does not match the real objects.
    pub may_write_a_false_output: bool,
    outputs: Outputs,
    /// The objects that the plan of the rest may touch.
    allowed: HashSet<Address>,
    /// The changes that may stay, each with the attributes that it may change.
    kept: HashMap<String, (Operation, BTreeSet<String>)>,
}

/// True if Terraform's dependency graph is needed: something is skipped, and the plan also touches other objects, which
/// may depend on it.
pub fn needs_the_graph(plan: &Plan, skipped: &BTreeSet<Address>) -> bool {
    !skipped.is_empty() && plan.touched().any(|address| !skipped.contains(address))
}

/// True if skipping all that is refused is likely to leave something to apply.
/// It goes by the dependencies that the state has stored, since asking Terraform for its graph would delay the refusal.
pub fn leaves_a_rest(whole: &Assessment) -> bool {
    let (plan, mut graph) = (&whole.plan, Graph::default());
    for (_, change) in plan.changed() {
        for needed in plan.dependencies.get(&change.name).into_iter().flatten() {
            graph
                .dependents
                .entry(needed.clone())
                .or_default()
                .push(change.address.resource());
        }
    }
    let refused = whole.verdict.pending().map(|finding| &finding.hazard.address);
    let renamed = whole.diagnosis.candidates.iter().flatten().map(|(_, new)| new);
    let mut spread = Spread::new(whole, &graph);
    spread.skip(&refused.chain(renamed).cloned().collect());
    plan.touched().any(|address| !spread.left_out.contains_key(address))
}

/// Works out what has to be left out with `skipped`, and the targets that plan the rest.
/// `withheld` are the resources that must not be targeted at all, since that would give an output a false value.
/// `is_targeted` says that the plan already leaves objects out, which a wider target must not bring in.
pub fn narrow(
    whole: &Assessment,
    skipped: &BTreeSet<Address>,
    withheld: &BTreeSet<String>,
    graph: &Graph,
    is_targeted: bool,
) -> Result<Narrowing> {
    let plan = &whole.plan;
    let mut spread = Spread::new(whole, graph);
    spread.skip(skipped);
    spread.withhold(withheld);

    let is_left = |address: &Address| spread.left_out.contains_key(address);
    let leaves_nothing = !spread.left_out.is_empty() && plan.touched().all(is_left);
    if let Some((_, to)) = plan.pending_moves.iter().find(|(_, to)| is_left(to) && !leaves_nothing) {
        bail!(
            Failure::new(format!(
                "{to} cannot be left out, because Terraform only makes its pending move together with its change"
            ))
            .hint("Record the moves first with `apply -refresh-only`, which changes no object")
        );
    }

    let mut real: BTreeSet<&Address> = plan.touched().filter(|address| !is_left(address)).collect();
    real.extend(plan.pending_moves.iter().flat_map(|(from, to)| [from, to]));
    let incomplete: HashSet<String> = spread.left_out.keys().map(Address::resource).collect();
    let idle = plan.unchanged.iter().map(|object| &object.address);
    let idle: Vec<&Address> = idle
        .filter(|address| !incomplete.contains(&address.resource()) && !spread.reached.contains(&address.resource()))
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
    if !plan.is_destroy_requested {
        let needed = graph.upstream_of(real.iter().map(|address| address.resource()));
        let blocks = spread.left_out.keys().unique_by(|address| address.resource());
        targets.extend(
            blocks
                .filter(|address| needed.contains(&address.resource()))
                .map(|address| Address {
                    key: Some(Key::Name(NO_INSTANCE.into())),
                    ..address.clone()
                }),
        );
    }
    if leaves_nothing {
        targets.clear();
    }
    let outputs = Outputs::behind(plan, graph, &spread.left_out);
    let allowed = plan.touched().filter(|address| !is_left(address)).cloned().collect();

    let mut narrowed = whole.run.narrowed.clone().unwrap_or_else(|| Narrowed {
        whole: WholePlan {
            id: whole.verdict.plan_id.clone(),
            losses: whole.verdict.gated().map(|finding| finding.hazard.in_short()).collect(),
        },
        left_out: BTreeMap::new(),
    });
    let kept = plan.changes.iter().filter(|change| !is_left(&change.address));
    let kept = kept
        .map(|change| (change.label(), (change.operation, touched_attributes(change))))
        .collect();
    narrowed.left_out.extend(spread.left_out);
    Ok(Narrowing {
        narrowed,
        may_write_a_false_output: outputs.depend_on(&targets.iter().map(Address::resource).collect()),
        outputs,
        allowed,
        targets: targets
            .iter()
            .map(Address::to_string)
            .chain([MARKER.to_owned()])
            .collect(),
        leaves_nothing,
        kept,
    })
}

impl Narrowing {
    /// The user's flags, with the targets that plan the rest in place of their own.
    pub fn flags(&self, given: &Flags) -> Flags {
        if self.narrowed.left_out.is_empty() {
            return given.clone();
        }
        given.with_only_these_targets(&self.targets)
    }

    pub fn resources_behind_false_outputs(&self, rest: &Plan) -> BTreeSet<String> {
        self.outputs
            .false_in(rest)
            .into_values()
            .flatten()
            .map(str::to_owned)
            .collect()
    }

    /// Fails if the plan holds something that was left out, a change that the whole plan lacked, or a false output.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let included: Vec<&Address> = plan
            .touched()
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
        let changed = plan
            .changed()
            .map(|(_, change)| change)
            .filter(is_new)
            .map(Change::label);
        let added = plan.touched().filter(|address| !self.allowed.contains(address));
        let new: BTreeSet<String> = changed.chain(added.map(Address::to_string)).collect();
        ensure!(
            new.is_empty(),
            Failure::new(format!(
                "nothing was applied, because the rest would change {} in a way that the whole plan did not",
                some_of(new, 3)
            ))
            .hint("Skip that as well, or try again if it has changed meanwhile")
        );
        let false_outputs = self.outputs.false_in(plan);
        ensure!(
            false_outputs.is_empty(),
            Failure::new(format!(
                "nothing was applied, because the rest would set the output {} as if nothing were left out",
                some_of(false_outputs.keys(), 3)
            ))
            .hint("Skip the other instances of that resource as well")
        );
        Ok(())
    }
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
