//! The rules that go by an object's values and its attributes' words, each with its harmless twins.

use serde_json::{Value, json};

use super::support::{as_json, as_text, create, delete, judge, judge_under, plan, unchanged, update};

fn is_refused(changes: impl IntoIterator<Item = Value>) -> bool {
    judge(&plan(changes)).is_refused
}

/// Returns a plan that sets a sensitive `key` back to "first", after the refresh has found this value.
fn setting_back(live: &str) -> Value {
    let marked = |before: &str, after: &str| {
        let mut change = update("acme_backend.cloud", json!({"key": before}), json!({"key": after}));
        (
            change["change"]["before_sensitive"],
            change["change"]["after_sensitive"],
        ) = (json!({"key": true}), json!({"key": true}));
        change
    };
    let mut plan = plan([marked(live, "first-key")]);
    plan["resource_drift"] = json!([marked("first-key", live)]);
    plan
}

#[test]
fn setting_back_a_secret_that_was_changed_elsewhere_is_a_loss_unless_the_refresh_only_hid_it() {
    let judged = judge(&setting_back("rotated-key"));
    let text = as_text(&judged);
    assert_eq!(as_json(&judged)["hazards"][0]["effect"], "lose");
    assert!(
        text.contains("ignore_changes = [key]") && !text.contains("rotated-key"),
        "{text}"
    );
    for hidden in ["", "********", "AKIA****7Q", "<redacted>", "xxxxxx"] {
        assert!(!judge(&setting_back(hidden)).is_refused, "{hidden}");
    }
    let mut own_rotation = setting_back("rotated-key");
    own_rotation["resource_drift"] = json!([]);
    assert!(!judge(&own_rotation).is_refused);
}

#[test]
fn expiry_that_is_switched_on_or_shortened_on_a_critical_object_is_a_loss() {
    let changed = |address: &str, attribute: &str, old: Value, planned: Value| {
        let values = |value| json!({"name": "a", attribute: value});
        is_refused([update(address, values(old), values(planned))])
    };
    let queue = "oci_queue_queue.a";
    assert!(changed(queue, "retention_in_seconds", json!(600), json!(60)));
    assert!(changed(queue, "message_ttl", json!(null), json!("1h")));
    assert!(changed(
        queue,
        "ttl",
        json!([{"enabled": false}]),
        json!([{"enabled": true}])
    ));
    for (address, attribute, old, planned) in [
        (queue, "retention_in_seconds", json!(60), json!(600)),
        (queue, "message_ttl", json!("1h"), json!(null)),
        (queue, "backup_retention_days", json!(0), json!(7)),
        (queue, "token_ttl", json!(600), json!(60)),
        (queue, "max_lease_ttl_seconds", json!(600), json!(60)),
        (queue, "cache", json!([{"ttl": 600}]), json!([{"ttl": 60}])),
        (queue, "tags", json!({}), json!({"expires": "2027-01-31"})),
        (queue, "throttle", json!(600), json!(60)),
        ("acme_record.a", "ttl", json!(600), json!(60)),
    ] {
        assert!(!changed(address, attribute, old, planned), "{attribute}");
    }
}

#[test]
fn a_new_setting_with_an_expiry_is_a_loss_only_for_a_store_that_is_there() {
    let store = json!({"id": "apps", "path": "apps"});
    let setting = |seconds| {
        create(
            "vault_kv_secret_backend_v2.apps",
            json!({"mount": "apps", "delete_version_after": seconds}),
        )
    };
    assert!(is_refused([unchanged("vault_mount.apps", store.clone()), setting(60)]));
    assert!(!is_refused([unchanged("vault_mount.apps", store.clone()), setting(0)]));
    assert!(!is_refused([create("vault_mount.apps", store), setting(60)]));
}

#[test]
fn the_id_of_a_watch_that_the_rule_has_replaced_still_silences_it() {
    let table = |days| json!({"name": "a", "retention_in_days": days});
    let shorter = plan([update("azurerm_log_analytics_workspace.a", table(90), table(30))]);
    assert_eq!(as_json(&judge(&shorter))["hazards"][0]["watch"], "azurerm-041");
    assert!(!judge_under("[[rule]]\nmatch = ['*']\nignore = ['azurerm-041']", &shorter).is_refused);
}

#[test]
fn a_deletion_is_critical_if_its_values_show_storage_versions_or_snapshots() {
    let is_critical = |address: &str, values: Value| {
        as_json(&judge(&plan([delete(address, values)])))["changes"][0]["tier"] == "critical"
    };
    let custom = |spec: Value| {
        is_critical(
            "kubernetes_manifest.a",
            json!({"manifest": {"kind": "Broker", "spec": spec}}),
        )
    };
    assert!(custom(json!({"volumeClaimTemplates": [{"size": "1Gi"}]})));
    assert!(custom(json!({"nodes": [{"storage": {"size": "10Gi"}}]})));
    assert!(is_critical(
        "kubectl_manifest.a",
        json!({"yaml_body": "kind: Broker\nspec:\n  storage: 5Gi\n"})
    ));
    assert!(is_critical("acme_entry.a", json!({"delete_all_versions": true})));
    assert!(is_critical("acme_server.a", json!({"delete_snapshots": true})));

    assert!(!custom(json!({"volumeClaimTemplates": [], "storage": "memory"})));
    assert!(!custom(
        json!({"hard": {"storage": "10Gi"}, "volumes": [{"ephemeral": {"volumeClaimTemplate": {"size": "1Gi"}}}]})
    ));
    assert!(!is_critical(
        "acme_entry.a",
        json!({"delete_all_versions": false, "tls_versions": ["1.3"]})
    ));
}

#[test]
fn a_deletion_names_the_entries_that_others_have_put_into_its_object() {
    let group = |members: &[&str]| json!({"id": "ops", "name": "ops", "members": members});
    let mut deletion = plan([delete("acme_group.ops", group(&["ann", "contractor"]))]);
    assert!(!as_text(&judge(&deletion)).contains("contractor"));
    deletion["resource_drift"] = json!([update("acme_group.ops", group(&["ann"]), group(&["ann", "contractor"]))]);
    assert!(as_text(&judge(&deletion)).contains("contractor"));
}
