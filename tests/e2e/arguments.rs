//! No spelling gets round the gate, and none applies that did not before.

use crate::spellings::samples;
use crate::support::*;

#[test]
fn every_spelling_that_applies_is_guarded() {
    let lines = [
        r#"$TF "" apply -auto-approve"#,
        r#"$TF apply -auto-approve """#,
        "$TF apply --auto-approve=T",
        "$TF apply -- saved",
        "$TF apply saved -no-color",
        "$TF apply -destroy saved",
        "$TF apply -parallelism -no-color 2 -auto-approve",
        "COMP_LINE= $TF apply -auto-approve",
        "TF_CLI_ARGS='apply -auto-approve' $TF",
        "TF_CLI_ARGS_='destroy -auto-approve' $TF",
        "TF_CLI_ARGS_apply=saved $TF apply",
        "TF_CLI_ARGS=apply $TF -- saved",
        "cp saved 'my plan' && TF_CLI_ARGS=apply $TF 'my plan'",
        "TF_CLI_ARGS_apply='-destroy -target=terraform_data.web' $TF apply -auto-approve",
        "TF_CLI_ARGS='-auto-approve; -help' $TF apply",
        "TF_CLI_ARGS='-input=false -lock=false -parallelism=2 -auto-approve' $TF apply",
        "TF_CLI_ARGS_plan=-target=terraform_data.web TF_CLI_ARGS_show=-help $TF apply -auto-approve",
    ];
    for tool in both_or(TOFU) {
        let sandbox = Sandbox::about_to_destroy(tool);
        sandbox.run("$TF plan -out=saved").ok();
        lines.iter().for_each(|line| drop(sandbox.refused(line)));
        if tool == TOFU {
            sandbox.refused("$TF apply saved -concise");
        }
    }
}

#[test]
fn every_spelling_that_does_not_apply_gets_terraforms_own_answer() {
    let lines = [
        "$TF apply -auto-approve -help",
        "$TF -help apply -auto-approve",
        "$TF apply -auto-approve -- -v",
        "TF_CLI_ARGS=-version $TF apply -auto-approve",
        "COMP_LINE='terraform app' $TF apply -auto-approve",
        "$TF apply -auto-approve -out=x",
        "$TF apply -auto-approve -detailed-exitcode",
        "$TF apply -auto-approve=yes",
        "$TF apply -auto-approve -state",
        "$TF apply saved -auto-approve",
        "$TF destroy -force",
        "$TF destroy -destroy -auto-approve",
        "$TF -auto-approve apply",
        "$TF -- apply -auto-approve",
        "$TF -chdir=. -chdir=. apply -auto-approve",
        "$TF -chdir . destroy -auto-approve",
        "$TF --chdir=. destroy -auto-approve",
        "$TF -no-color destroy -auto-approve",
        "$TF destroy -chdir=. -auto-approve",
        "TF_CLI_ARGS=-chdir=. $TF apply -auto-approve -help",
    ];
    for tool in both_or(TERRAFORM) {
        let mut sandbox = Sandbox::about_to_destroy(tool);
        sandbox.run("$TF plan -out=saved").ok();
        sandbox.set("TFGUARD_ALLOW", "*");
        for line in lines {
            let native = sandbox.run(&line.replace("$TF", "$REAL"));
            let wrapped = sandbox.stopped(native.code, line);
            assert_eq!(wrapped.stderr, native.stderr, "{line}");
        }
        for line in [
            "TF_CLI_ARGS='a(b' $TF apply",
            "$TF destroy saved",
            "$TF apply -auto-approve false",
            "$TF apply -auto-approve --no-color",
            "$TF apply -auto-approve .",
        ] {
            sandbox.stopped(1, line);
        }
    }
}

#[test]
fn the_command_line_of_0_13_keeps_its_meaning() {
    let sandbox = Sandbox::new(OLDEST);
    sandbox.write("sub/main.tf", &[PROVIDERS, &null("a", "1")].concat());
    sandbox.run("$TF init sub && $TF apply -auto-approve sub").ok();
    sandbox
        .refused("$TF destroy -force sub")
        .says("you asked for a destroy");
    sandbox.stopped(1, "TFGUARD_ALLOW='*' $TF apply -destroy -auto-approve");
    sandbox.stopped(1, "TFGUARD_ALLOW='*' $TF apply -auto-approve ''");
    sandbox
        .run("TFGUARD_ALLOW='*' $TF destroy -force sub")
        .ok()
        .says("1 destroyed");
}

#[test]
fn each_flag_goes_to_its_step_and_one_never_seen_goes_to_both() {
    let sandbox = Sandbox::new(TERRAFORM);
    sandbox.write("main.tf", &data("a", "1"));
    sandbox.intercept(r#"echo "$* $TF_CLI_ARGS" | sed 's,/\(proc\|dev\)/[^ ]*,PLAN,;s,/[^ ]*/.tfguard-[^ ]*,PLAN,' >> calls; for word; do shift; [[ $word = *novel* ]] || set -- "$@" "$word"; done"#);
    sandbox
        .run("TF_CLI_ARGS=-lock=false $TF apply -novel -novel-too novel-value -auto-approve -refresh=false -backup=-")
        .ok();
    let calls = "plan -out=PLAN -lock=false -novel -novel-too novel-value -refresh=false \nshow -json PLAN \napply -lock=false -novel -novel-too novel-value -backup=- -- PLAN \n";
    assert_eq!(sandbox.read("calls"), calls);
}

#[test]
fn a_sample_of_spellings_is_refused_exactly_where_the_real_binary_destroys() {
    let mut sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.run("$TF plan -out=saved").ok();
    let (state, mut destroying) = (sandbox.read("terraform.tfstate"), 0);
    let count = short_or_full(12, 120);
    for spelling in samples(count) {
        sandbox.set("TF_CLI_ARGS", &spelling.general);
        sandbox.set("TF_CLI_ARGS_apply", &spelling.specific);
        let line = spelling
            .arguments
            .iter()
            .map(|word| format!(" '{word}'"))
            .collect::<String>();
        let wrapped = sandbox.run(&format!("echo yes | $TF {line}"));
        assert_eq!(sandbox.read("terraform.tfstate"), state, "{spelling:?}");
        let native = sandbox.run(&format!("echo yes | $REAL {line}"));
        let destroys = !sandbox.read("terraform.tfstate").contains("orders");
        assert_eq!(
            wrapped.code,
            if destroys { 3 } else { native.code },
            "{spelling:?}\n{wrapped:?}\n{native:?}"
        );
        destroying += usize::from(destroys);
        sandbox.write("terraform.tfstate", &state);
    }
    assert!(
        (count / 4..count * 11 / 12).contains(&destroying),
        "the sample is lopsided: {destroying}"
    );
}

#[test]
fn planning_flags_shape_the_plan_and_state_flags_reach_the_apply() {
    let sandbox = Sandbox::about_to_destroy(TOFU);
    sandbox.stopped(
        0,
        "$TF apply -auto-approve -exclude=terraform_data.db -state-out=out -backup=- && test -s out",
    );
    sandbox
        .refused("$TF apply -auto-approve -exclude terraform_data.db -replace terraform_data.web")
        .says("with -replace");
}

#[test]
fn an_invoked_action_asks_terraforms_question_and_runs() {
    let sandbox = Sandbox::new(TERRAFORM);
    let action = "action \"local_command\" \"touch\" {\n config {\n command = \"touch\"\n arguments = [\"ran\"]\n }\n}";
    sandbox.deploy(&(PROVIDERS.replace("null", "local") + action));
    let line = "echo no | $TF apply -invoke=action.local_command.touch";
    assert_eq!(sandbox.run(line).exits(1), sandbox.run(&line.replace("$TF", "$REAL")));
    sandbox
        .run(&format!("{} && test -e ran", line.replace("no", "yes")))
        .ok();
}

/// No release with OpenTofu 1.13's parser can be had yet, so a script gives its spellings to the real 1.11.
const NEW_PARSER: &str = r#"
[ "${*: -1}" != version ] || { echo "OpenTofu v1.13.0"; exit; }
words=() chdir=()
eval "set -- $TF_CLI_ARGS \"\$@\""; unset TF_CLI_ARGS
while [ $# -gt 0 ]; do
  case $1 in
    -chdir | --chdir) chdir=("-chdir=$2"); shift ;;
    -chdir=* | --chdir=*) chdir=("-chdir=${1#*=}") ;;
    -novel) shift ;;
    -no-color) ;;
    " destroy") words+=(destroy) ;;
    *) words+=("$1") ;;
  esac
  shift
done
set -- "${chdir[@]}" "${words[@]}""#;

#[test]
fn the_spellings_of_a_newer_parser_are_guarded_or_inert() {
    let sandbox = Sandbox::about_to_destroy(TOFU);
    sandbox.intercept(NEW_PARSER);
    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = [\"terraform_data.db\"]\nmessage = \"Its own policy.\"",
    );
    sandbox.run("$TF plan -out=saved").ok();
    for words in [
        "-chdir work destroy -auto-approve",
        "--chdir work apply -auto-approve",
        "-no-color --chdir=work apply saved",
        "destroy -auto-approve -chdir work",
    ] {
        sandbox
            .refused(&format!("cd .. && $TF {words}"))
            .says("Its own policy.");
    }
    for line in [
        "$TF -novel value destroy -auto-approve",
        "$TF ' destroy' -auto-approve",
        "TF_CLI_ARGS='-chdir . destroy -auto-approve' $TF",
        "TF_CLI_ARGS=apply $TF saved",
    ] {
        let before = sandbox.ids();
        sandbox
            .run(&format!("echo yes | {line}"))
            .says("cannot be read for certain");
        assert_eq!(sandbox.ids(), before, "{line}");
    }
    sandbox
        .run("cd .. && $TF -chdir work state list")
        .ok()
        .says("terraform_data.db");
    sandbox
        .run("cd .. && TFGUARD_ALLOW='*' $TF -chdir work apply -auto-approve")
        .ok()
        .says("1 destroyed");
}
