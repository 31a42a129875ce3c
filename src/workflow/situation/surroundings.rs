//! The facts around one plan, and the circumstances that they show.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use serde_json::Value;

use crate::engine::situation::Checkout;
use crate::engine::situation::NewerCode;
use crate::engine::situation::{self, Lacking, Migration, VarFile};
use crate::formats::SavedPlan;
use crate::git::{self, Repository};
use crate::model::Plan;
use crate::model::State;
use crate::model::applied_code::AppliedCode;
use crate::model::definitions::Edit;
use crate::model::situation::{Circumstance, LastApply, LostState, Tally, Versions};
use crate::store::Store;
use crate::sys::Known;
use crate::terraform::Workdir;
use crate::workflow::host::Host;
use crate::workflow::situation::commits::Commits;
use crate::workflow::situation::files::{RootFiles, var_files_in_use, var_files_under, with_those_beside};
use crate::workflow::situation::recorded;
use crate::workflow::team::Team;

pub struct Surroundings {
    /// Those in use, and those beside them.
    var_files: Vec<VarFile>,
    last_apply: Known<LastApply>,
    migration: Option<Migration>,
    /// `None` without a repository, or without git.
    branches: Option<Branches>,
    recorded: Recorded,
}

/// What the team's record adds.
#[derive(Default)]
struct Recorded {
    last_apply: Option<LastApply>,
    wrong_var_file: Option<Circumstance>,
    newer: NewerCode,
    /// That of a saved plan.
    checkout: Option<Checkout>,
    /// What to record if the plan undoes that newer code.
    code: Option<AppliedCode>,
}

struct Branches {
    repository: Repository,
    files: RootFiles,
    /// What other branches have done to the root, and this checkout lacks.
    edits: Vec<Edit>,
    var_files: Vec<PathBuf>,
}

impl Surroundings {
    /// Git can be slow, so it runs beside the plan.
    pub fn while_planning<T>(host: Host, root: &Workdir, plan: impl FnOnce() -> T) -> (Self, T) {
        let store = host.store;
        thread::scope(|scope| {
            let gathering = scope.spawn(|| Self::of_own_plan(store, root));
            let planned = plan();
            (
                gathering
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                planned,
            )
        })
    }

    /// For a plan that was made with this root's flags.
    fn of_own_plan(store: &Store, root: &Workdir) -> Self {
        Self::with(store, root, with_those_beside(root, &var_files_in_use(root)))
    }

    /// A plan file does not say which var-files made it, so they are told by its values.
    pub fn of_plan_file(store: &Store, root: &Workdir, variables: &BTreeMap<String, Value>) -> Self {
        let elsewhere = store
            .root_notes(&root.directory)
            .var_files
            .into_iter()
            .map(|path| path.path().to_owned());
        let mut files = with_those_beside(
            root,
            &var_files_under(root.home()).into_iter().chain(elsewhere).collect_vec(),
        );
        let all: Vec<VarFile> = files.iter().map(|(_, file)| file.clone()).collect();
        for (_, file) in &mut files {
            file.is_used = file.has_made(variables, &all);
        }
        Self::with(store, root, files)
    }

    fn with(store: &Store, root: &Workdir, var_files: Vec<(PathBuf, VarFile)>) -> Self {
        let used: Vec<PathBuf> = var_files
            .iter()
            .filter(|(_, file)| file.is_used)
            .map(|(path, _)| path.clone())
            .collect();
        let branches = || {
            let repository = Repository::around(root.context(), root.home())?;
            let (tips, files) = (repository.branch_tips()?, RootFiles::read(root, &used));
            let edits = if tips.lines().all_equal() {
                Vec::new()
            } else {
                Commits::new(&repository, &files).lacking(store, &tips)?
            };
            Some(Branches {
                repository,
                files,
                edits,
                var_files: used.clone(),
            })
        };
        Self {
            branches: branches(),
            var_files: var_files.into_iter().map(|(_, file)| file).collect(),
            last_apply: store.last_apply(&root.location),
            migration: store.root_notes(&root.directory).migration,
            recorded: Recorded::default(),
        }
    }

    /// Adds what the team's record knows, and tells it what code this is.
    pub fn with_the_record(mut self, host: Host, root: &Workdir, team: &Team, saved: &SavedPlan) -> Self {
        if !team.is_on() {
            return self;
        }
        let record = team.record(host);
        self.recorded.last_apply = record.objects.map(|objects| objects.value);
        let Some(Branches {
            repository,
            files: on_disk,
            var_files,
            ..
        }) = &self.branches
        else {
            return self;
        };
        // The checkout may have moved on since the user's plan was saved. Terragrunt's has files that it generated.
        let packed = saved
            .archive()
            .filter(|_| saved.is_users && root.terragrunt_unit.is_none());
        let of_the_plan = packed.and_then(|mut archive| on_disk.with_sources(archive.sources()));
        let files = of_the_plan.as_ref().unwrap_or(on_disk);
        let is_other_code = files.checkout.definitions != on_disk.checkout.definitions;
        if let Some(mut here) = recorded::code_here(repository, root, files, var_files) {
            here.applies[0].uncommitted |= is_other_code;
            self.recorded.wrong_var_file =
                recorded::others_var_file(host, team, root, &repository.top, &record.code, &here);
            self.recorded.newer = recorded::newer_code(repository, files, &record.code, &here, is_other_code);
            team.note_the_code(self.recorded.newer.kept_in(here.clone(), &record.code));
            (self.recorded.code, self.recorded.checkout) = (Some(here), of_the_plan.map(|files| files.checkout));
        }
        self
    }

    /// Fills in the plan's situation.
    pub fn add_to(&self, host: Host, root: &Workdir, team: &Team, saved: &SavedPlan, plan: &mut Plan) -> Result<()> {
        if plan.changed().next().is_none() {
            return Ok(());
        }
        let copied = || situation::copied_state(self.migration.as_ref()?, plan, &root.state_name());
        let misplaced = copied()
            .or_else(|| self.wrong_var_file(root))
            .or_else(|| situation::other_objects(plan));
        let lost = self.lost_state(host, root, saved, plan.tally())?;

        // In the wrong place the objects are another's, and a destroy undoes everybody's work on purpose.

        let mut stale = None;
        if let Some(branches) = self
            .branches
            .as_ref()
            .filter(|_| misplaced.is_none() && !plan.is_destroy_requested)
        {
            let history = Commits::new(&branches.repository, &branches.files);
            let mut undone = branches.lacking().undone_by(plan, &history);
            for (id, change) in plan.changed() {
                if let Some(work) = self.recorded.newer.undone_by(
                    change,
                    self.recorded.checkout.as_ref().unwrap_or(&branches.files.checkout),
                    &branches.repository.top,
                ) {
                    undone.entry(id).or_insert(work);
                }
            }
            stale = (!undone.is_empty()).then_some(Circumstance::Behind(undone));
            if let Some(code) = self.recorded.code.clone().filter(|_| stale.is_some()) {
                team.note_the_code(code);
            }
            plan.never_declared = branches
                .lacking()
                .never_declared(plan, &history, |place| !branches.files.unread.contains(place));
        }
        plan.situation = [misplaced, lost, stale].into_iter().flatten().collect();
        Ok(())
    }

    fn wrong_var_file(&self, root: &Workdir) -> Option<Circumstance> {
        // Outside a repository, the folders further up say nothing about the root.
        let top = git::superproject(root.home())
            .or(root.home().parent())
            .unwrap_or(Path::new(""));
        let directory = root.home().strip_prefix(top).ok()?.to_string_lossy();
        situation::wrong_var_file(&self.var_files, &root.state_name().levels(&directory))
            .or_else(|| self.recorded.wrong_var_file.clone())
    }

    /// The team's and this machine's, each with whether it is the team's. One that cannot be read is `None`.
    fn last_applies(&self) -> impl Iterator<Item = (Option<&LastApply>, bool)> {
        let own = if let Known::Read(last) = &self.last_apply {
            Some(last)
        } else {
            None
        };
        let teams = self.recorded.last_apply.iter().map(|last| (Some(last), true));
        teams.chain([(own, false)])
    }

    fn lost_state(&self, host: Host, root: &Workdir, saved: &SavedPlan, tally: Tally) -> Result<Option<Circumstance>> {
        let suspects = self
            .last_applies()
            .filter(|(last, _)| may_be_lost(*last, saved, tally))
            .collect_vec();
        if suspects.is_empty() {
            return Ok(None);
        }
        let state = host
            .runner
            .read_state(root)
            .context("cannot tell whether the state is lost")?;
        let lost = |(last, is_from_the_team): (Option<&LastApply>, bool)| {
            let condition = situation::condition(last.unwrap_or(&LastApply::default()), state.as_ref(), tally.created)?;
            Some((condition, last.map(|last| last.objects), is_from_the_team))
        };
        let Some((condition, objects, is_from_the_team)) = suspects.into_iter().find_map(lost) else {
            return Ok(None);
        };
        let mut backups = host
            .store
            .backups()
            .0
            .into_iter()
            .filter(|backup| root.place().is_that_of(&backup.root));
        let backup = backups.find(|backup| host.store.read_backup(backup).is_ok_and(|state| !state.holds_nothing()));
        Ok(Some(Circumstance::LostState(LostState {
            condition,
            objects,
            is_from_the_team,
            backup: backup.map(|backup| backup.id.to_string()),
            versions: versions(root),
        })))
    }
}

impl Branches {
    fn lacking(&self) -> Lacking<'_> {
        Lacking {
            checkout: &self.files.checkout,
            edits: &self.edits,
        }
    }
}

fn may_be_lost(last: Option<&LastApply>, saved: &SavedPlan, tally: Tally) -> bool {
    let is_of_another_lineage = |lineage: &String| saved.state_stamp().is_some_and(|stamp| stamp.lineage != *lineage);
    tally.created > 0
        && last.map_or(tally.before == 0, |last| {
            last.objects > 0 && (tally.before == 0 || last.lineage.as_ref().is_some_and(is_of_another_lineage))
        })
}

fn versions(root: &Workdir) -> Versions {
    let Some(file) = &root.local_state else {
        return root
            .backend
            .as_ref()
            .map(|backend| backend.versions(&root.workspace))
            .unwrap_or_default();
    };
    let before = PathBuf::from([file.as_os_str(), ".backup".as_ref()].join("".as_ref()));
    let holds_objects = std::fs::read(&before)
        .is_ok_and(|bytes| State::parse(bytes).is_ok_and(|state| state.is_some_and(|state| !state.holds_nothing())));
    if holds_objects {
        Versions::File(before.display().to_string())
    } else {
        Versions::None
    }
}

/// Whether the root's own files, modules or var-files differ from the commit. `None` if git cannot say.
pub fn has_uncommitted_changes(repository: &Repository, root: &Workdir) -> Option<bool> {
    Some(
        !repository
            .uncommitted(&RootFiles::read(root, &var_files_in_use(root)).patterns())?
            .is_empty(),
    )
}
