//! Two states never share a key, and one state keeps its key when only the access to it changes.

use serde_json::{Value, json};

use crate::tests::support::*;

/// In `settings`, the names in capitals are variables.
fn key(kind: &str, settings: &Value) -> String {
    let part = |is_variable: bool| -> Value {
        let fields = settings.as_object().unwrap().clone().into_iter();
        fields
            .filter(|(name, _)| name.starts_with(char::is_uppercase) == is_variable)
            .collect()
    };
    let location = location(&json!({"type": kind, "config": part(false)}), "default", &part(true));
    assert!(!location.label.contains("hunter"), "{}", location.label);
    location.key
}

#[test]
fn different_states_have_different_keys() {
    let cases = [
        ("pg", "PG_TABLE_NAME", "X"),
        ("pg", "conn_str", "postgres://X:hunter2@db"),
        ("pg", "conn_str", "host=db password='hunter 2' dbname = X"),
        ("pg", "PGUSER", "X"),
        ("http", "address", "https://state.example/X/app@main"),
        (
            "http",
            "address",
            "https://ci:hunter2@state.example/app?token=hunter2&name=X",
        ),
        ("artifactory", "subpath", "X"),
        ("artifactory", "ARTIFACTORY_URL", "https://X.example"),
        ("kubernetes", "config_path", "/nowhere/X"),
        ("kubernetes", "config_context_cluster", "X"),
        ("kubernetes", "KUBE_CONFIG_PATHS", "/nowhere/X"),
        ("kubernetes", "secret_suffix", "X"),
        ("swift", "container", "X"),
        ("manta", "object_name", "X"),
        ("gcs", "storage_custom_endpoint", "https://X.example"),
        ("azurerm", "environment", "X"),
        ("consul", "CONSUL_NAMESPACE", "X"),
        ("s3", "key", "X"),
        ("s3", "workspace_key_prefix", "X"),
        ("never-seen", "shelf", "X"),
    ];
    for (kind, name, value) in cases {
        let [one, other] = ["one", "other"].map(|word| key(kind, &json!({name: value.replace('X', word)})));
        assert_ne!(one, other, "{kind} {name}");
    }
    let headers = |tenant| key("http", &json!({"headers": {"X-Tenant": tenant}}));
    assert_ne!(headers("one"), headers("other"));
}

#[test]
fn a_kubeconfigs_current_context_is_part_of_the_key() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let [one, other] = ["one", "other"].map(|context| {
        std::fs::write(&file, format!("kind: Config\ncurrent-context: {context}\n")).unwrap();
        key("kubernetes", &json!({"config_path": file.path()}))
    });
    assert_ne!(one, other);
}

#[test]
fn one_state_has_one_key() {
    let cases = [
        (
            "pg",
            json!({"conn_str": "host=db dbname=x password=hunter2"}),
            json!({"conn_str": "host=db dbname=x password=hunter3"}),
        ),
        (
            "pg",
            json!({"conn_str": "postgres://ann:hunter2@db:5432/x?sslmode=disable"}),
            json!({"PGHOST": "db", "PGDATABASE": "x"}),
        ),
        (
            "s3",
            json!({"region": "eu-west-1", "use_lockfile": true}),
            json!({"AWS_REGION": "eu-west-1", "profile": "ci", "novel": null}),
        ),
        (
            "s3",
            json!({"endpoints": {"s3": "http://minio", "sts": "x"}}),
            json!({"AWS_ENDPOINT_URL": "http://minio"}),
        ),
        (
            "http",
            json!({"address": "https://a:hunter2@h/x", "headers": {"Authorization": "1"}}),
            json!({"TF_HTTP_ADDRESS": "https://h/x"}),
        ),
        (
            "s3",
            json!({"state_tags": {"team": "web"}}),
            json!({"state_tags": {"team": "shop"}, "a_later_setting": 1}),
        ),
        (
            "http",
            json!({"headers": {"X-Request-Id": "1"}}),
            json!({"headers": {"CF-Access-Client-Id": "2"}}),
        ),
        (
            "cloud",
            json!({"workspaces": {"tags": ["a"]}}),
            json!({"workspaces": {"tags": ["a", "b"]}, "token": "hunter2"}),
        ),
        (
            "kubernetes",
            json!({"namespace": "a"}),
            json!({"namespace": "a", "KUBE_NAMESPACE": "b"}),
        ),
    ];
    for (kind, one, other) in cases {
        assert_eq!(key(kind, &one), key(kind, &other), "{kind} {one}");
    }
}
