//! The machine-readable results. Keys are only ever added.

use serde::Serialize;
use serde_json::json;

use super::text;
use crate::engine::assessment::Case;
use crate::engine::diagnosis::cascade::CauseKind;
use crate::engine::diagnosis::matching::Doubt;
use crate::engine::policy::verdict::Outcome;
use crate::model::knowledge::Tier;
use crate::model::plan::{Action, ChangeId};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    format_version: u32,
    target: &'a str,
    plan_id: &'a str,
    verdict: Outcome,
    changes: Vec<Change<'a>>,
    causes: Vec<Cause<'a>>,
    moves: Vec<[String; 2]>,
    candidates: Vec<[String; 2]>,
    ambiguous: Vec<&'a str>,
}

#[derive(Serialize)]
struct Change<'a> {
    address: &'a str,
    deposed: Option<&'a str>,
    action: Action,
    tier: Tier,
    allowed: bool,
}

#[derive(Serialize)]
struct Cause<'a> {
    kind: CauseKind,
    roots: Vec<&'a str>,
    consequences: Vec<&'a str>,
    attribute: Option<&'a str>,
    origin: &'a [String],
}

pub fn render(target: &str, case: &Case) -> String {
    let names = |objects: &[ChangeId]| objects.iter().map(|&object| case.plan.changes[object].name.as_str()).collect();
    let changes = case.verdict.findings.iter().map(|finding| {
        let change = case.change(finding);
        Change {
            address: &change.name,
            deposed: change.deposed.as_deref(),
            action: finding.action,
            tier: finding.tier,
            allowed: case.verdict.allows(finding),
        }
    });
    let causes = text::ranked(case).into_iter().map(|(_, cause)| Cause {
        kind: cause.kind,
        roots: names(&cause.primaries),
        consequences: names(&cause.consequences),
        attribute: cause.attribute.as_deref(),
        origin: &cause.origin,
    });
    let is_ambiguous = |object: &ChangeId| {
        case.diagnosis.notes.get(object).is_some_and(|note| matches!(note.doubt, Some(Doubt::Ambiguous(_))))
    };
    let report = Report {
        format_version: FORMAT_VERSION,
        target,
        plan_id: &case.verdict.plan_id,
        verdict: case.verdict.outcome(),
        changes: changes.collect(),
        causes: causes.collect(),
        moves: case.diagnosis.moves.iter().map(|step| [step.from.to_string(), step.to.to_string()]).collect(),
        candidates: case
            .diagnosis
            .candidates
            .iter()
            .flatten()
            .map(|(from, to)| [from.to_string(), to.to_string()])
            .collect(),
        ambiguous: names(
            &case.verdict.findings.iter().map(|finding| finding.change).filter(is_ambiguous).collect::<Vec<_>>(),
        ),
    };
    serde_json::to_string(&report).expect("a report has only string keys")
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
