//! Whatever Terraform would apply can be applied, and no run waits or refreshes for longer than it has to.

use crate::relay::{compare, relayed, was_relayed};
use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";

#[test]
fn a_plan_that_terraform_cannot_show_names_what_it_deletes_and_obeys_the_rules_about_that() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&[data("db", "1"), data("web", "1"), data("cache", "1")].concat());
    sandbox.write(
        "main.tf",
        &format!("variable \"limit\" {{ default = 1 / 0 }}\n{}", data("db", "1")),
    );
    let forbidding = |name: &str| format!("[[rule]]\nmatch = ['terraform_data.{name}']\naccept = []\n");
    sandbox.write(".tfguard.toml", &forbidding("web"));
    sandbox
        .refused(&format!("TFGUARD_ALLOW='*' {APPLY}"))
        .says(".tfguard.toml:1");

    let by_its_tier = "[[rule]]\nmatch = ['terraform_data.web']\ntier = 'critical'\n[[rule]]\nmatch = ['tier:critical']\naccept = []\n";
    sandbox.write(".tfguard.toml", by_its_tier);
    sandbox.refused(APPLY).never_says("TFGUARD_ALLOW=");

    sandbox.write(".tfguard.toml", &forbidding("db"));
    let earlier = sandbox.refused(APPLY).suggestion("TFGUARD_ALLOW=");
    sandbox.run("sed -i.was 's/\"value\": \"1\"/\"value\": \"2\"/; /\"name\": \"db\"/,/\"name\": \"web\"/s/\"2\"/\"1\"/' terraform.tfstate").ok();
    sandbox.refused(&earlier);
    let refusal = sandbox
        .refused(APPLY)
        .says("infinity")
        .says("It deletes terraform_data.cache")
        .says("terraform_data.web");
    sandbox.terminal(APPLY).expect("apply unread").types("no").exits(3);
    sandbox
        .run(&format!("{} && {APPLY}", refusal.explained("backup --for")))
        .ok();
    assert_eq!(sandbox.ids().len(), 1);

    sandbox.write("main.tf", "");
    sandbox
        .run("sed -i.was 's/\"name\": \"db\"/\"name\": \"1db\"/' terraform.tfstate")
        .ok();
    sandbox
        .run(APPLY)
        .exits(1)
        .says("terraform_data.1db")
        .says("TFGUARD_OFF=1");
}

#[test]
fn a_pipe_beside_a_var_file_a_deep_file_and_a_tilde_are_in_nobodys_way() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write(
        "main.tf",
        "variable \"v\" {}\nresource \"terraform_data\" \"a\" { input = var.v }",
    );
    sandbox.write(
        "deep.tf.json",
        &format!("{{\"locals\":{{\"x\":{}1{}", "{\"a\":".repeat(990), "}".repeat(992)),
    );
    sandbox.write("../tmp/vars", "v = 1");
    let line = "mkfifo $TMPDIR/others && git init -q . && TFGUARD_HOME='~/kept' timeout 60 $TF apply -auto-approve -var-file=$TMPDIR/vars";
    sandbox.run(&format!("{line} && test -d $HOME/kept")).ok();
}

#[test]
fn a_signal_ends_the_wait_for_a_lock() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    std::fs::create_dir_all(sandbox.top.join("store/seen")).unwrap();
    let lock = std::fs::File::create(sandbox.top.join("store/seen/lock")).unwrap();
    lock.lock().unwrap();
    sandbox
        .run(&format!("TFGUARD_ALLOW='*' timeout --preserve-status -k 30 3 {APPLY}"))
        .exits(1)
        .says("interrupted; nothing was applied");
}

#[test]
fn the_relay_reads_labels_and_constraints_as_terraform_does_and_leaves_it_its_piped_settings() {
    let sandbox = relayed(TERRAFORM, &["random"], "resource \"random\\u005fpet\" \"a\" {}");
    compare(&sandbox).exits(2);
    assert!(was_relayed(&sandbox));

    let settings = r#"TF_CLI_CONFIG_FILE=<(echo 'provider_installation { dev_overrides { "a/b" = "/" } }')"#;
    sandbox
        .run(&format!("{settings} $TF validate"))
        .ok()
        .says("development overrides");
    let applied = sandbox.run(&format!("{settings} {APPLY}")).ok();
    assert_eq!(applied.stdout.matches("development overrides are in effect").count(), 2);
    sandbox.intercept("grep -q dev_overrides $TF_CLI_CONFIG_FILE || exit 9");
    for line in ["$TF refresh", "tfguard check"] {
        sandbox.run(&format!("{settings} {line}")).ok();
    }
    sandbox.run("rm $TOP/bin/$TF").ok();

    let renamed =
        "terraform {\n required_providers {\n rnd = { source = \"registry.terraform.io/hashicorp/random\" }\n}\n}\n";
    sandbox.write("main.tf", "module \"m\" { source = \"./m\" }");
    sandbox.write("m/main.tf", renamed);
    sandbox.run("$REAL init").ok();
    sandbox.write("m/old.tf", "provider \"rnd\" { version = \"1.0.0\" }");
    compare(&sandbox).exits(1);
}

#[test]
fn later_plans_of_one_run_reuse_what_the_first_one_read() {
    let sandbox = relayed(any_release(), &[], &(data("db", "1") + &data("web", "1")));
    sandbox.run("$REAL apply -auto-approve").ok();
    sandbox.write("../hook", "echo read >> $TOP/reads");
    let reads = |line: &str| {
        sandbox
            .run(&format!("unset TFGUARD_SCHEMA_CACHE; rm -f $TOP/reads; {line}"))
            .ok();
        sandbox.read("../reads").lines().count()
    };
    sandbox.write(
        "main.tf",
        &(data("db", "2")
            + &data("web", "1")
            + "output \"o\" { value = data.external.witness.id }\n"
            + &data("new", "1")),
    );
    assert_eq!(reads(&format!("TFGUARD_SKIP=terraform_data.db {APPLY}")), 1);
    sandbox.write(
        "main.tf",
        &(data("db", "1") + &data("site", "1") + &data("new", "3").replace("\"3\"", "\"1\"")),
    );
    assert_eq!(
        reads("tfguard fix --dry-run --move terraform_data.web=terraform_data.site"),
        1
    );
    assert_eq!(
        reads("tfguard fix --yes --move terraform_data.web=terraform_data.site && tfguard check"),
        2
    );
}

#[test]
fn a_relayed_refresh_stores_the_reading_that_was_judged() {
    let sandbox = relayed(any_release(), &[], &data("db", "1"));
    sandbox.run("$REAL apply -auto-approve").ok();
    sandbox.write("../hook", r#"echo read >> $TOP/reads; echo '{"seen": "anew"}'; exit"#);
    sandbox.run("$TF refresh && grep anew terraform.tfstate").ok();
    assert_eq!(sandbox.read("../reads").lines().count(), 1);
}

#[test]
fn the_policys_parallelism_is_for_plans_unless_the_command_line_has_one() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("a", "1"));
    sandbox.write(".tfguard.toml", "[plan]\nparallelism = 50\n");
    let is_set = |line: &str| {
        let log = sandbox
            .run(&format!("TF_LOG=info {line} 2>&1 | grep 'CLI command args'"))
            .stdout;
        log.lines().filter(|line| line.contains("-parallelism=50")).count()
    };
    assert_eq!(is_set("$TF plan"), 1);
    assert_eq!(is_set(APPLY), 1);
    assert_eq!(is_set("$TF plan -parallelism=2"), 0);
    assert_eq!(is_set(&format!("TF_CLI_ARGS_apply=-parallelism=2 {APPLY}")), 0);
}
