//! The tools that people run Terraform through.

use crate::support::*;

const VERSION_MANAGER: &str = r#"
for found in $(type -ap terraform); do
  [ "$found" = "$0" ] || exec "$found" "$@"
done"#;

fn with_terragrunt(tool: Tool) -> Sandbox {
    let mut sandbox = Sandbox::new(tool);
    sandbox.set(
        "PATH",
        format!("{}:{}", sandbox.env["PATH"], Tool("terragrunt-1.0.6").bin().display()),
    );
    sandbox.set("TG_NO_COLOR", "true");
    sandbox
}

fn unit(sandbox: &Sandbox, name: &str, extra: &str) {
    let state = sandbox.top.join(format!("{name}.tfstate"));
    let backend = format!(
        "remote_state {{\n backend = \"local\"\n generate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n config = {{ path = {state:?} }}\n}}"
    );
    sandbox.write(
        &format!("{name}/terragrunt.hcl"),
        &format!("{backend}\ninputs = {{ word = \"{name}\" }}\n{extra}"),
    );
    sandbox.write(&format!("{name}/variables.tf"), "variable \"word\" {}");
    sandbox.write(&format!("{name}/main.tf"), &data("old", "${var.word}"));
}

/// Terragrunt puts a prefix before each line of stderr.
fn suggested(ran: &Ran, start: &str) -> String {
    let line = ran.suggestion(start);
    line[line.find(start).unwrap()..].to_owned()
}

#[test]
fn terragrunt_gets_the_typed_confirmation_the_backup_and_the_restore() {
    for tool in both_or(TOFU) {
        let sandbox = with_terragrunt(tool);
        unit(&sandbox, "app", "");
        sandbox.run("cd app && terragrunt apply -auto-approve").ok();
        sandbox.write("app/main.tf", "");
        sandbox
            .terminal("cd app && terragrunt apply")
            .answer("destroy 1")
            .exits(0);
        assert!(!sandbox.read("../app.tfstate").contains("terraform_data"));
        sandbox
            .run("cd app && tfguard backups && tfguard restore --yes")
            .ok()
            .says("before apply");
        assert!(sandbox.read("../app.tfstate").contains("terraform_data"));
        let refusal = sandbox.run("cd app && terragrunt apply -auto-approve").exits(3);
        sandbox
            .run(&format!(
                "cd app && {}\nterragrunt apply -auto-approve",
                refusal.explained("tfguard backup")
            ))
            .ok()
            .says("1 destroyed");
        sandbox.run("cd app && tfguard restore --yes").ok();
        sandbox
            .run(&format!(
                "cd app && {} terragrunt apply -auto-approve",
                suggested(&refusal, "TFGUARD_ALLOW")
            ))
            .ok()
            .says("1 destroyed");
    }
}

#[test]
fn terragrunt_run_all_neither_hangs_nor_stops_independent_units() {
    let sandbox = with_terragrunt(any_release());
    ["doomed", "free"].iter().for_each(|name| unit(&sandbox, name, ""));
    unit(&sandbox, "dependent", "dependencies { paths = [\"../doomed\"] }");
    sandbox.run("terragrunt run --all --non-interactive apply").ok();
    sandbox.write("doomed/main.tf", "");
    ["free", "dependent"]
        .iter()
        .for_each(|name| sandbox.write(&format!("{name}/more.tf"), &data("added", "1")));
    let seen = sandbox
        .terminal("terragrunt run --all --non-interactive apply || (exit 9)")
        .exits(9);
    assert!(
        seen.contains("Nothing was changed") && !seen.contains("Your answer"),
        "{seen}"
    );
    assert!(sandbox.read("../doomed.tfstate").contains("\"old\"") && sandbox.read("../free.tfstate").contains("added"));
    assert!(!sandbox.read("../dependent.tfstate").contains("added"));
}

#[test]
fn under_terragrunt_the_printed_fix_and_the_offer_at_the_gate_both_work() {
    let sandbox = with_terragrunt(any_release());
    unit(&sandbox, "app", "");
    sandbox.run("cd app && terragrunt apply -auto-approve").ok();
    sandbox.write("app/main.tf", &data("new", "${var.word}"));
    sandbox.run("cd app && tfguard fix --dry-run").ok().says("destroys 0");
    let refusal = sandbox.run("cd app && terragrunt apply -auto-approve").exits(3);
    sandbox
        .run(&format!("{} --yes", suggested(&refusal, "terragrunt exec")))
        .ok()
        .says("Terragrunt regenerates");
    sandbox
        .run("cd app && terragrunt apply -auto-approve")
        .ok()
        .says("0 added, 0 changed, 0 destroyed");
    sandbox.write("app/main.tf", &data("newer", "${var.word}"));
    let seen = sandbox
        .terminal("cd app && terragrunt apply -auto-approve")
        .answer("fix")
        .expect("[y/N]")
        .types("y")
        .exits(0);
    assert!(seen.contains("0 added, 0 changed, 0 destroyed"), "{seen}");
}

#[test]
fn units_of_one_local_module_are_found_refused_once_and_repaired_by_one_block() {
    let sandbox = with_terragrunt(any_release());
    let module = |label| format!("variable \"word\" {{}}\n{}", data(label, "${var.word}"));
    sandbox.write("modules/db/main.tf", &module("old"));
    for name in ["a", "b"] {
        unit(&sandbox, name, "terraform { source = \"../modules//db\" }");
    }
    sandbox
        .run("rm ?/*.tf && terragrunt run --all --non-interactive apply")
        .ok();
    sandbox.write("modules/db/main.tf", &module("new"));
    for _ in 0..2 {
        let refusal = sandbox
            .run("terragrunt run --all --non-interactive apply; test $? != 0")
            .ok();
        let printed: Vec<&str> = refusal
            .stderr
            .lines()
            .filter(|line| line.contains(" STDERR "))
            .collect();
        let count = |text| printed.iter().filter(|line| line.contains(text)).count();
        assert_eq!(
            (count("was renamed to"), count("tfguard explain")),
            (1, 2),
            "{}",
            refusal.stderr
        );
    }

    let reports = sandbox.run("tfguard check --recursive --format json").exits(3).lines();
    assert_eq!(
        reports
            .iter()
            .map(|report| report["target"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
    let states = sandbox.run("cat $TOP/?.tfstate").ok();
    let suggested = sandbox.run("tfguard check b").exits(3).suggestion("  tfguard fix");
    sandbox
        .run(&format!("{suggested} --dry-run"))
        .ok()
        .says("a new file in the module");
    sandbox.run("tfguard fix --recursive --yes").ok().says("2 repaired");
    assert_eq!(sandbox.run("cat $TOP/?.tfstate").ok(), states);
    assert_eq!(
        sandbox
            .run("cat modules/db/tfguard-moved*.tf | grep -c '^moved'")
            .stdout,
        "1\n"
    );
    sandbox
        .run("terragrunt run --all --non-interactive apply")
        .ok()
        .never_says("1 destroyed");
}

#[test]
fn a_unit_that_gets_mock_outputs_is_not_repaired() {
    let sandbox = with_terragrunt(any_release());
    unit(&sandbox, "net", "");
    unit(
        &sandbox,
        "app",
        "dependency \"net\" {\n config_path = \"../net\"\n mock_outputs = { id = \"mock\" }\n}",
    );
    sandbox
        .run("sed -i 's/word = \"app\"/word = dependency.net.outputs.id/' app/terragrunt.hcl")
        .ok();
    sandbox.run("tfguard check app").ok().says("planned with mock outputs");
    sandbox
        .run("tfguard fix app --yes --adopt-triggers")
        .exits(1)
        .says("apply the dependency first");
}

#[test]
fn a_unit_with_its_state_beside_it_is_checked_like_any_other() {
    let sandbox = with_terragrunt(any_release());
    unit(&sandbox, "own", "");
    unit(&sandbox, "sourced", "terraform { source = \"../modules//db\" }");
    let beside = r#"sed -i 's|path = "/.*"|path = "${get_terragrunt_dir()}/terraform.tfstate"|' */terragrunt.hcl"#;
    sandbox
        .run(&format!("mkdir -p modules/db && mv sourced/*.tf modules/db && {beside} && terragrunt run --all --non-interactive apply"))
        .ok();
    sandbox
        .run("ls {own,sourced}/terraform.tfstate && sed -i s/old/new/ own/main.tf modules/db/main.tf && tfguard check --recursive")
        .exits(3)
        .says("2 roots: 2 refused");
}

#[test]
fn python_terraform_sees_the_usual_results_and_a_refusal() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write(
        "main.tf",
        &format!("variable \"word\" {{}}\n{}", data("a", "${var.word}")),
    );
    let script = "from python_terraform import Terraform\ntf = Terraform()\nfor word in 'aab':\n  code, out, err = tf.apply(skip_plan=True, var={'word': word})\n  \
        print(code, '1 added' in out, 'tfguard' in err)\nprint(tf.destroy(force=None, auto_approve=True, var={'word': 'a'})[0])";
    sandbox.write("drive.py", script);
    let ran = sandbox
        .run(&format!("{}/python drive.py", Tool("python-1").bin().display()))
        .ok();
    assert_eq!(ran.stdout, "0 True False\n0 False False\n3 False True\n3\n");
}

#[test]
fn a_version_manager_on_either_side_neither_loops_nor_makes_the_gate_ask_twice() {
    for path in ["$TOP/manager:$PATH", "$SHIMS:$TOP/manager:$PATH"] {
        let sandbox = Sandbox::about_to_destroy(TERRAFORM);
        sandbox.script("$TOP/manager/terraform", VERSION_MANAGER);
        sandbox
            .run(&format!("PATH={path} terraform version"))
            .ok()
            .says("Terraform v1.");
        let seen = sandbox
            .terminal(&format!("PATH={path} terraform apply"))
            .answer("destroy 1")
            .exits(0);
        assert_eq!(
            (seen.matches("this plan destroys").count(), sandbox.log().len()),
            (1, 1)
        );
    }
}

#[test]
fn a_binary_at_a_fixed_path_is_guarded_in_place() {
    let mut sandbox = Sandbox::about_to_destroy(TOFU);
    sandbox.set("FIXED", sandbox.top.join("opentofu/1.11.5/tofu").display());
    sandbox.run("mkdir -p $(dirname $FIXED) && cp $REAL $FIXED && tfguard install --wrap $FIXED && tfguard install --wrap $FIXED && tfguard doctor").ok();
    let refusal = sandbox.refused("PATH=/usr/bin:/bin $FIXED apply -auto-approve");
    sandbox.run("$FIXED version").ok().says("OpenTofu v1.");
    sandbox
        .run(&format!(
            "{}\n$FIXED apply -auto-approve",
            refusal.explained("backup --for")
        ))
        .ok()
        .says("1 destroyed");

    sandbox
        .run("mkdir $TOP/opentofu/1.12.0 && cp /bin/true $TOP/opentofu/1.12.0/tofu && tfguard doctor")
        .exits(1)
        .says("1.12.0/tofu");
    sandbox
        .run("rm -r $TOP/opentofu/1.12.0 && cp $REAL $FIXED && tfguard doctor")
        .exits(1)
        .says("replaced by an unguarded binary");
    sandbox
        .run("tfguard install --wrap $FIXED && tfguard doctor && tfguard uninstall && cmp $REAL $FIXED")
        .ok();
    assert_eq!(sandbox.run("ls $(dirname $FIXED)").stdout, "tofu\n");
}

#[test]
fn behind_setup_terraforms_wrapper_no_secret_reaches_the_step_outputs() {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    // As the real wrapper does, this one drops descriptors, records all output, and turns exit code 2 into 0.
    let wrapper = "import os, subprocess, sys\n\
        ran = subprocess.run([os.environ['TERRAFORM_CLI_PATH'] + '/terraform-bin', *sys.argv[1:]], stdout=subprocess.PIPE, text=True)\n\
        print(ran.stdout, end='')\nopen(os.environ['GITHUB_OUTPUT'], 'a').write(ran.stdout)\nsys.exit(0 if ran.returncode == 2 else ran.returncode)";
    sandbox.write("../wrapper.py", wrapper);
    sandbox.script(
        "$TOP/bin/terraform",
        &format!(
            "exec {}/python $TOP/wrapper.py \"$@\"",
            Tool("python-1").bin().display()
        ),
    );
    sandbox.run("ln -s $REAL $TOP/bin/terraform-bin").ok();
    sandbox.set("TERRAFORM_CLI_PATH", sandbox.top.join("bin").display());
    sandbox.set("GITHUB_OUTPUT", sandbox.work.join("outputs").display());
    sandbox.refused("terraform apply -auto-approve");
    sandbox.run("TFGUARD_ALLOW='*' terraform apply -auto-approve").ok();
    let outputs = sandbox.read("outputs");
    assert!(
        outputs.contains("Apply complete") && !outputs.contains("lineage") && !outputs.contains("format_version"),
        "{outputs}"
    );
    sandbox.write("output.tf", "output \"x\" { value = 1 }");
    sandbox.stopped(1, "echo no | terraform apply").says("Apply cancelled");
}

#[test]
fn a_download_directory_outside_the_repository_keeps_the_units_policy() {
    let sandbox = with_terragrunt(any_release());
    unit(&sandbox, "live/app", "");
    sandbox.write(
        "live/.tfguard.toml",
        "[[rule]]\nmatch = [\"terraform_data.old\"]\naccept = []",
    );
    sandbox
        .run("cd live/app && TG_DOWNLOAD_DIR=$TOP/cache terragrunt apply -auto-approve")
        .ok();
    for line in [
        "cd live/app && TG_DOWNLOAD_DIR=$TOP/cache terragrunt destroy -auto-approve",
        "TG_DOWNLOAD_DIR=$TOP/.terragrunt-cache terragrunt run --all --non-interactive destroy || exit 3",
        "cd ../home && terragrunt run --working-dir ../work/live/app --download-dir $TOP/cache -- destroy -auto-approve",
    ] {
        sandbox
            .run(&format!("export TFGUARD_ALLOW='*'; {line}"))
            .exits(3)
            .says("The policy forbids");
    }
    let lost = "cd $TOP/cache/*/* && mv $TOP/work $TOP/home/.hidden && $TF destroy -auto-approve";
    sandbox.run(lost).exits(1).says("its unit cannot be found");
    std::fs::rename(sandbox.top.join("home/.hidden"), &sandbox.work).unwrap();

    sandbox.run("rm live/.tfguard.toml").ok();
    sandbox.write("live/app/main.tf", &data("new", "${var.word}"));
    let refusal = sandbox
        .run("cd live/app && terragrunt apply --download-dir $TOP/cache -auto-approve")
        .exits(3);
    sandbox
        .run(&format!("{} --yes", suggested(&refusal, "terragrunt exec")))
        .ok()
        .says("Terragrunt regenerates");
    sandbox.run("cd live/app && tfguard restore --yes").ok();
}
