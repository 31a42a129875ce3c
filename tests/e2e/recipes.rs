//! The recipes of `docs/automation.md` and the action, run as they are written.

use crate::support::*;

const APPLY: &str = "terraform apply -auto-approve";

/// From the line that starts with `first`, as far as the indentation goes on.
fn excerpt(file: &str, first: &str) -> String {
    let text = std::fs::read_to_string(repository().join(file)).unwrap();
    let mut lines = text
        .lines()
        .skip_while(|line| !line.trim_start().starts_with(first))
        .peekable();
    let indentation = lines.peek().unwrap().split(first).next().unwrap();
    lines
        .map_while(|line| line.strip_prefix(indentation).filter(|rest| !rest.starts_with("```")))
        .collect::<Vec<_>>()
        .join("\n")
}

fn recipe(first: &str) -> String {
    excerpt("docs/automation.md", first)
}

#[test]
fn under_atlantis_another_version_is_wrapped_and_its_plan_is_checked() {
    let mut sandbox = Sandbox::about_to_destroy(Tool("terraform-1.5.7"));
    sandbox.set("PATH", sandbox.env["PATH"].replace("terraform-1.5.7", TERRAFORM.0));
    let wrap = recipe("RUN ").replace("RUN ", "").replace("/usr/local/bin", "$TOP/bin");
    // An image's later layer may run it again.
    sandbox
        .run(&format!("ln -s $REAL $TOP/bin/terraform1.5.7 && {wrap} && {wrap}"))
        .ok();
    assert_eq!(
        sandbox.run("ls $TOP/bin").stdout,
        "terraform1.5.7\nterraform1.5.7.tfguard-real\n"
    );
    sandbox.set("ATLANTIS_TERRAFORM_DISTRIBUTION", "terraform");
    sandbox.set("PLANFILE", sandbox.work.join("default.tfplan").display());
    for (version, binary) in [("1.5.7", "terraform1.5.7"), ("1.15.5", "terraform")] {
        sandbox.set("ATLANTIS_TERRAFORM_VERSION", version);
        sandbox
            .run(&format!(
                "{binary} plan -out $PLANFILE >/dev/null\n{}",
                recipe("name=$ATLANTIS")
            ))
            .ok()
            .says("destroys 1 object");
        sandbox.refused(&format!("{binary} apply -input=false $PLANFILE"));
    }
    // Atlantis puts a backslash before each character of the comment's arguments.
    let id = sandbox.refused(&recipe("ids=$(")).plan_id();
    let escaped: String = format!("plan:{id}").chars().flat_map(|c| ['\\', c]).collect();
    sandbox
        .run(&format!("COMMENT_ARGS='{escaped}'\n{}", recipe("ids=$(")))
        .ok()
        .says("1 destroyed");
}

#[test]
fn what_the_recipes_keep_is_enough_to_recover_in_another_checkout() {
    let moto = Server::moto();
    let (mut runner, mut laptop) = (Sandbox::new(TERRAFORM), Sandbox::new(TERRAFORM));
    moto.back(&mut runner, "shop", true);
    moto.back(&mut laptop, "shop", true);
    let top = runner.top.display().to_string();
    let clone = format!("git init -q && git remote add origin {top}/shop.git");
    for sandbox in [&runner, &laptop] {
        sandbox.write(".tfguard.toml", "[team]\nremote = 'origin'\n");
    }
    runner.run(&format!("git init -q --bare $TOP/shop.git && {clone}")).ok();
    runner
        .run("git config url.$TOP/.insteadOf https://tfguard:token@git.invalid/")
        .ok();
    // It stands in for the bucket, and takes what the recipe includes.
    runner.script(
        "$TOP/bin/aws",
        r#"mkdir -p $TOP/bucket && cd "$3" && cp -R --parents $8 $TOP/bucket"#,
    );
    let variables = "RECORD_TOKEN=token CI_SERVER_HOST=git.invalid CI_PROJECT_PATH=shop TFGUARD_ALLOW='*'";
    let upload = recipe("- aws s3 sync").replace("- aws", "aws");
    let gitlab = format!("{}\n{upload}", gitlab_job("apply:"));
    let mut before = Default::default();
    for (name, script) in [("gitlab", gitlab), ("github", job("on:", ": "))] {
        runner.deploy(&data("db", name));
        before = runner.ids();
        runner.write("main.tf", "");
        runner
            .run(&format!(
                "rm -rf $TFGUARD_HOME; export {variables} TFGUARD_REASON={name}\n{script}"
            ))
            .ok();
    }
    assert_eq!(runner.run("ls $TOP/bucket").stdout, "backups\n");

    laptop.run(&format!("{clone} && cp -R {top}/bucket $TFGUARD_HOME")).ok();
    laptop
        .run("$TF init >/dev/null && tfguard log && tfguard diff")
        .ok()
        .says("reason: gitlab")
        .says("reason: github")
        .says("gone terraform_data.db");
    laptop.run("tfguard restore --only terraform_data.db --yes").ok();
    assert_eq!(laptop.ids(), before);
}

#[test]
fn real_mise_is_guarded_through_its_shims_and_with_the_recipe_through_exec_and_activate() {
    let mut sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.env.remove("TFGUARD_HOME");
    sandbox.set("PATH", "/none:/usr/bin:/bin");
    sandbox.add_to_path(&[Tool("mise-2026.4.3")]);
    sandbox.set("MISE_OFFLINE", "1");
    sandbox.set("MISE_TRUSTED_CONFIG_PATHS", sandbox.env["TOP"].clone());
    // A closed port, in case it looks for news of its tools even so.
    sandbox.set("HTTPS_PROXY", "http://127.0.0.1:9");
    let tools = "[tools]\nterraform = '1.15.5'\n";
    sandbox.write("mise.toml", tools);
    sandbox
        .run(&format!(
            "mise link terraform@1.15.5 ${{REAL%/bin/*}} && mise reshim && {TFGUARD} install"
        ))
        .ok();
    let (ours, theirs) = ("$HOME/.local/share/tfguard/bin", "$HOME/.local/share/mise/shims");
    sandbox.refused(&format!("PATH={ours}:{theirs}:$PATH {APPLY}"));
    sandbox
        .run(&format!("PATH={ours}:$PATH mise exec -- tfguard doctor"))
        .exits(1)
        .says("comes first on PATH");

    sandbox.write(
        "mise.toml",
        &format!("{tools}{}", excerpt("docs/reference/tools.md", "[env]")),
    );
    let activated = format!("eval \"$(mise activate bash)\"; eval \"$(mise hook-env)\"; {APPLY}");
    for line in [
        format!("mise exec -- {APPLY}"),
        activated,
        format!("PATH={ours}:{theirs}:$PATH {APPLY}"),
    ] {
        assert_eq!(sandbox.refused(&line).stderr.matches("this plan destroys").count(), 1);
    }
    sandbox
        .run(&format!("TFGUARD_ALLOW='*' mise exec -- {APPLY}"))
        .ok()
        .says("1 destroyed");
}

/// Returns the commands that GitLab's runner would run for a job, which extends `.tfguard`.
fn gitlab_job(name: &str) -> String {
    let text = recipe(".tfguard:");
    let script = text
        .split(&format!("\n{name}"))
        .nth(1)
        .unwrap()
        .split("  script:\n")
        .nth(1)
        .unwrap();
    let own: Vec<&str> = script.lines().map_while(|line| line.strip_prefix("    - ")).collect();
    format!("{}\n{}", job(".tfguard:", "- "), own.join("\n")).replace("/tmp/", "$TOP/made/")
}

#[test]
fn in_gitlab_a_refused_plan_waits_for_the_approved_job() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.run("git init -q && git remote add origin none && git -c user.name=A -c user.email=a@invalid commit -qm First --allow-empty").ok();
    sandbox
        .run(&format!("CI_COMMIT_BEFORE_SHA=HEAD\n{}", gitlab_job("plan:")))
        .ok()
        .says("is refused");
    sandbox.stopped(3, &format!(". ./plan.env\n{}", gitlab_job("apply:")));
    sandbox
        .run(&format!(". ./plan.env\n{}", gitlab_job("apply-approved:")))
        .ok()
        .says("1 destroyed");
}

/// The commands of a job's steps, as its runner would join them.
fn job(first: &str, step: &str) -> String {
    let text = recipe(first);
    let steps = text.split("after_script").next().unwrap().lines().map(str::trim_start);
    let commands = steps.filter_map(|line| {
        line.trim_start_matches("- run")
            .trim_start_matches("run")
            .strip_prefix(step)
    });
    format!(
        "set -eo pipefail\n{}",
        commands.filter(|line| *line != "|").collect::<Vec<_>>().join("\n")
    )
}

#[test]
fn no_recipe_goes_on_to_an_unguarded_apply_when_the_install_fails() {
    let mut sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.set(
        "PATH",
        format!(
            "{}/bin:{}:/usr/bin:/bin",
            sandbox.top.display(),
            TERRAFORM.bin().display()
        ),
    );
    sandbox.set("GITHUB_ACTION_PATH", repository().display());
    sandbox.script("$TOP/bin/aws", "");
    sandbox.run("git init -q && git remote add origin none").ok();
    let gitlab = gitlab_job("apply:");
    let install = excerpt("action.yml", "version=$(");
    let github = format!(
        "set -eo pipefail\nGITHUB_PATH=$TOP/path RUNNER_TEMP=$TOP/made\n{install}\nPATH=$(cat $TOP/path):$PATH\n{}",
        job("on:", ": ")
    );
    let image = recipe("RUN ")
        .replace("RUN ", "")
        .replace("/usr/local/bin", "$TOP/image");

    sandbox.stopped(127, &gitlab);
    // Packing the binary itself takes seconds, and `scripts/try-release` does that.
    sandbox.script("t/tfguard", &format!("exec {TFGUARD} \"$@\""));
    sandbox
        .run(&format!(
            "ln -s {TFGUARD} $TOP/bin && touch $TOP/made && tar -cz t > a.tar.gz"
        ))
        .ok();
    let github = format!("ARCHIVE=a.tar.gz SHA256=$(sha256sum a.tar.gz | cut -c-64)\n{github}");
    sandbox.stopped(1, &gitlab);
    sandbox.stopped(1, &github);
    sandbox
        .run(&format!(
            "mkdir -p $TOP/image/terraform && ln -s $REAL $TOP/image/terraform1.15.5 && {image}"
        ))
        .exits(1);

    sandbox.run("rm $TOP/made").ok();
    sandbox.refused(&gitlab);
    sandbox.refused(&github);
}

#[test]
fn the_install_script_prints_its_usage() {
    let ran = Sandbox::new(any_release())
        .run(&format!("sh {}/install.sh --help", repository().display()))
        .ok();
    assert!(
        ran.stdout.starts_with("Installs tfguard for this user.\n") && ran.stdout.ends_with("--yes.\n"),
        "{ran:?}"
    );
}
