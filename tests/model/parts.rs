//! A part of a plan never needs less than the whole, and a skipped object stays as it is.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::stage::Stage;

const APPLY: &str = "terraform apply -auto-approve";

/// Why each object is left out, in the order of the addresses.
fn left_out(plan: Value, selectors: &str) -> Vec<String> {
    let stage = Stage::new(plan);
    stage.write("main.tf", "");
    let run = stage.run(&format!("TFGUARD_SKIP='{selectors}' tfguard check --format json TOP"));
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let skipped = report["skipped"].as_array().unwrap_or_else(|| panic!("{run}")).iter();
    skipped
        .map(|object| object["why"].as_str().unwrap().to_owned())
        .collect()
}

/// The plan, with a state that holds these objects after the refresh.
fn holding(mut plan: Value, addresses: &[&str]) -> Value {
    let object = |address: &&str| json!({"address": address, "mode": "managed", "type": "aws_iam_user", "values": {}});
    plan["prior_state"] =
        json!({"values": {"root_module": {"resources": addresses.iter().map(object).collect::<Value>()}}});
    plan
}

/// The refresh misses some of four users, and the plan creates them again, and a queue too.
fn with_vanished(count: usize) -> Stage {
    let users = [
        "aws_iam_user.u[0]",
        "aws_iam_user.u[1]",
        "aws_iam_user.u[2]",
        "aws_iam_user.u[3]",
    ];
    let (gone, found) = users.split_at(count);
    let creates = gone
        .iter()
        .chain(&["aws_sqs_queue.new"])
        .map(|address| create(address, json!({"name": address})));
    let mut plan = holding(plan(creates), found);
    plan["resource_drift"] = gone
        .iter()
        .map(|address| delete(address, json!({"id": address})))
        .collect();
    Stage::new(plan)
}

#[test]
fn no_part_of_a_plan_in_the_wrong_account_passes_without_consent() {
    for part in [
        "TFGUARD_SKIP='aws_iam_user.u[0],aws_iam_user.u[1]' terraform apply -auto-approve",
        "TFGUARD_SKIP=aws_iam_user terraform apply -auto-approve",
        "terraform apply -auto-approve '-target=aws_iam_user.u[0]'",
    ] {
        let stage = with_vanished(4);
        let refusal = stage.run(part).exits(3);
        stage.run(&refusal.suggestion("TFGUARD_ALLOW")).exits(0);
        // One user was deleted by hand.
        with_vanished(1).run(&part.replace(",aws_iam_user.u[1]", "")).exits(0);
    }
    assert!(!with_vanished(4).run(APPLY).exits(3).stderr.contains("TFGUARD_SKIP"));
}

#[test]
fn a_target_costs_a_second_plan_only_if_its_refresh_misses_something() {
    let plans = |target: &str| {
        let run = with_vanished(1).run(&format!("{APPLY} '-target={target}'")).exits(0);
        run.steps.iter().filter(|step| *step == "plan").count()
    };
    assert_eq!([plans("aws_sqs_queue.new"), plans("aws_iam_user.u[0]")], [1, 2]);
}

#[test]
fn too_many_deletions_for_quiet_are_too_many_in_halves_and_in_a_saved_plan() {
    for (count, status) in [(12, 3), (8, 0)] {
        let halves = (0..count).map(|index| format!("null_resource.{}[{index}]", ["a", "b"][index % 2]));
        let stage = Stage::new(plan(halves.map(|address| delete(&address, json!({})))));
        stage.policy("profile = 'quiet'");
        stage.save_a_plan("saved", &["null_resource.b", "terraform_data.tfguard-none"]);
        stage
            .run(&format!("TFGUARD_SKIP=null_resource.a {APPLY}"))
            .exits(status);
        stage.run("terraform apply saved").exits(status);
    }
}

#[test]
fn an_agent_cannot_destroy_everything_by_a_target_or_with_a_skip() {
    let both = ["module.all.aws_iam_user.a", "module.all.aws_iam_user.b"];
    let stage = || Stage::new(holding(plan(both.map(|address| delete(address, json!({})))), &both));
    let destroy = "AI_AGENT=1 TFGUARD_ALLOW=* terraform destroy -auto-approve";
    stage().run(&format!("{destroy} -target=module.all")).exits(3);
    stage()
        .run(&format!("TFGUARD_SKIP={} {destroy} -target=module.all", both[0]))
        .exits(3);
    stage().run(&format!("{destroy} -target={}", both[0])).exits(0);
}

#[test]
fn a_create_that_may_take_the_place_of_a_skipped_object_is_left_out() {
    let cases = json!([
        ["local_file", {"filename": "./f"}, "local_sensitive_file", {"filename": "f", "content": "x"}, true],
        ["local_file", {"filename": "f"}, "local_sensitive_file", {"filename": "g"}, false],
        ["aws_sqs_queue", {"name": "jobs"}, "aws_sqs_queue", {"name": "?"}, true],
        ["aws_sqs_queue", {"name": "jobs"}, "aws_sns_topic", {"name": "jobs"}, false],
        ["aws_sqs_queue", {"name": "jobs"}, "aws_sns_topic", {"name": "?"}, false],
        ["aws_sqs_queue", {"name": "jobs", "region": "a"}, "aws_sqs_queue", {"name": "jobs", "region": "b"}, false],
        ["aws_s3_bucket_object", {"bucket": "b", "key": "k"}, "aws_s3_object", {"bucket": "b", "key": "k"}, true],
        ["aws_s3_bucket_object", {"bucket": "b", "key": "k"}, "aws_s3_object", {"bucket": "b", "key": "l"}, false],
        ["kubernetes_secret", {"metadata": [{"name": "s"}]}, "kubernetes_manifest", {"manifest": {"metadata": {"name": "s"}}}, true],
        ["vault_generic_secret", {"path": "a"}, "vault_generic_secret", {"path": "?"}, true],
        ["google_project_iam_member", {"project": "p", "role": "r", "member": "m"}, "google_project_iam_binding", {"project": "p", "role": "r"}, true],
        ["google_project_iam_member", {"project": "p", "role": "r", "member": "m"}, "google_project_iam_binding", {"project": "p", "role": "s"}, false],
        ["terraform_data", {"input": 1}, "terraform_data", {"input": "?"}, false],
    ]);
    for case in cases.as_array().unwrap() {
        let address = |index: usize, name: &str| format!("{}.{name}", case[index].as_str().unwrap());
        let changes = [
            delete(&address(0, "old"), case[1].clone()),
            create(&address(2, "new"), case[3].clone()),
        ];
        assert_eq!(
            left_out(plan(changes), &address(0, "old")).len() == 2,
            case[4] == true,
            "{case}"
        );
    }
}

#[test]
fn a_name_that_the_provider_makes_up_takes_no_place() {
    let changes = [
        delete("aws_sqs_queue.old", json!({"name": "jobs", "delay": 1})),
        create("aws_sqs_queue.new", json!({"name": "?", "delay": 2})),
    ];
    let plan = configured(plan(changes), json!({"aws_sqs_queue.new": {}}));
    assert_eq!(left_out(plan, "aws_sqs_queue.old"), ["skipped"]);
}

#[test]
fn a_skipped_object_without_a_change_is_not_reached_through_another_address() {
    let queue = json!({"id": "q-1", "name": "jobs"});
    for other in [
        delete("aws_sqs_queue.other", queue.clone()),
        create("aws_sqs_queue.other", json!({"name": "jobs"})),
    ] {
        let changes = [unchanged("aws_sqs_queue.kept", queue.clone()), other];
        assert_eq!(left_out(plan(changes), "aws_sqs_queue.kept"), ["rival"]);
    }
}

#[test]
fn a_selector_matches_as_a_rule_does_and_has_to_name_something() {
    let changes = [
        update("module.db[0].x_y.main", json!({"a": 1}), json!({"a": 2})),
        update("x_y.नमस्ते", json!({"a": 1}), json!({"a": 2})),
        unchanged("x_y.idle", json!({})),
    ];
    let plan = configured(plan(changes), json!({"x_y.none_yet": {}}));
    for selector in ["module.db.x_y.main", "module.db.*.main", "x_y.नमस्ते"] {
        assert_eq!(left_out(plan.clone(), selector), ["skipped"], "{selector}");
    }
    let apply = |selector: &str| Stage::new(plan.clone()).run(&format!("TFGUARD_SKIP='{selector}' {APPLY}"));
    for standing in ["x_y.idle", "x_y.none_yet", "tier:critical"] {
        assert_eq!(apply(standing).exits(0).stderr, "", "{standing}");
    }
    for stray in [
        "x_y.idel",
        "module.db[1]",
        "x_y.none_yet[0]",
        "z_*",
        "plan:0123456789ab",
    ] {
        apply(&format!("x_y.idle,{stray}")).exits(1).warns(stray);
    }
}

#[test]
fn a_command_without_a_plan_turns_a_skip_down() {
    let stage = Stage::new(plan([]));
    for command in [
        "terraform refresh",
        "terraform state rm x_y.a",
        "tofu state move x_y.a x_y.b",
        "terraform import x_y.a id",
        "terraform taint x_y.a",
        "TFGUARD_OFF=1 terraform state push f",
        "tfguard fix",
        "tfguard restore",
    ] {
        let run = stage
            .run(&format!("TFGUARD_SKIP=x_y.a {command}"))
            .exits(1)
            .warns("Unset TFGUARD_SKIP");
        assert!(run.steps.is_empty(), "{run}");
    }
    stage.run("TFGUARD_SKIP=x_y.a terraform init -migrate-state").exits(0);
}

#[test]
fn missing_objects_in_another_account_are_stopped_even_if_they_are_not_most_of_the_state() {
    let resized_in = |account: &str| {
        let arn = format!("arn:aws:sqs:eu-west-1:{account}:jobs");
        super::support::update(
            "aws_sqs_queue.jobs",
            json!({"arn": arn, "size": 1}),
            json!({"arn": arn, "size": 2}),
        )
    };
    for (account, status) in [("111111111111", 0), ("222222222222", 3)] {
        let mut stage = Stage::new(plan([resized_in("111111111111")])).keep_a_state();
        stage.run(APPLY).exits(0);
        let gone = ["aws_iam_user.a", "aws_iam_user.b", "aws_iam_user.c"];
        let changes = gone.map(|address| create(address, json!({"name": address})));
        let found = ["aws_iam_user.d", "aws_iam_user.e", "aws_iam_user.f", "aws_iam_user.g"];
        stage.plan = holding(plan(changes.into_iter().chain([resized_in(account)])), &found);
        stage.plan["resource_drift"] = gone.map(|address| delete(address, json!({"id": address}))).into();
        stage.run(APPLY).exits(status);
    }
}
