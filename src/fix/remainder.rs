//! Reports the losses that are left in a plan after a repair, or when no repair is made. The advice for them is tried
//! out with trial plans where that is possible.

use crate::core::{Operation, Outcome};
use crate::describe::{Call, Describing, Suggestions, endings};
use crate::explain::Assessment;
use crate::fix::planned::PlannedRepair;
use crate::fix::preview::{paragraph, staging};
use crate::fix::session::Session;
use crate::fix::trials;
use crate::report::{Report, Style, text};
use crate::summary::headline;

impl Session<'_> {
    /// Returns the text of the open questions followed by a blank line, or an empty string if there are none.
    pub fn open_questions(&self, planned: &PlannedRepair, assessment: &Assessment) -> String {
        let commands = Suggestions::for_plan(&planned.root, &planned.rules, assessment).commands_for(&assessment.links);
        let questions = endings::open_questions(assessment, &commands);
        if questions.is_empty() {
            questions
        } else {
            questions + "\n\n"
        }
    }

    pub fn remainder(&self, planned: &PlannedRepair, assessment: &Assessment, lead: &str) -> String {
        let heading = headline::after_a_repair(&lead, assessment, planned.targeted.is_some());
        if assessment.verdict.outcome() == Outcome::Clear || self.at_gate {
            return paragraph(&heading);
        }
        let (rehearsal, root) = (planned.rehearsal(self.host), &planned.root);
        let suggestions = Suggestions::for_plan(root, &planned.rules, assessment);
        let commands = suggestions.commands_for(&assessment.links);
        let trials = trials::of_advice(&rehearsal, assessment);
        let report = Report {
            headline: heading,
            ..Describing {
                trials: &trials,
                ..Describing::new(assessment, &commands)
            }
            .report()
        };
        let report = text::render_losses(&report, Style::default());
        let first_stage =
            trials::first_stage(&rehearsal, assessment).map(|targets| suggestions.apply(&Call::PLAIN_APPLY, &targets));
        let in_place = assessment
            .verdict
            .pending()
            .map(|finding| assessment.change(finding))
            .filter(|change| change.operation == Operation::DeleteThenCreate)
            .filter(|change| assessment.plan.config.is_the_users_own(&change.address.module_block()));
        let staging = staging(
            first_stage.as_deref(),
            &in_place.map(|change| change.name.clone()).collect::<Vec<_>>(),
        );
        let questions = endings::open_questions(assessment, &commands);
        let parts = [report, questions, staging];
        parts
            .iter()
            .filter(|part| !part.is_empty())
            .cloned()
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}
