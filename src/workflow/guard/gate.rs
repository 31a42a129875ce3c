//! From a verdict to consent. Only this module can make a `Cleared`, and applying takes one.

use std::io;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;

use crate::engine::assessment::{Case, Standard};
use crate::engine::policy::verdict::{Finding, Outcome};
use crate::engine::policy::{Mode, Way};
use crate::formats::flags::go_bool;
use crate::model::address::Address;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::store::Store;
use crate::store::backups::Occasion;
use crate::store::log::{Entry, Event};
use crate::store::permits::{Permit, Refusal};
use crate::terraform::root::Root;
use crate::terraform::saved_plan::SavedPlan;
use crate::ui::approval::{Purpose, Question};
use crate::ui::dialogue::Answer;
use crate::ui::output::{note, say};
use crate::ui::progress::while_showing;
use crate::ui::prompt::Person;
use crate::ui::report::text::Style;
use crate::ui::report::{Commands, json, text, ways};
use crate::ui::suggestions::{Call, Suggestions};
use crate::ui::{dialogue, output};
use crate::workflow::backups::take;
use crate::workflow::examine;

/// The plan that may be applied: the very bytes that were judged.
pub struct Cleared(SavedPlan);

pub enum Decision {
    Cleared(Cleared),
    /// Terraform's own question was not answered with `yes`.
    Cancelled,
    Refused,
    Repair(Box<Case>, SavedPlan),
}

pub struct Gate<'a> {
    pub root: &'a Root,
    pub standard: &'a Standard,
    pub call: Call<'a>,
    /// A repair is offered once; the plan after it meets the plain gate.
    pub offers_repair: bool,
}

impl Cleared {
    pub fn command(&self, root: &Root) -> Result<Command> {
        self.0.apply_command(root)
    }
}

impl Gate<'_> {
    pub fn decide(&self, saved: SavedPlan) -> Result<Decision> {
        self.check_workspace(&saved)?;
        if saved.is_plainly_harmless() {
            self.warn_of_moves(saved.moves());
            return self.let_pass(saved);
        }
        let case = while_showing("reading the plan", || saved.show(self.root).map(|plan| self.standard.judge(plan)))?;

        self.warn_of_moves(&case.plan.pending_moves);
        let commands = Suggestions::new(self.root, self.standard, &case).commands(&self.call);
        if !case.verdict.findings.is_empty() {
            say(&format!("\n{}", text::render(&case, &commands, Style { colour: self.has_colour(), full: false })));
        }
        if case.verdict.outcome() == Outcome::Clear {
            return self.let_pass(saved);
        }

        let store = Store::open()?;
        let mut remarks = Vec::new();
        let permit = self.valid_permit(&store, &case, &mut remarks)?;
        let pending: Vec<&Finding> = case
            .verdict
            .pending()
            .filter(|finding| permit.is_none() || !finding.accept.contains(&Way::Backup))
            .collect();
        let is_typed = !pending.is_empty();
        if is_typed {
            let can_repair = self.offers_repair
                && !saved.is_users()
                && (ways::repair_offer(&case).or(ways::adoption_offer(&case)).is_some()
                    || !case.diagnosis.candidates.is_empty());
            match self.person().map_or(Ok(Answer::Abort), |person| {
                dialogue::hold(&person, &case, &pending, can_repair, self.has_colour())
            })? {
                Answer::Confirmed => {}
                Answer::Repair => return Ok(Decision::Repair(Box::new(case), saved)),
                Answer::Abort => return Ok(self.refuse(&store, &case, &pending, &commands, &remarks)),
            }
        } else {
            say("");
            note(format!(
                "going on, as {}.",
                if permit.is_some() { "a backup was taken for this plan" } else { ways::allowance(&case) }
            ));
            // Only the typed phrase stands in for Terraform's own question.
            if !self.is_approved(&saved, true)? {
                return Ok(Decision::Cancelled);
            }
        }
        self.record_passage(&store, &case, &saved, permit, is_typed)?;
        Ok(Decision::Cleared(Cleared(saved)))
    }

    /// The rule follows a `moved` block, but people delete those once they have been applied.
    fn warn_of_moves(&self, moves: &[(Address, Address)]) {
        let left = self.standard.protections_left_behind(&Plan::default(), moves.iter().map(|(from, to)| (from, to)));
        if let Some(first) = left.first() {
            let others =
                if left.len() > 1 { format!(", and likewise {} more,", left.len() - 1) } else { String::new() };
            note(format!("{first}{others} before the moved block is deleted."));
        }
    }

    fn let_pass(&self, saved: SavedPlan) -> Result<Decision> {
        if !self.is_approved(&saved, false)? {
            return Ok(Decision::Cancelled);
        }
        self.check_workspace(&saved)?;
        let was_empty = || saved.state_stamp().is_some_and(|stamp| stamp.lineage.is_empty() || stamp.serial == 0);
        if !saved.release.detects_stale_plans() && was_empty() {
            let written = self.root.pull()?.filter(|state| state.objects().is_ok_and(|objects| !objects.is_empty()));
            written.map_or(Ok(()), |state| state.check_planned_on(saved.state_stamp().as_ref()))?;
        }
        examine::spend_approvals(self.root);
        Ok(Decision::Cleared(Cleared(saved)))
    }

    /// Asks Terraform's own question wherever Terraform would have asked it.
    fn is_approved(&self, saved: &SavedPlan, destroys: bool) -> Result<bool> {
        let flags = &self.root.flags;
        let purpose = match () {
            () if flags.is_on("destroy") => Purpose::Destroy,
            () if flags.value("invoke").is_some() => Purpose::Invoke,
            () if flags.is_on("refresh-only") => Purpose::Refresh,
            () => Purpose::Apply,
        };
        let asks =
            destroys || saved.has_changes() || purpose == Purpose::Destroy && saved.release.has_early_command_line();
        if saved.is_users() || flags.is_approved() || !asks {
            return Ok(true);
        }
        Question {
            purpose,
            product: saved.release.product(),
            workspace: self.root.workspace(),
            colour: !flags.is_on("no-color"),
        }
        .ask()
    }

    /// Everything that has to be done before the hand-over, after which we are gone.
    fn record_passage(
        &self,
        store: &Store,
        case: &Case,
        saved: &SavedPlan,
        permit: Option<Permit>,
        is_typed: bool,
    ) -> Result<()> {
        self.check_workspace(saved)?;
        let policy = &self.standard.policy;
        let mut backup = None;
        if policy.automatic_backups || permit.is_some() {
            let state = while_showing("backing up the state", || self.pull())?;
            state.check_planned_on(saved.state_stamp().as_ref())?;
            if let Some(lapse) = permit.as_ref().and_then(|permit| permit.lapse(Timestamp::now(), &state)) {
                anyhow::bail!("the backup for this plan {lapse}; take another");
            }
            backup = Some(match &permit {
                Some(permit) => permit.backup.clone(),
                None => take::take(store, self.root, &state, policy, Occasion::Apply, Some(&case.verdict.plan_id))?,
            });
        }
        store.record_apply(&self.root.location()?, Some(&case.verdict.plan_id), &case.verdict.approvals)?;
        permit.iter().try_for_each(|permit| store.use_up(permit))?;
        let is_overridden = case.verdict.gated().any(|finding| finding.overridden);
        let ways = [(is_typed, Way::Confirm), (is_overridden, Way::Env), (permit.is_some(), Way::Backup)];
        let is_warned = policy.mode == Mode::Warn && case.verdict.gated().any(|finding| !finding.overridden);
        store.log(&Entry {
            ways: ways.into_iter().filter_map(|(is_used, way)| is_used.then_some(way)).collect(),
            backup: backup.as_ref().map(|backup| backup.id.clone()),
            ..self.entry(if is_warned { Event::Warned } else { Event::Allowed }, case)
        })?;
        if let Some(backup) = &backup {
            note(format!("the state is backed up as {}.", backup.id));
            take::plain_text_warning(store, backup).into_iter().for_each(note);
        }
        ways::data_warning(case).filter(|_| !is_typed).into_iter().for_each(say);
        Ok(())
    }

    fn refuse(
        &self,
        store: &Store,
        case: &Case,
        pending: &[&Finding],
        commands: &Commands,
        remarks: &[String],
    ) -> Decision {
        let ways = ways::refusal(case, pending, commands, remarks);
        say(&format!("\n{ways}"));
        if self.root.flags.is_on("json") {
            let detail = format!("{}\n\n{ways}", text::render(case, commands, Style::default()));
            output::print(&json::diagnostic(
                &format!("tfguard refused: {}", text::summary(case)),
                &detail,
                Timestamp::now(),
            ))
            .ok();
        }
        let accepts_backup = case.verdict.pending().any(|finding| finding.accept.contains(&Way::Backup));
        let refusal =
            |root| Refusal { plan_id: case.verdict.plan_id.clone(), time: Timestamp::now(), accepts_backup, root };
        let recorded = self.root.record().and_then(|root| store.record_refusal(&refusal(root)));
        if let Err(error) = recorded.and(store.log(&self.entry(Event::Refused, case))) {
            note(error.context("this refusal was not recorded, so `backup --for` may not find it"));
        }
        Decision::Refused
    }

    fn valid_permit(&self, store: &Store, case: &Case, remarks: &mut Vec<String>) -> Result<Option<Permit>> {
        if !case.verdict.pending().any(|finding| finding.accept.contains(&Way::Backup)) {
            return Ok(None);
        }
        let Some(permit) = store.permit(&case.verdict.plan_id, &self.root.location()?) else { return Ok(None) };
        let lapse = match &permit {
            Ok(permit) if store.read_backup(&permit.backup).is_ok() => permit.lapse(Timestamp::now(), &self.pull()?),
            _ => Some("is missing or damaged"),
        };
        remarks.extend(lapse.map(|lapse| format!("The backup for this plan {lapse}, so it opens nothing.")));
        Ok(permit.ok().filter(|_| lapse.is_none()))
    }

    fn pull(&self) -> Result<State> {
        let state = self.root.pull().context("the state could not be backed up")?;
        state.context("the state could not be backed up: it is empty, though the plan destroys something")
    }

    /// Only the newest releases notice by themselves that a plan is applied to another workspace.
    fn check_workspace(&self, saved: &SavedPlan) -> Result<()> {
        let now = self.root.workspace();
        for planned in saved.workspace().into_iter().chain(self.standard.workspace.as_deref()) {
            ensure!(
                planned == now,
                "the plan was made for workspace {planned}, but {now} is selected now; select it or plan again"
            );
        }
        Ok(())
    }

    fn person(&self) -> Option<Person> {
        let flags = &self.root.flags;
        let by_variable = std::env::var_os("TF_INPUT").and_then(|value| go_bool(&value));
        let takes_input = flags.switch("input") != Some(false) && by_variable != Some(false) && !flags.is_on("json");
        takes_input.then(Person::at_terminal).flatten()
    }

    fn has_colour(&self) -> bool {
        output::wants_colour(&io::stderr()) && !self.root.flags.is_on("no-color")
    }

    fn entry(&self, event: Event, case: &Case) -> Entry {
        let objects = case.verdict.gated().map(|finding| case.change(finding).label()).collect();
        Entry { plan_id: Some(case.verdict.plan_id.clone()), objects, ..Entry::new(event, self.root) }
    }
}
