//! Harm that is no deletion, and the `quiet` profile, through the shim.

use crate::support::*;

const WATCH: &str = "[[watch]]\nmatch = ['terraform_data']\nattribute = 'input.days'\nwhen = 'falls'\neffect = 'lose'\nmessage = 'older events go'\n";
const APPLY: &str = "$TF apply -auto-approve";

fn logs(days: &str) -> String {
    format!("resource \"terraform_data\" \"logs\" {{\n  input = {{ days = {days} }}\n}}\n")
}

fn files(count: usize) -> String {
    format!(
        r#"terraform {{
          required_providers {{
            local = {{ source = "registry.terraform.io/hashicorp/local" }}
          }}
        }}
        resource "local_file" "f" {{
          count    = {count}
          filename = "made-${{count.index}}"
          content  = "x"
        }}
        "#
    )
}

#[test]
fn a_harmless_update_passes_and_a_harmful_one_is_refused() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        sandbox.deploy(&logs("30"));
        sandbox.write(".tfguard.toml", WATCH);
        sandbox.write("main.tf", &logs("90"));
        sandbox.run(APPLY).ok().never_says("tfguard");

        sandbox.write("main.tf", &logs("sensitive(47.11)"));
        sandbox.refused(APPLY).says("older events go").never_says("47.11");
        sandbox.write("main.tf", &logs("1"));
        let refusal = sandbox.refused(APPLY).says("loses data in 1").says("90 → 1");
        sandbox
            .run(&refusal.suggestion("TFGUARD_ALLOW="))
            .ok()
            .says("the state is backed up");
    }
}

#[test]
fn what_the_refresh_no_longer_finds_stops_every_kind_of_apply_if_it_is_critical() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::new(tool);
        sandbox.deploy(&files(4));
        sandbox.run(&format!("rm made-*; {APPLY}")).ok().never_says("tfguard");
        sandbox.write(".tfguard.toml", "[[rule]]\nmatch = ['local_file']\ntier = 'critical'\n");
        sandbox.run("rm made-*").ok();
        for line in ["apply", "destroy", "apply -refresh-only"] {
            sandbox
                .refused(&format!("$TF {line} -auto-approve"))
                .says("loses track of 4");
        }
        sandbox.write(
            ".tfguard.toml",
            "[[rule]]\nmatch = ['local_file']\nactions = ['forget']\naccept = []\n",
        );
        sandbox.refused("$TF refresh").says("this command forgets 4 objects");
    }
}

#[test]
fn the_prompt_gives_another_try_and_explain_points_to_init_for_the_quiet_profile() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.refused(APPLY);
    sandbox.run("tfguard explain").ok().says("tfguard init");
    sandbox
        .terminal(APPLY)
        .answer("quiet")
        .expect("Try again")
        .answer("")
        .exits(3);
    sandbox.run(&format!("tfguard init --yes && {APPLY}")).ok();

    sandbox.write("main.tf", &data("web", "changed"));
    assert_eq!(
        sandbox.run(APPLY).ok().stderr,
        "tfguard: this plan destroys 1 object that the policy lets pass: terraform_data.web\n"
    );
    sandbox.refused("$TF destroy -auto-approve");
    let provisioner = "provisioner \"local-exec\" {\n when = destroy\n command = \"true\"\n}\n}";
    sandbox.write("main.tf", &data("web", "again").replace('}', provisioner));
    sandbox.refused(APPLY);
}
