//! This module runs `terraform plan` with Terraform's own output and exit code.
//! It then prints tfguard's summary on stderr, if one is wanted.

use std::io;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::core::Rules;
use crate::describe::{Call, Describing, Suggestions};
use crate::detect::{Surroundings, note_a_saved_plan};
use crate::judging::{Judging, summary_wanted, with_known_ids};
use crate::platform::{interrupt, wants_colour};
use crate::policy::{SKIP, policy_files};
use crate::record::settle_own_attempt;
use crate::report::{Style, text};
use crate::skip::Rest;
use crate::terraform::{
    Binary, FlagName, Host, NotGuarded, PlanCommand, Role, Workdir, closing_note, own_plan, with_spooled_pipes,
};

/// A `Made` is a plan that Terraform has made and saved, and that is still to be judged.
struct Made {
    saved: Vec<u8>,
    surroundings: Surroundings,
}

pub fn run(host: Host, binary: Binary, cwd: &Path, plan: &PlanCommand, words: NotGuarded) -> Result<u8> {
    let root = Workdir::read(binary.clone(), cwd, plan.chdir.clone(), plan.flags.clone());
    if let Ok(root) = &root
        && plan.out().is_some()
        && plan.flags.named(FlagName::VarFile).next().is_some()
    {
        note_a_saved_plan(host.store, root).unwrap_or_else(|error| host.note(error));
    }
    if host.context.set_variable(SKIP).is_some() {
        return plan_the_rest(host, &with_spooled_pipes(&root?)?, plan);
    }
    let Ok(root) = root else {
        return host.runner.forward(&binary, cwd, words);
    };
    // A plan changes nothing, so an unreadable policy does not stop it. A later apply reports the policy's error.
    let wants_a_report = |rules: &Rules| {
        summary_wanted(host, &root, &rules.policy).is_some() && own_plan::is_possible(&root, plan).unwrap_or(false)
    };
    let rules = match policy_files::of(&root).and_then(with_known_ids) {
        Ok(rules) if wants_a_report(&rules) => rules,
        rules => {
            settle_own_attempt(host, &root, &rules.unwrap_or_default().policy);
            return host.runner.plan_as_typed(&root, plan, words);
        }
    };
    let judging = Judging::under(host, &root, rules);
    let root = with_spooled_pipes(&root)?;
    let (code, made) = in_sight(host, &root, plan)?;
    if let Some(made) = made {
        judge_and_report(host, &root, judging, plan, made, None)
            .unwrap_or_else(|error| host.note(error.context("this plan could not be judged")));
    }
    Ok(code)
}

/// Runs `plan` without the objects that `TFGUARD_SKIP` selects. Returns Terraform's exit code.
fn plan_the_rest(host: Host, root: &Workdir, plan: &PlanCommand) -> Result<u8> {
    ensure!(
        own_plan::is_possible(root, plan)?,
        "here, {SKIP} only works for a plan with -out"
    );
    let mut judging = Judging::open(host, root)?;
    let rest = judging.find_the_rest(host, &as_for_an_apply(root))?;
    let flags = rest
        .as_ref()
        .map_or(root.flags.clone(), |rest| rest.narrowing.flags(&root.flags));
    let (code, made) = in_sight(host, &root.with_flags(flags), plan)?;
    if let Some(made) = made {
        // If the plan cannot be judged, its file may include the objects that were to be skipped. So the file is
        // removed, before anybody can apply it.
        judge_and_report(host, root, judging, plan, made, rest).inspect_err(|_| {
            if let Some(file) = plan
                .out()
                .map(|file| root.directory.join(file))
                .filter(|file| file.is_file())
            {
                std::fs::remove_file(file).ok();
            }
        })?;
    }
    Ok(code)
}

/// Returns the root without the flags that only `plan` accepts.
fn as_for_an_apply(root: &Workdir) -> Workdir {
    root.with_flags(root.flags.only(|flag| flag.role != Role::PlanOnly))
}

/// Runs the plan with its output shown to the user.
/// Returns Terraform's exit code, and the plan if there is one to judge.
fn in_sight(host: Host, root: &Workdir, plan: &PlanCommand) -> Result<(u8, Option<Made>)> {
    let (surroundings, planned) = Surroundings::while_planning(host, root, || host.runner.plan_and_keep(root, plan));
    let planned = planned?;
    if planned.owes_the_closing_note {
        host.console
            .print(&closing_note::text(host.runner.release(root)?, root.options.has_colour))?;
    }
    let saved = planned.saved.filter(|_| interrupt::check().is_ok());
    Ok((planned.code, saved.map(|saved| Made { saved, surroundings })))
}

fn judge_and_report(
    host: Host,
    root: &Workdir,
    mut judging: Judging,
    plan: &PlanCommand,
    made: Made,
    rest: Option<Rest>,
) -> Result<()> {
    let root = &as_for_an_apply(root);
    let saved = host.runner.open(root, made.saved)?;
    let read = judging.read(host, root, &saved, Some(made.surroundings), rest)?;
    let Judging { rules, memory } = judging;
    let summary = summary_wanted(host, root, &rules.policy);
    let assessment = rules.assess(read, root.state_name());
    let commands = Suggestions::for_plan(root, &rules, &assessment).commands(&Call {
        plan_file: plan.out(),
        ..Call::PLAIN_APPLY
    });
    let colour = root.options.has_colour && wants_colour(root.context(), &io::stderr());
    let report = Describing {
        summary,
        ..Describing::new(&assessment, &commands)
    }
    .report();
    let text = text::render(
        &report,
        Style {
            colour,
            ..Style::default()
        },
    );
    host.console.say(&format!("\n{text}\n\n{}", *report.forecast));
    memory.share_outcomes(host, root);
    Ok(())
}
