//! Detects that a var-file for another environment is in use, while the one for this state lies beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use crate::config::{leaves, literals_in};
use crate::detect::situation::circumstance::Circumstance;
use crate::model::{environment, is_an_environment, is_short_lived, scalars};

/// These words in a path name no environment. They say what kind of file it is, or that all environments share it.
const NOT_A_NAME: &str = "tfvars json auto terraform tofu tf var vars variables values env envs environment environments config \
    common shared global base default defaults all secret secrets local override overrides example sample template";

type Words = BTreeSet<String>;

#[derive(Debug, Clone)]
pub struct VarFile {
    /// The file's path, as the user would write it.
    pub path: PathBuf,
    /// The literals in each variable's value.
    pub values: BTreeMap<String, Words>,
    pub is_used: bool,
}

impl VarFile {
    /// True if a saved plan with these `variables` seems to have been made with this file. `others` includes this file.
    /// A saved plan does not say which files made it, but it holds their values.
    pub fn has_made(&self, variables: &BTreeMap<String, Value>, others: &[Self]) -> bool {
        let agreeing = |file: &Self| variables.iter().filter(|(name, value)| file.sets(name, value)).count();
        // A `-var` can override some of the file's values, so a partial match is enough if no file beside it matches
        // better.
        let own = agreeing(self);
        let is_whole = self.values.keys().filter(|name| variables.contains_key(*name)).count() == own;
        let mut rivals = others
            .iter()
            .filter(|other| self.is_beside(other) && other.values.keys().any(|name| self.values.contains_key(name)));
        // A file that sets no variable leaves no trace in a plan, so it is assumed to have been used.
        self.values.is_empty() || own > 0 && (is_whole || rivals.all(|other| agreeing(other) <= own))
    }

    /// True if the file gives this variable this value. The file's literals include quoted map keys, so those are
    /// compared with the value's keys.
    pub fn sets(&self, name: &str, value: &Value) -> bool {
        let with_keys: Words = leaves(value).into_iter().collect();
        self.values.get(name).is_some_and(|own| {
            own.is_subset(&with_keys)
                && scalars(value)
                    .into_iter()
                    .flat_map(literals_in)
                    .all(|literal| own.contains(&literal))
        })
    }

    /// True if the two files are in one folder, or have the same name in sibling folders.
    fn is_beside(&self, other: &Self) -> bool {
        let up = |path: &Path| path.parent().and_then(Path::parent).map(Path::to_owned);
        self.path != other.path
            && (self.path.parent() == other.path.parent()
                || self.path.file_name() == other.path.file_name() && up(&self.path) == up(&other.path))
    }

    fn words(&self) -> Words {
        let mut words = environment::words(
            &self
                .path
                .iter()
                .rev()
                .take(2)
                .map(|part| part.to_string_lossy())
                .join("/"),
        );
        words.retain(|word| !NOT_A_NAME.split(' ').contains(&word.as_str()));
        words
    }
}

/// Finds a var-file that is used in place of the one named for this state. `levels` are the texts that may name the
/// state's environment, such as its workspace and its key, the most reliable first.
pub fn wrong_var_file(files: &[VarFile], levels: &[&str]) -> Option<Circumstance> {
    let parts = levels.iter().flat_map(|level| level.split('/'));
    let parts: Vec<Words> = parts
        .map(|part| environment::words(part.trim_end_matches(".tfstate")))
        .collect();
    // `test.tfvars` may be a shared base for `platform-test.tfvars`. So using it alone is wrong only if a part of the
    // state's name is exactly `platform-test`.
    let may_be_a_layer =
        |used: &VarFile, meant: &VarFile| used.words().is_subset(&meant.words()) && !parts.contains(&meant.words());
    let levels: Vec<Words> = levels.iter().map(|level| environment::words(level)).collect();
    let (used, unused): (Vec<&VarFile>, Vec<&VarFile>) = files.iter().partition(|file| file.is_used);
    let mistakes = used.iter().cartesian_product(&unused).filter(|(wrong, meant)| {
        wrong.is_beside(meant) && !may_be_a_layer(wrong, meant) && is_mistaken(wrong, meant, &levels)
    });
    // If the state `prod-eu` uses `prod-eu.tfvars`, `prod.tfvars` is not missing, whatever other files are in use.
    let is_covered = |meant: &VarFile| {
        used.iter().any(|file| {
            file.is_beside(meant)
                && file.words().is_superset(&meant.words())
                && file
                    .words()
                    .iter()
                    .all(|word| meant.words().contains(word) || levels.iter().any(|level| level.contains(word)))
        })
    };
    let (wrong, meant) = mistakes
        .filter(|(_, meant)| !is_covered(meant))
        .max_by_key(|(_, meant)| meant.words().len())?;
    Some(Circumstance::WrongVarFile {
        used: wrong.path.display().to_string(),
        meant: meant.path.display().to_string(),
    })
}

fn is_mistaken(used: &VarFile, unused: &VarFile, levels: &[Words]) -> bool {
    let (of_used, of_unused) = (used.words(), unused.words());
    let (only_used, only_unused) = (&of_used - &of_unused, &of_unused - &of_used);

    // Files for `acme` and `globex` are alternatives too, if they set a variable in common.
    let names_an_environment = |words: &Words| words.iter().any(|word| is_an_environment(word));
    let are_alternatives = names_an_environment(&of_used) && names_an_environment(&of_unused)
        || used.values.keys().any(|name| unused.values.contains_key(name));
    if of_used.is_empty() || only_unused.is_empty() || !are_alternatives {
        return false;
    }
    let is_in_the_name = |word: &String| levels.iter().any(|level| level.contains(word));
    for level in levels {
        if level
            .iter()
            .any(|word| is_short_lived(word) && !only_unused.contains(word))
            || !only_used.is_empty() && only_used.is_subset(level)
        {
            return false;
        }
        if !level.is_disjoint(&only_unused) {
            return only_unused.iter().all(is_in_the_name);
        }
        // The state is for a third environment, which has no file of its own.
        if level
            .iter()
            .any(|word| is_an_environment(word) && !of_unused.contains(word))
        {
            return false;
        }
    }
    false
}
