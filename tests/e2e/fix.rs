//! Repairs, each ending in a real plan.

use crate::support::*;

const INCIDENTS: [&str; 5] = [
    "module-gains-count",
    "list-insert",
    "name-prefix",
    "keepers",
    "volume-rename",
];

pub fn stage(sandbox: &Sandbox, incident: &str, workspace: &str) {
    let from = format!("$FIXTURES/rebuilt/{incident}");
    sandbox.run(&format!("cp -R {from}/before/. . && $REAL init && $REAL workspace select -or-create {workspace} && $REAL apply -auto-approve && cp -R {from}/after/. .")).ok();
}

fn repairs(sandbox: &Sandbox, incident: &str) {
    let before = sandbox.id_set();
    let files = || {
        sandbox
            .run("find . -type f | sort | xargs cksum; $REAL state pull")
            .stdout
    };
    let untouched = files();
    sandbox
        .run("tfguard fix --dry-run --adopt-triggers")
        .exits(if incident == "name-prefix" { 3 } else { 0 });
    assert_eq!(files(), untouched, "a rehearsal changes nothing");

    let mut left = Vec::new();
    if incident == "name-prefix" {
        let advice = sandbox
            .run("tfguard fix --yes")
            .exits(3)
            .says("To avoid this, in the call of module.eks")
            .says("saves 3 objects, but not module.eks.random_id.node_group");
        sandbox.write(
            "main.tf",
            &sandbox
                .read("main.tf")
                .replace("}", &format!("{}\n}}", advice.suggestion("prefix_separator ="))),
        );
        left.push("module.eks.random_id.node_group[\"default\"]");
    } else {
        sandbox.run("tfguard fix --yes --adopt-triggers").ok();
        sandbox.run("tfguard fix").ok().says("Nothing to repair");
        sandbox
            .run("$TF apply -auto-approve")
            .ok()
            .says("0 changed, 0 destroyed");
    }
    assert_eq!(sandbox.doomed(""), left, "{incident}");
    assert!(sandbox.id_set().is_superset(&before), "{incident}");
    assert_eq!(sandbox.scratch_leftovers(), "");
}

/// The short run has the others in tests of their own.
fn repairs_the_incidents(tool: Tool, in_the_short_run: &[(&str, bool, &str)]) {
    let moto = Server::moto();
    for incident in INCIDENTS {
        for (is_remote, workspace) in [(false, "default"), (true, "prod"), (false, "prod")] {
            if !is_full_run() && !in_the_short_run.contains(&(incident, is_remote, workspace)) {
                continue;
            }
            let mut sandbox = Sandbox::new(tool);
            if is_remote {
                moto.back(&mut sandbox, incident, true);
            }
            stage(&sandbox, incident, workspace);
            repairs(&sandbox, incident);
        }
    }
}

#[test]
fn terraform_repairs_the_incidents() {
    repairs_the_incidents(
        TERRAFORM,
        &[("name-prefix", false, "default"), ("volume-rename", false, "prod")],
    );
}

#[test]
fn tofu_repairs_the_incidents() {
    repairs_the_incidents(TOFU, &[("list-insert", true, "prod")]);
}

#[test]
fn a_whole_module_takes_one_formatted_block_and_no_state_edit() {
    let sandbox = Sandbox::new(any_release());
    stage(&sandbox, "module-gains-count", "default");
    sandbox.write("tfguard-moved.tf", "# mine\n");
    sandbox
        .stopped(3, "tfguard fix")
        .says("destroys 0 instead of 8, and creates 0")
        .says("--yes");
    sandbox
        .stopped(0, "tfguard fix --yes && $REAL fmt -check")
        .says("confirms the repair");
    assert!(
        sandbox
            .read("tfguard-moved-2.tf")
            .ends_with("applied.\n\nmoved {\n  from = module.network\n  to   = module.network[0]\n}\n")
    );
    assert_eq!(
        (sandbox.read("tfguard-moved.tf").as_str(), &sandbox.log()[0]["event"]),
        ("# mine\n", &"repair".into())
    );
}

#[test]
fn indexes_become_blocks_only_where_the_keys_are_literal() {
    for (names, is_literal) in [("local.names", true), ("var.names", false)] {
        let sandbox = Sandbox::new(any_release());
        let list = r#"["walnut", "a\"$${b}"]"#;
        let head = format!(
            "variable \"names\" {{ default = {list} }}\nlocals {{ names = {list} }}\nresource \"terraform_data\" \"share\""
        );
        sandbox.deploy(&format!(
            "{head} {{\n count = 2\n triggers_replace = {names}[count.index]\n}}"
        ));
        sandbox.write(
            "main.tf",
            &format!("{head} {{\n for_each = toset({names})\n triggers_replace = each.key\n}}"),
        );
        let ran = sandbox.run("tfguard fix --yes").ok();
        assert_eq!(sandbox.work.join("tfguard-moved.tf").exists(), is_literal);
        if !is_literal {
            ran.says("keys come from a variable").says("at once for every branch");
        }
        assert_eq!(sandbox.doomed(""), [""; 0]);
    }
}

#[test]
fn older_releases_are_repaired_too() {
    for tool in short_or_full(
        vec![OLDEST],
        vec![OLDEST, Tool("terraform-1.3.9"), Tool("opentofu-1.9.1")],
    ) {
        let backends = ["terraform {\n backend \"local\" { path = \"kept/here\" }\n}\n", ""];
        for &backend in short_or_full(&backends[..1], &backends) {
            let sandbox = Sandbox::new(tool);
            sandbox.deploy(&[PROVIDERS, backend, &null("old", "x")].concat());
            let before = sandbox.id_set();
            sandbox.write("main.tf", &[PROVIDERS, backend, &null("new", "x")].concat());
            sandbox.run("tfguard fix --yes && $TF apply -auto-approve").ok();
            assert_eq!(
                (sandbox.id_set(), sandbox.work.join("tfguard-moved.tf").exists()),
                (before, tool != OLDEST)
            );
        }
    }
}

fn list(names: &[impl AsRef<str>]) -> String {
    let names = serde_json::to_string(&names.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap();
    format!(
        "locals {{ names = {names} }}\nresource \"terraform_data\" \"node\" {{\n count = length(local.names)\n triggers_replace = local.names[count.index]\n}}\n"
    )
}

#[test]
fn after_a_removal_only_what_left_the_list_is_destroyed() {
    let label =
        "resource \"terraform_data\" \"label\" {\n count = length(local.names)\n input = local.names[count.index]\n}";
    for after in [&["c", "b", "d"][..], &["b", "c", "d", "e"]] {
        let sandbox = Sandbox::new(any_release());
        sandbox.deploy(&(list(&["a", "b", "c", "d"]) + label));
        let before = sandbox.ids();
        sandbox.write("main.tf", &(list(after) + label));
        sandbox
            .run("tfguard fix --yes")
            .exits(3)
            .says("Take care: what is now at terraform_data.label[0]")
            .says("for_each");
        sandbox
            .run("TFGUARD_ALLOW='*' $TF apply -auto-approve")
            .ok()
            .says("0 changed, 2 destroyed");
        let gone: Vec<&String> = before
            .iter()
            .filter(|(_, id)| !sandbox.id_set().contains(*id))
            .map(|(address, _)| address)
            .collect();
        assert_eq!(gone, ["terraform_data.label[0]", "terraform_data.node[0]"]);
    }
}

#[test]
fn a_shift_of_many_instances_takes_one_push() {
    let sandbox = Sandbox::new(any_release());
    let count = short_or_full(60, 500);
    let mut names: Vec<String> = (0..count).map(|number| format!("node-{number}")).collect();
    sandbox.deploy(&list(&names));
    let before = sandbox.ids();
    names.insert(0, "first".into());
    sandbox.write("main.tf", &list(&names));
    sandbox.intercept("echo $1 $2 >> calls");
    sandbox
        .run("tfguard fix --yes")
        .ok()
        .says(&format!("destroys 0 instead of {count}, and creates 1"));
    assert_eq!(sandbox.read("calls").matches("state push").count(), 1);
    let after = sandbox.ids();
    assert!(
        (0..count).all(|index| after[&format!("terraform_data.node[{}]", index + 1)]
            == before[&format!("terraform_data.node[{index}]")])
    );
}

#[test]
fn many_roots_take_one_command_and_a_second_run_picks_up_the_rest() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write("../template/main.tf", &list(&["a", "b"]));
    let copy = "for n in $(seq 3); do cp -R ../template cluster-$n; done";
    sandbox
        .run(&format!("$REAL -chdir=../template apply -auto-approve && {copy}"))
        .ok();
    (1..=3).for_each(|number| sandbox.write(&format!("cluster-{number}/main.tf"), &list(&["new", "a", "b"])));
    sandbox.write("cluster-3/broken.tf", "resource {");
    let seen = sandbox
        .terminal("tfguard fix --recursive")
        .expect("Make the moves in 2 roots?")
        .types("y")
        .exits(1);
    assert!(
        seen.contains("3 roots: 2 repaired, 1 failed") && seen.matches("Tried on").count() == 1,
        "{seen}"
    );
    sandbox
        .run("rm cluster-3/broken.tf && tfguard fix --recursive --yes")
        .ok()
        .says("1 repaired, 2");
    sandbox.run("tfguard check --recursive").ok().says("3 clear");
}

#[test]
fn adopting_triggers_takes_a_consent_of_its_own() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::new(tool);
        let configuration = |list: &str, object: &str, key: &str| {
            format!(
                r#"{PROVIDERS}
                resource "terraform_data" "list" {{ triggers_replace = tolist({list}) }}
                resource "terraform_data" "object" {{ triggers_replace = {object} }}
                resource "null_resource" "map" {{ triggers = {{ a = "1", {key} }} }}
                resource "terraform_data" "watcher" {{
                  lifecycle {{ replace_triggered_by = [null_resource.map] }}
                }}"#
            )
        };
        sandbox.deploy(&configuration(r#"["a"]"#, "{ a = 1 }", ""));
        let before = sandbox.ids();
        sandbox.write(
            "main.tf",
            &configuration(r#"["a", "b"]"#, "{ a = 1, b = [true] }", r#"b = sensitive("hunter2")"#),
        );
        sandbox
            .stopped(3, "tfguard fix --yes")
            .says("adds b = (sensitive)")
            .says("--adopt-triggers")
            .never_says("hunter2");
        // Only the new keys are offered. The longer list may be meant to replace its object.
        sandbox
            .terminal("tfguard fix --yes")
            .expect("Write the new values into the state?")
            .types("y")
            .exits(3);
        sandbox.run("tfguard fix --yes --adopt-triggers").ok();
        sandbox.run("$REAL plan -detailed-exitcode").ok();
        assert_eq!(sandbox.ids(), before);
    }
}

#[test]
fn the_gate_offers_the_repair_and_then_runs_the_original_apply() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        stage(&sandbox, "list-insert", "default");
        sandbox.write("asked.tf", "variable \"asked\" {}");
        let before = sandbox.id_set();
        let terminal = sandbox
            .terminal("$TF apply -var asked=1")
            .answer("fix")
            .expect("Make these moves?")
            .types("y");
        let seen = terminal.expect("Enter a value").types("yes").exits(0);
        assert!(
            seen.contains("4 added, 0 changed, 0 destroyed") && sandbox.id_set().is_superset(&before),
            "{seen}"
        );
    }
}

#[test]
fn the_printed_fix_command_works_as_printed() {
    let applies = [
        "$TF -chdir=work apply -auto-approve -var-file='my vars.tfvars' -var size=2",
        "$TF -chdir=work plan -out=saved -var-file='my vars.tfvars' -var size=2 && $TF -chdir=work apply saved",
    ];
    for (tool, apply) in both_or(TOFU)
        .into_iter()
        .flat_map(|tool| applies.map(|apply| (tool, apply)))
    {
        let sandbox = Sandbox::new(tool);
        sandbox.write("my vars.tfvars", "word = \"hunter2\"");
        sandbox.write(
            "variables.tf",
            "variable \"word\" { sensitive = true }\nvariable \"size\" {}",
        );
        sandbox.write("main.tf", &data("old", "${var.word}${var.size}${path.cwd}"));
        sandbox.run(&format!("cd .. && {apply}")).ok();
        sandbox.write("main.tf", &data("new", "${var.word}${var.size}${path.cwd}"));
        let command = sandbox
            .refused(&format!("cd .. && {apply}"))
            .never_says("hunter2")
            .suggestion("tfguard fix");
        sandbox
            .run(&format!(
                "cd .. && TF_VAR_size=2 && {} && {apply}",
                command.replace("tfguard fix", "tfguard fix --yes")
            ))
            .ok()
            .says("0 added, 0 changed, 0 destroyed");
    }
}

#[test]
fn a_staged_rollout_creates_the_new_and_destroys_nothing() {
    let sandbox = Sandbox::new(any_release());
    let groups = |name: &str, size: &str| {
        format!(
            "resource \"terraform_data\" \"group\" {{\n for_each = toset([\"{name}\"])\n triggers_replace = each.key\n}}\n{}",
            data("bastion", size)
        )
    };
    sandbox.deploy(&groups("blue", "small"));
    sandbox.write("main.tf", &groups("green", "small"));
    let command = sandbox.stopped(3, "tfguard fix --yes").suggestion("-target");
    sandbox
        .run(&format!("echo yes | {command}"))
        .ok()
        .says("1 added, 0 changed, 0 destroyed");
    assert_eq!(sandbox.doomed(""), ["terraform_data.group[\"blue\"]"]);
    sandbox
        .stopped(3, "tfguard fix -- -replace=terraform_data.bastion")
        .says("create_before_destroy");
}

#[test]
fn a_tainted_object_that_is_renamed_is_moved_and_then_kept_by_the_printed_command() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("old", "1"));
    sandbox.run("$REAL taint terraform_data.old").ok();
    sandbox.write("main.tf", &data("new", "1"));
    let advice = sandbox
        .run("tfguard fix --yes")
        .exits(3)
        .says("it is tainted")
        .says("the plan destroys nothing");
    sandbox
        .run(&format!("{} && tfguard check", advice.suggestion("untaint")))
        .ok();
}

#[test]
fn untaint_is_rehearsed_and_the_printed_command_works() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("cluster", "1"));
    sandbox.run("$REAL taint terraform_data.cluster").ok();
    let advice = sandbox
        .stopped(3, "tfguard fix --yes")
        .says("Tried on a copy")
        .says("the plan destroys nothing");
    sandbox
        .run(&format!("{} && tfguard check", advice.suggestion("untaint")))
        .ok();
}

#[test]
fn the_untaint_command_works_before_a_moved_block_is_applied() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("old", "1"));
    sandbox.run("$REAL taint terraform_data.old").ok();
    let moved = "moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n";
    sandbox.write("main.tf", &(data("new", "1") + moved));
    let advice = sandbox.stopped(3, "tfguard fix --yes");
    sandbox
        .run(&format!("{} && tfguard check", advice.suggestion("untaint")))
        .ok();
}

#[test]
fn a_module_that_shifts_takes_along_a_twin_and_the_object_that_refers_to_it() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write(
        "site/main.tf",
        r#"variable "name" {}
        resource "terraform_data" "server" { triggers_replace = { name = var.name } }
        resource "terraform_data" "address" { triggers_replace = { domain = "vpc" } }
        resource "terraform_data" "record" {
          triggers_replace = { name = "${var.name}-record", address = terraform_data.address.id }
        }"#,
    );
    let sites = |names: &str| {
        format!(
            r#"locals {{ names = {names} }}
            module "site" {{
              source = "./site"
              count = length(local.names)
              name = local.names[count.index]
            }}"#
        )
    };
    sandbox.deploy(&sites(r#"["north", "south", "west"]"#));
    let before = sandbox.ids();
    sandbox.write("main.tf", &sites(r#"["west", "north", "south"]"#));
    sandbox.run("tfguard fix --yes").ok();
    let after = sandbox.ids();
    for index in 0..3 {
        for name in ["server", "address", "record"] {
            let at = |index: usize| format!("module.site[{index}].terraform_data.{name}");
            assert_eq!(after[&at((index + 1) % 3)], before[&at(index)], "{}", at(index));
        }
    }
}

#[test]
fn a_rename_in_a_module_with_several_calls_is_one_question_and_one_block_there() {
    let sandbox = Sandbox::new(any_release());
    let module = |name: &str| format!("resource \"terraform_data\" \"{name}\" {{}}");
    sandbox.write("service/main.tf", &module("api_key"));
    sandbox
        .deploy("module \"api\" { source = \"./service\" }\nmodule \"web\" {\n source = \"./service\"\n count = 2\n}");
    let before = sandbox.ids().into_values().collect::<Vec<_>>();
    sandbox.write("service/main.tf", &module("token"));
    sandbox
        .terminal("tfguard fix --yes")
        .expect("Are they the same objects?")
        .types("y")
        .exits(0);
    assert_eq!(sandbox.read("service/tfguard-moved.tf").matches("moved {").count(), 1);
    sandbox.run("[ ! -e tfguard-moved.tf ] && $TF apply -auto-approve").ok();
    assert_eq!(sandbox.ids().into_values().collect::<Vec<_>>(), before);
}
