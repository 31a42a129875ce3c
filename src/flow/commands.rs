//! The commands that a report suggests: the user's own binary, directory and flags, and no secret.

use std::env;
use std::path::Path;

use crate::diagnosis::trail::feeds_a_sensitive_input;
use crate::plan::Plan;
use crate::report::Commands;
use crate::terraform::flags::{Flag, Role};
use crate::terraform::{Flags, Root, discover, terragrunt};
use crate::text::shell_word;

/// What the user ran, beyond what the root holds.
pub struct Call<'a> {
    pub subcommand: &'a str,
    pub plan_file: Option<&'a Path>,
}

struct Builder<'a> {
    root: &'a Root,
    plan: &'a Plan,
}

pub fn suggest(root: &Root, plan: &Plan, call: &Call) -> Commands {
    let builder = Builder { root, plan };
    let saved = call.plan_file.map(|file| quoted(&root.chdir.as_deref().unwrap_or(Path::new("")).join(file)));
    // Beside a saved plan, planning flags were ignored.
    let is_relevant =
        |flag: &Flag| flag.role == Role::Variable || flag.name == "state" || flag.role == Role::Plan && saved.is_none();
    let arguments = builder.words(&root.flags.only(is_relevant));
    let own = |words: Vec<String>| builder.own_command(words, &arguments);
    let vars_from = saved.iter().flat_map(|file| ["--vars-from".to_owned(), file.clone()]);
    Commands {
        program: Some(builder.program()),
        apply: Some(apply_command(root, plan, call, &root.flags)),
        fix: Some(own([vec!["fix".into()], vars_from.collect(), builder.directory()].concat())),
        full_list: Some(own([
            vec!["check".into(), "--full".into()],
            saved.map_or_else(|| builder.directory(), |file| vec![file]),
        ]
        .concat())),
    }
}

pub fn apply_command(root: &Root, plan: &Plan, call: &Call, flags: &Flags) -> String {
    let builder = Builder { root, plan };
    // `destroy` is planned with a flag that it does not itself take.
    let flags = builder.words(&flags.only(|flag| call.subcommand != "destroy" || flag.name != "destroy"));
    [vec![builder.program(), call.subcommand.to_owned()], flags, call.plan_file.map(quoted).into_iter().collect()]
        .concat()
        .join(" ")
}

impl Builder<'_> {
    fn program(&self) -> String {
        let program = match (self.terragrunt_unit(), self.relative_directory()) {
            (Some(unit), _) => format!("terragrunt run --working-dir {unit} --"),
            (None, Some(directory)) => format!("{} -chdir={directory}", shell_word(&self.root.binary.shim_command())),
            (None, None) => shell_word(&self.root.binary.shim_command()),
        };
        environment() + &program
    }

    fn own_command(&self, mut words: Vec<String>, arguments: &[String]) -> String {
        let binary = &self.root.binary;
        let is_default =
            discover::binary_for(&self.root.directory(), None).is_ok_and(|default| default.path == binary.path);
        if !is_default || binary.name != "terraform" {
            words.splice(1..1, ["--binary".to_owned(), shell_word(&binary.shim_command())]);
        }
        words.extend(arguments.first().map(|_| "--".to_owned()).into_iter().chain(arguments.iter().cloned()));
        // Only Terragrunt itself can supply the unit's inputs.
        let runner =
            self.terragrunt_unit().map(|unit| format!("terragrunt exec --working-dir {unit} --in-download-dir -- "));
        format!("{}{}tfguard {}", environment(), runner.unwrap_or_default(), words.join(" "))
    }

    fn directory(&self) -> Vec<String> {
        let directory = self.relative_directory().filter(|_| self.terragrunt_unit().is_none());
        directory
            .iter()
            .flat_map(|directory| {
                self.root.chdir.as_ref().map(|_| "--chdir".to_owned()).into_iter().chain([directory.clone()])
            })
            .collect()
    }

    fn relative_directory(&self) -> Option<String> {
        let (here, there) = (env::current_dir().unwrap_or_default(), self.root.directory());
        let shortest = self.root.chdir.as_deref().unwrap_or_else(|| there.strip_prefix(&here).unwrap_or(&there));
        (here != there).then(|| quoted(shortest))
    }

    /// What follows `--working-dir`.
    fn terragrunt_unit(&self) -> Option<String> {
        let (unit, directory) = (self.root.terragrunt_unit()?, self.root.directory());
        Some(match terragrunt::custom_download_directory(&directory, unit) {
            Some(download) => format!("{} --download-dir {}", quoted(unit), quoted(download)),
            None => quoted(unit),
        })
    }

    fn words(&self, flags: &Flags) -> Vec<String> {
        flags.0.iter().flat_map(|flag| self.flag_words(flag)).collect()
    }

    /// What may not be shown becomes a shell variable that stops the command, by name, until the user sets it.
    fn flag_words(&self, flag: &Flag) -> Vec<String> {
        let value = flag.value.as_deref().unwrap_or_default().to_string_lossy();
        let (name, given) = value.split_once('=').unwrap_or_default();
        let may_be_secret = || {
            // Any of them could be the key to an encrypted state.
            discover::uses_encryption(&self.root.directory())
                || !self.plan.shows_variable(name, given)
                || feeds_a_sensitive_input(&self.plan.config, name)
        };
        if flag.name == "var" && may_be_secret() {
            let variable: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
            vec!["-var".into(), format!("{}\"${{TF_VAR_{variable}:?}}\"", shell_word(&format!("{name}=")))]
        } else if flag.file.is_some() {
            vec!["-var-file=\"${VAR_FILE:?}\"".into()]
        } else {
            flag.words.iter().map(|word| shell_word(&word.to_string_lossy())).collect()
        }
    }
}

/// These may have been set for the one command only, and they decide which state and binary are meant.
fn environment() -> String {
    let set = ["TF_WORKSPACE", "TF_DATA_DIR", "TFGUARD_REAL"]
        .into_iter()
        .filter_map(|name| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?)));
    set.map(|(name, value)| format!("{name}={} ", shell_word(&value))).collect()
}

fn quoted(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}
