//! `state rm` and its like: backed up, logged, undone, and gated only by a rule about `forget`.

use crate::support::*;

const KEEP_DB: &str = "[[rule]]\nmatch = ['terraform_data.db']\nactions = ['forget']\ntier = 'guarded'\n";

fn deployed(tool: Tool) -> Sandbox {
    let sandbox = Sandbox::new(tool);
    sandbox.deploy(&[data("db", "orders"), data("web", "site")].concat());
    sandbox
}

#[test]
fn each_is_backed_up_logged_and_undone_with_terraforms_own_output() {
    for tool in both_or(TOFU) {
        let sandbox = deployed(tool);
        let ids = sandbox.ids();
        sandbox
            .run("cp terraform.tfstate $TOP/less && $REAL state rm -state=$TOP/less terraform_data.web")
            .ok();
        for (command, line) in [
            ("state rm", "state rm terraform_data.db"),
            (
                "state mv",
                "state mv -lock=false terraform_data.db terraform_data.other",
            ),
            ("state push", "state push -force - < $TOP/less"),
            (
                "state push",
                "state push -force <(sed 's/\"lineage\": \"/&x/' $TOP/less)",
            ),
        ] {
            let native = sandbox.run(&format!(
                "cp terraform.tfstate $TOP/was; $REAL {line}; cp $TOP/was terraform.tfstate"
            ));
            let ran = sandbox
                .run(&format!("$TF {line}"))
                .ok()
                .says("the state is backed up as");
            assert_eq!(ran.stdout, native.stdout);
            assert_ne!(sandbox.ids(), ids);
            let entry = sandbox.log().pop().unwrap();
            assert!(entry["command"] == command && entry["backup"].is_string(), "{entry}");
            // One that fails has nothing to undo.
            sandbox
                .run("$TF init -migrate-state && $TF state rm terraform_data.misspelt")
                .exits(1);
            sandbox.run("tfguard restore --yes").ok();
            assert_eq!(sandbox.ids(), ids, "{line}");
        }
        let before = sandbox.log().len();
        for line in [
            "state list",
            "state rm -dry-run terraform_data.db",
            "state rm -help",
            "init",
            "workspace list",
        ] {
            sandbox.run(&format!("$TF {line}")).never_says("tfguard");
        }
        sandbox.run("$TF refresh").ok().says("backed up");
        assert_eq!(sandbox.log().len(), before + 1);
    }
}

#[test]
fn a_deleted_workspace_and_a_migration_are_undone() {
    let moto = Server::moto();
    let mut sandbox = deployed(TERRAFORM);
    let ids = sandbox.ids();
    let delete_and_restore = |sandbox: &Sandbox, name: &str| {
        sandbox
            .run(&format!("$REAL workspace new {name} && $REAL apply -auto-approve"))
            .ok();
        let ids = sandbox.ids();
        sandbox
            .run(&format!(
                "$REAL workspace select default && $TF workspace delete -force {name}"
            ))
            .ok();
        sandbox
            .run("$TF workspace delete never-was")
            .exits(1)
            .never_says("tfguard");
        sandbox.run("tfguard restore").exits(3);
        sandbox.run("$REAL workspace list").ok().never_says(name);
        sandbox
            .run(&format!("tfguard restore --yes && $REAL workspace select {name}"))
            .ok();
        assert_eq!(sandbox.ids(), ids);
        sandbox
            .run(&format!(
                "$REAL workspace select default && $REAL workspace delete -force {name}"
            ))
            .ok();
    };
    delete_and_restore(&sandbox, "local");

    // Declining the copy leaves no state on either side.
    moto.back(&mut sandbox, "first", false);
    sandbox
        .terminal("$TF init")
        .expect("Enter a value")
        .types("no")
        .exits(0);
    assert!(sandbox.ids().is_empty());
    sandbox.run("tfguard restore --yes").ok();
    assert_eq!(sandbox.ids(), ids);
    delete_and_restore(&sandbox, "remote");

    moto.back(&mut sandbox, "second", false);
    sandbox
        .run("$TF init -migrate-state -force-copy")
        .ok()
        .says("the state is backed up as");
    sandbox
        .run("$REAL state rm terraform_data.db && tfguard restore --yes")
        .ok();
    assert_eq!(sandbox.ids(), ids);
    assert_eq!(sandbox.scratch_leftovers(), "");

    sandbox
        .run("$REAL state pull > copy && cp copy other && $TF state rm -state=copy terraform_data.db")
        .ok();
    let id = sandbox.log().pop().unwrap()["backup"].clone();
    sandbox
        .run(&format!("tfguard restore --yes {id} && $REAL state list -state=copy"))
        .ok();
    assert!(sandbox.read("copy").contains(&ids["terraform_data.db"]));
}

#[test]
fn a_store_that_cannot_take_the_backup_stops_the_command_and_a_broken_state_only_warns() {
    let sandbox = deployed(TERRAFORM);
    sandbox.run("cp terraform.tfstate $TOP/file && $REAL workspace new prod && $REAL apply -auto-approve && $REAL workspace select default").ok();
    for line in [
        "state rm terraform_data.db",
        "state push -force $TOP/file",
        "workspace delete -force prod",
    ] {
        sandbox
            .stopped(1, &format!("TFGUARD_HOME=$TOP/file/store $TF {line}"))
            .says("was not run")
            .says("cannot create");
    }
    assert!(
        sandbox
            .read("terraform.tfstate.d/prod/terraform.tfstate")
            .contains("orders")
    );
    sandbox.write("terraform.tfstate", "<<<<<<< HEAD");
    sandbox
        .run("$TF state rm terraform_data.db")
        .exits(1)
        .says("going on without a backup")
        .says("Error");
}

#[test]
fn an_endless_state_is_not_pushed() {
    let sandbox = deployed(TERRAFORM);
    sandbox
        .stopped(1, "ulimit -v 2500000 -t 60; $TF state push - < /dev/zero")
        .says("larger than 1 GiB, which is the limit");
}

#[test]
fn a_refresh_is_judged_as_a_refresh_only_apply_is() {
    for tool in old_and_new() {
        let sandbox = Sandbox::new(tool);
        let file = "resource \"local_file\" \"db\" {\n filename = \"f\"\n content = var.text\n}";
        sandbox.write("text.auto.tfvars", "text = 1");
        sandbox.deploy(&format!(
            "{}variable \"text\" {{}}\n{file}",
            PROVIDERS.replace("null", "local")
        ));
        sandbox.write(".tfguard.toml", "[[rule]]\nmatch = ['local_file']\ntier = 'critical'\n");
        let refresh = "$TF refresh -var-file=<(echo text = 1)";
        sandbox
            .run(&format!("rm text.auto.tfvars && {refresh} && rm f"))
            .ok()
            .never_says("loses");
        sandbox
            .refused(refresh)
            .says("this command loses track of 1 critical object");
        sandbox.run(&format!("TFGUARD_ALLOW=local_file {refresh}")).ok();
        assert!(sandbox.ids().is_empty());
    }
}

#[test]
fn a_rule_about_forgetting_gates_whatever_would_forget_its_object() {
    let sandbox = deployed(TERRAFORM);
    sandbox
        .run("cp terraform.tfstate $TOP/less && $REAL state rm -state=$TOP/less terraform_data.db")
        .ok();
    sandbox.write(".tfguard.toml", KEEP_DB);
    for line in [
        "$TF state rm terraform_data.web terraform_data.db",
        "TF_CLI_ARGS_state_rm=terraform_data.db $TF state rm",
        "cd .. && $TF -chdir=work state rm -lock-timeout 1s -- terraform_data.db",
        "$TF state mv terraform_data.db terraform_data.free",
        "$TF state mv -state-out=$TOP/other terraform_data.db terraform_data.db",
        "$TF state push $TOP/less",
        "$TF state push - < $TOP/less",
    ] {
        sandbox
            .refused(line)
            .says("this command forgets 1 object")
            .says("terraform_data.db");
    }
    sandbox
        .stopped(1, "$TF state rm 'terraform_data.db[ 0 ]'")
        .says("cannot be judged");
    sandbox
        .run("$REAL workspace new b && $REAL apply -auto-approve && $REAL workspace select default")
        .ok();
    sandbox.refused("$TF workspace delete -force b").says(", workspace b");
    sandbox
        .run("$TF state mv terraform_data.web terraform_data.site && $TF state push <($REAL state pull)")
        .ok();

    let remove = "$TF state rm terraform_data.db";
    let refusal = sandbox.refused(remove);
    let undo = "tfguard restore --yes";
    sandbox.terminal(remove).answer("destroy 1").exits(0);
    sandbox
        .run(&format!("{undo} && {} && {undo}", refusal.suggestion("TFGUARD_ALLOW=")))
        .ok();
    sandbox
        .run(&format!("{} && {remove}", refusal.explained("backup --for")))
        .ok();
    assert_eq!(sandbox.ids().len(), 1);
    let ways: Vec<_> = sandbox
        .log()
        .into_iter()
        .filter(|entry| entry["event"] == "allowed")
        .map(|entry| entry["ways"][0].clone())
        .collect();
    assert_eq!(ways, ["confirm", "env", "backup"]);
}

#[test]
fn a_move_out_from_under_a_protective_rule_is_not_silent() {
    let sandbox = deployed(TERRAFORM);
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = ['terraform_data.db']\naccept = []\n",
    );
    sandbox
        .run("$TF state mv terraform_data.db terraform_data.free")
        .ok()
        .says("protects terraform_data.db, but not its new address");
}

#[test]
fn a_script_rotates_out_only_the_backups_from_its_middle() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.write(".tfguard.toml", "[backup]\nkeep = 2\n");
    sandbox.run("TFGUARD_ALLOW='*' $TF apply -auto-approve").ok();
    let script = "from=web; for to in a b c d e f; do $TF state mv terraform_data.$from terraform_data.$to || exit; from=$to; done";
    sandbox.run(script).ok();
    let kept: Vec<_> = sandbox
        .log()
        .iter()
        .map(|entry| {
            sandbox
                .backup_files()
                .concat()
                .contains(entry["backup"].as_str().unwrap())
        })
        .collect();
    assert_eq!(kept, [true, true, false, false, false, true, true]);
}

#[test]
fn opentofus_other_names_for_rm_and_mv_are_guarded_alike() {
    let sandbox = deployed(TOFU);
    sandbox.write(".tfguard.toml", KEEP_DB);
    sandbox.refused("$TF state remove terraform_data.db");
    for harmless in [
        "move terraform_data.web terraform_data.site",
        "remove terraform_data.site",
    ] {
        sandbox
            .run(&format!("$TF state {harmless}"))
            .ok()
            .says("the state is backed up as");
    }
}
