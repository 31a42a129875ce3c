//! The guarded apply: plan to a private file, let the gate decide, and hand those same bytes to Terraform.

pub mod gate;

use std::ffi::OsString;
use std::io;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::Result;
use gate::{Decision, Gate};
use jiff::Timestamp;

use super::examine::Examined;
use super::fix::{Ending, Session};
use super::{examine, fix, sealed_variables};
use crate::engine::assessment::{Case, Standard};
use crate::engine::policy::Mode;
use crate::formats::flags::Flag;
use crate::formats::invocation::Apply;
use crate::store::Store;
use crate::store::log::{Entry, Event};
use crate::terraform::binary::Binary;
use crate::terraform::hand_over::{hand_over, replay};
use crate::terraform::root::Root;
use crate::terraform::saved_plan::{Planned, SavedPlan};
use crate::terraform::variables;
use crate::ui::output;
use crate::ui::output::note;
use crate::ui::progress::while_showing;
use crate::ui::report::json::diagnostic;
use crate::ui::suggestions::Call;
use crate::{EXIT_ERROR, EXIT_REFUSED};

pub fn run(binary: Binary, cwd: &Path, apply: Apply) -> Result<u8> {
    let root = Root::new(binary, cwd, apply.chdir.clone(), apply.flags.clone())?;
    guard(root, &apply)
        .inspect_err(|error| report_in_stream(&apply, "tfguard stopped this apply", &format!("{error:#}")))
}

fn guard(mut root: Root, apply: &Apply) -> Result<u8> {
    if let Some(words) = if apply.depends_on_release() { apply.rejected_by(root.release()?) } else { None } {
        match replay(root.binary, &root.cwd, words)? {}
    }
    let positional = apply.positional.as_ref().filter(|word| !word.is_empty());
    let plan_file = positional.map(Path::new).filter(|path| !root.directory().join(path).is_dir());
    if apply.subcommand == "destroy" {
        anyhow::ensure!(plan_file.is_none(), "destroy takes no plan file; use `{} apply PLAN`", root.binary.name);
        root.flags.0.push(Flag::new("destroy", "true"));
    }
    root.flags = variables::spool_pipes(sealed_variables::unseal(root.flags.clone())?, &root.directory())?;

    let mut offers_repair = true;
    loop {
        let mut standard = examine::standard_for(&root)?;
        standard.destroy_requested &= plan_file.is_none();
        let saved = match plan_file {
            Some(file) => SavedPlan::copy_of(&root, &root.directory().join(file))?,
            None => match SavedPlan::make(&root, positional)? {
                Planned::Saved(saved) => saved,
                Planned::Failed { code } => return Ok(code),
                Planned::CannotSave { stdout, stderr } => {
                    return without_a_saved_plan(&root, &standard, apply, &stdout, &stderr);
                }
            },
        };
        let call = Call { subcommand: apply.subcommand, plan_file, directory: positional.map(Path::new) };
        match (Gate { root: &root, standard: &standard, call, offers_repair }).decide(saved)? {
            Decision::Cleared(cleared) => match hand_over(cleared.command(&root)?)? {},
            Decision::Cancelled => return Ok(EXIT_ERROR),
            Decision::Refused => return Ok(EXIT_REFUSED),
            Decision::Repair(case, saved) => match repair(&root, standard, *case, &saved)? {
                Ending::Failed => return Ok(EXIT_ERROR),
                _ => offers_repair = false,
            },
        }
    }
}

fn repair(root: &Root, standard: Standard, case: Case, saved: &SavedPlan) -> Result<Ending> {
    let store = Store::open()?;
    let session = Session {
        store: &store,
        options: fix::Options { at_gate: true, ..fix::Options::default() },
        jobs: NonZeroUsize::MIN,
        show: &output::say,
    };
    let mut root = root.clone();
    // A variable that was typed at the plan's prompt cannot be asked for again out of sight.
    root.flags.0.insert(0, variables::as_in(&case.plan)?);
    let examined = Examined {
        root,
        standard,
        case,
        planned_on: saved.state_stamp(),
        is_encrypted: saved.is_encrypted(),
        targeted: None,
    };
    let mut examined = while_showing("planning", || examined.widened())?;
    session.vouch(&mut examined, &[], None)?;
    let patient = while_showing("rehearsing the repair", || session.rehearse(examined))?;
    session.run(&[(".".to_owned(), Ok(patient))])
}

/// Remote execution cannot be judged at all, so only `mode = "warn"` lets it run.
fn without_a_saved_plan(root: &Root, standard: &Standard, apply: &Apply, stdout: &[u8], stderr: &[u8]) -> Result<u8> {
    let prohibition = standard.policy.prohibition(&root.workspace());
    if standard.policy.mode == Mode::Warn && prohibition.is_none() {
        note("this backend cannot save a plan, so this apply is not judged (mode = \"warn\").");
        Store::open()?.log(&Entry::new(Event::Warned, root))?;
        let flags = root.flags.only(|flag| apply.subcommand == "apply" || flag.name != "destroy").all_words();
        let words = [OsString::from(apply.subcommand)].into_iter().chain(flags).chain(apply.positional.clone());
        match hand_over(root.command(&root.binary, words))? {}
    }
    io::stdout().write_all(stdout)?;
    io::stderr().write_all(stderr)?;
    let way_on = match prohibition {
        Some(rule) => {
            format!("The rule at {} has accept = [], which holds in every mode and cannot be checked here.", rule.place)
        }
        None => {
            format!("To apply unjudged, put mode = \"warn\" in {}.", root.directory().join(".tfguard.toml").display())
        }
    };
    let problem = format!("this backend cannot save a plan, so the apply cannot be judged and was refused.\n{way_on}");
    note(&problem);
    report_in_stream(apply, "tfguard refused this apply", &problem);
    Store::open().and_then(|store| store.log(&Entry::new(Event::Refused, root))).unwrap_or_else(note);
    Ok(EXIT_REFUSED)
}

fn report_in_stream(apply: &Apply, summary: &str, detail: &str) {
    if apply.flags.is_on("json") {
        output::print(&diagnostic(summary, detail, Timestamp::now())).ok();
    }
}
