//! The state edit and the moved blocks, as pure functions.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::diagnosis::{Evidence, Move};
use crate::model::Address;
use crate::repair::{Method, edit};
use crate::terraform::{Release, State, StateDocument};

fn step(from: &str, to: &str) -> Move {
    Move {
        from: Address::parse(from).unwrap(),
        to: Address::parse(to).unwrap(),
        evidence: Evidence::Vouched,
        cause: None,
    }
}

fn moved(state: Value, moves: &[Move]) -> anyhow::Result<Value> {
    Ok(edit::repaired(document(state), moves, &[])?.as_json().clone())
}

fn state() -> Value {
    let instances = json!([{"index_key": 0, "attributes": {"id": "a"}}, {"index_key": 0, "deposed": "00aa", "attributes": {"id": "a-old"}}, {"index_key": 1, "attributes": {"id": "b"}, "novel": 1}]);
    let dependent = json!({"mode": "managed", "type": "x", "name": "user", "instances": [{"attributes": {}, "dependencies": ["x.disk", "x.other"]}]});
    let mut state = json!({"version": 4, "resources": [{"mode": "managed", "type": "x", "name": "disk", "provider": "p", "each": "list", "instances": instances}, dependent]});
    state["novel"] = serde_json::from_str(&format!("[{}, 0.10]", "9".repeat(400))).unwrap();
    state
}

#[test]
fn a_swap_keeps_deposed_objects_unknown_fields_and_exact_numbers() {
    let edited = moved(
        state(),
        &[step("x.disk[0]", "x.disk[1]"), step("x.disk[1]", "x.disk[0]")],
    )
    .unwrap();
    let instances = json!([{"index_key": 1, "attributes": {"id": "a"}}, {"index_key": 1, "deposed": "00aa", "attributes": {"id": "a-old"}}, {"index_key": 0, "attributes": {"id": "b"}, "novel": 1}]);
    assert_eq!(edited["resources"][0]["instances"], instances);
    assert!(edited.to_string().contains(&format!("[{},0.10]", "9".repeat(400))));
}

#[test]
fn dependencies_follow_a_rename_and_keep_the_old_name_while_it_is_in_use() {
    let into_module = step("x.disk[0]", r#"module.m["k"].x.new"#);
    let partly = moved(state(), std::slice::from_ref(&into_module)).unwrap();
    assert_eq!(
        partly["resources"][1]["instances"][0]["dependencies"],
        json!(["module.m.x.new", "x.disk", "x.other"])
    );
    assert_eq!(
        [&partly["resources"][2]["module"], &partly["resources"][2]["provider"]],
        [r#"module.m["k"]"#, "p"]
    );
    let wholly = moved(state(), &[into_module, step("x.disk[1]", r#"module.m["l"].x.new"#)]).unwrap();
    assert_eq!(
        wholly["resources"][0]["instances"][0]["dependencies"],
        json!(["module.m.x.new", "x.other"])
    );
}

#[test]
fn an_edit_that_would_lose_or_invent_an_object_is_an_error() {
    for bad in [
        step("x.disk[0]", "x.disk[1]"),
        step("x.disk[7]", "x.disk[8]"),
        step("x.disk[0]", "y.disk[0]"),
    ] {
        assert!(moved(state(), &[bad]).is_err());
    }
    assert!(moved(json!({"version": 3, "resources": []}), &[]).is_err());
}

fn method(plan: &Value, version: &str) -> Method {
    let assessment = judge(plan);
    let stored = assessment
        .plan
        .destroyed()
        .map(|change| change.address.clone())
        .collect();
    Method::choose(
        &assessment.diagnosis.moves,
        &Default::default(),
        &assessment.plan,
        &stored,
        Release::from_banner(&format!("Terraform v{version}")).unwrap(),
    )
}

#[test]
fn blocks_are_as_few_as_can_be_and_give_way_to_a_state_edit_where_they_cannot_serve() {
    let counts = |name, version| {
        let method = method(&fixture(name), version);
        (method.blocks.len(), method.state_moves.len())
    };
    assert_eq!(counts("module-gains-count", "1.15.5"), (1, 0));
    assert_eq!(counts("module-gains-count", "1.2.0"), (0, 6));
    assert_eq!(counts("volume-rename", "1.1.0"), (6, 0));
    assert_eq!(counts("volume-rename", "1.0.5"), (0, 6));
    assert_eq!(counts("list-insert", "1.15.5"), (0, 3));
}

#[test]
fn a_wide_block_never_takes_along_what_was_not_matched() {
    let pair = |name: &str, old: &str, new: &str| {
        [
            delete(&format!("module.a.x_y.{name}"), json!({"name": old})),
            create(&format!("module.b.x_y.{name}"), json!({"name": new})),
        ]
    };
    let blocks = |other_name| {
        method(
            &plan([pair("one", "1", "1"), pair("two", "2", other_name)].concat()),
            "1.15.5",
        )
        .blocks
    };
    assert_eq!(blocks("2"), [("module.a".into(), "module.b".into())]);
    assert_eq!(blocks("3"), [("module.a.x_y.one".into(), "module.b.x_y.one".into())]);
}

#[test]
fn an_object_with_the_id_of_one_that_stays_would_still_become_untracked() {
    let holding = |names: &[&str]| {
        let resource =
            |name| json!({"mode": "managed", "type": "x", "name": name, "instances": [{"attributes": {"id": "logs"}}]});
        let resources: Value = names.iter().map(resource).collect();
        State::from_document(&document(json!({"serial": 1, "lineage": "l", "resources": resources}))).unwrap()
    };
    assert_eq!(holding(&["a", "b"]).missing_from(&holding(&["a"])).unwrap(), ["x.b"]);
    assert_eq!(holding(&["b"]).missing_from(&holding(&["a"])).unwrap(), [""; 0]);
}

#[test]
fn objects_that_end_up_in_one_block_leave_no_circle_of_dependencies() {
    let object = |name: &str, needs: &[&str]| json!({"mode": "managed", "type": "x", "name": name, "instances": [{"dependencies": needs}]});
    let resources = [
        object("net", &[]),
        object("primary", &["x.net"]),
        object("proxy", &["x.net", "x.primary"]),
        object("replica", &["x.net", "x.primary", "x.proxy"]),
        object("user", &["x.replica"]),
    ];
    let moves = [step("x.primary", "x.node[0]"), step("x.replica", "x.node[1]")];
    let edited = moved(json!({"version": 4, "resources": resources}), &moves).unwrap();
    let instances = edited["resources"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|resource| resource["instances"].as_array().unwrap());
    let lists: Value = instances.map(|instance| instance["dependencies"].clone()).collect();
    assert_eq!(lists, json!([[], ["x.net"], ["x.node"], ["x.net"], ["x.net"]]));
}

#[test]
fn a_block_that_would_name_a_whole_resource_or_module_that_is_taken_is_not_written() {
    let named = |name: &str| json!({"name": name});
    let onto_resource = [
        delete("x_y.db[0]", named("a")),
        delete("x_y.db_new", named("b")),
        create("x_y.db", named("b")),
    ];
    assert_eq!(method(&plan(onto_resource), "1.15.5").state_moves.len(), 1);
    let onto_module = [
        delete("module.db[0].x_y.z", named("a")),
        delete("module.new.x_y.z", named("b")),
        create("module.db.x_y.z", named("b")),
    ];
    assert_eq!(
        method(&plan(onto_module), "1.15.5").blocks,
        [("module.new.x_y.z".into(), "module.db.x_y.z".into())]
    );
}

fn document(state: Value) -> StateDocument {
    StateDocument::parse(state.to_string().as_bytes()).unwrap()
}
