//! A root that has been planned and judged, from which a repair starts.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use crate::core::Rules;
use crate::explain::Assessment;
use crate::judging::Judging;
use crate::model::Address;
use crate::repair;
use crate::terraform::{Host, StateStamp, Workdir};

pub struct AssessedRoot {
    pub root: Workdir,
    pub rules: Rules,
    pub assessment: Assessment,
    pub planned_on: Option<StateStamp>,

    /// Under `-target`, the state addresses of the objects that the user's own plan changes.
    pub targeted: Option<BTreeSet<Address>>,
}

impl AssessedRoot {
    pub fn plan(host: Host, root: Workdir) -> Result<Self> {
        let mut judging = Judging::open(host, &root)?;
        let (assessment, planned_on) = judging.plan_and_assess(host, &root, None)?;
        assessment.plan.ensure_read()?;
        judging.memory.share_outcomes(host, &root);
        Ok(Self {
            root,
            rules: judging.rules,
            assessment,
            planned_on,
            targeted: None,
        })
    }

    /// Plans again without `-refresh=false` and `-target`, under which a bad repair can look like a good one. Does
    /// nothing if neither flag was given, or if there is nothing to repair.
    pub fn widened(self, host: Host) -> Result<Self> {
        let plan = &self.assessment.plan;
        let may_need_repair = plan.destroyed().next().is_some() && !plan.is_destroy_requested;
        let Some(flags) = self.root.flags.widened().filter(|_| may_need_repair) else {
            return Ok(self);
        };
        let origin = repair::origin(&self.assessment, &[]);
        let targeted = self
            .root
            .flags
            .has_targets()
            .then(|| plan.changes.iter().map(|change| origin(&change.address)).collect());
        let ordinary = Self::plan(host, self.root.with_flags(flags))
            .context("a repair has to hold for an ordinary plan, so fix plans without -target and with a refresh")?;
        Ok(Self { targeted, ..ordinary })
    }
}
