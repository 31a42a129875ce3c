//! Selectors and rules.

use serde_json::json;

use super::support::{delete, parse, plan};
use crate::config::SourceFile;
use crate::core::{JudgedPlan, Outcome, Overrides, Plan, Policy, Selector, StateName, Tier, Verdict, Way, verdict};
use crate::detect::{RunFacts, survey};
use crate::model::Address;
use crate::policy::{Inventory, file, idle_protections, merge};

const VOLUME: &str = r#"module.eks[0].aws_ebs_volume.data["a,b"]"#;
const ROLE: &str = "module.eks[0].aws_iam_role.nodes[1]";

pub fn verdict_on(plan: &Plan, policy: &Policy, overrides: &Overrides, workspace: Option<&str>) -> Verdict {
    let state = std::sync::Arc::new(StateName {
        workspace: workspace.map(String::from),
        ..StateName::default()
    });
    let run = RunFacts::of(plan);
    let judged = JudgedPlan {
        plan,
        state: &state,
        part_of: None,
        is_a_whole_destroy: run.is_a_whole_destroy(plan),
        can_save: &|_| false,
    };
    verdict::judge(&judged, survey(plan, &run, &state, policy).0, policy, overrides)
}

fn verdict(address: &str, files: &[&str], allow: &str, workspace: Option<&str>) -> Verdict {
    let policy = merge(
        files
            .iter()
            .map(|text| file::parse("policy", text).unwrap())
            .collect::<Vec<_>>(),
    );
    let overrides = Overrides {
        allow: Selector::parse_list(allow).unwrap(),
        ..Overrides::default()
    };
    verdict_on(
        &parse(&plan([delete(address, json!({}))])),
        &policy,
        &overrides,
        workspace,
    )
}

#[test]
fn a_critical_object_has_to_be_named_and_a_guarded_one_only_matched() {
    let cases = [
        ("*", false, true),
        ("aws_*", false, true),
        ("module.eks", false, true),
        ("module.eks[0]", false, true),
        ("module.eks*", false, true),
        ("*.aws_iam_role.nodes", false, true),
        ("module.ek", false, false),
        ("module.eks[1]", false, false),
        ("aws_ebs_volume", true, false),
        ("aws_ebs", false, false),
        ("tier:critical", true, false),
        ("module.eks[0].aws_ebs_volume.data", true, false),
        ("module.eks[0].aws_ebs_volume.dat", false, false),
        ("aws_ebs_volume.data", false, false),
        (VOLUME, true, false),
        (" aws_ebs_volume , aws_iam_role,", true, true),
        ("plan:000000000000", false, false),
    ];
    for (allow, covers_volume, covers_role) in cases {
        let covers = |address| verdict(address, &[], allow, None).outcome() == Outcome::Allowed;
        assert_eq!((covers(VOLUME), covers(ROLE)), (covers_volume, covers_role), "{allow}");
    }
    let id = verdict(VOLUME, &[], "", None).plan_id.to_string();
    assert_eq!(
        verdict(VOLUME, &[], &format!("plan:{id}"), None).outcome(),
        Outcome::Allowed
    );
}

#[test]
fn what_is_no_selector_is_an_error() {
    for allow in [
        "1",
        "true",
        "YES",
        "tier:guarded",
        "plan:abc",
        "plan:*",
        "a b",
        "a.b.c.d",
    ] {
        assert!(
            Selector::parse_list(allow)
                .unwrap_err()
                .to_string()
                .contains("A selector is"),
            "{allow}"
        );
    }
}

#[test]
fn the_first_matching_rule_of_the_nearest_file_wins() {
    let rule = |selector: &str, rest: &str| format!("[[rule]]\nmatch = [\"{selector}\"]\n{rest}\n");
    let (routine, critical) = (
        rule("aws_iam_role", "tier = \"routine\""),
        rule("module.eks", "tier = \"critical\""),
    );
    let tier = |files: &[&str]| verdict(ROLE, files, "", Some("prod")).findings[0].tier;
    assert_eq!(tier(&[&routine, &critical]), Tier::Routine);
    assert_eq!(tier(&[&(critical.clone() + &routine)]), Tier::Critical);
    assert_eq!(
        tier(&[&rule("*", "tier = \"routine\"\nactions = [\"replace\"]")]),
        Tier::Guarded
    );
    assert_eq!(
        tier(&[&rule("*", "tier = \"routine\"\nworkspace = \"dev*\"")]),
        Tier::Guarded
    );
    assert_eq!(tier(&[&routine, &rule("*", "accept = []")]), Tier::Guarded);
}

#[test]
fn where_the_workspace_is_unknown_its_rules_only_tighten() {
    let loosen = "[[rule]]\nmatch = [\"*\"]\nworkspace = \"dev\"\ntier = \"routine\"\n";
    let tighten = "[[rule]]\nmatch = [\"*\"]\nworkspace = \"prod*\"\naccept = [\"confirm\"]\n";
    assert_eq!(verdict(ROLE, &[loosen], "", Some("dev")).outcome(), Outcome::Clear);
    assert_eq!(verdict(ROLE, &[loosen], "", None).outcome(), Outcome::Refused);
    assert_eq!(verdict(ROLE, &[tighten], "*", Some("dev")).outcome(), Outcome::Allowed);
    let unknown = verdict(ROLE, &[loosen, tighten], "*", None);
    assert_eq!(
        (unknown.outcome(), &unknown.findings[0].accept[..]),
        (Outcome::Refused, &[Way::Confirm][..])
    );
}

#[test]
fn a_mistake_in_a_policy_is_named_with_its_line() {
    let cases = [
        ("mode = \"warn\"\nmood = 1", "policy:2: unknown field `mood`"),
        (
            "[backup]\nkeep = 3\napproved = []",
            "policy:3: `approved` has to stand above",
        ),
        ("\n\nmode = \"off\"", "policy:3: unknown variant `off`"),
        (
            "[[rule]]\nmatch = ['plan:0123456789ab']\ntier = 'routine'",
            "policy:1: a rule cannot match a plan id",
        ),
        (
            "approved = [\"plan:0123456789ab\"]",
            "policy:1: `plan:0123456789ab` is not a plan id",
        ),
        ("[[rule]]\nmatch = [\"true\"]", "policy:2: `true` is not a selector"),
        ("[[rule]]\nmatch = []", "policy:1: this rule can match nothing"),
        (
            "[[rule]]\nmatch = [\"*\"]\noverride_env = \"X\"",
            "policy:3: override_env must have the form NAME=value",
        ),
        (
            "approved = [\n{ id = '0123456789ab', until = 'soon' }]",
            "policy:2: `until` takes a date",
        ),
        (
            "approved = [{ id = '0123456789ab', untl = 2027-01-31 }]",
            "policy:1: unknown field `untl`",
        ),
        ("[backup]\nkeep = 0", "policy:2:"),
    ];
    for (text, expected) in cases {
        let error = file::parse("policy", text).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn tier_critical_also_means_what_the_policy_makes_critical() {
    let policy = "[[rule]]\nmatch = [\"tier:critical\"]\naccept = [\"confirm\"]\n[[rule]]\nmatch = [\"aws_iam_role\"]\ntier = \"critical\"";
    let finding = verdict(ROLE, &[policy], "aws_iam_role", None).findings.remove(0);
    assert_eq!(
        (finding.tier, finding.accept, finding.overridden),
        (Tier::Critical, vec![Way::Confirm], false)
    );
}

#[test]
fn a_pending_move_keeps_an_objects_protection_but_not_its_exemption() {
    let mut moved = delete("x_y.new", json!({}));
    moved["previous_address"] = "x_y.old".into();
    let outcome = |rest: &str, allow: &str| {
        let policy = merge(vec![
            file::parse("policy", &format!("[[rule]]\nmatch = [\"x_y.old\"]\n{rest}")).unwrap(),
        ]);
        let overrides = Overrides {
            allow: Selector::parse_list(allow).unwrap(),
            ..Overrides::default()
        };
        verdict_on(&parse(&plan([moved.clone()])), &policy, &overrides, None).outcome()
    };
    assert_eq!(
        [outcome("accept = []", "*"), outcome("tier = \"routine\"", "")],
        [Outcome::Refused; 2]
    );
}

fn is_forbidden(address: &str, selector: &str, workspace: &str) -> bool {
    let rule = format!("[[rule]]\nmatch = ['{selector}']\nworkspace = {workspace}\naccept = []");
    verdict(address, &[&rule], "*", Some("prod")).findings[0]
        .accept
        .is_empty()
}

#[test]
fn a_protection_holds_for_every_instance_but_an_exemption_or_override_only_for_what_it_names() {
    let cases = [
        ("module.db[0].x_y.main", "module.db.x_y.main", true),
        (
            r#"module.a["eu"].module.db[1].x_y.main[2]"#,
            "module.a.module.db[1].x_y.main",
            true,
        ),
        (
            r#"module.a["eu"].module.db[1].x_y.main"#,
            "module.a.module.db[1].*",
            true,
        ),
        ("module.db[0].x_y.main", "module.db.x_*", true),
        ("module.db.x_y.main", "module.db[0].x_y.main", true),
        ("module.db.x_y.main", "module.db[0].*", true),
        ("module.db[1].x_y.main", "module.db[0].x_y.main", false),
        ("module.dbs[0].x_y.main", "module.db.*", false),
    ];
    for (address, selector, is_protected) in cases {
        assert_eq!(
            is_forbidden(address, selector, "'*'"),
            is_protected,
            "{selector} on {address}"
        );
        let exemption = format!("[[rule]]\nmatch = ['{selector}']\ntier = 'routine'");
        assert_eq!(
            verdict(address, &[&exemption], selector, None).outcome(),
            Outcome::Refused,
            "{selector}"
        );
    }
    assert!(is_forbidden(r#"x_y.z["a\u00a0b"]"#, "x_y.z[\"a\u{a0}b\"]", "'*'"));
}

#[test]
fn stray_spaces_and_comma_lists_are_taken_as_meant() {
    for selector in ["x_* ", " x_y", "aws_*, x_*", "aws_vpc,x_y.z"] {
        assert!(is_forbidden("x_y.z", selector, "'prod'"), "{selector}");
    }
    for workspace in ["'prod '", "'staging,prod'", "'staging, pro*'", "['staging', 'prod']"] {
        assert!(is_forbidden("x_y.z", "*", workspace), "{workspace}");
    }
    assert!(!is_forbidden("x_y.z", "*", "'staging,dev'"));
}

#[test]
fn a_pattern_that_could_never_match_is_named_with_its_line() {
    for selector in [
        "x_* y_*",
        "x_*|y_*",
        "x_?*",
        "{x,y}_*",
        "x_y.z[a-c]*",
        "^x_.*",
        "x_y.z\u{200b}",
        "x_*;y_*",
        "x_y.z['a*']",
    ] {
        let error = file::parse(
            "policy",
            &format!("[[rule]]\n\nmatch = [{}]", toml::Value::from(selector)),
        )
        .unwrap_err();
        assert!(error.to_string().starts_with("policy:3: "), "{selector}: {error}");
    }
    for workspace in ["''", "'prod|staging'", "'prod-[0-9]'", "[]", "1"] {
        let error = file::parse("policy", &format!("[[rule]]\nmatch = ['*']\nworkspace = {workspace}")).unwrap_err();
        assert!(error.to_string().starts_with("policy:3: "), "{workspace}: {error}");
    }
}

#[test]
fn a_rule_that_limits_the_ways_needs_consent_whatever_its_tier() {
    for limit in ["accept = ['confirm']", "override_env = 'ACME=1'"] {
        let rule = format!("[[rule]]\nmatch = ['*']\ntier = 'routine'\n{limit}");
        assert_eq!(
            verdict(ROLE, &[&rule], "*", None).outcome(),
            Outcome::Refused,
            "{limit}"
        );
    }
}

#[test]
fn a_protection_follows_moved_blocks_across_types_and_after_they_were_applied() {
    let accepts = |address: &str, blocks: &str, rules: &str| {
        let mut plan = parse(&plan([delete(address, json!({}))]));
        let file = SourceFile {
            module_key: String::new(),
            path: "main.tf".into(),
            text: Some(blocks.into()),
        };
        plan.config.add_sources(vec![file]);
        let policy = merge(vec![file::parse("policy", rules).unwrap()]);
        verdict_on(&plan, &policy, &Overrides::default(), None).findings[0]
            .accept
            .len()
    };
    let moved = |from: &str, to: &str| format!("moved {{\n from = {from}\n to = {to}\n}}\n");
    let never = |selector: &str| format!("[[rule]]\nmatch = ['{selector}']\naccept = []\n");
    assert_eq!(
        accepts(
            "terraform_data.db",
            &moved("null_resource.db", "terraform_data.db"),
            &never("null_resource")
        ),
        0
    );
    let twice = moved("x_y.a", "module.m.x_y.b") + &moved("module.m", "module.n");
    assert_eq!(accepts("module.n.x_y.b[1]", &twice, &never("x_y.a[1]")), 0);
    assert_eq!(accepts("module.n.x_y.b[1]", &twice, &never("x_y.a[2]")), 3);
    assert_eq!(
        accepts("x_y.b[\"k\"]", &moved("x_y.a[0]", "x_y.b[\"other\"]"), &never("x_y.a")),
        3
    );
    let exempted = "[[rule]]\nmatch = ['x_y.b']\ntier = 'routine'\n[[rule]]\nmatch = ['*']\naccept = ['confirm']";
    assert_eq!(accepts("x_y.b", &moved("x_y.a", "x_y.b"), exempted), 3);
}

#[test]
fn a_protection_that_matches_nothing_is_found() {
    let addresses = |texts: &[&str]| texts.iter().map(|text| Address::parse(text).unwrap()).collect();
    let inventory = Inventory {
        moved_from: Vec::new(),
        declared: addresses(&["module.db.x_y.main", "x_y.user", "x_y.later"]),
        stored: addresses(&["module.db[0].x_y.main", "x_y.user[\"ann\"]"]),
        unseen_modules: vec!["module.remote.".into()],
    };
    let fine = "x_y, x_*, module.db.x_y.main, x_y.later[\"a]\"], x_y.user[\"ann\"], module.remote.a_b.c, tier:critical";
    let text = format!(
        "[[rule]]\nmatch = ['{fine}', 'x_z, module.bd, x_y.user[\"nan\"]']\naccept = []\n[[rule]]\nmatch = ['q_r']\ntier = 'routine'"
    );
    let policy = merge(vec![file::parse("policy", &text).unwrap()]);
    let idle: Vec<&str> = idle_protections(&policy, &inventory)
        .iter()
        .map(|(_, selector)| &*selector.text)
        .collect();
    assert_eq!(idle, ["x_z", "module.bd", "x_y.user[\"nan\"]"]);
}

#[test]
fn an_approval_counts_until_its_date_in_its_workspace_and_while_it_is_not_spent() {
    let plan = parse(&plan([delete(VOLUME, json!({}))]));
    let id = plan.id([]).to_string();
    let outcome = |entry: &str, allow: &str, spent: &str, workspace| {
        let policy = file::parse("policy", &format!("approved = [{}]", entry.replace("ID", &id))).unwrap();
        let overrides = Overrides {
            allow: Selector::parse_list(&allow.replace("ID", &id)).unwrap(),
            spent: [spent.replace("ID", &id)].into(),
            today: jiff::civil::date(2027, 1, 31),
            ..Overrides::default()
        };
        let verdict = verdict_on(&plan, &merge(vec![policy]), &overrides, workspace);
        assert_eq!(verdict.lapsed.is_empty(), verdict.outcome() == Outcome::Allowed);
        verdict.outcome() == Outcome::Allowed
    };
    let cases = [
        ("{ id = 'ID', until = 2027-01-31 }", "", "", None, true),
        ("{ id = 'ID', until = '2027-01-30' }", "", "", None, false),
        ("{ id = 'ID', workspace = 'prod*' }", "", "", Some("prod-eu"), true),
        ("{ id = 'ID', workspace = 'prod*' }", "", "", Some("dev"), false),
        ("{ id = 'ID', workspace = 'prod*' }", "", "", None, false),
        ("'ID'", "", "ID", None, false),
        ("", "plan:ID", "ID", None, false),
        ("", "plan:ID.2", "ID", None, true),
        (
            "{ id = 'ID', until = 2027-02-07 }",
            "",
            "ID until 2027-02-07",
            None,
            false,
        ),
        (
            "{ id = 'ID', until = 2027-02-08 }",
            "",
            "ID until 2027-02-07",
            None,
            true,
        ),
    ];
    for (entry, allow, spent, workspace, is_allowed) in cases {
        assert_eq!(
            outcome(entry, allow, spent, workspace),
            is_allowed,
            "{entry} {allow} {spent}"
        );
    }
}
