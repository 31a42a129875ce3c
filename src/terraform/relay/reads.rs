//! Caches the providers' replies to refreshes and data source reads, for later plans of the same root in this process.
//!
//! A call is answered from here only if its provider's configuration and the call itself are the same to the byte.
//! Nothing is written to disk.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::terraform::relay::grpc::{self, GrpcReply};

const READING_CALLS: [&str; 2] = ["/ReadResource", "/ReadDataSource"];
/// Replies that have not been used for this long, as during a prompt, are dropped. The cloud may have changed, and a
/// token that a data source returned may have expired.
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

pub type CallKey = [u8; 32];

#[derive(Default)]
pub struct Reads {
    replies: Mutex<Replies>,
    is_reuse_expected: AtomicBool,
}

#[derive(Default)]
struct Replies {
    by_call: HashMap<CallKey, GrpcReply>,
    last_used: Option<Instant>,
}

impl Reads {
    /// Notes that the command will plan more than once, which makes the relay worth it for small providers too.
    pub fn expect_reuse(&self) {
        self.is_reuse_expected.store(true, SeqCst);
    }

    pub fn is_reuse_expected(&self) -> bool {
        self.is_reuse_expected.load(SeqCst)
    }

    /// Returns what identifies a call, if it only reads. `configuration` is what its provider was configured with.
    pub fn key(provider: &str, configuration: &[u8], path: &str, body: &[u8]) -> Option<CallKey> {
        let digest = |hash: Sha256, part: &[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
        let parts = [provider.as_bytes(), configuration, path.as_bytes(), body];
        let only_reads = READING_CALLS.iter().any(|call| path.ends_with(call));
        only_reads.then(|| parts.into_iter().fold(Sha256::new(), digest).finalize().into())
    }

    pub fn get(&self, key: &CallKey) -> Option<GrpcReply> {
        self.replies().by_call.get(key).cloned()
    }

    /// Keeps the successful replies of a plan that has ended. Replies are not reused within a plan, since two blocks
    /// that make the same call may expect different answers. A call that did get different answers is not kept.
    pub fn keep(&self, answered: Vec<(CallKey, GrpcReply)>) {
        let mut replies = self.replies();
        let mut new: HashMap<CallKey, Option<GrpcReply>> = HashMap::default();
        for (key, reply) in answered {
            let is_alike = new
                .get(&key)
                .is_none_or(|other| other.as_ref().is_some_and(|other| other.message() == reply.message()));
            new.insert(
                key,
                Some(reply).filter(|reply| is_alike && reply.status() == Some(grpc::OK)),
            );
        }
        replies
            .by_call
            .extend(new.into_iter().filter_map(|(key, reply)| Some((key, reply?))));
        replies.last_used = Some(Instant::now());
    }

    pub fn forget_if_old(&self) {
        let mut replies = self.replies();
        if replies.last_used.is_some_and(|time| time.elapsed() > LONGEST_PAUSE) {
            *replies = Replies::default();
        }
    }

    fn replies(&self) -> MutexGuard<'_, Replies> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Prints only the type's name, because the replies hold secrets.
impl std::fmt::Debug for Reads {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Reads")
    }
}
