//! The summary that ends a plan.

use crate::support::*;

#[test]
fn a_plan_keeps_its_own_output_and_exit_code_and_ends_with_the_verdict() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::about_to_destroy(tool);
        sandbox.run("$TF plan").ok().never_says("tfguard");
        sandbox.write(".tfguard.toml", "[plan]\nreport = true\n");
        let refused = "tfguard: this plan destroys 1 object";
        for (line, report) in [
            ("@ plan", refused),
            ("@ plan -no-color -detailed-exitcode", refused),
            ("TF_IN_AUTOMATION=1 TF_CLI_ARGS_plan=-no-color @ plan", refused),
            (
                "cd .. && @ -chdir=work plan -out saved && test -s work/saved",
                "terraform_data.db",
            ),
            (
                "@ plan -target=terraform_data.web -detailed-exitcode",
                "nothing is lost",
            ),
            ("@ plan -var missing=1", ""),
            ("@ plan -help", ""),
        ] {
            let line = line
                .replace("plan", "plan -refresh=false")
                .replace("ARGS_plan -refresh=false", "ARGS_plan");
            let (plain, ran) = (
                sandbox.run(&line.replace('@', "$REAL")),
                sandbox.run(&line.replace('@', "$TF")),
            );
            assert_eq!((ran.code, &ran.stdout), (plain.code, &plain.stdout), "{line}");
            let added = ran.stderr.strip_prefix(&plain.stderr).unwrap();
            assert!(
                added.contains(report) && added.is_empty() == report.is_empty(),
                "{line}: {added}"
            );
        }
        let in_a_terminal = |binary: &str| {
            sandbox
                .terminal(&format!(
                    "stty cols 60; {binary} plan -refresh=false 2>/dev/null; stty cols 80"
                ))
                .exits(0)
        };
        assert_eq!(in_a_terminal("$TF"), in_a_terminal("$REAL"));
        let approval = sandbox.run("$TF plan").line_with("TFGUARD_ALLOW=").to_owned();
        sandbox.run(&format!("{approval} $TF apply -auto-approve")).ok();
    }
}

#[test]
fn at_a_terminal_a_plan_and_an_apply_end_with_the_summary_unless_it_is_switched_off() {
    let sandbox = Sandbox::new(TERRAFORM);
    let configuration = |team: &str| {
        format!(
            r#"            data "terraform_remote_state" "network" {{
              backend = "local"
              config  = {{ path = "network.tfstate" }}
            }}
            resource "terraform_data" "web" {{ input = data.terraform_remote_state.network.outputs.subnet }}
            resource "terraform_data" "queue" {{
              count = 12
              input = {{ team = "{team}" }}
            }}"#
        )
    };
    let network = |subnet: &str| {
        let outputs = serde_json::json!({"subnet": {"value": subnet, "type": "string"}});
        let state = serde_json::json!({"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "n", "outputs": outputs, "resources": []});
        sandbox.write("network.tfstate", &state.to_string());
    };
    network("subnet-1");
    sandbox.deploy(&configuration("shop"));
    let quiet = sandbox.terminal("$TF plan").exits(0);
    assert!(
        quiet.contains("terraform.tfstate: no object changes, nothing is lost"),
        "{quiet}"
    );

    network("subnet-2");
    sandbox.write("main.tf", &configuration("web"));
    let summary = [
        "13 to change, nothing is lost",
        "Not from the configuration",
        "follows a new result of data.terraform_remote_state.network",
        "12 objects of terraform_data.queue",
    ];
    sandbox.terminal("$TF plan -detailed-exitcode").shows(&summary).exits(2);
    sandbox.terminal("$TF apply").shows(&summary).types("no").exits(1);
    let checked = sandbox.run("tfguard check --format markdown").ok();
    summary
        .iter()
        .fold(checked, |ran, line| ran.says(line))
        .says("### tfguard: the plan for ` local terraform.tfstate `");

    sandbox.run("$TF plan").ok().never_says("tfguard");
    sandbox.write(".tfguard.toml", "[plan]\nreport = false\n");
    for line in ["$TF plan", "$TF apply -auto-approve"] {
        let shown = sandbox.terminal(line).exits(0);
        assert!(!shown.contains(summary[0]), "{shown}");
    }
}

#[test]
fn at_a_terminal_a_plan_that_would_be_refused_says_so() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox
        .terminal("$TF plan")
        .shows(&["this plan destroys 1 object", "An apply would be stopped"])
        .exits(0);
}
