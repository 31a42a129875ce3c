//! The choices at the gate besides all or nothing, and what a coding agent is left with. Without Terraform.

use crate::tests::support::*;
use serde_json::json;

use super::stage::Stage;

const APPLY: &str = "terraform apply -auto-approve";

fn mixed() -> Stage {
    Stage::new(plan([
        delete("aws_ssm_parameter.a", json!({"id": "a"})),
        delete("aws_db_instance.orders", json!({"id": "db-1", "identifier": "orders"})),
        delete("aws_iam_role.old", json!({"id": "old"})),
        update("aws_vpc.main", json!({"tags": {}}), json!({"tags": {"a": "1"}})),
    ]))
}

#[test]
fn the_printed_skip_applies_the_rest_and_comes_before_any_way_that_destroys() {
    let stage = mixed();
    let refusal = stage.run(APPLY).exits(3);
    let place = |text: &str| refusal.stderr.find(text).unwrap();
    assert!(place("TFGUARD_SKIP") < place("TFGUARD_ALLOW"));
    assert!(refusal.stderr.lines().count() <= 24, "{refusal}");
    let run = stage.run(&refusal.suggestion("TFGUARD_SKIP")).exits(0);
    insta::assert_snapshot!(run);
}

#[test]
fn a_narrowed_plan_is_judged_afresh_and_an_override_of_the_whole_covers_it() {
    let stage = mixed();
    let skipping = "TFGUARD_SKIP=tier:critical terraform apply -auto-approve";
    let refusal = stage
        .run(skipping)
        .exits(3)
        .warns("destroys 1 object")
        .warns("left out");
    stage
        .run(&refusal.suggestion("TFGUARD_ALLOW"))
        .exits(0)
        .warns("aws_db_instance.orders");
    stage
        .run(&refusal.suggestion(",plan:"))
        .exits(0)
        .warns("aws_iam_role.old");

    let whole = mixed().run(APPLY).suggestion("TFGUARD_ALLOW");
    mixed().run(&format!("TFGUARD_SKIP=aws_db_instance {whole}")).exits(0);
    let id = whole.split(['=', ' ']).nth(1).unwrap();
    mixed()
        .run(&format!("TFGUARD_SKIP={id} {whole}"))
        .exits(0)
        .warns("as skipped: aws_db_instance.orders");
}

#[test]
fn skipping_everything_applies_nothing_and_a_saved_plan_cannot_be_narrowed() {
    let stage = mixed();
    let run = stage
        .run(&format!("TFGUARD_SKIP=* {APPLY}"))
        .exits(0)
        .warns("nothing was applied");
    assert_eq!(run.steps, ["plan", "show"]);
    stage.save_a_plan("saved", &[]);
    stage
        .run("TFGUARD_SKIP=aws_vpc terraform apply saved")
        .exits(1)
        .warns("saved plan");
    stage
        .run(&format!("TFGUARD_SKIP=aws_vpc TFGUARD_OFF=1 {APPLY}"))
        .exits(1);
}

#[test]
fn a_review_ends_with_the_phrase_for_what_is_still_destroyed() {
    let stage = mixed();
    let phrase = "destroy 2 including aws_ssm_parameter.a";
    let run = stage
        .run_typing(APPLY, &["review", "aws_db_instance.orders", "skip", "Done", phrase])
        .exits(0);
    assert!(
        run.terminal.contains("destroy 3 including aws_db_instance.orders"),
        "{run}"
    );
    assert!(run.terminal.contains("Done: destroy 2, save 0, skip 1"), "{run}");
    stage
        .run_typing(APPLY, &["review", "aws_db_instance.orders", "skip", "Done", "yes"])
        .exits(3);
}

#[test]
fn save_never_stands_for_the_phrase() {
    let disk = || Stage::new(plan([delete("aws_ebs_volume.a", json!({"id": "vol-1"}))]));
    disk().run_typing(APPLY, &["save", ""]).exits(3);
    let saving = disk().run_typing(APPLY, &["save", "destroy 1 including aws_ebs_volume.a"]);
    assert_eq!(saving.exits(1).steps.last().unwrap(), "pull");
    let run = mixed().run_typing(APPLY, &["save", ""]).exits(3);
    assert!(
        run.terminal.contains("Nothing saves the data of aws_ssm_parameter.a"),
        "{run}"
    );
    let stage = mixed();
    let id = as_json(&judge(&stage.plan))["plan_id"].as_str().unwrap().to_owned();
    assert!(
        stage
            .explained(APPLY, "backup --for")
            .ends_with(stage.explained(APPLY, "approve").rsplit(' ').next().unwrap())
    );
    assert!(!stage.run("tfguard explain").stdout.contains("--data"));
    stage
        .run(&format!("tfguard backup --for {id} --data"))
        .exits(1)
        .warns("cannot save the data of aws_ssm_parameter.a");
    stage.run(APPLY).exits(3);
}

#[test]
fn a_rule_that_asks_for_an_impossible_snapshot_stops_the_apply() {
    let stage = Stage::new(plan([
        delete("aws_s3_bucket.b", json!({"id": "b"})),
        delete("aws_iam_role.r", json!({})),
    ]));
    let allowed = format!("TFGUARD_ALLOW=aws_s3_bucket,aws_iam_role {APPLY}");
    stage.policy("[[rule]]\nmatch = ['*']\nsnapshot = true");
    stage
        .run(&allowed)
        .exits(1)
        .warns("asks for a snapshot of aws_s3_bucket.b");
    stage.policy("[[rule]]\nmatch = ['aws_iam_*']\nsnapshot = true");
    stage.run(&allowed).exits(0);
}

#[test]
fn a_coding_agent_cannot_approve_what_is_grave() {
    let stage = mixed();
    let whole = stage.run(APPLY).suggestion("TFGUARD_ALLOW");
    let id = as_json(&judge(&stage.plan))["plan_id"].as_str().unwrap().to_owned();
    for agent in [
        "AI_AGENT=x",
        "CLAUDECODE=1",
        "CODEX_THREAD_ID=7",
        "AGENT=goose",
        "ROO_CLI_RUNTIME=1",
        "'AWS_EXECUTION_ENV=CloudShell AmazonQ-For-CLI'",
    ] {
        let refusal = stage.run(&format!("{agent} {whole}")).exits(3).warns("ask your user");
        assert!(
            !refusal.stderr.contains("TFGUARD_ALLOW=") && !refusal.stderr.contains("backup --for"),
            "{refusal}"
        );
        stage
            .run(&format!("{agent} {}", refusal.suggestion("TFGUARD_SKIP")))
            .exits(0);
    }
    let phrase = "destroy 3 including aws_db_instance.orders";
    stage.run(&format!("AI_AGENT=x {APPLY}")).exits(3);
    stage.run(&format!("AI_AGENT=x tfguard backup --for {id}"));
    stage
        .run_typing(&format!("AI_AGENT=x tfguard approve {id}"), &[phrase])
        .exits(3);
    stage.run(&format!("AI_AGENT=x {APPLY}")).exits(3);
    stage.run_typing(&format!("tfguard approve {id}"), &[phrase]).exits(0);
    stage.run(&format!("AI_AGENT=x {APPLY}")).exits(0);
}

#[test]
fn a_person_a_rule_and_the_policys_approval_are_not_held_back() {
    let whole = mixed().run(APPLY).suggestion("TFGUARD_ALLOW");
    mixed()
        .run(&format!(
            "AGENT=runner-7 CURSOR_TRACE_ID=1 CLAUDECODE=0 AWS_EXECUTION_ENV=AWS_ECS_FARGATE {whole}"
        ))
        .exits(0);
    let stage = mixed();
    stage.policy("[[rule]]\nmatch = ['*']\naccept = ['env']");
    stage.run(&format!("AI_AGENT=x {whole}")).exits(0);
    let stage = mixed();
    stage.policy(&format!("approved = [{}]", as_json(&judge(&stage.plan))["plan_id"]));
    stage.run(&format!("AI_AGENT=x {APPLY}")).exits(0);

    let role = || Stage::new(plan([delete("aws_iam_role.r", json!({}))]));
    role()
        .run(&format!("AI_AGENT=x TFGUARD_ALLOW=aws_iam_role {APPLY}"))
        .exits(0);
    role()
        .run("AI_AGENT=x TFGUARD_ALLOW=aws_iam_role terraform destroy -auto-approve")
        .exits(3);
}

#[test]
fn approve_goes_through_each_open_refusal() {
    let stage = Stage::new(plan([delete("aws_iam_role.r", json!({}))]));
    let apply = |name: &str| stage.run(&format!("TF_WORKSPACE={name} {APPLY}"));
    for name in ["a", "b", "c"] {
        apply(name).exits(3);
    }
    stage.run(&format!("TF_WORKSPACE=c TFGUARD_ALLOW=* {APPLY}")).exits(0);
    assert!(stage.run("tfguard approve").exits(3).stdout.starts_with("2 refusals"));
    stage.run_typing("tfguard approve", &["destroy 1 in a", ""]).exits(3);
    assert!(
        stage
            .run_typing("tfguard approve", &["destroy 1 in b"])
            .exits(0)
            .stdout
            .starts_with("1 refusal")
    );
    apply("a").exits(0);
    apply("b").exits(0);
    assert!(stage.run("tfguard approve").exits(0).stdout.starts_with("No refusal"));
}
