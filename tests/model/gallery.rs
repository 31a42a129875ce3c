//! The refusals as their readers see them: one for each cause, each wrong situation and each kind of reader.

use std::env;
use std::path::Path;

use serde_json::{Value, json};

use super::stage::{Run, Stage};
use super::stale::{POOL, behind, resized};
use super::support::{create, delete, fixture, plan, read_json, replace, update};

const APPLY: &str = "terraform apply -auto-approve";

/// Returns a stage whose state is prod's, in a bucket.
fn in_prod(plan: Value) -> Stage {
    let stage = Stage::new(plan);
    let backend = json!({"type": "s3", "hash": 1, "config": {"bucket": "acme-tfstate", "key": "prod/data.tfstate"}});
    stage.write(
        ".terraform/terraform.tfstate",
        &json!({"version": 3, "backend": backend}).to_string(),
    );
    stage
}

fn harm(name: &str) -> Value {
    read_json(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/harms/{name}/plan.json")))
}

fn renamed_table() -> [Value; 2] {
    let table = json!({"id": "orders", "name": "orders", "hash_key": "order_id"});
    [
        delete("aws_dynamodb_table.orders", table),
        create(
            "aws_dynamodb_table.order_items",
            json!({"name": "orders", "hash_key": "order_id"}),
        ),
    ]
}

fn moved_volume() -> Value {
    let volume = |zone| json!({"id": "vol-1", "availability_zone": zone, "size": 100});
    replace(
        "aws_ebs_volume.search",
        volume("eu-west-1a"),
        volume("eu-west-1b"),
        &["availability_zone"],
    )
}

fn shorter_retention() -> Value {
    let group = |days| json!({"id": "api", "name": "api", "retention_in_days": days});
    update("aws_cloudwatch_log_group.api", group(365), group(30))
}

fn more_replicas() -> Value {
    let service = |count| json!({"id": "api", "name": "api", "desired_count": count});
    update("aws_ecs_service.api", service(2), service(12))
}

fn three_critical_losses() -> Stage {
    in_prod(plan(renamed_table().into_iter().chain([
        moved_volume(),
        shorter_retention(),
        more_replicas(),
    ])))
}

fn rotated_password() -> Stage {
    let password = |version| json!({"id": "none", "length": 24, "keepers": {"version": version}});
    in_prod(plan([replace(
        "random_password.api_key",
        password("1"),
        password("2"),
        &["keepers"],
    )]))
}

/// Returns the lines of the refusal, after checking them against the snapshot of this name.
#[track_caller]
fn show(name: &str, run: Run) -> usize {
    let run = run.exits(3);
    // After the question, the refusal goes on with what any script gets.
    let screen = match run.terminal.as_str() {
        "" => format!("{}{}", run.stdout, run.stderr),
        prompt => format!("{}{prompt}", run.stderr.split("\nNothing was changed.").next().unwrap()),
    };
    assert!(
        screen
            .lines()
            .all(|line| line.chars().count() <= 80 || line.starts_with("  ")),
        "{screen}"
    );
    insta::assert_snapshot!(name, screen);
    screen.lines().count()
}

#[test]
fn a_refusal_of_one_loss_takes_ten_lines_at_most() {
    let mut asked_for = rotated_password();
    asked_for.plan["resource_changes"][0]["action_reason"] = "replace_by_request".into();
    asked_for.plan["resource_changes"][0]["change"]["replace_paths"] = json!([]);
    let queue = delete("aws_sqs_queue.jobs", json!({"id": "jobs", "name": "jobs"}));
    let stages = [
        ("renamed", in_prod(plan(renamed_table()))),
        ("replaced", in_prod(plan([moved_volume(), more_replicas()]))),
        ("retention", in_prod(plan([shorter_retention()]))),
        ("removed", in_prod(plan([queue, more_replicas()]))),
        ("rotated", rotated_password()),
        ("asked_for", asked_for),
    ];
    for (name, stage) in stages {
        assert!(show(name, stage.run(APPLY)) <= 10, "{name}");
        assert!(
            stage.run(&format!("AI_AGENT=1 {APPLY}")).stderr.lines().count() <= 10,
            "{name}"
        );
    }
}

#[test]
fn three_critical_losses_fit_a_small_terminal_with_their_prompt() {
    let stage = three_critical_losses();
    assert!(show("three_at_a_terminal", stage.run_typing("terraform apply", &[""])) <= 23);
    assert!(show("three_for_a_script", stage.run(APPLY)) <= 23);
    insta::assert_snapshot!(
        "three_explained",
        stage.run("tfguard explain").exits(0).stdout.split_once('\n').unwrap().1
    );
}

#[test]
fn each_reader_is_shown_a_way_ahead_that_they_can_take() {
    let stage = three_critical_losses();
    stage.write("main.tf", "");
    show("three_in_ci", stage.run(&format!("CI=true {APPLY}")));
    show("three_for_an_agent", stage.run(&format!("CLAUDECODE=1 {APPLY}")));
    show("rotated_in_ci", rotated_password().run(&format!("CI=true {APPLY}")));
    let comment = stage.run("tfguard check TOP --format markdown").exits(3).stdout;
    let until = comment.split("until = ").nth(1).unwrap().split(',').next().unwrap();
    insta::assert_snapshot!("three_in_a_pull_request", comment.replace(until, "2027-01-31"));
    stage.policy("[[rule]]\nmatch = ['aws_dynamodb_table']\naccept = []\nmessage = 'Ask the data team first.'\n");
    show("forbidden", stage.run(APPLY));
}

#[test]
fn each_cause_is_said_under_its_loss() {
    for name in [
        "module-gains-count",
        "list-insert",
        "tainted-after-timeout",
        "module-depends-on",
        "replace-triggered-by",
        "type-rename",
        "deposed",
    ] {
        show(name, in_prod(fixture(name)).run(APPLY));
    }
    show(
        "other_account",
        in_prod(harm("provider-alias-other-account")).run(APPLY),
    );
    let queues = ["jobs", "mail"].map(|name| delete(&format!("aws_sqs_queue.{name}"), json!({"id": name})));
    show("destroy", in_prod(plan(queues)).run_typing("terraform destroy", &[""]));
}

#[test]
fn a_wrong_situation_is_the_whole_story() {
    let service = |count| json!({"id": "api", "replicas": count});
    let stage = in_prod(plan([update("acme_service.api", service(12), service(2))]));
    for name in ["dev", "prod"] {
        stage.write(&format!("envs/{name}.tfvars"), &format!("environment = \"{name}\"\n"));
        stage.write(&format!("envs/{name}.s3.tfbackend"), "");
    }
    show(
        "wrong_var_file",
        stage.run(&format!("{APPLY} -var-file=envs/dev.tfvars")),
    );

    let mut stage = behind(POOL);
    stage.plan = plan([resized("x_y.pool", 25, 10)]);
    stage.sh("git init -q --bare remote.git; git remote add origin $PWD/remote.git; git push -q origin theirs:main; git branch -qD theirs");
    let run = stage.run(APPLY);
    let commit = run
        .stderr
        .split_whitespace()
        .skip_while(|word| *word != "checkout")
        .nth(2)
        .unwrap_or_else(|| panic!("{run}"))
        .to_owned();
    let age = run
        .stderr
        .split("origin/main,")
        .last()
        .unwrap()
        .split(')')
        .next()
        .unwrap()
        .to_owned();
    let stderr = run.stderr.replace(&commit, "3fb611f").replace(&age, " 2 hours ago");
    assert!(show("behind", Run { stderr, ..run }) <= 10);

    let queues = ["jobs", "mail"].map(|name| create(&format!("aws_sqs_queue.{name}"), json!({"name": name})));
    let stage = Stage::new(plan(queues)).keep_a_state();
    stage.run(APPLY).exits(0);
    stage.run("tfguard backup").exits(0);
    std::fs::remove_file(stage.state_file()).unwrap();
    show("lost_state", stage.run(APPLY));
}

#[test]
fn explain_plans_nothing_and_shows_an_agent_no_override() {
    let stage = rotated_password();
    stage.run("tfguard explain").exits(1);
    let id = stage.explained(APPLY, "tfguard approve").replace("approve", "explain");
    assert_eq!(stage.run(&id).exits(0).steps, [""; 0]);
    assert!(
        !stage
            .run("AI_AGENT=1 tfguard explain")
            .exits(0)
            .stdout
            .contains("TFGUARD_ALLOW")
    );
}

#[test]
fn where_no_value_may_be_stored_the_refusal_says_everything_and_explain_holds_no_value() {
    let stage = in_prod(plan([moved_volume()]));
    stage.policy("[backup]\nautomatic = false");
    stage.run(APPLY).exits(3).warns("ignore_changes");
    stage.sh("! grep -r eu-west-1 store");
    assert!(
        stage
            .run("tfguard explain")
            .exits(0)
            .stdout
            .contains("aws_ebs_volume.search")
    );
}

#[test]
fn a_comment_can_be_followed_twice() {
    let mut stage = rotated_password();
    stage.write("main.tf", "");
    let pasted = |stage: &Stage| {
        stage
            .run("tfguard check TOP --format markdown")
            .exits(3)
            .suggestion("until = ")
    };
    let first = pasted(&stage);
    stage.policy(&first);
    stage.run("tfguard check TOP").exits(0);
    stage.plan = plan([moved_volume()]);
    stage.policy(&first.replacen('[', &format!("[{}", pasted(&stage)), 1));
    stage.run("tfguard check TOP").exits(0);
}
