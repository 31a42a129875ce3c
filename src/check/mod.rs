//! `tfguard check` judges plans without applying them.

pub mod plan_report;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use index_vec::IndexVec;

use crate::core::{Outcome, Rules, StateName};
use crate::describe::{Describing, Suggestions, for_its_reader};
use crate::explain::{Assessment, ReadPlan};
use crate::fix::{RootId, finding};
use crate::judging::{Judging, with_known_ids};
use crate::model::{Purpose, printable, shell_path};
use crate::platform::{EXIT_ERROR, EXIT_REFUSED, decode, in_parallel, interrupt, limit, wants_colour};
use crate::policy::policy_files;
use crate::report::{CheckedTarget, Commands, Report, Style, fleet, json, markdown, text};
use crate::skip::narrowing;
use crate::summary::Detail;
use crate::terraform::{
    ApplyOptions, Flags, Host, Planning, SavedPlan, Workdir, archive, binary_for, discover, plan_json,
    policy_directory_here,
};

pub struct CheckRequest {
    pub targets: Vec<PathBuf>,
    pub format: Format,
    pub full: bool,
    pub workspace: Option<String>,
    pub no_color: bool,
    pub planning: Planning,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Markdown,
}

/// A `PlanOrigin` says where a plan came from, which decides the commands that its report can suggest.
enum PlanOrigin {
    Directory(Box<(Workdir, Rules)>),
    /// The path is `None` if the plan came from standard input, or from anything else that is not a regular file.
    File(Option<PathBuf>),
}

impl PlanOrigin {
    fn commands(&self, host: Host, assessment: &Assessment) -> Commands {
        match self {
            Self::Directory(planned) => {
                Suggestions::for_plan(&planned.0, &planned.1, assessment).commands_for(&assessment.links)
            }
            Self::File(path) => Commands {
                full_list: path
                    .as_ref()
                    .map(|path| format!("tfguard check --full {}", shell_path(path))),
                ..for_its_reader(host.context)
            },
        }
    }
}

/// Runs `tfguard check`.
/// Returns `EXIT_ERROR` if any target could not be judged, else `EXIT_REFUSED` if any would be refused, and else 0.
pub fn run(host: Host, request: &CheckRequest) -> Result<u8> {
    let targets = request.planning.expand(host, &request.targets)?;
    let flags = request.planning.flags(host)?;
    let names: IndexVec<RootId, String> = targets.iter().map(|target| target.to_string_lossy().into()).collect();
    let mut judged = in_parallel("checking", targets.iter().collect(), request.planning.jobs, |target| {
        judge(host, request, target, &flags)
    });
    interrupt::check()?;
    let found = finding::find(
        &judged.iter().map(|judged| Some(&judged.as_ref().ok()?.0)).collect(),
        &[],
    );
    for (links, judged) in finding::links(&found, &names).into_iter().zip(&mut judged) {
        if let Ok((assessment, _)) = judged {
            assessment.link(links);
        }
    }
    let commands_for = |judged: &Result<(Assessment, PlanOrigin)>| {
        judged.as_ref().map_or_else(
            |_| Commands::default(),
            |(assessment, origin)| origin.commands(host, assessment),
        )
    };
    // JSON and Markdown suggest no commands for this machine, because their reader is elsewhere, such as
    // on a pull request.
    let commands: Vec<Commands> = match request.format {
        Format::Text => judged.iter().map(commands_for).collect(),
        _ => judged
            .iter()
            .map(|_| Commands {
                is_in_ci: true,
                ..Commands::default()
            })
            .collect(),
    };
    let results: Vec<CheckedTarget> = itertools::izip!(&names, &judged, &commands)
        .map(|(name, judged, commands)| {
            let report = judged.as_ref().map(|(assessment, _)| {
                Describing {
                    full: request.full,
                    summary: Some(Detail::Summary),
                    ..Describing::new(assessment, commands)
                }
                .report()
            });
            (name.as_str(), report)
        })
        .collect();
    let colour = !request.no_color && ApplyOptions::of(&flags).has_colour && wants_colour(host.context, &io::stdout());
    print(host, request.format, &results, colour)?;
    let code = match results
        .iter()
        .map(|(_, result)| result.as_ref())
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(all) if all.iter().any(|report| report.outcome == Outcome::Refused) => EXIT_REFUSED,
        Ok(_) => 0,
        Err(_) => EXIT_ERROR,
    };
    // Freeing a large plan piece by piece takes a tenth as long as reading it, and the process is about to end.
    std::mem::forget(results);
    std::mem::forget(judged);
    Ok(code)
}

fn print(host: Host, format: Format, results: &[CheckedTarget], colour: bool) -> Result<()> {
    let text = |report: &Report| {
        format!(
            "{}\n\n{}",
            text::render(
                report,
                Style {
                    colour,
                    ..Style::default()
                }
            ),
            *report.forecast
        )
    };
    let is_fleet = results.len() > 1;
    for (name, result) in results {
        match (result, format) {
            (Ok(report), Format::Json) => host.console.print(&json::render(name, report))?,
            (Ok(report), Format::Text) if !is_fleet => host.console.print(&text(report))?,
            (Ok(report), Format::Text) if report.is_full || report.has_something_to_say() => host
                .console
                .print(&format!("== {}\n{}\n ", printable(name), text(report)))?,
            (Ok(_), _) => {}
            (Err(error), format) => {
                host.note(format!("{name}: {error:#}"));
                if format == Format::Json {
                    host.console.print(&json::failure(name, error))?;
                }
            }
        }
    }
    match format {
        Format::Markdown => host.console.print(&markdown::render(results)),
        Format::Text if is_fleet => host.console.print(&fleet::table(results, colour)),
        _ => Ok(()),
    }
}

/// Judges one target, which is a directory to plan in, a saved plan, or a plan as JSON. `-` means standard input.
fn judge(host: Host, request: &CheckRequest, target: &Path, flags: &Flags) -> Result<(Assessment, PlanOrigin)> {
    if target.is_dir() {
        let root = request
            .planning
            .root(host, target, flags)?
            .with_workspace(request.workspace.clone())?;
        if root.stated.has_mock_inputs {
            host.note(format!(
                "{} is planned with mock outputs of a dependency, so its apply may differ.",
                target.display()
            ));
        }
        let mut judging = Judging::open(host, &root)?;
        let rest = judging.find_the_rest(host, &root)?;
        let (assessment, _) = judging.plan_and_assess(host, &root, rest)?;
        judging.memory.share_outcomes(host, &root);
        return Ok((assessment, PlanOrigin::Directory(Box::new((root, judging.rules)))));
    }
    let bytes = if target == Path::new("-") {
        limit::DOCUMENT.read("it", io::stdin())
    } else {
        limit::DOCUMENT.read_given("it", target)
    };
    let bytes = bytes.context("cannot read it")?;
    let (mut read, rules, state) = if archive::is_saved_plan(&bytes) {
        let root = root_of_saved_plan(host, request, target, flags)?;
        let saved = SavedPlan {
            is_users: true,
            ..host.runner.open(&root, bytes)?
        };
        let workspace = saved.workspace().map(str::to_owned).or(request.workspace.clone());
        let root = root.with_workspace(workspace.clone())?;
        let mut judging = Judging::open(host, &root)?;
        let state = StateName {
            workspace,
            ..root.state_name()
        };
        let read = judging.read(host, &root, &saved, None, None)?;
        read.plan.ensure_read()?;
        judging.memory.share_outcomes(host, &root);
        (read, judging.rules, state)
    } else {
        let rules = with_known_ids(policy_files::load(host.context, &policy_directory_here(host.context)?)?)?;
        (
            ReadPlan::from(plan_json::parse(&decode(&bytes))?),
            rules,
            StateName {
                workspace: request.workspace.clone(),
                ..StateName::default()
            },
        )
    };
    narrowing::refuse_for_a_saved_plan(&rules)?;
    read.plan.is_destroy_requested |= ApplyOptions::of(flags).purpose == Purpose::Destroy;
    Ok((
        rules.assess(read, state),
        PlanOrigin::File(target.is_file().then(|| target.to_owned())),
    ))
}

/// Returns the root in which to read a saved plan: the plan's directory if that is initialised, or else the current
/// one. `terraform show` needs the providers of the root that made the plan, and the plan usually lies in that root.
fn root_of_saved_plan(host: Host, request: &CheckRequest, plan: &Path, flags: &Flags) -> Result<Workdir> {
    let beside = plan.parent().filter(|parent| discover::is_initialised(parent));
    let directory = beside.unwrap_or(Path::new(".")).join(".").canonicalize()?;
    let binary = binary_for(host.context, &directory, request.planning.terraform.binary.as_deref())?;
    Workdir::read(binary, &directory, None, flags.clone())
}
