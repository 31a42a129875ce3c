//! How a state is applied: from which directory, with which var-files, and in which account.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// A hash that tells this repository from the others on one machine.
    pub project: String,
    /// The root module's directory. Inside a git repository, this path and those of the var-files are relative to the
    /// top of the repository.
    pub directory: String,
    pub workspace: String,
    pub var_files: BTreeSet<String>,
    /// A short hash of the values of the variables that no var-file sets. Secrets are left out of it.
    pub other_values: String,
    /// Each entry is a text such as `account 111122223333`.
    pub accounts: BTreeSet<String>,
}
