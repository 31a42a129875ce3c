//! This module writes the menu of what a person can type when tfguard has stopped an apply.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::describe::{add_data_warning, add_messages, destroys};
use crate::explain::Assessment;
use crate::model::{counted, shorten};
use crate::report::{Line, Page};

/// The question starts with Terraform's own words, because tools that drive a terminal wait for them.
/// Their `yes` is then turned down, whereas another prompt would hang them.
const QUESTION: &str = "Do you want to perform these actions? 'yes' is not enough; an empty line stops.";
const WIDTH: usize = 80;

pub struct Menu {
    /// The phrase that the person must type to go ahead. It is `None` if the policy accepts no typed confirmation.
    pub phrase: Option<String>,
    /// This text says what `fix` would do, if it is on offer.
    pub repair: Option<String>,
    /// These lines say what to do instead if the whole run is a mistake, such as a run against the wrong state.
    pub remedy: Vec<Line>,
    pub may_skip: bool,
    /// True if a skip would leave anything to apply.
    pub leaves_a_rest: bool,
    pub may_save: bool,
    /// The labels of the objects for which the person has already asked for a snapshot, with `save`.
    pub saving: BTreeSet<String>,
}

impl Menu {
    pub fn has_a_choice(&self) -> bool {
        self.phrase.is_some() || self.repair.is_some()
    }
}

/// Returns what `fix` would do for this plan, as the menu says it.
pub fn repair(assessment: &Assessment) -> Option<String> {
    let offers = assessment.offers();
    let kept = assessment
        .kept_by_a_repair()
        .map(|finding| finding.hazard.label())
        .collect_vec();
    match (&kept[..], &offers.adoption) {
        ([only], _) if assessment.verdict.gated_objects() > 1 => Some(format!("keep {only}, and ask again")),
        ([_], _) => Some("keep the object, by moving it to its new address".to_owned()),
        ([_, ..], _) => Some(format!(
            "keep {}, by moving them to their new addresses",
            counted(kept.len(), "object")
        )),
        _ if offers.has_candidates => {
            Some("say whether this is only a rename, and keep the object if it is".to_owned())
        }
        (_, adoption) => adoption.as_ref().map(|adoption| {
            format!(
                "write the new {} into the state, and replace nothing",
                adoption.attribute
            )
        }),
    }
}

/// Returns the text of the menu. The safest choice comes first, and the phrase last.
pub fn text(assessment: &Assessment, menu: &Menu) -> String {
    let (mut page, verdict) = (Page::default(), &assessment.verdict);
    add_messages(&mut page, &verdict.pending().collect_vec());
    page.lines("", &menu.remedy);
    if !menu.saving.is_empty() {
        add_data_warning(&mut page, verdict, &menu.saving);
    }
    page.prose(QUESTION);
    let has_several = verdict.gated_objects() > 1;
    let saveable = verdict.saveable().collect_vec();
    let saved = match &saveable[..] {
        [only] => only.hazard.label(),
        several => counted(several.len(), "object"),
    };
    let choices = [
        ("fix", menu.repair.clone()),
        (
            "skip",
            (menu.may_skip && menu.leaves_a_rest)
                .then(|| "leave what is listed above as it is, and apply the rest".to_owned()),
        ),
        (
            "save",
            menu.may_save
                .then(|| format!("take a snapshot of {saved}, and ask again")),
        ),
        (
            "review",
            has_several.then(|| "see the details of each object, and choose for each".to_owned()),
        ),
    ];
    for (word, meaning) in choices {
        meaning
            .iter()
            .for_each(|meaning| page.verbatim("", &shorten(&format!("  {word:<8}{meaning}"), WIDTH)));
    }
    if let Some(phrase) = &menu.phrase {
        let lead = if destroys(verdict.gated()) {
            "To destroy anyway, type:"
        } else {
            "To go ahead anyway, type:"
        };
        if lead.len() + 2 + phrase.len() > WIDTH {
            page.prose(lead);
            page.verbatim("  ", phrase);
        } else {
            page.verbatim(&format!("{lead}  "), phrase);
        }
    }
    page.finish()
}
