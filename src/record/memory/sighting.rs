//! One reading of a state. A saved plan contains the state that it was made from, so `state pull` is seldom needed.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::core::Plan;
use crate::record::memory::contents::{Contents, hash_lineage};
use crate::record::memory::record::StateRecord;
use crate::record::memory::witness;
use crate::terraform::{Host, SavedPlan, State, StateDocument, StateStamp, Workdir};

pub struct StateSighting {
    /// The lineage is empty where there is no state.
    pub stamp: StateStamp,
    document: StateDocument,
    was_never_written: bool,
    last_changed: Option<Timestamp>,
}

impl StateSighting {
    /// Reads the state that a plan was made from. Returns `None` if the user has no right to read the state. In that
    /// case a remote backend says that there is no state, though the plan found one.
    pub fn with_a_plan(
        host: Host,
        root: &Workdir,
        saved: &SavedPlan,
        plan: &Plan,
        record: &StateRecord,
    ) -> Result<Option<Self>> {
        // The copy of the state inside a saved plan cannot always be used. The plan's moves and imports are already
        // made in it, and a plan file that the user gave may be older than the record.
        let is_as_stored = plan.pending_moves.is_empty() && plan.counts().import == 0;
        let is_usable = |stamp: &StateStamp| {
            is_as_stored && (!saved.is_users || root.local_state.is_none() && follows(stamp, record))
        };
        if let Some(stamp) = saved.state_stamp().filter(is_usable)
            && let Some(document) = saved.state_document("tfstate-prev")
        {
            return Ok(Some(Self::new(root, stamp, document)));
        }
        let found = Self::now(host, root)?;
        Ok(found.filter(|found| !found.stamp.lineage.is_empty() || plan.stored == 0 || saved.state_stamp().is_some()))
    }

    pub fn now(host: Host, root: &Workdir) -> Result<Option<Self>> {
        Self::of(root, host.runner.read_state(root)?.as_ref())
    }

    pub fn of(root: &Workdir, state: Option<&State>) -> Result<Option<Self>> {
        let Some(state) = state else {
            return Ok(Some(Self::new(root, StateStamp::default(), StateDocument::empty(""))));
        };
        let document = state.document()?;
        ensure!(!document.is_encrypted(), "the state is encrypted");
        Ok(Some(Self::new(root, state.stamp.clone(), document)))
    }

    pub fn contents(&self) -> Result<Contents<'_>> {
        let mut contents = Contents::of(self.stamp.clone(), &self.document)?;
        (contents.was_never_written, contents.last_changed) = (self.was_never_written, self.last_changed);
        Ok(contents)
    }

    fn new(root: &Workdir, stamp: StateStamp, document: StateDocument) -> Self {
        let was_never_written =
            stamp.is_of_no_state() && root.local_state.as_deref().is_some_and(witness::was_never_written);
        Self {
            stamp,
            document,
            was_never_written,
            last_changed: root.local_state.as_deref().and_then(witness::last_changed),
        }
    }
}

/// True if a state with this stamp is no older than the last reading, and newer than the state that each unfinished
/// attempt started from.
fn follows(stamp: &StateStamp, record: &StateRecord) -> bool {
    let (holdings, lineage) = (record.holdings(), hash_lineage(&stamp.lineage));
    let open = record.attempts.iter().filter(|attempt| !attempt.intents.is_empty());
    let mut starts = open.flat_map(|attempt| &attempt.start);
    holdings.may_have_lineage(&stamp.lineage)
        && stamp.serial >= holdings.serial
        && starts.all(|start| start.lineage_hash == lineage && start.serial < stamp.serial)
}
