//! What an upgrade does besides plain renames: changed types and names, duplicates, and objects that change roots.

use std::env;

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::explain::Assessment;
use crate::fix::finding;

fn upgrade(name: &str, file: &str) -> Value {
    read_json(
        &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/upgrades/{name}/{file}.json")),
    )
}

fn retypes(changes: impl IntoIterator<Item = Value>) -> Vec<String> {
    let report = as_json(&judge(&plan(changes)));
    let line = |retype: &Value| {
        format!(
            "{} {} {}",
            retype["from"].as_str().unwrap(),
            retype["to"].as_str().unwrap(),
            retype["import_id"].as_str().unwrap_or("-")
        )
    };
    report["retypes"].as_array().unwrap().iter().map(line).collect()
}

fn unwrapped(assessment: &Assessment) -> String {
    as_text(assessment)
        .split_whitespace()
        .filter(|word| *word != "│")
        .collect::<Vec<_>>()
        .join(" ")
}

fn old_rule(name: &str, sources: Value) -> Value {
    let mut values = json!({"id": "sgrule-1", "type": "ingress", "security_group_id": "sg-1", "protocol": "-1", "from_port": 0, "to_port": 0, "security_group_rule_id": "sgr-1"});
    values
        .as_object_mut()
        .unwrap()
        .extend(sources.as_object().unwrap().clone());
    delete(&format!("aws_security_group_rule.{name}"), values)
}

fn new_rule(name: &str, source: &str, value: &str) -> Value {
    let values = json!({"security_group_id": "sg-1", "ip_protocol": "all", "from_port": null, source: value});
    create(&format!("aws_vpc_security_group_ingress_rule.{name}"), values)
}

#[test]
fn the_reported_changes_of_type_are_found_with_their_method_and_the_ids_that_the_plan_holds() {
    for (name, method, ids) in [
        ("null-to-terraform-data", "moved", 0),
        ("sg-rule-type-split", "import", 1),
    ] {
        let assessment = judge(&upgrade(name, "plan"));
        let mut expected = upgrade(name, "expected")["retypes"].take();
        for (index, retype) in expected.as_array_mut().unwrap().iter_mut().enumerate() {
            retype["method"] = method.into();
            if index >= ids {
                retype["import_id"] = Value::Null;
            }
        }
        assert_eq!(as_json(&assessment)["retypes"], expected);
        assert_eq!(
            unwrapped(&assessment).contains("describe-security-group-rules"),
            ids == 1
        );
    }
}

#[test]
fn a_rule_changes_type_only_if_each_of_its_sources_has_exactly_one_successor() {
    let both = || old_rule("a", json!({"cidr_blocks": ["10.0.0.0/8"], "self": true}));
    let (range, itself) = (
        |name| new_rule(name, "cidr_ipv4", "10.0.0.0/8"),
        new_rule("y", "referenced_security_group_id", "sg-1"),
    );
    assert_eq!(
        retypes([both(), range("x"), itself.clone()]),
        [
            "aws_security_group_rule.a aws_vpc_security_group_ingress_rule.x -",
            "aws_security_group_rule.a aws_vpc_security_group_ingress_rule.y -"
        ]
    );
    assert!(retypes([both(), range("x"), range("z"), itself]).is_empty());
    assert!(
        retypes([
            old_rule("a", json!({"cidr_blocks": ["10.0.0.0/8"], "type": "egress"})),
            range("a")
        ])
        .is_empty()
    );

    let narrowed = judge(&plan([both(), range("a")]));
    assert!(narrowed.diagnosis.retypes.is_empty() && !as_text(&narrowed).contains("removed block"));
}

#[test]
fn successions_go_by_identity_under_any_label() {
    let object = |key: &str| json!({"id": key, "bucket": "site", "key": key});
    let named = |name: &str, id: &str| json!({"id": id, "metadata": [{"name": name, "namespace": "web"}]});
    let found = retypes([
        delete("aws_s3_bucket_object.a", object("a.html")),
        create("aws_s3_object.a", object("other.html")),
        create("module.m.aws_s3_object.page", object("a.html")),
        delete(
            "azurerm_app_service.old",
            json!({"id": "/sites/x", "name": "x", "resource_group_name": "g"}),
        ),
        create(
            "azurerm_linux_web_app.new",
            json!({"name": "x", "resource_group_name": "g"}),
        ),
        delete("kubernetes_daemonset.a", named("agent", "web/agent")),
        create("kubernetes_daemon_set_v1.b", named("agent", "?")),
        delete("kubernetes_secret.a", named("alice", "web/alice")),
        create("kubernetes_secret_v1.a", named("bob", "?")),
    ]);
    let expected = [
        "aws_s3_bucket_object.a module.m.aws_s3_object.page site/a.html",
        "azurerm_app_service.old azurerm_linux_web_app.new /sites/x",
        "kubernetes_daemonset.a kubernetes_daemon_set_v1.b web/agent",
    ];
    assert_eq!(found, expected);
}

#[test]
fn one_object_at_two_addresses_is_said_and_keeps_the_survivors_protection() {
    let twice = upgrade("imported-twice", "plan");
    let assessment = judge(&twice);
    assert!(unwrapped(&assessment).contains("module.stock.aws_dynamodb_table.this is the same object"));
    assert_eq!(
        as_json(&assessment)["hazards"][0]["address"],
        "module.stock.aws_dynamodb_table.this"
    );
    let protected = judge_under("[[rule]]\nmatch = ['module.stock.*']\naccept = []", &twice);
    assert!(protected.verdict.findings[0].accept.is_empty());

    let rule = || old_rule("a", json!({}));
    let imported = unchanged(
        "aws_vpc_security_group_ingress_rule.a",
        json!({"id": "sgr-1", "security_group_id": "sg-1"}),
    );
    assert!(judge_under("profile = 'quiet'", &plan([rule(), imported])).is_refused);
    assert!(judge(&plan([rule()])).verdict.findings[0].hazard.survivor.is_none());

    for (kind, one, other) in [
        (
            "aws_s3_object",
            json!({"id": "k", "bucket": "a"}),
            json!({"id": "k", "bucket": "b"}),
        ),
        (
            "aws_cloudwatch_log_group",
            json!({"id": "k", "arn": "east"}),
            json!({"id": "k", "arn": "west"}),
        ),
        ("random_password", json!({"id": "none"}), json!({"id": "none"})),
        ("local_file", json!({"id": "abc"}), json!({"id": "abc"})),
    ] {
        let two = judge(&plan([
            delete(&format!("{kind}.a"), one),
            unchanged(&format!("{kind}.b"), other),
        ]));
        assert_eq!(two.duplicates().count(), 0, "{kind}");
    }
}

#[test]
fn an_association_is_only_a_duplicate_if_its_owner_really_declares_it() {
    let duplicates = |references: Value| {
        let changes = plan([
            delete(
                "aws_vpc_endpoint_route_table_association.a",
                json!({"vpc_endpoint_id": "vpce-1", "route_table_id": "rtb-1"}),
            ),
            unchanged(
                "aws_vpc_endpoint.e",
                json!({"id": "vpce-1", "route_table_ids": ["rtb-1"]}),
            ),
        ]);
        let resources = json!({"aws_vpc_endpoint.e": {"route_table_ids": references}, "aws_route_table.r": {}});
        judge(&configured(changes, resources)).duplicates().count()
    };
    assert_eq!(
        (
            duplicates(json!(["aws_route_table.r.id"])),
            duplicates(json!(["var.maybe_null"]))
        ),
        (1, 0)
    );
}

#[test]
fn a_value_that_the_provider_computes_is_no_difference_because_its_argument_could_refer_to_something() {
    let changes = plan([
        delete(
            "aws_vpc_endpoint.ssm[0]",
            json!({"service_name": "ssm", "policy": "{}"}),
        ),
        create(
            "aws_vpc_endpoint.this[\"ssm\"]",
            json!({"service_name": "ssm", "policy": "?"}),
        ),
        unchanged("aws_vpc.v", json!({"id": "vpc-1"})),
    ]);
    let resources = json!({"aws_vpc_endpoint.this": {"service_name": [], "policy": ["aws_vpc.v.id"]}, "aws_vpc.v": {}});
    assert_eq!(moves(&judge(&configured(changes, resources))).len(), 1);
}

#[test]
fn a_changed_name_is_a_move_on_evidence_a_candidate_without_and_nothing_where_it_is_fixed() {
    let outcome = |kind: &str, before: Value, after: Value| {
        let report = as_json(&judge(&plan([
            delete(&format!("{kind}.old"), before),
            create(&format!("{kind}.new"), after),
        ])));
        ["moves", "candidates"].map(|key| report[key].as_array().unwrap().len())
    };
    let (named, tagged) = (
        |name: &str| json!({"name": name}),
        |name: &str| json!({"name": name, "tags": {"Name": "ledger"}}),
    );
    assert_eq!(
        outcome(
            "aws_iam_role",
            named("ops"),
            json!({"name": "?", "name_prefix": "ops-"})
        ),
        [1, 0]
    );
    assert_eq!(
        outcome(
            "aws_iam_role",
            json!({"name": "ops-2026", "name_prefix": "ops-"}),
            json!({"name": "ops", "name_prefix": "?"})
        ),
        [1, 0]
    );
    assert_eq!(
        outcome(
            "aws_iam_role",
            named("ops"),
            json!({"name": "?", "name_prefix": "dev-"})
        ),
        [0, 0]
    );
    assert_eq!(outcome("aws_iam_role", named("app1-0"), named("app-10")), [0, 0]);
    assert_eq!(outcome("aws_iam_role", tagged("a"), tagged("b")), [0, 0]);
    assert_eq!(outcome("aws_iam_user", tagged("a"), tagged("b")), [1, 0]);
    assert_eq!(outcome("postgresql_database", named("orders"), named("shop")), [0, 1]);
}

#[test]
fn only_the_input_that_holds_the_new_value_is_named_and_no_lifecycle_block_goes_into_a_foreign_module() {
    let report = |source: &str| {
        let address = "module.sg.aws_ec2_allow_list.r";
        let mut replaced = plan([replace(
            address,
            json!({"cidr_blocks": ["10.0.0.0/8"]}),
            json!({"cidr_blocks": ["10.1.0.0/16"]}),
            &["cidr_blocks"],
        )]);
        let inputs = json!({"create": true, "fallback": ["0.0.0.0/0"], "rules": [{"cidr": "10.1.0.0/16"}]});
        let inputs = inputs.as_object().unwrap();
        replaced["configuration"] = json!({"root_module": {"module_calls": {"sg": {
            "source": source,
            "expressions": inputs.iter().map(|(name, value)| (name.clone(), json!({"constant_value": value}))).collect::<Value>(),
            "module": {
                "variables": inputs.keys().map(|name| (name.clone(), json!({}))).collect::<Value>(),
                "resources": [{"address": "aws_ec2_allow_list.r", "expressions": {"cidr_blocks": {"references": ["var.create", "var.fallback", "var.rules"]}}}],
            },
        }}}});
        unwrapped(&judge(&replaced))
    };
    let foreign = report("terraform-aws-modules/security-group/aws");
    assert!(
        foreign.contains("It comes from the input rules of module.sg.") && !foreign.contains("lifecycle"),
        "{foreign}"
    );
    assert!(report("./sg").contains("lifecycle { ignore_changes = [cidr_blocks] }"));
}

#[test]
fn the_triggers_of_two_blocks_are_two_causes() {
    let retriggered = |name| {
        replace(
            name,
            json!({"triggers_replace": "1"}),
            json!({"triggers_replace": "2"}),
            &["triggers_replace"],
        )
    };
    let assessment = judge(&plan(
        ["terraform_data.a[0]", "terraform_data.a[1]", "terraform_data.b"].map(retriggered),
    ));
    assert_eq!(assessment.diagnosis.causes.len(), 2);
}

#[test]
fn roots_are_linked_by_a_name_and_never_by_likeness_or_to_two_receivers() {
    let links = |plans: &[Value]| {
        let roots: Vec<Assessment> = plans.iter().map(judge).collect();
        let found = finding::find(&roots.iter().map(Some).collect(), &[]);
        found
            .iter()
            .map(|link| format!("{} {} {}", link.from, link.to, link.is_proven))
            .collect::<Vec<_>>()
    };
    let (table, password) = (|name: &str| json!({"name": name}), || json!({"length": 20}));
    let giver = plan([
        delete("module.db.aws_dynamodb_table.t", table("orders")),
        delete("module.db.random_password.p", password()),
    ]);
    let receiver = plan([
        create("aws_dynamodb_table.t", table("orders")),
        create("random_password.p", password()),
    ]);
    assert_eq!(
        links(&[giver.clone(), receiver.clone()]),
        [
            "module.db.aws_dynamodb_table.t aws_dynamodb_table.t true",
            "module.db.random_password.p random_password.p true"
        ]
    );
    assert!(links(&[giver.clone(), receiver.clone(), receiver]).is_empty());

    let other_environment = plan([
        create("module.db.aws_dynamodb_table.t", table("prod")),
        create("module.db.random_password.p", password()),
    ]);
    assert!(
        links(&[giver.clone(), other_environment])
            .iter()
            .all(|link| link.ends_with("false"))
    );
    let environment = |side: fn(&str, Value) -> Value, name: &str| {
        plan([
            side("terraform_data.server", json!({"input": {"name": name}})),
            side("terraform_data.schema", json!({"input": {"name": "orders"}})),
            side(
                "random_password.p",
                json!({"length": 20, "keepers": {"rotation": "q1"}}),
            ),
        ])
    };
    let alike = links(&[environment(delete, "staging"), environment(create, "prod")]);
    assert!(
        !alike.is_empty() && alike.iter().all(|link| link.ends_with("false")),
        "{alike:?}"
    );
    let only_alike = plan([create("module.db.random_password.p", password())]);
    assert_eq!(
        links(&[giver, only_alike]),
        ["module.db.random_password.p module.db.random_password.p false"]
    );
}

#[test]
fn among_many_alike_roots_each_object_finds_its_own_receiver() {
    let table = |n: usize| json!({"name": format!("table-{n}"), "region": "eu"});
    let giver = |n| judge(&plan([delete("x_y.table", table(n))]));
    let receiver = |n| judge(&plan([create("x_y.table", table(n))]));
    let roots: Vec<_> = (0..50).map(giver).chain((0..50).map(receiver)).collect();
    let found = finding::find(&roots.iter().map(Some).collect(), &[]);
    let pairs: Vec<_> = found
        .iter()
        .map(|step| (step.giver.index(), step.receiver.index(), step.is_proven))
        .collect();
    assert_eq!(pairs, (0..50).map(|n| (n, n + 50, true)).collect::<Vec<_>>());
}
