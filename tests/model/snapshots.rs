//! Which objects a `snapshot` rule saves, and what the report says of the others.

use crate::tests::support::*;
use serde_json::json;

use super::policy::verdict_on;
use crate::core::{Overrides, Plan, Snapshot};
use crate::policy::{file, merge};

const SAVE: &str = "[[rule]]\nmatch = ['module.db.aws_db_instance.a', 'aws_db_instance.b']\nsnapshot = ['save']\n";

#[test]
fn the_report_names_what_is_saved_and_warns_only_of_the_rest() {
    let retention = |days: u32| json!({"backup_retention_period": days});
    let assessment = judge_under(
        SAVE,
        &plan([
            delete("module.db[0].aws_db_instance.a", json!({})),
            update("aws_db_instance.b", retention(7), retention(0)),
            delete("aws_ebs_volume.c", json!({})),
        ]),
    );
    assert_eq!(
        as_json(&assessment)["snapshots"],
        json!(["aws_db_instance.b", "module.db[0].aws_db_instance.a"])
    );
    let text = as_text(&assessment);
    insta::assert_snapshot!(text);

    let forgotten = plan([change("aws_db_instance.b", &["forget"], json!({}), json!(null))]);
    assert_eq!(
        as_json(&judge_under(&format!("{SAVE}actions = ['forget']"), &forgotten))["snapshots"],
        json!([])
    );
}

#[test]
fn a_snapshot_lifts_no_later_protection_and_replaces_no_locked_snapshot() {
    let locked = "locked = true\n[[rule]]\nmatch = ['tier:critical']\nsnapshot = ['vault']";
    let protective = format!("{SAVE}[[rule]]\nmatch = ['aws_db_instance']\naccept = ['confirm']");
    let policy = merge(Vec::from(
        [("near", &*protective), ("top", locked)].map(|(name, text)| file::parse(name, text).unwrap()),
    ));
    let verdict = verdict_on(
        &parse(&plan([delete("aws_db_instance.b", json!({}))])),
        &policy,
        &Overrides::default(),
        None,
    );
    let finding = &verdict.findings[0];
    assert_eq!(json!(finding.accept), json!(["confirm"]));
    assert_eq!(
        finding
            .snapshots
            .iter()
            .map(|snapshot| match snapshot {
                Snapshot::Program(program) => program.program.as_str(),
                Snapshot::BuiltIn => "built in",
            })
            .collect::<Vec<_>>(),
        ["save", "vault"]
    );

    let error = file::parse("policy", "[[rule]]\nmatch = ['x_y']\nsnapshot = []").unwrap_err();
    assert_eq!(
        error.to_string(),
        "policy:1: `snapshot` takes true, or a program and then its arguments"
    );
}

fn saveable(plan: Plan) -> usize {
    as_json(&assess_under("", plan))["saveable"].as_array().unwrap().len()
}

#[test]
fn a_snapshot_saves_nothing_if_the_plan_destroys_its_key_or_its_group() {
    // In each case the object names `one`, and the plan destroys the foundation `NAME`.
    let cases = [
        json!([
            delete("aws_ebs_volume.x", json!({"id": "vol-1", "kms_key_id": "arn:one"})),
            delete("aws_kms_replica_key.x", json!({"id": "mrk-1", "arn": "arn:NAME"})),
        ]),
        json!([
            delete(
                "aws_fsx_ontap_volume.x",
                json!({"id": "fsvol-1", "file_system_id": "fs-1"})
            ),
            unchanged(
                "aws_fsx_ontap_file_system.x",
                json!({"id": "fs-1", "kms_key_id": "arn:one"})
            ),
            delete("aws_kms_key.x", json!({"id": "k", "arn": "arn:NAME"})),
        ]),
        json!([
            delete(
                "google_compute_disk.x",
                json!({"disk_encryption_key": [{"kms_key_self_link": "projects/a/cryptoKeys/one/cryptoKeyVersions/2"}]})
            ),
            delete(
                "google_kms_crypto_key_version.x",
                json!({"id": "v", "crypto_key": "projects/a/cryptoKeys/NAME"})
            ),
        ]),
        json!([
            delete(
                "azurerm_managed_disk.x",
                json!({"name": "other", "resource_group_name": "ONE"})
            ),
            delete("azurerm_resource_group.x", json!({"name": "NAME"})),
        ]),
        json!([
            delete("azurerm_managed_disk.x", json!({"disk_encryption_set_id": "/set"})),
            unchanged(
                "azurerm_disk_encryption_set.x",
                json!({"id": "/set", "key_vault_key_id": "/one"})
            ),
            delete("azurerm_key_vault_key.x", json!({"id": "/NAME"})),
        ]),
    ];
    for case in cases {
        let found = ["one", "other"].map(|name| {
            let changes: Vec<serde_json::Value> =
                serde_json::from_str(&case.to_string().replace("NAME", name)).unwrap();
            saveable(parse(&plan(changes)))
        });
        assert_eq!(found, [0, 1], "{case}");
    }
}

#[test]
fn a_snapshot_is_offered_only_where_the_provider_can_take_it() {
    let table = |version: &str| Plan {
        has_actions: true,
        provider_versions: [("aws".to_owned(), version.to_owned())].into(),
        ..parse(&plan([delete("aws_dynamodb_table.x", json!({"id": "orders"}))]))
    };
    assert_eq!(
        ["5.100.0", "6.3.0", "6.21.0", "7.0.0"].map(table).map(saveable),
        [0, 0, 1, 1]
    );
    let disk = |kind| {
        parse(&plan([delete(
            "azurerm_managed_disk.x",
            json!({"storage_account_type": kind}),
        )]))
    };
    assert_eq!(["PremiumV2_LRS", "Premium_LRS"].map(disk).map(saveable), [0, 1]);
}
