//! What can be typed at the gate.

use std::collections::BTreeSet;

use crate::core::Finding;
use crate::describe::{add_data_warning, add_messages, add_quiet_profile, adoption_offer, destroys, move_offer, names};
use crate::explain::{Assessment, Offers};
use crate::report::Page;

pub struct Menu {
    /// Absent where the policy accepts no confirmation.
    pub phrase: Option<String>,
    pub offers: Offers,
    pub may_skip: bool,
    pub may_save: bool,
    /// The objects that are already to be saved.
    pub saving: BTreeSet<String>,
}

impl Menu {
    pub fn has_a_choice(&self) -> bool {
        self.phrase.is_some() || self.offers.has_repair()
    }
}

/// The safest choice comes first.
pub fn text(assessment: &Assessment, menu: &Menu) -> String {
    let (mut page, verdict) = (Page::default(), &assessment.verdict);
    add_messages(&mut page, &verdict.pending().collect::<Vec<_>>());
    add_data_warning(&mut page, verdict, &menu.saving);
    add_quiet_profile(&mut page, assessment);
    // Tools that drive a pty wait for these words. Their `yes` is turned down, where another prompt would hang them.
    page.prose("Do you want to perform these actions? Here 'yes' is not enough. Type:");
    let mut choice = |word: &str, meaning: &str| page.hanging(&format!("  {word:<8}"), "          ", meaning);
    choice("Enter", "abort");
    if menu.offers.has_moves() {
        choice(
            "fix",
            &format!(
                "rehearse a repair. {}",
                move_offer(assessment, &menu.offers).unwrap_or_default()
            ),
        );
    }
    if menu.may_skip {
        choice("skip", "apply the rest, and leave this as it is");
    }
    if menu.may_save {
        let saveable: Vec<&Finding> = verdict.saveable().collect();
        choice("save", &format!("take a snapshot of {} first", names(&saveable)));
    }
    choice("review", "look at each object, and choose for it");
    if let Some(phrase) = &menu.phrase {
        page.prose(if destroys(verdict.gated()) {
            "or, to destroy:"
        } else {
            "or, to go ahead:"
        });
        page.verbatim("  ", phrase);
    }
    if let Some(adoption) = menu.offers.adoption.as_ref().filter(|_| !menu.offers.has_moves()) {
        page.prose(&format!("{} Type fix to rehearse that.", adoption_offer(adoption)));
    }
    page.finish()
}
