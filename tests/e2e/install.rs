//! Install, doctor and uninstall.

use crate::support::*;

fn fresh(shell: &str) -> Sandbox {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.env.remove("TFGUARD_HOME");
    sandbox.set("PATH", format!("{}:/usr/bin:/bin", any_release().bin().display()));
    sandbox.set("SHELL", shell);
    sandbox.set("BUILT", TFGUARD);
    sandbox
}

#[test]
fn install_can_be_repeated_and_uninstall_undoes_it() {
    let sandbox = fresh("/bin/bash");
    sandbox.write("../home/.bashrc", "alias ll='ls -l'\n");
    sandbox.run("$BUILT doctor").exits(1).says("there is no shim");
    sandbox.run("$BUILT install").ok().says("No profile was changed");
    sandbox.terminal("$BUILT install").expect("[y/N]").types("").exits(0);
    assert_eq!(sandbox.read("../home/.bashrc"), "alias ll='ls -l'\n");
    sandbox
        .run("$BUILT doctor")
        .exits(1)
        .says("comes first on PATH, not the shim");

    sandbox.terminal("$BUILT install").expect("[y/N]").types("y").exits(0);
    sandbox
        .run(". ~/.bashrc && tfguard install --yes && tfguard doctor && ! command -v tofu")
        .ok();
    assert_eq!(sandbox.read("../home/.bashrc").lines().count(), 2);
    sandbox.refused(". ~/.bashrc && tfguard backup && terraform apply -auto-approve");

    sandbox.run(". ~/.bashrc && tfguard uninstall").ok();
    assert_eq!(sandbox.read("../home/.bashrc"), "alias ll='ls -l'\n");
    sandbox
        .run("$BUILT backups && test -z \"$(find ~ -name terraform -o -name tfguard -type f)\"")
        .ok()
        .says("on request");
    sandbox
        .run("$BUILT uninstall --purge && $BUILT backups")
        .ok()
        .says("no backups");
}

#[test]
fn every_way_of_starting_each_shell_is_guarded_and_doctor_sees_one_that_is_not() {
    // Each file puts the real binary first, as a version manager or the system's profile does.
    let (real, early_return) = (
        "export PATH=${REAL%/*}:$PATH\n",
        "case $- in *i*) ;; *) return;; esac\n",
    );
    for (shell, last_file, starts) in [
        (
            "bash",
            ".bash_profile",
            &["bash -lc", "bash -ic", "BASH_ENV=~/.bashrc bash -c"][..],
        ),
        (
            "zsh",
            ".zlogin",
            &["zsh -c", "zsh -lc", "zsh -ic", "zsh -lic", "bash -lc"],
        ),
        ("fish", ".config/fish/config.fish", &["fish -c", "fish -lc", "sh -lc"]),
    ] {
        let mut sandbox = fresh(shell);
        sandbox.add_to_path(&[Tool("zsh-5.9"), Tool("fish-4.6.0")]);
        let manager = if shell == "fish" {
            "set -gx PATH (dirname $REAL) $PATH\n"
        } else {
            real
        };
        sandbox.write("../home/.bashrc", &format!("{early_return}{real}"));
        sandbox.write("../home/.profile", real);
        sandbox.write(&format!("../home/{last_file}"), manager);
        let profiles = "cd; for file in .bash* .profile .z{shrc,shenv,login} .config/fish/config.fish; do ! [ -e $file ] || tail -v $file; done";
        let before = sandbox.run(profiles).stdout;

        let install = "$BUILT install --yes --dir \"it's here\"";
        sandbox.run(install).ok();
        for start in starts {
            sandbox.refused(&format!("{start} 'terraform apply -auto-approve'"));
        }
        let doctor = format!("{} 'tfguard doctor'", starts[1]);
        sandbox
            .run(&doctor)
            .ok()
            .says(&format!("`{shell} -l -c`"))
            .never_says("WARNING");
        sandbox.write("line", manager);
        sandbox
            .run(&format!(
                "cat line >> ~/{last_file}; PATH=\"$PWD/it's here:$PATH\" tfguard doctor"
            ))
            .exits(1)
            .says(&format!("PROBLEM `{shell} -l -c`"));
        sandbox.run(&format!("{install} && {doctor}")).ok();

        sandbox
            .run(&format!("$BUILT uninstall && sed -i '$d' ~/{last_file}"))
            .ok();
        assert_eq!(sandbox.run(profiles).stdout, before);
        sandbox
            .run(&format!("$BUILT completions {shell}"))
            .ok()
            .says("adopt-triggers");
    }
}

#[test]
fn doctor_names_the_command_that_covers_cron() {
    let mut sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.set(
        "PATH",
        sandbox.env["PATH"].replace(&format!(":{}", any_release().bin().display()), ""),
    );
    let wrap = sandbox
        .run("cp $REAL $TOP/bin && tfguard doctor")
        .ok()
        .says("cron, an IDE")
        .suggestion("--wrap");
    sandbox.run(&wrap).ok();
    sandbox.refused("env -i HOME=$HOME CHECKPOINT_DISABLE=1 PATH=$TOP/bin:/bin sh -c 'terraform apply -auto-approve'");
    sandbox
        .run("TFGUARD_HOME=$TOP/another-user tfguard doctor")
        .ok()
        .never_says(&wrap);
}

#[test]
fn a_real_binary_is_never_overwritten() {
    let sandbox = fresh("/bin/bash");
    sandbox.write("tools/terraform", "the real one");
    sandbox.run("$BUILT install --dir tools").exits(1).says("left alone");
    sandbox.run("$BUILT uninstall").ok();
    assert_eq!(sandbox.read("tools/terraform"), "the real one");
}

#[test]
fn in_a_shared_home_only_what_tfguard_made_is_removed() {
    let sandbox = Sandbox::about_to_destroy(any_release());
    sandbox.write(".tfguard.toml", "[backup]\nkeep = 1");
    sandbox.run("tfguard backup").ok();
    let state_directory = sandbox.run("ls $TFGUARD_HOME/backups").ok().stdout.trim().to_owned();
    let mut theirs = vec![
        "backups/db/dump.sql".to_owned(),
        "backups/db/index.json".to_owned(),
        format!("backups/{state_directory}/keep-this.tfstate"),
        "bin/tool".to_owned(),
        "permits/parking.json".to_owned(),
        "refusals/letter.json".to_owned(),
        "scratch/.tmpABCDEF/draft".to_owned(),
        "scratch/my-notes/todo".to_owned(),
    ];
    theirs
        .iter()
        .for_each(|name| sandbox.write(&format!("../store/{name}"), "theirs"));

    sandbox
        .run("cd $TFGUARD_HOME &&  echo '{\"theirs\":1}' >> log.jsonl")
        .ok();
    sandbox
        .run("touch -d '2001-01-01' $TFGUARD_HOME/refusals/letter.json")
        .ok();

    let refusal = sandbox.refused("tfguard doctor; $TF apply -auto-approve");
    assert_eq!(
        sandbox
            .run(&format!("{} && tfguard backups", refusal.explained("backup --for")))
            .ok()
            .stderr,
        ""
    );
    sandbox.run("tfguard uninstall --purge").ok();
    let left = sandbox
        .run("cd $TFGUARD_HOME && find * -type f ! -name lock | LC_ALL=C sort")
        .ok()
        .stdout;
    theirs.push("log.jsonl".to_owned());
    theirs.sort();
    assert_eq!(left.lines().collect::<Vec<_>>(), theirs);
    assert_eq!(sandbox.read("../store/log.jsonl"), "{\"theirs\":1}\n");
}

#[test]
fn another_file_named_tfguard_is_neither_replaced_nor_removed() {
    let sandbox = fresh("/bin/bash");
    sandbox
        .run("$BUILT install --dir tools && rm tools/tfguard && echo theirs > tools/tfguard")
        .ok();
    sandbox.run("$BUILT install --dir tools").exits(1).says("left alone");
    sandbox.run("$BUILT uninstall").ok();
    assert_eq!(sandbox.read("tools/tfguard"), "theirs\n");
}

#[test]
fn the_script_installs_an_archive_by_path_or_url_only_if_its_checksum_matches() {
    let mut sandbox = fresh("/bin/bash");
    sandbox.set("INSTALL", repository().join("install.sh").display());
    // Packing the binary itself takes seconds, and `scripts/try-release` does that.
    sandbox.script("dist/tfguard-0/tfguard", "exec $BUILT \"$@\"");
    let pack = "cd dist && tar -cz tfguard-0 > a.tar.gz && sha256sum a.tar.gz > sums";
    sandbox.run(pack).ok();
    let server = Server::files(&sandbox.work.join("dist"));
    let url = format!("http://127.0.0.1:{}/a.tar.gz", server.port);

    sandbox
        .run("$INSTALL dist/a.tar.gz")
        .exits(1)
        .says("cannot be verified");
    sandbox
        .run(&format!("$INSTALL {url} --yes --sha256 00"))
        .exits(1)
        .says("does not match its checksum");
    sandbox
        .run("cd dist && mv sums SHA256SUMS && cp a.tar.gz b.tar.gz && $INSTALL b.tar.gz")
        .exits(1)
        .says("does not list b.tar.gz");
    assert_eq!(sandbox.run("ls -A ~").stdout, "");

    for (source, directory) in [(&*url, "by-url"), ("dist/a.tar.gz", "by-path")] {
        sandbox.run(&format!("$INSTALL {source} --dir {directory}")).ok();
        sandbox.refused(&format!("PATH=$PWD/{directory}:$PATH terraform apply -auto-approve"));
    }
    assert_eq!(sandbox.run("ls -A $TMPDIR").stdout, "");
    sandbox
        .run("echo >> dist/a.tar.gz && $INSTALL dist/a.tar.gz")
        .exits(1)
        .says("does not match its checksum");
}

#[test]
fn a_packaged_tfguard_is_linked_so_that_its_upgrades_arrive() {
    let sandbox = fresh("/bin/bash");
    sandbox
        .run("$BUILT install --dir shims && install -D $BUILT usr/bin/tfguard && usr/bin/tfguard install --dir shims")
        .ok();
    sandbox.run("test shims/tfguard -ef usr/bin/tfguard").ok();
    sandbox.refused("PATH=$PWD/shims:$PATH terraform apply -auto-approve");
    sandbox
        .run("shims/tfguard uninstall && test -x usr/bin/tfguard && rmdir shims")
        .ok();
    sandbox
        .run("$BUILT man-pages . && cat tfguard.1 tfguard-restore.1")
        .ok()
        .says(r"tfguard\-approve(1)")
        .says(r"[ID] [\-\- <PLAN_ARGS>...]");
}

#[test]
fn login_shells_are_set_up_where_no_shell_is_named() {
    let sandbox = fresh("");
    sandbox.write("../home/.profile", "PATH=${REAL%/*}:$PATH");
    sandbox.run("env -u SHELL $BUILT install --yes").ok();
    sandbox.refused("bash -lc 'terraform apply -auto-approve'");
}
