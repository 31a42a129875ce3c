//! The entry point when tfguard is called as `terraform` or `tofu`.
//!
//! Most calls are only forwarded to the real binary, and for those tfguard reads none of its stored data and starts no
//! thread.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::check::plan_report;
use crate::gate;
use crate::platform::EXIT_NOT_FOUND;
use crate::skip::narrowing;
use crate::terraform::{
    Binary, Flags, Handoff, Host, Invocation, Verb, Workdir, as_typed, discover, hand_over, invocation, units,
};

/// Forwards or guards one Terraform command. Returns only if the real binary did not replace this process.
pub fn run(host: Host, called_as: &Path, arguments: &[OsString]) -> Result<u8> {
    let (context, handoff) = (host.context, Handoff::received(host.context, arguments)?);
    let (proof, cwd) = (handoff.call_back(), context.cwd().unwrap_or(Path::new("")));
    let binary = match Binary::locate(context, called_as, handoff) {
        Ok(binary) => binary,
        Err(missing) => {
            host.note(missing);
            return Ok(EXIT_NOT_FOUND);
        }
    };
    if let Some(proof) = proof {
        return hand_over::call_back(&binary, cwd, arguments, proof);
    }
    let invocation = invocation::read(arguments, |name| context.variable(name), Path::exists);
    if let Some(command) = invocation.as_ref().ok().and_then(Invocation::state_edit) {
        narrowing::refuse_for(context, format!("`{command}`"))?;
    }
    if context.is_switched_off() {
        return gate::switched_off(host, binary, cwd, arguments, invocation.ok());
    }
    let may_migrate_unasked = |chdir| {
        let root = Workdir::read(binary.clone(), cwd, chdir, Flags::default());
        root.is_ok_and(|root| root.backend.is_none() && discover::has_gained_a_backend(&root.directory))
    };
    match invocation? {
        Invocation::Forward(words) => host.runner.forward(&binary, cwd, words),
        Invocation::Apply(apply) => gate::apply(host, binary, cwd, &apply),
        Invocation::State(init, Some(words)) if init.verb == Verb::Init && !may_migrate_unasked(init.chdir.clone()) => {
            host.runner.forward(&binary, cwd, words)
        }
        Invocation::State(command, Some(words)) if command.verb != Verb::Init => {
            let refused = gate::before_an_unguarded_edit(host, binary.clone(), cwd, &command);
            refused.map_or_else(|| host.runner.forward(&binary, cwd, words), Ok)
        }
        Invocation::State(command, _) => gate::state_command(host, binary, cwd, &command),
        Invocation::Plan(plan, _) if units::describe(&binary, cwd, &plan)? => Ok(0),
        Invocation::Plan(plan, words) => plan_report::run(host, binary, cwd, &plan, words),
        Invocation::Read(read, words) => as_typed::read(host.store, binary, cwd, &read, words),
        Invocation::Inert(words) => hand_over::replay(&binary, cwd, words),
        Invocation::Unreadable(words) => {
            host.note("this command line might apply, but cannot be read for certain, so it runs without any approval. Put the subcommand first, on the command line.");
            hand_over::replay(&binary, cwd, words)
        }
    }
}
