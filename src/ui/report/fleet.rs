//! The table that ends a check of many roots: those with the same cause share a row.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use crate::engine::{Assessment, Outcome};
use crate::model::Tier;
use crate::sys::{counted, some_of};
use crate::ui::report::page::Page;
use crate::ui::report::summary::verb;
use crate::ui::report::{causes, situation};

#[derive(Default)]
struct FleetRow<'a> {
    targets: Vec<&'a str>,
    objects: usize,
    critical: usize,
}

pub fn table(results: &[(&str, &Result<Assessment>)], colour: bool) -> String {
    let mut rows: BTreeMap<(&str, String), FleetRow> = BTreeMap::new();
    for &(target, result) in results {
        let mut add = |verdict, cause: String, tiers: &[Tier]| {
            let row = rows.entry((verdict, cause)).or_default();
            row.targets
                .extend(Some(target).filter(|target| row.targets.last() != Some(target)));
            row.objects += tiers.len();
            row.critical += tiers.iter().filter(|&&tier| tier == Tier::Critical).count();
        };
        match result {
            Err(_) => add("error", "could not be judged".into(), &[]),
            Ok(assessment) if assessment.verdict.outcome() == Outcome::Clear => {
                let cause = match assessment.links.received.first() {
                    Some(link) => format!("It creates what {} would delete", link.other_root),
                    None => "nothing needs consent".into(),
                };
                add("clear", cause, &[])
            }
            Ok(assessment) => {
                let verdict = assessment.verdict.outcome().name();
                for (circumstance, findings) in assessment.situation() {
                    add(
                        verdict,
                        situation::headline(circumstance),
                        &findings.iter().map(|finding| finding.tier).collect_vec(),
                    );
                }
                for cause in &assessment.diagnosis.causes {
                    let findings = assessment.findings_of(cause);
                    add(
                        verdict,
                        causes::headline(assessment, cause),
                        &findings.map(|finding| finding.tier).collect_vec(),
                    );
                }
                for finding in assessment
                    .verdict
                    .gated()
                    .filter(|finding| assessment.note(finding).is_none() && !assessment.verdict.has_a_situation)
                {
                    let cause = match &finding.hazard {
                        hazard if hazard.effect.destroys() => "no cause is known".to_owned(),
                        hazard => format!("The plan {} {}", verb(hazard), hazard.address.resource()),
                    };
                    add(verdict, cause, &[finding.tier]);
                }
            }
        }
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|((verdict, _), row)| {
        (
            ["refused", "error", "allowed", "clear"]
                .iter()
                .position(|other| other == verdict),
            Reverse((row.critical, row.objects)),
        )
    });
    let mut page = Page::new(colour);
    page.heading(&format!("tfguard: {}", tally(results)));
    if rows.len() > 1 {
        page.prose("A root with several causes is in several rows.");
    }
    page.gap();
    page.verbatim("", "Verdict  Roots  Objects  Critical  Cause, and where");
    let indent = " ".repeat(35);
    for ((verdict, cause), row) in rows {
        page.hanging(
            &format!(
                "{verdict:<7}  {:>5}  {:>7}  {:>8}  ",
                row.targets.len(),
                row.objects,
                row.critical
            ),
            &indent,
            &cause,
        );
        page.hanging(
            &format!("{indent}in "),
            &format!("{indent}   "),
            &some_of(&row.targets, if verdict == "clear" { 5 } else { 50 }),
        );
    }
    page.finish()
}

pub fn tally(results: &[(&str, &Result<Assessment>)]) -> String {
    let count = |wanted: Option<Outcome>| {
        results
            .iter()
            .filter(|(_, result)| result.as_ref().ok().map(|assessment| assessment.verdict.outcome()) == wanted)
            .count()
    };
    let parts = [
        (Some(Outcome::Refused), "refused"),
        (Some(Outcome::Allowed), "allowed"),
        (Some(Outcome::Clear), "clear"),
        (None, "failed"),
    ];
    let parts = parts
        .into_iter()
        .filter(|(outcome, _)| count(*outcome) > 0)
        .map(|(outcome, word)| format!("{} {word}", count(outcome)));
    format!(
        "{}: {}",
        counted(results.len(), "root"),
        parts.collect::<Vec<_>>().join(", ")
    )
}
