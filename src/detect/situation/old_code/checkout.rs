//! Checks for old code, by comparing this checkout with other branches and with the code in the team's record.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use crate::core::Plan;
use crate::detect::run_facts::RunFacts;
use crate::detect::situation::circumstance::Circumstance;
use crate::detect::situation::old_code::newer::NewerCode;
use crate::detect::situation::old_code::recorded::Recorded;
use crate::detect::situation::old_code::stale::Lacking;
use crate::platform::{Repository, Store};
use crate::record::{Commits, Edits, MOST_COMMITS, Memory, RootFiles, Submodule, submodules};
use crate::terraform::{Host, SavedPlan, Workdir};

/// Finding the branch of a commit can take long, so only the newest unread ones are looked up.
const MOST_UNREAD: usize = 20;

/// What can be read of the repository while the plan runs.
pub struct Checkout {
    repository: Repository,
    files: RootFiles,
    var_files: Vec<PathBuf>,
    /// What the other branches hold, or `None` if the repository has no commit yet.
    branches: Result<Option<OtherBranches>>,
}

struct OtherBranches {
    submodules: Vec<Submodule>,
    tips: Vec<String>,
    broken: Vec<String>,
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
            let lacking = Commits::new(&repository, &submodules, &files).lacking(store, &found.tips);
            Ok(Some(OtherBranches {
                submodules,
                tips: found.tips,
                broken: found.broken,
                lacking,
            }))
        };
        Some(Self {
            branches: branches(),
            repository,
            files,
            var_files,
        })
    }

    /// Compares this checkout with the code in the team's record. Returns `None` without a record or a commit.
    pub fn beside_the_record(
        &self,
        host: Host,
        root: &Workdir,
        memory: &Memory,
        saved: &SavedPlan,
    ) -> Option<Recorded> {
        if !memory.team.is_on() || matches!(self.branches, Ok(None)) {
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
        let record = &mut memory.record(host, root).code;
        Some(Recorded::compare(
            root,
            &self.repository,
            self.submodules(),
            files,
            &self.var_files,
            record,
            is_other_code,
        ))
    }

    /// Finds the work that the plan undoes, and notes in `run` what could not be checked and what code it applies.
    pub fn check(
        &self,
        host: Host,
        memory: &Memory,
        recorded: Option<&Recorded>,
        plan: &Plan,
        run: &mut RunFacts,
    ) -> Option<Circumstance> {
        let branches = self.branches.as_ref().ok().and_then(Option::as_ref);
        let lacking = branches.map(|branches| &branches.lacking);
        let mut found = self.look(&self.repository, lacking, recorded, plan, run);

        // A shallow or partial clone may look stale only because it lacks history, which the team's remote has.
        let is_in_doubt = found.circumstance.is_some() || found.newer.undoes_anything() || !found.unchecked.is_empty();
        if let Some(branches) = branches.filter(|_| is_in_doubt && self.repository.is_incomplete()) {
            match memory.team.complete(host, &self.repository, MOST_COMMITS) {
                Some(Ok(completed)) => {
                    let lacking =
                        Commits::new(&completed, &branches.submodules, &self.files).lacking(host.store, &branches.tips);
                    found = self.look(&completed, Some(&lacking), recorded, plan, run);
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
        if memory.team.was_read() {
            run.pending_code = recorded.and_then(|recorded| recorded.pending_code(&found.newer, plan));
        }
        found.circumstance
    }

    fn look(
        &self,
        repository: &Repository,
        lacking: Option<&Result<Edits>>,
        recorded: Option<&Recorded>,
        plan: &Plan,
        run: &mut RunFacts,
    ) -> Findings {
        let history = Commits::new(repository, self.submodules(), &self.files);
        let edits = lacking.and_then(|edits| edits.as_ref().ok());
        let of_branches = Lacking {
            checkout: &self.files.checkout,
            edits: edits.map_or(&[], |edits| &edits.read),
        };
        let mut undone = of_branches.undone_by(plan, &history);
        let mut found = Findings::default();
        let mut signs = Vec::from_iter(
            history
                .take_failure()
                .map(|why| format!("Another branch has changed what this plan changes, but {why}")),
        );
        let unread = edits.iter().flat_map(|edits| &edits.unread).unique().take(MOST_UNREAD);
        let placed = unread.map(|(commit, why)| (history.branch_of(commit).unwrap_or((commit.clone(), true)), why));
        // An unmerged branch often holds work that is never applied, so only a merged one counts as a sign.
        match placed.min_by_key(|((_, is_merged), _)| !is_merged) {
            Some(((branch, true), why)) => {
                signs.push(format!("There is newer work on this root in {branch}, but {why}"))
            }
            Some(((branch, false), why)) => found
                .unchecked
                .push(format!("{branch} has changed this root, but {why}")),
            None => {}
        }
        if let Some(Err(why)) = lacking {
            signs.extend(
                history
                    .branch_ahead()
                    .map(|branch| format!("There is newer work in {branch}, but git cannot read it")),
            );
            found
                .unchecked
                .push(format!("git cannot read the other branches ({why:#})"));
        }
        if let Some(recorded) = recorded {
            let (newer, failure) = recorded.newer_code(repository, &history);
            for (id, work) in recorded.undone_by(&newer, plan) {
                undone.entry(id).or_insert(work);
                found.unchecked.extend(
                    failure
                        .as_ref()
                        .map(|why| format!("git cannot read this branch's history ({why:#})")),
                );
            }
            found.newer = newer;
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
            Ok(found) => (found.iter().flat_map(|found| &found.broken))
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
