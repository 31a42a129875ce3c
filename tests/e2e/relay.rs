//! The provider relay changes nothing but the time: each plan is made through it and by the real binary, and compared.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::*;

/// Its program notes who started the provider, and then runs `$TOP/hook`.
pub const WITNESS: &str = r#"data "external" "witness" { program = ["bash", "witness"] }"#;
const WITNESS_SCRIPT: &str = r#"echo $PPID > $TOP/provider; env > $TOP/env
ps -o args= -p $(ps -o ppid= -p $PPID) > $TOP/starter
[ ! -e $TOP/hook ] || . $TOP/hook
echo {}"#;

pub fn requiring(providers: &[&str]) -> String {
    let entry = |name: &&str| format!("{name} = {{ source = \"registry.terraform.io/hashicorp/{name}\" }}\n");
    let entries: String = ["external"].iter().chain(providers).map(entry).collect();
    format!("terraform {{\n required_providers {{\n{entries}}}\n}}\n{WITNESS}\n")
}

pub fn relayed(tool: Tool, providers: &[&str], configuration: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(tool);
    sandbox.set("TFGUARD_SCHEMA_CACHE", "always");
    sandbox.write(".tfguard.toml", "[plan]\nreport = true\n");
    sandbox.write("witness", WITNESS_SCRIPT);
    sandbox.write("providers.tf", &requiring(providers));
    sandbox.write("main.tf", configuration);
    sandbox.run("$REAL init").ok();
    sandbox
}

pub fn was_relayed(sandbox: &Sandbox) -> bool {
    !sandbox.read("../starter").contains(".tools")
}

/// Objects are refreshed in any order, and take any time. Early releases also show modules in any order.
fn steady(output: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = output
        .lines()
        .map(|line| line.split(" after ").next().unwrap())
        .map(|line| line.trim_start_matches("\x1b[0m").trim_end_matches("\x1b[0m"))
        .collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn assert_alike(ran: &Ran, plain: &Ran, what: &str) {
    assert_eq!(
        (ran.code, steady(&ran.stdout), steady(&ran.stderr)),
        (plain.code, steady(&plain.stdout), steady(&plain.stderr)),
        "{what}"
    );
}

/// Returns what the run through tfguard printed.
#[track_caller]
pub fn compare(sandbox: &Sandbox) -> Ran {
    let plan = |binary: &str| {
        let ran = sandbox.run(&format!(
            "rm -f saved $TOP/starter; {binary} plan -out=saved -detailed-exitcode"
        ));
        let shown = sandbox.run("$REAL show -json saved").stdout;
        let mut saved: serde_json::Value = serde_json::from_str(&shown).unwrap_or_default();
        saved["timestamp"] = 0.into();
        saved["relevant_attributes"]
            .as_array_mut()
            .into_iter()
            .for_each(|list| list.sort_by_key(|entry| entry.to_string()));
        (ran, saved)
    };
    let ((plain, expected), (ran, found)) = (plan("$REAL"), plan("$TF"));
    let own_words = ran.stderr.find("\ntfguard: ").unwrap_or(ran.stderr.len());
    assert_eq!(
        (ran.code, steady(&ran.stdout), &ran.stderr[..own_words]),
        (plain.code, steady(&plain.stdout), &*plain.stderr)
    );
    assert_eq!(found, expected);
    ran
}

#[track_caller]
fn assert_providers_end(sandbox: &Sandbox) {
    let state = || sandbox.run("ps -o stat= -p $(cat $TOP/provider)").stdout;
    wait_for(|| state().is_empty() || state().starts_with('Z'));
}

#[test]
fn two_aliases_do_not_mix() {
    let cluster = Server::cluster();
    let alias = |name: &str, version: &str, after: &str| {
        format!(
            r#"provider "kubernetes" {{
              alias = "{name}"
              host  = "http://127.0.0.1:{}/v{version}"
            }}
            data "kubernetes_server_version" "{name}" {{
              provider   = kubernetes.{name}
              depends_on = [{after}]
            }}
            output "{name}" {{ value = data.kubernetes_server_version.{name}.version }}
            "#,
            cluster.port
        )
    };
    // The last one reads after both have been configured, so one shared process would give it the other's answer.
    let again = "data \"kubernetes_server_version\" \"again\" {\n provider = kubernetes.a\n depends_on = [data.kubernetes_server_version.b]\n}\n\
        output \"again\" { value = data.kubernetes_server_version.again.version }";
    for tool in both_or(TOFU) {
        let mut sandbox = relayed(
            tool,
            &["kubernetes"],
            &[
                alias("a", "1.1.0", ""),
                alias("b", "2.2.0", "data.kubernetes_server_version.a"),
                again.into(),
            ]
            .concat(),
        );
        sandbox.env.remove("TFGUARD_SCHEMA_CACHE");
        compare(&sandbox).says("again = \"1.1.0\"").says("= \"2.2.0\"");
        assert!(was_relayed(&sandbox));
    }
}

#[test]
fn every_way_to_name_a_type_gives_the_same_plan() {
    let before = [
        null("old", "a"),
        "resource \"random_pet\" \"only_in_the_state\" {}\n".into(),
    ]
    .concat();
    let after = r#"
        resource "terraform_data" "new" {}
        moved {
          from = null_resource.old
          to   = terraform_data.new
        }
        import {
          to = random_integer.imported
          id = "5,1,9"
        }
        resource "random_integer" "imported" {
          min = 1
          max = 9
        }
        ephemeral "random_password" "passing" { length = 8 }
        output "function" { value = provider::local::direxists(".") }
    "#;
    let moto = Server::moto();
    for tool in short_or_full(both_or(TERRAFORM), vec![Tool("terraform-1.10.3"), TERRAFORM, TOFU]) {
        let mut sandbox = relayed(tool, &["null", "random", "local"], &before);
        if tool == TOFU {
            moto.back(&mut sandbox, "relayed", true);
        }
        sandbox.run("$REAL init && $REAL apply -auto-approve").ok();
        sandbox.write("main.tf", after);
        compare(&sandbox)
            .exits(2)
            .says("1 to import")
            .says("this plan destroys");
        assert!(was_relayed(&sandbox));
        // A Terraform that the provider starts must not find our sockets.
        assert!(!sandbox.read("../env").contains("TF_REATTACH"));
        sandbox
            .run("TFGUARD_ALLOW='*' $TF apply -auto-approve")
            .ok()
            .says("1 imported");
        assert_providers_end(&sandbox);
        assert_eq!(sandbox.run("ls -A $TMPDIR").stdout, "");

        sandbox.write("main.tf", "resource \"random_pett\" \"misspelt\" {}");
        compare(&sandbox).says("Did you mean \"random_pet\"");
    }
}

#[test]
fn each_release_is_relayed_or_left_alone() {
    for tool in matrix() {
        let sandbox = relayed(tool, &["null"], &null("a", "1"));
        sandbox.run("$REAL apply -auto-approve").ok();
        sandbox.write("main.tf", &null("b", "1"));
        sandbox.run("tfguard check").exits(3).says("null_resource.a");
        assert_eq!(
            sandbox.read("../starter").starts_with("tfguard"),
            tool != OLDEST,
            "{tool:?}"
        );
    }
}

#[test]
fn a_provider_that_dies_fails_the_plan_as_it_would_have() {
    for tool in both_or(TOFU) {
        let sandbox = relayed(tool, &[], "");
        sandbox.write("../hook", "cat $TOP/starter >> $TOP/starters; kill -KILL $PPID");
        // A bare Terraform says either this or "Request cancelled", whichever it notices first, so the two are not compared.
        sandbox
            .run("$TF plan")
            .exits(1)
            .says("Plugin did not respond")
            .says("data.external.witness");
        assert!(!sandbox.read("../starters").lines().next().unwrap().contains(".tools"));
    }
}

#[test]
fn an_upgraded_provider_gets_its_own_schema_and_a_tampered_one_never_starts() {
    for tool in both_or(TERRAFORM) {
        let pinned = |version: &str| {
            requiring(&["random"]).replace("random\" }", &format!("random\", version = \"{version}\" }}"))
        };
        let sandbox = relayed(tool, &[], "");
        sandbox.write("providers.tf", &pinned("~> 3.8.0"));
        sandbox.run("$REAL init").ok();
        compare(&sandbox).ok();
        // This type is new in 3.9.
        sandbox.write(
            "main.tf",
            "ephemeral \"random_bytes\" \"a\" { length = 4 }\nresource \"random_pet\" \"b\" {}",
        );
        sandbox.write("providers.tf", &pinned(">= 3.9"));
        compare(&sandbox).exits(1).says("Inconsistent dependency lock file");
        sandbox
            .run("$REAL init -upgrade && cp -RL .terraform copy && rm -r .terraform && mv copy .terraform")
            .ok();
        compare(&sandbox).exits(2);
        assert!(was_relayed(&sandbox));

        let program = "$(find .terraform -name 'terraform-provider-random*3.9*')";
        sandbox.run(&format!("file={program}; cp -p $file $TOP/was; printf x | dd of=$file bs=1 seek=9000000 conv=notrunc; touch -r $TOP/was $file")).ok();
        compare(&sandbox).exits(1).says("checksums");
        sandbox
            .run("tfguard doctor")
            .says("random does not match the lock file");
    }
}

#[test]
fn an_interrupt_or_a_kill_leaves_no_provider_and_no_lock() {
    for tool in both_or(TOFU) {
        let sandbox = relayed(tool, &[], &data("a", "1"));
        sandbox.write("../hook", "touch $TOP/waiting; exec sleep 20");
        let line = "rm -f $TOP/waiting; exec $TF apply -auto-approve";
        for is_killed in [false, true] {
            let mut command = sandbox.command(line);
            let mut child = command
                .process_group(0)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let pid = Pid::from_raw(child.id() as i32);
            wait_for(|| std::fs::remove_file(sandbox.top.join("waiting")).is_ok());
            if is_killed {
                kill(pid, Signal::SIGKILL)
            } else {
                killpg(pid, Signal::SIGINT)
            }
            .unwrap();
            assert_eq!(child.wait().unwrap().code(), (!is_killed).then_some(1));
            assert_providers_end(&sandbox);
            wait_for(|| !sandbox.work.join(".terraform.tfstate.lock.info").exists());
            assert!(was_relayed(&sandbox) && sandbox.ids().is_empty());
            killpg(pid, Signal::SIGKILL).ok();
        }
    }
}

#[test]
#[ignore = "takes more than ten seconds"]
fn each_doubt_means_the_plain_way_and_doctor_names_it() {
    let sandbox = relayed(TERRAFORM, &[], "");
    sandbox.script("$TOP/wrapper/terraform", "ACCOUNT=other exec $REAL \"$@\"");
    sandbox.script("$TOP/bin/asdf", "export ACCOUNT=other $EXTRA; shift 2; $REAL \"$@\"");
    sandbox.script(
        "$TOP/.asdf/shims/terraform",
        "# asdf-plugin: terraform 1\nexec asdf exec \"terraform\" \"$@\"",
    );
    sandbox.script(
        "$TOP/mise/shims/terraform",
        "[ $1 != plan ] || export ACCOUNT=other\nexec $REAL \"$@\"",
    );
    sandbox
        .run("sed 's/^provider_installation {/&\\n dev_overrides {}/' $TF_CLI_CONFIG_FILE > $TOP/rc")
        .ok();
    let manager = "TFGUARD_REAL=$TOP/.asdf/shims/terraform";
    for (setting, reason) in [
        ("TFGUARD_SCHEMA_CACHE=0", "TFGUARD_SCHEMA_CACHE=0 is set"),
        ("TFGUARD_SCHEMA_CACHE=", "its providers are small"),
        ("TF_LOG=error", "TF_LOG is set"),
        ("TF_REATTACH_PROVIDERS={}", "TF_REATTACH_PROVIDERS is set"),
        ("TF_CLI_CONFIG_FILE=$TOP/rc", "has dev_overrides"),
        ("TFGUARD_REAL=$TOP/wrapper/terraform", "is a wrapper"),
        ("TFGUARD_REAL=$TOP/mise/shims/terraform", "is a wrapper"),
        (&format!("{manager} EXTRA=TF_WORKSPACE=default"), "sets TF_WORKSPACE"),
    ] {
        sandbox
            .run(&format!("export {setting}; $TF plan && tfguard doctor"))
            .ok()
            .says(reason);
        assert!(!was_relayed(&sandbox), "{setting}");
    }
    sandbox
        .run(&format!("export {manager}; $TF plan && tfguard doctor"))
        .ok()
        .says("are in use here, for external");
    assert!(was_relayed(&sandbox) && sandbox.read("../env").contains("ACCOUNT=other"));
}

#[test]
fn the_cache_is_shared_by_parallel_runs_mends_itself_and_holds_no_secret() {
    let mut sandbox = relayed(TERRAFORM, &["null"], &null("a", "1"));
    sandbox.set("SOME_TOKEN", "hunter2");
    // `wait -n` would lose count of jobs that end together.
    let checks = "for n in 1 2 3; do tfguard check -- -lock=false & jobs+=\" $!\"; done
                  for job in $jobs; do wait $job || exit; done";
    let contents = || {
        sandbox
            .run("cd $TFGUARD_HOME/cache && cksum *.cached | cut -d' ' -f2-")
            .ok()
            .stdout
    };
    sandbox.run(checks).ok();
    let whole = contents();
    sandbox.run("grep -r hunter2 $TFGUARD_HOME").exits(1);
    sandbox
        .run(&format!("truncate -s -9 $TFGUARD_HOME/cache/*.cached; {checks}"))
        .ok();
    assert!(was_relayed(&sandbox) && contents() == whole);
    sandbox.run("SOME_BETA=true tfguard check").ok();
    assert_eq!(contents().lines().count(), whole.lines().count() + 2);
}

fn aliases(count: usize) -> String {
    let alias = |n| {
        format!(
            "provider \"null\" {{ alias = \"p{n}\" }}\nresource \"null_resource\" \"r{n}\" {{ provider = null.p{n} }}\n"
        )
    };
    (0..count).map(alias).collect()
}

#[test]
fn many_aliases_are_relayed_within_the_limit_on_open_files_and_run_plainly_past_it() {
    for (count, is_relayed) in [(11, true), (short_or_full(16, 40), false)] {
        let sandbox = relayed(TERRAFORM, &["null"], &aliases(count));
        sandbox.run("$REAL apply -auto-approve").ok();
        sandbox
            .refused("ulimit -n 256; $TF destroy -auto-approve")
            .says(&format!("destroys {count} objects"));
        assert_eq!(was_relayed(&sandbox), is_relayed);
    }
}

#[test]
fn a_destroy_holds_one_process_for_each_configuration() {
    let alias = |n| {
        format!(
            "provider \"kubernetes\" {{\n alias = \"p{n}\"\n host = \"http://127.0.0.1:1/{}\"\n}}\n",
            n % 2
        )
    };
    let cluster = Server::cluster();
    let read = |n| format!("data \"kubernetes_server_version\" \"v{n}\" {{ provider = kubernetes.p{n} }}\n");
    let text: String = (0..4)
        .map(|n| alias(n).replace(":1/", &format!(":{}/v1.0.", cluster.port)) + &read(n))
        .collect();
    let sandbox = relayed(TERRAFORM, &["kubernetes"], &(text + &data("a", "1")));
    sandbox.run("$REAL apply -auto-approve && tfguard check").ok();
    let count = "$TF destroy -auto-approve >/dev/null 2>&1 & while kill -0 $!; do pgrep -c -P $! -f provider-kubernetes; done | sort -n | tail -1";
    assert_eq!(sandbox.run(count).stdout, "2\n");
}

/// Only Linux can lower the limits of a running process.
#[cfg(target_os = "linux")]
#[test]
fn the_pid_that_terraform_may_kill_is_not_tfguards_and_a_failed_accept_is_survived() {
    let sandbox = relayed(TERRAFORM, &["null"], &null("a", "1"));
    // It runs while the plan does, and connects once while tfguard can open no more files.
    sandbox.write(
        "../hook",
        r#"guard=$(ps -o ppid= -p $PPID | xargs); plan=$(pgrep -P $guard -f 'terraform plan')
        grep -az ^TF_REATTACH /proc/$plan/environ | cut -d= -f2- > $TOP/attach; echo $guard > $TOP/guard
        python3 $TOP/starve.py $guard $TOP/attach"#,
    );
    sandbox.write("../starve.py", "import json, resource, socket, sys, time\n\
        pid, limit = int(sys.argv[1]), resource.RLIMIT_NOFILE\n\
        was = resource.prlimit(pid, limit, (3, resource.getrlimit(limit)[1]))\n\
        for provider in json.JSONDecoder().raw_decode(open(sys.argv[2]).read())[0].values():\n    socket.socket(socket.AF_UNIX).connect(provider['Addr']['String'])\n\
        time.sleep(0.3)\nresource.prlimit(pid, limit, was)\nopen(sys.argv[2] + 'ed', 'w')\n");
    sandbox.run("$REAL apply -auto-approve -target=null_resource.a").ok();
    sandbox.refused("$TF destroy -auto-approve").says("destroys 1 object");
    let attached = sandbox.read("../attach");
    assert!(sandbox.top.join("attached").exists() && attached.contains("\"Pid\":"));
    assert!(!attached.contains(&format!("\"Pid\":{},", sandbox.read("../guard").trim())));
}

#[test]
fn providers_get_what_the_s3_backend_sets_inside_terraform() {
    let moto = Server::moto();
    for tool in short_or_full(vec![TERRAFORM], vec![Tool("terraform-1.10.3"), TERRAFORM, TOFU]) {
        let mut sandbox = relayed(tool, &[], "");
        moto.back(&mut sandbox, tool.0, false);
        // The backend has its keys and skips the metadata service, so nothing looks for it.
        sandbox.env.remove("AWS_EC2_METADATA_DISABLED");
        let setting = |binary: &str| {
            sandbox
                .run(&format!("{binary} plan >/dev/null; grep ^AWS_EC2 $TOP/env"))
                .stdout
        };
        sandbox.run("$REAL init").ok();
        assert_eq!(
            [setting("$REAL"), setting("$TF")],
            ["AWS_EC2_METADATA_DISABLED=true\n"; 2]
        );
        assert!(was_relayed(&sandbox));
    }
}

#[test]
fn a_source_in_another_encoding_keeps_its_types() {
    let sandbox = relayed(TERRAFORM, &["random"], "");
    sandbox
        .run(r#"printf '# Ren\xe9\nresource "random_pet" "a" {}\n' > main.tf"#)
        .ok();
    compare(&sandbox).exits(2);
    assert!(was_relayed(&sandbox));
}
