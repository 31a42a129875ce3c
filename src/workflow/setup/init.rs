//! `tfguard init`: a starter policy for a repository.

use anyhow::{Result, ensure};

use crate::git::{self, Repository};
use crate::sys::{EXIT_REFUSED, Failure, FileKind, write_atomically};
use crate::ui::{Setup, Sharing};
use crate::workflow::host::Host;
use crate::workflow::policy_files;

const STARTER: &str = include_str!("starter.toml");

pub fn run(host: Host, yes: bool) -> Result<u8> {
    let here = host.context.cwd()?;
    // At the repository's root, it holds for every directory.
    let path = git::top(here).unwrap_or(here).join(policy_files::FILE_NAME);
    let shown = path.display();
    ensure!(
        path.symlink_metadata().is_err(),
        Failure::new(format!("{shown} is already there, and is left alone")).hint("`tfguard doctor` checks it")
    );
    if !yes && !host.agrees(Setup::AskToWritePolicy(&shown))? {
        host.note(Setup::PolicyNotWritten(&shown));
        return Ok(EXIT_REFUSED);
    }
    let repository = Repository::around(host.context, here);
    let remotes = repository
        .iter()
        .flat_map(Repository::remotes)
        .flatten()
        .collect::<Vec<_>>();
    let remote = remotes
        .iter()
        .find(|name| **name == "origin")
        .or(remotes.first())
        .copied();
    let mut is_shared = false;
    if let Some(remote) = remote {
        host.tell(Sharing::Offer(&remote))?;
        // `--yes` agrees to a file on this disk, and not to pushing anything.
        is_shared = !yes && host.agrees(Sharing::Ask(&remote))?;
    }
    let (mark, name) = (
        if is_shared { "" } else { "# " },
        toml::Value::from(remote.unwrap_or("origin")),
    );
    let text = format!("{STARTER}{mark}[team]\n{mark}remote = {name}\n");
    write_atomically(&path, text.as_bytes(), FileKind::New)?;
    host.tell(Setup::PolicyWritten(&shown))?;
    if remote.is_some() && !is_shared {
        host.tell(Sharing::HowToSwitchOn)?;
    }
    Ok(0)
}
