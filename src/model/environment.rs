//! The words by which people name environments, in a workspace, a backend key, a directory or a var-file.

use std::collections::BTreeSet;

/// Each row lists the spellings of one environment, the standard one first.
const ENVIRONMENTS: [&[&str]; 14] = [
    &["prod", "production", "prd"],
    &["preprod", "preproduction", "pprod", "ppd"],
    &["nonprod", "nonproduction", "nprod"],
    &["staging", "stage", "stg"],
    &["dev", "development", "develop", "devel"],
    &["test", "testing", "tst"],
    &["qa"],
    &["uat"],
    &["acceptance", "acc"],
    &["integration", "int"],
    &["sandbox", "sbx"],
    &["demo"],
    &["perf"],
    &["dr"],
];

/// Words for an environment that lives for a few days, and borrows the settings of another.
const SHORT_LIVED: [&str; 9] = [
    "review",
    "preview",
    "pr",
    "mr",
    "feature",
    "feat",
    "branch",
    "ephemeral",
    "tmp",
];

/// Splits a name into lower-case words, with one spelling for each environment: `Pre-Prod_eu2`
/// gives `preprod`, `eu`, `2`.
pub fn words(name: &str) -> BTreeSet<String> {
    let (name, mut found) = (name.to_lowercase(), Vec::<String>::new());
    let runs = name.as_bytes().chunk_by(|a, b| kind_of(*a) == kind_of(*b));
    for run in runs.filter(|run| kind_of(run[0]).is_some()) {
        let word = String::from_utf8_lossy(run);
        let prefix = found
            .pop_if(|last| ["pre", "non"].contains(&last.as_str()))
            .unwrap_or_default();
        let word = prefix + &word;
        let known = ENVIRONMENTS.iter().find(|spellings| spellings.contains(&word.as_str()));
        found.push(known.map_or(word, |spellings| spellings[0].to_owned()));
    }
    found.into_iter().collect()
}

/// Returns `Some(true)` for a digit, `Some(false)` for a letter, and `None` for a separator.
fn kind_of(byte: u8) -> Option<bool> {
    (byte.is_ascii_alphanumeric() || !byte.is_ascii()).then_some(byte.is_ascii_digit())
}

pub fn is_an_environment(word: &str) -> bool {
    ENVIRONMENTS.iter().any(|spellings| spellings[0] == word)
}

/// Returns the environment's name as a var-file's path shows it: `prod` for `prod.tfvars` or `prod/terraform.tfvars`.
pub fn of_var_file(path: &str) -> String {
    let mut parts = path.rsplit('/').map(|part| part.split('.').next().unwrap_or_default());
    let own = parts.find(|name| !["", "terraform", "variables", "vars", "values"].contains(name));
    own.unwrap_or(path).to_owned()
}

pub fn is_short_lived(word: &str) -> bool {
    SHORT_LIVED.contains(&word)
}

/// Returns the environment that a name mentions, if it mentions exactly one.
pub fn named_in(name: &str) -> Option<String> {
    let named = words(name).into_iter().filter(|word| is_an_environment(word));
    itertools::Itertools::exactly_one(named).ok()
}
