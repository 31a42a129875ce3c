//! Reading a plan and the rules for it, for the gate and for the commands that only judge.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail};

use crate::Host;
use crate::engine::policy::Policy;
use crate::engine::{Assessment, Rules, repair};
use crate::formats::SavedPlan;
use crate::model::address::Address;
use crate::model::{Plan, StateStamp};
use crate::sys::{Failure, Known};
use crate::terraform::Workdir;
use crate::ui::report::digest::Detail;
use crate::ui::while_showing;
use crate::workflow::readers;
use crate::workflow::situation::Surroundings;
use crate::workflow::team::Team;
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

pub fn rules_for(host: Host, root: &Workdir) -> Result<Rules> {
    with_spent_approvals(host, root, policy_files::of(root)?)
}

pub fn with_spent_approvals(host: Host, root: &Workdir, mut rules: Rules) -> Result<Rules> {
    let has_approvals = !rules.policy.approved.is_empty()
        || rules
            .overrides
            .allow
            .iter()
            .any(|selector| selector.approved_id().is_some());
    let record = host.store.approvals(&root.location);
    // Without an approval to check, the record only sharpens the suggested override.
    (rules.overrides.spent, rules.overrides.last_approved) = if has_approvals {
        record?
    } else {
        record.unwrap_or_default()
    };
    Ok(rules)
}

/// Reads a plan with its situation, and adds the approvals that the team has spent to the rules.
///
/// `surroundings` are absent for the user's own plan file, whose values have to tell them.
pub fn read(
    host: Host,
    root: &Workdir,
    rules: &mut Rules,
    team: &Team,
    saved: &SavedPlan,
    surroundings: Option<Surroundings>,
) -> Result<Known<Plan>> {
    let mut plan = match while_showing("reading the plan", || host.runner.show(root, saved))? {
        Known::Read(plan) => plan,
        unread => return Ok(unread),
    };
    if plan.destroyed().next().is_some() {
        check_no_transfer_is_unfinished(host, root, saved)?;
    }
    surroundings
        .unwrap_or_else(|| Surroundings::of_plan_file(host.store, root, &plan.variables))
        .with_the_record(host, root, team, saved)
        .add_to(host, root, team, saved, &mut plan)?;
    team.restrict(host, &mut rules.overrides);
    plan.readers = readers::of(root, &plan);
    if !saved.is_remote() {
        manifests::add_to(host, root, &mut plan)?;
    }
    Ok(Known::Read(plan))
}

/// Until the transfer is finished, this state also holds objects that another one now owns, and would delete them.
fn check_no_transfer_is_unfinished(host: Host, root: &Workdir, saved: &SavedPlan) -> Result<()> {
    let lineage = || {
        Some(
            saved
                .state_stamp()
                .or_else(|| Some(host.runner.pull(root).ok()??.stamp))?
                .lineage,
        )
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
        let rules = rules_for(host, &root)?;
        let team = Team::fetch(host.store, &root, &rules.policy);
        Self::plan_with(host, root, rules, &team)
    }

    pub fn plan_with(host: Host, root: Workdir, mut rules: Rules, team: &Team) -> Result<Self> {
        let (surroundings, saved) = Surroundings::while_planning(host, &root, || host.runner.plan_quietly(&root));
        let saved = saved?;
        let plan = read(host, &root, &mut rules, team, &saved, Some(surroundings))?;
        let assessment = rules.assess(plan.required()?, root.state_name());
        Ok(Self {
            root,
            rules,
            assessment,
            planned_on: saved.state_stamp(),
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
