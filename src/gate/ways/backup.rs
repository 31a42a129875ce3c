//! In the `backup` way, `tfguard backup --for` backs up the state, and so lets one refused plan through.

use anyhow::{Context as _, Result, ensure};

use crate::backups::{Occasion, take};
use crate::core::Way;
use crate::describe::approval_id;
use crate::gate::finding_refusals::refusal_of;
use crate::gate::grants::Grant;
use crate::gate::refusals::Refusal;
use crate::gate::ways::contract::{GrantCheck, GrantStanding, WayThrough};
use crate::model::{Failure, some_of};
use crate::platform::while_showing;
use crate::policy::policy_files;
use crate::record::{Entry, Event, Memory, entry};
use crate::snapshots::{Saveable, taking};
use crate::terraform::{Host, Terraform, roots};

pub const WAY: WayThrough = WayThrough {
    offer: "To go ahead with a backup of the state, run this and then the same command:",
    command: |verdict, commands| {
        format!(
            "tfguard backup --for {}{}",
            approval_id(verdict),
            commands.backup_arguments
        )
    },
    check_grant,
};

/// Runs `tfguard backup`.
/// Given a plan id, it also stores a grant for that plan, after it has taken the snapshots that `with_data` asks for.
pub fn run(host: Host, plan_id: Option<&str>, with_data: bool, terraform: &Terraform) -> Result<u8> {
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
                roots::same_state(host, &refusal.root, terraform.flags()?)?,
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
        taking::take(host, &root, &policy, saving.unwrap_or_default(), Some(&backup))
            .context("the plan stays refused")?;
        let grant = Grant {
            time: host.now(),
            given_for: state.digest,
            losses: None,
            reason: None,
            backup: Some(backup),
            used_by: None,
        };
        host.store.grant(Way::Backup, id, location, &grant)?;
        host.tell(if with_data {
            format!("Plan {id} may now be applied: once, within an hour, while the state is unchanged.")
        } else {
            format!("Plan {id} may now be applied: once, within an hour, while the state is\nunchanged. The backup holds the state, not the data.")
        })?;
    }
    Ok(0)
}

/// Returns the objects that `--data` takes a snapshot of.
/// Fails if there are none, or if the data of a critical object cannot be saved.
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

fn check_grant(grant: Option<&Grant>, check: &GrantCheck) -> GrantStanding {
    GrantStanding::Lapsed(match grant {
        _ if !check.assessment.verdict.accepts_backup() => return GrantStanding::Irrelevant,
        None => "The backup for this plan is missing or damaged, so it opens nothing.",
        Some(grant) if grant.has_expired(check.now) => {
            "The backup for this plan is more than an hour old, so it opens nothing."
        }
        Some(grant) if check.state_digest != Some(&grant.given_for) => {
            "The backup for this plan was taken before the state last changed, so it opens nothing."
        }
        Some(_) => return GrantStanding::Opens,
    })
}
