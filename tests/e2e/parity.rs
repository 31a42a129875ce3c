//! The same harmless scenarios, bare and wrapped, must look the same. docs/reference/differences.md lists what does not.

use crate::support::*;

const FAILING_APPLY: &str = "resource \"$TYPE\" \"bad\" {\n provisioner \"local-exec\" { command = \"exit 7\" }\n}\n";

/// Each step: what to append to the configuration, and the line to run. They build on each other.
fn steps(tool: Tool) -> Vec<(String, &'static str)> {
    let updatable =
        "variable \"note\" { default = \"a\" }\nresource \"terraform_data\" \"note\" { input = var.note }\n";
    let mut steps = vec![
        (tool.object("a", "1"), "echo no | $TF apply"),
        (String::new(), "echo YES | $TF apply -no-color"),
        (String::new(), "$TF apply"),
        (String::new(), "$TF apply -no-color -input=false"),
        (String::new(), "printf 'yes \\r\\n' | $TF apply"),
        (String::new(), "$TF apply"),
        (tool.object("b", "1"), "$TF apply -auto-approve"),
        ("output \"x\" { value = 1 }\n".into(), "echo yes | $TF apply"),
        (
            tool.object("c", "1") + &tool.object("d", "1"),
            "$TF apply -auto-approve -target=$TYPE.c",
        ),
        (String::new(), "$TF plan -out=saved >/dev/null && $TF apply saved"),
        (
            String::new(),
            "$TF apply -auto-approve -state=other.tfstate -target=$TYPE.a && $TF state list -state=other.tfstate",
        ),
        (
            String::new(),
            "$TF workspace new prod && echo yes | $TF apply -target=$TYPE.a; $TF workspace select default",
        ),
        (String::new(), "$TF apply -auto-approve -var missing=1"),
        (String::new(), "$TF apply -auto-approve -never-seen"),
        (String::new(), "$TF apply -auto-approve -out=x"),
        (String::new(), "$TF apply -help"),
    ];
    // The first steps ask Terraform's question in each way, which is where the releases differ most.
    if tool != TERRAFORM && !is_full_run() {
        steps.truncate(8);
    }
    if tool == OLDEST && !is_full_run() {
        return steps;
    }
    if tool != OLDEST {
        steps.push((String::new(), "echo yes | $TF apply -refresh-only"));
        steps.push((
            String::new(),
            "$TF workspace new other && echo yes | $TF apply -refresh-only; $TF workspace select default",
        ));
        steps.push((
            String::new(),
            "$TF workspace new empty && $TF apply -destroy; $TF workspace select default",
        ));
    }
    if ![OLDEST, Tool("terraform-1.3.9")].contains(&tool) {
        steps.push((updatable.into(), "$TF apply -auto-approve"));
        steps.push((String::new(), "echo yes | $TF apply -var note=b"));
    }
    steps.push((
        "variable \"asked\" {}\noutput \"asked\" { value = var.asked }\n".into(),
        "echo typed | $TF apply -auto-approve",
    ));
    steps.push((FAILING_APPLY.into(), "$TF apply -auto-approve -var asked=typed"));
    steps.push((
        "output \"broken\" { value = file(\"missing\") }\n".into(),
        "$TF apply -auto-approve -var asked=typed",
    ));
    steps
}

/// Takes out what differs between any two runs: ids, durations, and the order of parallel refreshes.
fn comparable(text: &str) -> Vec<String> {
    let is_generated = |word: &str| {
        word.chars().filter(char::is_ascii_digit).count() >= 10 || word.matches('-').count() == 4 && word.len() >= 36
    };
    let masked = |line: &str| {
        let line = line.split(" after ").next().unwrap();
        line.split(['"', '=', ']'])
            .map(|word| {
                if is_generated(word) && !word.contains('\x1b') {
                    "ID"
                } else {
                    word
                }
            })
            .collect::<Vec<_>>()
            .join("·")
    };
    text.lines()
        .filter(|line| !line.contains("Refreshing state...") && !line.contains("Still "))
        .map(masked)
        .collect()
}

/// The files, and the resources and outputs in the default workspace's state.
fn what_is_left(sandbox: &Sandbox) -> (String, Vec<String>, String) {
    let text = std::fs::read_to_string(sandbox.work.join("terraform.tfstate")).unwrap_or_default();
    let state: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let resources = state["resources"].as_array().into_iter().flatten();
    let described = resources.map(|resource| format!("{} {}", resource["name"], resource["instances"][0]["status"]));
    (
        sandbox.run("ls").ok().stdout,
        described.collect(),
        state["outputs"].to_string(),
    )
}

/// On 0.13 a split apply says more than a native one (docs/reference/differences.md), but must leave nothing out.
fn assert_says_at_least(found: &Ran, expected: &Ran, line: &str) {
    let lines = |ran: &Ran| comparable(&console::strip_ansi_codes(&format!("{}\n{}", ran.stdout, ran.stderr)));
    let found = lines(found);
    let missing: Vec<String> = lines(expected)
        .into_iter()
        .filter(|said| !found.contains(said))
        .collect();
    assert_eq!(missing, [""; 0], "{line}\n{found:#?}");
}

fn compare(tool: Tool) {
    let (mut bare, wrapped) = (Sandbox::for_objects(tool), Sandbox::for_objects(tool));
    bare.set("TF", tool.path().display());
    let mut configuration = String::new();
    for (addition, line) in steps(tool) {
        configuration += &addition.replace("$TYPE", tool.quick_type());
        let line = &line.replace("$TYPE", tool.quick_type());
        let [(expected, expected_state), (found, found_state)] = [&bare, &wrapped].map(|sandbox| {
            sandbox.write("main.tf", &configuration);
            let ran = sandbox.run(line);
            (ran, what_is_left(sandbox))
        });
        assert_eq!(
            (found.code, found_state),
            (expected.code, expected_state),
            "{line}\n{found:?}\n{expected:?}"
        );
        assert!(
            !found.stderr.contains("tfguard") && !found.stdout.contains("/proc/"),
            "{line}\n{found:?}"
        );
        // A misspelt flag is reported by `plan`, and `-state` warns twice.
        let is_stated_difference =
            line.contains("-never-seen") || line.contains("-state=") && expected.stdout.contains("Deprecated flag");
        if is_stated_difference {
            continue;
        }
        if tool == OLDEST && found.stderr.contains("approval: EOF") {
            assert!(expected.stdout.contains("Apply cancelled"), "{line}");
        } else if tool == OLDEST {
            assert_says_at_least(&found, &expected, line);
        } else {
            // Terraform holds a plan's warnings back until after an approved apply.
            let tidy = |text: &str| {
                if !text.contains("Warning: ") {
                    return comparable(text);
                }
                let mut lines = comparable(&console::strip_ansi_codes(text));
                lines.retain(|line| !line.is_empty());
                lines.sort();
                lines
            };
            assert_eq!(
                (tidy(&found.stdout), tidy(&found.stderr)),
                (tidy(&expected.stdout), tidy(&expected.stderr)),
                "{line}"
            );
        }
    }
    let stored = wrapped.run("ls $TFGUARD_HOME | grep -vx cache").stdout;
    assert_eq!(
        stored, "log.jsonl\noutcomes.jsonl\nseen\n",
        "a harmless apply stores only hashes and its event"
    );
}

#[test]
fn the_oldest_terraform_looks_the_same() {
    compare(OLDEST);
}

#[test]
#[ignore = "takes more than ten seconds"]
fn each_later_terraform_looks_the_same() {
    matrix()
        .into_iter()
        .filter(|tool| *tool != OLDEST && tool.name() == "terraform")
        .for_each(compare);
}

#[test]
fn each_opentofu_looks_the_same() {
    matrix()
        .into_iter()
        .filter(|tool| tool.name() == "tofu")
        .for_each(compare);
}

#[test]
fn a_harmless_apply_only_plans_shows_and_applies() {
    for tool in &matrix()[1..] {
        let sandbox = Sandbox::for_objects(*tool);
        sandbox.write("main.tf", &["variable \"x\" {}\n", &tool.object("a", "1")].concat());
        sandbox.intercept("echo $1 >> calls");
        sandbox.run("$TF apply -auto-approve -var x=1").ok();
        assert_eq!(sandbox.read("calls"), "plan\nshow\napply\n", "{tool:?}");
    }
}

#[test]
fn under_json_stdout_holds_only_json_and_a_refusal_is_a_diagnostic() {
    for tool in &matrix()[1..] {
        let sandbox = Sandbox::for_objects(*tool);
        sandbox.write("main.tf", &tool.object("a", "1"));
        sandbox
            .run("$TF apply -json")
            .exits(1)
            .says("Plan file or auto-approve required")
            .lines();
        assert!(
            sandbox
                .run("$TF apply -json -auto-approve")
                .ok()
                .lines()
                .iter()
                .any(|line| line["type"] == "apply_complete")
        );
        for (line, code) in [
            ("$TF destroy -json -auto-approve", 3),
            ("TFGUARD_ALLOW=1 $TF destroy -json -auto-approve", 1),
        ] {
            let last = sandbox.stopped(code, line).lines().pop().unwrap();
            assert_eq!(
                [&last["type"], &last["@level"], &last["diagnostic"]["severity"]],
                ["diagnostic", "error", "error"]
            );
        }
        sandbox
            .run("TFGUARD_ALLOW='*' $TF destroy -json -auto-approve")
            .ok()
            .lines();
    }
}

#[test]
fn a_plan_that_only_moves_still_asks() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        sandbox.deploy(&data("a", "1"));
        sandbox.write(
            "main.tf",
            &(data("b", "1") + "moved {\n from = terraform_data.a\n to = terraform_data.b\n}"),
        );
        sandbox
            .stopped(1, "echo no | $TF apply")
            .says("Do you want to perform these actions?");
    }
}
