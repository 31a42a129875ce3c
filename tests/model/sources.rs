//! Source files: whatever Terraform accepts is read, and what cannot be read is never taken for empty.

use crate::tests::support::*;
use serde_json::json;

use crate::config::{hcl, variable_file_values};
use crate::model::{Key, Pick};

const NEVER: &str = "[[rule]]\nmatch = ['x_y.db']\naccept = []\n";
const MOVED: &str = "moved {\n from = x_y.db\n to = x_y.main\n}\n";

#[test]
fn no_valid_expression_hides_the_blocks_after_it() {
    let changes = plan([delete("x_y.main", json!({}))]);
    for value in [
        "{\n for k, v in { a = 1 } : k => v > 0\n ? \"big\"\n : \"small\"\n }",
        "{ a = 1, a = 2 }",
        "{\n a = x\n (var.k) = 1e5\n -1 = x[ * ].b\n }",
        "<<EOT\nfoo EOT\n${a}EOT\n} \" # /* \\\n  EOT",
        "f(<<-A\nx\nA\n, <<É-1\n${<<C\ny\nC\n}\nÉ-1\n)",
        "<<A\r\nx\r\nA\r",
        r#""$${ %%{ \" \\${"}"} %{ if a ~}#%{ endif } \u00e9""#,
        "\"${ # }\n a }\" /* \" */ // {",
        "provider::aws::arn_parse(merge(x...)).b.0",
        "1 # \0\u{fffd}",
    ] {
        let plan = with_source(&changes, "main.tf", &format!("locals {{\n a = {value}\n}}\n{MOVED}"));
        assert!(plan.config.unread.is_empty(), "{value}");
        assert_eq!(assess_under(NEVER, plan).verdict.findings[0].accept, [], "{value}");
    }
}

#[test]
fn a_key_that_json_repeats_is_a_second_block() {
    let text = r#"{"moved": {"from": "x_y.db", "to": "x_y.main"}, "moved": [{"from": "x_y.a", "to": "x_y.b"}], "locals": null}"#;
    let plan = with_source(&plan([delete("x_y.main", json!({}))]), "main.tf.json", text);
    assert!(plan.config.unread.is_empty());
    assert_eq!(assess_under(NEVER, plan).verdict.findings[0].accept, []);
}

#[test]
fn references_keep_the_instance_that_they_pick() {
    let first = Pick::Literal(Key::Index(0));
    for (text, names, pick) in [
        ("a.b[0].id", "a.b.id", first.clone()),
        ("a.b.0.id", "a.b.id", first),
        ("a.b[*].id", "a.b.id", Pick::All),
        ("a.b[count.index].id", "a.b.id", Pick::Own),
        ("a.b[one ? 0 : count.index].id", "a.b.id", Pick::Own),
        ("a.b[count.index + 1].id", "a.b.id", Pick::Computed),
        ("element(a.b.*.id, count.index)", "a.b.id", Pick::Own),
        ("sort(a.b[*].id)[0]", "a.b.id", Pick::Computed),
        ("\"x-${a.b[\"k\"].id}\"", "a.b.id", Pick::Literal(Key::Name("k".into()))),
        ("[for v in [a.b] : v]", "a.b", Pick::All),
    ] {
        let mut found = hcl::parse(&format!("x = {text}"))
            .unwrap()
            .value("x")
            .unwrap()
            .references();
        found.retain(|reference| reference.names[0] != "count");
        let found: Vec<_> = found
            .into_iter()
            .map(|reference| (reference.names.join("."), reference.pick))
            .collect();
        assert_eq!(found, [(names.to_owned(), pick)], "{text}");
    }
}

#[test]
fn a_variables_file_gives_its_values_as_the_environment_would() {
    let values = variable_file_values("a = \"x\\ty\" # one\nb = [1,\n 2]\nc = <<-E\n  z\n  E\nd = 3");
    let values: Vec<&str> = values.iter().map(|(_, value)| value.as_str()).collect();
    assert_eq!(values, ["x\ty", "[1,\n 2]", "z\n", "3"]);
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_takes_the_stricter_branch_only_where_it_could_matter() {
    let too_deep = format!("locals {{\n a = {}{}\n}}\n", "[".repeat(100_000), "]".repeat(100_000));
    let judged = |policy: &str, change| assess_under(policy, with_source(&plan([change]), "deep.tf", &too_deep));
    let protected = judged(NEVER, delete("x_y.main", json!({})));
    assert_eq!(protected.verdict.findings[0].accept, []);
    assert!(as_text(&protected).contains("deep.tf cannot be read"));
    assert!(judged("profile = 'quiet'", delete("null_resource.a", json!({}))).is_refused);

    assert_eq!(
        judged(NEVER, delete("x_other.main", json!({}))).verdict.findings[0]
            .accept
            .len(),
        3
    );
    assert!(!judged(NEVER, update("x_y.main", json!({"a": 1}), json!({"a": 2}))).has_something_to_report());
}

#[test]
fn a_watch_of_the_policy_follows_moved_blocks_and_pending_moves() {
    let policy = "[[watch]]\nmatch = ['x_y.db']\nattribute = 'days'\nwhen = 'falls'\neffect = 'lose'\n";
    let cut = |address| plan([update(address, json!({"days": 90}), json!({"days": 1}))]);
    let is_refused = |address, source| assess_under(policy, with_source(&cut(address), "main.tf", source)).is_refused;
    assert!(is_refused("x_y.main", MOVED) && is_refused("x_y.main", "unreadable {"));
    assert!(!is_refused("x_y.other", MOVED) && !is_refused("x_other.main", "unreadable {"));

    let mut pending = cut("x_y.main");
    pending["resource_changes"][0]["previous_address"] = "x_y.db".into();
    assert!(judge_under(policy, &pending).is_refused);
}
