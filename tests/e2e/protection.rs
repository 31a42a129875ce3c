//! A protective rule never stops applying in silence.

use crate::support::*;

const DESTROY: &str = "TFGUARD_ALLOW='*' $TF destroy -auto-approve";

fn never(selector: &str) -> String {
    format!("[[rule]]\nmatch = ['{selector}']\naccept = []\n")
}

#[test]
fn a_rule_follows_a_change_of_type_and_says_what_it_needs() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.deploy(&[PROVIDERS, "resource \"null_resource\" \"db\" {}"].concat());
    sandbox.write(".tfguard.toml", &never("null_resource"));
    let moved = "resource \"terraform_data\" \"db\" {}\nmoved {\n from = null_resource.db\n to = terraform_data.db\n}";
    sandbox.write("main.tf", &[PROVIDERS, moved].concat());
    sandbox.refused(DESTROY).says("Nobody can approve");
    sandbox
        .run("$TF apply -auto-approve")
        .ok()
        .says("Add \"terraform_data.db\" to its `match`");
    sandbox.refused(DESTROY).says("Nobody can approve");
}

#[test]
fn fix_does_not_carry_an_object_out_from_under_its_rule() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("old", "orders"));
    sandbox.write("main.tf", &data("new", "orders"));
    sandbox.write(".tfguard.toml", &never("terraform_data.old"));
    sandbox
        .stopped(3, "tfguard fix --yes --state")
        .says(".tfguard.toml:1 protects terraform_data.old");
    sandbox.run("tfguard fix --yes && rm tfguard-moved.tf").ok();
    sandbox.write(".tfguard.toml", &never("terraform_data.old, terraform_data.new"));
    sandbox.run("tfguard fix --yes --state").ok();
    sandbox.refused(DESTROY).says("Nobody can approve");
}

#[test]
fn doctor_names_a_rule_that_matches_nothing() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(".tfguard.toml", &(never("terraform_data.db") + &never("terraform_dta")));
    sandbox
        .run("tfguard doctor")
        .ok()
        .says(".tfguard.toml:4 protects `terraform_dta`")
        .never_says("terraform_data.db");
}

#[test]
fn an_approval_can_be_retried_but_is_spent_once_the_state_shows_its_loss() {
    let sandbox = Sandbox::new(any_release());
    // An imported object has the same id each time, as a database named by its id has.
    let database = "import {\n to = terraform_data.db\n id = \"orders\"\n}\nresource \"terraform_data\" \"db\" {\n\
        provisioner \"local-exec\" {\n when = destroy\n command = \"test ! -e busy\"\n }\n}";
    sandbox.deploy(database);
    let first = sandbox
        .refused("$TF destroy -auto-approve")
        .suggestion("TFGUARD_ALLOW=");
    sandbox.run(&format!("touch busy; {first}")).exits(1);
    sandbox
        .run(&format!("rm busy; {first} && $TF apply -auto-approve"))
        .ok()
        .says("1 destroyed");
    let second = sandbox
        .refused(&first)
        .says("counts only once")
        .suggestion("TFGUARD_ALLOW=");
    sandbox
        .run(&format!("{second} && $TF apply -auto-approve"))
        .ok()
        .says("1 destroyed");
    sandbox.refused(&second);

    let dated = sandbox
        .run("tfguard check --format markdown -- -destroy")
        .exits(3)
        .suggestion("until = 20");
    sandbox.write(".tfguard.toml", &dated);
    sandbox
        .run("$TF destroy -auto-approve && TFGUARD_OFF=1 $TF apply -auto-approve")
        .ok()
        .says("1 destroyed");
    sandbox
        .refused("$TF destroy -auto-approve")
        .says(".tfguard.toml:1 counts only once");
}

#[test]
fn each_rename_names_the_address_that_a_rule_lacks() {
    let sandbox = Sandbox::new(any_release());
    sandbox.deploy(&data("a", "orders"));
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = [\"terraform_data.a\"]\naccept = []\n",
    );
    for name in ["b", "c"] {
        sandbox.write("main.tf", &data(name, "orders"));
        sandbox.run("tfguard fix --yes").ok();
        sandbox
            .run("$TF apply -auto-approve")
            .ok()
            .says(&format!("Add \"terraform_data.{name}\" to its `match`"));
        sandbox
            .run("tfguard doctor")
            .ok()
            .says("only holds while the moved block stays")
            .never_says("matches nothing");
    }
}
