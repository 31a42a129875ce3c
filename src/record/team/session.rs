//! The team's record during one command. It is fetched while the plan runs, and added to just before Terraform applies.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use itertools::Itertools;

use crate::core::Policy;
use crate::platform::{Remote, Repository, Store};
use crate::record::log::Destination;
use crate::record::memory::StateRecord;
use crate::record::team::connection::{self, Connection, PATIENCE, destination, remote_for, within};
use crate::terraform::{Host, Workdir};

const PAUSE: Duration = Duration::from_millis(2);

/// A command's access to the team's record. Without `[team]` in the policy, its methods do nothing.
#[derive(Default)]
pub struct Team {
    remote_name: String,
    destination: Option<Destination>,
    link: RefCell<RemoteLink>,
}

#[derive(Default)]
enum RemoteLink {
    #[default]
    Off,
    Fetching(Fetch),
    Open(Box<Connection>),
    /// The first field is the cause of the failure, until it has been reported. The second is the record as it was read
    /// before the failure.
    Failed(Option<Error>, Box<StateRecord>),
}

/// A fetch that runs in the background. Dropping it stops git, and removes what was fetched.
struct Fetch {
    thread: Option<JoinHandle<Result<Connection>>>,
    is_given_up: Arc<AtomicBool>,
}

impl Team {
    /// Starts the fetch in the background, and returns at once.
    pub fn fetch(store: &Store, root: &Workdir, policy: &Policy) -> Self {
        let mut team = Self {
            remote_name: policy.team_remote.clone().unwrap_or_default(),
            ..Self::default()
        };
        let Some(remote) = remote_for(root.context(), root.home(), policy) else {
            return team;
        };
        team.destination = destination(root, policy, remote.as_ref().ok());
        let former_key = root
            .place()
            .released_location()
            .map(|location| location.state_name().team_key());
        let former_key = former_key.filter(|key| *key != root.state_name().team_key());
        team.link = RefCell::new(match remote {
            Ok(remote) => RemoteLink::Fetching(Fetch::start(
                store.clone(),
                team.destination.clone().unwrap_or_default(),
                former_key,
                remote,
            )),
            Err(why) => RemoteLink::Failed(Some(why), Box::default()),
        });
        team
    }

    /// Makes a `Team` that contacts no remote. Events that are logged meanwhile are sent by the next command that
    /// contacts the remote.
    pub fn offline(root: &Workdir, policy: &Policy) -> Self {
        Self {
            destination: destination(root, policy, None),
            ..Self::default()
        }
    }

    pub fn is_on(&self) -> bool {
        !matches!(*self.link.borrow(), RemoteLink::Off)
    }

    /// Returns as much of the record as could be fetched, merged with what this machine has yet to send.
    pub fn record(&self, host: Host) -> StateRecord {
        let fetched = self.with_connection(host, |connection| Ok(connection.record.clone()));
        let fetched = match &*self.link.borrow() {
            RemoteLink::Failed(_, read_before) => (**read_before).clone(),
            _ => fetched.unwrap_or_default(),
        };
        let unsent = self.destination.iter().flat_map(|own| {
            let all = host.store.unsent(own).into_iter();
            all.filter(|unsent| unsent.destination.state_key == own.state_key)
        });
        connection::merged(fetched, &unsent.collect_vec().iter().collect_vec())
    }

    pub fn has_failed(&self) -> bool {
        matches!(*self.link.borrow(), RemoteLink::Failed(..))
    }

    /// True if the record was fetched. If it was not, somebody may have applied newer code, so this checkout's code
    /// must not be recorded as the newest.
    pub fn was_read(&self) -> bool {
        matches!(*self.link.borrow(), RemoteLink::Open(_))
    }

    pub fn destination(&self) -> Option<&Destination> {
        self.destination.as_ref()
    }

    /// Fetches the record of every state. A failure is reported as for any other use of the remote.
    pub fn all_records(&self, host: Host) -> Vec<StateRecord> {
        self.with_connection(host, |connection| connection.all_records())
            .unwrap_or_default()
    }

    /// Lets a shallow or partial clone read more history from the remote. Returns `None` if the remote is out of reach.
    pub fn complete(&self, host: Host, clone: &Repository, commits: usize) -> Option<Result<Repository>> {
        self.with_connection(host, |connection| {
            Ok(connection.remote().complete(clone, commits, Instant::now() + PATIENCE))
        })
    }

    /// Tells the team that these approvals are in use. The approvals may be used only if this returns true, as it
    /// always does without a team's record.
    pub fn claim(&self, host: Host, record: &mut StateRecord, tokens: &BTreeSet<String>) -> bool {
        !self.is_on()
            || self
                .with_connection(host, |connection| connection.claim(record, tokens))
                .is_some()
    }

    /// Pushes the record if it has changed, and whatever else this machine has yet to send. That ends the connection.
    pub fn send(&self, host: Host, record: &StateRecord) {
        self.with_connection(host, |connection| self.push(host.store, connection, record));
        // The connection is dropped here, because no destructor runs once Terraform has replaced this process.
        self.link.take();
    }

    pub fn send_quietly(&self, store: &Store, record: &StateRecord) {
        if let RemoteLink::Open(connection) = self.link.take() {
            self.push(store, &connection, record).ok();
        }
    }

    fn push(&self, store: &Store, connection: &Connection, record: &StateRecord) -> Result<()> {
        let unsent = self
            .destination
            .as_ref()
            .map(|own| store.unsent(own))
            .unwrap_or_default();
        let is_known = *record == connection.record || !record.knows_the_state();
        if is_known && unsent.is_empty() {
            Ok(())
        } else {
            connection.send(record, &unsent)
        }
    }

    /// Runs `work` on the connection. The first failure prints one warning, and the remote is left alone after that.
    fn with_connection<T>(&self, host: Host, work: impl FnOnce(&mut Connection) -> Result<T>) -> Option<T> {
        let (mut link, mut result) = (self.link.borrow_mut(), None);

        if let RemoteLink::Fetching(fetch) = &mut *link {
            *link = match fetch.wait() {
                Ok(connection) => RemoteLink::Open(Box::new(connection)),
                Err(why) => RemoteLink::Failed(Some(why), Box::default()),
            };
        }
        if let RemoteLink::Open(connection) = &mut *link {
            match work(connection) {
                Ok(done) => result = Some(done),
                Err(why) => *link = RemoteLink::Failed(Some(why), Box::new(connection.record.clone())),
            }
        }
        if let RemoteLink::Failed(why, _) = &mut *link
            && let Some(why) = why.take()
        {
            host.note(format!(
                "going on without the team's record on {} ({why:#}). What is to be added is sent next time.",
                self.remote_name
            ));
        }
        result
    }
}

impl Fetch {
    fn start(store: Store, destination: Destination, former_key: Option<String>, remote: Remote) -> Self {
        let is_given_up = Arc::<AtomicBool>::default();
        let flag = is_given_up.clone();
        let open = move || {
            Connection::open(&store, remote, destination, former_key, &|| {
                flag.load(Ordering::Relaxed)
            })
        };
        Self {
            thread: Some(thread::spawn(open)),
            is_given_up,
        }
    }

    fn wait(&mut self) -> Result<Connection> {
        let is_time_up = within(PATIENCE);
        while self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) && !is_time_up() {
            thread::sleep(PAUSE);
        }
        self.stop().unwrap_or_else(|| Err(Error::msg("the fetch broke off")))
    }

    fn stop(&mut self) -> Option<Result<Connection>> {
        self.is_given_up.store(true, Ordering::Relaxed);
        self.thread.take()?.join().ok()
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.stop();
    }
}
