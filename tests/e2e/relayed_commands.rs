//! Which of the user's own commands go through the relay, and that nobody can tell.

use crate::relay::{WITNESS, assert_alike, relayed, requiring, was_relayed};
use crate::support::*;

/// Runs a line through tfguard and with the real binary, and says whether Terraform was given the relay's sockets.
#[track_caller]
fn is_relayed_unnoticed(sandbox: &Sandbox, line: &str) -> bool {
    let plain = sandbox.run(&line.replace('@', "$REAL"));
    let ran = sandbox.run(&format!("rm -rf $TFGUARD_HOME/cache; {}", line.replace('@', "$TF")));
    assert_alike(&ran, &plain, line);
    sandbox.run("ls $TFGUARD_HOME/cache/*").code == 0
}

#[test]
fn the_commands_that_only_read_print_what_they_print_without_the_relay() {
    let module = "variable \"length\" { type = number }\nresource \"random_pet\" \"name\" { length = var.length }\n\
        output \"name\" { value = random_pet.name.id }";
    let valid =
        "module \"pet\" {\n source = \"./pet\"\n length = 2\n}\nresource \"random_password\" \"db\" { length = 9 }";
    let broken = [
        "resource \"random_pasword\" \"a\" { length = 9 }",
        "resource \"random_id\" \"a\" { byte_lenght = 9 }",
        "data \"random_uuid\" \"a\" {}",
        "output \"a\" { value = random_password.db.reslt }",
        "resource \"rundom_pet\" \"a\" { provider = random }",
        "resource \"random_integer\" \"a\" { min = 1 ",
    ];
    for tool in old_and_new().into_iter().filter(|tool| *tool != OLDEST) {
        let sandbox = relayed(tool, &["random"], "");
        sandbox.write("pet/main.tf", &(requiring(&["random"]).replace(WITNESS, "") + module));
        sandbox.write("main.tf", &format!("{valid}\nresource \"random_uuid\" \"gone\" {{}}"));
        sandbox
            .run("rm .tfguard.toml; $REAL init && $REAL apply -auto-approve")
            .ok();
        sandbox.write("main.tf", valid);
        sandbox.run("$REAL plan -out=saved").ok();
        for line in [
            "@ validate -json",
            "@ plan -detailed-exitcode",
            "@ show",
            "TF_CLI_ARGS_show=-no-color @ show saved",
            "cd .. && @ -chdir=work state show -state=terraform.tfstate random_uuid.gone",
            "@ state show random_pet.absent",
        ] {
            assert!(is_relayed_unnoticed(&sandbox, line), "{line}");
        }
        for line in [
            "@ show terraform.tfstate",
            "@ show absent",
            "@ validate -nonsense",
            "@ plan -var-file=<(echo)",
        ] {
            assert!(!is_relayed_unnoticed(&sandbox, line), "{line}");
        }
        // `real_modules.rs` has misspelt types and arguments in the short run.
        for fault in short_or_full(&broken[4..], &broken) {
            sandbox.write("broken.tf", fault);
            for line in short_or_full(&["@ validate"][..], &["@ validate", "@ plan", "@ show"]) {
                is_relayed_unnoticed(&sandbox, line);
            }
        }
    }
}

#[test]
fn an_apply_is_relayed_only_if_it_touches_no_object() {
    for tool in both_or(TERRAFORM) {
        let sandbox = relayed(
            tool,
            &["null"],
            "resource \"null_resource\" \"a\" {\n provisioner \"local-exec\" { command = \"env > $TOP/seen\" }\n}",
        );
        sandbox.run("rm .tfguard.toml; $TF apply -auto-approve").ok();
        assert!(!sandbox.read("../seen").contains("TF_REATTACH_PROVIDERS"));
        sandbox.write("outputs.tf", "output \"id\" { value = null_resource.a.id }");
        sandbox.run("$REAL plan -out=saved && rm -r $TFGUARD_HOME/cache").ok();
        sandbox
            .run("$TF apply saved")
            .ok()
            .says("0 added, 0 changed, 0 destroyed")
            .never_says("tfguard");
        sandbox.run("ls $TFGUARD_HOME/cache/* && $REAL output id").ok();
        assert!(is_relayed_unnoticed(&sandbox, "@ apply -auto-approve"));
    }
}

#[test]
fn an_apply_that_imports_or_runs_an_action_is_not_relayed() {
    let sandbox = relayed(TERRAFORM, &["random", "local"], "");
    // With an argument that is not known yet, the witness is read during the apply.
    let late = sandbox
        .read("providers.tf")
        .replace("\"witness\"]", "\"witness\", timestamp()]");
    sandbox.write("providers.tf", &late);
    sandbox.run("$TF apply -auto-approve").ok();
    assert!(was_relayed(&sandbox));

    let import = "import {\n to = random_integer.a\n id = \"5,1,9\"\n}\nresource \"random_integer\" \"a\" {\n min = 1\n max = 9\n}";
    sandbox.write("main.tf", import);
    sandbox
        .run("$TF apply -auto-approve")
        .ok()
        .says("1 imported, 0 added, 0 changed");
    assert!(!was_relayed(&sandbox));

    sandbox.write(
        "action.tf",
        "action \"local_command\" \"a\" {\n config {\n command = \"bash\"\n arguments = [\"witness\"]\n }\n}",
    );
    sandbox
        .run("rm $TOP/starter; $TF apply -auto-approve -invoke=action.local_command.a")
        .ok();
    assert!(!was_relayed(&sandbox));
}
