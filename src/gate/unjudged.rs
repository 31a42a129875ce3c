//! This module handles the applies that have no verdict: those on a backend that cannot save a plan, and
//! those under `TFGUARD_OFF=1`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};

use crate::core::{Answers, Decision, Policy, Request, decide};
use crate::gate::facts::Unsaved;
use crate::gate::screen::report_in_stream;
use crate::judging::Judging;
use crate::model::Purpose;
use crate::platform::EXIT_REFUSED;
use crate::policy::policy_files;
use crate::record::{Event, Memory, history};
use crate::skip::narrowing;
use crate::terraform::{Binary, FlagName, Host, Invocation, Job, Workdir, hand_over};

/// Runs an apply whose plan cannot be saved, if the policy's mode is `warn` and no rule forbids anything on this state.
/// Refuses the apply otherwise.
pub fn apply(
    host: Host,
    root: &Workdir,
    Unsaved {
        judging: Judging { rules, memory },
        call,
        stdout,
        stderr,
    }: Unsaved,
) -> Result<u8> {
    let (policy, prohibition) = (&rules.policy, rules.policy.prohibition(&root.state_name()));
    let request = Request::Unjudged {
        mode: policy.mode,
        is_anything_forbidden: prohibition.is_some(),
    };
    let consent = match decide(&request, &Answers::default()) {
        Decision::Go(consent) => consent,
        _ => {
            if !stdout.is_empty() {
                host.console.print(&stdout)?;
            }
            host.console.say(&stderr);
            let way_on = match prohibition {
                Some(rule) => format!(
                    "The rule at {} has accept = [], which holds in every mode and cannot be checked here.",
                    rule.place
                ),
                None => format!(
                    "To apply unjudged, put mode = \"warn\" in {}.",
                    root.directory.join(".tfguard.toml").display()
                ),
            };
            let refusal = format!(
                "{}: this backend cannot save a plan, so the apply cannot be judged and was refused.\n{way_on}",
                root.location
            );
            host.note(&refusal);
            report_in_stream(host, &root.options, "tfguard refused this apply", refusal);
            host.store
                .log(&history::entry(root, policy, Event::Refused))
                .unwrap_or_else(|error| host.note(error));
            memory.send(host, root);
            return Ok(EXIT_REFUSED);
        }
    };
    host.note("this backend cannot save a plan, so this apply is not judged (mode = \"warn\").");
    if let Some(rule) = policy.rules.iter().find(|rule| rule.snapshot.is_some()) {
        host.note(format!("the snapshot at {} is therefore not taken.", rule.place));
    }
    before_an_unjudged_apply(
        host,
        root,
        policy,
        memory,
        Event::Warned,
        root.options.purpose == Purpose::Destroy,
    )?;
    let flags = root
        .flags
        .only(|flag| call.subcommand == "apply" || flag.name != FlagName::Destroy)
        .all_words();
    let words = [OsString::from(call.subcommand)]
        .into_iter()
        .chain(flags)
        .chain(call.directory.map(OsString::from));
    host.runner.hand_over(root, Job::Unjudged(words.collect()), consent)
}

/// Runs any command unguarded under `TFGUARD_OFF=1`, and logs it if it is an apply. The guard must not stand in the way
/// here, so whatever cannot be read or logged causes at most a warning.
/// Only an apply with `TFGUARD_SKIP` is stopped, because the skip could not be honoured.
pub fn switched_off(
    host: Host,
    binary: Binary,
    cwd: &Path,
    arguments: &[OsString],
    invocation: Option<Invocation>,
) -> Result<u8> {
    if let Some(Invocation::Apply(apply)) = invocation {
        narrowing::refuse_for(host.context, "an apply under TFGUARD_OFF=1")?;
        host.note("TFGUARD_OFF=1, so this apply is not guarded.");
        let logged = Workdir::read(binary.clone(), cwd, apply.chdir, apply.flags).and_then(|root| {
            let policy = policy_files::of(&root).unwrap_or_default().policy;
            let is_a_destroy = apply.subcommand == "destroy" || root.options.purpose == Purpose::Destroy;
            let memory = Memory::open(host.store, &root, &policy);
            before_an_unjudged_apply(host, &root, &policy, memory, Event::Off, is_a_destroy)
        });
        logged.unwrap_or_else(|error| host.note(error));
    }
    let Decision::Go(consent) = decide(&Request::SwitchedOff, &Answers::default()) else {
        bail!("TFGUARD_OFF=1 did not switch the guard off");
    };
    hand_over::unguarded(&binary, cwd, arguments, consent)
}

fn before_an_unjudged_apply(
    host: Host,
    root: &Workdir,
    policy: &Policy,
    memory: Memory,
    event: Event,
    is_a_destroy: bool,
) -> Result<()> {
    // An unjudged apply may carry out any plan, so it uses up every grant for this state.
    let use_up = |stored: &_| host.store.use_up(stored, &root.location, None);
    let spent = memory
        .note_unjudged_apply(host, root)
        .and_then(|()| host.store.grants(&root.location).iter().try_for_each(use_up));
    spent.unwrap_or_else(|error| host.note(error.context("an earlier approval could not be marked as used")));
    if is_a_destroy {
        memory.keep_a_witness(host, root, policy);
    }
    host.store.log(&history::entry(root, policy, event))?;
    memory.send(host, root);
    Ok(())
}
