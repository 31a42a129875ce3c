//! Refusals, and the three ways through.

use serde_json::json;

use crate::support::*;

const CRITICAL_DB: &str = "[[rule]]\nmatch = [\"terraform_data.db\"]\ntier = \"critical\"\n";

#[test]
fn every_form_of_apply_is_refused_without_consent() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::about_to_destroy(tool);
        sandbox.run("$TF plan -out=saved").ok();
        for line in [
            "$TF apply -auto-approve",
            "echo yes | $TF apply",
            "echo 'destroy 1' | $TF apply",
            "$TF apply saved",
            "$TF apply -destroy -auto-approve",
            "$TF destroy -auto-approve",
            "cd .. && $TF -chdir=work apply saved",
        ] {
            let ran = sandbox.refused(line).says("Nothing was changed");
            assert!(
                ran.stderr.contains("terraform_data.db")
                    && !ran.stdout.contains("tfguard")
                    && !ran.stderr.contains('\x1b'),
                "{ran:?}"
            );
        }
        let log = sandbox.log();
        assert_eq!(
            log.iter().map(|entry| &entry["event"]).collect::<Vec<_>>(),
            ["refused"; 7]
        );
        assert_eq!(sandbox.backup_files(), [""; 0]);
    }
}

#[test]
fn the_suggested_override_works_as_printed_on_every_release() {
    for tool in old_and_new() {
        let sandbox = Sandbox::for_objects(tool);
        sandbox.deploy(&(tool.object("a", "1") + &tool.object("b", "1")));
        sandbox.write("main.tf", &(tool.object("a", "2") + &tool.object("b", "1")));
        for line in ["$TF apply -auto-approve", "$TF destroy -auto-approve"] {
            let (before, refusal) = (sandbox.ids(), sandbox.refused(line));
            sandbox.run(&refusal.suggestion("TFGUARD_ALLOW=")).ok();
            let address = format!("{}.a", tool.quick_type());
            assert_ne!(sandbox.ids().get(&address), before.get(&address), "{tool:?}");
        }
        assert_eq!(sandbox.backup_files().len(), 2);
    }
}

#[test]
fn the_typed_phrase_stands_in_for_yes() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::about_to_destroy(tool);
        let before = sandbox.run("$REAL state pull").stdout;
        let seen = sandbox.terminal("$TF apply").answer("destroy 1").exits(0);
        assert!(!seen.contains("Enter a value"), "{seen}");
        assert_eq!(sandbox.ids().len(), 1);
        assert_eq!(sandbox.read(&sandbox.backup_files()[0]), before);
        assert_eq!(sandbox.log()[0]["ways"], json!(["confirm"]));
    }
}

#[test]
fn anything_but_the_phrase_aborts_and_a_critical_object_has_to_be_named() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.write(".tfguard.toml", CRITICAL_DB);
    let before = sandbox.read("terraform.tfstate");
    for answers in [&[""][..], &["yes"], &["destroy 1", ""], &["destroy 1"; 3]] {
        // The first words are what CDKTF waits for before it types `yes`.
        let terminal = sandbox
            .terminal("$TF apply -auto-approve")
            .expect("Do you want to perform these actions");
        answers
            .iter()
            .fold(terminal, |terminal, answer| terminal.answer(answer))
            .exits(3);
    }
    assert_eq!(before, sandbox.read("terraform.tfstate"));
    let id = &sandbox.ids()["terraform_data.db"];
    let terminal = sandbox
        .terminal("set -o pipefail; $TF apply 2>&1 | tee out")
        .answer("list")
        .expect("1  delete")
        .answer("9")
        .expect("no object 9")
        .answer("1")
        .expect(id);
    terminal.answer("destroy 1 including terraform_data.db").exits(0);
    assert!(sandbox.read("out").contains("1 destroyed"));
}

#[test]
fn a_terminal_is_not_asked_while_we_are_in_the_background() {
    assert!(
        !Sandbox::about_to_destroy(TERRAFORM)
            .terminal("set -m; $TF apply & wait $!")
            .exits(3)
            .contains("Your answer")
    );
}

#[test]
fn colour_follows_no_color() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    let is_bold = |line| sandbox.terminal(line).exits(3).contains("\x1b[1mtfguard");
    assert!(is_bold("$TF apply -input=false"));
    assert!(!is_bold("NO_COLOR=1 $TF apply -input=false") && !is_bold("$TF apply -input=false -no-color"));
}

#[test]
fn an_override_still_leaves_terraforms_own_question() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::about_to_destroy(tool);
        sandbox
            .stopped(1, "echo no | TFGUARD_ALLOW=terraform_data $TF apply")
            .says("Apply cancelled.");
        sandbox
            .stopped(1, "echo no | TFGUARD_ALLOW='*' $TF destroy")
            .says("Do you really want to destroy all resources?")
            .says("Destroy cancelled.");
        sandbox
            .run("echo yes | TFGUARD_ALLOW=terraform_data $TF apply")
            .ok()
            .says("1 destroyed");
        assert_eq!(sandbox.log().len(), 1);
    }
}

#[test]
fn a_backup_for_the_plan_opens_it_once() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::about_to_destroy(tool);
        let original = sandbox.read("terraform.tfstate");
        let refusal = sandbox.refused("$TF apply -auto-approve");
        sandbox.run("tfguard backup").ok();
        sandbox.refused("$TF apply -auto-approve");
        sandbox.run(&refusal.explained("backup --for")).ok();
        sandbox.refused("$TF destroy -auto-approve");
        sandbox.stopped(1, "echo no | $TF apply");
        sandbox.run("$TF apply -auto-approve").ok().says("1 destroyed");
        assert_eq!(sandbox.log().last().unwrap()["ways"], json!(["backup"]));
        sandbox.write("terraform.tfstate", &original);
        sandbox.refused("$TF apply -auto-approve");
    }
}

#[test]
fn a_permit_for_one_state_does_not_open_a_copy_of_it() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.run("cp -R . ../copy").ok();
    let id = sandbox.refused("$TF apply -auto-approve").plan_id();
    assert_eq!(
        sandbox.run("cd ../copy && $TF apply -auto-approve").exits(3).plan_id(),
        id
    );
    sandbox
        .run(&format!("cd .. && tfguard backup --for {id}"))
        .exits(1)
        .says("several states");
    sandbox.run(&format!("cd ../copy && tfguard backup --for {id}")).ok();
    sandbox.refused("$TF apply -auto-approve");
}

#[test]
fn accept_nothing_holds_against_every_way_and_mode() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.write(
        "../home/.config/tfguard/config.toml",
        "[[rule]]\nmatch = [\"terraform_data.db\"]\naccept = []\n",
    );
    let id = sandbox.run("tfguard check --format json").json()["plan_id"]
        .as_str()
        .unwrap()
        .to_owned();
    sandbox.write(
        ".tfguard.toml",
        &format!("mode = \"warn\"\napproved = [\"{id}\"]\n[[rule]]\nmatch = [\"*\"]\ntier = \"routine\"\n"),
    );
    sandbox
        .refused("TFGUARD_ALLOW=terraform_data.db $TF apply -auto-approve")
        .says("Nobody can approve")
        .says("config.toml:1");
    assert!(!sandbox.terminal("$TF apply").exits(3).contains("Your answer"));
    sandbox
        .run(&format!("tfguard backup --for {id}"))
        .exits(1)
        .says("does not accept a backup");
}

#[test]
fn the_line_printed_for_churn_makes_it_routine() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&data("script", "1"));
    sandbox.write("main.tf", &data("script", "2"));
    sandbox.refused("$TF apply -auto-approve").says("asked less");
    sandbox.write(
        ".tfguard.toml",
        sandbox.run("tfguard explain").ok().line_with("profile ="),
    );
    sandbox
        .run("$TF apply -auto-approve")
        .ok()
        .says("1 object that the policy lets pass: terraform_data.script");
    assert_eq!(sandbox.backup_files(), [""; 0]);
}

#[test]
fn forgetting_is_shown_but_needs_no_consent() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.write(
        "removed.tf",
        "removed {\n from = terraform_data.db\n lifecycle { destroy = false }\n}",
    );
    sandbox
        .run("$TF apply -auto-approve")
        .ok()
        .says("forgets 1 object that the policy lets pass");
}

#[test]
fn no_secret_reaches_a_report_a_suggestion_or_the_log() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::new(tool);
        let configuration = |trigger: &str| {
            format!(
                r#"variable "word" {{ sensitive = true }}
                resource "terraform_data" "holder" {{ input = var.word }}
                resource "terraform_data" "copy" {{ triggers_replace = "{trigger}-${{nonsensitive(var.word)}}" }}"#
            )
        };
        sandbox.write("main.tf", &configuration("a"));
        sandbox.run("$REAL apply -auto-approve -var word=hunter2-old").ok();
        sandbox.write("main.tf", &configuration("b"));
        let refusal = sandbox
            .refused("$TF apply -auto-approve -var word=hunter2-new >/dev/null")
            .says("(sensitive)")
            .never_says("hunter2");
        sandbox
            .run("tfguard fix --dry-run -- -var word=hunter2-new")
            .exits(3)
            .says("(sensitive)")
            .never_says("hunter2");
        sandbox.run("grep -r hunter2 $TFGUARD_HOME $TMPDIR").exits(1);
        sandbox
            .run(&format!(
                "export TF_VAR_word=hunter2-new; {}",
                refusal.suggestion("TFGUARD_ALLOW=")
            ))
            .ok();
        sandbox.run("tfguard log").ok().never_says("hunter2");
    }
}

#[test]
fn the_prompt_has_the_usual_control_keys() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    let prompt = |line| sandbox.terminal(line).expect("Your answer: ");
    prompt("$TF apply").presses("\x04").exits(3);
    prompt("$TF apply").presses("destroy 1\x04\x04").exits(3);
    let suspended = prompt("set -m; $TF apply; echo \"<stopped $?>\"; fg")
        .presses("\x1a")
        .expect("<stopped 148>");
    suspended.presses("yes\x15").types("destroy 1").exits(0);
    assert_eq!(sandbox.ids().len(), 1);
}
