//! `tfguard doctor`: says whether applies really go through tfguard, and if not, why.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};

use crate::backups::prune;
use crate::core::{Rules, Selector, Snapshot};
use crate::detect::Checkout;
use crate::judging::with_known_ids;
use crate::model::{Address, Failure, shell_word, some_of};
use crate::platform::{Context, EXIT_ERROR, files, git};
use crate::policy::{coverage, declarations_under, policy_files};
use crate::record::team;
use crate::setup::bypasses::{self, ShellTrial};
use crate::setup::installation::{Installation, SHIM_NAMES, is_homebrews};
use crate::setup::profile::sh_line;
use crate::setup::{install, scopes};
use crate::summary::headline;
use crate::terraform::{
    Binary, Flags, Host, Terraform, Workdir, discover, on_path, relay, roots, snapshot_program, wrapped_path,
};

pub fn run(host: Host) -> Result<u8> {
    let (context, store) = (host.context, host.store);
    let installation = Installation::load(store)?;
    let names: Vec<&str> = SHIM_NAMES
        .into_iter()
        .filter(|name| on_path(name).next().is_some())
        .collect();
    let real: Vec<&str> = names
        .iter()
        .copied()
        .filter(|name| Binary::named(context, name).is_ok())
        .collect();
    // A shim with no real binary behind it is a problem only if neither Terraform nor OpenTofu is found at all.
    let names = if real.is_empty() && installation.wrapped.is_empty() {
        vec!["terraform"]
    } else {
        real
    };
    let mut findings: Vec<Result<String>> = names.into_iter().map(|name| shim(host, name, &installation)).collect();
    findings.extend(installation.wrapped.keys().map(|path| wrapped(path, &installation)));
    findings.push(policy(context));
    findings.push(
        store
            .scratch()
            .map(|_| format!("backups and the log go to {}", store.home.display())),
    );
    findings.extend(scopes::state_here(host).map(Ok));
    findings.extend(schema_cache(host).map(Ok));
    let labelled = |finding: Result<String>| match finding {
        Ok(fine) => (Label::Fine, fine),
        Err(error) => (Label::Problem, format!("{error:#}")),
    };
    let mut lines: Vec<(Label, String)> = findings.into_iter().map(labelled).collect();
    lines.extend(team_record(host));
    lines.extend(old_code(host).into_iter().map(|fault| (Label::Warning, fault)));
    lines.extend(shells(context, &installation)?);
    let idle = idle_rules(host).unwrap_or_default();
    lines.extend(idle.into_iter().map(|warning| (Label::Warning, warning)));
    lines.extend(
        scopes::idle(host)
            .unwrap_or_default()
            .into_iter()
            .map(|warning| (Label::Warning, warning)),
    );
    lines.extend(windows_binaries().map(|warning| (Label::Warning, warning)));
    lines.extend(outside_shells(host, &installation)?.map(|remark| (Label::Note, remark)));
    lines.extend(prune::is_due(store).then(|| {
        (
            Label::Note,
            "old events and backups have piled up. `tfguard prune` lists them, and asks before it deletes any."
                .to_string(),
        )
    }));
    for (label, text) in &lines {
        host.tell(format!("{label:<8} {text}"))?;
    }
    let has_a_problem = lines.iter().any(|(label, _)| *label == Label::Problem);
    Ok(if has_a_problem { EXIT_ERROR } else { 0 })
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
enum Label {
    #[strum(serialize = "ok")]
    Fine,
    #[strum(serialize = "note")]
    Note,
    Warning,
    /// A problem makes `doctor` exit with 1.
    Problem,
}

fn team_record(host: Host) -> Option<(Label, String)> {
    let here = host.context.cwd().ok()?;
    let policy = policy_files::load(host.context, here).ok()?.policy;
    let (remote, name) = (team::remote_for(host.context, here, &policy)?, policy.team_remote?);
    Some(match remote.and_then(|remote| team::try_out(host.store, remote)) {
        Ok(Ok(())) => (
            Label::Fine,
            format!("the team's record on {name} can be read and written"),
        ),
        Ok(Err(why)) => (
            Label::Warning,
            format!(
                "the team's record on {name} can be read, but not written ({why:#}), so no approval by id counts from here"
            ),
        ),
        Err(why) => (
            Label::Problem,
            format!("the team's record on {name} cannot be read: {why:#}"),
        ),
    })
}

/// Returns the reasons why the check for old code cannot see all of this repository.
fn old_code(host: Host) -> Vec<String> {
    let root = Terraform::default().plain_root(host).ok();
    let checkout = root.and_then(|root| Checkout::read(host.store, &root, Vec::new()));
    checkout.iter().flat_map(Checkout::gaps).collect()
}

fn shells(context: &Context, installation: &Installation) -> Result<Vec<(Label, String)>> {
    // If `install` edited no profile, as in CI where PATH is set by hand, an unguarded shell is only a warning.
    let label = if installation.profiles.is_empty() {
        Label::Warning
    } else {
        Label::Problem
    };
    let (mut lines, mut fine, mut going_round) = (Vec::new(), Vec::new(), BTreeMap::<PathBuf, Vec<String>>::new());
    for ShellTrial { command, unguarded } in bypasses::try_shells(context, installation)? {
        let command = format!("`{command}`");
        match unguarded {
            Err(error) => lines.push((Label::Warning, format!("{command} could not be tried: {error:#}"))),
            Ok(binaries) if binaries.is_empty() => fine.push(command),
            Ok(binaries) => {
                for binary in binaries {
                    going_round.entry(binary).or_default().push(command.clone());
                }
            }
        }
    }
    for (binary, commands) in going_round {
        lines.push((
            label,
            format!(
                "{} would run {} unguarded. To put tfguard last in each profile, run:\n  tfguard install --yes",
                commands.join(", "),
                binary.display()
            ),
        ));
    }
    if !fine.is_empty() {
        lines.insert(
            0,
            (
                Label::Fine,
                format!("nothing goes round the guard in {}", fine.join(", ")),
            ),
        );
    }
    Ok(lines)
}

/// Under WSL, Windows' own programs are on PATH too, and no shim stands in front of them.
fn windows_binaries() -> impl Iterator<Item = String> {
    let found = SHIM_NAMES
        .into_iter()
        .filter_map(|name| on_path(&format!("{name}.exe")).next());
    found.map(|path| {
        format!(
            "{} is a Windows program, which tfguard cannot guard. Use the Linux build",
            path.display()
        )
    })
}

fn outside_shells(host: Host, installation: &Installation) -> Result<Option<String>> {
    let context = host.context;
    let binaries = bypasses::unwrapped_binaries(context, installation)?;
    let command = |binary: &PathBuf| {
        if is_homebrews(binary) {
            let shims = install::default_directory(host);
            return format!(
                "\n  # Homebrew owns {}, so put {} first on their PATH.",
                binary.display(),
                shims.display()
            );
        }
        let is_writable = binary
            .parent()
            .is_some_and(|directory| access(directory, AccessFlags::W_OK).is_ok());
        let tfguard = match context.program() {
            Ok(own) if !is_writable => format!("sudo {}", shell_word(own)),
            _ => "tfguard".to_owned(),
        };
        format!("\n  {tfguard} install --wrap {}", shell_word(binary))
    };
    let commands: String = binaries.iter().map(command).collect();
    Ok((!binaries.is_empty()).then(|| {
        format!("cron, an IDE and whatever else reads no profile stay unguarded. To cover them too:{commands}")
    }))
}

fn shim(host: Host, name: &str, installation: &Installation) -> Result<String> {
    let context = host.context;
    let (binary, own, found) = (
        Binary::named(context, name)?,
        context.program()?,
        Vec::from_iter(on_path(name)),
    );
    let is_guarded = |path: &Path| installation.guards(path, own);
    let Some(first) = found.first() else {
        bail!(Failure::new(format!("there is no {name} shim on PATH")).hint("run `tfguard install`"))
    };
    if !is_guarded(first) {
        let on_path = found
            .iter()
            .find(|path| is_guarded(path))
            .and_then(|path| path.parent());
        let installed = installation
            .directories
            .iter()
            .find(|directory| directory.join(name).exists());
        match on_path.or(installed.map(|directory| directory.as_path())) {
            Some(shims) => bail!(
                Failure::new(format!(
                    "{name} is not guarded: {} comes first on PATH, not the shim",
                    first.display()
                ))
                .hint(format!(
                    "Run this, and put it last in your profile:\n  {}",
                    sh_line(shims)
                ))
            ),
            None => bail!(
                Failure::new(format!(
                    "{name} is not guarded: {} is first on PATH, and there is no shim",
                    first.display()
                ))
                .hint("run `tfguard install`")
            ),
        }
    }
    let root = Workdir::read(binary, Path::new("."), None, Flags::default())?;
    Ok(format!(
        "{name} is guarded by {}, and runs {} at {}",
        first.display(),
        host.runner.release(&root)?.product(),
        root.binary.path.display()
    )
    .to_string())
}

/// Says whether the schema cache is in use. Going without it is not a problem. Returns `None` outside a root module.
fn schema_cache(host: Host) -> Option<String> {
    let root = Terraform::default()
        .plain_root(host)
        .ok()
        .filter(|root| discover::has_configuration(&root.directory))?;
    Some(match relay::explain(host.store, &root) {
        Ok(providers) => format!("the provider relay and its schema cache are in use here, for {providers}"),
        Err(reason) => format!("the provider relay and its schema cache are not in use here: {reason:#}"),
    })
}

fn wrapped(path: &Path, installation: &Installation) -> Result<String> {
    let again = format!("tfguard install --wrap {}", shell_word(path));
    ensure!(
        path.exists(),
        Failure::new(format!("{} was wrapped, but is gone", path.display()))
            .hint(format!("once it is back, run `{again}`"))
    );
    ensure!(
        installation.still_wraps(path),
        Failure::new(format!("{} has been replaced by an unguarded binary", path.display()))
            .hint(format!("run `{again}`"))
    );
    ensure!(
        wrapped_path(path).exists(),
        "the real binary behind {} is gone",
        path.display()
    );
    // Callers such as Nebari keep each version in a directory of its own, so an upgrade appears beside the old one.
    let versions = path.parent().filter(|parent| {
        parent.file_name().is_some_and(|name| {
            name.to_string_lossy().contains(|c: char| c.is_ascii_digit()) && name.to_string_lossy().contains('.')
        })
    });
    let siblings = versions
        .and_then(Path::parent)
        .into_iter()
        .flat_map(files::entries)
        .filter_map(|version| Some(version.join(path.file_name()?)));
    let unguarded: Vec<String> = siblings
        .filter(|other| other.is_file() && !installation.still_wraps(other))
        .map(|other| other.display().to_string())
        .collect();
    ensure!(
        unguarded.is_empty(),
        Failure::new(format!(
            "another version beside {} is unguarded: {}",
            path.display(),
            some_of(unguarded, 3)
        ))
        .hint("run `tfguard install --wrap` on it")
    );
    Ok(format!("{} is guarded in place", path.display()))
}

fn policy(context: &Context) -> Result<String> {
    ensure!(
        !context.is_switched_off(),
        "TFGUARD_OFF=1 is set, so nothing is guarded"
    );
    let here = roots::policy_directory_here(context)?;
    let Rules { policy, overrides } = with_known_ids(policy_files::load(context, &here)?)?;
    for rule in &policy.rules {
        if let Some(Snapshot::Program(program)) = &rule.snapshot {
            snapshot_program::locate(program).with_context(|| format!("the snapshot at {} cannot run", rule.place))?;
        }
    }
    Ok(headline::policy(&policy, &overrides))
}

/// Returns a warning for each rule that matches nothing. That is not a problem, as a rule may be written before its
/// resources exist.
fn idle_rules(host: Host) -> Result<Vec<String>> {
    let context = host.context;
    let here = context.cwd()?;
    let policy = policy_files::load(context, here)?.policy;
    if policy.rules.is_empty() && policy.watches.is_empty() {
        return Ok(Vec::new());
    }
    let top = git::top(here).unwrap_or(here);
    let mut inventory = declarations_under(top);
    if discover::is_initialised(here) {
        // If the state cannot be read, the check goes on with the configuration alone.
        inventory.stored = stored_addresses(host).unwrap_or_default();
    }
    let idle = coverage::idle_protections(&policy, &inventory);
    let describe = |(place, selector): (&str, &Selector)| {
        if coverage::holds_through_a_move(selector, &inventory) {
            format!(
                "the rule at {place} protects `{}`, which has moved. The rule only holds while the moved block stays, so add the new address to it",
                selector.text
            )
        } else {
            format!(
                "the rule at {place} protects `{}`, which matches nothing in {}",
                selector.text,
                top.display()
            )
        }
    };
    Ok(idle.into_iter().map(describe).collect())
}

fn stored_addresses(host: Host) -> Result<Vec<Address>> {
    let state = host
        .runner
        .pull(&Terraform::default().plain_root(host)?)?
        .context("there is no state")?;
    Ok(state.document()?.addresses()?.into_iter().collect())
}
