//! What differs on a Mac. On Linux, `support/as-macos.c` imitates its `/dev/fd` and its lack of `/proc`.

use crate::support::*;

const EARLIER: &str = "$HOME/Library/Application Support/tfguard";

/// `$MAC` starts a command as a Mac would.
fn on_a_mac(mut sandbox: Sandbox) -> Sandbox {
    if cfg!(target_os = "linux") {
        let source = repository().join("tests/e2e/support/as-macos.c");
        sandbox.run(&format!("cc -o $TOP/as-macos {}", source.display())).ok();
        sandbox.set("MAC", sandbox.top.join("as-macos").display());
    }
    sandbox
}

#[test]
fn each_of_several_roots_reads_the_whole_of_a_piped_var_file() {
    let sandbox = on_a_mac(Sandbox::new(any_release()));
    sandbox.deploy("variable \"n\" { default = 1 }\nresource \"terraform_data\" \"db\" { count = var.n }");
    sandbox
        .run("for root in a b c; do mkdir $root; cp main.tf terraform.tfstate $root; done")
        .ok();
    let reports = sandbox
        .run("$MAC tfguard check a b c --format json -- -var-file=<(echo 'n = 0')")
        .exits(3)
        .lines();
    assert_eq!(
        reports.iter().filter(|report| report["verdict"] == "refused").count(),
        3
    );
}

#[test]
fn a_wrapper_that_drops_descriptors_gets_named_files_which_go_when_the_run_ends() {
    let sandbox = on_a_mac(Sandbox::new(any_release()));
    sandbox.script(
        "$TOP/bin/$TF",
        r#"exec python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' "$REAL" "$@""#,
    );
    sandbox.write(
        "main.tf",
        "variable \"n\" {}\nresource \"terraform_data\" \"db\" { count = var.n }",
    );
    // The imitation ends with its command, so the wait for the files to go has to be a part of that.
    sandbox.script(
        "apply",
        "$TF apply -auto-approve -var-file=<(echo n = $1); code=$?\ntimeout 60 sh -c 'while [ \"$(ls -A $TMPDIR)\" ]; do sleep 0.1; done' && exit $code",
    );
    sandbox.run("$MAC ./apply 1").ok();
    sandbox.refused("$MAC ./apply 0");
}

#[test]
fn a_sigint_in_the_foreground_is_not_followed_by_a_second_signal() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.intercept(
        r#"if [ $1 = plan ]; then trap '' INT; trap 'touch second' TERM; kill -INT 0; sleep 2 & wait; exit 1; fi"#,
    );
    sandbox.terminal("$TF apply").exits(1);
    assert!(!sandbox.work.join("second").exists());
}

#[test]
fn a_locked_policy_holds_in_each_place_where_a_user_may_have_put_it() {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.set("XDG_CONFIG_HOME", sandbox.top.join("elsewhere").display());
    sandbox.write(
        "../locked",
        "locked = true\n[[rule]]\nmatch = ['terraform_data']\naccept = []",
    );
    for place in ["$HOME/.config/tfguard", "$XDG_CONFIG_HOME/tfguard", EARLIER] {
        sandbox
            .run(&format!("mkdir -p \"{place}\" && cp ../locked \"{place}/config.toml\""))
            .ok();
        sandbox.refused("TFGUARD_ALLOW='*' $TF apply -auto-approve");
        sandbox.run(&format!("rm -r \"{place}\"")).ok();
    }
}

#[test]
fn a_store_under_application_support_stays_in_use_but_gets_no_shims() {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.env.remove("TFGUARD_HOME");
    let only_a_policy = format!("mkdir -p \"{EARLIER}\" && touch \"{EARLIER}/config.toml\"");
    sandbox
        .run(&format!(
            "{only_a_policy} && tfguard backup && rm -r ~/.local/share/tfguard"
        ))
        .ok();
    sandbox.run(&format!("TFGUARD_HOME=\"{EARLIER}\" tfguard backup")).ok();
    sandbox
        .run("tfguard install && ~/.local/share/tfguard/bin/tfguard backups")
        .ok()
        .says("on request");
}

#[test]
fn homebrews_link_is_not_wrapped_and_a_link_whose_target_has_gone_is_put_back() {
    let sandbox = Sandbox::new(any_release());
    sandbox.run("mkdir Cellar old bin; ln -s $REAL Cellar/terraform; ln -s $REAL old/tofu; ln -s ../Cellar/terraform ../old/tofu bin").ok();
    sandbox
        .run("tfguard install --wrap bin/terraform")
        .exits(1)
        .says("Homebrew");
    sandbox
        .run(
            "tfguard install --wrap bin/tofu && rm -r old && tfguard uninstall && test -L bin/tofu -a -L bin/terraform",
        )
        .ok();
}

#[test]
fn doctor_says_that_a_windows_binary_is_unguarded() {
    let sandbox = Sandbox::new(any_release());
    sandbox.run("tfguard doctor").never_says("Windows");
    sandbox.script("$TOP/bin/terraform.exe", "");
    sandbox.run("tfguard doctor").says("terraform.exe is a Windows program");
}
