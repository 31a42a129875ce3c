//! The team's record: several clones of one bare remote, each with a store of its own.

use crate::support::*;

pub const APPLY: &str = "$TF apply -auto-approve";
pub const STALE: &str = "undoes newer work";

/// Its own directory is the first clone.
pub struct Team(pub Sandbox);

pub fn service(name: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  input = \"{input}\"\n}}\n")
}

impl Team {
    /// All clones share one state, which lies outside them, and it is applied once.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let mut sandbox = Sandbox::new(any_release());
        for (name, value) in [("NAME", "n"), ("EMAIL", "n@example.com")] {
            sandbox.set(&format!("GIT_AUTHOR_{name}"), value);
            sandbox.set(&format!("GIT_COMMITTER_{name}"), value);
        }
        let backend = format!(
            "terraform {{\n backend \"local\" {{\n path = \"{}/shop.tfstate\"\n}}\n}}\n",
            sandbox.top.display()
        );
        sandbox.write("backend.tf", &backend);
        sandbox.write(".tfguard.toml", "[team]\nremote = \"origin\"\n");
        sandbox.write(".gitignore", ".terraform\n*.tfstate*\nsecret*\n");
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
            .run(
                "git init -q --bare -b main $TOP/remote.git && git init -qb main && git remote add origin file://$TOP/remote.git &&
                 git add . && git commit -qm first && git push -qu origin main && $REAL init",
            )
            .ok();
        Self(sandbox)
    }

    pub fn applied(configuration: &str) -> Self {
        let team = Self::new(&[("main.tf", configuration)]);
        team.by("work", APPLY).ok().never_says("tfguard");
        team
    }

    pub fn clone(&self, name: &str, options: &str) {
        let line = format!("git clone -q {options} file://$TOP/remote.git $TOP/{name} && cd $TOP/{name} && $REAL init");
        self.0.run(&line).ok();
    }

    pub fn by(&self, name: &str, line: &str) -> Ran {
        self.0.run(&format!(
            "cd $TOP/{name} && export USER={name} TFGUARD_HOME=$TOP/{name}.store && {line}"
        ))
    }

    pub fn write(&self, name: &str, configuration: &str) {
        self.0.write(&format!("../{name}/main.tf"), configuration);
    }

    pub fn commit(&self, name: &str, configuration: &str) {
        self.write(name, configuration);
        self.by(name, "git commit -qam edit").ok();
    }

    pub fn refs(&self) -> String {
        self.0.run("git -C $TOP/remote.git for-each-ref refs/tfguard").stdout
    }

    pub fn hook(&self, body: &str) {
        self.0.script("$TOP/remote.git/hooks/pre-receive", body);
    }
}

#[test]
fn a_clone_that_never_fetched_and_an_old_pipeline_are_stale_and_a_revert_is_not() {
    let first = service("pool", "10") + &service("cache", "1");
    let team = Team::applied(&first);
    team.clone("laptop", "");
    team.clone("pipeline", "--depth 1");
    team.by("pipeline", "git checkout -q --detach").ok();
    team.commit("work", &(first.replace("10", "25") + &service("payments", "1")));
    team.by("work", &format!("git push -q && {APPLY}")).ok();

    team.commit("laptop", &first.replace("\"1\"", "\"2\""));
    for name in ["laptop", "pipeline"] {
        team.by(name, APPLY)
            .exits(3)
            .says(STALE)
            .says("work applied on")
            .never_says("removed {");
        let refs = team.refs();
        let report = team.by(name, "tfguard check --format json").exits(3).json();
        assert_eq!(team.refs(), refs);
        assert_eq!(
            report["situation"][0]["objects"],
            serde_json::json!(["terraform_data.payments", "terraform_data.pool"])
        );
    }

    // Its own edit goes through, and the record still knows what this clone lacks.
    team.by(
        "laptop",
        &format!("TFGUARD_SKIP=terraform_data.pool,terraform_data.payments {APPLY}"),
    )
    .ok();
    team.by("laptop", APPLY).exits(3).says(STALE);
    team.by("laptop", &format!("git pull -q --rebase -X ours; git checkout -q origin/main -- main.tf; sed -i '0,/\"1\"/s//\"2\"/' main.tf; git commit -qam merged; git push -q; {APPLY}"))
        .ok();

    team.by(
        "laptop",
        "sed -i s/25/10/ main.tf && git commit -qam revert && git push -q",
    )
    .ok();
    team.clone("runner", "--depth 1");
    team.by("runner", APPLY).ok().says("1 changed").never_says("tfguard");
}

#[test]
fn work_that_came_by_a_squash_or_a_rebase_may_be_changed_again() {
    for merge in [
        "git merge -q --squash origin/feature && git commit -qm squashed",
        "git cherry-pick origin/feature",
    ] {
        let spaced = |pool: &str, cache: &str| [service("pool", pool), service("cache", cache)].join(&"\n".repeat(8));
        let team = Team::applied(&spaced("10", "1"));
        team.clone("author", "");
        team.by("author", "git checkout -qb feature").ok();
        team.commit("author", &spaced("25", "1"));
        team.by("author", &format!("git push -q origin feature && {APPLY}"))
            .ok();
        team.commit("work", &spaced("10", "2"));
        team.by(
            "work",
            &format!("git fetch -q && {merge} && git push -q origin main :feature"),
        )
        .ok();
        team.clone("runner", "--depth 1");
        team.by("runner", "tfguard check").ok();
        team.commit("work", &spaced("10", "2"));
        team.by("work", "git push -q").ok();
        team.clone("colleague", "");
        team.by("colleague", APPLY).ok().says("2 changed").never_says("tfguard");
    }
}

#[test]
fn uncommitted_work_is_its_authors_to_change_and_nobody_elses() {
    let team = Team::applied(&service("pool", "10"));
    team.clone("colleague", "");
    for size in ["25", "10", "30"] {
        team.write("work", &service("pool", size));
        team.by("work", APPLY).ok().never_says("tfguard");
    }
    team.by("colleague", APPLY).exits(3).says("with uncommitted changes");
}

#[test]
fn a_new_machine_knows_that_the_state_held_objects_unless_they_were_destroyed() {
    let team = Team::applied(&(service("a", "1") + &service("b", "1") + &service("c", "1")));
    team.clone("runner", "--depth 1");
    team.by(
        "runner",
        "TFGUARD_ALLOW='*' $TF destroy -auto-approve -target=terraform_data.c",
    )
    .ok();
    team.clone("new", "--depth 1");
    team.by("new", "git checkout -q --orphan unborn").ok();
    team.0.run("mv $TOP/shop.tfstate $TOP/aside").ok();
    team.by("new", APPLY).exits(3).says("The team's record shows 3 objects");
    team.0.run("mv $TOP/aside $TOP/shop.tfstate").ok();
    team.by(
        "work",
        "TFGUARD_ALLOW='*' $TF destroy -auto-approve && $TF plan && rm $TOP/shop.tfstate*",
    )
    .ok();
    team.by("new", APPLY).ok().never_says("tfguard");
}

#[test]
fn the_record_knows_which_var_file_belongs_to_which_state() {
    let configuration = "variable \"size\" {}\nvariable \"note\" { default = \"\" }\nresource \"terraform_data\" \"a\" { input = var.size }";
    let files = [
        ("main.tf", configuration),
        ("ash.tfvars", "size = 1"),
        ("elm.tfvars", "size = 2"),
        ("new.tfvars", "size = 3"),
        ("all.tfvars", "note = 1"),
    ];
    let team = Team::new(&files);
    let apply = |state: &str, files: &str| {
        let flags: String = files
            .split(' ')
            .map(|name| format!(" -var-file={name}.tfvars"))
            .collect();
        format!("$REAL init -reconfigure -backend-config=path=$TOP/{state}.tfstate >/dev/null && {APPLY}{flags}")
    };
    team.by(
        "work",
        &format!("{} && {}", apply("one", "ash all"), apply("two", "elm")),
    )
    .ok();
    team.clone("runner", "--depth 1");
    team.by("runner", &apply("two", "ash"))
        .exits(3)
        .says("ash.tfvars belongs to another state")
        .says("used elm.tfvars");
    for (state, files) in [("two", "elm all"), ("two", "new"), ("pr-3", "ash")] {
        team.by("runner", &apply(state, files)).ok().never_says("tfguard");
    }
}

#[test]
fn an_approval_that_one_runner_spent_is_spent_on_all_and_the_log_says_who_it_was() {
    let team = Team::applied(&data("db", "1"));
    team.clone("one", "--depth 1");
    team.clone("two", "--depth 1");
    let replace = format!("{APPLY} -replace=terraform_data.db");
    team.0.run("cp $TOP/shop.tfstate $TOP/before").ok();
    let approval = format!("TFGUARD_ALLOW=plan:{}", team.by("one", &replace).exits(3).plan_id());
    team.by(
        "one",
        &format!("{approval} TFGUARD_REASON=$'tidy\\e[2J' {replace} && cp $TOP/before $TOP/shop.tfstate"),
    )
    .ok();
    let again = team
        .by("two", &format!("{approval} {replace}"))
        .exits(3)
        .says("counts only once");
    assert!(again.suggestion("TFGUARD_ALLOW=plan").contains(".2@"));

    let log = |filter: &str| team.by("work", &format!("tfguard log {filter}")).ok();
    let found = log("--address '*.db' --state '*shop*' --since 2020-01-01 --here");
    assert!(
        !found
            .says("allowed by env")
            .says("one@")
            .says(" in . ")
            .stdout
            .contains('\x1b')
    );
    assert_eq!(log("--json").lines().len(), 4);
    assert_eq!(team.by("one", "tfguard log --json").lines().len(), 4);
    for filter in ["--address terraform_data.d", "--state shop", "--since 2999-01-01"] {
        log(filter).says("No event matches");
    }
}

#[test]
fn it_pushes_no_value_and_leaves_the_repository_as_it_is() {
    let configuration = "variable \"password\" { sensitive = true }\n\
        resource \"terraform_data\" \"db\" {\n input = { canary-key = \"canary-plain\" }\n triggers_replace = var.password\n}\n";
    let team = Team::new(&[("main.tf", configuration)]);
    team.0
        .run("git worktree add -q --detach $TOP/tree && cd $TOP/tree && $REAL init")
        .ok();
    for hook in ["pre-push", "reference-transaction", "post-index-change"] {
        team.0.script(&format!("$TOP/hooks/{hook}"), "touch $TOP/hooked");
    }
    team.0
        .run("git config --global core.hooksPath $TOP/hooks && git -C $TOP/remote.git config core.hooksPath none")
        .ok();
    let files = || {
        team.0
            .run("find $TOP/work/.git -type f | sort | xargs sha256sum")
            .stdout
    };
    let before = files();
    for password in ["canary-one", "canary-two"] {
        team.0
            .write("../tree/secret.auto.tfvars", &format!("password = \"{password}\""));
        team.by("tree", &format!("TFGUARD_ALLOW=terraform_data.db {APPLY}"))
            .ok();
    }
    assert_eq!(files(), before);
    let pushed = team
        .0
        .run("test ! -e $TOP/hooked && git -C $TOP/remote.git log -p --glob=refs/tfguard/*");
    pushed
        .ok()
        .says("terraform_data.db")
        .says("\"format_version\": 1")
        .never_says("canary");
    assert_eq!(
        team.by(
            "tree",
            "ls $TFGUARD_HOME/scratch $TFGUARD_HOME/unsent | grep -v -e : -e lock -e '^$'"
        )
        .stdout,
        ""
    );
}

#[test]
fn init_offers_the_record_and_says_what_is_pushed() {
    let team = Team::new(&[]);
    let is_on = || team.0.read(".tfguard.toml").contains("\n[team]\nremote = \"origin\"");
    team.0
        .run("rm .tfguard.toml; tfguard init --yes")
        .ok()
        .says("never pushes a value");
    assert!(!is_on());
    let asked = team
        .0
        .terminal("rm .tfguard.toml; tfguard init")
        .expect("[y/N]")
        .types("y");
    asked.expect("Keep the record on origin?").types("y").exits(0);
    assert!(is_on());
}

#[test]
fn the_roots_that_read_an_output_are_named() {
    let sandbox = Sandbox::new(any_release());
    let outputs = "output \"vpc\" { value = terraform_data.vpc.id }\noutput \"zone\" { value = \"a\" }\n";
    sandbox.deploy(&(data("vpc", "1") + &data("other", "1") + outputs));
    let reader = |path: &str, output: &str| {
        format!(
            "data \"terraform_remote_state\" \"net\" {{\n backend = \"local\"\n config = {{ path = \"{path}\" }}\n}}\n\
             locals {{\n a = data.terraform_remote_state.net.outputs.{output}\n}}\n"
        )
    };
    sandbox.write(
        "apps/web/main.tf",
        &reader("${path.module}/../../terraform.tfstate", "vpc"),
    );
    sandbox.write("apps/dns/main.tf", &reader("../../terraform.tfstate", "zone"));
    sandbox.write("apps/elsewhere/main.tf", &reader("../web/terraform.tfstate", "vpc"));
    sandbox.run("git init -q").ok();

    let replacing = |name: &str| {
        sandbox
            .run(&format!("tfguard check -- -replace=terraform_data.{name}"))
            .exits(3)
    };
    replacing("vpc")
        .says("apps/web reads the output vpc, whose source this plan destroys")
        .never_says("apps/dns")
        .never_says("elsewhere");
    replacing("other").never_says("apps/");
    sandbox.run("sed -i /zone/d main.tf").ok();
    let readers = sandbox.run("tfguard check --format json").ok().json()["readers"].clone();
    assert_eq!(
        readers,
        serde_json::json!([{"root": "apps/dns", "outputs": ["zone"], "certain": true}])
    );
    sandbox
        .run(APPLY)
        .ok()
        .says("apps/dns reads the output zone, which this plan removes");
}

#[test]
fn old_code_stays_old_after_an_apply_without_the_remote_in_a_saved_plan_and_behind_a_long_history() {
    let both = |pool: &str, cache: &str| service("pool", pool) + &service("cache", cache);
    let team = Team::new(&[("main.tf", &both("25", "1"))]);
    team.commit("work", &both("10", "1"));
    team.by(
        "work",
        &format!("for _ in $(seq 105); do git commit -qm idle --allow-empty; done; git push -q && {APPLY}"),
    )
    .ok();
    team.clone("offline", "");
    team.clone("saver", "");
    team.commit("work", &both("25", "1"));
    team.by("work", &format!("git push -q && {APPLY}")).ok();

    team.by("saver", "$TF plan -out=saved && git pull -q && $TF apply saved")
        .exits(3)
        .says(STALE);
    team.by("saver", "$TF plan -out=saved && $TF apply saved")
        .ok()
        .never_says("tfguard");

    team.commit("offline", &both("10", "2"));
    let unnoticed =
        format!("mv $TOP/remote.git $TOP/away; {APPLY} -target=terraform_data.cache; mv $TOP/away $TOP/remote.git");
    team.by("offline", &unnoticed).ok().says("1 changed");
    team.by("offline", APPLY).exits(3).says(STALE);
}
