//! How several policy files combine.
//!
//! The file nearest to the root module decides. A file with `locked = true`, together with what it includes, is also a
//! *floor*: a plan has to satisfy both the merged policy and that floor on its own, so no other file can ask for less.

use std::num::NonZeroUsize;
use std::rc::Rc;

use itertools::Itertools;

use crate::core::{Environment, Mode, Policy, Rule, Strictness};
use crate::model::wildcard_match;
use crate::policy::file::PolicyFile;

const DEFAULT_KEEP: usize = 20;

/// A policy file, with the files that it includes. Several files may include the same file.
#[derive(Debug)]
pub struct Included {
    pub file: PolicyFile,
    pub includes: Vec<Rc<Included>>,
}

impl From<PolicyFile> for Rc<Included> {
    fn from(file: PolicyFile) -> Self {
        Rc::new(Included {
            file,
            includes: Vec::new(),
        })
    }
}

impl Included {
    pub fn locked_files(self: &Rc<Self>) -> Vec<Rc<Self>> {
        in_order(std::slice::from_ref(self))
            .into_iter()
            .filter(|entry| entry.file.is_locked)
            .cloned()
            .collect()
    }
}

/// Lists each file once, before the files that it includes.
fn in_order(files: &[Rc<Included>]) -> Vec<&Rc<Included>> {
    let (mut found, mut waiting) = (Vec::new(), Vec::from_iter(files.iter().rev()));
    while let Some(next) = waiting.pop() {
        if !found.iter().any(|earlier: &&Rc<Included>| Rc::ptr_eq(earlier, next)) {
            found.push(next);
            waiting.extend(next.includes.iter().rev());
        }
    }
    found
}

/// Merges the files, which come nearest first, into one policy.
pub fn merge(files: Vec<impl Into<Rc<Included>>>) -> Policy {
    let files: Vec<Rc<Included>> = files.into_iter().map(Into::into).collect();
    let all = in_order(&files);
    let (mut policy, mut automatic) = (nearest_wins(&all, &[]), Vec::new());
    for locked in all.iter().filter(|entry| entry.file.is_locked) {
        let its_files = in_order(std::slice::from_ref(locked));
        let floor = nearest_wins(&its_files, &policy.environments);
        add_floor(&mut policy, floor, &format!("{} is locked", locked.file.name));
        automatic.push(its_files.iter().find_map(|entry| entry.file.backup.automatic));
    }
    // If any file is locked, only the locked files decide on automatic backups. Another file may not even switch them
    // on, because a team may have switched them off so that no state touches the disk.
    if !automatic.is_empty() {
        policy.automatic_backups = automatic.contains(&Some(true)) || !automatic.contains(&Some(false));
    }
    policy
}

/// Makes the policy ask for at least as much as `floor`. An approval that `floor` does not have stops counting, and
/// `why` is the reason that the user is given for that.
pub fn add_floor(policy: &mut Policy, floor: Policy, why: &str) {
    if !floor.is_quiet() {
        policy.profile = Some(Strictness::Strict);
    }
    policy.keep_backups = policy.keep_backups.max(floor.keep_backups);
    for approval in &mut policy.approved {
        if !floor
            .approved
            .iter()
            .any(|own| own.is_the_same(approval) && own.locked_out_by.is_none())
        {
            approval.locked_out_by = Some(why.to_owned());
        }
    }
    keep_environments(policy, floor.mode, floor.environments);
    policy.team_remote = floor.team_remote.or(policy.team_remote.take());
    policy.floors.extend(floor.floors.into_iter().chain([floor.rules]));
}

/// Adds these environments to the policy's own. `mode` is that of the policy they come from: if it enforces, then the
/// whole of `policy` enforces too.
pub fn keep_environments(policy: &mut Policy, mode: Mode, environments: Vec<Environment>) {
    if mode == Mode::Enforce {
        policy.mode = mode;
    }
    for environment in environments {
        if !policy.environments.contains(&environment) {
            policy.environments.push(environment);
        }
    }
}

/// Merges the files, taking each setting from the first file that has it. `others` are further environments that a rule
/// may name although these files do not declare them.
fn nearest_wins(entries: &[&Rc<Included>], others: &[Environment]) -> Policy {
    let files = || entries.iter().map(|entry| &entry.file);
    let environments = files()
        .flat_map(|file| file.environments.clone())
        .unique_by(|table| table.name.clone())
        .collect_vec();
    let with_its_states = |mut rule: Rule| {
        let known = environments.iter().chain(others).unique_by(|table| &table.name);
        let named = known.filter(|table| {
            rule.scope
                .environments
                .iter()
                .any(|name| wildcard_match(name, &table.name))
        });
        rule.scope.states_of_environments = named.flat_map(|table| table.states.clone()).collect();
        rule
    };
    let written = files().flat_map(|file| file.rules.clone()).map(with_its_states);
    let rules = written
        .chain(environments.iter().flat_map(|table| table.rules(&environments)))
        .collect();
    Policy {
        files: files().map(|file| file.name.clone()).collect(),
        locked_files: files()
            .filter(|file| file.is_locked)
            .map(|file| file.name.clone())
            .collect(),
        mode: files().find_map(|file| file.mode).unwrap_or_default(),
        profile: files().find_map(|file| file.profile),
        watches: files().flat_map(|file| file.watches.clone()).collect(),
        keep_backups: files()
            .find_map(|file| file.backup.keep)
            .map_or(DEFAULT_KEEP, NonZeroUsize::get),
        reports_plans: files().find_map(|file| file.plan.report),
        plan_parallelism: files().find_map(|file| file.plan.parallelism),
        team_remote: files().find_map(|file| Some(file.team.as_ref()?.remote.clone())),
        automatic_backups: files().find_map(|file| file.backup.automatic).unwrap_or(true),
        approved: files().flat_map(|file| file.approved.clone()).collect(),
        approved_list: files().find_map(|file| file.approved_list.clone()),
        rules,
        environments,
        floors: Vec::new(),
    }
}

impl Default for Policy {
    fn default() -> Self {
        merge(Vec::<PolicyFile>::new())
    }
}
