//! Selectors and rules.

use serde_json::json;
use tfguard::policy::selector::Selector;
use tfguard::policy::verdict::{Outcome, Overrides, Verdict, judge};
use tfguard::policy::{Tier, Way, file};

use crate::support::{delete, parse, plan};

const VOLUME: &str = r#"module.eks[0].aws_ebs_volume.data["a,b"]"#;
const ROLE: &str = "module.eks[0].aws_iam_role.nodes[1]";

fn verdict(address: &str, files: &[&str], allow: &str, workspace: Option<&str>) -> Verdict {
    let policy = file::merge(files.iter().map(|text| file::parse("policy", text).unwrap()).collect());
    let overrides = Overrides { allow: Selector::parse_list(allow).unwrap(), assigned: Vec::new() };
    judge(&parse(&plan([delete(address, json!({}))])), &policy, &overrides, workspace)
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
    let id = verdict(VOLUME, &[], "", None).plan_id;
    assert_eq!(verdict(VOLUME, &[], &format!("plan:{id}"), None).outcome(), Outcome::Allowed);
}

#[test]
fn what_is_no_selector_is_an_error() {
    for allow in ["1", "true", "YES", "tier:guarded", "plan:abc", "plan:*", "a b", "a.b.c.d"] {
        assert!(Selector::parse_list(allow).unwrap_err().to_string().contains("A selector is"), "{allow}");
    }
}

#[test]
fn the_first_matching_rule_of_the_nearest_file_wins() {
    let rule = |selector: &str, rest: &str| format!("[[rule]]\nmatch = [\"{selector}\"]\n{rest}\n");
    let (routine, critical) = (rule("aws_iam_role", "tier = \"routine\""), rule("module.eks", "tier = \"critical\""));
    let tier = |files: &[&str]| verdict(ROLE, files, "", Some("prod")).findings[0].tier;
    assert_eq!(tier(&[&routine, &critical]), Tier::Routine);
    assert_eq!(tier(&[&(critical.clone() + &routine)]), Tier::Critical);
    assert_eq!(tier(&[&rule("*", "tier = \"routine\"\nactions = [\"replace\"]")]), Tier::Guarded);
    assert_eq!(tier(&[&rule("*", "tier = \"routine\"\nworkspace = \"dev*\"")]), Tier::Guarded);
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
    assert_eq!((unknown.outcome(), &unknown.findings[0].accept[..]), (Outcome::Refused, &[Way::Confirm][..]));
}

#[test]
fn a_mistake_in_a_policy_is_named_with_its_line() {
    let cases = [
        ("mode = \"warn\"\nmood = 1", "policy:2: unknown field `mood`"),
        ("\n\nmode = \"off\"", "policy:3: unknown variant `off`"),
        ("approved = [\"plan:0123456789ab\"]", "policy:1: `plan:0123456789ab` is not a plan id"),
        ("[[rule]]\nmatch = [\"true\"]", "policy:2: `true` is not a selector"),
        ("[[rule]]\nmatch = []", "policy:1: this rule can match nothing"),
        ("[[rule]]\nmatch = [\"*\"]\noverride_env = \"X\"", "policy:3: override_env must have the form NAME=value"),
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
    assert_eq!((finding.tier, finding.accept, finding.overridden), (Tier::Critical, vec![Way::Confirm], false));
}

#[test]
fn a_pending_move_keeps_an_objects_protection_but_not_its_exemption() {
    let mut moved = delete("x_y.new", json!({}));
    moved["previous_address"] = "x_y.old".into();
    let outcome = |rest: &str, allow: &str| {
        let policy =
            file::merge(vec![file::parse("policy", &format!("[[rule]]\nmatch = [\"x_y.old\"]\n{rest}")).unwrap()]);
        let overrides = Overrides { allow: Selector::parse_list(allow).unwrap(), assigned: Vec::new() };
        judge(&parse(&plan([moved.clone()])), &policy, &overrides, None).outcome()
    };
    assert_eq!([outcome("accept = []", "*"), outcome("tier = \"routine\"", "")], [Outcome::Refused; 2]);
}
