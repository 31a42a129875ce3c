//! `tfguard approve` and `tfguard backup`: the ways to let a plan through after its refusal.

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use jiff::SignedDuration;

use crate::engine::{Way, is_bound_to, plan_id_in};
use crate::formats::Flags;
use crate::store::{Entry, Event, Grant, Occasion, Refusal, Saveable};
use crate::sys::{EXIT_REFUSED, Failure, agent, clock, some_of};
use crate::terraform::Workdir;
use crate::ui::{Person, dialogue, history, while_showing};
use crate::workflow::backups::take;
use crate::workflow::history::entry;
use crate::workflow::host::Host;
use crate::workflow::memory::Memory;
use crate::workflow::roots::{self, Terraform, is_run_from};
use crate::workflow::{policy_files, snapshots};

/// A refusal that nobody has dealt with for so long has been given up.
const LONGEST_OPEN: SignedDuration = SignedDuration::from_hours(24);

/// The typed confirmation, for an apply that ran where nobody could be asked. Without an id, for each open refusal in turn.
pub fn approve(host: Host, plan_id: Option<&str>, terraform: &Terraform) -> Result<u8> {
    if let Some(id) = plan_id {
        return approve_one(host, &refusal_of(host, id, terraform)?);
    }
    let open = open_refusals(host);
    host.console.print(&history::open_refusals(&open))?;
    if !open.is_empty() && person_to_approve(host).is_none() {
        host.note(
            "nothing was approved. This takes a person at a terminal, who reads the refusal and types its phrase.",
        );
        return Ok(EXIT_REFUSED);
    }
    let codes: Vec<u8> = open
        .iter()
        .map(|refusal| approve_one(host, refusal))
        .collect::<Result<_>>()?;
    Ok(codes.into_iter().max().unwrap_or(0))
}

/// The newest of each state, oldest first, unless something has opened it already.
fn open_refusals(host: Host) -> Vec<Refusal> {
    let now = clock::now();
    let is_granted = |refusal: &Refusal| {
        let mut grants = host
            .store
            .grants(&refusal.root.location)
            .into_iter()
            .filter(|stored| stored.plan_id == refusal.plan_id);
        grants.any(|stored| {
            stored
                .grant
                .is_some_and(|grant| grant.used_by.is_none() && grant.time >= refusal.time && !grant.has_expired(now))
        })
    };
    let newest = host
        .store
        .refusals()
        .into_iter()
        .unique_by(|refusal| refusal.root.location.key.clone());
    let is_open = |refusal: &Refusal| {
        refusal.question.is_some()
            && !refusal.is_overtaken
            && now.duration_since(refusal.time) < LONGEST_OPEN
            && !is_granted(refusal)
    };
    newest.filter(is_open).sorted_by_key(|refusal| refusal.time).collect()
}

/// A coding agent may well have a terminal.
fn person_to_approve(host: Host<'_>) -> Option<Box<dyn Person + '_>> {
    host.console.person().filter(|_| !agent::is_calling(host.context))
}

fn approve_one(host: Host, refusal: &Refusal) -> Result<u8> {
    let (plan_id, question) = (&refusal.plan_id, refusal.question.as_ref());
    let question = question.with_context(|| {
        Failure::new(format!(
            "plan {plan_id} was refused without a confirmation being open to it"
        ))
        .hint("if the policy accepts one now, run the apply again first")
    })?;
    let typed = person_to_approve(host)
        .map(|person| dialogue::approval(&*person, refusal, question))
        .transpose()?;
    if typed.as_ref() != Some(&question.phrase) {
        host.note(if typed.is_some() {
            "that is not the confirmation, so nothing was approved."
        } else {
            "nothing was approved. This takes a person at a terminal, who reads the refusal and types its phrase."
        });
        return Ok(EXIT_REFUSED);
    }
    let root = Workdir::recorded(host.context, &refusal.root, Flags::default())?;
    let policy = policy_files::of(&root).unwrap_or_default().policy;
    host.store.log(&Entry {
        plan_id: Some(plan_id.clone()),
        ways: vec![Way::Confirm],
        ..entry(&root, &policy, Event::Approved)
    })?;
    let grant = Grant {
        time: clock::now(),
        given_for: question.phrase.clone(),
        losses: question.losses.clone(),
        backup: None,
        used_by: None,
    };
    host.store.grant(plan_id, &refusal.root.location, &grant)?;
    host.tell(format!("Plan {plan_id} may now be applied: once, within an hour."))?;
    Ok(0)
}

pub fn backup(host: Host, plan_id: Option<&str>, with_data: bool, terraform: &Terraform) -> Result<u8> {
    let refusal = plan_id.map(|id| refusal_of(host, id, terraform)).transpose()?;
    let plan_id = refusal.as_ref().map(|refusal| &refusal.plan_id);
    let saving = refusal
        .as_ref()
        .filter(|_| with_data)
        .map(all_that_is_to_save)
        .transpose()?;
    let (root, occasion) = match &refusal {
        Some(refusal) => {
            ensure!(
                refusal.accepts_backup,
                "the policy does not accept a backup as consent for plan {}",
                refusal.plan_id
            );
            (
                roots::same_state(host, &refusal.root, terraform.flags(host)?)?,
                Occasion::Permit,
            )
        }
        None => (terraform.current_root(host)?, Occasion::Manual),
    };
    let (policy, location) = (policy_files::of(&root)?.policy, &root.location);
    let state = while_showing("backing up the state", || host.runner.pull(&root))?
        .with_context(|| format!("there is no state at {location}"))?;
    Memory::of_this_machine(&root, &policy).settle_by_the_state(host, &root, Some(&state));
    let backup = take::take(host, &root, &state, &policy, occasion, plan_id)?;
    host.store.log(&Entry {
        plan_id: plan_id.cloned(),
        backup: Some(backup.id.clone()),
        ..entry(&root, &policy, Event::Backup)
    })?;
    host.tell(format!(
        "Backed up {location} (serial {}) as {}.",
        backup.serial, backup.id
    ))?;
    if let Some(id) = plan_id {
        snapshots::take(host, &root, &policy, saving.unwrap_or_default(), Some(&backup))
            .context("the plan stays refused")?;
        let grant = Grant {
            time: clock::now(),
            given_for: state.digest,
            losses: None,
            backup: Some(backup),
            used_by: None,
        };
        host.store.grant(id, location, &grant)?;
        host.tell(if with_data {
            format!("Plan {id} may now be applied: once, within an hour, while the state is unchanged.")
        } else {
            format!("Plan {id} may now be applied: once, within an hour, while the state is\nunchanged. The backup holds the state, not the data.")
        })?;
    }
    Ok(0)
}

fn all_that_is_to_save(refusal: &Refusal) -> Result<&[Saveable]> {
    let unsaveable = refusal
        .unsaveable
        .as_ref()
        .context("an earlier release has refused that plan, so run the apply again first")?;
    ensure!(
        unsaveable.is_empty(),
        Failure::new(format!(
            "tfguard cannot save the data of {}, so nothing was saved",
            some_of(unsaveable, 5)
        ))
        .hint("Leave that out with TFGUARD_SKIP, or give it a `snapshot` program in the policy")
    );
    ensure!(
        !refusal.saveable.is_empty(),
        "plan {} loses no data that a snapshot could save",
        refusal.plan_id
    );
    Ok(&refusal.saveable)
}

/// Two states can give the same id, so the one that this directory means is taken, and never a guess.
fn refusal_of(host: Host, stated: &str, terraform: &Terraform) -> Result<Refusal> {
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
