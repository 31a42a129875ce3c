//! What a repair must not do.

use crate::fix::stage;
use crate::support::*;

const REAL_PUSH: &str = r#"[ "$1 $2" = "state push" ] && [ -z "$TF_DATA_DIR" ]"#;

#[test]
fn a_racing_writer_is_never_overwritten() {
    let moto = Server::moto();
    let cases = [
        ("keepers", true),
        ("list-insert", false),
        ("keepers", false),
        ("list-insert", true),
    ];
    for tool in both_or(TERRAFORM) {
        for &(incident, is_remote) in short_or_full(&cases[..1], &cases) {
            let mut sandbox = Sandbox::new(tool);
            if is_remote {
                moto.back(&mut sandbox, &format!("{}-{incident}", tool.name()), true);
            }
            stage(&sandbox, incident, "prod");
            // The other writer gets in at the last moment: after our own check, just before the push.
            sandbox.write("theirs.tf", &data("theirs", "1"));
            sandbox.intercept(&format!("if {REAL_PUSH} && mkdir $TOP/raced; then $REAL apply -auto-approve -target=terraform_data.theirs </dev/null; fi"));
            let mut expected = sandbox.ids();
            sandbox
                .run("tfguard fix --yes --adopt-triggers")
                .exits(1)
                .says("someone else wrote the state meanwhile");
            expected.insert(
                "terraform_data.theirs".into(),
                sandbox.ids()["terraform_data.theirs"].clone(),
            );
            assert_eq!(sandbox.ids(), expected);
            sandbox.run("tfguard fix --yes --adopt-triggers").ok();
            assert_eq!(sandbox.id_set(), expected.into_values().collect());
        }
    }
}

#[test]
fn a_backend_that_does_not_lock_gets_a_warning() {
    let (moto, mut sandbox) = (Server::moto(), Sandbox::new(TERRAFORM));
    moto.back(&mut sandbox, "unlocked", false);
    stage(&sandbox, "list-insert", "default");
    sandbox.run("tfguard fix --dry-run").ok().says("does not lock");
}

#[test]
fn blocks_are_not_written_if_the_state_changed_while_we_asked() {
    let sandbox = Sandbox::new(any_release());
    stage(&sandbox, "volume-rename", "default");
    let asked = sandbox.terminal("tfguard fix").expect("Make these moves?");
    sandbox.run("$REAL state rm terraform_data.a-etcd-main").ok();
    assert!(asked.types("y").exits(1).contains("someone else wrote"));
    assert!(!sandbox.work.join("tfguard-moved.tf").exists());
}

#[test]
fn a_kill_at_any_step_leaves_the_old_state_or_the_new_one() {
    let sandbox = Sandbox::new(any_release());
    stage(&sandbox, "list-insert", "default");
    let (original, old) = (sandbox.read("terraform.tfstate"), sandbox.ids());
    sandbox.intercept("echo >> $TOP/calls; [ $(wc -l < $TOP/calls) != \"$KILL_AT\" ] || kill -KILL $PPID");
    sandbox.run("tfguard fix --yes").ok();
    let (new, steps) = (sandbox.ids(), sandbox.read("../calls").len());
    for step in 1..=steps {
        sandbox.write("terraform.tfstate", &original);
        // Descriptor 9 is passed down, so the run only ends once the orphaned step has.
        sandbox
            .run(&format!("rm $TOP/calls; KILL_AT={step} tfguard fix --yes 9>&1; exit"))
            .exits(137);
        assert!([&old, &new].contains(&&sandbox.ids()), "step {step}");
    }
    sandbox.write("terraform.tfstate", &original);
    assert_eq!(
        sandbox
            .run("tfguard fix --yes >/dev/null && ls -A $TFGUARD_HOME/scratch")
            .ok()
            .stdout,
        "lock\n"
    );
}

#[test]
fn a_rehearsal_that_misses_its_state_proves_nothing() {
    let sandbox = Sandbox::new(any_release());
    stage(&sandbox, "volume-rename", "default");
    sandbox.intercept("[ $1 != plan ] || rm -f $TFGUARD_HOME/scratch/.*/states/terraform.tfstate");
    sandbox
        .stopped(1, "tfguard fix --yes")
        .says("did not read its copy of the state");
}

#[test]
fn a_real_plan_that_disagrees_is_reported_and_can_be_undone() {
    for (incident, how) in [("list-insert", "tfguard restore"), ("volume-rename", "rm /")] {
        let sandbox = Sandbox::new(any_release());
        sandbox.write("word", "a");
        sandbox.write(
            "fickle.tf",
            "resource \"terraform_data\" \"fickle\" { triggers_replace = file(\"word\") }",
        );
        stage(&sandbox, incident, "default");
        let before = sandbox.ids();
        let asked = sandbox.terminal("tfguard fix").expect("Make these moves?");
        sandbox.write("word", "b");
        asked
            .types("y")
            .expect("disagrees with the trial")
            .expect("Undo the repair")
            .types("y")
            .exits(3);
        assert!(sandbox.ids() == before && !sandbox.work.join("tfguard-moved.tf").exists());

        sandbox.write("word", "a");
        sandbox.intercept("[ ! -e $TFGUARD_HOME/log.jsonl ] || printf b > word");
        sandbox
            .run("rm $TFGUARD_HOME/log.jsonl; tfguard fix --yes")
            .exits(3)
            .says("To undo the repair")
            .says(how);
    }
}

#[test]
fn lookalikes_and_real_replacements_get_no_repair() {
    let sandbox = Sandbox::new(any_release());
    let configuration = |name: &str, keys: &str, length: u8| {
        let providers = PROVIDERS.replace("null", "random");
        format!(
            "{providers}resource \"terraform_data\" \"{name}\" {{\n for_each = toset({keys})\n input = {{ size = 50 }}\n}}\nresource \"random_id\" \"db\" {{ byte_length = {length} }}"
        )
    };
    sandbox.deploy(&configuration("scratch", r#"["red", "blue"]"#, 4));
    sandbox.write("main.tf", &configuration("ingest", r#"["oak", "elm"]"#, 8));
    sandbox
        .stopped(3, "tfguard fix --yes --adopt-triggers")
        .says("Nothing to repair")
        .says("It could be")
        .says("To avoid this");
    assert!(!sandbox.work.join("tfguard-moved.tf").exists());
}

#[test]
fn a_move_that_does_not_help_is_dropped_and_the_rest_is_kept() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write("child/main.tf", &data("kept", "a"));
    sandbox.deploy(&(data("old", "b") + "module \"old\" { source = \"./child\" }"));
    sandbox.write(
        "main.tf",
        &(data("new", "b") + "module \"new\" { source = \"./child\" }"),
    );
    sandbox.run("$REAL init").ok();
    sandbox
        .run("tfguard fix --yes -- -replace=terraform_data.new")
        .exits(3)
        .says("Dropped after a trial");
    assert_eq!(sandbox.doomed(""), ["terraform_data.old"]);
}

#[test]
fn a_move_that_destroys_something_safe_is_dropped() {
    let sandbox = Sandbox::new(any_release());
    let configuration = |names: &str| {
        format!(
            r#"locals {{ names = {names} }}
            resource "terraform_data" "node" {{
              count = length(local.names)
              triggers_replace = local.names[count.index]
            }}
            resource "terraform_data" "disk" {{
              count = length(local.names)
              input = local.names[count.index]
            }}
            resource "terraform_data" "pinned" {{ triggers_replace = terraform_data.disk[0].id }}"#
        )
    };
    sandbox.deploy(&configuration(r#"["a", "b"]"#));
    sandbox.write("main.tf", &configuration(r#"["b", "a"]"#));
    sandbox
        .run("tfguard fix --yes")
        .ok()
        .says("a repair that would destroy terraform_data.pinned");
    assert_eq!(sandbox.doomed(""), [""; 0]);
}

#[test]
fn no_block_is_written_beside_one_with_the_same_destination() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("a", "x"));
    sandbox.write(
        "main.tf",
        &(data("b", "x") + "moved {\n from = terraform_data.typo\n to = terraform_data.b\n}"),
    );
    sandbox.run("tfguard fix --yes").ok().says("another moved block");
    assert_eq!(sandbox.doomed(""), [""; 0]);
}

#[test]
fn json_sources_are_read_like_any_other() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("b", "x"));
    let resource = r#""resource": {"terraform_data": {"c": {"triggers_replace": "${local.name}"}}}"#;
    let locals = r#""variable": {"name": {"default": "x"}}, "locals": [{"name": "${var.name}"}]"#;
    let moved = r#""moved": [{"//": "a comment", "from": "terraform_data.a", "to": "terraform_data.c"}]"#;
    sandbox.write("main.tf", "");
    sandbox.write("main.tf.json", &format!("{{{resource}, {locals}, {moved}}}"));
    sandbox.run("tfguard fix --yes").ok().says("another moved block");
    assert_eq!(sandbox.doomed(""), [""; 0]);
    sandbox
        .run("tfguard check -- -var name=y")
        .exits(3)
        .says("It is set at main.tf.json, from var.name.");
}

#[test]
fn a_candidate_takes_the_users_word_and_never_a_plain_yes() {
    let sandbox = Sandbox::new(any_release());
    let users = |keys: &str| {
        format!(
            "resource \"terraform_data\" \"user\" {{\n for_each = toset([{keys:?}])\n triggers_replace = \"v1\"\n}}"
        )
    };
    sandbox.deploy(&users("ann"));
    let before = sandbox.id_set();
    sandbox.write("main.tf", &users("joanna"));
    let command = sandbox
        .stopped(3, "tfguard fix --yes")
        .says("It could be")
        .suggestion("--move 'terraform_data");
    sandbox
        .terminal("tfguard fix --yes")
        .expect("Is it the same object?")
        .types("")
        .exits(3);
    sandbox
        .run(&format!(
            "test ! -e tfguard-moved.tf && {command} --yes && $TF apply -auto-approve"
        ))
        .ok()
        .says("you say that it is the same");
    sandbox.write("main.tf", &users("jo"));
    let asked = sandbox
        .terminal("$TF apply -auto-approve")
        .answer("fix")
        .expect("Is it the same object?")
        .types("y");
    asked.expect("Make these moves?").types("y").exits(0);
    assert_eq!(sandbox.id_set(), before);
}

#[test]
fn what_a_removed_block_says_to_destroy_is_not_kept() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&data("leaked", "x"));
    sandbox.write(
        "main.tf",
        &(data("fresh", "x") + "removed {\n from = terraform_data.leaked\n lifecycle { destroy = true }\n}"),
    );
    sandbox
        .stopped(3, "tfguard fix --yes")
        .says("A removed block asks for this")
        .never_says("renamed");
    sandbox
        .stopped(1, "tfguard fix --yes --move terraform_data.leaked=terraform_data.fresh")
        .says("delete that block first");
}

#[test]
fn a_rehearsal_refreshes_and_sees_everything_whatever_the_users_flags() {
    for flags in [
        "-refresh=false",
        "-target=local_file.old -target=local_file.new -refresh=false",
    ] {
        let sandbox = Sandbox::new(any_release());
        let file = |name: &str| {
            format!(
                "{}resource \"local_file\" \"{name}\" {{\n filename = \"f\"\n content = \"x\"\n}}",
                PROVIDERS.replace("null", "local")
            )
        };
        sandbox.deploy(&file("old"));
        sandbox.write("main.tf", &file("new"));
        // As for a provider that points at another account, only a refresh shows that the object is not there.
        sandbox.run("rm f").ok();
        sandbox
            .stopped(0, &format!("tfguard fix --yes --state -- {flags}"))
            .says("Nothing to repair");
    }
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&[data("old", "a"), data("other", "b")].concat());
    sandbox.write("main.tf", &data("new", "a"));
    let targets = "-target=terraform_data.old -target=terraform_data.new";
    sandbox
        .run(&format!(
            "tfguard fix --yes -- {targets} && $TF apply -auto-approve {targets}"
        ))
        .ok()
        .says("without your -target");
    assert_eq!(sandbox.doomed(""), ["terraform_data.other"]);
}

#[test]
fn adoption_comes_last_and_names_the_provisioners_that_it_would_skip() {
    let sandbox = Sandbox::new(any_release());
    let migration = |version: u8| {
        let script = "provisioner \"local-exec\" { command = \"true\" }";
        format!(
            "resource \"terraform_data\" \"schema\" {{\n triggers_replace = {version}\n {script}\n}}\n\
            resource \"terraform_data\" \"seed\" {{\n triggers_replace = terraform_data.schema.id\n {script}\n}}"
        )
    };
    sandbox.deploy(&migration(1));
    sandbox.write("main.tf", &migration(2));
    let skipped = "local-exec of terraform_data.schema (main.tf:3)";
    // A version that is raised asks for the replacement, so nothing offers to take it into the state.
    sandbox
        .refused("$TF apply -auto-approve; tfguard explain; tfguard fix --yes")
        .never_says("into the state");
    sandbox
        .stopped(0, "tfguard fix --dry-run --adopt-triggers")
        .says(skipped)
        .says("local-exec of terraform_data.seed");
}

#[test]
fn a_block_that_terraform_would_reject_is_never_written() {
    let sandbox = Sandbox::new(any_release());
    let calls = |source: &str, names: &str| {
        format!(
            "module \"{source}\" {{\n source = \"./m\"\n count = length({names})\n name = {names}[count.index]\n}}\n"
        )
    };
    let module = |old: &str, new: &str| format!("variable \"name\" {{}}\n{}{}", data("a", old), data("b", new));
    sandbox.write("m/main.tf", &module("a-${var.name}", "b-${var.name}"));
    sandbox.deploy(&calls("m", r#"["x"]"#));
    let ids = sandbox.id_set();
    sandbox.write("m/main.tf", &module("b-${var.name}", "a-${var.name}"));
    sandbox.write("main.tf", &calls("m", r#"["w", "x"]"#));

    sandbox
        .run("tfguard fix --yes && $TF apply -auto-approve")
        .ok()
        .says("0 destroyed");
    assert!(sandbox.id_set().is_superset(&ids));

    // No real configuration is known to get past the checks before the rehearsal, so the rejection is made up.
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("old", "orders"));
    sandbox.write("main.tf", &data("new", "orders"));
    sandbox.intercept("! grep -qs moved \"${1#-chdir=}\"/*.tf || exit 1");
    sandbox
        .run("tfguard fix --yes")
        .ok()
        .says("did not have the same effect")
        .says("Edited the state");
    sandbox.run("[ ! -e tfguard-moved.tf ]").ok();
}
