//! The machine-readable results. Keys are only ever added.

use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{Assessment, CauseKind, Finding, Link, Outcome, Retype};
use crate::model::{Address, Carry, ChangeId, Circumstance, Effect, Harm, Origin, PlanId, Reader, Tier};
use crate::ui::report::harms::consequence;
use crate::ui::report::situation;
use crate::ui::report::wording::Wording;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    format_version: u32,
    target: &'a str,
    state: Option<&'a str>,
    account: Option<String>,
    plan_id: &'a PlanId,
    verdict: Outcome,
    changes: Vec<ChangeJson<'a>>,
    hazards: Vec<HazardJson<'a>>,
    situation: Vec<Value>,
    causes: Vec<CauseJson<'a>>,
    moves: Vec<[String; 2]>,
    candidates: Vec<[String; 2]>,
    ambiguous: Vec<&'a str>,
    retypes: Vec<Value>,
    transfers: Vec<Value>,
    arrivals: Vec<Value>,
    snapshots: Vec<String>,
    saveable: Vec<String>,
    skipped: Vec<Value>,
    readers: &'a [Reader],
    unchecked: &'a [String],
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    address: &'a str,
    deposed: Option<&'a str>,
    action: Effect,
    tier: Tier,
    allowed: bool,
}

#[derive(Serialize)]
struct HazardJson<'a> {
    address: String,
    effect: Effect,
    attribute: &'a str,
    tier: Tier,
    allowed: bool,
    reason: String,
    watch: Option<&'a str>,
    source: Option<&'a str>,
}

#[derive(Serialize)]
struct CauseJson<'a> {
    kind: CauseKind,
    roots: Vec<&'a str>,
    consequences: Vec<&'a str>,
    attribute: Option<&'a str>,
    origin: &'a [String],
}

pub fn render(target: &str, assessment: &Assessment) -> String {
    let names = |objects: &[ChangeId]| {
        objects
            .iter()
            .map(|&object| assessment.plan.changes[object].name.as_str())
            .collect()
    };
    let actions = assessment
        .verdict
        .findings
        .iter()
        .filter(|finding| finding.hazard.action().is_some());
    let changes = actions.map(|finding| {
        let change = assessment.change(finding);
        ChangeJson {
            address: &change.name,
            deposed: change.deposed.as_deref(),
            action: finding.hazard.effect,
            tier: finding.tier,
            allowed: assessment.verdict.allows(finding),
        }
    });
    let causes = assessment.ranked_causes().into_iter().map(|(_, cause)| CauseJson {
        kind: cause.kind,
        roots: names(&cause.primaries),
        consequences: names(&cause.consequences),
        attribute: cause.attribute.as_deref(),
        origin: &cause.origin,
    });
    let destroyed = assessment.destroyed().filter_map(|finding| finding.hazard.action());
    let ambiguous: Vec<ChangeId> = destroyed.filter(|&object| assessment.is_ambiguous(object)).collect();
    let diagnosis = &assessment.diagnosis;
    let pair = |from: &Address, to: &Address| [from, to].map(Address::to_string);
    let report = Report {
        readers: &assessment.run.readers,
        unchecked: &assessment.unchecked,
        format_version: FORMAT_VERSION,
        target,
        state: assessment.state.name.as_deref(),
        account: assessment.plan.account(),
        plan_id: &assessment.verdict.plan_id,
        verdict: assessment.verdict.outcome(),
        changes: changes.collect(),
        hazards: assessment
            .verdict
            .findings
            .iter()
            .flat_map(|finding| other_hazards(assessment, finding))
            .collect(),
        situation: assessment
            .run
            .situation
            .iter()
            .map(|circumstance| situation(assessment, circumstance))
            .collect(),
        causes: causes.collect(),
        moves: diagnosis.moves.iter().map(|step| pair(&step.from, &step.to)).collect(),
        candidates: diagnosis
            .candidates
            .iter()
            .flatten()
            .map(|(from, to)| pair(from, to))
            .collect(),
        retypes: assessment.diagnosis.retypes.iter().map(retype).collect(),
        transfers: links(&assessment.links.given, "to_target"),
        arrivals: links(&assessment.links.received, "from_target"),
        snapshots: assessment
            .verdict
            .saved()
            .map(|finding| finding.hazard.label())
            .collect(),
        saveable: assessment
            .verdict
            .saveable()
            .map(|finding| finding.hazard.label())
            .collect(),
        skipped: (assessment.run.narrowed.iter().flat_map(|narrowed| &narrowed.left_out))
            .map(|(address, why)| json!({"address": address.to_string(), "why": why}))
            .collect(),
        ambiguous: names(&ambiguous),
    };
    serde_json::to_string(&report).expect("a report has only string keys")
}

fn situation(assessment: &Assessment, circumstance: &Circumstance) -> Value {
    let (kind, plan) = (circumstance.effect(), &assessment.plan);
    json!({
        "kind": kind,
        "allowed": assessment.verdict.pending().all(|finding| finding.hazard.effect != kind),
        "objects": circumstance.objects(plan).into_iter().map(|id| plan.changes[id].label()).collect::<Vec<_>>(),
        "reason": situation::reason(circumstance),
    })
}

fn retype(retype: &Retype) -> Value {
    let method = if retype.carry == Some(Carry::Moved) {
        "moved"
    } else {
        "import"
    };
    json!({"from": retype.from.to_string(), "to": retype.to.to_string(), "method": method, "import_id": retype.shown_id()})
}

fn links(links: &[Link], target_key: &str) -> Vec<Value> {
    let entry =
        |link: &Link| json!({"from": link.from.to_string(), "to": link.to.to_string(), target_key: link.other_root});
    links.iter().filter(|link| link.is_proven).map(entry).collect()
}

fn other_hazards<'a>(assessment: &Assessment, finding: &'a Finding) -> Vec<HazardJson<'a>> {
    let entry = |attribute, reason| HazardJson {
        address: finding.hazard.address_text.clone(),
        effect: finding.hazard.effect,
        attribute,
        tier: finding.tier,
        allowed: assessment.verdict.allows(finding),
        reason,
        watch: None,
        source: None,
    };
    let wording = Wording::new(&assessment.plan, assessment.change(finding));
    let reason = |harm: &Harm| consequence(&finding.hazard, harm).unwrap_or_else(|| wording.harm(harm));
    match &finding.hazard.origin {
        Origin::Action(_) => {
            let attribute = if assessment.change(finding).before["arn"].is_string() {
                "arn"
            } else {
                "id"
            };
            let loss = |survivor: &Address| HazardJson {
                address: survivor.to_string(),
                effect: Effect::Lose,
                ..entry(
                    attribute,
                    format!("it is the same object as {}, which is deleted", finding.hazard.label()),
                )
            };
            finding.hazard.survivor.iter().map(loss).collect()
        }
        Origin::Situation(_) => Vec::new(),
        Origin::Harms(_, harms) => harms
            .iter()
            .map(|harm| HazardJson {
                watch: harm.watch.as_deref(),
                source: harm.source.as_deref(),
                ..entry(&harm.attribute, reason(harm))
            })
            .collect(),
        Origin::Refresh { .. } => vec![entry("provider", finding.hazard.description.concat())],
    }
}

/// A target that could not be judged has no verdict.
pub fn failure(target: &str, error: &anyhow::Error) -> String {
    json!({"format_version": FORMAT_VERSION, "target": target, "verdict": null, "error": format!("{error:#}")})
        .to_string()
}

/// An error as a line of Terraform's `-json` stream.
pub fn diagnostic(summary: &str, detail: &str, now: jiff::Timestamp) -> String {
    json!({
        "@level": "error",
        "@message": format!("Error: {summary}"),
        "@module": "terraform.ui",
        "@timestamp": now.strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string(),
        "type": "diagnostic",
        "diagnostic": {"severity": "error", "summary": summary, "detail": detail},
    })
    .to_string()
}
