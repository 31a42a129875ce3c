//! Nothing about a checkout keeps the check for old code from looking, and what it still cannot read is never "nothing".

use crate::tests::support::*;
use serde_json::json;

use super::stage::Stage;
use super::stale::{POOL, behind, resized};

const APPLY: &str = "terraform apply -auto-approve";

#[test]
fn no_owner_setting_broken_ref_or_unread_file_hides_newer_work() {
    for (damage, variables) in [
        (": > .git/refs/heads/leftover", ""),
        (
            "echo 1111111111111111111111111111111111111111 > .git/refs/heads/nowhere",
            "",
        ),
        ("echo '[broken' >> .git/config", ""),
        (
            "git config diff.orderFile missing; git config log.showSignature true; git config core.bare true",
            "",
        ),
        (
            "git config core.repositoryFormatVersion 1; git config extensions.novel true",
            "",
        ),
        ("git replace theirs main", ""),
        ("echo 'locals {' > draft.tofu", ""),
        ("mv .git moved; echo 'gitdir: moved' > .git", ""),
        (
            "git worktree add -q tree -b mine; mv .git moved; echo 'gitdir: moved/worktrees/tree' > .git",
            "",
        ),
        (":", "GIT_TEST_ASSUME_DIFFERENT_OWNER=1"),
    ] {
        let mut stage = behind(POOL);
        stage.sh(damage);
        stage.plan = plan([resized("x_y.pool", 25, 10)]);
        stage
            .run(&format!("{variables} {APPLY}"))
            .exits(3)
            .warns("newer work from theirs");
        stage.plan = plan([resized("x_y.disk", 40, 50)]);
        assert_eq!(
            stage.run(&format!("{variables} {APPLY}")).exits(0).stderr,
            "",
            "{damage}"
        );
    }
}

#[test]
fn a_repository_that_cannot_be_read_gets_one_line_if_an_object_changes() {
    for damage in [
        "rm -rf .git; echo 'gitdir: /nowhere' > .git",
        ": > .git/refs/heads/main",
        "mkdir -p .git/refs/remotes/origin; : > .git/refs/remotes/origin/main",
    ] {
        let mut stage = behind(POOL);
        stage.sh(damage);
        stage.plan = plan([resized("x_y.disk", 40, 50)]);
        assert_eq!(
            stage
                .run(APPLY)
                .exits(0)
                .warns("old code is incomplete")
                .stderr
                .matches("tfguard:")
                .count(),
            1
        );
        assert!(
            stage.run("tfguard doctor").stdout.contains("old code is incomplete"),
            "{damage}"
        );
        stage.plan = plan([create("x_y.new", json!({}))]);
        stage.write("terraform.tfstate", "");
        stage.store.purge().unwrap();
        assert_eq!(stage.run(APPLY).exits(0).stderr, "");
    }
}

/// A clone without the files of other commits, in which the remote's branch of this name is ahead.
fn partial(filter: &str, branch: &str) -> Stage {
    let stage = behind(POOL);
    stage.sh(&format!(
        "git config uploadpack.allowFilter true; git branch -m main start; git branch -m theirs {branch}
        git clone -q --filter={filter} file://$PWD clone; rm -rf .git; mv clone/.git ."
    ));
    stage
}

#[test]
fn newer_work_on_the_main_branch_that_cannot_be_read_needs_consent() {
    for (filter, lack, notice) in [
        (
            "blob:none",
            "this partial clone lacks",
            "origin/idea has changed this root",
        ),
        ("tree:0", "git cannot read it", "cannot read the other branches"),
    ] {
        let mut stage = partial(filter, "main");
        stage.plan = plan([create("x_y.new", json!({}))]);
        assert_eq!(stage.run(APPLY).exits(0).stderr, "");
        stage.plan = plan([resized("x_y.pool", 25, 10)]);
        let refusal = stage.run(APPLY).exits(3).warns(lack);
        stage.run(&refusal.suggestion("=plan:")).exits(0);

        let mut stage = partial(filter, "idea");
        stage.plan = plan([resized("x_y.pool", 25, 10)]);
        stage.run(APPLY).exits(0).warns(notice);
    }
}

#[test]
fn a_shallow_clone_that_has_fetched_the_value_in_the_state_needs_consent() {
    let mut stage = behind(POOL);
    stage.sh("git clone -q --depth 1 --no-single-branch file://$PWD clone; rm -rf .git; mv clone/.git .");
    stage.plan = plan([resized("x_y.pool", 25, 10)]);
    stage.run(APPLY).exits(3).warns("may be behind");
    stage.plan = plan([resized("x_y.disk", 40, 50)]);
    assert_eq!(stage.run(APPLY).exits(0).stderr, "");
}

#[test]
fn a_submodule_that_was_not_updated_is_old_code_and_one_that_was_set_back_is_not() {
    let mut stage = behind(":; touch nothing");
    stage.sh(
        "git rm -rq --cached part; cd part; git init -qb main; git add .; git commit -qm Old
        sed -i.bak 's/var.size/25/' main.tf; rm *.bak; git commit -qam New; cd ..
        git add part 2>/dev/null; git commit -qm Pin; git -C part checkout -q HEAD~1",
    );
    stage.plan = plan([resized("module.part.x_y.inner", 25, 7)]);
    stage.run(APPLY).exits(3).warns("git submodule update");
    stage.sh("git commit -qam 'Set it back'");
    assert_eq!(stage.run(APPLY).exits(0).stderr, "");
}
