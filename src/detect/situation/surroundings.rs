//! Gathers the facts around one plan (var-files, a state migration, git), and finds from them what is wrong with the
//! whole run, such as another environment's var-file or old code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use crate::core::{Effect, Level, Plan, Policy, StateName};
use crate::detect::run_facts::RunFacts;
use crate::detect::situation::circumstance::Circumstance;
use crate::detect::situation::contexts::clusters_of;
use crate::detect::situation::copied::{Migration, copied_state};
use crate::detect::situation::declared::DeclaredPlace;
use crate::detect::situation::habits::{Habits, top_of, usage_of};
use crate::detect::situation::lost_state;
use crate::detect::situation::old_code::Checkout;
use crate::detect::situation::other_objects::other_objects;
use crate::detect::situation::var_file_search::{var_files_under, with_those_beside};
use crate::detect::situation::var_files::{VarFile, wrong_var_file};
use crate::model::Purpose;
use crate::platform::{STACK_SIZE, Store, git};
use crate::record::{Memory, StateRecord, Usage, var_files_in_use};
use crate::terraform::{Host, SavedPlan, Workdir};

pub struct Surroundings {
    /// The var-files in use, and those beside them.
    var_files: Vec<VarFile>,
    /// True if the var-files in use were inferred from a saved plan's variable values.
    is_inferred: bool,
    migration: Result<Option<Migration>>,
    /// The git checkout, or `None` outside a repository.
    checkout: Option<Checkout>,
}

impl Surroundings {
    /// Gathers the surroundings on another thread while `plan` runs, because git can be slow.
    pub fn while_planning<T>(host: Host, root: &Workdir, plan: impl FnOnce() -> T) -> (Self, T) {
        let store = host.store;
        thread::scope(|scope| {
            let gathering = thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, || Self::of_own_plan(store, root));
            let gathering = gathering.expect("a thread starts");
            let planned = plan();
            (
                gathering
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                planned,
            )
        })
    }

    /// Gathers the surroundings of a plan that is made with this root's flags.
    fn of_own_plan(store: &Store, root: &Workdir) -> Self {
        Self::with(store, root, with_those_beside(root, &var_files_in_use(root)))
    }

    /// Gathers the surroundings of a saved plan. It does not name its var-files, so they are inferred from its values.
    pub fn of_plan_file(store: &Store, root: &Workdir, policy: &Policy, variables: &BTreeMap<String, Value>) -> Self {
        let declared = policy
            .environments
            .iter()
            .flat_map(|environment| &environment.var_files);
        let declared = declared.filter_map(|file| root.home().join(file).canonicalize().ok());
        // An error in reading the notes is ignored here, because `with` keeps it for the report.
        let elsewhere = store
            .root_notes(&root.directory)
            .unwrap_or_default()
            .var_files
            .into_iter()
            .map(|path| path.path().to_owned());
        let mut files = with_those_beside(
            root,
            &var_files_under(root.home())
                .into_iter()
                .chain(elsewhere)
                .chain(declared)
                .collect_vec(),
        );
        let all: Vec<VarFile> = files.iter().map(|(_, file)| file.clone()).collect();
        for (_, file) in &mut files {
            file.is_used = file.has_made(variables, &all);
        }
        Self {
            is_inferred: true,
            ..Self::with(store, root, files)
        }
    }

    fn with(store: &Store, root: &Workdir, var_files: Vec<(PathBuf, VarFile)>) -> Self {
        let used: Vec<PathBuf> = var_files
            .iter()
            .filter(|(_, file)| file.is_used)
            .map(|(path, _)| path.clone())
            .collect();
        Self {
            checkout: Checkout::read(store, root, used),
            var_files: var_files.into_iter().map(|(_, file)| file).collect(),
            is_inferred: false,
            migration: store.root_notes(&root.directory).map(|notes| notes.migration),
        }
    }

    /// Fills in `run` with what is wrong with the whole run, which checks could not be made, and which code is applied.
    pub fn add_to(
        &self,
        host: Host,
        root: &Workdir,
        (policy, memory): (&Policy, &Memory),
        saved: &SavedPlan,
        plan: &Plan,
        run: &mut RunFacts,
    ) {
        let recorded = self
            .checkout
            .as_ref()
            .and_then(|checkout| checkout.beside_the_record(host, root, memory, saved));
        let in_use = self.var_files.iter().filter(|file| file.is_used).collect_vec();
        let usage = usage_of(root, plan, &in_use, self.checkout.as_ref().and_then(Checkout::origin));
        let mut misplaced = None;
        if plan.changed().next().is_some() {
            let migration = self.migration.as_ref().unwrap_or_else(|why| {
                run.unchecked.push(format!(
                    "it was not checked whether init has copied this state: {why:#}"
                ));
                &None
            });
            misplaced = (migration.as_ref())
                .and_then(|migration| copied_state(migration, plan, &root.state_name()))
                .or_else(|| other_objects(plan))
                .or_else(|| self.against_the_declarations(root, policy, plan))
                .or_else(|| self.against_the_habits(host, root, (policy, memory), plan, &usage));
        }
        // If another environment's var-file was passed, do not record that as this state's usual var-file. The user's
        // consent is for this one plan only.
        run.usage = Some(usage).filter(|_| misplaced.as_ref().and_then(Circumstance::mixed_environments).is_none());
        let is_a_refresh = saved.summary.as_ref().is_some_and(|summary| summary.is_refresh_only);
        // A plan without changes has not been checked above. It only vouches for its var-files if it covers everything.
        if plan.changed().next().is_none() && (is_a_refresh || root.flags.has_targets() || !plan.targets.is_empty()) {
            run.usage = None;
        }
        let lost = lost_state::check(host, root, memory, plan);
        run.unchecked.extend(lost_state::why_unchecked(host.store, plan));
        // A destroy undoes everybody's work on purpose, and neither it nor a refresh applies any code.
        let applies_code = !plan.is_destroy_requested && !is_a_refresh && root.options.purpose == Purpose::Apply;
        let checkout = self.checkout.as_ref().filter(|_| applies_code);
        let is_for_experiments = policy.is_for_experiments(&root.state_name());
        let stale = checkout
            .and_then(|checkout| checkout.check(host, memory, recorded.as_ref(), is_for_experiments, plan, run));
        if let Some(checkout) = checkout.filter(|_| policy.has_a_rule_on(Effect::Unasked, &root.state_name())) {
            run.removed_arguments = checkout.removed_arguments(recorded.as_ref(), plan);
        }
        // If the run is in the wrong place, the objects are someone else's, so a finding of old code is dropped.
        let stale = stale.filter(|_| misplaced.is_none());
        run.situation = [misplaced, lost, stale].into_iter().flatten().collect();
    }

    fn against_the_declarations(&self, root: &Workdir, policy: &Policy, plan: &Plan) -> Option<Circumstance> {
        let real = |path: &Path| root.home().join(path).canonicalize().ok();
        let used = self
            .var_files
            .iter()
            .filter(|file| file.is_used)
            .filter_map(|file| real(&file.path))
            .collect_vec();
        let lists_accounts = policy
            .environments
            .iter()
            .any(|environment| !environment.accounts.is_empty());
        let reached = if lists_accounts {
            [plan.owners(), clusters_of(root, plan)].concat()
        } else {
            Vec::new()
        };
        let place = DeclaredPlace {
            policy,
            state: &root.state_name(),
            plan,
            uses: &|path| real(path).map(|path| used.contains(&path)),
            is_inferred: self.is_inferred,
            reached: &reached,
        };
        place.check()
    }

    /// Compares the run with earlier applies, and then with the names of the var-files. These are weaker evidence than
    /// the policy's `[environment.NAME]` tables, so call this only if those tables show nothing wrong.
    fn against_the_habits(
        &self,
        host: Host,
        root: &Workdir,
        (policy, memory): (&Policy, &Memory),
        plan: &Plan,
        usage: &Usage,
    ) -> Option<Circumstance> {
        let (state, own) = (root.state_name(), memory.record(host, root).clone());
        let environments = policy.environments_of(&state).collect_vec();
        let has_declared_files = environments.iter().any(|environment| !environment.var_files.is_empty());
        let is_comparable = |other: &StateRecord| {
            let other = StateName {
                name: Some(other.state.clone()),
                ..StateName::default()
            };
            environments
                .iter()
                .all(|environment| environment.holds(&other) && environment.level != Some(Level::Disposable))
        };
        let others = || {
            memory
                .other_states(host, root, &usage.project)
                .into_iter()
                .filter(is_comparable)
                .collect()
        };
        let habits = Habits {
            top: top_of(root),
            root,
            plan,
            usage,
        };
        // File names are only a guess, so they are not checked if this state has been applied with these same files.
        let is_known = own.usage().is_some_and(|known| known.var_files == usage.var_files);
        let by_name = || self.wrong_var_file(root).filter(|_| !is_known && !has_declared_files);
        habits.check(&own, others).or_else(by_name)
    }

    fn wrong_var_file(&self, root: &Workdir) -> Option<Circumstance> {
        // Outside a repository, the folders further up say nothing about the root.
        let top = git::superproject(root.home())
            .or(root.home().parent())
            .unwrap_or(Path::new(""));
        let directory = root.home().strip_prefix(top).ok()?.to_string_lossy();
        let (name, file) = (
            root.state_name(),
            root.local_state
                .as_ref()
                .and_then(|file| file.strip_prefix(root.home()).ok()?.to_str()),
        );
        wrong_var_file(
            &self.var_files,
            &name.levels(&directory).into_iter().chain(file).collect_vec(),
        )
    }
}
