//! The built-in watches and the catalog, against labelled updates and reported incidents.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use crate::tests::support::*;
use serde_json::{Value, json};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The worst effect on each object.
fn effects(plan: &Value) -> BTreeMap<String, String> {
    let mut hazards = as_json(&judge(plan))["hazards"].as_array().unwrap().clone();
    hazards.sort_by_key(|hazard| {
        ["disarm", "stop"]
            .iter()
            .position(|effect| hazard["effect"] == *effect)
            .unwrap_or(2)
    });
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    hazards
        .iter()
        .map(|hazard| (text(&hazard["address"]), text(&hazard["effect"])))
        .collect()
}

#[test]
fn each_case_has_its_effect() {
    let mut wrong = Vec::new();
    for case in update_cases() {
        let address = format!("{}.x", case["type"].as_str().unwrap());
        let found = effects(&plan_of_an_update(&case))
            .remove(&address)
            .unwrap_or("none".into());
        if case["effect"] != found {
            wrong.push(format!("{found}: {case}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn updates_on_real_providers_come_out_as_labelled() {
    let found = effects(&read_json(&folder("harms/in-place-updates/plan.json")));
    for (address, label) in read_json(&folder("harms/in-place-updates/labels.json"))
        .as_object()
        .unwrap()
    {
        assert_eq!(
            found.get(address).map_or("none", String::as_str),
            label["effect"],
            "{address}"
        );
    }
}

#[test]
fn reported_harms_are_refused_and_nothing_else_is() {
    for name in [
        "lifecycle-prefix-lost",
        "second-bucket-notification",
        "provider-alias-other-account",
    ] {
        let read = |file: &str| read_json(&folder(&format!("harms/{name}/{file}")));
        let (plan, expected) = (read("plan.json"), read("expected.json"));
        let mut harmed: Vec<&str> = expected["harms"]
            .as_array()
            .unwrap()
            .iter()
            .map(|harm| harm["address"].as_str().unwrap())
            .collect();
        harmed.sort();
        assert_eq!(effects(&plan).keys().collect::<Vec<_>>(), harmed);
        assert!(judge(&plan).is_refused);
    }
}

#[test]
fn each_report_reads_as_its_snapshot() {
    for entry in std::fs::read_dir(folder("harms")).unwrap() {
        let path = entry.unwrap().path();
        let text = as_text(&judge(&read_json(&path.join("plan.json"))));
        insta::assert_snapshot!(path.file_name().unwrap().to_str().unwrap(), text);
    }
}

#[test]
fn the_incidents_that_delete_raise_no_other_alarm() {
    for folder in fixtures() {
        assert_eq!(
            effects(&read_json(&folder.join("plan.json"))),
            BTreeMap::new(),
            "{folder:?}"
        );
    }
}

#[test]
fn a_generic_resource_is_judged_by_the_kind_inside() {
    for (address, values, tier) in [
        (
            "kubernetes_manifest.a",
            json!({"manifest": {"kind": "PersistentVolumeClaim"}}),
            "critical",
        ),
        (
            "kubernetes_manifest.a",
            json!({"manifest": {"kind": "Deployment"}}),
            "guarded",
        ),
        (
            "azapi_resource.a",
            json!({"type": "Microsoft.Storage/storageAccounts@2023-01-01"}),
            "critical",
        ),
        (
            "azapi_resource.a",
            json!({"type": "Microsoft.Network/virtualNetworks@2023-01-01"}),
            "guarded",
        ),
    ] {
        assert_eq!(
            as_json(&judge(&plan([delete(address, values.clone())])))["changes"][0]["tier"],
            tier,
            "{values}"
        );
    }
}

#[test]
fn settings_that_contradict_each_other_give_one_true_sentence() {
    let report = |address: &str, values: Value| as_text(&judge(&plan([delete(address, values)])));
    let abandoned = report(
        "google_storage_bucket.a",
        json!({"deletion_policy": "ABANDON", "force_destroy": true}),
    );
    assert!(
        abandoned.contains("ABANDON") && !abandoned.contains("Lost:") && !abandoned.contains("force_destroy"),
        "{abandoned}"
    );
    let unnamed = report(
        "aws_db_instance.a",
        json!({"skip_final_snapshot": false, "delete_automated_backups": true}),
    );
    assert!(unnamed.contains("fails") && !unnamed.contains("automated"), "{unnamed}");
}

#[test]
fn a_replacement_that_forgets_the_old_object_needs_consent_and_loses_no_data() {
    for actions in [["create", "forget"], ["forget", "create"]] {
        let values = |zone| json!({"id": "vol-1", "availability_zone": zone});
        let mut entry = replace("aws_ebs_volume.a", values("a"), values("b"), &["availability_zone"]);
        entry["change"]["actions"] = json!(actions);
        let plan = plan([entry]);
        let assessment = judge(&plan);
        assert!(assessment.is_refused && assessment.diagnosis.causes.len() == 1);
        assert!(!as_text(&assessment).contains("Lost:") && assessment.verdict.saveable().next().is_none());

        let rule = |terms: &str| {
            judge_under(
                &format!("[[rule]]\nmatch = ['*']\nactions = ['forget']\n{terms}"),
                &plan,
            )
        };
        assert!(rule("accept = []").verdict.findings[0].accept.is_empty());
        assert!(rule("tier = 'routine'").is_refused);
    }
    let forgotten = change("aws_ebs_volume.a", &["forget"], json!({"id": "vol-1"}), json!(null));
    assert!(!judge(&plan([forgotten])).is_refused);
}
