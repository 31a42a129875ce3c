//! Objects that change roots.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

/// Named objects, and one without a name that refers to the first.
fn tables(count: usize) -> String {
    format!(
        "resource \"terraform_data\" \"table\" {{\n count = {count}\n triggers_replace = \"table-${{count.index}}\"\n}}\n{}",
        data("index", "${terraform_data.table[0].id}")
    )
}

fn ids(sandbox: &Sandbox, root: &str) -> BTreeSet<String> {
    let line = format!("cat {root}/terraform.tfstate || $REAL -chdir={root} state pull");
    let pulled = sandbox.run(&line).ok().stdout;
    let after_key = pulled.split("\"id\":").skip(1);
    after_key
        .map(|rest| rest.split('"').nth(1).unwrap().to_owned())
        .collect()
}

/// `app` has been applied with everything, and its tables are now declared in `storage`, which has no state yet.
fn split(sandbox: &Sandbox, count: usize) -> BTreeSet<String> {
    sandbox.write("app/main.tf", &data("web", "site"));
    sandbox.write("app/tables.tf", &tables(count));
    sandbox.run("mkdir -p storage; $REAL -chdir=app init && $REAL -chdir=app apply -auto-approve && mv app/tables.tf storage && $REAL -chdir=storage init").ok();
    ids(sandbox, "app")
}

fn assert_settled(sandbox: &Sandbox, all: &BTreeSet<String>) {
    let (app, storage) = (ids(sandbox, "app"), ids(sandbox, "storage"));
    assert_eq!((app.len(), &(&app | &storage)), (1, all));
    sandbox
        .run("$REAL -chdir=app plan -detailed-exitcode && $REAL -chdir=storage plan -detailed-exitcode")
        .ok();
}

#[test]
fn a_large_root_is_split_by_one_command_on_local_and_s3_states() {
    let cases = [(TOFU, true), (TERRAFORM, true), (TOFU, false)];
    // The other tests here have local states.
    for &(tool, is_remote) in short_or_full(&cases[..1], &cases) {
        let (moto, mut sandbox) = (Server::moto(), Sandbox::new(tool));
        for root in ["app", "storage"].into_iter().filter(|_| is_remote) {
            moto.back(&mut sandbox, root, true);
            sandbox.run(&format!("mkdir {root} && mv backend.tf {root}")).ok();
        }
        let count = short_or_full(20, 200);
        let all = split(&sandbox, count);
        let reports = sandbox.run("tfguard check --format json app storage").exits(3).lines();
        assert_eq!(reports[0]["transfers"].as_array().unwrap().len(), count + 1);
        let expected = json!({"from": "terraform_data.index", "to": "terraform_data.index", "to_target": "storage"});
        assert!(reports[0]["transfers"].as_array().unwrap().contains(&expected));
        sandbox
            .run("tfguard fix app storage --yes")
            .ok()
            .says(&format!("Transferred {} objects", count + 1));
        assert_settled(&sandbox, &all);
    }
}

#[test]
fn nothing_is_transferred_unasked_or_out_from_under_a_rule() {
    let sandbox = Sandbox::new(any_release());
    let all = split(&sandbox, 1);
    let report = sandbox
        .run("tfguard check app storage")
        .exits(3)
        .says("which app still holds")
        .never_says("removed block");
    let fix = report.suggestion("  tfguard fix");
    sandbox
        .run(&format!("{fix} --dry-run"))
        .ok()
        .says("app destroys 0 instead of 2");
    sandbox
        .run(&format!("{fix} --move terraform_data.index=terraform_data.typo"))
        .exits(1)
        .says("fits no root");
    sandbox.run(&fix).exits(3).says("Nothing was transferred");
    sandbox.write(
        "app/.tfguard.toml",
        "[[rule]]\nmatch = ['terraform_data.table']\naccept = []",
    );
    sandbox
        .run(&format!("{fix} --yes"))
        .exits(3)
        .says("Add such a rule there first");
    assert_eq!((ids(&sandbox, "app"), ids(&sandbox, "storage").len()), (all.clone(), 0));
    sandbox.run(&format!("mv app/.tfguard.toml . && {fix} --yes")).ok();
    assert_settled(&sandbox, &all);
}

#[test]
fn a_kill_at_any_write_loses_nothing_and_the_next_run_finishes() {
    let (before, after) = (":", "\"$REAL\" \"$@\"");
    // Before a push, the states are as they were after the step before.
    let kills = [("storage", after), ("app", after), ("storage", before), ("app", before)];
    for &(root, when) in short_or_full(&kills[..2], &kills) {
        let sandbox = Sandbox::new(any_release());
        let all = split(&sandbox, 2);
        sandbox.intercept(&format!(
            "if [[ $2 = push && $PWD = */{root} && -n $KILL ]]; then {when}; kill -9 $PPID; exit 1; fi"
        ));
        sandbox.run("KILL=1 tfguard fix app storage --yes; exit $?").exits(137);
        let in_both = &ids(&sandbox, "app") & &ids(&sandbox, "storage");
        assert_eq!(&ids(&sandbox, "app") | &ids(&sandbox, "storage"), all);
        if !in_both.is_empty() {
            sandbox
                .run("TFGUARD_ALLOW=terraform_data $TF -chdir=app apply -auto-approve")
                .exits(1)
                .says("was interrupted");
        }
        sandbox.run("tfguard fix app storage --yes").ok();
        assert_settled(&sandbox, &all);
        sandbox.run("! ls $TFGUARD_HOME/transfers/*.json").ok();
    }
}

/// The receiver has been written, and the giver has not.
fn interrupted() -> (Sandbox, BTreeSet<String>) {
    let sandbox = Sandbox::new(any_release());
    let all = split(&sandbox, 1);
    sandbox
        .run("rm -f app/*.backup && mkdir app/terraform.tfstate.backup && tfguard fix app storage --yes")
        .exits(1)
        .says("is unfinished");
    sandbox.run("rmdir app/terraform.tfstate.backup").ok();
    (sandbox, all)
}

#[test]
fn an_interrupted_transfer_stops_check_and_is_finished_after_both_roots_have_moved() {
    let (sandbox, all) = interrupted();
    sandbox
        .run("mv app front && mv storage back && TFGUARD_ALLOW='*' tfguard check front")
        .exits(1)
        .says("was interrupted");
    sandbox
        .run("tfguard fix front --yes")
        .exits(1)
        .says("give `tfguard fix` both roots")
        .says("delete the journal");
    sandbox
        .run("tfguard fix front back --yes")
        .ok()
        .says("Finished an interrupted transfer: 2 objects");
    sandbox.run("mv front app && mv back storage").ok();
    assert_settled(&sandbox, &all);
}

#[test]
fn a_journal_finds_a_renamed_object_and_names_one_that_it_cannot_find() {
    let (sandbox, _) = interrupted();
    sandbox.run("cd storage && sed -i 's/\"index\"/\"lookup\"/' tables.tf && $REAL state mv terraform_data.index terraform_data.lookup && $REAL state rm terraform_data.table").ok();
    sandbox
        .run("tfguard fix app")
        .exits(3)
        .says("1 object left")
        .says("was to give terraform_data.table[0]");
    sandbox.run("$REAL -chdir=app state list").ok().never_says("index");
}

#[test]
fn a_receiver_that_shares_the_givers_lineage_is_not_taken_for_it() {
    let (sandbox, all) = interrupted();
    sandbox
        .run(r#"sed -i "s/.*\"lineage\".*/$(grep '"lineage"' app/terraform.tfstate)/" storage/terraform.tfstate"#)
        .ok();
    sandbox.run("tfguard fix storage --yes").ok().never_says("interrupted");
    sandbox.run("tfguard fix storage app --yes").ok();
    assert_settled(&sandbox, &all);
}
