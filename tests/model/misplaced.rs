//! A plan in the wrong place, and its harmless twins.

use crate::tests::support::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::stage::Stage;
use crate::core::StateName;
use crate::detect::{Migration, copied_state, other_objects};
use crate::model::Address;

const APPLY: &str = "terraform apply -auto-approve -var-file=staging.tfvars";

/// `state` is a backend's key, and perhaps a workspace after a space. Each file sets the same variable.
fn stage(state: &str, files: &str) -> Stage {
    let stage = Stage::new(plan([update(
        "x_y.z",
        json!({"id": "i", "size": 8}),
        json!({"id": "i", "size": 2}),
    )]));
    let (key, workspace) = state.split_once(' ').unwrap_or((state, "default"));
    let (bucket, key) = key.split_once('/').unwrap();
    stage.write("main.tf", "");
    stage.write(".terraform/environment", workspace);
    stage.write(
        ".terraform/terraform.tfstate",
        &json!({"backend": {"type": "s3", "config": {"bucket": bucket, "key": key}}}).to_string(),
    );
    for (size, file) in files.split(' ').enumerate() {
        stage.write(
            &format!("{file}.tfvars"),
            &format!("{} = {size}", if file == "keys" { "token" } else { "size" }),
        );
    }
    stage
}

fn is_misplaced(state: &str, used: &str, unused: &str) -> bool {
    let flags: String = used
        .split(' ')
        .map(|file| format!(" -var-file={file}.tfvars"))
        .collect();
    !stage(state, &format!("{used} {unused}"))
        .situation(&format!("TOP --{flags}"))
        .is_empty()
}

#[test]
fn a_var_file_for_another_environment_is_refused() {
    for (state, used, unused) in [
        ("b/prod/app.tfstate", "staging", "prod"),
        ("b/app prod", "staging", "prod"),
        ("b/app-production.tfstate", "vars/stg", "vars/prd"),
        ("acme-prod-tfstate/app", "dev", "prod"),
        ("b/prod/app", "common staging", "prod"),
        ("b/prod/app", "preprod", "prod"),
        ("b/pre-prod/app", "prod", "preprod"),
        ("b/prod/eu/app", "prod-us", "prod-eu"),
        ("b/prod/app eu", "staging", "prod"),
        ("b/prod/app", "envs/staging/terraform", "envs/prod/terraform"),
        ("b/tenants/globex", "acme", "globex"),
        ("b/staging/app prod", "staging", "prod"),
    ] {
        assert!(is_misplaced(state, used, unused), "{state} {used}");
    }
}

#[test]
fn shared_layered_and_borrowed_var_files_pass() {
    for (state, used, unused) in [
        ("b/prod/app", "prod", "staging"),
        ("b/prod/app", "common", "prod"),
        ("b/prod/app", "keys", "prod"),
        ("b/prod/app", "common prod", "staging"),
        ("b/prod/app", "staging prod", "dev"),
        ("b/prod/eu/app", "prod", "prod-eu"),
        ("b/prod/eu/app", "prod-eu", "prod"),
        ("b/preprod/app", "preprod", "prod"),
        ("b/pre-prod/app", "staging", "prod"),
        ("b/product/app", "staging", "prod"),
        ("b/app review-42", "staging", "prod"),
        ("b/prod/app pr-17", "staging", "prod"),
        ("b/app review-fix-prod-login", "staging", "prod"),
        ("acme-prod/qa/app", "staging", "prod"),
        ("acme-prod/staging/app", "staging", "prod"),
        ("b/prod/app staging", "staging", "prod"),
        ("b/prod/app", "staging", "dev"),
        ("b/app", "staging", "prod"),
        ("b/prod/app", "vars/staging", "prod"),
    ] {
        assert!(!is_misplaced(state, used, unused), "{state} {used}");
    }
}

#[test]
fn the_name_behind_a_link_counts_and_so_does_the_directory() {
    let stage = stage("b/prod/app", "staging prod");
    stage.sh("ln -s staging.tfvars terraform.tfvars; mkdir -p envs/prod; touch envs/prod/main.tf");
    assert_eq!(stage.situation("TOP"), "misplaced [x_y.z]");
    assert_eq!(
        stage.situation("TOP/envs/prod -- -var-file=../../staging.tfvars"),
        "misplaced [x_y.z]"
    );
}

#[test]
fn the_refusal_names_the_file_that_was_meant() {
    assert_snapshot!(stage("b/prod/app", "staging prod").run(APPLY));
}

#[test]
fn only_the_plans_id_the_phrase_or_a_rule_that_names_it_lets_it_through() {
    let mut stage = stage("b/prod/app", "staging prod");
    stage.run(&format!("TFGUARD_ALLOW='*,x_y.z' {APPLY}")).exits(3);
    stage.policy("profile = 'quiet'\n[[rule]]\nmatch = ['*']\ntier = 'routine'");
    let line = stage.explained(APPLY, "=plan:");
    stage.run(&line).exits(0);
    stage.run_typing(APPLY, &["change 1 in prod"]).exits(0);

    stage.plan["resource_changes"][0]["change"]["after"]["size"] = 3.into();
    stage.run(&line).exits(3);
    stage.policy("[[rule]]\nactions = ['misplaced']\ntier = 'routine'");
    assert_eq!(stage.run(APPLY).exits(0).stderr, "");
    stage.policy("");
    stage.plan = plan([]);
    assert_eq!(stage.run(APPLY).exits(0).stderr, "");
}

#[test]
fn the_id_of_a_loss_does_not_cover_the_same_loss_in_the_wrong_place() {
    let mut stage = stage("b/prod/app", "staging prod");
    stage.plan = plan([delete("x_y.z", json!({"id": "i"}))]);
    let line = stage.run(&APPLY.replace("staging", "prod")).suggestion("=plan:");
    stage.run(&line.replace("prod.tfvars", "staging.tfvars")).exits(3);
}

/// A plan that updates the first of these objects, each of which the refresh found with the second values.
fn refreshed(objects: &[(Value, Value)]) -> bool {
    let address = |index| format!("google_thing.o{index}");
    let mut whole = plan([update(&address(0), json!({"a": 1}), json!({"a": 2}))]);
    let drift = objects.iter().enumerate().filter(|(_, (was, is))| was != is);
    whole["resource_drift"] = drift
        .map(|(index, (was, is))| update(&address(index), was.clone(), is.clone()))
        .collect();
    let found: Value = objects
        .iter()
        .map(|(_, is)| json!({"mode": "managed", "values": is}))
        .collect();
    whole["prior_state"] = json!({"values": {"root_module": {"resources": found}}});
    other_objects(&parse(&whole)).is_some()
}

#[test]
fn other_objects_under_the_same_names_are_refused_but_one_that_was_made_again_is_not() {
    let uid = |digit: &str| json!({"metadata": [{"uid": digit.repeat(32)}]});
    let arn = |account: &str| json!({"arn": format!("arn:aws:ssm:eu-west-1:{account}:parameter/a")});
    let (same, other) = ((uid("1"), uid("1")), (uid("1"), uid("2")));
    assert!(refreshed(&[other.clone(), other.clone(), same.clone()]));
    assert!(refreshed(&[(arn("111122223333"), arn("444455556666")), same.clone()]));
    assert!(!refreshed(&[other, same]));
    assert!(!refreshed(&[(arn(""), arn("444455556666"))]));
    assert!(!refreshed(&[(json!({"project": "shop"}), json!({"project": "1234"}))]));
    assert!(!refreshed(&[(json!({"uid": "1000"}), json!({"uid": "1001"}))]));
}

#[test]
fn a_copied_state_is_refused_unless_the_root_has_only_moved() {
    let migration = Migration::new(
        "s3 b/staging/app".into(),
        [(Address::parse("x_y.db").unwrap(), "db-1".to_owned())],
    );
    let is_copied = |to: &str, changes: &[Value]| {
        let state = StateName {
            name: Some(format!("s3 {to}")),
            ..StateName::default()
        };
        copied_state(&migration, &parse(&plan(changes.to_vec())), &state).is_some()
    };
    let db = json!({"id": "db-1", "name": "orders"});
    let (deleted, updated) = (delete("x_y.db", db.clone()), update("x_y.db", db, json!({"name": "o"})));
    assert!(is_copied("b/monitoring", std::slice::from_ref(&deleted)));
    assert!(is_copied("b/prod/app", std::slice::from_ref(&updated)));
    assert!(!is_copied("new/staging/app", &[updated]));
    assert!(!is_copied(
        "new/staging/app",
        &[deleted, create("x_y.db_main", json!({"name": "orders"}))]
    ));
    // The user has declined the copy.
    assert!(!is_copied("b/prod/app", &[delete("x_y.db", json!({"id": "db-2"}))]));
}

#[test]
fn names_that_all_go_to_another_environment_raise_the_question() {
    let report = |names: &[(&str, &str)]| {
        let replaced = names.iter().enumerate().map(|(index, (was, is))| {
            replace(
                &format!("aws_security_group.g{index}"),
                json!({"id": "i", "name": was}),
                json!({"name": is}),
                &["name"],
            )
        });
        as_text(&judge(&plan(replaced))).replace('\n', " ")
    };
    let swapped = report(&[("shop-dev-web", "shop-prod-web"), ("shop-dev-db", "shop-prod-db")]);
    assert!(
        swapped.contains("from dev to prod") && swapped.contains("-var-file") && !swapped.contains("old value back"),
        "{swapped}"
    );
    assert!(!report(&[("shop-dev-web", "shop-prod-web"), ("shop-dev-db", "shop-dev-data")]).contains("environment"));
    assert!(!report(&[("shop-dev-web", "store-dev-web"), ("shop-dev-db", "store-dev-db")]).contains("environment"));
}
