//! For `doctor`: the states that tfguard knows of, and where the policy's patterns and environments do not fit them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::core::{Environment, Level, Policy, Scope, StateName};
use crate::detect::unseen_accounts;
use crate::model::some_of;
use crate::platform::git;
use crate::policy::policy_files;
use crate::setup::proposal;
use crate::terraform::{Flags, Host, Location, Terraform, Workdir, discover};

const MOST_NAMES: usize = 5;

pub fn state_here(host: Host) -> Option<String> {
    let root = Terraform::default().plain_root(host).ok()?;
    let (policy, state) = (policy_files::of(&root).unwrap_or_default().policy, root.state_name());
    let environments: String = policy.environments_of(&state).map(membership).collect();
    (discover::has_configuration(&root.directory) && discover::is_initialised(&root.directory))
        .then(|| format!("the state here is called `{}`{environments}", root.location))
}

/// Returns the sentence that says that the state is in this environment, with the keys that guard it.
fn membership(environment: &Environment) -> String {
    let keys = [
        ("`branch`", !environment.branches.is_empty()),
        ("`appliers`", environment.appliers.is_some()),
        ("`account`", !environment.accounts.is_empty()),
        ("`level = \"protected\"`", environment.level == Some(Level::Protected)),
    ];
    match keys.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).join(", ") {
        none if none.is_empty() => format!(". It is in {}", environment.name),
        keys => format!(". It is in {}, which is guarded by {keys}", environment.name),
    }
}

pub fn idle(host: Host) -> Result<Vec<String>> {
    let here = host.context.cwd()?;
    let policy = policy_files::load(host.context, here)?.policy;
    let rules = policy.rules.iter().map(|rule| (&rule.place, &rule.scope));
    let tables = policy.environments.iter().map(|table| {
        (
            &table.place,
            Scope {
                states: table.states.clone(),
                ..Scope::default()
            },
        )
    });
    let tables = tables.collect_vec();
    let mut warnings = (policy.rules_without_their_environment())
        .map(|(rule, name)| {
            format!(
                "{} has environment = \"{name}\", and the policy has no such environment",
                rule.place
            )
        })
        .collect_vec();
    let scopes: Vec<_> = rules
        .chain(tables.iter().map(|(place, scope)| (*place, scope)))
        .chain(
            policy
                .approved
                .iter()
                .map(|approval| (&approval.place, &approval.scope)),
        )
        .collect();
    if scopes.iter().all(|(_, scope)| scope.idle_patterns(&[]).is_empty()) {
        return Ok(warnings);
    }
    let top = git::top(here).unwrap_or(here);
    // A backend file or a Terragrunt unit leads to a state too, though no directory may be connected to it now.
    let proposed = proposal::under(top).into_values().flat_map(|proposal| proposal.states);
    let proposed = proposed.map(|name| StateName {
        name: Some(name),
        ..StateName::default()
    });
    let known = known_states(host, top)?
        .iter()
        .map(Location::state_name)
        .chain(proposed)
        .collect_vec();
    for state in known.iter().unique_by(|state| &state.name) {
        let names = policy
            .environments_of(state)
            .map(|table| &table.name)
            .unique()
            .collect_vec();
        if let (Some(state), [_, _, ..]) = (&state.name, &names[..]) {
            warnings.push(format!(
                "the state `{state}` is in {}, so a run has to satisfy each",
                names.iter().join(" and ")
            ));
        }
    }
    warnings.extend(unchecked_accounts(host, top, &policy)?);
    let names = some_of(
        known
            .iter()
            .filter_map(|state| state.name.as_ref())
            .unique()
            .map(|name| format!("`{name}`")),
        MOST_NAMES,
    );
    let names = if names.is_empty() { "none".into() } else { names };
    let idle = scopes
        .iter()
        .flat_map(|(place, scope)| scope.idle_patterns(&known).into_iter().map(move |idle| (place, idle)));
    warnings.extend(idle.map(|(place, (key, pattern))| {
        format!("{place} has {key} = \"{pattern}\", which matches no state that tfguard knows of. It knows {names}")
    }));
    Ok(warnings)
}

/// Names the roots in which an environment's `account` cannot be checked, with the cause.
fn unchecked_accounts(host: Host, top: &Path, policy: &Policy) -> Result<Vec<String>> {
    let tables = policy
        .environments
        .iter()
        .filter(|table| !table.accounts.is_empty())
        .collect_vec();
    let (own, mut gaps) = (
        Terraform::default().plain_root(host)?,
        BTreeMap::<_, Vec<String>>::new(),
    );
    let directories = discover::configurations_under(top).filter(|_| !tables.is_empty());
    for root in
        directories.filter_map(|directory| Workdir::read(own.binary.clone(), &directory, None, Flags::default()).ok())
    {
        let has_it = |table: &&Environment| {
            table.holds(&root.state_name())
                || table
                    .var_files
                    .iter()
                    .chain(&table.backend_config)
                    .any(|file| root.home().join(file).is_file())
        };
        for why in tables
            .iter()
            .any(has_it)
            .then(|| unseen_accounts(&root))
            .into_iter()
            .flatten()
        {
            gaps.entry(why).or_default().push(
                Path::new(".")
                    .join(root.home().strip_prefix(top)?)
                    .display()
                    .to_string(),
            );
        }
    }
    let warning = |(why, roots): (_, Vec<String>)| {
        format!(
            "`account` cannot always be checked in {}, because {why}",
            some_of(roots, MOST_NAMES)
        )
    };
    Ok(gaps.into_iter().map(warning).collect())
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
