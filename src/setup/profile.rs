//! The lines in the shells' start-up files that put the shims first on PATH.
//!
//! One file is not enough. A login shell runs the system's profile, which sets PATH anew or reorders it, and a shell
//! that only runs a command skips most files. So the line goes last into the last file that each kind of shell reads.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::model::shell_word;
use crate::platform::{Context, FileKind, write_atomically};

const MARK: &str = " # added by tfguard install";
const KNOWN_SHELLS: [&str; 6] = ["bash", "zsh", "fish", "sh", "dash", "ksh"];

pub struct ShellProfile {
    pub path: PathBuf,
    pub line: String,
}

/// Returns the name of the user's login shell, if it is one that we know.
pub fn own_shell(context: &Context) -> Option<&'static str> {
    let shell = PathBuf::from(context.variable("SHELL")?);
    KNOWN_SHELLS.into_iter().find(|name| shell.ends_with(name))
}

/// Returns the profiles to edit, the user's own shell first. The login profiles are always included, because tools run
/// `bash -lc` and `sh -lc`.
pub fn all(context: &Context, directory: &Path) -> Vec<ShellProfile> {
    let (own, Some(base)) = (own_shell(context), context.user_directories()) else {
        return Vec::new();
    };
    let home = base.home_dir();
    let stated = |name: &str| context.set_variable(name).map(PathBuf::from);
    let zsh = stated("ZDOTDIR").unwrap_or(home.to_owned());
    let fish = stated("XDG_CONFIG_HOME")
        .unwrap_or(home.join(".config"))
        .join("fish/config.fish");
    let shells = [
        ("bash", vec![home.join(".bashrc")], sh_line(directory)),
        (
            "zsh",
            [".zshrc", ".zshenv", ".zlogin"].map(|name| zsh.join(name)).into(),
            sh_line(directory),
        ),
        ("fish", vec![fish], fish_line(directory)),
    ];
    let mut profiles = Vec::new();
    for (shell, paths, line) in shells {
        if Some(shell) == own || paths[0].exists() {
            let at = if Some(shell) == own { 0 } else { profiles.len() };
            profiles.splice(
                at..at,
                paths.into_iter().map(|path| ShellProfile {
                    path,
                    line: line.clone(),
                }),
            );
        }
    }
    // bash reads only the first of these that exists, and then skips `.profile`. So neither is created if it is
    // missing.
    let bash_login = [".bash_profile", ".bash_login"]
        .map(|name| home.join(name))
        .into_iter()
        .find(|path| path.exists());
    let logins = bash_login.into_iter().chain([home.join(".profile")]);
    profiles.extend(logins.map(|path| ShellProfile {
        path,
        line: sh_line(directory),
    }));
    profiles
}

impl ShellProfile {
    pub fn is_set_up(&self) -> bool {
        read(&self.path).is_ok_and(|bytes| {
            bytes
                .split(|&byte| byte == b'\n')
                .any(|line| line.starts_with(self.line.as_bytes()))
        })
    }

    /// Puts the PATH line at the end of the file, so that it wins over what version managers add before it.
    pub fn add(&self) -> Result<()> {
        let (old, line) = (read(&self.path)?, format!("{}{MARK}\n", self.line));
        let mut bytes = without_our_lines(&old);
        if !bytes.is_empty() && !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
        }
        // Many a `.bashrc` returns early without a terminal, as under `ssh HOST COMMAND`, so put the line at the top
        // too.
        if self.path.ends_with(".bashrc") && memchr::memmem::find(&bytes, b"return").is_some() {
            bytes.splice(0..0, line.bytes());
        }
        bytes.extend(line.bytes());
        if bytes == old {
            return Ok(());
        }
        self.path.parent().map(fs::create_dir_all).transpose()?;
        write(&self.path, &bytes)
    }
}

fn fish_line(directory: &Path) -> String {
    let quoted = directory.to_string_lossy().replace('\\', r"\\").replace('\'', r"\'");
    format!("set -gx PATH '{quoted}' $PATH")
}

pub fn sh_line(directory: &Path) -> String {
    format!("export PATH={}:\"$PATH\"", shell_word(directory))
}

pub fn remove_from(path: &Path) -> Result<()> {
    let (bytes, kept) = read(path).map(|bytes| (bytes.len(), without_our_lines(&bytes)))?;
    if kept.len() == bytes {
        Ok(())
    } else {
        write(path, &kept)
    }
}

fn without_our_lines(bytes: &[u8]) -> Vec<u8> {
    bytes
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|line| !line.trim_ascii_end().ends_with(MARK.as_bytes()))
        .flatten()
        .copied()
        .collect()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => Ok(read?),
    }
}

/// Writes a profile, creating it first if need be: it is often a link into a dotfiles repository, and may dangle.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if !path.exists() {
        fs::write(path, "")?;
    }
    write_atomically(path, bytes, FileKind::Existing)
}
