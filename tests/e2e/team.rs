//! A policy that a team shares, and a person's approval where there is no terminal.

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";

const DELETION: &str =
    r#"{"format_version": "1.2", "resource_changes": [{"address": "x_y.z", "change": {"actions": ["delete"]}}]}"#;

#[test]
fn init_writes_a_starter_whose_every_example_is_valid_and_never_overwrites() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox
        .run("mkdir sub && cd sub && tfguard init")
        .exits(3)
        .says("--yes");
    sandbox.run("cd sub && tfguard init --yes").ok();
    let starter = sandbox.read(".tfguard.toml");
    sandbox.run("tfguard init --yes").exits(1).says("left alone");
    sandbox.run("tfguard check").ok().says("needs no consent");

    let is_setting = |line: &&str| line.starts_with("# [") || line.contains(" = ");
    let settings: Vec<&str> = starter
        .lines()
        .filter(is_setting)
        .map(|line| line.trim_start_matches("# "))
        .collect();
    sandbox.write(".tfguard.toml", &settings.join("\n"));
    sandbox.write("../org/tfguard.toml", "");
    sandbox
        .run("git init -q && git init -q --bare $TOP/remote.git && git remote add origin $TOP/remote.git")
        .ok();
    sandbox
        .run("tfguard doctor")
        .exits(1)
        .says("scripts/dump-database is not an executable");
    sandbox.script("scripts/dump-database", "");
    sandbox
        .run("tfguard doctor")
        .ok()
        .says("org/tfguard.toml")
        .says("is locked");
}

#[test]
fn a_locked_file_holds_against_a_subfolder_and_the_variable_and_the_log_names_it() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(
        "../org/rules.toml",
        "\u{feff}[[rule]]\r\nmatch = ['terraform_data']\r\naccept = ['backup']\r\n",
    );
    sandbox.write(".tfguard.toml", "locked = true\ninclude = ['../org/rules.toml']");
    sandbox.write("sub/.tfguard.toml", "mode = 'warn'");
    sandbox.run("cp main.tf terraform.tfstate sub && git init -q && git -c user.name=t -c user.email=t@t commit -q --allow-empty -m t").ok();
    for line in ["cd sub; ", "TFGUARD_CONFIG=/dev/null TFGUARD_REASON='ticket 7' "] {
        sandbox
            .run(&format!("{line}TFGUARD_ALLOW=terraform_data {APPLY}"))
            .exits(3);
    }
    let last = sandbox.run("tfguard log --here --json").ok().json();
    let files = [
        "/dev/null".into(),
        sandbox.work.join(".tfguard.toml"),
        sandbox.top.join("org/rules.toml"),
    ];
    assert_eq!(last["policy_files"], serde_json::json!(files));
    assert_eq!(last["reason"], "ticket 7");
    assert_eq!(last["commit"], sandbox.run("git rev-parse HEAD").stdout.trim());
    sandbox
        .run("cd sub && tfguard log --here -n 1")
        .ok()
        .says("sub/.tfguard.toml")
        .never_says("ticket 7");

    sandbox.write("../org/rules.toml", "include = ['../work/.tfguard.toml']");
    sandbox.stopped(1, APPLY).says("includes itself");
    sandbox.run("rm ../org/rules.toml").ok();
    sandbox
        .stopped(1, APPLY)
        .says(".tfguard.toml:2: cannot read the policy");
}

#[test]
fn a_person_approves_a_refusal_from_another_terminal_once_and_for_an_hour() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = ['terraform_data']\ntier = 'critical'\naccept = ['confirm']",
    );
    let refusal = sandbox
        .refused(APPLY)
        .never_says("TFGUARD_ALLOW")
        .never_says("backup --for");
    let (approve, phrase) = (
        refusal.suggestion("tfguard approve"),
        "destroy 1 including terraform_data.db",
    );
    sandbox
        .run(&format!("echo '{phrase}' | {approve}"))
        .exits(3)
        .says("a person at a terminal");
    sandbox.terminal(&approve).answer("yes").exits(3);
    sandbox.refused(APPLY);

    let seen = sandbox.terminal(&format!("cd / && {approve}")).answer(phrase).exits(0);
    assert!(seen.contains("it is no longer in the configuration"), "{seen}");
    sandbox
        .run("sed -i 's/\"time\": \"20../\"time\": \"2001/' $TFGUARD_HOME/confirmations/*")
        .ok();
    sandbox.refused(APPLY).says("more than an hour old");

    sandbox.terminal(&approve).answer(phrase).exits(0);
    sandbox
        .run(&format!("cp terraform.tfstate $TOP && {APPLY}"))
        .ok()
        .says("a person has approved");
    sandbox
        .run("tfguard log -n 2")
        .ok()
        .says("approved, plan")
        .says("allowed by confirm");
    sandbox.run(&format!("cp $TOP/terraform.tfstate . && {APPLY}")).exits(3);
}

#[test]
fn a_submodule_stays_under_the_policy_around_it_and_another_checkout_does_not() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write(
        ".tfguard.toml",
        "locked = true\n[[rule]]\nmatch = ['x_y']\naccept = []\n",
    );
    sandbox.write("../plan.json", DELETION);
    let git = "git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always";
    sandbox
        .run(&format!(
            "git init -q ../module && {git} -C ../module commit --allow-empty -m first && git init -q && \
         {git} commit --allow-empty -m first && {git} submodule add $TOP/module added && \
         git clone $TOP/module adopted && {git} submodule add $TOP/module adopted && \
         git clone $TOP/module cloned && git worktree add tree"
        ))
        .ok();
    for (directory, code) in [("added", 3), ("adopted", 3), ("cloned", 0), ("tree", 0)] {
        sandbox
            .run(&format!(
                "cd {directory} && TFGUARD_ALLOW='*' tfguard check $TOP/plan.json"
            ))
            .exits(code);
    }
}

#[test]
fn a_policy_past_its_limits_is_refused_at_once_and_a_file_counts_once() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write("plan.json", DELETION);
    let check = || sandbox.run("ulimit -v 1000000 -t 20; tfguard check plan.json");
    let chain = |length: usize| {
        for number in 0..length {
            sandbox.write(
                &format!("{number}.toml"),
                &format!("include = ['{0}.toml', '{0}.toml']", number + 1),
            );
        }
        sandbox.write(&format!("{length}.toml"), "mode = 'warn'");
    };
    sandbox.write(".tfguard.toml", "include = ['0.toml']");
    chain(98);
    check().ok();
    chain(99);
    check().exits(1).says("more than 100 files, which is the limit");
    sandbox.run("truncate -s 3G .tfguard.toml").ok();
    check().exits(1).says("larger than 16 MiB, which is the limit");
}
