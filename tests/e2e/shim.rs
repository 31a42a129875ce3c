//! Forwarding, and finding the real binary.

use crate::support::*;

#[test]
fn other_commands_replace_our_process_with_their_arguments_untouched() {
    let sandbox = Sandbox::new(any_release());
    sandbox.script("$TOP/bin/terraform", r#"echo $$; printf '%q ' "$@"; exit 42"#);
    let ran = sandbox
        .run(r#"echo $$; exec terraform plan "" $'\xff' 'a b' -v"#)
        .exits(42);
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert_eq!(lines, [lines[0], lines[0], r"plan '' $'\377' a\ b -v "]);
    assert_eq!(ran.stderr, "");
}

#[test]
fn every_copy_of_ourselves_is_skipped_and_with_no_real_binary_the_exit_code_is_127() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox
        .run("mkdir copy link && cp $SHIMS/tfguard copy/terraform && ln -s $SHIMS/tfguard link/terraform")
        .ok();
    sandbox
        .run("PATH=$PWD/copy:$PWD/link:$PATH terraform version")
        .ok()
        .says("Terraform v1.");
    sandbox
        .run("PATH=$PWD/copy:$PWD/link:$SHIMS terraform version")
        .exits(127)
        .says("TFGUARD_REAL");
    // Terragrunt goes by this to choose between the two.
    sandbox.run("tofu -version").exits(127);
}

#[test]
fn tfguard_real_names_the_binary() {
    let sandbox = Sandbox::new(any_release());
    sandbox
        .run(&format!("TFGUARD_REAL={} terraform version", TOFU.path().display()))
        .ok()
        .says("OpenTofu");
    sandbox
        .run("TFGUARD_REAL=/no/such terraform version")
        .exits(127)
        .says("/no/such");
    sandbox
        .run("TFGUARD_REAL=$SHIMS/terraform terraform version")
        .exits(127);
}

#[test]
fn a_wrapper_that_keeps_calling_back_with_new_arguments_is_stopped() {
    let sandbox = Sandbox::new(any_release());
    sandbox.script("$TOP/bin/terraform", r#"exec $SHIMS/terraform "$@" -no-color"#);
    sandbox.run("terraform version").exits(1).says("keeps calling back");
}

#[test]
fn an_apply_in_a_provisioner_is_guarded() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::about_to_destroy(tool);
        sandbox.write("outer/main.tf", "resource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" {\n command = \"cd .. && $TF apply -auto-approve\"\n }\n}");
        sandbox
            .stopped(1, "cd outer && $TF apply -auto-approve")
            .says("exit status 3");
    }
}

#[test]
fn tfguard_off_forwards_an_apply_with_one_line_and_a_log_entry() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    let ran = sandbox
        .run("TFGUARD_OFF=1 $TF apply -auto-approve")
        .ok()
        .says("1 destroyed");
    assert_eq!(ran.stderr.lines().count(), 1);
    assert_eq!(sandbox.log()[0]["event"], "off");
    assert_eq!(sandbox.run("TFGUARD_OFF=1 $TF output -json").ok().stderr, "");
}

#[test]
fn the_launchers_in_a_checkout_are_shims_too() {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.run(&format!("mkdir -p $TOP/checkout/target/release && cp -R {}/shims $TOP/checkout && cp {TFGUARD} $TOP/checkout/target/release", repository().display())).ok();
    sandbox.set("PATH", format!("{}:/usr/bin:/bin", any_release().bin().display()));
    sandbox.refused(". $TOP/checkout/shims/path.sh && terraform apply -auto-approve");
    sandbox.run(". $TOP/checkout/shims/path.sh && tfguard doctor").ok();
}
