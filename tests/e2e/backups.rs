//! Backup, restore and the log.

use crate::support::*;

fn destroys_and_restores(sandbox: &Sandbox, delete_state: impl Fn()) {
    let original = sandbox.ids();
    sandbox.write("main.tf", &[data("web", "site"), data("new", "later")].concat());
    let refusal = sandbox.run("$TF apply -auto-approve").exits(3);
    sandbox
        .run(&format!(
            "{}\n$TF apply -auto-approve",
            refusal.explained("backup --for")
        ))
        .ok();
    let after = sandbox.ids();
    sandbox
        .run("tfguard restore")
        .exits(3)
        .says("Tracked again: terraform_data.db")
        .says("would become untracked")
        .says("terraform_data.new");
    assert_eq!(sandbox.ids(), after);
    sandbox.terminal("tfguard restore").expect("[y/N]").types("y").exits(0);
    assert_eq!(sandbox.ids(), original);

    // Again, the default is the same backup, and not the one that the restore made.
    let again = sandbox.run("tfguard restore --yes").ok();
    assert_eq!(sandbox.ids(), original, "{again:?}");
    let listing = sandbox.run("tfguard backups").ok().stdout;
    let safety = listing
        .lines()
        .rfind(|line| line.contains("before restore"))
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap();
    sandbox.run(&format!("tfguard restore --yes {safety}")).ok();
    assert_eq!(sandbox.ids(), after);

    delete_state();
    sandbox.run("tfguard restore --yes").ok().says("no state there now");
    assert_eq!(sandbox.ids(), original);
}

#[test]
fn a_local_state_is_backed_up_and_restored() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::about_to_destroy(tool);
        destroys_and_restores(&sandbox, || drop(sandbox.run("rm terraform.tfstate").ok()));
        assert_eq!(sandbox.run("find $TFGUARD_HOME -perm /077").ok().stdout, "");
    }
}

#[test]
fn an_s3_state_is_backed_up_and_restored() {
    let moto = Server::moto();
    for tool in both_or(TERRAFORM) {
        let mut sandbox = Sandbox::new(tool);
        moto.back(&mut sandbox, tool.name(), true);
        sandbox.deploy(&[data("db", "orders"), data("web", "site")].concat());
        destroys_and_restores(&sandbox, || {
            moto.request(&format!("DELETE /{}/{}", moto.bucket, tool.name()))
        });
        // A remote backend ignores -state, so the backup has to as well.
        sandbox
            .run("TFGUARD_ALLOW='*' $TF destroy -auto-approve -state=elsewhere")
            .ok()
            .says("2 destroyed");
    }
}

#[test]
fn a_state_named_by_a_flag_is_the_one_backed_up_and_restored() {
    for tool in matrix() {
        let sandbox = Sandbox::for_objects(tool);
        sandbox.write("main.tf", &tool.object("db", "orders"));
        sandbox.run("$TF apply -auto-approve -state=other.tfstate").ok();
        let original = sandbox.read("other.tfstate");
        let refusal = sandbox.run("$TF destroy -auto-approve -state=other.tfstate").exits(3);
        sandbox
            .run(&format!(
                "{}\n$TF destroy -auto-approve -state=other.tfstate",
                refusal.explained("backup --for")
            ))
            .ok();
        assert_eq!(sandbox.read(&sandbox.backup_files()[0]), original);
        sandbox
            .run("tfguard restore --yes && $REAL state list -state=other.tfstate && test ! -e terraform.tfstate")
            .ok()
            .says(".db");
    }
}

#[test]
fn workspaces_never_mix() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox
        .run("tfguard backup && $TF workspace new prod && $TF apply -auto-approve")
        .ok();
    sandbox
        .run("tfguard restore --yes")
        .exits(1)
        .says("no backup of")
        .says("workspace prod");
    sandbox
        .run("tfguard backup && tfguard backups")
        .ok()
        .says("local terraform.tfstate ")
        .says(", workspace prod");
}

#[test]
fn another_lineage_and_a_damaged_file_are_refused() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox
        .run("tfguard backup && mv terraform.tfstate first && $TF apply -auto-approve")
        .ok();
    sandbox.stopped(1, "tfguard restore --yes").says("another lineage");
    sandbox
        .run(&format!(
            "mv first terraform.tfstate && sed -i.old s/orders/ordurs/ {}",
            sandbox.backup_files()[0]
        ))
        .ok();
    sandbox.stopped(1, "tfguard restore --yes").says("damaged");
}

#[test]
fn the_policy_limits_backups_or_switches_them_off() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(".tfguard.toml", "[backup]\nkeep = 2\nautomatic = false");
    sandbox.run("TFGUARD_ALLOW='*' $TF apply -auto-approve").ok();
    assert_eq!(sandbox.backup_files().len(), 0);
    sandbox.run("for _ in 1 2 3; do tfguard backup; done").ok();
    assert_eq!(sandbox.backup_files().len(), 2);
}

#[test]
fn what_format_1_stored_still_opens() {
    let mut sandbox = Sandbox::new(any_release());
    sandbox.run("cp -R $FIXTURES/stored-v1 $TFGUARD_HOME").ok();
    assert_eq!(
        sandbox
            .run("tfguard backups --all && tfguard log")
            .ok()
            .says("for a plan")
            .says("refused, plan")
            .stderr,
        ""
    );
    sandbox.set("LINE", r#"{"format_version":2}"#);
    sandbox
        .run("echo $LINE >> $TFGUARD_HOME/log.jsonl; tfguard log")
        .ok()
        .says("needs a newer tfguard")
        .says("refused, plan");
}

#[test]
fn a_restore_that_fails_keeps_its_backup_however_often_it_is_tried() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(".tfguard.toml", "[backup]\nkeep = 1");
    sandbox.run("TFGUARD_ALLOW='*' $TF apply -auto-approve").ok();
    let holder = sandbox.terminal("$REAL destroy").expect("Enter a value");
    (0..3).for_each(|_| drop(sandbox.stopped(1, "tfguard restore --yes").says("lock")));
    holder.types("no").exits(1);
    sandbox.run("tfguard restore --yes").ok();
    assert_eq!(sandbox.ids().len(), 2);
}

#[test]
fn an_empty_state_that_took_a_deleted_ones_place_is_no_other_lineage() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.run("tfguard backup && rm terraform.tfstate && $REAL apply -refresh-only -auto-approve && test -s terraform.tfstate && tfguard restore --yes").ok();
    assert_eq!(sandbox.ids().len(), 2);
}

#[test]
fn a_truncated_or_conflicted_state_is_restored_and_kept() {
    let damages = [
        "truncate -s 300 terraform.tfstate",
        "truncate -s 90 terraform.tfstate",
        r#"sed -i 's/^  "serial".*/<<<<<<< HEAD\n  "serial": 40,\n=======\n&\n>>>>>>> theirs/' terraform.tfstate"#,
    ];
    let sandbox = Sandbox::about_to_destroy(any_release());
    let original = sandbox.ids();
    sandbox.run("tfguard backup").ok();
    for (damage, number) in damages.into_iter().zip(1..) {
        sandbox.run(damage).ok();
        let damaged = sandbox.read("terraform.tfstate");
        sandbox.refused("tfguard restore").says("is damaged");
        sandbox.run("tfguard restore --yes").ok().says("is kept as");
        assert_eq!(
            (
                sandbox.ids(),
                sandbox.read(&format!("terraform.tfstate.damaged-{number}"))
            ),
            (original.clone(), damaged)
        );
    }
    assert!(sandbox.run("$REAL state pull").ok().json()["serial"].as_u64() > Some(40));
    sandbox
        .run(r#"sed -i 's/"lineage": "/&x/' terraform.tfstate && truncate -s 300 terraform.tfstate"#)
        .ok();
    sandbox.stopped(1, "tfguard restore --yes").says("another lineage");
}

#[test]
fn the_newest_backup_is_the_last_one_taken_whatever_the_clock_said() {
    for make_it_early in ["", r#"sed -i '/"sequence"/d' $TFGUARD_HOME/backups/*/*.json"#] {
        let sandbox = Sandbox::about_to_destroy(any_release());
        sandbox
            .run(r#"tfguard backup && sed -i 's/"time": "20../"time": "2099/' $TFGUARD_HOME/backups/*/*.json"#)
            .ok();
        sandbox
            .run(&format!("$REAL apply -auto-approve && tfguard backup\n{make_it_early}"))
            .ok();
        sandbox.run("rm terraform.tfstate && tfguard restore --yes").ok();
        assert_eq!(sandbox.ids().len(), 1);
    }
}

#[test]
fn states_that_once_shared_a_key_are_kept_apart_and_their_early_backups_are_found() {
    let server = Server::http_backend();
    let mut sandbox = Sandbox::new(any_release());
    let address = |environment: &str| format!("http://127.0.0.1:{}/{environment}/app@main", server.port);
    sandbox.set("TF_HTTP_ADDRESS", address("prod"));
    sandbox.deploy(&format!(
        "terraform {{\n backend \"http\" {{}}\n}}\n{}",
        data("db", "orders")
    ));
    let original = sandbox.ids();
    sandbox.run("cp -R . ../staging && tfguard backup").ok();
    let in_staging = format!(
        "cd ../staging && TF_HTTP_ADDRESS={} tfguard restore --yes",
        address("staging")
    );
    sandbox.run(&in_staging).exits(1).says("there is no backup");

    // Release cdee96a took all before an `@` for a credential.
    let early = r"early=$(printf 'http TF_HTTP_ADDRESS=http://main\ndefault' | sha256sum | cut -c-16)";
    sandbox
        .run(&format!(
            "{early}; cd $TFGUARD_HOME/backups && key=$(ls) && mv $key $early && sed -i s/$key/$early/ */*.json"
        ))
        .ok();
    sandbox
        .run(&in_staging)
        .exits(1)
        .says("Name the backup that you mean")
        .says("/work)");
    server.request("DELETE /prod/app@main");
    sandbox.run("tfguard restore --yes").ok().says("it was made in");
    assert_eq!(sandbox.ids(), original);
    server.request("PATCH /prod/app@main");
    sandbox
        .run("tfguard restore --yes")
        .exits(1)
        .says("backend's own tools");
}

#[test]
fn prune_asks_and_then_deletes_what_is_old_but_the_last_backup_of_each_lineage() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("db", "1"));
    sandbox.run("tfguard backup && tfguard backup && sed -i 's/\"lineage\": \"/&x/' terraform.tfstate && tfguard backup && echo theirs >> $TFGUARD_HOME/log.jsonl").ok();
    sandbox
        .run("tfguard prune --yes")
        .ok()
        .says("Nothing older than 90 days");
    sandbox
        .run("tfguard prune --older-than 0")
        .exits(3)
        .says("3 events of the log, and 1 backup");
    assert_eq!(sandbox.backup_files().len(), 3);
    sandbox
        .run("tfguard prune --older-than 0 --yes && tfguard diff")
        .ok()
        .says("no object in the state has changed");
    assert_eq!(
        (sandbox.backup_files().len(), sandbox.read("../store/log.jsonl")),
        (2, "theirs\n".into())
    );
    sandbox
        .run("tfguard prune --older-than 0 --all --yes && tfguard backups")
        .ok()
        .says("There are no backups");
}
