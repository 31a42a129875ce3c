//! The machines of a team, with their checkouts, their git remote and their states. It runs commands, and judges nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use itertools::Itertools;
use jiff::SignedDuration;
use serde_json::json;

use super::cloud::{Cloud, Spec, TerraformState};
use super::real::RealTerraform;
use super::stand_in::{Killed, Seen, StandIn};
use super::steps::{Alteration, Depth, Environment, Git, Launch, Mistake, NAMES, RUNNER, Setup, Trouble};
use crate::platform::{Clock, Context, Store};
use crate::terraform::Host;

pub struct World {
    _directory: tempfile::TempDir,
    pub top: PathBuf,
    pub setting: Setup,
    /// The type of every resource.
    pub kind: &'static str,
    pub real: Option<RealTerraform>,
    pub cloud: Mutex<Cloud>,
    pub clock: Clock,
    pub depths: [Depth; 3],
    /// For each edit of a block, the edit that had written the block before.
    pub parents: BTreeMap<u64, u64>,
    /// The text that each file had before its last edit.
    earlier_texts: BTreeMap<PathBuf, String>,
    edits: u64,
    /// All that was done, as lines that a person can follow.
    pub transcript: Vec<String>,
}

impl World {
    pub fn new(setting: Setup, kind: &'static str, real: Option<RealTerraform>) -> Self {
        // tfguard syncs what it stores, which takes a third of the time on a disk.
        let directory = tempfile::tempdir_in("/dev/shm")
            .or_else(|_| tempfile::tempdir())
            .unwrap();
        let top = directory.path().canonicalize().unwrap();
        let mut world = Self {
            _directory: directory,
            top,
            setting,
            kind,
            real,
            cloud: Mutex::default(),
            clock: Clock::default(),
            depths: Default::default(),
            parents: BTreeMap::new(),
            earlier_texts: BTreeMap::new(),
            edits: 100,
            transcript: Vec::new(),
        };
        let first = world.checkout(0);
        [&first.join("edits"), &world.top.join("states")]
            .map(fs::create_dir_all)
            .into_iter()
            .for_each(Result::unwrap);
        let team = if setting.has_a_team_record {
            "[team]\nremote = 'origin'\n"
        } else {
            ""
        };
        let table =
            |name: &str| format!("[environment.{name}]\nstate = '*/{name}.tfstate'\nvar_files = ['{name}.tfvars']\n");
        let branch = if setting.has_git { "branch = 'main'\n" } else { "" };
        let environments = match setting.has_environments {
            true => format!("{}{}appliers = ['ci', 'person']\n{branch}", table("dev"), table("prod")),
            false => String::new(),
        };
        let policy = format!(
            "[[rule]]\nmatch = ['{kind}.db*']\ntier = 'critical'\n[[watch]]\nmatch = ['{kind}']\nattribute = 'input.days'\nwhen = 'falls'\neffect = 'lose'\n{team}{environments}"
        );
        let files = [
            (".tfguard.toml", &*policy),
            (".gitignore", ".terraform*\n*.plan\n"),
            (
                "main.tf",
                "terraform {\n  backend \"local\" {}\n}\nvariable \"environment\" {}\n",
            ),
            ("prod.tfvars", "environment = \"prod\"\n"),
            ("dev.tfvars", "environment = \"dev\"\n"),
        ];
        files
            .iter()
            .for_each(|(name, text)| fs::write(first.join(name), text).unwrap());
        (0..4).for_each(|name| drop(world.edit(0, Alteration::Add, name)));
        if setting.has_git {
            world.sh(0, "git init -q -b main --template=; git add -A; git commit -qm start; git init -q --bare -b main --template= ../remote.git; git -C ../remote.git config uploadpack.allowFilter true; git remote add origin file://$PWD/../remote.git; git push -qu origin main; git remote set-head origin main");
            world.git(1, Git::Clone(Depth::Full));
        }
        world.transcript = vec![format!("{setting:?}, with the resources {}", NAMES[..4].join(", "))];
        world
    }

    /// Without git, all machines work in one folder.
    pub fn checkout(&self, machine: usize) -> PathBuf {
        self.top
            .join(format!("checkout-{}", if self.setting.has_git { machine } else { 0 }))
    }

    pub fn store(&self, machine: usize) -> PathBuf {
        self.top.join(format!("store-{machine}"))
    }

    pub fn state_file(&self, environment: Environment) -> PathBuf {
        self.top.join(format!("states/{environment}.tfstate"))
    }

    pub fn state(&self, environment: Environment) -> TerraformState {
        TerraformState::read(&self.state_file(environment))
    }

    pub fn wait(&mut self, minutes: i64) {
        self.clock.ahead += SignedDuration::from_mins(minutes);
    }

    /// Returns the name that the block has after the edit, or `None` if the edit does not fit the checkout.
    pub fn edit(&mut self, machine: usize, edit: Alteration, name: usize) -> Option<String> {
        let (directory, number) = (self.checkout(machine), self.edits + 1);
        let file = directory.join(format!("{}.tf", NAMES[name]));
        let old = fs::read_to_string(&file).ok();
        let mut label = old
            .as_ref()
            .map_or(NAMES[name], |text| text.split('"').nth(3).unwrap())
            .to_owned();
        let mut spec = match (&old, edit) {
            (None, Alteration::Add) => Spec {
                name: format!("{label}-store-{number}"),
                zone: 1,
                days: 9000,
                ..Spec::default()
            },
            (None, _) | (_, Alteration::Add) => return None,
            (Some(text), _) => Spec::of_block(text, ""),
        };
        match edit {
            Alteration::Rename => label = format!("{}_{number}", NAMES[name]),
            Alteration::ForceReplacement => spec.zone = number + 1000,
            Alteration::ShortenRetention => spec.days = 9000 - number,
            _ => {}
        }
        if edit != Alteration::Rename {
            self.parents.insert(number, std::mem::replace(&mut spec.edit, number));
        }
        match edit {
            Alteration::Remove => fs::remove_file(&file).unwrap(),
            Alteration::Revert => fs::write(&file, self.earlier_texts.get(&file)?).unwrap(),
            _ => fs::write(&file, spec.block(self.kind, &label)).unwrap(),
        }
        self.earlier_texts.extend(old.map(|text| (file, text)));
        self.edits = number;
        fs::write(directory.join(format!("edits/{number}")), "").unwrap();
        self.transcript.push(format!(
            "machine {machine}: edit {number} is {edit:?} of {}.{label}",
            self.kind
        ));
        Some(label)
    }

    /// A merge that has a conflict is given up.
    pub fn git(&mut self, machine: usize, step: Git) {
        if !self.setting.has_git {
            return;
        }
        let commit = "git add -A; git commit -qm work || true";
        let onto_main = "branch=$(git branch --show-current); git checkout -q main";
        let lines = match step {
            Git::Commit => commit.to_owned(),
            Git::Branch => format!("git checkout -q -b work-{}", self.transcript.len()),
            Git::BackToMain => format!("{commit}; git checkout -q main"),
            Git::Merge => {
                format!("{commit}; {onto_main}; git merge -q --no-ff --no-edit $branch || git reset -q --hard")
            }
            Git::Squash => format!(
                "{commit}; {onto_main}; git merge -q --squash $branch && git commit -qm squash || git reset -q --hard"
            ),
            Git::Push => "git push -qu origin HEAD".to_owned(),
            Git::Fetch => "git fetch -q".to_owned(),
            Git::Pull => format!("{commit}; git pull -q --no-rebase --no-edit origin main || git reset -q --hard"),
            Git::Clone(depth) => {
                fs::remove_dir_all(self.checkout(machine)).ok();
                fs::create_dir(self.checkout(machine)).unwrap();
                self.depths[machine] = depth;
                let flag = match depth {
                    Depth::Full => "",
                    Depth::Shallow => "--depth 1",
                    Depth::Partial => "--filter=blob:none",
                };
                format!("git clone -q --template= {flag} file://$PWD/../remote.git .")
            }
        };
        self.transcript.push(format!("machine {machine}: {lines}"));
        self.sh(machine, &lines);
    }

    /// Returns what the lines print, or `None` if one of them fails.
    pub fn sh(&self, machine: usize, lines: &str) -> Option<String> {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", lines])
            .current_dir(self.checkout(machine))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        shell.env("GIT_CONFIG_PARAMETERS", "'maintenance.auto=false'");
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "nobody")
                .env(format!("GIT_{role}_EMAIL"), "nobody@example.com")
                .env(
                    format!("GIT_{role}_DATE"),
                    format!("@{} +0000", self.clock.now().as_second()),
                );
        }
        let output = shell.output().unwrap();
        output
            .status
            .success()
            .then(|| String::from_utf8(output.stdout).unwrap())
    }

    /// Runs a line of variables, `terraform` or `tfguard`, and its arguments, with the run's backend, account and fault.
    pub fn run(&self, run: &Launch, line: &str, types_the_phrase: bool) -> Seen {
        let (directory, data) = (self.checkout(run.machine), format!(".terraform-{}", run.environment));
        self.initialise(&directory, &data, run.environment);
        let account = if run.mistake == Some(Mistake::Account) {
            run.environment.other()
        } else {
            run.environment
        };
        let agent = if run.is_by_an_agent { "AI_AGENT=1" } else { "" };
        let job = if run.machine == RUNNER { "CI=true" } else { "" };
        let fixed = format!(
            "TF_DATA_DIR={data} ACME_ACCOUNT={account} USER=user-{} TFGUARD_REAL=/bin/sh PATH=/usr/local/bin:/usr/bin:/bin GIT_CONFIG_GLOBAL=/dev/null {agent} {job}",
            run.machine
        );
        // A relative path would start from the directory of the test's own process.
        let line = ["tfguard check", "tfguard fix"]
            .iter()
            .fold(line.to_owned(), |line, command| {
                line.replace(command, &format!("{command} {}", directory.display()))
            });
        let line = line.replace("--vars-from ", &format!("--vars-from {}/", directory.display()));
        let words = shlex::split(&format!("{fixed} {line}")).unwrap();
        let (assignments, words) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let variables: BTreeMap<&str, &str> = assignments.iter().filter_map(|word| word.split_once('=')).collect();
        let mut context = Context::read()
            .with_variables(
                variables
                    .iter()
                    .map(|(name, value)| (name.into(), value.into()))
                    .collect(),
            )
            .in_directory(&directory);
        context.clock = self.clock;
        let home = if run.fault == Some(Trouble::StoreCannotBeUsed) {
            "/dev/null/store".into()
        } else {
            self.store(run.machine)
        };
        let stand_in = StandIn {
            cloud: &self.cloud,
            kind: self.kind,
            bucket: self.top.join("states"),
            fault: run.fault,
            types_the_phrase,
            real: self.real.clone(),
            seen: Mutex::default(),
        };
        let host = Host {
            context: &context,
            store: &Store {
                home,
                clock: self.clock,
            },
            runner: &stand_in,
            console: &stand_in,
        };
        let hidden = self.break_something(run);
        let ended = catch_unwind(AssertUnwindSafe(|| {
            crate::run_on(
                host,
                Path::new(&words[0]),
                words[1..].iter().map(OsString::from).collect(),
            )
        }));
        let status = ended.unwrap_or_else(|panic| {
            if panic.is::<Killed>() {
                137
            } else {
                resume_unwind(panic)
            }
        });
        hidden
            .iter()
            .for_each(|path| fs::rename(path.with_extension("away"), path).unwrap());
        let seen = stand_in.seen.into_inner().unwrap();
        Seen {
            status,
            was_struck: seen.was_struck
                || hidden.is_some()
                || matches!(
                    run.fault,
                    Some(Trouble::StoreCannotBeUsed | Trouble::StoredFileIsDamaged(_))
                ),
            ..seen
        }
    }

    fn initialise(&self, directory: &Path, data: &str, environment: Environment) {
        let (data, file) = (directory.join(data), self.state_file(environment));
        if data.exists() {
            return;
        }
        if let Some(real) = &self.real {
            return drop(
                real.run_in(
                    directory,
                    &data,
                    &["init".to_owned(), format!("-backend-config=path={}", file.display())],
                )
                .unwrap(),
            );
        }
        let backend = match self.setting.has_a_remote_backend {
            true => {
                json!({"type": "s3", "hash": 1, "config": {"bucket": "states", "key": format!("{environment}.tfstate"), "use_lockfile": true}})
            }
            false => json!({"type": "local", "hash": 1, "config": {"path": file}}),
        };
        fs::create_dir(&data).unwrap();
        fs::write(
            data.join("terraform.tfstate"),
            json!({"version": 3, "backend": backend}).to_string(),
        )
        .unwrap();
    }

    /// Returns what has been moved away for this run, and has to be put back.
    fn break_something(&self, run: &Launch) -> Option<PathBuf> {
        let path = match run.fault? {
            Trouble::RemoteIsDown => self.top.join("remote.git"),
            Trouble::GitIsBroken => self.checkout(run.machine).join(".git/objects"),
            Trouble::StoredFileIsDamaged(number) => {
                let files = walkdir::WalkDir::new(self.store(run.machine))
                    .sort_by_file_name()
                    .into_iter()
                    .flatten();
                let files = files
                    .filter(|file| {
                        file.path().extension().is_some_and(|ending| ending == "json")
                            && !file.path().parent().unwrap().ends_with("witnesses")
                    })
                    .collect_vec();
                fs::write(files.get(number.checked_rem(files.len())?)?.path(), "{\"format_ver").unwrap();
                return None;
            }
            _ => return None,
        };
        fs::rename(&path, path.with_extension("away")).ok().map(|()| path)
    }
}
