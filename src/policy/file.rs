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
    selectors: Vec<Selector>,
    actions: Option<Vec<Action>>,
    workspace: Option<String>,
    tier: Option<Tier>,
    accept: Option<Vec<Way>>,
    override_env: Option<Assignment>,
    message: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct BackupTable {
    keep: Option<NonZeroUsize>,
    automatic: Option<bool>,
}

pub fn parse(name: &str, text: &str) -> Result<PolicyFile> {
    let place =
        |offset: usize| format!("{name}:{}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
    let document: Document = toml::from_str(text)
        .map_err(|error| anyhow!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message()))?;
    for id in &document.approved {
        let (at, id) = (place(id.span().start), id.get_ref());
        ensure!(is_plan_id(id), "{at}: `{id}` is not a plan id: 12 hexadecimal digits, without `plan:`");
    }
    let mut rules = Vec::new();
    for table in document.rule {
        let place = place(table.span().start);
        let RuleTable { selectors, actions, workspace, tier, accept, override_env, message } = table.into_inner();
        let is_void = selectors.is_empty() || actions.as_ref().is_some_and(Vec::is_empty);
        ensure!(!is_void, "{place}: this rule can match nothing, because `match` or `actions` is empty");
        rules.push(Rule { selectors, actions, workspace, tier, accept, override_env, message, place });
    }
    let approved = document.approved.into_iter().map(Spanned::into_inner).collect();
    Ok(PolicyFile { mode: document.mode, approved, rules, backup: document.backup })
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
