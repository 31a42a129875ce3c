//! The vocabulary of watches, tried through a policy's own.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::policy::file;

pub fn watch(keys: &str) -> String {
    format!(
        "[[watch]]\nmatch = [\"x_y\"]\neffect = \"lose\"\nmessage = \"it goes\"\n{}\n",
        keys.replace("; ", "\n")
    )
}

fn is_refused(keys: &str, before: Value, after: Value) -> bool {
    judge_under(&watch(keys), &plan([update("x_y.z", before, after)])).is_refused
}

/// Each case is the old value of `a`, the new one, and whether that is harmful.
#[track_caller]
fn check(keys: &str, cases: Value) {
    for case in cases.as_array().unwrap() {
        assert_eq!(
            is_refused(keys, json!({"a": case[0]}), json!({"a": case[1]})),
            case[2],
            "{keys}: {case}"
        );
    }
}

#[test]
fn an_amount_falls() {
    check(
        "attribute = 'a'; when = 'falls'",
        json!([
            [14, 7, true],
            [7, 14, false],
            [7, 0, true],
            [7, null, false],
            [null, 7, false],
            ["P1D", "3600s", true],
            ["2h", "7200s", false],
            [7, "?", true],
            [0, "?", false],
            [null, "?", false]
        ]),
    );
    check(
        "attribute = 'a'; when = 'falls'; forever = '0|'",
        json!([
            [0, 30, true],
            [null, 30, true],
            [30, 0, false],
            [30, null, false],
            [null, 0, false]
        ]),
    );
    check(
        "attribute = 'a'; when = 'falls'; forever = [-1, '']",
        json!([[-1, 30, true], [30, 0, true], [30, -1, false], [0, 30, false]]),
    );
    check(
        "attribute = 'a.b'; when = 'falls'; unset = 7",
        json!([[[{"b": 30}], [], true], [[{"b": 3}], [], false], [[], [{"b": 3}], true]]),
    );
    check(
        "attribute = 'a'; when = 'falls_to_zero'",
        json!([["3", "0", true], [3, 1, false], [null, 0, false], [3, null, false]]),
    );
}

#[test]
fn a_switch_flips() {
    check(
        "attribute = 'a'; when = 'switches_off'",
        json!([
            [true, false, true],
            [true, null, true],
            [null, false, false],
            ["Enabled", "Suspended", true],
            ["Suspended", "Disabled", false],
            [true, "?", true],
            [false, "?", false]
        ]),
    );
    check(
        "attribute = 'a.on'; when = 'switches_off'",
        json!([[[{"on": true}], [], true], [[{"on": false}], [], false], [[{"on": true}], "?", true]]),
    );
    check(
        "attribute = 'a'; when = 'switches_on'; unset = true",
        json!([[false, null, true], [null, true, false]]),
    );
    check(
        "attribute = 'a'; when = 'changes'",
        json!([
            ["1", "2", true],
            [null, "", false],
            ["1", "?", true],
            ["{\"b\":1}", "{ \"b\": 1 }", false]
        ]),
    );
    check(
        "attribute = 'a'; when = 'changes'; from = 'keep'; to = 'drop|'",
        json!([
            ["KEEP", "DROP", true],
            ["KEEP", null, true],
            ["KEEP", "HOLD", false],
            [null, "DROP", false]
        ]),
    );
}

#[test]
fn the_elements_of_a_set_are_compared_by_name_and_not_by_position() {
    let rules = |days: [(&str, u32); 2]| json!(days.map(|(name, days)| json!({"name": name, "days": days})));
    let before = rules([("daily", 7), ("yearly", 365)]);
    check(
        "attribute = 'a.days'; when = 'falls'",
        json!([[before, rules([("yearly", 400), ("daily", 8)]), false], [before, rules([("yearly", 300), ("daily", 8)]), true], [before, [{"name": "daily", "days": 7}], false]]),
    );
}

#[test]
fn an_element_leaves() {
    check(
        "attribute = 'a'; when = 'loses_element'",
        json!([[["x", "y"], ["y"], true], [["x", "y"], ["y", "z", "x"], false], [{"k": 1}, {"k": 2}, false], [{"k": 1}, null, true], [["x"], "?", true], [[], "?", false], [[{"p": 1, "q": null}], [{"p": 1, "q": ""}], false]]),
    );
    let schema = |inner: &str| json!([{"name": "id"}, {"name": "user", "fields": [{"name": inner}]}]).to_string();
    check(
        "attribute = 'a'; when = 'loses_element'; key = ['name']; nested = 'fields'",
        json!([
            [schema("mail"), schema("id"), true],
            [
                schema("mail"),
                schema("mail").replace("\"id\"", "\"id\",\"description\":\"d\""),
                false
            ]
        ]),
    );
}

#[test]
fn only_a_member_that_was_added_elsewhere_is_lost() {
    let policy = watch("attribute = 'bindings.members'; when = 'loses_foreign_element'; key = ['role']");
    let bound = |members: &[&str]| json!({"bindings": [{"role": "owner", "members": members}]});
    let judged = |stored: &[&str], after: &[&str]| {
        let mut plan = plan([update("x_y.z", bound(&["ann", "bob"]), bound(after))]);
        plan["resource_drift"] = json!([update("x_y.z", bound(stored), bound(&["ann", "bob"]))]);
        judge_under(&policy, &plan)
    };
    assert!(as_text(&judged(&["ann"], &["ann"])).contains("drops owner bob"));
    assert!(!judged(&["ann"], &["bob"]).is_refused);
    assert!(!judged(&["ann", "bob", "cy"], &["ann"]).is_refused);
}

pub const EXPIRY: &str = "attribute = 'a'; when = 'expires_more'; where = ['status!=Disabled']; age = ['days']; prefix = ['prefix']; all_of = ['tags']; one_of = ['class']; on_create = 'bucket'";

#[test]
fn an_expiry_appears_shortens_or_widens() {
    let old = json!({"id": "r", "days": 30, "prefix": "tmp/", "tags": {"k": "v"}, "class": ["cold", "warm"]});
    let with = |changes: Value| {
        let mut rule = old.clone();
        rule.as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        json!([rule])
    };
    for (changes, is_harmful) in [
        (json!({"days": 29}), true),
        (json!({"prefix": ""}), true),
        (json!({"prefix": "logs/"}), true),
        (json!({"tags": null}), true),
        (json!({"class": []}), true),
        (json!({"days": 31}), false),
        (json!({"prefix": "tmp/old/"}), false),
        (json!({"tags": {"k": "v", "l": "w"}}), false),
        (json!({"class": ["cold"]}), false),
        (json!({"id": "renamed"}), false),
        (json!({"days": 1, "status": "Disabled"}), false),
        (json!({"days": null, "prefix": ""}), false),
    ] {
        check(EXPIRY, json!([[[old], with(changes), is_harmful]]));
    }
    check(
        EXPIRY,
        json!([
            [[], [old], true],
            [[old], [], false],
            [with(json!({"status": "Disabled"})), [old], true]
        ]),
    );
}

#[test]
fn a_new_expiry_resource_only_harms_a_bucket_that_is_already_there() {
    let values = |bucket: &str| json!({"bucket": bucket, "a": [{"days": 1}]});
    let refuses = |changes: Vec<Value>| {
        judge_under(&watch(EXPIRY), &plan(changes))
            .verdict
            .findings
            .iter()
            .any(|finding| finding.hazard.action().is_none())
    };
    assert!(refuses(vec![create("x_y.z", values("logs"))]));
    assert!(!refuses(vec![create("x_y.z", values("?"))]));
    assert!(!refuses(vec![
        create("x_y.z", values("logs")),
        create("aws_s3_bucket.b", json!({"bucket": "logs"}))
    ]));
    assert!(!refuses(vec![
        create("x_y.z", values("logs")),
        delete("x_y.old", values("logs"))
    ]));
    assert!(refuses(vec![replace(
        "x_y.z",
        values("scratch"),
        values("logs"),
        &["bucket"]
    )]));
}

#[test]
fn a_second_resource_takes_over_a_setting() {
    let policy = watch("attribute = 'bucket'; when = 'takes_over'");
    let values = |bucket: &str, topic: &str| json!({"bucket": bucket, "topic": topic});
    let beside = |other: Value| judge_under(&policy, &plan([create("x_y.new", values("b", "new")), other]));
    assert!(as_text(&beside(unchanged("x_y.old", values("b", "old")))).contains("bucket: the same as in x_y.old"));
    for other in [
        unchanged("x_y.old", values("c", "old")),
        unchanged("x_y.old", values("b", "new")),
        create("x_y.old", values("b", "old")),
        unchanged("x_z.old", values("b", "old")),
    ] {
        assert!(!beside(other.clone()).is_refused, "{other}");
    }
}

#[test]
fn stop_and_disarm_pass_in_one_line_and_leave_the_id_alone_unless_a_rule_gates_them() {
    let policy = watch("attribute = 'a'; when = 'falls_to_zero'").replace("lose", "stop");
    let changes = plan([update("x_y.z", json!({"a": 3}), json!({"a": 0}))]);
    let passing = judge_under(&(policy.clone() + "[[rule]]\nmatch = ['x_y']\naccept = []"), &changes);
    assert_eq!(as_text(&passing).trim(), "tfguard: x_y.z: a: 3 → 0; it goes");
    assert_eq!(passing.verdict.plan_id, judge(&changes).verdict.plan_id);
    let gated = judge_under(
        &(policy + "[[rule]]\nmatch = ['x_y']\nactions = ['stop']\ntier = 'guarded'"),
        &changes,
    );
    assert!(gated.is_refused && gated.verdict.plan_id != passing.verdict.plan_id);
    assert_eq!(as_json(&gated)["changes"], json!([]));
    assert_eq!(
        as_json(&gated)["hazards"],
        json!([{"address": "x_y.z", "effect": "stop", "attribute": "a", "tier": "guarded", "allowed": false, "reason": "it goes", "watch": null, "source": null}])
    );
}

#[test]
fn an_approval_of_one_cut_does_not_cover_a_deeper_one() {
    let id = |days: u32, tag: &str| {
        let changes = plan([update(
            "x_y.z",
            json!({"a": 14, "tag": ""}),
            json!({"a": days, "tag": tag}),
        )]);
        judge_under(&watch("attribute = 'a'; when = 'falls'"), &changes)
            .verdict
            .plan_id
    };
    assert_ne!(id(7, ""), id(1, ""));
    assert_eq!(id(7, ""), id(7, "other"));
}

#[test]
fn sensitive_values_and_keys_stay_hidden() {
    for (when, before, after) in [
        ("changes", json!("hunter2"), json!("swordfish")),
        ("loses_element", json!({"hunter2": "swordfish"}), json!({})),
    ] {
        let mut entry = update(
            "x_y.z",
            json!({"a": before, "copy": before}),
            json!({"a": after, "copy": after}),
        );
        entry["change"]["before_sensitive"] = json!({"a": true});
        entry["change"]["after_sensitive"] = json!({"a": true});
        let policy = ["a", "copy"]
            .map(|name| watch(&format!("attribute = '{name}'; when = '{when}'")))
            .concat();
        let judged = judge_under(&policy.replace("message = \"it goes\"", ""), &plan([entry]));
        assert_eq!(as_json(&judged)["hazards"].as_array().unwrap().len(), 2);
        let shown = as_text(&judged) + &as_json(&judged).to_string() + &as_markdown(&judged, 1);
        assert!(!shown.contains("hunter2") && !shown.contains("swordfish"), "{shown}");
    }
}

#[test]
fn a_watch_that_could_never_fire_is_an_error_with_its_line() {
    for (keys, problem) in [
        ("attribute = 'a[0].b'; when = 'falls'", "is not a path"),
        ("attribute = 'a.0.b'; when = 'falls'", "is not a path"),
        ("attribute = 'a'; when = 'drops'", "unknown variant"),
        ("attribute = 'a'; when = 'changes'; forever = 0", "means nothing"),
        (
            "attribute = 'a'; when = 'falls'; if = ['enabled']",
            "is not a condition",
        ),
        ("attribute = 'a'", "missing field `when`"),
    ] {
        let error = file::parse("policy", &watch(keys)).unwrap_err().to_string();
        assert!(error.starts_with("policy:") && error.contains(problem), "{error}");
    }
}
