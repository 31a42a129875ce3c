//! A state's name, and the rules and approvals that go by it.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::stage::Stage;

const APPLY: &str = "terraform apply -auto-approve";

fn name(kind: &str, config: Value, workspace: &str) -> String {
    location(&json!({"type": kind, "config": config}), workspace, &json!({})).to_string()
}

/// On an `s3` backend with this key, a critical object and an ordinary one go.
fn on_s3(key: &str) -> Stage {
    let stage = Stage::new(plan([
        delete(
            "aws_ebs_volume.wanted",
            json!({"id": "vol-1", "arn": "arn:aws:ec2:eu-west-1:111122223333:volume/vol-1"}),
        ),
        replace(
            "aws_dynamodb_table.z_orders",
            json!({"id": "t", "hash_key": "a"}),
            json!({"hash_key": "b"}),
            &["hash_key"],
        ),
    ]));
    stage.write("main.tf", "");
    stage.write(
        ".terraform/terraform.tfstate",
        &json!({"backend": {"type": "s3", "config": {"bucket": "acme", "key": key}}}).to_string(),
    );
    stage
}

#[test]
fn each_backend_gives_a_name_without_a_credential() {
    let cases = [
        (
            "s3",
            json!({"bucket": "acme", "key": "prod/net.tfstate", "secret_key": "hunter2"}),
            "default",
            "s3 acme/prod/net.tfstate",
        ),
        (
            "s3",
            json!({"bucket": "acme", "key": "k", "workspace_key_prefix": "shop"}),
            "prod",
            "s3 acme/k, workspace prod under shop",
        ),
        (
            "gcs",
            json!({"bucket": "acme", "prefix": "shop/", "credentials": "hunter2"}),
            "prod",
            "gcs acme/shop, workspace prod",
        ),
        (
            "azurerm",
            json!({"storage_account_name": "a", "container_name": "c", "key": "k", "sas_token": "hunter2"}),
            "default",
            "azurerm a/c/k",
        ),
        (
            "http",
            json!({"address": "https://ci:hunter2@state.example/app?sig=hunter2"}),
            "default",
            "http https://state.example/app",
        ),
        (
            "consul",
            json!({"address": "ci:hunter2@consul:8500", "path": "shop"}),
            "default",
            "consul consul:8500/shop",
        ),
        (
            "pg",
            json!({"conn_str": "postgres://ci:hunter2@db/states", "schema_name": "shop"}),
            "default",
            "pg db/states/shop",
        ),
        (
            "kubernetes",
            json!({"config_context": "prod", "secret_suffix": "shop", "token": "hunter2"}),
            "default",
            "kubernetes prod/shop",
        ),
        (
            "cloud",
            json!({"organization": "acme", "workspaces": {"name": "shop"}, "token": "hunter2"}),
            "shop",
            "cloud acme, workspace shop",
        ),
        (
            "remote",
            json!({"organization": "acme", "workspaces": {"name": "shop"}}),
            "default",
            "remote acme/shop",
        ),
        (
            "remote",
            json!({"organization": "acme", "workspaces": [{"prefix": "shop-"}]}),
            "prod",
            "remote acme/shop-, workspace prod",
        ),
    ];
    for (kind, config, workspace, expected) in cases {
        assert_eq!(name(kind, config, workspace), expected);
    }
}

#[test]
fn the_binding_tells_states_of_one_name_apart_but_not_machines() {
    let binding = |config: Value, variables: Value| {
        location(&json!({"type": "s3", "config": config}), "default", &variables)
            .state_name()
            .binding()
    };
    let plain = binding(json!({"bucket": "b", "key": "k"}), json!({}));
    assert_eq!(
        plain,
        binding(
            json!({"bucket": "b", "key": "k", "profile": "ann", "region": "eu-west-1"}),
            json!({"AWS_ENDPOINT_URL": "http://vpc"})
        )
    );
    assert_ne!(
        plain,
        binding(
            json!({"bucket": "b", "key": "k", "endpoints": {"s3": "https://minio.prod"}}),
            json!({})
        )
    );
}

#[test]
fn a_refusal_its_phrase_and_its_event_name_the_state() {
    let stage = on_s3("prod/data.tfstate");
    let place = "s3 acme/prod/data.tfstate, account 111122223333";
    stage.run(APPLY).exits(3).warns(place);
    assert!(stage.run("tfguard check TOP --format markdown").stdout.contains(place));
    let typed = "destroy 2 in prod including aws_dynamodb_table.z_orders";
    stage
        .run_typing(
            "GITLAB_USER_LOGIN=bo CI_JOB_URL=https://ci.example/7 terraform apply",
            &[typed],
        )
        .exits(0);
    let event: Value = serde_json::from_str(&stage.run("tfguard log -n 1 --json").stdout).unwrap();
    assert_eq!(
        [
            &event["state"],
            &event["account"],
            &event["actor"],
            &event["run"],
            &event["uncommitted"]
        ],
        [
            &json!("s3 acme/prod/data.tfstate"),
            &json!("account 111122223333"),
            &json!("bo"),
            &json!("https://ci.example/7"),
            &Value::Null
        ]
    );
    assert_eq!(as_json(&judge(&stage.plan))["state"], Value::Null);
}

#[test]
fn the_log_says_whether_the_root_had_uncommitted_changes() {
    let stage = on_s3("app");
    stage.write("other/main.tf", "");
    stage.sh("git init -q && git add main.tf other && git commit -qm first");
    for (edit, expected) in [
        ("touch notes.txt; echo >> other/main.tf", false),
        ("touch new.tf", true),
        ("rm new.tf; echo >> main.tf", true),
    ] {
        stage.sh(edit);
        stage.run(APPLY).exits(3);
        assert_eq!(
            stage
                .store
                .log_entries(Some(1))
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .uncommitted,
            Some(expected),
            "{edit}"
        );
    }
}

#[test]
fn what_is_printed_for_one_state_opens_it_on_any_machine_and_opens_no_other() {
    let staging = on_s3("staging/data.tfstate");
    let line = staging.run(APPLY).suggestion("=plan:");
    let comment = staging.run("tfguard check TOP --format markdown").stdout;
    let approved = comment.lines().find(|line| line.starts_with("approved")).unwrap();
    for (key, status) in [("staging/data.tfstate", 0), ("prod/data.tfstate", 3)] {
        let run = on_s3(key).run(&line).exits(status);
        assert!(status == 0 || run.stderr.contains("another state"), "{run}");
        let stage = on_s3(key);
        stage.policy(approved);
        stage.run(APPLY).exits(status);
    }
    // A bare id is for any state.
    let bare = line.split('@').next().unwrap();
    on_s3("prod/data.tfstate").run(&format!("{bare} {APPLY}")).exits(0);
}

#[test]
fn an_id_is_spent_with_or_without_its_binding() {
    let mut stage = on_s3("app");
    let line = stage.run(APPLY).suggestion("=plan:");
    stage
        .run(&format!("{} {APPLY}", line.split('@').next().unwrap()))
        .exits(0);
    stage.serial += 1;
    let again = stage.run(&line).exits(3).warns("counts only once").suggestion("=plan:");
    assert!(again.contains(".2@"), "{again}");
    stage.run(&again).exits(0);
}

#[test]
fn a_rule_goes_by_the_state_and_only_tightens_where_that_is_unknown() {
    let rule = |keys: &str| format!("[[rule]]\nmatch = ['*']\n{keys}");
    for (key, status) in [("prod/app", 3), ("dev/app", 0), ("dev/PROD", 3), ("DEV/app", 3)] {
        let stage = on_s3(key);
        stage.policy(
            &(rule("state = '*prod*'\naccept = []\n") + &rule("state = ['*dev/*', '*prod/*']\ntier = 'routine'")),
        );
        stage.run(APPLY).exits(status);
    }
    let plan = on_s3("app").plan;
    assert!(judge_under(&rule("state = '*dev*'\ntier = 'routine'"), &plan).is_refused);
    assert!(
        judge_under(&rule("state = '*prod*'\naccept = []"), &plan)
            .verdict
            .findings[0]
            .accept
            .is_empty()
    );
    let stage = on_s3("prod/app");
    stage.policy(&rule("state = 'prod'"));
    stage.run(APPLY).exits(1).warns("write \"*prod*\"");
}

#[test]
fn doctor_warns_of_a_pattern_that_matches_no_state() {
    let stage = on_s3("staging/app");
    stage.write(
        "prod/main.tf",
        "terraform {\n backend \"s3\" {\n bucket = \"acme\"\n key = \"prod/app\"\n }\n}",
    );
    stage.policy("approved = [{id = '0123456789ab', state = '*qa*'}]\n[[rule]]\nmatch = ['*']\nworkspace = 'prod*'\nstate = ['*prod*', '*staging*']");
    let printed = stage.run("tfguard doctor").stdout;
    let warned: Vec<&str> = printed
        .lines()
        .filter_map(|line| line.split_once(" has ")?.1.split_once(", which matches no state"))
        .map(|(pattern, _)| pattern)
        .collect();
    assert_eq!(warned, ["workspace = \"prod*\"", "state = \"*qa*\""], "{printed}");
}
