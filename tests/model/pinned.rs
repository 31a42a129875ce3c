//! The plan id and the JSON of every fixture. Programs depend on both, so a change here needs a line in the changelog.

use std::env;
use std::path::Path;

use crate::tests::support::*;
use insta::assert_snapshot;
use itertools::Itertools;
use serde_json::Value;

use crate::model::sha256_hex;

#[test]
fn each_plan_keeps_its_id_and_its_json() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let files = walkdir::WalkDir::new(&top)
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let mut lines = Vec::new();
    for file in files.filter(|file| file.path().extension().is_some_and(|ending| ending == "json")) {
        let plan = read_json(file.path());
        if plan["resource_changes"].is_array() {
            let name = file.path().strip_prefix(&top).unwrap().display();
            lines.push(format!("{name}\n{}", as_json(&judge(&plan))));
        }
    }
    assert!(lines.len() > 40);
    assert_snapshot!(lines.join("\n"));
}

/// There are too many of these to keep each one's JSON whole.
#[test]
fn each_update_keeps_its_id_and_the_hash_of_its_json() {
    let line = |case: Value| {
        let report = as_json(&judge(&plan_of_an_update(&case)));
        let [kind, id] = [&case["type"], &report["plan_id"]].map(|value| value.as_str().unwrap_or("none"));
        format!("{kind} {id} {}", &sha256_hex(report.to_string())[..12])
    };
    assert_snapshot!(update_cases().into_iter().map(line).join("\n"));
}
