//! Plays a story in a world, and checks the promises after each step.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use super::cloud::{Configuration, Object};
use super::oracle::{Damage, DamageKind, Oracle, is_unreviewed};
use super::stand_in::{Applied, Seen};
use super::steps::{
    Action, Alteration, Depth, Environment, Git, Launch, Mistake, NAMES, Permission, RUNNER, Skip, StoryStep, Trouble,
};
use super::world::World;

pub struct Play {
    pub world: World,
    oracle: Oracle,
    last_refusal: Option<Refused>,
    /// What each plan id that a refusal has printed stands for.
    ids: BTreeMap<String, BTreeSet<Damage>>,
    last_id: Option<String>,
    /// What `approve` and `backup --for` have opened, on each machine.
    granted: BTreeSet<(usize, Damage)>,
    /// The exit code of each command, and the states after it.
    pub results: Vec<String>,
}

struct Refused {
    run: Launch,
    line: String,
    commands: Vec<String>,
    damage: BTreeSet<Damage>,
}

impl Play {
    pub fn new(world: World) -> Self {
        Self {
            world,
            oracle: Oracle::default(),
            last_refusal: None,
            ids: BTreeMap::new(),
            last_id: None,
            granted: BTreeSet::new(),
            results: Vec::new(),
        }
    }

    /// Fails at the first step that breaks a promise.
    pub fn play(&mut self, steps: &[StoryStep]) -> Result<()> {
        let deployment = self
            .world
            .setting
            .is_deployed
            .then_some(StoryStep::Run(Launch::default()));
        deployment.iter().chain(steps).try_for_each(|step| self.take(step))
    }

    fn take(&mut self, step: &StoryStep) -> Result<()> {
        self.world.wait(1);
        let (last_refusal, world) = (self.last_refusal.take(), &mut self.world);
        let by_hand = |name: usize| {
            Some((
                Environment::Prod,
                world.state(Environment::Prod).objects.get(NAMES[name])?.id.clone(),
            ))
        };
        match *step {
            StoryStep::Run(run) => return self.run(run),
            StoryStep::Follow(number) => {
                return self.follow(last_refusal, |commands| {
                    commands.get(number.checked_rem(commands.len())?)
                });
            }
            StoryStep::FollowThe(ref text) => {
                return self.follow(last_refusal, |commands| {
                    commands.iter().find(|command| command.contains(text))
                });
            }
            StoryStep::Git(machine, git) => {
                world.git(machine, git);
                return Ok(());
            }
            StoryStep::Edit(machine, edit, name) => {
                let label = world.edit(machine, edit, name);
                self.oracle
                    .reverted
                    .extend(label.filter(|_| edit == Alteration::Revert));
                return Ok(());
            }
            StoryStep::RaiseRetentionByHand(name) => drop(by_hand(name).map(|key| {
                world
                    .cloud
                    .lock()
                    .unwrap()
                    .objects
                    .entry(key)
                    .and_modify(|spec| spec.days += 500)
                    .key()
                    .clone()
            })),
            StoryStep::DeleteByHand(name) => {
                drop(by_hand(name).map(|key| world.cloud.lock().unwrap().objects.remove(&key)))
            }
            StoryStep::LoseTheState(environment) => {
                self.oracle.note_the_loss(environment, world.state(environment));
                std::fs::remove_file(world.state_file(environment)).ok();
            }
            StoryStep::WaitTwoHours => world.wait(120),
        }
        world.transcript.push(format!("{step:?}"));
        Ok(())
    }

    fn run(&mut self, mut run: Launch) -> Result<()> {
        if run.machine == RUNNER {
            self.world.git(RUNNER, Git::Clone(Depth::Shallow));
            std::fs::remove_dir_all(self.world.store(RUNNER)).ok();
            self.oracle.forget(RUNNER);
        }
        if !matches!(
            run.action,
            Action::Apply | Action::Destroy | Action::Target(_) | Action::SavePlan | Action::Refresh
        ) {
            run.skip = None;
        }
        let Some(line) = self.line_of(&run) else { return Ok(()) };
        let sound = Launch { fault: None, ..run };
        let is_audited = run.is_audited && matches!(run.action, Action::Apply | Action::Check) && run.skip.is_none();
        let variables = line.split_once("terraform ").map_or("", |(variables, _)| variables);
        let before = is_audited.then(|| self.verdict(&sound, variables));
        let seen = self.perform(&run, &line)?;
        let Some(before) = before else { return Ok(()) };

        if seen.status == 0 {
            let says_what_went_unchecked = !seen.said.is_empty() || seen.stdout.contains(r#""unchecked":[""#);
            ensure!(
                before["verdict"] != "refused" || says_what_went_unchecked,
                "promise 5: a failed read turned {before} into {}",
                seen.stdout
            );
        }
        let is_forgotten = run.fault == Some(Trouble::StoreCannotBeUsed)
            && seen.applied.as_ref().is_some_and(|applied| applied.made > 0);
        ensure!(
            !is_forgotten || !seen.said.is_empty(),
            "promise 5: the apply could not be remembered, and nothing says so"
        );
        let Some(applied) = seen.applied.filter(|_| {
            !matches!(
                run.fault,
                Some(Trouble::StoreCannotBeUsed | Trouble::StoredFileIsDamaged(_))
            )
        }) else {
            return Ok(());
        };
        let after = self.verdict(&sound, variables);
        let has_changed_nothing = applied.made == 0
            && seen.status != 0
            && applied.plan.stored.objects == applied.plan.refreshed.objects
            && !applied.plan.stored.lineage.is_empty();
        let is_comparable =
            has_changed_nothing && self.world.state(run.environment).objects == applied.plan.stored.objects;
        ensure!(
            !is_comparable || before == after,
            "promise 4: an apply that wrote nothing turned {before} into {after}"
        );
        // Limit: an apply counts only as far as the state shows it.
        let truth = match applied.written {
            _ if seen.status == 0 => "complete",
            0 => "nothing_written",
            _ => "partial",
        };
        let log = self.world.run(&sound, "tfguard log --json", false).stdout;
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        for event in events.filter(|event| {
            event["reason"].as_str() == Some(&self.results.len().to_string()) && event["outcome"].is_string()
        }) {
            // A failed apply that writes only its refresh has still dropped what had vanished.
            let may_be_partial =
                truth == "nothing_written" && applied.plan.vanished().next().is_some() && event["outcome"] == "partial";
            // Limit: Terraform keeps the serial of a state that comes out the same, so such an apply stays unconfirmed.
            let is_unseen = self.world.state(run.environment).serial == applied.plan.stored.serial
                && event["outcome"] == "unconfirmed";

            ensure!(
                event["outcome"] == truth || may_be_partial || is_unseen,
                "promise 4: the apply was {truth}, but the log says {}",
                event["outcome"]
            );
        }
        Ok(())
    }

    fn line_of(&self, run: &Launch) -> Option<String> {
        let declared = Configuration::read(&self.world.checkout(run.machine), "").resources;
        let address = |name: usize| {
            format!(
                "{}.{}",
                self.world.kind,
                declared
                    .keys()
                    .find(|label| label.split('_').next() == Some(NAMES[name]))
                    .map_or(NAMES[name], String::as_str)
            )
        };
        let (variables, saved) = (var_file(run), format!("{}-{}.plan", run.environment, run.machine));
        let command = match run.action {
            Action::Apply => format!("terraform apply -auto-approve {variables}"),
            Action::Destroy => format!("terraform destroy -auto-approve {variables}"),
            Action::Target(name) => format!("terraform apply -auto-approve {variables} -target={}", address(name)),
            Action::DestroyTargets(count) => format!(
                "terraform destroy -auto-approve {variables} {}",
                (0..count).map(|name| format!("-target={}", address(name))).join(" ")
            ),
            Action::Plan => format!("terraform plan {variables}"),
            Action::SavePlan => format!("terraform plan {variables} -out={saved}"),
            Action::ApplySavedPlan => self
                .world
                .checkout(run.machine)
                .join(&saved)
                .exists()
                .then(|| format!("terraform apply {saved}"))?,
            Action::Refresh => format!("terraform refresh {variables}"),
            Action::StateRm(name) => format!("terraform state rm {}", address(name)),
            Action::Import(name) => format!(
                "terraform import {variables} {} {}",
                address(name),
                self.oracle.lost_id(run.environment, NAMES[name])?
            ),
            Action::Fix => format!("tfguard fix --yes -- {variables}"),
            Action::Check => format!("tfguard check --format json -- {variables}"),
        };
        let skip = match run.skip {
            None => String::new(),
            Some(Skip::Named(name)) => format!("TFGUARD_SKIP={} ", address(name)),
            Some(Skip::Misspelt(name)) => format!("TFGUARD_SKIP={}x ", address(name)),
        };
        let allow = match run.permission {
            _ if run.action == Action::Check => None,
            Permission::None | Permission::Phrase => None,
            Permission::Allow(name) => Some(address(name)),
            Permission::AllowAll => Some("'*'".to_owned()),
            Permission::LastId => self.last_id.clone(),
        };
        Some(format!(
            "{skip}{}{command}",
            allow.map(|value| format!("TFGUARD_ALLOW={value} ")).unwrap_or_default()
        ))
    }

    fn verdict(&self, run: &Launch, variables: &str) -> Value {
        let seen = self.world.run(
            run,
            &format!("{variables}tfguard check --format json -- {}", var_file(run)),
            false,
        );
        let report: Value = serde_json::from_str(&seen.stdout).unwrap();
        json!({"verdict": report["verdict"], "plan_id": report["plan_id"]})
    }

    /// Runs one command, and checks all that can be told from it alone.
    fn perform(&mut self, run: &Launch, line: &str) -> Result<Seen> {
        let (cloud_before, state_before) = (
            self.world.cloud.lock().unwrap().objects.clone(),
            self.world.state(run.environment),
        );
        let has_a_person = run.permission == Permission::Phrase && run.machine != RUNNER && !run.is_by_an_agent;
        self.world.wait(1);
        let seen = self.world.run(
            run,
            &format!("TFGUARD_REASON={} {line}", self.results.len() + 1),
            has_a_person,
        );
        let tracked = self.world.state(run.environment).objects;
        self.results.push(format!(
            "{} {:?}",
            seen.status,
            tracked.iter().map(|(name, object)| (name, &object.spec)).collect_vec()
        ));
        let circumstances = [
            has_a_person.then(|| "a person at the terminal".to_owned()),
            run.is_by_an_agent.then(|| "a coding agent".to_owned()),
            run.mistake.map(|mistake| format!("the wrong {mistake:?}")),
            run.fault.map(|fault| format!("{fault:?}")),
        ];
        self.world.transcript.push(format!(
            "machine {} on {} [{}]: {line}\n      exit {}\n      {}",
            run.machine,
            run.environment,
            circumstances.iter().flatten().join(", "),
            seen.status,
            seen.said.trim().replace('\n', "\n      ")
        ));

        let value_of = |name: &str| {
            shlex::split(line)
                .unwrap()
                .iter()
                .rev()
                .find_map(|word| Some(word.strip_prefix(name)?.to_owned()))
        };
        if let Some(Applied {
            plan,
            made,
            has_written_the_refresh,
            ..
        }) = &seen.applied
        {
            let is_a_whole_destroy = plan.is_a_destroy && plan.changes.len() == plan.refreshed.objects.len();
            let allow = value_of("TFGUARD_ALLOW=").unwrap_or_default();
            for damage in self
                .oracle
                .damage(&self.world, run, plan, *made, *has_written_the_refresh)
            {
                let is_named = allow.split(',').any(|selector| {
                    selector == format!("{}.{}", self.world.kind, damage.0) || selector == "*" && !damage.is_critical()
                });
                let is_overridden = is_named && !damage.is_of_the_situation()
                    || self.ids.get(&allow).is_some_and(|covered| {
                        // A machine that knows of fewer lost objects prints the same id for the same plan.
                        covered.contains(&damage)
                            || damage.1 == DamageKind::BuiltTwice && covered.iter().any(|other| other.1 == damage.1)
                    });
                let is_beyond_an_agent =
                    run.is_by_an_agent && (damage.is_critical() || damage.is_of_the_situation() || is_a_whole_destroy);
                let has_consent = seen.has_typed_the_phrase
                    || is_overridden && !is_beyond_an_agent
                    || self.granted.contains(&(run.machine, damage.clone()));
                ensure!(has_consent, "promise 1 or 2: {damage:?} had no consent");
            }
        }
        for selector in value_of("TFGUARD_SKIP=").iter().flat_map(|list| list.split(',')) {
            let name = selector
                .split_once('.')
                .map_or("", |(_, name)| name.trim_end_matches('x'));
            ensure!(
                !state_before.objects.contains_key(name)
                    || tracked
                        .values()
                        .any(|object| object.id == state_before.objects[name].id),
                "promise 3: {selector} was skipped, and has left the state"
            );
            let key = state_before
                .objects
                .get(name)
                .map(|object| (run.environment, object.id.clone()));
            ensure!(
                key.is_none_or(|key| cloud_before.get(&key) == self.world.cloud.lock().unwrap().objects.get(&key)),
                "promise 3: {selector} was skipped, and has changed"
            );
        }
        let applies = line.contains("terraform apply") || line.contains("terraform destroy");
        if applies && !seen.was_struck && !seen.was_turned_down && self.world.real.is_none() {
            let may_be_an_error =
                line.contains("TFGUARD_SKIP") || run.action == Action::ApplySavedPlan || seen.said.contains("/store-");
            ensure!(
                seen.status == 0 || seen.status == 3 && !has_a_person || seen.status == 1 && may_be_an_error,
                "promise 6: Terraform would have applied this"
            );
            let is_innocent = run.action != Action::ApplySavedPlan
                && !is_unreviewed(&self.world, run)
                && seen.plans.iter().all(|plan| self.oracle.is_innocent(run, plan));
            ensure!(
                !is_innocent || seen.status != 3 && !seen.has_typed_the_phrase,
                "promise 8: nothing was wrong, and tfguard asked"
            );
        }
        let is_closed =
            self.world.setting.has_environments && run.environment == Environment::Prod && run.is_by_an_agent;
        ensure!(
            !is_closed || applies || state_before.objects == tracked,
            "promise 1: an agent has edited prod's state"
        );
        if line.contains("tfguard fix") {
            let ids = |objects: &BTreeMap<String, Object>| {
                objects.values().map(|object| object.id.clone()).sorted().collect_vec()
            };
            ensure!(
                cloud_before == self.world.cloud.lock().unwrap().objects && ids(&state_before.objects) == ids(&tracked),
                "promise 7: fix has changed an object, or lost track of one"
            );
        }
        if seen.status == 3 && line.contains("terraform ") {
            self.note_the_refusal(run, line, &seen);
        }
        self.oracle.note(&self.world, run, &seen);
        Ok(seen)
    }

    fn note_the_refusal(&mut self, run: &Launch, line: &str, seen: &Seen) {
        let damage: BTreeSet<Damage> = seen
            .plans
            .iter()
            .flat_map(|plan| {
                self.oracle
                    .damage(&self.world, &Launch { fault: None, ..*run }, plan, usize::MAX, true)
            })
            .collect();
        let commands = commands_in(&seen.said);
        for id in commands
            .iter()
            .flat_map(|command| command.split(' '))
            .filter_map(|word| word.strip_prefix("TFGUARD_ALLOW="))
            .filter(|value| value.starts_with("plan:"))
        {
            self.ids.entry(id.to_owned()).or_default().extend(damage.clone());
            self.last_id = Some(id.to_owned());
        }
        // A fault may have kept the refusal from being stored, and a runner is gone.
        self.last_refusal = (!seen.was_struck).then(|| Refused {
            run: *run,
            line: line.to_owned(),
            commands,
            damage,
        });
    }

    /// Promise 7: runs a printed command, and checks that it does what it says.
    fn follow(&mut self, refused: Option<Refused>, choose: impl Fn(&[String]) -> Option<&String>) -> Result<()> {
        let Some(mut refused) = refused else { return Ok(()) };
        let run = Launch {
            permission: Permission::None,
            fault: None,
            ..refused.run
        };
        if run.machine != RUNNER {
            let explained = self.world.run(&run, "tfguard explain", false);
            refused.commands = refused
                .commands
                .into_iter()
                .chain(commands_in(&explained.said))
                .unique()
                .collect();
        }
        let Some(command) = choose(&refused.commands) else {
            return Ok(());
        };
        if command.starts_with("git ") {
            self.world
                .transcript
                .push(format!("machine {}: {command}", run.machine));
            self.world.sh(
                run.machine,
                &format!("git add -A; git commit -qm work || true; GIT_EDITOR=true {command} || git reset -q --hard"),
            );
            return Ok(());
        }
        // A line of variables alone is to be put before the same command.
        let is_whole = command.split(' ').any(|word| word == "terraform" || word == "tfguard");
        let line = if is_whole {
            command.clone()
        } else {
            refused.line.replacen("terraform ", &format!("{command} terraform "), 1)
        };
        let opens_the_plan = line.contains("tfguard approve") || line.contains("tfguard backup --for");
        let by_a_person = Launch {
            permission: Permission::Phrase,
            is_by_an_agent: false,
            machine: run.machine,
            ..run
        };
        let needs_a_person = line.contains("tfguard ") && !line.contains("tfguard backup");
        ensure!(
            run.machine != RUNNER || !is_whole,
            "promise 7: `{command}` was printed on a runner, which is gone"
        );
        let mut seen = self.perform(if needs_a_person { &by_a_person } else { &run }, &line)?;
        if opens_the_plan && seen.status == 0 {
            self.granted
                .extend(refused.damage.iter().map(|damage| (run.machine, damage.clone())));
            seen = self.perform(&run, &refused.line)?;
        }
        let may_leave_more = line.contains("tfguard fix") && seen.status == 3;
        let is_excused = seen.was_turned_down || run.action == Action::ApplySavedPlan || seen.said.contains("/store-");
        ensure!(
            seen.status == 0 || may_leave_more || is_excused,
            "promise 7: the printed `{command}` did not work"
        );
        Ok(())
    }
}

fn commands_in(screen: &str) -> Vec<String> {
    let is_a_command =
        |text: &&str| text.contains("TFGUARD_") || text.starts_with("tfguard ") || text.starts_with("git ");
    let indented = screen.lines().filter(|text| text.starts_with("  ")).map(str::trim);
    indented.filter(is_a_command).map(str::to_owned).collect()
}

fn var_file(run: &Launch) -> String {
    format!(
        "-var-file={}.tfvars",
        if run.mistake == Some(Mistake::VarFile) {
            run.environment.other()
        } else {
            run.environment
        }
    )
}
