//! What is known of a state during one command: this machine's memory, together with the team's record.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use nix::unistd::gethostname;

use crate::core::{ApprovedApply, Overrides, Plan, Policy};
use crate::model::sha256_hex;
use crate::platform::{Store, interrupt, random_id};
use crate::record::memory::attempt::{ApplyOutcome, Attempt};
use crate::record::memory::contents::Contents;
use crate::record::memory::holdings::Holdings;
use crate::record::memory::noting::{Applying, PlannedState, add_attempt, describe_attempt};
use crate::record::memory::record::{StateRecord, merged_by_state};
use crate::record::memory::settling::{ReadingRun, settle, settle_at_once, settle_unread, spend_unconfirmed};
use crate::record::memory::sighting::StateSighting;
use crate::record::memory::witness;
use crate::record::team::Team;
use crate::terraform::{FlagName, Host, SavedPlan, State, StateStamp, Workdir, state_file};

/// What one command knows of one state. A command that plans several times keeps the same `Memory`, so that it waits
/// for the team's git remote, and warns if that is down, only once.
pub struct Memory {
    pub team: Team,
    began: Timestamp,
    record: RefCell<Option<StateRecord>>,
    /// True if this machine's file for the state, `seen/STATE_KEY.json`, exists but cannot be read.
    is_damaged: Cell<bool>,
    /// True if this command has found out how an attempt ended.
    has_settled: Cell<bool>,
    /// The state as the last plan found it.
    sighting: RefCell<Option<StateSighting>>,
}

/// The id and outcome of an attempt that has just been noted.
pub struct Noted {
    pub id: String,
    pub outcome: ApplyOutcome,
}

impl Memory {
    /// Starts to fetch the team's record, and returns at once.
    pub fn open(store: &Store, root: &Workdir, policy: &Policy) -> Self {
        Self::with(root.context().clock.now(), Team::fetch(store, root, policy))
    }

    /// Opens only this machine's memory, for a command that judges nothing and need not wait for the team's record.
    pub fn of_this_machine(root: &Workdir, policy: &Policy) -> Self {
        Self::with(root.context().clock.now(), Team::offline(root, policy))
    }

    fn with(began: Timestamp, team: Team) -> Self {
        Self {
            began,
            team,
            record: RefCell::default(),
            is_damaged: Cell::default(),
            has_settled: Cell::default(),
            sighting: RefCell::default(),
        }
    }

    pub fn record(&self, host: Host, root: &Workdir) -> RefMut<'_, StateRecord> {
        let read = || {
            host.store
                .adopt_released_key(&root.place())
                .unwrap_or_else(|error| host.note(error));
            let seen = host
                .store
                .seen(&root.location)
                .inspect_err(|_| self.is_damaged.set(true));
            // Unreadable approvals are ignored here, because `restrict` fails on them where they matter.
            let approvals = host.store.approvals(&root.location).unwrap_or_default();
            let own = StateRecord {
                state: root.location.to_string(),
                ..seen.unwrap_or_default().merged(approvals)
            };
            self.team.record(host).merged(own)
        };
        RefMut::map(self.record.borrow_mut(), |record| record.get_or_insert_with(read))
    }

    /// Returns the records of this project's other states, from this machine and from the team.
    pub fn other_states(&self, host: Host, root: &Workdir, project: &str) -> Vec<StateRecord> {
        let mut all = merged_by_state(
            host.store
                .records_of(project)
                .into_iter()
                .chain(self.team.all_records(host)),
        );
        all.retain(|record| record.state != root.location.to_string());
        all
    }

    /// Drops what has been read so far. This is needed after a repair, which writes to this machine's memory itself.
    pub fn reloaded(self) -> Self {
        Self::with(self.began, self.team)
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    /// Settles the attempts: works out how earlier applies ended, from the state that a plan was made from. Fails if
    /// that state cannot be read.
    pub fn settle_by_the_plan(&self, host: Host, root: &Workdir, saved: &SavedPlan, plan: &Plan) -> Result<()> {
        self.sighting.take();
        if !self.record(host, root).knows_the_state() {
            return Ok(());
        }
        let sighting = StateSighting::with_a_plan(host, root, saved, plan, &self.record(host, root));
        self.settle_by(host, root, sighting, !saved.is_users && root.is_locked_while_writing())
    }

    /// Settles the attempts against a state that a command has read. `None` means that there is no state.
    pub fn settle_by_the_state(&self, host: Host, root: &Workdir, state: Option<&State>) {
        if self.record(host, root).knows_the_state() {
            self.settle_by(host, root, StateSighting::of(root, state), false).ok();
        }
    }

    /// Reads the state only if something is left to settle. Errors are ignored, since they must not stop the command.
    pub fn settle_if_open(&self, host: Host, root: &Workdir, read: impl FnOnce() -> Result<Option<State>>) {
        if self.record(host, root).awaits_a_reading() {
            self.settle_by(
                host,
                root,
                read().and_then(|state| StateSighting::of(root, state.as_ref())),
                false,
            )
            .ok();
        }
    }

    /// Sets in `overrides` which approvals are used up, and which cover the rest of a failed apply.
    pub fn restrict(&self, host: Host, root: &Workdir, policy: &Policy, overrides: &mut Overrides) -> Result<()> {
        if !policy.approved.is_empty() || overrides.allow.iter().any(|selector| selector.approved_id().is_some()) {
            host.store.approvals(&root.location)?;
        }
        let record = self.record(host, root);
        let sighting = self.sighting.borrow();
        let lineage = sighting.as_ref().map_or("", |sighting| &sighting.stamp.lineage);
        overrides.spent = record.unusable_approvals();
        overrides.unfinished = (record.unfinished.iter())
            .map(|(token, left)| ApprovedApply {
                plan_id: left.plan_id.clone(),
                token: token.clone(),
                // Only an earlier release stored marks without a key, and it stored no time.
                marks: left.marks.clone().map(|marks| {
                    if left.time == Timestamp::default() {
                        marks
                    } else {
                        marks.opened_with(lineage)
                    }
                }),
            })
            .collect();
        overrides.cannot_spend = self.team.has_failed();
        Ok(())
    }

    pub fn wrote_nothing(&self, host: Host, root: &Workdir, attempt_id: &str) -> bool {
        let record = self.record(host, root);
        record
            .attempts
            .iter()
            .any(|attempt| attempt.id == attempt_id && attempt.outcome == ApplyOutcome::NothingWritten)
    }

    /// Notes the apply that is about to run. Returns `None` if the apply uses an approval that could not be marked as
    /// used in the team's record, for example because another run has just used it.
    pub fn note_attempt(
        &self,
        host: Host,
        root: &Workdir,
        saved: Option<&SavedPlan>,
        applying: &Applying,
        is_logged: bool,
    ) -> Result<Option<Noted>> {
        let now = host.now();
        let mut attempt = Attempt {
            id: random_id()?,
            machine: machine(host.store),
            is_logged,
            ..self.describe(host, root, saved, applying)?
        };
        let mut record = self.record(host, root).clone();
        let is_worth_keeping = !attempt.intents.is_empty();
        if !is_worth_keeping && attempt.outcome == ApplyOutcome::Unconfirmed {
            attempt.time = record.next_time(now);
            settle_at_once(&mut record, &mut attempt);
        }
        let noted = Noted {
            id: attempt.id.clone(),
            outcome: attempt.outcome,
        };
        let tokens: BTreeSet<String> = attempt
            .approval
            .iter()
            .flat_map(|approval| approval.tokens.clone())
            .collect();
        let is_first = is_worth_keeping && attempt.start.as_ref().is_some_and(|start| start.is_new);
        if is_worth_keeping {
            let reader = self.reader(host, root.is_locked_while_writing());
            add_attempt(&mut record, Some(attempt), |earlier| reader.may_overlap(earlier), now);
            host.store.drop_witness(&root.location);
        }
        if !tokens.is_empty() && !self.team.claim(host, &mut record, &tokens) {
            return Ok(None);
        }
        *self.record(host, root) = record;
        match self.save(host, root) {
            Err(error) if tokens.is_empty() => {
                host.note(error.context("this apply is not remembered, so the loss of its state would go unnoticed"))
            }
            saved => saved.context("the approval could not be marked as used")?,
        }
        if let Some(file) = root.local_state.as_ref().filter(|_| is_first) {
            witness::mark_as_never_written(file);
        }
        Ok(Some(noted))
    }

    /// Closes the open attempts before an apply whose plan is unknown. Otherwise a later run would credit this apply's
    /// changes to those attempts.
    pub fn note_unjudged_apply(&self, host: Host, root: &Workdir) -> Result<()> {
        self.settle_if_open(host, root, || host.runner.read_state(root));
        let mut record = self.record(host, root);
        let now = record.next_time(host.now());
        spend_unconfirmed(&mut record, now);
        add_attempt(&mut record, None, |_| false, now);
        host.store.drop_witness(&root.location);
        let is_worth_saving = record.knows_the_state() || !record.spent_approvals.is_empty();
        drop(record);
        if is_worth_saving { self.save(host, root) } else { Ok(()) }
    }

    /// Closes the open attempts before a command edits the state. Otherwise a later run would credit the edit to those
    /// attempts. `change` updates the remembered objects.
    pub fn before_an_edit(&self, host: Host, root: &Workdir, change: impl FnOnce(&mut Holdings)) {
        let mut record = self.record(host, root);
        if record.knows_the_state() {
            let mut holdings = record.holdings();
            change(&mut holdings);
            record.set_holdings(holdings, host.now());
            add_attempt(&mut record, None, |_| false, host.now());
            drop(record);
            self.save(host, root).unwrap_or_else(|error| host.note(error));
        }
    }

    /// Hard-links a local state file before an apply that is to empty it. See the `witness` module.
    pub fn keep_a_witness(&self, host: Host, root: &Workdir, policy: &Policy) {
        if let Some(file) = root.local_state.as_ref().filter(|_| policy.automatic_backups) {
            host.store.keep_witness(&root.location, file);
        }
    }

    /// Pushes the record, and whatever else this machine has yet to send.
    pub fn send(&self, host: Host, root: &Workdir) {
        self.team.send(host, &self.record(host, root));
    }

    /// Pushes the outcomes that a read-only command has just found out. The user may have no right to push, so a
    /// failure is silent.
    pub fn share_outcomes(&self, host: Host, root: &Workdir) {
        if self.has_settled.get() {
            self.team.send_quietly(host.store, &self.record(host, root));
        }
    }

    fn describe(&self, host: Host, root: &Workdir, saved: Option<&SavedPlan>, applying: &Applying) -> Result<Attempt> {
        if self.sighting.borrow().is_none()
            && (applying.plan.touched().next().is_some() || !self.record(host, root).knows_the_state())
        {
            let sighting = match saved {
                Some(saved) => StateSighting::with_a_plan(host, root, saved, applying.plan, &self.record(host, root)),
                None => StateSighting::now(host, root),
            };
            // If the state cannot be read, the attempt stays unconfirmed, and the next run says so.
            self.settle_by(host, root, sighting, false).ok();
            interrupt::check()?;
        }
        let sighting = self.sighting.borrow();
        let Some(sighting) = sighting.as_ref() else {
            return Ok(describe_attempt(applying, None));
        };
        let is_stale =
            |stamp: StateStamp| stamp != sighting.stamp && !(stamp.is_of_no_state() && sighting.stamp.is_of_no_state());
        if saved
            .filter(|saved| saved.release.detects_stale_plans())
            .and_then(SavedPlan::state_stamp)
            .is_some_and(is_stale)
        {
            // Terraform is about to reject this saved plan as stale.
            return Ok(Attempt {
                outcome: ApplyOutcome::NothingWritten,
                ..Attempt::default()
            });
        }
        let refreshed = saved.and_then(|saved| saved.state_document("tfstate"));
        let refreshed = refreshed
            .as_ref()
            .map(|document| Contents::of(sighting.stamp.clone(), document))
            .transpose()?;
        let state = PlannedState {
            stored: &sighting.contents()?,
            refreshed: refreshed.as_ref(),
            writes_each_change: root.local_state.is_some() && saved.is_some_and(|saved| !saved.release.is_tofu),
        };
        Ok(describe_attempt(applying, Some(&state)))
    }

    fn settle_by(
        &self,
        host: Host,
        root: &Workdir,
        sighting: Result<Option<StateSighting>>,
        has_locked: bool,
    ) -> Result<()> {
        let (reader, now) = (self.reader(host, has_locked), host.now());
        let mut record = self.record(host, root);
        let Ok(Some(sighting)) = sighting else {
            settle_unread(&mut record, &reader, now);
            return sighting.map(drop);
        };
        let before = record.clone();
        let mut settled = Vec::new();
        if sighting.stamp.lineage.is_empty()
            && let Ok(Some(last)) = state_file::read(&host.store.witness(&root.location))
            && let Ok(Some(last)) = StateSighting::of(root, Some(&last))
        {
            settled = settle(&mut record, &last.contents()?, &reader, now);
        }
        settled.extend(settle(&mut record, &sighting.contents()?, &reader, now));
        let has_changed = *record != before && before.knows_the_state();
        drop(record);
        self.sighting.replace(Some(sighting));
        self.has_settled.set(self.has_settled.get() || !settled.is_empty());
        // A failure to save is ignored here, because `note_attempt` warns of it. Until the record can be saved, each
        // run settles the same attempts again.
        if has_changed && self.save(host, root).is_ok() {
            for attempt in settled.iter().filter(|attempt| attempt.is_logged) {
                let logged = host
                    .store
                    .log_outcome(self.team.destination(), &attempt.id, attempt.outcome);
                logged.unwrap_or_else(|error| host.note(error));
            }
        }
        Ok(())
    }

    fn save(&self, host: Host, root: &Workdir) -> Result<()> {
        host.store.remember(&root.location, &self.record(host, root))
    }

    fn reader(&self, host: Host, has_locked: bool) -> ReadingRun {
        ReadingRun {
            began: self.began,
            machine: machine(host.store),
            has_locked,
        }
    }
}

/// Finds out from the state how this machine's last apply ended, for example before a command is forwarded to
/// Terraform. Reads the state only if that apply is unconfirmed.
pub fn settle_own_attempt(host: Host, root: &Workdir, policy: &Policy) {
    let is_unconfirmed = |seen: StateRecord| {
        seen.attempts
            .iter()
            .any(|attempt| attempt.outcome == ApplyOutcome::Unconfirmed && !attempt.intents.is_empty())
    };
    if host.store.seen(&root.location).is_ok_and(is_unconfirmed) {
        // Keep only the `-state` flag. A `-var-file` may be a pipe, and reading it here would leave it empty for the
        // user's command.
        let root = &root.with_flags(root.flags.only(|flag| flag.name == FlagName::State));
        let memory = Memory::open(host.store, root, policy);
        memory.settle_if_open(host, root, || host.runner.read_state(root));
        memory.share_outcomes(host, root);
    }
}

fn machine(store: &Store) -> String {
    sha256_hex(format!("{:?} {}", gethostname(), store.home.display()))[..12].to_owned()
}
