//! This module prints what the gate has to say: the report of a plan, and the advice that ends a refusal.

use std::fmt::Display;
use std::io;

use itertools::Itertools;

use crate::core::Finding;
use crate::describe::{Describing, Ending, Suggestions, endings, for_its_reader};
use crate::explain::causes;
use crate::gate::facts::Guarded;
use crate::gate::judge::Case;
use crate::gate::ways::{self, WayThrough};
use crate::judging;
use crate::platform::wants_colour;
use crate::report::{Commands, Style, json, text};
use crate::summary::headline;
use crate::terraform::{ApplyOptions, Host, side_run, terragrunt};

/// Outside CI, the refusal of a single loss should take at most this many lines.
const SHORT_SCREEN: usize = 10;

/// An `Explanation` holds the text that is stored with a refusal, for `tfguard explain` and `tfguard approve` to show.
pub struct Explanation {
    pub report: String,
    /// A person should read these warnings before confirming the plan.
    pub warnings: String,
    /// This text lists the ways to proceed, and `explain` prints it below the report.
    pub ways: String,
}

/// A `GateScreen` prints for one pass through the gate, and makes sure that the report appears at most once.
pub struct GateScreen<'a> {
    host: Host<'a>,
    case: &'a Case<'a>,
    pub commands: Commands,
    /// This names another Terragrunt unit of this run that has already printed the same refusal, if there is one.
    same_as: Option<String>,
    is_reported: bool,
    /// This is the number of lines that the printed report took.
    height: usize,
}

impl<'a> GateScreen<'a> {
    pub fn new(host: Host<'a>, case: &'a Case<'a>) -> Self {
        let commands = match &case.guarded {
            _ if case.assessment.verdict.findings.is_empty() => Commands::default(),
            Guarded::Apply(_, call) => Suggestions::for_plan(case.root, &case.rules, &case.assessment).commands(call),
            Guarded::Command(..) => Commands {
                cannot_fix: true,
                ..for_its_reader(host.context)
            },
        };
        let same_as = unit_with_the_same_refusal(host, case);
        Self {
            host,
            case,
            commands,
            height: 0,
            is_reported: same_as.is_some(),
            same_as,
        }
    }

    /// Prints the report of a plan that is allowed to go on, or that a person is about to be asked about.
    pub fn report(&mut self, has_stopped: bool) {
        self.report_in(Style {
            colour: has_colour(self.host, self.case),
            has_stopped,
            is_brief: has_stopped || !self.commands.is_in_ci,
        });
    }

    /// Prints the report, unless that has been done. Prints nothing for a plan with nothing to report, unless a summary
    /// is wanted, as it is by default at a terminal.
    fn report_in(&mut self, style: Style) {
        let Self { host, case, .. } = *self;
        if std::mem::replace(&mut self.is_reported, true) {
            return;
        }
        // A policy rule follows an object through a `moved` block, but people delete such blocks once they are applied.
        // This warning names the protections that would end when that happens.
        let moves = case.assessment.plan.pending_moves.iter().map(|(from, to)| (from, to));
        endings::before_the_block_goes(&case.rules.protections_lost(&case.assessment, moves))
            .into_iter()
            .for_each(|text| host.note(text));

        let summary = judging::summary_wanted(host, case.root, &case.rules.policy);
        let is_news = if case.guarded.saved().is_some() {
            summary.is_some() || case.assessment.has_something_to_report()
        } else {
            !case.is_clear()
        };
        if is_news {
            // On a terminal, an empty line separates the report from Terraform's plan.
            let gap = if host.console.screen().is_some() && (!case.is_clear() || summary.is_some()) {
                "\n"
            } else {
                ""
            };
            let report = Describing {
                summary,
                ..Describing::new(&case.assessment, &self.commands)
            }
            .report();
            let text = text::render(&report, style);
            self.height = text.lines().count();
            host.console.say(&format!("{gap}{text}"));
        }
    }

    /// Prints the refusal, and returns what `tfguard explain` is to show.
    pub fn refuse(&mut self, pending: &[&Finding]) -> Explanation {
        let Self { host, case, .. } = *self;
        let (assessment, was_asked) = (&case.assessment, self.is_reported);
        let may_hold_values =
            case.rules.policy.automatic_backups && !side_run::may_encrypt(host, case.root).unwrap_or(true);
        // The refusal is brief only if `explain` can show the rest later. It cannot in CI, or where the report's values
        // may not be stored, so there the refusal says everything at once.
        let is_brief = may_hold_values && !self.commands.is_in_ci;
        self.report_in(Style {
            colour: has_colour(host, case),
            has_stopped: true,
            is_brief,
        });

        let commands = &self.commands;
        let ending = Ending {
            assessment,
            pending,
            commands,
            lapsed: &case.lapsed,
            is_cramped: false,
        };
        let is_tight = is_brief && !was_asked && assessment.verdict.gated_objects() <= 1;
        let offer = |way| {
            let WayThrough { offer, command, .. } = ways::of(way);
            (offer, command(&assessment.verdict, commands))
        };
        let end = match &self.same_as {
            Some(unit) => endings::repeated_refusal(assessment, unit, commands),
            None => {
                let roomy = ending.after_a_refusal(is_brief, &offer);
                let is_cramped = is_tight && self.height + roomy.lines().count() > SHORT_SCREEN;
                if is_cramped {
                    Ending { is_cramped, ..ending }.after_a_refusal(is_brief, &offer)
                } else {
                    roomy
                }
            }
        };
        host.console.say(&format!("{}{end}", if is_tight { "" } else { "\n" }));

        let whole = |full| {
            text::render(
                &Describing {
                    full,
                    ..Describing::new(assessment, commands)
                }
                .report(),
                Style::default(),
            )
        };
        if case.root.options.prints_json {
            let summary = format!("tfguard refused: {}", headline::summary(assessment));
            report_in_stream(host, &case.root.options, &summary, format!("{}\n\n{end}", whole(false)));
        }
        Explanation {
            report: if may_hold_values {
                whole(true)
            } else {
                endings::without_values(assessment)
            },
            warnings: endings::before_an_approval(assessment, commands),
            ways: ending.with_every_way(may_hold_values, &offer),
        }
    }
}

/// Prints our reason as a diagnostic on stdout if `-json` was given, because such callers read only stdout.
pub fn report_in_stream(host: Host, options: &ApplyOptions, summary: &str, detail: impl Display) {
    if options.prints_json {
        host.console
            .print(&json::diagnostic(summary, &format!("{detail:#}"), host.now()))
            .ok();
    }
}

/// Returns another Terragrunt unit of this run that has already printed the same refusal, so that
/// `terragrunt run --all` does not repeat one report for each unit of a module. The first unit to call this for a
/// refusal gets `None`, and later units get that first unit's path.
///
/// Also returns `None`, so that the report is printed in full, if somebody could be asked, `-json` was given, the whole
/// run is suspect (as with a wrong account), or consent is stored for this plan.
pub fn unit_with_the_same_refusal(host: Host, case: &Case) -> Option<String> {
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

pub fn has_colour(host: Host, case: &Case) -> bool {
    wants_colour(host.context, &io::stderr()) && case.root.options.has_colour
}
