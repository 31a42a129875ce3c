//! Values that a `lose` watch cannot compare, and their harmless twins.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::watches::{EXPIRY, watch};
use crate::core::Effect;

const FALLS: &str = "attribute = 'a'; when = 'falls'; forever = '0|'";

fn effects(keys: &str, before: Value, after: Value) -> Vec<Effect> {
    let judged = judge_under(&watch(keys), &plan([update("x_y.z", before, after)]));
    judged.verdict.gated().map(|finding| finding.hazard.effect).collect()
}

#[test]
fn an_unknown_value_needs_consent_as_guarded_and_the_report_says_that_it_cannot_tell() {
    let changes = plan([update("x_y.z", json!({"a": 14}), json!({"a": "?"}))]);
    let changes = configured(changes, json!({"x_y.z": {"a": ["x_y.other.days"]}}));
    let judged = judge_under(&watch(FALLS), &changes);
    insta::assert_snapshot!(as_text(&judged));
    assert_eq!(as_json(&judged)["changes"], json!([]));
    assert_eq!(
        as_json(&judged)["hazards"],
        json!([{"address": "x_y.z", "effect": "unknown", "attribute": "a", "tier": "guarded", "allowed": false, "reason": "tfguard cannot tell whether it goes", "watch": null, "source": null}])
    );
    let under = |terms: &str| {
        judge_under(
            &format!("{}[[rule]]\nmatch = ['x_y']\nactions = ['lose']\n{terms}", watch(FALLS)),
            &changes,
        )
    };
    assert_eq!(under("accept = []").verdict.findings[0].accept, []);
    assert!(!under("tier = 'routine'").is_refused);
    assert!(!judge_under(&watch(FALLS).replace("lose", "stop"), &changes).has_something_to_report());
}

#[test]
fn an_unknown_unit_needs_consent_unless_no_reading_of_it_is_a_loss() {
    for (before, after, is_doubtful) in [
        (json!("4 quarters"), json!("1 day"), true),
        (json!("1 day"), json!("4 quarters"), true),
        (json!(null), json!("4 quarters"), true),
        (json!(null), json!("?"), true),
        (json!("4 quarters"), json!("4 quarters"), false),
        (json!("4 quarters"), json!(0), false),
        (json!("4 quarters"), json!(null), false),
    ] {
        let found = effects(FALLS, json!({"a": before}), json!({"a": after, "other": 1}));
        assert_eq!(
            found,
            Vec::from_iter(is_doubtful.then_some(Effect::PossibleLoss)),
            "{before} to {after}"
        );
    }
}

#[test]
fn whatever_decides_a_watch_can_be_the_unknown_part() {
    let rule =
        |days: Value, prefix: &str, status: &str| json!({"a": [{"days": days, "prefix": prefix, "status": status}]});
    let expiry = EXPIRY.replace("status!=Disabled", "status=Enabled");
    let (old, odd) = (
        rule(json!(30), "tmp/", "Enabled"),
        rule(json!("2 moons"), "tmp/", "Enabled"),
    );
    for (before, after, is_doubtful) in [
        (&old, rule(json!("?"), "tmp/", "Enabled"), true),
        (&old, rule(json!(30), "?", "Enabled"), true),
        (&old, rule(json!(1), "tmp/", "?"), true),
        (&old, json!({"a": "?"}), true),
        (&old, odd.clone(), true),
        (&odd, old.clone(), true),
        (&odd, odd.clone(), false),
        (&old, rule(json!(30), "tmp/", "?"), false),
        (&old, rule(json!("?"), "?", "Disabled"), false),
    ] {
        let found = effects(&expiry, before.clone(), after.clone());
        assert_eq!(
            found,
            Vec::from_iter(is_doubtful.then_some(Effect::PossibleLoss)),
            "{after}"
        );
    }
    let conditional = format!("{FALLS}; if = ['mode=purge']");
    assert_eq!(
        effects(&conditional, json!({"a": 9}), json!({"a": 1, "mode": "?"})),
        [Effect::PossibleLoss]
    );
    assert_eq!(
        effects(&conditional, json!({"a": 9}), json!({"a": 10, "mode": "?"})),
        []
    );
    let two = json!({"a": [{"name": "x", "days": 9}, {"name": "y", "days": 9}]});
    assert_eq!(
        effects("attribute = 'a.days'; when = 'falls'", two, json!({"a": "?"})),
        [Effect::PossibleLoss]
    );
}

#[test]
fn a_value_that_only_the_provider_fills_in_passes() {
    let changes = plan([
        update("x_y.z", json!({"a": [{"days": 14}]}), json!({"a": [{"days": "?"}]})),
        create("x_y.new", json!({})),
    ]);
    let changes = configured(changes, json!({"x_y.z": {}, "x_y.new": {}, "x_y.settled": {}}));
    for (inside, is_refused) in [
        ("", false),
        ("a { name = x_y.new.id }", false),
        ("a { days = var.days }", false),
        ("a { days = x_y.settled.days }", false),
        ("a { days = x_y.new.days }", true),
        ("a { days = local.soon }", true),
        ("a = [{ days = length(uuid()) }]", true),
        (
            "dynamic \"a\" {\n for_each = x_y.new.rules\n content { days = a.value }\n}",
            true,
        ),
    ] {
        let source = format!("locals {{ soon = timestamp() }}\nresource \"x_y\" \"z\" {{\n{inside}\n}}");
        let judged = assess_under(
            &watch("attribute = 'a.days'; when = 'falls'"),
            with_source(&changes, "main.tf", &source),
        );
        assert_eq!(judged.is_refused, is_refused, "{inside}");
    }
}

#[test]
fn a_rule_for_earlier_versions_that_moves_out_of_its_bucket_is_compared_by_its_days() {
    let inline =
        json!({"bucket": "b", "lifecycle_rule": [{"enabled": true, "noncurrent_version_expiration": [{"days": 30}]}]});
    let is_refused = |days: u32| {
        let rule = json!({"status": "Enabled", "noncurrent_version_expiration": [{"noncurrent_days": days}]});
        let separate = create(
            "aws_s3_bucket_lifecycle_configuration.b",
            json!({"bucket": "b", "rule": [rule]}),
        );
        judge(&plan([unchanged("aws_s3_bucket.b", inline.clone()), separate])).is_refused
    };
    assert_eq!([30, 7].map(is_refused), [false, true]);
}
