//! Repairs that are more than moves: changed types, duplicates, and the inputs that moves need.

use crate::support::*;

const RANDOM: &str =
    "terraform {\n required_providers {\n random = { source = \"registry.terraform.io/hashicorp/random\" }\n}\n}\n";

#[test]
fn a_null_resource_becomes_terraform_data_without_running_its_provisioner_again() {
    let cases = [
        (TOFU, "", "by a moved block"),
        (Tool("terraform-1.5.7"), "", "in the state"),
        (TERRAFORM, "", "by a moved block"),
        (TERRAFORM, "--state", "in the state"),
    ];
    for &(tool, flags, how) in short_or_full(&cases[..2], &cases) {
        let sandbox = Sandbox::new(tool);
        sandbox.write("providers.tf", PROVIDERS);
        let case = "$FIXTURES/upgrades/null-to-terraform-data";
        sandbox
            .run(&format!(
                "cp {case}/before/* . && $REAL init && $REAL apply -auto-approve && cp {case}/after/* ."
            ))
            .ok();
        sandbox.write("database.txt", "rows");
        let ids = sandbox.id_set();
        sandbox.stopped(0, &format!("tfguard fix --dry-run {flags} && ! ls *moved*"));
        sandbox.run(&format!("tfguard fix --yes {flags}")).ok().says(how);
        sandbox
            .run("$TF apply -auto-approve")
            .ok()
            .says("0 added, 0 changed, 0 destroyed");
        assert_eq!(
            (sandbox.id_set(), sandbox.read("database.txt")),
            (ids, "rows".to_owned())
        );
    }
}

#[test]
fn where_no_move_is_taken_the_object_is_imported_by_blocks_or_in_the_state() {
    let configuration = |kind: &str| {
        let user = data("user", &format!("${{nonsensitive(sensitive({kind}.a.length))}}"));
        format!("{RANDOM}resource \"{kind}\" \"a\" {{ length = 12 }}\n{user}")
    };
    let cases = [
        (TERRAFORM, "default", "by removed and import blocks"),
        (TOFU, "prod", "in the state"),
        (Tool("terraform-1.5.7"), "default", "in the state"),
    ];
    for &(tool, workspace, how) in short_or_full(&cases[..2], &cases) {
        let mut sandbox = Sandbox::new(tool);
        sandbox.set("TF_WORKSPACE", workspace);
        sandbox.deploy(&configuration("random_string"));
        let result = |sandbox: &Sandbox| {
            sandbox.run("$REAL state pull").ok().json()["resources"][0]["instances"][0]["attributes"]["result"]
                .to_string()
        };
        let before = result(&sandbox);
        sandbox.write("main.tf", &configuration("random_password"));
        // The string is now a password, so it may only be written into a file if the user gives it.
        let stated = if how == "in the state" {
            String::new()
        } else {
            format!("--import random_password.a='{}'", sandbox.ids()["random_string.a"])
        };
        sandbox.run(&format!("tfguard fix --yes {stated}")).ok().says(how);
        sandbox
            .run("$TF apply -auto-approve")
            .ok()
            .says("0 added")
            .says("0 destroyed");
        assert_eq!(result(&sandbox), before);
        assert_ne!(before, "null");
    }
}

#[test]
fn an_address_that_was_imported_elsewhere_is_forgotten() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy("resource \"terraform_data\" \"old\" {}");
    let id = sandbox.ids()["terraform_data.old"].clone();
    sandbox.write("main.tf", "resource \"terraform_data\" \"new\" {}");
    sandbox.run(&format!("$REAL import terraform_data.new {id}")).ok();
    sandbox
        .refused("$TF apply -auto-approve")
        .says("terraform_data.new is the same object");
    sandbox
        .run("tfguard fix --yes")
        .ok()
        .says("terraform_data.old is forgotten");
    assert_eq!(sandbox.ids(), [("terraform_data.new".to_owned(), id)].into());
}

#[test]
fn an_empty_input_is_tried_with_the_old_value() {
    let sandbox = Sandbox::new(TOFU);
    sandbox.write("m/main.tf", &data("a", "old words"));
    sandbox.deploy("module \"m\" {\n  source = \"./m\"\n}\n");
    let upgraded = data("a", "${coalesce(var.text, \"new\")}");
    sandbox.write(
        "m/main.tf",
        &format!("variable \"text\" {{ default = null }}\n{upgraded}"),
    );
    sandbox.refused("tfguard fix").says(
        "at main.tf:1, add: text = \"old words\" Tried on a copy of the state: with that, the plan destroys nothing",
    );
}

#[test]
fn a_rename_together_with_a_changed_trigger_is_moved_and_then_adopted() {
    let object = |label: &str, size: u8| {
        format!(
            "resource \"terraform_data\" \"{label}\" {{\n triggers_replace = {{ name = \"db\", size = {size} }}\n}}"
        )
    };
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&object("old", 1));
    let ids = sandbox.id_set();
    sandbox.write("main.tf", &object("new", 2));
    sandbox
        .run("tfguard fix --yes --adopt-triggers && $TF apply -auto-approve")
        .ok();
    assert_eq!(sandbox.id_set(), ids);
}

#[test]
fn a_new_type_together_with_a_changed_trigger_is_carried_over_and_then_adopted() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&format!("{PROVIDERS}{}", null("seed", "1")));
    let ids = sandbox.id_set();
    sandbox.write("main.tf", &format!("{PROVIDERS}{}", data("seed", "2")));
    sandbox
        .run("tfguard fix --yes --adopt-triggers && $TF apply -auto-approve")
        .ok();
    assert_eq!(sandbox.id_set(), ids);
}

#[test]
fn moves_and_the_inputs_that_they_need_are_rehearsed_together() {
    let call = |name: &str, line: &str| {
        format!("module \"{name}\" {{\n  source = \"../role\"\n  name = \"{name}\"\n{line}}}\n")
    };
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write(
        "../role/main.tf",
        &format!("variable \"name\" {{}}\n{}", data("admin", "${var.name}")),
    );
    sandbox.deploy(&(call("ops", "") + &call("dev", "")));
    let ids = sandbox.id_set();
    let upgraded = data("this", "${var.name}${var.dashed ? \"-\" : \"\"}");
    sandbox.write(
        "../role/main.tf",
        &format!("variable \"name\" {{}}\nvariable \"dashed\" {{ default = true }}\n{upgraded}"),
    );
    sandbox.write("main.tf", &(call("ops", "") + &call("dev", "  dashed = true\n")));
    sandbox
        .run("tfguard fix --yes")
        .exits(3)
        .says("Tried with them: destroys 0 instead of 2")
        .says("in the call of module.ops at main.tf:1, add: dashed = false")
        .says("in the call of module.dev, change main.tf:8 to: dashed = false")
        .never_says("lifecycle");
    sandbox.write(
        "main.tf",
        &(call("ops", "  dashed = false\n") + &call("dev", "  dashed = false\n")),
    );
    sandbox
        .run("$TF apply -auto-approve")
        .ok()
        .says("0 added, 0 changed, 0 destroyed");
    assert_eq!(sandbox.id_set(), ids);
}
