//! Runs the shim and the management commands in this process, with stand-ins for Terraform and for the person.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::saved_plans::{self, Packing};
use crate::core::{Consent, Covers, Plan};
use crate::model::Address;
use crate::platform::{Clock, Console, Context, Person, Question, Screen, Store, random_id};
use crate::record::Entry;
use crate::terraform::{
    Binary, FlagName, Graph, Host, Job, NotGuarded, OwnPlan, PlanCommand, Planned, Release, Runner, SavedPlan, State,
    Workdir, plan_json,
};

pub struct Stage {
    pub _directory: tempfile::TempDir,
    pub top: PathBuf,
    pub store: Store,
    /// What each plan gives. Null stands for a remote run that cannot be read.
    pub plan: Value,
    pub serial: u64,
    /// The step that fails.
    pub broken: &'static str,
    /// Under `keep_a_state`, the objects whose change fails.
    pub failing: Vec<&'static str>,
    pub has_a_state: bool,
    pub clock: Clock,
}

/// One whole run, with its streams apart.
#[derive(Default)]
pub struct Run {
    pub line: String,
    pub status: u8,
    /// What Terraform was asked to do, in order.
    pub steps: Vec<String>,
    pub stdout: String,
    pub stderr: String,
    pub terminal: String,
}

struct Scene<'a> {
    stage: &'a Stage,
    run: Mutex<Run>,
    answers: Option<Mutex<VecDeque<String>>>,
}

impl Stage {
    pub fn new(plan: Value) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let stage = Self {
            _directory: directory,
            store: Store {
                home: top.join("store"),
                clock: Clock::default(),
            },
            clock: Clock::default(),
            top,
            plan,
            serial: 1,
            broken: "",
            failing: Vec::new(),
            has_a_state: false,
        };
        // In a checkout, the state's name is the same in every run.
        std::fs::create_dir(stage.top.join(".git")).unwrap();
        stage.policy("");
        stage
    }

    /// Writes a local state with what the plan starts from, which each apply then changes as Terraform would.
    pub fn keep_a_state(mut self) -> Self {
        self.has_a_state = true;
        let entries = self.plan["resource_changes"].as_array().unwrap().iter();
        let stored = entries.filter(|entry| entry["change"]["before"].is_object());
        let objects = stored.map(|entry| {
            (
                entry["address"].as_str().unwrap().to_owned(),
                entry["change"]["before"].clone(),
            )
        });
        self.write_state("one", 1, objects.collect());
        self
    }

    pub fn wait_for_hours(&mut self, hours: i64) {
        self.clock.ahead += SignedDuration::from_hours(hours);
        self.store.clock = self.clock;
    }

    /// Writes the file that `plan -out` would, with these targets.
    pub fn save_a_plan(&self, name: &str, targets: &[&str]) {
        let packing = self.packing(targets.iter().map(|target| target.to_string()).collect());
        std::fs::write(self.top.join(name), packing.pack()).unwrap();
    }

    fn packing(&self, targets: Vec<String>) -> Packing {
        let is_targeted =
            |address: Address| targets.is_empty() || targets.iter().any(|target| address.is_within(target));
        let mut shown = self.plan.clone();
        for list in ["resource_changes", "resource_drift"] {
            if let Some(entries) = shown.get_mut(list).and_then(Value::as_array_mut) {
                entries.retain(|entry| is_targeted(Address::parse(entry["address"].as_str().unwrap()).unwrap()));
            }
        }
        let no_state = || br#"{"version": 4, "lineage": "", "serial": 0, "resources": []}"#.into();
        let state = self.state().map_or_else(no_state, |state| state.bytes);
        Packing {
            shown,
            targets,
            stored_state: state.clone(),
            refreshed_state: state,
            ..Packing::default()
        }
    }

    pub fn state_file(&self) -> PathBuf {
        self.top.join("terraform.tfstate")
    }

    pub fn write_state(&self, lineage: &str, serial: u64, objects: BTreeMap<String, Value>) {
        let resource = |(address, attributes): (String, Value)| {
            let (kind, name) = address.split_once('.').unwrap();
            json!({"mode": "managed", "type": kind, "name": name, "instances": [{"attributes": attributes}]})
        };
        let resources: Value = objects.into_iter().map(resource).collect();
        let state = json!({"version": 4, "lineage": lineage, "serial": serial, "resources": resources});
        std::fs::write(self.state_file(), state.to_string()).unwrap();
    }

    fn state(&self) -> Option<State> {
        let unkept = || {
            json!({"version": 4, "lineage": "one", "serial": self.serial, "resources": []})
                .to_string()
                .into()
        };
        State::parse(if self.has_a_state {
            std::fs::read(self.state_file()).ok()?
        } else {
            unkept()
        })
        .unwrap()
    }

    fn apply_to_the_state(&self, plan: &Plan) {
        let state = self.state();
        let stored = state.iter().flat_map(|state| state.as_deletions().unwrap());
        let mut objects: BTreeMap<String, Value> = stored.map(|object| (object.name, object.before)).collect();
        let (lineage, serial) = state.map_or((random_id().unwrap(), 0), |state| {
            (state.stamp.lineage, state.stamp.serial)
        });
        for change in plan
            .changes
            .iter()
            .filter(|change| !self.failing.contains(&change.name.as_str()))
        {
            objects.remove(&change.name);
            objects.extend(
                change
                    .after
                    .is_object()
                    .then(|| (change.name.clone(), change.after.clone())),
            );
        }
        self.write_state(&lineage, serial + 1, objects);
    }

    /// The outcome of each apply in the log.
    pub fn outcomes(&self) -> Vec<String> {
        let log = self.run("tfguard log --json").stdout;
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events
            .filter_map(|event| Some(event["outcome"].as_str()?.to_owned()))
            .collect()
    }

    pub fn policy(&self, text: &str) {
        std::fs::write(self.top.join("policy.toml"), text).unwrap();
    }

    /// Variables, `terraform` or `tfguard`, and its arguments. Nobody is at the terminal.
    pub fn run(&self, line: &str) -> Run {
        self.perform(line, None)
    }

    /// Runs a line that is refused, and returns the command of `tfguard explain` that holds `text`.
    #[track_caller]
    pub fn explained(&self, line: &str, text: &str) -> String {
        self.run(line).exits(3);
        Run {
            line: line.to_owned(),
            ..self.run("tfguard explain").exits(0)
        }
        .suggestion(text)
    }

    pub fn run_typing(&self, line: &str, answers: &[&str]) -> Run {
        self.perform(line, Some(answers))
    }

    /// Each event of the log, with its ways.
    pub fn events(&self) -> Vec<String> {
        let describe = |entry: Entry| format!("{:?} {:?}", entry.event, entry.ways).replace(" []", "");
        self.store
            .log_entries(None)
            .into_iter()
            .flatten()
            .flatten()
            .map(describe)
            .collect()
    }

    /// Runs shell lines in the checkout, with a git that has no settings of the machine's.
    pub fn sh(&self, lines: &str) {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-ec", lines])
            .current_dir(&self.top)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        shell.envs(
            ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"]
                .map(|name| (format!("GIT_{name}"), "nobody")),
        );
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{lines}\n{output:?}");
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.top.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// The kind of each circumstance that `check` finds with these arguments, and its objects.
    #[track_caller]
    pub fn situation(&self, line: &str) -> String {
        let run = self.run(&format!("tfguard check --format json {line}"));
        let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
        let found = report["situation"].as_array().unwrap_or_else(|| panic!("{run}")).iter();
        found
            .map(|found| format!("{} {}", found["kind"], found["objects"]).replace('"', ""))
            .collect()
    }

    fn perform(&self, line: &str, answers: Option<&[&str]>) -> Run {
        // A relative path would start from the directory of the test's own process.
        let words = shlex::split(&line.replace("TOP", &self.top.to_string_lossy())).unwrap();
        let (assignments, words) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let policy = self.top.join("policy.toml").display().to_string();
        let fixed = [
            ("TFGUARD_REAL", "/bin/sh"),
            ("TFGUARD_CONFIG", &policy),
            ("NO_COLOR", "1"),
            ("USER", "ann"),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ];
        let variables = assignments
            .iter()
            .filter_map(|word| word.split_once('='))
            .chain(fixed)
            .unique_by(|(name, _)| *name);
        let mut context = Context::read()
            .with_variables(variables.map(|(name, value)| (name.into(), value.into())).collect())
            .in_directory(&self.top);
        context.clock = self.clock;
        let scene = Scene {
            stage: self,
            run: Mutex::default(),
            answers: answers.map(|all| Mutex::new(all.iter().map(|answer| answer.to_string()).collect())),
        };
        let host = Host {
            context: &context,
            store: &self.store,
            runner: &scene,
            console: &scene,
        };
        let status = crate::run_on(
            host,
            Path::new(&words[0]),
            words[1..].iter().map(OsString::from).collect(),
        );

        let run = scene.run.into_inner().unwrap();
        let steady = |text: String| {
            let text = text
                .replace(&format!("TFGUARD_REAL=/bin/sh TFGUARD_CONFIG={policy} "), "")
                .replace(&*self.top.to_string_lossy(), "TOP");
            self.store
                .backups()
                .0
                .iter()
                .fold(text, |text, backup| text.replace(&backup.id.to_string(), "BACKUP"))
        };
        Run {
            line: line.to_owned(),
            status,
            steps: run.steps,
            stdout: steady(run.stdout),
            stderr: steady(run.stderr),
            terminal: steady(run.terminal),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: u8) -> Self {
        let was_handed_over = self.steps.last().is_some_and(|step| step.starts_with("hand over"));
        assert!(self.status == status && (status == 0 || !was_handed_over), "{self}");
        self
    }

    /// On stderr, however the lines were wrapped.
    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(
            self.stderr
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .contains(text),
            "no {text:?} in\n{self}"
        );
        self
    }

    #[track_caller]
    /// Returns the printed command that holds `text`. A line of variables alone is put before this run's own command.
    pub fn suggestion(&self, text: &str) -> String {
        let found = self
            .stdout
            .lines()
            .chain(self.stderr.lines())
            .rfind(|line| line.contains(text));
        let found = found.unwrap_or_else(|| panic!("no {text:?} in\n{self}")).trim();
        if found.split(' ').all(|word| word.contains('=')) {
            format!("{found} {}", self.line)
        } else {
            found.to_owned()
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "$ {}\nstatus: {}\nsteps: {}",
            self.line,
            self.status,
            self.steps.join(", ")
        )?;
        let streams = [
            ("stdout", &self.stdout),
            ("stderr", &self.stderr),
            ("terminal", &self.terminal),
        ];
        streams
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(name, text)| write!(f, "--- {name}\n{text}"))
    }
}

impl Scene<'_> {
    fn step(&self, name: &str) -> Result<()> {
        self.run.lock().unwrap().steps.push(name.to_owned());
        if name == self.stage.broken {
            bail!("{name} is broken")
        } else {
            Ok(())
        }
    }
}

fn append(stream: &mut String, text: &str) {
    *stream += &format!("{}\n", text.trim_end_matches('\n'));
}

impl Runner for Scene<'_> {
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
        self.step("plan")?;
        if self.stage.plan.is_null() {
            return self.open(root, br#"{"meta": "as in an encrypted plan"}"#.into());
        }
        let targets = root
            .flags
            .named(FlagName::Target)
            .filter_map(|flag| Some(flag.value.as_ref()?.to_str()?.to_owned()))
            .collect_vec();
        let packing = Packing {
            purpose: Some(root.options.purpose),
            ..self.stage.packing(targets)
        };
        self.open(root, packing.pack())
    }

    fn plan_and_keep(&self, root: &Workdir, _: &PlanCommand) -> Result<OwnPlan> {
        Ok(OwnPlan {
            code: 0,
            saved: Some(self.plan_quietly(root)?.bytes),
            owes_the_closing_note: false,
        })
    }

    fn plan_as_typed(&self, _: &Workdir, _: &PlanCommand, _: NotGuarded) -> Result<u8> {
        self.step("plan as typed").map(|()| 0)
    }

    fn forward(&self, _: &Binary, _: &Path, _: NotGuarded) -> Result<u8> {
        self.step("forward").map(|()| 0)
    }

    fn show_json(&self, _: &Workdir, saved: &SavedPlan) -> Result<Vec<u8>> {
        self.step("show")?;
        saved_plans::shown(saved).context("the run cannot be read")
    }

    fn show_text(&self, _: &Workdir, _: &SavedPlan) -> Result<Vec<u8>> {
        bail!("there is no remote run")
    }

    fn graph(&self, _: &Workdir) -> Result<Graph> {
        self.step("graph")?;
        Ok(Graph::default())
    }

    fn take_snapshots(&self, _: &Workdir, _: &SavedPlan) -> Result<String> {
        bail!("there is no cloud")
    }

    fn pull(&self, _: &Workdir) -> Result<Option<State>> {
        self.step("pull")?;
        Ok(self.stage.state())
    }

    fn push(&self, _: &Workdir, _: &State, _: Option<&State>) -> Result<()> {
        bail!("the gate writes no state")
    }

    fn import(&self, _: &Workdir, _: &Address, _: &str) -> Result<()> {
        bail!("the gate imports nothing")
    }

    fn workspaces(&self, _: &Workdir) -> Result<Vec<String>> {
        Ok(vec!["default".into()])
    }

    /// Nothing can be written after it, so it notes what has been.
    fn hand_over(&self, _: &Workdir, job: Job, consent: Consent<SavedPlan>) -> Result<u8> {
        let what = if matches!(job, Job::Unjudged(_)) {
            "unjudged "
        } else {
            ""
        };
        self.step(&format!(
            "hand over {what}(backups: {}, log: {})",
            self.stage.store.backups().0.len(),
            self.stage.events().join("; ")
        ))?;
        if let Covers::SavedPlan(saved) = consent.covers()
            && self.stage.has_a_state
            && self.stage.broken != "apply"
        {
            self.stage
                .apply_to_the_state(&plan_json::parse(str::from_utf8(&saved_plans::shown(saved).unwrap())?)?);
        }
        Ok(0)
    }
}

impl Console for Scene<'_> {
    fn say(&self, text: &str) {
        append(&mut self.run.lock().unwrap().stderr, text);
    }

    fn print(&self, text: &str) -> Result<()> {
        append(&mut self.run.lock().unwrap().stdout, text);
        Ok(())
    }

    fn person(&self) -> Option<Box<dyn Person + '_>> {
        self.answers.is_some().then(|| Box::new(self) as Box<dyn Person>)
    }

    fn screen(&self) -> Option<Screen> {
        None
    }

    fn confirms(&self, _: &Question) -> Result<bool> {
        Ok(self.ask("Terraform's question")? == "yes")
    }
}

impl Person for &Scene<'_> {
    fn tell(&self, text: &str) {
        append(&mut self.run.lock().unwrap().terminal, text);
    }

    fn ask(&self, prompt: &str) -> Result<String> {
        let answer = self
            .answers
            .as_ref()
            .and_then(|answers| answers.lock().unwrap().pop_front())
            .unwrap_or_default();
        self.tell(&format!("{prompt}: {answer}"));
        Ok(answer)
    }

    /// The first line that holds the next answer.
    fn choose(&self, prompt: &str, lines: &[String], _: usize) -> Result<Option<usize>> {
        self.tell(&lines.join("\n"));
        let answer = self.ask(prompt)?;
        Ok(lines
            .iter()
            .position(|line| !answer.is_empty() && line.contains(&answer)))
    }

    fn sees_stderr(&self) -> bool {
        true
    }
}
