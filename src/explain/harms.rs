//! This module has the words for hazards other than Terraform's own delete, replace or forget: harmful updates and
//! creates, and orphans, which are objects that the refresh no longer finds.

use itertools::Itertools;

use crate::core::{Difference, Effect, Finding, Harm, Hazard, Keep, Origin};
use crate::detect::words;
use crate::diff::Wording;
use crate::explain::assessment::Assessment;
use crate::model::hcl_string;
use crate::report::Line;

/// Returns one line for a harmful change of a value: the difference, such as "retention_in_days: 365 → 1", its
/// consequence, and the id of the watch (the rule about that attribute) that found it.
fn harm_line(wording: &Wording, hazard: &Hazard, harm: &Harm) -> String {
    let difference = wording.harm(harm);
    let consequence = consequence(hazard, harm)
        .map(|text| format!("; {text}"))
        .unwrap_or_default();
    let id = harm.watch.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
    format!("{difference}{consequence}{id}")
}

/// Returns what follows from a harm. If the loss is only possible, it says that tfguard cannot tell.
pub fn consequence(hazard: &Hazard, harm: &Harm) -> Option<String> {
    let message = harm.message.clone();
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

/// Returns the lines that describe a finding's hazard. Terraform's own delete, replace or forget has none.
pub fn hazard_lines(assessment: &Assessment, finding: &Finding) -> Vec<String> {
    match &finding.hazard.origin {
        Origin::Situation(_) => assessment
            .run
            .situation
            .iter()
            .filter(|circumstance| circumstance.effect() == finding.hazard.effect)
            .map(words::reason)
            .collect(),
        Origin::Harms(_, harms) if finding.hazard.description.is_empty() => {
            let wording = Wording::new(&assessment.plan, assessment.change(finding));
            harms
                .iter()
                .map(|harm| harm_line(&wording, &finding.hazard, harm))
                .collect()
        }
        _ => finding.hazard.description.clone(),
    }
}

/// Returns how to keep what an update takes away: a sentence, and the lines to paste.
pub fn ways_to_keep(assessment: &Assessment, hazard: &Hazard) -> Vec<Line> {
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
    if lines.is_empty() {
        return Vec::new();
    }
    let block = change.address.local_name();
    let lead = match &hazard.harms()[0] {
        harm if harm.owner.is_some() => {
            format!("To keep both, declare all entries in one way, inline or separately, or put this in {block}:")
        }
        harm if harm.undoes_others_work => {
            format!("To keep it, add it to the configuration, or put this in {block}:")
        }
        _ => format!("To keep it, put this in {block}:"),
    };
    [Line::Prose(lead)]
        .into_iter()
        .chain(lines.into_iter().map(Line::Code))
        .collect()
}
