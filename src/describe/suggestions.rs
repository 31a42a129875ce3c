//! This module builds the commands that a report suggests.
//! They repeat the user's own binary, directory and flags, but never the value of a Terraform variable.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::core::{Environment, Rules};
use crate::detect::{Circumstance, LeftOut, backend_file_of};
use crate::explain::{Assessment, Links};
use crate::model::{shell_path, shell_word};
use crate::platform::{Context, agent, ci};
use crate::policy::SKIP;
use crate::report::Commands;
use crate::skip::leaves_a_rest;
use crate::terraform::{Flag, FlagName, Role, Workdir, binary_for, cannot_be_repeated, terragrunt};

/// A `Call` holds the parts of the user's command line that the root's `Workdir` does not.
pub struct Call<'a> {
    pub subcommand: &'a str,
    pub plan_file: Option<&'a Path>,
    /// Before Terraform 0.15, the configuration's directory could stand in the plan file's place.
    pub directory: Option<&'a Path>,
}

/// A suggested skip names at most this many addresses. More would make a line that nobody reads, so then only the
/// user's own selectors are repeated, if there are any.
const MOST_SKIPPED: usize = 5;

pub struct Suggestions<'a> {
    root: &'a Workdir,
    cannot_fix: bool,
    /// If the run passed another environment's var-file, this is that environment, which the user probably meant.
    /// Unless the policy declares it, only its name is known.
    meant: Option<Environment>,
    /// This value of `TFGUARD_SKIP` gives the same plan again.
    skipped: Option<String>,
    /// This value of `TFGUARD_SKIP` also skips what is refused, and so gives the rest of the plan.
    to_skip: Option<String>,
}

impl Call<'_> {
    pub const PLAIN_APPLY: Self = Self {
        subcommand: "apply",
        plan_file: None,
        directory: None,
    };
}

impl<'a> Suggestions<'a> {
    pub fn for_plan(root: &'a Workdir, rules: &Rules, assessment: &'a Assessment) -> Self {
        let narrowed = assessment.run.narrowed.as_ref();
        let skipped = narrowed.map(|narrowed| {
            let chosen = narrowed.left_out.iter().filter(|(_, why)| **why == LeftOut::Skipped);
            let stated = rules.overrides.skip.iter().map(|selector| selector.text.clone());
            // The user's own selectors are always repeated. One of them may name only unchanged objects, which are not
            // in `left_out`, and still cause others to be left out.
            let is_too_long = chosen.clone().count() > MOST_SKIPPED && stated.len() > 0;
            let addresses = chosen.filter(|_| !is_too_long).map(|(address, _)| address.to_string());
            stated.chain(addresses).unique().join(",")
        });
        let whole_id = narrowed.map_or(&assessment.verdict.plan_id, |narrowed| &narrowed.whole.id);
        Self {
            root,
            to_skip: (assessment.is_refused && assessment.can_be_narrowed() && leaves_a_rest(assessment))
                .then(|| skipped.iter().cloned().chain([format!("plan:{whole_id}")]).join(",")),
            skipped,
            cannot_fix: !can_be_repaired(rules, assessment),
            meant: assessment
                .run
                .situation
                .iter()
                .find_map(Circumstance::mixed_environments)
                .map(|(name, _)| {
                    let declared = rules
                        .policy
                        .environments
                        .iter()
                        .find(|environment| environment.name == name);
                    declared.cloned().unwrap_or(Environment {
                        name,
                        ..Environment::default()
                    })
                }),
        }
    }

    pub fn commands(&self, call: &Call) -> Commands {
        let saved = call
            .plan_file
            .map(|file| shell_path(&self.root.chdir.as_deref().unwrap_or(Path::new("")).join(file)));
        // Planning flags have no effect on a saved plan, so they are only repeated if there is none.
        let arguments = self.words(|flag| {
            flag.role == Role::Variable || flag.name == FlagName::State || flag.role == Role::Plan && saved.is_none()
        });
        let vars_from = saved.iter().flat_map(|file| ["--vars-from".to_owned(), file.clone()]);
        let fix = [vars_from.collect(), self.directory()].concat();
        let saved_is_absent = saved.is_none();
        let target = saved.map_or_else(|| self.directory(), |file| vec![file]);
        let variables = self.words(|flag| flag.role == Role::Variable && saved_is_absent);
        let variable_arguments = if variables.is_empty() {
            String::new()
        } else {
            format!(" -- {}", variables.join(" "))
        };
        let untaint = [
            vec![self.program(), "untaint".into()],
            self.words(|flag| flag.name == FlagName::State),
        ];
        let skipping =
            |selectors: &Option<String>| selectors.as_ref().map(|list| format!("{SKIP}={}", shell_word(list)));
        let check = self.own_command("check") + " --full" + &self.own_arguments(target, &arguments);
        Commands {
            untaint: Some(untaint.concat().join(" ")),
            skipped: skipping(&self.skipped),
            skip: skipping(&self.to_skip).filter(|_| call.plan_file.is_none()),
            fix: Some((self.own_command("fix"), self.own_arguments(fix, &arguments))),
            full_list: Some(skipping(&self.skipped).into_iter().chain([check]).join(" ")),
            switch: self.meant.as_ref().and_then(|environment| self.switch_to(environment)),
            // A backup needs variables only for OpenTofu's encryption key. The record of the refusal has everything
            // else that it takes to reach the state.
            backup_arguments: if self.root.binary.shim_command() == "terraform" {
                String::new()
            } else {
                variable_arguments.clone()
            },
            variable_arguments,
            cannot_fix: self.cannot_fix,
            ..for_its_reader(self.root.context())
        }
    }

    /// Returns the command that points the root at this environment's state, by selecting a workspace or by running
    /// `init`. Returns `None` if it takes a `-backend-config` file and no single file fits.
    fn switch_to(&self, environment: &Environment) -> Option<String> {
        let workspace = shell_word(environment.workspace.as_ref().unwrap_or(&environment.name));
        if self.root.context().set_variable("TF_WORKSPACE").is_some() {
            return Some(format!("export TF_WORKSPACE={workspace}"));
        }
        if self.root.workspace != "default" || environment.workspace.is_some() {
            return Some(format!("{} workspace select {workspace}", self.program()));
        }
        let declared = environment
            .backend_config
            .iter()
            .map(PathBuf::from)
            .find(|file| self.root.directory.join(file).is_file());
        let file = declared.or_else(|| backend_file_of(&self.root.directory, &environment.name))?;
        Some(format!(
            "{} init -reconfigure -backend-config={}",
            self.program(),
            shell_path(&file)
        ))
    }

    /// Returns the commands for a root whose objects may be moving to other roots. The `fix` command has to name all of
    /// those roots too.
    pub fn commands_for(&self, links: &Links) -> Commands {
        let mut commands = self.commands(&Call::PLAIN_APPLY);
        let roots: Vec<String> = links
            .roots()
            .into_iter()
            .map(|name| shell_path(Path::new(name)))
            .collect();
        // Each Terragrunt unit has its own variables, so this unit's are not passed on.
        if !roots.is_empty() && self.root.terragrunt_unit.as_deref().is_some() {
            commands.fix = Some(("tfguard fix".to_owned(), format!(" {}", roots.join(" "))));
        } else if !roots.is_empty() {
            let variables = self.words(|flag| flag.role == Role::Variable);
            commands.fix = Some((self.own_command("fix"), self.own_arguments(roots, &variables)));
        }
        commands
    }

    /// Returns the user's own command, with `more_flags` added.
    pub fn apply(&self, call: &Call, more_flags: &[Flag]) -> String {
        // The `destroy` subcommand is planned with `-destroy`, but does not take that flag itself.
        let flags = self.words(|flag| call.subcommand != "destroy" || flag.name != FlagName::Destroy);
        let more = more_flags.iter().flat_map(|flag| flag_words(self.root, flag)).collect();
        let positional = call.plan_file.or(call.directory).map(shell_path).into_iter().collect();
        [
            vec![self.program(), call.subcommand.to_owned()],
            flags,
            more,
            positional,
        ]
        .concat()
        .join(" ")
    }

    /// Returns the start of a Terraform command for this root, up to the subcommand.
    fn program(&self) -> String {
        let binary = shell_word(self.root.binary.shim_command());
        let program = match (self.terragrunt_options(), self.relative_directory()) {
            (Some(options), _) => format!("terragrunt run {options} --"),
            (None, Some(directory)) => format!("{binary} -chdir={directory}"),
            (None, None) => binary,
        };
        self.environment() + &program
    }

    /// Returns the start of a tfguard command for this root, up to and including the subcommand.
    fn own_command(&self, subcommand: &str) -> String {
        // If Terragrunt started tfguard, the command goes through Terragrunt too, since it may have been given options
        // that only it can repeat.
        let runner = self
            .terragrunt_options()
            .filter(|_| !self.root.context().is_borrowed())
            .map(|options| format!("terragrunt exec {options} --in-download-dir -- "));
        format!(
            "{}{}tfguard {subcommand}",
            self.environment(),
            runner.unwrap_or_default()
        )
    }

    /// Returns the arguments of a tfguard command, each with a space before it. Those in `for_terraform` follow `--`.
    fn own_arguments(&self, mut words: Vec<String>, for_terraform: &[String]) -> String {
        let binary = &self.root.binary;
        let is_default = binary_for(self.root.context(), &self.root.directory, None)
            .is_ok_and(|default| default.path == binary.path);
        if !is_default || binary.name != "terraform" {
            words.splice(0..0, ["--binary".to_owned(), shell_word(binary.shim_command())]);
        }
        if !for_terraform.is_empty() {
            words.push("--".into());
        }
        words
            .iter()
            .chain(for_terraform)
            .map(|word| format!(" {word}"))
            .collect()
    }

    /// Returns the arguments that point a tfguard command at this root, or none if it needs none.
    fn directory(&self) -> Vec<String> {
        let context = self.root.context();
        if let Some(unit) = self.root.terragrunt_unit.as_deref().filter(|_| context.is_borrowed()) {
            let shortest = unit
                .strip_prefix(context.cwd().unwrap_or(Path::new("")))
                .unwrap_or(unit);
            return shortest
                .iter()
                .next()
                .map(|_| shell_path(shortest))
                .into_iter()
                .collect();
        }
        match self.relative_directory() {
            Some(_) if self.root.terragrunt_unit.as_deref().is_some() => Vec::new(),
            Some(directory) if self.root.chdir.as_deref().is_some() => vec!["--chdir".to_owned(), directory],
            directory => directory.into_iter().collect(),
        }
    }

    fn relative_directory(&self) -> Option<String> {
        let (here, there) = (self.root.context().cwd().unwrap_or(Path::new("")), &self.root.directory);
        let shortest = self
            .root
            .chdir
            .as_deref()
            .unwrap_or_else(|| there.strip_prefix(here).unwrap_or(there));
        (here != there).then(|| shell_path(shortest))
    }

    fn terragrunt_options(&self) -> Option<String> {
        let (unit, directory) = (self.root.terragrunt_unit.as_deref()?, &self.root.directory);
        let download = terragrunt::custom_download_directory(directory, unit)
            .map(|path| format!(" --download-dir {}", shell_path(path)));
        Some(format!(
            "--working-dir {}{}",
            shell_path(unit),
            download.unwrap_or_default()
        ))
    }

    /// Returns assignments of the environment variables that decide which state, binary and policy are meant.
    /// They are repeated because the user may have set them for the one command only.
    fn environment(&self) -> String {
        let value = |name: &str| match &self.root.stated.workspace {
            Some(stated) if name == "TF_WORKSPACE" => Some(OsString::from(stated)),
            _ => self.root.context().set_variable(name),
        };
        let names = ["TF_WORKSPACE", "TF_DATA_DIR", "TFGUARD_REAL", "TFGUARD_CONFIG"].into_iter();
        names
            .filter_map(|name| Some(format!("{name}={} ", shell_word(value(name)?))))
            .collect()
    }

    /// Returns the user's flags that `keep` accepts, as shell words.
    fn words(&self, keep: impl Fn(&Flag) -> bool) -> Vec<String> {
        self.root
            .flags
            .iter()
            .filter(|flag| keep(flag))
            .flat_map(|flag| flag_words(self.root, flag))
            .collect()
    }
}

/// Returns `Commands` that only say who is reading, such as CI or a coding agent. It has no command that needs a root.
pub fn for_its_reader(context: &Context) -> Commands {
    Commands {
        is_in_ci: ci::is_running(context),
        agent_variable: agent::marker(context),
        ..Commands::default()
    }
}

/// True if `fix` can work on this plan. It has to read the whole plan, with nothing skipped, and to rehearse on a copy
/// of the state, which the policy forbids if automatic backups are off.
pub fn can_be_repaired(rules: &Rules, assessment: &Assessment) -> bool {
    rules.policy.automatic_backups
        && rules.overrides.skip.is_empty()
        && !assessment.plan.is_from_text()
        && assessment.plan.unread.is_none()
}

/// Returns a flag as shell words. A value that cannot be repeated is replaced by a shell variable, such as
/// `${VAR_FILE:?}`, which makes the command fail with the variable's name until the user sets it.
fn flag_words(root: &Workdir, flag: &Flag) -> Vec<String> {
    if !cannot_be_repeated(root.context(), &root.directory, flag) {
        return flag.words.iter().map(shell_word).collect();
    }
    if flag.name == FlagName::VarFile {
        return vec!["-var-file=\"${VAR_FILE:?}\"".into()];
    }
    let assignment = flag.value.as_deref().unwrap_or_default().to_string_lossy();
    let (name, _) = assignment.split_once('=').unwrap_or_default();
    let variable: String = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    vec![
        "-var".into(),
        format!("{}\"${{TF_VAR_{variable}:?}}\"", shell_word(format!("{name}="))),
    ]
}
