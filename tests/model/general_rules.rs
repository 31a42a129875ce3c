//! The rules that hold for every provider, each beside its harmless twins.

use crate::tests::support::*;
use serde_json::{Value, json};

use crate::detect::read_signs;

fn drifted(address: &str, [stored, live, wanted]: [&Value; 3], others: &[Value]) -> Value {
    let mut plan = plan(
        [update(address, live.clone(), wanted.clone())]
            .into_iter()
            .chain(others.to_vec()),
    );
    plan["resource_drift"] = json!([update(address, stored.clone(), live.clone())]);
    plan
}

/// The worst effect, with a `!` if it needs consent.
fn result(plan: &Value) -> String {
    let report = as_json(&judge(plan));
    let hazards = report["hazards"].as_array().unwrap();
    match hazards
        .iter()
        .find(|hazard| hazard["allowed"] == false)
        .or(hazards.first())
    {
        Some(worst) => format!(
            "{}{}",
            worst["effect"].as_str().unwrap(),
            if worst["allowed"] == false { "!" } else { "" }
        ),
        None => "none".to_owned(),
    }
}

/// Each case is an attribute, its stored, live and wanted values, and the result.
#[track_caller]
fn check(cases: Value) {
    let mut wrong = Vec::new();
    for case in cases.as_array().unwrap() {
        let [stored, live, wanted] = [1, 2, 3].map(|index| json!({case[0].as_str().unwrap(): case[index]}));
        let found = result(&drifted("any_thing.x", [&stored, &live, &wanted], &[]));
        if case[4] != found {
            wrong.push(format!("{found}: {case}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_entry_that_was_added_elsewhere_needs_consent_to_go() {
    let env = |name: &str| json!({"name": name, "value": "v"});
    let rule = |port: u32| json!({"port_range": port, "sources": ["10.0.0.0/8"]});
    check(json!([
        ["settings", {"a": "1"}, {"a": "1", "b": "2"}, {"a": "1"}, "lose!"],
        ["settings", null, {"b": "1"}, null, "lose!"],
        ["settings", {"a": "1"}, {"a": "1", "IMAGE_TAGS": "2"}, {"a": "1"}, "lose!"],
        ["members", ["a"], ["b", "a"], ["a"], "lose!"],
        ["members", ["a"], ["a", "b"], ["a", "c"], "lose!"],
        ["env", [env("A")], [env("A"), env("B")], [env("A")], "lose!"],
        ["env", [], [env("B")], [], "lose!"],
        ["env", [env("A")], [env("B")], [env("A")], "lose!"],
        ["rule", [rule(1)], [rule(1), rule(2)], [rule(1), rule(3)], "lose!"],
        ["environment", [], [{"variables": {"A": "1"}}], [], "lose!"],
        ["spec", [{"env": [env("A")]}], [{"env": [env("A"), env("B")]}], [{"env": [env("A")]}], "lose!"],
        ["members", ["a"], ["a", "b"], "?", "unknown!"],
        // The user's own entry goes, theirs stays, or the configuration adopts it.
        ["members", ["a", "b"], ["a", "b", "c"], ["a", "c"], "none"],
        ["settings", {"a": "1"}, {"a": "1", "b": "2"}, {"b": "2"}, "none"],
        ["env", [env("A")], [env("A"), {"name": "B", "value": "v", "id": "7"}], [env("A"), {"name": "B", "value": "v", "id": "?"}], "none"],
        ["rule", [rule(1)], [rule(1), {"port_range": 2, "zone": "z"}], [rule(1), {"port_range": 2, "zone": "?"}], "none"],
        ["tags", {}, {"owner": "x"}, {}, "none"],
        ["metadata", [{"annotations": {}}], [{"annotations": {"a": "1"}}], [{"annotations": null}], "none"],
        ["tag", [], [{"key": "k", "value": "v"}], [], "none"],
    ]));
}

#[test]
fn another_block_in_its_place_does_not_keep_a_foreign_one() {
    let reader = |user: &str| json!({"role": "READER", "user": user});
    let rule = |id: &str, action: &str| json!({"id": id, "action": action, "expression": action});
    let named = |name: &str| json!({"name": name, "range": name});
    check(json!([
        ["access", [reader("a")], [reader("a"), reader("b")], [reader("a"), reader("c")], "lose!"],
        ["rules", [rule("1", "skip")], [rule("1", "skip"), rule("2", "block")], [rule("?", "skip")], "lose!"],
        ["ip_restriction", [], [named("partner")], [named("office")], "lose!"],
        ["load_balancer", [], [{"target_group_arn": "arn:aws:x", "port": 80}], [], "lose!"],
        ["data", {"f": "a: 1\n"}, {"f": "a: 1\nallow_signup: false\n"}, {"f": "a: 1\n"}, "lose!"],
        ["data", {"f": "a: 1\n"}, {"f": "a: 1\nallowed_tags: [x]\n"}, {"f": "a: 1\n"}, "lose!"],
        ["body", "a: 1\n---\nb: 1\n", "a: 1\n---\nb: 1\n---\nc: 1\n", "a: 1\n---\nb: 1\n", "lose!"],
        ["settings", {"a": "1"}, {"a": "1", "b": ""}, {"a": "1"}, "lose!"],
        ["definition", r#"{"a": 1}"#, r#"{"a": 1, "cpu": 0, "id": 7}"#, r#"{"a": 1}"#, "none"],
        ["args", ["-v", "info"], ["-v", "debug"], ["-v", "info"], "revert"],
        ["actions", ["s3:Put"], ["s3:Put", "s3:Get"], ["s3:Put", "s3:*"], "none"],
    ]));
}

#[test]
fn texts_are_compared_by_what_they_mean() {
    let policy = |statements: Value| json!({"Statement": statements}).to_string();
    let own = json!({"Effect": "Allow", "Action": ["s3:Get"], "Principal": {"AWS": "111122223333"}});
    let respelt = json!({"Sid": "", "Action": "s3:Get", "Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::111122223333:root"}});
    let wider = json!({"Effect": "Allow", "Action": ["s3:Get", "s3:Put"], "Principal": {"AWS": "111122223333"}});
    let theirs = json!({"Effect": "Allow", "Action": "sqs:Send"});
    let roles = "- rolearn: a\n  groups: [nodes]\n";
    check(json!([
        ["policy", policy(json!([own])), policy(json!([own, theirs])), policy(json!([own])), "lose!"],
        ["policy", policy(own.clone()), policy(json!([theirs, respelt])), policy(own.clone()), "lose!"],
        ["policy", policy(json!([own])), policy(json!([wider])), policy(json!([own])), "lose!"],
        ["policy", policy(json!([own])), policy(respelt), policy(json!([own, theirs])), "none"],
        ["data", {"mapRoles": roles}, {"mapRoles": format!("{roles}- rolearn: b\n")}, {"mapRoles": roles}, "lose!"],
        ["data", {"mapRoles": roles}, {"mapRoles": "- groups:\n  - nodes\n  rolearn: \"a\"\n"}, {"mapRoles": roles}, "none"],
        ["values", ["a: 1\n"], ["a: 1\nb: 2\n"], ["a: 1\n"], "lose!"],
        ["values", ["a: 1\n"], ["a: 2\n"], ["a: 1\n"], "revert"],
        ["body", "a: 1\n", "a: 1\nlabels:\n  b: c\n", "a: 1\n", "none"],
        ["description", "", "Owner: me\nTicket: 1\n", "", "revert"],
        ["records", ["A.example.com"], ["a.example.com."], ["A.example.com"], "none"],
        ["ttl", "1h", "3600s", "1h", "none"],
    ]));
}

#[test]
fn a_value_that_is_set_back_gets_a_line_and_needs_consent_where_capacity_falls() {
    check(json!([
        ["image", "api:51", "api:58", "api:51", "revert"],
        ["image", "api:51", "api:58", "api:59", "none"],
        ["members", ["a", "b"], ["a"], ["a", "b"], "revert"],
        ["sku", [{"name": "Basic"}], [{"name": "Premium"}], [{"name": "Basic"}], "revert!"],
        ["logging", [], [{"enabled": true}], [], "revert"],
        ["desired_count", 2, 8, 2, "revert!"],
        ["desired_count", 2, 8, 3, "revert!"],
        ["desired_count", 8, 2, 8, "revert"],
        ["desired_count", 8, 6, 4, "none"],
        ["max_retry_count", 2, 8, 2, "revert"],
        ["timeout", 2, 8, 2, "revert"],
        ["renotify_count", 2, 8, 2, "revert"],
        ["node_count", 2, 8, 2, "revert!"],
        ["tier", "db-f1-micro", "db-custom-8-32768", "db-f1-micro", "revert!"],
        ["sku_name", "B1", "P3v3", "B1", "revert!"],
        ["sku_name", "GP_Gen5_2", "BC_Gen5_32", "GP_Gen5_2", "revert!"],
        ["machine_type", "n1-standard-32", "n2-standard-2", "n1-standard-32", "revert"],
        ["ami_type", "AL2_x86_64", "AL2023_x86_64", "AL2_x86_64", "revert"],
        ["spec", [{"replicas": "2"}], [{"replicas": "10"}], [{"replicas": "2"}], "revert!"],
        ["limits", {"memory": "512Mi"}, {"memory": "1Gi"}, {"memory": "512Mi"}, "revert!"],
        ["limits", {"cpu": "500m"}, {"cpu": "2"}, {"cpu": "500m"}, "revert!"],
        ["instance_class", "db.r6g.large", "db.r6g.4xlarge", "db.r6g.large", "revert!"],
        ["machine_type", "n2-standard-4", "n2-standard-16", "n2-standard-4", "revert!"],
        ["instance_class", "db.r6g.12xlarge", "db.r6g.2xlarge", "db.r6g.12xlarge", "revert"],
    ]));
}

#[test]
fn what_the_cloud_fills_in_passes() {
    let [stored, live] = [json!({"subnet_ids": []}), json!({"subnet_ids": ["subnet-1"]})];
    assert_eq!(
        result(&drifted("aws_default_network_acl.x", [&stored, &live, &stored], &[])),
        "none"
    );
    assert_eq!(
        result(&drifted("aws_network_acl.x", [&stored, &live, &stored], &[])),
        "lose!"
    );
}

#[test]
fn a_sensitive_entry_is_named_by_neither_key_nor_value() {
    let [stored, live] = [
        json!({"data_json": r#"{"a":"1"}"#}),
        json!({"data_json": r#"{"a":"1","their-key":"their-value"}"#}),
    ];
    let mut plan = drifted("any_secret.x", [&stored, &live, &stored], &[]);
    plan["resource_changes"][0]["change"]["before_sensitive"] = json!({"data_json": true});
    let judged = judge(&plan);
    let output = as_text(&judged) + &as_json(&judged).to_string();
    assert!(
        judged.is_refused && output.contains("1 sensitive element") && !output.contains("their-"),
        "{output}"
    );
}

#[test]
fn a_rule_can_silence_or_relax_a_general_rule() {
    let [stored, live] = [json!({"nodes": 2, "env": {}}), json!({"nodes": 5, "env": {"A": "1"}})];
    let plan = drifted("any_thing.x", [&stored, &live, &stored], &[]);
    let is_refused = |keys: &str| judge_under(&format!("[[rule]]\nmatch = ['any_thing']\n{keys}"), &plan).is_refused;
    assert!(is_refused("ignore = ['set-back']") && is_refused("ignore = ['foreign-entry']"));
    assert!(!is_refused("ignore = ['set-back', 'foreign-entry']") && !is_refused("tier = 'routine'"));
    assert!(as_text(&judge(&plan)).contains("ignore_changes = [env[\"A\"]]"));
}

#[test]
fn only_a_resource_that_points_at_the_object_and_holds_the_entry_is_its_other_owner() {
    let [stored, live] = [
        json!({"name": "app", "policies": []}),
        json!({"name": "app", "policies": ["read"]}),
    ];
    let names_an_owner = |other: Value| {
        as_text(&judge(&drifted(
            "any_role.app",
            [&stored, &live, &stored],
            &[unchanged("any_grant.x", other)],
        )))
        .contains("any_grant.x")
    };
    assert!(names_an_owner(json!({"role": "app", "policy": "read"})));
    assert!(!names_an_owner(json!({"role": "other", "policy": "read"})));
    assert!(!names_an_owner(json!({"role": "app", "policy": "write"})));
}

#[test]
fn an_authoritative_create_needs_consent_unless_its_parent_is_new() {
    let exclusive = |role: &str| {
        create(
            "aws_iam_role_policies_exclusive.x",
            json!({"role_name": role, "policy_names": []}),
        )
    };
    let named = |address: &str| create(address, json!({"name": "app", "id": "?"}));
    assert_eq!(result(&plan([exclusive("app")])), "lose!");
    assert_eq!(result(&plan([exclusive("app"), named("aws_sqs_queue.x")])), "lose!");
    assert_eq!(
        result(&plan([exclusive("app"), named("aws_iam_role_policy.x")])),
        "lose!"
    );
    let attachments = create(
        "aws_iam_role_policy_attachments_exclusive.x",
        json!({"role_name": "app"}),
    );
    assert_eq!(result(&plan([attachments, named("aws_iam_role_policy.x")])), "lose!");
    assert_eq!(result(&plan([exclusive("app"), named("aws_iam_role.x")])), "none");
    assert_eq!(result(&plan([exclusive("?"), named("aws_iam_role.x")])), "none");
    let looked_up = configured(
        plan([exclusive("?")]),
        json!({"aws_iam_role_policies_exclusive.x": {"role_name": ["data.aws_iam_role.x.name"]}, "data.aws_iam_role.x": {}}),
    );
    assert_eq!(result(&looked_up), "unknown!");

    let binding = |topic: &str, role: &str| {
        create(
            "google_pubsub_topic_iam_binding.x",
            json!({"topic": topic, "role": role, "project": "?", "etag": "?"}),
        )
    };
    assert_eq!(result(&plan([binding("app", "roles/viewer")])), "lose!");
    assert_eq!(result(&plan([binding("app", "?")])), "none");
    assert_eq!(
        result(&plan([
            binding("projects/p/topics/app", "roles/viewer"),
            named("google_pubsub_topic.x")
        ])),
        "none"
    );
}

#[test]
fn the_gaps_in_the_watches_are_closed() {
    let pool = |size: &str, name: Value| json!({"default_node_pool": [{"vm_size": size, "temporary_name_for_rotation": name}]});
    let record =
        |name: &str, overwrite: bool| json!({"zone_id": "Z1", "name": name, "type": "A", "allow_overwrite": overwrite});
    let job = |how: &str| json!({"query": [{"write_disposition": how, "destination_table": [{"table_id": "t"}]}]});
    let kafka = |hours: u32| json!({"server_properties": format!("a=b\nlog.retention.hours = {hours}\n")});
    let mode = |mode: &str| json!({"access_config": [{"authentication_mode": mode}]});
    let cases = json!([
        ["aws_route53_records_exclusive", null, {"zone_id": "Z1"}, "lose!"],
        ["aws_route53_records_exclusive", null, {"zone_id": "?"}, "none"],
        ["aws_default_security_group", null, {"vpc_id": "vpc-1"}, "lose!"],
        ["aws_default_route_table", null, {"default_route_table_id": "?"}, "none"],
        ["google_storage_bucket_iam_policy", null, {"bucket": "b", "policy_data": "?"}, "lose!"],
        ["google_container_cluster", {"remove_default_node_pool": null}, {"remove_default_node_pool": true}, "lose!"],
        ["azurerm_kubernetes_cluster", pool("a", json!("tmp")), pool("b", json!("tmp")), "lose!"],
        ["azurerm_kubernetes_cluster", pool("a", Value::Null), pool("a", json!("tmp")), "none"],
        ["azurerm_kubernetes_cluster_node_pool", {"zones": ["1"]}, {"zones": ["1", "2"], "temporary_name_for_rotation": "tmp"}, "lose!"],
        ["google_compute_project_metadata", null, {"metadata": {"a": "1"}, "project": "?"}, "lose!"],
        ["aws_ssm_parameter", null, {"name": "/a", "overwrite": true}, "lose!"],
        ["aws_ssm_parameter", null, {"name": "/a"}, "none"],
        ["aws_route53_record", null, record("www", true), "lose!"],
        ["aws_route53_record", null, record("www", false), "none"],
        ["aws_route53_record", null, record("_acme", true), "none"],
        ["aws_route53_record", null, record("?", true), "none"],
        ["google_bigquery_dataset_iam_member", null, {"dataset_id": "d"}, "lose!"],
        ["aws_instance", {"user_data": "a"}, {"user_data": "b"}, "stop"],
        ["aws_eks_cluster", mode("API_AND_CONFIG_MAP"), mode("API"), "lose!"],
        ["aws_eks_cluster", mode("CONFIG_MAP"), mode("API_AND_CONFIG_MAP"), "none"],
        ["kubernetes_config_map_v1_data", null, {"metadata": [{"name": "aws-auth"}], "force": true}, "lose!"],
        ["kubernetes_config_map_v1_data", null, {"metadata": [{"name": "aws-auth"}]}, "none"],
        ["google_bigquery_job", null, job("WRITE_TRUNCATE"), "lose!"],
        ["google_bigquery_job", null, job("WRITE_APPEND"), "none"],
        ["aws_msk_configuration", kafka(168), kafka(24), "lose!"],
        ["aws_msk_configuration", kafka(24), kafka(168), "none"],
        ["aws_opensearchserverless_lifecycle_policy", null, {"name": "p", "policy": r#"{"Rules":[{"MinIndexRetention":"1d"}]}"#}, "lose!"],
        ["aws_s3_bucket_policy", null, {"bucket": "b"}, "stop"],
        ["aws_s3_object", null, {"bucket": "?", "key": "k"}, "none"],
    ]);
    for case in cases.as_array().unwrap() {
        let action = if case[1].is_null() { "create" } else { "update" };
        let own = change(
            &format!("{}.x", case[0].as_str().unwrap()),
            &[action],
            case[1].clone(),
            case[2].clone(),
        );
        assert_eq!(result(&plan([own])), case[3], "{case}");
    }
}

fn upgrade(before: &[Value], after: &[Value]) -> Value {
    let release = |objects: &[Value]| {
        let manifest: Value = objects
            .iter()
            .enumerate()
            .map(|(key, object)| (key.to_string(), object.clone()))
            .collect();
        json!({"namespace": "default", "manifest": manifest.to_string()})
    };
    plan([update("helm_release.x", release(before), release(after))])
}

#[test]
fn what_a_helm_upgrade_removes_is_judged_by_its_kind() {
    let object = |kind: &str, version: &str| json!({"kind": kind, "apiVersion": version, "metadata": {"name": "a"}});
    let tier = |gone: Value| as_json(&judge(&upgrade(&[gone], &[])))["hazards"][0]["tier"].clone();
    let mut kept = object("PersistentVolumeClaim", "v1");
    assert_eq!(tier(kept.clone()), "critical");
    assert_eq!(tier(object("Service", "v1")), "guarded");
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    assert_eq!(tier(kept.clone()), Value::Null);
    kept["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "Keep"});
    assert_eq!(tier(kept), "critical", "an upgrade spares only the exact word");
    let list = |kinds: &[&str]| {
        [
            json!({"kind": "List", "apiVersion": "v1", "items": kinds.iter().map(|kind| object(kind, "v1")).collect::<Value>()}),
        ]
    };
    let with_a_claim = list(&["ConfigMap", "PersistentVolumeClaim"]);
    assert_eq!(result(&upgrade(&with_a_claim, &list(&["ConfigMap"]))), "lose!");
    assert_eq!(
        result(&upgrade(
            &with_a_claim,
            &[object("ConfigMap", "v1"), object("PersistentVolumeClaim", "v1")]
        )),
        "none"
    );
    let scaler = |version| [object("HorizontalPodAutoscaler", version)];
    assert_eq!(
        result(&upgrade(&scaler("autoscaling/v1"), &scaler("autoscaling/v2"))),
        "none"
    );
    assert!(!judge_under("profile = 'quiet'", &upgrade(&scaler("autoscaling/v1"), &[])).is_refused);

    let id = |kind| judge(&upgrade(&[object(kind, "v1")], &[])).verdict.plan_id;
    assert_ne!(id("Service"), id("Secret"));
    let unrendered = judge(&plan([update(
        "helm_release.x",
        json!({"version": "1"}),
        json!({"version": "2"}),
    )]));
    assert!(!unrendered.is_refused && as_text(&unrendered).contains("not judged, because the plan holds no manifest"));
}

#[test]
fn an_upgrade_that_cannot_be_judged_needs_consent_only_if_it_holds_a_claim() {
    let unknown_after = |kind: &str, policy: &str| {
        let metadata = json!({"name": "a", "annotations": {"helm.sh/resource-policy": policy}});
        let mut plan = upgrade(&[json!({"kind": kind, "apiVersion": "v1", "metadata": metadata})], &[]);
        plan["resource_changes"][0]["change"]["after"]["manifest"] = Value::Null;
        judge(&plan)
    };
    let with_a_claim = unknown_after("PersistentVolumeClaim", "");
    assert!(with_a_claim.is_refused && as_text(&with_a_claim).contains("[helm-removal]"));
    assert!(!unknown_after("PersistentVolumeClaim", "keep").is_refused);
    assert!(!unknown_after("Service", "").is_refused);
}

#[test]
fn a_charts_templates_show_what_its_manifest_hides() {
    let claim = |before: &str, annotations: &str, spec: &str| {
        let helpers = "{{ define \"a\" }}{{ lookup 1 }}{{ end }}{{ define \"b\" }}{{ include \"a\" . }}{{ end }}";
        let template = format!(
            "{before}\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{annotations: {{{annotations}}}}}\nspec: {spec}"
        );
        let signs = read_signs(&[helpers.to_owned(), template]);
        (
            signs.has_a_claim,
            signs.claim_depends_on_lookup,
            signs.claim_is_an_upgrade_hook,
        )
    };
    let unless_it_exists = "{{- if not (lookup \"v1\" \"PersistentVolumeClaim\" \"n\" \"a\") }}";
    assert_eq!(claim(unless_it_exists, "", ""), (true, true, false));
    assert_eq!(claim("status:\n  kind: Other", "", ""), (true, false, false));
    assert_eq!(claim("{{ if include \"b\" . }}\n---", "", ""), (true, true, false));
    assert_eq!(
        claim("", "helm.sh/hook: \"pre-install,pre-upgrade\"", ""),
        (false, false, true)
    );

    assert_eq!(
        claim("{{/* no lookup here */}}", "", "{{ (lookup 1).volumeName }}"),
        (true, false, false)
    );
    assert_eq!(
        claim(unless_it_exists, "\"helm.sh/resource-policy\": keep", ""),
        (false, false, false)
    );
    assert_eq!(claim("", "helm.sh/hook: pre-install", ""), (false, false, false));
}

#[test]
fn an_action_is_judged_like_a_change() {
    let invoking = |kind: &str, values: Value| {
        let mut plan = plan([]);
        plan["action_invocations"] =
            json!([{"address": format!("module.m.action.{kind}.x[0]"), "type": kind, "config_values": values}]);
        plan
    };
    let flush = |id: &str| {
        invoking(
            "azurerm_managed_redis_databases_flush",
            json!({"managed_redis_database_id": id}),
        )
    };
    assert_eq!(result(&flush("a")), "lose!");
    assert_ne!(judge(&flush("a")).verdict.plan_id, judge(&flush("b")).verdict.plan_id);
    assert!(!judge_under("[[rule]]\nmatch = ['module.m']\ntier = 'routine'", &flush("a")).is_refused);
    assert_eq!(
        result(&invoking(
            "azurerm_virtual_machine_power",
            json!({"power_action": "power_off"})
        )),
        "stop"
    );
    assert_eq!(
        result(&invoking(
            "azurerm_virtual_machine_power",
            json!({"power_action": "power_on"})
        )),
        "none"
    );
    assert_eq!(result(&invoking("aws_sns_publish", json!({}))), "none");
}

#[test]
fn an_object_that_is_gone_is_only_called_deleted_where_its_neighbours_were_found() {
    let arn =
        |region: &str, name: &str| json!({"id": name, "arn": format!("arn:aws:sqs:{region}:111122223333:{name}")});
    let is_refused = |region: &str, found: usize| {
        let mut plan = plan((0..found).map(|index| unchanged(&format!("aws_sns_topic.t{index}"), arn(region, "t"))));
        plan["resource_drift"] = json!([delete("aws_sqs_queue.q", arn("us-east-1", "q"))]);
        judge(&plan).is_refused
    };
    assert_eq!(
        [
            is_refused("us-east-1", 3),
            is_refused("eu-west-1", 3),
            is_refused("us-east-1", 0)
        ],
        [false, true, true]
    );
}
