//! Install, doctor and uninstall.

use crate::support::*;

fn fresh(shell: &str) -> Sandbox {
    let mut sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.env.remove("TFGUARD_HOME");
    sandbox.set("PATH", format!("{}:/usr/bin:/bin", TERRAFORM.bin().display()));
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
    sandbox.run("$BUILT doctor").exits(1).says("comes first on PATH, not the shim");

    sandbox.terminal("$BUILT install").expect("[y/N]").types("y").exits(0);
    sandbox.run(". ~/.bashrc && tfguard install --yes && tfguard doctor && ! command -v tofu").ok();
    assert_eq!(sandbox.read("../home/.bashrc").lines().count(), 2);
    sandbox.refused(". ~/.bashrc && tfguard backup && terraform apply -auto-approve");

    sandbox.run(". ~/.bashrc && tfguard uninstall").ok();
    assert_eq!(sandbox.read("../home/.bashrc"), "alias ll='ls -l'\n");
    sandbox
        .run("$BUILT backups && test -z \"$(find ~ -name terraform -o -name tfguard -type f)\"")
        .ok()
        .says("on request");
    sandbox.run("$BUILT uninstall --purge && $BUILT backups").ok().says("no backups");
}

#[test]
fn each_shell_gets_a_line_in_its_own_syntax() {
    for (shell, profile, line) in
        [("/bin/zsh", ".zshrc", r"it'\''s here':"), ("/usr/bin/fish", ".config/fish/config.fish", r"it\'s here' $PATH")]
    {
        let sandbox = fresh(shell);
        sandbox.run("$BUILT install --yes --dir \"it's here\"").ok();
        assert!(sandbox.read(&format!("../home/{profile}")).contains(line));
        sandbox.run(&format!("$BUILT completions $(basename {shell})")).ok().says("adopt-triggers");
    }
}

#[test]
fn a_real_binary_is_never_overwritten() {
    let sandbox = fresh("/bin/bash");
    sandbox.write("tools/terraform", "the real one");
    sandbox.run("$BUILT install --dir tools").exits(1).says("left alone");
    sandbox.run("$BUILT uninstall").ok();
    assert_eq!(sandbox.read("tools/terraform"), "the real one");
}
