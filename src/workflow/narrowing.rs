//! Planning the rest of a plan, for `TFGUARD_SKIP` and for `skip` at the prompt.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::Host;
use crate::engine::skipping::{self, Narrowing};
use crate::engine::{Assessment, Rules};
use crate::model::address::Address;
use crate::model::{Graph, Plan};
use crate::sys::Failure;
use crate::terraform::Workdir;
use crate::ui::messages::Gate;
use crate::ui::while_showing;
use crate::workflow::assess::{AssessedRoot, rules_for};
use crate::workflow::policy_files::SKIP;
use crate::workflow::team::Team;

/// What is left of a plan.
pub struct Rest {
    /// With the targets that plan it.
    pub root: Workdir,
    pub narrowing: Narrowing,
    /// The user's own.
    targets: Vec<String>,
}

impl Rest {
    /// `None` unless the variable names something in the plan, which is made out of sight to find that out.
    pub fn by_the_variable(host: Host, root: &Workdir, rules: &Rules, team: &Team) -> Result<Option<Self>> {
        if rules.overrides.skip.is_empty() {
            return Ok(None);
        }
        let whole = while_showing("planning all of it first", || every_change(host, root, team))?;
        Self::of_the_whole(host, &whole)
    }

    pub fn of_the_whole(host: Host, whole: &AssessedRoot) -> Result<Option<Self>> {
        let (chosen, idle) = skipping::chosen(&whole.assessment, &whole.rules.overrides.skip);
        if !idle.is_empty() {
            host.note(Gate::IdleSkip(&idle.join(", ")));
        }
        (!chosen.is_empty())
            .then(|| Self::without(host, &whole.root, &whole.assessment, chosen))
            .transpose()
    }

    pub fn without(host: Host, root: &Workdir, whole: &Assessment, skipped: BTreeSet<Address>) -> Result<Self> {
        let graph = if skipping::leaves_something(&whole.plan, &skipped) {
            while_showing("finding what depends on it", || host.runner.graph(root))?
        } else {
            Graph::default()
        };
        let is_targeted = root.flags.has_targets() || whole.plan.narrowed.is_some();
        let narrowing = skipping::narrow(whole, skipped, &graph, is_targeted)?;
        Ok(Self {
            root: root.with_flags(root.flags.with_only_these_targets(&narrowing.targets)),
            narrowing,
            targets: whole.plan.targets.clone(),
        })
    }

    /// Checks the plan that the targets gave, and notes in it what it lacks.
    pub fn admit(&self, mut plan: Plan) -> Result<Plan> {
        self.narrowing.check(&plan)?;
        (plan.narrowed, plan.targets) = (Some(self.narrowing.narrowed.clone()), self.targets.clone());
        Ok(plan)
    }
}

/// For `check`.
pub fn of_a_root(host: Host, root: Workdir) -> Result<AssessedRoot> {
    if root.context().set_variable(SKIP).is_none() {
        return AssessedRoot::plan(host, root);
    }
    let rules = rules_for(host, &root)?;
    let team = Team::fetch(host.store, &root, &rules.policy);
    let whole = AssessedRoot::plan_with(host, root, rules, &team)?;
    let Some(rest) = Rest::of_the_whole(host, &whole)? else {
        return Ok(whole);
    };
    let plan = if rest.narrowing.leaves_nothing {
        Plan::default()
    } else {
        every_change(host, &rest.root, &team)?.assessment.plan
    };
    let assessment = whole.rules.assess(rest.admit(plan)?, whole.root.state_name());
    Ok(AssessedRoot { assessment, ..whole })
}

fn every_change(host: Host, root: &Workdir, team: &Team) -> Result<AssessedRoot> {
    AssessedRoot::plan_with(host, root.clone(), rules_for(host, root)?, team)
}

pub fn refuse_for_a_saved_plan(rules: &Rules) -> Result<()> {
    ensure!(
        rules.overrides.skip.is_empty(),
        Failure::new(format!("{SKIP} cannot leave anything out of a saved plan"))
            .hint("Set it for `plan -out`, and not for the apply of that file")
    );
    Ok(())
}
