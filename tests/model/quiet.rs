//! The `quiet` profile, and what a report says of routine objects.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::core::{Answers, Decision, Request, decide};

const QUIET: &str = "profile = 'quiet'\n";

fn churn(address: &str) -> Value {
    replace(
        address,
        json!({"triggers": address}),
        json!({"triggers": format!("new {address}")}),
        &["triggers"],
    )
}

#[test]
fn disposable_objects_pass_in_one_line_and_only_under_quiet() {
    let changes = plan([
        churn("null_resource.a"),
        churn("time_sleep.b"),
        delete("aws_cloudwatch_metric_alarm.c", json!({})),
    ]);
    let (strict, quiet) = (judge(&changes), judge_under(QUIET, &changes));
    assert!(strict.is_refused && as_text(&strict).contains("profile = \"quiet\""));
    assert_eq!(
        as_text(&quiet).trim(),
        "tfguard: this plan destroys 3 objects that the policy lets pass: aws_cloudwatch_metric_alarm.c, null_resource.a, time_sleep.b"
    );
    assert_eq!(strict.verdict.plan_id, quiet.verdict.plan_id);
}

#[test]
fn what_holds_an_identity_or_is_unknown_still_stops() {
    for name in [
        "random_password",
        "random_id",
        "tls_private_key",
        "aws_iam_role",
        "aws_vpc",
        "aws_eip",
        "aws_instance",
        "never_heard_of",
    ] {
        let changes = plan([churn(&format!("{name}.a")), churn("null_resource.b")]);
        assert_eq!(judge_under(QUIET, &changes).verdict.gated_objects(), 1, "{name}");
        assert!(!as_text(&judge(&changes)).contains("quiet"), "{name}");
    }
}

#[test]
fn a_destroy_many_deletions_and_a_rule_still_stop() {
    let deletions = |count: usize| plan((0..count).map(|index| delete(&format!("local_file.f[{index}]"), json!({}))));
    assert!(!judge_under(QUIET, &deletions(10)).is_refused);
    assert!(judge_under(QUIET, &deletions(11)).is_refused);
    let destroy = configured(
        plan([change("local_file.f", &["delete"], json!({}), Value::Null)]),
        json!({"local_file.f": {}}),
    );
    assert!(judge_under(QUIET, &destroy).is_refused);
    let rule = "[[rule]]\nmatch = ['local_file']\ntier = 'guarded'";
    assert!(judge_under(&format!("{QUIET}{rule}"), &deletions(1)).is_refused);
    assert!(!judge_under(rule, &deletions(1)).would_pass_quietly);
}

#[test]
fn a_password_comes_before_any_number_of_triggers_and_the_count_is_the_phrases() {
    let mut changes: Vec<Value> = (0..20)
        .map(|number| churn(&format!("null_resource.n{number}")))
        .collect();
    changes.extend([churn("random_password.z"), churn("aws_ecs_task_definition.t")]);
    let judged = judge(&plan(changes));
    let text = as_text(&judged);
    assert!(
        text.starts_with("tfguard: this plan destroys 21 objects\n\nrandom_password.z is replaced"),
        "{text}"
    );
    assert!(
        text.contains("Also: it destroys 1 object that the policy lets pass: aws_ecs_task_definition.t"),
        "{text}"
    );
    let decision = decide::<()>(
        &Request::Plan {
            saved: None,
            verdict: &judged.verdict,
            granted: &[],
        },
        &Answers::default(),
    );
    assert!(matches!(decision, Decision::AskAtTheGate { phrase: Some(phrase) } if phrase == "destroy 21"));
}

#[test]
fn what_carries_traffic_or_holds_a_secret_is_not_deleted_in_silence() {
    let passes = |change: Value| !judge_under(QUIET, &plan([change])).is_refused;
    for name in [
        "aws_route",
        "aws_iam_role_policy_attachment",
        "google_project_iam_member",
        "azurerm_lb_rule",
    ] {
        assert!(
            passes(churn(&format!("{name}.a"))) && !passes(delete(&format!("{name}.a"), json!({}))),
            "{name}"
        );
    }
    assert!(passes(delete("terraform_data.a", json!({"store": null}))));
    assert!(!passes(delete(
        "terraform_data.a",
        json!({"store": {"sensitive_output": "x"}})
    )));
    let tainted = |address: &str| {
        let mut entry = replace(address, json!({}), json!({}), &[]);
        entry["action_reason"] = "replace_because_tainted".into();
        entry
    };
    assert!(passes(tainted("aws_ecs_service.a")) && !passes(tainted("aws_db_instance.a")));
    let object = |key: &str| {
        replace(
            "aws_s3_object.a",
            json!({"key": key, "source": "f"}),
            json!({"key": "b"}),
            &["key"],
        )
    };
    assert!(passes(object("a.zip")) && !passes(object("a.csv")));
    let policy = |name: &str| {
        change(
            "aws_iam_role_policy.a",
            &["create", "delete"],
            json!({"role": "r", "name": "p"}),
            json!({"role": "r", "name": name}),
        )
    };
    assert!(passes(policy("q")) && !passes(policy("p")));
}
