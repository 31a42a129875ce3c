//! What earlier releases stored still counts. `tests/model/released.rs` opens the same stores in-process.

use crate::support::*;

#[test]
fn the_team_record_of_release_0_3_still_knows_its_log_its_objects_and_its_code() {
    let sandbox = Sandbox::new(any_release());
    sandbox
        .run(
            "git init -q --bare -b main $TOP/remote.git &&
             git -C $TOP/remote.git fast-import --quiet < $FIXTURES/released-42c6fcc/remote.fast-export &&
             git init -qb main && git remote add origin $TOP/remote.git && git pull -q origin main",
        )
        .ok();
    sandbox
        .run("tfguard log")
        .ok()
        .says("refused, plan")
        .says("allowed by env");
    sandbox
        .run("$TF apply -auto-approve")
        .exits(3)
        .says("The team's record shows 2 objects");
    let with_its_state = "cp $FIXTURES/released-42c6fcc/store/backups/*/*-e4e9a0.tfstate terraform.tfstate";
    sandbox
        .run(&format!("{with_its_state} && $TF apply -auto-approve"))
        .ok()
        .never_says("tfguard");
    sandbox
        .run("git checkout -q HEAD~ &&  git update-ref -d refs/remotes/origin/main && git branch -qD main && $TF apply -auto-approve")
        .exits(3)
        .says("undoes newer work");
}
