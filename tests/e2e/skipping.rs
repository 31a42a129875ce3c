//! Applying the rest of a plan, on the real binaries.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";
const RESOURCES: usize = 7;

/// A configuration before and after an edit. Each resource may use earlier ones, be repeated, or lie in a repeated module.
fn random_edit(random: &mut TestRng) -> [String; 2] {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let (mut sides, mut outputs) = ([String::new(), String::new()], [Vec::new(), Vec::new()]);
    for number in 0..RESOURCES {
        let (fate, shape) = (
            ["stay", "update", "replace", "replace", "create", "delete", "move"][below(7)],
            below(3),
        );
        let (picks, link) = (
            [below(RESOURCES), below(RESOURCES)],
            ["input", "triggers_replace"][below(2)],
        );
        for (side, text) in sides.iter_mut().enumerate() {
            if (fate, side) == ("create", 0) || (fate, side) == ("delete", 1) {
                continue;
            }
            let name = if (fate, side) == ("move", 1) {
                format!("moved{number}")
            } else {
                format!("r{number}")
            };
            let used: Vec<&str> = outputs[side]
                .iter()
                .filter(|(other, _)| picks.contains(other))
                .map(|(_, id): &(usize, String)| id.as_str())
                .collect();
            let argument = |argument: &str, changes_by: &str| {
                let version = if fate == changes_by { side } else { 0 };
                format!(
                    "{argument} = join(\",\", [\"{number}\", \"{version}\", {}])\n",
                    if link == argument {
                        used.join(", ")
                    } else {
                        String::new()
                    }
                )
            };
            let arguments = argument("input", "update") + &argument("triggers_replace", "replace");
            let (kind, opening, id) = match shape {
                0 => ("terraform_data", "resource \"terraform_data\" \"NAME\" {", ".id"),
                1 => (
                    "terraform_data",
                    "resource \"terraform_data\" \"NAME\" {\ncount = 2",
                    "[0].id",
                ),
                _ => (
                    "module",
                    "module \"NAME\" {\nsource = \"./pair\"\nfor_each = toset([\"a\", \"b\"])",
                    "[\"a\"].id",
                ),
            };
            writeln!(text, "{}\n{arguments}}}", opening.replace("NAME", &name)).unwrap();
            if name.starts_with("moved") {
                writeln!(text, "moved {{\nfrom = {kind}.r{number}\nto = {kind}.{name}\n}}").unwrap();
            }
            outputs[side].push((number, format!("{kind}.{name}{id}")));
        }
    }
    sides
}

const PAIR: &str = r#"
variable "input" {}
variable "triggers_replace" {}
resource "terraform_data" "disk" { triggers_replace = var.triggers_replace }
resource "terraform_data" "machine" { input = [var.input, terraform_data.disk.id] }
output "id" { value = terraform_data.machine.id }
"#;

/// What the real binary plans for each object that it changes, and the objects that have yet to move.
fn planned(sandbox: &Sandbox) -> (BTreeMap<String, Value>, BTreeSet<String>) {
    let plan = sandbox
        .run("$REAL plan -out=$TOP/plan >/dev/null && $REAL show -json $TOP/plan")
        .ok()
        .json();
    let entries = || plan["resource_changes"].as_array().into_iter().flatten();
    let address = |entry: &Value| entry["address"].as_str().unwrap().to_owned();
    let changes = entries().filter(|entry| entry["change"]["actions"][0] != "no-op");
    (
        changes.map(|entry| (address(entry), entry["change"].clone())).collect(),
        entries()
            .filter(|entry| entry["previous_address"].is_string())
            .map(address)
            .collect(),
    )
}

#[test]
fn in_random_graphs_a_skipped_object_is_never_touched_and_a_later_apply_ends_in_the_same_place() {
    let (mut narrowed, seeds) = (0, short_or_full(0..2, 0..40));
    for seed in seeds.clone() {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let ([before, after], sandbox) = (random_edit(&mut random), Sandbox::new(BOTH[usize::from(seed % 2)]));
        sandbox.write("pair/main.tf", PAIR);
        sandbox.deploy(&before);
        let old_ids = sandbox.id_set();
        sandbox.write("main.tf", &after);
        sandbox.run("$REAL init").ok();
        let (whole, moved) = planned(&sandbox);
        let candidates: Vec<&String> = whole.keys().filter(|address| !moved.contains(*address)).collect();
        let skipped = candidates[random.next_u32() as usize % candidates.len()];

        let ran = sandbox.run(&format!("TFGUARD_ALLOW='*' TFGUARD_SKIP='{skipped}' {APPLY}"));
        let story = format!("seed {seed}, skipping {skipped}\n{after}\n{}", ran.stderr);
        assert!(ran.code == 0 || ran.stderr.contains("pending move"), "{story}");
        let (rest, _) = planned(&sandbox);
        assert_eq!(
            rest.get(skipped).map(|change| &change["before"]),
            Some(&whole[skipped]["before"]),
            "{story}"
        );
        assert!(rest.keys().all(|address| whole.contains_key(address)), "{story}");
        narrowed += usize::from(rest.len() < whole.len());

        sandbox
            .run("$REAL apply -auto-approve && $REAL plan -detailed-exitcode")
            .ok();
        let destroyed = whole
            .values()
            .filter(|change| change["actions"].as_array().unwrap().contains(&"delete".into()));
        let destroyed: BTreeSet<String> = destroyed
            .map(|change| change["before"]["id"].as_str().unwrap().to_owned())
            .collect();
        assert_eq!(&old_ids - &sandbox.id_set(), destroyed, "{story}");
    }
    assert!(narrowed * 2 >= seeds.len(), "only {narrowed} plans had a rest");
}

#[test]
fn plan_check_and_destroy_leave_out_the_same_and_another_instance_of_a_module_goes_on() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        let pairs = |version: u8| {
            format!("module \"pair\" {{\nsource = \"./pair\"\ncount = 2\ninput = 1\ntriggers_replace = {version}\n}}\n")
        };
        sandbox.write("pair/main.tf", PAIR);
        sandbox.deploy(&pairs(1));
        sandbox.write(
            "main.tf",
            &(pairs(2)
                + "import {\nto = terraform_data.found\nid = \"found\"\n}\nresource \"terraform_data\" \"found\" {}\n"),
        );
        let skipping = "export TFGUARD_SKIP='module.pair[0].terraform_data.disk' TFGUARD_ALLOW='*';";
        let report = sandbox
            .run(&format!("{skipping} tfguard check --format json"))
            .ok()
            .json();
        assert_eq!(
            report["skipped"][1],
            serde_json::json!({"address": "module.pair[0].terraform_data.machine", "why": "dependent"})
        );
        sandbox
            .run(&format!("{skipping} $TF plan -no-color -out=rest"))
            .ok()
            .says("1 to import, 1 to add, 1 to change, 1 to destroy");
        sandbox
            .stopped(1, &format!("{skipping} $TF apply rest"))
            .says("saved plan");
        sandbox.run("TFGUARD_ALLOW='*' $TF apply rest").ok();
        assert_eq!(sandbox.doomed(""), ["module.pair[0].terraform_data.disk"]);

        let destroy =
            "TFGUARD_SKIP='module.pair[1].terraform_data.machine' TFGUARD_ALLOW='*' $TF destroy -auto-approve";
        sandbox
            .run(destroy)
            .ok()
            .says("still needed by that: module.pair[1].terraform_data.disk");
        assert!(sandbox.ids().keys().eq([
            "module.pair[1].terraform_data.disk",
            "module.pair[1].terraform_data.machine"
        ]));
    }
}

#[test]
fn a_trigger_waits_for_what_it_replaces_and_skip_works_at_the_prompt() {
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::new(tool);
        let configuration = |version: u8| {
            format!(
                r#"
            resource "terraform_data" "release" {{ input = {version} }}
            resource "terraform_data" "other" {{ input = {version} }}
            resource "terraform_data" "db" {{
              lifecycle {{ replace_triggered_by = [terraform_data.release] }}
            }}
            output "other" {{ value = terraform_data.other.output }}"#
            )
        };
        sandbox.deploy(&configuration(1));
        sandbox.write("main.tf", &configuration(2));
        sandbox
            .terminal("$TF apply")
            .answer("skip")
            .expect("terraform_data.release")
            .expect("Enter a value")
            .types("yes")
            .exits(0);
        assert_eq!(sandbox.run("$REAL output -raw other").ok().stdout, "2");
        assert_eq!(sandbox.doomed(""), ["terraform_data.db"]);
    }
}

#[test]
#[ignore = "takes minutes"]
fn one_of_five_thousand_can_be_skipped() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write("main.tf", "resource \"terraform_data\" \"many\" { count = 5000 }");
    let report = sandbox
        .run("TFGUARD_SKIP='terraform_data.many[7]' $TF plan -no-color")
        .ok();
    report.says("4999 to add");
}

#[test]
fn a_plan_of_which_everything_is_skipped_saves_an_empty_one() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::new(tool);
        let with_a_dependent =
            |trigger| data("db", trigger) + "resource \"terraform_data\" \"app\" { input = terraform_data.db.id }\n";
        sandbox.deploy(&with_a_dependent("1"));
        let before = sandbox.ids();
        sandbox.write("main.tf", &with_a_dependent("2"));
        sandbox
            .run("TFGUARD_SKIP=terraform_data.db $TF plan -out=saved && $TF apply saved")
            .ok()
            .never_says("must be replaced");
        assert_eq!(sandbox.ids(), before);
    }
}

#[test]
fn under_terragrunt_each_unit_applies_its_rest() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    sandbox.add_to_path(&[Tool("terragrunt-1.0.6")]);
    let all = "terragrunt run --all --non-interactive --no-color --tf-path $TF apply";
    let write = |configuration: &str| {
        for unit in ["a", "b"] {
            let state = sandbox.top.join(format!("{unit}.tfstate"));
            sandbox.write(&format!("{unit}/terragrunt.hcl"), "");
            let backend = format!("terraform {{\n backend \"local\" {{ path = {state:?} }}\n}}\n");
            sandbox.write(&format!("{unit}/main.tf"), &(backend + configuration));
        }
    };
    write(&data("db", "1"));
    sandbox
        .run(&format!("cat > b/more.tf <<'END'\n{}END\n{all}", data("cache", "3")))
        .ok();
    write(&data("web", "2"));
    let stored = || {
        sandbox
            .run("cat $TOP/[ab].tfstate | grep -o -e '\"db\"' -e '\"web\"' -e '\"cache\"' | xargs")
            .stdout
    };

    // Only the state of `b` knows the cache.
    let skipping = |selectors: &str| {
        sandbox.run(&format!(
            "rm -f b/more.tf; TFGUARD_ALLOW='*' TFGUARD_SKIP={selectors} {all}"
        ))
    };
    skipping("terraform_data.db,terraform_data.cach")
        .exits(1)
        .says("names no object");
    assert_eq!(stored(), "db cache db\n");
    skipping("terraform_data.db,terraform_data.cache").ok();
    assert_eq!(stored(), "db web cache db web\n");
}

#[test]
fn an_output_keeps_its_old_value_or_gets_a_true_one() {
    let sandbox = Sandbox::new(any_release());
    let configuration = |port: u16, keys: &str| {
        format!(
            r#"
resource "terraform_data" "db" {{ input = {port} }}
resource "terraform_data" "probe" {{
  count = {port} == 5432 ? 1 : 0
  input = terraform_data.db.id
}}
resource "terraform_data" "node" {{
  count = length({keys})
}}
resource "terraform_data" "pool" {{
  count = 2
  input = {port} + count.index
}}
resource "terraform_data" "twin" {{
  count = 2
  input = "p{port}"
}}
output "twins" {{ value = [for twin in terraform_data.twin : "${{twin.id}}:p{port}"] }}
output "url" {{ value = "${{terraform_data.db.id}}:{port}" }}
output "nodes" {{ value = terraform_data.node[*].id }}
output "pools" {{ value = terraform_data.pool[*].input }}"#
        )
    };
    sandbox.deploy(&configuration(5432, "[1]"));
    let before = sandbox.run("$REAL output -json").ok().json();
    sandbox.write("main.tf", &configuration(6000, "[1, 2, 3]"));
    let skipped = "terraform_data.db,terraform_data.node[1],terraform_data.pool[0],terraform_data.twin[0]";
    sandbox.run(&format!("TFGUARD_SKIP='{skipped}' {APPLY}")).ok();
    let after = sandbox.run("$REAL output -json").ok().json();
    assert_eq!((&after["url"], &after["nodes"]), (&before["url"], &before["nodes"]));
    assert_eq!(after["twins"]["value"][0], before["twins"]["value"][0]);
    assert_eq!(after["pools"]["value"], serde_json::json!([5432, 6001]));
}

#[test]
fn a_skipped_object_that_only_the_second_plan_changes_stays_as_it_is() {
    let sandbox = Sandbox::new(any_release());
    sandbox.write("image", "old");
    sandbox.deploy("resource \"terraform_data\" \"web\" { input = file(\"image\") }");
    let line = format!("TFGUARD_SKIP=terraform_data.web {APPLY}");
    sandbox.run(&line).ok().never_says("tfguard");
    sandbox.intercept("[ $1 != show ] || echo new > image");
    sandbox.stopped(1, &line).says("terraform_data.web");
}

#[test]
fn a_skip_and_a_target_work_on_a_state_that_an_earlier_provider_wrote() {
    let sandbox = Sandbox::new(any_release());
    let configuration = |version: u8| {
        format!(
            "terraform {{}}\nresource \"random_password\" \"db\" {{ length = {} }}\nresource \"terraform_data\" \"web\" {{ input = {version} }}",
            7 + version
        )
    };
    sandbox.deploy(&configuration(1));
    sandbox
        .run(r#"sed -i.bak 's/"schema_version": 3/"schema_version": 2/' terraform.tfstate"#)
        .ok();
    sandbox.write("main.tf", &configuration(2));
    sandbox
        .run(&format!("TFGUARD_SKIP=random_password {APPLY}"))
        .ok()
        .says("1 changed");
    sandbox.write("main.tf", &configuration(3));
    sandbox
        .run(&format!("{APPLY} -target=terraform_data.web"))
        .ok()
        .never_says("tfguard:");
}
