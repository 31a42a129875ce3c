//! Detects an apply that bypasses an environment's `branch` or `appliers`.
//!
//! For example, prod takes only a clean, pushed `main` from CI, and a coding agent applies an edit that it has just
//! made.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;

use crate::config::{Definitions, FileRole, SourceFile, add_file};
use crate::core::{Applier, Effect, Environment, Plan, Policy};
use crate::detect::situation::circumstance::{Circumstance, Description};
use crate::detect::situation::var_file_search::with_those_beside;
use crate::model::some_of;
use crate::platform::{Context, Mirror, Remote, Repository, agent, ci, interrupt, text};
use crate::record::{has_uncommitted_changes, var_files_in_use};
use crate::terraform::{Host, SavedPlan, Workdir, discover};

const PATIENCE: Duration = Duration::from_secs(15);

pub fn check(host: Host, root: &Workdir, policy: &Policy, saved: &SavedPlan, plan: &Plan) -> Option<Circumstance> {
    let (state, applier) = (root.state_name(), applier(root.context()));
    policy.environments_of(&state).find_map(|environment| {
        let Environment {
            name, branches, place, ..
        } = environment;
        // An agent that is told of its uncommitted changes would commit and push them, so it is only told to stop.
        let is_shut_out = applier == Applier::Agent && !environment.admits(applier);
        let code = (!branches.is_empty() && !is_shut_out).then(|| {
            let values = if saved.is_users {
                ensure_its_values(root, environment, plan)
            } else {
                Ok(())
            };
            ensure_reviewed(host, root, policy, saved, branches).and(values).err()
        });
        let (headline, remedy) = match (code.flatten(), &environment.appliers) {
            (Some(why), _) => (
                format!("{why:#}"),
                format!("Merge the change into {}, and apply it from there.", branches[0]),
            ),
            (None, Some(all)) if !all.contains(&applier) => (
                format!("{} may not apply", in_words(applier)),
                format!(
                    "Leave the apply to {}.",
                    all.first().map_or("somebody else", |first| in_words(*first))
                ),
            ),
            _ => return None,
        };
        let what = match &branches[..] {
            [] => "an apply".to_owned(),
            _ => format!("a clean, pushed commit of {}", branches.join(" or ")),
        };
        let who = environment
            .appliers
            .iter()
            .map(|all| format!(" from {}", all.iter().map(|one| in_words(*one)).join(" or ")));
        Some(Circumstance::Described(Description {
            effect: Effect::Unreviewed,
            headline,
            evidence: format!("By {place}, {name} takes only {what}{}.", who.collect::<String>()),
            remedy,
        }))
    })
}

fn applier(context: &Context) -> Applier {
    match agent::marker(context) {
        Some(_) => Applier::Agent,
        None if ci::is_running(context) => Applier::Ci,
        None => Applier::Person,
    }
}

fn in_words(applier: Applier) -> &'static str {
    match applier {
        Applier::Ci => "a CI job",
        Applier::Person => "a person",
        Applier::Agent => "a coding agent",
    }
}

/// Fails with the reason, unless the plan comes from a clean commit that the remote has on one of the branches.
fn ensure_reviewed(host: Host, root: &Workdir, policy: &Policy, saved: &SavedPlan, branches: &[String]) -> Result<()> {
    const UNREAD: &str = "git cannot show which code this is";
    let repository = Repository::around(root.context(), root.home()).context("this code is in no git repository")?;
    let head = repository
        .head()
        .context(UNREAD)?
        .context("this code has not been committed")?;
    ensure!(
        !has_uncommitted_changes(&repository, root).context(UNREAD)?,
        "this code has uncommitted changes"
    );
    let ignored = ignored_code(&repository, root).context(UNREAD)?;
    ensure!(
        ignored.is_empty(),
        "this plan uses code that git ignores, in {}",
        some_of(ignored, 2)
    );
    ensure!(
        is_from_these_sources(root, saved),
        "this saved plan was made from other code than is checked out"
    );

    let remotes = repository.remotes().context(UNREAD)?;
    let only = remotes.iter().copied().exactly_one().ok();
    let remote = policy.team_remote.as_deref().or(only).unwrap_or("origin");
    let is_known = |branch: &String| {
        repository.is_ancestor(&head, &format!("refs/remotes/{remote}/{branch}"))
            || ci::branch_of(root.context(), &head).as_ref() == Some(branch)
    };
    // The remote is asked if the local refs do not show the commit. A CI runner may have fetched one commit and no
    // branch, and a laptop may not have fetched since the merge.
    let ask_the_remote = |branch: &String| {
        let (scratch, deadline) = (host.store.scratch()?, Instant::now() + PATIENCE);
        let mirror = Mirror::open(Remote::named(repository.clone(), remote)?, scratch.path())?;
        let is_time_up = || Instant::now() > deadline || interrupt::check().is_err();
        let tip = mirror.tip_of(branch, &is_time_up)?;
        let is_final = repository.cuts().is_empty() && repository.describe(&tip).is_ok();
        anyhow::Ok(
            repository.is_ancestor(&head, &tip)
                || !is_final && mirror.recent_commits(branch, &is_time_up)?.contains(&head),
        )
    };
    if branches.iter().any(is_known) || branches.iter().any(|branch| ask_the_remote(branch).unwrap_or(false)) {
        return Ok(());
    }
    bail!("this commit is not known to be on {remote}/{}", branches.join(" or "))
}

/// Fails unless the environment's var-files are committed, and the saved plan's variables have the values in those
/// files. Values are compared because a saved plan does not name its var-files.
fn ensure_its_values(root: &Workdir, environment: &Environment, plan: &Plan) -> Result<()> {
    let declared = environment
        .var_files
        .iter()
        .filter_map(|file| root.home().join(file).canonicalize().ok());
    let paths = var_files_in_use(root).into_iter().chain(declared).collect_vec();
    if let Some(repository) = Repository::around(root.context(), root.home()).filter(|_| !paths.is_empty()) {
        ensure!(
            repository.uncommitted(&paths)?.is_empty(),
            "this code has uncommitted changes"
        );
    }
    let files = with_those_beside(root, &paths)
        .into_iter()
        .map(|(_, file)| file)
        .filter(|file| file.is_used)
        .collect_vec();
    for (name, value) in &plan.variables {
        let setting = files.iter().filter(|file| file.values.contains_key(name)).collect_vec();
        if let Some(file) = setting
            .last()
            .filter(|_| !setting.iter().any(|file| file.sets(name, value)))
        {
            bail!(
                "this saved plan has another value for {name} than {} has",
                file.path.display()
            );
        }
    }
    Ok(())
}

/// Returns the ignored sources that declare more than a backend or a provider, as an `override.tf` can.
fn ignored_code(repository: &Repository, root: &Workdir) -> Result<Vec<String>> {
    let ignored = repository.ignored(discover::source_files(root.home()).collect_vec().iter())?;
    let declares_code = |path: &&std::path::PathBuf| {
        let mut all = Definitions::default();
        let read = text::read_file(path)
            .ok()
            .and_then(|text| add_file(&mut all, path, FileRole::Source, &text));
        read.is_none()
            || all
                .0
                .keys()
                .any(|name| !["provider", "terraform"].contains(&name[1].as_str()))
    };
    let names = ignored.iter().filter(declares_code).filter_map(|path| path.file_name());
    Ok(names.map(|name| name.display().to_string()).collect())
}

/// True unless the user's own plan file was made from other sources than those on disk. Downloaded modules and files
/// that Terragrunt generates are not compared, since they are not part of the checkout.
fn is_from_these_sources(root: &Workdir, saved: &SavedPlan) -> bool {
    let Some(mut archive) = saved.archive().filter(|_| saved.is_users) else {
        return true;
    };
    let modules = discover::module_directories(&root.data_directory).into_iter();
    let downloaded: BTreeSet<String> = modules
        .filter(|(_, directory)| root.directory.join(directory).starts_with(&root.data_directory))
        .map(|(calls, _)| calls.join("."))
        .collect();
    let texts = |files: Vec<SourceFile>| -> BTreeSet<(String, String)> {
        let own = files.into_iter().filter(|file| !downloaded.contains(&file.module_key));
        own.map(|file| (file.module_key, file.text.unwrap_or_default()))
            .filter(|(_, text)| root.terragrunt_unit.is_none() || !text.starts_with("# Generated by Terragrunt"))
            .collect()
    };
    // Terraform reads no `.tofu` file, and OpenTofu reads no `.tf` file that has a `.tofu` file of the same name.
    let mut here = discover::sources(&root.directory, &root.data_directory);
    let tofu_paths: BTreeSet<String> = here
        .iter()
        .map(|file| file.path.clone())
        .filter(|path| is_tofus(path))
        .collect();
    here.retain(|file| match saved.release.is_tofu {
        false => !is_tofus(&file.path),
        true => {
            let twin = file
                .path
                .rsplit_once(".tf")
                .map(|(stem, rest)| format!("{stem}.tofu{rest}"));
            twin.is_none_or(|twin| !tofu_paths.contains(&twin))
        }
    });
    texts(archive.sources()) == texts(here)
}

fn is_tofus(path: &str) -> bool {
    path.ends_with(".tofu") || path.ends_with(".tofu.json")
}
