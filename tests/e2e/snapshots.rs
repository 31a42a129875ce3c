//! A rule's `snapshot` saves the data before the apply loses it.

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";

#[test]
fn a_dropped_database_comes_back_from_its_dump() {
    let mut sandbox = Sandbox::new(any_release());
    let _server = Server::postgresql(&mut sandbox);
    let provider = "terraform {\n required_providers {\n postgresql = { source = \"hashicorp/postgresql\" }\n }\n}\n";
    let database =
        |name: &str| format!("{provider}resource \"postgresql_database\" \"orders\" {{ name = \"{name}\" }}");
    sandbox.deploy(&database("orders"));
    let fill = "create table items as select n, md5(n::text) from generate_series(1, 1000) n";
    let read = "psql -At orders -c 'select * from items order by n'";
    let rows = sandbox
        .run(&format!("psql -q orders -c '{fill}' && {read}"))
        .ok()
        .stdout;
    assert_eq!(rows.lines().count(), 1000);
    let program = repository().join("examples/snapshots/postgresql");
    sandbox.write(
        ".tfguard.toml",
        &format!("[[rule]]\nmatch = ['postgresql_database']\nsnapshot = [{program:?}]"),
    );
    sandbox.write("main.tf", provider);

    let refusal = sandbox
        .refused(APPLY)
        .says("A snapshot is taken first")
        .never_says("stays lost");
    sandbox.run(&refusal.suggestion("ALLOW=plan:")).ok().says("1 destroyed");
    sandbox.run(read).exits(2).says("does not exist");

    let directory = sandbox
        .run("tfguard backups")
        .ok()
        .suggestion("data in")
        .replace("data in ", "");
    sandbox.write("main.tf", &database("orders"));
    sandbox
        .run(&format!(
            "{APPLY} && pg_restore --dbname orders {directory}/database.dump"
        ))
        .ok();
    assert_eq!(sandbox.run(read).ok().stdout, rows);
}

#[test]
fn it_runs_once_for_each_object_after_consent_and_a_failure_applies_nothing() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&[data("db", "orders"), data("cache", "warm"), data("web", "site")].concat());
    sandbox.write("main.tf", &[data("cache", "cold"), data("web", "site")].concat());
    sandbox.write(".tfguard.toml", "include = ['../org/rules.toml']");
    sandbox.write(
        "../org/rules.toml",
        "[[rule]]\nmatch = ['terraform_data']\nsnapshot = ['save', '$(x) y']",
    );
    sandbox.script(
        "../org/save",
        "echo \"$TFGUARD_SNAPSHOT_ADDRESS $1\" | tee -a $TOP/calls; cat > $TFGUARD_SNAPSHOT_DIR/object; [ -e $TOP/mended ]",
    );
    let id = sandbox.refused(APPLY).plan_id();
    sandbox
        .run("TFGUARD_ALLOW='*' tfguard check && [ ! -e $TOP/calls ]")
        .ok();

    sandbox.run(&format!("tfguard backup --for {id}")).ok();
    sandbox
        .stopped(1, APPLY)
        .says("nothing was applied")
        .says("save exited with 1");
    sandbox.run("tfguard log -n 1").ok().says("a snapshot failed");
    sandbox
        .run("tfguard backups && tfguard diff")
        .ok()
        .never_says(".snapshots");
    // The permit still holds, and stdout is still nothing but JSON.
    sandbox
        .run(&format!("touch $TOP/mended && rm $TOP/calls && {APPLY} -json"))
        .ok()
        .lines();
    assert_eq!(
        sandbox.read("../calls"),
        "terraform_data.cache $(x) y\nterraform_data.db $(x) y\n"
    );
    sandbox
        .run("cat $TFGUARD_HOME/backups/*/*.snapshots/terraform_data.db-*/object")
        .ok()
        .says("\"triggers_replace\":\"orders\"");
    assert_eq!(
        sandbox.run("find $TFGUARD_HOME/backups -type d -perm /077").ok().stdout,
        ""
    );

    assert_eq!(sandbox.run("tfguard diff").ok().stdout.matches("Saved data").count(), 2);

    // What needs no consent is saved too, and no data is ever purged.
    sandbox.write(".tfguard.toml", "profile = 'quiet'\ninclude = ['../org/rules.toml']");
    sandbox.write("main.tf", &data("web", "site"));
    sandbox.run(APPLY).ok().says("terraform_data.cache is saved in");
    let kept = sandbox
        .run("tfguard uninstall --purge >/dev/null && find $TFGUARD_HOME -name object")
        .ok();
    assert_eq!(kept.stdout.lines().count(), 4);
}

#[test]
fn rotation_spares_a_backup_that_has_snapshots() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(
        ".tfguard.toml",
        "[backup]\nkeep = 1\n[[rule]]\nmatch = ['terraform_data']\nsnapshot = ['dump']",
    );
    sandbox.script("dump", "echo rows > $TFGUARD_SNAPSHOT_DIR/dump");
    sandbox
        .run("TFGUARD_ALLOW='*' $TF apply -auto-approve && tfguard backup && tfguard backup")
        .ok();
    assert_eq!(sandbox.run("tfguard backups | grep -c serial").stdout, "2\n");
}
