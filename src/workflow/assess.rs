//! Reading a plan and the rules for it, for the gate and for the commands that only judge.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail};

use crate::Host;
use crate::engine::policy::Policy;
use crate::engine::situation::hints_at_the_wrong_place;
use crate::engine::skipping::MARKER;
use crate::engine::{Assessment, Rules, repair};
use crate::formats::SavedPlan;
use crate::formats::flags::{Flag, FlagName};
use crate::model::address::Address;
use crate::model::{Plan, StateStamp};
use crate::sys::{Failure, interrupt};
use crate::terraform::{Workdir, variables};
use crate::ui::report::digest::Detail;
use crate::ui::while_showing;
use crate::workflow::memory::Memory;
use crate::workflow::readers;
use crate::workflow::situation::Surroundings;
use crate::workflow::{manifests, policy_files};

/// A root, planned and judged.
pub struct AssessedRoot {
    pub root: Workdir,
    pub rules: Rules,
    pub assessment: Assessment,
    pub planned_on: Option<StateStamp>,

    /// Set if the user targets: the stored addresses that their own plan changes.
    pub targeted: Option<BTreeSet<Address>>,
}

/// How much is said of a harmless plan of `plan` or `apply`, if anything.
pub fn summary_wanted(host: Host, root: &Workdir, policy: &Policy) -> Option<Detail> {
    let screen = host.console.screen().filter(|_| !root.options.prints_json);
    let is_wanted = policy.reports_plans.unwrap_or(screen.is_some());
    is_wanted.then_some(Detail::Beside(screen))
}

/// Reads a plan with its situation, settles earlier attempts by its state, and tells the rules which approvals are spent.
///
/// `surroundings` are absent for the user's own plan file, whose values have to tell them.
pub fn read(
    host: Host,
    root: &Workdir,
    rules: &mut Rules,
    memory: &Memory,
    saved: &SavedPlan,
    surroundings: Option<Surroundings>,
) -> Result<Plan> {
    let mut plan = match while_showing("reading the plan", || host.runner.show(root, saved)) {
        Ok(plan) => plan,
        Err(why) => {
            interrupt::check()?;
            saved.as_unread(why)?
        }
    };
    if plan.destroyed().next().is_some() || plan.unread.is_some() {
        check_no_transfer_is_unfinished(host, root, saved)?;
    }
    if let Err(why) = memory.settle_by_the_plan(host, root, saved, &plan) {
        interrupt::check()?;
        if plan.stored == 0 && plan.created().next().is_some() {
            return Err(why.context("cannot tell whether the state is lost"));
        }
        plan.unchecked.push(format!(
            "the last apply was not confirmed, because the state cannot be read: {why:#}"
        ));
    }
    memory.restrict(host, root, &rules.policy, &mut rules.overrides)?;
    if plan.unread.is_some() {
        return Ok(plan);
    }
    surroundings
        .unwrap_or_else(|| Surroundings::of_plan_file(host.store, root, &plan.variables))
        .add_to(host, root, memory, saved, &mut plan);
    plan.readers = readers::of(root, &plan);
    if !saved.is_remote() {
        manifests::add_to(host, root, &rules.policy, &mut plan)?;
    }
    Ok(plan)
}

pub fn plan_and_read(host: Host, root: &Workdir, rules: &mut Rules, memory: &Memory) -> Result<(SavedPlan, Plan)> {
    let (surroundings, saved) = Surroundings::while_planning(host, root, || host.runner.plan_quietly(root));
    let saved = saved?;
    let plan = read(host, root, rules, memory, &saved, Some(surroundings))?;
    Ok((saved, plan))
}

/// Plans out of sight. Returns the assessment, and which state the plan was made from.
pub fn plan_and_assess(
    host: Host,
    root: &Workdir,
    rules: &mut Rules,
    memory: &Memory,
) -> Result<(Assessment, Option<StateStamp>)> {
    let (saved, mut plan) = plan_and_read(host, root, rules, memory)?;
    let whole = plan_the_whole(host, root, rules, memory, &saved, &mut plan)?;
    Ok((
        rules.assess_part(plan, whole.as_ref(), root.state_name()),
        saved.state_stamp(),
    ))
}

/// The plan of everything, where a targeted one cannot be judged without it: a saved skip, or one whose refresh hints at
/// the wrong place. Any other `-target` costs no second plan.
pub fn plan_the_whole(
    host: Host,
    root: &Workdir,
    rules: &mut Rules,
    memory: &Memory,
    saved: &SavedPlan,
    plan: &mut Plan,
) -> Result<Option<Assessment>> {
    let is_targeted = root.flags.has_targets() || !plan.targets.is_empty();
    let is_a_saved_skip = plan.targets.iter().any(|target| target == MARKER) && plan.touched().next().is_some();
    let needs_the_whole = is_a_saved_skip || is_targeted && hints_at_the_wrong_place(plan);
    if !needs_the_whole || plan.unread.is_some() {
        return Ok(None);
    }
    let mut flags = root.flags.with_only_these_targets(&[]).then([variables::as_in(plan)?]);
    if let Some(summary) = saved.summary.as_ref().filter(|_| saved.is_users) {
        let modes = [
            (summary.is_destroy, FlagName::Destroy),
            (summary.is_refresh_only, FlagName::RefreshOnly),
        ];
        flags = flags.then(
            modes
                .into_iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, mode)| Flag::new(mode, "true")),
        );
    }
    let root = root.with_flags(flags);
    match while_showing("planning all of it too", || {
        plan_and_read(host, &root, rules, memory)?.1.readable()
    }) {
        Ok(whole) => Ok(Some(rules.assess(whole, root.state_name()))),
        Err(_) => {
            interrupt::check()?;
            plan.unchecked
                .push("the objects outside the targets were not checked, because a plan without -target fails".into());
            plan.count_only_listed_objects_as_found();
            Ok(None)
        }
    }
}

/// Until the transfer is finished, this state also holds objects that another one now owns, and would delete them.
fn check_no_transfer_is_unfinished(host: Host, root: &Workdir, saved: &SavedPlan) -> Result<()> {
    let lineage = || match saved.state_stamp() {
        Some(stamp) => Ok(Some(stamp.lineage)),
        None => Ok(host.runner.pull(root)?.map(|state| state.stamp.lineage)),
    };
    if let Some((_, journal)) = host.store.unfinished_transfer(&root.location, lineage)? {
        bail!(
            Failure::new(format!(
                "a transfer of objects from this root to another was interrupted (its journal is {})",
                journal.display()
            ))
            .hint("run `tfguard fix` to finish it")
        );
    }
    Ok(())
}

impl AssessedRoot {
    pub fn plan(host: Host, root: Workdir) -> Result<Self> {
        let mut rules = policy_files::of(&root)?;
        let memory = Memory::open(host.store, &root, &rules.policy);
        let (assessment, planned_on) = plan_and_assess(host, &root, &mut rules, &memory)?;
        assessment.plan.ensure_read()?;
        memory.share_outcomes(host, &root);
        Ok(Self {
            root,
            rules,
            assessment,
            planned_on,
            targeted: None,
        })
    }

    /// Plans again as an ordinary plan would. Under `-refresh=false` or `-target`, a bad repair can look like a good one.
    pub fn widened(self, host: Host) -> Result<Self> {
        let plan = &self.assessment.plan;
        let may_need_repair = plan.destroyed().next().is_some() && !plan.is_destroy_requested;
        let Some(flags) = self.root.flags.widened().filter(|_| may_need_repair) else {
            return Ok(self);
        };
        let origin = repair::origin(&self.assessment, &[]);
        let targeted = self
            .root
            .flags
            .has_targets()
            .then(|| plan.changes.iter().map(|change| origin(&change.address)).collect());
        let ordinary = Self::plan(host, self.root.with_flags(flags))
            .context("a repair has to hold for an ordinary plan, so fix plans without -target and with a refresh")?;
        Ok(Self { targeted, ..ordinary })
    }
}
