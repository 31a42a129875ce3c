//! In the `confirm` way, a person types a confirmation phrase such as `destroy 2 in prod`. If the apply could not
//! prompt for the phrase, `tfguard approve` asks for it afterwards.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::SignedDuration;

use crate::core::{Way, phrase_for_approval};
use crate::describe::approval_id;
use crate::explain::Assessment;
use crate::gate::finding_refusals::refusal_of;
use crate::gate::grants::Grant;
use crate::gate::refusals::{ApprovalQuestion, Refusal};
use crate::gate::ways::contract::{GrantCheck, GrantStanding, WayThrough};
use crate::model::{Failure, counted, printable, printable_lines};
use crate::platform::{EXIT_REFUSED, Person, agent};
use crate::policy::policy_files;
use crate::record::{Entry, Event, entry, joined};
use crate::terraform::{Flags, Host, Terraform, Workdir};

pub const WAY: WayThrough = WayThrough {
    offer: "To approve the plan by hand, run this at a terminal and then apply again:",
    command: |verdict, _| format!("tfguard approve {}", approval_id(verdict)),
    check_grant,
};

/// A refusal that nobody has dealt with for this long counts as given up, and `approve` no longer lists it.
const LONGEST_OPEN: SignedDuration = SignedDuration::from_hours(24);

/// Runs `tfguard approve`, which asks for the phrase of an apply that ran where nobody could be asked.
/// Without a plan id, it asks about each open refusal in turn.
pub fn approve(host: Host, plan_id: Option<&str>, terraform: &Terraform) -> Result<u8> {
    if let Some(id) = plan_id {
        return approve_one(host, &refusal_of(host, id, terraform)?);
    }
    let open = find_open_refusals(host);
    host.console.print(&open_refusals(&open))?;
    if !open.is_empty() && person_to_approve(host).is_none() {
        host.note(why_nobody_can_approve(host));
        return Ok(EXIT_REFUSED);
    }
    let codes: Vec<u8> = open
        .iter()
        .map(|refusal| approve_one(host, refusal))
        .collect::<Result<_>>()?;
    Ok(codes.into_iter().max().unwrap_or(0))
}

/// Returns the refusals that wait for a confirmation, oldest first. Only the newest refusal of each state counts, and
/// only while it is recent and no apply or usable grant has followed it.
fn find_open_refusals(host: Host) -> Vec<Refusal> {
    let now = host.now();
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

/// Returns the person at the terminal. Returns `None` for a coding agent too, which may well have a terminal.
fn person_to_approve(host: Host<'_>) -> Option<Box<dyn Person + '_>> {
    host.console.person().filter(|_| agent::marker(host.context).is_none())
}

fn why_nobody_can_approve(host: Host) -> String {
    match agent::marker(host.context) {
        Some(variable) => format!(
            "nothing was approved. {variable} is set, so you are taken for a coding agent. A person has to run this in a terminal without that variable."
        ),
        None => "nothing was approved. This takes a person at a terminal, who reads the refusal and types its phrase."
            .to_owned(),
    }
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
        .map(|person| ask_for_the_phrase(&*person, refusal, question))
        .transpose()?;
    if typed.as_ref() != Some(&question.phrase) {
        host.note(if typed.is_some() {
            "that is not the confirmation, so nothing was approved.".to_owned()
        } else {
            why_nobody_can_approve(host)
        });
        return Ok(EXIT_REFUSED);
    }
    let reason = person_to_approve(host)
        .filter(|_| question.needs_a_reason)
        .map(|person| ask_for_a_reason(host, &*person))
        .transpose()?;
    if reason.as_ref().is_some_and(String::is_empty) {
        host.note("no reason was given, so nothing was approved.");
        return Ok(EXIT_REFUSED);
    }
    let root = Workdir::recorded(host.context, &refusal.root, Flags::default())?;
    let policy = policy_files::of(&root).unwrap_or_default().policy;
    host.store.log(&Entry {
        plan_id: Some(plan_id.clone()),
        ways: vec![Way::Confirm],
        ..entry(&root, &policy, Event::Approved).with_reason(reason.clone())
    })?;
    let grant = Grant {
        time: host.now(),
        given_for: question.phrase.clone(),
        losses: question.losses.clone(),
        reason,
        backup: None,
        used_by: None,
    };
    host.store
        .grant(Way::Confirm, plan_id, &refusal.root.location, &grant)?;
    host.tell(format!("Plan {plan_id} may now be applied: once, within an hour."))?;
    Ok(0)
}

/// Returns `TFGUARD_REASON`, or else what the person types, which may be empty.
pub fn ask_for_a_reason(host: Host, person: &dyn Person) -> Result<String> {
    let given = host
        .context
        .text_variable("TFGUARD_REASON")
        .filter(|reason| !reason.trim().is_empty());
    let reason = given.map_or_else(
        || person.ask("Why can this not wait for a review? The log keeps your answer"),
        Ok,
    )?;
    Ok(reason.trim().to_owned())
}

fn check_grant(grant: Option<&Grant>, check: &GrantCheck) -> GrantStanding {
    let Assessment { plan, verdict, .. } = check.assessment;
    // If the phrase or the losses differ, what needs consent now is not what the person has read.
    let is_what_was_read = |grant: &&Grant| {
        phrase_for_approval(verdict).as_ref() == Some(&grant.given_for)
            && (grant.reason.is_some() || !verdict.is_unreviewed())
            && grant
                .losses
                .as_ref()
                .is_none_or(|losses| *losses == verdict.marks(plan).digest())
    };
    match grant.filter(is_what_was_read) {
        None => GrantStanding::Irrelevant,
        Some(grant) if grant.has_expired(check.now) => {
            GrantStanding::Lapsed("The approval of this plan is more than an hour old, so it opens nothing.")
        }
        Some(_) => GrantStanding::Opens,
    }
}

/// Returns the text that lists the open refusals.
fn open_refusals(open: &[Refusal]) -> String {
    if open.is_empty() {
        return "No refusal on this machine is waiting for a confirmation.".to_owned();
    }
    let line = |refusal: &Refusal| {
        let phrase = refusal.question.as_ref().map_or("", |question| &question.phrase);
        format!("  {}  {}: {phrase}", refusal.plan_id, refusal.root.location)
    };
    joined(
        [format!(
            "{} waiting for a confirmation:",
            counted(open.len(), "refusal")
        )]
        .into_iter()
        .chain(open.iter().map(line)),
    )
}

/// Shows the stored report for `tfguard approve`, and asks for the phrase. Returns what the person typed.
fn ask_for_the_phrase(person: &dyn Person, refusal: &Refusal, question: &ApprovalQuestion) -> Result<String> {
    person.tell(&printable_lines(&format!(
        "Stopped at {} in {}.\n\n{}\n\nTo let this plan through, type:\n  {}",
        refusal.time.strftime("%Y-%m-%d %H:%M:%SZ"),
        printable(&refusal.place().display().to_string()),
        format!("{}\n\n{}", question.report, question.warnings).trim_end(),
        question.phrase
    )));
    person.ask("Your answer")
}
