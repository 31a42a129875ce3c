//! Step two of the gate decides what the facts mean. It is given no `Host`, and so nothing to read from or write to.

use anyhow::Result;

use crate::core::{Outcome, Rules, Way};
use crate::diagnosis::Diagnosis;
use crate::explain::Assessment;
use crate::gate::facts::{Facts, Guarded};
use crate::gate::grants::{Grant, StoredGrant};
use crate::gate::ways::{self, GrantCheck, GrantStanding};
use crate::record::Memory;
use crate::terraform::{Workdir, variables};

/// A `Case` is a judged command, with all that the later steps need to ask for consent and to record it.
pub struct Case<'a> {
    pub root: &'a Workdir,
    pub rules: Rules,
    pub guarded: Guarded<'a>,
    pub assessment: Assessment,
    pub memory: Memory,
    /// These grants (consent stored by `approve` or `backup --for`) are valid for this plan.
    pub granted: Vec<(Way, Grant)>,
    /// Each sentence here says why a grant for this plan is no longer valid.
    pub lapsed: Vec<&'static str>,
    /// These are all the grants that name this plan, valid or not. The apply uses them all up, whatever consent it had.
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
    let mut own_grants = facts.grants;
    own_grants.retain(|stored| stored.plan_id == assessment.verdict.plan_id);
    let check = GrantCheck {
        assessment: &assessment,
        state_digest: facts.state_digest.as_ref(),
        now,
    };
    let (mut granted, mut lapsed) = (Vec::new(), Vec::new());
    for StoredGrant { way, grant, .. } in &own_grants {
        match (ways::of(*way).check_grant)(grant.as_ref(), &check) {
            GrantStanding::Opens => granted.extend(grant.clone().map(|grant| (*way, grant))),
            GrantStanding::Lapsed(why) => lapsed.push(why),
            GrantStanding::Irrelevant => {}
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

    /// Returns the root with the plan's variable values added as a var-file. Later steps run Terraform without input,
    /// so they could not ask again for a variable typed at the plan's prompt.
    pub fn with_typed_variables(&self) -> Result<Workdir> {
        Ok(self
            .root
            .with_flags(self.root.flags.after([variables::as_in(&self.assessment.plan)?])))
    }

    pub fn granted_ways(&self) -> Vec<Way> {
        self.granted.iter().map(|(way, _)| *way).collect()
    }
}
