//! Where and when a plan runs, on real plans and states. `tests/model` has the many cases of each rule.

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";
const SIZED: &str = "variable \"size\" {}\nresource \"terraform_data\" \"pool\" { input = var.size }\n";

fn backend(path: &str) -> String {
    format!("terraform {{\n backend \"local\" {{ path = \"{path}\" }}\n}}\n")
}

fn with_git(mut sandbox: Sandbox) -> Sandbox {
    for name in ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"] {
        sandbox.set(&format!("GIT_{name}"), "nobody");
    }
    sandbox.write(".gitignore", ".terra*\n*.tfstate*\n");
    sandbox
}

#[test]
fn a_saved_plan_is_judged_with_the_var_files_that_made_it() {
    for tool in both_or(TERRAFORM) {
        let mut sandbox = Sandbox::new(tool);
        sandbox.set("TF_WORKSPACE", "prod");
        sandbox.write("main.tf", SIZED);
        sandbox.write("../vars/prod.tfvars", "size = 8");
        sandbox.write("../vars/staging.tfvars", "size = 2");
        sandbox.run("$TF plan -out=right -var-file=../vars/prod.tfvars && $TF plan -out=made -var-file=../vars/staging.tfvars && mv made wrong").ok();
        sandbox
            .run("$TF apply wrong")
            .exits(3)
            .says("for this state is ../vars/prod.tfvars");
        assert_eq!(sandbox.run("$TF apply right").ok().stderr, "");
        let wrong = format!("{APPLY} -var-file=../vars/staging.tfvars");
        sandbox.run(&wrong).exits(3).says("input: 8 → 2").never_says("ALLOW");
        let explained = sandbox.run("tfguard explain").ok();
        sandbox
            .run(&format!("{} {wrong}", explained.line_with("ALLOW=plan:")))
            .ok();
    }
}

#[test]
fn an_update_from_an_old_clone_is_refused_until_that_is_up_to_date() {
    for tool in both_or(TOFU) {
        let sandbox = with_git(Sandbox::new(tool));
        sandbox.write("main.tf", &(backend("../shared.tfstate") + SIZED));
        sandbox.write("terraform.tfvars", "size = 10");
        sandbox
            .run("git init -qb main && git add . && git commit -qm First && git clone -q . ../theirs")
            .ok();
        let theirs = "cd ../theirs && echo 'size = 25' > terraform.tfvars && git commit -qam Grow && $REAL init && $REAL apply -auto-approve";
        sandbox
            .run(&format!(
                "git remote add origin ../theirs && ({theirs}) && git fetch -q && $TF init"
            ))
            .ok();
        let refusal = sandbox
            .run(APPLY)
            .exits(3)
            .says("newer work from origin/main")
            .says("input: 25 → 10");
        sandbox.run(&refusal.suggestion("git merge")).ok();
        sandbox.write("terraform.tfvars", "size = 10");
        assert_eq!(sandbox.run(APPLY).ok().stderr, "");
    }
}

#[test]
fn under_terragrunt_a_state_has_its_units_name_and_old_inputs_and_modules_are_seen() {
    let mut sandbox = with_git(Sandbox::new(any_release()));
    sandbox.add_to_path(&[Tool("terragrunt-1.0.6")]);
    sandbox.write("modules/app/main.tf", SIZED);
    sandbox.write(
        "live/prod/terragrunt.hcl",
        "terraform {\n source = \"../../modules//app\"\n}\ninputs = { size = 10 }\n",
    );
    let theirs = format!(
        "sed -i s/10/25/ live/prod/terragrunt.hcl && echo '{}' >> modules/app/main.tf",
        data("table", "1")
    );
    let apply = "(cd live/prod && terragrunt apply -auto-approve --no-color)";
    sandbox.run(&format!("git init -qb main && git add . && git commit -qm First && git checkout -qb theirs && {theirs} && git commit -qam More && {apply}")).ok();
    let refusal = sandbox.run(&format!("git checkout -q main && {apply}"));
    refusal
        .exits(3)
        .says("local live/prod/terraform.tfstate")
        .says("newer work from theirs")
        .says("which added")
        .says("which changed");
}

#[test]
fn a_state_that_init_has_copied_from_another_root_gets_no_move() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&(backend("platform.tfstate") + &data("owner", "1")));
    sandbox.write(".tfguard.toml", "[backup]\nautomatic = false\n");
    sandbox.write("main.tf", &(backend("monitoring.tfstate") + &data("exporter", "2")));
    sandbox.run("$TF init -force-copy").ok();
    sandbox
        .run(APPLY)
        .exits(3)
        .says("objects belong to local platform.tfstate")
        .never_says("fix");
    sandbox.write(
        "main.tf",
        &(backend("monitoring.tfstate") + &data("owner", "1") + &data("new", "1")),
    );
    assert_eq!(sandbox.run(APPLY).ok().stderr, "");
}

#[test]
fn a_lost_state_is_not_built_anew() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        sandbox.write("main.tf", &(data("db", "1") + &data("web", "1")));
        sandbox.run(&format!("{APPLY} && mv terraform.tfstate $TOP/kept")).ok();
        sandbox
            .run(APPLY)
            .exits(3)
            .says("is missing")
            .says("shows 2 objects")
            .never_says("backup");
        assert_eq!(
            sandbox.run("tfguard check --format json").exits(3).json()["situation"][0]["kind"],
            "state_lost"
        );

        sandbox
            .run("cp $TOP/kept terraform.tfstate && $TF state rm terraform_data.db terraform_data.web")
            .ok();
        let refusal = sandbox.refused(APPLY).says("is empty");
        sandbox
            .run(&format!("{} --yes", refusal.suggestion("tfguard restore")))
            .ok();
        sandbox.run(APPLY).ok().says("No changes");

        sandbox.write(
            "terraform.tfstate",
            r#"{"version": 4, "serial": 9, "lineage": "other", "resources": []}"#,
        );
        sandbox.refused(APPLY).says("swapped for another");
        sandbox.write(
            ".tfguard.toml",
            "[[rule]]\nactions = ['state_lost']\nstate = 'local *'\ntier = 'routine'",
        );
        assert_eq!(sandbox.run(APPLY).ok().stderr, "");
    }
}

#[test]
fn a_new_start_after_a_destroy_or_a_failed_first_apply_passes() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::new(tool);
        let failing = "resource \"terraform_data\" \"a\" {\n count = 3\n lifecycle {\n precondition {\n condition = timestamp() == \"\"\n error_message = \"No.\"\n}\n}\n}";
        sandbox.write("main.tf", failing);
        sandbox.run(APPLY).exits(1);
        sandbox.write("main.tf", &(data("db", "1") + &data("web", "1")));
        for destroy in [
            ":",
            "$REAL destroy -auto-approve",
            "TFGUARD_ALLOW='*' $TF destroy -auto-approve && rm terraform.tfstate",
        ] {
            sandbox.run(destroy).ok();
            assert_eq!(sandbox.run(APPLY).ok().stderr, "", "{tool:?} {destroy}");
        }
    }
}
