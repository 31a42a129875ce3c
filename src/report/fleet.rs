//! This module renders the table that ends a check of many roots. Roots with the same verdict and cause share a row.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use crate::core::{Outcome, Tier};
use crate::model::{counted, some_of};
use crate::report::contents::Report;
use crate::report::page::Page;

/// A `CheckedTarget` is the name of a root or a plan file, with its report or the error that prevented one.
pub type CheckedTarget<'a> = (&'a str, Result<Report<'a>, &'a anyhow::Error>);

#[derive(Default)]
struct FleetRow<'a> {
    targets: Vec<&'a str>,
    objects: usize,
    critical: usize,
}

/// Returns two lines. `verdict=` has the worst verdict, or `error` if a target could not be judged.
/// `allow=` has the value for `TFGUARD_ALLOW` that lets through every refused plan that can be overridden.
pub fn outputs(results: &[CheckedTarget]) -> String {
    let outcomes: Option<Vec<Outcome>> = results
        .iter()
        .map(|(_, result)| Some(result.as_ref().ok()?.outcome))
        .collect();
    let reports = results.iter().filter_map(|(_, result)| result.as_ref().ok());
    let allow = reports.filter_map(|report| report.details.allow.as_ref()).join(",");
    format!(
        "verdict={}\nallow={allow}",
        outcomes
            .and_then(|all| all.into_iter().max())
            .map_or("error", Outcome::name)
    )
}

pub fn table(results: &[CheckedTarget], colour: bool) -> String {
    let mut rows: BTreeMap<(&str, String), FleetRow> = BTreeMap::new();
    for &(target, ref result) in results {
        let mut add = |verdict, cause: String, tiers: &[Tier]| {
            let row = rows.entry((verdict, cause)).or_default();
            row.targets
                .extend(Some(target).filter(|target| row.targets.last() != Some(target)));
            row.objects += tiers.len();
            row.critical += tiers.iter().filter(|&&tier| tier == Tier::Critical).count();
        };
        match result {
            Err(_) => add("error", "could not be judged".into(), &[]),
            Ok(report) if report.outcome == Outcome::Clear => {
                let cause = match report
                    .details
                    .arrivals
                    .first()
                    .and_then(|arrival| arrival["from_target"].as_str())
                {
                    Some(root) => format!("It creates what {root} would delete"),
                    None => "nothing needs consent".into(),
                };
                add("clear", cause, &[])
            }
            Ok(report) => {
                for loss in report.losses.iter() {
                    add(
                        report.outcome.name(),
                        loss.title.clone(),
                        &loss.objects.iter().map(|object| object.tier).collect_vec(),
                    );
                }
                if report.losses.is_empty() {
                    add(report.outcome.name(), report.headline.clone(), &[]);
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

/// Returns the number of roots with each verdict, such as "3 roots: 1 refused, 2 clear".
pub fn tally(results: &[CheckedTarget]) -> String {
    let count = |wanted: Option<Outcome>| {
        results
            .iter()
            .filter(|(_, result)| result.as_ref().ok().map(|report| report.outcome) == wanted)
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
