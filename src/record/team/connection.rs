//! Reads one state's record from the remote, and adds to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;

use crate::core::Policy;
use crate::model::sha256_hex;
use crate::platform::{
    Clock, Context, Mirror, NewCommit, Remote, Repository, Scratch, Store, Update, git, interrupt, parse_record,
    record_bytes,
};
use crate::record::log::Destination;
use crate::record::memory::StateRecord;
use crate::record::team::layout::{self, EVENTS, OUTCOMES, RECORD};
use crate::record::team::unsent::Unsent;
use crate::terraform::Workdir;

/// How long a command waits for a fetch.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// A push or a second fetch gets longer, because the remote has answered once, and so is known to be up.
const PATIENCE_FOR_A_PUSH: Duration = Duration::from_secs(15);

/// Maps each ref's name to its commit.
type Tips = BTreeMap<String, String>;

pub struct Connection {
    mirror: Mirror,
    destination: Destination,
    /// The key that release 0.3.0 gave this state, if it differs. The records under it are fetched and merged in too.
    former_key: Option<String>,
    /// The record as the remote has it.
    pub record: StateRecord,
    tips: Tips,
    _scratch: Scratch,
}

/// Returns the team's git remote, or `None` if the policy names none.
pub fn remote_for(context: &Context, directory: &Path, policy: &Policy) -> Option<Result<Remote>> {
    let name = policy.team_remote.as_ref()?;
    let repository = Repository::around(context, directory).context("this directory is in no git repository");
    Some(repository.and_then(|repository| Remote::named(repository, name)))
}

/// Returns where this state's records are to be sent, or `None` if the policy names no remote or there is no
/// repository. If `remote` is `None`, this clone's id stands in for the remote's key.
pub fn destination(root: &Workdir, policy: &Policy, remote: Option<&Remote>) -> Option<Destination> {
    let top = git::top(root.home()).filter(|_| policy.team_remote.is_some())?;
    let clone = sha256_hex(format!("{:?}", (top, git::birth_of(top))))[..16].to_owned();
    Some(Destination {
        remote: remote.map_or(&clone, |remote| &remote.key).clone(),
        clone,
        state_key: root.state_name().team_key(),
        top: top.to_owned(),
    })
}

pub fn within(limit: Duration) -> impl Fn() -> bool {
    let start = Instant::now();
    move || start.elapsed() > limit || interrupt::check().is_err()
}

impl Connection {
    pub fn open(
        store: &Store,
        remote: Remote,
        destination: Destination,
        former_key: Option<String>,
        is_time_up: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let scratch = store.scratch()?;
        let mirror = Mirror::open(remote, scratch.path())?;
        let mut connection = Self {
            mirror,
            destination,
            former_key,
            record: StateRecord::default(),
            tips: Tips::new(),
            _scratch: scratch,
        };
        connection.fetch(is_time_up)?;
        Ok(connection)
    }

    pub fn remote(&self) -> &Remote {
        &self.mirror.remote
    }

    /// Returns the record at each ref of each state.
    pub fn all_records(&self) -> Result<Vec<StateRecord>> {
        Ok(read(&self.mirror, &[layout::STATES.to_owned()], &within(PATIENCE_FOR_A_PUSH))?.1)
    }

    /// Marks these approvals as used, by pushing the record to the state's `main` ref. If two runs race, only one can
    /// advance that ref. The loser merges what the winner pushed and tries again, or fails if both used the same
    /// approval.
    pub fn claim(&mut self, record: &mut StateRecord, tokens: &BTreeSet<String>) -> Result<()> {
        let (main, is_time_up) = (layout::main(&self.destination.state_key), within(PATIENCE_FOR_A_PUSH));
        loop {
            let parents = self.tips.values().unique().cloned().collect_vec();
            let id = self
                .mirror
                .commit(&[commit(&parents, record, &[])?], Clock::default().now().as_second())?
                .concat();
            let update = Update::Advance {
                name: main.clone(),
                commit: id.clone(),
            };
            let Err(turned_down) = self.mirror.push(&[update], &is_time_up)? else {
                self.tips.insert(main, id);
                self.record.attempts = record.attempts.clone();
                return Ok(());
            };
            let (tips, before) = (self.tips.clone(), self.record.clone());
            self.fetch(&is_time_up)?;
            ensure!(tips != self.tips, turned_down);
            ensure!(
                self.record.uses_of(tokens) == before.uses_of(tokens),
                "another run has just used this approval"
            );
            *record = self.record.clone().merged(record.clone());
        }
    }

    fn fetch(&mut self, is_time_up: &dyn Fn() -> bool) -> Result<()> {
        let keys = [&self.destination.state_key].into_iter().chain(&self.former_key);
        let (tips, records) = read(
            &self.mirror,
            &keys.map(|key| layout::of_state(key)).collect_vec(),
            is_time_up,
        )?;
        (self.tips, self.record) = (
            tips,
            records.into_iter().fold(StateRecord::default(), StateRecord::merged),
        );
        Ok(())
    }

    pub fn send(&self, record: &StateRecord, unsent: &[Unsent]) -> Result<()> {
        let own_key = self.destination.state_key.clone();
        let mut by_state = unsent
            .iter()
            .into_group_map_by(|unsent| unsent.destination.state_key.clone());
        let own = by_state.remove(&own_key).unwrap_or_default();
        let parents = self.tips.values().unique().cloned().collect_vec();
        let mut commits = vec![commit(&parents, record, &own)?];
        // Unsent entries of other states are pushed to new refs, so that the `main` refs of those states need not be
        // fetched first.
        let others = by_state.into_iter().collect_vec();
        for (_, unsent) in &others {
            commits.push(commit(&[], &merged(StateRecord::default(), unsent), unsent)?);
        }
        let ids = self.mirror.commit(&commits, Clock::default().now().as_second())?;
        let (id, other_ids) = ids.split_first().context("git has made no commit")?;
        let beside = |key: &str, id: &String| (layout::of_state(key) + id, id.clone());
        let extras = others
            .iter()
            .zip(other_ids)
            .map(|((key, _), id)| beside(key, id))
            .collect_vec();

        let is_time_up = within(PATIENCE_FOR_A_PUSH);
        let push = |name: &str| {
            let own = Update::Advance {
                name: name.to_owned(),
                commit: id.clone(),
            };
            let extras = extras
                .iter()
                .cloned()
                .map(|(name, commit)| Update::Replace { name, commit });
            self.mirror
                .push(&[own].into_iter().chain(extras).collect_vec(), &is_time_up)
        };
        let main = layout::main(&own_key);
        if push(&main)?.is_err() {
            push(&beside(&own_key, id).0)??;
        }
        unsent.iter().for_each(Unsent::mark_as_sent);
        // This state's refs other than `main` are deleted only now that their commits are parents of a pushed commit.
        let taken_in = self
            .tips
            .keys()
            .filter(|tip| **tip != main)
            .cloned()
            .map(Update::Delete)
            .collect_vec();
        if !taken_in.is_empty() {
            self.mirror.push(&taken_in, &is_time_up).ok();
        }

        Ok(())
    }
}

pub fn merged(record: StateRecord, unsent: &[&Unsent]) -> StateRecord {
    let additions = unsent.iter().filter_map(|unsent| unsent.record.clone());
    let in_order = additions.sorted_by_key(|record| record.code.last().map(|apply| apply.time));
    in_order.fold(record, StateRecord::merged)
}

/// Fetches the refs under the prefixes, and returns them with the record at each.
fn read(mirror: &Mirror, prefixes: &[String], is_time_up: &dyn Fn() -> bool) -> Result<(Tips, Vec<StateRecord>)> {
    mirror.fetch(prefixes, false, is_time_up)?;
    let tips: Tips = prefixes
        .iter()
        .map(|prefix| mirror.refs(prefix))
        .flatten_ok()
        .try_collect()?;
    let files = mirror.files(&tips.values().cloned().collect_vec(), RECORD)?;
    let parse = |(name, file): (&String, Option<Vec<u8>>)| {
        let record = file
            .with_context(|| format!("it has no {RECORD}"))
            .and_then(|file| parse_record(&file));
        record.with_context(|| format!("cannot read {name}"))
    };
    let records = tips.keys().zip(files).map(parse).try_collect()?;
    Ok((tips, records))
}

fn commit<'a>(parents: &'a [String], record: &StateRecord, unsent: &[&Unsent]) -> Result<NewCommit<'a>> {
    let events = unsent
        .iter()
        .filter_map(|unsent| unsent.event.as_ref())
        .sorted_by_key(|event| event.time);
    let lines: String = events
        .map(|event| event.to_json().map(|line| line + "\n"))
        .try_collect()?;
    let settlements = unsent.iter().flat_map(|unsent| &unsent.settlement);
    let outcomes: String = settlements
        .map(|settlement| settlement.to_json().map(|line| line + "\n"))
        .try_collect()?;
    Ok(NewCommit {
        parents,
        files: vec![
            (RECORD, record_bytes(record)?),
            (EVENTS, lines.into()),
            (OUTCOMES, outcomes.into()),
        ],
    })
}
