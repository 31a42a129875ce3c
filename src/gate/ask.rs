//! Step three: report, and get the answers that `consent::decide` asks for.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;

use anyhow::Result;
use itertools::Itertools;

use crate::core::{Answers, Consent, Decision, Finding, Request, decide};
use crate::describe::{Describing, Suggestions, endings};
use crate::explain::{Offers, causes};
use crate::gate::facts::Guarded;
use crate::gate::judge::Case;
use crate::gate::ways;
use crate::judging;
use crate::model::{Address, Purpose};
use crate::platform::{Question, wants_colour};
use crate::prompt::{Menu, Reply, dialogue, menu};
use crate::report::{Commands, Style, json, text};
use crate::summary::headline;
use crate::terraform::{ApplyOptions, Host, SavedPlan, go_bool, terragrunt};

pub enum Answer {
    Go(Consent<SavedPlan>),
    /// Terraform's own question was not answered with `yes`.
    Cancelled,
    Refused,
    RepairFirst,
    Skip(BTreeSet<Address>),
}

/// What the person has chosen at the prompt for an earlier plan of this run.
#[derive(Default)]
pub struct Earlier {
    /// A repair is offered once.
    has_repaired: bool,
    saving: BTreeSet<String>,
}

pub fn ask(host: Host, case: &Case, earlier: &mut Earlier) -> Result<Answer> {
    let (commands, same_as) = (commands(host, case), unit_with_the_same_refusal(host, case));
    let granted = case.granted_ways();
    let request = Request::Plan {
        verdict: &case.assessment.verdict,
        granted: &granted,
        saved: case.guarded.saved(),
    };
    let (mut answers, mut is_reported) = (
        Answers {
            saving: earlier.saving.clone(),
            ..Answers::default()
        },
        same_as.is_some(),
    );
    // The report and what follows it share one screen.
    let mut report_before = |following: &str| {
        if !std::mem::replace(&mut is_reported, true) {
            report(host, case, &commands, following.lines().count());
        }
    };
    loop {
        match decide(&request, &answers) {
            Decision::Go(consent) => return Ok(Answer::Go(consent)),
            Decision::Cancel => return Ok(Answer::Cancelled),
            Decision::Refuse(uncovered) => {
                let ways = refusal(case, &uncovered, &commands, same_as.as_deref());
                report_before(&ways);
                refuse(host, case, &commands, &ways);
                return Ok(Answer::Refused);
            }
            Decision::AskTerraformsQuestion => {
                report_before("");
                answers.yes = Some(ask_terraforms_question(host, case)?);
            }
            Decision::AskAtTheGate { phrase } => {
                let menu = menu(case, phrase, earlier, &answers);
                let Some(person) = host
                    .console
                    .person()
                    .filter(|_| takes_input(host, case) && menu.has_a_choice())
                else {
                    answers.typed = Some(String::new());
                    continue;
                };
                report_before(&menu::text(&case.assessment, &menu));
                match dialogue::hold(&*person, &case.assessment, &menu, has_colour(host, case))? {
                    Reply::Typed(typed) => answers.typed = Some(typed),
                    Reply::Save => {
                        answers
                            .saving
                            .extend(case.assessment.verdict.saveable().map(|finding| finding.hazard.label()));
                    }
                    Reply::Repair => {
                        earlier.has_repaired = true;
                        return Ok(Answer::RepairFirst);
                    }
                    Reply::Chosen { skip, save } if skip.is_empty() => answers.saving = save,
                    Reply::Chosen { skip, save } => {
                        earlier.saving = save;
                        return Ok(Answer::Skip(skip));
                    }
                }
            }
        }
    }
}

fn commands(host: Host, case: &Case) -> Commands {
    match &case.guarded {
        _ if case.assessment.verdict.findings.is_empty() => Commands::default(),
        Guarded::Apply(_, call) => Suggestions::for_plan(host, case.root, &case.rules, &case.assessment).commands(call),
        Guarded::Command(command, _) => Suggestions::for_state_command(case.root, command),
    }
}

/// Without a terminal, a harmless plan gets no word.
fn report(host: Host, case: &Case, commands: &Commands, following_lines: usize) {
    let assessment = &case.assessment;
    // A rule follows a `moved` block, but people delete those once they have been applied.
    let moves = assessment.plan.pending_moves.iter().map(|(from, to)| (from, to));
    endings::before_the_block_goes(&case.rules.protections_lost(assessment, moves))
        .into_iter()
        .for_each(|text| host.note(text));

    let summary = judging::summary_wanted(host, case.root, &case.rules.policy);
    let is_reported = if case.guarded.saved().is_some() {
        summary.is_some() || assessment.has_something_to_report()
    } else {
        !case.is_clear()
    };
    if is_reported {
        let gap = if case.is_clear() && summary.is_none() { "" } else { "\n" };
        let style = Style {
            colour: has_colour(host, case),
            following_lines: Some(following_lines),
        };
        let report = Describing {
            summary,
            ..Describing::new(assessment, commands)
        }
        .report();
        host.console.say(&format!("{gap}{}", text::render(&report, style)));
    }
}

fn menu(case: &Case, phrase: Option<String>, earlier: &Earlier, answers: &Answers) -> Menu {
    // The user's own plan file would be stale after a repair, and cannot be narrowed.
    let is_our_plan = case.guarded.saved().is_some_and(|saved| !saved.is_users);
    let may_repair = is_our_plan
        && !earlier.has_repaired
        && case.assessment.run.narrowed.is_none()
        && case.rules.overrides.skip.is_empty();
    Menu {
        offers: if may_repair {
            case.assessment.offers()
        } else {
            Offers::default()
        },
        may_skip: is_our_plan && case.assessment.can_be_narrowed(),
        may_save: phrase.is_some()
            && case
                .assessment
                .verdict
                .saveable()
                .any(|finding| !answers.saving.contains(&finding.hazard.label())),
        saving: answers.saving.clone(),
        phrase,
    }
}

fn takes_input(host: Host, case: &Case) -> bool {
    case.root.options.takes_input
        && !case.root.options.prints_json
        && host.context.variable("TF_INPUT").and_then(|value| go_bool(&value)) != Some(false)
}

/// Asks wherever Terraform would have asked.
fn ask_terraforms_question(host: Host, case: &Case) -> Result<bool> {
    if !case.is_clear() {
        host.console.say("");
        host.note(endings::going_on(&case.assessment.verdict, &case.granted_ways()));
    }
    let (Some(saved), options) = (case.guarded.saved(), &case.root.options) else {
        return Ok(true);
    };
    let asks = !case.is_clear()
        || saved.has_changes()
        || options.purpose == Purpose::Destroy && saved.release.has_early_command_line();
    if saved.is_users || options.is_approved || !asks {
        return Ok(true);
    }
    host.console.confirms(&Question {
        purpose: options.purpose,
        product: saved.release.product(),
        workspace: case.root.workspace.clone(),
        colour: options.has_colour,
    })
}

fn refusal(case: &Case, uncovered: &[&Finding], commands: &Commands, same_as: Option<&str>) -> String {
    let command_for = |way| (ways::of(way).command)(&case.assessment.verdict, commands);
    match same_as {
        Some(unit) => endings::repeated_refusal(&case.assessment, unit, commands),
        None => endings::refusal(&case.assessment, uncovered, commands, &case.lapsed, &command_for),
    }
}

fn refuse(host: Host, case: &Case, commands: &Commands, ways: &str) {
    let assessment = &case.assessment;
    host.console.say(&format!("\n{ways}"));
    if case.root.options.prints_json {
        let detail = format!(
            "{}\n\n{ways}",
            text::render(&Describing::new(assessment, commands).report(), Style::default())
        );
        report_in_stream(
            host,
            &case.root.options,
            &format!("tfguard refused: {}", headline::summary(assessment)),
            detail,
        );
    }
}

/// Under `-json`, callers read stdout alone, so they have to find our reason there.
pub fn report_in_stream(host: Host, options: &ApplyOptions, summary: &str, detail: impl Display) {
    if options.prints_json {
        host.console
            .print(&json::diagnostic(summary, &format!("{detail:#}"), host.now()))
            .ok();
    }
}

/// Keeps `terragrunt run --all` from printing the same report for each unit of one module. Where somebody could be
/// asked, or a program reads the output, the report is always given in full.
fn unit_with_the_same_refusal(host: Host, case: &Case) -> Option<String> {
    let (assessment, options) = (&case.assessment, &case.root.options);
    let has_grants = !case.granted.is_empty() || !case.lapsed.is_empty();
    if !assessment.is_refused
        || assessment.verdict.has_a_situation
        || options.takes_input
        || options.prints_json
        || has_grants
    {
        return None;
    }
    let unit = case.root.terragrunt_unit.as_ref()?.display().to_string();
    let hazards = assessment.verdict.pending().map(|finding| {
        format!(
            "{} {} {:?}",
            finding.hazard.effect,
            finding.hazard.label(),
            finding.rule_place
        )
    });
    let causes = assessment
        .diagnosis
        .causes
        .iter()
        .map(|cause| causes::headline(assessment, cause));
    let key = format!(
        "refusal {} {}",
        terragrunt::this_run(),
        hazards.chain(causes).join("\n")
    );
    let first = host.store.cached_or(&key, || Ok(unit.clone().into())).ok()?;
    String::from_utf8(first).ok().filter(|first| *first != unit)
}

fn has_colour(host: Host, case: &Case) -> bool {
    wants_colour(host.context, &io::stderr()) && case.root.options.has_colour
}
