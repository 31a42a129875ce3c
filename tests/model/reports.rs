//! Size, escaping and secrets, in every format.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::describe::Describing;
use crate::explain::objects;
use crate::fix::evidence_text;
use crate::report::{Commands, Style, text};

fn every_format(plan: &Value) -> String {
    let assessment = judge(plan);
    let details: String = assessment
        .verdict
        .findings
        .iter()
        .map(|finding| objects::details(&assessment, finding, false))
        .collect();
    [
        as_text(&assessment),
        as_json(&assessment).to_string(),
        details,
        as_markdown(&assessment, 1),
    ]
    .join("\n")
}

fn databases(count: usize, resource_type: impl Fn(usize) -> String) -> Value {
    plan((0..count).map(|index| {
        replace(
            &format!("{}.shard[{index}]", resource_type(index)),
            json!({"zone": "a"}),
            json!({"zone": "b"}),
            &["zone"],
        )
    }))
}

#[test]
fn five_hundred_objects_with_one_cause_are_a_few_lines_and_all_are_there_on_request() {
    let assessment = judge(&databases(500, |_| "aws_db_instance".into()));
    assert!(as_text(&assessment).lines().count() < 20, "{}", as_text(&assessment));
    let commands = Commands::default();
    let full = text::render(
        &Describing {
            full: true,
            ..Describing::new(&assessment, &commands)
        }
        .report(),
        Style::default(),
    );
    assert_eq!(full.matches("CRITICAL").count(), 500);
}

#[test]
fn five_hundred_like_losses_share_a_line_with_the_critical_one_first() {
    let text = as_text(&judge(&databases(500, |index| {
        if index == 321 {
            "aws_db_instance".into()
        } else {
            format!("x_type{index}")
        }
    })));
    assert!(
        text.lines().count() <= 36 && text.lines().nth(2).unwrap().contains("aws_db_instance"),
        "{text}"
    );
    assert!(text.contains("487 more are replaced"), "{text}");
}

#[test]
fn a_comment_fits_githubs_limit_and_keeps_the_override() {
    let large = databases(5000, |_| "aws_db_instance".into());
    let id = parse(&large).id([]).to_string();
    let comment = as_markdown(&judge(&large), 1);
    assert!(
        comment.len() < 65_536
            && comment.contains(&format!("TFGUARD_ALLOW=plan:{id}"))
            && comment.contains("5000 instances of aws_db_instance.shard")
    );
    let result = judge(&databases(50, |_| "aws_db_instance".into()));
    let comment = as_markdown(&result, 400);
    assert!(comment.len() < 65_536 && comment.contains("left out for size"));
}

#[test]
fn hostile_addresses_and_values_stay_text() {
    let hostile = "\u{1b}[2J\r\n```\n# @all <img src=x> \u{202e}";
    let plan = plan([replace(
        &format!("aws_db_instance.x[\"{hostile}\"]"),
        json!({"name": hostile}),
        json!({"name": "x".repeat(5000)}),
        &["name"],
    )]);
    let text = as_text(&judge(&plan));
    assert!(
        !text.contains(['\u{1b}', '\r', '\u{202e}']) && !text.contains(&"x".repeat(40)),
        "{text}"
    );
    let comment = as_markdown(&judge(&plan), 1);
    let mut fence = None;
    for line in comment.lines() {
        match fence {
            None if line.starts_with("```") => fence = line.strip_suffix("text"),
            None => assert!(!line.contains("@all") && !line.contains("<img"), "{line}"),
            Some(open) => fence = (!line.trim().starts_with(open)).then_some(open),
        }
    }
    assert_eq!(fence, None);
}

#[test]
fn the_password_of_a_replaced_database_is_never_shown() {
    let mut plan = fixture("real-replacement");
    assert!(!every_format(&plan).contains("hunter2"));
    // The same, with the password copied into the attribute that forces the replacement.
    let change = &mut plan["resource_changes"][0]["change"];
    change["replace_paths"] = json!([["db_name"], ["tags"]]);
    change["before"]["db_name"] = "x-hunter2-do-not-print".into();
    change["after"]["tags"] = json!({"hunter2-do-not-print": "x"});
    let shown = every_format(&plan);
    assert!(shown.contains("(sensitive)") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_plan_from_before_sensitivity_marks_shows_no_value() {
    let entry = json!({"address": "aws_db_instance.x", "change": {"actions": ["delete", "create"], "before": {"password": "hunter2"}, "after": {"password": "hunter3"}}});
    let shown = every_format(&json!({"format_version": "0.1", "resource_changes": [entry]}));
    assert!(
        shown.contains("password: (hidden)") && !shown.contains("hunter"),
        "{shown}"
    );
}

#[test]
fn an_encoded_copy_of_a_secret_and_the_keys_of_a_sensitive_map_are_never_shown() {
    let copies = [
        r#"CANARY\u0026 \"1"#,
        r#"CANARY\\u0026 \\\"1"#,
        "CANARY%26+%221",
        "Q0FOQVJZJiAiMQ==",
        "dTpDQU5BUlkmICIx",
        "canary& \"1",
    ];
    for copy in copies {
        let mut holder = change(
            "x_y.holder",
            &["no-op"],
            json!({"pw": "CANARY& \"1", "map": {"CANARYkey": "some value"}}),
            json!({}),
        );
        holder["change"]["before_sensitive"] = json!({"pw": true, "map": true});
        let user = replace(
            "x_y.user",
            json!({"t": format!("1{copy}")}),
            json!({"t": format!("2{copy}")}),
            &["t"],
        );
        let keyed = replace(
            "x_y.keyed",
            json!({"m": {}}),
            json!({"m": {"CANARYkey": "some value"}}),
            &["m"],
        );
        let shown = every_format(&plan([holder, user, keyed]));
        assert!(
            shown.contains("t: (sensitive)") && !shown.contains("CANARY"),
            "{copy}: {shown}"
        );
    }
    let side = json!({"triggers": {"CANARYkey": "alice"}});
    let mut pair = [delete("x_y.a", side.clone()), create("x_y.b", side)];
    pair[0]["change"]["before_sensitive"] = json!({"triggers": true});
    assert_eq!(
        evidence_text(&judge(&plan(pair)).diagnosis.moves[0].evidence),
        "same triggers; every known value is equal"
    );
}
