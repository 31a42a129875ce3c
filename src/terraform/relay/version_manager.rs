//! Tells a version manager's `terraform` from any other wrapper, by what the file holds.
//!
//! A version manager only picks a binary and may set variables, in the same way for every subcommand. Other wrappers
//! can do anything.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;
use memchr::memmem;

use crate::model::wildcard_match;
use crate::platform::{Store, decode, version_of};

/// Each string identifies one manager's executable: the first is in tenv's Go build information, the second is mise's
/// URL.
const SIGNS_IN_A_PROGRAM: [&str; 2] = ["path\tgithub.com/tofuutils/tenv", "github.com/jdx/mise"];

pub fn is_one(store: &Store, path: &Path) -> Result<bool> {
    let real = fs::canonicalize(path)?;
    let answer = store.cached_or(&format!("manager {}", version_of(&real)?), || {
        let bytes = fs::read(&real)?;
        let is_one = if bytes.starts_with(b"#!") {
            is_a_managers_script(&decode(&bytes), &real)
        } else {
            SIGNS_IN_A_PROGRAM
                .iter()
                .any(|sign| memmem::find(&bytes, sign.as_bytes()).is_some())
        };
        Ok(vec![is_one.into()])
    })?;
    Ok(answer == [1])
}

/// Recognises a manager's script. asdf's is a single command. The script of tfenv or tofuenv lies beside the manager's
/// `libexec` folder, and its last command names the manager.
fn is_a_managers_script(text: &str, real: &Path) -> bool {
    let commands: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let is_of = |name: &str, last: &str| {
        last.contains(name) && real.with_file_name(format!("../libexec/{name}-exec")).is_file()
    };
    match commands[..] {
        [only] => wildcard_match(r#"exec *asdf exec "*" "$@"*"#, only),
        [.., last] => is_of("tfenv", last) || is_of("tofuenv", last),
        [] => false,
    }
}
