//! Checks for old code, by comparing this checkout with other branches and with the code in the team's record.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use crate::core::Plan;
use crate::detect::run_facts::RunFacts;
use crate::detect::situation::circumstance::Circumstance;
use crate::detect::situation::old_code::newer::NewerCode;
use crate::detect::situation::old_code::recorded::{Recorded, describe_checkout, is_of_branch};
use crate::detect::situation::old_code::stale::Lacking;
use crate::platform::{Repository, Store, ci, git};
use crate::record::{
    AppliedCode, Branch, Commits, Edits, History, MOST_COMMITS, Memory, RecordedApply, RootFiles, Submodule, submodules,
};
use crate::terraform::{Host, SavedPlan, Workdir};

/// What can be read of the repository while the plan runs.
pub struct Checkout {
    repository: Repository,
    files: RootFiles,
    /// What the other branches hold, or `None` if the repository has no commit yet.
    branches: Result<Option<OtherBranches>>,
    /// The description of the code on disk, as an apply from here would add it to the record of applied code.
    described: Option<Result<AppliedCode>>,
}

struct OtherBranches {
    submodules: Vec<Submodule>,
    names: git::Branches,
    lacking: Result<Edits>,
}

#[derive(Default)]
struct Findings {
    circumstance: Option<Circumstance>,
    newer: NewerCode,
    /// The reasons why parts of the check could not run.
    unchecked: Vec<String>,
}

impl Checkout {
    /// Reads the checkout. Returns `None` outside a repository, where there is nothing to check.
    pub fn read(store: &Store, root: &Workdir, var_files: Vec<PathBuf>) -> Option<Self> {
        let repository = Repository::around(root.context(), root.home())?;
        let files = RootFiles::read(root, &var_files);
        let branches = || {
            let Some(head) = repository.head()? else {
                return Ok(None);
            };
            let (found, submodules) = (
                repository.branches(&head)?,
                submodules::find(root, &repository, &files)?,
            );
            let lacking = Commits::new(&repository, &submodules, &files).lacking(store, &found);
            anyhow::Ok(Some(OtherBranches {
                submodules,
                names: found,
                lacking,
            }))
        };
        let branches = branches();
        let described = branches
            .iter()
            .flatten()
            .map(|found| describe_checkout(root, &repository, &found.submodules, &files))
            .next();
        Some(Self {
            branches,
            described,
            repository,
            files,
        })
    }

    /// Compares this checkout with the code that is known to be applied. Returns `None` without a commit.
    pub fn beside_the_record(
        &self,
        host: Host,
        root: &Workdir,
        memory: &Memory,
        saved: &SavedPlan,
    ) -> Option<Recorded> {
        if matches!(self.branches, Ok(None)) {
            return None;
        }
        // Use the sources packed in the user's saved plan, since the checkout may have moved on since it was saved.
        // Terragrunt's plans are an exception, because they hold files that Terragrunt generated.
        let packed = saved
            .archive()
            .filter(|_| saved.is_users && root.terragrunt_unit.is_none());
        let files = packed.map_or_else(
            || self.files.clone(),
            |mut archive| self.files.with_sources(archive.sources()),
        );
        let is_other_code = files.checkout.definitions != self.files.checkout.definitions
            || self.submodules().iter().any(|submodule| submodule.is_behind);
        let described = match &self.described {
            Some(Ok(described)) if !is_other_code => Ok(described.clone()),
            _ => describe_checkout(root, &self.repository, self.submodules(), &files),
        };
        let record = &mut memory.record(host, root).code;
        Some(Recorded::compare(
            root,
            &self.repository.top,
            described,
            files,
            record,
            is_other_code,
            memory.team.was_read(),
        ))
    }

    /// Finds the work that the plan undoes, and notes in `run` what could not be checked and what code it applies.
    pub fn check(
        &self,
        host: Host,
        memory: &Memory,
        recorded: Option<&Recorded>,
        is_for_experiments: bool,
        plan: &Plan,
        run: &mut RunFacts,
    ) -> Option<Circumstance> {
        let may_undo = recorded.filter(|_| is_for_experiments && plan.changed().next().is_some());
        let experiments = may_undo
            .map(|recorded| self.experiments(host, recorded))
            .unwrap_or_default();
        let branches = self.branches.as_ref().ok().and_then(Option::as_ref);
        let lacking = branches.map(|branches| &branches.lacking);
        let mut found = self.look(&self.repository, lacking, recorded, &experiments, plan, run);

        // A shallow or partial clone may look stale only because it lacks history, which the team's remote has.
        let is_in_doubt = found.circumstance.is_some() || found.newer.undoes_anything() || !found.unchecked.is_empty();
        if let Some(branches) = branches.filter(|_| is_in_doubt && self.repository.is_incomplete()) {
            match memory.team.complete(host, &self.repository, MOST_COMMITS) {
                Some(Ok(completed)) => {
                    let lacking = Commits::new(&completed, &branches.submodules, &self.files)
                        .lacking(host.store, &branches.names);
                    found = self.look(&completed, Some(&lacking), recorded, &experiments, plan, run);
                }
                Some(Err(why)) if found.circumstance.is_some() => found.unchecked.push(format!(
                    "this shallow or partial clone lacks history, which could not be fetched ({why:#})"
                )),
                _ => {}
            }
        }
        if plan.changes_of_existing_objects().next().is_some() {
            let sentences = self.faults().into_iter().chain(found.unchecked).unique();
            run.unchecked.extend(sentences.map(incomplete));
        }
        if memory.team.was_read() || !memory.team.is_on() {
            run.pending_code = recorded.and_then(|recorded| recorded.pending_code(&found.newer, plan));
        }
        found.circumstance
    }

    /// Returns the applies that this run may undo without a question, on a state that is open for experiments.
    ///
    /// Such an apply came from a side branch that has not been merged. This run has to be in the checkout that made the
    /// apply, or be a CI job on the newest commit of a main branch.
    fn experiments<'a>(&self, host: Host, recorded: &'a Recorded) -> Vec<&'a RecordedApply> {
        let (main, git) = (self.main_branches(), &self.repository);
        // A shallow clone cannot show what is merged, or whether its commit is the newest.
        if main.is_empty() || git.is_incomplete() {
            return Vec::new();
        }
        let is_checked_out = |name: &String| git.commit_of(name).ok() == git.head().ok().flatten();
        let is_the_pipeline = ci::is_running(host.context) && main.iter().any(is_checked_out);
        let is_unmerged = |apply: &&RecordedApply| {
            !apply.branch.is_empty()
                && !main.iter().any(|name| is_of_branch(apply, name))
                && !main.iter().any(|name| git.is_ancestor(&apply.commit, name))
        };
        let own = recorded.applies().filter(|(_, is_own)| *is_own || is_the_pipeline);
        own.map(|(apply, _)| apply).filter(is_unmerged).collect()
    }

    fn look(
        &self,
        repository: &Repository,
        lacking: Option<&Result<Edits>>,
        recorded: Option<&Recorded>,
        experiments: &[&RecordedApply],
        plan: &Plan,
        run: &mut RunFacts,
    ) -> Findings {
        let (main, history) = (self.main_branches(), self.history(repository, recorded));
        let none = Edits::default();
        let edits = lacking.and_then(|edits| edits.as_ref().ok()).unwrap_or(&none);
        let of_branches = Lacking {
            checkout: &self.files.checkout,
            edits,
            is_recorded: &|edit| recorded?.has_applied(edit),
            experiments,
        };
        let mut undone = of_branches.undone_by(plan, &history);
        let mut found = Findings::default();
        let mut signs = Vec::from_iter(
            history
                .take_failure()
                .map(|why| format!("Another branch has changed what this plan changes, but {why}")),
        );
        let unread = edits.unread.iter().map(|(commit, why)| (&edits.branches[commit], why));
        // A commit that cannot be read suggests that this checkout is behind only if it is on a main branch.
        // Other branches often hold work that is never applied, so a commit there is only reported as unchecked.
        match unread.min_by_key(|(branch, _)| !branch.is_main) {
            Some((Branch { name, is_main: true }, why)) => {
                signs.push(format!("There is newer work on this root in {name}, but {why}"))
            }
            Some((Branch { name, .. }, why)) => {
                found.unchecked.push(format!("{name} has changed this root, but {why}"))
            }
            None => {}
        }
        if let Some(Err(why)) = lacking {
            signs.extend(
                history
                    .branch_ahead(main)
                    .map(|branch| format!("There is newer work in {branch}, but git cannot read it")),
            );
            found
                .unchecked
                .push(format!("git cannot read the other branches ({why:#})"));
        }
        if let Some(recorded) = recorded {
            found.newer = recorded.newer_code(repository, &history);
            let of_the_record = recorded.undone_by(&found.newer.without(experiments), plan);
            let failure = history.take_failure().filter(|_| !of_the_record.is_empty());
            found
                .unchecked
                .extend(failure.map(|why| format!("git cannot read this branch's history ({why})")));
            undone = of_the_record.into_iter().chain(undone).collect();
        }
        if lacking.is_some() {
            run.never_declared = of_branches.never_declared(plan, &history, |place| !self.files.unread.contains(place));
        }
        found.circumstance = if undone.is_empty() {
            let is_at_stake = plan.changes_of_existing_objects().next().is_some();
            signs
                .into_iter()
                .next()
                .filter(|_| is_at_stake)
                .map(Circumstance::MayBeBehind)
        } else {
            Some(Circumstance::Behind(undone))
        };
        found
    }

    /// Returns, as `TYPE.NAME.ATTRIBUTE`, each argument that this checkout removes in an edit that may not be applied
    /// yet.
    pub fn removed_arguments(&self, recorded: Option<&Recorded>, plan: &Plan) -> BTreeSet<String> {
        let pending = plan
            .changes_of_existing_objects()
            .next()
            .and_then(|_| self.history(&self.repository, recorded).pending());
        let removed = pending
            .iter()
            .flat_map(|edits| edits.iter())
            .filter(|edit| edit.to.is_none());
        removed.map(|edit| edit.name[1..].join(".")).collect()
    }

    fn history<'a>(&'a self, repository: &'a Repository, recorded: Option<&Recorded>) -> Commits<'a> {
        Commits::new(repository, self.submodules(), &self.files)
            .applied_up_to(recorded.into_iter().flat_map(Recorded::commits), self.main_branches())
    }

    fn main_branches(&self) -> &[String] {
        self.branches
            .iter()
            .flatten()
            .next()
            .map_or(&[], |branches| &branches.names.main)
    }

    /// Returns the URL of the remote that this checkout was cloned from.
    pub fn origin(&self) -> Option<&str> {
        self.repository.setting("remote.origin.url")
    }

    /// Returns, for `doctor`, one sentence for each thing that the check cannot see here, whatever the plan.
    pub fn gaps(&self) -> Vec<String> {
        let lacking = self
            .branches
            .iter()
            .flatten()
            .filter_map(|branches| match &branches.lacking {
                Err(why) => Some(format!("git cannot read the other branches ({why:#})")),
                Ok(edits) if !edits.read.is_empty() && !self.repository.cuts().is_empty() => Some(
                    "another branch has changed this root, and this shallow clone may lack the history to compare it"
                        .to_owned(),
                ),
                Ok(edits) => edits
                    .unread
                    .first()
                    .map(|(commit, why)| format!("{commit} has changed this root, but {why}")),
            });
        self.faults().into_iter().chain(lacking).map(incomplete).collect()
    }

    fn faults(&self) -> Vec<String> {
        match &self.branches {
            Err(why) => vec![format!("git cannot read this repository ({why:#})")],
            // Only broken remote-tracking branches matter, since other people's work arrives through those.
            Ok(found) => (found.iter().flat_map(|found| &found.names.broken))
                .filter(|name| name.starts_with("refs/remotes/"))
                .map(|name| format!("{name} is broken, so fetch again"))
                .collect(),
        }
    }

    fn submodules(&self) -> &[Submodule] {
        self.branches
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .map_or(&[], |branches| &branches.submodules)
    }
}

fn incomplete(why: String) -> String {
    format!("the check for old code is incomplete: {why}")
}
