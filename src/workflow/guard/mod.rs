//! The gate: gather the facts, judge them, ask for consent, record it, and hand over to Terraform.

mod ask;
mod facts;
mod judge;
mod record;
mod saving;
mod state_effects;
mod unjudged;

use std::mem::take;
use std::path::Path;

use anyhow::{Result, ensure};
pub use unjudged::switched_off;

use crate::engine::repair::Status;
use crate::formats::flags::{Flag, FlagName};
use crate::formats::invocation::Apply;
use crate::formats::{ApplyOptions, StateCommand};
use crate::sys::{EXIT_ERROR, EXIT_REFUSED, Failure};
use crate::terraform::{Binary, Job, Workdir, hand_over, sealed_variables, variables};
use crate::ui::messages::Gate;
use crate::workflow::assess::AssessedRoot;
use crate::workflow::guard::ask::{Answer, Earlier};
use crate::workflow::guard::facts::{Carried, Gathered, Guarded};
use crate::workflow::guard::judge::Case;
use crate::workflow::memory::{Memory, settle_own_attempt};
use crate::workflow::narrowing::Rest;
use crate::workflow::suggestions::Call;
use crate::workflow::{Host, fix, policy_files};

pub fn apply(host: Host, binary: Binary, cwd: &Path, apply: &Apply) -> Result<u8> {
    let run = || {
        let root = Workdir::read(binary, cwd, apply.chdir.clone(), apply.flags.clone())?;
        if apply.depends_on_release()
            && let Some(words) = apply.rejected_by(host.runner.release(&root)?)
        {
            return hand_over::replay(&root.binary, &root.cwd, words);
        }
        let (root, call) = prepare(host, &root, apply)?;
        guard(host, &root, |carried| facts::of_an_apply(host, &root, &call, carried))
    };
    run()
        .inspect_err(|error| ask::report_in_stream(host, &ApplyOptions::of(&apply.flags), Gate::StoppedInStream, error))
}

/// `state rm` and its like, which change a state without a plan.
pub fn state_command(host: Host, binary: Binary, cwd: &Path, command: &StateCommand) -> Result<u8> {
    let root = state_effects::root_of(binary, cwd, command)?;
    guard(host, &root, |_| facts::of_a_command(host, &root, command))
}

/// `import` and `taint` need no consent, but would make the state look like the work of the last apply.
pub fn before_an_unguarded_edit(host: Host, binary: Binary, cwd: &Path, command: &StateCommand) {
    if let Ok(root) = Workdir::read(binary, cwd, command.chdir.clone(), command.flags.clone()) {
        let policy = policy_files::of(&root).unwrap_or_default().policy;
        settle_own_attempt(host, &root, &policy);
        Memory::of_this_machine(&root, &policy).before_an_edit(host, &root, |_| {});
    }
}

fn guard<'a>(host: Host, root: &'a Workdir, gather: impl Fn(Carried) -> Result<Gathered<'a>>) -> Result<u8> {
    let (mut earlier, mut carried, mut again) = (Earlier::default(), Carried::default(), None);
    // A repair or a skip leads to another plan, which meets the gate afresh.
    loop {
        let facts = match again.take().unwrap_or_else(|| gather(take(&mut carried)))? {
            Gathered::Facts(facts) => *facts,
            Gathered::NoPlan(code) => return Ok(code),
            Gathered::CannotSave(unsaved) => return unjudged::apply(host, root, *unsaved),
        };
        let case = judge::judge(facts);
        let consent = match ask::ask(host, &case, &mut earlier)? {
            Answer::Go(consent) => consent,
            Answer::Cancelled => return Ok(EXIT_ERROR),
            Answer::Refused => {
                record::refusal(host, &case);
                // A runner has no next apply to send it with.
                case.memory.send(host, root);
                return Ok(EXIT_REFUSED);
            }
            Answer::Skip(objects) => {
                let root = case.with_typed_variables()?;
                carried.chosen = Some(Rest::without(host, &root, case.assessment, &objects)?);
                carried.memory = Some(case.memory);
                continue;
            }
            Answer::RepairFirst => {
                let (status, memory) = repair(host, case)?;
                if status == Status::Failed {
                    return Ok(EXIT_ERROR);
                }
                carried.memory = Some(memory.reloaded());
                continue;
            }
        };
        if !record::record_consent(host, &case, &consent)? {
            again = Some(without_approvals(host, case));
            continue;
        }
        case.memory.send(host, root);
        let job = match &case.guarded {
            Guarded::Apply(saved, _) => Job::Apply(saved),
            Guarded::Command(command, pushed) => Job::State(command, pushed.as_ref()),
        };
        return host.runner.hand_over(root, job, consent);
    }
}

/// The same plan, to be judged again now that its approval cannot be marked as spent.
fn without_approvals<'a>(host: Host, mut case: Case<'a>) -> Result<Gathered<'a>> {
    case.rules.overrides.cannot_spend = true;
    facts::with_the_store(
        host,
        case.root,
        case.rules,
        case.memory,
        case.guarded,
        case.assessment.plan,
        case.whole,
    )
}

/// Settles what the command line means, and makes its variables readable by every step.
fn prepare<'a>(host: Host, root: &Workdir, apply: &'a Apply) -> Result<(Workdir, Call<'a>)> {
    let positional = apply.positional.as_ref().filter(|word| !word.is_empty()).map(Path::new);
    let plan_file = positional.filter(|path| !root.directory.join(path).is_dir());
    let root =
        variables::with_spooled_pipes(&root.with_flags(sealed_variables::unseal(host.store, root.flags.clone())?))?;
    let mut flags = root.flags.clone();
    if apply.subcommand == "destroy" {
        ensure!(
            plan_file.is_none(),
            Failure::new("destroy takes no plan file").hint(format!("use `{} apply PLAN`", root.binary.name))
        );
        flags = flags.then([Flag::new(FlagName::Destroy, "true")]);
    }
    Ok((
        root.with_flags(flags),
        Call {
            subcommand: apply.subcommand,
            plan_file,
            directory: positional,
        },
    ))
}

fn repair(host: Host, case: Case) -> Result<(Status, Memory)> {
    let root = case.with_typed_variables()?;
    let planned_on = case.guarded.saved().and_then(|saved| saved.state_stamp());
    let assessed = AssessedRoot {
        root,
        rules: case.rules,
        assessment: case.assessment,
        planned_on,
        targeted: None,
    };
    Ok((fix::at_the_gate(host, assessed)?, case.memory))
}
