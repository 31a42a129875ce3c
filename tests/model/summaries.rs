//! The summary of a plan that needs no consent.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::core::Plan;
use crate::model::Address;
use crate::platform::Screen;
use crate::summary::{Detail, render};

fn summary(plan: Plan, detail: Detail) -> String {
    render(&assess_under("", plan), detail)
}

fn on_a_screen(lines: usize) -> Detail {
    Detail::Beside(Some(Screen { lines, columns: 80 }))
}

fn tagged(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|number| {
        let tags = |team: &str| json!({"tags": {"team": team}, "tags_all": {"team": team}, "arn": "a"});
        update(&format!("aws_sqs_queue.q{number}"), tags("shop"), tags("web"))
    })
}

/// An instance whose image comes from a lookup, which has found `found` for `name`.
fn looking_up(earlier: Option<Value>) -> Plan {
    let mut json = configured(
        plan([update(
            "acme_server.web",
            json!({"image": "img-1"}),
            json!({"image": "img-2"}),
        )]),
        json!({"acme_server.web": {"image": ["data.acme_image.base.id"]}, "data.acme_image.base": {"name": []}}),
    );
    let lookup =
        json!({"address": "data.acme_image.base", "mode": "data", "values": {"name": "debian", "id": "img-2"}});
    json["prior_state"] = json!({"values": {"root_module": {"resources": [lookup]}}});
    let mut plan = parse(&json);
    let address = Address::parse("data.acme_image.base").unwrap();
    plan.earlier_lookups = Some(earlier.map(|values| (address, values)).into_iter().collect());
    plan
}

#[test]
fn like_changes_are_grouped_and_what_nobody_asked_for_comes_first() {
    let values = |count: u8| json!({"values": [format!("controller:\n  replicaCount: {count}\n  image: nginx\n")]});
    let image = |tag: u8| json!({"image": format!("api:{tag}")});
    let mut json = plan(tagged(38).chain([
        update("acme_chart.ingress", values(2), values(3)),
        update("acme_service.api", image(58), image(51)),
        create("module.queues[\"export\"].aws_sqs_queue.a", json!({})),
        create("module.queues[\"export\"].aws_sqs_queue.b", json!({})),
        create("aws_sns_topic.alerts", json!({})),
    ]));
    json["resource_drift"] = json!([update("acme_service.api", image(51), image(58))]);
    insta::assert_snapshot!(summary(parse(&json), on_a_screen(24)));
}

#[test]
fn a_short_plan_gets_one_line_and_a_long_one_twenty_more_at_most() {
    assert_eq!(
        summary(parse(&plan(tagged(1))), on_a_screen(24)),
        "tfguard: 1 to change, nothing is lost"
    );
    assert!(summary(parse(&plan(tagged(1))), Detail::Summary).ends_with(r#"tags.team: "shop" → "web""#));
    let different = (0..500).map(|n| {
        update(
            &format!("acme_a.a{n}"),
            json!({format!("a{n}"): 1}),
            json!({format!("a{n}"): 2}),
        )
    });
    let json = plan(different);
    let cut = summary(parse(&json), on_a_screen(24));
    assert_eq!(cut.lines().count(), 21);
    assert!(
        cut.ends_with("… and 481 more; `tfguard check --full` lists everything"),
        "{cut}"
    );
    assert_eq!(summary(parse(&json), Detail::Everything).lines().count(), 501);
}

#[test]
fn a_lookup_with_a_new_result_is_told_from_one_that_was_edited_or_added() {
    let told = |earlier| summary(looking_up(earlier), on_a_screen(50));
    assert!(
        told(Some(json!({"name": "debian", "id": "img-1"}))).contains("follows a new result of data.acme_image.base")
    );
    for earlier in [
        Some(json!({"name": "ubuntu", "id": "img-1"})),
        Some(json!({"name": "debian", "id": "img-2"})),
        None,
    ] {
        assert_eq!(told(earlier).lines().count(), 1);
    }
}

#[test]
fn a_value_that_no_argument_sets_is_the_providers_default() {
    let json = plan([update(
        "acme_a.a",
        json!({"tls": null, "size": 1}),
        json!({"tls": "1.3", "size": 2}),
    )]);
    let told = |arguments| {
        summary(
            parse(&configured(json.clone(), json!({"acme_a.a": arguments}))),
            on_a_screen(50),
        )
    };
    let (first, rest) = told(json!({"size": []}))
        .split_once("The rest")
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    assert!(first.contains("tls: unset → \"1.3\"") && first.contains("default") && rest.contains("size: 1 → 2"));
    assert_eq!(told(json!({"size": [], "tls": []})).lines().count(), 1);
}

#[test]
fn a_change_of_spelling_alone_is_still_listed() {
    let json = plan([update("acme_a.a", json!({"ttl": "1h"}), json!({"ttl": "3600s"}))]);
    assert!(summary(parse(&json), Detail::Summary).contains(r#"ttl: "1h" → "3600s""#));
}

#[test]
fn neither_the_keys_nor_the_values_of_a_sensitive_text_are_shown() {
    let text = |secret: &str| format!("db:\n  {secret}-key: {secret}\n  mode: {secret}\n");
    let sides =
        |secret: &str| json!({"marked": text(secret), "copy": format!("{}a: 1\n", text(secret)), "map": {"k": secret}});
    let mut changed = update("acme_a.a", sides("canary-one"), sides("canary-two"));
    for side in ["before_sensitive", "after_sensitive"] {
        changed["change"][side] = json!({"marked": true, "map": {"k": true}});
    }
    for detail in [Detail::Summary, Detail::Everything] {
        let told = summary(parse(&plan([changed.clone()])), detail);
        assert!(told.contains("marked: ") && !told.contains("canary"), "{told}");
    }
}

#[test]
fn a_users_text_stays_text() {
    let json = plan([update(
        "acme_a.a",
        json!({"m": {"\u{1b}[2J\n": 1}}),
        json!({"m": {"\u{1b}[2J\n": 2}}),
    )]);
    let told = summary(parse(&json), Detail::Summary);
    assert!(!told.contains('\u{1b}') && told.lines().count() == 2, "{told}");
}

#[test]
fn what_only_changes_its_order_or_is_empty_is_listed_beside_other_changes() {
    let text = |value: Value| json!({"values": value.to_string()});
    let before = text(json!({"z": 1, "rules": ["deny", "allow"], "gone": null}));
    let after = text(json!({"z": 2, "rules": ["allow", "deny"], "emptyDir": {}}));
    let told = summary(parse(&plan([update("acme_a.a", before, after)])), Detail::Everything);
    for part in [
        "z 1 → 2",
        r#"rules ["deny","allow"] → ["allow","deny"]"#,
        "drops gone",
        "adds emptyDir",
    ] {
        assert_eq!(told.matches(part).count(), 1, "{told}");
    }
    assert_eq!(told.lines().count(), 5, "{told}");
}

#[test]
fn the_odd_one_among_many_stands_out_and_imports_and_moves_are_counted() {
    let mut imported = unchanged("acme_a.found", json!({}));
    imported["change"]["importing"] = json!({"id": "1"});
    let mut moved = unchanged("acme_a.new", json!({}));
    moved["previous_address"] = "acme_a.old".into();
    let odd = update(
        "aws_sqs_queue.odd",
        json!({"tags": {"team": "shop"}}),
        json!({"tags": {"team": "prod"}}),
    );
    let told = summary(parse(&plan(tagged(29).chain([odd, imported, moved]))), Detail::Summary);
    for part in [
        "1 to import, 30 to change, 1 to move",
        "29 objects",
        r#""shop" → "prod""#,
        "moved from acme_a.old",
        "imported",
    ] {
        assert!(told.contains(part), "{told}");
    }
}
