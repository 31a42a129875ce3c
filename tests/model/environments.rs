//! Declared environments: what each key stops, and the harmless twins that it lets pass.

use serde_json::{Value, json};

use super::stage::Stage;
use super::stale::resized;
use super::support::{configured, create, delete, plan, update};

const POLICY: &str = r#"
[environment.prod]
state = "s3 states/prod/*"
var_files = ["big.tfvars", "only-in-other-roots.tfvars"]
PROD

[environment.dev]
state = "s3 states/dev/*"
var_files = ["small.tfvars"]

[environment.preview]
state = "*/pr-*"
level = "disposable"
"#;
const APPLY: &str = "terraform apply -auto-approve -var-file=big.tfvars";
const REVIEWED: &str = "branch = 'main'\nappliers = ['ci']";

/// A clean checkout of `main` that is connected to prod, with these further keys for prod.
fn prod(keys: &str) -> Stage {
    let stage = Stage::new(plan([resized("x_y.pool", 1, 2)]));
    let policy = POLICY.replace("PROD", keys);
    for (name, text) in [
        ("main.tf", r#"resource "x_y" "pool" {}"#),
        ("big.tfvars", "size = 9"),
        ("small.tfvars", "size = 1"),
        (".gitignore", "store\n.terraform\npolicy.toml\noverride.tf\n*.git\n"),
        (".tfguard.toml", &policy),
    ] {
        stage.write(name, text);
    }
    stage.policy(&policy);
    connect(&stage, "prod/shop");
    stage.sh("git init -qb main; git add .; git commit -qm First; git init -q --bare r.git; git remote add origin $PWD/r.git; git push -q origin main");
    stage
}

fn connect(stage: &Stage, key: &str) {
    let backend =
        json!({"version": 3, "backend": {"type": "s3", "hash": 1, "config": {"bucket": "states", "key": key}}});
    stage.write(".terraform/terraform.tfstate", &backend.to_string());
}

fn report(stage: &Stage, arguments: &str) -> Value {
    let run = stage.run(&format!("tfguard check --format json {arguments}"));
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"))
}

#[test]
fn a_run_has_to_use_its_own_var_files_and_no_others() {
    let mut stage = prod("");
    for (key, files, is_new, status) in [
        ("prod/shop", "big", false, 0),
        ("prod/shop", "small", false, 3),
        ("prod/shop", "big small", false, 3),
        ("prod/shop", "", false, 3),
        ("dev/shop", "small", false, 0),
        ("x/pr-7", "small", true, 0),
        ("x/pr-8", "big", true, 3),
        ("prdo/shop", "big", true, 3),
        ("mine/shop", "", true, 0),
    ] {
        connect(&stage, key);
        stage.plan = plan([if is_new {
            create("x_y.pool", json!({"size": 2}))
        } else {
            resized("x_y.pool", 1, 2)
        }]);
        let flags: String = files
            .split_whitespace()
            .map(|file| format!(" -var-file={file}.tfvars"))
            .collect();
        let run = stage.run(&format!("terraform apply -auto-approve{flags}"));
        assert_eq!(run.status, status, "{key}\n{run}");
    }
}

#[test]
fn a_run_has_to_reach_its_own_account() {
    let mut stage = prod("account = '111122223333'");
    for (key, account, is_misplaced) in [
        ("prod/a", "111122223333", false),
        ("prod/a", "999900001111", true),
        ("dev/a", "111122223333", true),
        ("dev/a", "999900001111", false),
    ] {
        connect(&stage, key);
        let values = |size| json!({"size": size, "arn": format!("arn:aws:x:eu-west-1:{account}:pool")});
        stage.plan = plan([update("x_y.pool", values(1), values(2))]);
        let file = if key == "prod/a" { "big" } else { "small" };
        assert_eq!(
            stage
                .situation(&format!("TOP -- -var-file={file}.tfvars"))
                .starts_with("misplaced"),
            is_misplaced,
            "{key} {account}"
        );
    }
}

#[test]
fn the_context_is_the_one_that_the_provider_would_use_even_if_the_plan_only_creates() {
    let mut stage = prod("account = ['111122223333', 'live']");
    stage.write("live.yaml", "current-context: live\n");
    stage.write("test.yaml", "current-context: \"test\"\r\n");
    for (variables, block, is_misplaced) in [
        (
            "",
            r#"provider "kubernetes" { config_path = pathexpand("test.yaml") }"#,
            true,
        ),
        ("", r#"provider "kubernetes" { config_path = "live.yaml" }"#, false),
        ("KUBE_CONFIG_PATH=TOP/test.yaml", "", true),
        ("KUBE_CONFIG_PATH=TOP/test.yaml KUBE_CTX=live", "", false),
        ("KUBECONFIG=TOP/test.yaml", "", false),
        (
            "KUBE_CTX=live",
            r#"provider "kubernetes" { config_context = var.context }"#,
            true,
        ),
        (
            "",
            "locals { c = \"test\" }\nprovider \"helm\" { kubernetes = { config_context = local.c } }",
            true,
        ),
        (
            "KUBE_CONFIG_PATH=TOP/test.yaml",
            r#"provider "kubernetes" { host = x_y.cluster.endpoint }"#,
            false,
        ),
    ] {
        stage.write("main.tf", block);
        stage.plan = plan([create(
            if block.contains("helm") {
                "helm_release.a"
            } else {
                "kubernetes_namespace.a"
            },
            json!({}),
        )]);
        stage.plan["variables"] = json!({"context": {"value": "test"}});
        let run = stage.run(&format!("{variables} tfguard check TOP -- -var-file=big.tfvars"));
        assert_eq!(run.status == 3, is_misplaced, "{block}\n{run}");
    }
}

#[test]
fn only_a_clean_and_pushed_commit_is_applied_without_a_person() {
    let forget_the_branches = "git checkout -q --detach; git update-ref -d refs/remotes/origin/main";
    for (change, status) in [
        ("true", 0),
        ("echo note > notes.md", 0),
        (forget_the_branches, 0),
        (
            &format!(
                "git commit -qm Later --allow-empty; git push -q origin main; git reset -q HEAD^; {forget_the_branches}"
            ),
            0,
        ),
        ("echo 'provider \"x\" {}' > override.tf", 0),
        ("echo 'resource \"x_y\" \"pool\" { size = 2 }' > override.tf", 3),
        ("echo 'locals {}' >> main.tf", 3),
        ("echo 'locals {}' > new.tf", 3),
        ("echo 'size = 8' > big.tfvars", 3),
        ("git commit -qm Mine --allow-empty", 3),
        (
            "git checkout -qb side; git commit -qm Mine --allow-empty; git push -q origin side",
            3,
        ),
    ] {
        let stage = prod(REVIEWED);
        stage.sh(change);
        assert_eq!(report(&stage, "TOP -- -var-file=big.tfvars")["verdict"], "clear");
        let run = stage.run(&format!("CI=true {APPLY}"));
        assert_eq!(run.status, status, "{change}\n{run}");
    }
}

#[test]
fn an_experiment_on_dev_is_ended_by_its_author_or_the_pipeline_but_a_hot_fix_on_prod_is_not() {
    let merge = "git push -q origin side:main";
    for (key, file, who, afterwards, status) in [
        ("dev/shop", "small", "", "true", 0),
        ("dev/shop", "small", "USER=bob CI=true", "true", 0),
        ("dev/shop", "small", "USER=bob", "true", 3),
        ("dev/shop", "small", "", merge, 3),
        ("dev/shop", "small", "USER=bob CI=true", merge, 3),
        ("prod/shop", "big", "", "true", 3),
        ("prod/shop", "big", "USER=bob CI=true", "true", 3),
    ] {
        let mut stage = prod("").keep_a_state();
        let apply = format!("terraform apply -auto-approve -var-file={file}.tfvars");
        connect(&stage, key);
        stage.sh("git checkout -qb side; echo 'resource \"x_y\" \"pool\" { size = 2 }' > main.tf; git commit -qam Try");
        assert_eq!(stage.run(&apply).status, 0);
        stage.sh(&format!("{afterwards}; git checkout -q main"));
        stage.plan = plan([resized("x_y.pool", 2, 1)]);
        let run = stage.run(format!("{who} {apply}").trim());
        assert_eq!(run.status, status, "{key} {who}\n{run}");
    }
}

#[test]
fn a_hot_fix_takes_the_phrase_and_a_reason_which_status_shows() {
    let stage = prod(REVIEWED);
    stage.sh("git checkout -qb hot-fix; git commit -qm Mine --allow-empty");
    let refused = stage.run(APPLY).exits(3);
    insta::assert_snapshot!(
        refused
            .stderr
            .replace(&refused.suggestion("tfguard approve"), "tfguard approve ID")
    );
    let id = refused.suggestion("tfguard approve").replace("tfguard approve ", "");
    stage
        .run(&format!("TFGUARD_REASON=now TFGUARD_ALLOW=plan:{id} {APPLY}"))
        .exits(3);
    stage.run_typing(APPLY, &["change 1 in prod", " "]).exits(3);
    stage
        .run_typing(APPLY, &["change 1 in prod", "the shop is down"])
        .exits(0);

    let status: Value = serde_json::from_str(&stage.run("tfguard status --json").stdout).unwrap();
    let shown = ["environment", "branch", "merged", "reason", "user"].map(|key| status[key].clone());
    assert_eq!(
        json!(shown),
        json!(["prod", "hot-fix", false, "the shop is down", "ann"])
    );
    stage.sh("git push -q origin hot-fix:main");
    assert!(
        stage
            .run("tfguard status")
            .stdout
            .contains("of hot-fix, which is merged")
    );
}

#[test]
fn an_agent_has_no_way_of_its_own_whatever_it_does_to_the_policy() {
    let stage = prod(REVIEWED);
    let agent = |line: &str| format!("AI_AGENT=1 CI=true {line}");
    for edit in [
        "",
        "mode = 'warn'",
        "[[rule]]\nactions = ['unreviewed']\ntier = 'routine'",
        "[environment.prod]\nstate = 's3 none'",
    ] {
        stage.write(".tfguard.toml", edit);
        stage.policy(edit);
        stage
            .run_typing(&agent(APPLY), &["change 1 in prod", "because"])
            .exits(3);
        for command in [
            "state rm x_y.pool",
            "state mv x_y.pool x_y.other",
            "import x_y.other 1",
            "init -migrate-state",
            "taint x_y.pool",
        ] {
            stage.run(&agent(&format!("terraform {command}"))).exits(3);
        }
    }
    stage.sh("git checkout -q .tfguard.toml");
    let approve = stage.run(&agent(APPLY)).exits(3);
    let approve = stage
        .run(&APPLY.replace("terraform", "AI_AGENT=1 terraform"))
        .exits(approve.status)
        .suggestion("tfguard approve");
    stage
        .run_typing(&approve, &["change 1 in prod", "I have read it"])
        .exits(0);
    stage.run(&format!("AI_AGENT=1 {APPLY}")).exits(0);
    assert!(stage.run("tfguard status").stdout.contains("reason: I have read it"));

    connect(&stage, "dev/shop");
    stage.run(&agent("terraform taint x_y.pool")).exits(0);
    for line in [
        "terraform init -migrate-state",
        "terraform apply -auto-approve -var-file=small.tfvars -state-out=prod",
    ] {
        stage.run(&agent(line)).exits(3);
    }
    stage.run(&agent(&APPLY.replace("big", "small"))).exits(0);
}

#[test]
fn a_level_asks_for_more_or_for_less_but_the_policys_own_rules_come_first() {
    let mut stage = prod("level = 'protected'\n[[rule]]\nmatch = ['x_y.kept']\nenvironment = 'preview'\naccept = []");
    let stopping = update(
        "aws_ecs_service.web",
        json!({"desired_count": 3}),
        json!({"desired_count": 0}),
    );
    let gone = |address| delete(address, json!({"id": "i"}));
    for (key, change, verdict) in [
        ("prod/a", stopping.clone(), "refused"),
        ("dev/a", stopping, "clear"),
        ("prod/a", resized("x_y.pool", 1, 2), "clear"),
        ("x/pr-1", gone("aws_db_instance.main"), "clear"),
        ("x/pr-1", gone("x_y.kept"), "refused"),
        ("dev/pr-service", gone("x_y.pool"), "refused"),
    ] {
        connect(&stage, key);
        stage.plan = plan([change]);
        let file = if key == "prod/a" { "big" } else { "small" };
        let report = report(&stage, &format!("TOP -- -var-file={file}.tfvars"));
        assert_eq!(
            (&report["verdict"], &report["situation"]),
            (&json!(verdict), &json!([])),
            "{key} {report}"
        );
    }
}

#[test]
fn a_providers_new_default_is_unasked_but_the_default_after_a_removed_argument_is_not() {
    let mut stage = prod("level = 'protected'");
    stage.plan = configured(plan([resized("x_y.pool", 1, 2)]), json!({"x_y.pool": {}}));
    let found = report(&stage, "TOP -- -var-file=big.tfvars");
    assert_eq!(
        (&found["hazards"][0]["effect"], &found["environment"]),
        (&json!("unasked"), &json!("prod"))
    );
    stage
        .run(&format!(
            "TFGUARD_ALLOW={} tfguard check TOP -- -var-file=big.tfvars",
            found["allow"]
        ))
        .exits(0);

    stage.sh("echo 'resource \"x_y\" \"pool\" { size = 1 }' > main.tf; git commit -qam Set; git show HEAD^:main.tf > main.tf");
    assert_eq!(report(&stage, "TOP -- -var-file=big.tfvars")["verdict"], "clear");
}

#[test]
fn a_nearer_file_cannot_loosen_a_locked_environment() {
    let mut stage = prod("");
    stage.write(
        ".tfguard.toml",
        &format!("locked = true\n{}", POLICY.replace("PROD", REVIEWED)),
    );
    stage.policy("[environment.prod]\nstate = 's3 states/prod/*'\nlevel = 'disposable'");
    stage.run(APPLY).exits(3);
    stage.plan = plan([delete("x_y.pool", json!({"id": "i"}))]);
    assert_eq!(report(&stage, "TOP -- -var-file=big.tfvars")["verdict"], "refused");
}

#[test]
fn a_plan_that_passes_only_by_a_looser_policy_is_refused_against_its_base() {
    let mut stage = prod("[[rule]]\nmatch = ['x_y.kept']\naccept = []");
    let against_main = "--base origin/main TOP -- -var-file=big.tfvars";
    assert_eq!(report(&stage, against_main)["looser"], json!([]));
    stage.policy(&POLICY.replace("PROD", "[[rule]]\nmatch = ['x_y.kept']\ntier = 'routine'"));
    let harmless = report(&stage, against_main);
    assert_eq!(
        (&harmless["verdict"], harmless["looser"].as_array().unwrap().len()),
        (&json!("clear"), 2)
    );

    stage.plan = plan([delete("x_y.kept", json!({"id": "i"}))]);
    assert_eq!(report(&stage, "TOP -- -var-file=big.tfvars")["verdict"], "clear");
    let refused = report(&stage, against_main);
    assert_eq!(
        (&refused["verdict"], &refused["allow"]),
        (&json!("refused"), &Value::Null)
    );
    stage
        .run("tfguard check --base none TOP")
        .exits(1)
        .warns("this clone has no commit none");
}

#[test]
fn a_slip_in_a_table_is_an_error_with_its_line() {
    let stage = prod("");
    for (keys, error) in [
        ("varfiles = []", "policy.toml:5: unknown field `varfiles`"),
        ("level = 'safe'", "policy.toml:5: unknown variant `safe`"),
        ("branch = []", "policy.toml:2: `branch` is empty"),
        (
            "[[rule]]\nmatch = ['*']\nenvironment = 'prdo'",
            "policy.toml:5: the policy has no environment `prdo`",
        ),
    ] {
        stage.policy(&POLICY.replace("PROD", keys));
        stage.run(APPLY).exits(1).warns(error);
    }
}

#[test]
fn init_proposes_a_table_for_each_layout() {
    let stage = Stage::new(Value::Null);
    let backend = |settings: &str| format!("terraform {{\n  backend \"s3\" {{\n{settings}\n}}\n}}\n");
    for (name, text) in [
        ("shop/main.tf", backend("bucket = \"acme\"")),
        ("shop/envs/prod.s3.tfbackend", "key = \"prod/shop\"".into()),
        ("shop/envs/dev.s3.tfbackend", "key = \"dev/shop\"".into()),
        (
            "crm/main.tf",
            backend("bucket = \"acme\"\nkey = \"crm\"") + "locals { name = terraform.workspace }",
        ),
        ("tenants/main.tf", backend("")),
        (
            "tenants/globex/backend.hcl",
            "bucket = \"globex\"\nkey = \"state\"".into(),
        ),
        (
            "network/staging/main.tf",
            backend("bucket = \"acme\"\nkey = \"staging/network\""),
        ),
        ("modules/test/main.tf", String::new()),
        ("live/root.hcl", "remote_state { backend = \"s3\" }".into()),
        (
            "live/prod/vpc/terragrunt.hcl",
            "terraform { source = \"../../../modules/test\" }".into(),
        ),
    ] {
        stage.write(name, &text);
    }
    for name in [
        "shop/envs/prod",
        "shop/envs/dev",
        "shop/envs/common",
        "crm/qa",
        "tenants/globex/globex",
    ] {
        stage.write(&format!("{name}.tfvars"), "size = 1");
    }
    stage.run("tfguard init --yes").exits(0);
    let written = std::fs::read_to_string(stage.top.join(".tfguard.toml")).unwrap();
    crate::policy::file::parse("policy", &written).unwrap();
    let tables = written
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    insta::assert_snapshot!(tables.collect::<Vec<_>>().join("\n"));
}
