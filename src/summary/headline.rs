//! This module writes a report's first line, and the one-line notices about what passes without consent.

use std::collections::BTreeSet;
use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::core::{Effect, Finding, Hazard, Mode, Overrides, Policy, Tier, count_objects};
use crate::detect::{LeftOut, Narrowed, Reader, words};
use crate::explain::{Assessment, Link, hazard_lines};
use crate::model::{Address, counted, some_of};

/// A line lists at most this many names, which is enough to recognise the change by.
const MOST_NAMES: usize = 3;
const MOST_LEFT_OUT: usize = 10;

/// Returns a report's headline, such as "in prod, this plan destroys 3 objects". It counts the objects that need
/// consent, as the confirmation phrase does, or else those that the policy lets pass. If something is wrong with the
/// run itself, such as its var-file or account, the headline says that instead of a count.
pub fn summary(assessment: &Assessment) -> String {
    let text = match assessment.situation().first() {
        Some((circumstance, _)) if circumstance.mixed_environments().is_some() => {
            return words::headline(circumstance);
        }
        Some((circumstance, _)) => words::headline(circumstance),
        None => of_the_losses(assessment),
    };
    match assessment
        .state
        .in_short()
        .filter(|_| assessment.verdict.gated().next().is_some())
    {
        Some(place) => format!("in {place}, {text}"),
        None => text,
    }
}

fn of_the_losses(assessment: &Assessment) -> String {
    let gated: Vec<&Finding> = assessment.verdict.losses().collect();
    match (&gated[..], routine_actions(assessment)) {
        _ if gated.iter().any(|finding| finding.hazard.stands_for.is_some()) => {
            "this plan cannot be read, so it may lose anything that it changes".to_owned()
        }
        ([], None) => "this plan destroys nothing".to_owned(),
        ([], Some(routine)) => format!("this plan {routine}"),
        (gated, _) => format!("this {} {}", assessment.plan.noun(), gated_actions(assessment, gated)),
    }
}

/// Returns the state and its account, such as "s3 acme-tfstate/prod/data.tfstate, account 111122223333".
/// It returns `None` if the state is not known, as for plan JSON, which names none.
pub fn place(assessment: &Assessment) -> Option<String> {
    let name = assessment.state.name.clone()?;
    Some(
        assessment
            .plan
            .account()
            .map_or(name.clone(), |account| format!("{name}, {account}")),
    )
}

pub fn after_a_repair(lead: &dyn Display, assessment: &Assessment, is_targeted: bool) -> String {
    format!(
        "{lead}: {}{}.",
        if is_targeted { "without your -target, " } else { "" },
        summary(assessment)
    )
}

fn gated_actions(assessment: &Assessment, gated: &[&Finding]) -> String {
    let all = count_objects(gated.iter().copied());
    let critical = count_objects(assessment.verdict.critical());
    let counts = counts_by_verb(gated);
    let objects = match (all, critical) {
        (_, 0) => counted(all, "object"),
        _ if all == critical => counted(all, "critical object"),
        _ => format!("{all} objects, {critical} of them critical"),
    };
    match &counts[..] {
        [(verb, _)] => format!("{verb} {objects}"),
        _ => {
            let amount = |index: usize, count: usize| {
                if index == 0 {
                    counted(count, "object")
                } else {
                    count.to_string()
                }
            };
            counts
                .iter()
                .enumerate()
                .map(|(index, (verb, count))| format!("{verb} {}", amount(index, *count)))
                .join(" and ")
        }
    }
}

/// Returns what is destroyed or forgotten without consent, if anything is.
/// An example is "destroys 7 objects that the policy lets pass: a, b, c and 4 more".
pub fn routine_actions(assessment: &Assessment) -> Option<String> {
    // Objects that need consent because the run itself is wrong, as with a wrong var-file, have a line of their own.
    // They are not counted here.
    let listed: HashSet<&Address> = assessment
        .verdict
        .gated()
        .filter(|finding| finding.hazard.effect.is_of_the_situation())
        .map(|finding| &finding.hazard.address)
        .collect();
    let is_routine = |finding: &&Finding| {
        finding.tier == Tier::Routine && finding.hazard.harms().is_empty() && !listed.contains(&finding.hazard.address)
    };
    let routine: Vec<&Finding> = assessment.verdict.findings.iter().filter(is_routine).collect();
    let counts = counts_by_verb(&routine);
    let ((verb, count), others) = counts.split_last()?;
    let others: String = others
        .iter()
        .map(|(verb, count)| format!("{verb} {count} and "))
        .collect();
    let names = some_of(routine.iter().map(|finding| finding.hazard.label()), MOST_NAMES);
    Some(format!(
        "{others}{verb} {} that the policy lets pass: {names}",
        counted(*count, "object")
    ))
}

/// Returns one line for each thing that passes but is worth knowing, such as an update that stops a service or turns
/// off a protection, the objects that a skip leaves out, or a check that could not run.
pub fn notices(assessment: &Assessment) -> Vec<String> {
    notices_but_for(assessment, None)
}

/// Returns the notices, except those about findings with this `effect`.
pub fn notices_but_for(assessment: &Assessment, effect: Option<Effect>) -> Vec<String> {
    let passing = assessment
        .verdict
        .findings
        .iter()
        .filter(|finding| finding.tier == Tier::Routine && Some(finding.hazard.effect) != effect);
    let mut passing: Vec<&Finding> = passing.filter(|finding| !finding.hazard.harms().is_empty()).collect();
    passing.sort_by_key(|finding| (finding.hazard.effect, !finding.hazard.holds_critical_data));
    // Findings with the same text share a line, so that two hundred uploads which may overwrite something are told
    // once.
    let mut alike: Vec<(String, Vec<String>)> = Vec::new();
    let mut places = HashMap::default();
    for finding in passing {
        let text = hazard_lines(assessment, finding).join(". ");
        let place = *places.entry(text.clone()).or_insert(alike.len());
        if place == alike.len() {
            alike.push((text, Vec::new()));
        }
        alike[place].1.push(finding.hazard.label());
    }
    let notice = |(text, labels): (String, Vec<String>)| format!("{}: {text}", some_of(labels, MOST_NAMES));

    let looser = assessment.run.looser.join("; ");
    (assessment.run.narrowed.iter().map(left_out))
        .chain(
            (!looser.is_empty())
                .then(|| format!("the policy is looser than at the base, so the plan is judged by both: {looser}")),
        )
        .chain(readers(assessment))
        .chain(arrivals(assessment))
        .chain(unread_files(assessment))
        .chain(assessment.unchecked.iter().cloned())
        .chain(alike.into_iter().map(notice))
        .collect()
}

/// Returns what a plan leaves out after a skip, and why. An example is
/// "left out, as skipped: a; as dependent on that: b, c".
pub fn left_out(narrowed: &Narrowed) -> String {
    let by_reason = narrowed
        .left_out
        .iter()
        .map(|(address, why)| (*why, address))
        .into_group_map();
    let part = |(why, objects): (LeftOut, Vec<&Address>)| {
        let reason = match why {
            LeftOut::Skipped => "skipped",
            LeftOut::Dependent => "dependent on that",
            LeftOut::Needed => "still needed by that",
            LeftOut::Successor => "its new address",
            LeftOut::Rival => "able to overwrite or delete what is skipped",
            LeftOut::Output => "sharing an output with that",
        };
        format!(
            "as {reason}: {}",
            some_of(objects.iter().map(ToString::to_string), MOST_LEFT_OUT)
        )
    };
    format!("left out, {}", by_reason.into_iter().sorted().map(part).join("; "))
}

/// Returns lines about the other roots that read an output which this plan takes away.
/// An example is "apps/web reads the output vpc_id, which this plan removes".
fn readers(Assessment { plan, run, .. }: &Assessment) -> Vec<String> {
    let by_outputs = run
        .readers
        .iter()
        .into_group_map_by(|reader| (!reader.certain, &reader.outputs));
    let line = |((is_doubtful, outputs), readers): ((bool, &BTreeSet<String>), Vec<&Reader>)| {
        let verb = match readers.len() {
            _ if is_doubtful => "may read",
            1 => "reads",
            _ => "read",
        };
        let is_removed = outputs.iter().all(|name| plan.removed_outputs.contains(name));
        format!(
            "{} {verb} the output {}, {}",
            some_of(readers.iter().map(|reader| &reader.root), MOST_LEFT_OUT),
            some_of(outputs, MOST_NAMES),
            if is_removed {
                "which this plan removes"
            } else {
                "whose source this plan destroys"
            }
        )
    };
    by_outputs
        .into_iter()
        .sorted_by_key(|(key, _)| *key)
        .map(line)
        .collect()
}

fn unread_files(assessment: &Assessment) -> Option<String> {
    let files: Vec<&String> = assessment
        .verdict
        .gated()
        .filter_map(|finding| finding.hazard.unread_file.as_ref())
        .unique()
        .collect();
    (!files.is_empty()).then(|| {
        format!(
            "{} cannot be read, so every rule that a moved block there could carry holds, and nothing is disposable",
            some_of(files, MOST_NAMES)
        )
    })
}

/// Returns a line for each other root that still holds, or may hold, what this plan creates.
fn arrivals(assessment: &Assessment) -> Vec<String> {
    let by_root = assessment
        .links
        .received
        .iter()
        .chunk_by(|link| (&link.other_root, link.is_proven));
    let line = |((root, is_proven), links): ((&String, bool), _)| {
        let names = some_of(Iterator::map(links, |link: &Link| link.to.to_string()), MOST_NAMES);
        let holds = if is_proven {
            "still holds, and would delete"
        } else {
            "may still hold"
        };
        format!(
            "this plan creates {names}, which {root} {holds}. Run `tfguard fix` on both roots before applying either"
        )
    };
    by_root.into_iter().map(line).collect()
}

/// Returns each verb, such as "destroys", with the number of findings that it describes. The worst verb comes first.
fn counts_by_verb(findings: &[&Finding]) -> Vec<(&'static str, usize)> {
    let mut hazards: Vec<&Hazard> = findings.iter().map(|finding| &finding.hazard).collect();
    hazards.sort_by_key(|hazard| {
        (
            !hazard.effect.destroys(),
            hazard.effect == Effect::PossibleLoss,
            hazard.forgets_the_old_object,
            hazard.effect,
        )
    });
    hazards
        .into_iter()
        .map(verb)
        .dedup_with_count()
        .map(|(count, verb)| (verb, count))
        .collect()
}

pub fn verb(hazard: &Hazard) -> &'static str {
    match hazard.effect {
        _ if hazard.forgets_the_old_object => "replaces and forgets",
        Effect::Lose if hazard.only_drops_entries() => "removes entries from",
        Effect::Revert if hazard.default_tier != Tier::Routine => "lowers the capacity of",
        effect => effect.verb(),
    }
}

/// Returns the line in which `tfguard doctor` says where the policy comes from, and what locks or loosens it.
pub fn policy(policy: &Policy, overrides: &Overrides) -> String {
    let files = &policy.files;
    let source = if files.is_empty() {
        "the default policy applies here".to_owned()
    } else {
        format!("the policy here comes from {}", files.join(", "))
    };
    let mode = if policy.mode == Mode::Warn {
        "; it only warns"
    } else {
        ""
    };
    let allowed = some_of(overrides.allow.iter().map(|selector| &selector.text), 5);
    let standing = if allowed.is_empty() {
        allowed
    } else {
        format!("; TFGUARD_ALLOW is set to {allowed}")
    };
    let locks: String = policy
        .locked_files
        .iter()
        .map(|file| format!("; {file} is locked, so no other file can ask for less"))
        .collect();
    format!("{source}{locks}{mode}{standing}")
}
