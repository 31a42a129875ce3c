//! Which plans count as what a failed apply has left of an approved one.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::policy::verdict_on;
use crate::core::{ApprovedApply, Outcome, Overrides, Plan, Policy, Selector, Verdict};

#[test]
fn only_the_same_objects_going_for_the_same_reasons_are_a_remainder() {
    let volume = |id: &str, zone: &str| json!({"id": id, "zone": zone, "key": "k"});
    let replaced = |id, from, to, by| replace("aws_ebs_volume.a", volume(id, from), volume("?", to), &[by]);
    let cut = |days: u32| {
        update(
            "aws_db_instance.c",
            json!({"backup_retention_period": 7}),
            json!({"backup_retention_period": days}),
        )
    };
    let deposed = |id: &str| {
        let mut entry = delete("aws_ebs_volume.a", volume(id, "a"));
        entry["deposed"] = "00000001".into();
        entry
    };
    let because = |reason: &str| {
        let mut entry = replace("aws_ebs_volume.a", volume("1", "b"), volume("?", "b"), &[]);
        entry["action_reason"] = reason.into();
        entry
    };
    let mut first = replaced("1", "a", "?", "zone");
    first["change"]["actions"] = json!(["create", "delete"]);
    let whole = parse(&plan([first, delete("aws_ebs_volume.b", volume("2", "a")), cut(3)]));
    let policy = Policy::default();
    let id = verdict_on(&whole, &policy, &Overrides::default(), None).plan_id;
    let mut overrides = Overrides {
        allow: Selector::parse_list(&format!("plan:{id}")).unwrap(),
        ..Overrides::default()
    };
    overrides.unfinished = unfinished(&verdict_on(&whole, &policy, &overrides, None), &whole);
    let outcome = |left: Value| verdict_on(&parse(&plan([left])), &policy, &overrides, None).outcome();

    for left in [
        replaced("1", "a", "b", "zone"),
        deposed("1"),
        delete("aws_ebs_volume.b", volume("2", "a")),
        cut(3),
    ] {
        assert_eq!(outcome(left.clone()), Outcome::Allowed, "{left}");
    }
    for other in [
        replaced("3", "a", "b", "zone"),
        replaced("1", "b", "c", "zone"),
        replaced("1", "a", "a", "key"),
        because("replace_because_tainted"),
        because("replace_by_request"),
        because("replace_because_cannot_update"),
        deposed("3"),
        delete("aws_ebs_volume.a", volume("1", "a")),
        delete("aws_ebs_volume.d", volume("2", "a")),
        cut(0),
    ] {
        assert_eq!(outcome(other.clone()), Outcome::Refused, "{other}");
    }
}

/// As if the apply had failed before any of its losses.
fn unfinished(verdict: &Verdict, plan: &Plan) -> Vec<ApprovedApply> {
    vec![ApprovedApply {
        plan_id: verdict.plan_id.clone(),
        token: verdict.plan_id.to_string(),
        marks: Some(verdict.marks(plan).keyed_with("lineage").opened_with("lineage")),
    }]
}

/// The verdict on `later` under the approval of `first`, whose apply has just run.
fn after_approving(first: &Value, later: &Value) -> Verdict {
    let (first, policy) = (parse(first), Policy::default());
    let id = verdict_on(&first, &policy, &Overrides::default(), None).plan_id;
    let mut overrides = Overrides {
        allow: Selector::parse_list(&format!("plan:{id}")).unwrap(),
        ..Overrides::default()
    };
    overrides.unfinished = unfinished(&verdict_on(&first, &policy, &overrides, None), &first);
    verdict_on(&parse(later), &policy, &overrides, None)
}

fn is_left_of(first: Value, later: Value) -> bool {
    let other = delete("x_y.other", json!({"id": "o"}));
    after_approving(&plan([first, other]), &plan([later])).outcome() == Outcome::Allowed
}

#[test]
fn a_password_is_known_by_its_values_and_its_sensitive_keepers_count() {
    let rotation = |result: &str, from: &str, to: &str| {
        let values = |result, token| json!({"id": "none", "result": result, "keepers": {"token": token}});
        let mut entry = replace("random_password.a", values(result, from), values("?", to), &["keepers"]);
        for side in ["before_sensitive", "after_sensitive"] {
            entry["change"][side] = json!({"result": true, "keepers": {"token": true}});
        }
        entry
    };
    let first = || rotation("old", "one", "two");
    assert!(is_left_of(first(), first()));
    assert!(!is_left_of(first(), rotation("old", "one", "three")));
    assert!(!is_left_of(first(), rotation("new", "two", "three")));

    assert_eq!(
        after_approving(&plan([first()]), &plan([first()])).outcome(),
        Outcome::Allowed
    );
    let next = after_approving(&plan([first()]), &plan([rotation("new", "two", "three")]));
    assert_eq!(
        (next.outcome(), next.unspent_id),
        (Outcome::Refused, format!("{}.2", next.plan_id))
    );
}

#[test]
fn an_unknown_value_covers_only_what_comes_from_the_same_place() {
    let replaced = |keepers: Value, source: &str| {
        let entry = replace(
            "x_y.a",
            json!({"id": "i-1", "keepers": {"host": "a", "n": 1}}),
            json!({"keepers": keepers}),
            &["keepers"],
        );
        configured(
            plan([entry]),
            json!({"x_y.a": {"keepers": [source]}, "x_y.server": {}, "x_y.typo": {}}),
        )
    };
    let first = replaced(json!({"host": "?", "n": 1}), "x_y.server.ip");
    for (later, outcome) in [
        (
            replaced(json!({"host": "b", "n": 1}), "x_y.server.ip"),
            Outcome::Allowed,
        ),
        (replaced(json!({"host": "b", "n": 1}), "x_y.typo.ip"), Outcome::Refused),
        (
            replaced(json!({"host": "b", "n": 2}), "x_y.server.ip"),
            Outcome::Refused,
        ),
        (replaced(json!({"host": "b"}), "x_y.server.ip"), Outcome::Refused),
    ] {
        assert_eq!(after_approving(&first, &later).outcome(), outcome, "{later}");
    }
}

#[test]
fn an_object_that_would_look_the_same_once_replaced_is_asked_about_again() {
    let requested = |id: &str| {
        let mut entry = replace(
            "x_y.a",
            json!({"id": id, "name": "orders"}),
            json!({"name": "orders"}),
            &[],
        );
        entry["action_reason"] = "replace_by_request".into();
        entry
    };
    let found = ["i-0a1b", "orders", "eu/orders"].map(|id| is_left_of(requested(id), requested(id)));
    assert_eq!(found, [true, false, false]);
}

#[test]
fn consent_to_an_update_that_could_not_be_judged_covers_no_second_one() {
    let open = || {
        update(
            "aws_db_instance.a",
            json!({"id": "db-1", "backup_retention_period": 7}),
            json!({"backup_retention_period": "?"}),
        )
    };
    assert!(!is_left_of(open(), open()));
    assert_eq!(
        after_approving(&plan([open()]), &plan([open()])).outcome(),
        Outcome::Refused
    );
}
