//! What the flags of an apply ask for, as typed values. The flags' own words are only kept for passing them on.

use std::path::PathBuf;

use crate::model::Purpose;
use crate::terraform::command_line::flags::{FlagName, Flags};

#[derive(Debug, Clone)]
pub struct ApplyOptions {
    pub purpose: Purpose,
    /// Set by `-auto-approve`, or by `-force` before 0.15. It only answers Terraform's own prompt, and tfguard never
    /// takes it as consent to destroy something.
    pub is_approved: bool,
    pub prints_json: bool,
    pub has_colour: bool,
    pub takes_input: bool,
    pub locks: bool,
    /// The file given to `-state`, which only a local backend honours.
    pub state_file: Option<PathBuf>,
}

impl ApplyOptions {
    pub fn of(flags: &Flags) -> Self {
        let purpose = if flags.is_on(FlagName::Destroy) {
            Purpose::Destroy
        } else if flags.value(FlagName::Invoke).is_some() {
            Purpose::Invoke
        } else if flags.is_on(FlagName::RefreshOnly) {
            Purpose::Refresh
        } else {
            Purpose::Apply
        };
        Self {
            purpose,
            is_approved: flags.is_approved(),
            prints_json: flags.is_on(FlagName::Json),
            has_colour: !flags.is_on(FlagName::NoColor),
            takes_input: flags.switch(FlagName::Input) != Some(false),
            locks: flags.switch(FlagName::Lock) != Some(false),
            state_file: flags.value(FlagName::State).map(PathBuf::from),
        }
    }
}
