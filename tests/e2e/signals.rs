//! One signal reaches Terraform once, and an interrupt before the apply leaves nothing behind.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::*;

const SLOW_APPLY: &str = "resource \"terraform_data\" \"slow\" {\n provisioner \"local-exec\" { command = \"trap '' INT TERM; echo AWAKE | tr A-Z a-z; touch started; exec sleep 60\" }\n}";
/// Reading the pipe holds the plan up until the test writes to it.
const SLOW_PLAN: &str = "resource \"terraform_data\" \"slow\" { input = file(\"pipe\") }";

fn start(sandbox: &Sandbox, line: &str) -> (Child, Pid) {
    let child = sandbox
        .command(&format!("exec {line}"))
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = Pid::from_raw(child.id() as i32);
    (child, pid)
}

fn assert_nothing_left(sandbox: &Sandbox, group: Option<Pid>) {
    assert!(
        !sandbox.work.join(".terraform.tfstate.lock.info").exists(),
        "the lock is still held"
    );
    assert_eq!(sandbox.run("find $TMPDIR -type f").stdout, "");
    assert!(
        group.is_none_or(|group| killpg(group, None).is_err()),
        "a process is left"
    );
}

#[test]
fn during_the_apply_a_signal_arrives_exactly_once() {
    for tool in both_or(TOFU) {
        for (signal, to_group) in [
            (Signal::SIGINT, false),
            (Signal::SIGTERM, false),
            (Signal::SIGINT, true),
            (Signal::SIGTERM, true),
        ] {
            let sandbox = Sandbox::new(tool);
            sandbox.write("main.tf", SLOW_APPLY);
            let (child, pid) = start(&sandbox, "$TF apply -auto-approve");
            wait_for(|| sandbox.work.join("started").exists());
            if to_group {
                killpg(pid, signal)
            } else {
                kill(pid, signal)
            }
            .unwrap();
            Ran::from(child.wait_with_output().unwrap())
                .exits(1)
                .never_says("Two interrupts")
                .never_says("tfguard");
            assert!(sandbox.ids().contains_key("terraform_data.slow"));
            assert_nothing_left(&sandbox, None);
        }
        let sandbox = Sandbox::new(tool);
        sandbox.write("main.tf", SLOW_APPLY);
        let seen = sandbox
            .terminal("$TF apply -auto-approve")
            .expect("awake")
            .control_c()
            .exits(1);
        assert!(
            seen.contains("Interrupt received") && !seen.contains("Two interrupts"),
            "{seen}"
        );
        assert!(sandbox.ids().contains_key("terraform_data.slow"));
    }
}

#[test]
fn the_apply_runs_in_the_shims_own_process() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write(
        "main.tf",
        "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"echo $PPID > parent\" }\n}",
    );
    let (child, pid) = start(&sandbox, "$TF apply -auto-approve");
    Ran::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(sandbox.read("parent").trim(), pid.to_string());
}

#[test]
fn an_interrupt_while_planning_applies_nothing() {
    for (signal, to_group) in [
        (Signal::SIGINT, false),
        (Signal::SIGTERM, false),
        (Signal::SIGINT, true),
        (Signal::SIGKILL, false),
    ] {
        let sandbox = Sandbox::new(TERRAFORM);
        sandbox.write("main.tf", SLOW_PLAN);
        sandbox.run("mkfifo pipe").ok();
        let (child, pid) = start(&sandbox, "$TF apply -auto-approve >out 2>&1");
        let writer = std::fs::File::options()
            .write(true)
            .open(sandbox.work.join("pipe"))
            .unwrap();
        if to_group {
            // We would pass the signal on after a second, so we are held up until the plan has acted on its own copy.
            kill(pid, Signal::SIGSTOP).unwrap();
            killpg(pid, signal)
        } else {
            kill(pid, signal)
        }
        .unwrap();
        wait_for(|| sandbox.read("out").contains("Interrupt received"));
        sandbox.run("rm pipe && touch pipe").ok();
        drop(writer);
        wait_for(|| !sandbox.work.join(".terraform.tfstate.lock.info").exists());
        kill(pid, Signal::SIGCONT).unwrap();
        let is_killed = signal == Signal::SIGKILL;
        Ran::from(child.wait_with_output().unwrap()).exits(if is_killed { -1 } else { 1 });
        assert!(!sandbox.read("out").contains("Two interrupts"), "{signal}");
        assert!(sandbox.ids().is_empty());
        assert_nothing_left(&sandbox, Some(pid).filter(|_| !is_killed));
    }
}

#[test]
fn a_plan_gets_a_second_to_act_on_the_groups_signal_before_it_gets_ours() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write("main.tf", SLOW_PLAN);
    sandbox.run("mkfifo pipe").ok();
    let (child, pid) = start(&sandbox, "$TF apply -auto-approve");
    let _writer = std::fs::File::options()
        .write(true)
        .open(sandbox.work.join("pipe"))
        .unwrap();
    let signalled = Instant::now();
    killpg(pid, Signal::SIGINT).unwrap();
    Ran::from(child.wait_with_output().unwrap())
        .exits(1)
        .says("Two interrupts");
    assert!(signalled.elapsed() >= Duration::from_secs(1));
}

#[test]
fn an_interrupt_at_a_prompt_applies_nothing_and_leaves_the_terminal_as_it_was() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    let before = sandbox.read("terraform.tfstate");
    sandbox
        .terminal("$TF apply")
        .expect("Your answer: ")
        .control_c()
        .exits(1);
    sandbox
        .terminal("TFGUARD_ALLOW='*' $TF apply")
        .expect("Enter a value:")
        .control_c()
        .exits(1);
    let terminal = sandbox
        .terminal("sh -c 'echo $$ > pid; exec $TF apply'")
        .expect("Your answer: ");
    sandbox.run("kill -TERM $(cat pid)").ok();
    terminal.exits(1);
    assert_eq!(sandbox.read("terraform.tfstate"), before);
    assert_nothing_left(&sandbox, None);
}
