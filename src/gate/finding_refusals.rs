//! This module finds the stored refusal that a command names by its plan id.

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use crate::core::{is_bound_to, plan_id_in};
use crate::gate::refusals::Refusal;
use crate::model::{Failure, some_of};
use crate::terraform::{Host, Terraform, is_run_from};

/// Returns the refusal of the plan whose id is `stated`. Two states can give the same id, so this prefers the state
/// that the current directory uses, and then a refusal made in that directory.
/// If several remain, it fails rather than guess.
pub fn refusal_of(host: Host, stated: &str, terraform: &Terraform) -> Result<Refusal> {
    let stated = stated.trim_start_matches("plan:");
    let plan_id =
        plan_id_in(stated).with_context(|| format!("`{stated}` is not a plan id, which has 12 hexadecimal digits"))?;
    let (here, current) = (host.context.cwd()?, terraform.plain_root(host).ok());
    let closeness = |refusal: &Refusal| {
        (
            current
                .as_ref()
                .is_some_and(|root| root.location.key == refusal.root.location.key),
            is_run_from(&refusal.root, here),
        )
    };
    let mut refusals = host
        .store
        .refusals()
        .into_iter()
        .filter(|refusal| refusal.plan_id == plan_id && is_bound_to(stated, &refusal.root.location.state_name()))
        .max_set_by_key(closeness);
    if refusals.len() > 1 {
        let places = refusals
            .iter()
            .map(|refusal| format!("{} in {}", refusal.root.location, refusal.root.directory().display()));
        bail!(
            Failure::new(format!(
                "plan {plan_id} was refused for several states: {}",
                some_of(places, 5)
            ))
            .hint("Run this in the directory and workspace that you mean")
        );
    }
    refusals.pop().with_context(|| {
        Failure::new(format!(
            "no apply with plan id {plan_id} has been refused on this machine"
        ))
        .hint("run the apply first")
    })
}
