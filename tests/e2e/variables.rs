//! Variables reach each step that needs them, on each release.

use crate::support::*;

const ENCRYPTED: &str = r#"
variable "phrase" {}
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.phrase
      iterations = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
    plan { method = method.aes_gcm.method }
  }
}
"#;

#[test]
fn a_flag_beats_files_and_the_environment_and_a_pipe_works() {
    // Whether variables are repeated at the apply changes at Terraform 1.10 and OpenTofu 1.11.
    let turning_points = [Tool("terraform-1.10.3"), Tool("opentofu-1.9.1")];
    for tool in short_or_full([&old_and_new()[..], &turning_points].concat(), matrix()) {
        let sandbox = Sandbox::for_objects(tool);
        sandbox.write(
            "main.tf",
            &[
                "variable \"x\" {}\nvariable \"y\" { type = set(string) }\noutput \"x\" { value = var.x }\n",
                &tool.object("a", "${var.x}"),
            ]
            .concat(),
        );
        sandbox.write("terraform.tfvars", "x = \"file\"");
        sandbox
            .run(r#"TF_VAR_x=env $TF apply -auto-approve -var x=flag -var 'y=["a"]'"#)
            .ok()
            .says("flag");
        let piped = r#"$TF apply -auto-approve -var-file=<(printf 'x = "piped"\ny = []')"#;
        sandbox.refused(piped);
        sandbox
            .run(&format!("TFGUARD_ALLOW='*' {piped} >/dev/null && $TF output x"))
            .ok()
            .says("piped");
    }
}

#[test]
fn ephemeral_variables_reach_the_apply() {
    for tool in [Tool("terraform-1.10.3"), TERRAFORM, TOFU] {
        for source in ["-var word=given", r#"-var-file=<(echo 'word = "given"')"#] {
            let sandbox = Sandbox::new(tool);
            let user = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"echo ${var.word} > seen\" }\n}";
            sandbox.write(
                "main.tf",
                &format!("variable \"word\" {{\n ephemeral = true\n default = \"default\"\n}}\n{user}"),
            );
            sandbox.run(&format!("$TF apply -auto-approve {source}")).ok();
            assert_eq!(sandbox.read("seen"), "given\n", "{tool:?}");
            sandbox
                .refused(&format!("$TF destroy -auto-approve {source} >/dev/null"))
                .never_says("given");
        }
    }
}

#[test]
fn an_encrypted_state_is_guarded_backed_up_and_repaired() {
    // The older release takes the longer path, and `encryption.rs` runs the newer.
    let ways = [
        (Tool("opentofu-1.9.1"), "-var-file=key.tfvars"),
        (TOFU, "-var phrase=correct-horse-battery-staple"),
    ];
    for &(tool, key) in short_or_full(&ways[..1], &ways) {
        let sandbox = Sandbox::new(tool);
        sandbox.write("encryption.tf", ENCRYPTED);
        sandbox.write("key.tfvars", "phrase = \"correct-horse-battery-staple\"");
        sandbox.write("main.tf", &data("old", "orders"));
        sandbox
            .run(&format!("$TF init {key} && $TF apply -auto-approve {key}"))
            .ok();
        sandbox.write("main.tf", &data("new", "orders"));
        sandbox
            .refused(&format!("$TF apply -auto-approve {key}"))
            .says("was renamed")
            .never_says("horse");
        sandbox.run(&format!("tfguard fix --yes --state -- {key}")).ok();
        sandbox
            .run(&format!("TFGUARD_ALLOW='*' $TF destroy -auto-approve {key}"))
            .ok();
        sandbox
            .run(&format!("tfguard restore --yes -- {key} && $TF state list {key}"))
            .ok()
            .says("terraform_data.new");
        sandbox
            .run("grep -q encrypted_data terraform.tfstate && ! grep -r orders $TFGUARD_HOME")
            .ok();
    }
}

#[test]
fn a_variable_in_a_module_source_reaches_show_and_state_pull() {
    for (tool, setting) in [(TERRAFORM, "const = true"), (TOFU, "")] {
        let sandbox = Sandbox::new(tool);
        sandbox.write("child/main.tf", &data("a", "1"));
        sandbox.write("main.tf", &format!("variable \"where\" {{\n type = string\n {setting}\n}}\nmodule \"m\" {{ source = \"./${{var.where}}\" }}"));
        sandbox
            .run("$TF init -var where=child && $TF apply -auto-approve -var where=child")
            .ok();
        sandbox
            .run("TFGUARD_ALLOW=module.m $TF destroy -auto-approve -var where=child")
            .ok()
            .says("1 destroyed");
    }
}

#[test]
fn an_encrypted_state_file_is_restored_as_it_was_and_its_key_is_never_suggested() {
    let mut sandbox = Sandbox::new(TOFU);
    sandbox.write(
        "encryption.tf",
        &ENCRYPTED
            .replace("phrase\"", "word\"")
            .replace("var.phrase", "var.word")
            .replace("plan {", "# plan {"),
    );
    sandbox.write("main.tf", &data("db", "orders"));
    sandbox.set("FLAGS", "-state=other -var word=correct-horse-battery-staple");
    sandbox.run("$TF apply -auto-approve $FLAGS").ok();
    sandbox
        .run("$TF destroy -auto-approve $FLAGS")
        .exits(3)
        .never_says("horse");
    sandbox.run("TFGUARD_ALLOW='*' $TF destroy -auto-approve $FLAGS && tfguard restore --yes && $TF plan -detailed-exitcode $FLAGS").ok();
}

#[test]
fn no_variable_is_echoed_or_stored_and_fix_names_each_one_that_it_needs() {
    let sandbox = Sandbox::new(any_release());
    let kept = "variable \"url\" {}\nvariable \"motd\" {}\nvariable \"zone\" {}\noutput \"all\" { value = [var.url, var.motd, var.zone] }\n";
    sandbox.write("prod.tfvars", "motd = \"overridden\"");
    let apply = r#"file=$(mktemp --suffix=.tfvars.json); echo '{"zone": "${hunter4}", "url": "overridden"}' > $file
        TF_CLI_ARGS="-var-file=prod.tfvars -var-file=$file -var url=hunter2" $TF apply -auto-approve -var $'motd=hunter3\n2' >/dev/null
        code=$?; rm $file; exit $code"#;
    sandbox.write("main.tf", &(data("old", "x") + &data("gone", "y") + kept));
    sandbox.run(apply).ok();
    let values = sandbox.run("$REAL output -json").ok().stdout;
    sandbox.write("main.tf", &(data("new", "x") + kept));
    let refusal = sandbox
        .refused(apply)
        .never_says("hunter")
        .says(r#"-var-file=prod.tfvars -var-file="${VAR_FILE:?}" -var url="${TF_VAR_url:?}""#);
    sandbox.run("grep -r hunter $TFGUARD_HOME $TMPDIR").exits(1);
    sandbox.run(&refusal.explained("backup --for")).ok();
    sandbox.run(&format!("tfguard backup --for {}", refusal.plan_id())).ok();
    let fix = refusal.suggestion("tfguard fix").replace("fix", "fix --dry-run");
    sandbox.run(&fix).exits(127).says("VAR_FILE");
    sandbox
        .run(&format!(
            "echo 'zone = 1' > zone.tfvars; VAR_FILE=zone.tfvars TF_VAR_url=a TF_VAR_motd=b; {fix}"
        ))
        .exits(3)
        .says("1 move");
    sandbox.run(&refusal.suggestion("TFGUARD_ALLOW=")).ok();
    assert_eq!(sandbox.ids().len(), 1);
    assert_eq!(sandbox.run("$REAL output -json").ok().stdout, values);
    sandbox
        .run("id=$(ls $TFGUARD_HOME/backups/*/ | head -1 | cut -d. -f1); cd .. && tfguard restore --yes $id")
        .ok();
}

#[test]
fn suggestions_work_in_directories_with_odd_names() {
    let names = [r"$'-caf\xe9\nlines'", "-d", r"$'caf\xe9'", r"$'two\nlines'"];
    for directory in short_or_full(&names[..1], &names) {
        let mut sandbox = Sandbox::new(any_release());
        sandbox.deploy(&data("a", "1"));
        sandbox.write("main.tf", &data("b", "1"));
        sandbox.run(&format!("cp -R . ../{directory}")).ok();
        sandbox.work = sandbox.top.clone();
        let refusal = sandbox
            .run(&format!("$TF -chdir={directory} apply -auto-approve"))
            .exits(3);
        sandbox
            .run(&format!("{} --dry-run", refusal.suggestion("tfguard fix")))
            .ok()
            .says("1 move");
        sandbox
            .run(&format!(
                "cd ./{directory} && {} && tfguard restore --yes",
                refusal.explained("backup --for")
            ))
            .ok();
        sandbox
            .run(&refusal.suggestion("TFGUARD_ALLOW="))
            .ok()
            .says("1 destroyed");
    }
}

#[test]
fn encryption_is_recognised_in_json_sources() {
    let sandbox = Sandbox::new(TOFU);
    let encryption = serde_json::json!({
        "key_provider": {"external": {"key": {"command": [repository().join("tests/e2e/support/key.sh"), "correct-horse-16"]}}},
        "method": {"aes_gcm": {"method": {"keys": "${key_provider.external.key}"}}},
        "state": {"method": "method.aes_gcm.method"},
    });
    sandbox.write(
        "encryption.tf.json",
        &serde_json::json!({"terraform": {"encryption": encryption}}).to_string(),
    );
    sandbox.deploy(&data("old", "orders"));
    sandbox.write("main.tf", &data("new", "orders"));
    sandbox
        .run("tfguard fix --yes --state && ! grep -r orders $TFGUARD_HOME")
        .ok();
}

#[test]
fn a_provisioner_can_neither_read_a_piped_var_file_nor_change_the_plan() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        sandbox.script("probe", "for file in /dev/fd/[5-9][0-9]; do cat $file >> seen; ! echo >> $file || [ -p $file ] || touch written; done; true");
        sandbox.write("main.tf", "variable \"v\" { ephemeral = true }\nresource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"./probe\" }\n}");
        sandbox
            .run("$TF apply -auto-approve -var-file=<(echo 'v = \"hush\"')")
            .ok();
        sandbox
            .run("grep -q PK seen && ! grep -q hush seen && [ ! -e written ]")
            .ok();
    }
}

#[test]
fn a_snapshot_program_inherits_no_private_file() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = ['terraform_data']\nsnapshot = ['probe']",
    );
    sandbox.script("probe", "! ls /dev/fd/5[0-9]");
    sandbox
        .run("TFGUARD_ALLOW='*' $TF apply -auto-approve -var-file=<(echo)")
        .ok();
}

#[test]
fn a_var_file_of_the_checkout_is_named_whatever_its_folder_is_called() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("old", "1"));
    sandbox.write("main.tf", &data("new", "1"));
    for file in ["templates/prod.tfvars", "tmp/prod.tfvars"] {
        sandbox.write(file, "");
        sandbox
            .refused(&format!("$TF apply -auto-approve -var-file={file}"))
            .says(file);
    }
    sandbox.run("touch $TMPDIR/made").ok();
    sandbox
        .refused("$TF apply -auto-approve -var-file=$TMPDIR/made")
        .says("VAR_FILE:?");
}
