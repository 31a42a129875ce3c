//! Stops a coding agent from editing a state, as `state rm` or `import` does, if the environment's `appliers` excludes
//! agents. An apply that changes objects is checked in `detect/situation/unreviewed.rs` instead.

use crate::core::{Effect, Policy};
use crate::platform::EXIT_REFUSED;
use crate::policy::ensure_it_may_edit;
use crate::record::{Entry, Event, entry};
use crate::terraform::{FlagName, Host, StateCommand, Verb, Workdir};

/// Refuses the command and logs that, if an agent may not run it. Returns the exit code in that case.
/// `command` is `None` for an apply.
pub fn refuse(host: Host, root: &Workdir, policy: &Policy, command: Option<&StateCommand>) -> Option<u8> {
    let writes_elsewhere = root.flags.named(FlagName::StateOut).next().is_some()
        || command.is_some_and(|command| command.verb == Verb::Init || command.state_out().is_some());
    let why = ensure_it_may_edit(root, policy, writes_elsewhere).err()?;
    host.note(format!("STOPPED: {why}"));
    let refusal = Entry {
        command: command.map(|command| command.verb.to_string()),
        situation: vec![Effect::Unreviewed],
        ..entry(root, policy, Event::Refused)
    };
    host.store.log(&refusal).unwrap_or_else(|error| host.note(error));
    Some(EXIT_REFUSED)
}
