//! Finds out whether a selector in `TFGUARD_SKIP` is meant for another Terragrunt unit. Terragrunt passes the variable
//! to every unit of a run, so a selector that names nothing in this unit need not be a mistake.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::core::Selector;
use crate::model::Address;
use crate::policy::declarations_under;
use crate::terraform::{Flags, Host, Workdir, discover, terragrunt, units};

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    AnotherUnit,
    Nobody,
    /// Some units could not be looked into, as when Terragrunt has yet to initialise them.
    Unknown,
}

pub fn find_owner(host: Host, root: &Workdir, selector: &Selector) -> Owner {
    let Some((own, start)) = root
        .terragrunt_unit
        .as_ref()
        .zip(terragrunt::run_directory(root.context()))
    else {
        return Owner::Nobody;
    };
    let mut others = units::under(&start);
    others.retain(|unit| unit != own);
    if others.is_empty() {
        return Owner::Nobody;
    }
    // Once one unit has found the unit that the selector is meant for, the cache saves the others of this run from
    // searching.
    let key = format!("owner {} {}", terragrunt::this_run(), selector.text);
    if host.store.cached(&key).is_some() {
        return Owner::AnotherUnit;
    }
    let mut owner = Owner::Nobody;
    for unit in &others {
        match belongs_to(host, root, unit, selector) {
            Ok(true) => {
                host.store.cached_or(&key, || Ok(Vec::new())).ok();
                return Owner::AnotherUnit;
            }
            Ok(false) => {}
            Err(_) => owner = Owner::Unknown,
        }
    }
    owner
}

fn belongs_to(host: Host, root: &Workdir, unit: &Path, selector: &Selector) -> Result<bool> {
    if selector.approved_id().is_some() {
        let mut refusals = host.store.refusals().into_iter();
        let was_refused = refusals.any(|refusal| {
            selector.is_for_plan(&refusal.plan_id)
                && refusal.root.terragrunt_unit.is_some_and(|other| other.path() == unit)
        });
        ensure!(was_refused, "only a plan of that unit could tell its id");
        return Ok(true);
    }
    if selector.without_keys().names_one_of(&declarations_under(unit).declared) && !selector.text.contains('[') {
        return Ok(true);
    }
    let mut copies = discover::configurations_under(unit)
        .filter(|copy| discover::is_initialised(copy))
        .peekable();
    ensure!(copies.peek().is_some(), "the unit is not initialised");
    for copy in copies {
        let other = Workdir::read(root.binary.clone(), &copy, None, Flags::default())?;
        let objects = host
            .runner
            .read_state(&other)?
            .map(|state| state.objects())
            .transpose()?;
        let stored: Vec<Address> = objects.into_iter().flatten().map(|object| object.address).collect();
        if selector.names_one_of(&stored) {
            return Ok(true);
        }
    }
    Ok(false)
}
