//! This module renders results as JSON. Programs read them, so keys may be added but never renamed or removed.

use serde::Serialize;
use serde_json::json;

use crate::core::{Effect, Outcome, PlanId, Tier};
use crate::report::contents::{Details, Report, ReportedHarm};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct ReportJson<'a> {
    format_version: u32,
    target: &'a str,
    state: &'a Option<String>,
    account: &'a Option<String>,
    plan_id: &'a PlanId,
    verdict: Outcome,
    changes: Vec<ChangeJson<'a>>,
    hazards: Vec<&'a ReportedHarm>,
    #[serde(flatten)]
    details: &'a Details,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    address: &'a str,
    deposed: Option<&'a str>,
    action: Effect,
    tier: Tier,
    allowed: bool,
}

pub fn render(target: &str, report: &Report) -> String {
    let actions = report.objects.iter().filter(|object| object.is_an_action);
    let changes = actions.map(|object| ChangeJson {
        address: object.address,
        deposed: object.deposed,
        action: object.effect,
        tier: object.tier,
        allowed: object.is_allowed,
    });
    let json = ReportJson {
        format_version: FORMAT_VERSION,
        target,
        state: &report.state,
        account: &report.account,
        plan_id: &report.plan_id,
        verdict: report.outcome,
        changes: changes.collect(),
        hazards: report.objects.iter().flat_map(|object| &*object.harms).collect(),
        details: &report.details,
    };
    serde_json::to_string(&json).expect("a report has only string keys")
}

/// Returns the JSON for a target that could not be judged. It has an `error`, and its `verdict` is null.
pub fn failure(target: &str, error: &anyhow::Error) -> String {
    json!({"format_version": FORMAT_VERSION, "target": target, "verdict": null, "error": format!("{error:#}")})
        .to_string()
}

/// Returns an error in the form of one line of Terraform's `-json` stream.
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
