//! The current state, which a restore would replace. It may be missing, or be a damaged file.

use anyhow::{Result, bail};

use crate::backups::stored::{Backup, Occasion};
use crate::model::Failure;
use crate::terraform::{DamagedState, Host, State, Workdir};

pub enum Target {
    State(Option<State>),
    Damaged(DamagedState),
}

impl Target {
    pub fn of(host: Host, root: &Workdir) -> Result<Self> {
        let error = match host.runner.pull(root) {
            Ok(state) => return Ok(Self::State(state)),
            Err(error) => error,
        };
        match &root.local_state {
            Some(file) => DamagedState::at(file).map(Self::Damaged).ok_or(error),
            None if format!("{error:#}").contains("initialization required") => Err(error),
            None => bail!(
                "{error:#}\nIf the state itself is damaged, Terraform cannot write over it either. Copy it somewhere \
                 safe with the backend's own tools, delete it there, and run this again"
            ),
        }
    }

    /// Returns `wanted`, the backup's state. If the backup was taken before a backend migration and shares an object
    /// with the current state, it gets the current lineage, because remote backends give a migrated state a new
    /// lineage.
    pub fn adopt_migrated(&self, backup: &Backup, wanted: State) -> Result<State> {
        match self {
            Self::State(Some(current))
                if backup.occasion == Occasion::Migration && !current.objects()?.is_disjoint(&wanted.objects()?) =>
            {
                wanted.with_lineage(&current.stamp.lineage)
            }
            _ => Ok(wanted),
        }
    }

    /// Returns the state for a command that looks at single objects. Fails if it is encrypted or damaged.
    pub fn readable(&self) -> Result<Option<&State>> {
        match self {
            Self::State(Some(state)) if state.is_encrypted() => {
                bail!("this state file is encrypted, so its objects cannot be read")
            }
            Self::State(state) => Ok(state.as_ref()),
            Self::Damaged(damaged) => bail!(
                Failure::new(format!("{} is damaged", damaged.path.display()))
                    .hint("a plain `tfguard restore` replaces it")
            ),
        }
    }

    pub fn is_still(&self, backup: &Backup) -> bool {
        matches!(self, Self::State(Some(now)) if now.stamp.lineage == backup.lineage && now.stamp.serial == backup.serial)
    }

    pub fn lineage(&self) -> Option<&str> {
        match self {
            Self::State(Some(state)) if !state.holds_nothing() => Some(&state.stamp.lineage),
            _ => None,
        }
    }

    pub fn has_lineage(&self) -> bool {
        !self.may_have_lineage("")
    }

    pub fn may_have_lineage(&self, lineage: &str) -> bool {
        match self {
            Self::State(current) => current
                .as_ref()
                .is_none_or(|state| state.stamp.lineage == lineage || state.holds_nothing()),
            Self::Damaged(damaged) => damaged.may_have_lineage(lineage),
        }
    }
}
