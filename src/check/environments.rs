//! Plans a root for one of the policy's `[environment.NAME]` tables. It uses a temporary data directory, so that the
//! user's `.terraform` keeps its backend and workspace.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;

use crate::core::Environment;
use crate::model::{Failure, some_of};
use crate::platform::Scratch;
use crate::policy::policy_files;
use crate::terraform::{Flag, FlagName, Host, Workdir, discover, terragrunt};

/// A provider lies this deep in `.terraform/providers`: host, namespace, type, version and platform.
const DEPTH_OF_A_PROVIDER: usize = 5;

/// Terraform does not lock the plugin cache or the lock file, so only one `init` runs at a time.
static INITIALISING: Mutex<()> = Mutex::new(());

/// Returns the environment with this name in the policy of a directory.
pub fn named(host: Host, directory: &Path, name: &str) -> Result<Environment> {
    let all = declared_for(host, directory)?;
    let hint = match some_of(all.iter().map(|environment| &environment.name), 10) {
        none if none.is_empty() => "`tfguard init` proposes some".to_owned(),
        names => format!("It has {names}"),
    };
    let found = all.into_iter().find(|environment| environment.name == name);
    found.with_context(|| Failure::new(format!("the policy has no environment {name}")).hint(hint))
}

/// Returns each root in and below `top` that has files for some environment, with the names of those environments. If
/// `wanted` is set, only that name is kept, which can leave a root with an empty list.
pub fn with_files_under(host: Host, top: &Path, wanted: Option<&str>) -> Vec<(PathBuf, Vec<String>)> {
    let roots =
        discover::configurations_under(top).filter(|root| !terragrunt::is_copy(root) && !terragrunt::is_unit(root));
    let with_names = |root: PathBuf| {
        // An unreadable policy is ignored here, because it is reported when the root itself is checked.
        let all = declared_for(host, &root).unwrap_or_default().into_iter();
        let names = all
            .filter(|environment| has_files(&root, environment))
            .map(|environment| environment.name)
            .collect_vec();
        (!names.is_empty()).then(|| {
            (
                root,
                names
                    .into_iter()
                    .filter(|name| wanted.is_none_or(|wanted| wanted == name))
                    .collect(),
            )
        })
    };
    roots.sorted().filter_map(with_names).collect()
}

/// Returns the root, initialised with the environment's backend settings, var-files and workspace. Its data directory
/// lies in the returned scratch directory, so keep that for as long as the root is used.
pub fn enter(host: Host, root: &Workdir, environment: &Environment) -> Result<(Workdir, Option<Scratch>)> {
    let var_files = existing(root.home(), &environment.var_files).map(|file| Flag::new(FlagName::VarFile, file));
    let (mut entered, mut scratch) = (root.clone(), None);
    // Terragrunt chooses a unit's backend and var-files itself.
    if root.terragrunt_unit.is_none() {
        let data = scratch.insert(host.store.scratch()?).path().join("data");
        lend_providers(&root.data_directory, &data)?;
        entered = root.changed(|root| {
            root.flags = root.flags.after(var_files);
            root.stated.data_directory = Some(data);
            root.stated.workspace = environment.workspace.clone().or(root.stated.workspace.take());
        })?;
        let is_for_it = |setting: &&String| setting.contains('=') || root.home().join(setting).is_file();
        let _alone = INITIALISING.lock();
        host.runner.init(
            &entered,
            &environment
                .backend_config
                .iter()
                .filter(is_for_it)
                .cloned()
                .collect_vec(),
        )?;
        entered = entered.changed(|_| {})?;
    }
    ensure!(
        environment.holds(&entered.state_name()),
        Failure::new(format!(
            "this root leads to the state `{}`, which is not in {}",
            entered.location, environment.name
        ))
        .hint(format!(
            "Check `state`, `backend_config` and `workspace` at {}",
            environment.place
        ))
    );
    Ok((entered, scratch))
}

fn declared_for(host: Host, directory: &Path) -> Result<Vec<Environment>> {
    let policy = policy_files::load(host.context, &directory.canonicalize()?)?.policy;
    Ok(policy
        .environments
        .into_iter()
        .unique_by(|environment| environment.name.clone())
        .collect())
}

/// True if one of the environment's var-files or backend files exists in the root. An environment that names neither is
/// matched by its workspace instead. With a local backend, the root must have that workspace. With any other, the
/// root's state in that workspace must belong to the environment.
fn has_files(root: &Path, environment: &Environment) -> bool {
    let files = [&environment.var_files[..], &environment.backend_config].concat();
    let leads_there = |workspace: &String| {
        let declared = discover::declared_backend(root).filter(|backend| !backend.is_local());
        declared.map_or(root.join("terraform.tfstate.d").join(workspace).is_dir(), |backend| {
            environment.holds(&backend.location(workspace, &|_| None, |_| None).state_name())
        })
    };
    existing(root, &files).next().is_some() || files.is_empty() && environment.workspace.iter().any(leads_there)
}

fn existing<'a>(root: &'a Path, files: &'a [String]) -> impl Iterator<Item = &'a String> {
    files.iter().filter(move |file| root.join(file).is_file())
}

/// Links each installed provider into the new data directory, as a plugin cache does, so that none is downloaded again.
fn lend_providers(from: &Path, to: &Path) -> Result<()> {
    let installed = walkdir::WalkDir::new(from.join("providers"))
        .min_depth(DEPTH_OF_A_PROVIDER)
        .max_depth(DEPTH_OF_A_PROVIDER);
    for provider in installed.into_iter().flatten().filter(|entry| entry.path().is_dir()) {
        let link = to.join(provider.path().strip_prefix(from)?);
        fs_err::create_dir_all(link.with_file_name(""))?;
        fs_err::os::unix::fs::symlink(provider.path(), link)?;
    }
    Ok(())
}
