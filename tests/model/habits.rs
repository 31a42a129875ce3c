//! Runs that break with how a state has been applied from this machine, and their harmless twins.

use serde_json::{Value, json};

use super::stage::Stage;
use super::stale::resized;
use super::support::{create, plan};

const APPLY: &str = "terraform apply -auto-approve";

fn stage() -> Stage {
    let stage = Stage::new(plan([resized("x_y.pool", 1, 2)]));
    for (name, text) in [
        ("main.tf", ""),
        ("big.tfvars", "size = 9"),
        ("small.tfvars", "size = 1"),
    ] {
        stage.write(name, text);
    }
    stage
}

/// Connects the directory to the state with this key, and runs the plan there.
fn on(stage: &mut Stage, directory: &str, key: &str, change: Value, flags: &str) -> u8 {
    let backend =
        json!({"version": 3, "backend": {"type": "s3", "hash": 1, "config": {"bucket": "states", "key": key}}});
    stage.write(
        &format!("{directory}/.terraform/terraform.tfstate"),
        &backend.to_string(),
    );
    stage.write(&format!("{directory}/main.tf"), "");
    stage.plan = plan([change]);
    stage.serial += 1;
    stage
        .run(&format!(
            "{} {flags}",
            APPLY.replace("apply", &format!("-chdir=TOP/{directory} apply"))
        ))
        .status
}

fn building() -> Value {
    create("x_y.pool", json!({"size": 1}))
}

#[test]
fn another_states_var_file_is_wrong_whatever_it_is_called_but_a_review_state_may_borrow_one() {
    let stage = &mut stage().keep_a_state();
    for (key, file, status) in [
        ("one", "big", 0),
        ("two", "small", 0),
        ("one", "small", 3),
        ("one", "big", 0),
        ("pr-7", "big", 0),
        ("pr-7", "small", 0),
    ] {
        assert_eq!(
            on(
                stage,
                ".",
                key,
                resized("x_y.pool", 2, 3),
                &format!("-var-file={file}.tfvars")
            ),
            status,
            "{key} {file}"
        );
    }
}

#[test]
fn a_known_root_is_not_built_a_second_time_under_a_new_key() {
    let stage = &mut stage();
    for (key, file, status) in [
        ("one", "big", 0),
        ("oen", "big", 3),
        ("two", "small", 0),
        ("review/7", "big", 0),
    ] {
        assert_eq!(
            on(stage, ".", key, building(), &format!("-var-file={file}.tfvars")),
            status,
            "{key}"
        );
    }
    // A migrated state has its objects.
    assert_eq!(
        on(stage, ".", "moved", resized("x_y.pool", 1, 2), "-var-file=big.tfvars"),
        0
    );
}

#[test]
fn a_directory_is_not_applied_to_its_neighbours_state_unless_it_has_taken_that_ones_place() {
    let stage = &mut stage().keep_a_state();
    assert_eq!(on(stage, "claims", "claims", resized("x_y.pool", 1, 2), ""), 0);
    assert_eq!(on(stage, "rota", "claims", resized("x_y.pool", 2, 3), ""), 3);
    stage.sh("rm -r claims");
    assert_eq!(on(stage, "rota", "claims", resized("x_y.pool", 2, 3), ""), 0);
}
