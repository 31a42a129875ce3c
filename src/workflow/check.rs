//! `tfguard check`: judge without applying.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::examine;
use super::roots::{Planning, policy_directory_here};
use crate::engine::assessment::{Case, Standard};
use crate::engine::policy::verdict::Outcome;
use crate::formats::flags::Flags;
use crate::formats::{archive, plan_json};
use crate::sys::interrupt;
use crate::sys::text::{printable, shell_path};
use crate::terraform::discover;
use crate::terraform::root::Root;
use crate::terraform::saved_plan::SavedPlan;
use crate::ui::output;
use crate::ui::output::{note, print};
use crate::ui::progress::in_parallel;
use crate::ui::report::text::Style;
use crate::ui::report::{Commands, fleet, json, markdown, text, ways};
use crate::ui::suggestions::{Call, Suggestions};
use crate::{EXIT_ERROR, EXIT_REFUSED};

#[derive(clap::Args)]
pub struct Arguments {
    /// Directories, saved plans, plan JSON files, or - for standard input [default: .]
    #[arg(value_name = "TARGET")]
    targets: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// List every object, however many there are
    #[arg(long)]
    full: bool,
    /// The workspace to plan in, or that a plan JSON file was made for
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Print without colour, as NO_COLOR does
    #[arg(long)]
    no_color: bool,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let (targets, flags) = (arguments.planning.expand(&arguments.targets)?, arguments.planning.flags()?);
    let judged = in_parallel("checking", targets.iter().collect(), arguments.planning.jobs, |target| {
        match judge(arguments, target, &flags) {
            Ok((case, commands)) => (Ok(case), commands),
            Err(error) => (Err(error), Commands::default()),
        }
    });
    interrupt::check()?;
    let names: Vec<String> = targets.iter().map(|target| target.to_string_lossy().into_owned()).collect();
    let results: Vec<(&str, &Result<Case>)> =
        names.iter().zip(&judged).map(|(name, (result, _))| (name.as_str(), result)).collect();
    let style = Style {
        colour: !arguments.no_color && !flags.is_on("no-color") && output::wants_colour(&io::stdout()),
        full: arguments.full,
    };
    let is_fleet = results.len() > 1;
    for (&(name, result), (_, commands)) in results.iter().zip(&judged) {
        match (result, arguments.format) {
            (Ok(case), Format::Json) => print(&json::render(name, case))?,
            (Ok(case), Format::Text) if !is_fleet => print(&text(case, commands, style))?,
            (Ok(case), Format::Text) if !case.verdict.findings.is_empty() => {
                print(&format!("== {}\n{}\n ", printable(name), text(case, commands, style)))?
            }
            (Ok(_), _) => {}
            (Err(error), format) => {
                note(format!("{name}: {error:#}"));
                if format == Format::Json {
                    print(&json::failure(name, error))?;
                }
            }
        }
    }
    match arguments.format {
        Format::Markdown => print(&markdown::render(&results))?,
        Format::Text if is_fleet => print(&fleet::table(&results, style.colour))?,
        _ => {}
    }
    let is_refused =
        results.iter().any(|(_, result)| result.as_ref().is_ok_and(|case| case.verdict.outcome() == Outcome::Refused));
    let code = if results.iter().any(|(_, result)| result.is_err()) {
        EXIT_ERROR
    } else if is_refused {
        EXIT_REFUSED
    } else {
        0
    };
    // Freeing a large plan piece by piece takes a tenth as long as reading it, and the process is about to end.
    std::mem::forget(judged);
    Ok(code)
}

fn text(case: &Case, commands: &Commands, style: Style) -> String {
    format!("{}\n\n{}", text::render(case, commands, style), ways::forecast(case, commands))
}

fn judge(arguments: &Arguments, target: &Path, flags: &Flags) -> Result<(Case, Commands)> {
    if target.is_dir() {
        let mut root = arguments.planning.root(target, flags)?;
        root.workspace = arguments.workspace.clone();
        let examined = examine::examine(root)?;
        let commands =
            Suggestions::new(&examined.root, &examined.standard, &examined.case).commands(&Call::PLAIN_APPLY);
        return Ok((examined.case, commands));
    }
    let (mut input, size): (Box<dyn Read>, u64) = match target.to_str() {
        Some("-") => (Box::new(io::stdin()), 0),
        _ => File::open(target)
            .and_then(|file| Ok((file.metadata()?.len(), file)))
            .map(|(size, file)| (Box::new(file) as _, size))
            .context("cannot read it")?,
    };
    let mut head = Vec::new();
    input.by_ref().take(64).read_to_end(&mut head)?;
    let is_saved = archive::is_saved_plan(&head);
    let input = io::Cursor::new(head).chain(input);
    let full_list = (size > 0).then(|| format!("tfguard check --full {}", shell_path(target)));
    let commands = Commands { full_list, ..Commands::default() };
    let is_destroy = flags.is_on("destroy");
    if !is_saved {
        let standard = Standard::load(&policy_directory_here()?, arguments.workspace.clone(), is_destroy)?;
        return Ok((standard.judge(plan_json::read(input, size)?), commands));
    }
    // `show` needs the providers of the root that made the plan, which is usually where the plan lies.
    let directory = target
        .parent()
        .filter(|parent| discover::is_initialised(parent))
        .unwrap_or(Path::new("."))
        .join(".")
        .canonicalize()?;
    let mut root = Root::new(
        discover::binary_for(&directory, arguments.planning.terraform.binary.as_deref())?,
        &directory,
        None,
        flags.clone(),
    )?;
    let saved = SavedPlan::read_from(&root, input)?;
    root.workspace = saved.workspace().map(str::to_owned).or(arguments.workspace.clone());
    let standard = Standard { workspace: root.workspace.clone(), ..examine::standard_for(&root)? };
    Ok((standard.judge(examine::read(&saved, &root)?), commands))
}
