//! Step two: what the facts mean. It is given nothing to read from or write to.

use anyhow::Result;

use crate::engine::{Assessment, Diagnosis, Outcome, Rules, Way, phrase_for_approval};
use crate::store::{Grant, StoredGrant};
use crate::terraform::{Workdir, variables};
use crate::workflow::guard::facts::{Facts, Guarded};
use crate::workflow::memory::Memory;

pub struct Case<'a> {
    pub root: &'a Workdir,
    pub rules: Rules,
    pub guarded: Guarded<'a>,
    pub assessment: Assessment,
    pub memory: Memory,
    /// The grants that open this plan.
    pub granted: Vec<(Way, Grant)>,
    pub lapsed: Vec<Lapsed>,
    /// All that name this plan. Its apply uses them up, whichever way it goes through.
    pub own_grants: Vec<StoredGrant>,
}

pub fn judge(facts: Facts) -> Case {
    let Facts {
        root,
        rules,
        guarded,
        read,
        memory,
        now,
        ..
    } = facts;
    let assessment = match guarded {
        Guarded::Apply(..) => rules.assess(read, root.state_name()),
        Guarded::Command(..) => rules.assess_with(read, root.state_name(), |_| Diagnosis::default()),
    };
    let (verdict, mut granted, mut lapsed) = (&assessment.verdict, Vec::new(), Vec::new());
    // Another phrase means that more needs consent now than the person read.
    let is_what_was_read = |grant: &Grant| {
        phrase_for_approval(verdict).as_ref() == Some(&grant.given_for)
            && grant
                .losses
                .as_ref()
                .is_none_or(|losses| *losses == verdict.marks(&assessment.plan).digest())
    };
    let mut own_grants = facts.grants;
    own_grants.retain(|stored| stored.plan_id == verdict.plan_id);
    for StoredGrant { way, grant, .. } in own_grants.clone() {
        match (way, grant) {
            (Way::Backup, _) if !verdict.accepts_backup() => {}
            (Way::Backup, None) => lapsed.push(Lapsed::DamagedBackup),
            (Way::Backup, Some(grant)) if grant.has_expired(now) => lapsed.push(Lapsed::OldBackup),
            (Way::Backup, Some(grant)) if facts.state_digest.as_ref() != Some(&grant.given_for) => {
                lapsed.push(Lapsed::StateChanged)
            }
            (Way::Confirm, Some(grant)) if !is_what_was_read(&grant) => {}
            (_, Some(grant)) if grant.has_expired(now) => lapsed.push(Lapsed::OldApproval),
            (_, grant) => granted.extend(grant.map(|grant| (way, grant))),
        }
    }
    Case {
        root,
        rules,
        guarded,
        assessment,
        memory,
        granted,
        lapsed,
        own_grants,
    }
}

impl Case<'_> {
    pub fn is_clear(&self) -> bool {
        self.assessment.verdict.outcome() == Outcome::Clear
    }

    /// A variable that was typed at the plan's prompt cannot be asked for again out of sight.
    pub fn with_typed_variables(&self) -> Result<Workdir> {
        Ok(self
            .root
            .with_flags(self.root.flags.after([variables::as_in(&self.assessment.plan)?])))
    }

    pub fn granted_ways(&self) -> Vec<Way> {
        self.granted.iter().map(|(way, _)| *way).collect()
    }
}

/// Why a grant for the plan opens nothing.
#[derive(Clone, Copy, strum::Display)]
pub enum Lapsed {
    #[strum(to_string = "The backup for this plan is missing or damaged, so it opens nothing.")]
    DamagedBackup,
    #[strum(to_string = "The backup for this plan is more than an hour old, so it opens nothing.")]
    OldBackup,
    #[strum(to_string = "The backup for this plan was taken before the state last changed, so it opens nothing.")]
    StateChanged,
    #[strum(to_string = "The approval of this plan is more than an hour old, so it opens nothing.")]
    OldApproval,
}
