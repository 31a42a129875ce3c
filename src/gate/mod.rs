//! The gate stands between a guarded command and Terraform. It gathers the facts (`facts`), judges them (`judge`), asks
//! for consent (`ask`), records it (`record`), and hands over to Terraform.

mod agents;
mod ask;
pub mod explain;
mod facts;
mod finding_refusals;
mod grants;
mod judge;
mod record;
mod refusals;
mod saving;
mod screen;
mod unjudged;
pub mod ways;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::describe::Call;
use crate::detect::state_effects;
use crate::explain::ReadPlan;
use crate::fix::{self, AssessedRoot};
use crate::judging::Judging;
use crate::model::{Address, Failure};
use crate::platform::{EXIT_ERROR, EXIT_REFUSED};
use crate::policy::policy_files;
use crate::record::{Memory, settle_own_attempt};
use crate::repair::Status;
use crate::skip::Rest;
use crate::terraform::{
    Apply, ApplyOptions, Binary, Flag, FlagName, Host, Job, StateCommand, Workdir, hand_over, variables,
};
use ask::{Answer, Earlier};
use facts::{Carried, Gathered, Guarded};
use judge::Case;
use screen::Explanation;

pub use unjudged::switched_off;

/// Runs `apply` or `destroy` through the gate. Returns an exit code only if Terraform did not replace this process.
pub fn apply(host: Host, binary: Binary, cwd: &Path, apply: &Apply) -> Result<u8> {
    let run = || {
        let root = Workdir::read(binary, cwd, apply.chdir.clone(), apply.flags.clone())?;
        if apply.depends_on_release()
            && let Some(words) = apply.rejected_by(host.runner.release(&root)?)
        {
            return hand_over::replay(&root.binary, &root.cwd, words);
        }
        let (root, call) = prepare(&root, apply)?;
        guard(host, &root, |carried| facts::of_an_apply(host, &root, &call, carried))
    };
    run().inspect_err(|error| {
        screen::report_in_stream(
            host,
            &ApplyOptions::of(&apply.flags),
            "tfguard stopped this apply",
            error,
        )
    })
}

/// Runs a command that changes a state without a plan, such as `state rm`, through the gate.
pub fn state_command(host: Host, binary: Binary, cwd: &Path, command: &StateCommand) -> Result<u8> {
    let root = state_effects::root_of(binary, cwd, command)?;
    if let Some(code) = agents::refuse(host, &root, &policy_files::of(&root)?.policy, Some(command)) {
        return Ok(code);
    }
    guard(host, &root, |_| facts::of_a_command(host, &root, command))
}

/// Records how earlier applies ended, before a command that needs no consent, such as `import` or `taint`, edits the
/// state. Otherwise that edit would look like the work of the last apply. Returns an exit code if the command is
/// refused.
pub fn before_an_unguarded_edit(host: Host, binary: Binary, cwd: &Path, command: &StateCommand) -> Option<u8> {
    let root = Workdir::read(binary, cwd, command.chdir.clone(), command.flags.clone()).ok()?;
    let policy = policy_files::of(&root).map_or_else(|_| policy_files::reviewed_alone(&root), |rules| rules.policy);
    agents::refuse(host, &root, &policy, Some(command)).or_else(|| {
        settle_own_attempt(host, &root, &policy);
        Memory::of_this_machine(&root, &policy).before_an_edit(host, &root, |_| {});
        None
    })
}

/// A `Next` says what follows one pass through the gate.
enum Next<'a> {
    Exit(u8),
    /// A repair or a skip calls for another plan, which goes through the gate from the start.
    PlanAgain(Box<Carried>),
    /// The same plan is judged once more, this time without its approvals by plan id.
    JudgeAgain(Gathered<'a>),
}

/// Passes through the gate until a pass exits or starts Terraform. `gather` is called once for each plan that is
/// needed.
fn guard<'a>(host: Host, root: &'a Workdir, gather: impl Fn(Carried) -> Result<Gathered<'a>>) -> Result<u8> {
    let mut earlier = Earlier::default();
    let mut gathered = gather(Carried::default())?;
    loop {
        gathered = match pass_the_gate(host, root, gathered, &mut earlier)? {
            Next::Exit(code) => return Ok(code),
            Next::PlanAgain(carried) => gather(*carried)?,
            Next::JudgeAgain(gathered) => gathered,
        };
    }
}

/// Takes one plan through the gate. The last line of this function is the only way from a judged plan to Terraform.
fn pass_the_gate<'a>(host: Host, root: &'a Workdir, gathered: Gathered<'a>, earlier: &mut Earlier) -> Result<Next<'a>> {
    let facts = match gathered {
        Gathered::Facts(facts) => *facts,
        Gathered::NoPlan(code) => return Ok(Next::Exit(code)),
        Gathered::CannotSave(unsaved) => return unjudged::apply(host, root, *unsaved).map(Next::Exit),
    };
    let case = judge::judge(facts);
    let consent = match ask::ask(host, &case, earlier)? {
        Answer::Go(consent) => consent,
        Answer::Cancelled => return Ok(Next::Exit(EXIT_ERROR)),
        Answer::Refused(explanation) => return Ok(refuse(host, &case, explanation)),
        Answer::Skip(objects) => return skip(host, case, &objects),
        Answer::RepairFirst => return repair(host, case),
    };
    if !record::record_consent(host, &case, &consent)? {
        return judge_without_approvals(host, case);
    }
    case.memory.send(host, root);
    let job = match &case.guarded {
        Guarded::Apply(..) => Job::Apply,
        Guarded::Command(command, pushed) => Job::State(command, pushed.as_ref()),
    };
    host.runner.hand_over(root, job, consent).map(Next::Exit)
}

fn refuse<'a>(host: Host, case: &Case, explanation: Explanation) -> Next<'a> {
    record::refusal(host, case, explanation);
    // The team's record is pushed now, because a CI runner has no later apply that could push this refusal.
    case.memory.send(host, case.root);
    Next::Exit(EXIT_REFUSED)
}

/// Returns the request for another plan, which leaves out the `objects` that the person chose to skip.
fn skip<'a>(host: Host, case: Case, objects: &BTreeSet<Address>) -> Result<Next<'a>> {
    let root = case.with_typed_variables()?;
    let chosen = Some(Rest::without(host, &root, case.assessment, objects)?);
    Ok(Next::PlanAgain(Box::new(Carried {
        chosen,
        memory: Some(case.memory),
    })))
}

/// Returns the request to judge the same plan again without its approvals by plan id.
/// An approval must not count if it cannot be marked as spent in the team's record.
fn judge_without_approvals<'a>(host: Host, mut case: Case<'a>) -> Result<Next<'a>> {
    case.rules.overrides.cannot_spend = true;
    let judging = Judging {
        rules: case.rules,
        memory: case.memory,
    };
    let read = ReadPlan {
        plan: case.assessment.plan,
        run: case.assessment.run,
        whole: case.assessment.whole,
    };
    facts::load_grants(host, case.root, judging, case.guarded, read).map(Next::JudgeAgain)
}

/// Returns the root to plan in, and what the command line asks for.
/// A var-file that is a pipe is copied, so that every step can read it, and `destroy` becomes the `-destroy` flag.
fn prepare<'a>(root: &Workdir, apply: &'a Apply) -> Result<(Workdir, Call<'a>)> {
    let positional = apply.positional.as_ref().filter(|word| !word.is_empty()).map(Path::new);
    let plan_file = positional.filter(|path| !root.directory.join(path).is_dir());
    let root = variables::with_spooled_pipes(root)?;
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

/// Runs the repair that the person chose at the prompt. Returns the request for a new plan, unless the repair failed.
fn repair<'a>(host: Host, case: Case) -> Result<Next<'a>> {
    let root = case.with_typed_variables()?;
    let planned_on = case.guarded.saved().and_then(|saved| saved.state_stamp());
    let assessed = AssessedRoot {
        root,
        rules: case.rules,
        assessment: case.assessment,
        planned_on,
        targeted: None,
    };
    if fix::at_the_gate(host, assessed)? == Status::Failed {
        return Ok(Next::Exit(EXIT_ERROR));
    }
    Ok(Next::PlanAgain(Box::new(Carried {
        chosen: None,
        memory: Some(case.memory.reloaded()),
    })))
}
