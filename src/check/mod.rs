//! `tfguard check` judges plans without applying them.

mod environments;
pub mod plan_report;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use index_vec::IndexVec;
use itertools::Itertools;

use crate::core::{Outcome, OwnWatch, Policy, Rules, StateName};
use crate::describe::{Describing, Suggestions, for_its_reader};
use crate::explain::{Assessment, ReadPlan};
use crate::fix::{RootId, finding};
use crate::judging::{Judging, with_known_ids};
use crate::model::{Purpose, printable, shell_path};
use crate::platform::{EXIT_ERROR, EXIT_REFUSED, decode, in_parallel, interrupt, limit, wants_colour};
use crate::policy::{loosening, merge, policy_files};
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
    /// A file that gets the Markdown, whatever the format.
    pub comment: Option<PathBuf>,
    pub full: bool,
    pub workspace: Option<String>,
    pub environment: Option<String>,
    /// The git revision whose policy the plans have to satisfy too.
    pub base: Option<String>,
    pub no_color: bool,
    pub planning: Planning,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Text,
    Json,
    Markdown,
    /// The lines `verdict=` and `allow=` for all targets together, which a CI job hands on to the next.
    Outputs,
}

/// A directory or a plan file, and the environment to judge it for.
struct CheckTarget {
    path: PathBuf,
    environment: Option<String>,
}

/// A `PlanOrigin` says where a plan came from, which decides the commands that its report can suggest.
enum PlanOrigin {
    Directory(Box<(Workdir, Rules)>),
    /// The plan was made for an environment, in a temporary data directory. That is gone, so no suggested command would
    /// reach the plan's state.
    Environment,
    /// The path is `None` if the plan came from standard input, or from anything else that is not a regular file.
    File(Option<PathBuf>),
}

impl PlanOrigin {
    fn commands(&self, host: Host, assessment: &Assessment) -> Commands {
        match self {
            Self::Directory(planned) => {
                Suggestions::for_plan(&planned.0, &planned.1, assessment).commands_for(&assessment.links)
            }
            Self::Environment => Commands {
                is_in_ci: true,
                ..for_its_reader(host.context)
            },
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
    let (targets, flags) = (find_targets(host, request)?, request.planning.flags(host)?);
    let judged = in_parallel("checking", targets.iter().collect(), request.planning.jobs, |target| {
        judge(host, request, target, &flags).transpose()
    });
    interrupt::check()?;
    let (targets, mut judged): (Vec<_>, Vec<_>) = targets
        .iter()
        .zip(judged)
        .filter_map(|(target, judged)| Some((target, judged?)))
        .unzip();
    ensure!(
        !targets.is_empty(),
        "no root here is in the environment {}",
        request.environment.as_deref().unwrap_or_default()
    );
    let name_of = |target: &&CheckTarget| match &target.environment {
        Some(name) if request.format != Format::Json && request.environment.is_none() => {
            format!("{} ({name})", target.path.display())
        }
        _ => target.path.display().to_string(),
    };
    let names: IndexVec<RootId, String> = targets.iter().map(name_of).collect();
    // An object can move between the roots of one environment, but not between two environments of one root.
    for environment in targets.iter().map(|target| &target.environment).unique() {
        let is_in_it = |index: usize| targets[index].environment == *environment;
        let assessments = judged
            .iter()
            .enumerate()
            .map(|(index, judged)| Some(&judged.as_ref().ok().filter(|_| is_in_it(index))?.0));
        let found = finding::find(&assessments.collect(), &[]);
        for (index, links) in finding::links(&found, &names)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| is_in_it(*index))
        {
            if let Ok((assessment, _)) = &mut judged[index] {
                assessment.link(links);
            }
        }
    }
    let commands_for = |judged: &Result<(Assessment, PlanOrigin)>| {
        judged.as_ref().map_or_else(
            |_| Commands::default(),
            |(assessment, origin)| origin.commands(host, assessment),
        )
    };
    // Only the text format suggests commands for this machine. The other formats are read elsewhere, such as on a pull
    // request.
    let commands: Vec<Commands> = match request.format {
        // A comment is read on other machines, so it must offer no command that needs this one.
        Format::Text if request.comment.is_none() => judged.iter().map(commands_for).collect(),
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
    if let Some(file) = &request.comment {
        fs_err::write(file, markdown::render(&results))?;
    }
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

/// Lists what to check. With `--recursive`, a root is listed once for each environment that it has files for. A root
/// that has files for no environment is listed once, as it is initialised now.
fn find_targets(host: Host, request: &CheckRequest) -> Result<Vec<CheckTarget>> {
    let (wanted, here) = (request.environment.as_deref(), [PathBuf::from(".")]);
    let tops = if request.targets.is_empty() {
        &here
    } else {
        &request.targets[..]
    };
    let is_searched = |top: &&PathBuf| request.planning.recursive && request.workspace.is_none() && top.is_dir();
    let declared = tops
        .iter()
        .filter(is_searched)
        .flat_map(|top| environments::with_files_under(host, top, wanted))
        .collect_vec();
    let roots = declared.iter().map(|(root, _)| root.clone()).collect_vec();
    let others = request
        .planning
        .expand_but_for(host, tops, &roots)?
        .into_iter()
        .map(|path| CheckTarget {
            path,
            environment: request.environment.clone().filter(|_| !request.planning.recursive),
        });
    let each = declared.into_iter().flat_map(|(root, names)| {
        let path = root
            .strip_prefix(".")
            .ok()
            .filter(|rest| rest.iter().next().is_some())
            .unwrap_or(&root)
            .to_owned();
        names.into_iter().map(move |name| CheckTarget {
            path: path.clone(),
            environment: Some(name),
        })
    });
    Ok(each.chain(others).collect())
}

/// Adds the policy at the `--base` revision as a floor, so that a plan has to satisfy that policy too. Returns a
/// sentence for each thing that the present policy no longer asks for.
fn add_the_base(host: Host, request: &CheckRequest, directory: &Path, policy: &mut Policy) -> Result<Vec<String>> {
    let Some(revision) = &request.base else {
        return Ok(Vec::new());
    };
    let base = policy_files::at_revision(host.context, directory, revision)
        .with_context(|| format!("cannot read the policy at {revision}"))?;
    let looser = loosening::looser(policy, &base);
    let is_gone = |old: &&OwnWatch| {
        !policy
            .watches
            .iter()
            .any(|own| format!("{:?}", own.watch) == format!("{:?}", old.watch))
    };
    let watches = base.watches.iter().filter(is_gone).cloned().collect_vec();
    policy.watches.extend(watches);
    merge::add_floor(policy, base, &format!("the policy at {revision} does not have it"));
    Ok(looser)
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
        Format::Outputs => host.console.print(&fleet::outputs(results)),
        Format::Text if is_fleet => host.console.print(&fleet::table(results, colour)),
        _ => Ok(()),
    }
}

/// Judges one target, which is a directory to plan in, a saved plan, or a plan as JSON. `-` means standard input.
/// Returns `None` for a root that `--recursive` has found, but that is in another environment than the one asked for.
fn judge(
    host: Host,
    request: &CheckRequest,
    target: &CheckTarget,
    flags: &Flags,
) -> Result<Option<(Assessment, PlanOrigin)>> {
    if !target.path.is_dir() {
        return judge_a_file(host, request, &target.path, flags).map(Some);
    }
    let root = request
        .planning
        .root(host, &target.path, flags)?
        .with_workspace(request.workspace.clone())?;
    let named = |name| environments::named(host, &target.path, name);
    let (root, scratch) = match (&target.environment, &request.environment) {
        (Some(name), _) => environments::enter(host, &root, &named(name)?)?,
        (None, Some(name)) if !named(name)?.holds(&root.state_name()) => return Ok(None),
        _ => (root, None),
    };
    if root.stated.has_mock_inputs {
        host.note(format!(
            "{} is planned with mock outputs of a dependency, so its apply may differ.",
            target.path.display()
        ));
    }
    let mut judging = Judging::open(host, &root)?;
    let looser = add_the_base(host, request, root.home(), &mut judging.rules.policy)?;
    let rest = judging.find_the_rest(host, &root)?;
    let (mut assessment, _) = judging.plan_and_assess(host, &root, rest)?;
    assessment.run.looser = looser;
    judging.memory.share_outcomes(host, &root);
    let origin = scratch.map_or_else(
        || PlanOrigin::Directory(Box::new((root, judging.rules))),
        |_| PlanOrigin::Environment,
    );
    Ok(Some((assessment, origin)))
}

fn judge_a_file(host: Host, request: &CheckRequest, target: &Path, flags: &Flags) -> Result<(Assessment, PlanOrigin)> {
    let bytes = if target == Path::new("-") {
        limit::DOCUMENT.read("it", io::stdin())
    } else {
        limit::DOCUMENT.read_given("it", target)
    };
    let bytes = bytes.context("cannot read it")?;
    let (mut read, rules, state, looser) = if archive::is_saved_plan(&bytes) {
        let root = root_of_saved_plan(host, request, target, flags)?;
        let saved = SavedPlan {
            is_users: true,
            ..host.runner.open(&root, bytes)?
        };
        let workspace = saved.workspace().map(str::to_owned).or(request.workspace.clone());
        let root = root.with_workspace(workspace.clone())?;
        let mut judging = Judging::open(host, &root)?;
        let looser = add_the_base(host, request, root.home(), &mut judging.rules.policy)?;
        if let Some(name) = &request.environment {
            let is_in_it = environments::named(host, root.home(), name)?.holds(&root.state_name());
            ensure!(
                is_in_it,
                "this plan is for the state `{}`, which is not in {name}",
                root.location
            );
        }
        let state = StateName {
            workspace,
            ..root.state_name()
        };
        let read = judging.read(host, &root, &saved, None, None)?;
        read.plan.ensure_read()?;
        judging.memory.share_outcomes(host, &root);
        (read, judging.rules, state, looser)
    } else {
        let directory = policy_directory_here(host.context)?;
        let mut rules = with_known_ids(policy_files::load(host.context, &directory)?)?;
        let looser = add_the_base(host, request, &directory, &mut rules.policy)?;
        let environment = request
            .environment
            .as_ref()
            .map(|name| environments::named(host, &directory, name));
        (
            ReadPlan::from(plan_json::parse(&decode(&bytes))?),
            rules,
            StateName {
                workspace: request.workspace.clone(),
                environment: environment.transpose()?.map(|environment| environment.name),
                ..StateName::default()
            },
            looser,
        )
    };
    narrowing::refuse_for_a_saved_plan(&rules)?;
    read.run.looser = looser;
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
