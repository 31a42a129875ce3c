//! This module makes the parts of a report that programs read: the causes, the repairs and the harms, as data.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::core::{ChangeId, Effect, Finding, Harm, Origin, Way};
use crate::detect::{Circumstance, words};
use crate::diagnosis::{Cause, Retype};
use crate::diff::Wording;
use crate::explain::{Assessment, Link, consequence};
use crate::model::{Address, Carry};
use crate::report::{Details, ReportedHarm};

pub fn of(assessment: &Assessment) -> Details {
    let Assessment {
        plan,
        run,
        verdict,
        diagnosis,
        links,
        ..
    } = assessment;
    let names = |objects: &[ChangeId]| {
        objects
            .iter()
            .map(|&object| plan.changes[object].name.clone())
            .collect_vec()
    };
    let pair = |from: &Address, to: &Address| [from, to].map(Address::to_string);
    let cause = |(_, cause): (_, &Cause)| json!({"kind": cause.kind, "roots": names(&cause.primaries), "consequences": names(&cause.consequences), "attribute": cause.attribute, "origin": cause.origin});
    let destroyed = assessment.destroyed().filter_map(|finding| finding.hazard.action());
    let left_out = run.narrowed.iter().flat_map(|narrowed| &narrowed.left_out);
    let takes_the_id =
        |finding: &Finding| finding.accept.contains(&Way::Env) && finding.override_envs.iter().all(Option::is_none);
    Details {
        situation: run
            .situation
            .iter()
            .map(|circumstance| describe_circumstance(assessment, circumstance))
            .collect(),
        causes: assessment.ranked_causes().into_iter().map(cause).collect(),
        moves: diagnosis.moves.iter().map(|step| pair(&step.from, &step.to)).collect(),
        candidates: diagnosis
            .candidates
            .iter()
            .flatten()
            .map(|(from, to)| pair(from, to))
            .collect(),
        ambiguous: names(
            &destroyed
                .filter(|&object| assessment.is_ambiguous(object))
                .collect_vec(),
        ),
        retypes: diagnosis.retypes.iter().map(describe_retype).collect(),
        transfers: describe_links(&links.given, "to_target"),
        arrivals: describe_links(&links.received, "from_target"),
        snapshots: verdict.saved().map(|finding| finding.hazard.label()).collect(),
        saveable: verdict.saveable().map(|finding| finding.hazard.label()).collect(),
        skipped: left_out
            .map(|(address, why)| json!({"address": address.to_string(), "why": why}))
            .collect(),
        readers: json!(run.readers),
        unchecked: assessment.unchecked.clone(),
        environment: assessment.state.environment.clone(),
        allow: (assessment.is_refused && !verdict.is_for_an_agent && verdict.pending().all(takes_the_id))
            .then(|| format!("plan:{}", verdict.bound_id())),
        looser: run.looser.clone(),
    }
}

/// Returns a finding's entries for the JSON's `hazards` list. A planned delete or replace has no entry of its own. If
/// another address manages the same real object, and so loses it too, that address gets an entry.
pub fn harms(assessment: &Assessment, finding: &Finding) -> Vec<ReportedHarm> {
    let (hazard, change) = (&finding.hazard, assessment.change(finding));
    let entry = |attribute: &str, reason| ReportedHarm {
        address: hazard.address_text.clone(),
        effect: hazard.effect,
        attribute: attribute.to_owned(),
        tier: finding.tier,
        allowed: assessment.verdict.allows(finding),
        reason,
        watch: None,
        source: None,
    };
    match &hazard.origin {
        Origin::Action(_) => {
            let attribute = if change.before["arn"].is_string() { "arn" } else { "id" };
            let loss = |survivor: &Address| ReportedHarm {
                address: survivor.to_string(),
                effect: Effect::Lose,
                ..entry(
                    attribute,
                    format!("it is the same object as {}, which is deleted", hazard.label()),
                )
            };
            hazard.survivor.iter().map(loss).collect()
        }
        Origin::Situation(_) => Vec::new(),
        Origin::Harms(_, harms) => {
            let wording = Wording::new(&assessment.plan, change);
            let describe = |harm: &Harm| ReportedHarm {
                watch: harm.watch.clone(),
                source: harm.source.clone(),
                ..entry(
                    &harm.attribute,
                    consequence(hazard, harm).unwrap_or_else(|| wording.harm(harm)),
                )
            };
            harms.iter().map(describe).collect()
        }
        Origin::Refresh { .. } => vec![entry("provider", hazard.description.concat())],
    }
}

fn describe_circumstance(Assessment { plan, verdict, .. }: &Assessment, circumstance: &Circumstance) -> Value {
    let objects = circumstance
        .objects(plan)
        .into_iter()
        .map(|id| plan.changes[id].label());
    json!({
        "kind": circumstance.effect(),
        "allowed": verdict.pending().all(|finding| finding.hazard.effect != circumstance.effect()),
        "objects": objects.collect_vec(),
        "reason": words::reason(circumstance),
    })
}

fn describe_retype(retype: &Retype) -> Value {
    let method = if retype.carry == Some(Carry::Moved) {
        "moved"
    } else {
        "import"
    };
    json!({"from": retype.from.to_string(), "to": retype.to.to_string(), "method": method, "import_id": retype.shown_id()})
}

fn describe_links(links: &[Link], target_key: &str) -> Vec<Value> {
    let entry =
        |link: &Link| json!({"from": link.from.to_string(), "to": link.to.to_string(), target_key: link.other_root});
    links.iter().filter(|link| link.is_proven).map(entry).collect()
}
