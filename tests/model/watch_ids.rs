//! Each watch can be cited and silenced by its id, and the list in the manual is made from the watches themselves.

use std::collections::BTreeSet;
use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use super::support::{as_json, as_text, delete, judge, judge_under, parse, plan, update};
use crate::core::{Rules, StateName, Watch};
use crate::detect::is_built_in_id;
use crate::policy::{file, merge};

const IGNORE: &str = "[[rule]]\nmatch = ['aws_cloudwatch_log_group.debug']\nignore = ['LOGS']\n";

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Each with the start of its file's name.
fn built_in() -> Vec<(String, Watch)> {
    #[derive(serde::Deserialize)]
    struct File {
        watch: Vec<Watch>,
    }
    let mut all = Vec::new();
    for path in crate::platform::entries(&checkout("src/detect/watches/built_in"))
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
    {
        let provider = path
            .file_stem()
            .unwrap()
            .to_str()
            .unwrap()
            .split('-')
            .next()
            .unwrap()
            .replace("others", "other");
        let file: File = toml::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        all.extend(file.watch.into_iter().map(|watch| (provider.clone(), watch)));
    }
    all.sort_by_key(|(_, watch)| watch.id.clone());
    all
}

#[test]
fn each_built_in_watch_is_valid_and_has_an_id_and_a_source() {
    let mut ids = BTreeSet::new();
    for (provider, watch) in built_in() {
        watch.validate().unwrap_or_else(|error| panic!("{error}: {watch:?}"));
        let id = watch.id.clone().unwrap();
        assert!(
            id.starts_with(&format!("{provider}-")) && Watch::is_built_in(&id) && ids.insert(id),
            "{watch:?}"
        );
        assert!(
            watch
                .source
                .as_ref()
                .is_some_and(|source| source.starts_with("https://")),
            "{watch:?}"
        );
        assert!(
            watch.message.as_ref().is_some_and(|message| !message.ends_with('.')),
            "{watch:?}"
        );
        assert!(
            provider == "other"
                || watch
                    .selectors
                    .iter()
                    .all(|name| name.starts_with(&format!("{provider}_"))),
            "{watch:?}"
        );
    }
}

#[test]
fn the_list_in_the_manual_is_up_to_date() {
    let mut page = "# The built-in watches\n\nEach id links to the page that the watch rests on, and [Watches](watches.md#write-your-own) explains the \
        columns. The watches are\nmodel-written. This page is generated from them by `INSTA_UPDATE=always cargo test --lib manual`.\n".to_owned();
    for (provider, watches) in &built_in().into_iter().chunk_by(|(provider, _)| provider.clone()) {
        writeln!(
            page,
            "\n## {provider}\n\n| Id | Types | Attribute | When | Effect | What happens |\n|---|---|---|---|---|---|"
        )
        .unwrap();
        for (_, watch) in watches {
            let (id, source, message) = (watch.id.unwrap(), watch.source.unwrap(), watch.message.unwrap());
            let types = watch.selectors.iter().map(|name| format!("`{name}`")).join(", ");
            writeln!(
                page,
                "| [{id}]({source}) | {types} | `{}` | {} | {} | {message} |",
                watch.attribute, watch.when, watch.effect
            )
            .unwrap();
        }
    }
    super::manual::assert_up_to_date("watch-list.md", &page);
}

fn shorter_retention(name: &str) -> Value {
    plan([update(
        &format!("aws_cloudwatch_log_group.{name}"),
        json!({"retention_in_days": 365}),
        json!({"retention_in_days": 1}),
    )])
}

fn id_of_the_retention() -> String {
    as_json(&judge(&shorter_retention("debug")))["hazards"][0]["watch"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// `files` come nearest first.
fn is_refused(files: &[&str], workspace: Option<&str>, name: &str) -> bool {
    let read = |text: &&str| file::parse("p", &text.replace("LOGS", &id_of_the_retention())).unwrap();
    let rules = Rules {
        policy: merge(files.iter().map(read).collect()),
        ..Rules::default()
    };
    let state = StateName {
        workspace: workspace.map(str::to_owned),
        ..StateName::default()
    };
    rules.assess(parse(&shorter_retention(name)), state).is_refused
}

#[test]
fn a_report_cites_the_id() {
    assert!(as_text(&judge(&shorter_retention("debug"))).contains(&format!("[{}]", id_of_the_retention())));
}

#[test]
fn ignore_silences_one_watch_on_the_objects_that_the_rule_matches() {
    assert!(!is_refused(&[IGNORE], None, "debug"));
    assert!(is_refused(&[IGNORE], None, "audit"));
    assert!(is_refused(&[&IGNORE.replace("LOGS", "aws-001")], None, "debug"));
    assert!(is_refused(&[&format!("{IGNORE}actions = ['stop']")], None, "debug"));
    let in_dev = format!("{IGNORE}workspace = 'dev'");
    assert_eq!(
        [Some("dev"), Some("prod"), None].map(|name| is_refused(&[&in_dev], name, "debug")),
        [false, true, true]
    );
}

#[test]
fn ignore_gets_round_no_lock() {
    assert!(is_refused(&[IGNORE, "locked = true"], None, "debug"));
    assert!(!is_refused(&["", &format!("locked = true\n{IGNORE}")], None, "debug"));
}

#[test]
fn a_rule_that_only_ignores_hides_no_later_rule() {
    let policy = format!("{IGNORE}[[rule]]\nmatch = ['*']\ntier = 'critical'").replace("LOGS", "aws-001");
    let assessment = judge_under(&policy, &plan([delete("aws_cloudwatch_log_group.debug", json!({}))]));
    assert_eq!(
        assessment.verdict.findings[0]
            .rule_place
            .as_deref()
            .map(|place| place.ends_with(":4")),
        Some(true)
    );
}

#[test]
fn a_policys_own_watch_can_be_ignored_and_still_speaks_beside_an_ignored_one() {
    let own = "[[watch]]\nid = 'ours'\nmatch = ['aws_*']\nattribute = 'retention_in_days'\nwhen = 'changes'\neffect = 'lose'\n";
    assert!(is_refused(&[&format!("{IGNORE}{own}")], None, "debug"));
    assert!(is_refused(
        &[&format!("{}{own}", IGNORE.replace("LOGS", "ours"))],
        None,
        "debug"
    ));
    assert!(!is_refused(
        &[&format!("{}{own}", IGNORE.replace("LOGS", "LOGS', 'ours"))],
        None,
        "debug"
    ));

    let error = |text: &str| {
        merge(vec![file::parse("p", text).unwrap()])
            .check_ids(is_built_in_id)
            .unwrap_err()
            .to_string()
    };
    assert!(error(IGNORE).starts_with("p:1: no watch has the id `LOGS`"));
    assert_eq!(
        error(&own.replace("ours", "aws-001")),
        "p:1: another watch has the id `aws-001`"
    );
    assert_eq!(error(&own.repeat(2)), "p:7: another watch has the id `ours`");
}
