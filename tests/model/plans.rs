//! Reading actions, and the plan id.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::core::{Rules, StateName};
use crate::terraform::plan_json;

#[test]
fn each_list_of_actions_has_its_meaning_and_an_unknown_one_needs_consent() {
    let cases: [(&[&str], _); 10] = [
        (&["open"], None),
        (&["read"], None),
        (&["update"], None),
        (&["create", "delete"], Some(("replace", "guarded"))),
        (&["forget"], Some(("forget", "routine"))),
        (&["create", "forget"], Some(("replace", "guarded"))),
        (&["forget", "create"], Some(("replace", "guarded"))),
        (&["obliterate"], Some(("unknown", "guarded"))),
        (&["create", "update"], Some(("unknown", "guarded"))),
        (&[], Some(("unknown", "guarded"))),
    ];
    for (actions, expected) in cases {
        let report = as_json(&judge(&plan([change("x_y.z", actions, json!({}), json!({}))])));
        assert_eq!(
            report["changes"][0]["action"]
                .as_str()
                .zip(report["changes"][0]["tier"].as_str()),
            expected,
            "{actions:?}"
        );
        assert_eq!(
            report["verdict"],
            if expected.is_some_and(|(_, tier)| tier == "guarded") {
                "refused"
            } else {
                "clear"
            }
        );
    }
}

#[test]
fn an_import_or_an_odd_address_can_destroy_but_drift_cannot() {
    let mut imported = replace("aws_vpc.main", json!({}), json!({}), &[]);
    imported["change"]["importing"] = json!({"id": "vpc-1"});
    let mut json = plan([imported, delete("what is this", json!({}))]);
    json["resource_drift"] = json!([delete("aws_vpc.gone", json!({}))]);
    assert_eq!(judge(&json).verdict.pending().count(), 2);
}

fn id_with(edit: impl Fn(&mut Value)) -> String {
    let mut entry = replace(
        "aws_db_instance.main",
        json!({"id": "db", "arn": "arn:prod", "zone": "a", "password": "hunter2", "size": 1}),
        json!({"zone": "b", "password": "hunter3"}),
        &["password", "zone"],
    );
    entry["change"]["before_sensitive"] = json!({"password": true});
    edit(&mut entry);
    parse(&plan([entry])).id([]).to_string()
}

#[test]
fn the_plan_id_follows_identity_and_forcing_values_and_nothing_else() {
    let id = id_with(|_| ());
    assert_ne!(
        id,
        id_with(|entry| entry["change"]["before"]["arn"] = "arn:staging".into())
    );
    assert_ne!(id, id_with(|entry| entry["change"]["after"]["zone"] = "c".into()));
    assert_ne!(id, id_with(|entry| entry["deposed"] = "00aa11bb".into()));
    assert_ne!(id, id_with(|entry| entry["change"]["actions"] = json!(["delete"])));
    assert_eq!(
        id,
        id_with(|entry| entry["change"]["after"]["password"] = "hunter4".into())
    );
    assert_eq!(id, id_with(|entry| entry["change"]["before"]["size"] = 2.into()));
    assert_eq!(
        id,
        id_with(|entry| entry["change"]["replace_paths"] = json!([["zone"], ["password"]]))
    );
}

#[test]
fn a_secret_inside_an_arn_does_not_give_two_environments_one_id() {
    let id = |environment: &str| {
        let mut entry = delete(
            "aws_ssm_parameter.name",
            json!({"arn": format!("arn:{environment}"), "value": environment}),
        );
        entry["change"]["before_sensitive"] = json!({"value": true});
        parse(&plan([entry])).id([]).to_string()
    };
    assert_ne!(id("staging"), id("production"));
}

#[test]
fn drift_without_an_address_is_read() {
    let mut json = plan([delete("aws_vpc.main", json!({}))]);
    json["resource_drift"] = json!([{"type": "aws_vpc", "name": "main", "change": {"actions": ["update"]}}]);
    assert_eq!(judge(&json).verdict.pending().count(), 1);
}

#[test]
fn a_panic_in_the_diagnosis_leaves_the_gate_shut_and_the_objects_listed() {
    let assessment =
        Rules::default().assess_with(parse(&fixture("volume-rename")).into(), StateName::default(), |_| {
            panic!("a fault")
        });
    assert_eq!(as_json(&assessment)["verdict"], "refused");
    let text = as_text(&assessment);
    assert!(
        assessment
            .verdict
            .critical()
            .all(|finding| text.contains(&finding.hazard.address.resource())),
        "{text}"
    );
}

#[test]
fn an_address_past_the_limit_on_depth_is_refused_by_name() {
    let read = |depth: usize| {
        plan_json::parse(&plan([delete(&format!("{}x_y.z", "module.m.".repeat(depth)), json!({}))]).to_string())
    };
    assert_eq!(read(60).unwrap().changes[0].address.modules.len(), 60);
    for depth in [61, 100_000] {
        assert_eq!(
            read(depth).unwrap_err().to_string(),
            "an address is nested more than 60 modules deep, which is the limit"
        );
    }
}
