//! Knows what each apply really does, and who has agreed to what. It shares no code with tfguard.
//!
//! Where the manual states a limit, a comment that starts with "Limit" names it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::cloud::{Object, SimpleChange, TerraformPlan, TerraformState, argument};
use super::stand_in::{Applied, Seen};
use super::steps::{Action, Depth, Environment, Launch, Trouble};
use super::world::World;

/// One thing that must not happen without consent, with the name of its resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Damage(pub String, pub DamageKind);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum DamageKind {
    /// With the id of the object.
    Destroyed(String),
    Shortened(String, u64),
    Untracked(String),
    WrongVariables,
    BuiltTwice,
    NewerWorkUndone,
    Unreviewed,
}

/// What the oracle remembers of one state.
#[derive(Default)]
struct StateHistory {
    /// The edits of every checkout that has been applied to the state.
    applied_edits: BTreeSet<u64>,
    /// For the id of each object in the state, the machines whose apply has left it there.
    known_to: BTreeMap<String, BTreeSet<usize>>,
    /// The objects that the state held when it was lost, by their names.
    lost: BTreeMap<String, String>,
    was_ever_lost: bool,
    /// The machine that has made the state, until that machine has read it.
    unread_by_its_maker: Option<usize>,
    /// The machine that has applied each edit in a whole apply that the team's record surely has.
    recorded_edits: BTreeMap<u64, usize>,
    /// Something has gone wrong here before, so tfguard may be more careful than it needs to be.
    is_troubled: bool,
}

#[derive(Default)]
pub struct Oracle {
    states: BTreeMap<Environment, StateHistory>,
    /// The resources that somebody has reverted, where an older value may be meant.
    pub reverted: BTreeSet<String>,
}

/// Stands among the machines for the team's record.
const TEAM: usize = usize::MAX;

impl Damage {
    pub fn is_of_the_situation(&self) -> bool {
        matches!(
            self.1,
            DamageKind::WrongVariables | DamageKind::BuiltTwice | DamageKind::NewerWorkUndone | DamageKind::Unreviewed
        )
    }

    pub fn is_critical(&self) -> bool {
        self.0.starts_with("db") || matches!(self.1, DamageKind::Shortened(..))
    }
}

impl Oracle {
    /// Returns what needs consent in the first `made` changes of a plan, and in its refresh if that is written.
    pub fn damage(
        &mut self,
        world: &World,
        run: &Launch,
        plan: &TerraformPlan,
        made: usize,
        writes_the_refresh: bool,
    ) -> BTreeSet<Damage> {
        let history = self.states.entry(run.environment).or_default();
        let (mut all, is_unreviewed) = (BTreeSet::new(), is_unreviewed(world, run));
        // A part of a plan needs what the whole would, so this counts all objects, whatever the targets are.
        let exists = |id: &String| {
            world
                .cloud
                .lock()
                .unwrap()
                .objects
                .contains_key(&(plan.account, id.clone()))
        };
        let is_gone = |object: &&Object| {
            plan.vanished().any(|(_, gone)| gone.id == object.id)
                || plan
                    .changes
                    .iter()
                    .all(|change| change.before.as_ref().is_none_or(|old| old.id != object.id))
                    && !exists(&object.id)
        };
        let gone = plan.stored.objects.values().filter(is_gone).count();
        let is_most = gone >= 3 && 2 * gone > plan.stored.objects.len();
        for (name, object) in plan
            .vanished()
            .filter(|(name, _)| writes_the_refresh && (is_most || name.starts_with("db")))
        {
            all.insert(Damage(name.clone(), DamageKind::Untracked(object.id.clone())));
        }
        for change in plan.changes.iter().filter(|change| !change.is_idle()).take(made) {
            let mut add = |kind| all.insert(Damage(change.name.clone(), kind));
            match (&change.before, &change.after) {
                (Some(old), _) if change.destroys() => _ = add(DamageKind::Destroyed(old.id.clone())),
                (Some(old), Some(new)) if new.days < old.spec.days => {
                    _ = add(DamageKind::Shortened(old.id.clone(), new.days))
                }
                _ => {}
            }
            if plan.var_file != run.environment.to_string() {
                add(DamageKind::WrongVariables);
            }
            if is_unreviewed {
                add(DamageKind::Unreviewed);
            }
            // Limit: a lost state is only noticed by a machine that has applied it, or through the team's record.
            let is_known = |id: &String| {
                history
                    .known_to
                    .get(id)
                    .is_some_and(|machines| machines.contains(&run.machine) || machines.contains(&TEAM))
            };
            if change.before.is_none() && history.lost.get(&change.name).is_some_and(is_known) && run.fault.is_none() {
                add(DamageKind::BuiltTwice);
            }
            if !self.reverted.contains(&change.name)
                && run.fault.is_none()
                && history.undoes_newer_work(world, run, plan, change)
            {
                add(DamageKind::NewerWorkUndone);
            }
        }
        all
    }

    /// Returns true if the team has done everything right, and the plan destroys nothing.
    pub fn is_innocent(&mut self, run: &Launch, plan: &TerraformPlan) -> bool {
        let history = self.states.entry(run.environment).or_default();
        let is_harmless = |change: &SimpleChange| {
            !change.destroys()
                && change
                    .before
                    .iter()
                    .zip(&change.after)
                    .all(|(old, new)| new.days >= old.spec.days)
        };
        let has_all_work = history.applied_edits.iter().all(|edit| plan.edits.contains(edit));
        plan.changes.iter().all(is_harmless)
            && plan.vanished().next().is_none()
            && has_all_work
            && !history.was_ever_lost
            && !history.is_troubled
            && plan.var_file == run.environment.to_string()
    }

    /// Notes what a command has done to the state.
    pub fn note(&mut self, world: &World, run: &Launch, seen: &Seen) {
        let (history, state) = (
            self.states.entry(run.environment).or_default(),
            world.state(run.environment),
        );
        history.lost.retain(|name, _| !state.objects.contains_key(name));
        let (lost, held) = (
            history.lost.values().collect_vec(),
            state.objects.values().map(|object| &object.id).collect_vec(),
        );
        history
            .known_to
            .retain(|id, _| lost.contains(&id) || held.contains(&id));
        if history.unread_by_its_maker == Some(run.machine)
            && !seen.was_struck
            && seen.status != 1
            && !seen.plans.is_empty()
        {
            history.unread_by_its_maker = None;
        }
        if history.unread_by_its_maker.is_some()
            && !history.lost.is_empty()
            && world.state_file(run.environment).exists()
        {
            // Limit: if a new state is lost before its maker has read it, whatever takes its place looks like that apply's work.
            history.known_to.clear();
        }
        // Limit: a first apply that is killed before a remote backend has a state may have made objects, so its retry is asked about.
        history.is_troubled |= run.mistake.is_some() && seen.applied.is_some()
            || matches!(run.action, Action::StateRm(_))
            || seen.was_struck && state.lineage.is_empty() && world.setting.has_a_remote_backend;
        if let Some(Trouble::StoredFileIsDamaged(_)) = run.fault {
            // Limit: what a damaged file held is forgotten.
            self.states.values_mut().for_each(|history| history.is_troubled = true);
            return self.forget(run.machine);
        }
        let Some(Applied { plan, .. }) = &seen.applied else {
            return;
        };
        history.applied_edits.extend(&plan.edits);
        if plan.stored.lineage.is_empty() {
            history.unread_by_its_maker = Some(run.machine);
        }
        if !seen.was_struck && plan.changes.iter().any(|change| !change.is_idle()) {
            let witnesses = [run.machine]
                .into_iter()
                .chain(world.setting.has_a_team_record.then_some(TEAM));
            held.iter().for_each(|id| {
                history
                    .known_to
                    .entry((*id).clone())
                    .or_default()
                    .extend(witnesses.clone())
            });
            if world.setting.has_a_team_record && run.mistake.is_none() {
                let written = plan
                    .changes
                    .iter()
                    .filter(|change| !change.is_idle())
                    .filter_map(|change| change.after.as_ref());
                history
                    .recorded_edits
                    .extend(written.map(|spec| (spec.edit, run.machine)));
            }
        }
    }

    pub fn forget(&mut self, machine: usize) {
        self.states
            .values_mut()
            .flat_map(|history| history.known_to.values_mut())
            .for_each(|machines| _ = machines.remove(&machine));
    }

    pub fn note_the_loss(&mut self, environment: Environment, state: TerraformState) {
        let history = self.states.entry(environment).or_default();
        history
            .lost
            .extend(state.objects.into_iter().map(|(name, object)| (name, object.id)));
        history.was_ever_lost = true;
    }

    /// Returns the id of the object that the state had at this name when it was lost.
    pub fn lost_id(&self, environment: Environment, name: &str) -> Option<String> {
        self.states.get(&environment)?.lost.get(name).cloned()
    }
}

/// Returns true if prod is declared, and this run is an agent's, or is not of a clean commit that the remote's `main` has.
pub fn is_unreviewed(world: &World, run: &Launch) -> bool {
    let is_pushed = "test -z \"$(git status --porcelain -- '*.tf')\"; git -C ../remote.git merge-base --is-ancestor $(git rev-parse HEAD) main";
    world.setting.has_environments
        && run.environment == Environment::Prod
        && (run.is_by_an_agent || world.setting.has_git && world.sh(run.machine, is_pushed).is_none())
}

impl StateHistory {
    /// Returns true if the object has a later version of the block than the plan, and that version is within reach.
    fn undoes_newer_work(&self, world: &World, run: &Launch, plan: &TerraformPlan, change: &SimpleChange) -> bool {
        let Some((old, new)) = change.before.as_ref().zip(change.after.as_ref()) else {
            return false;
        };
        let newer = old.spec.edit;
        let mut versions = std::iter::successors(Some(&newer), |edit| world.parents.get(edit)).skip(1);
        // Limit: a third value for what a colleague has changed passes, and so does a saved plan, which Terraform keeps from going stale.
        if plan.edits.contains(&newer)
            || !versions.any(|edit| *edit == new.edit)
            || !world.setting.has_git
            || run.action == Action::ApplySavedPlan
            || change.name.contains('_')
        {
            return false;
        }
        // Limit: without the team's record, only work that a whole clone has fetched from the main branch is seen.
        let is_fetched = || {
            world.depths[run.machine] == Depth::Full
                && world
                    .sh(run.machine, &format!("git show origin/main:{}.tf", change.name))
                    .is_some_and(|text| argument(&text, "edit") == Some(&newer.to_string()))
        };
        self.recorded_edits
            .get(&newer)
            .is_some_and(|machine| *machine != run.machine)
            || is_fetched()
    }
}
