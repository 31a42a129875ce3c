//! Reading a printed plan, for remote runs whose JSON is out of reach.

use serde_json::{Value, json};

use super::support::{as_json, as_text, delete, parse, plan};
use crate::core::{Rules, StateName};
use crate::explain::Assessment;
use crate::policy::{file, merge};
use crate::terraform::plan_text;

fn judged(text: &str, stored: Value) -> anyhow::Result<Assessment> {
    let objects = stored
        .as_object()
        .unwrap()
        .iter()
        .map(|(address, values)| delete(address, values.clone()));
    let plan = plan_text::parse(text, Some(parse(&plan(objects)).changes.raw))?;
    Ok(Rules::default().assess(plan, StateName::default()))
}

const UPDATES: &str = r#"
  # aws_db_instance.orders will be updated in-place
  ~ resource "aws_db_instance" "orders" {
      ~ backup_retention_period = 14 -> 0
        id                      = "db-1"
      ~ password                = (sensitive value)
      ~ tags                    = {
          + "team" = "shop"
        }
        # (60 unchanged attributes hidden)
    }

  # aws_cloudwatch_log_group.audit will be updated in-place
  ~ resource "aws_cloudwatch_log_group" "audit" {
      ~ retention_in_days = 30 -> 365
    }

  # aws_s3_bucket_lifecycle_configuration.uploads will be updated in-place
  ~ resource "aws_s3_bucket_lifecycle_configuration" "uploads" {
      ~ rule {
          ~ prefix = "tmp/" -> ""
        }
    }

  # aws_ebs_volume.etcd will be created
  + resource "aws_ebs_volume" "etcd" {
      + id = (known after apply)
    }

Plan: 1 to add, 3 to change, 0 to destroy.
"#;

#[test]
fn plain_values_are_judged_and_a_watched_nested_change_or_a_vanished_object_is_gated() {
    let stored = json!({"aws_ebs_volume.etcd": {"id": "vol-1"}, "aws_db_instance.orders": {"password": "hush-hush"}});
    let assessment = judged(UPDATES, stored).unwrap();
    let hazards = as_json(&assessment)["hazards"].as_array().unwrap().clone();
    assert_eq!(
        hazards
            .iter()
            .map(|hazard| format!("{} {}", hazard["effect"], hazard["address"]).replace('"', ""))
            .collect::<Vec<_>>(),
        [
            "lose aws_db_instance.orders",
            "orphan aws_ebs_volume.etcd",
            "lose aws_s3_bucket_lifecycle_configuration.uploads"
        ]
    );
    let text = as_text(&assessment);
    assert!(text.contains("14 → 0") && !text.contains("hush"), "{text}");
}

#[test]
fn a_text_that_does_not_add_up_is_an_error() {
    let cut = UPDATES.split("Plan:").next().unwrap();
    for (text, why) in [
        (
            &*UPDATES.replace("0 to destroy", "1 to destroy"),
            "lists 0 to destroy, but its totals say 1",
        ),
        (&UPDATES.replace("  + resource", "  ? resource"), "lists 0 to add"),
        (&UPDATES.replace("  + resource", "  + object"), "has no object"),
        (&UPDATES.replace(" to change", " to alter"), "do not say"),
        (cut, "no totals"),
        ("", "no totals"),
        (
            "No changes. Your infrastructure matches.\nRun status: planned and saved (confirmable)",
            "no totals",
        ),
        (
            &format!("Terraform planned the following actions, but then encountered a problem:\n{UPDATES}"),
            "an error",
        ),
    ] {
        let error = judged(text, json!({})).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    for text in [
        "No changes.\nRun status: planned and finished (not confirmable)",
        "Changes to Outputs:\n  + a = 1",
    ] {
        assert_eq!(as_json(&judged(text, json!({})).unwrap())["verdict"], "clear");
    }
}

#[test]
fn what_the_text_cannot_show_is_not_taken_to_be_harmless() {
    let quiet = Rules {
        policy: merge(vec![file::parse("policy", "profile = 'quiet'").unwrap()]),
        ..Rules::default()
    };
    let assess = |symbol: &str, totals: &str| {
        let text = format!(
            "  # terraform_data.a will be so\n{symbol} resource \"terraform_data\" \"a\" {{}}\n\nPlan: {totals}."
        );
        quiet.assess(plan_text::parse(&text, None).unwrap(), StateName::default())
    };
    // It could have a destroy-time provisioner.
    assert!(assess("-/+", "1 to add, 0 to change, 1 to destroy").is_refused);
    let created = assess("  +", "1 to add, 0 to change, 0 to destroy");
    assert!(!created.is_refused && created.has_something_to_report());
    assert!(as_text(&created).starts_with("tfguard: there is no state that you may read"));
}
