//! Planning the rest of a plan, for `TFGUARD_SKIP` and for `skip` at the prompt.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::{Result, bail, ensure};

use crate::core::{Rules, Selector};
use crate::explain::{Assessment, ReadPlan};
use crate::model::{Address, Failure};
use crate::platform::{Context, while_showing};
use crate::policy::SKIP;
use crate::skip::other_units::{Owner, find_owner};
use crate::skip::{self, Narrowing};
use crate::terraform::{Graph, Host, Workdir};

/// What is left of a plan once the skipped objects are taken out.
pub struct Rest {
    /// The root with the targets that plan the rest.
    pub root: Workdir,
    pub narrowing: Narrowing,
    pub whole: Assessment,
}

impl Rest {
    /// The rest of `whole`, without what the selectors of `TFGUARD_SKIP` name.
    pub fn by_selectors(host: Host, root: &Workdir, whole: Assessment, selectors: &[Selector]) -> Result<Self> {
        whole.plan.ensure_read()?;
        let choice = skip::choose(&whole, selectors);
        for selector in choice.strays {
            check_it_is_another_units(host, root, &whole, selector)?;
        }
        Self::without(host, root, whole, &choice.objects)
    }

    pub fn without(host: Host, root: &Workdir, whole: Assessment, skipped: &BTreeSet<Address>) -> Result<Self> {
        let graph = if skip::needs_the_graph(&whole.plan, skipped) {
            while_showing("finding what depends on it", || host.runner.graph(root))?
        } else {
            Graph::default()
        };
        let is_targeted = root.flags.has_targets() || whole.run.narrowed.is_some();
        let targeted = |narrowing: &Narrowing| root.with_flags(narrowing.flags(&root.flags));
        let mut withheld = BTreeSet::new();
        loop {
            let narrowing = skip::narrow(&whole, skipped, &withheld, &graph, is_targeted)?;
            let mut more = BTreeSet::new();
            if narrowing.may_write_a_false_output {
                let trial = while_showing("checking the outputs", || {
                    host.runner.plan_and_show(&targeted(&narrowing))
                })?;
                more = narrowing.resources_behind_false_outputs(&trial);
            }
            if more.is_subset(&withheld) {
                return Ok(Self {
                    root: targeted(&narrowing),
                    narrowing,
                    whole,
                });
            }
            withheld.extend(more);
        }
    }

    /// Checks the targeted plan, and notes in it what was left out and which whole plan it is a part of.
    pub fn admit(self, mut read: ReadPlan) -> Result<ReadPlan> {
        read.plan.ensure_read()?;
        self.narrowing.check(&read.plan)?;
        read.run.narrowed = Some(self.narrowing.narrowed).filter(|narrowed| !narrowed.left_out.is_empty());
        read.run.targets = self.whole.run.targets.clone();
        read.whole = Some(self.whole.into());
        Ok(read)
    }
}

/// Fails for a selector that names nothing in this root, unless it may be meant for another Terragrunt unit. Ignoring a
/// misspelt selector would let through the very change that it was meant to keep out.
fn check_it_is_another_units(host: Host, root: &Workdir, whole: &Assessment, selector: &Selector) -> Result<()> {
    let problem = match selector.approved_id() {
        Some(_) => format!("is not this plan, whose id is {}", whole.verdict.plan_id),
        None => "names no object in the state or the configuration".to_owned(),
    };
    let failure = Failure::new(format!(
        "nothing was applied, because {} in {SKIP} {problem}",
        selector.text
    ));
    match find_owner(host, root, selector) {
        Owner::AnotherUnit => Ok(()),
        Owner::Unknown if whole.verdict.gated().next().is_none() => Ok(()),
        Owner::Unknown => bail!(failure.hint(
            "If it is meant for another unit, name the object by its address, and run `terragrunt run --all init` first"
        )),
        Owner::Nobody => bail!(failure.hint("Correct it, or take it out")),
    }
}

pub fn refuse_for_a_saved_plan(rules: &Rules) -> Result<()> {
    ensure!(
        rules.overrides.skip.is_empty(),
        Failure::new(format!("{SKIP} cannot leave anything out of a saved plan"))
            .hint("Set it for `plan -out`, and not for the apply of that file")
    );
    Ok(())
}

/// Fails if `TFGUARD_SKIP` is set for a command that changes a state but has no plan to leave anything out of.
pub fn refuse_for(context: &Context, command: impl Display) -> Result<()> {
    ensure!(
        context.set_variable(SKIP).is_none(),
        Failure::new(format!(
            "{command} cannot leave out what {SKIP} names, so it was not run"
        ))
        .hint(format!("Unset {SKIP} for this command"))
    );
    Ok(())
}
