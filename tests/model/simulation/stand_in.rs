//! Plays Terraform and the person at the terminal for one command, and notes all that the oracle has to know of it.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::cloud::{Cloud, Configuration, Object, TerraformPlan, TerraformState, argument};
use super::real::RealTerraform;
use super::steps::{Environment, Trouble};
use crate::core::{Consent, Covers};
use crate::model::{Address, Purpose};
use crate::platform::{Console, Context, Person, Question, Screen};
use crate::terraform::{
    Binary, FlagName, Flags, Graph, Job, NotGuarded, OwnPlan, PlanCommand, Planned, Release, Runner, SavedPlan, State,
    Verb, Workdir,
};
use crate::tests::saved_plans::{self, Packing};

pub struct StandIn<'a> {
    pub cloud: &'a Mutex<Cloud>,
    pub kind: &'static str,
    /// The folder that stands for the remote backend's bucket.
    pub bucket: PathBuf,
    pub fault: Option<Trouble>,
    pub types_the_phrase: bool,
    /// Set where real Terraform does the work, for comparing the stand-in with it.
    pub real: Option<RealTerraform>,
    pub seen: Mutex<Seen>,
}

/// What has happened during one command.
#[derive(Default)]
pub struct Seen {
    pub status: u8,
    pub stdout: String,
    /// What was said on stderr and at the terminal.
    pub said: String,
    pub calls: usize,
    pub has_typed_the_phrase: bool,
    /// True if the step's fault has really struck.
    pub was_struck: bool,
    /// True if Terraform itself has turned the command down.
    pub was_turned_down: bool,
    /// Each plan that was made or shown on a real state, and not on a scratch copy.
    pub plans: Vec<TerraformPlan>,
    pub applied: Option<Applied>,
}

pub struct Applied {
    pub plan: TerraformPlan,
    /// How many of the plan's changes reached the cloud, and how many the state.
    pub made: usize,
    pub written: usize,
    pub has_written_the_refresh: bool,
}

/// Ends the command as a kill would.
pub struct Killed;

impl StandIn<'_> {
    fn call(&self) -> Result<()> {
        let mut seen = self.seen.lock().unwrap();
        let number = seen.calls;
        seen.calls += 1;
        seen.was_struck |= [Trouble::CallFails(number), Trouble::KilledAtCall(number)]
            .map(Some)
            .contains(&self.fault);
        drop(seen);
        if self.fault == Some(Trouble::KilledAtCall(number)) {
            std::panic::resume_unwind(Box::new(Killed));
        }
        ensure!(self.fault != Some(Trouble::CallFails(number)), "the network is down");
        Ok(())
    }

    fn turn_down<T>(&self, why: &str) -> Result<T> {
        self.seen.lock().unwrap().was_turned_down = true;
        bail!("{why}")
    }

    fn state_file(&self, root: &Workdir) -> PathBuf {
        let remote = || {
            self.bucket
                .join(root.backend.as_ref().unwrap().config["key"].as_str().unwrap())
        };
        root.local_state.clone().unwrap_or_else(remote)
    }

    fn pack_a_plan(&self, root: &Workdir, purpose: Purpose) -> Result<Vec<u8>> {
        self.call()?;
        if let Some(real) = &self.real {
            return real.plan(root);
        }
        let values = |name| {
            root.flags
                .named(name)
                .map(|flag| flag.value.as_ref().unwrap().to_str().unwrap().to_owned())
                .collect_vec()
        };
        let variables = std::fs::read_to_string(
            root.directory
                .join(values(FlagName::VarFile).pop().context("no var-file")?),
        )?;
        let var_file = argument(&variables, "environment").map_or_else(
            || {
                serde_json::from_str::<Value>(&variables).unwrap()["environment"]
                    .as_str()
                    .unwrap()
                    .to_owned()
            },
            str::to_owned,
        );
        let configuration = Configuration::read(&root.directory, &var_file);
        if configuration
            .moves
            .iter()
            .any(|(from, _)| configuration.resources.contains_key(from))
        {
            return self.turn_down("Moved object still exists");
        }
        let targets = values(FlagName::Target);
        let names = targets
            .iter()
            .map(|target| target.split_once('.').unwrap().1.to_owned())
            .collect_vec();
        let wanted = Some(&configuration).filter(|_| purpose != Purpose::Refresh);
        let stored = TerraformState::read(&self.state_file(root));
        let is_left_out = |(from, to): &(String, String)| {
            stored.objects.contains_key(from) && !(names.contains(from) && names.contains(to))
        };
        if !names.is_empty() && configuration.moves.iter().any(is_left_out) {
            return self.turn_down("Moved resource instances excluded by targeting");
        }
        let plan = TerraformPlan {
            var_file,
            edits: edits_in(&root.directory),
            ..self.cloud.lock().unwrap().plan(
                account_of(root.context()),
                stored,
                wanted,
                &names,
                purpose == Purpose::Destroy,
            )
        };
        Ok(Packing {
            shown: plan.shown(self.kind, &configuration),
            stored_state: plan.stored.bytes(self.kind),
            refreshed_state: plan.refreshed.bytes(self.kind),
            targets,
            purpose: Some(purpose),
            sources: configuration.files,
        }
        .pack())
    }

    /// A local backend writes after each change, and a remote one once at the end.
    fn apply(&self, root: &Workdir, plan: TerraformPlan) -> Result<u8> {
        let (file, is_local) = (self.state_file(root), root.local_state.is_some());
        let now = TerraformState::read(&file);
        if (&now.lineage, now.serial) != (&plan.stored.lineage, plan.stored.serial) {
            self.seen.lock().unwrap().was_turned_down = true;
            return Ok(1);
        }
        let changes = plan.changes.iter().filter(|change| !change.is_idle()).collect_vec();
        let made = match self.fault {
            Some(Trouble::ApplyFailsAfter(count) | Trouble::ApplyIsKilledAfter(count)) => count.min(changes.len()),
            _ => changes.len(),
        };
        let mut state = plan.refreshed.clone();
        changes[..made]
            .iter()
            .for_each(|change| self.cloud.lock().unwrap().make(plan.account, change, &mut state));
        let is_whole = made == changes.len();
        let is_written = is_whole || matches!(self.fault, Some(Trouble::ApplyFailsAfter(_))) || is_local && made > 0;
        if is_written {
            self.write(root, state, if is_local { made as u64 + 1 } else { 1 });
        }
        let mut seen = self.seen.lock().unwrap();
        seen.was_struck |= !is_whole;
        seen.applied = Some(Applied {
            made,
            written: if is_written { made } else { 0 },
            has_written_the_refresh: is_written,
            plan,
        });
        Ok(u8::from(!is_whole))
    }

    /// Terraform keeps the serial of a state that comes out the same, and a copy of a local state that it changes.
    fn write(&self, root: &Workdir, mut state: TerraformState, writes: u64) {
        let file = self.state_file(root);
        let earlier = TerraformState::read(&file);
        if state.objects == earlier.objects && !earlier.lineage.is_empty() {
            return;
        }
        let now = root.context().clock.now();
        if root.local_state.is_some() && !earlier.lineage.is_empty() {
            let copy = file.with_extension("tfstate.backup");
            std::fs::write(&copy, earlier.bytes(self.kind)).unwrap();
            std::fs::File::open(copy)
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + now.as_duration().unsigned_abs())
                .unwrap();
        }
        state.lineage = Some(earlier.lineage)
            .filter(|lineage| !lineage.is_empty())
            .unwrap_or_else(|| format!("lineage-{}", now.as_nanosecond()));
        state.serial = earlier.serial + writes;
        std::fs::write(file, state.bytes(self.kind)).unwrap();
    }
}

fn account_of(context: &Context) -> Environment {
    if context.variable("ACME_ACCOUNT").unwrap() == "prod" {
        Environment::Prod
    } else {
        Environment::Dev
    }
}

fn truth_of(saved: &SavedPlan) -> Option<TerraformPlan> {
    let mut shown: Value = serde_json::from_slice(&saved_plans::shown(saved)?).unwrap();
    serde_json::from_value(shown["the_truth"].take()).ok()
}

/// Each edit leaves a file in `edits/`, which git then carries wherever it carries the edit.
pub fn edits_in(directory: &Path) -> Vec<u64> {
    let files = std::fs::read_dir(directory.join("edits")).into_iter().flatten();
    files
        .map(|file| file.unwrap().file_name().to_str().unwrap().parse().unwrap())
        .collect()
}

impl Runner for StandIn<'_> {
    fn init(&self, _: &Workdir, _: &[String]) -> Result<()> {
        Ok(())
    }
    fn release(&self, _: &Workdir) -> Result<Release> {
        Ok(Release::from_banner("Terraform v1.15.5").unwrap())
    }

    fn plan(&self, root: &Workdir, _: Option<&Path>) -> Result<Planned> {
        Ok(self.plan_quietly(root).map_or(Planned::Ended(1), |saved| {
            Planned::Saved(SavedPlan {
                reported_changes: true,
                ..saved
            })
        }))
    }

    fn plan_quietly(&self, root: &Workdir) -> Result<SavedPlan> {
        self.open(root, self.pack_a_plan(root, root.options.purpose)?)
    }

    fn plan_and_keep(&self, root: &Workdir, plan: &PlanCommand) -> Result<OwnPlan> {
        let saved = self.pack_a_plan(root, root.options.purpose).ok();
        if let Some((file, bytes)) = plan.out().zip(saved.as_ref()) {
            std::fs::write(root.directory.join(file), bytes)?;
        }
        Ok(OwnPlan {
            code: u8::from(saved.is_none()),
            saved,
            owes_the_closing_note: false,
        })
    }

    fn plan_as_typed(&self, root: &Workdir, plan: &PlanCommand, _: NotGuarded) -> Result<u8> {
        Ok(self.plan_and_keep(root, plan)?.code)
    }

    fn show_json(&self, root: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>> {
        if self.state_file(root).starts_with(&self.bucket) {
            self.seen.lock().unwrap().plans.extend(truth_of(saved));
        }
        self.call()?;
        self.real.as_ref().map_or_else(
            || saved_plans::shown(saved).context("this is no plan"),
            |real| real.with_the_plan(root, &["show", "-json"], saved),
        )
    }

    fn show_text(&self, _: &Workdir, _: &SavedPlan) -> Result<Vec<u8>> {
        bail!("there is no remote run")
    }

    fn graph(&self, _: &Workdir) -> Result<Graph> {
        self.call().map(|()| Graph::default())
    }

    fn take_snapshots(&self, _: &Workdir, _: &SavedPlan) -> Result<String> {
        bail!("this cloud has no snapshots")
    }

    fn pull(&self, root: &Workdir) -> Result<Option<State>> {
        self.call()?;
        State::parse(std::fs::read(self.state_file(root)).unwrap_or_default())
    }

    fn push(&self, root: &Workdir, state: &State, base: Option<&State>) -> Result<()> {
        self.call()?;
        let state = base.map_or(Ok(state.clone()), |base| state.with_serial(base.stamp.serial + 1))?;
        Ok(std::fs::write(self.state_file(root), state.bytes)?)
    }

    fn import(&self, _: &Workdir, _: &Address, _: &str) -> Result<()> {
        bail!("no repair here imports")
    }

    fn workspaces(&self, _: &Workdir) -> Result<Vec<String>> {
        Ok(vec!["default".into()])
    }

    /// The only command that is forwarded here is `import ADDRESS ID`.
    fn forward(&self, binary: &Binary, cwd: &Path, words: NotGuarded) -> Result<u8> {
        let [.., address, id] = words.as_slice() else {
            panic!("{words:?} was forwarded")
        };
        let (name, id) = (
            address.to_str().unwrap().split_once('.').unwrap().1,
            id.to_str().unwrap().to_owned(),
        );
        let root = Workdir::read(binary.clone(), cwd, None, Flags::default())?;
        let mut state = TerraformState::read(&self.state_file(&root));
        let spec = self
            .cloud
            .lock()
            .unwrap()
            .objects
            .get(&(account_of(root.context()), id.clone()))
            .cloned();
        let Some(spec) = spec.filter(|_| !state.objects.contains_key(name)) else {
            return self.turn_down("cannot import that");
        };
        state.objects.insert(name.to_owned(), Object { id, spec });
        self.write(&root, state, 1);
        Ok(0)
    }

    fn hand_over(&self, root: &Workdir, job: Job, consent: Consent<SavedPlan>) -> Result<u8> {
        self.call()?;
        match (job, consent.covers(), &self.real) {
            (Job::Apply, Covers::SavedPlan(saved), Some(real)) => {
                Ok(u8::from(real.with_the_plan(root, &["apply"], saved).is_err()))
            }
            (Job::State(command, _), _, Some(real)) => Ok(u8::from(real.run(root, &command.arguments).is_err())),
            (Job::Apply, Covers::SavedPlan(saved), _) => self.apply(root, truth_of(saved).unwrap()),
            (Job::State(command, _), ..) if command.verb == Verb::Refresh => self.apply(
                root,
                truth_of(&self.open(root, self.pack_a_plan(root, Purpose::Refresh)?)?).unwrap(),
            ),
            (Job::State(command, _), ..) => {
                let mut state = TerraformState::read(&self.state_file(root));
                if state
                    .objects
                    .remove(command.positionals[0].to_str().unwrap().split_once('.').unwrap().1)
                    .is_none()
                {
                    return self.turn_down("Invalid target address");
                }
                self.write(root, state, 1);
                Ok(0)
            }
            _ => panic!("an apply was handed over unjudged"),
        }
    }
}

impl Console for StandIn<'_> {
    fn say(&self, text: &str) {
        self.seen.lock().unwrap().said += &format!("{text}\n");
    }

    fn print(&self, text: &str) -> Result<()> {
        self.seen.lock().unwrap().stdout += &format!("{text}\n");
        Ok(())
    }

    fn person(&self) -> Option<Box<dyn Person + '_>> {
        self.types_the_phrase.then(|| Box::new(self) as Box<dyn Person>)
    }

    fn screen(&self) -> Option<Screen> {
        None
    }

    fn confirms(&self, _: &Question) -> Result<bool> {
        Ok(true)
    }
}

impl Person for &StandIn<'_> {
    fn tell(&self, text: &str) {
        self.say(text);
    }

    /// Types the last phrase on the screen, and agrees to any other question.
    fn ask(&self, prompt: &str) -> Result<String> {
        if prompt.ends_with("[y/N]") {
            return Ok("y".into());
        }
        let mut seen = self.seen.lock().unwrap();
        let after_the_lead = seen.said.rsplit_once(", type:").unwrap_or_default().1;
        let phrase = after_the_lead.trim().lines().next().unwrap_or_default().to_owned();
        seen.has_typed_the_phrase |= !phrase.is_empty();
        Ok(phrase)
    }

    fn choose(&self, _: &str, _: &[String], _: usize) -> Result<Option<usize>> {
        Ok(None)
    }

    fn sees_stderr(&self) -> bool {
        true
    }
}
