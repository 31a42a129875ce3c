//! Finds the policy files and the overrides that apply to a directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};

use crate::core::{Overrides, Rules, Selector};
use crate::platform::{Context, agent, git, limit, text};
use crate::policy::file;
use crate::policy::merge::{Included, merge};
use crate::terraform::{Workdir, terragrunt};

pub const FILE_NAME: &str = ".tfguard.toml";

pub const SKIP: &str = "TFGUARD_SKIP";

const MOST_FILES: usize = 100;

/// The policy for an absolute directory, and the overrides in our environment.
pub fn load(context: &Context, directory: &Path) -> Result<Rules> {
    let policy = merge(applying(context, directory)?);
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

/// Loads the rules for a root, and tells the root what they mean for its plans.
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

/// Returns the policy files, nearest first. `TFGUARD_CONFIG` replaces all that the search finds, except locked files.
fn applying(context: &Context, directory: &Path) -> Result<Vec<Rc<Included>>> {
    let (found, mut reader) = (search(context, directory), PolicyReader::default());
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
}

impl PolicyReader {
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
        let text = text::read_given(path).with_context(|| format!("cannot read the policy {}", path.display()))?;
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

fn search(context: &Context, directory: &Path) -> Vec<PathBuf> {
    let base = context.user_directories();
    let home = base.as_ref().and_then(|base| base.home_dir().canonicalize().ok());
    let ancestors: Vec<&Path> = directory.ancestors().collect();
    let top = git::superproject(directory).or(home.as_deref());
    let last = ancestors.iter().position(|path| Some(*path) == top);
    let mut found: Vec<PathBuf> = ancestors
        .iter()
        .take(last.map_or(usize::MAX, |last| last + 1))
        .map(|path| path.join(FILE_NAME))
        .collect();
    let own = [
        base.map(|base| base.config_dir().join("tfguard/config.toml")),
        home.map(|home| home.join(FILE_NAME)),
    ];
    let own: Vec<PathBuf> = own.into_iter().flatten().filter(|path| !found.contains(path)).collect();
    found.extend(own);
    // A dangling link stays in, to fail as unreadable rather than count as no policy.
    found.retain(|path| path.symlink_metadata().is_ok());
    found
}
