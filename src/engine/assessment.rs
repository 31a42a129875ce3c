//! A plan together with its verdict and its diagnosis: what the gate, the reports and the repairs work from.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::Result;
use index_vec::IndexVec;

use super::diagnosis;
use super::diagnosis::Diagnosis;
use super::policy::rules::Rulebook;
use super::policy::verdict::{Finding, Overrides, Verdict};
use super::policy::{Policy, verdict};
use crate::model::address::Address;
use crate::model::plan::{Action, Change, ChangeId, Plan};
use crate::workflow::policy_files;

/// All that a plan is judged by.
#[derive(Debug, Default)]
pub struct Standard {
    pub policy: Policy,
    pub overrides: Overrides,
    pub workspace: Option<String>,
    pub destroy_requested: bool,
}

#[derive(Debug)]
pub struct Case {
    pub plan: Plan,
    pub verdict: Verdict,
    pub diagnosis: Diagnosis,
    pub workspace: Option<String>,
    pub is_refused: bool,
    /// For each change, its place in the verdict's findings.
    findings: IndexVec<ChangeId, Option<usize>>,
}

impl Standard {
    pub fn load(directory: &Path, workspace: Option<String>, destroy_requested: bool) -> Result<Self> {
        let (policy, overrides) = policy_files::load(directory)?;
        Ok(Self { policy, overrides, workspace, destroy_requested })
    }

    /// For each move that takes an object away from the rule that protects it, what the rule has to be given.
    pub fn protections_left_behind<'a>(
        &self,
        plan: &Plan,
        moves: impl IntoIterator<Item = (&'a Address, &'a Address)>,
    ) -> Vec<String> {
        let rulebook = Rulebook::new(&self.policy.rules, self.workspace.as_deref(), "");
        let describe = |(from, to): (&Address, &Address)| {
            let former = [vec![from.clone()], plan.config.refactorings.former_addresses(from)].concat();
            let place = rulebook.protection_lost(&former, to)?;
            Some(format!(
                "the rule at {place} protects {from}, but not its new address. Add {} to its `match`",
                toml::Value::from(to.to_string())
            ))
        };
        moves.into_iter().filter_map(describe).collect()
    }

    pub fn judge(&self, plan: Plan) -> Case {
        self.judge_with(plan, diagnosis::diagnose)
    }

    pub fn judge_with(&self, plan: Plan, diagnose: fn(&Plan, bool) -> Diagnosis) -> Case {
        let verdict = verdict::judge(&plan, &self.policy, &self.overrides, self.workspace.as_deref());
        // A fault in the diagnosis costs the explanation, but leaves the verdict and the ways through.
        let diagnosis = catch_unwind(AssertUnwindSafe(|| diagnose(&plan, self.destroy_requested))).unwrap_or_default();
        let mut findings = IndexVec::from_vec(vec![None; plan.changes.len()]);
        verdict.findings.iter().enumerate().for_each(|(place, finding)| findings[finding.change] = Some(place));
        let is_refused = verdict.pending().next().is_some();
        Case { is_refused, plan, verdict, diagnosis, workspace: self.workspace.clone(), findings }
    }
}

impl Case {
    pub fn change(&self, finding: &Finding) -> &Change {
        &self.plan.changes[finding.change]
    }

    pub fn finding(&self, change: ChangeId) -> Option<&Finding> {
        self.findings[change].map(|place| &self.verdict.findings[place])
    }

    /// Everything deleted or replaced, routine revisions included.
    pub fn destroyed(&self) -> impl Iterator<Item = &Finding> {
        self.verdict.findings.iter().filter(|finding| finding.action != Action::Forget)
    }
}
