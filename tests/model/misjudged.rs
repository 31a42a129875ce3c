//! Plans that are easy to judge or to explain wrongly. The made-up ones say in `_expected` what is right.

use std::env;
use std::path::Path;

use crate::tests::support::*;
use itertools::Itertools;

/// The plan, whether it is refused under `strict` and under `quiet`, what the report says, and what it does not.
type Case = (
    &'static str,
    [bool; 2],
    &'static [&'static str],
    &'static [&'static str],
);

const CASES: [Case; 19] = [
    (
        "advice-project-number",
        [true, true],
        &["ignore_changes = [project]"],
        &["project_id =", "tfguard fix", "old value back"],
    ),
    (
        "advice-put-null-back",
        [true, true],
        &["ignore_changes = [public_key]"],
        &["old value back"],
    ),
    (
        "asg-desired-drift",
        [true, true],
        &["30 → 15", "ignore_changes = [desired_capacity]"],
        &["data"],
    ),
    (
        "cause-blames-sibling-attribute",
        [true, true],
        &["compute_resources[0].tags"],
        &["aws_subnet"],
    ),
    (
        "cloudfront-origin-drift",
        [false, false],
        &["\"new.example.com\" → \"old.example.com\""],
        &[],
    ),
    ("deploy-artefact-object", [true, false], &[], &["old value back"]),
    (
        "ecr-count-compared-with-days",
        [true, true],
        &["untagged, after 1 day"],
        &["10 → 1"],
    ),
    ("firewall-empty-ranges", [false, false], &["every address"], &[]),
    (
        "import-strips-env",
        [true, true],
        &["drops K0, K1, K2, K3 and 10 more"],
        &[],
    ),
    (
        "inline-rule-fights-own-resource",
        [true, true],
        &["aws_security_group_rule.ci", "ignore_changes = [ingress]"],
        &["elsewhere", "outside", "data", "stays lost"],
    ),
    (
        "list-diff-looks-equal",
        [true, true],
        &["adds \"api.examplecompanyname.net\""],
        &[],
    ),
    ("orphan-gone-and-removed", [false, false], &[], &["credentials"]),
    (
        "orphan-same-account",
        [true, true],
        &["deleted outside Terraform", "created again, empty"],
        &["credentials"],
    ),
    ("orphan-split-blocks", [true, true], &["loses track of 3 objects"], &[]),
    ("role-assignment", [true, true], &[], &["quiet"]),
    ("route-table-associations", [true, true], &[], &["quiet"]),
    (
        "secret-blanked-in-env",
        [false, false],
        &["a sensitive value becomes empty"],
        &["made-up-value"],
    ),
    ("tainted-stateless-retry", [true, false], &[], &[]),
    (
        "wrong-environment-small",
        [true, true],
        &["from dev to prod"],
        &["old value back"],
    ),
];

const ON_REAL_SERVERS: [Case; 7] = [
    (
        "destroy-target-takes-dependents",
        [true, true],
        &["postgresql_database.orders"],
        &[],
    ),
    (
        "dns-created-then-deleted",
        [true, true],
        &["replace_triggered_by", "takes the replacement too"],
        &[],
    ),
    (
        "helm-upgrade-prunes-claim",
        [false, false],
        &["the upgrade was not judged"],
        &[],
    ),
    (
        "inline-route-drops-peering",
        [true, true],
        &["aws_route.to_data declares it", "ignore_changes = [route]"],
        &["outside", "stays lost"],
    ),
    (
        "labels-wipe-config-data",
        [true, true],
        &["kubernetes_config_map_v1_data.resolver", "field_manager = "],
        &[],
    ),
    (
        "role-revokes-granted-role",
        [true, true],
        &["postgresql_grant_role.app_reads", "ignore_changes = [roles]"],
        &[],
    ),
    (
        "secret-loses-controller-key",
        [true, true],
        &["outside Terraform", "ignore_changes = [data]"],
        &["issued", "made-up"],
    ),
];

#[test]
fn made_up_plans_get_their_right_result() {
    check("misjudged", &CASES);
}

#[test]
fn plans_from_real_servers_get_their_right_result() {
    check("servers", &ON_REAL_SERVERS);
}

fn check(folder: &str, cases: &[Case]) {
    let mut wrong = Vec::new();
    for &(name, refusals, said, unsaid) in cases {
        let plan =
            read_json(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{folder}/{name}.json")));
        let strict = judge(&plan);
        let text = as_text(&strict).split_whitespace().join(" ");
        let is_right = [strict.is_refused, judge_under("profile = 'quiet'", &plan).is_refused] == refusals
            && said.iter().all(|words| text.contains(words))
            && !unsaid.iter().any(|words| text.contains(words));
        if !is_right {
            wrong.push(format!("{name}: {}\n{}", plan["_expected"], as_text(&strict)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
