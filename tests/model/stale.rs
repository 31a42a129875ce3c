//! A plan from old code, and its harmless twins, in real repositories. `scripts/two-clones.py` tries random histories.

use crate::tests::support::*;
use serde_json::{Value, json};

use super::stage::Stage;

const ROOT: &str = r#"
locals {
  pool     = 10
  flag     = false
  services = { api = { size = 2 }, worker = { size = 2 } }
}
variable "disk" { default = 50 }
variable "tier" {}
resource "x_y" "pool" { size = local.pool }
resource "x_y" "disk" {
  volume { size = "${var.disk}Gi" }
  tier = var.tier
}
resource "x_y" "double" { size = local.pool * 2 }
resource "x_y" "chart" { values = [file("${path.module}/values.yaml")] }
resource "x_y" "node" { count = 3 }
resource "x_y" "spare" { count = local.flag ? 1 : 0 }
resource "x_y" "service" {
  for_each = local.services
  size     = each.value.size
}
module "part" {
  source = "./part"
  size   = 7
}
"#;
pub const POOL: &str = "sed -i.bak 's/= 10/= 25/' main.tf";
/// Makes the branch `theirs` the remote's default one.
const MERGED: &str = "git update-ref refs/remotes/origin/main theirs";
const TABLE: &str = r#"echo 'resource "x_y" "table" {}' > table.tf"#;

/// A checkout of `main`, where the branch `theirs` has one commit more, which these shell lines make.
pub fn behind(edit: &str) -> Stage {
    let stage = Stage::new(Value::Null);
    stage.write("main.tf", ROOT);
    stage.write("terraform.tfvars", "tier = \"small\"");
    stage.write("values.yaml", "workers: 4\nqueue: jobs\n");
    stage.write(
        "part/main.tf",
        "variable \"size\" {}\nresource \"x_y\" \"inner\" { size = var.size }",
    );
    stage.write("other/main.tf", ROOT);
    stage.write(
        ".terraform/modules/modules.json",
        r#"{"Modules": [{"Key": "part", "Dir": "part"}]}"#,
    );
    stage.write(".gitignore", "store\n*.bak\n");
    stage.sh(&format!("git init -qb main; git add .; git commit -qm First; git checkout -qb theirs; {edit}; git add .; git commit -qm 'Their work'; git checkout -q main"));
    stage
}

pub fn resized(address: &str, was: u32, is: u32) -> Value {
    update(address, json!({"size": was}), json!({"size": is}))
}

fn gone(address: &str) -> Value {
    delete(address, json!({"id": "i"}))
}

impl Stage {
    #[track_caller]
    fn is_stale(&mut self, change: Value) -> bool {
        self.plan = plan([change]);
        self.situation("TOP").starts_with("stale")
    }
}

fn sed(script: &str, file: &str) -> String {
    format!("sed -i.bak '{script}' {file}")
}

#[test]
fn a_plan_that_undoes_applied_work_is_stale() {
    let disk = |volume: &str, tier: &str| json!({"volume": [{"size": volume}], "tier": tier});
    let chart = |workers: u32| json!({"values": [format!("workers: {workers}\nqueue: jobs\n")]});
    for (edit, change) in [
        (POOL.into(), resized("x_y.pool", 25, 10)),
        (POOL.into(), resized("x_y.double", 50, 20)),
        (
            POOL.into(),
            replace("x_y.pool", json!({"size": 25}), json!({"size": 10}), &["size"]),
        ),
        (TABLE.into(), gone("x_y.table")),
        (
            sed("s/= 50/= 80/", "main.tf"),
            update("x_y.disk", disk("80Gi", "small"), disk("50Gi", "small")),
        ),
        (
            sed("s/small/large/", "terraform.tfvars"),
            update("x_y.disk", disk("50Gi", "large"), disk("50Gi", "small")),
        ),
        (sed("s/4/9/", "values.yaml"), update("x_y.chart", chart(9), chart(4))),
        (sed("s/= 7/= 9/", "main.tf"), resized("module.part.x_y.inner", 9, 7)),
        (
            TABLE.replace("table.tf", "part/table.tf"),
            gone("module.part.x_y.table"),
        ),
        (
            r#"echo 'module "new" { source = "./part" }' > new.tf"#.into(),
            gone("module.new.x_y.inner"),
        ),
        (sed("s/count = 3/count = 5/", "main.tf"), gone("x_y.node[4]")),
        (sed("s/= false/= true/", "main.tf"), gone("x_y.spare[0]")),
        (
            sed("s/{ api/{ mail = {}, api/", "main.tf"),
            gone(r#"x_y.service["mail"]"#),
        ),
        (
            sed("s/api = { size = 2/api = { size = 6/", "main.tf"),
            resized(r#"x_y.service["api"]"#, 6, 2),
        ),
        (
            sed("s/tier = var.tier/key = x_y.pool.id/", "main.tf"),
            update("x_y.disk", json!({"key": "k-1"}), json!({"key": null})),
        ),
        (
            format!("{POOL}; git commit -qam Once; {}", sed("s/= 25/= 40/", "main.tf")),
            resized("x_y.pool", 25, 10),
        ),
    ] {
        let mut stage = behind(&edit);
        // What is computed cannot be compared, so it only counts where the work is on the default branch.
        let is_computed = ["x_y.double", "x_y.spare[0]"].contains(&change["address"].as_str().unwrap())
            || edit.contains("x_y.pool.id");
        assert_eq!(stage.is_stale(change.clone()), !is_computed, "{edit}: {change}");
        stage.sh(MERGED);
        assert!(stage.is_stale(change.clone()), "{edit}: {change}");
    }
}

#[test]
fn ones_own_value_does_not_overwrite_theirs_either() {
    let mut stage = behind(POOL);
    stage.sh(&format!(
        "{}; git commit -qam Mine; git checkout -q --detach",
        sed("s/= 10/= 30/", "main.tf")
    ));
    assert!(stage.is_stale(resized("x_y.pool", 25, 30)));
    assert!(!stage.is_stale(resized("x_y.pool", 10, 30)));
    assert!(!stage.is_stale(resized("x_y.double", 20, 60)));
}

#[test]
fn the_refusal_names_the_commit_and_advises_neither_a_removed_block_nor_a_move() {
    let mut stage = behind(&sed("s/\"pool\" {/\"pool_main\" {/", "main.tf"));
    stage.plan = plan([
        delete("x_y.pool_main", json!({"id": "i", "size": 10})),
        create("x_y.pool", json!({"size": 10})),
    ]);
    let run = stage
        .run("terraform apply -auto-approve")
        .exits(3)
        .warns("newer work from theirs")
        .warns("\"Their work\"")
        .warns("git merge theirs");
    assert!(
        !run.stderr.contains("removed block") && !run.stderr.contains("tfguard fix"),
        "{run}"
    );
    stage.run(&run.suggestion("=plan:")).exits(0);
}

#[test]
fn being_behind_on_other_roots_or_on_what_nobody_has_applied_passes() {
    for (edit, own, change) in [
        (
            sed("s/= 10/= 25/", "other/main.tf"),
            ":".into(),
            resized("x_y.pool", 25, 10),
        ),
        // An earlier commit of this checkout still waits for its apply.
        (POOL.into(), ":".into(), resized("x_y.pool", 5, 10)),
        (POOL.into(), ":".into(), resized("module.part.x_y.inner", 25, 10)),
        (
            POOL.into(),
            sed("s/pool \\* 2/pool * 3/", "main.tf"),
            resized("x_y.double", 20, 30),
        ),
        (
            sed("s/api = { size = 2/api = { size = 6/", "main.tf"),
            ":".into(),
            resized(r#"x_y.service["worker"]"#, 6, 2),
        ),
        (
            sed("s/count = 3/count = 5/", "main.tf"),
            sed("s/count = 3/count = 2/", "main.tf"),
            gone("x_y.node[2]"),
        ),
        (
            sed("s/{ api/{ mail = {}, api/", "main.tf"),
            sed("s/api = { size = 2 },//", "main.tf"),
            gone(r#"x_y.service["api"]"#),
        ),
        (
            sed("s/size = local.pool }/size = 4 }/", "main.tf"),
            sed("/\"pool\" {/d", "main.tf"),
            gone("x_y.pool"),
        ),
        (
            "grep double main.tf > moved.tf; sed -i.bak /double/d main.tf".into(),
            sed("/double/d", "main.tf"),
            gone("x_y.double"),
        ),
        (
            sed("s/= 10/=    10 # as before/", "main.tf"),
            ":".into(),
            resized("x_y.double", 50, 20),
        ),
        (
            format!("{POOL}; git commit -qam Once; {}", sed("s/= 25/= 10/", "main.tf")),
            ":".into(),
            resized("x_y.pool", 25, 10),
        ),
    ] {
        let mut stage = behind(&edit);
        stage.sh(&own);
        assert!(!stage.is_stale(change.clone()), "{edit}: {change}");
        stage.sh(MERGED);
        assert!(
            !stage.is_stale(change.clone()),
            "on the default branch, {edit}: {change}"
        );
    }
}

#[test]
fn a_deliberate_revert_passes_however_the_work_came_here() {
    for taken in [
        "git merge -q theirs",
        "git merge -q --squash theirs; git commit -qm Squashed",
        "git commit -qm Other --allow-empty; git cherry-pick theirs",
    ] {
        for undone in ["git revert --no-edit HEAD", "git revert -n HEAD"] {
            let mut stage = behind(&format!("{POOL}; {TABLE}"));
            stage.sh(&format!("{taken}; {undone}"));
            assert!(
                !stage.is_stale(resized("x_y.pool", 25, 10)) && !stage.is_stale(gone("x_y.table")),
                "{taken}; {undone}"
            );
        }
    }
}

#[test]
fn a_squash_merge_covers_the_steps_inside_it() {
    let mut stage = behind(&format!(
        "{POOL}; git commit -qam Once; {}",
        sed("s/= 25/= 40/", "main.tf")
    ));
    stage.sh("git merge -q --squash theirs; git commit -qm Squashed");
    assert!(!stage.is_stale(resized("x_y.pool", 25, 40)));
    stage.sh(&sed("s/= 40/= 45/", "main.tf"));
    assert!(!stage.is_stale(resized("x_y.pool", 25, 45)));
}

#[test]
fn ones_own_amended_commit_passes_but_a_reset_does_not() {
    let mut stage = behind(POOL);
    stage.sh(&format!(
        "git checkout -qb mine theirs; {}; git commit -qa --amend -m Again",
        sed("s/= 25/= 30/", "main.tf")
    ));
    assert!(!stage.is_stale(resized("x_y.pool", 25, 30)));
    stage.sh("git checkout -q main; git merge -q theirs; git reset -q --hard HEAD~1");
    assert!(stage.is_stale(resized("x_y.pool", 25, 10)));
}

#[test]
fn a_shallow_clone_and_no_repository_pass_in_silence_and_a_missing_git_gets_a_line() {
    let mut stage = behind(POOL);
    stage.plan = plan([resized("x_y.pool", 25, 10)]);
    stage
        .run("PATH=/nowhere terraform apply -auto-approve")
        .exits(0)
        .warns("cannot run git");
    assert!(
        stage
            .run("PATH=/nowhere tfguard doctor")
            .stdout
            .contains("cannot run git")
    );
    // Here `theirs` is an ancestor, which the clone cannot see.
    stage.sh("git merge -q theirs; git revert --no-edit HEAD; git clone -q --depth 1 --no-single-branch file://$PWD clone; rm -rf .git; mv clone/.git .");
    assert_eq!(stage.run("terraform apply -auto-approve").exits(0).stderr, "");
    stage.sh("rm -rf .git");
    assert_eq!(stage.run("terraform apply -auto-approve").exits(0).stderr, "");
}

#[test]
fn a_block_that_this_checkout_never_had_was_applied_from_other_code() {
    let mut stage = behind(POOL);
    stage.sh(&format!(
        "{}; git commit -qam Drop; echo >> main.tf; git commit -qam Later",
        sed("/double/d", "main.tf")
    ));
    for (address, is_foreign) in [
        ("x_y.table", true),
        ("module.new.x_y.a", true),
        ("x_y.double", false),
        ("x_y.node[7]", false),
    ] {
        stage.plan = plan([gone(address)]);
        let said = stage.run("terraform apply -auto-approve").exits(3).stderr;
        assert_eq!(said.contains("applied from other code"), is_foreign, "{said}");
        assert!(!is_foreign || !said.contains("removed block"), "{said}");
    }
}

#[test]
fn a_file_is_the_same_however_it_is_saved() {
    let mut stage = behind(POOL);
    let saved = [&b"\xef\xbb\xbf# caf\xe9\r\n"[..], ROOT.replace('\n', "\r\n").as_bytes()].concat();
    std::fs::write(stage.top.join("main.tf"), saved).unwrap();
    stage.sh(MERGED);
    assert!(stage.is_stale(resized("x_y.double", 50, 20)));
}
