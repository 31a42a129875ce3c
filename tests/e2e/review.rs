//! `review`, on what the screen of a terminal emulator shows.

use crate::support::*;

const DOWN: &str = "\x1b[B";

fn many(count: usize) -> Sandbox {
    let sandbox = Sandbox::new(any_release());
    let instance =
        |key: usize| format!(r#"{{"index_key": {key}, "schema_version": 0, "attributes": {{"id": "id-{key}"}}}}"#);
    let instances: Vec<String> = (0..count).map(instance).collect();
    let provider = r#"provider[\"terraform.io/builtin/terraform\"]"#;
    sandbox.write("terraform.tfstate", &format!(
        r#"{{"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "one", "resources":
            [{{"mode": "managed", "type": "terraform_data", "name": "node", "provider": "{provider}", "instances": [{}]}}]}}"#,
        instances.join(",")
    ));
    sandbox.write("main.tf", "");
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = ['terraform_data.node[2]']\ntier = 'critical'\n",
    );
    sandbox
}

#[test]
fn one_object_is_found_looked_at_and_skipped_and_the_phrase_is_for_the_rest() {
    let sandbox = many(3);
    sandbox
        .terminal("$TF apply -auto-approve")
        .answer("review")
        .shows(&[
            "Done: destroy 3",
            "(3 objects)",
            "destroy  CRITICAL terraform_data.node[2]",
            "destroy  terraform_data.node[0]",
        ])
        .presses("CRIT\r")
        .shows(&["id-2", "skip ", "destroy "])
        .presses("\r")
        .shows(&["Done: destroy 2, save 0, skip 1", "skip     CRITICAL"])
        .presses("Done\r")
        .expect("  destroy 2\r\n")
        .answer("destroy 2")
        .exits(0);
    assert!(sandbox.ids().into_keys().eq(["terraform_data.node[2]"]));
}

#[test]
fn thousands_fit_the_screen_and_an_interrupt_leaves_the_terminal_as_it_was() {
    let count = short_or_full(100, 3000);
    let sandbox = many(count);
    let terminal = sandbox
        .terminal("$TF apply -auto-approve >/dev/null")
        .shows(&["local terraform.tfstate", "CRITICAL", "review", "Your answer"])
        .types("review")
        .shows(&[
            "Type to search",
            &format!("Done: destroy {count}"),
            "CRITICAL terraform_data.node[2]",
        ])
        .presses(DOWN)
        .presses("node[99]")
        .shows(&["> ", "terraform_data.node[99]"]);
    // These keys keep the list drawing, and Ctrl-C is then a signal and no key.
    terminal.presses(&DOWN.repeat(20)).shows(&["> "]).control_c().exits(1);
    assert_eq!(sandbox.ids().len(), count);
}
