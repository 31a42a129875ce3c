//! For `doctor`: the states that tfguard knows of, and the policy's patterns that match none of them.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::model::some_of;
use crate::platform::git;
use crate::policy::policy_files;
use crate::terraform::{Flags, Host, Location, Terraform, Workdir, discover};

const MOST_NAMES: usize = 5;

pub fn state_here(host: Host) -> Option<String> {
    let root = Terraform::default().plain_root(host).ok()?;
    (discover::has_configuration(&root.directory) && discover::is_initialised(&root.directory))
        .then(|| format!("the state here is called `{}`", root.location))
}

pub fn idle(host: Host) -> Result<Vec<String>> {
    let here = host.context.cwd()?;
    let policy = policy_files::load(host.context, here)?.policy;
    let rules = policy.rules.iter().map(|rule| (&rule.place, &rule.scope));
    let scopes: Vec<_> = rules
        .chain(
            policy
                .approved
                .iter()
                .map(|approval| (&approval.place, &approval.scope)),
        )
        .collect();
    if scopes.iter().all(|(_, scope)| scope.idle_patterns(&[]).is_empty()) {
        return Ok(Vec::new());
    }
    let known: Vec<_> = known_states(host, git::top(here).unwrap_or(here))?
        .iter()
        .map(Location::state_name)
        .collect();
    let names = some_of(
        known
            .iter()
            .filter_map(|state| state.name.as_ref())
            .unique()
            .map(|name| format!("`{name}`")),
        MOST_NAMES,
    );
    let names = if names.is_empty() { "none".into() } else { names };
    let warnings = scopes
        .iter()
        .flat_map(|(place, scope)| scope.idle_patterns(&known).into_iter().map(move |idle| (place, idle)));
    Ok(warnings
        .map(|(place, (key, pattern))| {
            format!("{place} has {key} = \"{pattern}\", which matches no state that tfguard knows of. It knows {names}")
        })
        .collect())
}

/// Returns the states of the roots below `top`, and the states that tfguard has records of in its store.
fn known_states(host: Host, top: &Path) -> Result<Vec<Location>> {
    let (own, mut known) = (Terraform::default().plain_root(host)?, Vec::new());
    for directory in discover::configurations_under(top) {
        let Ok(root) = Workdir::read(own.binary.clone(), &directory, None, Flags::default()) else {
            continue;
        };
        match discover::declared_backend(&directory).filter(|backend| root.backend.is_none() && !backend.is_local()) {
            Some(backend) => known.push(backend.location("default", &|_| None, |_| None)),
            None => {
                // Listing a remote backend's workspaces takes a run of Terraform, so only do it for the current
                // directory.
                let is_listed = root.local_state.is_some() || root.directory == own.directory;
                let workspaces = is_listed
                    .then(|| host.runner.workspaces(&root).ok())
                    .flatten()
                    .unwrap_or_default();
                known.push(root.location.clone());
                known.extend(
                    workspaces
                        .into_iter()
                        .filter_map(|name| Some(root.with_workspace(Some(name)).ok()?.location)),
                );
            }
        }
    }
    let recorded = host
        .store
        .refusals()
        .into_iter()
        .map(|refusal| refusal.root)
        .chain(host.store.backups().0.into_iter().map(|backup| backup.root));
    Ok(known
        .into_iter()
        .chain(host.store.applied_states())
        .chain(recorded.map(|root| root.location))
        .collect())
}
