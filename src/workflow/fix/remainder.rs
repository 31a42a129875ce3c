//! What is left once no repair is pending, with the advice rehearsed where it can be.

use super::{Patient, Session, trials};
use crate::engine::assessment::Case;
use crate::engine::policy::verdict::Outcome;
use crate::model::plan::Operation;
use crate::ui::report::repair::{paragraph, staging};
use crate::ui::report::text::Style;
use crate::ui::report::{text, ways};
use crate::ui::suggestions::{Call, Suggestions};

impl Session<'_> {
    pub fn remainder(&self, patient: &Patient, case: &Case, lead: &str) -> String {
        let scope = if patient.targeted.is_some() { "without your -target, " } else { "" };
        let heading = format!("{lead}: {scope}{}.", text::summary(case));
        if case.verdict.outcome() == Outcome::Clear || self.options.at_gate {
            return paragraph(&heading);
        }
        let (stage, root) = (patient.stage(self.store), &patient.root);
        let suggestions = Suggestions::new(root, &patient.standard, case);
        let report = text::render_with(
            case,
            &suggestions.commands(&Call::PLAIN_APPLY),
            Style::default(),
            &heading,
            &trials::of_advice(&stage, case),
        );
        let first_stage =
            trials::first_stage(&stage, case).map(|targets| suggestions.apply(&Call::PLAIN_APPLY, &targets));
        let in_place = case
            .verdict
            .pending()
            .map(|finding| case.change(finding))
            .filter(|change| change.operation == Operation::DeleteThenCreate);
        let staging = staging(first_stage.as_deref(), &in_place.map(|change| change.name.clone()).collect::<Vec<_>>());
        let candidates = ways::candidate_moves(case, &suggestions.commands(&Call::PLAIN_APPLY), usize::MAX);
        let parts = [report, candidates, staging];
        parts.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join("\n\n")
    }
}
