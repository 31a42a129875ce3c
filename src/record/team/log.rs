//! Uses the team's record as a whole: reads its events for `log`, and tests access to it for `doctor`.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::platform::{Clock, Mirror, NewCommit, Remote, Store, Update, while_showing};
use crate::record::log::{Entry, Settlement};
use crate::record::team::connection::{PATIENCE, within};
use crate::record::team::layout::{EVENTS, OUTCOMES, STATES, TRIAL};
use crate::terraform::Host;

/// This limit is long because the first fetch brings every event there is.
const PATIENCE_FOR_ALL: Duration = Duration::from_secs(120);

/// Returns the team's events and outcomes, with directories relative to the repository's root.
/// If the remote is out of reach, it returns those of the last fetch.
pub fn events(host: Host, remote: Remote) -> Result<(Vec<Entry>, Vec<Settlement>)> {
    let (directory, _lock) = host.store.mirror(&remote.key)?;
    let mirror = Mirror::open(remote, &directory)?;
    let fetch = || mirror.fetch(&[STATES.to_owned()], true, &within(PATIENCE_FOR_ALL));
    if let Err(why) = while_showing("fetching the team's log", fetch) {
        host.note(format!(
            "the team's log could not be fetched ({why:#}), so its newest events are missing."
        ));
    }
    let commits = mirror.all_commits(STATES)?;
    let outcomes = mirror.files(&commits, OUTCOMES)?;
    let files = mirror.files(&commits, EVENTS)?;
    let lines = files
        .iter()
        .flatten()
        .flat_map(|file| file.split(|&byte| byte == b'\n'));
    let (mut events, mut unread) = (Vec::new(), 0);
    for line in lines.filter(|line| !line.is_empty()) {
        match Entry::from_json(line) {
            Ok(event) if event.directory.is_empty() => events.push(Entry {
                directory: ".".into(),
                ..event
            }),
            Ok(event) => events.push(event),
            Err(_) => unread += 1,
        }
    }
    if unread > 0 {
        host.note(format!(
            "{unread} of the team's events cannot be read. They are damaged, or need a newer tfguard."
        ));
    }
    Ok((
        events,
        outcomes
            .iter()
            .flatten()
            .flat_map(|file| Settlement::all_in(file))
            .collect(),
    ))
}

/// Tests the remote with a real push, because the server applies its rules only to a real push.
/// The outer error is a failure to read, and the inner one a failure to write.
pub fn try_out(store: &Store, remote: Remote) -> Result<Result<()>> {
    let scratch = store.scratch()?;
    let mirror = Mirror::open(remote, scratch.path())?;
    let read = || {
        mirror.fetch(&[TRIAL.to_owned()], false, &within(PATIENCE))?;
        mirror.refs(TRIAL)
    };
    read()?;
    let write = || {
        let empty = NewCommit {
            parents: &[],
            files: Vec::new(),
        };
        let commit = mirror.commit(&[empty], Clock::default().now().as_second())?.concat();
        mirror.push(
            &[Update::Replace {
                name: TRIAL.to_owned(),
                commit,
            }],
            &within(PATIENCE),
        )?
    };
    if let Err(why) = write() {
        return Ok(Err(why));
    }
    let found = read();
    mirror.push(&[Update::Delete(TRIAL.to_owned())], &within(PATIENCE)).ok();
    ensure!(
        !found?.is_empty(),
        "the server takes the refs under refs/tfguard/, but does not list them"
    );
    Ok(Ok(()))
}
