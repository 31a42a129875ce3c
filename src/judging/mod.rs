//! The one path from a root module to a verdict. An apply, `plan`, `check`, `fix` and `TFGUARD_SKIP` all take it.
//!
//! A command opens a `Judging`, and calls `find_the_rest` to learn what `TFGUARD_SKIP` leaves to plan. It then makes
//! its plan, has the `Judging` read it, and has the rules assess it.

use anyhow::{Result, bail};

use crate::core::{Plan, Policy, Rules};
use crate::detect::{RunFacts, Surroundings, hints_at_the_wrong_place, is_built_in_id, manifests, readers};
use crate::explain::{Assessment, ReadPlan};
use crate::model::{Failure, counted};
use crate::platform::{interrupt, while_showing};
use crate::policy::policy_files;
use crate::record::Memory;
use crate::skip::{MARKER, Rest};
use crate::summary::Detail;
use crate::terraform::{Flag, FlagName, Host, SavedPlan, StateStamp, Workdir, variables};

/// The rules for one root, and what is remembered of its state.
pub struct Judging {
    pub rules: Rules,
    pub memory: Memory,
}

impl Judging {
    pub fn open(host: Host, root: &Workdir) -> Result<Self> {
        Ok(Self::under(host, root, with_known_ids(policy_files::of(root)?)?))
    }

    /// Opens a `Judging` under these rules. This starts to fetch the team's shared record of applies in the background,
    /// so call it before the plan runs.
    pub fn under(host: Host, root: &Workdir, rules: Rules) -> Self {
        let memory = Memory::open(host.store, root, &rules.policy);
        Self { rules, memory }
    }

    /// Finds what is left to apply without the objects that `TFGUARD_SKIP` selects, by quietly planning everything.
    /// Returns `None` if the variable is not set.
    pub fn find_the_rest(&mut self, host: Host, root: &Workdir) -> Result<Option<Rest>> {
        if self.rules.overrides.skip.is_empty() {
            return Ok(None);
        }
        let (whole, _) = while_showing("planning all of it first", || self.plan_and_assess(host, root, None))?;
        Rest::by_selectors(host, root, whole, &self.rules.overrides.skip).map(Some)
    }

    /// Plans without showing output. Returns the assessment, and which state the plan was made from.
    pub fn plan_and_assess(
        &mut self,
        host: Host,
        root: &Workdir,
        rest: Option<Rest>,
    ) -> Result<(Assessment, Option<StateStamp>)> {
        let (read, planned_on) = match rest {
            Some(rest) if rest.narrowing.narrowed.left_out.is_empty() => return Ok((rest.whole, None)),
            Some(rest) if rest.narrowing.leaves_nothing => (rest.admit(Plan::default().into())?, None),
            rest => {
                let (saved, surroundings) = plan_quietly(host, rest.as_ref().map_or(root, |rest| &rest.root))?;
                (
                    self.read(host, root, &saved, Some(surroundings), rest)?,
                    saved.state_stamp(),
                )
            }
        };
        Ok((self.rules.assess(read, root.state_name()), planned_on))
    }

    /// Reads a saved plan. `surroundings` are the var-files and the git checkout that the plan was made with. Pass
    /// `None` for a plan file that the user supplied, and its var-files are inferred from its variables. `rest` is set
    /// if the plan was made to skip some objects.
    pub fn read(
        &mut self,
        host: Host,
        root: &Workdir,
        saved: &SavedPlan,
        surroundings: Option<Surroundings>,
        rest: Option<Rest>,
    ) -> Result<ReadPlan> {
        let read = self.read_alone(host, root, saved, surroundings)?;
        match rest {
            Some(rest) => rest.admit(read),
            None => self.plan_the_whole(host, root, saved, read),
        }
    }

    /// Reads one plan, without planning again, and gathers the facts around it, such as its var-files and checkout. It
    /// also uses the plan's state to confirm how earlier applies ended, and tells the rules which approvals are used
    /// up.
    fn read_alone(
        &mut self,
        host: Host,
        root: &Workdir,
        saved: &SavedPlan,
        surroundings: Option<Surroundings>,
    ) -> Result<ReadPlan> {
        let mut plan = match while_showing("reading the plan", || host.runner.show(root, saved)) {
            Ok(plan) => plan,
            Err(why) => {
                interrupt::check()?;
                saved.as_unread(why)?
            }
        };
        let mut run = RunFacts::of(&plan);
        if plan.destroyed().next().is_some() || plan.unread.is_some() {
            check_no_transfer_is_unfinished(host, root, saved)?;
        }
        if let Err(why) = self.memory.settle_by_the_plan(host, root, saved, &plan) {
            interrupt::check()?;
            if plan.stored == 0 && plan.created().next().is_some() {
                return Err(why.context("cannot tell whether the state is lost"));
            }
            run.unchecked.push(format!(
                "the last apply was not confirmed, because the state cannot be read: {why:#}"
            ));
        }
        self.memory
            .restrict(host, root, &self.rules.policy, &mut self.rules.overrides)?;
        if plan.unread.is_some() {
            let lost = self.memory.record(host, root).holdings().missing.len();
            let warning = || {
                format!(
                    "the state has lost {}, which this plan may build a second time",
                    counted(lost, "object")
                )
            };
            run.unchecked.extend((lost > 0).then(warning));
        } else {
            let surroundings = surroundings
                .unwrap_or_else(|| Surroundings::of_plan_file(host.store, root, &self.rules.policy, &plan.variables));
            surroundings.add_to(host, root, (&self.rules.policy, &self.memory), saved, &plan, &mut run);
            run.readers = readers::of(root, &plan);
            if !saved.is_remote() {
                run.charts = manifests::add_to(host, root, &self.rules.policy, &mut plan)?;
            }
        }
        Ok(ReadPlan { plan, run, whole: None })
    }

    /// Plans again without `-target`, if a targeted plan cannot be judged alone. That is so for a plan that was saved
    /// under `TFGUARD_SKIP`, and for one whose refresh missed an object or found another in its place, as happens in
    /// the wrong account. Any other `-target` costs no second plan.
    fn plan_the_whole(
        &mut self,
        host: Host,
        root: &Workdir,
        saved: &SavedPlan,
        mut read: ReadPlan,
    ) -> Result<ReadPlan> {
        let ReadPlan { plan, run, whole } = &mut read;
        let is_targeted = root.flags.has_targets() || !plan.targets.is_empty();
        let is_a_saved_skip = plan.targets.iter().any(|target| target == MARKER) && plan.touched().next().is_some();
        let needs_the_whole = is_a_saved_skip || is_targeted && hints_at_the_wrong_place(plan);
        if !needs_the_whole || plan.unread.is_some() {
            return Ok(read);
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
            let (saved, surroundings) = plan_quietly(host, &root)?;
            let all = self.read_alone(host, &root, &saved, Some(surroundings))?;
            all.plan.ensure_read().map(|()| all)
        }) {
            Ok(all) => *whole = Some(self.rules.assess(all, root.state_name()).into()),
            Err(_) => {
                interrupt::check()?;
                run.unchecked.push(
                    "the objects outside the targets were not checked, because a plan without -target fails".into(),
                );
                (run.found, run.is_the_rest_unread) = (plan.count_listed_objects(), true);
            }
        }
        Ok(read)
    }
}

/// Fails if a rule's `ignore` names an id that no watch and no detector has.
pub fn with_known_ids(rules: Rules) -> Result<Rules> {
    rules.policy.check_ids(is_built_in_id).map(|()| rules)
}

fn plan_quietly(host: Host, root: &Workdir) -> Result<(SavedPlan, Surroundings)> {
    let (surroundings, saved) = Surroundings::while_planning(host, root, || host.runner.plan_quietly(root));
    Ok((saved?, surroundings))
}

/// Returns how much detail `plan` or `apply` prints about a harmless plan, or `None` for no summary.
pub fn summary_wanted(host: Host, root: &Workdir, policy: &Policy) -> Option<Detail> {
    let screen = host.console.screen().filter(|_| !root.options.prints_json);
    let is_wanted = policy.reports_plans.unwrap_or(screen.is_some());
    is_wanted.then_some(Detail::Beside(screen))
}

/// Fails if `tfguard fix` was interrupted while moving objects from this state to another. This state then still holds
/// objects that the other now owns, and an apply could delete them.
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
