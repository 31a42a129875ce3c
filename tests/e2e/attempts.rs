//! A team's record holds what the state shows, whichever machine reads it next. `tests/model/attempts.rs` has one machine.

use crate::record::{APPLY, STALE, Team, service};
use crate::support::*;

/// Its change fails during the apply while the file `NAME.busy` exists beside the state.
fn fragile(name: &str, arguments: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n {arguments}\n lifecycle {{\n precondition {{\n\
         condition = timestamp() == \"\" ? true : !fileexists(\"${{path.root}}/../{name}.busy\")\n error_message = \"Busy.\"\n}}\n}}\n}}\n"
    )
}

fn override_in(refusal: Ran) -> String {
    refusal.exits(3).line_with("TFGUARD_ALLOW=").to_owned()
}

#[test]
fn a_rollback_counts_only_for_the_objects_that_it_has_reached() {
    let both = |size: &str| fragile("a", &format!("input = {size}")) + &fragile("b", &format!("input = {size}"));
    let team = Team::applied(&both("10"));
    team.clone("bob", "");
    team.clone("carol", "");
    team.commit("work", &both("25"));
    team.by("work", APPLY).ok();

    let allow = override_in(team.by("bob", APPLY));
    team.by("bob", &format!("touch $TOP/b.busy; {allow} {APPLY}")).exits(1);
    let report = team
        .by("carol", "rm $TOP/b.busy; tfguard check --format json")
        .exits(3)
        .json();
    assert_eq!(
        report["situation"][0]["objects"],
        serde_json::json!(["terraform_data.b"])
    );
    team.by("carol", "tfguard log").says("failed partway");

    // The approval still covers what is left, on any machine.
    team.by("carol", &format!("{allow} {APPLY}")).ok();
    team.commit("bob", &both("12"));
    team.by("bob", APPLY).ok().never_says("tfguard");
    let log = team.by("work", "tfguard log --json").lines();
    let outcomes: Vec<_> = log.iter().map(|event| event["outcome"].as_str()).collect();
    assert_eq!(
        outcomes[2..],
        [None, Some("partial"), Some("complete"), Some("unconfirmed")]
    );
}

#[test]
fn consent_beside_a_skip_opens_no_skipped_object_and_the_blame_is_true() {
    let shared = |size: &str| {
        format!("locals {{ size = {size} }}\n") + &service("a", "${local.size}") + &service("b", "${local.size}")
    };
    let team = Team::applied(&shared("10"));
    team.clone("old", "");
    team.commit("work", &shared("25"));
    team.by("work", APPLY).ok();

    team.commit("old", &(shared("10") + &service("mail", "1")));
    let skipping = format!("TFGUARD_SKIP=terraform_data.b {APPLY}");
    let allow = override_in(team.by("old", &skipping));
    team.by("old", &format!("{allow} {skipping}")).ok();
    team.by("old", APPLY).exits(3).says(STALE);
    let commit = team.by("old", "git rev-parse --short=7 HEAD").stdout;
    team.by("work", "tfguard check")
        .exits(3)
        .says(&format!("lacks {}", commit.trim()))
        .never_says("uncommitted");
}

#[test]
fn a_stale_plan_and_a_failed_snapshot_spend_no_approval() {
    let team = Team::applied(&(data("key", "1") + &service("web", "1")));
    team.commit("work", &(data("key", "2") + &service("web", "2")));
    let allow = override_in(team.by("work", "git push -q; $TF plan -out=$TOP/saved; $TF apply $TOP/saved"));
    team.by("work", &format!("{APPLY} -target=terraform_data.web")).ok();
    team.clone("one", "--depth 1");
    team.by("one", &format!("{allow} $TF apply $TOP/saved"))
        .exits(1)
        .says("stale");
    let failing = "printf '[[rule]]\\nmatch = [\"*\"]\\nsnapshot = [\"false\"]\\n' >> .tfguard.toml";
    team.by("one", &format!("{failing}; {allow} {APPLY}"))
        .exits(1)
        .says("snapshot");
    team.clone("two", "--depth 1");
    team.by("two", &format!("{allow} {APPLY}")).ok();
}

#[test]
fn of_four_runners_that_race_for_one_approval_one_gets_through() {
    let team = Team::applied(&data("db", "1"));
    let replace = format!("{APPLY} -lock=false -replace=terraform_data.db");
    let allow = override_in(team.by("work", &replace));
    (1..=4).for_each(|number| team.clone(&number.to_string(), "--depth 1"));
    team.0
        .intercept("[ $1 != apply ] || { echo through >> $TOP/through; exit 0; }");
    let each = format!("cd $TOP/$n; TFGUARD_HOME=$TOP/$n.store {allow} {replace} >/dev/null 2>&1; echo $?");
    let codes = team
        .0
        .run(&format!("(for n in 1 2 3 4; do ({each}) & done; wait) | sort | xargs"))
        .stdout;
    assert_eq!(
        (codes.as_str(), team.0.read("../through").as_str()),
        ("0 3 3 3\n", "through\n")
    );
}

#[test]
fn a_shallow_and_a_partial_clone_fetch_what_tells_a_hot_fix_from_a_revert() {
    let both = |api: &str, web: &str| [service("api", api), service("web", web)].join(&"\n".repeat(8));
    let team = Team::applied(&both("4", "1"));
    team.by(
        "work",
        "git -C $TOP/remote.git config uploadpack.allowFilter true; git switch -qc fix",
    )
    .ok();
    team.commit("work", &both("8", "1"));
    team.by(
        "work",
        &format!("git push -q origin fix && {APPLY} && git switch -q main"),
    )
    .ok();
    team.commit("work", &both("4", "2"));
    team.by("work", "git push -q").ok();
    team.clone("undoing", "--depth 1");
    team.by("undoing", APPLY).exits(3).says(STALE);

    team.commit("work", &both("8", "2"));
    team.commit("work", &both("4", "2"));
    team.by(
        "work",
        "git commit -qm idle --allow-empty; git push -q origin main :fix",
    )
    .ok();
    for (name, option) in [("shallow", "--depth 1"), ("partial", "--filter=blob:none")] {
        team.clone(name, option);
        let files = || team.by(name, "find .git -type f | sort | xargs sha256sum").stdout;
        let before = files();
        team.by(name, "tfguard check").ok().never_says("incomplete");
        assert_eq!(files(), before);
    }
}

#[test]
fn the_record_has_gits_identity_and_nothing_of_an_ignored_file_and_waits_for_a_mended_address() {
    let team = Team::new(&[("main.tf", &data("db", "1"))]);
    team.0.write("secret.tf", "locals { pin = \"4711\" }");
    team.by("work", &format!("{APPLY} && {APPLY}")).ok();
    let record =
        "git -C $TOP/remote.git show $(git -C $TOP/remote.git for-each-ref --format='%(refname)' refs/tfguard/states)";
    let versions = team.0.run(&format!("{record}:state.json")).json()["code"]["versions"].clone();
    let of_locals = |key: &String| key.contains(".25bf8e.");
    assert!(
        versions
            .as_object()
            .is_some_and(|all| !all.is_empty() && !all.keys().any(of_locals))
    );
    team.0.run(&format!("{record} -s --format=%ce")).says("n@example.com");

    team.hook("echo 'RULE: no pushes today' >&2; exit 1");
    team.write("work", &data("web", "1"));
    team.by("work", APPLY).exits(3).says("RULE: no pushes today");
    let moved = "rm $TOP/remote.git/hooks/pre-receive; git remote set-url origin $TOP/elsewhere";
    team.by("work", &format!("{moved}; TFGUARD_ALLOW='*' {APPLY}"))
        .ok()
        .says("next time");
    team.by("work", &format!("git remote set-url origin $TOP/remote.git; {APPLY}"))
        .ok();
    team.by("work", "TFGUARD_HOME=$TOP/new tfguard log")
        .says("refused")
        .says("it is complete");

    team.by(
        "work",
        "git -C $TOP/remote.git config uploadpack.hideRefs refs/tfguard; tfguard doctor",
    )
    .exits(1)
    .says("does not list them");
}

#[test]
fn an_object_that_a_restore_drops_is_not_built_twice_even_under_a_new_name() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("a", "1"));
    sandbox.write("new.tf", &data("b", "1"));
    sandbox
        .run(&format!("tfguard backup && {APPLY} && tfguard restore --yes"))
        .ok();
    let moved = "moved {\n from = terraform_data.b\n to = terraform_data.c\n}\n";
    sandbox.write("new.tf", &(data("c", "1") + moved));
    sandbox.refused(APPLY).says("an older version");
    sandbox.write("new.tf", &data("other", "1"));
    sandbox.run(APPLY).ok().never_says("tfguard");
}
