//! The relay on binaries that it has not been compared with: a release from the future, and a wrapper around `show`.

use crate::relay::{assert_alike, relayed, was_relayed};
use crate::support::*;

const FAIL_IF_RELAYED: &str =
    "echo run >> $TOP/runs; grep -q '[.]tools' $TOP/starter || { sleep ${PAUSE:-0}; exit 1; }";

fn on_release(version: &str) -> Sandbox {
    let mut sandbox = relayed(TERRAFORM, &[], &data("a", "1"));
    let own = sandbox.run("$REAL version").stdout["Terraform v".len()..][..version.len()].to_owned();
    let mut program = std::fs::read(TERRAFORM.path()).unwrap();
    for at in memchr::memmem::find_iter(&program, own.as_bytes()).collect::<Vec<_>>() {
        program[at..at + version.len()].copy_from_slice(version.as_bytes());
    }
    std::fs::write(sandbox.top.join("relabelled"), program).unwrap();
    // A child of another test may still hold the file that was written here open, which would keep it from running.
    sandbox.run("install -D $TOP/relabelled $TOP/.tools/terraform").ok();
    for name in ["REAL", "TFGUARD_REAL"] {
        sandbox.set(name, sandbox.top.join(".tools/terraform").display());
    }
    sandbox.run("rm .tfguard.toml && $TF version").ok().says(version);
    sandbox
}

#[test]
fn a_later_release_is_relayed_and_its_own_errors_are_shown_once() {
    let sandbox = on_release("1.99.0");
    sandbox.run("$TF apply -auto-approve").ok().says("1 added");
    assert!(was_relayed(&sandbox));
    sandbox.write("main.tf", "variable \"asked\" {}\noutput \"o\" { value = var.asked }");
    sandbox
        .terminal("$TF plan")
        .expect("Enter a value")
        .types("typed")
        .shows(&["\"typed\""])
        .exits(0);
    sandbox.write("main.tf", "output \"o\" { value = tonumber(data.external.witness.id) }");
    for line in ["plan", "plan 2>&1"] {
        let plain = sandbox.run(&format!("$REAL {line}")).exits(1);
        assert_alike(&sandbox.run(&format!("$TF {line}")), &plain, line);
    }
    sandbox.write("main.tf", "");
    sandbox.run("$TF plan").ok();
    assert!(was_relayed(&sandbox));

    let sandbox = on_release("2.10.0");
    sandbox.run("$TF plan").ok();
    assert!(!was_relayed(&sandbox));
}

#[test]
#[ignore = "takes more than ten seconds"]
fn a_step_that_fails_only_with_the_relay_is_repeated_without_it_and_that_is_remembered() {
    let sandbox = on_release("1.99.0");
    let plain = sandbox.run("$REAL plan").ok();
    sandbox.write("../hook", FAIL_IF_RELAYED);
    // After a pause, the first run has shown some of its output already.
    for pause in [0, 2] {
        let line = format!("rm -rf $TFGUARD_HOME $TOP/runs; PAUSE={pause} $TF plan");
        assert_alike(&sandbox.run(&line), &plain, &line);
        sandbox.run("$TF plan && tfguard doctor").says("has lately failed");
        assert_eq!(sandbox.read("../runs").lines().count(), 3);
    }
    sandbox.run("rm -rf $TFGUARD_HOME; tfguard check").ok();
    let stream = sandbox.run("rm -rf $TFGUARD_HOME; PAUSE=2 $TF plan -json").ok().lines();
    assert_eq!(stream.iter().filter(|line| line["type"] == "version").count(), 1);
}

#[test]
fn behind_a_wrapper_only_show_is_relayed_and_only_while_that_works() {
    let mut sandbox = relayed(TERRAFORM, &[], &data("a", "1"));
    let wrapper = r#"echo "$1 ${TF_REATTACH_PROVIDERS:+relayed}" >> $TOP/steps
        [ -z "$HAS_NO_SOCKETS" ] || [ -z "$TF_REATTACH_PROVIDERS" ] || exit 1
        exec $REAL "$@""#;
    sandbox.script("$TOP/wrapper/terraform", wrapper);
    sandbox.set("TFGUARD_REAL", sandbox.top.join("wrapper/terraform").display());
    let steps = |variables: &str| {
        sandbox
            .run(&format!("rm -f $TOP/steps; {variables} $TF apply -auto-approve"))
            .ok();
        sandbox
            .read("../steps")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(steps(""), "plan show relayed apply");
    assert_eq!(steps("HAS_NO_SOCKETS=1"), "plan show relayed show apply");
    assert_eq!(steps("HAS_NO_SOCKETS=1"), "plan show apply");
}
