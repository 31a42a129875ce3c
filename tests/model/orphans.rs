//! What the refresh no longer finds.

use serde_json::{Value, json};

use crate::tests::support::*;

fn with_vanished(types: &[&str], found: usize) -> Value {
    let address = |(number, name): (usize, &&str)| format!("{name}.v{number}");
    let vanished = || types.iter().enumerate().map(address);
    let kept = (0..found).map(|number| unchanged(&format!("x_y.kept{number}"), json!({})));
    let mut plan = plan(
        vanished()
            .map(|address| create(&address, json!({"project": "staging"})))
            .chain(kept),
    );
    plan["resource_drift"] = vanished()
        .map(|address| change(&address, &["delete"], json!({"project": "prod"}), Value::Null))
        .collect();
    plan
}

#[test]
fn a_critical_object_or_most_of_the_state_is_an_alarm() {
    let (role, file) = ("aws_iam_role", "local_file");
    for (types, found, orphans) in [
        (&["aws_db_instance", role][..], 50, 1),
        (&[role], 0, 0),
        (&[role, role], 0, 0),
        (&[role, role, role], 3, 0),
        (&[role, role, role, file], 2, 3),
        (&[file, file, file, file, role], 0, 0),
    ] {
        assert_eq!(
            judge(&with_vanished(types, found)).verdict.findings.len(),
            orphans,
            "{types:?} {found}"
        );
    }
}

#[test]
fn the_policy_says_what_is_critical_and_may_ask_for_any_orphan() {
    let plan = with_vanished(&["local_file"], 0);
    for (keys, is_refused) in [
        ("tier = 'critical'", true),
        ("actions = ['orphan']", true),
        ("accept = ['confirm']", false),
        ("tier = 'critical'\nactions = ['delete']", false),
    ] {
        assert_eq!(
            judge_under(&format!("[[rule]]\nmatch = ['local_file']\n{keys}"), &plan).is_refused,
            is_refused,
            "{keys}"
        );
    }
}

#[test]
fn the_report_names_both_sides() {
    let text = as_text(&judge(&with_vanished(&["google_sql_database_instance"], 0)));
    assert!(
        text.starts_with("tfguard: this plan loses track of 1 critical object"),
        "{text}"
    );
    assert!(
        text.contains("created in project prod, but this plan looks in project staging"),
        "{text}"
    );
}

#[test]
fn a_refresh_only_plan_is_weighed_against_the_whole_state() {
    let mut plan = with_vanished(&["aws_iam_role"; 3], 0);
    plan["resource_changes"] = json!([]);
    assert!(judge(&plan).is_refused);
    let found: Value = (0..3)
        .map(|number| json!({"address": format!("x_y.z{number}"), "mode": "managed", "type": "x_y"}))
        .collect();
    plan["prior_state"] = json!({"values": {"root_module": {"resources": found}}});
    assert!(!judge(&plan).is_refused);
}

#[test]
fn drift_without_an_address_proves_nothing() {
    let mut early = plan([]);
    early["resource_drift"] = json!([{"mode": "managed", "type": "aws_db_instance", "name": "a", "change": {"actions": ["delete"], "before": {}}}]);
    assert!(!judge(&early).is_refused);
}

#[test]
fn neither_an_object_without_an_id_nor_a_data_source_is_taken_for_a_move() {
    use crate::model::Address;
    let resource = |name: &str, attributes| json!({"mode": "managed", "type": "x_y", "name": name, "provider": "p", "instances": [{"attributes": attributes}]});
    let resources = [
        resource("a", json!({})),
        resource("b", json!({"id": "1"})),
        resource("c", json!({"id": "2"})),
    ];
    let state = json!({"version": 4, "serial": 1, "lineage": "l", "resources": resources});
    let stored = crate::terraform::StateDocument::parse(state.to_string().as_bytes()).unwrap();
    let found = [("x_y.new", ""), ("data.x_y.b", "1"), ("x_y.renamed", "2")];
    let found = found.map(|(address, id)| (Address::parse(address).unwrap(), id.to_owned()));
    let vanished = stored.objects_beyond(&found).unwrap();
    assert_eq!(
        vanished.iter().map(|object| &object.name).collect::<Vec<_>>(),
        ["x_y.a", "x_y.b"]
    );
}
