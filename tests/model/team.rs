//! What the team's record and the search for readers decide, without git.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::config::hcl;
use crate::detect::{Other, OutputSource};
use crate::record::{ABSENT, AppliedCode, Dated, RecordedApply, StateRecord, Version};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn approved(second: i64, token: &str) -> StateRecord {
    StateRecord {
        last_approvals: Some(Dated {
            time: at(second),
            value: [token.to_owned()].into(),
        }),
        ..StateRecord::default()
    }
}

fn code(second: i64, versions: &[(&str, &str)]) -> AppliedCode {
    let version = |(key, digest): &(&str, &str)| {
        (
            key.to_string(),
            Version {
                digest: digest.to_string(),
                earlier: Vec::new(),
                since: at(second),
            },
        )
    };
    AppliedCode {
        applies: vec![RecordedApply {
            time: at(second),
            commit: format!("c{second}"),
            ..RecordedApply::default()
        }],
        commit_time: second,
        versions: versions.iter().map(version).collect(),
        ..AppliedCode::default()
    }
}

#[test]
fn in_whichever_order_records_meet_no_approval_comes_back() {
    let [one, two, three] = [approved(1, "a"), approved(2, "b"), approved(3, "c")];
    let forwards = one.clone().merged(two.clone()).merged(three.clone());
    assert_eq!(forwards, three.merged(one.clone()).merged(two));
    assert_eq!(forwards, forwards.clone().merged(one));
    assert_eq!(forwards.spent_approvals, ["a".to_owned(), "b".to_owned()].into());
    assert!(forwards.unusable_approvals().contains("c"));
}

#[test]
fn a_definition_keeps_its_earlier_versions_and_the_apply_that_brought_it() {
    let first = code(1, &[("kept", "k"), ("changed", "1"), ("removed", "r")]);
    let merged = code(2, &[("kept", "k"), ("changed", "2")]).merged(first.clone());
    let version = |key: &str| {
        (
            merged.versions[key].digest.as_str(),
            merged.versions[key].earlier.join(""),
            merged.versions[key].since,
        )
    };
    assert_eq!(version("kept"), ("k", String::new(), at(1)));
    assert_eq!(version("changed"), ("2", "1".into(), at(2)));
    assert_eq!(version("removed"), (ABSENT, "r".into(), at(2)));
    assert_eq!(merged.earlier_commits, [("c1".to_owned(), 1)].into());
    assert_eq!(merged.clone().merged(first), merged);
}

#[test]
fn after_a_rollback_the_newer_commit_does_not_count_as_old() {
    let mut rollback = code(3, &[("a", "1")]);
    (rollback.applies[0].commit, rollback.commit_time) = ("c1".into(), 1);
    let merged = code(1, &[("a", "1")]).merged(code(2, &[("a", "2")])).merged(rollback);
    assert!(merged.earlier_commits.is_empty());
}

/// Whether it is certain, if the text reads the output `vpc` of `live/prod/network` at all.
fn reads(text: &str) -> Option<bool> {
    let settings: Value = json!({"bucket": "acme", "key": "prod/network.tfstate"});
    let source = OutputSource {
        backend: "s3",
        settings: &settings,
        workspace: "default",
        file: None,
        terragrunt_unit: Some(Path::new("/live/prod/network")),
    };
    let body = hcl::parse(text).unwrap();
    let other = Other {
        directory: Path::new("/live/prod/app"),
        bodies: vec![&body],
    };
    other
        .reads(&source, &BTreeSet::from(["vpc".to_owned()]))
        .map(|(_, is_certain)| is_certain)
}

#[test]
fn a_remote_state_is_matched_by_its_settings_as_far_as_they_are_written_out() {
    for (key, more, used, expected) in [
        ("prod/network.tfstate", "", "outputs.vpc", Some(true)),
        ("prod/network.tfstate", "", "outputs", Some(true)),
        ("${local.env}/network.tfstate", "", "outputs.vpc", Some(true)),
        ("${var.env}/network.tfstate", "", "outputs.vpc", Some(false)),
        ("${var.env}/data.tfstate", "", "outputs.vpc", None),
        ("dev/network.tfstate", "", "outputs.vpc", None),
        ("prod/network.tfstate", "workspace = \"eu\"", "outputs.vpc", None),
        ("prod/network.tfstate", "", "outputs.zone", None),
    ] {
        let text = format!(
            "locals {{\n env = \"prod\"\n a = data.terraform_remote_state.n.{used}\n}}\n\
             data \"terraform_remote_state\" \"n\" {{\n backend = \"s3\"\n {more}\n config = {{ bucket = \"acme\", key = \"{key}\" }}\n}}\n"
        );
        assert_eq!(reads(&text), expected, "{key} {more} {used}");
    }
}

#[test]
fn a_terragrunt_dependency_is_matched_by_its_directory() {
    for (path, expected) in [
        ("../network", Some(true)),
        ("${get_terragrunt_dir()}/../network/", Some(true)),
        ("${get_repo_root()}/prod/network", Some(false)),
        ("../../dev/network", None),
    ] {
        let text = format!(
            "dependency \"n\" {{\n config_path = \"{path}\"\n}}\ninputs = {{ vpc = dependency.n.outputs.vpc }}\n"
        );
        assert_eq!(reads(&text), expected, "{path}");
    }
}

#[test]
fn a_checkout_stays_the_same_when_its_host_gets_another_name() {
    let id = |user: &str, host: &str, top: &str| {
        AppliedCode::default().id_of_checkout(user, host.as_ref(), Path::new(top), None, None)
    };
    assert_eq!(id("ann", "office", "/a"), id("ann", "home", "/a"));
    assert_ne!(id("ann", "office", "/a"), id("bob", "office", "/a"));
    assert_ne!(id("ann", "office", "/a"), id("ann", "office", "/b"));
}
