//! What counts as evidence that two objects are the same, and what only makes them a candidate.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::diagnosis::StatedMove;

/// How many moves, and how many candidates.
fn counts(plan: &Value) -> (usize, usize) {
    let report = as_json(&judge(plan));
    (
        report["moves"].as_array().unwrap().len(),
        report["candidates"].as_array().unwrap().len(),
    )
}

fn renamed(from: &str, to: &str, values: &Value) -> Value {
    plan([delete(from, values.clone()), create(to, values.clone())])
}

#[test]
fn equal_settings_move_data_or_a_secret_only_under_a_label_that_says_the_same() {
    let (password, volume) = (json!({"length": 16}), json!({"availability_zone": "a", "size": 20}));
    let cases = [
        ("random_password.db", "random_password.db_main", &password, true),
        (
            "random_password.db",
            "module.db.random_password.this[0]",
            &password,
            true,
        ),
        (
            "random_password.alice",
            r#"random_password.user["alice"]"#,
            &password,
            true,
        ),
        ("random_password.alice", "random_password.bob", &password, false),
        (
            "random_password.alice",
            r#"random_password.user["bob"]"#,
            &password,
            false,
        ),
        (
            "module.alice.random_password.this",
            "module.bob.random_password.this",
            &password,
            false,
        ),
        (
            "random_password.a_db",
            "random_password.b_db",
            &json!({"keepers": {"rotation": "spring"}}),
            false,
        ),
        (
            "random_password.a_db",
            "random_password.b_db",
            &json!({"keepers": {"host": "orders"}}),
            true,
        ),
        ("aws_ebs_volume.tenant_a", "aws_ebs_volume.tenant_b", &volume, false),
        ("novel_volume.tenant1", "novel_volume.tenant2", &volume, false),
        (
            "aws_ebs_volume.tenant_a",
            "aws_ebs_volume.tenant_b",
            &json!({"tags": {"Name": "orders"}}),
            true,
        ),
        ("terraform_data.a", "terraform_data.b", &json!({"input": 1}), true),
        (
            "aws_internet_gateway.a",
            "aws_internet_gateway.b",
            &json!({"vpc_id": "vpc-1"}),
            true,
        ),
    ];
    for (from, to, values, is_moved) in cases {
        assert_eq!(
            counts(&renamed(from, to, values)),
            if is_moved { (1, 0) } else { (0, 1) },
            "{from} to {to}"
        );
    }
}

#[test]
fn another_key_is_another_object_unless_a_name_of_its_own_says_otherwise() {
    for (old, new) in [
        ("ann", "joanna"),
        ("10.0.1.11", "10.0.11.1"),
        ("Ann", "ann"),
        ("alice", "carol"),
    ] {
        let [from, to] = [old, new].map(|key| format!("x_y.user[\"{key}\"]"));
        let with = |values: Value, references: Value| {
            let name = values.as_object().unwrap().keys().next().unwrap().clone();
            counts(&configured(
                renamed(&from, &to, &values),
                json!({"x_y.user": {name: references}}),
            ))
        };
        assert_eq!(with(json!({"length": 16}), json!(["each.value"])), (0, 1));
        assert_eq!(with(json!({"triggers": "v1"}), json!([])), (0, 1));
        assert_eq!(with(json!({"tags": {"Name": "shared"}}), json!([])), (0, 1));
        assert_eq!(
            with(json!({"tags": {"Name": "orders"}}), json!(["each.value.name"])),
            (1, 0)
        );
        assert_eq!(with(json!({"name": "orders"}), json!([])), (1, 0));
    }
    let user = |key: &str| format!("random_password.user[\"{key}\"]");
    let length = |length: u8| json!({"length": length});
    let all_new = [
        delete(&user("alice"), length(16)),
        delete(&user("bob"), length(24)),
        create(&user("carol"), length(24)),
        create(&user("dave"), length(16)),
    ];
    assert_eq!(counts(&plan(all_new)), (0, 2));
}

#[test]
fn an_attachment_does_not_prove_whose_volume_it_is() {
    let changes = [
        delete("aws_ebs_volume.alice", json!({"id": "vol-1", "size": 20})),
        create("aws_ebs_volume.bob", json!({"id": "?", "size": 20})),
        delete(
            "aws_volume_attachment.alice",
            json!({"device": "sdf", "volume_id": "vol-1"}),
        ),
        create("aws_volume_attachment.bob", json!({"device": "sdf", "volume_id": "?"})),
    ];
    let resources = json!({"aws_ebs_volume.bob": {"size": []}, "aws_volume_attachment.bob": {"device": [], "volume_id": ["aws_ebs_volume.bob.id"]}});
    assert_eq!(counts(&configured(plan(changes), resources)), (0, 2));
}

#[test]
fn passwords_that_shift_by_their_length_alone_are_one_candidate() {
    let shifted = |index: u8, from: u8, to: u8| {
        replace(
            &format!("random_password.user[{index}]"),
            json!({"length": from}),
            json!({"length": to}),
            &["length"],
        )
    };
    let assessment = judge(&plan([
        shifted(0, 16, 12),
        shifted(1, 24, 16),
        create("random_password.user[2]", json!({"length": 24})),
    ]));
    assert!(moves(&assessment).is_empty());
    assert!(as_text(&assessment).contains("fix --move 'random_password.user[0]=random_password.user[1]' --move "));
}

#[test]
fn twins_are_ambiguous_however_many_there_are() {
    for count in [50, 51, 700] {
        let twin = || json!({"triggers_replace": "same"});
        let pair = |index| {
            [
                delete(&format!("x_y.old[{index}]"), twin()),
                create(&format!("x_y.new[{index}]"), twin()),
            ]
        };
        let report = as_json(&judge(&plan((0..count).flat_map(pair))));
        assert_eq!(
            (report["ambiguous"].as_array().unwrap().len(), &report["moves"]),
            (count, &json!([]))
        );
    }
}

#[test]
fn a_stated_move_takes_instances_resources_and_modules_and_says_what_is_wrong() {
    let vouch = |text: &str| {
        let pair = |key| {
            [
                delete(&format!("module.a.x_y.old[{key}]"), json!({})),
                create(&format!("module.b.x_y.old[{key}]"), json!({})),
            ]
        };
        let taken = replace("module.b.x_y.old[1]", json!({}), json!({}), &[]);
        let mut assessment = judge(&plan(
            [pair("0"), pair("\"=\"")]
                .concat()
                .into_iter()
                .chain([taken, create("x_z.new", json!({}))]),
        ));
        let pairs = text.parse::<StatedMove>()?.pairs(&assessment.plan)?;
        assessment
            .diagnosis
            .vouch_for(&assessment.plan, &pairs)
            .map(|()| assessment.diagnosis.moves.len())
    };
    assert_eq!(vouch("module.a=module.b").unwrap(), 2);
    assert_eq!(vouch("module.a.x_y.old = module.b.x_y.old").unwrap(), 2);
    assert_eq!(vouch(r#"module.a.x_y.old["="]=module.b.x_y.old[0]"#).unwrap(), 1);
    for (text, problem) in [
        ("module.a", "FROM=TO"),
        ("x_y.a[b]=x_y.c", "not an address"),
        ("module.typo=module.b", "no object at the first"),
        ("module.a=module.typo", "no place for an object"),
        ("module.a.x_y.old[0]=x_z.new", "another type"),
        ("module.a.x_y.old[0]=module.b.x_y.old[1]", "where another object is"),
    ] {
        assert!(vouch(text).unwrap_err().to_string().contains(problem), "{text}");
    }
}

#[test]
fn a_twin_does_not_follow_its_index_to_another_item_of_the_list() {
    let disk = |index: u8, id: &str, name: &str| {
        replace(
            &format!("x_disk.d[{index}]"),
            json!({"id": id, "name": name}),
            json!({"id": "?", "name": "other"}),
            &["name"],
        )
    };
    let mut changes = vec![
        change(
            "x_disk.d[0]",
            &["no-op"],
            json!({"id": "d-0", "name": "a"}),
            json!({"id": "d-0", "name": "a"}),
        ),
        disk(1, "d-1", "b"),
    ];
    for (index, planned) in ["d-0", "?"].into_iter().enumerate() {
        changes.push(delete(
            &format!("x_link.old[{index}]"),
            json!({"size": 1, "disk_id": format!("d-{index}")}),
        ));
        changes.push(create(
            &format!("x_link.new[{index}]"),
            json!({"size": 1, "disk_id": planned}),
        ));
    }
    let resources =
        json!({"x_disk.d": {"name": []}, "x_link.new": {"size": [], "disk_id": ["x_disk.d", "count.index"]}});
    assert_eq!(counts(&configured(plan(changes), resources)), (1, 1));
}
