//! The end of a report: the repair, and the ways through the gate.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::core::{
    Effect, Finding, LostProtection, OpenWays, Outcome, Reading, Tier, Verdict, Way, open_ways, phrase_for_approval,
};
use crate::describe::follow_ups;
use crate::describe::remarks::{
    add_data_warning, add_messages, add_quiet_profile, add_shortfalls, adoption_offer, destroys, move_offer, names,
};
use crate::explain::{Assessment, Offers};
use crate::model::shell_word;
use crate::report::{Commands, Page};
use crate::summary::{headline, summary};

const MOST_FOLLOW_UPS: usize = 3;
/// Where an id cannot be used, an override names the objects, as long as that makes a line to paste.
const MOST_ADDRESSES: usize = 5;
const AGENT: &str = "A coding agent may skip or repair, but must not approve this itself.";
const AGENT_IN_A_FORECAST: &str = "A coding agent may skip or repair, but must not approve this itself. After the refusal, ask a person to run `tfguard approve`.";

/// After an apply was refused, with the safest way out first. `pending` is what nothing has covered.
pub fn refusal(
    assessment: &Assessment,
    pending: &[&Finding],
    commands: &Commands,
    remarks: &[&str],
    command_for: &dyn Fn(Way) -> String,
) -> String {
    let (mut page, offers) = (Page::default(), assessment.offers());
    add_remarks(&mut page, assessment, pending, remarks);
    add_safe_ways(&mut page, "Nothing was changed.", assessment, &offers, commands);
    match open_ways(pending) {
        Some(open) if assessment.verdict.is_for_an_agent => add_way_of_an_agent(&mut page, assessment, &open),
        Some(open) => add_ways(&mut page, assessment, &open, pending, commands, command_for),
        None => {}
    }
    add_quiet_profile(&mut page, assessment);
    add_adoption(&mut page, &offers, commands);
    page.finish()
}

/// In place of the report and the ways, where another unit has just printed the same.
pub fn repeated_refusal(assessment: &Assessment, unit: &str, commands: &Commands) -> String {
    let mut page = Page::default();
    page.prose(&format!(
        "tfguard: {}: {}, as in {unit}. Nothing was changed. For this unit's own report:",
        headline::place(assessment).unwrap_or_default(),
        summary(assessment)
    ));
    page.verbatim("  ", commands.full_list.as_deref().unwrap_or("tfguard check"));
    if phrase_for_approval(&assessment.verdict).is_some() {
        page.verbatim(
            "",
            &format!(
                "A person can let it through with: tfguard approve {}",
                assessment.verdict.plan_id
            ),
        );
    }
    page.finish()
}

/// Returns what `tfguard approve` shows. `full_report` is absent where the state's values must stay off the disk.
pub fn for_approval(assessment: &Assessment, full_report: Option<String>) -> String {
    let mut page = Page::default();
    if let Some(offer) = move_offer(assessment, &assessment.offers()) {
        page.prose(&format!("{offer} `tfguard fix` rehearses that."));
    }
    add_messages(&mut page, &assessment.verdict.pending().collect::<Vec<_>>());
    add_data_warning(&mut page, &assessment.verdict, &BTreeSet::new());
    let report = full_report.unwrap_or_else(|| without_values(assessment));
    format!("{report}\n\n{}", page.finish()).trim_end().to_owned()
}

fn without_values(assessment: &Assessment) -> String {
    let mut page = Page::default();
    headline::add_place(&mut page, assessment);
    page.prose(&format!("tfguard: {}", summary(assessment)));
    for Finding { hazard, tier, .. } in assessment.verdict.gated() {
        let tier = if *tier == Tier::Critical { "  CRITICAL" } else { "" };
        page.verbatim("  ", &format!("{:<8} {}{tier}", hazard.effect, hazard.label()));
    }
    page.prose("This state's values may not be stored in plain text, so the reasons are only in the refusal itself.");
    page.finish()
}

/// After `check`.
pub fn forecast(assessment: &Assessment, commands: &Commands) -> String {
    let verdict = &assessment.verdict;
    if verdict.outcome() == Outcome::Clear {
        return String::new();
    }
    let (mut page, offers) = (Page::default(), assessment.offers());
    let pending: Vec<&Finding> = verdict.pending().collect();
    if pending.is_empty() {
        page.prose(&format!("An apply would go on: {}.", allowance(verdict)));
    } else {
        add_remarks(&mut page, assessment, &pending, &[]);
        add_safe_ways(&mut page, "An apply would be refused.", assessment, &offers, commands);
        match open_ways(&pending) {
            None => {}
            Some(_) if verdict.is_for_an_agent => page.prose(AGENT_IN_A_FORECAST),
            Some(open) if !open.must_be_combined && open.ways.contains(&Way::Env) => {
                let what = if destroys(pending.iter().copied()) {
                    "destruction"
                } else {
                    "plan"
                };
                page.prose(&format!(
                    "{}To approve exactly this {what}:",
                    owner_warning(assessment, &pending)
                ));
                page.verbatim("  ", &assignments(verdict));
            }
            Some(_) => page.prose("The policy accepts no override for it."),
        }
        let saveable: Vec<&Finding> = verdict.saveable().collect();
        if !saveable.is_empty() {
            page.prose(&format!(
                "The apply offers to save the data of {} first.",
                names(&saveable)
            ));
        }
    }
    add_data_warning(&mut page, verdict, &BTreeSet::new());
    add_quiet_profile(&mut page, assessment);
    add_adoption(&mut page, &offers, commands);
    page.finish()
}

fn allowance(verdict: &Verdict) -> &'static str {
    if verdict.is_only_warned() {
        "the policy has mode = \"warn\""
    } else if verdict.remainder_of.is_some() {
        "this is what is left of a plan that an override covers"
    } else {
        "an override covers it"
    }
}

pub fn going_on(verdict: &Verdict, granted: &[Way]) -> String {
    let reason = match granted {
        [] => allowance(verdict),
        [Way::Backup] => "a backup was taken for this plan",
        _ => "a person has approved this plan",
    };
    format!("going on, as {reason}.")
}

pub fn before_the_block_goes(lost: &[LostProtection]) -> Option<String> {
    let (first, others) = lost.split_first()?;
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(", and likewise {} more,", others.len())
    };
    Some(format!("{first}{others} before the moved block is deleted."))
}

/// The commands for what `fix` cannot do without the user: candidates to vouch for, and ids to look up.
pub fn open_questions(assessment: &Assessment, commands: &Commands) -> String {
    let mut page = Page::default();
    follow_ups::add(&mut page, assessment, commands, usize::MAX);
    page.finish()
}

/// The variables that open the `env` way for exactly this plan.
pub fn assignments(verdict: &Verdict) -> String {
    let overridable = verdict.gated().filter(|finding| finding.accept.contains(&Way::Env));
    let needed: BTreeSet<_> = overridable.flat_map(|finding| &finding.override_envs).collect();
    let addresses: Vec<String> = verdict
        .gated()
        .map(|finding| finding.hazard.address.to_string())
        .unique()
        .collect();
    let words = needed.into_iter().map(|assignment| match assignment {
        None if verdict.cannot_spend && !verdict.has_a_situation && addresses.len() <= MOST_ADDRESSES => {
            format!("TFGUARD_ALLOW={}", shell_word(addresses.join(",")))
        }
        None => format!("TFGUARD_ALLOW=plan:{}", verdict.bound_id()),
        Some(own) => format!("{}={}", own.name, shell_word(&own.value)),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// The repair and the skip, which lose nothing. `lead` shares their first line.
fn add_safe_ways(page: &mut Page, lead: &str, assessment: &Assessment, offers: &Offers, commands: &Commands) {
    let trial = offers
        .has_advice_to_try
        .then(|| "The advice can be tried on a copy of the state.".to_owned());
    let mut to_skip = format!("{lead} To apply the rest, and leave this as it is:");
    if let Some(offer) = move_offer(assessment, offers).or(trial) {
        let place = if commands.fix.is_some() {
            ""
        } else {
            ", in the root's directory and with its variables"
        };
        page.prose(&format!("{lead} {offer} Run{place}:"));
        page.verbatim("  ", &commands.fix_with(""));
        to_skip = "Or apply the rest, and leave this as it is:".to_owned();
    } else if commands.skip.is_none() {
        page.prose(lead);
    }
    follow_ups::add(page, assessment, commands, MOST_FOLLOW_UPS);
    if let Some(skip) = &commands.skip {
        page.prose(&to_skip);
        page.verbatim("  ", skip);
    }
}

fn add_ways(
    page: &mut Page,
    assessment: &Assessment,
    open: &OpenWays,
    pending: &[&Finding],
    commands: &Commands,
    command_for: &dyn Fn(Way) -> String,
) {
    let verdict = &assessment.verdict;
    let saveable: Vec<&Finding> = verdict.saveable().collect();
    let saves_all = open.ways.contains(&Way::Backup)
        && !saveable.is_empty()
        && verdict.unsaved().all(|finding| finding.can_be_saved);
    let what = match pending {
        _ if !destroys(pending.iter().copied()) || verdict.has_a_situation => "go ahead",
        [_] => "destroy it",
        _ => "destroy them",
    };
    let how = match open {
        OpenWays {
            must_be_combined: true, ..
        } => ", the policy needs a combination of these",
        OpenWays { ways, .. } if ways.len() > 1 => ", run one of these",
        _ => ", run",
    };
    page.prose(&format!("{}To {what} anyway{how}:", owner_warning(assessment, pending)));
    if saves_all {
        page.verbatim(
            "  ",
            &format!(
                "tfguard backup --for {} --data{}",
                verdict.plan_id, commands.backup_arguments
            ),
        );
    }
    open.ways.iter().for_each(|way| page.verbatim("  ", &command_for(*way)));
    let again = if assessment.plan.reading == Reading::Command {
        "run it"
    } else {
        "apply"
    };
    match (open.ways.contains(&Way::Confirm), open.ways.contains(&Way::Backup)) {
        (true, true) => page.prose(&format!(
            "approve takes a person at a terminal. After it or backup, {again} again."
        )),
        (true, false) => page.prose(&format!(
            "approve takes a person at a terminal. After it, {again} again."
        )),
        (false, true) => page.prose(&format!("After backup, {again} again within an hour.")),
        (false, false) => {}
    }
    if saves_all {
        page.prose(&format!(
            "Only --data saves the data: it takes a snapshot of {}.",
            names(&saveable)
        ));
    } else {
        if !saveable.is_empty() {
            page.prose(&format!(
                "At a terminal, the apply can save the data of {}.",
                names(&saveable)
            ));
        }
        add_data_warning(page, verdict, &BTreeSet::new());
    }
    if !commands.backup_arguments.is_empty() {
        page.prose("That -var-file stands for your variables, on this machine and for a day.");
    }
}

/// It pastes whatever is printed, so it is shown no override.
fn add_way_of_an_agent(page: &mut Page, assessment: &Assessment, open: &OpenWays) {
    if open.ways.contains(&Way::Confirm) {
        page.prose(&format!(
            "{AGENT} Stop, and ask a person to run this in their own terminal:"
        ));
        page.verbatim("  ", &format!("tfguard approve {}", assessment.verdict.plan_id));
    } else {
        page.prose(&format!("{AGENT} Stop, and ask a person."));
    }
}

fn add_remarks(page: &mut Page, assessment: &Assessment, pending: &[&Finding], remarks: &[&str]) {
    add_messages(page, pending);
    add_shortfalls(page, assessment, pending);
    remarks.iter().for_each(|remark| page.prose(remark));
    let forbidden: Vec<&Finding> = pending
        .iter()
        .copied()
        .filter(|finding| finding.accept.is_empty())
        .collect();
    if let Some(first) = forbidden.first() {
        let rule = first.rule_place.as_deref().unwrap_or_default();
        let what = if destroys(forbidden.iter().copied()) {
            "destroying"
        } else {
            "doing this to"
        };
        page.prose(&format!(
            "The policy forbids {what} {}, by any way ({rule}).",
            names(&forbidden)
        ));
    }
}

/// For scripts, and for coding agents that were not recognised. It comes before the override.
fn owner_warning(assessment: &Assessment, pending: &[&Finding]) -> &'static str {
    let is_grave = |finding: &&Finding| {
        finding.tier == Tier::Critical
            || finding.hazard.effect == Effect::Orphan
            || finding.hazard.effect.is_of_the_situation()
    };
    if pending.iter().any(is_grave)
        || assessment.offers().has_moves()
        || assessment.diagnosis.takes_most_of_the_state
        || assessment.plan.is_destroy_requested
    {
        "Only the person who owns this should go further; a coding agent has to ask them. "
    } else {
        ""
    }
}

/// A changed trigger is usually meant to replace something, so this only ever comes after the ways to go ahead.
fn add_adoption(page: &mut Page, offers: &Offers, commands: &Commands) {
    if let Some(adoption) = offers.adoption.as_ref().filter(|_| offers.kept_by_moves == 0) {
        page.prose(&format!("{} To rehearse that:", adoption_offer(adoption)));
        page.verbatim("  ", &commands.fix_with(""));
    }
}
