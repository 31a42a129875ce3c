//! Each fault stops the apply, and says why.

use crate::support::*;

const ALLOWED: &str = "TFGUARD_ALLOW='*' $TF apply -auto-approve";

#[test]
fn a_backup_or_log_that_cannot_be_written_stops_the_apply() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox
        .stopped(1, &format!("touch file; TFGUARD_HOME=file/store {ALLOWED}"))
        .says("could not be backed up")
        .says("Not a directory");
    sandbox
        .refused("TFGUARD_HOME=file/store $TF apply -auto-approve")
        .says("was not recorded");
    sandbox
        .stopped(
            1,
            &format!("mkdir $TFGUARD_HOME; ln -s /dev/full $TFGUARD_HOME/log.jsonl; {ALLOWED}"),
        )
        .says("No space left");
}

#[test]
fn a_disk_that_fills_up_during_the_backup_stops_the_apply() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&format!(
        "{}resource \"terraform_data\" \"big\" {{ input = format(\"%0200000d\", 0) }}",
        data("db", "1")
    ));
    // The limit lets the compressed plan through, but not the state.
    let line = "trap '' XFSZ; ulimit -f 100; TFGUARD_ALLOW='*' $TF destroy -auto-approve -target=terraform_data.db";
    sandbox
        .stopped(1, line)
        .says("could not be backed up")
        .says("File too large");
    assert_eq!(
        sandbox
            .run("find $TFGUARD_HOME -type f ! -name lock ! -name '*.cached'")
            .stdout,
        ""
    );
}

#[test]
fn a_kill_in_the_middle_of_a_backup_leaves_no_half_backup() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&format!(
        "{}resource \"terraform_data\" \"big\" {{ input = format(\"%0200000d\", 0) }}",
        data("db", "1")
    ));
    let line = "TFGUARD_ALLOW='*' $TF destroy -auto-approve -target=terraform_data.db";
    let before = sandbox.read("terraform.tfstate");
    // With the log locked, the apply cannot start however late the kill comes.
    sandbox.write("../store/log.jsonl", "");
    let log = std::fs::File::open(sandbox.top.join("store/log.jsonl")).unwrap();
    log.lock().unwrap();
    let mut child = sandbox
        .command(&format!("exec env {line} >/dev/null 2>&1"))
        .spawn()
        .unwrap();
    let backups = sandbox.top.join("store/backups");
    let files = || {
        std::fs::read_dir(&backups)
            .into_iter()
            .flatten()
            .flat_map(|state| std::fs::read_dir(state.unwrap().path()).unwrap())
            .count()
    };
    while files() < 2 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(sandbox.read("terraform.tfstate"), before);
    log.unlock().unwrap();
    let listed = sandbox.run("tfguard backups").ok();
    let finished = listed.stdout.matches("before apply").count();
    assert_eq!(
        (&*listed.stderr, sandbox.run("tfguard diff").code == 0),
        ("", finished == 1)
    );
    sandbox.run(line).ok();
    assert_eq!(
        files(),
        1 + 2 * (finished + 1),
        "the lock, and each backup with its record"
    );
}

#[test]
fn show_or_state_pull_failing_or_printing_rubbish_stops_the_apply() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    let faults = [
        ("show", "echo broken provider >&2; exit 1", "broken provider"),
        ("show", "echo rubbish; exit", "what `show -json` printed"),
        ("show", "exit", "empty"),
        (
            "show",
            r#"echo '{"format_version":"1.2","planned_values":{}}'; exit"#,
            "the saved plan holds one",
        ),
        ("state", "echo no credentials >&2; exit 1", "no credentials"),
        ("state", "echo rubbish; exit", "what `state pull` printed"),
        ("state", "echo '{}'; exit", "not a state"),
        ("state", "exit", "it is empty"),
        ("plan", "exit", "wrote no plan"),
    ];
    for (step, fault, cause) in faults {
        sandbox.intercept(&format!("if [ $1 = {step} ]; then {fault}; fi"));
        match step {
            "show" => sandbox
                .refused("$TF apply -auto-approve")
                .says("It deletes terraform_data.db"),
            _ => sandbox.stopped(1, ALLOWED),
        }
        .says(cause);
    }
    sandbox.intercept("exit 2");
    sandbox.stopped(2, "echo yes | $TF apply");
    assert_eq!(sandbox.backup_files(), [""; 0]);
}

#[test]
fn a_policy_that_cannot_be_read_stops_even_a_harmless_apply() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(".tfguard.toml", "\n[[rule]]\nmatch = [\"*\"]\ntear = \"routine\"\n");
    sandbox
        .stopped(1, "$TF apply -auto-approve -target=terraform_data.web")
        .says(".tfguard.toml:4: unknown field `tear`");
}

#[test]
fn a_held_lock_ends_the_run_with_terraforms_error() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    let holder = sandbox.terminal("$REAL apply").expect("Enter a value");
    sandbox.stopped(1, ALLOWED).says("Error acquiring the state lock");
    holder.types("no").exits(1);
}

#[test]
fn a_state_that_changes_after_the_plan_is_not_applied_to() {
    for tool in old_and_new() {
        let sandbox = Sandbox::for_objects(tool);
        sandbox.write("main.tf", &(tool.object("a", "1") + &tool.object("b", "1")));
        let asked = sandbox.terminal("$TF apply").expect("Enter a value");
        sandbox.run("$REAL apply -auto-approve").ok();
        let theirs = sandbox.ids();
        asked.types("yes").exits(1);
        assert_eq!(sandbox.ids(), theirs, "{tool:?}");

        let asked = sandbox.terminal("$TF destroy").expect("Your answer: ");
        sandbox.run(&format!("$REAL state rm {}.b", tool.quick_type())).ok();
        assert!(asked.types("destroy 2").exits(1).contains("stale"));
        assert_eq!(sandbox.ids().len(), 1);
    }
}

#[test]
fn a_workspace_that_changes_after_the_plan_is_not_applied_to() {
    let sandbox = Sandbox::new(TOFU);
    sandbox.write("main.tf", &data("a", "1"));
    let asked = sandbox
        .terminal("$TF plan -out=saved && $TF apply")
        .expect("Enter a value");
    sandbox.run("$REAL workspace new other").ok();
    assert!(asked.types("yes").exits(1).contains("made for workspace default"));
    sandbox
        .run("$TF apply saved")
        .exits(1)
        .says("made for workspace default");
    assert!(sandbox.ids().is_empty());
}

#[test]
fn a_plan_file_swapped_after_it_was_judged_is_not_the_one_applied() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    let asked = sandbox
        .terminal("$TF plan -out=saved && $TF apply saved")
        .expect("Your answer: ");
    sandbox.run("$REAL plan -destroy -out=saved").ok();
    asked.types("destroy 1").exits(0);
    assert!(sandbox.ids().contains_key("terraform_data.web"));
}

#[test]
fn ten_applies_share_one_store_and_log() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    let each =
        format!("for n in $(seq 10); do cp -R . ../$n; (cd ../$n && {ALLOWED} >/dev/null) & jobs=\"$jobs $!\"; done");
    sandbox
        .run(&format!("{each}; for job in $jobs; do wait $job || exit; done"))
        .ok();
    let log = sandbox.log();
    let backups: std::collections::BTreeSet<&str> = log.iter().map(|entry| entry["backup"].as_str().unwrap()).collect();
    assert_eq!((log.len(), backups.len(), sandbox.backup_files().len()), (10, 10, 10));
}

#[test]
fn deep_values_and_long_numbers_work_and_the_limits_are_stated() {
    let sandbox = Sandbox::new(TERRAFORM);
    let value = |digit: &str| format!("{}{}{}", "{ a = ".repeat(130), digit.repeat(400), " }".repeat(130));
    let configuration = |name: &str, digit: &str| {
        format!(
            "resource \"terraform_data\" \"{name}\" {{ triggers_replace = {} }}",
            value(digit)
        )
    };
    sandbox.deploy(&configuration("old", "1"));
    sandbox.write("main.tf", &configuration("new", "1"));
    sandbox.run("tfguard fix --yes --state").ok();
    sandbox.write("main.tf", &configuration("new", "2"));
    sandbox.refused("$TF apply -auto-approve");

    let plan = |depth: usize| {
        let nested = "[".repeat(depth) + &"]".repeat(depth);
        format!(
            r#"{{"format_version":"1.2","resource_changes":[{{"address":"a.b","change":{{"actions":["delete"],"before":{{"x":{nested}}}}}}}]}}"#
        )
    };
    sandbox.write("plan.json", &plan(999));
    sandbox.run("tfguard check plan.json").exits(3);
    sandbox.write("plan.json", &plan(1_000_000));
    sandbox
        .run("tfguard check plan.json")
        .exits(1)
        .says("more than 1000 levels");
    std::fs::File::create(sandbox.work.join("plan.json"))
        .unwrap()
        .set_len((1 << 30) + 1)
        .unwrap();
    sandbox
        .run("tfguard check plan.json")
        .exits(1)
        .says("larger than 1 GiB");
}
