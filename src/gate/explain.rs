//! `tfguard explain` prints the whole report of a refusal on this machine and all the ways to proceed, without planning
//! again.

use anyhow::{Context as _, Result};

use crate::gate::finding_refusals::refusal_of;
use crate::gate::refusals::Refusal;
use crate::model::{Failure, printable_lines};
use crate::platform::agent;
use crate::terraform::{Host, Terraform, is_run_from};

pub fn run(host: Host, id: Option<&str>, terraform: &Terraform) -> Result<u8> {
    let refusal = match id {
        Some(id) => refusal_of(host, id, terraform)?,
        None => last_refusal_here(host)?,
    };
    let report = refusal
        .report
        .as_ref()
        .or(refusal.question.as_ref().map(|question| &question.report));
    let report = report.context("an earlier release has refused that plan, so run the apply again first")?;
    let age = if refusal.is_overtaken {
        " Another apply has been started on that state since."
    } else {
        ""
    };
    host.tell(format!(
        "Stopped at {} in {}.{age}\n",
        refusal.time.strftime("%Y-%m-%d %H:%M:%SZ"),
        refusal.place().display()
    ))?;
    // Text that was stored for a person may include a `TFGUARD_ALLOW` value, which a coding agent must not be shown.
    let ways = match agent::marker(host.context) {
        Some(variable) if !refusal.is_for_an_agent => {
            &format!("{variable} is set, so you are taken for a coding agent. Ask your user to run `tfguard explain`.")
        }
        _ => &refusal.ways,
    };
    host.console.print(&printable_lines(&format!("{report}\n\n{ways}")))?;
    Ok(0)
}

/// Returns the newest refusal of a command that was run in or below the current directory.
fn last_refusal_here(host: Host) -> Result<Refusal> {
    let (here, mut refusals) = (host.context.cwd()?, host.store.refusals().into_iter());
    let last = refusals.find(|refusal| is_run_from(&refusal.root, here) || refusal.place().starts_with(here));
    last.with_context(|| {
        Failure::new("no command has been stopped in or below this directory")
            .hint("Give the plan's id, which `tfguard log` shows")
    })
}
