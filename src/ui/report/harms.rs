//! The words for hazards that are no action of Terraform's: harmful updates and creates, and orphans.

use itertools::Itertools;

use crate::engine::{Assessment, Difference, Displacement, Finding, Harm, Hazard, Keep, Origin};
use crate::model::{Effect, GeneralRule, OutlinedAction, UnreadPlan};
use crate::sys::{hcl_string, shorten, some_of};
use crate::ui::report::situation;
use crate::ui::report::wording::Wording;

const LONGEST_CAUSE: usize = 300;
const MOST_NAMES: usize = 20;

/// "retention_in_days: 365 → 1", and what follows from it.
fn harm_line(wording: &Wording, hazard: &Hazard, harm: &Harm) -> String {
    let difference = wording.harm(harm);
    let consequence = consequence(hazard, harm)
        .map(|text| format!("; {text}"))
        .unwrap_or_default();
    let id = harm.watch.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
    format!("{difference}{consequence}{id}")
}

pub fn consequence(hazard: &Hazard, harm: &Harm) -> Option<String> {
    let general = harm.watch.as_deref().and_then(|id| id.parse().ok());
    let message = match (general, &harm.owner) {
        (_, Some(owner)) => Some(format!("{owner} declares it, so the two resources undo each other")),
        (Some(GeneralRule::ForeignEntry), _) if hazard.effect == Effect::PossibleLoss => {
            Some("what was added outside Terraform stays".to_owned())
        }
        (Some(GeneralRule::ForeignEntry), _) => Some("added outside Terraform, or by another state".to_owned()),
        (Some(GeneralRule::SetBack), _) if harm.tier.is_some() => {
            Some("lowers capacity that was raised elsewhere".to_owned())
        }
        (Some(GeneralRule::SetBack), _) => Some("sets back a change made elsewhere".to_owned()),
        (Some(GeneralRule::BlankedSecret), _) => {
            Some("a sensitive value becomes empty, as when a TF_VAR_ variable is not set".to_owned())
        }
        _ => harm.message.clone(),
    };
    if hazard.effect != Effect::PossibleLoss {
        return message;
    }
    let because = match harm.difference {
        Difference::Value { after: Some(_), .. } => "does not know the unit, so it ",
        _ => "",
    };
    Some(format!(
        "tfguard {because}cannot tell whether {}",
        message.as_deref().unwrap_or("data is lost")
    ))
}

pub fn orphan_reason(displacement: &Displacement) -> String {
    let Displacement { stored, planned, .. } = displacement;
    if displacement.was_deleted {
        let next = if displacement.is_settled {
            "has left the configuration too"
        } else {
            "would be created again, empty"
        };
        return format!("it was deleted outside Terraform, and {next}");
    }
    let lead = "the refresh no longer finds it, so the apply would stop tracking it";
    match (stored.to_string(), planned.to_string()) {
        (was, _) if was.is_empty() => lead.to_owned(),
        (was, is) if is.is_empty() => format!("{lead}. It was in {was}"),
        (was, is) => format!("{lead}. It was in {was}; this plan looks in {is}"),
    }
}

/// One line for each thing that there is to say; none for an action of Terraform's.
pub fn hazard_lines(assessment: &Assessment, finding: &Finding) -> Vec<String> {
    if let Some(unread) = &assessment.plan.unread {
        return unread_lines(unread);
    }
    match &finding.hazard.origin {
        Origin::Action(_) => Vec::new(),
        Origin::Situation(_) => assessment
            .plan
            .situation
            .iter()
            .filter(|circumstance| circumstance.effect() == finding.hazard.effect)
            .map(situation::reason)
            .collect(),
        Origin::Watches(_, harms) => {
            let wording = Wording::new(&assessment.plan, assessment.change(finding));
            harms
                .iter()
                .map(|harm| harm_line(&wording, &finding.hazard, harm))
                .collect()
        }
        Origin::Refresh { displacement, .. } => vec![orphan_reason(displacement)],
    }
}

fn unread_lines(unread: &UnreadPlan) -> Vec<String> {
    let mut lines = vec![shorten(
        &unread
            .why
            .split_whitespace()
            .filter(|word| !["╷", "│", "╵"].contains(word))
            .join(" "),
        LONGEST_CAUSE,
    )];
    let Some(outline) = &unread.outline else {
        return [
            lines,
            vec!["The saved plan does not show what it deletes either. Each new plan gets another id, so confirm it at a terminal, or save it with -out".to_owned()],
        ]
        .concat();
    };
    for (step, verb) in [
        (OutlinedAction::Delete, "deletes"),
        (OutlinedAction::Replace, "replaces"),
        (OutlinedAction::Other, "may remove"),
        (OutlinedAction::Update, "updates"),
    ] {
        let objects = outline.iter().filter(|object| object.step == step);
        let critical_first =
            objects.sorted_by_key(|object| (!object.address.knowledge().is_critical(), &object.address));
        let names = some_of(critical_first.map(|object| &object.name), MOST_NAMES);
        lines.extend((!names.is_empty()).then(|| format!("It {verb} {names}")));
    }
    lines
}

/// How to keep what an update takes away: a sentence, and the lines to paste.
pub fn ways_to_keep(assessment: &Assessment, hazard: &Hazard) -> Option<(String, Vec<String>)> {
    let change = hazard.change(&assessment.plan);
    let (mut lines, mut ignored) = (Vec::new(), Vec::new());
    for keep in hazard.harms().iter().filter_map(|harm| harm.keep.as_ref()).unique() {
        match keep {
            Keep::Line(line) => lines.push(line.clone()),
            Keep::Ignoring { path, key: Some(key) } if !assessment.plan.secrets.hide_key(key) => {
                ignored.push(format!("{path}[{}]", hcl_string(key)))
            }
            Keep::Ignoring { path, .. } => ignored.push(path.clone()),
        }
    }
    if !ignored.is_empty() {
        lines.push(format!(
            "lifecycle {{ ignore_changes = [{}] }}",
            ignored.iter().unique().join(", ")
        ));
    }
    let block = change.address.local_name();
    let lead = match hazard.harms().first()? {
        harm if harm.owner.is_some() => {
            format!("To keep both, declare all entries in one way, inline or separately, or put this in {block}:")
        }
        harm if harm.undoes_others_work() => {
            format!("To keep it, add it to the configuration, or put this in {block}:")
        }
        _ => format!("To keep it, put this in {block}:"),
    };
    (!lines.is_empty()).then_some((lead, lines))
}
