//! The environment that Terraform would give its providers.
//!
//! A wrapper may add credentials that we never see, and a plan without them could be for another account. So the binary
//! has to be Terraform or OpenTofu itself, or a version manager behind which we can read the real one's environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;

use crate::platform::{Process, Store, processes, spawning, version_of};
use crate::terraform::relay::second_try::UntriedBinary;
use crate::terraform::relay::version_manager;
use crate::terraform::release::Release;
use crate::terraform::run::command;
use crate::terraform::workdir::Workdir;

pub type ProviderEnvironment = BTreeMap<OsString, OsString>;

/// Go's build information gives these names to the main packages of Terraform and OpenTofu.
const MAIN_PACKAGES: [&str; 2] = ["hashicorp/terraform\n", "opentofu/opentofu/cmd/tofu\n"];
/// How long to wait for a version manager to start the real binary. A slower one is probably installing a release.
const LONGEST_START: Duration = Duration::from_secs(3);

pub struct Launch {
    pub environment: ProviderEnvironment,
    pub untried: Option<UntriedBinary>,
}

/// The real binary, and the environment that it runs in.
struct RunningBinary {
    program: PathBuf,
    release: Release,
    environment: ProviderEnvironment,
}

/// Finds the environment for the providers. A step that configures no provider needs no credentials, and so can be
/// relayed behind any wrapper.
pub fn find(root: &Workdir, store: &Store, command: &Command, configures_providers: bool) -> Result<Launch> {
    let path = root.binary.unwrapped().path;
    let as_we_are = |release| RunningBinary {
        program: path.clone(),
        release,
        environment: root.context().variables().collect(),
    };
    let (real, is_a_wrapper) = match (release_of(store, &path)?, root.release.get()) {
        (Some(release), _) => (as_we_are(release), false),
        (None, Some(release)) if !configures_providers => (as_we_are(*release), true),
        (None, _) => {
            ensure!(
                version_manager::is_one(store, &path)?,
                "{} is a wrapper, whose environment cannot be known",
                path.display()
            );
            (behind_the_manager(root, store)?, false)
        }
    };
    let RunningBinary {
        program,
        release,
        environment: inherited,
    } = real;
    ensure!(
        release.can_be_relayed(),
        "the relay does not work with this release of {}",
        release.product()
    );
    let untried = UntriedBinary::new(store, format!("{} {release:?}", version_of(&program)?));
    let untried = Some(untried).filter(|_| is_a_wrapper || release.is_untried());
    ensure!(
        !untried.as_ref().is_some_and(UntriedBinary::has_failed_with_the_relay),
        "{} has lately failed with the relay and worked without it, so the relay stays off for up to a week",
        program.display()
    );
    root.release.get_or_init(|| release);
    let mut environment = as_changed_by(command, inherited);
    // The s3 backend sets this inside Terraform, and so for the providers that it starts.
    match root
        .backend
        .as_ref()
        .and_then(|backend| backend.skips_the_metadata_service())
    {
        Some(skips) if skips || release.passes_on_either_metadata_setting() => {
            environment.insert("AWS_EC2_METADATA_DISABLED".into(), skips.to_string().into());
        }
        _ => {}
    }
    Ok(Launch { environment, untried })
}

/// True unless the file is known to be Terraform, OpenTofu or a version manager.
pub fn is_an_unknown_wrapper(store: &Store, path: &Path) -> bool {
    !matches!(release_of(store, path), Ok(Some(_))) && !version_manager::is_one(store, path).unwrap_or(false)
}

fn as_changed_by(command: &Command, mut environment: ProviderEnvironment) -> ProviderEnvironment {
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => environment.insert(name.to_owned(), value.to_owned()),
            None => environment.remove(name),
        };
    }
    environment
}

/// Returns the release of `program`, or `None` if the file is neither Terraform nor OpenTofu itself.
fn release_of(store: &Store, program: &Path) -> Result<Option<Release>> {
    let banner = store.cached_or(&format!("program {}", version_of(program)?), || {
        let bytes = fs::read(program)?;
        let holds = |package| memchr::memmem::find(&bytes, format!("path\tgithub.com/{package}").as_bytes()).is_some();
        if bytes.starts_with(b"#!") || !MAIN_PACKAGES.into_iter().any(holds) {
            return Ok(Vec::new());
        }
        let mut version = Command::new(program);
        version
            .arg("version")
            .env_clear()
            .env("CHECKPOINT_DISABLE", "1")
            .current_dir("/");
        let printed = spawning::output(version.stdin(Stdio::null()))?;
        ensure!(printed.status.success(), "`version` failed");
        Ok(printed.stdout)
    })?;
    Ok(Release::from_banner(&String::from_utf8_lossy(&banner)))
}

/// Finds the binary that a version manager starts. `fmt -` waits on its input, which leaves time to find it.
fn behind_the_manager(root: &Workdir, store: &Store) -> Result<RunningBinary> {
    let mut probe = command::step(root, &root.binary.unwrapped(), ["fmt".into(), "-".into()]);
    let given = as_changed_by(&probe, root.context().variables().collect());
    probe
        .env("CHECKPOINT_DISABLE", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let (mut manager, start) = (spawning::spawn(&mut probe)?, Instant::now());
    let mut found = None;
    while found.is_none() && start.elapsed() < LONGEST_START && manager.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(5));
        found = processes::family(manager.id())
            .into_iter()
            .find_map(|process| as_the_real_one(store, process));
    }
    manager.wait()?;
    let mut real = found.context("the version manager did not start the real binary in time")?;
    let environment = &mut real.environment;
    environment.retain(|name, _| name != "CHECKPOINT_DISABLE" || given.contains_key(name));
    // These variables decide which state, providers and settings Terraform uses, so the manager must not change them.
    let steers = |name: &&OsString| {
        *name == "HOME" || name.as_bytes().starts_with(b"TF_") && !name.as_bytes().starts_with(b"TF_VAR_")
    };
    for name in environment.keys().chain(given.keys()).filter(steers) {
        ensure!(
            environment.get(name) == given.get(name),
            "the version manager sets {}",
            name.display()
        );
    }
    Ok(real)
}

/// Describes the process if it is the real binary running `fmt -`.
fn as_the_real_one(store: &Store, process: Process) -> Option<RunningBinary> {
    if !process.arguments.ends_with(&["fmt".into(), "-".into()]) || process.environment.is_empty() {
        return None;
    }
    let program = process.program?;
    Some(RunningBinary {
        release: release_of(store, &program).ok()??,
        program,
        environment: process.environment.into_iter().collect(),
    })
}
