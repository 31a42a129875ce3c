//! `tfguard install`: the shims and PATH, or a binary guarded in place.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use fs_err as fs;
use itertools::Itertools;

use crate::model::Failure;
use crate::setup::installation::{
    Installation, SHIM_NAMES, copy_self_to, is_a_build_of_ours, is_homebrews, is_our_link,
};
use crate::setup::profile::{self, ShellProfile, sh_line};
use crate::terraform::{Host, is_set_aside, is_tfguard, on_path, wrapped_path};

pub fn run(host: Host, directory: Option<PathBuf>, to_wrap: &[PathBuf], yes: bool) -> Result<u8> {
    let (context, store) = (host.context, host.store);
    let mut installation = Installation::load(store)?;
    // Wrapped paths hold copies of tfguard, so refresh them in case tfguard has been upgraded.
    for path in installation
        .wrapped
        .keys()
        .filter(|path| installation.still_wraps(path))
        .cloned()
        .collect::<Vec<_>>()
    {
        installation.wrapped.insert(path.clone(), copy_self_to(context, &path)?);
    }
    installation.save(store)?;
    // Skip the real binaries that an earlier `--wrap` set aside, which a shell wildcard also matches.
    for path in to_wrap.iter().filter(|path| !is_set_aside(path)) {
        wrap(host, path, &mut installation)?;
        installation.save(store)?;
    }
    if to_wrap.is_empty() || directory.is_some() {
        let directory = std::path::absolute(directory.unwrap_or_else(|| default_directory(host)))?;
        link_shims(host, &directory, &mut installation)?;
        installation.save(store)?;
        set_up_path(host, &directory, yes, &mut installation)?;
        installation.save(store)?;
    }
    host.tell("To give a repository a policy for your team, run this in it: tfguard init")?;
    Ok(0)
}

/// The shims go into the store, unless its path has a space, which would break an unquoted `$(which terraform)`.
pub fn default_directory(host: Host) -> PathBuf {
    let has_a_space = |path: &Path| path.to_string_lossy().contains(' ');
    let usual = host.context.usual_data_directory();
    let instead = usual.filter(|usual| has_a_space(&host.store.home) && !has_a_space(usual));
    instead.unwrap_or_else(|| host.store.home.clone()).join("bin")
}

fn link_shims(host: Host, directory: &Path, installation: &mut Installation) -> Result<()> {
    let context = host.context;
    let own = context.program()?;
    // Link `tofu` only if OpenTofu is installed, since a shim with nothing behind it misleads tools that prefer it.
    let is_wanted = |name: &&str| *name == "terraform" || on_path(name).any(|path| !is_tfguard(&path, own));
    let names: Vec<&str> = SHIM_NAMES.into_iter().filter(is_wanted).collect();
    ensure!(
        !directory.to_string_lossy().contains([':', '\n']),
        Failure::new(format!("{} cannot be put on PATH", directory.display())).hint("choose another --dir")
    );
    for link in names.iter().map(|name| directory.join(name)) {
        let is_free = link.symlink_metadata().is_err() || is_our_link(&link);
        ensure!(
            is_free,
            Failure::new(format!("{} is already there, and is left alone", link.display()))
                .hint("Choose another --dir, or guard it in place with --wrap")
        );
    }
    fs::create_dir_all(directory)?;
    let program = directory.join("tfguard");
    if program.canonicalize().ok() != own.canonicalize().ok() {
        ensure!(
            program.symlink_metadata().is_err() || is_our_link(&program) || is_a_build_of_ours(&program),
            Failure::new(format!(
                "{} is already there, is not tfguard, and is left alone",
                program.display()
            ))
            .hint("Choose another --dir")
        );
        if own.ends_with("usr/bin/tfguard") {
            // Link to this file, since a package manager upgrades it and a copy would go out of date.
            fs::remove_file(&program).ok();
            symlink(own, &program).with_context(|| format!("cannot create {}", program.display()))?;
        } else {
            copy_self_to(context, &program)?;
        }
        installation.copies.insert(program);
    }
    installation.directories.insert(directory.to_owned());
    for link in names
        .iter()
        .map(|name| directory.join(name))
        .filter(|link| !is_our_link(link))
    {
        symlink("tfguard", &link).with_context(|| format!("cannot create {}", link.display()))?;
    }
    host.tell(format!(
        "Installed tfguard, {} in {}",
        names.join(", "),
        directory.display()
    ))
}

fn set_up_path(host: Host, directory: &Path, yes: bool, installation: &mut Installation) -> Result<()> {
    let context = host.context;
    let is_first = Vec::from_iter(on_path("terraform"))
        .first()
        .is_some_and(|first| first.parent() == Some(directory));
    let profiles = profile::all(context, directory);
    let by_hand = format!("Put it first on PATH:\n  {}", sh_line(directory));
    let knows_the_shell = profile::own_shell(context).is_some();
    // A CI job names no shell and sets PATH itself, so its profiles are only edited with --yes.
    let Some(own) = profiles.first().filter(|_| knows_the_shell || yes) else {
        return if is_first { Ok(()) } else { host.tell(&by_hand) };
    };
    let names = profiles.iter().map(|profile| profile.path.display()).join(", ");
    if !yes && !profiles.iter().all(ShellProfile::is_set_up) && !host.agrees(format!("Add it to PATH in {names}?"))? {
        return host.tell(format!(
            "No profile was changed. Pass --yes, or add this to the end of {} and of your login profile:\n  {}",
            own.path.display(),
            own.line
        ));
    }
    for profile in &profiles {
        let is_new = !profile.path.exists();
        // A profile that a tool manages may be read-only, so go on with the others if one fails.
        match profile.add() {
            Ok(()) => {
                installation.profiles.insert(profile.path.clone());
                installation.new_profiles.extend(is_new.then(|| profile.path.clone()));
                host.tell(format!("{} puts it on PATH.", profile.path.display()))?;
            }
            Err(error) => host.tell(format!("{error:#}. Add this to its end yourself:\n  {}", profile.line))?,
        }
    }
    if !knows_the_shell {
        host.tell(format!("Your own shell may read none of these. {by_hand}"))?;
    }
    host.tell("Open a new shell, then run: tfguard doctor")
}

/// Replaces a binary with a copy of tfguard. A symlink would not do, since an upgrade that writes to the path would
/// follow it and overwrite tfguard itself.
fn wrap(host: Host, path: &Path, installation: &mut Installation) -> Result<()> {
    let context = host.context;
    let path = std::path::absolute(path)?;
    which::which(&path).with_context(|| format!("{} is not an executable file", path.display()))?;
    ensure!(
        !is_homebrews(&path),
        Failure::new(format!(
            "{} is Homebrew's link, which its upgrades need",
            path.display()
        ))
        .hint("Put tfguard's shims first on the caller's PATH instead")
    );
    let original = wrapped_path(&path);
    if !installation.still_wraps(&path) {
        let is_ours = is_tfguard(&path, context.program()?);
        ensure!(!is_ours || original.exists(), "{} is tfguard itself", path.display());
        if !is_ours {
            // Link or copy the real binary instead of moving it, so that there is a binary at the path at every moment.
            fs::remove_file(&original).ok();
            let kept = fs::read_link(&path).map_or_else(
                |_| fs::hard_link(&path, &original).or_else(|_| fs::copy(&path, &original).map(drop)),
                |target| symlink(target, &original),
            );
            kept.with_context(|| format!("cannot write {}", original.display()))?;
        }
        installation.wrapped.insert(path.clone(), copy_self_to(context, &path)?);
    }
    host.tell(format!(
        "{} is guarded; the real binary is {}",
        path.display(),
        original.display()
    ))
}
