//! The end of a report: the repair, and the ways through the gate.

use std::collections::BTreeSet;

use super::page::Page;
use super::{Commands, causes};
use crate::engine::assessment::Case;
use crate::engine::policy::approval::Lapse;
use crate::engine::policy::verdict::{Finding, Outcome};
use crate::engine::policy::{Mode, Way};
use crate::engine::repair::adoption;
use crate::model::knowledge::Tier;
use crate::model::plan::Action;
use crate::sys::text::{counted, shell_word, some_of};

const MOST_CANDIDATES: usize = 3;

/// After an apply was refused. `pending` is what nothing has covered.
pub fn refusal(case: &Case, pending: &[&Finding], commands: &Commands, remarks: &[String]) -> String {
    let mut page = Page::default();
    if preamble(&mut page, case, pending, commands, remarks) {
        let mut ways = Vec::new();
        let covered = |way: Way| pending.iter().filter(|finding| finding.accept.contains(&way)).count();
        let needs_several = Way::ALL.into_iter().all(|way| covered(way) < pending.len());
        for way in
            Way::ALL.into_iter().filter(|&way| covered(way) == pending.len() || needs_several && covered(way) > 0)
        {
            ways.push(match way {
                Way::Confirm => ("run the apply in a terminal, and type the confirmation", None),
                Way::Env => (
                    "override the guard for this plan:",
                    Some(format!("{} {}", assignments(case), commands.apply.as_deref().unwrap_or("terraform apply"))),
                ),
                Way::Backup => (
                    "back up the state, then apply again within an hour:",
                    Some(format!("tfguard backup --for {}{}", case.verdict.plan_id, commands.backup_arguments)),
                ),
            });
        }
        let how = if needs_several {
            ", the policy needs a combination of these"
        } else if ways.len() > 1 {
            ", do one of these"
        } else {
            ""
        };
        page.prose(&format!(
            "Nothing was changed. To destroy {} anyway{how}:",
            if pending.len() == 1 { "it" } else { "them" }
        ));
        for (way, command) in ways {
            page.verbatim("- ", way);
            command.iter().for_each(|command| page.verbatim("    ", command));
        }
        if !commands.backup_arguments.is_empty() {
            page.prose("That -var-file stands for your variables, on this machine and for a day.");
        }
    } else {
        page.prose("Nothing was changed.");
    }
    data_warning(case).iter().for_each(|warning| page.prose(warning));
    add_adoption(&mut page, case, commands);
    page.finish()
}

/// After `check`.
pub fn forecast(case: &Case, commands: &Commands) -> String {
    let mut page = Page::default();
    let pending: Vec<&Finding> = case.verdict.pending().collect();
    match case.verdict.outcome() {
        Outcome::Clear => return String::new(),
        Outcome::Allowed => page.prose(&format!("An apply would go on: {}.", allowance(case))),
        Outcome::Refused if !preamble(&mut page, case, &pending, commands, &[]) => {
            page.prose("An apply would be refused.")
        }
        Outcome::Refused if pending.iter().all(|finding| finding.accept.contains(&Way::Env)) => {
            page.prose("An apply would be refused. To approve exactly this destruction:");
            page.verbatim("  ", &assignments(case));
        }
        Outcome::Refused => page.prose("An apply would be refused, and the policy accepts no override for it."),
    }
    data_warning(case).iter().for_each(|warning| page.prose(warning));
    add_adoption(&mut page, case, commands);
    page.finish()
}

/// What can be typed at the gate. `phrase` is absent where the policy accepts no confirmation.
pub fn choices(case: &Case, phrase: Option<&str>, can_repair: bool) -> String {
    let mut page = Page::default();
    messages(&mut page, &case.verdict.pending().collect::<Vec<_>>());
    data_warning(case).iter().for_each(|warning| page.prose(warning));
    page.gap();
    // Tools that drive a pty wait for these words. Their `yes` is turned down, where another prompt would hang them.
    page.prose("Do you want to perform these actions? Here 'yes' is not enough. Type:");
    let only_adopts = repair_offer(case).is_none() && case.diagnosis.candidates.is_empty();
    if can_repair && !only_adopts {
        let offer = repair_offer(case).unwrap_or_default();
        page.hanging(
            "  fix     ",
            "          ",
            &format!("rehearse a repair; nothing changes until you agree. {offer}"),
        );
    }
    page.verbatim("  Enter   ", "abort");
    page.verbatim("  list    ", "number the objects; a number or an address shows its details");
    if let Some(phrase) = phrase {
        page.prose("or, to destroy:");
        page.verbatim("  ", phrase);
    }
    if let Some(offer) = adoption_offer(case).filter(|_| can_repair && only_adopts) {
        page.prose(&format!("{offer} Type fix to rehearse that."));
    }
    page.finish()
}

pub fn allowance(case: &Case) -> &'static str {
    let is_warned = case.verdict.mode == Mode::Warn && case.verdict.gated().any(|finding| !finding.overridden);
    if is_warned { "the policy has mode = \"warn\"" } else { "an override covers it" }
}

pub fn data_warning(case: &Case) -> Option<&'static str> {
    case.verdict.critical().next().map(|_| "A backup saves the state, not the data: what is lost above stays lost.")
}

/// The variables that open the `env` way for exactly this plan.
pub fn assignments(case: &Case) -> String {
    let needed: BTreeSet<_> = case
        .verdict
        .gated()
        .filter(|finding| finding.accept.contains(&Way::Env))
        .flat_map(|finding| &finding.override_envs)
        .collect();
    let words = needed.into_iter().map(|assignment| match assignment {
        None => format!("TFGUARD_ALLOW=plan:{}", case.verdict.unspent_id),
        Some(own) => format!("{}={}", own.name, shell_word(&own.value)),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// One sentence on what moves could keep, if anything.
pub fn repair_offer(case: &Case) -> Option<String> {
    let kept = case.verdict.gated().filter(|finding| case.diagnosis.kept_by_moves.contains(&finding.change)).count();
    let amount = match case.verdict.gated().count() {
        1 => "it".to_owned(),
        2 if kept == 2 => "both".to_owned(),
        all if all == kept => format!("all {all}"),
        all => format!("{kept} of the {all}"),
    };
    (kept > 0).then(|| format!("This looks like an accident: moves can keep {amount}."))
}

/// A changed trigger is usually meant to replace something, so this only ever comes after the ways to go ahead.
pub fn adoption_offer(case: &Case) -> Option<String> {
    let candidates = adoption::candidates(case);
    let offer =
        format!("Only if nothing needs replacing, the state can adopt the new {}.", candidates.first()?.attribute);
    let adopting: BTreeSet<&String> = candidates.iter().map(|candidate| &candidate.change.name).collect();
    let causes = case.diagnosis.causes.iter().filter(|cause| adopting.contains(&causes::first(case, cause).name));
    let spared = causes.flat_map(|cause| cause.objects()).map(|object| &case.plan.changes[object]);
    Some(match &adoption::provisioners(&case.plan, spared)[..] {
        [] => offer,
        skipped => format!("{offer} These provisioners would then not run: {}.", some_of(skipped, 3)),
    })
}

fn add_adoption(page: &mut Page, case: &Case, commands: &Commands) {
    if let Some(offer) = adoption_offer(case).filter(|_| repair_offer(case).is_none()) {
        page.gap();
        page.prose(&format!("{offer} To rehearse that:"));
        page.verbatim("  ", &commands.fix_with(""));
    }
}

/// The commands that would make the moves which only the user can vouch for.
pub fn candidate_moves(case: &Case, commands: &Commands, most: usize) -> String {
    let mut page = Page::default();
    add_candidates(&mut page, case, commands, most);
    page.finish()
}

fn add_candidates(page: &mut Page, case: &Case, commands: &Commands, most: usize) {
    let groups = &case.diagnosis.candidates;
    if groups.is_empty() {
        return;
    }
    page.prose("Only you can know whether this is a rename. Where it is the same object, run:");
    for group in groups.iter().take(most) {
        let flags: String =
            group.iter().map(|(from, to)| format!(" --move {}", shell_word(format!("{from}={to}")))).collect();
        page.verbatim("  ", &commands.fix_with(&flags));
    }
    if groups.len() > most {
        page.indented("  ", &format!("… and {} more, which `tfguard fix` lists", groups.len() - most));
    }
    page.gap();
}

/// Returns whether there is any way through.
fn preamble(page: &mut Page, case: &Case, pending: &[&Finding], commands: &Commands, remarks: &[String]) -> bool {
    let names = |findings: &[&Finding]| some_of(findings.iter().map(|finding| case.change(finding).label()), 5);
    let has_advice = case
        .diagnosis
        .causes
        .iter()
        .any(|cause| cause.source.as_ref().is_some_and(|source| source.restoring.is_some()));
    let offer =
        repair_offer(case).or_else(|| has_advice.then(|| "The advice can be tried on a copy of the state.".to_owned()));
    if let Some(offer) = offer {
        page.prose(&format!("{offer} Run{}:", if commands.fix.is_some() { "" } else { ", in the root's directory" }));
        page.verbatim("  ", &commands.fix_with(""));
        page.gap();
    }
    add_candidates(page, case, commands, MOST_CANDIDATES);
    messages(page, pending);
    let gated = case.verdict.gated().count();
    if pending.len() < gated {
        page.prose(&format!(
            "Consent covers {} of {}. Not covered: {}.",
            gated - pending.len(),
            counted(gated, "object"),
            names(pending)
        ));
    }
    for selector in &case.verdict.idle_selectors {
        let why = if selector.starts_with("plan:") {
            format!(", whose id is {}", case.verdict.plan_id)
        } else {
            String::new()
        };
        page.prose(&format!("TFGUARD_ALLOW: {selector} matches nothing in this plan{why}."));
    }
    for (place, lapse) in &case.verdict.lapsed {
        let why = match lapse {
            Lapse::Spent => "is spent: it has been used on this state, and another apply has followed".to_owned(),
            Lapse::Ended(until) => format!("ended on {until}"),
            Lapse::OtherWorkspace if case.workspace.is_none() => {
                "is for a workspace, and this plan's is not known".to_owned()
            }
            Lapse::OtherWorkspace => "is for another workspace".to_owned(),
        };
        page.prose(&format!("The approval of this plan in {place} {why}."));
    }
    for selector in &case.verdict.broad_selectors {
        page.prose(&format!(
            "TFGUARD_ALLOW: {selector} does not cover critical objects. Name them by type, address or plan id."
        ));
    }
    remarks.iter().for_each(|remark| page.prose(remark));
    churn_rule(page, case, pending);
    let forbidden: Vec<&Finding> = pending.iter().copied().filter(|finding| finding.accept.is_empty()).collect();
    if let Some(first) = forbidden.first() {
        page.prose(&format!(
            "The policy forbids destroying {}, by any way ({}).",
            names(&forbidden),
            first.rule_place.as_deref().unwrap_or_default()
        ));
    }
    page.gap();
    forbidden.is_empty()
}

fn messages(page: &mut Page, pending: &[&Finding]) {
    let messages: BTreeSet<&str> = pending.iter().filter_map(|finding| finding.message.as_deref()).collect();
    messages.into_iter().flat_map(str::lines).for_each(|line| page.hanging("Policy: ", "        ", line));
}

fn churn_rule(page: &mut Page, case: &Case, pending: &[&Finding]) {
    let resource_type = |finding: &&Finding| case.change(finding).address.resource_type.clone();
    let is_churn = |finding: &&Finding| {
        finding.action == Action::Replace
            && finding.tier == Tier::Guarded
            && finding.rule_place.is_none()
            && case.change(finding).address.knowledge().is_churn()
    };
    if pending.iter().all(is_churn) && case.diagnosis.moves.is_empty() {
        let types: BTreeSet<String> = pending.iter().map(|finding| format!("\"{}\"", resource_type(finding))).collect();
        page.prose("If such replacements are routine here, put this in .tfguard.toml:");
        let selectors = format!("match = [{}]", types.into_iter().collect::<Vec<_>>().join(", "));
        ["[[rule]]", &selectors, "actions = [\"replace\"]", "tier = \"routine\""]
            .iter()
            .for_each(|line| page.verbatim("  ", line));
    }
}
