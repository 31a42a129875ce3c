//! This module writes the end of a report: one safe step and one way ahead, chosen for who is reading.
//! The safe step loses nothing, as `fix` or a skip does. The way ahead gives consent, as an override does.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::core::{Finding, LostProtection, Origin, Outcome, QUIET_LINE, Verdict, Way, count_objects, open_ways};
use crate::describe::advice_text::{self, AdviceText};
use crate::describe::follow_ups;
use crate::describe::remarks::{add_data_warning, add_messages, add_shortfalls, adoption_offer, destroys, names};
use crate::detect::{orphans, words};
use crate::diagnosis::{Cause, CauseKind};
use crate::explain::{Assessment, ways_to_keep};
use crate::model::{shell_word, some_of};
use crate::report::{Commands, Line, Page};
use crate::summary::headline;

const MOST_FOLLOW_UPS: usize = 3;
/// If a plan id cannot be used, an override names up to this many objects instead. More would be too long to paste.
const MOST_ADDRESSES: usize = 5;

/// For one way of giving consent, a `WayOffer` returns the sentence that offers it, and the command to run.
pub type WayOffer<'a> = &'a dyn Fn(Way) -> (&'static str, String);

/// An `Ending` holds everything that the end of a refusal is made from.
pub struct Ending<'a> {
    pub assessment: &'a Assessment,
    /// These findings still need consent.
    pub pending: &'a [&'a Finding],
    pub commands: &'a Commands,
    /// Each of these sentences says why consent that `approve` or `backup --for` stored is no longer valid.
    pub lapsed: &'a [&'a str],
    /// True if the refusal would otherwise take too many lines. The skip is then left to `tfguard explain`, and a plain
    /// `tfguard fix` goes on the same line as its offer.
    pub is_cramped: bool,
}

impl Ending<'_> {
    /// Returns the end of a refusal. With `is_brief`, it leaves the other repairs to `tfguard explain`, and points
    /// there.
    pub fn after_a_refusal(&self, is_brief: bool, offer: WayOffer) -> String {
        let mut page = Page::default();
        self.add_remarks(&mut page);
        self.add_safe_step(&mut page, "Nothing was changed.", is_brief);
        // If another environment's var-file was passed, a brief refusal shows no override.
        // The reader would paste it, when they should follow the remedy.
        let is_withheld = is_brief
            && self.commands.agent_variable.is_none()
            && self
                .assessment
                .situation()
                .iter()
                .any(|(circumstance, _)| circumstance.mixed_environments().is_some());
        if !is_withheld {
            self.add_way_ahead(&mut page, offer);
        }
        if is_brief {
            page.prose(match (is_withheld, self.may_offer_quiet()) {
                (true, _) => "For details, or to go ahead all the same:  tfguard explain",
                (_, true) => "For details, or to be asked less about such objects:  tfguard explain",
                _ => "For details and other options:  tfguard explain",
            });
        } else {
            self.add_other_repairs(&mut page);
        }
        page.finish()
    }

    /// Returns the end of what `tfguard explain` shows, with every way through.
    /// The other repairs can quote values, so they are only added if `may_hold_values` is true.
    pub fn with_every_way(&self, may_hold_values: bool, offer: WayOffer) -> String {
        let (mut page, verdict) = (Page::default(), &self.assessment.verdict);
        self.add_remarks(&mut page);
        self.add_safe_step(&mut page, "Nothing was changed.", false);
        if may_hold_values {
            self.add_other_repairs(&mut page);
        }
        page.gap();
        let Some(open) = open_ways(self.pending) else {
            return page.finish();
        };
        if self.commands.agent_variable.is_some() {
            self.add_way_ahead(&mut page, offer);
            return page.finish();
        }
        if open.must_be_combined {
            page.prose("The policy asks for a combination of these ways.");
        }
        let saveable = verdict.saveable().collect_vec();
        if open.ways.contains(&Way::Backup)
            && !saveable.is_empty()
            && verdict.unsaved().all(|finding| finding.can_be_saved)
        {
            page.prose(&format!(
                "To take a snapshot of {} first, run this and then the same command again:",
                names(&saveable)
            ));
            page.verbatim(
                "  ",
                &format!(
                    "tfguard backup --for {} --data{}",
                    approval_id(verdict),
                    self.commands.variable_arguments
                ),
            );
        }
        for (sentence, command) in open.ways.into_iter().map(offer) {
            page.prose(sentence);
            page.verbatim("  ", &command);
        }
        add_data_warning(&mut page, verdict, &BTreeSet::new());
        page.finish()
    }

    /// Adds the sentence `lead`, and then the one step that loses nothing, if there is one.
    fn add_safe_step(&self, page: &mut Page, lead: &str, is_brief: bool) {
        let Self {
            assessment, commands, ..
        } = *self;
        let remedy = remedy(assessment, commands);
        let step = |text: &str, command: String| vec![Line::Prose(text.to_owned()), Line::Code(command)];
        let lines = match (repair_offer(assessment, commands), &commands.skip) {
            _ if !remedy.is_empty() => remedy,
            (Some((offer, _)), _) if commands.is_in_ci => vec![Line::Prose(format!(
                "{offer}, run `tfguard fix` in a checkout, and commit what it writes."
            ))],
            (Some((offer, flags)), _) if self.is_cramped && commands.fix_with(&flags) == "tfguard fix" => {
                vec![Line::Prose(format!("{offer}:  tfguard fix"))]
            }
            (Some((offer, flags)), _) => step(&format!("{offer}:"), commands.fix_with(&flags)),
            (_, Some(skip)) if !self.is_cramped => step(&self.skip_offer(), skip.clone()),
            _ if self.is_from_an_edit() => vec![Line::Prose(
                "If this is a mistake, undo the edit that causes it.".to_owned(),
            )],
            _ if is_brief => self.first_advice(),
            _ => Vec::new(),
        };
        let mut lines = lines.into_iter().peekable();
        match lines.next_if(|line| matches!(line, Line::Prose(_))) {
            Some(Line::Prose(first)) => page.prose(&format!("{lead} {first}")),
            _ => page.prose(lead),
        }
        lines.for_each(|line| match line {
            Line::Prose(text) => page.prose(&text),
            Line::Code(code) => page.verbatim("  ", &code),
        });
    }

    /// Adds the one way to give consent that suits the reader. It adds nothing if the policy forbids the plan.
    fn add_way_ahead(&self, page: &mut Page, offer: WayOffer) {
        let Some(open) = open_ways(self.pending) else { return };
        let is_enough = |way: Way| open.ways.contains(&way) && !open.must_be_combined;
        if let Some(variable) = self.commands.agent_variable {
            // An agent pastes whatever is printed, so it is shown no override.
            let lead = format!("A coding agent ({variable} is set) must not approve this. Stop, and ask your user");
            if is_enough(Way::Confirm) && !self.commands.is_in_ci {
                page.prose(&format!("{lead} to run this in their own terminal. Then try again."));
                page.verbatim("  ", &offer(Way::Confirm).1);
            } else {
                page.prose(&format!("{lead} what to do."));
            }
        } else if is_enough(Way::Env) {
            self.add_override(
                page,
                if self.commands.is_in_ci {
                    "run this job again"
                } else {
                    "run the same command again"
                },
            );
        } else if self.commands.is_in_ci {
            page.prose("The policy accepts no variable for this, so a person has to apply it from a workstation.");
        } else if open.must_be_combined {
            page.prose("The policy asks for several kinds of consent together.");
        } else if let Some((sentence, command)) = open.ways.first().copied().map(offer) {
            page.prose(sentence);
            page.verbatim("  ", &command);
        }
    }

    fn add_override(&self, page: &mut Page, action: &str) {
        let what = if count_objects(self.pending.iter().copied()) > 1 {
            "all of this"
        } else {
            "it"
        };
        let variable = if self.commands.is_in_ci {
            "this environment variable"
        } else {
            "this in front"
        };
        page.prose(&format!("If you mean {what}, {action} with {variable}:"));
        page.verbatim("  ", &assignments(&self.assessment.verdict, self.commands));
    }

    /// Adds the repairs and settings that only the whole report offers.
    fn add_other_repairs(&self, page: &mut Page) {
        let Self {
            assessment, commands, ..
        } = *self;
        if let Some(skip) = commands
            .skip
            .as_ref()
            .filter(|_| repair_offer(assessment, commands).is_some())
        {
            page.prose(&self.skip_offer());
            page.verbatim("  ", skip);
        }
        if self.may_offer_quiet() {
            page.prose("Objects of these types hold no data. To let such plans pass, run `tfguard init`, or put this at the top of .tfguard.toml:");
            page.verbatim("  ", QUIET_LINE);
        }
        if commands.cannot_fix || commands.is_in_ci {
            return;
        }
        let offers = assessment.offers();
        follow_ups::add(
            page,
            assessment,
            commands,
            MOST_FOLLOW_UPS,
            repair_offer(assessment, commands).is_some_and(|(_, flags)| !flags.is_empty()),
        );
        let trial = offers
            .has_advice_to_try
            .then(|| "To try the advice on a copy of the state:".to_owned());
        let adoption = offers
            .adoption
            .as_ref()
            .map(|adoption| format!("{} To try that:", adoption_offer(adoption)));
        if let Some(offer) = trial.or(adoption).filter(|_| !offers.has_moves()) {
            page.prose(&offer);
            page.verbatim("  ", &commands.fix_with(""));
        }
    }

    /// Returns the advice for the gravest cause, which a brief report has left out.
    fn first_advice(&self) -> Vec<Line> {
        let causes = self.assessment.ranked_causes().into_iter();
        let Some((cause, advice)) = causes
            .filter_map(|(_, cause)| Some((cause, self.assessment.advice(cause)?)))
            .next()
        else {
            return self
                .pending
                .first()
                .map(|finding| ways_to_keep(self.assessment, &finding.hazard))
                .unwrap_or_default();
        };
        let AdviceText { text, code } = advice_text::word(self.assessment, cause, &advice, self.commands);
        [Line::Prose(format!("To be safe, {text}"))]
            .into_iter()
            .chain(code.into_iter().map(Line::Code))
            .collect()
    }

    fn skip_offer(&self) -> String {
        let what = match count_objects(self.pending.iter().copied()) {
            1 => "it".to_owned(),
            count => format!("all {count}"),
        };
        format!(
            "To skip {what} and apply the rest, {}:",
            if self.commands.is_in_ci {
                "set"
            } else {
                "start the command with"
            }
        )
    }

    /// True if an edit of the configuration causes everything that is refused, so that undoing the edit would help.
    /// It is false for what the command line asks for, and for what comes from the state or the cloud.
    fn is_from_an_edit(&self) -> bool {
        let is_edited = |cause: &Cause| {
            matches!(
                cause.kind,
                CauseKind::AttributeChange | CauseKind::Removed | CauseKind::Renamed | CauseKind::IndexShift
            )
        };
        let has_an_edit = |finding: &&Finding| {
            finding.hazard.action().is_some() || finding.hazard.harms().iter().any(|harm| !harm.undoes_others_work)
        };
        let Assessment { plan, diagnosis, .. } = self.assessment;
        !self.commands.cannot_fix
            && !plan.is_destroy_requested
            && diagnosis.causes.iter().all(is_edited)
            && self.pending.iter().all(has_an_edit)
    }

    /// True if the report may suggest `profile = "quiet"`, which it never does to a coding agent.
    fn may_offer_quiet(&self) -> bool {
        self.assessment.is_only_churn() && self.commands.agent_variable.is_none()
    }

    fn add_remarks(&self, page: &mut Page) {
        add_shortfalls(page, self.assessment, self.pending);
        self.lapsed.iter().for_each(|remark| page.prose(remark));
        let forbidden = self
            .pending
            .iter()
            .copied()
            .filter(|finding| finding.accept.is_empty())
            .collect_vec();
        if let Some(first) = forbidden.first() {
            let rule = first.rule_place.as_deref().unwrap_or_default();
            let what = if destroys(forbidden.iter().copied()) {
                "destroying"
            } else {
                "doing this to"
            };
            page.prose(&format!(
                "The policy forbids {what} {}. Nobody can approve a plan that does that, unless the rule at {rule} is changed.",
                names(&forbidden)
            ));
        }
        add_messages(page, self.pending);
    }
}

/// Returns what to do if the whole run is wrong, as with another account or old code. Otherwise it returns no lines.
pub fn remedy(assessment: &Assessment, commands: &Commands) -> Vec<Line> {
    if let Some((circumstance, _)) = assessment.situation().first() {
        return words::way_out(circumstance, commands.switch.as_deref(), commands.is_in_ci);
    }
    if assessment.declares_nothing() {
        return vec![Line::Prose(
            "If that is a surprise, check the directory, the branch, and a Terragrunt unit's `source`.".to_owned(),
        )];
    }
    let is_elsewhere = |finding: &Finding| matches!(&finding.hazard.origin, Origin::Refresh { displacement, .. } if !displacement.was_deleted);
    Vec::from_iter(
        assessment
            .verdict
            .pending()
            .any(is_elsewhere)
            .then(|| Line::Prose(orphans::REMEDY.to_owned())),
    )
}

/// Returns the start of a sentence that offers `fix` for an accident, and the flags that `fix` then needs.
pub fn repair_offer(assessment: &Assessment, commands: &Commands) -> Option<(String, String)> {
    let (kept, all) = (
        assessment.kept_by_a_repair().count(),
        assessment.verdict.gated_objects(),
    );
    match (kept, &assessment.diagnosis.candidates[..]) {
        _ if commands.cannot_fix => None,
        (0, []) => (!assessment.diagnosis.retypes.is_empty()).then(|| {
            (
                "If only the type was meant to change, this keeps the object and what depends on it".to_owned(),
                String::new(),
            )
        }),
        (0, [only]) if only.len() <= MOST_FOLLOW_UPS => {
            let new = some_of(only.iter().map(|(_, to)| to.to_string()), 1);
            Some((
                format!(
                    "If this was only a rename, to {new}, keep {} with",
                    if only.len() > 1 { "them" } else { "it" }
                ),
                follow_ups::move_flags(only),
            ))
        }
        (0, _) => Some((
            "Some of this may be a rename. To be asked about each, and keep those".to_owned(),
            String::new(),
        )),
        _ => {
            let amount = match (kept, all) {
                (_, 1) => "it".to_owned(),
                (2, 2) => "both".to_owned(),
                _ if kept == all => format!("all {all}"),
                (1, _) => assessment.kept_by_a_repair().next()?.hazard.label(),
                _ => format!("{kept} of the {all}"),
            };
            let share = if kept < all { "Part of this" } else { "This" };
            Some((
                format!("{share} looks like an accident. To keep {amount}"),
                String::new(),
            ))
        }
    }
}

/// Returns a shortened refusal, for when another Terragrunt unit has just printed the same refusal in full.
pub fn repeated_refusal(assessment: &Assessment, unit: &str, commands: &Commands) -> String {
    let mut page = Page::default();
    page.prose(&format!(
        "tfguard: STOPPED: {}, as in {unit}.",
        headline::summary(assessment)
    ));
    page.verbatim("", &headline::place(assessment).unwrap_or_default());
    let pending = assessment.verdict.pending().collect_vec();
    let has_an_override =
        open_ways(&pending).is_some_and(|open| open.ways.contains(&Way::Env) && !open.must_be_combined);
    if !commands.is_in_ci {
        page.verbatim(
            "",
            &format!(
                "Nothing was changed. For details:  tfguard explain {}",
                approval_id(&assessment.verdict)
            ),
        );
    } else if has_an_override && commands.agent_variable.is_none() {
        Ending {
            assessment,
            pending: &pending,
            commands,
            lapsed: &[],
            is_cramped: false,
        }
        .add_override(&mut page, "run this job again");
    }
    page.finish()
}

/// Returns a report with addresses but no values, to be stored when the state's values must stay off the disk.
pub fn without_values(assessment: &Assessment) -> String {
    let mut page = Page::default();
    page.prose(&format!("tfguard: {}", headline::summary(assessment)));
    headline::place(assessment)
        .iter()
        .for_each(|place| page.verbatim("", place));
    for Finding { hazard, tier, .. } in assessment.verdict.gated() {
        page.verbatim("  ", &format!("{:<8} {}", hazard.effect, hazard.label()));
        page.mark(*tier, false);
    }
    page.prose("This state's values may not be stored in plain text, so the reasons are only in the refusal itself.");
    page.finish()
}

/// Returns what a person reads below the report, before they confirm it with `tfguard approve`.
pub fn before_an_approval(assessment: &Assessment, commands: &Commands) -> String {
    let mut page = Page::default();
    repair_offer(assessment, commands)
        .iter()
        .for_each(|(offer, _)| page.prose(&format!("{offer}, run `tfguard fix` instead.")));
    add_messages(&mut page, &assessment.verdict.pending().collect_vec());
    add_data_warning(&mut page, &assessment.verdict, &BTreeSet::new());
    page.finish()
}

/// Returns what `check` and `plan` say of the apply that would follow.
pub fn forecast(assessment: &Assessment, commands: &Commands) -> String {
    let (mut page, verdict) = (Page::default(), &assessment.verdict);
    let pending = verdict.pending().collect_vec();
    let ending = Ending {
        assessment,
        pending: &pending,
        commands,
        lapsed: &[],
        is_cramped: false,
    };
    match verdict.outcome() {
        Outcome::Clear => {}
        Outcome::Allowed => page.prose(&format!("An apply would go on: {}.", allowance(verdict))),
        Outcome::Refused => {
            ending.add_remarks(&mut page);
            ending.add_safe_step(&mut page, "An apply would be stopped.", false);
            match open_ways(&pending) {
                None => {}
                Some(_) if verdict.is_for_an_agent => page.prose(
                    "A coding agent must not approve this. After the refusal, ask your user to run `tfguard approve`.",
                ),
                Some(open) if open.ways.contains(&Way::Env) && !open.must_be_combined => {
                    ending.add_override(&mut page, "run the apply")
                }
                Some(_) => page.prose("The policy accepts no override for it."),
            }
            ending.add_other_repairs(&mut page);
        }
    }
    page.finish()
}

/// Returns the reason why a plan that needs consent passes without a person being asked.
fn allowance(verdict: &Verdict) -> &'static str {
    if verdict.is_only_warned() {
        "the policy has mode = \"warn\""
    } else if verdict.remainder_of.is_some() {
        "this is what is left of a plan that was allowed"
    } else {
        "consent was given in an environment variable or in the policy"
    }
}

/// Returns the note that says why tfguard goes on with a plan that needed consent.
pub fn going_on(verdict: &Verdict, granted: &[Way]) -> String {
    let reason = match granted {
        [] => allowance(verdict),
        [Way::Backup] => "a backup was taken for this plan",
        _ => "a person has approved this plan",
    };
    format!("going on, as {reason}.")
}

/// Returns the warning that a rule only protects a moved object for as long as its `moved` block stays.
pub fn before_the_block_goes(lost: &[LostProtection]) -> Option<String> {
    let (first, others) = lost.split_first()?;
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(", and likewise {} more,", others.len())
    };
    Some(format!("{first}{others} before the moved block is deleted."))
}

/// Returns the commands for what `fix` cannot do without the user: renames to vouch for, and ids to look up.
pub fn open_questions(assessment: &Assessment, commands: &Commands) -> String {
    let mut page = Page::default();
    follow_ups::add(&mut page, assessment, commands, usize::MAX, false);
    page.finish()
}

/// Returns the id by which `approve`, `backup --for` and `explain` find this refusal among those of other states.
pub fn approval_id(verdict: &Verdict) -> String {
    verdict.state.binding().map_or(verdict.plan_id.to_string(), |binding| {
        format!("{}@{binding}", verdict.plan_id)
    })
}

/// Returns the assignments of environment variables that give consent to this plan, such as `TFGUARD_ALLOW=plan:ID`,
/// ready to paste.
pub fn assignments(verdict: &Verdict, commands: &Commands) -> String {
    let overridable = verdict.gated().filter(|finding| finding.accept.contains(&Way::Env));
    let needed: BTreeSet<_> = overridable.flat_map(|finding| &finding.override_envs).collect();
    let addresses: Vec<String> = verdict
        .gated()
        .map(|finding| finding.hazard.address.to_string())
        .unique()
        .collect();
    let words = needed.into_iter().map(|assignment| match assignment {
        None if verdict.cannot_spend && !verdict.has_a_situation && addresses.len() <= MOST_ADDRESSES => {
            format!("TFGUARD_ALLOW={}", shell_word(addresses.join(",")))
        }
        None => format!("TFGUARD_ALLOW=plan:{}", verdict.bound_id()),
        Some(own) => format!("{}={}", own.name, shell_word(&own.value)),
    });
    commands.skipped.clone().into_iter().chain(words).join(" ")
}
