//! Finds the policy files and the overrides that apply to a directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;

use crate::core::{Environment, Overrides, Policy, Rules, Selector};
use crate::model::Failure;
use crate::platform::{Context, Repository, agent, git, limit, text};
use crate::policy::file;
use crate::policy::merge::{Included, keep_environments, merge};
use crate::terraform::{Workdir, terragrunt};

pub const FILE_NAME: &str = ".tfguard.toml";

pub const SKIP: &str = "TFGUARD_SKIP";

const MOST_FILES: usize = 100;
const REVIEWED: [&str; 4] = ["HEAD", "origin/HEAD", "origin/main", "origin/master"];

/// The policy for an absolute directory, and the overrides in our environment.
pub fn load(context: &Context, directory: &Path) -> Result<Rules> {
    let mut policy = merge(applying(context, directory)?);
    // A rule that names an unknown environment is only an error if the rule's own file declares environments. A file
    // that several repositories share may name an environment that only some of them have.
    let file_of = |place: &str| place.rsplit_once(':').map(|(file, _)| file.to_owned());
    for (rule, name) in policy.rules_without_their_environment() {
        let is_a_slip = policy
            .environments
            .iter()
            .any(|table| file_of(&table.place) == file_of(&rule.place));
        ensure!(!is_a_slip, "{}: the policy has no environment `{name}`", rule.place);
    }
    keep_what_was_reviewed(context, directory, &mut policy);
    let selectors = |name: &str| {
        let list = context.variable(name).unwrap_or_default();
        Selector::parse_list(&list.to_string_lossy())
            .with_context(|| format!("{name} takes selectors, separated by commas"))
    };
    let assignments = policy.rules.iter().filter_map(|rule| rule.override_env.clone());
    let assigned = assignments
        .filter(|wanted| {
            context
                .text_variable(&wanted.name)
                .is_some_and(|found| found == wanted.value)
        })
        .collect();
    let today = context.clock.today();
    Ok(Rules {
        policy,
        overrides: Overrides {
            allow: selectors("TFGUARD_ALLOW")?,
            skip: selectors(SKIP)?,
            is_an_agent: agent::marker(context).is_some(),
            assigned,
            today,
            ..Overrides::default()
        },
    })
}

/// Loads the rules for a root. It also notes in `root.plans` the policy's plan parallelism, and whether `TFGUARD_SKIP`
/// will make the command plan more than once.
pub fn of(root: &Workdir) -> Result<Rules> {
    let directory = terragrunt::policy_directory(root.context(), &root.directory, root.terragrunt_unit.as_deref())?;
    let rules = load(root.context(), &directory)?;
    if let Some(parallelism) = rules.policy.plan_parallelism {
        root.plans.parallelism.get_or_init(|| parallelism);
    }
    if !rules.overrides.skip.is_empty() {
        root.plans.reads.expect_reuse();
    }
    Ok(rules)
}

/// Returns a policy with only the committed environments that restrict a coding agent (see `keep_what_was_reviewed`).
/// Those hold even if the policy on the disk cannot be read.
pub fn reviewed_alone(root: &Workdir) -> Policy {
    let mut policy = Policy::default();
    keep_what_was_reviewed(root.context(), root.home(), &mut policy);
    policy
}

/// Returns the policy of a directory with the repository's files as they are at a revision, such as `origin/main`.
pub fn at_revision(context: &Context, directory: &Path, revision: &str) -> Result<Policy> {
    let top = git::superproject(directory).and_then(|top| Repository::around(context, top));
    let repository = top.context("this directory is in no git repository")?;
    let commit = repository.commit_of(revision).ok().with_context(|| {
        Failure::new(format!("this clone has no commit {revision}"))
            .hint("In a shallow clone, `git fetch --unshallow` gets it")
    })?;
    let mut reader = PolicyReader {
        commit: Some((repository, commit)),
        ..PolicyReader::default()
    };
    let mut files = Vec::new();
    for path in places(context, directory) {
        if reader
            .committed(&path)?
            .map_or(path.exists(), |content| content.is_some())
        {
            files.push(reader.read(&path)?);
        }
    }
    Ok(merge(files))
}

/// If a coding agent is running the command, adds the environments that set `appliers` or `branch`, as they are
/// committed at each `REVIEWED` revision. The agent therefore cannot lift those limits by editing the policy files.
fn keep_what_was_reviewed(context: &Context, directory: &Path, policy: &mut Policy) {
    for revision in REVIEWED.iter().filter(|_| agent::marker(context).is_some()) {
        let mut reviewed = at_revision(context, directory, revision).unwrap_or_default();
        reviewed.environments.retain(Environment::asks_for_review);
        if !reviewed.environments.is_empty() {
            keep_environments(policy, reviewed.mode, reviewed.environments);
        }
    }
}

/// Returns the policy files, nearest first. `TFGUARD_CONFIG` replaces all that the search finds, except locked files.
fn applying(context: &Context, directory: &Path) -> Result<Vec<Rc<Included>>> {
    let (mut found, mut reader) = (places(context, directory), PolicyReader::default());
    // A dangling link stays in, to fail as unreadable rather than count as no policy.
    found.retain(|path| path.symlink_metadata().is_ok());
    let Some(stated) = context.path_variable("TFGUARD_CONFIG") else {
        return found.iter().map(|path| reader.read(path)).collect();
    };
    let may_lock = |path: &&PathBuf| {
        let is_stated = path.canonicalize().ok() == stated.canonicalize().ok();
        !is_stated && text::read_file(path).map_or(true, |text| text.contains("locked") || text.contains("include"))
    };
    let mut files = vec![reader.read(&stated)?];
    for path in found.iter().filter(may_lock) {
        files.extend(reader.read(path)?.locked_files());
    }
    Ok(files)
}

/// Reads each file of one policy once, however often it is included.
#[derive(Default)]
struct PolicyReader {
    /// The files by their real paths. `None` stands for a file whose includes are still being read.
    files: HashMap<PathBuf, Option<Rc<Included>>>,
    bytes: u64,
    /// If this is set, the repository's files are read from this commit, and not from the disk.
    commit: Option<(Repository, String)>,
}

impl PolicyReader {
    /// Returns `None` for a file that is to be read from the disk, and `Some(None)` for one that the commit lacks.
    fn committed(&self, path: &Path) -> Result<Option<Option<Vec<u8>>>> {
        let inside = self
            .commit
            .iter()
            .filter_map(|(repository, commit)| Some((repository, commit, path.strip_prefix(&repository.top).ok()?)));
        // The outer repository does not hold a submodule's files.
        let mut own = inside.filter(|(repository, ..)| git::top(path).is_none_or(|top| top == repository.top));
        own.next()
            .map(|(repository, commit, path)| repository.file_at(commit, path))
            .transpose()
    }
    fn read(&mut self, path: &Path) -> Result<Rc<Included>> {
        // A pipe has no real path.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(known) = self.files.get(&real) {
            return known
                .clone()
                .with_context(|| format!("{} includes itself", path.display()));
        }
        ensure!(
            self.files.len() < MOST_FILES,
            "the policy has more than {MOST_FILES} files, which is the limit"
        );
        self.files.insert(real.clone(), None);
        let read = || match self.committed(path)? {
            Some(content) => Ok(text::decode(&content.context("the commit has no such file")?).into_owned()),
            None => text::read_given(path),
        };
        let text = read().with_context(|| format!("cannot read the policy {}", path.display()))?;
        self.bytes += text.len() as u64;
        limit::TEXT.check("with all its files, the policy", self.bytes)?;

        let (file, mut includes) = (file::parse(&path.display().to_string(), &text)?, Vec::new());
        for (other, place) in &file.includes {
            let other = real.with_file_name("").join(other);
            includes.push(
                self.read(&other.canonicalize().unwrap_or(other))
                    .with_context(|| place.clone())?,
            );
        }
        let included = Rc::new(Included { file, includes });
        self.files.insert(real, Some(included.clone()));
        Ok(included)
    }
}

/// Returns the paths at which a policy file would apply to the directory, nearest first.
fn places(context: &Context, directory: &Path) -> Vec<PathBuf> {
    let home = context.home().and_then(|home| home.canonicalize().ok());
    let ancestors: Vec<&Path> = directory.ancestors().collect();
    let top = git::superproject(directory).or(home.as_deref());
    let last = ancestors.iter().position(|path| Some(*path) == top);
    let mut found: Vec<PathBuf> = ancestors
        .iter()
        .take(last.map_or(usize::MAX, |last| last + 1))
        .map(|path| path.join(FILE_NAME))
        .collect();
    let own = context.configuration_directories().into_iter();
    found.extend(own.map(|directory| directory.join("config.toml")));
    found.extend(home.map(|home| home.join(FILE_NAME)));
    found.into_iter().unique().collect()
}
