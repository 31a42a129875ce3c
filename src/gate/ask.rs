//! Step three of the gate prints the report, and gets the answers that `core::decide` asks for.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::core::{Answers, Consent, Decision, Request, decide};
use crate::describe::endings;
use crate::gate::judge::Case;
use crate::gate::screen::{Explanation, GateScreen, has_colour};
use crate::gate::ways::confirm;
use crate::model::{Address, Purpose};
use crate::platform::Question;
use crate::prompt::{Menu, Reply, dialogue, menu};
use crate::report::Commands;
use crate::terraform::{Host, SavedPlan, go_bool};

pub enum Answer {
    Go(Consent<SavedPlan>),
    /// Terraform's own question was not answered with `yes`.
    Cancelled,
    Refused(Explanation),
    /// The person chose to repair the configuration, and then to plan again.
    RepairFirst,
    /// The person chose to leave these objects out of the plan.
    Skip(BTreeSet<Address>),
}

/// An `Earlier` holds what the person chose at the prompt for an earlier plan of this run.
#[derive(Default)]
pub struct Earlier {
    /// True if the person has already chosen a repair, which is offered only once.
    has_repaired: bool,
    /// These are the labels of the objects whose data the person chose to save.
    saving: BTreeSet<String>,
}

pub fn ask(host: Host, case: &Case, earlier: &mut Earlier) -> Result<Answer> {
    let mut screen = GateScreen::new(host, case);
    let granted = case.granted_ways();
    let request = Request::Plan {
        verdict: &case.assessment.verdict,
        granted: &granted,
        saved: case.guarded.saved(),
    };
    let mut answers = Answers {
        saving: earlier.saving.clone(),
        ..Answers::default()
    };
    loop {
        match decide(&request, &answers) {
            Decision::Go(consent) => return Ok(Answer::Go(consent)),
            Decision::Cancel => return Ok(Answer::Cancelled),
            Decision::Refuse(uncovered) => return Ok(Answer::Refused(screen.refuse(&uncovered))),
            Decision::AskForAReason => {
                let reason = host
                    .console
                    .person()
                    .map(|person| confirm::ask_for_a_reason(host, &*person));
                answers.reason = Some(reason.transpose()?.unwrap_or_default());
            }
            Decision::AskTerraformsQuestion => {
                screen.report(false);
                answers.yes = Some(ask_terraforms_question(host, case)?);
            }
            Decision::AskAtTheGate { phrase } => {
                let menu = menu(case, &screen.commands, phrase, earlier, &answers);
                let Some(person) = host
                    .console
                    .person()
                    .filter(|_| takes_input(host, case) && menu.has_a_choice())
                else {
                    // Nobody can be asked, or there is nothing to choose. An empty answer makes `decide` refuse.
                    answers.typed = Some(String::new());
                    continue;
                };
                screen.report(true);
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

fn menu(case: &Case, commands: &Commands, phrase: Option<String>, earlier: &Earlier, answers: &Answers) -> Menu {
    // The user's own plan file would be stale after a repair, and no object can be skipped in it.
    let is_our_plan = case.guarded.saved().is_some_and(|saved| !saved.is_users);
    let may_repair =
        is_our_plan && !earlier.has_repaired && case.assessment.run.narrowed.is_none() && !commands.cannot_fix;
    Menu {
        repair: may_repair.then(|| menu::repair(&case.assessment)).flatten(),
        remedy: endings::remedy(&case.assessment, commands),
        leaves_a_rest: commands.skip.is_some(),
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

/// Asks for Terraform's usual `yes` wherever Terraform would have asked.
/// Returns true if the user gives it, or if Terraform would not have asked.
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
