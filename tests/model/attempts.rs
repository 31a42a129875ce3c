//! An apply counts only as far as the state shows it: for approvals, for the log, and for a state that is lost.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::stage::Stage;

const APPLY: &str = "terraform apply -auto-approve";
const CHECK: &str = "tfguard check TOP";

fn stage_for(plan: Value) -> Stage {
    let stage = Stage::new(plan).keep_a_state();
    stage.write("main.tf", "");
    stage
}

fn deletion(name: &str) -> Value {
    delete(&format!("x_y.{name}"), json!({"id": format!("i-{name}")}))
}

fn creates(names: &[&str]) -> Value {
    plan(
        names
            .iter()
            .map(|name| create(&format!("x_y.{name}"), json!({"id": name}))),
    )
}

#[test]
fn the_log_gives_an_outcome_once_the_state_has_been_read_again() {
    for (broken, failing, outcome) in [
        ("", vec![], "complete"),
        ("", vec!["x_y.a"], "partial"),
        ("", vec!["x_y.a", "x_y.b"], "nothing_written"),
        ("apply", vec![], "nothing_written"),
    ] {
        let stage = Stage {
            broken,
            failing,
            ..stage_for(plan([deletion("a"), deletion("b")]))
        };
        stage.run(&format!("TFGUARD_ALLOW=x_y {APPLY}")).exits(0);
        assert_eq!(stage.outcomes(), ["unconfirmed"]);
        stage.run(CHECK);
        assert_eq!(stage.outcomes(), [outcome]);
    }
}

#[test]
fn no_kind_of_consent_is_used_up_by_an_apply_that_wrote_nothing() {
    for way in ["=plan:", "tfguard approve", "backup --for"] {
        let mut stage = Stage {
            broken: "apply",
            ..stage_for(plan([deletion("a"), unchanged("x_y.other", json!({}))]))
        };
        let given = stage.explained(APPLY, way);
        let line = if way == "=plan:" { &given } else { APPLY };
        stage.run_typing(&given, &["destroy 1"]).exits(0);
        stage.run(line).exits(0);
        stage.broken = "";
        stage.run(line).exits(0);
        stage.run(line).exits(3);
    }
}

#[test]
fn an_approval_is_spent_object_by_object() {
    let renamed = |name: &str| {
        replace(
            &format!("x_y.{name}"),
            json!({"id": name, "zone": 1}),
            json!({"id": name, "zone": 2}),
            &["zone"],
        )
    };
    let mut stage = Stage {
        failing: vec!["x_y.b"],
        ..stage_for(plan([renamed("a"), renamed("b")]))
    };
    let approved = stage.run(APPLY).suggestion("=plan:");
    stage.run(&approved).exits(0);
    // The first is done, so the same id must not replace it again.
    stage.run(&approved).exits(3).warns("counts only once");

    stage.failing.clear();
    stage.plan = creates(&["unrelated"]);
    stage.run(APPLY).exits(0);
    stage.plan = plan([renamed("b")]);
    stage.run(&approved).exits(0);
    stage.run(&approved).exits(3);
}

#[test]
fn an_action_leaves_no_trace_so_its_approval_ends_with_the_next_apply() {
    let mut action = plan([unchanged("x_y.other", json!({}))]);
    action["action_invocations"] = json!([{"address": "action.x_wipe.a", "type": "x_wipe"}]);
    let mut stage = Stage {
        broken: "apply",
        ..stage_for(action.clone())
    };
    stage.policy("[[watch]]\nmatch = ['x_wipe']\nattribute = 'a'\nwhen = 'runs'\neffect = 'lose'\nmessage = 'm'");
    let approved = stage.run(APPLY).suggestion("=plan:");
    stage.run(&approved).exits(0);
    (stage.plan, stage.broken) = (creates(&["unrelated"]), "");
    stage.run(APPLY).exits(0);
    stage.plan = action;
    stage.run(&approved).exits(3).warns("counts only once");
    assert_eq!(stage.outcomes(), ["unconfirmed", "complete"]);
}

/// Three objects have been applied, and their state is then deleted.
fn lost() -> Stage {
    let stage = stage_for(creates(&["a", "b", "c"]));
    std::fs::remove_file(stage.state_file()).unwrap();
    stage.run(APPLY).exits(0);
    std::fs::remove_file(stage.state_file()).unwrap();
    stage
}

#[test]
fn nothing_but_its_own_return_or_consent_clears_a_lost_object() {
    let mut stage = lost();
    assert_eq!(stage.situation("TOP"), "state_lost [x_y.a,x_y.b,x_y.c]");
    stage.plan = plan([]);
    stage.run("terraform destroy -auto-approve").exits(0);
    stage.run("terraform refresh").exits(0);
    stage.write_state(
        "imported",
        1,
        [("x_y.a".into(), json!({})), ("x_y.b".into(), json!({}))].into(),
    );
    stage.plan = creates(&["new"]);
    stage.run(APPLY).exits(0);
    stage.plan = creates(&["c"]);
    stage
        .run(APPLY)
        .exits(3)
        .warns("1 object that the state no longer holds");

    let mut stage = lost();
    stage
        .run(&stage.run(&format!("{APPLY} -target=x_y.a")).suggestion("=plan:"))
        .exits(0);
    stage.plan = creates(&["b"]);
    stage.run(&stage.run(APPLY).exits(3).suggestion("=plan:")).exits(0);
    // Consent to rebuild two objects says nothing of the third.
    stage.plan = creates(&["new"]);
    stage.run(APPLY).exits(0);
    stage.plan = creates(&["c[0]"]);
    stage.run(APPLY).exits(3);
}

#[test]
fn a_first_apply_that_wrote_nothing_has_lost_nothing() {
    let stage = Stage {
        broken: "apply",
        ..stage_for(creates(&["a"]))
    };
    std::fs::remove_file(stage.state_file()).unwrap();
    for _ in 0..2 {
        assert_eq!(stage.run(APPLY).exits(0).stderr, "");
    }
}

#[test]
fn a_state_that_is_deleted_after_a_destroy_is_lost_only_if_that_failed() {
    for (failing, status) in [(vec![], 0), (vec!["x_y.b"], 3)] {
        let mut stage = Stage {
            failing,
            ..stage_for(plan([deletion("a"), deletion("b")]))
        };
        stage.run("TFGUARD_ALLOW=* terraform destroy -auto-approve").exits(0);
        std::fs::remove_file(stage.state_file()).unwrap();
        stage.plan = creates(&["a", "b"]);
        stage.run(APPLY).exits(status);
    }
}

#[test]
fn an_older_version_of_the_state_has_lost_what_came_after_it() {
    let mut stage = stage_for(plan([unchanged("x_y.old", json!({})), create("x_y.new", json!({}))]));
    let earlier = std::fs::read(stage.state_file()).unwrap();
    stage.run(APPLY).exits(0);
    stage.run(CHECK).exits(0);
    std::fs::write(stage.state_file(), earlier).unwrap();
    stage.run(APPLY).exits(3).warns("an older version");
    stage.plan = creates(&["another"]);
    stage.run(APPLY).exits(0);
}

#[test]
fn a_store_that_cannot_be_written_gets_a_line() {
    let mut stage = stage_for(creates(&["a"]));
    stage.store.home = stage.top.join("main.tf/store");
    stage.run(APPLY).exits(0).warns("not remembered");
}
