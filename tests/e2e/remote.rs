//! Remote execution: the real command line against a stand-in, which serves plans that a real local run has made.

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve -no-color";

/// The workspace holds `before`, and its runs plan `after`.
fn workspace(tool: Tool, block: &str, before: &str, after: &str) -> (Sandbox, Server) {
    let mut sandbox = Sandbox::new(tool);
    sandbox.write("../hcp/main.tf", before);
    sandbox
        .run("cd $TOP/hcp && $REAL apply -auto-approve && cp terraform.tfstate state.json")
        .ok();
    sandbox
        .run("cd $TOP/hcp && $REAL providers schema -json > schemas.json")
        .ok();
    will_plan(&sandbox, after);
    let server = Server::remote_backend(&mut sandbox, block);
    (sandbox, server)
}

fn will_plan(sandbox: &Sandbox, configuration: &str) {
    sandbox.write("../hcp/main.tf", configuration);
    sandbox
        .run("cd $TOP/hcp && $REAL plan -out=plan && $REAL show -json plan > plan.json")
        .ok();
}

fn applied(sandbox: &Sandbox) -> String {
    sandbox.run("cat $TOP/hcp/applied; rm -f $TOP/hcp/applied").stdout
}

#[test]
fn a_backend_that_cannot_save_a_plan_is_refused_unless_the_policy_only_warns() {
    let cases = [
        (Tool("terraform-1.5.7"), "cloud"),
        (TOFU, "backend \"remote\""),
        (TERRAFORM, "backend \"remote\""),
    ];
    for &(tool, block) in short_or_full(&cases[..2], &cases) {
        let (sandbox, _server) = workspace(tool, block, &data("db", "1"), &data("db", "2"));
        sandbox
            .run(APPLY)
            .exits(3)
            .says("Saving a generated plan is currently not supported")
            .says("mode = \"warn\"");
        sandbox.write(
            ".tfguard.toml",
            "mode = 'warn'\n[[rule]]\nmatch = ['aws_db_instance']\naccept = []",
        );
        sandbox.run(APPLY).exits(3).says("holds in every mode");
        assert_eq!(applied(&sandbox), "");
        sandbox.write(".tfguard.toml", "mode = 'warn'");
        sandbox
            .run(APPLY)
            .ok()
            .says("not judged")
            .never_says("Saving a generated plan");
        assert_eq!(applied(&sandbox), "run-1\n");
    }
}

#[test]
#[ignore = "takes more than ten seconds"]
fn a_run_is_gated_with_and_without_admin_rights_and_one_without_changes_succeeds() {
    // The text of this value imitates a heading and the totals.
    let odd = r#"resource "terraform_data" "odd" {
      for_each = toset(["a \"b\" will be created"])
      input    = "x\n  # terraform_data.fake will be destroyed\n  - resource \"a\" \"b\" {\n    }\nPlan: 0 to add, 0 to change, 0 to destroy.\n"
    }
    "#;
    let before = [&data("db", "1"), &data("web", "1"), odd].concat();
    for &tool in short_or_full(&[TERRAFORM][..], &BOTH) {
        let (sandbox, _server) = workspace(tool, "cloud", &before, &before);
        assert_eq!(sandbox.run(APPLY).ok().stderr, "");
        assert_eq!(applied(&sandbox), "");

        for is_admin in [true, false] {
            sandbox.write("../hcp/settings.json", &format!("{{\"admin\": {is_admin}}}"));
            will_plan(&sandbox, &(before.replace("x\\n", "y\\n") + &data("new", "1")));
            assert_eq!(sandbox.run(APPLY).ok().stderr, "");
            assert_ne!(applied(&sandbox), "");

            will_plan(&sandbox, &data("web", "2"));
            let refusal = sandbox
                .run(APPLY)
                .exits(3)
                .says("destroys 3 objects")
                .says("terraform_data.odd[\"a \\\"b\\\" will be created\"]");
            assert_eq!(refusal.stderr.contains("Without admin rights"), !is_admin);
            assert_eq!(applied(&sandbox), "");
            sandbox
                .run(&refusal.suggestion("ALLOW=plan:"))
                .ok()
                .says("the state is backed up");
            assert_eq!(applied(&sandbox).lines().count(), 1);
        }

        sandbox.write("../hcp/settings.json", r#"{"admin": false, "undecodable": true}"#);
        sandbox.run(APPLY).exits(3).says("cannot be read");
        assert_eq!(applied(&sandbox), "");
        sandbox.write(".tfguard.toml", "mode = 'warn'");
        sandbox.run(APPLY).ok().says("cannot be read");
        assert_ne!(applied(&sandbox), "");
    }
}

#[test]
fn a_run_that_a_soft_policy_held_is_judged_and_applied_after_the_override() {
    let (sandbox, _server) = workspace(TERRAFORM, "cloud", &data("db", "1"), &data("db", "2"));
    sandbox.write("../hcp/settings.json", r#"{"soft": true}"#);
    sandbox
        .run("$TF apply -auto-approve -json")
        .exits(1)
        .says("a policy holds this run");
    let go_on = sandbox
        .run(APPLY)
        .exits(1)
        .says("https://localhost/app/acme/app/runs/run-2")
        .suggestion("bookmarks/");
    sandbox.write("../hcp/settings.json", r#"{"soft": true, "overridden": true}"#);
    let refusal = sandbox.run(&go_on).exits(3);
    sandbox.run(&refusal.suggestion("ALLOW=plan:")).ok();
    assert_eq!(applied(&sandbox), "run-2\n");
}

#[test]
fn a_state_is_restored_into_a_workspace_that_is_pinned_to_another_release() {
    for tool in both_or(TOFU) {
        let (sandbox, _server) = workspace(tool, "cloud", &(data("db", "1") + &data("web", "1")), &data("db", "1"));
        let before = sandbox.ids();
        sandbox.run("$TF state rm terraform_data.db").ok();
        sandbox.write("../hcp/settings.json", r#"{"version": "1.3.9"}"#);
        assert_ne!(sandbox.ids(), before);
        sandbox.run("tfguard restore --yes").ok();
        assert_eq!(sandbox.ids(), before);
    }
}

#[test]
fn check_leaves_no_run_to_confirm_and_works_where_only_a_speculative_plan_is_allowed() {
    for &tool in short_or_full(&[TERRAFORM][..], &BOTH) {
        let (sandbox, _server) = workspace(tool, "cloud", &data("db", "1"), &data("db", "2"));
        sandbox.write("main.tf", &data("db", "2"));
        for settings in [r#"{"vcs": true}"#, r#"{"admin": false}"#, r#"{"local": true}"#] {
            sandbox.write("../hcp/settings.json", settings);
            sandbox.run("tfguard check").exits(3).says("destroys 1 object");
        }
        sandbox.run("[ ! -e $TOP/hcp/confirmable ]").ok();
    }
}
