//! The gate's own steps and their order, without Terraform.

use crate::tests::support::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::stage::Stage;

const APPLY: &str = "terraform apply -auto-approve";
const PHRASE: &str = "destroy 2 including aws_ebs_volume.data";

/// One critical object goes, and one ordinary.
fn stage() -> Stage {
    Stage::new(plan([
        delete("aws_ebs_volume.data", json!({"id": "vol-1"})),
        delete("aws_iam_role.web", json!({"id": "i-1"})),
    ]))
}

#[test]
fn a_harmless_apply() {
    assert_snapshot!(Stage::new(plan([create("x_y.z", json!({}))])).run_typing("terraform apply", &["yes"]));
}

#[test]
fn a_refusal() {
    let stage = stage();
    assert_snapshot!(stage.run(APPLY));
    assert_eq!(stage.events(), ["Refused"]);
}

#[test]
fn the_typed_phrase() {
    assert_snapshot!(stage().run_typing("terraform apply", &["list", "1", "destory 2", PHRASE]));
}

#[test]
fn the_printed_override() {
    let stage = stage();
    assert_snapshot!(stage.run(&stage.run(APPLY).suggestion("=plan:")));
}

#[test]
fn a_partial_override() {
    assert_snapshot!(stage().run(&format!("TFGUARD_ALLOW='*,aws_vpc' {APPLY}")));
}

#[test]
fn a_backup_opens_its_plan_once() {
    let stage = stage().keep_a_state();
    let grant = stage.explained(APPLY, "backup --for");
    stage.run("tfguard backup").exits(0);
    stage.run(APPLY).exits(3);
    let granted = stage.run(&grant);
    stage.run_typing("terraform apply", &["no"]).exits(1);
    assert_snapshot!(format!("{granted}\n{}", stage.run(APPLY)));
    stage.run(APPLY).exits(3);
}

#[test]
fn a_backup_lapses_with_time_with_the_state_and_with_its_file() {
    let mut stage = stage();
    stage
        .run("tfguard backup --for 0123456789ab")
        .exits(1)
        .warns("run the apply first");
    let grant = stage.explained(APPLY, "backup --for");
    stage.run(&grant).exits(0);
    stage.wait_for_hours(2);
    stage.run(APPLY).exits(3).warns("more than an hour old");
    stage.run(&grant).exits(0);
    stage.serial += 1;
    stage.run(APPLY).exits(3).warns("before the state last changed");
    stage.run(&grant).exits(0);
    std::fs::write(stage.store.backup_path(&stage.store.backups().0[0]), "").unwrap();
    stage.run(APPLY).exits(3).warns("missing or damaged");
}

#[test]
fn an_approval_opens_its_plan_once_and_for_an_hour() {
    let mut stage = stage().keep_a_state();
    let approve = stage.explained(APPLY, "tfguard approve");
    stage.run(&approve).exits(3).warns("a person at a terminal");
    stage.run_typing(&approve, &["yes"]).exits(3);
    stage.run(APPLY).exits(3);
    stage.run_typing(&approve, &[PHRASE]).exits(0);
    stage.wait_for_hours(2);
    stage.run(APPLY).exits(3).warns("more than an hour old");
    stage.run_typing(&approve, &[PHRASE]).exits(0);
    stage.run(APPLY).exits(0).warns("a person has approved");
    stage.run(APPLY).exits(3);
}

#[test]
fn an_approval_does_not_cover_more_than_the_person_read() {
    let stage = stage();
    stage.policy("[[rule]]\nmatch = ['aws_ebs_volume']\ntier = 'routine'");
    let approve = stage.explained(APPLY, "tfguard approve");
    stage.run_typing(&approve, &["destroy 1"]).exits(0);
    stage.policy("");
    stage.run(APPLY).exits(3);
}

#[test]
fn consents_combine_object_by_object() {
    let stage = stage();
    stage.policy("[[rule]]\nmatch = ['aws_iam_role']\naccept = ['env']\noverride_env = 'ACME=web'\nmessage = 'Read the notes.'\n[[rule]]\nmatch = ['*']\naccept = ['backup']");
    stage
        .run(&format!("TFGUARD_ALLOW=aws_iam_role {APPLY}"))
        .exits(3)
        .warns("Read the notes.");
    assert_eq!(stage.explained(APPLY, "ACME="), format!("ACME=web {APPLY}"));
    stage.run(&stage.explained(APPLY, "backup --for")).exits(0);
    stage.run(APPLY).exits(3).warns("Not covered: aws_iam_role.web");
    stage.run(&format!("ACME=web {APPLY}")).exits(0);
    assert_eq!(stage.events().pop().unwrap(), "Allowed [Env, Backup]");
}

#[test]
fn warn_mode_and_an_approved_id_let_it_through_with_a_backup() {
    let id = judge(&stage().plan).verdict.plan_id;
    for (policy, event) in [
        ("mode = 'warn'".to_owned(), "Warned"),
        (format!("approved = ['{id}']"), "Allowed [Env]"),
    ] {
        let stage = stage();
        stage.policy(&policy);
        assert_eq!(
            stage.run(APPLY).exits(0).steps,
            ["plan", "show", "pull", &format!("hand over (backups: 1, log: {event})")]
        );
    }
}

#[test]
fn nobody_is_asked_where_input_is_off() {
    for line in [
        "terraform apply -input=false",
        "TF_INPUT=0 terraform apply",
        "terraform apply -json -auto-approve",
    ] {
        assert_eq!(stage().run_typing(line, &[PHRASE]).exits(3).terminal, "", "{line}");
    }
}

#[test]
fn a_step_that_fails_stops_the_apply_and_uses_nothing_up() {
    for (broken, steps) in [("plan", 1), ("pull", 3)] {
        let stage = Stage { broken, ..stage() };
        assert_eq!(
            stage.run_typing("terraform apply", &[PHRASE]).exits(1).steps.len(),
            steps
        );
        assert_eq!((stage.events().len(), stage.store.backups().0.len()), (0, 0));
    }
}

#[test]
fn a_plan_that_cannot_be_read_is_one_hazard_which_any_rule_may_forbid() {
    let stage = Stage::new(Value::Null);
    let refusal = stage.run(&format!("TFGUARD_ALLOW='*' {APPLY}")).exits(3);
    assert_snapshot!(refusal);
    stage
        .run(&format!("TFGUARD_SKIP=x_y.a {APPLY}"))
        .exits(1)
        .warns("cannot be read");
    stage.policy("mode = 'warn'\n[[rule]]\nmatch = ['x_y']\naccept = []");
    stage.run(&refusal.suggestion("=plan:")).exits(3);
    stage.policy("[[rule]]\nmatch = ['x_y']\nsnapshot = true");
    stage.run(&refusal.suggestion("=plan:")).exits(3);
    stage.policy("[[rule]]\nmatch = ['*']\ntier = 'routine'");
    stage.run(APPLY).exits(3);
    stage.run(&refusal.suggestion("=plan:")).exits(0);
    stage.policy("mode = 'warn'");
    stage.run(APPLY).exits(0);
}

#[test]
fn a_plan_whose_show_fails_is_refused_by_its_outline() {
    let stage = Stage {
        broken: "show",
        ..stage()
    };
    stage.run(APPLY).exits(3).warns("aws_ebs_volume.data");
}

#[test]
fn under_warn_a_file_that_is_no_plan_is_not_applied() {
    let stage = stage();
    stage.policy("mode = 'warn'");
    stage.write("rubbish", "no plan");
    stage.run("terraform apply rubbish").exits(1);
}
