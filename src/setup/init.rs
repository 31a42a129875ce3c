//! `tfguard init`: a starter policy for a repository.

use anyhow::{Result, ensure};

use crate::model::{Failure, some_of};
use crate::platform::{EXIT_REFUSED, FileKind, Repository, git, write_atomically};
use crate::policy::policy_files;
use crate::setup::proposal;
use crate::terraform::Host;

const STARTER: &str = include_str!("starter.toml");

pub fn run(host: Host, yes: bool) -> Result<u8> {
    let here = host.context.cwd()?;
    // The policy goes at the top of the repository, where it applies to every directory.
    let path = git::top(here).unwrap_or(here).join(policy_files::FILE_NAME);
    let shown = path.display();
    ensure!(
        path.symlink_metadata().is_err(),
        Failure::new(format!("{shown} is already there, and is left alone")).hint("`tfguard doctor` checks it")
    );
    let proposals = proposal::under(&path.with_file_name(""));
    if !proposals.is_empty() {
        host.tell(format!(
            "The policy will declare these environments: {}.",
            some_of(proposals.keys(), 20)
        ))?;
    }
    if !yes
        && !host.agrees(format!(
            "Write {shown}, which lets objects that hold nothing, such as triggers, pass without consent?"
        ))?
    {
        host.note(format!(
            "{shown} was not written. To write it, agree in a terminal or pass --yes."
        ));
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
        host.tell(format!("tfguard can keep the team's record under refs/tfguard/ on {remote}. Each apply then pushes who ran it, on which machine and why, the names of the state, its directory, its account, its var-files and what was destroyed, counts, the branch, commit and plan ids, and short hashes of the code. It never pushes a value, a backup or a report."))?;
        // `--yes` only agrees to writing the policy file. Pushing to the remote always needs an answer at the prompt.
        is_shared = !yes && host.agrees(format!("Keep the record on {remote}?"))?;
    }
    let (mark, name) = (
        if is_shared { "" } else { "# " },
        toml::Value::from(remote.unwrap_or("origin")),
    );
    let starter = STARTER.replace("ENVIRONMENTS\n", &proposal::as_toml(&proposals));
    let text = format!("{starter}{mark}[team]\n{mark}remote = {name}\n");
    write_atomically(&path, text.as_bytes(), FileKind::New)?;
    host.tell(format!(
        "Wrote {shown}. Its comments show more rules. Commit it for your team."
    ))?;
    if remote.is_some() && !is_shared {
        host.tell("To switch the team's record on, take the # off the two lines of [team] in that file.")?;
    }
    Ok(0)
}
