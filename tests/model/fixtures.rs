//! The reported incidents, against their expected results.

use std::collections::BTreeSet;
use std::path::Path;

use crate::tests::support::*;
use serde_json::Value;

use crate::config::SourceFile;
use crate::core::{Rules, StateName};

fn texts(values: &Value) -> BTreeSet<String> {
    values.as_array().unwrap().iter().map(Value::to_string).collect()
}

fn addresses(report: &Value) -> BTreeSet<String> {
    report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["address"].to_string())
        .collect()
}

fn sources(directory: &Path, key: &str, module: &Value) -> Vec<SourceFile> {
    let mut files = vec![SourceFile {
        module_key: key.into(),
        path: "main.tf".into(),
        text: std::fs::read_to_string(directory.join("main.tf")).ok(),
    }];
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        files.extend(sources(
            &directory.join(call["source"].as_str().unwrap()),
            format!("{key}.{name}").trim_start_matches('.'),
            &call["module"],
        ));
    }
    files
}

#[test]
fn each_object_has_its_expected_role_with_or_without_sources_and_in_any_order() {
    for folder in fixtures() {
        let (mut json, expected) = (
            read_json(&folder.join("plan.json")),
            read_json(&folder.join("expected.json")),
        );
        let mut with_sources = parse(&json);
        with_sources.config.add_sources(sources(
            &folder.join("after"),
            "",
            &json["configuration"]["root_module"],
        ));
        let plain = parse(&json);
        json["resource_changes"].as_array_mut().unwrap().reverse();
        let reports = [plain, with_sources, parse(&json)]
            .map(|plan| as_json(&Rules::default().assess(plan, StateName::default())));
        for report in &reports {
            assert_eq!(addresses(report), texts(&expected["destroyed"]), "{folder:?}");
            assert_eq!(roles(&report["causes"]), roles(&expected["causes"]), "{folder:?}");
            assert_eq!(texts(&report["moves"]), texts(&expected["moves"]), "{folder:?}");
            assert_eq!(report["plan_id"], reports[0]["plan_id"]);
            if let Some(origin) = expected["causes"][0].get("origin") {
                assert_eq!(report["causes"][0]["origin"], *origin, "{folder:?}");
            }
        }
    }
}

#[test]
fn the_fixed_plans_destroy_only_what_is_expected() {
    for folder in fixtures()
        .into_iter()
        .filter(|folder| folder.join("plan-fixed.json").exists())
    {
        let report = as_json(&judge(&read_json(&folder.join("plan-fixed.json"))));
        assert_eq!(
            addresses(&report),
            texts(&read_json(&folder.join("expected.json"))["destroyed_after_fix"])
        );
    }
}

#[test]
fn each_report_reads_as_its_snapshot_and_fits_80_columns() {
    for folder in fixtures() {
        let text = as_text(&judge(&read_json(&folder.join("plan.json"))));
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        insta::assert_snapshot!(folder.file_name().unwrap().to_str().unwrap(), text);
    }
}

#[test]
fn the_controls_get_no_offer_of_a_repair() {
    for name in ["lookalikes", "real-replacement"] {
        let offers = judge(&fixture(name)).offers();
        assert!(!offers.has_moves() && offers.adoption.is_none());
    }
    assert_eq!(
        as_json(&judge(&fixture("lookalikes")))["ambiguous"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
