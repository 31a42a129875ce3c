//! Keeps a coding agent from editing a state whose environment does not list agents among its `appliers`.
//! Such an edit has no plan that a person could approve, so the person has to run the command.

use anyhow::{Result, ensure};

use crate::core::{Applier, Mode, Policy};
use crate::model::Failure;
use crate::platform::agent;
use crate::terraform::Workdir;

/// Fails if a coding agent is running this command and may not edit the root's state, unless the policy only warns.
/// `writes_elsewhere` is true for a backend migration and for `-state-out`. The state that those write is not known, so
/// every environment has to admit agents.
pub fn ensure_it_may_edit(root: &Workdir, policy: &Policy, writes_elsewhere: bool) -> Result<()> {
    let state = root.state_name();
    let mut reached = policy
        .environments
        .iter()
        .filter(|environment| writes_elsewhere || environment.holds(&state));
    let closed = reached.find(|environment| !environment.admits(Applier::Agent));
    if let Some((variable, environment)) = agent::marker(root.context()).zip(closed) {
        ensure!(
            policy.mode == Mode::Warn,
            Failure::new(format!(
                "this may change a state of {}, which a coding agent ({variable} is set) may not, by `appliers` at {}",
                environment.name, environment.place
            ))
            .hint("Nothing was changed. Stop, and ask your user to run this in their own terminal.")
        );
    }
    Ok(())
}
