//! Declared environments with real Terraform: planning for each of them, and the pipeline from a pull request to prod.

use crate::support::*;

const APPLY: &str = "terraform apply -auto-approve -var-file=envs/prod.tfvars";
const ROOT: &str = r#"
terraform {
  backend "local" {}
}
variable "size" {}
resource "null_resource" "db" { triggers = { size = var.size } }
"#;

/// A repository whose one root has been applied to dev and to prod. The checkout is connected to prod.
fn shop(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(any_release());
    sandbox.write("main.tf", ROOT);
    sandbox.write(".gitignore", ".terraform*\nplan\n");
    for (name, size) in [("dev", 1), ("prod", 9)] {
        sandbox.write(&format!("envs/{name}.tfvars"), &format!("size = {size}\n"));
        sandbox.write(
            &format!("envs/{name}.tfbackend"),
            &format!("path = \"{}/{name}.tfstate\"\n", sandbox.top.display()),
        );
        sandbox.run(&format!("$TF init -reconfigure -backend-config=envs/{name}.tfbackend && $REAL apply -auto-approve -var-file=envs/{name}.tfvars")).ok();
    }
    sandbox.run("git init -qb main && git init -qb main --bare $TOP/remote && git remote add origin $TOP/remote && tfguard init --yes").ok();
    sandbox.write(
        ".tfguard.toml",
        &sandbox
            .read(".tfguard.toml")
            .replace("# branch = \"main\"", keys)
            .replace("quiet\"\n", "strict\"\n"),
    );
    sandbox
        .run("git add . && git -c user.name=A -c user.email=a@invalid commit -qm First && git push -q origin main")
        .ok();
    sandbox
}

#[test]
fn check_plans_each_environment_that_init_found_and_leaves_the_data_directory_alone() {
    let sandbox = shop("");
    sandbox.write("envs/dev.tfvars", "size = 2\n");
    let listing = "find .terraform -printf '%p %s %T@\\n' | sort; git status --short";
    let before = sandbox.run(listing).stdout;
    let all = sandbox.run("tfguard check --recursive --format json").exits(3).lines();
    let verdicts: Vec<String> = all
        .iter()
        .map(|line| format!("{} {}", line["environment"], line["verdict"]))
        .collect();
    assert_eq!(verdicts, [r#""dev" "refused""#, r#""prod" "clear""#]);
    sandbox.run("tfguard check --environment prod").ok();
    sandbox
        .run("tfguard check --environment qa")
        .exits(1)
        .says("It has dev, prod");
    assert_eq!(sandbox.run(listing).stdout, before);
    assert_eq!(sandbox.scratch_leftovers(), "");

    sandbox.run("tfguard doctor").never_says("matches no state");
    sandbox.run("printf '[environment.all]\\nstate = [\"local *\", \"s3 none\"]\\naccount = \"1\"' >> .tfguard.toml; tfguard doctor")
        .says("\"s3 none\", which matches no state")
        .says("is in prod and all")
        .says("`account` cannot always be checked");
}

#[test]
fn a_saved_plan_has_to_hold_the_code_of_the_branch() {
    let mut sandbox = shop("branch = \"main\"\nappliers = [\"ci\"]");
    sandbox.set("CI", "true");
    let apply = APPLY.replace("terraform", "$TF");
    let plan = "$TF plan -var-file=envs/prod.tfvars -out plan";
    sandbox.write("more.tf", "resource \"null_resource\" \"more\" {}");
    sandbox.run(&apply).exits(3).says("uncommitted changes");
    sandbox.run(&format!("{plan} && mv more.tf $TOP")).ok();
    sandbox
        .run("$TF apply plan")
        .exits(3)
        .says("other code than is checked out");
    sandbox
        .run("mv $TOP/more.tf . && git add . && git -c user.name=A -c user.email=a@invalid commit -qm More")
        .ok();
    sandbox
        .run("$TF apply plan")
        .exits(3)
        .says("not known to be on origin/main");
    sandbox.run("git push -q origin main && $TF apply plan").ok();
    let push = "git add . && git -c user.name=A -c user.email=a@invalid commit -qm File && git push -q origin main";
    sandbox
        .run(&format!(
            "echo '# one' > own.tofu && {push} && {plan} && $TF apply plan"
        ))
        .ok();
    sandbox
        .run(&format!(
            "{plan} -replace=null_resource.more && echo '# two' > late.tf && {push}"
        ))
        .ok();
    sandbox
        .run("$TF apply plan")
        .exits(3)
        .says("other code than is checked out");
    sandbox
        .run("$TF plan -var-file=envs/prod.tfvars -var size=5 -out plan && $TF apply plan")
        .exits(3)
        .says("another value for size");
    sandbox.write(
        "moved.tf",
        "moved {\nfrom = null_resource.more\nto = null_resource.other\n}",
    );
    sandbox.write("more.tf", "resource \"null_resource\" \"other\" {}");
    sandbox
        .run(&format!("AI_AGENT=1 {apply}"))
        .exits(3)
        .says("may change a state of prod");
    let status = sandbox.run("tfguard status --json").ok().json();
    assert_eq!(
        format!("{} {} {}", status["environment"], status["outcome"], status["merged"]),
        r#""prod" "complete" true"#
    );
}

#[test]
fn the_action_keeps_one_comment_and_its_allow_opens_the_apply_job() {
    let mut sandbox = shop("branch = \"main\"\nappliers = [\"ci\"]");
    // This stands in for GitHub, which has one comment once one has been posted.
    sandbox.script("$TOP/bin/gh", r#"case "$*" in *--paginate*) [ ! -f $TOP/calls ] || echo 7 ;; *) echo "$4 $5" >> $TOP/calls; cp "${7#body=@}" $TOP/comment ;; esac"#);
    let variables = [
        ("CI", "true"),
        ("ARGUMENTS", "--environment prod --base origin/main"),
        ("NAME", ""),
        ("PULL_REQUEST", "5"),
        ("GITHUB_JOB", "plan"),
        ("GITHUB_REPOSITORY", "acme/shop"),
    ];
    variables.into_iter().for_each(|(name, value)| sandbox.set(name, value));
    let action = format!(
        "GITHUB_OUTPUT=$TOP/outputs GITHUB_STEP_SUMMARY=$TOP/summary PATH=$TOP/bin:$PATH {}/scripts/action-check",
        repository().display()
    );
    sandbox
        .run(&format!("{action} && . $TOP/outputs && test $verdict,$allow = clear,"))
        .ok();
    sandbox.write("envs/prod.tfvars", "size = 10\n");
    sandbox
        .run(&format!(
            "git -c user.name=A -c user.email=a@invalid commit -qam Grow && {action} && cat $TOP/comment"
        ))
        .ok()
        .says("is refused");
    assert_eq!(
        sandbox.run("cat $TOP/calls").stdout,
        "POST repos/acme/shop/issues/5/comments\nPATCH repos/acme/shop/issues/comments/7\n"
    );

    let apply = APPLY.replace("terraform", "$TF");
    sandbox.run("git push -q origin main").ok();
    sandbox.run(&apply).exits(3);
    sandbox
        .run(&format!(
            ". $TOP/outputs && test $verdict = refused && TFGUARD_ALLOW=$allow {apply}"
        ))
        .ok();
}
