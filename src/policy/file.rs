//! The syntax of `.tfguard.toml`. The comments on its tables and their keys become `docs/reference/policy-keys.md`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use crate::core::{
    Applier, Approval, Assignment, Effect, Environment, Level, Mode, OwnWatch, Program, Rule, Scope, Selector,
    Snapshot, Strictness, Tier, Watch, Way, plan_id_in,
};
use crate::model::Failure;

/// The keys that must come before any table.
/// Reports suggest them, and at the end of a file TOML puts them in its last table.
const TOP_KEYS: [&str; 5] = ["approved", "profile", "mode", "include", "locked"];

#[derive(Debug)]
pub struct PolicyFile {
    pub name: String,
    pub is_locked: bool,
    /// The paths in `include` as they are written, each with its `file:line`.
    pub includes: Vec<(String, String)>,
    pub mode: Option<Mode>,
    pub profile: Option<Strictness>,
    pub watches: Vec<OwnWatch>,
    pub approved: Vec<Approval>,
    /// The `file:line` of the `approved` key, if the file has one.
    pub approved_list: Option<String>,
    pub rules: Vec<Rule>,
    pub environments: Vec<Environment>,
    pub backup: BackupTable,
    pub plan: PlanTable,
    pub team: Option<TeamTable>,
}

/// The top of the file
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    /// `true` keeps other policy files from asking for less than this one.
    locked: bool,
    /// Other policy files to read, relative to this one. This file's own settings win.
    include: Vec<Spanned<String>>,
    /// `enforce` is the default. `warn` reports and backs up, but stops only what a rule forbids.
    mode: Option<Mode>,
    /// The plans that were approved in review. Each is a plan id, or a table with the keys below.
    approved: Option<Spanned<Vec<Spanned<toml::Value>>>>,
    /// `strict` is the default. `quiet` lets disposable objects pass.
    profile: Option<Strictness>,
    /// The rules, of which the first that matches decides.
    rule: Vec<Spanned<RuleTable>>,
    /// Harmful updates that tfguard does not know by itself.
    watch: Vec<Spanned<Watch>>,
    /// The environments, by their names.
    environment: BTreeMap<Spanned<String>, EnvironmentTable>,
    /// Says which backups are taken and kept.
    backup: BackupTable,
    /// Says how plans are made and shown.
    plan: PlanTable,
    /// Switches the team's record on.
    team: Option<TeamTable>,
}

/// `[environment.NAME]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvironmentTable {
    /// One pattern or several for the names of the environment's states. `*` is a wildcard. This key is required.
    state: Names,
    /// The var-files that a run has to use, relative to each root module.
    var_files: Option<Names>,
    /// The backend files with which `check --environment` runs `init`, relative to each root module.
    backend_config: Option<Names>,
    /// The workspace that `check --environment` selects.
    workspace: Option<String>,
    /// The AWS account, Google project, Azure subscription or kube context that a run may reach, or a list.
    account: Option<Names>,
    /// The branch whose clean, pushed commits may be applied, or a list.
    branch: Option<Names>,
    /// Who may apply, out of `ci`, `person` and `agent`. By default, anybody may.
    appliers: Option<Vec<Applier>>,
    /// `protected` asks for more than usual, and `disposable` for less.
    level: Option<Level>,
}

/// `[[rule]]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    /// The selectors of the objects. A rule may leave this out if its `actions` are all about the whole run, as `stale`
    /// is.
    #[serde(rename = "match")]
    selectors: Option<Vec<Spanned<String>>>,
    /// The effects that the rule is about. The default is `delete`, `replace`, `lose`, `unknown`, `orphan`, and a
    /// `revert` that lowers capacity. To be asked about a routine effect, name it and give a `tier`.
    actions: Option<Vec<Effect>>,
    /// Keeps the rule to one workspace or several. `*` is a wildcard.
    workspace: Option<Spanned<Names>>,
    /// Keeps the rule to the states with such names.
    state: Option<Names>,
    /// Keeps the rule to the environments with such names.
    environment: Option<Names>,
    /// `critical` and `guarded` objects need consent, and `routine` ones do not.
    tier: Option<Tier>,
    /// The ways of giving consent that stay open, out of `confirm`, `env` and `backup`. An empty list forbids the
    /// change. With this key or `override_env`, even a routine object needs consent.
    accept: Option<Vec<Way>>,
    /// An assignment, `NAME=value`, that opens the `env` way in place of `TFGUARD_ALLOW`.
    override_env: Option<Assignment>,
    /// A text that the refusal shows.
    message: Option<String>,
    /// `true` takes a cloud snapshot first. A list runs your own program, with its arguments.
    snapshot: Option<SnapshotValue>,
    /// The ids of the watches to silence for these objects.
    #[serde(default)]
    ignore: Vec<String>,
}

/// An entry of `approved`
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a plan id, or a table with `id`, `until`, `state` and `workspace`"
)]
struct ApprovalTable {
    /// The plan id.
    id: String,
    /// The last day on which the approval holds, in UTC.
    until: Option<toml::Value>,
    /// Keeps the approval to one workspace or several.
    workspace: Option<Names>,
    /// Keeps the approval to the states with such names.
    state: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, or a list of a program and its arguments")]
enum SnapshotValue {
    Switch(bool),
    Words(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name, or a list of them")]
enum Names {
    One(String),
    Several(Vec<String>),
}

/// `[backup]`
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackupTable {
    /// How many backups to keep for each state. The default is 20.
    pub keep: Option<NonZeroUsize>,
    /// `false` keeps the state off the disk unless you run `tfguard backup`. That rules out `fix` and the rendering of
    /// Helm charts.
    pub automatic: Option<bool>,
}

/// `[plan]`
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanTable {
    /// By default, a plan ends with tfguard's summary only at a terminal. `true` gives it anywhere, and `false`
    /// nowhere.
    pub report: Option<bool>,
    /// How many objects a plan refreshes at a time. The apply keeps Terraform's own number.
    pub parallelism: Option<std::num::NonZeroU16>,
}

/// `[team]`
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeamTable {
    /// The git remote that keeps the team's record. A locked file's remote wins.
    pub remote: String,
}

/// Turns an offset into `file:line`.
struct Lines<'a> {
    file: &'a str,
    ends: Vec<usize>,
}

impl Names {
    fn all(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        }
    }
}

impl Lines<'_> {
    fn at(&self, offset: usize) -> String {
        format!("{}:{}", self.file, self.ends.partition_point(|&end| end < offset) + 1)
    }
}

pub fn parse(name: &str, text: &str) -> Result<PolicyFile> {
    let lines = Lines {
        file: name,
        ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
    };
    let document: Document = toml::from_str(text).map_err(|error| {
        let is_misplaced = |key: &&str| error.message().starts_with(&format!("unknown field `{key}`"));
        let fault = TOP_KEYS
            .into_iter()
            .find(is_misplaced)
            .map_or(error.message().to_owned(), |key| {
                format!("`{key}` has to stand above the file's first table, such as `[[rule]]`")
            });
        anyhow!("{}: {fault}", lines.at(error.span().map_or(0, |span| span.start)))
    })?;
    let rules = document
        .rule
        .into_iter()
        .map(|table| rule(table, &lines))
        .collect::<Result<_>>()?;
    let approved_list = document.approved.as_ref().map(|list| lines.at(list.span().start));
    let approved = document
        .approved
        .into_iter()
        .flat_map(Spanned::into_inner)
        .map(|entry| approval(entry, &lines))
        .collect::<Result<_>>()?;
    let watches = document
        .watch
        .into_iter()
        .map(|table| own_watch(table, &lines))
        .collect::<Result<_>>()?;
    let environments = (document.environment.into_iter())
        .sorted_by_key(|(name, _)| name.span().start)
        .map(|(name, table)| environment(name, table, &lines))
        .collect::<Result<_>>()?;
    let includes = document
        .include
        .into_iter()
        .map(|path| (path.get_ref().clone(), lines.at(path.span().start)));
    Ok(PolicyFile {
        name: name.to_owned(),
        is_locked: document.locked,
        includes: includes.collect(),
        mode: document.mode,
        profile: document.profile,
        watches,
        approved,
        approved_list,
        rules,
        environments,
        backup: document.backup,
        plan: document.plan,
        team: document.team,
    })
}

fn environment(name: Spanned<String>, table: EnvironmentTable, lines: &Lines) -> Result<Environment> {
    let place = lines.at(name.span().start);
    let list = |key: &str, names: Option<Names>| not_empty(key, names, &place);
    Ok(Environment {
        name: name.into_inner(),
        states: state_patterns(Some(table.state), &place)?,
        var_files: table.var_files.map(Names::all).unwrap_or_default(),
        backend_config: table.backend_config.map(Names::all).unwrap_or_default(),
        workspace: table.workspace,
        accounts: list("account", table.account)?,
        branches: list("branch", table.branch)?,
        appliers: table.appliers,
        level: table.level,
        place,
    })
}

/// Returns the names, or none if the key is left out. An empty list would look like a limit, and set none.
fn not_empty(key: &str, stated: Option<Names>, at: &str) -> Result<Vec<String>> {
    let names = stated.map(Names::all);
    let is_void = names
        .as_ref()
        .is_some_and(|names| names.is_empty() || names.iter().any(|name| name.trim().is_empty()));
    ensure!(!is_void, "{at}: `{key}` is empty, so it can match nothing");
    Ok(names.unwrap_or_default())
}

fn rule(table: Spanned<RuleTable>, lines: &Lines) -> Result<Rule> {
    let place = lines.at(table.span().start);
    let table = table.into_inner();
    let mut selectors = Vec::new();
    let is_for_the_run = table
        .actions
        .as_ref()
        .is_some_and(|actions| actions.iter().all(|effect| effect.is_of_the_situation()));
    let everything = is_for_the_run.then(|| vec![Spanned::new(0..0, "*".to_owned())]);
    for list in table
        .selectors
        .or(everything)
        .with_context(|| format!("{place}: missing field `match`"))?
    {
        let parsed = Selector::parse_list(list.get_ref());
        selectors.extend(parsed.map_err(|error| anyhow!("{}: {error}", lines.at(list.span().start)))?);
    }
    let is_void = selectors.is_empty() || table.actions.as_ref().is_some_and(Vec::is_empty);
    ensure!(
        !is_void,
        "{place}: this rule can match nothing, because `match` or `actions` is empty"
    );
    ensure!(
        selectors.iter().all(|selector| selector.approved_id().is_none()),
        Failure::new(format!(
            "{place}: a rule cannot match a plan id, because that would approve the plan for ever"
        ))
        .hint("Put the id in `approved = [\"ID\"]`, above the file's first table")
    );
    let workspaces = match table.workspace {
        Some(stated) => workspace_patterns(stated.get_ref(), &lines.at(stated.span().start))?,
        None => Vec::new(),
    };
    let snapshot = match &table.snapshot {
        None => None,
        Some(SnapshotValue::Switch(true)) => Some(Snapshot::BuiltIn),
        Some(SnapshotValue::Words(words)) if words.first().is_some_and(|program| !program.is_empty()) => {
            Some(Snapshot::Program(Program {
                program: words[0].clone(),
                arguments: words[1..].to_vec(),
                file: lines.file.to_owned(),
            }))
        }
        Some(_) => bail!("{place}: `snapshot` takes true, or a program and then its arguments"),
    };
    Ok(Rule {
        selectors,
        actions: table.actions,
        scope: Scope {
            workspaces,
            states: state_patterns(table.state, &place)?,
            environments: not_empty("environment", table.environment, &place)?,
            ..Scope::default()
        },
        tier: table.tier,
        accept: table.accept,
        override_env: table.override_env,
        message: table.message,
        snapshot,
        ignore: table.ignore,
        place,
    })
}

fn own_watch(table: Spanned<Watch>, lines: &Lines) -> Result<OwnWatch> {
    let (place, watch) = (lines.at(table.span().start), table.into_inner());
    let selectors = watch
        .validate()
        .and_then(|()| Selector::parse_list(&watch.selectors.join(",")));
    let selectors = selectors.map_err(|error| anyhow!("{place}: {error}"))?;
    let can_match = !selectors.is_empty() && selectors.iter().all(|selector| selector.approved_id().is_none());
    ensure!(can_match, "{place}: `match` has to name the objects to watch");
    Ok(OwnWatch {
        selectors,
        watch,
        place,
    })
}

fn approval(entry: Spanned<toml::Value>, lines: &Lines) -> Result<Approval> {
    let place = lines.at(entry.span().start);
    let table = match entry.into_inner() {
        toml::Value::String(id) => ApprovalTable {
            id,
            until: None,
            workspace: None,
            state: None,
        },
        table => table
            .try_into()
            .map_err(|error: toml::de::Error| anyhow!("{place}: {}", error.message()))?,
    };
    let ApprovalTable {
        id,
        until,
        workspace,
        state,
    } = table;
    ensure!(
        plan_id_in(&id).is_some(),
        "{place}: `{id}` is not a plan id: 12 hexadecimal digits, without `plan:`"
    );
    let date = |until: toml::Value| {
        let text = until.as_str().map_or_else(|| until.to_string(), str::to_owned);
        text.parse()
            .ok()
            .filter(|_| !text.contains(':'))
            .ok_or_else(|| anyhow!("{place}: `until` takes a date, such as 2027-01-31"))
    };
    let until = until.map(date).transpose()?;
    let workspaces = workspace.map_or(Ok(Vec::new()), |stated| workspace_patterns(&stated, &place))?;
    Ok(Approval {
        id,
        until,
        scope: Scope {
            workspaces,
            states: state_patterns(state, &place)?,
            ..Scope::default()
        },
        place,
        locked_out_by: None,
    })
}

/// No workspace's name has a comma or a space in it, so those can only be meant to separate names.
fn workspace_patterns(stated: &Names, at: &str) -> Result<Vec<String>> {
    let list = match stated {
        Names::One(list) => list.clone(),
        Names::Several(lists) => lists.join(","),
    };
    let names = list
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|name| !name.is_empty());
    let patterns: Vec<String> = names.map(str::to_owned).collect();
    ensure!(
        !patterns.is_empty(),
        "{at}: `workspace` is empty, so it can match nothing"
    );
    for pattern in &patterns {
        let is_possible = pattern
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "*-_.~$&+=:@".contains(c));
        ensure!(
            is_possible,
            Failure::new(format!("{at}: no workspace can be called `{pattern}`"))
                .hint("Give names, with * as the only wildcard")
        );
    }
    Ok(patterns)
}

/// A state's name has spaces and commas in it, so each text is one pattern.
fn state_patterns(stated: Option<Names>, at: &str) -> Result<Vec<String>> {
    let patterns = not_empty("state", stated, at)?;
    let checked = |pattern: &String| {
        let pattern = pattern.trim();
        ensure!(
            pattern.contains([' ', '*']),
            Failure::new(format!("{at}: no state can be called `{pattern}`")).hint(format!(
                "A name starts with its backend, as in `s3 bucket/key`. To match a part of it, write \"*{pattern}*\""
            ))
        );
        Ok(pattern.to_owned())
    };
    patterns.iter().map(checked).collect()
}
