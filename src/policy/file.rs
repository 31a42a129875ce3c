//! The syntax of `.tfguard.toml`, and how several files combine.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::selector::{Selector, is_plan_id};
use super::{Assignment, Mode, Policy, Rule, Tier, Way};
use crate::plan::Action;

const DEFAULT_KEEP: usize = 20;

#[derive(Debug)]
pub struct PolicyFile {
    mode: Option<Mode>,
    approved: Vec<String>,
    rules: Vec<Rule>,
    backup: BackupTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    mode: Option<Mode>,
    approved: Vec<Spanned<String>>,
    rule: Vec<Spanned<RuleTable>>,
    backup: BackupTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    #[serde(rename = "match")]
    selectors: Vec<Spanned<String>>,
    actions: Option<Vec<Action>>,
    workspace: Option<Spanned<Workspaces>>,
    tier: Option<Tier>,
    accept: Option<Vec<Way>>,
    override_env: Option<Assignment>,
    message: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a workspace's name, or a list of them")]
enum Workspaces {
    One(String),
    Several(Vec<String>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BackupTable {
    keep: Option<NonZeroUsize>,
    automatic: Option<bool>,
}

/// Turns an offset into `file:line`.
struct Lines<'a> {
    file: &'a str,
    ends: Vec<usize>,
}

impl Lines<'_> {
    fn at(&self, offset: usize) -> String {
        format!("{}:{}", self.file, self.ends.partition_point(|&end| end < offset) + 1)
    }
}

pub fn parse(name: &str, text: &str) -> Result<PolicyFile> {
    let lines = Lines { file: name, ends: text.match_indices('\n').map(|(offset, _)| offset).collect() };
    let document: Document = toml::from_str(text)
        .map_err(|error| anyhow!("{}: {}", lines.at(error.span().map_or(0, |span| span.start)), error.message()))?;
    for id in &document.approved {
        let (at, id) = (lines.at(id.span().start), id.get_ref());
        ensure!(is_plan_id(id), "{at}: `{id}` is not a plan id: 12 hexadecimal digits, without `plan:`");
    }
    let rules = document.rule.into_iter().map(|table| rule(table, &lines)).collect::<Result<_>>()?;
    let approved = document.approved.into_iter().map(Spanned::into_inner).collect();
    Ok(PolicyFile { mode: document.mode, approved, rules, backup: document.backup })
}

fn rule(table: Spanned<RuleTable>, lines: &Lines) -> Result<Rule> {
    let place = lines.at(table.span().start);
    let RuleTable { selectors: lists, actions, workspace, tier, accept, override_env, message } = table.into_inner();
    let mut selectors = Vec::new();
    for list in lists {
        let parsed = Selector::parse_list(list.get_ref());
        selectors.extend(parsed.map_err(|error| anyhow!("{}: {error}", lines.at(list.span().start)))?);
    }
    let is_void = selectors.is_empty() || actions.as_ref().is_some_and(Vec::is_empty);
    ensure!(!is_void, "{place}: this rule can match nothing, because `match` or `actions` is empty");
    let workspaces = workspace_patterns(workspace, lines)?;
    Ok(Rule { selectors, actions, workspaces, tier, accept, override_env, message, place })
}

/// No workspace's name has a comma or a space in it, so those can only be meant to separate names.
fn workspace_patterns(stated: Option<Spanned<Workspaces>>, lines: &Lines) -> Result<Vec<String>> {
    let Some(stated) = stated else { return Ok(Vec::new()) };
    let at = lines.at(stated.span().start);
    let list = match stated.into_inner() {
        Workspaces::One(list) => list,
        Workspaces::Several(lists) => lists.join(","),
    };
    let names = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty());
    let patterns: Vec<String> = names.map(str::to_owned).collect();
    ensure!(!patterns.is_empty(), "{at}: `workspace` is empty, so it can match nothing");
    for pattern in &patterns {
        let is_possible = pattern.chars().all(|c| c.is_ascii_alphanumeric() || "*-_.~$&+=:@".contains(c));
        ensure!(is_possible, "{at}: no workspace can be called `{pattern}`. Give names, with * as the only wildcard");
    }
    Ok(patterns)
}

/// `files` come nearest first.
pub fn merge(files: Vec<PolicyFile>) -> Policy {
    Policy {
        mode: files.iter().find_map(|file| file.mode).unwrap_or_default(),
        keep_backups: files.iter().find_map(|file| file.backup.keep).map_or(DEFAULT_KEEP, NonZeroUsize::get),
        automatic_backups: files.iter().find_map(|file| file.backup.automatic).unwrap_or(true),
        approved: files.iter().flat_map(|file| file.approved.clone()).collect(),
        rules: files.into_iter().flat_map(|file| file.rules).collect(),
    }
}
