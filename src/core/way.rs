//! The ways of giving consent to a plan, as a rule's `accept` and the log name them.

use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Way {
    /// A person types the confirmation phrase, such as `destroy 2 in prod`.
    Confirm,
    /// A variable or the policy's `approved` list names the plan or its objects.
    Env,
    /// The state has been backed up for this plan.
    Backup,
}

impl Way {
    /// Returns the store's folder for this way's grants. A grant is consent that is stored for a later apply.
    pub fn grant_directory(self) -> &'static str {
        match self {
            Self::Confirm => "confirmations",
            Self::Backup => "permits",
            Self::Env => "overrides",
        }
    }
}
