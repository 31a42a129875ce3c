//! What is left once no repair is pending, with the advice rehearsed where it can be.

use super::{Patient, Session};
use crate::case::Case;
use crate::flow::commands::{self, Call};
use crate::plan::Operation;
use crate::policy::verdict::Outcome;
use crate::repair::trials;
use crate::report::repair::{paragraph, staging};
use crate::report::text::{self, Style};
use crate::terraform::Flags;

impl Session<'_> {
    pub(super) fn remainder(&self, patient: &Patient, case: &Case, lead: &str) -> String {
        let heading = format!("{lead}: {}.", text::summary(case));
        if case.verdict.outcome() == Outcome::Clear || self.options.at_gate {
            return paragraph(&heading);
        }
        let (stage, root) = (patient.stage(self.store), &patient.root);
        let call = Call { subcommand: "apply", plan_file: None };
        let report = text::render_with(
            case,
            &commands::suggest(root, &case.plan, &call),
            Style::default(),
            &heading,
            &trials::of_advice(&stage, case),
        );
        let first_stage = trials::first_stage(&stage, case).map(|targets| {
            commands::apply_command(root, &case.plan, &call, &Flags([root.flags.0.clone(), targets].concat()))
        });
        let in_place = case
            .verdict
            .pending()
            .map(|finding| case.change(finding))
            .filter(|change| change.operation == Operation::DeleteThenCreate);
        let staging = staging(first_stage.as_deref(), &in_place.map(|change| change.name.clone()).collect::<Vec<_>>());
        format!("{report}\n\n{staging}").trim_end().to_owned()
    }
}
