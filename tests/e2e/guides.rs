//! The examples in the guides, run as they are written.
//!
//! A block whose first line is a comment with a file's name is written to that file. In a `console` block, each command
//! is run, and has to print the lines below it. `…` stands for any text.

use crate::support::*;

/// The ids that the guides show, which the tests replace with real ones.
const PLAN_ID: &str = "9f2c41d07be3";
const BINDING: &str = "@4e1a7c";
const BACKUP_ID: &str = "20270114-093012-5be1c0";

/// Returns each fenced block of the guide, with its language.
fn blocks(guide: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository().join("docs").join(guide)).unwrap();
    let fenced = text
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.split_once('\n'));
    fenced
        .map(|(language, content)| (language.to_owned(), content.to_owned()))
        .collect()
}

fn examples(guide: &str) -> Vec<String> {
    let all = blocks(guide).into_iter().filter(|(language, _)| language == "console");
    let examples: Vec<String> = all.map(|(_, content)| content).collect();
    assert!(!examples.is_empty());
    examples
}

#[track_caller]
fn play(sandbox: &Sandbox, example: &str) {
    let in_one_line = |text: &str| {
        console::strip_ansi_codes(text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for step in format!("\n{example}").split("\n$ ").skip(1) {
        let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
        let is_refused = expected.contains("STOPPED") || expected.contains("verdict=refused");
        let ran = sandbox
            .run(&format!("{line} 2>&1"))
            .exits(if is_refused { 3 } else { 0 });
        let mut rest = in_one_line(&ran.stdout);
        for part in expected.split('…').map(in_one_line) {
            let (_, after) = rest
                .split_once(&part)
                .unwrap_or_else(|| panic!("`{line}` does not print `{part}`:\n{}", ran.stdout));
            rest = after.to_owned();
        }
    }
}

/// Goes through a guide from its top to its end. `adapt` changes each block to suit the sandbox.
#[track_caller]
fn follow(guide: &str, sandbox: &Sandbox, adapt: impl Fn(&str) -> String, after_a_file: &str) {
    for (language, content) in blocks(guide) {
        let content = adapt(&content);
        if let Some((name, _)) = content.strip_prefix("# ").and_then(|rest| rest.split_once('\n')) {
            sandbox.write(name, &content);
            sandbox.run(after_a_file).ok();
        } else if language == "console" {
            play(sandbox, &content);
        }
    }
}

#[test]
fn start() {
    let sandbox = Sandbox::new(TERRAFORM);
    follow("start.md", &sandbox, str::to_owned, "true");
    sandbox
        .terminal("terraform destroy")
        .expect("destroy 1")
        .answer("destroy 1")
        .exits(0);
}

#[test]
fn refused_and_automation() {
    for example in [examples("refused.md"), examples("automation.md")].concat() {
        let sandbox = Sandbox::new(TERRAFORM);
        sandbox.deploy(&data("db", "orders"));
        sandbox.write("main.tf", "resource \"terraform_data\" \"unrelated\" { input = [1] }");
        let allow = sandbox
            .refused("terraform apply -auto-approve")
            .suggestion("TFGUARD_ALLOW=");
        let (id, binding) = allow.split_once("plan:").unwrap().1.split_at(PLAN_ID.len());
        play(
            &sandbox,
            &example.replace(PLAN_ID, id).replace(BINDING, &binding[..BINDING.len()]),
        );
    }
}

#[test]
fn repair() {
    let sandbox = Sandbox::new(TERRAFORM);
    let incident = "$FIXTURES/rebuilt/module-gains-count";
    sandbox
        .run(&format!(
            "cp -R {incident}/before/. . && $REAL init && $REAL apply -auto-approve && cp -R {incident}/after/. ."
        ))
        .ok();
    follow("repair.md", &sandbox, str::to_owned, "true");
}

#[test]
fn recover() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&data("orders", "1"));
    sandbox.run("terraform state rm terraform_data.orders").ok();
    let backup = sandbox.log()[0]["backup"].as_str().unwrap().to_owned();
    follow(
        "recover.md",
        &sandbox,
        |block| block.replace(BACKUP_ID, &backup),
        "true",
    );
}

#[test]
fn team() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write(
        "main.tf",
        "terraform {\n backend \"local\" {}\n}\nvariable \"n\" {}\nresource \"terraform_data\" \"a\" { count = var.n }",
    );
    sandbox.write(".gitignore", ".terraform\nacme-tfstate\n");
    for (name, count) in [("dev", 1), ("prod", 2)] {
        sandbox.write(&format!("envs/{name}.tfvars"), &format!("n = {count}"));
        sandbox.write(
            &format!("envs/{name}.tfbackend"),
            &format!("path = \"acme-tfstate/{name}/shop.tfstate\""),
        );
    }
    sandbox.run("git init -qb main && git init -q --bare $TOP/remote && git remote add origin $TOP/remote && $REAL init -backend-config=envs/prod.tfbackend").ok();
    let push = "git add . && git -c user.name=A -c user.email=a@invalid commit -qm Policy && git push -q origin main";
    follow("team.md", &sandbox, |block| block.replace("\"s3 ", "\"local "), push);
    sandbox
        .run("CI=true terraform apply -auto-approve -var-file=envs/prod.tfvars")
        .ok();
}
